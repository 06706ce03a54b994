// Finds windows that slide along the output's rows, and their interiors.
#include "analysis/windows.h"

#include "ir/levels.h"
#include "target/formats.h"

enum { MIN_WIDTH = 8, MAX_TAP_AXES = 3 };

// The phases of a transposed convolution store every second element.
static int contiguous_axis(const Nest *nest) {
    Index offset = store_offset(nest);
    for (int stride = 1; stride <= 2; stride++)
        for (int axis = nest->kept - 1; axis >= 0; axis--)
            if (index_stride(offset, axis) == index_constant(nest->pool, stride))
                return nest->box.at[axis]->high >= MIN_WIDTH ? axis : -1;
    return -1;
}

static bool is_affine_load(Expr e) {
    return e->op == OP_LOAD && index_is_affine(load_offset(e), e->axes);
}

bool match_sliding(const Nest *nest, Sliding *sliding) {
    int axis = contiguous_axis(nest);
    Axes taps = nest_reduced_axes(nest) & moving_axes(nest);
    if (axis < 0 || !nest_is_reduction(nest) || nest->body->dtype != DTYPE_FLOAT32 ||
        !find_format(nest->output->dtype) || nest->combine == COMBINE_PRODUCT || !taps ||
        __builtin_popcountll(taps) > MAX_TAP_AXES ||
        nest->initial != combine_identity(nest->pool, nest->combine, DTYPE_FLOAT32))
        return false;
    *sliding = (Sliding){.axis = axis, .input = nest->body};
    if (nest_is_sum_of_products(nest)) {
        bool is_swapped = nest->body->operands[1]->axes & axis_bit(axis);
        sliding->input = nest->body->operands[is_swapped];
        sliding->weights = nest->body->operands[!is_swapped];
        if (!is_affine_load(sliding->weights) || (sliding->weights->axes & axis_bit(axis)))
            return false;
    }
    Expr load = !sliding->weights && is_float_format(stored_load(nest->body)->dtype)
                    ? stored_load(nest->body)
                    : sliding->input;
    Size stride = is_affine_load(load) ? index_stride(load_offset(load), axis) : NULL;
    sliding->stride = stride ? stride->low : 0;
    return stride && (index_is(stride, 1) || (index_is(stride, 2) && load == sliding->input));
}

bool split_borders(Nest *nest, Nest borders[2]) {
    int axis = contiguous_axis(nest);
    if (axis < 0 || !(nest->guard->axes & axis_bit(axis)))
        return false;
    Size zero = index_constant(nest->pool, 0), extent = nest->box.at[axis];
    Size begin = zero, end = extent;
    Nest interior = *nest;
    interior.guard = expr_bool(nest->pool, true);
    FOR_EACH_OF (test, expr_conjuncts(nest->guard)) {
        if (!(test->axes & axis_bit(axis))) {
            nest_require(&interior, test);
            continue;
        }
        Size stride = test->op == OP_NONNEGATIVE ? index_stride(test->operands[0], axis) : NULL;
        if (!stride || !expr_is_constant(stride) || (test->has & HAS_LOAD) ||
            (test->axes & first_axes(nest->kept)) != axis_bit(axis) ||
            !index_is_affine(test->operands[0], test->axes))
            return false;
        Index rest =
            index_subtract(test->operands[0], index_multiply(stride, nest_variable(nest, axis)));
        Size room = index_divide(index_lowest(rest, rest->axes),
                                 index_scale(stride, stride->low < 0 ? -1 : 1));
        if (stride->low > 0)
            begin = index_max(begin, index_scale(room, -1));
        else
            end = index_min(end, index_offset(room, 1));
    }
    begin = index_min(begin, extent);
    end = index_max(end, begin);
    if (end->high - begin->low < MIN_WIDTH)
        return false;
    borders[0] = borders[1] = *nest;
    restrict_axis(&borders[0], axis, zero, begin, 1);
    restrict_axis(&borders[1], axis, end, index_max(index_subtract(extent, end), zero), 1);
    restrict_axis(&interior, axis, begin, index_max(index_subtract(end, begin), zero), 1);
    *nest = interior;
    return true;
}

// The first point at which a minimum, a maximum or a remainder of an axis changes course, or NULL.
// `before` and `after` get what `e` is on each side.
static Size find_turn(const Nest *nest, Expr e, int axis, Expr *before, Expr *after) {
    bool wraps = e->op == OP_MODULO;
    if ((e->op != OP_LEAST && e->op != OP_MOST && !wraps) || e->axes != axis_bit(axis) ||
        (e->has & HAS_LOAD))
        return NULL;
    Index gap = wraps ? e->operands[0] : index_subtract(e->operands[0], e->operands[1]);
    Size stride = index_stride(gap, axis), zero = index_constant(nest->pool, 0);
    if (!stride || !expr_is_constant(stride) || stride == zero)
        return NULL;
    Size start = expr_replace(gap, nest_variable(nest, axis), zero), period = e->operands[1];
    if (wraps) {
        *before = *after = e; // its new bounds simplify it
        bool is_short = index_is(stride, 1) && nest->box.at[axis]->high < 2 * period->low;
        return is_short ? index_subtract(period, index_modulo(start, period)) : NULL;
    }
    int sign = stride->low > 0 ? 1 : -1;
    *before = e->operands[(sign > 0) == (e->op == OP_MOST)];
    *after = e->operands[(sign > 0) != (e->op == OP_MOST)];
    return index_divide_up(index_scale(start, -sign), index_scale(stride, sign));
}

bool split_at_turn(const Nest *nest, Nest sides[2]) {
    int axis = nest_is_map(nest) ? contiguous_axis(nest) : -1;
    FOR_EACH_OF (e, axis < 0 ? (ExprList){0} : expr_parts(nest->body)) {
        Expr values[2];
        Size turn = find_turn(nest, e, axis, &values[0], &values[1]);
        if (!turn)
            continue;
        Size zero = index_constant(nest->pool, 0), extent = nest->box.at[axis];
        turn = index_max(index_min(turn, extent), zero);
        for (int k = 0; k < 2; k++) {
            sides[k] = *nest;
            sides[k].body = expr_replace(nest->body, e, values[k]);
            restrict_axis(&sides[k], axis, k ? turn : zero,
                          k ? index_max(index_subtract(extent, turn), zero) : turn, 1);
        }
        return true;
    }
    return false;
}
