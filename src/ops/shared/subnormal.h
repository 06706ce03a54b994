// Keeping subnormal numbers out of values that feed back on themselves.
#ifndef GRAPHCC_OPS_SHARED_SUBNORMAL_H
#define GRAPHCC_OPS_SHARED_SUBNORMAL_H

#include "ir/graph.h"

// Zero where `value` is subnormal, and otherwise `value`; the gradient is always that of `value`.
// A state that decays in silence would stick at the least subnormal, on which many CPUs are slow.
Expr without_subnormals(Expr value);

#endif
