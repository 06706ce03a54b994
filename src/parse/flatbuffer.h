// Reading FlatBuffers in place. Every offset is checked against the file, and none need be aligned.
#ifndef GRAPHCC_PARSE_FLATBUFFER_H
#define GRAPHCC_PARSE_FLATBUFFER_H

#include "base/file.h"
#include "ir/dtype.h"

typedef struct {
    Context *context;
    Bytes bytes;
} FlatFile;

// A table that the file leaves out has no fields, and such a vector no items.
typedef struct {
    const FlatFile *file;
    size_t start, vtable;
    int field_count;
} FlatTable;

typedef struct {
    const FlatFile *file;
    DType dtype; // of its items. Those of a vector of tables are uint32 offsets.
    size_t start;
    int count;
} FlatVector;

FlatTable flat_root(const FlatFile *file);
// Fails unless the file has these bytes.
const void *flat_bytes(const FlatFile *file, uint64_t start, uint64_t count);

// Fields go by their position in the schema, where a union takes two: its type, then its table.
bool flat_has(FlatTable table, int field);
// Zero if it is left out.
Scalar flat_scalar(FlatTable table, int field, DType dtype);
FlatTable flat_table(FlatTable table, int field);
FlatVector flat_vector(FlatTable table, int field, DType dtype);
Bytes flat_string(FlatTable table, int field);

static inline int64_t flat_integer(FlatTable table, int field, DType dtype) {
    return flat_scalar(table, field, dtype).integer;
}
static inline FlatVector flat_tables(FlatTable table, int field) {
    return flat_vector(table, field, DTYPE_UINT32);
}

// The position must be one of the vector's.
Scalar flat_item(FlatVector vector, int position);
// This one checks it. `noun` says what the tables are.
FlatTable flat_table_item(FlatVector tables, int64_t position, const char *noun);

// Looks up a number in a file that is one FlexBuffer map, as the options of a custom operator are.
bool flex_number(const FlatFile *file, const char *key, double *number);

#endif
