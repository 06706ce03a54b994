// The operators of com.microsoft that ONNX Runtime's quantizer writes. Each is a float operator
// between dequantizing and quantizing, so the passes treat them as they do a QDQ model.
#include "ir/levels.h"
#include "ops/microsoft/common.h"
#include "ops/shared/contract.h"
#include "ops/shared/convolve.h"
#include "ops/shared/formula.h"
#include "ops/shared/normalize.h"
#include "ops/shared/reduce.h"

// A scale or a zero point, in a map over `x`: one value, or one for each slice along `axis` if that
// is not -1. One that is left out is zero.
static Expr parameter_at(const Call *call, int position, const Tensor *x, int axis) {
    Tensor *parameter = call_input(call, position);
    if (!parameter)
        return expr_number(call->pool, DTYPE_FLOAT32, 0);
    if (axis < 0 || shape_max_count(parameter->shape) == 1)
        return only_element(parameter, "a scale or a zero point");
    require_shape(call->graph, parameter, "a scale or a zero point", TUPLE(size_of(x, axis)));
    return item_of(parameter, shape_variables(x->shape).at[axis]);
}

static Expr scale_at(const Call *call, int position, const Tensor *x, int axis) {
    if (!call_input(call, position))
        fail(call->context, "input %d, a scale, is missing", position + 1);
    require_float(call_input(call, position), "a scale");
    return expr_cast(parameter_at(call, position, x, axis), DTYPE_FLOAT32);
}

// The input at `position`, which its scale and zero point follow.
static Tensor *dequantized_along(const Call *call, int position, int axis) {
    Tensor *x = call_input(call, position), *zero = call_input(call, position + 2);
    require_levels(call, x, "a quantized input");
    if (zero)
        require_same_dtype(x, zero);
    Expr offset = parameter_at(call, position + 2, x, axis);
    return build_dequantize(call->graph, x, offset, scale_at(call, position + 1, x, axis));
}

static Tensor *dequantized(const Call *call, int position) {
    return dequantized_along(call, position, -1);
}

// The scale is at `position`, and then the zero point. Without one, the type is that of input
// `like`.
static Tensor *quantized(const Call *call, Tensor *y, int position, int like) {
    const Tensor *zero = call_input(call, position + 1);
    const Tensor *typed = zero ? zero : call_input(call, like);
    require_levels(call, typed, "the output's zero point");
    Expr quotient = expr_divide(element_of(y), scale_at(call, position, y, -1));
    return graph_map(
        call->graph, y->shape,
        expr_quantize(quotient, parameter_at(call, position + 1, y, -1), typed->dtype));
}

static Tensor *binary(Call *call) {
    Tensor *a = dequantized(call, 0), *b = dequantized(call, 3);
    return quantized(call, build_binary(call->graph, (Op)call->datum, a, b), 6, 0);
}

static Tensor *where(Call *call) {
    Tensor *a = dequantized(call, 1), *b = dequantized(call, 4);
    return quantized(call, build_select(call->graph, call_input(call, 0), a, b), 7, 1);
}

static Tensor *activation(Call *call) {
    Tensor *x = dequantized(call, 0);
    Activation function = {.formula = (Formula)call->datum, .alpha = call_real(call, "alpha")};
    return quantized(call, build_activation(call->graph, function, x), 3, 0);
}

static Tensor *softmax(Call *call) {
    Tensor *x = dequantized(call, 0);
    int axis = call_axis(call, "axis", rank_of(x));
    Axes axes = call_integer(call, "opset") < 13 ? axes_between(axis, rank_of(x)) : axis_bit(axis);
    return quantized(call, build_softmax(call->graph, x, axes), 3, 0);
}

static Tensor *concatenate(Call *call) {
    if (call->input_count < 5 || call->input_count % 3 != 2)
        fail(call->context, "each tensor needs its scale and its zero point after it");
    TensorList parts = {0};
    for (int position = 2; position < call->input_count; position += 3) {
        Tensor *part = dequantized(call, position);
        PUSH(call->context, parts, part);
    }
    int axis = call_axis(call, "axis", rank_of(parts.items[0]));
    return quantized(call, build_concatenate(call->graph, parts, axis), 0, 2);
}

// With channels_last, moves the axis at `from` to `to`.
static Tensor *move_channels(const Call *call, Tensor *x, int from, int to) {
    return call_flag(call, "channels_last") ? build_move_axis(call->graph, x, from, to) : x;
}

static Tensor *average_pool(Call *call) {
    Tensor *x = dequantized(call, 0);
    require_rank(x, "X", 3, MAX_RANK);
    x = move_channels(call, x, rank_of(x) - 1, 1);
    if (call_has(call, "kernel_shape")) {
        Window window = call_pool_window(call, x);
        x = build_average_pool(call->graph, x, &window, call_flag(call, "count_include_pad"));
    } else {
        x = build_mean(call->graph, x, axes_between(2, rank_of(x)), true);
    }
    return quantized(call, move_channels(call, x, 1, rank_of(x) - 1), 3, 0);
}

// A standard operator, on an image whose channels may come last.
static Tensor *standard_window(Call *call) {
    Tensor *x = call_input(call, 0);
    require_levels(call, x, "x");
    require_rank(x, "x", 3, MAX_RANK);
    Call first = copy_call(call);
    first.inputs[0] = tensor_value(move_channels(call, x, rank_of(x) - 1, 1));
    Tensor *y = build_standard(first, call->datum ? "onnx.QLinearConv" : "onnx.MaxPool");
    return move_channels(call, y, 1, rank_of(x) - 1);
}

// C holds levels at the scale of the product.
static Tensor *gemm(Call *call) {
    require_rank(call_input(call, 0), "A", 2, 2);
    require_rank(call_input(call, 3), "B", 2, 2);
    bool transposes_b = call_flag(call, "transB");
    Tensor *a = dequantized(call, 0), *b = dequantized_along(call, 3, !transposes_b);
    Tensor *y = build_matmul(call->graph, a, b, call_flag(call, "transA"), transposes_b);
    Tensor *c = call_input(call, 6);
    Expr value = element_of(y);
    if (c) {
        require_integer(c, "C");
        if (!broadcasts_to(call->graph, c->shape, y->shape))
            fail_shapes("C does not fit the product", c, y);
        Expr scale = expr_multiply(scale_at(call, 1, y, -1), scale_at(call, 4, y, 1));
        value = expr_add(value, expr_multiply(broadcast_load(c, shape_variables(y->shape)), scale));
    }
    y = graph_map(call->graph, y->shape,
                  expr_multiply(value, expr_like(value, call_real(call, "alpha"))));
    return call_input(call, 7) ? quantized(call, y, 7, 0) : y;
}

#define LEVELS(name) name ", " name "_scale, " name "_zero_point?, "
#define RESULT "Y_scale, Y_zero_point?"

static const Operator rows[] = {
    ROW(1, MICROSOFT "QLinearAdd(" LEVELS("A") LEVELS("B") RESULT ")", binary, OP_ADD),
    ROW(1, MICROSOFT "QLinearMul(" LEVELS("A") LEVELS("B") RESULT ")", binary, OP_MULTIPLY),
    ROW(1, MICROSOFT "QLinearWhere(condition, " LEVELS("A") LEVELS("B") RESULT ")", where),
    ROW(1, MICROSOFT "QLinearSigmoid(" LEVELS("X") RESULT ")", activation, FORMULA_SIGMOID),
    ROW(1, MICROSOFT "QLinearLeakyRelu(" LEVELS("X") RESULT "; alpha: real = 0.01)", activation,
        FORMULA_LEAKY_RELU),
    ROW(1, MICROSOFT "QLinearSoftmax(" LEVELS("X") RESULT "; axis: int = -1, opset: int)", softmax),
    ROW(1, MICROSOFT "QLinearConcat(Y_scale, Y_zero_point, inputs...; axis: int)", concatenate),
    ROW(1, MICROSOFT "QLinearGlobalAveragePool(" LEVELS("X") RESULT "; channels_last: bool = 0)",
        average_pool),
    ROW(1,
        MICROSOFT "QLinearAveragePool(" LEVELS("X") RESULT
        "; kernel_shape: ints, ceil_mode: bool = 0, count_include_pad: bool = 0, "
        "channels_last: bool = 0, " WINDOW_ATTRIBUTES ")",
        average_pool),
    ROW(1,
        MICROSOFT "QGemm(" LEVELS("A")
            LEVELS("B") "C?, Y_scale?, Y_zero_point?; "
                        "alpha: real = 1, transA: bool = 0, transB: bool = 0)",
        gemm),
    ROW(1,
        MICROSOFT "QLinearConv(x, x_scale, x_zero_point, w, w_scale, w_zero_point, y_scale, "
                  "y_zero_point, B?; channels_last: bool = 0, " CONV_ATTRIBUTES ")",
        standard_window, true),
    ROW(1,
        MICROSOFT "NhwcMaxPool(x; kernel_shape: ints, ceil_mode: bool = 0, "
                  "channels_last: bool = 1, " WINDOW_ATTRIBUTES ")",
        standard_window, false),
};

const Family onnx_quantized_layers = FAMILY("Quantized layers of ONNX Runtime", rows);
