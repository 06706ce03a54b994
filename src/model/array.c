// Sizes and conversions of arrays, checked against the limits.
#include "model/array.h"

#include <inttypes.h>
#include <math.h>

#include "base/integer.h"
#include "base/text.h"
#include "ir/graph.h"

void array_add_axis(Context *context, Array *array, int64_t size) {
    if (size < 0)
        fail(context, "a size is %" PRId64 "; sizes cannot be negative", size);
    if (array->rank == MAX_RANK)
        fail(context, "a tensor may have at most %d axes", MAX_RANK);
    array->sizes[array->rank++] = size;
    int64_t span = 1; // an empty axis does not excuse the others: their strides must still fit
    for (int axis = 0; axis < array->rank; axis++)
        span = saturating_multiply(span, larger(array->sizes[axis], 1));
    if (span > MAX_TENSOR_ELEMENTS)
        fail(context, "a shape that starts with %s is too large: the limit is %" PRId64 " elements",
             array_shape_text(context, array), MAX_TENSOR_ELEMENTS);
}

int64_t array_count(const Array *array) {
    int64_t count = 1;
    for (int axis = 0; axis < array->rank; axis++)
        count = saturating_multiply(count, array->sizes[axis]);
    return count;
}

size_t array_bytes(const Array *array) {
    return (size_t)saturating_multiply(array_count(array), dtype_bytes(array->dtype));
}

static int packed_bits(DType dtype) { return dtype == DTYPE_BOOL ? 8 : dtype_info(dtype)->bits; }

size_t array_packed_bytes(const Array *array) {
    return (size_t)ceil_divide(array_count(array) * packed_bits(array->dtype), 8);
}

const void *array_unpack(Context *context, const Array *array, const uint8_t *packed) {
    int bits = packed_bits(array->dtype);
    if (bits >= 8)
        return packed;
    int sign = dtype_class(array->dtype) == CLASS_SIGNED ? 1 << (bits - 1) : 0;
    uint8_t *elements = buffer_allocate(context, array_bytes(array));
    for (int64_t k = 0, count = array_count(array); k < count; k++) {
        int64_t first = k * bits, last = first + bits - 1;
        int code = (packed[first / 8] | packed[last / 8] << 8) >> first % 8 & ((1 << bits) - 1);
        elements[k] = (uint8_t)((code ^ sign) - sign);
    }
    return elements;
}

static double as_real(Scalar value, DType dtype) {
    return scalar_cast(value, dtype, DTYPE_FLOAT64).real;
}

bool scalar_fits(Scalar value, DType from, DType to) {
    Scalar cast = scalar_cast(value, from, to);
    if (dtype_is_float(to))
        return isfinite(cast.real) || !isfinite(as_real(value, from));
    if (dtype_is_float(from)) // the upper limit is exact where the highest value would round up
        return as_real(cast, to) == value.real && value.real < as_real(dtype_highest(to), to) + 1;
    return cast.integer == value.integer && (as_real(cast, to) < 0) == (as_real(value, from) < 0);
}

Array array_convert(Context *context, const Array *array, DType dtype) {
    Array result = *array;
    if (dtype == array->dtype)
        return result;
    result.dtype = dtype;
    void *elements = buffer_allocate(context, array_bytes(&result));
    for (int64_t i = 0, count = array_count(array); i < count; i++) {
        Scalar value = scalar_read(array->data, array->dtype, i);
        if (!scalar_fits(value, array->dtype, dtype))
            fail(context, "the data is %s, and element %" PRId64 " is %.15g, which %s cannot hold",
                 dtype_name(array->dtype), i, as_real(value, array->dtype), dtype_name(dtype));
        scalar_write(elements, dtype, i, scalar_cast(value, array->dtype, dtype));
    }
    result.data = elements;
    return result;
}

const char *array_shape_text(Context *context, const Array *array) {
    Text text = {.context = context};
    text_add(&text, "[");
    for (int axis = 0; axis < array->rank; axis++)
        text_printf(&text, "%s%" PRId64, axis ? ", " : "", array->sizes[axis]);
    text_add(&text, "]");
    return text_string(&text);
}
