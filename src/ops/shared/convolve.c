// Convolution and pooling.
#include "ops/shared/convolve.h"

#include <inttypes.h>

#include "ir/print.h"
#include "ops/shared/elementwise.h"
#include "shape/broadcast.h"

static Shape spatial(Shape shape) { return tuple_slice(shape, 2, shape.rank); }

WindowOptions call_window_options(const Call *call) {
    return (WindowOptions){.strides = call_integers(call, "strides"),
                           .dilations = call_integers(call, "dilations"),
                           .pads = call_integers(call, "pads"),
                           .padding = (Padding)call_choice(call, "auto_pad"),
                           .ceil_mode = call_flag(call, "ceil_mode"),
                           .output_padding = call_integers(call, "output_padding"),
                           .output_shape = call_integers(call, "output_shape")};
}

Window call_pool_window(const Call *call, const Tensor *x) {
    require_rank(x, "the input", 3, MAX_RANK);
    WindowOptions options = call_window_options(call);
    return window_over(call->graph, spatial(x->shape), call_sizes(call, "kernel_shape"), &options);
}

void call_check_kernel(const Call *call, const Tensor *w) {
    Shape kernel = call_sizes(call, "kernel_shape");
    if (kernel.rank && !shapes_match(call->graph, kernel, spatial(w->shape)))
        fail_misfit(call->context, "kernel_shape is %s, but %s", shape_text(call->context, kernel),
                    describe_shape(w, "the weight"));
}

// Checks the operands, and returns the part of the weight's first axis that one group has.
static Size group_share(Graph *graph, const Tensor *x, const Tensor *w, int64_t groups) {
    require_rank(x, "the input", 3, MAX_RANK);
    if (x->shape.rank != w->shape.rank)
        fail_shapes("the input and the weight differ in rank", x, w);
    Size share = groups < 1 ? NULL : index_divide(w->shape.at[0], graph_size(graph, groups));
    if (!share || !size_match(graph, index_scale(share, groups), w->shape.at[0]))
        fail_misfit(graph->context,
                    "group is %" PRId64 ", but must be positive and divide the first size: %s",
                    groups, describe_shape(w, "the weight"));
    return share;
}

static void match_channels(Graph *graph, const Tensor *x, const Tensor *w, Size channels) {
    if (!size_match(graph, x->shape.at[1], channels))
        fail_shapes(format_string(graph->context, "the weight is for %s input channels",
                                  expr_text(channels)),
                    x, w);
}

// The input channel that output channel `output` reads as its `own`th.
static Index grouped_channel(Index output, Index own, Size outputs_each, Size inputs_each) {
    return index_add(index_multiply(index_divide(output, outputs_each), inputs_each), own);
}

// A narrow float is rounded only once the bias is in.
static Tensor *add_bias(Graph *graph, Tensor *sums, Tensor *bias, DType dtype) {
    if (bias) {
        require_shape(graph, bias, "the bias", TUPLE(sums->shape.at[1]));
        dtype = dtype_common(dtype, bias->dtype);
        sums =
            build_axiswise(graph, OP_ADD, build_cast(graph, sums, dtype_computed(dtype)), bias, 1);
    }
    return build_cast(graph, sums, dtype);
}

Tensor *build_conv(Graph *graph, Tensor *x, Tensor *w, Tensor *bias, int64_t groups,
                   const WindowOptions *options) {
    Size outputs_each = group_share(graph, x, w, groups), inputs_each = w->shape.at[1];
    match_channels(graph, x, w, index_scale(inputs_each, groups));
    Window window = window_over(graph, spatial(x->shape), spatial(w->shape), options);
    Nest nest =
        nest_over(graph->pool, tuple_join(TUPLE(x->shape.at[0], w->shape.at[0]), window.output));
    Index output = nest.store.at[1], own = nest_add_axis(&nest, inputs_each);
    Tuple taps = nest_add_axes(&nest, window.kernel);
    Tuple cell = window_position(&window, spatial(nest.store), taps);
    nest_require(&nest, position_within(graph->pool, cell, window.input));
    Index channel = groups == 1 ? own : grouped_channel(output, own, outputs_each, inputs_each);
    Expr input = expr_load(x, tuple_join(TUPLE(nest.store.at[0], channel), cell));
    Expr weight = expr_load(w, tuple_join(TUPLE(output, own), taps));
    nest_reduce(&nest, COMBINE_SUM, expr_multiply(input, weight));
    return add_bias(graph, graph_add(graph, &nest, nest.body->dtype), bias,
                    dtype_common(x->dtype, w->dtype));
}

Tensor *build_conv_transpose(Graph *graph, Tensor *x, Tensor *w, Tensor *bias, int64_t groups,
                             const WindowOptions *options) {
    Size inputs_each = group_share(graph, x, w, groups), outputs_each = w->shape.at[1];
    match_channels(graph, x, w, w->shape.at[0]);
    Window window = window_transposed(graph, spatial(x->shape), spatial(w->shape), options);
    Shape front = TUPLE(x->shape.at[0], index_scale(outputs_each, groups));
    Nest nest = nest_over(graph->pool, tuple_join(front, window.input));
    Tuple source = nest.store;
    Index output = source.at[1], own = nest_add_axis(&nest, inputs_each);
    Tuple taps = nest_add_axes(&nest, window.kernel);
    Tuple cell = window_position(&window, spatial(source), taps);
    nest_require(&nest, position_within(graph->pool, cell, window.output));
    Index channel = groups == 1 ? own : grouped_channel(output, own, outputs_each, inputs_each);
    Expr input = expr_load(x, tuple_with(source, 1, channel));
    Expr weight =
        expr_load(w, tuple_join(TUPLE(channel, index_modulo(output, outputs_each)), taps));
    nest.body = expr_multiply(input, weight);
    nest.combine = COMBINE_SUM;
    nest.store = tuple_join(tuple_slice(source, 0, 2), cell);
    nest.base = build_filled(graph, tuple_join(front, window.output), nest.body->dtype, 0);
    return add_bias(graph, graph_add(graph, &nest, nest.body->dtype), bias,
                    dtype_common(x->dtype, w->dtype));
}

Nest pooling_over(Graph *graph, const Tensor *x, const Window *window, Tuple *position) {
    Nest nest = nest_over(graph->pool, tuple_join(tuple_slice(x->shape, 0, 2), window->output));
    Tuple cell = window_position(window, spatial(nest.store), nest_add_axes(&nest, window->kernel));
    nest_require(&nest, position_within(graph->pool, cell, window->input));
    *position = tuple_join(tuple_slice(nest.store, 0, 2), cell);
    return nest;
}

static Nest pooling_of(Graph *graph, Combine combine, Tensor *x, const Window *window) {
    Tuple position;
    Nest nest = pooling_over(graph, x, window, &position);
    nest_reduce(&nest, combine, expr_load(x, position));
    return nest;
}

Tensor *build_pool(Graph *graph, Combine combine, Tensor *x, const Window *window) {
    Nest nest = pooling_of(graph, combine, x, window);
    nest.ties = TIES_FIRST_TAKES_ALL; // flat parts of an image tie all the time
    return graph_add(graph, &nest, x->dtype);
}

Tensor *count_taps(Graph *graph, Window window, bool count_padding, DType dtype) {
    for (int axis = 0; count_padding && axis < window.input.rank; axis++) {
        Size padding = index_add(window.begins.at[axis], window.ends.at[axis]);
        window.input.at[axis] = index_add(window.input.at[axis], padding);
        window.begins.at[axis] = graph_size(graph, 0);
    }
    Nest nest = nest_over(graph->pool, window.output);
    Tuple cell = window_position(&window, nest.store, nest_add_axes(&nest, window.kernel));
    nest_require(&nest, position_within(graph->pool, cell, window.input));
    if (expr_equals(nest.guard, 1))
        return build_map(graph, (Shape){0}, shape_count(graph->pool, window.kernel), dtype);
    nest_reduce(&nest, COMBINE_SUM, expr_number(graph->pool, dtype, 1));
    return graph_add(graph, &nest, dtype);
}

Tensor *build_average_pool(Graph *graph, Tensor *x, const Window *window, bool count_padding) {
    x = build_cast(graph, x, dtype_fractional(x->dtype));
    Nest nest = pooling_of(graph, COMBINE_SUM, x, window);
    Tensor *counts = count_taps(graph, *window, count_padding, nest.body->dtype);
    nest.finish = expr_divide(nest.finish, broadcast_load(counts, nest.store));
    return graph_add(graph, &nest, x->dtype);
}
