// Builders of reductions and scans. An empty set of axes reduces nothing.
#ifndef GRAPHCC_OPS_SHARED_REDUCE_H
#define GRAPHCC_OPS_SHARED_REDUCE_H

#include "ir/graph.h"

// Reduces `term`, which is in terms of shape_variables(shape). The reduced axes vanish.
Tensor *build_reduce_term(Graph *graph, Combine combine, Shape shape, Expr term, Axes axes,
                          DType dtype);
// The same for a mean. That of integers truncates.
Tensor *build_mean_term(Graph *graph, Shape shape, Expr term, Axes axes, DType dtype);
// The element of such a result in a map over the shape that was reduced.
Expr reduced_element(Tensor *reduced, Shape shape, Axes axes);

// With `keep`, the reduced axes stay with size 1. No terms give the combination's identity.
Tensor *build_reduce(Graph *graph, Combine combine, Tensor *x, Axes axes, bool keep);
Tensor *build_mean(Graph *graph, Tensor *x, Axes axes, bool keep);
Tensor *build_log_sum_exp(Graph *graph, Tensor *x, Axes axes, bool keep);
// The int64 position of the first, or last, maximum or minimum. A NaN beats every number.
Tensor *build_arg_extreme(Graph *graph, Combine combine, Tensor *x, int axis, bool keep, bool last);

// Fails if one of the axes has size 0; if it may have, the run checks.
void require_terms(Graph *graph, const Tensor *x, Axes axes);

// A running sum, product, maximum or minimum, in linear time.
Tensor *build_scan(Graph *graph, Combine combine, Tensor *x, int axis, bool exclusive,
                   bool reverse);

#endif
