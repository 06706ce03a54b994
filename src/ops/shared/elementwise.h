// Builders of maps over broadcast operands, and the checks that most builders start with.
#ifndef GRAPHCC_OPS_SHARED_ELEMENTWISE_H
#define GRAPHCC_OPS_SHARED_ELEMENTWISE_H

#include "shape/broadcast.h"

// Each fails with a message that names the tensor, or else calls it `role`.
void require_rank(const Tensor *tensor, const char *role, int least, int most);
void require_float(const Tensor *tensor, const char *role);
void require_integer(const Tensor *tensor, const char *role);
void require_same_dtype(const Tensor *a, const Tensor *b);
// That it has exactly this shape.
void require_shape(Graph *graph, const Tensor *tensor, const char *role, Shape shape);

// The type of a result that is a fraction: float32 unless `dtype` is a float.
static inline DType dtype_fractional(DType dtype) {
    return dtype_is_float(dtype) ? dtype : DTYPE_FLOAT32;
}

// The type in which the terms of a mean are added. In a narrow one the sum would wrap.
static inline DType dtype_summed(DType dtype) {
    return dtype_is_float(dtype) || dtype == DTYPE_UINT64 ? dtype_computed(dtype) : DTYPE_INT64;
}

// The element of a tensor in a map over its own shape.
Expr element_of(Tensor *tensor);
// The only element of a tensor of any rank, or a failure.
Expr only_element(Tensor *tensor, const char *role);

// A map whose body is in terms of shape_variables(shape), and is stored as `dtype`.
Tensor *build_map(Graph *graph, Shape shape, Expr body, DType dtype);
Tensor *build_filled(Graph *graph, Shape shape, DType dtype, double value);
// A vector of sizes or indices.
Tensor *build_vector(Graph *graph, Tuple items, DType dtype);
Tensor *build_cast(Graph *graph, Tensor *x, DType dtype);

// These broadcast, and give the operands' common type: but bool for a comparison, and float32 for
// integers where the primitive serves only floats.
Tensor *build_unary(Graph *graph, Op op, Tensor *x);
Tensor *build_binary(Graph *graph, Op op, Tensor *a, Tensor *b);
Tensor *build_select(Graph *graph, Tensor *condition, Tensor *then, Tensor *otherwise);
// The OP_MAX or OP_MIN of one or more operands. Those that tie share the gradient equally.
Tensor *build_extreme(Graph *graph, Op op, Tensor *const *operands, int count);
// x (op) a constant, in the type of x.
Tensor *build_with_number(Graph *graph, Op op, Tensor *x, double number);
// x (op) a vector along one of its axes, in the type of x. A NULL vector gives x.
Tensor *build_axiswise(Graph *graph, Op op, Tensor *x, Tensor *vector, int axis);

// Ends the run with `status` unless `condition`, in terms of shape_variables(shape), always holds.
// Returns false if it is known not to.
bool build_check_all(Graph *graph, Shape shape, Expr condition, Status status);

#endif
