// Constant folding. A static tensor that would be far larger than what it is made from, such as a
// huge fill or a widened weight, stays a loop; packed weights always fold.
#include "ir/fold.h"
#include "base/integer.h"
#include "passes/passes.h"

enum { SMALL_CONSTANT_BYTES = 256 * 1024 };

// For each static tensor, the bytes of the constants that it is made from.
static int64_t *count_source_bytes(const Graph *graph) {
    int64_t *sources = BY_TENSOR(graph, int64_t);
    FOR_EACH (node, graph->nodes) {
        if (node->kind != NODE_NEST || !node->nest.output->is_static)
            continue;
        int64_t *total = &sources[node->nest.output->id];
        FOR_EACH_OF (input, node_inputs(graph->context, node))
            *total =
                saturating_add(*total, input->data ? tensor_max_bytes(input) : sources[input->id]);
    }
    return sources;
}

void fold_pass(Graph *graph) {
    substitute(graph, SWEEP_STATIC);
    const int64_t *sources = count_source_bytes(graph);
    bool *is_read = BY_TENSOR(graph, bool);
    for (int position = graph->nodes.count - 1; position >= 0; position--) {
        const Node *node = graph->nodes.items[position];
        const Tensor *output = node->kind == NODE_NEST ? node->nest.output : NULL;
        if (output && output->is_static && (output->data || !is_read[output->id]))
            continue;
        if (has_weights(node) && !node->tuning->transformed)
            fold_data(tuned_weights(&node->nest)->tensor);
        FOR_EACH_OF (input, kernel_inputs(graph->context, node)) {
            is_read[input->id] = true;
            if (tensor_max_bytes(input) <= larger(SMALL_CONSTANT_BYTES, sources[input->id]))
                fold_data(input);
        }
    }
    prune_pass(graph);
}
