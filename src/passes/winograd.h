// Winograd convolution: when to use it, and its weights and scratch.
#ifndef GRAPHCC_PASSES_WINOGRAD_H
#define GRAPHCC_PASSES_WINOGRAD_H

#include "passes/kernel.h"

// Whether the window is 3x3 with steps of one, over a contiguous depth.
bool has_three_by_three_taps(const Geometry *geometry);

// Switches a tuned 3x3 convolution with constant weights to ROUTINE_WINOGRAD, if that is faster.
void consider_winograd(Graph *graph, const Nest *nest, Tuning *tuning);

// Completes the kernel of a node that was switched.
void lower_winograd(Kernel *kernel);

#endif
