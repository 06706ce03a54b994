// Dead code.
#include "passes/passes.h"

void prune_pass(Graph *graph) {
    Context *context = graph->context;
    bool *is_read = BY_TENSOR(graph, bool);
    for (int position = graph->nodes.count - 1; position >= 0; position--) {
        Node *node = graph->nodes.items[position];
        TensorList outputs = node_outputs(context, node);
        bool is_live = outputs.count == 0;
        FOR_EACH (output, outputs)
            is_live |= output->role != TENSOR_INTERNAL || (is_read[output->id] && !output->data);
        if (!is_live) {
            graph->nodes.items[position] = NULL;
            continue;
        }
        FOR_EACH_OF (input, node_inputs(context, node))
            is_read[input->id] = true;
    }
    compact_nodes(&graph->nodes);
}
