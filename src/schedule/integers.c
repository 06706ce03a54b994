// Narrow integers, choices and signs become arithmetic in int32. Anything else that is left in such
// a nest goes a lane at a time.
#include "schedule/integers.h"

#include "base/map.h"
#include "ir/axes.h"

static bool is_held(DType dtype) {
    int bits = dtype_info(dtype)->bits;
    return dtype == DTYPE_INT32 || (dtype_is_integer(dtype) && (bits == 8 || bits == 16));
}

static bool follows(Expr e, int axis) {
    return (e->axes & axis_bit(axis)) || (e->has & HAS_ACCUMULATOR);
}

static bool is_short_count(Expr count) {
    count = count->op == OP_AND ? count->operands[1] : count;
    return expr_is_constant(count) && count->value.integer >= 0 && count->value.integer < 32;
}

static bool has_vector_primitive(Op op) {
#define IS_OP(OP, name) || op == OP_##OP
    return false INTEGER_PRIMITIVES(IS_OP);
#undef IS_OP
}

Expr integer_operation(Expr e) {
    if (e->dtype != DTYPE_INT32)
        return NULL;
    e = e->op == OP_CAST && op_is_comparison(e->operands[0]->op) ? e->operands[0] : e;
    if (!has_vector_primitive(e->op) || e->operands[0]->dtype != DTYPE_INT32)
        return NULL;
    bool is_shift = e->op == OP_SHIFT_LEFT || e->op == OP_SHIFT_RIGHT;
    return !is_shift || is_short_count(e->operands[1]) ? e : NULL;
}

static Expr uncast(Expr e) { return e->op == OP_CAST ? e->operands[0] : e; }

Expr integer_load(Expr e, int axis) {
    Expr load = uncast(e);
    return e->dtype == DTYPE_INT32 && load->op == OP_LOAD && is_held(load->dtype) &&
                   !(load->operands[0]->has & (HAS_LOAD | HAS_ACCUMULATOR)) &&
                   index_stride(load->operands[0], axis)
               ? load
               : NULL;
}

Expr integer_total(Expr e) {
    return e->dtype == DTYPE_INT32 && uncast(e)->op == OP_ACCUMULATOR ? uncast(e) : NULL;
}

static void find_parts(Expr e, int axis, Map *seen, ExprList *parts) {
    Context *context = e->pool->context;
    for (int k = 0; k < e->count; k++) {
        Expr part = e->operands[k];
        if (!follows(part, axis) || map_get_pointer(seen, part))
            continue;
        map_put_pointer(context, seen, part, part);
        if (integer_total(part) || (integer_operation(part) && is_safe_to_evaluate(part)))
            PUSH(context, *parts, part);
        else
            find_parts(part, axis, seen, parts);
    }
}

ExprList integer_parts(Expr e, int axis) {
    ExprList parts = {0};
    find_parts(e, axis, &(Map){0}, &parts);
    return parts;
}

static bool is_limited_to(Expr e, DType dtype) {
    bool has_low = false, has_high = false;
    for (; (e->op == OP_MIN || e->op == OP_MAX) && expr_is_constant(e->operands[1]);
         e = e->operands[0]) {
        int64_t limit = e->operands[1]->value.integer;
        if (limit < dtype_lowest(dtype).integer || limit > dtype_highest(dtype).integer)
            return false;
        has_low |= e->op == OP_MAX;
        has_high |= e->op == OP_MIN;
        if (has_low && has_high)
            return true;
    }
    return false;
}

static Expr widened(Expr e) {
    if (e->op != OP_CAST || e->operands[0]->dtype != DTYPE_INT32 || !is_held(e->dtype))
        return expr_cast(e, DTYPE_INT32);
    Expr wide = e->operands[0], spare = expr_like(wide, 32 - dtype_info(e->dtype)->bits);
    if (is_limited_to(wide, e->dtype))
        return wide;
    if (dtype_class(e->dtype) == CLASS_UNSIGNED)
        return expr_and(wide, expr_like(wide, (double)dtype_highest(e->dtype).integer));
    return expr_binary(OP_SHIFT_RIGHT, expr_binary(OP_SHIFT_LEFT, wide, spare), spare);
}

static Expr in_int32(Expr e, void *axis) {
    if (!follows(e, *(const int *)axis) || !e->count || e->op == OP_LOAD || expr_is_index(e))
        return e;
    Expr first = e->operands[0], last = e->operands[e->count - 1];
    if (!is_held(last->dtype) || !(is_held(e->dtype) || op_is_comparison(e->op)))
        return e;
    Expr b = widened(last), zero = expr_like(b, 0), result = NULL;
    if (e->op == OP_CAST) {
        result = b;
    } else if (e->op == OP_NEGATE || e->op == OP_ABS) {
        result = e->op == OP_ABS ? expr_max(b, expr_subtract(zero, b)) : expr_subtract(zero, b);
    } else if (e->op == OP_SELECT && is_safe_to_evaluate(e->operands[1]) &&
               is_safe_to_evaluate(last)) {
        Expr gap = expr_subtract(widened(e->operands[1]), b);
        result = expr_add(b, expr_multiply(gap, expr_cast(first, DTYPE_INT32)));
    } else if (has_vector_primitive(e->op)) {
        result = expr_binary(e->op, widened(first), b);
    }
    return result ? expr_cast(result, e->dtype) : e;
}

Expr integer_to_store(Expr value) {
    return uncast(value)->dtype == DTYPE_INT32 ? uncast(value) : expr_cast(value, DTYPE_INT32);
}

// Counts its vector operations. Floats and wider integers would go by lanes, and so rule it out.
static bool count_operations(Expr root, int axis, int *count) {
    FOR_EACH_OF (e, expr_parts(root)) {
        if (!follows(e, axis) || expr_is_index(e))
            continue;
        *count += integer_operation(e) != NULL;
        bool is_position = e->op == OP_CAST && e->dtype == DTYPE_INT64 && e != root;
        bool is_total = e->op == OP_ACCUMULATOR && e->dtype == DTYPE_FLOAT32;
        if (!is_held(e->dtype) && e->dtype != DTYPE_BOOL && !is_position && !is_total)
            return false;
        for (int k = 0; k < e->count; k++)
            if (e->operands[k]->op == OP_ACCUMULATOR && e->operands[k]->dtype == DTYPE_FLOAT32 &&
                !integer_total(e))
                return false;
    }
    return !(root->has & HAS_CALL);
}

bool compute_in_integers(Nest *nest, int axis, bool reduces) {
    Expr *result = nest_is_reduction(nest) ? &nest->finish : &nest->body;
    if (nest->base || !is_held((*result)->dtype) || !is_held(nest->output->dtype))
        return false;
    bool is_extreme = nest->combine == COMBINE_MAX || nest->combine == COMBINE_MIN;
    if (reduces && (!(is_extreme ? is_held(nest->body->dtype) : nest->body->dtype == DTYPE_INT32) ||
                    (nest->guard->axes & axis_bit(axis))))
        return false;
    Expr value = expr_rewrite(*result, in_int32, &axis);
    Expr term = reduces ? widened(expr_rewrite(nest->body, in_int32, &axis)) : NULL;
    int operations = reduces;
    if (!count_operations(value, axis, &operations) ||
        (term && !count_operations(term, axis, &operations)) || !operations)
        return false;
    *result = value;
    if (term) {
        Expr total = expr_accumulator(nest->pool, DTYPE_INT32);
        nest->finish =
            expr_rewrite(expr_replace(value, expr_accumulator(nest->pool, nest->body->dtype),
                                      expr_cast(total, nest->body->dtype)),
                         in_int32, &axis);
        nest->body = term;
        nest->initial = expr_cast(nest->initial, DTYPE_INT32);
    }
    return true;
}
