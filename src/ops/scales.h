// What the integers of a model's inputs and outputs stand for, as its operators say.
#ifndef GRAPHCC_OPS_SCALES_H
#define GRAPHCC_OPS_SCALES_H

#include "ops/call.h"

// Sets the `scale` and `zero_point` of a built node's tensors, where it has one constant of each.
void note_scales(const Call *call);
// Passes them on to the inputs and outputs, through the nests that only move or choose elements.
// An input that is read with two different scales gets none.
void spread_scales(Graph *graph);

#endif
