// The derivative of each primitive, and the chain rule over an expression's nodes.
#include "gradient/derivative.h"

#include "base/map.h"
#include "gradient/norm.h"
#include "ir/function.h"

#define TWO_OVER_ROOT_PI 1.1283791670955126

Flow flow_of(Expr value) {
    Expr always = expr_bool(value->pool, true);
    return (Flow){.where = always, .when = always, .value = value};
}

// Leaves `b` alone when `a` is false, if its loads need that.
static Expr and_then(Expr a, Expr b) {
    return is_safe_to_evaluate(b) ? expr_and(a, b) : expr_select(a, b, expr_bool(a->pool, false));
}

Flow flow_within(Flow flow, Expr condition) {
    Expr on_data = expr_bool(condition->pool, true);
    FOR_EACH_OF (conjunct, expr_conjuncts(condition)) {
        if (conjunct->has & HAS_LOAD)
            on_data = expr_and(on_data, conjunct);
        else
            flow.where = expr_and(flow.where, conjunct);
    }
    flow.when = and_then(flow.when, on_data);
    return flow;
}

static Expr value_or_zero(Flow flow, bool tests_where, bool tests_when) {
    Expr zero = expr_like(flow.value, 0);
    Expr value = tests_when ? expr_select(flow.when, flow.value, zero) : flow.value;
    return tests_where ? expr_select(flow.where, value, zero) : value;
}

static Expr either(Expr a, Expr b) {
    return a == expr_not(b) ? expr_bool(a->pool, true) : expr_or(a, b);
}

static Flow add_flows(Flow a, Flow b) {
    bool is_apart = a.where != b.where, differs = is_apart || a.when != b.when;
    Flow sum = {either(a.where, b.where), either(a.when, b.when),
                expr_add(value_or_zero(a, is_apart, differs), value_or_zero(b, is_apart, differs)),
                a.is_chosen || b.is_chosen};
    if (is_apart && (a.when != b.when || !expr_equals(a.when, 1)))
        sum.when = expr_or(and_then(a.where, a.when), and_then(b.where, b.when));
    return sum;
}

static Expr square(Expr a) { return expr_multiply(a, a); }
static Expr negated(Expr a) { return expr_unary(OP_NEGATE, a); }
static Expr root_of(Expr a) { return expr_unary(OP_SQRT, a); }

// g times the derivative of the unary `e`; NULL if that is zero.
static Expr through_unary(Expr e, Expr g) {
    Expr a = e->operands[0], one = expr_like(e, 1);
    switch (e->op) {
    case OP_NEGATE: return negated(g);
    case OP_ABS: return expr_select(expr_less(a, expr_like(e, 0)), negated(g), g);
    case OP_SIGMOID: return expr_multiply(g, expr_multiply(e, expr_subtract(one, e)));
    case OP_SQRT: return expr_divide(g, expr_add(e, e));
    case OP_EXP: return expr_multiply(g, e);
    case OP_EXPM1: return expr_multiply(g, expr_unary(OP_EXP, a));
    case OP_LOG: return expr_divide(g, a);
    case OP_LOG1P: return expr_divide(g, expr_add(a, one));
    case OP_ERF:
        return expr_multiply(g, expr_multiply(expr_unary(OP_EXP, negated(square(a))),
                                              expr_like(e, TWO_OVER_ROOT_PI)));
    case OP_SIN: return expr_multiply(g, expr_unary(OP_COS, a));
    case OP_COS: return negated(expr_multiply(g, expr_unary(OP_SIN, a)));
    case OP_TAN: return expr_multiply(g, expr_add(square(e), one));
    case OP_ASIN: return expr_divide(g, root_of(expr_subtract(one, square(a))));
    case OP_ACOS: return negated(expr_divide(g, root_of(expr_subtract(one, square(a)))));
    case OP_ATAN: return expr_divide(g, expr_add(square(a), one));
    case OP_SINH: return expr_multiply(g, expr_unary(OP_COSH, a));
    case OP_COSH: return expr_multiply(g, expr_unary(OP_SINH, a));
    case OP_TANH: return expr_multiply(g, expr_subtract(one, square(e)));
    case OP_ASINH: return expr_divide(g, root_of(expr_add(square(a), one)));
    case OP_ACOSH: return expr_divide(g, root_of(expr_subtract(square(a), one)));
    case OP_ATANH: return expr_divide(g, expr_subtract(one, square(a)));
    case OP_FLOOR:
    case OP_CEIL:
    case OP_ROUND:
    case OP_ROUND_EVEN: return NULL;
    default: fail(e->pool->context, "%s has no gradient", primitive_info(e->op)->name);
    }
}

// x^0 and 0^y are flat, though the usual formulas give NaN there.
static Expr power_slope(Expr e, int side) {
    Expr a = e->operands[0], b = e->operands[1], zero = expr_like(e, 0);
    if (side == 1)
        return expr_select(expr_equal(a, zero), zero, expr_multiply(e, expr_unary(OP_LOG, a)));
    Expr lower = expr_binary(OP_POWER, a, expr_subtract(b, expr_like(e, 1)));
    return expr_select(expr_equal(b, zero), zero, expr_multiply(lower, b));
}

// g times the derivative of the binary `e` with respect to one side.
static Expr through_binary(Expr e, int side, Expr g) {
    Expr a = e->operands[0], b = e->operands[1];
    switch (e->op) {
    case OP_ADD: return g;
    case OP_SUBTRACT: return side ? negated(g) : g;
    case OP_MULTIPLY: return expr_multiply(g, side ? a : b);
    case OP_DIVIDE: return expr_divide(side ? negated(expr_multiply(g, e)) : g, b);
    case OP_REMAINDER:
        return side ? expr_multiply(g, expr_unary(OP_ROUND, expr_divide(expr_subtract(e, a), b)))
                    : g;
    case OP_POWER: return expr_multiply(g, power_slope(e, side));
    default: fail(e->pool->context, "%s has no gradient", primitive_info(e->op)->name);
    }
}

// Whether the first operand of a max or a min takes the gradient. Beside a constant this asks the
// result, so that a relu's input need not be kept.
static Expr first_side_wins(Expr e) {
    Expr a = e->operands[0], b = e->operands[1];
    if (expr_is_constant(b))
        return e->op == OP_MAX ? expr_less(b, e) : expr_less(e, b);
    return e->op == OP_MAX ? expr_not(expr_less(a, b)) : expr_less(a, b);
}

// What passes from `e` to one of its operands. Its value is NULL if nothing does.
static Flow flow_to_operand(Expr e, int side, Flow flow) {
    switch (e->op) {
    case OP_CAST: flow.value = expr_cast(flow.value, dtype_computed(e->operands[0]->dtype)); break;
    case OP_CALL:
        fail(e->pool->context, "%s() is written in C, so it has no gradient",
             called_function(e)->name);
    case OP_OVERRIDE: flow.value = side == 1 ? flow.value : NULL; break;
    case OP_SELECT:
        flow.is_chosen |= (e->operands[0]->has & HAS_LOAD) != 0;
        return flow_within(flow, side == 1 ? e->operands[0] : expr_not(e->operands[0]));
    case OP_MAX:
    case OP_MIN: return flow_within(flow, side ? expr_not(first_side_wins(e)) : first_side_wins(e));
    default:
        if (side == 0 && is_norm(e))
            flow = flow_within(flow, expr_not(expr_equal(e, expr_like(e, 0))));
        flow.value =
            e->count == 1 ? through_unary(e, flow.value) : through_binary(e, side, flow.value);
    }
    return flow;
}

// An empty flow for each float node that depends on an active tensor through floats.
static Map find_active_nodes(ExprList nodes, TensorTest *is_active, const void *data) {
    Map flows = {0};
    FOR_EACH (e, nodes) {
        bool depends = e->op == OP_LOAD && is_active(data, e->tensor);
        for (int k = 0; k < e->count && e->op != OP_LOAD; k++)
            depends |= map_get_pointer(&flows, e->operands[k]) != NULL;
        if (depends && dtype_is_float(e->dtype))
            map_put_pointer(e->pool->context, &flows, e, NEW(e->pool->context, Flow, 1));
    }
    return flows;
}

static void receive(Flow *total, Flow flow) {
    if (total && flow.value && !expr_equals(flow.where, 0) && !expr_equals(flow.when, 0))
        *total = total->value ? add_flows(*total, flow) : flow;
}

LoadFlowList flow_to_loads(Expr root, Flow flow, TensorTest *is_active, const void *data) {
    ExprList nodes = expr_parts(root);
    Map flows = find_active_nodes(nodes, is_active, data);
    flow.value = expr_cast(flow.value, dtype_computed(root->dtype));
    receive(map_get_pointer(&flows, root), flow);
    LoadFlowList loads = {0};
    for (int k = nodes.count - 1; k >= 0; k--) {
        Expr e = nodes.items[k];
        const Flow *total = map_get_pointer(&flows, e);
        if (!total || !total->value)
            continue;
        if (e->op == OP_LOAD)
            PUSH(root->pool->context, loads, (LoadFlow){e, *total});
        for (int side = 0; side < e->count; side++) {
            Flow *operand = map_get_pointer(&flows, e->operands[side]);
            if (operand)
                receive(operand, flow_to_operand(e, side, *total));
        }
    }
    return loads;
}
