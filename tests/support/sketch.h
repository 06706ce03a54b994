// A short way to write a graph.
#ifndef GRAPHCC_TESTS_SUPPORT_SKETCH_H
#define GRAPHCC_TESTS_SUPPORT_SKETCH_H

#include "tests/support/graphs.h"

// The parts of a graph. Inputs and constants are float32, written as "x:2,3 w:3,4"; constants get
// seeded values in [0.5, 1.5). Nodes have the form "y = op a b {'attribute': 1};".
typedef struct {
    const char *inputs, *constants, *nodes, *outputs;
} Sketch;

Graph *sketched(Context *context, Sketch sketch);
// The same for one with run-time sizes, which are written as "x:'batch',3".
Graph *sketched_with(Context *context, Sketch sketch, const BuildOptions *options);

#endif
