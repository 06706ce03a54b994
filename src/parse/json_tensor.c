// Reads a JSON graph's tensors, from inline data or from weight files.
#include <inttypes.h>
#include <string.h>

#include "model/array.h"
#include "parse/foreign.h"
#include "parse/json_reader.h"
#include "parse/read.h"
#include "parse/safetensors.h"
#include "parse/weight_path.h"

static Array declared_shape(const Item *item, const json_t *shape) {
    Array array = {0};
    item_focus(item, "shape");
    for (size_t i = 0; i < json_array_size(shape); i++)
        array_add_axis(item->reader->context, &array, item_size(item, json_array_get(shape, i)));
    return array;
}

static Array nested_shape(const Item *item, const json_t *data) {
    Array array = {0};
    item_focus(item, "data");
    for (; json_is_array(data); data = json_array_get(data, 0))
        array_add_axis(item->reader->context, &array, (int64_t)json_array_size(data));
    return array;
}

// Whether the first `rank` sizes agree.
static bool sizes_agree(const Array *a, const Array *b, int rank) {
    return a->rank >= rank && b->rank >= rank &&
           memcmp(a->sizes, b->sizes, (size_t)rank * sizeof *a->sizes) == 0;
}

static void check_nesting(const Item *item, const Array *nesting, const json_t *data, int axis) {
    bool is_regular =
        axis == nesting->rank
            ? !json_is_array(data)
            : json_is_array(data) && (int64_t)json_array_size(data) == nesting->sizes[axis];
    if (!is_regular)
        item_fail(item, "data",
                  "the lists in \"data\" differ in length or depth; the first give %s",
                  array_shape_text(item->reader->context, nesting));
    for (size_t i = 0; i < json_array_size(data); i++)
        check_nesting(item, nesting, json_array_get(data, i), axis + 1);
}

// Returns the position after the last element of `data`.
static int64_t store_elements(const Item *item, const json_t *data, DType dtype, void *elements,
                              int64_t position) {
    if (json_is_array(data)) {
        for (size_t i = 0; i < json_array_size(data); i++)
            position = store_elements(item, json_array_get(data, i), dtype, elements, position);
        return position;
    }
    Number number = json_as_number(data);
    if (number.dtype == DTYPE_NONE || !scalar_fits(number.value, number.dtype, dtype))
        item_fail(item, "data", "element %" PRId64 " is %s, which %s cannot hold", position,
                  json_description(item->reader->context, data), dtype_name(dtype));
    scalar_write(elements, dtype, position, scalar_cast(number.value, number.dtype, dtype));
    return position + 1;
}

static Array inline_tensor(const Item *item, const json_t *data) {
    Context *context = item->reader->context;
    Array nesting = nested_shape(item, data);
    check_nesting(item, &nesting, data, 0);
    const json_t *shape = item_list(item, "shape");
    Array array = shape ? declared_shape(item, shape) : nesting;
    array.dtype = item_dtype(item);
    if (array.dtype == DTYPE_NONE)
        item_fail(item, "dtype", "\"dtype\" is missing; add one, such as \"dtype\": \"float32\"");

    int64_t count = array_count(&array);
    if (nesting.rank <= 1 && array_count(&nesting) != count)
        item_fail(item, "data", "the shape %s has %" PRId64 " elements, but \"data\" has %" PRId64,
                  array_shape_text(context, &array), count, array_count(&nesting));
    // Lists cannot show the sizes that follow an empty axis.
    bool is_whole = nesting.rank == array.rank || array_count(&nesting) == 0;
    if (nesting.rank > 1 && !(is_whole && sizes_agree(&nesting, &array, nesting.rank)))
        item_fail(item, "data", "the shape is %s, but \"data\" is nested as %s",
                  array_shape_text(context, &array), array_shape_text(context, &nesting));

    void *elements = buffer_allocate(context, array_bytes(&array));
    store_elements(item, data, array.dtype, elements, 0);
    array.data = elements;
    return array;
}

static Array stored_tensor(const Item *item, const char *path, const char *name, DType dtype) {
    JsonReader *reader = item->reader;
    const char *key = item_string(item, "key");
    if (!key && !path_has_extension(path, ".safetensors")) {
        PUSH(reader->context, reader->root->files, path);
        return read_tensor_for(reader->context, path, dtype).array;
    }
    const Safetensors *file = map_get(&reader->weight_files, path);
    if (!file) {
        file = safetensors_open(reader->context, path);
        map_put(reader->context, &reader->weight_files, path, file);
        PUSH(reader->context, reader->root->files, path);
    }
    if (key)
        item_focus(item, "key");
    return safetensors_get(reader->context, file, key ? key : name);
}

static Array file_tensor(const Item *item, const char *file, const char *name) {
    Context *context = item->reader->context;
    DType dtype = item_dtype(item);
    item_focus(item, "file");
    Array array =
        stored_tensor(item, weight_path(context, item->reader->root->path, file), name, dtype);
    const json_t *shape = item_list(item, "shape");
    Array declared = shape ? declared_shape(item, shape) : array;
    if (declared.rank != array.rank || !sizes_agree(&declared, &array, array.rank))
        item_fail(item, "shape", "the shape is %s, but %s holds %s",
                  array_shape_text(context, &declared), file, array_shape_text(context, &array));
    item_focus(item, "dtype");
    return dtype == DTYPE_NONE ? array : array_convert(context, &array, dtype);
}

Array json_read_tensor(const Item *item, const char *name) {
    item_check_keys(item, (const char *[]){"name", "dtype", "shape", "data", "file", "key", NULL});
    const json_t *data = item_member(item, "data");
    const char *file = item_string(item, "file");
    if (!data == !file)
        item_fail(item, "file", "give either \"data\" or \"file\"%s", data ? ", not both" : "");
    if (data && item_member(item, "key"))
        item_fail(item, "key", "\"key\" goes with \"file\", not with \"data\"");
    return data ? inline_tensor(item, data) : file_tensor(item, file, name);
}
