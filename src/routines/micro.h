// What the pass `pack` needs to put a nest on the routines of runtime/micro.
#ifndef GRAPHCC_ROUTINES_MICRO_H
#define GRAPHCC_ROUTINES_MICRO_H

#include "routines/routine.h"

// Whether one of them suits the nest. If so, its body has become the input times the weights.
bool choose_micro_routine(Nest *nest, const Routine **routine, Axes *columns);

// These routines sum levels that still have their zero point, so a sum has a surplus: that point
// times the sum of the column's weights. This makes the finish of a nest in tuned form add the
// surplus, and take it off the bias. The kernel leaves out that addition. False if there is none.
bool fold_zero_point(Graph *graph, Nest *nest, const Routine *routine);
// The addition, in the finish of such a nest.
Expr sum_with_surplus(const Nest *nest);

#endif
