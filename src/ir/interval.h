// Interval arithmetic over every primitive: bounds on values that are not indices.
#ifndef GRAPHCC_IR_INTERVAL_H
#define GRAPHCC_IR_INTERVAL_H

#include "ir/graph.h"

typedef struct {
    double low, high; // inclusive; a float's may be infinite
} Interval;

// Holds every value but NaN that `e` can take. An integer tensor is bounded by what computes it,
// and a float one that is not constant by nothing.
Interval expr_interval(Expr e);

// The same for an integer that is to be a size, so that values beyond MAX_TENSOR_ELEMENTS do not
// count. It searches the ranges of the symbols, since h / min(h, w) is far below what the bounds of
// its two operands allow.
Interval size_interval(Expr e);
// Quicker bounds, which take any tensor that is not constant to fill its type: of a nest's
// accumulator, and of an expression in which that has the bounds `total`.
Interval total_interval(const Nest *nest);
Interval local_interval(Expr e, Interval total);

#endif
