// Moves to the front what depends on the caller's sizes alone: the sizes that are computed from
// them, and the checks of those. A bad call then fails at once, and the nests lie together.
#include "ir/measure.h"
#include "passes/passes.h"
#include "passes/uses.h"

static bool needs_only(Expr e, const Map *known) {
    if (e->has & (HAS_LOAD | HAS_CALL))
        return false;
    ExprList symbols = expr_find(e, OP_SYMBOL);
    FOR_EACH (symbol, symbols)
        if (!map_get_pointer(known, symbol))
            return false;
    return true;
}

void settle_sizes_first(Graph *graph) {
    Context *context = graph->context;
    ExprList given = graph_given_symbols(graph);
    Map known = {0};
    FOR_EACH (symbol, given)
        map_put_pointer(context, &known, symbol, symbol);
    NodeList front = {0}, rest = {0};
    FOR_EACH (node, graph->nodes) {
        bool is_measure = node->kind == NODE_MEASURE;
        if (!node_guards_sizes(node) ||
            !needs_only(is_measure ? node->measure.value : node->check.condition, &known)) {
            PUSH(context, rest, node);
            continue;
        }
        PUSH(context, front, node);
        if (is_measure)
            map_put_pointer(context, &known, node->measure.symbol, node);
    }
    FOR_EACH (node, rest)
        PUSH(context, front, node);
    graph->nodes = front;
}
