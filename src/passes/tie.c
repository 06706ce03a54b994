// A lookup reads a product's panels in place of its own table, if they hold the same numbers. So
// tied embeddings are stored once, however the file has them.
#include <string.h>

#include "base/integer.h"
#include "passes/passes.h"

enum { MIN_TABLE_BYTES = 64 * 1024 };

static bool holds_table(const Tensor *panels, const Tensor *table) {
    int64_t rows = table->shape.at[0]->high, width = table->shape.at[1]->high;
    size_t bytes = (size_t)dtype_bytes(table->dtype);
    if (!panels->data || panels->dtype != table->dtype || panels->shape.rank != 3 ||
        !index_is(panels->shape.at[0], ceil_divide(rows, GK_PANEL)) ||
        !index_is(panels->shape.at[1], width) || !index_is(panels->shape.at[2], GK_PANEL))
        return false;
    for (int64_t row = 0; row < rows; row++) {
        const char *own = (const char *)table->data + row * width * bytes;
        const char *other = (const char *)panels->data +
                            (row / GK_PANEL * width * GK_PANEL + row % GK_PANEL) * bytes;
        for (int64_t k = 0; k < width; k++)
            if (memcmp(own + k * bytes, other + k * GK_PANEL * bytes, bytes) != 0)
                return false;
    }
    return true;
}

static Expr read_panels(Expr e, void *weights) {
    if (e->op != OP_LOAD || e->count != 2 || !e->tensor->data ||
        !(e->operands[0]->has & HAS_LOAD) || tensor_max_bytes(e->tensor) < MIN_TABLE_BYTES)
        return e;
    Size panel = index_constant(e->pool, GK_PANEL);
    FOR_EACH (panels, *(TensorList *)weights)
        if (holds_table(panels, e->tensor))
            return expr_load(panels, TUPLE(index_divide(e->operands[0], panel), e->operands[1],
                                           index_modulo(e->operands[0], panel)));
    return e;
}

void tie_pass(Graph *graph) {
    TensorList weights = {0};
    FOR_EACH (node, graph->nodes)
        if (has_weights(node))
            PUSH(graph->context, weights, tuned_weights(&node->nest)->tensor);
    FOR_EACH (node, graph->nodes)
        if (node->kind == NODE_NEST && !node->tuning && weights.count)
            node_rewrite(node, read_panels, &weights);
}
