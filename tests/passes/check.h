// Runs the passes on a JSON graph, checks that its results stay the same, and asks about the IR.
#ifndef GRAPHCC_TESTS_PASSES_CHECK_H
#define GRAPHCC_TESTS_PASSES_CHECK_H

#include "tests/support/sketch.h"

// The graph after the pass named `last`. Expects the evaluator's results to be as they were before.
Graph *after_pass(Context *context, const char *last, Sketch sketch);

// How many nodes are left to run time, and the one at a position among those.
int count_run_time_nodes(const Graph *graph);
const Node *run_time_node(const Graph *graph, int position);
int count_op(Expr e, Op op);

#endif
