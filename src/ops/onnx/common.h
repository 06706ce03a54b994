// What the files of ONNX operators share.
//
// A row serves every later version whose meaning extends it, so it may accept an attribute a few
// opsets before ONNX introduced it. A new row marks a change of meaning.
#ifndef GRAPHCC_OPS_ONNX_COMMON_H
#define GRAPHCC_OPS_ONNX_COMMON_H

#include "ops/call.h"
#include "ops/shared/elementwise.h"
#include "ops/shared/view.h"
#include "shape/broadcast.h"

// ROW(since, signature, builder) or ROW(since, signature, builder, datum).
#define ROW(version, text, ...) \
    { .since = (version), .signature = (text), .build = __VA_ARGS__ }

// The domain of ONNX Runtime's own operators.
#define MICROSOFT "com.microsoft."

// The attributes of every operator with a sliding window, but for kernel_shape.
#define WINDOW_ATTRIBUTES                             \
    "strides: ints?, dilations: ints?, pads: ints?, " \
    "auto_pad: NOTSET|VALID|SAME_UPPER|SAME_LOWER = NOTSET"

#define CONV_ATTRIBUTES "group: int = 1, kernel_shape: ints?, " WINDOW_ATTRIBUTES

static inline int rank_of(const Tensor *tensor) { return tensor->shape.rank; }
static inline Size size_of(const Tensor *tensor, int axis) {
    return tensor->shape.at[axis < 0 ? axis + tensor->shape.rank : axis];
}

// The type that an attribute names by its ONNX number; `otherwise` if it is absent or 0.
DType onnx_dtype(const Call *call, const char *name, DType otherwise);
// An input, but NULL if it has no elements: exporters leave inputs out that way too.
Tensor *input_unless_empty(const Call *call, int position);
// An integer attribute that must be positive.
Size positive_size(const Call *call, const char *name);
// A single number that decides a shape, such as a count.
Size single_size(const Call *call, const char *name);
// The axes that the node lists, in its order; all of them if it lists none.
Integers listed_axes(const Call *call, const char *name, int rank);
// Fails unless a list has `wanted` items.
void require_count(const Call *call, const char *name, int64_t count, int64_t wanted);
// size / parts, which must be whole.
Size divide_exactly(const Call *call, Size size, Size parts, const char *what);
// The value of a size that may not be left to run time.
int64_t fixed_size(const Call *call, Size size, const char *what);

// The element of a vector.
Expr item_of(Tensor *vector, Index position);
// An index as a float32.
Expr real_of(Index index);
// The greatest finite value of a float.
double last_finite(DType dtype);
// `value` as `dtype`, with the values that a float of 8 bits cannot hold taken to its limits.
Expr saturating_cast(Expr value, DType dtype);
// The bytes of x as a tensor of another type and shape, which has as many.
Tensor *build_reinterpret(Graph *graph, Tensor *x, DType dtype, Shape shape);

// Consecutive parts of x, whose sizes must add up to its own.
TensorList split_into(const Call *call, Tensor *x, int axis, ExprList sizes);
// The elements of an input or attribute, as any number of sizes.
ExprList size_list(const Call *call, const char *name);
// The same for the parts of something, which bounds them.
ExprList part_sizes(const Call *call, const char *name, Size total);

#endif
