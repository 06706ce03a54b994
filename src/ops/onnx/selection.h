// Sorting and non-maximum suppression, for the operators that are made of them.
#ifndef GRAPHCC_OPS_ONNX_SELECTION_H
#define GRAPHCC_OPS_ONNX_SELECTION_H

#include "ops/call.h"

// Sorts along an axis of x, by the keys that lie on the later axes, and keeps `wanted` positions.
Tensor *sorted_order(const Call *call, Tensor *x, int axis, Size wanted, bool descending);

// The best boxes of each class, as [batch, classes, most] and then -1. `corners` is float32
// [batch, boxes, 4], with the low corner first. `is_eligible` is in terms of the variables of
// `scores`, which is float32 [batch, classes, boxes].
Tensor *build_suppression(Graph *graph, Tensor *corners, Tensor *scores, Expr is_eligible,
                          Expr overlap, Size most);

#endif
