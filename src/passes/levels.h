// The passes for quantized models and narrow weights.
#ifndef GRAPHCC_PASSES_LEVELS_H
#define GRAPHCC_PASSES_LEVELS_H

#include "passes/pipeline.h"

// Makes nests read levels in place of dequantized tensors, and sum their products as integers.
void keep_levels(Graph *graph);
// Merges the scales in the finish of each integer product.
void fold_requantization(Graph *graph);
// Stores float weights as PassOptions.weight_type.
void narrow_weights(Graph *graph, const PassOptions *options);

#endif
