// Making sizes and shapes agree. What only a run can decide becomes a STATUS_SIZE check.
#ifndef GRAPHCC_SHAPE_BROADCAST_H
#define GRAPHCC_SHAPE_BROADCAST_H

#include "ir/graph.h"

// Requires a condition on sizes. False if it cannot hold.
static inline bool sizes_satisfy(Graph *graph, Expr condition) {
    return graph_check(graph, condition, STATUS_SIZE);
}
// Requires two sizes to be equal, and returns the simpler. NULL if they cannot be.
Size size_match(Graph *graph, Size a, Size b);
bool shapes_match(Graph *graph, Shape a, Shape b);

// The size that two broadcast to, by numpy's rule; NULL if there is none. Sets `is_uncertain` if
// one may be stretched in just some runs. Two that the caller sets must be equal: they nearly
// always are, and to allow for a 1 would slow every run.
Size size_broadcast(Graph *graph, Size a, Size b, bool *is_uncertain);
// The position to read on an axis of size `own`, once that has been broadcast to `joint`.
Index stretched_position(Index position, Size own, Size joint, bool is_uncertain);
// Broadcasts the tensors together, and sets their elements in a map over the shape it returns.
// A NULL tensor has a NULL element.
Shape broadcast_elements(Graph *graph, Tensor *const *tensors, int count, Expr *elements);

// In the next three, only a size that is certainly 1 stretches.

// Stretches `shape` so that `other` broadcasts to it. False if there is no way.
bool broadcast_with(Graph *graph, Shape *shape, Shape other);
// Whether `from` broadcasts to `to` and leaves it as it is.
bool broadcasts_to(Graph *graph, Shape from, Shape to);
// The element of `tensor` that is at `position` once it is broadcast.
Expr broadcast_load(Tensor *tensor, Tuple position);

// For messages: "x is [2, 3]". `role` stands in for the name of a tensor that has none.
const char *describe_shape(const Tensor *tensor, const char *role);
// Fails with "PROBLEM: a is [2, 3], b is [4]".
_Noreturn void fail_shapes(const char *problem, const Tensor *a, const Tensor *b);

#endif
