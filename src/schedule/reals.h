// Vectors hold floats, and floats hold small integers exactly. So a kernel computes in floats the
// positions and the tests of integers that differ from lane to lane.
#ifndef GRAPHCC_SCHEDULE_REALS_H
#define GRAPHCC_SCHEDULE_REALS_H

#include "ir/graph.h"

// Makes a maximum or a minimum of bools, or of positions, one of floats.
void reduce_in_floats(Nest *nest);
// Rewrites a flattened nest's body and finish for vectors along `axis`, into the two forms below.
void compute_in_floats(Nest *nest, int axis);

// The float that a store converts to `value`, which is of a type that vectors hold.
Expr value_to_store(Expr value);

// Whether `e` is a small index as a float, which has a stride along the axis.
bool is_ramp(Expr e, int axis);

// A load at origin + clamp(int64(offsets), last), where only the float `offsets` follows the axis.
typedef struct {
    Index origin;
    Expr offsets;
    Size last;
} Gather;
bool match_gather(Expr load, int axis, Gather *gather);

#endif
