// Telling a norm by its structure. Private to the gradient files.
#ifndef GRAPHCC_GRADIENT_NORM_H
#define GRAPHCC_GRADIENT_NORM_H

#include "ir/graph.h"

// Whether `e` is a root of a sum of squares or magnitudes, in one nest or across several. Where
// that is zero it is least, and so has no gradient, though the chain rule gives infinity times
// zero.
bool is_norm(Expr e);

#endif
