// Reads ONNX tensors in all their encodings. Data that is already a dense array is not copied.
#include "parse/onnx_tensor.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "model/array.h"
#include "model/onnx_type.h"
#include "parse/onnx.h"
#include "parse/weight_path.h"

// Field numbers, from onnx.proto.
enum {
    TENSOR_DIMS = 1,
    TENSOR_TYPE = 2,
    TENSOR_SEGMENT = 3,
    TENSOR_FLOATS = 4,
    TENSOR_INT32S = 5,
    TENSOR_INT64S = 7,
    TENSOR_NAME = 8,
    TENSOR_RAW = 9,
    TENSOR_DOUBLES = 10,
    TENSOR_UINT64S = 11,
    TENSOR_EXTERNAL = 13,
    TENSOR_LOCATION = 14,
};
enum { SPARSE_VALUES = 1, SPARSE_INDICES = 2, SPARSE_DIMS = 3 };
enum { ENTRY_KEY = 1, ENTRY_VALUE = 2 };

enum { MAX_SPARSE_BYTES = 1 << 30 };

static void require_bytes(Context *context, const Array *array, size_t needed, size_t bytes) {
    if (bytes != needed)
        fail(context, "%s%s needs %zu bytes of data, but has %zu", dtype_name(array->dtype),
             array_shape_text(context, array), needed, bytes);
}

static Numbers typed_field(Message tensor, DType dtype) {
    switch (dtype) {
    case DTYPE_FLOAT32: return message_numbers(tensor, TENSOR_FLOATS, WIRE_FIXED32);
    case DTYPE_FLOAT64: return message_numbers(tensor, TENSOR_DOUBLES, WIRE_FIXED64);
    case DTYPE_INT64: return message_numbers(tensor, TENSOR_INT64S, WIRE_VARINT);
    case DTYPE_UINT32:
    case DTYPE_UINT64: return message_numbers(tensor, TENSOR_UINT64S, WIRE_VARINT);
    default: return message_numbers(tensor, TENSOR_INT32S, WIRE_VARINT);
    }
}

// Each number holds the bits of one element, or of a byte of packed ones, so narrow floats need no
// conversion. Only in this encoding are those of 6 bits not packed.
static const void *typed_data(Message tensor, const Array *array) {
    Context *context = tensor.context;
    Numbers numbers = typed_field(tensor, array->dtype);
    bool is_packed = dtype_info(array->dtype)->bits != 6;
    size_t unit = (size_t)dtype_bytes(array->dtype);
    size_t bytes = is_packed ? array_packed_bytes(array) : array_bytes(array);
    require_bytes(context, array, bytes, (size_t)numbers_count(numbers) * unit);
    Message last_run = message_find(tensor, numbers.number).body;
    if (numbers.type != WIRE_VARINT && message_bytes(last_run) == bytes)
        return last_run.at;
    uint8_t *data = allocate(context, bytes, 1), *next = data;
    for (uint64_t bits = 0; numbers_next(&numbers, &bits); next += unit) {
        bits = array->dtype == DTYPE_BOOL ? bits != 0 : bits;
        memcpy(next, &bits, unit);
    }
    return is_packed ? array_unpack(context, array, data) : data;
}

static const char *external_entry(Message tensor, const char *key) {
    const char *value = NULL;
    FOR_FIELDS (entry, tensor, TENSOR_EXTERNAL)
        if (strcmp(message_string(field_message(entry), ENTRY_KEY), key) == 0)
            value = message_string(entry.body, ENTRY_VALUE);
    return value;
}

static size_t external_number(Message tensor, const char *key, size_t absent) {
    const char *text = external_entry(tensor, key);
    if (!text)
        return absent;
    if (!*text || text[strspn(text, "0123456789")])
        fail(tensor.context, "the %s of its external data is \"%s\", not a number", key, text);
    return (size_t)strtoull(text, NULL, 10);
}

static const void *external_data(Message tensor, const Array *array, ExternalFiles *files) {
    Context *context = tensor.context;
    const char *location = external_entry(tensor, "location");
    if (!location)
        fail(context, "its data is external, but no location is given");
    const char *path = weight_path(context, tensor.path, location);
    const Bytes *file = map_get(&files->by_path, path);
    if (!file) {
        Bytes view = file_map(context, path);
        file = duplicate(context, &view, 1, sizeof view);
        map_put(context, &files->by_path, path, file);
        PUSH(context, files->paths, path);
    }
    size_t offset = external_number(tensor, "offset", 0);
    size_t length = external_number(tensor, "length", array_packed_bytes(array));
    require_bytes(context, array, array_packed_bytes(array), length);
    if (offset > file->size || length > file->size - offset)
        fail(context,
             "its data is %zu bytes at offset %zu of %s, which has only %zu; that file is cut off "
             "or belongs to another model",
             length, offset, path, file->size);
    return file->data + offset;
}

static const void *stored_data(Message tensor, const Array *array, ExternalFiles *files) {
    Context *context = tensor.context;
    if (message_integer(tensor, TENSOR_LOCATION))
        return array_unpack(context, array, external_data(tensor, array, files));
    Message raw = field_message(message_find(tensor, TENSOR_RAW));
    if (message_bytes(raw) == 0)
        return typed_data(tensor, array);
    require_bytes(context, array, array_packed_bytes(array), message_bytes(raw));
    return array_unpack(context, array, raw.at);
}

static void read_sizes(Array *array, Message message, int number) {
    Numbers sizes = message_numbers(message, number, WIRE_VARINT);
    for (uint64_t size = 0; numbers_next(&sizes, &size);)
        array_add_axis(message.context, array, (int64_t)size);
}

static const char *tensor_place(Message tensor, const char *name) {
    return *name ? format_string(tensor.context, "%s: tensor \"%s\"", tensor.path, name)
                 : tensor.path;
}

ModelConstant onnx_parse_tensor(Message tensor, ExternalFiles *files) {
    Context *context = tensor.context;
    ModelConstant constant = {.name = message_string(tensor, TENSOR_NAME), .place = tensor.path};
    const char *outer_place = context->place;
    context->place = tensor_place(tensor, constant.name);
    if (message_has(tensor, TENSOR_SEGMENT)) // the items of a sequence are in that field too
        fail(context,
             "it is a sequence, an optional or a segment; save each tensor whole, by itself");
    Array *array = &constant.array;
    array->dtype = onnx_type_require(context, message_integer(tensor, TENSOR_TYPE), "data_type");
    read_sizes(array, tensor, TENSOR_DIMS);
    array->data = stored_data(tensor, array, files);
    context->place = outer_place;
    return constant;
}

// Indices are offsets, or else rows of coordinates.
static int64_t sparse_offset(Context *context, const Array *dense, const Array *indices,
                             int64_t item) {
    int width = indices->rank == 1 ? 1 : dense->rank;
    int64_t offset = 0;
    for (int axis = 0; axis < width; axis++) {
        int64_t size = indices->rank == 1 ? array_count(dense) : dense->sizes[axis];
        int64_t index = scalar_read(indices->data, indices->dtype, item * width + axis).integer;
        if (index < 0 || index >= size)
            fail(context, "the sparse index %" PRId64 " is out of range", index);
        offset = offset * size + index;
    }
    return offset;
}

ModelConstant onnx_parse_sparse_tensor(Message sparse, ExternalFiles *files) {
    Context *context = sparse.context;
    ModelConstant constant = onnx_parse_tensor(message_child(sparse, SPARSE_VALUES), files);
    Array values = constant.array, dense = {.dtype = values.dtype};
    Array indices = {.dtype = DTYPE_INT64, .rank = 1};
    if (message_has(sparse, SPARSE_INDICES))
        indices = onnx_parse_tensor(message_child(sparse, SPARSE_INDICES), files).array;
    const char *outer_place = context->place;
    context->place = tensor_place(sparse, constant.name);
    read_sizes(&dense, sparse, SPARSE_DIMS);
    int64_t count = array_count(&values);
    if (!dtype_is_integer(indices.dtype) ||
        array_count(&indices) != count * (indices.rank == 1 ? 1 : dense.rank))
        fail(context, "its sparse indices do not match its %" PRId64 " values", count);
    if (array_bytes(&dense) > MAX_SPARSE_BYTES - files->dense_bytes)
        fail(context, "sparse tensors may take at most %d bytes once dense", MAX_SPARSE_BYTES);
    files->dense_bytes += array_bytes(&dense);
    size_t unit = (size_t)dtype_bytes(dense.dtype);
    char *data = allocate(context, array_bytes(&dense), 1);
    for (int64_t item = 0; item < count; item++)
        memcpy(data + (size_t)sparse_offset(context, &dense, &indices, item) * unit,
               (const char *)values.data + (size_t)item * unit, unit);
    dense.data = data;
    constant.array = dense;
    context->place = outer_place;
    return constant;
}

ModelConstant onnx_read_tensor(Context *context, const char *path) {
    Bytes file = file_map(context, path);
    Message tensor = message_of_file(context, path, file.data, file.size);
    if (!message_has(tensor, TENSOR_TYPE))
        message_fail(tensor, "there is no tensor");
    return onnx_parse_tensor(tensor, &(ExternalFiles){0});
}
