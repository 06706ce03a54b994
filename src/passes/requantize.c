// Shortens the finish of an integer product to one scale and one bias for each channel. That may
// move a result that lies on the edge between two levels to the other one.
#include "ir/axes.h"
#include "ir/levels.h"
#include "passes/passes.h"

// Dividing by a scale outside these could make a constant overflow or vanish.
#define LEAST_DIVISOR 1e-20
#define GREATEST_DIVISOR 1e10

// e / divisor, with the division done on the constants of `e`; NULL if it has none to take it.
static Expr divided(Expr e, Expr divisor) {
    if (e->op != OP_ADD && e->op != OP_MULTIPLY && e->op != OP_MAX && e->op != OP_MIN)
        return NULL;
    Expr rest = e->operands[0], constant = e->operands[1];
    if (!expr_is_static(constant))
        return NULL;
    rest = e->op == OP_MULTIPLY ? rest : divided(rest, divisor);
    return rest ? expr_binary(e->op, rest, expr_divide(constant, divisor)) : NULL;
}

static Expr shorten(Expr e, void *unused) {
    (void)unused;
    if (e->dtype != DTYPE_FLOAT32 || !(e->has & HAS_ACCUMULATOR) || !e->count)
        return e;
    Expr inner = e->operands[0];
    if (e->op == OP_CAST && inner->op == OP_ADD && inner->operands[0]->op == OP_ACCUMULATOR)
        return expr_add(expr_cast(inner->operands[0], DTYPE_FLOAT32),
                        expr_cast(inner->operands[1], DTYPE_FLOAT32));
    if (e->op != OP_ROUND_EVEN || inner->op != OP_DIVIDE || !expr_is_constant(inner->operands[1]))
        return e;
    double divisor = inner->operands[1]->value.real;
    Expr quotient = divisor >= LEAST_DIVISOR && divisor <= GREATEST_DIVISOR
                        ? divided(inner->operands[0], inner->operands[1])
                        : NULL;
    return quotient ? expr_unary(OP_ROUND_EVEN, quotient) : e;
}

static bool is_worth_folding(const Nest *nest, Expr e) {
    return e->dtype == DTYPE_FLOAT32 && e->op != OP_LOAD && (e->has & HAS_LOAD) &&
           expr_is_static(e) && is_safe_to_evaluate(e) && __builtin_popcountll(e->axes) == 1 &&
           expr_is_constant(nest->box.at[__builtin_ctzll(e->axes)]);
}

// Gives each largest part that depends on one axis and on constants a vector of its own.
static void fold_channel_constants(Graph *graph, Nest *nest) {
    FOR_EACH_OF (e, expr_parts(nest->finish)) {
        for (int k = 0; k < e->count && !is_worth_folding(nest, e); k++) {
            Expr part = e->operands[k];
            if (is_worth_folding(nest, part))
                nest->finish = expr_replace(nest->finish, part,
                                            hoist(graph, nest, part, axis_list(part->axes)));
        }
    }
}

void requantize_pass(Graph *graph) {
    FOR_EACH_OF (node, take_nodes(graph)) {
        Nest *nest = &node->nest;
        if (node->kind == NODE_NEST && !nest->output->is_static && is_integer_product(nest)) {
            nest->finish = expr_rewrite(nest->finish, shorten, NULL);
            fold_channel_constants(graph, nest);
        }
        PUSH(graph->context, graph->nodes, node);
    }
    prune_pass(graph);
}
