// Follows the offsets of a FlatBuffer.
#include "parse/flatbuffer.h"

#include <inttypes.h>
#include <string.h>

// A vtable has its own size and that of its table, and then the offset of each field.
enum { VTABLE_HEADER = 4, OFFSET_BYTES = 4 };

const void *flat_bytes(const FlatFile *file, uint64_t start, uint64_t count) {
    if (start > file->bytes.size || count > file->bytes.size - start)
        fail(file->context,
             "the file is cut short or damaged: it has %zu bytes, but refers to %" PRIu64
             " at offset %" PRIu64,
             file->bytes.size, count, start);
    return file->bytes.data + start;
}

static Scalar read_at(const FlatFile *file, size_t start, DType dtype) {
    return scalar_read(flat_bytes(file, start, (uint64_t)dtype_bytes(dtype)), dtype, 0);
}

static size_t follow(const FlatFile *file, size_t start) {
    return start + (size_t)read_at(file, start, DTYPE_UINT32).integer;
}

static FlatTable table_at(const FlatFile *file, size_t start) {
    size_t vtable = start - (size_t)read_at(file, start, DTYPE_INT32).integer;
    int bytes = (int)read_at(file, vtable, DTYPE_UINT16).integer;
    if (bytes < VTABLE_HEADER)
        fail(file->context, "the file is damaged: there is no table at offset %zu", start);
    flat_bytes(file, vtable, (uint64_t)bytes);
    return (FlatTable){file, start, vtable, (bytes - VTABLE_HEADER) / 2};
}

FlatTable flat_root(const FlatFile *file) { return table_at(file, follow(file, 0)); }

// 0 for a field that is left out.
static size_t field_start(FlatTable table, int field) {
    if (field >= table.field_count)
        return 0;
    size_t entry = table.vtable + VTABLE_HEADER + 2 * (size_t)field;
    size_t offset = (size_t)read_at(table.file, entry, DTYPE_UINT16).integer;
    return offset ? table.start + offset : 0;
}

bool flat_has(FlatTable table, int field) { return field_start(table, field) != 0; }

Scalar flat_scalar(FlatTable table, int field, DType dtype) {
    size_t start = field_start(table, field);
    return start ? read_at(table.file, start, dtype) : (Scalar){0};
}

FlatTable flat_table(FlatTable table, int field) {
    size_t start = field_start(table, field);
    return start ? table_at(table.file, follow(table.file, start))
                 : (FlatTable){.file = table.file};
}

FlatVector flat_vector(FlatTable table, int field, DType dtype) {
    FlatVector vector = {.file = table.file, .dtype = dtype};
    if (!flat_has(table, field))
        return vector;
    size_t head = follow(table.file, field_start(table, field));
    int64_t count = read_at(table.file, head, DTYPE_UINT32).integer;
    vector.start = head + OFFSET_BYTES;
    flat_bytes(table.file, vector.start, (uint64_t)(count * dtype_bytes(dtype)));
    if (count > INT32_MAX)
        fail(table.file->context, "the file is damaged: a vector has %" PRId64 " items", count);
    vector.count = (int)count;
    return vector;
}

Bytes flat_string(FlatTable table, int field) {
    FlatVector letters = flat_vector(table, field, DTYPE_UINT8);
    return (Bytes){table.file->bytes.data + letters.start, (size_t)letters.count};
}

Scalar flat_item(FlatVector vector, int position) {
    ENSURE(vector.file->context, position >= 0 && position < vector.count);
    return scalar_read(vector.file->bytes.data + vector.start, vector.dtype, position);
}

FlatTable flat_table_item(FlatVector tables, int64_t position, const char *noun) {
    if (position < 0 || position >= tables.count)
        fail(tables.file->context, "the file is damaged: it refers to %s %" PRId64 ", but has %d",
             noun, position, tables.count);
    return table_at(tables.file,
                    follow(tables.file, tables.start + OFFSET_BYTES * (size_t)position));
}

enum { FLEX_SIGNED = 1, FLEX_UNSIGNED, FLEX_REAL, FLEX_MAP = 9, FLEX_BOOL = 26, MAX_KEYS = 256 };

// A FlexBuffer stores each number in as many bytes as those beside it need.
static double flex_at(const FlatFile *file, size_t start, size_t bytes, int type) {
    static const DType dtypes[][9] = {
        [FLEX_SIGNED] = {[1] = DTYPE_INT8, DTYPE_INT16, [4] = DTYPE_INT32, [8] = DTYPE_INT64},
        [FLEX_UNSIGNED] = {[1] = DTYPE_UINT8, DTYPE_UINT16, [4] = DTYPE_UINT32, [8] = DTYPE_UINT64},
        [FLEX_REAL] = {[4] = DTYPE_FLOAT32, [8] = DTYPE_FLOAT64}};
    type = type == FLEX_BOOL ? FLEX_UNSIGNED : type;
    DType dtype = type < COUNT_OF(dtypes) && bytes <= 8 ? dtypes[type][bytes] : DTYPE_NONE;
    if (!dtype)
        fail(file->context, "the options are damaged, or one of them is not a number");
    return scalar_cast(read_at(file, start, dtype), dtype, DTYPE_FLOAT64).real;
}

static size_t flex_size(const FlatFile *file, size_t start, size_t bytes) {
    double size = flex_at(file, start, bytes, FLEX_UNSIGNED);
    return size < INT32_MAX ? (size_t)size : INT32_MAX;
}

// Its offsets point back. A map has the offset of its keys, their width and its length before its
// values, and a type for each after them.
bool flex_number(const FlatFile *file, const char *key, double *number) {
    size_t end = file->bytes.size - 2, root_bytes = flex_size(file, end + 1, 1);
    size_t type = flex_size(file, end, 1), bytes = (size_t)1 << type % 4;
    size_t values = end - root_bytes - flex_size(file, end - root_bytes, root_bytes);
    size_t count = flex_size(file, values - bytes, bytes);
    if (type / 4 != FLEX_MAP || count > MAX_KEYS)
        fail(file->context, "the options must be a map of at most %d numbers", MAX_KEYS);
    size_t key_bytes = flex_size(file, values - 2 * bytes, bytes);
    size_t keys = values - 3 * bytes - flex_size(file, values - 3 * bytes, bytes);
    for (size_t k = 0, length = strlen(key) + 1; k < count; k++) {
        size_t name = keys + k * key_bytes - flex_size(file, keys + k * key_bytes, key_bytes);
        const char *text = flat_bytes(file, name, 1);
        if (length > file->bytes.size - name || memcmp(text, key, length) != 0)
            continue;
        type = flex_size(file, values + count * bytes + k, 1);
        *number = flex_at(file, values + k * bytes, bytes, (int)type / 4);
        return true;
    }
    return false;
}
