// TFLite's operators that move elements without looking at them.
#include "ir/levels.h"
#include "ir/print.h"
#include "ops/shared/indexing.h"
#include "ops/tflite/fixed_point.h"

static Tensor *identity(Call *call) { return call_input(call, 0); }

// Older files have the shape as an option, or only on the output.
static Tensor *reshape(Call *call) {
    Tensor *x = call_input(call, 0), *given = call_input(call, 1);
    const char *source = given && rank_of(given) == 1             ? "shape"
                         : call_integers(call, "new_shape").count ? "new_shape"
                                                                  : "declared_shape";
    Shape shape = call_sizes(call, source);
    require_rank_limit(call->context, shape.rank);
    if (shape.rank == 1 && index_is(shape.at[0], 0) && shape_max_count(x->shape) == 1)
        shape.rank = 0;
    return build_reshape(call->graph, x, shape_infer(call->graph, x->shape, shape));
}

static Tensor *squeeze(Call *call) {
    Tensor *x = call_input(call, 0);
    Axes axes = call_axes(call, "squeeze_dims", rank_of(x));
    return axes ? build_squeeze(call->graph, x, axes) : build_squeeze_all(call->graph, x);
}

static Tensor *expand_dims(Call *call) {
    Tensor *x = call_input(call, 0);
    return build_unsqueeze(call->graph, x, axis_bit(call_axis(call, "axis", rank_of(x) + 1)));
}

static Tensor *transpose(Call *call) {
    return build_transpose(call->graph, call_input(call, 0), call_integers(call, "order"));
}

static Tensor *reverse(Call *call) {
    Tensor *x = call_input(call, 0);
    return build_flip(call->graph, x, call_axes(call, "axes", rank_of(x)));
}

static Tensor *tile(Call *call) {
    return build_tile(call->graph, call_input(call, 0), call_shape(call, "counts"));
}

static Tensor *broadcast(Call *call) {
    return build_broadcast(call->graph, call_input(call, 0), call_shape(call, "shape"));
}

// Only LiteRT joins levels of different scales. It does so in floats, of which this makes a table.
static Tensor *in_output_scale(const Call *call, int position) {
    Tensor *x = call_input(call, position);
    if (!is_quantized(call, position) || !dtype_is_byte(x->dtype))
        return x;
    Encoding from = input_encoding(call, position), to = output_encoding(call);
    if (from.scale == to.scale && from.zero == to.zero)
        return x;
    float ratio = (float)from.scale * (1 / (float)to.scale), bias = (float)-from.zero * ratio;
    int64_t lowest = dtype_lowest(x->dtype).integer;
    Size count = graph_size(call->graph, 256);
    Expr level = real_of(index_offset(index_variable(0, count), lowest));
    level = expr_add(expr_multiply(level, expr_like(level, ratio)), expr_like(level, bias));
    Tensor *table = build_table(call->graph, count,
                                saturated(plus(expr_unary(OP_ROUND, level), to.zero), x->dtype));
    return graph_map(call->graph, x->shape,
                     table_item(table, plus(expr_cast(element_of(x), DTYPE_INT32), -lowest)));
}

// The tensor of which `part` is the stretch from `start` on along an axis; or NULL.
static Tensor *whole_of(const Tensor *part, int axis, Index start) {
    const Node *writer = part->writer;
    if (!writer || writer->kind != NODE_NEST || !nest_is_map(&writer->nest) ||
        axis >= rank_of(part))
        return NULL;
    Expr body = writer->nest.body;
    Tuple at = shape_variables(part->shape);
    at.at[axis] = index_add(at.at[axis], start);
    return body->op == OP_LOAD && tuple_equal(load_position(body), at) ? body->tensor : NULL;
}

// Converters set an item of a list by joining it to the items before and after. That is a scatter,
// which a loop does in place. NULL if the parts are no such three.
static Tensor *replace_middle(Graph *graph, TensorList parts, int axis) {
    Size start = size_of(parts.items[0], axis);
    if (parts.count != 3 || expr_is_constant(start) || axis >= rank_of(parts.items[1]))
        return NULL;
    Tensor *item = parts.items[1], *list = whole_of(parts.items[0], axis, graph_size(graph, 0));
    Size end = index_add(start, size_of(item, axis));
    if (!list || list != whole_of(parts.items[2], axis, end) ||
        !tuple_equal(parts.items[0]->shape, tuple_with(list->shape, axis, start)) ||
        !tuple_equal(item->shape, tuple_with(list->shape, axis, size_of(item, axis))) ||
        !tuple_equal(parts.items[2]->shape,
                     tuple_with(list->shape, axis, index_subtract(size_of(list, axis), end))))
        return NULL;
    Tuple at = shape_variables(item->shape);
    at.at[axis] = index_add(at.at[axis], start);
    return build_scatter_at(graph, list, item->shape, at, item, COMBINE_ASSIGN);
}

static Tensor *concatenate(Call *call) {
    TensorList parts = call_inputs(call, 0);
    FOR_EACH (part, parts) {
        require_same_dtype(call_input(call, 0), part);
        parts.items[part_at] = in_output_scale(call, part_at);
    }
    if (call_choice(call, "fused_activation_function"))
        fail(call->context, "it cannot have a fused activation");
    if (!rank_of(parts.items[0]))
        return build_stack(call->graph, parts, 0);
    int axis = call_axis(call, "axis", rank_of(parts.items[0]));
    Tensor *replaced = replace_middle(call->graph, parts, axis);
    return replaced ? replaced : build_concatenate(call->graph, parts, axis);
}

static Tensor *pack(Call *call) {
    return build_stack(call->graph, call_inputs(call, 0),
                       call_axis(call, "axis", rank_of(call_input(call, 0)) + 1));
}

static Tensor *unpack(Call *call) {
    Tensor *x = call_input(call, 0);
    int axis = call_axis(call, "axis", rank_of(x));
    require_shape(call->graph, x, "the input",
                  tuple_with(x->shape, axis, graph_size(call->graph, call->output_count)));
    for (int k = 0; k < call->output_count; k++)
        call_set_output(call, k, build_pick(call->graph, x, axis, graph_size(call->graph, k)));
    return NULL;
}

static Tensor *split_evenly(Call *call) {
    Tensor *x = call_input(call, 1);
    int axis = call_axis(call, "axis", rank_of(x));
    Size size = divide_exactly(call, size_of(x, axis), graph_size(call->graph, call->output_count),
                               "the axis");
    ExprList sizes = {0};
    while (sizes.count < call->output_count)
        PUSH(call->context, sizes, size);
    return call_set_outputs(call, split_into(call, x, axis, sizes));
}

// A size of -1 takes the rest.
static Tensor *split(Call *call) {
    Tensor *x = call_input(call, 0);
    int axis = call_axis(call, "axis", rank_of(x)), open = -1;
    Size rest = size_of(x, axis);
    ExprList sizes = {0};
    FOR_EACH_OF (value, call_list(call, "sizes")) {
        bool is_open = expr_equals(value, -1) && open < 0;
        Size size =
            is_open ? graph_size(call->graph, 0) : call_position(call, value, 0, rest->high);
        open = is_open ? value_at : open;
        rest = index_subtract(rest, size);
        PUSH(call->context, sizes, size);
    }
    if (open >= 0)
        sizes.items[open] = rest;
    FOR_EACH (size, sizes) {
        if (!sizes_satisfy(call->graph, index_nonnegative(size)))
            fail(call->context, "a part would have the size %s", expr_text(size));
        sizes.items[size_at] = index_max(size, graph_size(call->graph, 0));
    }
    return call_set_outputs(call, split_into(call, x, axis, sizes));
}

// A size of -1 takes the rest of its axis.
static Tensor *slice(Call *call) {
    Tensor *x = call_input(call, 0);
    ExprList begins = call_list(call, "begin"), sizes = call_list(call, "size");
    require_count(call, "begin", begins.count, rank_of(x));
    require_count(call, "size", sizes.count, rank_of(x));
    Tuple starts = {0}, stops = {0};
    FOR_EACH (size, sizes) {
        Size whole = size_of(x, size_at);
        Index start = call_position(call, begins.items[size_at], 0, whole->high);
        size = expr_select(is_below(size, 0), index_subtract(whole, start), call_whole(call, size));
        Index stop = index_add(start, call_position(call, size, 0, whole->high));
        Expr fits = expr_and(index_less_equal(start, stop), index_less_equal(stop, whole));
        if (!sizes_satisfy(call->graph, expr_and(index_nonnegative(start), fits)))
            fail_misfit(call->context, "the slice goes from %s to %s on axis %d, but %s",
                        expr_text(start), expr_text(stop), size_at, describe_shape(x, "the input"));
        tuple_push(&starts, start);
        tuple_push(&stops, stop);
    }
    return build_slice(call->graph, x, starts, stops, (Integers){0}, (Integers){0});
}

static bool is_masked(const Call *call, const char *mask, int entry) {
    return call_integer(call, mask) >> entry & 1;
}

// The bounds of STRIDED_SLICE.
typedef struct {
    ExprList begins, ends;
    Integers steps;
} Bounds;

static Slice strided_entry(const Call *call, const Bounds *bounds, int entry, Size size) {
    bool shrinks = is_masked(call, "shrink_axis_mask", entry);
    int64_t step = shrinks ? 1 : bounds->steps.at[entry], far = step > 0 ? INT64_MAX : -INT64_MAX;
    Expr begin = bounds->begins.items[entry], end = bounds->ends.items[entry];
    if (call_flag(call, "offset"))
        end = expr_add(begin, end);
    Index start = is_masked(call, "begin_mask", entry)
                      ? graph_size(call->graph, step > 0 ? 0 : -1)
                      : call_position(call, begin, -INT32_MAX, INT32_MAX);
    Index stop = shrinks || is_masked(call, "end_mask", entry)
                     ? graph_size(call->graph, far)
                     : call_position(call, end, -INT32_MAX, INT32_MAX);
    if (shrinks &&
        !sizes_satisfy(call->graph, index_within(index_add(start, size), index_scale(size, 2))))
        fail_misfit(call->context, "%s is no position on an axis of size %s", expr_text(start),
                    expr_text(size));
    return slice_resolve(size, start, stop, step);
}

// Each entry of the bounds is a new axis, an ellipsis, or the next axis of the input.
static Tensor *strided_slice(Call *call) {
    Tensor *x = call_input(call, 0);
    Bounds bounds = {call_list(call, "begin"), call_list(call, "end"),
                     call_integers(call, "strides")};
    int count = bounds.steps.count, spare = rank_of(x);
    require_rank_limit(call->context, count);
    require_count(call, "begin", bounds.begins.count, count);
    require_count(call, "end", bounds.ends.count, count);
    for (int k = 0; k < count; k++)
        spare -= !is_masked(call, "ellipsis_mask", k) && !is_masked(call, "new_axis_mask", k);
    if (spare < 0)
        fail_misfit(call->context, "there are too many bounds: %s", describe_shape(x, "the input"));
    Shape shape = {0};
    Tuple position = {0};
    for (int k = 0; k <= count; k++) {
        if (k == count || is_masked(call, "ellipsis_mask", k)) {
            for (; spare; spare--) {
                Size size = size_of(x, position.rank);
                tuple_push(&position, index_variable(shape.rank, size));
                tuple_push(&shape, size);
            }
        } else if (is_masked(call, "new_axis_mask", k)) {
            tuple_push(&shape, graph_size(call->graph, 1));
        } else {
            Size size = size_of(x, position.rank);
            Slice part = strided_entry(call, &bounds, k, size);
            if (is_masked(call, "shrink_axis_mask", k)) {
                tuple_push(&position, index_min(part.start, index_offset(size, -1)));
                continue;
            }
            Index cell = index_scale(index_variable(shape.rank, part.count), part.step);
            tuple_push(&position, index_add(part.start, cell));
            tuple_push(&shape, part.count);
        }
    }
    return build_view(call->graph, x, shape, position);
}

// Reads a [count, 2] input as the amounts before and after the axes from `first` on.
static void read_margins(const Call *call, const char *name, int first, int count,
                         Tuple margins[2]) {
    Tuple amounts = call_sizes(call, name);
    require_count(call, name, amounts.rank, 2 * (int64_t)count);
    margins[0] = margins[1] = (Tuple){0};
    for (int axis = 0; axis < rank_of(call_input(call, 0)); axis++)
        for (int side = 0; side < 2; side++) {
            bool is_listed = axis >= first && axis < first + count;
            Size amount =
                is_listed ? amounts.at[2 * (axis - first) + side] : graph_size(call->graph, 0);
            if (!sizes_satisfy(call->graph, index_nonnegative(amount)))
                fail(call->context, "%s must not be negative", name);
            tuple_push(&margins[side], amount);
        }
}

// Levels are padded with their zero point.
static Tensor *padded(const Call *call, const Tuple margins[2], Tensor *value) {
    Tensor *x = call_input(call, 0);
    double zero = is_quantized(call, 0) ? output_encoding(call).zero : 0;
    return build_pad(call->graph, x, margins[0], margins[1], PAD_CONSTANT,
                     value ? only_element(value, "the value")
                           : expr_number(call->pool, x->dtype, zero));
}

static Tensor *pad(Call *call) {
    Tuple margins[2];
    read_margins(call, "paddings", 0, rank_of(call_input(call, 0)), margins);
    return padded(call, margins, call_input(call, 2));
}

// SYMMETRIC repeats the outermost cell, and REFLECT does not.
static Tensor *mirror_pad(Call *call) {
    Tensor *x = call_input(call, 0);
    Tuple margins[2], position = {0};
    read_margins(call, "paddings", 0, rank_of(x), margins);
    if (!call_choice(call, "mode"))
        return build_pad(call->graph, x, margins[0], margins[1], PAD_REFLECT, NULL);
    Shape shape = x->shape;
    for (int axis = 0; axis < shape.rank; axis++) {
        Size size = shape.at[axis], before = margins[0].at[axis], after = margins[1].at[axis];
        if (!sizes_satisfy(call->graph, index_less_equal(index_max(before, after), size)))
            fail_misfit(call->context, "the padding is longer than axis %d: %s", axis,
                        describe_shape(x, "the input"));
        shape.at[axis] = index_add(size, index_add(before, after));
        Index at = index_subtract(index_variable(axis, shape.at[axis]), before);
        at = index_max(at, index_offset(index_scale(at, -1), -1));
        tuple_push(&position,
                   index_min(at, index_subtract(index_offset(index_scale(size, 2), -1), at)));
    }
    return build_view(call->graph, x, shape, position);
}

// Reshapes x to `fine`, reorders its axes, and reshapes it to `shape`.
static Tensor *shuffled(const Call *call, Tensor *x, Shape fine, Integers order, Shape shape) {
    x = build_transpose(call->graph, build_reshape(call->graph, x, fine), order);
    return build_reshape(call->graph, x, shape);
}

static Tensor *depth_and_space(Call *call) {
    Tensor *x = call_input(call, 0);
    require_rank(x, "the input", 4, 4);
    Size block = positive_size(call, "block_size"), area = index_multiply(block, block);
    Size batch = size_of(x, 0), height = size_of(x, 1), width = size_of(x, 2),
         depth = size_of(x, 3);
    Integers order = INTEGERS(0, 1, 3, 2, 4, 5);
    if (call->datum) {
        depth = divide_exactly(call, depth, area, "the number of channels");
        return shuffled(
            call, x, TUPLE(batch, height, width, block, block, depth), order,
            TUPLE(batch, index_multiply(height, block), index_multiply(width, block), depth));
    }
    height = divide_exactly(call, height, block, "the height");
    width = divide_exactly(call, width, block, "the width");
    return shuffled(call, x, TUPLE(batch, height, block, width, block, depth), order,
                    TUPLE(batch, height, width, index_multiply(depth, area)));
}

// The blocks lie on the axes after the first.
static Shape block_shape(const Call *call) {
    Shape blocks = call_shape(call, "block_shape");
    require_rank(call_input(call, 0), "the input", blocks.rank + 1, MAX_RANK);
    if (!shape_is_fixed(blocks) || shape_max_count(blocks) < 1 ||
        shape_max_count(blocks) > INT32_MAX)
        fail(call->context, "block_shape is %s, but must be positive and fixed",
             shape_text(call->context, blocks));
    return blocks;
}

// The new batch runs over the places in a block, and then over the old batch. TFLite Micro pads
// int8 with level 0, and not with the zero point.
static Tensor *space_to_batch(Call *call) {
    Shape blocks = block_shape(call);
    Tuple margins[2];
    read_margins(call, "paddings", 1, blocks.rank, margins);
    Tensor *x = call_input(call, 0);
    x = padded(call, margins,
               x->dtype == DTYPE_INT8 ? build_filled(call->graph, (Shape){0}, x->dtype, 0) : NULL);
    Shape batches = tuple_join(blocks, TUPLE(size_of(x, 0))), shape = x->shape;
    shape.at[0] = shape_count(call->pool, batches);
    for (int k = 0; k < blocks.rank; k++)
        shape.at[1 + k] = divide_exactly(call, shape.at[1 + k], blocks.at[k], "a padded axis");
    Tuple at = shape_variables(shape), place = shape_unflatten(batches, at.at[0]);
    at.at[0] = place.at[blocks.rank];
    for (int k = 0; k < blocks.rank; k++)
        at.at[1 + k] = index_add(index_multiply(at.at[1 + k], blocks.at[k]), place.at[k]);
    return build_view(call->graph, x, shape, at);
}

static Tensor *batch_to_space(Call *call) {
    Tensor *x = call_input(call, 0);
    Shape blocks = block_shape(call), shape = x->shape;
    shape.at[0] = divide_exactly(call, shape.at[0], shape_count(call->pool, blocks), "the batch");
    for (int k = 0; k < blocks.rank; k++)
        shape.at[1 + k] = index_multiply(shape.at[1 + k], blocks.at[k]);
    Tuple at = shape_variables(shape), place = {0}, crops[2];
    for (int k = 0; k < blocks.rank; k++) {
        tuple_push(&place, index_modulo(at.at[1 + k], blocks.at[k]));
        at.at[1 + k] = index_divide(at.at[1 + k], blocks.at[k]);
    }
    tuple_push(&place, at.at[0]);
    at.at[0] = shape_flatten(call->pool, tuple_join(blocks, TUPLE(shape.at[0])), place);
    read_margins(call, "crops", 1, blocks.rank, crops);
    for (int axis = 0; axis < shape.rank; axis++)
        for (int side = 0; side < 2; side++)
            crops[side].at[axis] = index_scale(crops[side].at[axis], -1);
    return build_pad(call->graph, build_view(call->graph, x, shape, at), crops[0], crops[1],
                     PAD_CONSTANT, NULL);
}

static const Operator rows[] = {
    BUILTIN("RESHAPE(x, shape?; new_shape: ints?, " TYPES ", declared_shape: ints?)", reshape),
    BUILTIN("SQUEEZE(x; squeeze_dims: ints?, " TYPES ")", squeeze),
    BUILTIN("EXPAND_DIMS(x, axis; " TYPES ")", expand_dims),
    BUILTIN("TRANSPOSE(x, order; " TYPES ")", transpose),
    BUILTIN("REVERSE_V2(x, axes; " TYPES ")", reverse),
    BUILTIN("TILE(x, counts; " TYPES ")", tile),
    BUILTIN("BROADCAST_TO(x, shape; " TYPES ")", broadcast),
    BUILTIN("CONCATENATION(parts...; axis: int = 0, " FUSED TYPES ")", concatenate),
    BUILTIN("PACK(parts...; values_count: int = 0, axis: int = 0, " TYPES ")", pack),
    BUILTIN("UNPACK(x; num: int = 0, axis: int = 0, " TYPES ") -> parts...", unpack),
    BUILTIN("SPLIT(axis, x; " TYPES ") -> parts...", split_evenly),
    BUILTIN("SPLIT_V(x, sizes, axis; " TYPES ") -> parts...", split),
    BUILTIN("SLICE(x, begin, size; " TYPES ")", slice),
    BUILTIN("STRIDED_SLICE(x, begin, end, strides; begin_mask: int = 0, end_mask: int = 0, "
            "ellipsis_mask: int = 0, new_axis_mask: int = 0, shrink_axis_mask: int = 0, "
            "offset: bool = 0, " TYPES ")",
            strided_slice),
    BUILTIN("PAD(x, paddings, value?; " TYPES ")", pad),
    BUILTIN("PADV2(x, paddings, value?; " TYPES ")", pad),
    BUILTIN("MIRROR_PAD(x, paddings; mode: REFLECT|SYMMETRIC = REFLECT, " TYPES ")", mirror_pad),
    BUILTIN("DEPTH_TO_SPACE(x; block_size: int = 0, " TYPES ")", depth_and_space, true),
    BUILTIN("SPACE_TO_DEPTH(x; block_size: int = 0, " TYPES ")", depth_and_space, false),
    BUILTIN("SPACE_TO_BATCH_ND(x, block_shape, paddings; " TYPES ")", space_to_batch),
    BUILTIN("BATCH_TO_SPACE_ND(x, block_shape, crops; " TYPES ")", batch_to_space),
    // The reader has given each value of a variable a name.
    BUILTIN("READ_VARIABLE(value; " TYPES ")", identity),
    BUILTIN("ASSIGN_VARIABLE(value; " TYPES ")", identity),
};

const Family tflite_movement = FAMILY("Movement", rows);
