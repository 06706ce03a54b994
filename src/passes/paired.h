// Winograd's inner product for large products with constant weights. See runtime/paired.h.
#ifndef GRAPHCC_PASSES_PAIRED_H
#define GRAPHCC_PASSES_PAIRED_H

#include "passes/kernel.h"

// Gives a kernel of that routine its blocks and its scratch.
void lower_paired(Kernel *kernel);

// Whether the routine could take a product, if that has enough rows and even weights.
bool may_be_paired(const Node *node);

#endif
