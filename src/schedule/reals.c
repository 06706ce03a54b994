// Each rewrite keeps the value, so what a renderer cannot do with vectors it may still do by lanes.
#include "schedule/reals.h"

#include "ir/levels.h"
#include "target/formats.h"

// A few such integers add up exactly, and their quotients round down rightly.
enum { SMALL = 1 << 22 };

static bool is_small(Index index) { return index->low >= -SMALL && index->high <= SMALL; }

static Expr as_float(Expr e) { return expr_cast(e, DTYPE_FLOAT32); }

static Expr apply(Op op, Expr a, Expr b) { return a && b ? expr_binary(op, a, b) : NULL; }

static Expr exact_real(Index index, int axis);

// Whether a select is what counts a negative index from the end, which cannot overflow.
static bool counts_from_end(Expr select) {
    Expr sum = select->operands[1], index = select->operands[2];
    return sum->op == OP_ADD && sum->operands[0] == index && expr_is_index(sum->operands[1]) &&
           sum->operands[1]->low >= 0 && is_small(sum->operands[1]);
}

// A float that equals the integer if that is small, and otherwise is large with the same sign. NULL
// if there is none.
static Expr near_real(Expr e, int axis) {
    if (expr_is_index(e))
        return exact_real(e, axis);
    if (expr_is_constant(e) || e->op == OP_LOAD)
        return as_float(e);
    if (e->op == OP_CAST && e->dtype == DTYPE_INT64 && e->operands[0]->op == OP_LOAD &&
        dtype_is_integer(e->operands[0]->dtype) && e->operands[0]->dtype != DTYPE_UINT64)
        return as_float(e->operands[0]);
    Expr index = e->op == OP_SELECT && e->dtype == DTYPE_INT64 && counts_from_end(e)
                     ? near_real(e->operands[2], axis)
                     : NULL;
    Expr is_negative = index ? expr_less(index, expr_like(index, 0)) : NULL;
    Expr size = index ? exact_real(e->operands[1]->operands[1], axis) : NULL;
    return size && e->operands[0] == is_negative
               ? expr_select(is_negative, expr_add(index, size), index)
               : NULL;
}

static Expr clamped_real(Index clamp, int axis) {
    Expr value = clamp->operands[0];
    bool truncates = value->op == OP_CAST && value->operands[0]->dtype == DTYPE_FLOAT32;
    Expr real = truncates ? expr_unary(OP_FLOOR, value->operands[0]) : near_real(value, axis);
    if (!real || clamp->operands[1]->low < 0)
        return NULL;
    Expr zero = expr_like(real, 0);
    return expr_select(expr_less_equal(zero, real), expr_min(real, as_float(clamp->operands[1])),
                       zero);
}

static Expr real_sum(Index sum, int axis) {
    Index even = sum; // the terms that need no vectors of their own
    Expr total = expr_number(sum->pool, DTYPE_FLOAT32, 0);
    for (int k = 0; k < sum->count && total; k++) {
        if (index_stride(sum->operands[k], axis))
            continue;
        Index term = index_scale(sum->operands[k], sum->factors[k]);
        even = index_subtract(even, term);
        Expr real = apply(OP_MULTIPLY, exact_real(sum->operands[k], axis),
                          expr_like(total, (double)sum->factors[k]));
        total = is_small(term) && is_small(even) ? apply(OP_ADD, total, real) : NULL;
    }
    return apply(OP_ADD, total, as_float(even));
}

// The index as a float, or NULL.
static Expr exact_real(Index index, int axis) {
    if (!is_small(index))
        return NULL;
    if (index_stride(index, axis))
        return as_float(index);
    if (index->op == OP_SUM || index->op == OP_CLAMP)
        return (index->op == OP_SUM ? real_sum : clamped_real)(index, axis);
    Expr a = exact_real(index->operands[0], axis), b = exact_real(index->operands[1], axis);
    if (!a || !b || index->count > 2)
        return NULL;
    if (index->op != OP_QUOTIENT && index->op != OP_MODULO)
        return expr_binary(index->op == OP_PRODUCT ? OP_MULTIPLY
                           : index->op == OP_LEAST ? OP_MIN
                                                   : OP_MAX,
                           a, b);
    if (index->operands[1]->low < 1)
        return NULL;
    Expr quotient = expr_unary(OP_FLOOR, expr_divide(expr_add(a, expr_like(a, 0.5)), b));
    return index->op == OP_QUOTIENT ? quotient : expr_subtract(a, expr_multiply(quotient, b));
}

// The terms of an offset that follow the axis.
static Index varying_part(Index offset, int axis) {
    Index part = index_constant(offset->pool, 0);
    for (int k = 0; k < index_term_count(offset); k++) {
        Term term = index_term(offset, k);
        if ((term.product->axes & axis_bit(axis)) || (term.product->has & HAS_ACCUMULATOR))
            part = index_add(part, index_scale(term.product, term.factor));
    }
    return part;
}

static Expr as_gather(Expr load, int axis) {
    Index offset = load->operands[0], part = varying_part(offset, axis);
    if (index_stride(offset, axis) || match_gather(load, axis, &(Gather){0}) ||
        !find_format(load->dtype) || !is_small(part))
        return load;
    part = index_offset(part, -part->low);
    Expr real = exact_real(part, axis);
    Size last = index_highest(part, part->axes);
    if (last->axes || (last->has & HAS_LOAD) || !is_small(last))
        last = index_constant(load->pool, part->high);
    if (!real || (load->operands[0]->has & HAS_SYMBOL && !load_is_in_bounds(load)))
        return load;
    Index place = index_clamp(expr_cast(real, DTYPE_INT64), last);
    return expr_load(load->tensor, TUPLE(index_add(index_subtract(offset, part), place)));
}

static Expr compare_reals(Expr test, int axis) {
    Expr reals[2];
    bool has_small_side = false;
    for (int k = 0; k < 2; k++) {
        Index index = expr_as_index(test->operands[k]);
        reals[k] = index ? exact_real(index, axis) : near_real(test->operands[k], axis);
        has_small_side |= index != NULL;
    }
    return has_small_side ? apply(test->op, reals[0], reals[1]) : NULL;
}

static Expr in_floats(Expr e, void *data) {
    int axis = *(const int *)data;
    Expr real = NULL;
    if (!(e->axes & axis_bit(axis)))
        return e;
    if (e->op == OP_LOAD)
        real = as_gather(e, axis);
    else if (e->op == OP_NONNEGATIVE)
        real = apply(OP_LESS_EQUAL, expr_number(e->pool, DTYPE_FLOAT32, 0),
                     exact_real(e->operands[0], axis));
    else if (op_is_comparison(e->op) && dtype_is_integer(e->operands[0]->dtype))
        real = compare_reals(e, axis);
    else if (e->op == OP_CAST && e->dtype == DTYPE_FLOAT32 && expr_is_index(e->operands[0]))
        real = exact_real(e->operands[0], axis);
    return real ? real : e;
}

void compute_in_floats(Nest *nest, int axis) {
    nest->body = expr_rewrite(nest->body, in_floats, &axis);
    if (nest->finish)
        nest->finish = expr_rewrite(nest->finish, in_floats, &axis);
}

// A bool, or a choice between small indices, as a float. NULL for anything else.
static Expr chosen_real(Expr e) {
    if (e->dtype == DTYPE_BOOL || (expr_is_index(e) && is_small(e)))
        return as_float(e);
    if (e->op != OP_SELECT || e->dtype != DTYPE_INT64)
        return NULL;
    Expr then = chosen_real(e->operands[1]), otherwise = chosen_real(e->operands[2]);
    return then && otherwise ? expr_select(e->operands[0], then, otherwise) : NULL;
}

// An infinite total converts to the identity that it stands for.
void reduce_in_floats(Nest *nest) {
    DType dtype = nest->body->dtype;
    bool is_extreme = nest->combine == COMBINE_MAX || nest->combine == COMBINE_MIN;
    if (nest->base || !is_extreme || !chosen_real(nest->body) ||
        nest->initial != combine_identity(nest->pool, nest->combine, dtype))
        return;
    nest->body = chosen_real(nest->body);
    nest->initial = as_float(nest->initial);
    nest->finish = expr_replace(nest->finish, expr_accumulator(nest->pool, dtype),
                                expr_cast(expr_accumulator(nest->pool, DTYPE_FLOAT32), dtype));
}

Expr value_to_store(Expr value) {
    bool rounds = value->op == OP_CAST && is_float_format(value->dtype) &&
                  value->operands[0]->dtype == DTYPE_FLOAT32;
    return rounds || is_quantize(value) ? value->operands[0]
           : value->dtype == DTYPE_BOOL ? as_float(value)
                                        : value;
}

bool is_ramp(Expr e, int axis) {
    return e->op == OP_CAST && e->dtype == DTYPE_FLOAT32 && expr_is_index(e->operands[0]) &&
           is_small(e->operands[0]) && index_stride(e->operands[0], axis);
}

bool match_gather(Expr load, int axis, Gather *gather) {
    if (load->op != OP_LOAD || !find_format(load->dtype))
        return false;
    Index place = varying_part(load->operands[0], axis);
    if (place->op != OP_CLAMP || !is_small(place) || place->operands[1]->low < 0 ||
        place->operands[0]->op != OP_CAST)
        return false;
    *gather = (Gather){index_subtract(load->operands[0], place), place->operands[0]->operands[0],
                       place->operands[1]};
    return gather->offsets->dtype == DTYPE_FLOAT32;
}
