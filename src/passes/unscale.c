// A product reads a state itself, and not a scaled or widened copy of all of it. Exporters scale
// the keys of attention in that way.
#include "passes/passes.h"

static bool is_state(const Graph *graph, Expr e) {
    e = stored_load(e);
    for (int k = 0; e->op == OP_LOAD && k < graph->state_count; k++)
        if (e->tensor == graph_next_state(graph, k))
            return true;
    return false;
}

static Expr through_map(Expr e, const Uses *uses) {
    Expr load = e->op == OP_CAST ? e->operands[0] : e;
    NodeList writers = load->op == OP_LOAD ? uses[load->tensor->id].writers : (NodeList){0};
    bool is_map = writers.count == 1 && writers.items[0]->kind == NODE_NEST &&
                  nest_is_map(&writers.items[0]->nest) && nest_is_whole(&writers.items[0]->nest);
    return is_map ? load_through(load, &writers.items[0]->nest) : e;
}

static void unscale(const Graph *graph, Nest *nest, const Uses *uses, int side) {
    Expr value = through_map(nest->body->operands[side], uses), scale = NULL;
    value =
        value->op == OP_CAST && dtype_info(value->dtype)->bits == 16 ? value->operands[0] : value;
    if (value->op == OP_MULTIPLY)
        scale = value->operands[1], value = value->operands[0];
    if (value->dtype != DTYPE_FLOAT32 || !is_state(graph, value) ||
        (scale && (scale->axes || !is_safe_to_evaluate(scale))))
        return;
    Expr total = expr_accumulator(nest->pool, DTYPE_FLOAT32), other = nest->body->operands[!side];
    nest->body = side ? expr_multiply(other, value) : expr_multiply(value, other);
    nest->finish =
        scale ? expr_replace(nest->finish, total, expr_multiply(total, scale)) : nest->finish;
}

void unscale_pass(Graph *graph) {
    if (!graph->state_count)
        return;
    const Uses *uses = find_uses(graph);
    FOR_EACH (node, graph->nodes)
        for (int side = 0; side < 2; side++)
            if (node->kind == NODE_NEST && nest_is_sum_of_products(&node->nest) &&
                node->nest.body->dtype == DTYPE_FLOAT32 && expr_equals(node->nest.initial, 0))
                unscale(graph, &node->nest, uses, side);
    prune_pass(graph);
}
