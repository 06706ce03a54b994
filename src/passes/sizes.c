// Moves to the front what depends on the caller's sizes alone: the sizes that are computed from
// them, and the checks of those. A bad call then fails at once, and the nests lie together.
#include "ir/measure.h"
#include "passes/passes.h"

static bool needs_only(Expr e, ExprList known) {
    if (e->has & (HAS_LOAD | HAS_CALL))
        return false;
    FOR_EACH_OF (symbol, expr_find(e, OP_SYMBOL))
        if (!LIST_HAS(known, symbol))
            return false;
    return true;
}

void sizes_pass(Graph *graph) {
    Context *context = graph->context;
    ExprList known = {0};
    PUSH_ALL(context, known, graph_given_symbols(graph));
    NodeList front = {0}, rest = {0};
    FOR_EACH (node, graph->nodes) {
        bool is_measure = node->kind == NODE_MEASURE;
        if (!node_guards_sizes(node) ||
            !needs_only(is_measure ? node->measure.value : node->check.condition, known)) {
            PUSH(context, rest, node);
            continue;
        }
        PUSH(context, front, node);
        if (is_measure)
            PUSH(context, known, node->measure.symbol);
    }
    PUSH_ALL(context, front, rest);
    graph->nodes = front;
}
