// Affine fusion. It works on the expressions of fused nests, so a value with a second reader, in
// another nest or in the same one, is never changed; and scaled weights are a new tensor.
#include <math.h>

#include "base/integer.h"
#include "base/map.h"
#include "ir/axes.h"
#include "ir/fold.h"
#include "ir/levels.h"
#include "passes/passes.h"

// Constants beyond these could overflow, vanish or absorb their operand when they are regrouped.
#define LEAST_SCALE 1e-12
#define GREATEST_SCALE 1e12
#define GREATEST_SHIFT 1e6
enum { MAX_FACTOR_ELEMENTS = 1 << 20 };

// top = core * scale + shift, by way of `steps` operations.
typedef struct {
    Expr core, top, scale, shift;
    int steps;
} Chain;

static bool is_in_range(double value, double least, double greatest) {
    return value == 0 || (fabs(value) >= least && fabs(value) <= greatest);
}

static bool is_tame(Expr constant, double least, double greatest) {
    if (expr_is_constant(constant))
        return is_in_range(constant->value.real, least, greatest);
    if (constant->op != OP_LOAD || !load_is_in_bounds(constant) ||
        shape_max_count(constant->tensor->shape) > MAX_FACTOR_ELEMENTS)
        return false;
    const void *data = fold_data(constant->tensor);
    Index offset = load_offset(constant);
    int64_t last = smaller(offset->high, shape_max_count(constant->tensor->shape) - 1);
    for (int64_t k = larger(offset->low, 0); data && k <= last; k++)
        if (!is_in_range(scalar_read(data, constant->dtype, k).real, least, greatest))
            return false;
    return data != NULL;
}

static Expr settle(Graph *graph, const Nest *nest, Expr constant) {
    bool is_leaf = expr_is_constant(constant) || constant->op == OP_LOAD;
    return is_leaf ? constant : hoist(graph, nest, constant, axis_list(constant->axes));
}

// Whether combining two constants gives one no larger than they are.
static bool is_nested(Expr a, Expr b) { return !(a->axes & ~b->axes) || !(b->axes & ~a->axes); }

// The constant operand of `step`, if that applies one to `value`.
static Expr constant_operand(Expr step, Expr value) {
    if (step->dtype != DTYPE_FLOAT32 || (step->op != OP_ADD && step->op != OP_SUBTRACT &&
                                         step->op != OP_MULTIPLY && step->op != OP_DIVIDE))
        return NULL;
    bool is_left = step->operands[0] == value;
    Expr other = step->operands[is_left];
    bool commutes = step->op == OP_ADD || step->op == OP_MULTIPLY;
    return (is_left || commutes) && expr_is_static(other) ? other : NULL;
}

static bool extend(Graph *graph, const Nest *nest, Chain *chain, Expr step) {
    Expr constant = constant_operand(step, chain->top);
    bool scales = step->op == OP_MULTIPLY || step->op == OP_DIVIDE;
    if (!constant || !is_nested(constant, chain->shift) ||
        (scales && !is_nested(constant, chain->scale)) || !is_tame(constant, 0, GREATEST_SCALE))
        return false;
    Expr scale = chain->scale, shift = chain->shift;
    if (scales)
        scale = settle(graph, nest, expr_binary(step->op, scale, constant));
    if (!scales || !expr_equals(shift, 0))
        shift = settle(graph, nest, expr_binary(step->op, shift, constant));
    if (!is_tame(scale, LEAST_SCALE, GREATEST_SCALE) || !is_tame(shift, 0, GREATEST_SHIFT))
        return false;
    *chain = (Chain){chain->core, step, scale, shift, chain->steps + 1};
    return true;
}

// Whether the weights can be computed apart from the nest, without growing.
static bool is_separable(const Nest *nest, Expr weights) {
    return weights->op == OP_LOAD && load_is_in_bounds(weights) &&
           count_points(nest, weights->axes) <= (double)shape_max_count(weights->tensor->shape);
}

// Multiplies the static operand of a sum of products by `scale`, if it has one that can take it.
static bool scale_weights(Graph *graph, Nest *nest, Expr scale) {
    if (!nest_is_sum_of_products(nest) || !expr_equals(nest->initial, 0))
        return false;
    for (int side = 0; side < 2; side++) {
        Expr weights = nest->body->operands[side], other = nest->body->operands[!side];
        if (expr_is_static(weights) && !(scale->axes & ~weights->axes) &&
            is_separable(nest, weights)) {
            nest->body = expr_multiply(other, settle(graph, nest, expr_multiply(weights, scale)));
            return true;
        }
    }
    return false;
}

// Maps each node that has just one user to that user.
static Map find_only_users(Context *context, ExprList nodes) {
    Map users = {0}, used = {0};
    FOR_EACH (node, nodes) {
        for (int k = 0; k < node->count && !expr_is_index(node); k++) {
            Expr operand = node->operands[k];
            map_put_pointer(context, &users, operand,
                            map_get_pointer(&used, operand) ? NULL : node);
            map_put_pointer(context, &used, operand, operand);
        }
    }
    return users;
}

// After rounding to whole numbers, a change in the last bit is a change in the result.
static bool rounds(ExprList nodes) {
    FOR_EACH (e, nodes)
        if (e->op == OP_FLOOR || e->op == OP_CEIL || e->op == OP_ROUND || e->op == OP_ROUND_EVEN ||
            (e->op == OP_CAST && !dtype_is_float(e->dtype) &&
             dtype_is_float(e->operands[0]->dtype)))
            return true;
    return false;
}

// Shortens one chain, and returns whether there was one.
static bool shorten_chain(Graph *graph, Nest *nest) {
    Expr *result = nest_is_reduction(nest) ? &nest->finish : &nest->body;
    ExprList nodes = expr_nodes(graph->pool, result, 1);
    if (rounds(nodes))
        return false;
    Map users = find_only_users(graph->context, nodes);
    FOR_EACH (core, nodes) {
        Expr step = map_get_pointer(&users, core);
        if (!step || core->dtype != DTYPE_FLOAT32 || expr_is_static(core))
            continue;
        if (stored_load(step) != step) // a zero point has to give exactly 0
            continue;
        Expr second = map_get_pointer(&users, step);
        bool is_long = second && constant_operand(second, step);
        if (!is_long && (core->op != OP_ACCUMULATOR || step->op == OP_ADD))
            continue;
        Chain chain = {core, core, expr_like(core, 1), expr_like(core, 0), 0};
        while (step && extend(graph, nest, &chain, step))
            step = map_get_pointer(&users, step);
        bool is_scaled = !expr_equals(chain.scale, 1);
        if (is_scaled && core->op == OP_ACCUMULATOR && scale_weights(graph, nest, chain.scale))
            chain.scale = expr_like(core, 1);
        else if (chain.steps <= is_scaled + !expr_equals(chain.shift, 0))
            continue;
        Expr merged = expr_add(expr_multiply(core, chain.scale), chain.shift);
        *result = expr_replace(*result, chain.top, merged);
        return true;
    }
    return false;
}

void affine_pass(Graph *graph) {
    FOR_EACH_OF (node, take_nodes(graph)) {
        Nest *nest = &node->nest;
        bool goes_on = node->kind == NODE_NEST && !nest->output->is_static && !nest->base;
        while (goes_on)
            goes_on = shorten_chain(graph, nest);
        PUSH(graph->context, graph->nodes, node);
    }
    prune_pass(graph);
}
