// One sweep over the graph that finds each tensor's readers and writers.
#include "passes/uses.h"

Uses *find_uses(const Graph *graph) {
    Context *context = graph->context;
    Uses *uses = BY_TENSOR(graph, Uses);
    FOR_EACH (node, graph->nodes) {
        bool is_plain = node->kind == NODE_NEST || node->kind == NODE_CHECK;
        TensorList inputs = node_inputs(context, node), outputs = node_outputs(context, node);
        FOR_EACH (input, inputs) {
            PUSH(context, uses[input->id].readers, node);
            uses[input->id].is_pinned |= !is_plain || input->role != TENSOR_INTERNAL;
        }
        FOR_EACH (output, outputs) {
            PUSH(context, uses[output->id].writers, node);
            uses[output->id].is_pinned |= !is_plain || output->role != TENSOR_INTERNAL;
        }
        if (node->kind == NODE_NEST && node->nest.base)
            uses[node->nest.base->id].is_pinned = uses[node->nest.output->id].is_pinned = true;
    }
    return uses;
}

ExprList loads_of(const Nest *nest, const Tensor *tensor) {
    ExprList loads = nest_loads(nest), matching = {0};
    FOR_EACH (load, loads)
        if (load->tensor == tensor)
            PUSH(nest->pool->context, matching, load);
    return matching;
}

void compact_nodes(NodeList *nodes) {
    int count = 0;
    FOR_EACH (node, *nodes)
        if (node)
            nodes->items[count++] = node;
    nodes->count = count;
}
