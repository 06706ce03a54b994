// ONNX's operators on sliding windows.
#include "ops/onnx/common.h"
#include "ops/shared/convolve.h"
#include "ops/shared/indexing.h"
#include "ops/shared/normalize.h"
#include "ops/shared/reduce.h"

static Tensor *convolution(Call *call) {
    Tensor *x = call_input(call, 0), *w = call_input(call, 1);
    require_same_dtype(x, w);
    call_check_kernel(call, w);
    WindowOptions options = call_window_options(call);
    return (call->datum ? build_conv_transpose : build_conv)(call->graph, x, w, call_input(call, 2),
                                                             call_integer(call, "group"), &options);
}

static Tuple reverse_spatial(Tuple tuple) {
    Tuple reversed = tuple;
    for (int axis = 2; axis < tuple.rank; axis++)
        reversed.at[axis] = tuple.at[tuple.rank + 1 - axis];
    return reversed;
}

// The offset in x of the first cell that holds each window's maximum.
static Tensor *offsets_of_maxima(const Call *call, const Window *window, Tensor *maxima) {
    Tensor *x = call_input(call, 0);
    Tuple position;
    Nest nest = pooling_over(call->graph, x, window, &position);
    Expr value = expr_load(x, position);
    Expr wins = expr_or(expr_equal(value, element_of(maxima)), expr_not(expr_equal(value, value)));
    Size count = shape_count(call->pool, x->shape);
    nest_reduce(&nest, COMBINE_MIN,
                expr_select(wins, shape_flatten(call->pool, x->shape, position), count));
    Tensor *offsets = graph_add(call->graph, &nest, DTYPE_INT64);
    if (!call_flag(call, "storage_order"))
        return offsets;
    position = shape_unflatten(x->shape, index_clamp(element_of(offsets), index_offset(count, -1)));
    return graph_map(
        call->graph, offsets->shape,
        shape_flatten(call->pool, reverse_spatial(x->shape), reverse_spatial(position)));
}

static Tensor *max_pool(Call *call) {
    Window window = call_pool_window(call, call_input(call, 0));
    Tensor *maxima = build_pool(call->graph, COMBINE_MAX, call_input(call, 0), &window);
    if (call_wants(call, 1))
        call_set_output(call, 1, offsets_of_maxima(call, &window, maxima));
    return maxima;
}

static Tensor *average_pool(Call *call) {
    Window window = call_pool_window(call, call_input(call, 0));
    return build_average_pool(call->graph, call_input(call, 0), &window,
                              call_flag(call, "count_include_pad"));
}

static Axes spatial_axes(const Call *call) {
    require_rank(call_input(call, 0), "X", 2, MAX_RANK);
    return axes_between(2, rank_of(call_input(call, 0)));
}

static Tensor *global_max_pool(Call *call) {
    return build_reduce(call->graph, COMBINE_MAX, call_input(call, 0), spatial_axes(call), true);
}

static Tensor *global_average_pool(Call *call) {
    return build_mean(call->graph, call_input(call, 0), spatial_axes(call), true);
}

static Tensor *global_norm_pool(Call *call) {
    Tensor *x = call_input(call, 0);
    require_float(x, "X");
    Tensor *norms =
        build_norm(call->graph, x, spatial_axes(call), (double)positive_size(call, "p")->low);
    return build_unsqueeze(call->graph, build_cast(call->graph, norms, x->dtype),
                           spatial_axes(call));
}

static Tensor *norm_pool(Call *call) {
    Graph *graph = call->graph;
    Tensor *x = call_input(call, 0);
    require_float(x, "X");
    double power = (double)positive_size(call, "p")->low;
    Expr magnitude = expr_unary(OP_ABS, element_of(x));
    Tensor *terms =
        graph_map(graph, x->shape, expr_binary(OP_POWER, magnitude, expr_like(magnitude, power)));
    Window window = call_pool_window(call, x);
    Tensor *sums = build_pool(graph, COMBINE_SUM, terms, &window);
    return build_cast(graph, build_with_number(graph, OP_POWER, sums, 1 / power), x->dtype);
}

static Shape unpooled_shape(const Call *call, const Tensor *x) {
    Shape kernel = call_shape(call, "kernel_shape");
    require_count(call, "kernel_shape", kernel.rank, rank_of(x) - 2);
    if (call_has(call, "output_shape")) {
        Shape shape = call_shape(call, "output_shape");
        require_count(call, "output_shape", shape.rank, rank_of(x));
        return shape;
    }
    WindowOptions options = call_window_options(call);
    Window window =
        window_transposed(call->graph, tuple_slice(x->shape, 2, rank_of(x)), kernel, &options);
    return tuple_join(tuple_slice(x->shape, 0, 2), window.output);
}

static Tensor *max_unpool(Call *call) {
    Graph *graph = call->graph;
    Tensor *x = call_input(call, 0), *offsets = call_input(call, 1);
    require_rank(x, "X", 3, MAX_RANK);
    require_shape(graph, offsets, "I", x->shape);
    Shape shape = unpooled_shape(call, x);
    Tensor *zeros = build_filled(graph, TUPLE(shape_count(call->pool, shape)), x->dtype, 0);
    return build_reshape(
        graph, build_scatter(graph, zeros, offsets, x, 0, COMBINE_ASSIGN, INDEXING_STRICT), shape);
}

static Tensor *columns_to_image(Call *call) {
    Graph *graph = call->graph;
    Tensor *x = call_input(call, 0);
    require_rank(x, "input", 3, 3);
    Shape image = call_shape(call, "image_shape"), block = call_shape(call, "block_shape");
    require_count(call, "block_shape", block.rank, image.rank);
    require_rank_limit(call->context, 2 + 2 * image.rank);
    WindowOptions options = call_window_options(call);
    Window window = window_over(graph, image, block, &options);
    Shape planes = TUPLE(size_of(x, 0), divide_exactly(call, size_of(x, 1),
                                                       shape_count(call->pool, block), "axis 1"));
    Tensor *columns = build_reshape(graph, x, tuple_join(tuple_join(planes, block), window.output));
    Nest nest = nest_over(call->pool, columns->shape);
    Tuple at = nest.store;
    Tuple pixel = window_position(&window, tuple_slice(at, 2 + block.rank, at.rank),
                                  tuple_slice(at, 2, 2 + block.rank));
    nest_require(&nest, position_within(call->pool, pixel, image));
    nest.base = build_filled(graph, tuple_join(planes, image), x->dtype, 0);
    nest.store = tuple_join(tuple_slice(at, 0, 2), pixel);
    nest.combine = COMBINE_SUM;
    nest.body = element_of(columns);
    return graph_add(graph, &nest, x->dtype);
}

#define POOL_ATTRIBUTES "kernel_shape: ints, ceil_mode: bool = 0, " WINDOW_ATTRIBUTES

static const Operator rows[] = {
    ROW(1, "Conv(X, W, B?; " CONV_ATTRIBUTES ")", convolution, false),
    ROW(1,
        "ConvTranspose(X, W, B?; output_padding: ints?, output_shape: ints?, " CONV_ATTRIBUTES ")",
        convolution, true),
    ROW(1, "MaxPool(X; storage_order: bool = 0, " POOL_ATTRIBUTES ") -> Y, Indices?", max_pool),
    ROW(1, "AveragePool(X; count_include_pad: int = 0, " POOL_ATTRIBUTES ")", average_pool),
    ROW(2, "LpPool(X; p: int = 2, " POOL_ATTRIBUTES ")", norm_pool),
    ROW(1, "GlobalMaxPool(X)", global_max_pool),
    ROW(1, "GlobalAveragePool(X)", global_average_pool),
    ROW(2, "GlobalLpPool(X; p: int = 2)", global_norm_pool),
    ROW(9, "MaxUnpool(X, I, output_shape?; kernel_shape: ints, strides: ints?, pads: ints?)",
        max_unpool),
    ROW(18,
        "Col2Im(input, image_shape, block_shape; strides: ints?, dilations: ints?, pads: ints?)",
        columns_to_image),
};

const Family onnx_convolution = FAMILY("Convolution and pooling", rows);
