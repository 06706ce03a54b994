// Runs passes, and asks about their results.
#include "tests/passes/check.h"

#include <stdlib.h>

Graph *after_pass(Context *context, const char *last, Sketch sketch) {
    Graph *graph = sketched(context, sketch);
    ArrayList inputs = random_inputs(graph, NULL, 1), expected = run_evaluator(graph, NULL, inputs);
    run_passes(graph, &(PassOptions){.verify = true}, last);
    expect_close(run_evaluator(graph, NULL, inputs), expected, 1e-5);
    return graph;
}

static bool runs_at_run_time(const Node *node) {
    return node->kind != NODE_NEST || !node->nest.output->is_static;
}

int count_run_time_nodes(const Graph *graph) {
    int count = 0;
    FOR_EACH (node, graph->nodes)
        count += runs_at_run_time(node);
    return count;
}

const Node *run_time_node(const Graph *graph, int position) {
    FOR_EACH (node, graph->nodes)
        if (runs_at_run_time(node) && position-- == 0)
            return node;
    cr_assert_fail("the graph has too few nodes");
    abort();
}

int count_op(Expr e, Op op) { return expr_find(e, op).count; }
