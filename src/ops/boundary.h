// --quantized-io: the caller passes and receives levels, in place of the floats that they stand
// for.
#ifndef GRAPHCC_OPS_BOUNDARY_H
#define GRAPHCC_OPS_BOUNDARY_H

#include "ir/graph.h"

// Changes the type of each input that is only ever quantized, and of each output that is just
// dequantized, and sets its `scale` and `zero_point`. States stay as they are.
// Fails if the boundary stays all floats.
void quantize_boundary(Graph *graph);

#endif
