// For cores that may have no floats, computes in integers what lies between one set of levels and
// the next. A function of one byte becomes a table, with the same results. A sum of scaled integers
// goes to fixed point, which may move a result that lies on the edge between two levels.
#include <math.h>

#include "analysis/linear.h"
#include "base/integer.h"
#include "ir/axes.h"
#include "ir/fold.h"
#include "passes/passes.h"

enum {
    LEAST_FRACTION = 9, // bits below a level; with fewer, the floats stay
    MOST_FRACTION = 22,
    MOST_CONSTANTS = 1 << 20,
    MOST_CHOICES = 4, // nested
};
#define NEGLIGIBLE 0x1p-13 // of a level

typedef struct {
    Graph *graph;
    const Nest *nest;
    Interval total;
} Fixer;

static Expr tabulated(const Fixer *fixer, Expr value) {
    return value->axes ? hoist(fixer->graph, fixer->nest, value, axis_list(value->axes)) : value;
}

// The greatest magnitude of a static value. It is infinite if it is unknown.
static double greatest(const Fixer *fixer, Expr value) {
    if (count_points(fixer->nest, value->axes) > MOST_CONSTANTS)
        return INFINITY;
    Range range = value_range(tabulated(fixer, value));
    return isnan(range.low) ? INFINITY : fmax(-range.low, range.high);
}

static double reach(const Fixer *fixer, Expr integer) {
    Interval bounds = local_interval(integer, fixer->total);
    return fmax(fmax(-bounds.low, bounds.high), 1);
}

static Expr nearest(const Fixer *fixer, Expr value, int bits) {
    value = expr_unary(OP_ROUND_EVEN, expr_multiply(value, expr_like(value, ldexp(1, bits))));
    return tabulated(fixer, expr_cast(value, DTYPE_INT32));
}

static Expr shifted(Op op, Expr value, int count) {
    return expr_binary(op, value, expr_like(value, count));
}

static Expr plus(Expr value, double number) { return expr_add(value, expr_like(value, number)); }

// A layer's bias was an integer before it was scaled, and becomes one again.
static void restore_bias(const Fixer *fixer, Linear *linear) {
    if (linear->count != 1 || !linear->offset->axes)
        return;
    Expr integer = linear->terms[0].integer, factor = linear->terms[0].factor;
    Expr bias = expr_unary(OP_ROUND_EVEN, expr_divide(linear->offset, factor));
    if (greatest(fixer, bias) > reach(fixer, integer) || reach(fixer, integer) >= 0x1p29 ||
        greatest(fixer, expr_subtract(linear->offset, expr_multiply(bias, factor))) > NEGLIGIBLE)
        return;
    linear->terms[0].integer = expr_add(integer, nearest(fixer, bias, 0));
    linear->offset = expr_like(bias, 0);
}

// A product is rounded down, so that rounding it to a level is the only rounding that shows.
static Expr fixed_term(const Fixer *fixer, Expr integer, Expr factor, int bits) {
    double most = reach(fixer, integer);
    if (ldexp(most, -bits - 1) <= NEGLIGIBLE ||
        (expr_is_constant(factor) && fmod(ldexp(factor->value.real, bits), 1) == 0))
        return expr_multiply(integer, nearest(fixer, factor, bits));
    int left = 30 - ilogb(most);
    Expr a = shifted(OP_SHIFT_LEFT, integer, left), b = nearest(fixer, factor, bits + 32 - left);
    return expr_add(expr_binary(OP_UPPER_MULTIPLY, a, b),
                    shifted(OP_SHIFT_RIGHT, expr_multiply(a, b), 31));
}

// The sum with `bits` of fraction, and with room to add `spare`; or NULL.
static Expr fixed_sum(const Fixer *fixer, Linear linear, double spare, int *bits) {
    restore_bias(fixer, &linear);
    double bound = greatest(fixer, linear.offset) + spare + 2;
    for (int k = 0; k < linear.count; k++)
        bound += greatest(fixer, linear.terms[k].factor) * reach(fixer, linear.terms[k].integer);
    if (!(bound < ldexp(1, 29 - LEAST_FRACTION)))
        return NULL;
    *bits = (int)fmin(28 - ilogb(bound), MOST_FRACTION);
    Expr sum = nearest(fixer, linear.offset, *bits);
    for (int k = 0; k < linear.count; k++)
        sum = expr_add(fixed_term(fixer, linear.terms[k].integer, linear.terms[k].factor, *bits),
                       sum);
    return sum;
}

// Averages often tie, so they pay for rounding to even.
static Expr linear_level(const Fixer *fixer, Expr real, double factor, double zero) {
    Linear linear;
    int bits = 0;
    if (!match_linear(real, fixer->total, &linear))
        return NULL;
    scale_linear(&linear, expr_like(linear.offset, factor));
    Expr sum = fixed_sum(fixer, linear, fabs(zero), &bits);
    if (!sum)
        return NULL;
    bool may_tie = true;
    for (int k = 0; k < linear.count; k++) {
        Expr scaled = expr_multiply(linear.terms[k].factor, expr_like(linear.offset, 0x1p16));
        may_tie &= greatest(fixer, expr_subtract(scaled, expr_unary(OP_FLOOR, scaled))) == 0;
    }
    if (may_tie)
        sum = expr_add(sum, expr_and(shifted(OP_SHIFT_RIGHT, sum, bits), expr_like(sum, 1)));
    return shifted(OP_SHIFT_RIGHT, plus(sum, ldexp(zero + 0.5, bits) - may_tie), bits);
}

static bool has_floats(Expr e) {
    FOR_EACH_OF (part, expr_parts(e))
        if (dtype_is_float(part->dtype))
            return true;
    return false;
}

// The level of real * factor + zero before it is limited, or NULL. The factor is positive.
static Expr fixed_level(const Fixer *fixer, Expr real, double factor, double zero, int choices) {
    Expr last = real->count && real->op != OP_LOAD ? real->operands[real->count - 1] : real;
    if ((real->op == OP_MULTIPLY || real->op == OP_DIVIDE) && expr_is_constant(last) &&
        last->value.real > 0) {
        factor = real->op == OP_DIVIDE ? factor / last->value.real : factor * last->value.real;
        return fixed_level(fixer, real->operands[0], factor, zero, choices);
    }
    if (real->op != OP_MAX && real->op != OP_MIN && real->op != OP_SELECT)
        return linear_level(fixer, real, factor, zero);
    Expr sides[2] = {real->operands[real->count - 2], last}, test = real->operands[0];
    if (choices == MOST_CHOICES)
        return NULL;
    if (real->op == OP_SELECT && has_floats(test)) {
        // As in a leaky ReLU. Where the two sides do not meet, the test would have to be exact.
        Linear linear;
        int bits = 0;
        bool meets = test->op == OP_LESS && expr_equals(test->operands[1], 0) &&
                     sides[1] == test->operands[0] && sides[0]->op == OP_MULTIPLY &&
                     (sides[0]->operands[0] == sides[1] || sides[0]->operands[1] == sides[1]);
        if (!meets || !match_linear(sides[1], fixer->total, &linear))
            return NULL;
        scale_linear(&linear, expr_like(linear.offset, factor));
        Expr sum = fixed_sum(fixer, linear, fabs(zero), &bits);
        test = sum ? expr_less(sum, expr_like(sum, 0)) : NULL;
    }
    for (int k = 0; k < 2; k++)
        sides[k] = fixed_level(fixer, sides[k], factor, zero, choices + 1);
    if (!sides[0] || !sides[1] || !test)
        return NULL;
    return real->op == OP_SELECT ? expr_select(test, sides[0], sides[1])
                                 : expr_binary(real->op, sides[0], sides[1]);
}

// Finds the one byte that floats are made from. False if they depend on anything else.
static bool find_byte(Expr e, Expr *byte, Map *seen) {
    if (expr_is_constant(e) || map_get_pointer(seen, e))
        return true;
    map_put_pointer(e->pool->context, seen, e, e);
    if (dtype_is_byte(e->dtype)) {
        bool is_first = !*byte;
        *byte = e;
        return is_first;
    }
    bool is_pure = op_is_primitive(e->op) || e->op == OP_CAST || e->op == OP_SELECT;
    for (int k = 0; k < e->count && is_pure; k++)
        is_pure = find_byte(e->operands[k], byte, seen);
    return is_pure;
}

static Expr limited(Expr level, int64_t low, int64_t high, DType dtype) {
    level = expr_max(level, expr_like(level, (double)low));
    return expr_cast(expr_min(level, expr_like(level, (double)high)), dtype);
}

// A table that only moves and limits its byte is not needed.
static Expr look_up(const Fixer *fixer, Expr level, Expr byte) {
    enum { COUNT = 256 };
    int64_t lowest = dtype_lowest(byte->dtype).integer;
    Size count = graph_size(fixer->graph, COUNT);
    Expr each = expr_cast(index_offset(index_variable(0, count), lowest), byte->dtype);
    Tensor *table = graph_map(fixer->graph, TUPLE(count), expr_replace(level, byte, each));
    const void *data = fold_data(table);
    if (!data)
        return NULL;
    int64_t low = scalar_read(data, level->dtype, 0).integer, step = low;
    int64_t high = scalar_read(data, level->dtype, COUNT - 1).integer;
    for (int k = 0; k < COUNT && scalar_read(data, level->dtype, k).integer == low; k++)
        step = low - k;
    bool is_ramp = true;
    for (int k = 0; k < COUNT; k++)
        is_ramp &=
            scalar_read(data, level->dtype, k).integer == smaller(larger(k + step, low), high);
    if (is_ramp && high - low == COUNT - 1 && low == lowest && level->dtype == byte->dtype)
        return byte;
    Expr place = plus(expr_cast(byte, DTYPE_INT32), (double)(is_ramp ? step - lowest : -lowest));
    return is_ramp ? limited(place, low, high, level->dtype)
                   : expr_load(table, TUPLE(index_clamp(place, index_offset(count, -1))));
}

static Expr fix_level(Expr e, void *fixer) {
    Expr quotient = NULL, zero = NULL, byte = NULL;
    if (!match_quantize(e, &quotient, &zero) || dtype_info(e->dtype)->bits > 16)
        return e;
    Expr level =
        find_byte(e->operands[0], &byte, &(Map){0}) && byte ? look_up(fixer, e, byte) : NULL;
    if (level)
        return level;
    level = expr_is_constant(zero) ? fixed_level(fixer, quotient, 1, zero->value.real, 0) : NULL;
    return level ? limited(level, dtype_lowest(e->dtype).integer, dtype_highest(e->dtype).integer,
                           e->dtype)
                 : e;
}

// The pass `levels` leaves pools on floats that are whole numbers.
static void pool_integers(Nest *nest) {
    enum { MOST_TERMS = 1 << 22 };
    Widening parts;
    if (nest->body->dtype != DTYPE_FLOAT32 || nest->combine == COMBINE_PRODUCT ||
        nest->initial != combine_identity(nest->pool, nest->combine, DTYPE_FLOAT32) ||
        !match_widening(nest->body, &parts) || !dtype_is_byte(parts.load->dtype) ||
        !expr_equals(parts.scale, 1) || !expr_is_constant(parts.zero) ||
        count_points(nest, nest_reduced_axes(nest)) > MOST_TERMS)
        return;
    Expr zero = expr_cast(parts.zero, DTYPE_INT32);
    nest->body = nest->combine != COMBINE_SUM && expr_equals(zero, 0)
                     ? parts.load
                     : expr_subtract(expr_cast(parts.load, DTYPE_INT32), zero);
    nest->initial = combine_identity(nest->pool, nest->combine, nest->body->dtype);
    nest->finish =
        expr_replace(nest->finish, expr_accumulator(nest->pool, DTYPE_FLOAT32),
                     expr_cast(expr_accumulator(nest->pool, nest->body->dtype), DTYPE_FLOAT32));
}

// An extreme of no terms is infinite, which no integer is.
static bool always_has_terms(const Nest *nest) {
    FOR_EACH_OF (test, expr_conjuncts(nest->guard)) {
        Axes taps = test->axes & nest_reduced_axes(nest);
        Index best = test->op == OP_NONNEGATIVE ? index_highest(test->operands[0], taps) : NULL;
        if (!best || best->low < 0)
            return false;
    }
    return shape_count(nest->pool, tuple_slice(nest->box, nest->kept, nest->box.rank))->low > 0;
}

void fixed_pass(Graph *graph) {
    FOR_EACH_OF (node, take_nodes(graph)) {
        Nest *nest = &node->nest;
        if (node->kind == NODE_NEST && !nest->output->is_static && !nest->base) {
            if (nest_is_reduction(nest) && (nest->combine == COMBINE_SUM || always_has_terms(nest)))
                pool_integers(nest);
            Expr *result = nest_is_reduction(nest) ? &nest->finish : &nest->body;
            if (expr_find(*result, OP_ROUND_EVEN).count)
                *result =
                    expr_rewrite(*result, fix_level, &(Fixer){graph, nest, total_interval(nest)});
        }
        PUSH(graph->context, graph->nodes, node);
    }
    prune_pass(graph);
}
