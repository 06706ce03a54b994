// Tensors as the library's callers see them.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "api/objects.h"
#include "base/integer.h"
#include "ir/numeral.h"
#include "model/array.h"
#include "parse/read.h"
#include "parse/write.h"

_Static_assert(GRAPHCC_MAX_RANK == MAX_RANK, "the public limit on rank is the IR's");

typedef struct {
    Handle handle;
    graphcc_tensor tensor;
} OwnedTensor;

// The checked type and shape, with no data.
static Array tensor_type(Context *context, const graphcc_tensor *tensor) {
    require_argument(context, tensor, "the tensor");
    require_argument(context, tensor->dtype, "the tensor's dtype");
    if (tensor->rank < 0 || tensor->rank > MAX_RANK)
        fail_as(context, FAILURE_USAGE, "a tensor's rank must be from 0 to %d, not %d", MAX_RANK,
                tensor->rank);
    Array array = {.dtype = parse_dtype(context, tensor->dtype)};
    for (int axis = 0; axis < tensor->rank; axis++)
        array_add_axis(context, &array, tensor->shape[axis]);
    return array;
}

static Array tensor_view(Context *context, const graphcc_tensor *tensor) {
    Array array = tensor_type(context, tensor);
    size_t bytes = array_bytes(&array);
    if (tensor->bytes < bytes)
        fail_as(context, FAILURE_USAGE, "a %s%s tensor needs %zu bytes, but `bytes` is %zu",
                tensor->dtype, array_shape_text(context, &array), bytes, tensor->bytes);
    array.data = bytes ? tensor->data : "";
    require_argument(context, array.data, "the tensor's data");
    return array;
}

Array copy_tensor(Context *context, const graphcc_tensor *tensor) {
    Array array = tensor_view(context, tensor);
    size_t bytes = array_bytes(&array);
    array.data = memcpy(buffer_allocate(context, bytes), array.data, bytes);
    return array;
}

ModelConstant copy_named_tensor(Context *context, const graphcc_tensor *tensor) {
    Array array = copy_tensor(context, tensor);
    return (ModelConstant){.name = copy_argument(context, tensor->name, "the tensor's name"),
                           .array = array};
}

// Gives `owned` the type and shape of `array`, and returns its uninitialised data.
static void *set_up(OwnedTensor *owned, const char *name, const Array *array) {
    Context *context = &owned->handle.context;
    graphcc_tensor *tensor = &owned->tensor;
    tensor->name = name && *name ? copy_argument(context, name, "the name") : NULL;
    tensor->dtype = dtype_name(array->dtype);
    tensor->rank = array->rank;
    memcpy(tensor->shape, array->sizes, sizeof tensor->shape);
    tensor->bytes = array_bytes(array);
    tensor->data = buffer_allocate(context, tensor->bytes);
    return tensor->data;
}

static graphcc_status new_tensor(Action *fill, const void *arguments, graphcc_tensor **tensor,
                                 graphcc_error *error) {
    OwnedTensor *owned = NULL;
    graphcc_status status =
        handle_new(sizeof *owned, fill, arguments, tensor ? &owned : NULL, error);
    if (tensor)
        *tensor = owned ? &owned->tensor : NULL;
    return status;
}

void graphcc_tensor_free(graphcc_tensor *tensor) {
    if (tensor)
        handle_release((char *)tensor - offsetof(OwnedTensor, tensor));
}

static void fill_with_zeros(void *self, const void *arguments) {
    OwnedTensor *owned = self;
    const graphcc_tensor *like = arguments;
    Array array = tensor_type(&owned->handle.context, like);
    memset(set_up(owned, like->name, &array), 0, array_bytes(&array));
}

graphcc_status graphcc_tensor_new(const graphcc_tensor *like, graphcc_tensor **tensor,
                                  graphcc_error *error) {
    return new_tensor(fill_with_zeros, like, tensor, error);
}

static void fill_with_copy(OwnedTensor *owned, const char *name, const Array *array) {
    void *data = set_up(owned, name, array);
    if (owned->tensor.bytes)
        memcpy(data, array->data, owned->tensor.bytes);
}

// The data is copied because a view of the file may be unaligned, and is read-only.
static void fill_from_file(void *self, const void *arguments) {
    OwnedTensor *owned = self;
    Context *context = &owned->handle.context;
    const char *const *path_and_dtype = arguments;
    require_argument(context, path_and_dtype[0], "the path");
    DType raw = path_and_dtype[1] ? parse_dtype(context, path_and_dtype[1]) : DTYPE_NONE;
    ModelConstant file = read_tensor_for(context, path_and_dtype[0], raw);
    fill_with_copy(owned, file.name, &file.array);
}

graphcc_status graphcc_tensor_load(const char *path, const char *raw_dtype, graphcc_tensor **tensor,
                                   graphcc_error *error) {
    return new_tensor(fill_from_file, (const char *[]){path, raw_dtype}, tensor, error);
}

typedef struct {
    const graphcc_tensor *source;
    const char *dtype;
} Conversion;

static double as_real(Scalar value, DType dtype) {
    return scalar_cast(value, dtype, DTYPE_FLOAT64).real;
}

static void fill_by_conversion(void *self, const void *arguments) {
    OwnedTensor *owned = self;
    Context *context = &owned->handle.context;
    const Conversion *conversion = arguments;
    Array from = tensor_view(context, conversion->source);
    require_argument(context, conversion->dtype, "the dtype");
    Array to = array_convert(context, &from, parse_dtype(context, conversion->dtype));
    fill_with_copy(owned, conversion->source->name, &to);
}

graphcc_status graphcc_tensor_convert(const graphcc_tensor *source, const char *dtype,
                                      graphcc_tensor **tensor, graphcc_error *error) {
    return new_tensor(fill_by_conversion, &(Conversion){source, dtype}, tensor, error);
}

typedef struct {
    const graphcc_tensor *tensors;
    const char *const *paths;
    int count;
} Saving;

static void save_tensors(void *self, const void *arguments) {
    Handle *handle = self;
    Context *context = &handle->context;
    const Saving *saving = arguments;
    for (int k = 0; k < saving->count; k++) {
        require_argument(context, saving->tensors, "the list of tensors");
        const char *path = saving->paths ? saving->paths[k] : NULL;
        require_argument(context, path, "a path");
        Array array = tensor_view(context, &saving->tensors[k]);
        write_npy(context, staged_stream(staging_open(&handle->staging, path)), &array);
    }
}

graphcc_status graphcc_tensors_save(const graphcc_tensor *tensors, const char *const *paths,
                                    int count, graphcc_error *error) {
    return handle_call_alone(save_tensors, &(Saving){tensors, paths, count}, error);
}

int64_t graphcc_tensor_count(const graphcc_tensor *tensor) {
    if (!tensor || tensor->rank < 0 || tensor->rank > MAX_RANK)
        return 0;
    int64_t count = 1;
    for (int axis = 0; axis < tensor->rank; axis++)
        count = saturating_multiply(count, larger(tensor->shape[axis], 0));
    return count;
}

static DType dtype_of(const graphcc_tensor *tensor) {
    return tensor && tensor->dtype ? dtype_from_name(tensor->dtype) : DTYPE_NONE;
}

int graphcc_tensor_is_float(const graphcc_tensor *tensor) {
    DType dtype = dtype_of(tensor);
    return dtype != DTYPE_NONE && dtype_is_float(dtype);
}

// Reads an element, and returns its type; DTYPE_NONE if there is no such element.
static DType read_element(const graphcc_tensor *tensor, int64_t position, Scalar *value) {
    DType dtype = dtype_of(tensor);
    if (dtype == DTYPE_NONE || !tensor->data || position < 0 ||
        position >= graphcc_tensor_count(tensor) ||
        (size_t)position >= tensor->bytes / (size_t)dtype_bytes(dtype))
        return DTYPE_NONE;
    *value = scalar_read(tensor->data, dtype, position);
    return dtype;
}

double graphcc_tensor_element(const graphcc_tensor *tensor, int64_t position) {
    Scalar value = {0};
    DType dtype = read_element(tensor, position, &value);
    return dtype == DTYPE_NONE ? NAN : as_real(value, dtype);
}

graphcc_numeral graphcc_tensor_numeral(const graphcc_tensor *tensor, int64_t position) {
    graphcc_numeral numeral = {"nan"};
    Scalar value = {0};
    DType dtype = read_element(tensor, position, &value);
    if (dtype != DTYPE_NONE)
        snprintf(numeral.text, sizeof numeral.text, "%s", scalar_numeral(value, dtype).text);
    return numeral;
}
