// ONNX's Resize and Upsample, one axis at a time. Positions and weights are small tables, which
// fold when the sizes are fixed.
#include <math.h>

#include "base/integer.h"
#include "ir/measure.h"
#include "ops/onnx/common.h"
#include "ops/onnx/interpolation.h"
#include "ops/shared/reduce.h"
#include "stream/stream.h"

// The choices of coordinate_transformation_mode and of nearest_mode.
typedef enum {
    ASYMMETRIC,
    HALF_PIXEL,
    HALF_PIXEL_SYMMETRIC,
    PYTORCH_HALF_PIXEL,
    HALF_PIXEL_FOR_NEAREST,
    ALIGN_CORNERS,
    CROP,
} Mapping;
typedef enum { FLOOR, CEIL, PREFER_FLOOR, PREFER_CEIL } Rounding;

// One axis. Its expressions are float64.
typedef struct {
    int axis;
    Size input, output;
    Expr exact_output; // before it was rounded to a size
    Expr start, end;   // the part to crop, as fractions of the input
} Stretch;

static Expr exact(Expr value) { return expr_cast(value, DTYPE_FLOAT64); }
static Expr plus(Expr value, double amount) { return expr_add(value, expr_like(value, amount)); }
static Expr half_of(Expr value) { return expr_multiply(value, expr_like(value, 0.5)); }

static Mapping mapping_of(const Call *call) {
    return call_choice(call, "coordinate_transformation_mode");
}

// Where an output cell lies in the input.
static Expr source_of(const Call *call, const Stretch *stretch, Index cell) {
    Expr input = exact(stretch->input), output = stretch->exact_output, x = exact(cell);
    Expr last = plus(input, -1), zero = expr_like(x, 0);
    Expr is_single = index_less(stretch->output, graph_size(call->graph, 2));
    Expr centre = expr_divide(expr_multiply(plus(x, 0.5), input), output);
    Expr cornered = expr_divide(expr_multiply(x, last), plus(exact(stretch->output), -1));
    switch (mapping_of(call)) {
    case ASYMMETRIC: return expr_divide(expr_multiply(x, input), output);
    case HALF_PIXEL: return plus(centre, -0.5);
    case HALF_PIXEL_SYMMETRIC: { // with one division, so that the edge of a cell stays exact
        Expr from_middle = expr_subtract(plus(x, 0.5), half_of(exact(stretch->output)));
        return expr_add(expr_divide(expr_multiply(from_middle, input), output), half_of(last));
    }
    case PYTORCH_HALF_PIXEL: return expr_select(is_single, zero, plus(centre, -0.5));
    case HALF_PIXEL_FOR_NEAREST: return centre;
    case ALIGN_CORNERS: return expr_select(is_single, zero, cornered);
    default:
        return expr_add(expr_multiply(stretch->start, last),
                        expr_multiply(expr_subtract(stretch->end, stretch->start),
                                      expr_select(is_single, half_of(last), cornered)));
    }
}

// Before opset 11, growing axes rounded down and shrinking ones rounded up.
static Expr nearest_cell(const Call *call, const Stretch *stretch, Expr source) {
    Expr below = expr_unary(OP_FLOOR, source), above = expr_unary(OP_CEIL, source);
    if (call->opset < 11)
        return expr_select(expr_less(stretch->exact_output, stretch->input), above, below);
    switch ((Rounding)call_choice(call, "nearest_mode")) {
    case FLOOR: return below;
    case CEIL: return above;
    case PREFER_FLOOR: return expr_unary(OP_CEIL, plus(source, -0.5));
    default: return expr_unary(OP_FLOOR, plus(source, 0.5));
    }
}

// How many times each cell is repeated, if that is all that happens; else NULL.
static Size repetitions(const Call *call, const Stretch *stretch) {
    Rounding rounding = call_choice(call, "nearest_mode");
    Mapping mapping = mapping_of(call);
    bool is_centred = mapping >= HALF_PIXEL && mapping <= PYTORCH_HALF_PIXEL;
    if (is_centred ? rounding < PREFER_FLOOR : mapping != ASYMMETRIC || rounding != FLOOR)
        return NULL;
    int64_t times = stretch->output->high / larger(stretch->input->high, 1);
    bool is_whole = times > 0 && stretch->output == index_scale(stretch->input, times) &&
                    stretch->exact_output == exact(stretch->output);
    return is_whole ? graph_size(call->graph, times) : NULL;
}

static Expr load_cell(Tensor *x, Tuple at, const Stretch *stretch, Expr cell) {
    Index position = index_clamp(cell, index_offset(stretch->input, -1));
    return expr_load(x, tuple_with(at, stretch->axis, position));
}

static Tensor *pick_nearest(const Call *call, Tensor *x, const Stretch *stretch) {
    Shape shape = tuple_with(x->shape, stretch->axis, stretch->output);
    Tuple at = shape_variables(shape);
    Index cell = at.at[stretch->axis];
    Size times = repetitions(call, stretch);
    if (times)
        return build_view(call->graph, x, shape,
                          tuple_with(at, stretch->axis, index_divide(cell, times)));
    Expr source = source_of(call, stretch, index_variable(0, stretch->output));
    Tensor *cells = build_map(call->graph, TUPLE(stretch->output),
                              nearest_cell(call, stretch, source), DTYPE_INT64);
    return graph_map(call->graph, shape, load_cell(x, at, stretch, item_of(cells, cell)));
}

// Antialiasing widens the kernel by as much as the axis shrinks.
static Expr kernel_scale(const Call *call, const Stretch *stretch) {
    Expr one = expr_number(call->pool, DTYPE_FLOAT64, 1);
    if (!call_flag(call, "antialias") || stretch->output->high == 0)
        return one;
    return expr_min(expr_divide(stretch->exact_output, exact(stretch->input)), one);
}

// How many cells the kernel covers to either side. No output, if there is one, sees a wider one
// than that of a single cell.
static Size kernel_reach(const Call *call, const Stretch *stretch, Expr scale) {
    Size cells = graph_size(call->graph, call_choice(call, "mode"));
    Expr reach = expr_cast(expr_unary(OP_CEIL, expr_divide(exact(cells), scale)), DTYPE_INT64);
    if (expr_is_constant(reach))
        return reach;
    Size most = index_multiply(index_scale(index_offset(stretch->input, 1), 2), cells);
    return call_position(call, expr_max(expr_min(reach, most), cells), cells->low, most->high);
}

// The cells that each output cell reads, and their weights. Both are [output, taps].
typedef struct {
    Tensor *cells, *weights;
} Taps;

static Taps find_taps(const Call *call, const Stretch *stretch, DType dtype) {
    Graph *graph = call->graph;
    Interpolation mode = call_choice(call, "mode");
    Expr scale = kernel_scale(call, stretch);
    Size reach = kernel_reach(call, stretch, scale);
    Shape shape = TUPLE(stretch->output, index_scale(reach, 2));
    Tuple at = shape_variables(shape);
    Expr source = source_of(call, stretch, at.at[0]);
    Expr cell =
        expr_add(expr_unary(OP_FLOOR, source), index_subtract(index_offset(at.at[1], 1), reach));
    Expr weight = interpolation_weight(mode, call_real(call, "cubic_coeff_a"),
                                       expr_multiply(expr_subtract(cell, source), scale));
    if (call_flag(call, "exclude_outside"))
        weight = expr_multiply(weight, expr_and(expr_less_equal(expr_like(cell, 0), cell),
                                                expr_less(cell, stretch->input)));
    if (call_flag(call, "exclude_outside") || !expr_equals(scale, 1)) {
        Tensor *sums =
            build_reduce_term(graph, COMBINE_SUM, shape, weight, axis_bit(1), weight->dtype);
        Expr sum = item_of(sums, at.at[0]);
        weight = expr_divide(weight, expr_select(sum, sum, expr_like(sum, 1)));
    }
    return (Taps){build_map(graph, shape, cell, DTYPE_INT64),
                  build_map(graph, shape, weight, dtype)};
}

static Expr weighted_cell(Tensor *x, Tuple at, const Stretch *stretch, Taps taps, Index tap) {
    Tuple entry = TUPLE(at.at[stretch->axis], tap);
    return expr_multiply(load_cell(x, at, stretch, expr_load(taps.cells, entry)),
                         expr_load(taps.weights, entry));
}

// A stream must see which cells are read. Where each becomes `times`, they are an index, and the
// weights repeat. NULL for any other stretch.
static Tensor *interpolate_evenly(const Call *call, Tensor *x, const Stretch *stretch) {
    Graph *graph = call->graph;
    int64_t times = stretch->output->high / larger(stretch->input->high, 1);
    if (times < 2 || stretch->output != index_scale(stretch->input, times) ||
        mapping_of(call) > PYTORCH_HALF_PIXEL || call_flag(call, "exclude_outside"))
        return NULL;
    Size period = graph_size(graph, times);
    Stretch one = {0, graph_size(graph, 1), period, .exact_output = exact(period)};
    Tensor *weights = find_taps(call, &one, dtype_computed(dtype_fractional(x->dtype))).weights;
    Shape shape = tuple_with(x->shape, stretch->axis, stretch->output);
    Tuple at = shape_variables(shape);
    Index cell = at.at[stretch->axis];
    Index below = index_divide(index_offset(cell, mapping_of(call) ? -(times / 2) : 0), period);
    Expr sum = expr_number(call->pool, weights->dtype, 0);
    for (int64_t tap = 0, taps = size_of(weights, 1)->high; tap < taps; tap++) {
        Expr weight = expr_load(weights, TUPLE(index_modulo(cell, period), graph_size(graph, tap)));
        Expr value = load_cell(x, at, stretch, index_offset(below, tap + 1 - taps / 2));
        sum = expr_add(sum, expr_multiply(value, weight));
    }
    return graph_map(graph, shape, sum);
}

static Tensor *interpolate(const Call *call, Tensor *x, const Stretch *stretch) {
    Tensor *even =
        is_streamed_size(call->graph, stretch->input) ? interpolate_evenly(call, x, stretch) : NULL;
    if (even)
        return even;
    enum { FEW_TAPS = 4 }; // these are written out, so that the nest is a map
    DType dtype = dtype_computed(dtype_fractional(x->dtype));
    Taps taps = find_taps(call, stretch, dtype);
    Size count = size_of(taps.cells, 1);
    Nest nest = nest_over(call->pool, tuple_with(x->shape, stretch->axis, stretch->output));
    if (count->high > FEW_TAPS || !expr_is_constant(count)) {
        Index tap = nest_add_axis(&nest, count);
        nest_reduce(&nest, COMBINE_SUM, weighted_cell(x, nest.store, stretch, taps, tap));
    } else {
        nest.body = expr_number(call->pool, dtype, 0);
        for (int tap = 0; tap < count->high; tap++)
            nest.body = expr_add(nest.body, weighted_cell(x, nest.store, stretch, taps,
                                                          graph_size(call->graph, tap)));
    }
    return graph_add(call->graph, &nest, dtype);
}

// Like ONNX's shape inference, this multiplies the size in float32.
static void stretch_by(const Call *call, Stretch *stretch, Expr scale) {
    Expr length = expr_multiply(real_of(stretch->input), expr_cast(scale, DTYPE_FLOAT32));
    bool is_huge =
        expr_is_constant(scale) &&
        exact(scale)->value.real * (double)stretch->input->high > (double)MAX_TENSOR_ELEMENTS;
    if (!sizes_satisfy(call->graph, expr_less(expr_like(scale, 0), scale)) || is_huge)
        fail(call->context, "a scale is %g; it must be positive, and give a possible size",
             exact(scale)->value.real);
    double times = expr_is_constant(scale) ? exact(scale)->value.real : 0.5;
    if (times == floor(times)) {
        stretch->output = index_scale(stretch->input, (int64_t)times);
        stretch->exact_output = exact(stretch->output);
        return;
    }
    stretch->output = call_size(call, length);
    stretch->exact_output = expr_multiply(exact(stretch->input), exact(scale));
}

static void keep_aspect_ratio(const Call *call, Stretch *stretches, ExprList limits, Op choose) {
    Expr scale = NULL;
    FOR_EACH (limit, limits) {
        Expr own = expr_divide(exact(call_whole(call, limit)), exact(stretches[limit_at].input));
        scale = scale ? expr_binary(choose, scale, own) : own;
    }
    for (int k = 0; k < limits.count; k++) {
        stretches[k].exact_output = expr_multiply(scale, exact(stretches[k].input));
        stretches[k].output = call_size(call, plus(stretches[k].exact_output, 0.5));
    }
}

static void stretch_to(const Call *call, Stretch *stretch, Expr size) {
    Size zero = graph_size(call->graph, 0);
    stretch->output = call_size(call, size);
    stretch->exact_output = exact(stretch->output);
    if (stretch->output != stretch->input &&
        !sizes_satisfy(call->graph, expr_or(index_less(zero, stretch->input),
                                            index_less_equal(stretch->output, zero))))
        fail(call->context, "an empty axis cannot grow");
}

static void set_outputs(const Call *call, Stretch *stretches, int count) {
    enum { STRETCH, NOT_LARGER, NOT_SMALLER };
    ExprList scales = call_list(call, "scales"), sizes = call_list(call, "sizes");
    if ((scales.count > 0) == (sizes.count > 0))
        fail(call->context, "it needs either scales or sizes, and not both");
    require_count(call, sizes.count ? "sizes" : "scales", sizes.count + scales.count, count);
    int policy = call_choice(call, "keep_aspect_ratio_policy");
    FOR_EACH (scale, scales)
        stretch_by(call, &stretches[scale_at], graph_in_sizes(call->graph, scale));
    if (policy != STRETCH)
        keep_aspect_ratio(call, stretches, sizes, policy == NOT_SMALLER ? OP_MAX : OP_MIN);
    else
        FOR_EACH (size, sizes)
            stretch_to(call, &stretches[size_at], size);
}

static void set_crops(const Call *call, Stretch *stretches, int count) {
    Tensor *region = input_unless_empty(call, 1);
    if (!region)
        fail(call->context, "tf_crop_and_resize needs a roi");
    require_shape(call->graph, region, "roi", TUPLE(graph_size(call->graph, INT64_C(2) * count)));
    for (int k = 0; k < count; k++) {
        stretches[k].start = exact(item_of(region, graph_size(call->graph, k)));
        stretches[k].end = exact(item_of(region, graph_size(call->graph, count + k)));
    }
}

static Expr is_outside(const Call *call, const Stretch *stretch, Tuple at) {
    Expr source = source_of(call, stretch, at.at[stretch->axis]);
    return expr_or(expr_less(source, expr_like(source, 0)),
                   expr_less(index_offset(stretch->input, -1), source));
}

static Tensor *resize(Call *call) {
    Tensor *x = call_input(call, 0), *y = x;
    Integers axes = listed_axes(call, "axes", rank_of(x));
    Stretch *stretches = NEW(call->context, Stretch, axes.count);
    for (int k = 0; k < axes.count; k++)
        stretches[k] = (Stretch){.axis = (int)axes.at[k], .input = x->shape.at[axes.at[k]]};
    set_outputs(call, stretches, axes.count);
    bool crops = mapping_of(call) == CROP;
    if (crops)
        set_crops(call, stretches, axes.count);
    bool is_nearest = call_choice(call, "mode") == INTERPOLATE_NEAREST;
    // Work along the last axis is the slowest, so it comes where the tensor is smallest: axes
    // shrink from the first to the last, and then grow from the last to the first.
    for (int turn = 0; turn < 2 * axes.count; turn++) {
        const Stretch *stretch = &stretches[turn < axes.count ? turn : 2 * axes.count - 1 - turn];
        bool shrinks = stretch->output->high < stretch->input->high && !is_nearest;
        if (shrinks == (turn < axes.count) &&
            (crops || stretch->exact_output != exact(stretch->input)))
            y = (is_nearest ? pick_nearest : interpolate)(call, y, stretch);
    }
    Expr value = y->dtype == x->dtype ? element_of(y) : interpolated_as(element_of(y), x->dtype);
    for (int k = 0; crops && k < axes.count; k++)
        value = expr_select(is_outside(call, &stretches[k], shape_variables(y->shape)),
                            call_scalar(call, "extrapolation_value", x->dtype), value);
    return graph_map(call->graph, y->shape, value);
}

#define OLD_MODE "mode: nearest|linear = nearest"

static const Operator rows[] = {
    ROW(7, "Upsample(X; scales: reals, " OLD_MODE ")", resize),
    ROW(9, "Upsample(X, scales; " OLD_MODE ")", resize),
    ROW(10, "Resize(X, scales; " OLD_MODE ")", resize),
    ROW(11,
        "Resize(X, roi?, scales?, sizes?; mode: nearest|linear|cubic = nearest, axes: ints?, "
        "coordinate_transformation_mode: asymmetric|half_pixel|half_pixel_symmetric|"
        "pytorch_half_pixel|tf_half_pixel_for_nn|align_corners|tf_crop_and_resize = half_pixel, "
        "nearest_mode: floor|ceil|round_prefer_floor|round_prefer_ceil = round_prefer_floor, "
        "keep_aspect_ratio_policy: stretch|not_larger|not_smaller = stretch, "
        "antialias: int = 0, cubic_coeff_a: real = -0.75, exclude_outside: int = 0, "
        "extrapolation_value: real = 0)",
        resize),
};

const Family onnx_resize = FAMILY("Resizing", rows);
