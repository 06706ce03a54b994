// The tensors of a TFLite file: their names, types, data and scales.
#include <inttypes.h>
#include <string.h>

#include "base/integer.h"
#include "base/text.h"
#include "model/array.h"
#include "parse/tflite_reader.h"

enum {
    FIELD_SHAPE,
    FIELD_TYPE,
    FIELD_BUFFER,
    FIELD_NAME,
    FIELD_QUANTIZATION,
    FIELD_IS_VARIABLE,
    FIELD_SPARSITY,
    FIELD_SIGNATURE,
    FIELD_EXTERNAL_BUFFER = 10
};
enum { BUFFER_DATA, BUFFER_OFFSET, BUFFER_SIZE };
enum { SCALES = 2, ZERO_POINTS, DETAILS_TYPE, DETAILS, QUANTIZED_DIMENSION };
enum { DETAILS_BLOCKWISE = 2 };
enum { BLOCK_SCALES, BLOCK_ZERO_POINTS, BLOCK_SIZE };

enum { MAX_NAME_BYTES = 1024, NAME_COST = 128 };

void tflite_spend(TfliteReader *reader, int64_t bytes) {
    reader->allowance -= bytes;
    if (reader->allowance < 0)
        fail(reader->context, "the file refers to its own parts too many times: it would take far "
                              "more memory than a model of its size");
}

const char *tflite_new_name(TfliteReader *reader, const char *wanted) {
    Context *context = reader->context;
    tflite_spend(reader, NAME_COST + 3 * (int64_t)strlen(wanted));
    int *uses = map_get(&reader->names, wanted);
    const char *name = wanted;
    while (map_get(&reader->names, name))
        name = format_string(context, "%s_%d", wanted, ++*uses);
    map_put(context, &reader->names, name, NEW(context, int, 1));
    return name;
}

const char *tflite_text(TfliteReader *reader, Bytes text) {
    size_t length = text.size < MAX_NAME_BYTES ? text.size : MAX_NAME_BYTES;
    tflite_spend(reader, (int64_t)length);
    char *copy = copy_string(reader->context, text.data, length);
    for (size_t k = 0; k < length; k++)
        if ((unsigned char)copy[k] < ' ' || (unsigned char)copy[k] > '~')
            copy[k] = '_';
    return copy;
}

static const struct {
    DType dtype;
    const char *name; // of one that graphcc lacks
} types[] = {
    {DTYPE_FLOAT32, ""},       {DTYPE_FLOAT16, ""},      {DTYPE_INT32, ""},
    {DTYPE_UINT8, ""},         {DTYPE_INT64, ""},        {DTYPE_NONE, "string"},
    {DTYPE_BOOL, ""},          {DTYPE_INT16, ""},        {DTYPE_NONE, "complex64"},
    {DTYPE_INT8, ""},          {DTYPE_FLOAT64, ""},      {DTYPE_NONE, "complex128"},
    {DTYPE_UINT64, ""},        {DTYPE_NONE, "resource"}, {DTYPE_NONE, "variant"},
    {DTYPE_UINT32, ""},        {DTYPE_UINT16, ""},       {DTYPE_INT4, ""},
    {DTYPE_BFLOAT16, ""},      {DTYPE_INT2, ""},         {DTYPE_UINT4, ""},
    {DTYPE_FLOAT8_E4M3FN, ""}, {DTYPE_FLOAT8_E5M2, ""},
};

DType tflite_dtype(Context *context, int64_t code) {
    if (code < 0 || code >= COUNT_OF(types))
        fail(context, "the element type number %" PRId64 " is unknown", code);
    if (!types[code].dtype)
        fail(context, "tensors of type %s are not supported", types[code].name);
    return types[code].dtype;
}

static FlatTable tensor_table(const Subgraph *subgraph, int64_t tensor) {
    return flat_table_item(subgraph->tensors, tensor, "tensor");
}

const char *tflite_tensor_name(const Subgraph *subgraph, int64_t tensor) {
    Bytes name = flat_string(tensor_table(subgraph, tensor), FIELD_NAME);
    return name.size ? tflite_text(subgraph->reader, name)
                     : format_string(subgraph->reader->context, "tensor_%" PRId64, tensor);
}

bool tflite_is_variable(const Subgraph *subgraph, int64_t tensor) {
    return flat_integer(tensor_table(subgraph, tensor), FIELD_IS_VARIABLE, DTYPE_UINT8) != 0;
}

DType tflite_tensor_dtype(const Subgraph *subgraph, int64_t tensor) {
    int64_t code = flat_integer(tensor_table(subgraph, tensor), FIELD_TYPE, DTYPE_UINT8);
    return code < COUNT_OF(types) ? types[code].dtype : DTYPE_NONE;
}

Array tflite_tensor_type(const Subgraph *subgraph, int64_t tensor) {
    Context *context = subgraph->reader->context;
    FlatTable table = tensor_table(subgraph, tensor);
    FlatVector shape = flat_vector(table, FIELD_SHAPE, DTYPE_INT32);
    Array array = {.dtype = tflite_dtype(context, flat_integer(table, FIELD_TYPE, DTYPE_UINT8))};
    for (int axis = 0; axis < shape.count; axis++)
        array_add_axis(context, &array, flat_item(shape, axis).integer);
    return array;
}

ModelValue tflite_value(const Subgraph *subgraph, int64_t tensor) {
    Array array = tflite_tensor_type(subgraph, tensor);
    ModelValue value = {.dtype = array.dtype, .rank = array.rank};
    for (int axis = 0; axis < array.rank; axis++)
        value.dimensions[axis].size = array.sizes[axis];
    return value;
}

bool tflite_is_open(const Subgraph *subgraph, int64_t tensor, int axis) {
    FlatVector sizes = flat_vector(tensor_table(subgraph, tensor), FIELD_SIGNATURE, DTYPE_INT32);
    return axis < sizes.count && flat_item(sizes, axis).integer < 0;
}

// A file of over 2 GB has its data after the FlatBuffer. The offset 1 marks a place not yet known.
static Bytes buffer_of(const Subgraph *subgraph, int64_t tensor) {
    TfliteReader *reader = subgraph->reader;
    FlatTable table = tensor_table(subgraph, tensor);
    if (flat_has(table, FIELD_SPARSITY) || flat_integer(table, FIELD_EXTERNAL_BUFFER, DTYPE_UINT32))
        fail(reader->context, "tensor \"%s\" is %s; convert the model without that option",
             tflite_tensor_name(subgraph, tensor),
             flat_has(table, FIELD_SPARSITY) ? "sparse" : "in another file");
    FlatVector buffers = flat_tables(reader->root, MODEL_BUFFERS);
    int64_t number = flat_integer(table, FIELD_BUFFER, DTYPE_UINT32);
    if (!number && !buffers.count)
        return (Bytes){"", 0};
    FlatTable buffer = flat_table_item(buffers, number, "buffer");
    uint64_t offset = (uint64_t)flat_integer(buffer, BUFFER_OFFSET, DTYPE_UINT64);
    uint64_t size = (uint64_t)flat_integer(buffer, BUFFER_SIZE, DTYPE_UINT64);
    return offset > 1 ? (Bytes){flat_bytes(&reader->file, offset, size), (size_t)size}
                      : flat_string(buffer, BUFFER_DATA);
}

// Its data is as the file packs it.
static Array stored_array(const Subgraph *subgraph, int64_t tensor) {
    Context *context = subgraph->reader->context;
    Array array = tflite_tensor_type(subgraph, tensor);
    Bytes buffer = buffer_of(subgraph, tensor);
    if (!buffer.size && array_count(&array))
        fail(context, "tensor \"%s\" is read, but has no data and nothing has written it",
             tflite_tensor_name(subgraph, tensor));
    if (buffer.size < array_packed_bytes(&array))
        fail(context, "tensor \"%s\" is %s%s, which takes %zu bytes, but its buffer has %zu",
             tflite_tensor_name(subgraph, tensor), dtype_name(array.dtype),
             array_shape_text(context, &array), array_packed_bytes(&array), buffer.size);
    array.data = buffer.data;
    return array;
}

const char *tflite_add_constant(TfliteReader *reader, const char *name, Array array) {
    Context *context = reader->context;
    tflite_spend(reader, 3 * sizeof(ModelConstant));
    name = tflite_new_name(reader, name);
    PUSH(context, reader->model->constants, (ModelConstant){name, reader->model->path, array});
    map_put(context, &reader->constants, name, duplicate(context, &array, 1, sizeof array));
    return name;
}

// Converters give equal weights one buffer, and those stay one constant.
const char *tflite_constant(const Subgraph *subgraph, int64_t tensor) {
    TfliteReader *reader = subgraph->reader;
    Array array = stored_array(subgraph, tensor);
    int64_t key[MAX_RANK + 2] = {array.dtype, (const char *)array.data - reader->file.bytes.data};
    memcpy(key + 2, array.sizes, sizeof array.sizes);
    size_t key_bytes = (size_t)(array.rank + 2) * sizeof *key;
    const char *name = map_find(&reader->constants, key, key_bytes);
    if (name)
        return name;
    tflite_spend(reader, (int64_t)array_bytes(&array));
    array.data = array_unpack(reader->context, &array, array.data);
    name = tflite_add_constant(reader, tflite_tensor_name(subgraph, tensor), array);
    map_store(reader->context, &reader->constants, key, key_bytes, name);
    return name;
}

// Blocks lie along the last axis, and their scales are a tensor of the file.
static Quantization blockwise(const Subgraph *subgraph, int64_t tensor, FlatTable details) {
    Context *context = subgraph->reader->context;
    Array levels = tflite_tensor_type(subgraph, tensor);
    Array stored = stored_array(subgraph, flat_integer(details, BLOCK_SCALES, DTYPE_INT32));
    Quantization blocks = {.scales = levels,
                           .axis = levels.rank - 1,
                           .block_size = flat_integer(details, BLOCK_SIZE, DTYPE_INT32)};
    bool is_valid = levels.rank && blocks.block_size > 0 && dtype_is_float(stored.dtype);
    if (is_valid)
        blocks.scales.sizes[blocks.axis] =
            ceil_divide(levels.sizes[blocks.axis], blocks.block_size);
    if (!is_valid || array_count(&blocks.scales) != array_count(&stored))
        fail(context, "the scales of tensor \"%s\" do not fit its blocks",
             tflite_tensor_name(subgraph, tensor));
    if (flat_integer(details, BLOCK_ZERO_POINTS, DTYPE_INT32) > 0)
        fail(context, "tensor \"%s\" has a zero point for each block, which is not supported",
             tflite_tensor_name(subgraph, tensor));
    blocks.scales.dtype = stored.dtype;
    blocks.scales.data = stored.data;
    return blocks;
}

Quantization tflite_quantization(const Subgraph *subgraph, int64_t tensor) {
    FlatTable table = flat_table(tensor_table(subgraph, tensor), FIELD_QUANTIZATION);
    DType dtype = tflite_tensor_dtype(subgraph, tensor);
    FlatVector scales = flat_vector(table, SCALES, DTYPE_FLOAT32);
    int64_t details = flat_integer(table, DETAILS_TYPE, DTYPE_UINT8);
    if (details == DETAILS_BLOCKWISE)
        return blockwise(subgraph, tensor, flat_table(table, DETAILS));
    if (details)
        fail(subgraph->reader->context, "tensor \"%s\" is quantized in a way that is not supported",
             tflite_tensor_name(subgraph, tensor));
    if (!scales.count || !dtype || !dtype_is_integer(dtype))
        return (Quantization){0};
    return (Quantization){
        .scales = {DTYPE_FLOAT32, 1, {scales.count}, scales.file->bytes.data + scales.start},
        .zero_points = flat_vector(table, ZERO_POINTS, DTYPE_INT64),
        .axis = flat_integer(table, QUANTIZED_DIMENSION, DTYPE_INT32)};
}

int64_t tflite_zero_point(const Quantization *quantization) {
    return quantization->zero_points.count ? flat_item(quantization->zero_points, 0).integer : 0;
}
