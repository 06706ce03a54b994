// Products whose weights are in blocks.
#ifndef GRAPHCC_ROUTINES_BLOCK_MATMUL_H
#define GRAPHCC_ROUTINES_BLOCK_MATMUL_H

#include "routines/routine.h"

// If the node reads a tensor that stands for blocks, makes it read those, on the routine if it can.
// Appends any copy of the input. Returns false for any other node.
bool tune_blocks(Graph *graph, Node *node, bool is_tunable);

#endif
