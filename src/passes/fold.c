// Constant folding. A static tensor that would be far larger than what it is made from, such as a
// huge fill or a widened weight, stays a loop; packed weights always fold.
#include "ir/fold.h"
#include "base/integer.h"
#include "passes/kernel.h"
#include "passes/passes.h"
#include "passes/uses.h"

enum { SMALL_CONSTANT_BYTES = 256 * 1024 };

// For each static tensor, the bytes of the constants that it is made from.
static int64_t *count_source_bytes(const Graph *graph) {
    int64_t *sources = BY_TENSOR(graph, int64_t);
    FOR_EACH (node, graph->nodes) {
        if (node->kind != NODE_NEST || !node->nest.output->is_static)
            continue;
        int64_t *total = &sources[node->nest.output->id];
        TensorList inputs = node_inputs(graph->context, node);
        FOR_EACH (input, inputs)
            *total =
                saturating_add(*total, input->data ? tensor_max_bytes(input) : sources[input->id]);
    }
    return sources;
}

void fold_constants(Graph *graph) {
    fuse_static_maps(graph);
    const int64_t *sources = count_source_bytes(graph);
    bool *is_read = BY_TENSOR(graph, bool);
    for (int position = graph->nodes.count - 1; position >= 0; position--) {
        const Node *node = graph->nodes.items[position];
        const Tensor *output = node->kind == NODE_NEST ? node->nest.output : NULL;
        if (output && output->is_static && (output->data || !is_read[output->id]))
            continue;
        if (node->tuning && node->tuning->has_weights && !node->tuning->transformed)
            fold_data(tuned_weights(node)->tensor);
        TensorList inputs = kernel_inputs(graph->context, node);
        FOR_EACH (input, inputs) {
            is_read[input->id] = true;
            if (tensor_max_bytes(input) <= larger(SMALL_CONSTANT_BYTES, sources[input->id]))
                fold_data(input);
        }
    }
    remove_dead_nodes(graph);
}
