// Moves out of each loop the nests that give the same result every time, such as those that pack
// its weights.
#include "ir/loop.h"
#include "passes/passes.h"

static bool uses_counter(const Loop *loop, const Nest *nest) {
    ExprList parts = nest_nodes(nest);
    return (loop->counter->op == OP_SYMBOL && LIST_HAS(parts, loop->counter)) ||
           !loop_can_export(loop, nest->box) || !loop_can_export(loop, nest->output->shape);
}

static bool must_stay(Context *context, const Loop *loop, const Node *node, const bool *varies) {
    if (node->kind != NODE_NEST || node->nest.output->role != TENSOR_INTERNAL)
        return true;
    FOR_EACH_OF (input, node_inputs(context, node))
        if (varies[input->id])
            return true;
    return uses_counter(loop, &node->nest);
}

// Marks what the body has to compute itself, and returns whether any mark is new. A tensor with
// several writers stays if one of them does, so this may take more than one sweep.
static bool mark_varying(Context *context, const Loop *loop, bool *varies) {
    bool is_open = loop->count->high > 1; // a conditional's work must not be done regardless
    bool has_changed = false;
    FOR_EACH (node, loop->body) {
        is_open &= !node_guards_sizes(node) && node->kind != NODE_LOOP;
        if (node->kind == NODE_NEST && node->nest.output->is_static)
            continue;
        if (is_open && !must_stay(context, loop, node, varies))
            continue;
        FOR_EACH_OF (output, node_outputs(context, node)) {
            has_changed |= !varies[output->id];
            varies[output->id] = true;
        }
    }
    return has_changed;
}

static void hoist_from(Graph *graph, Loop *loop) {
    Context *context = graph->context;
    bool *varies = BY_TENSOR(graph, bool);
    FOR_EACH (carry, loop->carries)
        varies[carry.state->id] = true;
    for (bool is_unsettled = true; is_unsettled;)
        is_unsettled = mark_varying(context, loop, varies);
    FOR_EACH (node, loop->body) {
        if (node->kind == NODE_NEST && !varies[node->nest.output->id]) {
            PUSH(context, graph->nodes, node);
            loop->body.items[node_at] = NULL;
        }
    }
    compact_nodes(&loop->body);
    scratch_release(context); // or there would be a table for every loop
}

void hoist_pass(Graph *graph) {
    FOR_EACH_OF (node, take_nodes(graph)) {
        if (node->kind == NODE_LOOP)
            hoist_from(graph, node->loop);
        PUSH(graph->context, graph->nodes, node);
    }
}
