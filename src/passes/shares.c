// For cores that may have no floats, computes a softmax of bytes in integers: a table of powers by
// the distance from the row's maximum, and one division for each row.
#include <math.h>

#include "ir/axes.h"
#include "passes/passes.h"

enum { MOST_TERMS = 4096, SHARE_BITS = 28, DISTANCES = 256 };

// powers[...] * inverses[...], where inverses = 1 / sum(powers) and powers = exp(x - maxima[...]).
typedef struct {
    const Nest *powers, *inverses, *maxima;
    Expr level; // that x is made from, in the nest of the powers
    double scale;
} Softmax;

static const Nest *writer_of(Expr load) {
    const Node *node =
        load->op == OP_LOAD && !load->tensor->is_static ? load->tensor->writer : NULL;
    return node && node->kind == NODE_NEST && node->nest.output == load->tensor &&
                   nest_is_whole(&node->nest)
               ? &node->nest
               : NULL;
}

static bool is_plain(const Nest *nest, Combine combine) {
    return nest && nest_is_reduction(nest) && nest->combine == combine &&
           nest->body->dtype == DTYPE_FLOAT32 && expr_equals(nest->guard, 1) &&
           nest->initial == combine_identity(nest->pool, combine, DTYPE_FLOAT32);
}

static bool match_softmax(Expr power, Expr inverse, Softmax *softmax) {
    const Nest *powers = writer_of(power), *sums = writer_of(inverse);
    if (!powers || !nest_is_map(powers) || powers->body->op != OP_EXP ||
        powers->body->operands[0]->op != OP_SUBTRACT || !is_plain(sums, COMBINE_SUM) ||
        sums->body->op != OP_LOAD || sums->body->tensor != powers->output)
        return false;
    Expr total = expr_accumulator(sums->pool, DTYPE_FLOAT32);
    Expr x = powers->body->operands[0]->operands[0];
    const Nest *maxima = writer_of(powers->body->operands[0]->operands[1]);
    Widening parts;
    if (sums->finish != expr_divide(expr_like(total, 1), total) || !is_plain(maxima, COMBINE_MAX) ||
        !match_widening(x, &parts) || !dtype_is_byte(parts.load->dtype) ||
        !expr_is_constant(parts.scale) || !(parts.scale->value.real > 0) || parts.zero->axes)
        return false;
    *softmax = (Softmax){powers, sums, maxima, parts.load, parts.scale->value.real};
    // Each sum must be over the terms of its own maximum, and those must be all the powers.
    Expr term = expr_multiply(expr_subtract(maxima->body, parts.zero), parts.scale);
    return tuple_equal(maxima->box, sums->box) && maxima->kept == sums->kept &&
           maxima->finish == expr_multiply(expr_subtract(total, parts.zero), parts.scale) &&
           load_through(sums->body, powers) ==
               expr_unary(OP_EXP, expr_subtract(term, expr_load(maxima->output, maxima->store))) &&
           shape_count(sums->pool, sums->box) == shape_count(sums->pool, powers->box) &&
           count_points(sums, nest_reduced_axes(sums)) <= MOST_TERMS;
}

static Tensor *add_reduction(Graph *graph, const Nest *like, Expr body, Expr finish) {
    Nest nest = *like;
    nest_reduce(&nest, like->combine, body);
    nest.finish = finish;
    return graph_add(graph, &nest, finish->dtype);
}

// The powers have as many bits as their sum leaves room for.
static Expr share_of(Graph *graph, const Softmax *softmax, Expr power, Expr inverse) {
    Pool *pool = graph->pool;
    const Nest *sums = softmax->inverses;
    int bits = 29 - ilogb(fmax(count_points(sums, nest_reduced_axes(sums)), 1));
    int32_t *values = NEW(graph->context, int32_t, DISTANCES);
    for (int k = 0; k < DISTANCES; k++)
        values[k] = (int32_t)lround(ldexp(exp(-k * softmax->scale), bits));
    Tensor *table = tensor_constant(pool, DTYPE_INT32, TUPLE(graph_size(graph, DISTANCES)), values);

    Expr level = stored_load(softmax->maxima->body);
    Tensor *maxima =
        add_reduction(graph, softmax->maxima, level, expr_accumulator(pool, level->dtype));
    Nest powers = *softmax->powers;
    Expr top = expr_load(maxima, load_position(powers.body->operands[0]->operands[1]));
    Expr distance =
        expr_subtract(expr_cast(top, DTYPE_INT32), expr_cast(softmax->level, DTYPE_INT32));
    powers.body = expr_load(table, TUPLE(index_clamp(distance, graph_size(graph, DISTANCES - 1))));

    Expr sum = expr_cast(expr_accumulator(pool, DTYPE_INT32), DTYPE_INT64);
    Expr one = graph_size(graph, INT64_C(1) << (bits + 30));
    Tensor *inverses = add_reduction(graph, sums, load_through(sums->body, &powers),
                                     expr_cast(expr_divide(one, sum), DTYPE_INT32));
    Expr term = load_through(power, &powers);
    Expr share =
        expr_binary(OP_UPPER_MULTIPLY, expr_binary(OP_SHIFT_LEFT, term, expr_like(term, 30 - bits)),
                    expr_load(inverses, load_position(inverse)));
    share = expr_cast(share, DTYPE_FLOAT32);
    return expr_multiply(share, expr_like(share, ldexp(1, -SHARE_BITS)));
}

static Expr fix_share(Expr e, void *graph) {
    Softmax softmax;
    return e->op == OP_MULTIPLY && match_softmax(e->operands[0], e->operands[1], &softmax)
               ? share_of(graph, &softmax, e->operands[0], e->operands[1])
               : e;
}

// Only where the shares are quantized again: floats would show the steps of the small ones.
static Expr fix_quantized(Expr e, void *graph) {
    return is_quantize(e) ? expr_rewrite(e, fix_share, graph) : e;
}

void shares_pass(Graph *graph) {
    FOR_EACH_OF (node, take_nodes(graph)) {
        int first = graph->nodes.count;
        if (node->kind == NODE_NEST && nest_is_map(&node->nest) && !node->nest.output->is_static)
            node->nest.body = expr_rewrite(node->nest.body, fix_quantized, graph);
        for (int k = first; k < graph->nodes.count; k++)
            node_add_origins(graph->context, graph->nodes.items[k], node);
        PUSH(graph->context, graph->nodes, node);
    }
    prune_pass(graph);
}
