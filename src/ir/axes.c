// Splitting, merging, ordering and restricting axes, all by substitution.
#include "ir/axes.h"

#include "base/integer.h"

AxisList axis_list(Axes axes) {
    AxisList list = {0};
    for (; axes; axes &= axes - 1)
        list.at[list.count++] = __builtin_ctzll(axes);
    return list;
}

void axis_list_append(AxisList *list, AxisList more) {
    for (int k = 0; k < more.count; k++)
        list->at[list->count++] = more.at[k];
}

int64_t stride_size(Index offset, int axis) {
    Size stride = index_stride(offset, axis);
    return stride ? larger(stride->high, -stride->low) : -1;
}

void axis_list_sort(AxisList *list, Index offset) {
    uint64_t strides[MAX_AXES]; // less one, so that axes with no stride come first
    for (int k = 0; k < list->count; k++) {
        int axis = list->at[k], slot = k;
        uint64_t stride = (uint64_t)larger(stride_size(offset, axis), 0) - 1;
        for (; slot > 0 && strides[slot - 1] < stride; slot--) {
            strides[slot] = strides[slot - 1];
            list->at[slot] = list->at[slot - 1];
        }
        strides[slot] = stride;
        list->at[slot] = axis;
    }
}

Axes moving_axes(const Nest *nest) {
    Axes axes = 0;
    for (int axis = 0; axis < nest->box.rank; axis++)
        if (!index_is(nest->box.at[axis], 1))
            axes |= axis_bit(axis);
    return axes;
}

double count_points(const Nest *nest, Axes axes) {
    double points = 1;
    for (int axis = 0; axis < nest->box.rank; axis++)
        if (axes & axis_bit(axis))
            points *= (double)larger(nest->box.at[axis]->high, 0);
    return points;
}

static bool is_division(Expr e) { return (e->op == OP_QUOTIENT || e->op == OP_MODULO) && e->axes; }

int count_divisions(const Nest *nest) {
    int count = 0;
    FOR_EACH_OF (node, nest_nodes(nest))
        count += is_division(node);
    return count;
}

void split_axis(Nest *nest, int axis, Size inner) {
    Size outer = index_divide(nest->box.at[axis], inner);
    Shape box = tuple_insert(tuple_with(nest->box, axis, outer), axis + 1, inner);
    Tuple fresh = shape_variables(box);
    Index joined = index_add(index_multiply(fresh.at[axis], inner), fresh.at[axis + 1]);
    Tuple values = tuple_with(tuple_remove(fresh, axis + 1), axis, joined);
    nest_reindex(nest, box, nest->kept + (axis < nest->kept), &values);
}

// Splits one of the variables in a division, if that leaves fewer divisions than `before`.
static bool split_for(Nest *nest, Expr division, int before) {
    Index dividend = division->operands[0];
    for (int k = 0; k < index_term_count(dividend); k++) {
        Term term = index_term(dividend, k);
        if (term.product->op != OP_VARIABLE)
            continue;
        Size inner = division->operands[1], extent = term.product->operands[0];
        if (expr_is_constant(inner))
            inner =
                index_constant(nest->pool, inner->low / common_divisor(inner->low, term.factor));
        if (index_is(inner, 1) || inner == extent || !index_is(index_modulo(extent, inner), 0))
            continue;
        Nest split = *nest;
        split_axis(&split, (int)term.product->value.integer, inner);
        if (count_divisions(&split) < before) {
            *nest = split;
            return true;
        }
    }
    return false;
}

void split_divided_axes(Nest *nest) {
    enum { SPARE_AXES = 4 }; // for the kernels to add
    for (bool progress = true; progress && nest->box.rank < MAX_AXES - SPARE_AXES;) {
        int before = count_divisions(nest);
        progress = false;
        FOR_EACH_OF (node, nest_nodes(nest))
            progress = progress || (is_division(node) && split_for(nest, node, before));
    }
}

void reorder_axes(Nest *nest, AxisList order, int kept) {
    Shape box = {0};
    Tuple values = {.rank = nest->box.rank};
    bool is_same = order.count == nest->box.rank && kept == nest->kept;
    for (int k = 0; k < order.count; k++)
        is_same &= order.at[k] == k;
    if (is_same)
        return;
    for (int k = 0; k < order.count; k++) {
        int axis = order.at[k];
        tuple_push(&box, axis == NEW_AXIS ? index_constant(nest->pool, 1) : nest->box.at[axis]);
        if (axis != NEW_AXIS)
            values.at[axis] = index_variable(k, box.at[k]);
    }
    nest_reindex(nest, box, kept, &values);
}

static Expr recombine_sum(Expr e, void *data) {
    (void)data;
    return e->op == OP_SUM ? index_recombine(e) : e;
}

void merge_axes(Nest *nest, int axis) {
    Size inner = nest->box.at[axis + 1];
    Shape box = tuple_remove(nest->box, axis + 1);
    box.at[axis] = index_multiply(box.at[axis], inner);
    Tuple values = shape_variables(box);
    Index merged = values.at[axis];
    values.at[axis] = index_divide(merged, inner);
    values = tuple_insert(values, axis + 1, index_modulo(merged, inner));
    nest_reindex(nest, box, nest->kept - (axis < nest->kept), &values);
    nest_rewrite(nest, recombine_sum, NULL);
}

void restrict_axis(Nest *nest, int axis, Index begin, Size extent, int64_t step) {
    Shape box = tuple_with(nest->box, axis, extent);
    Tuple values = shape_variables(box);
    values.at[axis] = index_add(begin, index_scale(values.at[axis], step));
    nest_reindex(nest, box, nest->kept, &values);
}

void keep_phase(Nest *nest, int axis, int64_t first, int64_t step) {
    Size extent =
        index_divide_up(index_offset(nest->box.at[axis], -first), index_constant(nest->pool, step));
    restrict_axis(nest, axis, index_constant(nest->pool, first), extent, step);
}

bool is_contiguous(const Nest *nest, Index offset, Axes axes) {
    AxisList order = axis_list(axes);
    axis_list_sort(&order, store_offset(nest));
    Size expected = index_constant(nest->pool, 1);
    for (int k = order.count - 1; k >= 0; k--) {
        if (index_stride(offset, order.at[k]) != expected)
            return false;
        expected = index_multiply(expected, nest->box.at[order.at[k]]);
    }
    return true;
}

bool expr_is_static(Expr e) {
    if (e->has & (HAS_SYMBOL | HAS_ACCUMULATOR | HAS_CALL))
        return false;
    if (!(e->has & HAS_LOAD))
        return true;
    if (e->op == OP_LOAD && !e->tensor->is_static)
        return false;
    FOR_EACH_OF (load, expr_find(e, OP_LOAD))
        if (!load->tensor->is_static)
            return false;
    return true;
}

Expr hoist(Graph *graph, const Nest *nest, Expr value, AxisList axes) {
    Shape shape = {0};
    Tuple position = {0}, values = {.rank = nest->box.rank};
    for (int k = 0; k < axes.count; k++) {
        int axis = axes.at[k];
        tuple_push(&shape, nest->box.at[axis]);
        tuple_push(&position, nest_variable(nest, axis));
        values.at[axis] = index_variable(k, shape.at[k]);
    }
    return expr_load(graph_map(graph, shape, expr_substitute(value, &values)), position);
}
