// Sizes and conversions of arrays.
#ifndef GRAPHCC_MODEL_ARRAY_H
#define GRAPHCC_MODEL_ARRAY_H

#include "model/model.h"

// Appends an axis. Fails on a negative size, or past the limits on rank and elements, so the
// functions below cannot overflow on an array whose shape was built this way.
void array_add_axis(Context *context, Array *array, int64_t size);

int64_t array_count(const Array *array);
size_t array_bytes(const Array *array);

// Files pack the types of 2, 4 and 6 bits with no gaps, the first element in the lowest bits.
size_t array_packed_bytes(const Array *array);
// The elements with a byte each. Those of other types are `packed` itself.
const void *array_unpack(Context *context, const Array *array, const uint8_t *packed);

// Whether a cast keeps the value: exactly, or to a float with rounding but no overflow.
bool scalar_fits(Scalar value, DType from, DType to);
// The array as another type, which is a copy unless the type is its own. Fails on an element that
// does not fit.
Array array_convert(Context *context, const Array *array, DType dtype);

// "[2, 3]"
const char *array_shape_text(Context *context, const Array *array);

#endif
