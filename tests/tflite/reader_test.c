// Damaged and hostile files are refused quickly, with a message.
#include <stdlib.h>

#include "parse/read.h"
#include "tests/tflite/stored.h"

// A part of a FlatBuffer. A scalar takes eight bytes, of which a reader takes as many as it wants.
typedef enum { PART_NONE, PART_SCALAR, PART_TABLE, PART_VECTOR, PART_TABLES, PART_END } PartKind;
typedef struct Part {
    PartKind kind;
    int64_t value; // of a scalar; or how often a vector lists each table
    int count;     // of a vector
    const struct Part *parts;
    const void *data;
    size_t bytes;
} Part;

#define PARTS(...)                        \
    .parts = (Part[]) {                   \
        __VA_ARGS__, { .kind = PART_END } \
    }
#define SCALAR(number) ((Part){PART_SCALAR, .value = (number)})
#define TABLE(...) ((Part){PART_TABLE, PARTS(__VA_ARGS__)})
#define REPEATED(times, ...) ((Part){PART_TABLES, times, PARTS(__VA_ARGS__)})
#define TABLES(...) REPEATED(1, __VA_ARGS__)
#define VECTOR(Type, ...)                                            \
    ((Part){PART_VECTOR, .count = COUNT_OF(((Type[]){__VA_ARGS__})), \
            .data = (Type[]){__VA_ARGS__}, .bytes = sizeof((Type[]){__VA_ARGS__})})
#define INTS(...) VECTOR(int32_t, __VA_ARGS__)
#define STRING(text) \
    ((Part){PART_VECTOR, .count = (int)strlen(text), .data = (text), .bytes = strlen(text)})
#define NONE ((Part){0})

static void put(Text *file, int64_t value, size_t bytes) { text_append(file, &value, bytes); }

static void point(Text *file, size_t from, size_t to) {
    uint32_t offset = (uint32_t)(to - from);
    memcpy(file->data + from, &offset, sizeof offset);
}

// Returns where it starts. What it refers to follows it.
static size_t write_part(Text *file, const Part *part) {
    size_t start = file->length;
    if (part->kind == PART_VECTOR) {
        put(file, part->count, 4);
        text_append(file, part->data, part->bytes);
        return start;
    }
    int count = 0;
    while (part->parts[count].kind != PART_END)
        count++;
    if (part->kind == PART_TABLES) {
        put(file, count * part->value, 4);
        for (int64_t k = 0; k < count * part->value; k++)
            put(file, 0, 4);
        for (int k = 0; k < count; k++) {
            size_t table = write_part(file, &part->parts[k]);
            for (int64_t copy = 0; copy < part->value; copy++)
                point(file, start + 4 * (size_t)(1 + k * part->value + copy), table);
        }
        return start;
    }
    put(file, 4 + 2 * count, 2);
    put(file, 4 + 8 * count, 2);
    for (int k = 0; k < count; k++)
        put(file, part->parts[k].kind ? 4 + 8 * k : 0, 2);
    size_t table = file->length;
    put(file, (int64_t)(table - start), 4);
    for (int k = 0; k < count; k++)
        put(file, part->parts[k].value, 8);
    for (int k = 0; k < count; k++)
        if (part->parts[k].kind > PART_SCALAR)
            point(file, table + 4 + 8 * (size_t)k, write_part(file, &part->parts[k]));
    return table;
}

enum {
    ADD = 0,
    CUSTOM = 32,
    IF = 118,
    READ_VARIABLE = 143,
    COMPOSITE = 206,
    RFFT2D = 131,
    BROADCAST_ARGS = 145
};
enum { FLOAT32 = 0, INT32 = 2, STRING_TYPE = 5, BOOL = 6, INT8 = 9 };

// Buffer 1 is `buffer`.
static Bytes model_of(Context *context, Part code, Part subgraphs, Part buffer) {
    Text file = {.context = context};
    text_add(&file, "    TFL3");
    point(&file, 0,
          write_part(&file, &TABLE(SCALAR(3), TABLES(code), subgraphs, NONE,
                                   TABLES(TABLE(NONE), buffer))));
    return (Bytes){file.data, file.length};
}

#define CODE(number) TABLE([3] = SCALAR(number))
#define FLOATS(buffer) TABLE(INTS(2), SCALAR(FLOAT32), SCALAR(buffer))
#define EIGHT_BYTES TABLE(VECTOR(uint8_t, 0, 0, 128, 63, 0, 0, 0, 64))

// Tensor 2 is the operator of tensors 0, the input, and 1.
static Bytes binary(Context *context, Part code, Part second, Part inputs, Part buffer) {
    return model_of(context, code,
                    TABLES(TABLE(TABLES(FLOATS(0), second, FLOATS(0)), INTS(0), INTS(2),
                                 TABLES(TABLE(NONE, inputs, INTS(2))))),
                    buffer);
}

typedef struct {
    Context context;
    Bytes file;
} Attempt;

static void build(void *argument) {
    Attempt *attempt = argument;
    Context *context = &attempt->context;
    build_graph(context,
                read_model_bytes(context, "m.tflite", attempt->file.data, attempt->file.size),
                &(BuildOptions){0});
}

// The message, or NULL. The file is copied, so that a sanitizer sees a read past its end.
static const char *refusal(Bytes file) {
    static Attempt attempt;
    char *copy = memcpy(malloc(file.size + !file.size), file.data, file.size);
    attempt = (Attempt){.file = {copy, file.size}};
    bool is_built = context_try(&attempt.context, build, &attempt);
    context_free(&attempt.context);
    free(copy);
    cr_assert(is_built || attempt.context.failure == FAILURE_INPUT, "%s", attempt.context.message);
    return is_built ? NULL : attempt.context.message;
}

static void expect_refused(Bytes file, const char *part) {
    const char *message = refusal(file);
    cr_assert(message, "it was accepted, and not refused with \"%s\"", part);
    EXPECT_CONTAINS(message, part);
    EXPECT_CONTAINS(message, "m.tflite");
}

CONTEXT_TEST(reader, data_may_follow_the_flatbuffer) {
    const float addends[] = {10, 20}, x[] = {1, 2};
    size_t size =
        binary(context, CODE(ADD), FLOATS(1), INTS(0, 1), TABLE(NONE, SCALAR(2), SCALAR(8))).size;
    Bytes head = binary(context, CODE(ADD), FLOATS(1), INTS(0, 1),
                        TABLE(NONE, SCALAR((int64_t)size), SCALAR(8)));
    Text file = {.context = context};
    text_append(&file, head.data, head.size);
    text_append(&file, addends, sizeof addends);
    const Model *model = read_model_bytes(context, "unnamed", file.data, file.length);
    Array input = {DTYPE_FLOAT32, 1, {2}, x}, sum = {DTYPE_FLOAT32, 1, {2}, (float[]){11, 22}};
    expect_close(run_evaluator(build_graph(context, model, &(BuildOptions){0}), NULL,
                               (ArrayList){&input, 1, 1}),
                 (ArrayList){&sum, 1, 1}, 0);
    expect_refused((Bytes){file.data, file.length - 1}, "cut short or damaged");
}

// Its one operator code is the composite's, so the subgraph just swaps its inputs.
CONTEXT_TEST(reader, a_composite_is_its_subgraph) {
    Part call = TABLE(NONE, INTS(0, 1), INTS(2, 3), [12] = TABLE(NONE, SCALAR(1)));
    Bytes file = model_of(context, CODE(COMPOSITE),
                          TABLES(TABLE(TABLES(FLOATS(0), FLOATS(1), FLOATS(0), FLOATS(0)), INTS(0),
                                       INTS(2, 3), TABLES(call)),
                                 TABLE(REPEATED(2, FLOATS(0)), INTS(0, 1), INTS(1, 0))),
                          EIGHT_BYTES);
    const Model *model = read_model_bytes(context, "m.tflite", file.data, file.size);
    Array both[] = {{DTYPE_FLOAT32, 1, {2}, (float[]){1, 2}},
                    {DTYPE_FLOAT32, 1, {2}, (float[]){7, 8}}};
    expect_close(run_evaluator(build_graph(context, model, &(BuildOptions){0}), NULL,
                               (ArrayList){&both[1], 1, 1}),
                 (ArrayList){both, 2, 2}, 0);
}

CONTEXT_TEST(reader, bad_tensors_and_operators) {
    Part add = CODE(ADD), both = INTS(0, 1), data = EIGHT_BYTES, good = FLOATS(1);
    cr_assert_null(refusal(binary(context, add, good, both, data)));
    expect_refused((Bytes){"not a model at all", 18}, "lacks the mark TFL3");
    expect_refused(
        binary(context, add, good, INTS(0, 3), data),
        "operator 0 of subgraph 0 (ADD): the file is damaged: it refers to tensor 3, but has 3");
    expect_refused(binary(context, add, good, INTS(0, -2), data), "refers to tensor -2");
    expect_refused(binary(context, add, good, INTS(0, -1), data), "cannot be left out");
    expect_refused(binary(context, add, good, INTS(0, 2), data), "nothing has written it");
    expect_refused(binary(context, add, FLOATS(2), both, data), "refers to buffer 2");
    expect_refused(binary(context, add, TABLE(INTS(3), NONE, SCALAR(1)), both, data),
                   "takes 12 bytes, but its buffer has 8");
    expect_refused(binary(context, add, TABLE(INTS(-2), NONE, SCALAR(1)), both, data), "negative");
    expect_refused(binary(context, add, TABLE(INTS(1 << 30, 1 << 30), NONE, SCALAR(1)), both, data),
                   "too large");
    expect_refused(binary(context, add, TABLE(INTS(2), SCALAR(STRING_TYPE), SCALAR(1)), both, data),
                   "type string");
    expect_refused(binary(context, add, TABLE(INTS(2), SCALAR(99), SCALAR(1)), both, data),
                   "number 99");
    expect_refused(
        binary(context, add, TABLE(INTS(2), NONE, SCALAR(1), [6] = TABLE(NONE)), both, data),
        "is sparse");
    expect_refused(binary(context, add, good, both, TABLE(NONE, SCALAR(-1), SCALAR(8))),
                   "cut short");
    expect_refused(binary(context, CODE(RFFT2D), good, both, data),
                   "unsupported operator \"tflite.RFFT2D\"");
    expect_refused(binary(context, CODE(5000), good, both, data), "\"tflite.builtin.5000\"");
    expect_refused(binary(context, TABLE(SCALAR(CUSTOM), STRING("Flex\nErf")), good, both, data),
                   "unsupported operator \"tflite.custom.Flex_Erf\"");
    expect_refused(binary(context, CODE(READ_VARIABLE), good, INTS(0), data),
                   "does not come from VAR_HANDLE");
}

CONTEXT_TEST(reader, shapes_that_do_not_broadcast) {
    Part tensors = TABLES(TABLE(INTS(1), SCALAR(INT32), SCALAR(1)),
                          TABLE(INTS(2), SCALAR(INT32), SCALAR(1)), TABLE(NONE, SCALAR(INT32)));
    Part subgraph = TABLE(tensors, NONE, INTS(2), TABLES(TABLE(NONE, INTS(0, 1), INTS(2))));
    expect_refused(model_of(context, CODE(BROADCAST_ARGS), TABLES(subgraph),
                            TABLE(VECTOR(uint8_t, 2, 0, 0, 0, 3, 0, 0, 0))),
                   "[2] and [2, 3] do not broadcast");
}

static Bytes quantized_sum(Context *context, Part scales, Part zero_points) {
    Part levels = TABLE(INTS(2), SCALAR(INT8), [4] = TABLE([2] = scales, zero_points));
    return model_of(context, CODE(ADD),
                    TABLES(TABLE(REPEATED(2, levels), INTS(0), INTS(1),
                                 TABLES(TABLE(NONE, INTS(0, 0), INTS(1))))),
                    TABLE(NONE));
}

CONTEXT_TEST(reader, bad_scales) {
    Part zero = VECTOR(int64_t, 0), half = VECTOR(float, 0.5f);
    cr_assert_null(refusal(quantized_sum(context, half, zero)));
    expect_refused(quantized_sum(context, VECTOR(float, -1), zero), "positive and finite");
    expect_refused(quantized_sum(context, VECTOR(float, __builtin_nanf("")), zero),
                   "positive and finite");
    expect_refused(quantized_sum(context, half, VECTOR(int64_t, 128)), "which int8 cannot hold");
    expect_refused(quantized_sum(context, VECTOR(float, 1, 2), zero), "has several scales");
}

// Both of its branches are subgraph `next`.
#define BRANCHING(next)                                        \
    TABLE(TABLES(TABLE(NONE, SCALAR(BOOL))), INTS(0), INTS(0), \
          TABLES(TABLE(NONE, INTS(0, 0), INTS(0), NONE, TABLE(SCALAR(next), SCALAR(next)))))

CONTEXT_TEST(reader, limits) {
    expect_refused(model_of(context, CODE(IF), TABLES(BRANCHING(0)), TABLE(NONE)),
                   "nest at most 32 deep");
    expect_refused(model_of(context, CODE(IF), TABLES(BRANCHING(1)), TABLE(NONE)),
                   "refers to subgraph 1");
    Part operator= TABLE(NONE, INTS(0, 0), INTS(0));
    expect_refused(model_of(context, CODE(ADD),
                            TABLES(TABLE(TABLES(FLOATS(0)), INTS(0), INTS(0),
                                         REPEATED(MAX_NODES + 1, operator))),
                            TABLE(NONE)),
                   "more than 200000 nodes");
    enum { MANY = 20000 };
    Part inputs = {PART_VECTOR, .count = MANY, .data = NEW(context, int32_t, MANY),
                   .bytes = MANY * sizeof(int32_t)};
    operator= TABLE(NONE, inputs, INTS(0));
    expect_refused(
        model_of(context, CODE(ADD),
                 TABLES(TABLE(TABLES(FLOATS(0)), INTS(0), INTS(0), REPEATED(MANY, operator))),
                 TABLE(NONE)),
        "refers to its own parts too many times");
}

// Each is cut at many lengths, and has single bytes changed. `refusal` fails on an internal error.
CONTEXT_TEST(reader, damaged_models) {
    enum { CHANGES = 12 };
    Stored stored = stored_open(context);
    uint64_t random = 1;
    int refused = 0;
    FOR_EACH (name, stored.names) {
        Bytes whole = stored_model(&stored, name);
        char *copy = duplicate(context, whole.data, whole.size, 1);
        cr_expect(refusal((Bytes){copy, (size_t)name_at % (whole.size / 2)}), "%s, cut short",
                  name);
        for (int k = 0; k < CHANGES; k++) {
            random = hash_word(random, (uint64_t)k);
            size_t place = (random >> 16) % whole.size;
            copy[place] = (char)(random & 256 ? random : (uint64_t)copy[place] + 1);
            refused += refusal((Bytes){copy, whole.size}) != NULL;
            copy[place] = whole.data[place];
        }
    }
    cr_expect_gt(refused, stored.names.count);
}
