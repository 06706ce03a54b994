// Runs the passes on a JSON graph, checks that its results stay the same, and asks about the IR.
#ifndef GRAPHCC_TESTS_PASSES_CHECK_H
#define GRAPHCC_TESTS_PASSES_CHECK_H

#include "tests/support/graphs.h"

// The parts of a graph. Inputs and constants are float32, written as "x:2,3 w:3,4"; constants get
// seeded values in [0.5, 1.5). Nodes have the form "y = op a b {'attribute': 1};".
typedef struct {
    const char *inputs, *constants, *nodes, *outputs;
} Sketch;

Graph *sketched(Context *context, Sketch sketch);
// The same for one with run-time sizes, which are written as "x:'batch',3".
Graph *sketched_with(Context *context, Sketch sketch, const BuildOptions *options);

// The graph after the pass named `last`. Expects the evaluator's results to be as they were before.
Graph *after_pass(Context *context, const char *last, Sketch sketch);

// How many nodes are left to run time, and the one at a position among those.
int count_run_time_nodes(const Graph *graph);
const Node *run_time_node(const Graph *graph, int position);
int count_op(Expr e, Op op);

#endif
