// ONNX's operators that rearrange elements.
#include "base/integer.h"
#include "ir/procedure.h"
#include "ops/onnx/common.h"
#include "ops/shared/formula.h"

static Tensor *reshape(Call *call) {
    Tensor *x = call_input(call, 0);
    Shape shape = call_sizes(call, "shape");
    for (int axis = 0; axis < shape.rank; axis++) {
        if (!index_is(shape.at[axis], 0) || call_flag(call, "allowzero"))
            continue;
        if (axis >= rank_of(x))
            fail(call->context, "the 0 at position %d of the shape has no size to copy: %s", axis,
                 describe_shape(x, "data"));
        shape.at[axis] = size_of(x, axis);
    }
    return build_reshape(call->graph, x, shape_infer(call->graph, x->shape, shape));
}

static Tensor *flatten(Call *call) {
    Tensor *x = call_input(call, 0);
    bool is_end = call_integer(call, "axis") == rank_of(x);
    return build_flatten(call->graph, x, is_end ? rank_of(x) : call_axis(call, "axis", rank_of(x)));
}

static Tensor *squeeze(Call *call) {
    Tensor *x = call_input(call, 0);
    Axes axes = call_has(call, "axes") ? call_axes(call, "axes", rank_of(x)) : unit_axes(x->shape);
    return build_squeeze(call->graph, x, axes);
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

static Tensor *expand(Call *call) {
    Tensor *x = call_input(call, 0);
    Shape given = call_shape(call, "shape"), joint = given;
    bool fits = broadcast_with(call->graph, &joint, x->shape);
    return build_broadcast(call->graph, x, fits ? joint : given); // which says what does not fit
}

static Tensor *tile(Call *call) {
    Tensor *x = call_input(call, 0);
    Tuple repeats = call_shape(call, "repeats");
    require_count(call, "repeats", repeats.rank, rank_of(x));
    return build_tile(call->graph, x, repeats);
}

// Item k of a slice's starts or ends, counted from the front and limited to the axis.
static Expr bound_from_data(const Call *call, Tensor *bounds, int k, Size size, int least,
                            bool is_backward) {
    Expr bound = expr_cast(item_of(bounds, graph_size(call->graph, k)), DTYPE_INT64);
    bound = expr_select(expr_less(bound, expr_like(bound, 0)), expr_add(bound, size), bound);
    return formula_clip(bound, expr_like(bound, least), index_offset(size, -is_backward));
}

// With bounds that are data, the run measures each size.
static Tensor *slice_by_data(const Call *call) {
    Tensor *x = call_input(call, 0), *starts = call_input(call, 1), *ends = call_input(call, 2);
    require_rank(starts, "starts", 1, 1);
    require_shape(call->graph, ends, "ends", starts->shape);
    int64_t count = fixed_size(call, size_of(starts, 0), "the number of starts");
    Integers axes = listed_axes(call, "axes", rank_of(x)), steps = call_integers(call, "steps");
    require_count(call, "axes", call_has(call, "axes") ? axes.count : smaller(count, axes.count),
                  count);
    require_count(call, "steps", steps.count ? steps.count : count, count);
    Shape shape = x->shape;
    Tuple position = shape_variables(shape);
    for (int k = 0; k < count; k++) {
        int axis = (int)axes.at[k];
        Size size = shape.at[axis];
        int64_t step =
            steps.count ? larger(smaller(steps.at[k], size->high + 1), -size->high - 1) : 1;
        if (step == 0)
            fail(call->context, "a step must not be 0");
        Expr start = bound_from_data(call, starts, k, size, 0, step < 0);
        start = expr_min(start, index_offset(size, -(step < 0))); // for an empty axis
        Expr span =
            expr_subtract(bound_from_data(call, ends, k, size, -(step < 0), step < 0), start);
        Size stride = graph_size(call->graph, step);
        span = expr_add(span, index_offset(stride, step < 0 ? 1 : -1)); // so that it rounds up
        shape.at[axis] =
            graph_measure(call->graph, call->node->outputs.items[0],
                          expr_max(expr_divide(span, stride), expr_like(span, 0)), size);
        Index offset = index_scale(index_variable(axis, shape.at[axis]), step);
        position.at[axis] = index_clamp(expr_add(start, offset), index_offset(size, -1));
    }
    return build_view(call->graph, x, shape, position);
}

static Index raise_start(Index start, Size size) {
    return start->high < -size->high ? index_constant(size->pool, 0)
                                     : index_max(start, index_scale(size, -1));
}

static Tensor *slice(Call *call) {
    if (call_is_data(call, "starts") || call_is_data(call, "ends"))
        return slice_by_data(call);
    // Unlike Python, ONNX moves a start that lies before the front onto it, even when going back.
    Tensor *x = call_input(call, 0);
    Tuple starts = call_sizes(call, "starts");
    Integers axes = listed_axes(call, "axes", rank_of(x)), steps = call_integers(call, "steps");
    for (int k = 0; k < starts.rank && k < axes.count && k < steps.count; k++)
        if (steps.at[k] < 0)
            starts.at[k] = raise_start(starts.at[k], size_of(x, (int)axes.at[k]));
    return build_slice(call->graph, x, starts, call_sizes(call, "ends"),
                       call_integers(call, "axes"), steps);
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
    ExprList sizes = call_has(call, "split") ? size_list(call, "split") : (ExprList){0};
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
    Tuple pads = call_sizes(call, "pads"), begins = no_padding(call, rank_of(x)), ends = begins;
    require_count(call, "pads", pads.rank, INT64_C(2) * axes.count);
    for (int k = 0; k < axes.count; k++) {
        begins.at[axes.at[k]] = pads.at[k];
        ends.at[axes.at[k]] = pads.at[axes.count + k];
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
        call, TUPLE(batch, depth, height, block, width, block), INTEGERS(0, 3, 5, 1, 2, 4),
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
    ROW(1, "SpaceToDepth(input; blocksize: int)", space_to_depth),
};

const Family onnx_movement = FAMILY("Movement", rows);
