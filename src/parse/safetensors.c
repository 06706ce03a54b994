// Reads and writes safetensors files: a length, a JSON header, and the tensors' bytes.
#include "parse/safetensors.h"

#include <string.h>

#include "base/file.h"
#include "base/suggest.h"
#include "base/text.h"
#include "model/array.h"
#include "parse/foreign.h"
#include "parse/json_document.h"
#include "parse/write.h"

enum { LENGTH_BYTES = 8, DATA_ALIGNMENT = 64, MAX_HEADER_BYTES = 16 << 20 };

struct Safetensors {
    const char *path;
    json_t *header;
    const char *data;
    size_t bytes;
};

static const char *const type_names[DTYPE_COUNT] = {
    [DTYPE_BOOL] = "BOOL",
    [DTYPE_INT8] = "I8",
    [DTYPE_INT16] = "I16",
    [DTYPE_INT32] = "I32",
    [DTYPE_INT64] = "I64",
    [DTYPE_UINT8] = "U8",
    [DTYPE_UINT16] = "U16",
    [DTYPE_UINT32] = "U32",
    [DTYPE_UINT64] = "U64",
    [DTYPE_FLOAT16] = "F16",
    [DTYPE_FLOAT32] = "F32",
    [DTYPE_FLOAT64] = "F64",
    [DTYPE_BFLOAT16] = "BF16",
    [DTYPE_FLOAT8_E4M3FN] = "F8_E4M3",
    [DTYPE_FLOAT8_E5M2] = "F8_E5M2",
    [DTYPE_FLOAT8_E8M0] = "F8_E8M0",
    [DTYPE_FLOAT8_E4M3FNUZ] = "F8_E4M3FNUZ",
    [DTYPE_FLOAT8_E5M2FNUZ] = "F8_E5M2FNUZ",
    [DTYPE_FLOAT4_E2M1] = "F4",
};

// F4 is only read: it is packed, and cannot hold an odd number of elements.
bool safetensors_has_type(DType dtype) { return type_names[dtype] && dtype != DTYPE_FLOAT4_E2M1; }

const Safetensors *safetensors_parse(Context *context, const char *path, Bytes contents) {
    const char *data = contents.data;
    const char *outer_place = enter_file(context, path);
    if (contents.size <= LENGTH_BYTES || data[LENGTH_BYTES] != '{') {
        refuse_foreign_tensors(context, path, contents);
        fail(context, "this is not a safetensors file");
    }
    uint64_t length = (uint64_t)scalar_read(data, DTYPE_UINT64, 0).integer;
    if (length > contents.size - LENGTH_BYTES)
        fail(context, "the file is cut off in its header, or is not a safetensors file");
    if (length > MAX_HEADER_BYTES)
        fail(context, "a safetensors header may have at most %d MiB; split the file",
             MAX_HEADER_BYTES >> 20);
    json_error_t error;
    json_t *header = json_loadb(data + LENGTH_BYTES, length, JSON_REJECT_DUPLICATES, &error);
    if (!header)
        fail(context, "the safetensors header is damaged: %s", error.text);
    Safetensors file = {path, json_owned(context, header), data + LENGTH_BYTES + length,
                        contents.size - LENGTH_BYTES - length};
    context->place = outer_place;
    return duplicate(context, &file, 1, sizeof file);
}

const Safetensors *safetensors_open(Context *context, const char *path) {
    return safetensors_parse(context, path, file_map(context, path));
}

static _Noreturn void fail_for_key(Context *context, const Safetensors *file, const char *key) {
    Suggestion suggestion = {.written = key};
    const char *name = NULL;
    json_t *entry = NULL;
    json_object_foreach(file->header, name, entry) { suggestion_consider(&suggestion, name); }
    fail(context, "there is no tensor \"%s\"%s", key, suggestion_text(context, &suggestion));
}

static DType entry_type(Context *context, const char *name, const char *key) {
    for (DType dtype = DTYPE_BOOL; dtype < DTYPE_COUNT; dtype++)
        if (type_names[dtype] && strcmp(type_names[dtype], name) == 0)
            return dtype;
    fail(context, "the tensor \"%s\" has the unsupported type %s", key, name);
}

// -1 if there is no integer at that position.
static int64_t integer_at(const json_t *list, size_t position) {
    const json_t *value = json_array_get(list, position);
    return json_is_integer(value) ? json_integer_value(value) : -1;
}

Array safetensors_get(Context *context, const Safetensors *file, const char *key) {
    const char *outer_place = enter_file(context, file->path);
    const json_t *entry = json_object_get(file->header, key);
    if (!entry || strcmp(key, SAFETENSORS_METADATA) == 0)
        fail_for_key(context, file, key);
    const char *type = json_string_value(json_object_get(entry, "dtype"));
    const json_t *shape = json_object_get(entry, "shape");
    int64_t begin = integer_at(json_object_get(entry, "data_offsets"), 0);
    int64_t end = integer_at(json_object_get(entry, "data_offsets"), 1);
    if (!type || !json_is_array(shape) || begin < 0 || end < begin)
        fail(context, "the header's entry for \"%s\" is damaged", key);

    Array array = {.dtype = entry_type(context, type, key)};
    for (size_t axis = 0; axis < json_array_size(shape); axis++)
        array_add_axis(context, &array, integer_at(shape, axis));
    if ((size_t)(end - begin) != array_packed_bytes(&array))
        fail(context, "the tensor \"%s\" is %s%s, which does not match its %zu bytes", key,
             dtype_name(array.dtype), array_shape_text(context, &array), (size_t)(end - begin));
    if ((size_t)end > file->bytes)
        fail(context, "the file is cut off before the end of \"%s\"", key);
    array.data = array_unpack(context, &array, (const uint8_t *)file->data + begin);
    context->place = outer_place;
    return array;
}

// The format allows no gaps, so wider types go first to keep every tensor aligned.
static ConstantList widest_first(Context *context, ConstantList tensors) {
    ConstantList sorted = {0};
    for (int width = sizeof(Scalar); width > 0; width /= 2)
        FOR_EACH (tensor, tensors)
            if (dtype_bytes(tensor.array.dtype) == width)
                PUSH(context, sorted, tensor);
    return sorted;
}

void write_safetensors(Context *context, FILE *file, ConstantList tensors) {
    tensors = widest_first(context, tensors);
    Text header = {.context = context};
    size_t offset = 0;
    text_add(&header, "{");
    FOR_EACH (tensor, tensors) {
        size_t end = offset + array_bytes(&tensor.array);
        text_printf(&header, "%s%s:{\"dtype\":\"%s\",\"shape\":%s,\"data_offsets\":[%zu,%zu]}",
                    header.length > 1 ? "," : "", json_quoted(context, tensor.name),
                    type_names[tensor.array.dtype], array_shape_text(context, &tensor.array),
                    offset, end);
        offset = end;
    }
    text_add(&header, "}");
    while ((LENGTH_BYTES + header.length) % DATA_ALIGNMENT)
        text_add(&header, " ");

    uint64_t length = header.length;
    fwrite(&length, sizeof length, 1, file);
    fputs(text_string(&header), file);
    FOR_EACH (tensor, tensors)
        if (array_bytes(&tensor.array))
            fwrite(tensor.array.data, 1, array_bytes(&tensor.array), file);
}
