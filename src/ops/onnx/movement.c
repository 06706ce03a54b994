// ONNX's operators that rearrange elements.
#include "base/integer.h"
#include "ir/interval.h"
#include "ir/measure.h"
#include "ir/print.h"
#include "ops/onnx/common.h"

// An entry of a new shape, in which a 0 may stand for the size that the axis has.
static Expr shape_entry(const Call *call, Tensor *x, Expr value, int axis) {
    value = call_whole(call, value);
    if (call_flag(call, "allowzero") || (expr_is_index(value) && !index_is(value, 0)))
        return value;
    if (axis >= rank_of(x) && index_is(value, 0))
        fail_misfit(call->context, "the 0 at position %d of the shape has no size to copy: %s",
                    axis, describe_shape(x, "data"));
    if (axis >= rank_of(x) || expr_interval(value).low > 0)
        return value;
    return expr_select(expr_equal(value, expr_like(value, 0)), size_of(x, axis), value);
}

// The size for an entry that only the run knows, which may turn out to be -1.
static Size measure_entry(const Call *call, Size count, Tuple entries, int axis) {
    Expr value = entries.at[axis], others = graph_size(call->graph, 1);
    Expr is_open = expr_equal(value, expr_like(value, -1));
    for (int k = 0; k < entries.rank; k++)
        others = k == axis ? others : expr_multiply(others, entries.at[k]);
    if (expr_is_index(others) && others->low > 0) {
        Size size = index_divide(count, others);
        sizes_satisfy(call->graph, expr_or(is_open, expr_equal(value, size)));
        return size;
    }
    if (expr_interval(value).low < 0)
        value = expr_select(is_open, expr_divide(count, others), value);
    return call_amount(call, value, 0, count->low > 0 ? count->high : INT64_MAX);
}

static Tensor *reshape(Call *call) {
    Tensor *x = call_input(call, 0);
    ExprList values = call_list(call, "shape");
    require_rank_limit(call->context, values.count);
    Tuple shape = {0};
    FOR_EACH (value, values)
        tuple_push(&shape, shape_entry(call, x, value, value_at));
    for (int axis = 0; axis < shape.rank; axis++)
        if (!expr_is_index(shape.at[axis]))
            shape.at[axis] = measure_entry(call, shape_count(call->pool, x->shape), shape, axis);
    return build_reshape(call->graph, x, shape_infer(call->graph, x->shape, shape));
}

static Tensor *flatten(Call *call) {
    Tensor *x = call_input(call, 0);
    bool is_end = call_integer(call, "axis") == rank_of(x);
    return build_flatten(call->graph, x, is_end ? rank_of(x) : call_axis(call, "axis", rank_of(x)));
}

static Tensor *squeeze(Call *call) {
    Tensor *x = call_input(call, 0);
    Axes axes = call_axes(call, "axes", rank_of(x));
    return axes ? build_squeeze(call->graph, x, axes) : build_squeeze_all(call->graph, x);
}

static Tensor *unsqueeze(Call *call) {
    Tensor *x = call_input(call, 0);
    int rank = rank_of(x) + call_integers(call, "axes").count;
    require_rank_limit(call->context, rank);
    return build_unsqueeze(call->graph, x, call_axes(call, "axes", rank));
}

static Tensor *transpose(Call *call) {
    return build_transpose(call->graph, call_input(call, 0), call_integers(call, "perm"));
}

// An entry from data needs no bound of its own if the axis has a size already.
static Size expanded_size(const Call *call, Size own, Expr value, bool *is_uncertain) {
    if (expr_is_index(value) || own->low <= 1)
        return size_broadcast(call->graph, own, call_size(call, value), is_uncertain);
    sizes_satisfy(call->graph,
                  expr_or(expr_equal(value, expr_like(value, 1)), expr_equal(value, own)));
    return own;
}

static Tensor *expand(Call *call) {
    Tensor *x = call_input(call, 0);
    ExprList values = call_list(call, "shape");
    require_rank_limit(call->context, values.count);
    x = build_unsqueeze(call->graph, x, first_axes(values.count - rank_of(x)));
    Shape shape = x->shape;
    Tuple position = shape_variables(shape);
    FOR_EACH (value, values) {
        int axis = shape.rank - values.count + value_at;
        bool is_uncertain = false;
        Size own = size_of(x, axis);
        Size size = expanded_size(call, own, call_whole(call, value), &is_uncertain);
        if (!size)
            fail_misfit(call->context, "%s, which does not broadcast to %s on axis %d",
                        describe_shape(call_input(call, 0), "the input"), expr_text(value), axis);
        shape.at[axis] = size;
        position.at[axis] = stretched_position(index_variable(axis, size), own, size, is_uncertain);
    }
    return build_view(call->graph, x, shape, position);
}

static Tensor *tile(Call *call) {
    Tensor *x = call_input(call, 0);
    ExprList counts = call_list(call, "repeats");
    require_count(call, "repeats", counts.count, rank_of(x));
    Tuple repeats = {.rank = counts.count};
    FOR_EACH (count, counts) {
        // Copies of nothing take no room, so their number is held to no bound.
        Expr is_empty = index_less(size_of(x, count_at), graph_size(call->graph, 1));
        Expr few = expr_min(count, expr_like(count, 0));
        repeats.at[count_at] =
            call_size(call, count->has & HAS_LOAD ? expr_select(is_empty, few, count) : count);
    }
    return build_tile(call->graph, x, repeats);
}

// A bound of a slice, counted from the front and limited to [least, last].
static Expr slice_bound(Expr bound, Size size, Expr least, Expr last) {
    bound = expr_select(expr_less(bound, expr_like(bound, 0)), expr_add(bound, size), bound);
    return expr_min(expr_max(bound, least), last);
}

// Element k of a cut is element start + k * step of its axis.
typedef struct {
    Index start, step;
    Size count;
} Cut;

static Cut measure_cut(const Call *call, Size size, Expr start, Expr stop, Expr step) {
    Size zero = graph_size(call->graph, 0),
         longest = graph_size(call->graph, larger(size->high, 1));
    if (!sizes_satisfy(call->graph, expr_cast(step, DTYPE_BOOL)))
        fail(call->context, "a step must not be 0");
    step =
        expr_max(expr_min(step, longest), index_scale(longest, -1)); // a longer one does the same
    Cut cut = {.step = call_position(call, step, -longest->high, longest->high)};
    Expr is_backward = index_less(cut.step, zero);
    Expr before = expr_select(is_backward, expr_like(zero, -1), zero),
         last = expr_add(size, before);
    cut.start = call_position(call, slice_bound(start, size, zero, last), -1, size->high);
    stop = slice_bound(stop, size, before, last);
    Expr span =
        expr_select(is_backward, expr_subtract(cut.start, stop), expr_subtract(stop, cut.start));
    Size stride = index_max(expr_unary(OP_ABS, cut.step), expr_like(zero, 1));
    span = expr_add(expr_max(span, zero), index_offset(stride, -1));
    cut.count = call_count(call, expr_divide(span, stride),
                           index_divide_up(size, graph_size(call->graph, stride->low)));
    return cut;
}

// Unlike Python, ONNX moves a start that lies before the front onto it, even when going back.
static Cut find_cut(const Call *call, Size size, Expr start, Expr stop, Expr step) {
    if (!expr_is_index(start) || !expr_is_index(stop) || !expr_is_constant(step))
        return measure_cut(call, size, start, stop, step);
    if (step->low < 0)
        start = start->high < -size->high ? graph_size(call->graph, 0)
                                          : index_max(start, index_scale(size, -1));
    Slice slice = slice_resolve(size, start, stop, step->low);
    return (Cut){slice.start, graph_size(call->graph, slice.step), slice.count};
}

static Tensor *slice(Call *call) {
    Tensor *x = call_input(call, 0);
    ExprList starts = call_list(call, "starts"), stops = call_list(call, "ends"),
             steps = call_list(call, "steps");
    Integers axes = listed_axes(call, "axes", rank_of(x));
    bool has_axes = call_integers(call, "axes").count;
    require_count(call, "ends", stops.count, starts.count);
    require_count(call, "axes", has_axes ? axes.count : smaller(starts.count, axes.count),
                  starts.count);
    require_count(call, "steps", steps.count ? steps.count : starts.count, starts.count);
    Shape shape = x->shape;
    Tuple position = shape_variables(shape);
    for (int k = 0; k < starts.count; k++) {
        int axis = (int)axes.at[k];
        Cut cut =
            find_cut(call, shape.at[axis], call_whole(call, starts.items[k]),
                     call_whole(call, stops.items[k]),
                     steps.count ? call_whole(call, steps.items[k]) : graph_size(call->graph, 1));
        shape.at[axis] = cut.count;
        position.at[axis] =
            index_add(cut.start, index_multiply(index_variable(axis, cut.count), cut.step));
    }
    return build_view(call->graph, x, shape, position);
}

static Tensor *concatenate(Call *call) {
    TensorList parts = call_inputs(call, 0);
    FOR_EACH (part, parts)
        require_same_dtype(parts.items[0], part);
    return build_concatenate(call->graph, parts, call_axis(call, "axis", rank_of(parts.items[0])));
}

// Without sizes the parts are equal; with num_outputs the last may be smaller.
static Tensor *split(Call *call) {
    Tensor *x = call_input(call, 0);
    int axis = call_axis(call, "axis", rank_of(x));
    ExprList sizes = part_sizes(call, "split", size_of(x, axis));
    if (sizes.count == 0) {
        Size left = size_of(x, axis), parts = graph_size(call->graph, call->output_count);
        if (call_has(call, "num_outputs"))
            require_count(call, "the list of outputs", call->output_count,
                          call_integer(call, "num_outputs"));
        Size each = call->opset >= 18 ? index_divide_up(left, parts)
                                      : divide_exactly(call, left, parts, "the axis's size");
        for (int k = 0; k < call->output_count; k++) {
            PUSH(call->context, sizes, index_min(each, left));
            left = index_subtract(left, sizes.items[k]);
        }
    }
    return call_set_outputs(call, split_into(call, x, axis, sizes));
}

static Tuple no_padding(const Call *call, int rank) {
    return shape_of_constants(call->pool, rank, (const int64_t[MAX_AXES]){0});
}

static Tensor *pad(Call *call) {
    Tensor *x = call_input(call, 0);
    Integers axes = listed_axes(call, "axes", rank_of(x));
    ExprList pads = call_list(call, "pads");
    if (pads.count == 0 && call_has(call, "axes") && !call_integers(call, "axes").count)
        return x;
    Tuple begins = no_padding(call, rank_of(x)), ends = begins;
    require_count(call, "pads", pads.count, INT64_C(2) * axes.count);
    FOR_EACH (value, pads) {
        int64_t axis = axes.at[value_at % axes.count];
        int64_t least = value->has & HAS_LOAD ? -x->shape.at[axis]->high : INT64_MIN;
        (value_at < axes.count ? &begins : &ends)->at[axis] =
            call_amount(call, value, least, INT64_MAX);
    }
    bool has_value = call->opset < 11 || input_unless_empty(call, 2);
    return build_pad(call->graph, x, begins, ends, call_choice(call, "mode"),
                     has_value ? call_scalar(call, "value", x->dtype) : NULL);
}

// An odd cell is cropped from the end, or added there.
static Tensor *center_crop_pad(Call *call) {
    Tensor *x = call_input(call, 0);
    Integers axes = listed_axes(call, "axes", rank_of(x));
    Tuple wanted = call_shape(call, "shape"), begins = no_padding(call, rank_of(x)), ends = begins;
    Size zero = graph_size(call->graph, 0), two = graph_size(call->graph, 2);
    require_count(call, "shape", wanted.rank, axes.count);
    for (int k = 0; k < axes.count; k++) {
        Index growth = index_subtract(wanted.at[k], x->shape.at[axes.at[k]]);
        begins.at[axes.at[k]] = index_add(index_divide(index_max(growth, zero), two),
                                          index_divide_up(index_min(growth, zero), two));
        ends.at[axes.at[k]] = index_subtract(growth, begins.at[axes.at[k]]);
    }
    return build_pad(call->graph, x, begins, ends, PAD_CONSTANT, NULL);
}

static Tensor *shuffle(const Call *call, Shape parts, Integers order, Shape result) {
    Tensor *x = build_reshape(call->graph, call_input(call, 0), parts);
    return build_reshape(call->graph, build_transpose(call->graph, x, order), result);
}

static Tensor *depth_to_space(Call *call) {
    Tensor *x = call_input(call, 0);
    require_rank(x, "input", 4, 4);
    Size block = positive_size(call, "blocksize");
    Size batch = size_of(x, 0), height = size_of(x, 2), width = size_of(x, 3);
    Size depth = divide_exactly(call, size_of(x, 1), index_multiply(block, block), "the depth");
    Shape result = TUPLE(batch, depth, index_multiply(height, block), index_multiply(width, block));
    if (call_choice(call, "mode"))
        return shuffle(call, TUPLE(batch, depth, block, block, height, width),
                       INTEGERS(0, 1, 4, 2, 5, 3), result);
    return shuffle(call, TUPLE(batch, block, block, depth, height, width),
                   INTEGERS(0, 3, 4, 1, 5, 2), result);
}

static Tensor *space_to_depth(Call *call) {
    Tensor *x = call_input(call, 0);
    require_rank(x, "input", 4, 4);
    Size block = positive_size(call, "blocksize"), batch = size_of(x, 0), depth = size_of(x, 1);
    Size height = divide_exactly(call, size_of(x, 2), block, "the height");
    Size width = divide_exactly(call, size_of(x, 3), block, "the width");
    return shuffle(
        call, TUPLE(batch, depth, height, block, width, block),
        call_choice(call, "mode") ? INTEGERS(0, 1, 3, 5, 2, 4) : INTEGERS(0, 3, 5, 1, 2, 4),
        TUPLE(batch, index_multiply(depth, index_multiply(block, block)), height, width));
}

#define PAD_MODE "mode: constant|reflect|edge|wrap = constant"

static const Operator rows[] = {
    ROW(1, "Reshape(data; shape: ints)", reshape),
    ROW(5, "Reshape(data, shape; allowzero: bool = 0)", reshape),
    ROW(1, "Flatten(input; axis: int = 1)", flatten),
    ROW(1, "Squeeze(data; axes: ints?)", squeeze),
    ROW(13, "Squeeze(data, axes?)", squeeze),
    ROW(1, "Unsqueeze(data; axes: ints)", unsqueeze),
    ROW(13, "Unsqueeze(data, axes)", unsqueeze),
    ROW(1, "Transpose(data; perm: ints?)", transpose),
    ROW(8, "Expand(input, shape)", expand),
    ROW(6, "Tile(input, repeats)", tile),
    ROW(1, "Slice(data; starts: ints, ends: ints, axes: ints?)", slice),
    ROW(10, "Slice(data, starts, ends, axes?, steps?)", slice),
    ROW(1, "Concat(inputs...; axis: int = 1)", concatenate),
    ROW(4, "Concat(inputs...; axis: int)", concatenate),
    ROW(2, "Split(input; split: ints?, axis: int = 0) -> outputs...", split),
    ROW(13, "Split(input, split?; axis: int = 0) -> outputs...", split),
    ROW(18, "Split(input, split?; axis: int = 0, num_outputs: int?) -> outputs...", split),
    ROW(2, "Pad(data; pads: ints, value: real = 0, " PAD_MODE ")", pad),
    ROW(11, "Pad(data, pads, value?, axes?; " PAD_MODE ")", pad),
    ROW(18, "CenterCropPad(input_data, shape; axes: ints?)", center_crop_pad),
    ROW(1, "DepthToSpace(input; blocksize: int, mode: DCR|CRD = DCR)", depth_to_space),
    ROW(1, "SpaceToDepth(input; blocksize: int, mode: DCR|CRD = DCR)", space_to_depth),
};

const Family onnx_movement = FAMILY("Movement", rows);
