// Multiplies the result of each operation that rounds by a number close to 1.
#include "tests/random/noise.h"

#include "ir/loop.h"

typedef struct {
    double amount, phase;
    int64_t most_points;
    const Nest *nest;
} Noise;

static bool rounds(Expr e) {
    static const Op exact[] = {OP_CAST,   OP_SELECT, OP_MAX,  OP_MIN,   OP_ABS,
                               OP_NEGATE, OP_FLOOR,  OP_CEIL, OP_ROUND, OP_ROUND_EVEN};
    bool is_exact = !op_is_primitive(e->op) || !dtype_is_float(e->dtype);
    for (int k = 0; k < COUNT_OF(exact); k++)
        is_exact |= e->op == exact[k];
    return !is_exact;
}

// A finish has just the kept variables, and so the noise on `e` depends on no other that `e` lacks.
static Expr disturb(Expr e, Noise *noise) {
    const Nest *nest = noise->nest;
    Expr angle = expr_number(nest->pool, DTYPE_FLOAT64, noise->phase += 1.618);
    for (int axis = 0; axis < nest->box.rank; axis++)
        if (axis < nest->kept || (e->axes & axis_bit(axis)))
            angle =
                expr_multiply(expr_add(angle, nest_variable(nest, axis)), expr_like(angle, 2.4));
    Expr error = expr_multiply(expr_unary(OP_SIN, angle), expr_like(angle, noise->amount));
    return expr_cast(expr_multiply(e, expr_add(expr_like(error, 1), error)), e->dtype);
}

// The vector exp is documented to give zero below about 1.6e-38.
static Expr disturb_if_rounded(Expr e, void *noise) {
    if ((e->op == OP_EXP || e->op == OP_SIGMOID) && e->dtype == DTYPE_FLOAT32)
        return expr_select(expr_less(e, expr_like(e, 1.7e-38)), expr_like(e, 0), disturb(e, noise));
    return rounds(e) ? disturb(e, noise) : e;
}

// Attention divides by the sum last, so the weights of a softmax are never rounded to 16 bits.
static bool is_narrow_softmax(const Nest *nest) {
    bool is_softmax = nest->output->role == TENSOR_INTERNAL && nest_is_map(nest) &&
                      nest->body->op == OP_CAST && dtype_bytes(nest->body->dtype) == 2 &&
                      nest->body->operands[0]->op == OP_MULTIPLY;
    Expr power = is_softmax ? nest->body->operands[0]->operands[0] : NULL;
    const Node *writer = power && power->op == OP_LOAD ? power->tensor->writer : NULL;
    return writer && writer->kind == NODE_NEST && expr_find(writer->nest.body, OP_EXP).count;
}

static void disturb_nest(Nest *nest, Noise *noise) {
    if (is_narrow_softmax(nest)) {
        Noise half_place = *noise;
        half_place.amount = nest->body->dtype == DTYPE_FLOAT16 ? 0x1p-11 : 0x1p-8;
        nest->body = expr_cast(disturb(nest->body->operands[0], &half_place), nest->body->dtype);
    }
    bool accumulates = dtype_is_float(nest->body->dtype) &&
                       (nest->combine == COMBINE_SUM || nest->combine == COMBINE_PRODUCT);
    if (accumulates && shape_max_count(nest->box) > noise->most_points) {
        if (nest_is_scatter(nest))
            return;
        Expr total = expr_accumulator(nest->pool, nest->body->dtype);
        nest->finish = expr_rewrite(nest->finish, disturb_if_rounded, noise);
        nest->finish = expr_replace(nest->finish, total, disturb(total, noise));
        return;
    }
    nest_rewrite(nest, disturb_if_rounded, noise);
    // A scatter rounds each update to its output's type, but as a reduction it rounds just once.
    Noise terms = *noise;
    if (nest_is_scatter(nest) && dtype_bytes(nest->output->dtype) == 2)
        terms.amount = nest->output->dtype == DTYPE_FLOAT16 ? 0x1p-10 : 0x1p-7;
    if (accumulates)
        nest->body = disturb(nest->body, &terms);
    noise->phase = terms.phase;
}

static void disturb_nodes(NodeList nodes, Noise *noise) {
    FOR_EACH (node, nodes) {
        if (node->kind == NODE_LOOP)
            disturb_nodes(node->loop->body, noise);
        if (node->kind != NODE_NEST)
            continue;
        noise->nest = &node->nest;
        disturb_nest(&node->nest, noise);
    }
}

void add_rounding_noise(Graph *graph, double amount, double phase, int64_t most_points) {
    disturb_nodes(graph->nodes, &(Noise){amount, phase, most_points, NULL});
}
