// Writes the weights: as a file, as string literals, or as a reference to the file.
#include "emit/weights.h"

#include <stdio.h>
#include <string.h>

#include "base/integer.h"
#include "base/map.h"

#define MAX_SOURCE_BYTES (INT64_C(32) << 20)
#define MAX_INCLUDED_BYTES (INT64_C(1) << 30)
enum { PIECE_BYTES = 4096 }; // C99 promises strings of 4,095 characters

WeightsMode emit_weights_mode(const Schedule *schedule, WeightsMode requested) {
    if (requested != WEIGHTS_AUTOMATIC)
        return requested;
    if (schedule->weight_bytes <= MAX_SOURCE_BYTES)
        return WEIGHTS_SOURCE;
    return schedule->weight_bytes <= MAX_INCLUDED_BYTES ? WEIGHTS_INCLUDE : WEIGHTS_EXTERN;
}

int64_t weight_file_bytes(const Schedule *schedule) {
    return round_up(schedule->weight_bytes, WEIGHT_HASH_BYTES) + WEIGHT_HASH_BYTES;
}

uint64_t weight_hash(const Schedule *schedule) {
    uint64_t hash = 0;
    FOR_EACH (tensor, schedule->weights)
        hash = hash_bytes(hash, tensor->data, (size_t)tensor_max_bytes(tensor));
    return hash;
}

void emit_weights(const Schedule *schedule, Sink sink) {
    static const char padding[BUFFER_ALIGNMENT] = {0};
    int64_t written = 0;
    FOR_EACH (tensor, schedule->weights) {
        int64_t offset = schedule->buffers[tensor->id].offset;
        sink.write(sink.target, padding, (size_t)(offset - written));
        sink.write(sink.target, tensor->data, (size_t)tensor_max_bytes(tensor));
        written = offset + tensor_max_bytes(tensor);
    }
    uint64_t hash = weight_hash(schedule);
    sink.write(sink.target, padding,
               (size_t)(weight_file_bytes(schedule) - WEIGHT_HASH_BYTES - written));
    sink.write(sink.target, &hash, sizeof hash);
}

// The weights are cut into pieces that end with a zero, so that each is a string, which compilers
// read far faster than numbers. C++ has no string without that zero.
typedef struct Cutter {
    void (*write_piece)(const struct Cutter *cutter, int length);
    Sink sink;
    unsigned char bytes[PIECE_BYTES];
    int length, pieces;
} Cutter;

static void cut_piece(Cutter *cutter) {
    int length = cutter->length;
    while (length > PIECE_BYTES / 2 && cutter->bytes[length - 1])
        length--;
    length = cutter->bytes[length - 1] ? cutter->length : length;
    cutter->write_piece(cutter, length);
    cutter->pieces++;
    cutter->length -= length;
    memmove(cutter->bytes, cutter->bytes + length, (size_t)cutter->length);
}

static void feed_cutter(void *target, const void *data, size_t bytes) {
    Cutter *cutter = target;
    for (const unsigned char *byte = data; bytes > 0; byte++, bytes--) {
        cutter->bytes[cutter->length++] = *byte;
        if (cutter->length == PIECE_BYTES)
            cut_piece(cutter);
    }
}

static void write_pieces(const Schedule *schedule, Cutter cutter) {
    emit_weights(schedule, (Sink){feed_cutter, &cutter});
    while (cutter.length)
        cut_piece(&cutter);
}

static void declare_piece(const Cutter *cutter, int length) {
    char line[64];
    int size =
        snprintf(line, sizeof line, "        unsigned char p%d[%d];\n", cutter->pieces, length);
    cutter->sink.write(cutter->sink.target, line, (size_t)size);
}

// Octal escapes have three digits, so that a digit may follow. '?' could start a trigraph.
static void define_piece(const Cutter *cutter, int length) {
    char line[5 * PIECE_BYTES + 8], *next = line;
    bool is_string = !cutter->bytes[length - 1];
    *next++ = is_string ? '"' : '{';
    for (int k = 0; k < length - is_string; k++) {
        unsigned c = cutter->bytes[k];
        bool is_plain =
            is_string & (c - ' ' < '\177' - ' ') & (c != '"') & (c != '\\') & (c != '?');
        next[0] = (char)(is_plain ? c : is_string ? '\\' : '0');
        next[1] = (char)('0' + (c >> 6));
        next[2] = (char)('0' + (c >> 3 & 7));
        next[3] = (char)('0' + (c & 7));
        next[4] = ',';
        next += is_plain ? 1 : 5 - is_string;
    }
    next = stpcpy(next, is_string ? "\",\n" : "},\n");
    cutter->sink.write(cutter->sink.target, line, (size_t)(next - line));
}

static const char before_pieces[] = "#ifndef @_WEIGHTS_ATTRIBUTE\n"
                                    "#define @_WEIGHTS_ATTRIBUTE\n"
                                    "#endif\n"
                                    "#if defined(__GNUC__) || defined(__clang__)\n"
                                    "__attribute__((aligned(@_WEIGHTS_ALIGN)))\n"
                                    "#endif\n"
                                    "static const union {\n"
                                    "    struct {\n";
static const char before_values[] = "    } pieces;\n"
                                    "    float floats[1];\n"
                                    "    double alignment;\n"
                                    "} graphcc_weights @_WEIGHTS_ATTRIBUTE = {{\n";

// The assembler looks for the file from the working directory, as the compiler did for this one.
static const char from_file[] =
    "#if !defined(__GNUC__) && !defined(__clang__)\n"
    "#error \"this compiler cannot include a file: use --weights source or --weights extern\"\n"
    "#endif\n"
    "#ifdef @_WEIGHTS_ATTRIBUTE\n"
    "#error \"@_WEIGHTS_ATTRIBUTE needs --weights source; here, define @_WEIGHTS_SECTION\"\n"
    "#endif\n"
    "#ifndef @_WEIGHTS_SECTION\n"
    "#define @_WEIGHTS_SECTION \".rodata.$_weights\"\n"
    "#endif\n"
    "#if defined(__wasm__)\n"
    "#define GRAPHCC_BEGIN \".section \" @_WEIGHTS_SECTION \",\\\"\\\",\\100\\n\"\n"
    "#define GRAPHCC_END \".size $_packed_weights, . - $_packed_weights\\n.text\\n\"\n"
    "#elif defined(__APPLE__)\n"
    "#define GRAPHCC_BEGIN \".pushsection __TEXT,__const\\n\"\n"
    "#define GRAPHCC_END \".popsection\\n\"\n"
    "#elif defined(_WIN32)\n"
    "#define GRAPHCC_BEGIN \".section .rdata,\\\"dr\\\"\\n\"\n"
    "#define GRAPHCC_END \".text\\n\"\n"
    "#else\n"
    "#define GRAPHCC_BEGIN \".pushsection \" @_WEIGHTS_SECTION \",\\\"a\\\"\\n\"\n"
    "#define GRAPHCC_END \".hidden $_packed_weights\\n.popsection\\n\"\n"
    "#endif\n"
    "__asm__(GRAPHCC_BEGIN \".p2align 6\\n.globl $_packed_weights\\n$_packed_weights:\\n\"\n"
    "        \".incbin \\\"\" __FILE__ \".weights\\\"\\n\" GRAPHCC_END);\n"
    "#undef GRAPHCC_BEGIN\n#undef GRAPHCC_END\n"
    "extern const unsigned char graphcc_weights[] __asm__(\"$_packed_weights\");\n\n";

static void write_prefixed(const Interface *interface, Sink sink, const char *pattern) {
    Text text = {.context = interface->schedule->graph->context};
    append_prefixed(&text, interface, pattern);
    sink.write(sink.target, text.data, text.length);
}

void emit_embedded_weights(const Interface *interface, Sink sink) {
    write_prefixed(interface, sink,
                   interface->weights == WEIGHTS_SOURCE ? before_pieces : from_file);
    if (interface->weights != WEIGHTS_SOURCE)
        return;
    write_pieces(interface->schedule, (Cutter){.write_piece = declare_piece, sink});
    write_prefixed(interface, sink, before_values);
    write_pieces(interface->schedule, (Cutter){.write_piece = define_piece, sink});
    write_prefixed(interface, sink, "}};\n\n");
}
