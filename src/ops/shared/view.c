// Reshaping, transposing, slicing and padding.
#include "ops/shared/view.h"

#include <ctype.h>
#include <string.h>

#include "ir/print.h"
#include "shape/broadcast.h"

Tensor *build_view(Graph *graph, Tensor *x, Shape shape, Tuple position) {
    if (tuple_equal(shape, x->shape) && tuple_equal(position, shape_variables(shape)))
        return x;
    return graph_map(graph, shape, expr_load(x, position));
}

Tensor *build_reshape(Graph *graph, Tensor *x, Shape shape) {
    Pool *pool = graph->pool;
    if (!size_match(graph, shape_count(pool, x->shape), shape_count(pool, shape)))
        fail_misfit(graph->context, "the element counts differ: %s, and the new shape is %s",
                    describe_shape(x, "the input"), shape_text(graph->context, shape));
    return build_view(graph, x, shape,
                      reshape_position(pool, x->shape, shape, shape_variables(shape)));
}

Tensor *build_flatten(Graph *graph, Tensor *x, int axis) {
    Size rows = shape_count(graph->pool, tuple_slice(x->shape, 0, axis));
    Size columns = shape_count(graph->pool, tuple_slice(x->shape, axis, x->shape.rank));
    return build_reshape(graph, x, TUPLE(rows, columns));
}

Tensor *build_squeeze(Graph *graph, Tensor *x, Axes axes) {
    Shape shape = tuple_select(x->shape, ~axes);
    Tuple position = shape_variables(shape);
    for (int axis = 0; axis < x->shape.rank; axis++) {
        if (!axes_have(axes, axis))
            continue;
        if (!size_match(graph, x->shape.at[axis], graph_size(graph, 1)))
            fail_misfit(graph->context, "axis %d must have size 1 to be removed: %s", axis,
                        describe_shape(x, "the input"));
        position = tuple_insert(position, axis, graph_size(graph, 0));
    }
    return build_view(graph, x, shape, position);
}

Axes unit_axes(Shape shape) {
    Axes axes = 0;
    for (int axis = 0; axis < shape.rank; axis++)
        if (index_is(shape.at[axis], 1))
            axes |= axis_bit(axis);
    return axes;
}

Tensor *build_squeeze_all(Graph *graph, Tensor *x) {
    Axes axes = unit_axes(x->shape);
    for (int axis = 0; axis < x->shape.rank; axis++)
        if (!axes_have(axes, axis))
            sizes_satisfy(graph, expr_not(index_equal(x->shape.at[axis], graph_size(graph, 1))));
    return build_squeeze(graph, x, axes);
}

Tensor *build_unsqueeze(Graph *graph, Tensor *x, Axes axes) {
    Shape shape = x->shape;
    for (int axis = 0; axis < MAX_AXES; axis++)
        if (axes_have(axes, axis))
            shape = tuple_insert(shape, axis, graph_size(graph, 1));
    return build_view(graph, x, shape, tuple_select(shape_variables(shape), ~axes));
}

Tensor *build_transpose(Graph *graph, Tensor *x, Integers order) {
    int rank = x->shape.rank, sources[MAX_AXES];
    if (order.count && order.count != rank)
        fail_misfit(graph->context, "the order %s must list every axis: %s",
                    integers_text(graph->context, order), describe_shape(x, "the input"));
    for (int axis = 0; axis < rank; axis++)
        sources[axis] = rank - 1 - axis;
    axes_resolve(graph->context, order, rank, sources);
    Shape shape = tuple_permute(x->shape, sources);
    Tuple position = {.rank = rank};
    for (int axis = 0; axis < rank; axis++)
        position.at[sources[axis]] = index_variable(axis, shape.at[axis]);
    return build_view(graph, x, shape, position);
}

Tensor *build_move_axis(Graph *graph, Tensor *x, int from, int to) {
    Shape shape = tuple_insert(tuple_remove(x->shape, from), to, x->shape.at[from]);
    Tuple at = shape_variables(shape);
    return build_view(graph, x, shape, tuple_insert(tuple_remove(at, to), from, at.at[to]));
}

static void check_order(Context *context, const char *order) {
    for (const char *letter = order; *letter; letter++)
        if (!isalpha((unsigned char)*letter) || strchr(order, *letter) != letter)
            fail_misfit(context, "the order \"%s\" must have a different letter for each axis",
                        order);
}

Tensor *build_change_order(Graph *graph, Tensor *x, const char *from, const char *to) {
    check_order(graph->context, from);
    check_order(graph->context, to);
    if (strlen(from) != (size_t)x->shape.rank)
        fail_misfit(graph->context, "the order \"%s\" must have a letter for each axis: %s", from,
                    describe_shape(x, "the input"));
    Shape shape = {0};
    for (const char *letter = to; *letter; letter++) {
        const char *source = strchr(from, *letter);
        tuple_push(&shape, source ? x->shape.at[source - from] : graph_size(graph, 1));
    }
    Tuple variables = shape_variables(shape), position = {0};
    for (int axis = 0; axis < x->shape.rank; axis++) {
        const char *target = strchr(to, from[axis]);
        if (!target && !size_match(graph, x->shape.at[axis], graph_size(graph, 1)))
            fail_misfit(graph->context, "axis %c must have size 1 to be dropped: %s", from[axis],
                        describe_shape(x, "the input"));
        tuple_push(&position, target ? variables.at[target - to] : graph_size(graph, 0));
    }
    return build_view(graph, x, shape, position);
}

Tensor *build_broadcast(Graph *graph, Tensor *x, Shape shape) {
    if (!broadcasts_to(graph, x->shape, shape))
        fail_misfit(graph->context, "%s, which does not broadcast to %s",
                    describe_shape(x, "the input"), shape_text(graph->context, shape));
    if (tuple_equal(x->shape, shape))
        return x;
    return graph_map(graph, shape, broadcast_load(x, shape_variables(shape)));
}

Tensor *build_flip(Graph *graph, Tensor *x, Axes axes) {
    Tuple position = shape_variables(x->shape);
    for (int axis = 0; axis < position.rank; axis++)
        if (axes_have(axes, axis))
            position.at[axis] =
                index_subtract(index_offset(x->shape.at[axis], -1), position.at[axis]);
    return build_view(graph, x, x->shape, position);
}

Tensor *build_tile(Graph *graph, Tensor *x, Tuple counts) {
    if (counts.rank != x->shape.rank)
        fail_misfit(graph->context, "there must be a count for each axis: the counts are %s, %s",
                    shape_text(graph->context, counts), describe_shape(x, "the input"));
    Shape shape = x->shape;
    Tuple position = {.rank = shape.rank};
    for (int axis = 0; axis < shape.rank; axis++) {
        shape.at[axis] = index_multiply(shape.at[axis], counts.at[axis]);
        position.at[axis] = index_modulo(index_variable(axis, shape.at[axis]), x->shape.at[axis]);
    }
    return build_view(graph, x, shape, position);
}

Tensor *build_slice(Graph *graph, Tensor *x, Tuple starts, Tuple stops, Integers axes,
                    Integers steps) {
    int count = starts.rank, sliced[MAX_AXES];
    if (stops.rank != count || (axes.count && axes.count != count) ||
        (steps.count && steps.count != count))
        fail_misfit(graph->context, "the lists of bounds, axes and steps must be equally long");
    if (count > x->shape.rank)
        fail_misfit(graph->context, "there are %d bounds, but %s", count,
                    describe_shape(x, "the input"));
    for (int k = 0; k < count; k++)
        sliced[k] = k;
    axes_resolve(graph->context, axes, x->shape.rank, sliced);
    Shape shape = x->shape;
    Tuple position = shape_variables(shape);
    for (int k = 0; k < count; k++) {
        int axis = sliced[k];
        Slice slice =
            slice_resolve(shape.at[axis], starts.at[k], stops.at[k], steps.count ? steps.at[k] : 1);
        shape.at[axis] = slice.count;
        position.at[axis] =
            index_add(slice.start, index_scale(index_variable(axis, slice.count), slice.step));
    }
    return build_view(graph, x, shape, position);
}

Tensor *build_narrow(Graph *graph, Tensor *x, int axis, Index start, Size count) {
    Shape shape = tuple_with(x->shape, axis, count);
    Tuple position = shape_variables(shape);
    position.at[axis] = index_add(position.at[axis], start);
    return build_view(graph, x, shape, position);
}

Tensor *build_pick(Graph *graph, Tensor *x, int axis, Index position) {
    Shape shape = tuple_remove(x->shape, axis);
    return build_view(graph, x, shape, tuple_insert(shape_variables(shape), axis, position));
}

// The cell of an axis that a position beyond it copies.
static Index fold_back(Index at, Size size, PadMode mode) {
    Pool *pool = at->pool;
    Size last = index_offset(size, -1);
    if (mode == PAD_WRAP)
        return index_modulo(at, size);
    if (mode == PAD_EDGE)
        return index_clamp(at, last);
    if (!index_at_most(index_scale(last, -1), at) || !index_at_most(at, index_scale(last, 2)))
        at = index_modulo(at, index_max(index_scale(last, 2), index_constant(pool, 1)));
    at = index_max(at, index_scale(at, -1));
    return index_min(at, index_subtract(index_scale(last, 2), at));
}

Tensor *build_pad(Graph *graph, Tensor *x, Tuple begins, Tuple ends, PadMode mode, Expr value) {
    Shape shape = x->shape;
    Tuple position = {.rank = shape.rank};
    Size zero = graph_size(graph, 0);
    Expr inside = expr_bool(graph->pool, true);
    for (int axis = 0; axis < shape.rank; axis++) {
        Size size = shape.at[axis];
        Size padded = index_add(index_add(size, begins.at[axis]), ends.at[axis]);
        if (!sizes_satisfy(graph, index_nonnegative(padded)))
            fail_misfit(graph->context, "the padding removes more than all of axis %d: %s", axis,
                        describe_shape(x, "the input"));
        shape.at[axis] = index_max(padded, zero);
        Index at = index_subtract(index_variable(axis, shape.at[axis]), begins.at[axis]);
        Expr within = index_within(at, size);
        if (mode == PAD_CONSTANT) {
            inside = expr_and(inside, within);
        } else if (!expr_equals(within, 1) && !index_is(padded, 0)) {
            Index first = index_max(index_scale(begins.at[axis], -1), zero); // cropping comes first
            Size kept = index_add(index_subtract(size, first), index_min(ends.at[axis], zero));
            Expr adds_none = index_less_equal(index_max(begins.at[axis], ends.at[axis]), zero);
            if (!sizes_satisfy(graph, expr_or(adds_none, index_less(zero, kept))))
                fail_misfit(graph->context, "axis %d has no cells for the padding to copy: %s",
                            axis, describe_shape(x, "the input"));
            at = index_add(first, fold_back(index_subtract(at, first), kept, mode));
        }
        position.at[axis] = at;
    }
    value = value ? expr_cast(value, x->dtype) : expr_number(graph->pool, x->dtype, 0);
    return graph_map(graph, shape, expr_select(inside, expr_load(x, position), value));
}
