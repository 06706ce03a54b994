// Builders that move elements without looking at them. Axes are already resolved.
#ifndef GRAPHCC_OPS_SHARED_VIEW_H
#define GRAPHCC_OPS_SHARED_VIEW_H

#include "shape/axes.h"
#include "shape/reshape.h"

// The element of x at `position`, which is in terms of shape_variables(shape).
Tensor *build_view(Graph *graph, Tensor *x, Shape shape, Tuple position);

// Fails if the element count would change.
Tensor *build_reshape(Graph *graph, Tensor *x, Shape shape);
// A matrix whose rows are the axes before `axis`, which may be the rank.
Tensor *build_flatten(Graph *graph, Tensor *x, int axis);
// Removes axes, which must have size 1.
Tensor *build_squeeze(Graph *graph, Tensor *x, Axes axes);
// The axes whose size is certainly 1.
Axes unit_axes(Shape shape);
// Removes those. The rank cannot be left to run time, so a run in which another size is 1 ends with
// STATUS_SIZE.
Tensor *build_squeeze_all(Graph *graph, Tensor *x);
// Inserts axes of size 1. `axes` are those of the result.
Tensor *build_unsqueeze(Graph *graph, Tensor *x, Axes axes);
// Axis k of the result is axis order[k] of x. The list is checked; an empty one reverses.
Tensor *build_transpose(Graph *graph, Tensor *x, Integers order);
// Axis `from` becomes axis `to`, and the others keep their order.
Tensor *build_move_axis(Graph *graph, Tensor *x, int from, int to);
// Transposes by letter. An axis that only one of the orders names has size 1.
Tensor *build_change_order(Graph *graph, Tensor *x, const char *from, const char *to);
// Fails unless x broadcasts to `shape`.
Tensor *build_broadcast(Graph *graph, Tensor *x, Shape shape);
Tensor *build_flip(Graph *graph, Tensor *x, Axes axes);
// There is a count for each axis.
Tensor *build_tile(Graph *graph, Tensor *x, Tuple counts);

// Python's slicing. The lists are checked; `axes` and `steps` may be empty for their defaults.
Tensor *build_slice(Graph *graph, Tensor *x, Tuple starts, Tuple stops, Integers axes,
                    Integers steps);
// `count` slices from `start` on, which must exist.
Tensor *build_narrow(Graph *graph, Tensor *x, int axis, Index start, Size count);
// One slice, which must exist, without its axis.
Tensor *build_pick(Graph *graph, Tensor *x, int axis, Index position);

Tensor *build_concatenate(Graph *graph, TensorList parts, int axis);
// Joins tensors of one shape along a new axis.
Tensor *build_stack(Graph *graph, TensorList parts, int axis);

typedef enum { PAD_CONSTANT, PAD_REFLECT, PAD_EDGE, PAD_WRAP } PadMode;
// There is an amount for each axis; a negative one crops. A NULL `value` is zero.
Tensor *build_pad(Graph *graph, Tensor *x, Tuple begins, Tuple ends, PadMode mode, Expr value);

#endif
