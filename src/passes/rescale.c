// TFLite's fixed-point primitives serve any operands, and take about 15 instructions together. This
// gives them shorter forms with the same results, where the bounds of the operands allow.
#include <math.h>

#include "ir/axes.h"
#include "ir/interval.h"
#include "passes/passes.h"

#define ROOM 0x1p30 // a smaller magnitude can be doubled

typedef struct {
    Graph *graph;
    const Nest *nest;
    Interval total;
} Shortener;

static bool has_room(const Shortener *shortener, Expr e) {
    Interval interval = local_interval(e, shortener->total);
    return interval.low > -ROOM && interval.high < ROOM;
}

static Expr shifted(Op op, Expr value, int count) {
    return expr_binary(op, value, expr_like(value, count));
}

static Expr plus(Expr value, double number) { return expr_add(value, expr_like(value, number)); }

// The renderers cannot see a table's data, so this shows them that a count is from 0 to 31.
static Expr masked(Expr count) {
    count = expr_cast(count, DTYPE_INT32);
    return expr_and(count, expr_like(count, 31));
}

static Expr short_count(const Shortener *shortener, Expr count) {
    count = expr_cast(count, DTYPE_INT8);
    return masked(hoist(shortener->graph, shortener->nest, count, axis_list(count->axes)));
}

// `shift` plus `zero`, or NULL. Ties go upward once 1 is taken off a negative value. That can be
// left out if every result below `zero` will be raised to it.
static Expr shorten_shift(const Shortener *shortener, Expr shift, Expr zero, bool is_rectified) {
    if (shift->op != OP_ROUNDING_SHIFT || shift->dtype != DTYPE_INT32 || !expr_is_constant(zero))
        return NULL;
    Expr value = shift->operands[0], count = shift->operands[1];
    Interval counts = local_interval(count, shortener->total);
    double offset = (double)zero->value.integer;
    if (!expr_is_static(count) || !is_safe_to_evaluate(count) || counts.low < 1 ||
        counts.high > 31 || fabs(offset) > ROOM / 4 || !has_room(shortener, value))
        return NULL;
    if (!is_rectified && local_interval(value, shortener->total).low < 0)
        value = expr_add(value, shifted(OP_SHIFT_RIGHT, value, 31));
    double addend = ldexp(offset + 0.5, (int)counts.low);
    if (counts.low == counts.high && fabs(addend) < ROOM)
        return shifted(OP_SHIFT_RIGHT, plus(value, addend), (int)counts.low);
    value = expr_binary(OP_SHIFT_RIGHT, value, short_count(shortener, plus(count, -1)));
    return shifted(OP_SHIFT_RIGHT, plus(value, 2 * offset + 1), 1);
}

static Expr shorten_sum(const Shortener *shortener, Expr e, Expr least) {
    Expr zero = e->op == OP_ADD ? e->operands[1] : expr_like(e, 0);
    bool is_rectified = least && expr_is_constant(least) && expr_is_constant(zero) &&
                        least->value.integer >= zero->value.integer;
    return shorten_shift(shortener, e->op == OP_ADD ? e->operands[0] : e, zero, is_rectified);
}

// Rewriting goes from the leaves up, so each longer pattern has a rule of its own.
static Expr shorten_rectified(Expr e, void *shortener) {
    Expr sum = e->op == OP_MAX ? shorten_sum(shortener, e->operands[0], e->operands[1]) : NULL;
    return sum ? expr_max(sum, e->operands[1]) : e;
}

static Expr shorten_added(Expr e, void *shortener) {
    Expr sum = e->op == OP_ADD ? shorten_sum(shortener, e, NULL) : NULL;
    return sum ? sum : e;
}

static Expr shorten_alone(Expr e, void *shortener) {
    Expr shift = e->op == OP_ROUNDING_SHIFT ? shorten_sum(shortener, e, NULL) : NULL;
    return shift ? shift : e;
}

// How far left a value has been shifted by a constant.
static int peel_shift(Expr *value) {
    Expr count = (*value)->op == OP_SHIFT_LEFT ? (*value)->operands[1] : NULL;
    if (!count || !expr_is_constant(count) || count->value.integer < 1 || count->value.integer > 30)
        return 0;
    *value = (*value)->operands[0];
    return (int)count->value.integer;
}

static Expr shorten_multiply(Expr e, void *shortener) {
    if (e->op != OP_HIGH_MULTIPLY || e->dtype != DTYPE_INT32 ||
        !has_room(shortener, e->operands[0]))
        return e;
    Expr value = e->operands[0], multiplier = e->operands[1];
    int count = peel_shift(&value);
    if (count && expr_equals(multiplier, 0x1p30) && has_room(shortener, value) &&
        has_room(shortener, expr_multiply(expr_cast(value, DTYPE_INT64),
                                          index_constant(e->pool, INT64_C(1) << count))))
        return shifted(OP_SHIFT_LEFT, value, count - 1);
    return expr_binary(OP_UPPER_MULTIPLY, shifted(OP_SHIFT_LEFT, value, count + 1), multiplier);
}

// The same value in int32, if it is made of such values and constants by an addition; or NULL.
static Expr narrowed(const Shortener *shortener, Expr e) {
    Interval bounds = local_interval(e, shortener->total);
    if (bounds.low < INT32_MIN || bounds.high > INT32_MAX)
        return NULL;
    if (expr_is_constant(e) || (e->op == OP_CAST && dtype_bytes(e->operands[0]->dtype) <= 4))
        return expr_cast(e, DTYPE_INT32);
    if (expr_is_static(e) && is_safe_to_evaluate(e))
        return hoist(shortener->graph, shortener->nest, expr_cast(e, DTYPE_INT32),
                     axis_list(e->axes));
    Expr a = e->op == OP_ADD ? narrowed(shortener, e->operands[0]) : NULL;
    Expr b = a ? narrowed(shortener, e->operands[1]) : NULL;
    return b ? expr_add(a, b) : NULL;
}

static bool is_with(Expr e, Op op, double number) {
    return e->op == op && expr_equals(e->operands[1], number);
}

// The sum of a 16x8 layer meets a multiplier of 16 bits in int64. Where at least 16 bits of that
// product are dropped, the sum's two halves can meet it in int32.
static Expr shorten_wide(Expr e, void *data) {
    const Shortener *shortener = data;
    Expr half = e->op == OP_CAST && e->dtype == DTYPE_INT32 ? e->operands[0] : e;
    if (half == e || half->dtype != DTYPE_INT64 || !is_with(half, OP_SHIFT_RIGHT, 1) ||
        !is_with(half->operands[0], OP_ADD, 1))
        return e;
    Expr shift = half->operands[0]->operands[0];
    if (shift->op != OP_SHIFT_RIGHT || shift->operands[0]->op != OP_MULTIPLY)
        return e;
    Expr count = shift->operands[1], multiplier = shift->operands[0]->operands[1];
    Interval counts = local_interval(count, shortener->total);
    Interval multipliers = local_interval(multiplier, shortener->total);
    if (!expr_is_static(count) || !is_safe_to_evaluate(count) || counts.low < 16 ||
        multipliers.low < 0 || multipliers.high > INT16_MAX)
        return e;
    Expr sum = narrowed(shortener, shift->operands[0]->operands[0]);
    multiplier = narrowed(shortener, multiplier);
    if (!sum || !multiplier)
        return e;
    Expr low = expr_multiply(expr_and(sum, expr_like(sum, UINT16_MAX)), multiplier);
    Expr product = expr_add(expr_multiply(shifted(OP_SHIFT_RIGHT, sum, 16), multiplier),
                            shifted(OP_SHIFT_RIGHT, low, 16));
    count = short_count(shortener, expr_min(plus(count, -16), expr_like(count, 31)));
    return shifted(OP_SHIFT_RIGHT, plus(expr_binary(OP_SHIFT_RIGHT, product, count), 1), 1);
}

static Expr bound_count(Expr e, void *data) {
    const Shortener *shortener = data;
    if (e->op != OP_SHIFT_LEFT || e->dtype != DTYPE_INT32 || expr_is_constant(e->operands[1]))
        return e;
    Interval counts = local_interval(e->operands[1], shortener->total);
    return counts.low < 0 || counts.high > 31
               ? e
               : expr_binary(e->op, e->operands[0], masked(e->operands[1]));
}

void rescale_pass(Graph *graph) {
    static Rule *const rules[] = {shorten_wide,  shorten_rectified, shorten_added,
                                  shorten_alone, shorten_multiply,  bound_count};
    FOR_EACH_OF (node, take_nodes(graph)) {
        Nest *nest = &node->nest;
        bool is_live = node->kind == NODE_NEST && !nest->output->is_static;
        Expr *result = is_live && nest_is_reduction(nest) ? &nest->finish : &nest->body;
        if (is_live && (expr_find(*result, OP_HIGH_MULTIPLY).count ||
                        expr_find(*result, OP_ROUNDING_SHIFT).count ||
                        expr_find(*result, OP_SHIFT_RIGHT).count)) {
            Shortener shortener = {graph, nest, total_interval(nest)};
            for (int k = 0; k < COUNT_OF(rules); k++)
                *result = expr_rewrite(*result, rules[k], &shortener);
        }
        PUSH(graph->context, graph->nodes, node);
    }
}
