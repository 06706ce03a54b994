// TFLite's products, convolutions and pools. Their tensors have the channels last.
#include <math.h>

#include "ir/fold.h"
#include "ir/rescale.h"
#include "ops/shared/contract.h"
#include "ops/shared/convolve.h"
#include "ops/tflite/fixed_point.h"

// A sum of products, of floats or of levels.
typedef struct {
    Tensor *x, *w, *bias;
    int x_position;
    bool are_levels;
} Product;

// Levels of 16 bits are summed in 64, unless the bias has 32. TRANSPOSE_CONV makes no exception.
static void centre_factors(const Call *call, Product *product) {
    DType bias = product->bias ? product->bias->dtype : call_dtype(call, "quantized_bias_type");
    bool is_narrow =
        dtype_info(product->x->dtype)->bits <= 8 || (bias == DTYPE_INT32 && !product->x_position);
    DType dtype = is_narrow ? DTYPE_INT32 : DTYPE_INT64;
    int w_zero = call_has(call, "channel_scales") ? 0 : input_encoding(call, 1).zero;
    product->x = build_factor(call->graph, product->x,
                              input_encoding(call, product->x_position).zero, dtype);
    product->w = build_factor(call->graph, product->w, w_zero, dtype);
}

// With levels, its factors are centred.
static Product product_of(const Call *call, int x_position, int bias_position) {
    Product product = {call_input(call, x_position), call_input(call, 1),
                       call_input(call, bias_position), x_position, is_quantized(call, x_position)};
    if (!product.are_levels) {
        require_same_dtype(product.x, product.w);
        return product;
    }
    require_integer(product.w, "the weights");
    if (product.bias)
        require_integer(product.bias, "the bias");
    centre_factors(call, &product);
    return product;
}

static Expr rescale_channels(const Call *call, Encoding x, Expr sum, Shape shape) {
    Tensor *scales = call_tensor(call, "channel_scales");
    require_float(scales, "the weights' scales");
    require_shape(call->graph, scales, "the weights' scales", TUPLE(shape.at[shape.rank - 1]));
    int64_t count = shape_max_count(scales->shape);
    FixedScale *ratios = NEW(call->context, FixedScale, count);
    double y_scale = output_encoding(call).scale, least = INFINITY;
    for (int64_t k = 0; k < count; k++) {
        double scale = scalar_read(scales->data, scales->dtype, k).real;
        double ratio = x.scale * scale / y_scale;
        if (ratio < 0 || !isfinite(ratio))
            fail(call->context, "the weights have a scale of %g, which is out of range", scale);
        ratios[k] = fixed_scale(ratio);
        least = fmin(least, ratio);
    }
    if (saturates_all(sum, least))
        return rescaled(sum, least);
    return expr_rescale_by(sum, ratios, count, shape_variables(shape).at[shape.rank - 1]);
}

// Adds the bias along the last axis, and brings the sums to the output.
static Tensor *finish(const Call *call, const Product *product, Tensor *sums) {
    Graph *graph = call->graph;
    sums = build_axiswise(graph, OP_ADD, sums, product->bias, rank_of(sums) - 1);
    Expr sum = element_of(sums);
    if (!product->are_levels)
        return build_map(graph, sums->shape, activated(call, sum), sums->dtype);
    Encoding x = input_encoding(call, product->x_position), y = output_encoding(call);
    if (call_has(call, "channel_scales"))
        sum = rescale_channels(call, x, sum, sums->shape);
    else
        sum = rescaled(sum, x.scale * input_encoding(call, 1).scale / y.scale);
    return graph_map(graph, sums->shape, output_level(call, sum));
}

static Tensor *fully_connected(Call *call) {
    Product product = product_of(call, 0, 2);
    require_rank(product.x, "the input", 1, MAX_RANK);
    require_rank(product.w, "the weights", 2, 2);
    if (call_choice(call, "weights_format"))
        fail(call->context, "shuffled weights are not supported");
    Size depth = size_of(product.w, 1);
    if (!call_flag(call, "keep_num_dims")) {
        Size count = shape_count(call->pool, product.x->shape);
        Size rows = divide_exactly(call, count, depth, "the size of the input");
        product.x = build_reshape(call->graph, product.x, TUPLE(rows, depth));
    }
    if (product.bias && rank_of(product.bias) > 1)
        product.bias = build_reshape(call->graph, product.bias, TUPLE(size_of(product.w, 0)));
    Tensor *sums = build_matmul(call->graph, product.x, product.w, false, true);
    return finish(call, &product, sums);
}

static Tensor *batch_matmul(Call *call) {
    Product product = product_of(call, 0, 2);
    require_rank(product.x, "the first input", 2, MAX_RANK);
    require_rank(product.w, "the second input", 2, MAX_RANK);
    Tensor *sums = build_matmul(call->graph, product.x, product.w, call_flag(call, "adj_x"),
                                call_flag(call, "adj_y"));
    return finish(call, &product, sums);
}

// The values of three attributes, or of the last two, for the depth, the height and the width.
static Integers spatial_option(const Call *call, int count, const char *const names[3]) {
    int64_t *values = NEW(call->context, int64_t, count);
    for (int k = 0; k < count; k++)
        values[k] = call_integer(call, names[3 - count + k]);
    return (Integers){count, values};
}

static WindowOptions window_options(const Call *call, int count, bool is_dilated) {
    static const char *const strides[] = {"stride_d", "stride_h", "stride_w"};
    static const char *const dilations[] = {"dilation_d_factor", "dilation_h_factor",
                                            "dilation_w_factor"};
    return (WindowOptions){
        .strides = spatial_option(call, count, strides),
        .dilations = is_dilated ? spatial_option(call, count, dilations) : (Integers){0},
        .padding = call_choice(call, "padding") ? PADDING_VALID : PADDING_SAME_UPPER};
}

static Tensor *channels_first(const Call *call, Tensor *x) {
    return build_move_axis(call->graph, x, rank_of(x) - 1, 1);
}

static Tensor *channels_last(const Call *call, Tensor *x) {
    return build_move_axis(call->graph, x, 1, rank_of(x) - 1);
}

enum { CONV_PLAIN, CONV_DEPTHWISE, CONV_VOLUME };

// The weights are [out, height, width, in], [1, height, width, out] or [depth, ..., in, out].
static Tensor *convolution(Call *call) {
    const Integers orders[] = {INTEGERS(0, 3, 1, 2), INTEGERS(3, 0, 1, 2), INTEGERS(4, 3, 0, 1, 2)};
    Product product = product_of(call, 0, 2);
    int rank = orders[call->datum].count;
    require_rank(product.x, "the input", rank, rank);
    require_rank(product.w, "the weights", rank, rank);
    product.w = build_transpose(call->graph, product.w, orders[call->datum]);
    Size groups = divide_exactly(call, size_of(product.x, -1), size_of(product.w, 1),
                                 "the number of channels");
    WindowOptions options = window_options(call, rank - 2, true);
    Tensor *sums = build_conv(call->graph, channels_first(call, product.x), product.w, NULL,
                              fixed_size(call, groups, "the number of channels"), &options);
    return finish(call, &product, channels_last(call, sums));
}

// The padding is that of a convolution from the output to the input. Where the output's shape comes
// from data, the one that the file declares holds, as in TFLite Micro.
static Integers transposed_pads(const Call *call, const Product *product, WindowOptions *options) {
    bool is_known = fold_elements(call_input(call, 0));
    Shape wanted = call_shape(call, is_known ? "output_shape" : "declared_shape");
    require_count(call, "output_shape", wanted.rank, 4);
    Window window = window_over(call->graph, tuple_slice(wanted, 1, 3),
                                tuple_slice(product->w->shape, 1, 3), options);
    int64_t *pads = NEW(call->context, int64_t, 4);
    for (int axis = 0; axis < 2; axis++) {
        Index last = index_multiply(index_offset(size_of(product->x, 1 + axis), -1),
                                    window.strides.at[axis]);
        Index excess = index_subtract(index_add(last, window.kernel.at[axis]), wanted.at[1 + axis]);
        pads[axis] = fixed_size(call, window.begins.at[axis], "the padding");
        pads[2 + axis] = fixed_size(call, excess, "the padding") - pads[axis];
    }
    return (Integers){4, pads};
}

static Tensor *transposed_convolution(Call *call) {
    Product product = product_of(call, 2, 3);
    require_rank(product.x, "the input", 4, 4);
    require_rank(product.w, "the weights", 4, 4);
    WindowOptions options = window_options(call, 2, false);
    options.pads = transposed_pads(call, &product, &options);
    options.padding = PADDING_EXPLICIT;
    Tensor *sums =
        build_conv_transpose(call->graph, channels_first(call, product.x),
                             build_move_axis(call->graph, product.w, 3, 0), NULL, 1, &options);
    return finish(call, &product, channels_last(call, sums));
}

// Levels are averaged as they are, to the nearest with ties away from level 0.
static Tensor *average_levels(Graph *graph, Tensor *x, const Window *window) {
    Tuple position;
    Nest nest = pooling_over(graph, x, window, &position);
    nest_reduce(&nest, COMBINE_SUM, expr_cast(expr_load(x, position), DTYPE_INT32));
    Expr count = broadcast_load(count_taps(graph, *window, false, DTYPE_INT32), nest.store);
    Expr sum = nest.finish, half = shifted_right(count, 1);
    sum = expr_select(is_below(sum, 0), expr_subtract(sum, half), expr_add(sum, half));
    nest.finish = expr_divide(sum, count);
    return graph_add(graph, &nest, x->dtype);
}

enum { POOL_MAXIMUM, POOL_AVERAGE, POOL_NORM };

static Tensor *pool(Call *call) {
    Graph *graph = call->graph;
    require_levels_within(call, call->datum == POOL_NORM ? 0 : 16);
    require_rank(call_input(call, 0), "the input", 4, 4);
    Tensor *x = channels_first(call, call_input(call, 0));
    WindowOptions options = window_options(call, 2, false);
    Shape kernel = TUPLE(positive_size(call, "filter_height"), positive_size(call, "filter_width"));
    Window window = window_over(graph, tuple_slice(x->shape, 2, 4), kernel, &options);
    if (call->datum == POOL_MAXIMUM)
        x = build_pool(graph, COMBINE_MAX, x, &window);
    else if (call->datum == POOL_NORM)
        x = build_unary(
            graph, OP_SQRT,
            build_average_pool(graph, build_binary(graph, OP_MULTIPLY, x, x), &window, false));
    else
        x = is_quantized(call, 0) ? average_levels(graph, x, &window)
                                  : build_average_pool(graph, x, &window, false);
    x = channels_last(call, x);
    if (!call_choice(call, "fused_activation_function"))
        return x;
    Expr y = element_of(x);
    return build_map(graph, x->shape,
                     is_quantized(call, 0) ? activated_level(call, y) : activated(call, y),
                     x->dtype);
}

#define PADDING "padding: SAME|VALID = SAME, "
#define STRIDES "stride_w: int = 0, stride_h: int = 0, "
#define DILATIONS "dilation_w_factor: int = 1, dilation_h_factor: int = 1, "
#define BIAS_TYPE "quantized_bias_type: dtype?, "
// The weights may have a scale for each channel of the output, in place of theirs among `scales`.
#define WEIGHTED TYPES ", channel_scales: tensor?"
#define POOL \
    "(x; " PADDING STRIDES "filter_width: int = 0, filter_height: int = 0, " FUSED TYPES ")"

static const Operator rows[] = {
    BUILTIN("FULLY_CONNECTED(x, w, bias?; " FUSED
            "weights_format: DEFAULT|SHUFFLED4x16INT8 = DEFAULT, keep_num_dims: bool = 0, "
            "asymmetric_quantize_inputs: bool = 0, " BIAS_TYPE WEIGHTED ")",
            fully_connected),
    BUILTIN("BATCH_MATMUL(a, b; adj_x: bool = 0, adj_y: bool = 0, " WEIGHTED ")", batch_matmul),
    BUILTIN("CONV_2D(x, w, bias?; " PADDING STRIDES FUSED DILATIONS BIAS_TYPE WEIGHTED ")",
            convolution, CONV_PLAIN),
    BUILTIN("DEPTHWISE_CONV_2D(x, w, bias?; " PADDING STRIDES
            "depth_multiplier: int = 0, " FUSED DILATIONS WEIGHTED ")",
            convolution, CONV_DEPTHWISE),
    BUILTIN("CONV_3D(x, w, bias?; " PADDING "stride_d: int = 0, " STRIDES FUSED
            "dilation_d_factor: int = 1, " DILATIONS WEIGHTED ")",
            convolution, CONV_VOLUME),
    BUILTIN("TRANSPOSE_CONV(output_shape, w, x, bias?; " PADDING STRIDES FUSED WEIGHTED
            ", declared_shape: ints?)",
            transposed_convolution),
    BUILTIN("MAX_POOL_2D" POOL, pool, POOL_MAXIMUM),
    BUILTIN("AVERAGE_POOL_2D" POOL, pool, POOL_AVERAGE),
    BUILTIN("L2_POOL_2D" POOL, pool, POOL_NORM),
};

const Family tflite_layers = FAMILY("Products, convolution and pooling", rows);
