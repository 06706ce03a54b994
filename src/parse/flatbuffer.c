// Follows the offsets of a FlatBuffer.
#include "parse/flatbuffer.h"

#include <inttypes.h>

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
