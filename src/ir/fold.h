// Working out tensors at compile time. Small ones fold as the graph is built, because shapes may
// depend on them. Large ones wait until they are needed, so that weights are transformed once.
#ifndef GRAPHCC_IR_FOLD_H
#define GRAPHCC_IR_FOLD_H

#include "ir/graph.h"

// Sets the `data` or the `elements` of a tensor that has just been defined, if that is cheap.
void fold_if_small(Tensor *tensor);

// The elements of a static tensor, which are evaluated now if need be. NULL for any other, and for
// one that folding cannot afford: that stays a loop.
const void *fold_data(Tensor *tensor);

// Takes that much from the budget of folding, which grows with the model's own constants. Returns
// false, and takes nothing, if there is not enough left.
bool fold_spend(Pool *pool, double points, double bytes);

// Every element as a constant or an expression of symbols; NULL if they depend on input data.
// Fails for a static tensor that is too large or too costly.
const Expr *fold_elements(Tensor *tensor);

// Every element of a tensor with a fixed shape, followed back through the small tensors that it is
// made from. So the constants in a list stay constants, beside the entries that read data.
const Expr *fold_trace(Tensor *tensor);

#endif
