// One sweep over the graph that finds each tensor's readers and writers.
#include "analysis/uses.h"

Uses *find_uses(const Graph *graph) {
    Context *context = graph->context;
    Uses *uses = BY_TENSOR(graph, Uses);
    FOR_EACH (node, graph->nodes) {
        bool is_plain = node->kind == NODE_NEST || node->kind == NODE_CHECK;
        FOR_EACH_OF (input, node_inputs(context, node)) {
            PUSH(context, uses[input->id].readers, node);
            uses[input->id].is_pinned |= !is_plain || input->role != TENSOR_INTERNAL;
        }
        FOR_EACH_OF (output, node_outputs(context, node)) {
            PUSH(context, uses[output->id].writers, node);
            uses[output->id].is_pinned |=
                !is_plain || output->role != TENSOR_INTERNAL || output->blocks;
        }
        if (node->kind == NODE_NEST && node->nest.base)
            uses[node->nest.base->id].is_pinned = uses[node->nest.output->id].is_pinned = true;
    }
    return uses;
}

ExprList loads_of(const Nest *nest, const Tensor *tensor) {
    ExprList matching = {0};
    FOR_EACH_OF (load, nest_loads(nest))
        if (load->tensor == tensor)
            PUSH(nest->pool->context, matching, load);
    return matching;
}

NodeList take_nodes(Graph *graph) {
    NodeList nodes = graph->nodes;
    graph->nodes = (NodeList){0};
    return nodes;
}

void compact_nodes(NodeList *nodes) {
    int count = 0;
    FOR_EACH (node, *nodes)
        if (node)
            nodes->items[count++] = node;
    nodes->count = count;
}
