// ONNX's quantization. Products of quantized tensors are exact, in int32.
#include "ir/levels.h"
#include "ops/onnx/common.h"
#include "ops/shared/contract.h"
#include "ops/shared/convolve.h"
#include "ops/shared/quantize.h"

// A scale or a zero point, in a map over x. It has one value, one for each slice along the node's
// axis, or one for each block. One that is left out is zero.
static Expr parameter_of(const Call *call, int position, const char *role) {
    Tensor *x = call_input(call, 0), *parameter = call_input(call, position);
    if (!parameter)
        return expr_number(call->pool, DTYPE_FLOAT32, 0);
    if (shape_max_count(parameter->shape) == 1)
        return only_element(parameter, role);
    int axis = call_axis(call, "axis", rank_of(x));
    Tuple at = shape_variables(x->shape);
    if (call_integer(call, "block_size") == 0) {
        require_shape(call->graph, parameter, role, TUPLE(size_of(x, axis)));
        return item_of(parameter, at.at[axis]);
    }
    Size block = positive_size(call, "block_size");
    require_shape(call->graph, parameter, role,
                  tuple_with(x->shape, axis, index_divide_up(size_of(x, axis), block)));
    return expr_load(parameter, tuple_with(at, axis, index_divide(at.at[axis], block)));
}

static Tensor *quantize(Call *call) {
    Tensor *x = call_input(call, 0), *zero_point = call_input(call, 2);
    DType dtype = onnx_dtype(call, "output_dtype", zero_point ? zero_point->dtype : DTYPE_UINT8);
    if (zero_point && zero_point->dtype != dtype)
        fail(call->context, "output_dtype is %s, but the zero point is %s", dtype_name(dtype),
             dtype_name(zero_point->dtype));
    Expr scale = parameter_of(call, 1, "the scale"), zero = parameter_of(call, 2, "the zero point");
    bool is_half = dtype_info(scale->dtype)->bits == 16 && x->dtype == scale->dtype;
    DType precision = onnx_dtype(call, "precision", is_half ? scale->dtype : DTYPE_FLOAT32);
    Expr quotient = expr_cast(
        expr_divide(expr_cast(element_of(x), precision), expr_cast(scale, precision)), precision);
    if (!dtype_is_float(dtype))
        return graph_map(call->graph, x->shape, expr_quantize(quotient, zero, dtype));
    Expr level = expr_add(quotient, zero);
    return build_map(call->graph, x->shape,
                     call_flag(call, "saturate") ? saturating_cast(level, dtype) : level, dtype);
}

static Tensor *dequantize(Call *call) {
    Tensor *x = call_input(call, 0);
    Expr scale = parameter_of(call, 1, "the scale");
    Expr level = expr_subtract(expr_cast(element_of(x), DTYPE_FLOAT32),
                               parameter_of(call, 2, "the zero point"));
    return build_map(call->graph, x->shape, expr_multiply(level, scale),
                     onnx_dtype(call, "output_dtype", scale->dtype));
}

static Tensor *quantize_dynamically(Call *call) {
    require_float(call_input(call, 0), "x");
    Quantized parts = build_quantize_dynamically(call->graph, call_input(call, 0));
    call_set_output(call, 1, parts.scale);
    call_set_output(call, 2, parts.zero);
    return parts.levels;
}

// The operands of a product are at 0 and 1, with their zero points at 2 and 3; but if they have
// scales too, each operand is followed by its own scale and zero point.
static Tensor *centred_operand(const Call *call, int which, int trailing) {
    int position = call->datum ? 3 * which : which;
    return build_centred(call->graph, call_input(call, position), call_input(call, position + 2),
                         trailing);
}

static Tensor *requantize(const Call *call, Tensor *product, int first_trailing,
                          int second_trailing) {
    Graph *graph = call->graph;
    Expr scale =
        expr_multiply(spread_parameter(graph, call_input(call, 1), product, first_trailing),
                      spread_parameter(graph, call_input(call, 4), product, second_trailing));
    scale =
        expr_divide(scale, spread_parameter(graph, call_input(call, 6), product, first_trailing));
    Expr level = expr_multiply(element_of(product), scale);
    Expr zero = spread_parameter(graph, call_input(call, 7), product, first_trailing);
    return graph_map(graph, product->shape,
                     dtype_is_float(zero->dtype)
                         ? saturating_cast(expr_add(level, zero), zero->dtype)
                         : expr_quantize(level, zero, zero->dtype));
}

static Tensor *matmul(Call *call) {
    Tensor *a = centred_operand(call, 0, 1), *b = centred_operand(call, 1, 0);
    Tensor *product = build_matmul(call->graph, a, b, false, false);
    return call->datum ? requantize(call, product, 1, 0) : product;
}

static Tensor *convolution(Call *call) {
    require_rank(call_input(call, 0), "x", 3, MAX_RANK);
    int spatial = rank_of(call_input(call, 0)) - 2;
    Tensor *x = centred_operand(call, 0, spatial), *w = centred_operand(call, 1, spatial + 1);
    call_check_kernel(call, w);
    WindowOptions options = call_window_options(call);
    Tensor *sums =
        build_conv(call->graph, x, w, call_input(call, 8), call_integer(call, "group"), &options);
    return call->datum ? requantize(call, sums, spatial, spatial) : sums;
}

#define BLOCKS "axis: int = 1, block_size: int = 0, output_dtype: int = 0"
#define SCALED_OPERANDS "x, x_scale, x_zero_point, w, w_scale, w_zero_point, y_scale, y_zero_point"

static const Operator rows[] = {
    ROW(10,
        "QuantizeLinear(x, y_scale, y_zero_point?; saturate: bool = 1, precision: int = 0, " BLOCKS
        ")",
        quantize),
    ROW(10, "DequantizeLinear(x, x_scale, x_zero_point?; " BLOCKS ")", dequantize),
    ROW(1, MICROSOFT "QuantizeLinear(x, y_scale, y_zero_point?; axis: int = 1)", quantize),
    ROW(1, MICROSOFT "DequantizeLinear(x, x_scale, x_zero_point?; axis: int = 1)", dequantize),
    ROW(11, "DynamicQuantizeLinear(x) -> y, y_scale, y_zero_point", quantize_dynamically),
    ROW(10, "MatMulInteger(A, B, a_zero_point?, b_zero_point?)", matmul, false),
    ROW(10, "QLinearMatMul(" SCALED_OPERANDS ")", matmul, true),
    ROW(10, "ConvInteger(x, w, x_zero_point?, w_zero_point?; " CONV_ATTRIBUTES ")", convolution,
        false),
    ROW(10, "QLinearConv(" SCALED_OPERANDS ", B?; " CONV_ATTRIBUTES ")", convolution, true),
};

const Family onnx_quantization = FAMILY("Quantization", rows);
