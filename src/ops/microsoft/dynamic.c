// Layers of 8-bit weights that give floats. Most quantize their own input as they run.
#include "ops/microsoft/common.h"
#include "ops/onnx/recurrent.h"

static Quantized weights(const Call *call) {
    return (Quantized){call_input(call, 1), call_tensor(call, "b_scale"),
                       call_tensor(call, "b_zero_point")};
}

static Tensor *dynamic_product(Call *call) {
    Quantized a = build_quantize_dynamically(call->graph, wide_input(call, "A"));
    return like_input(call, add_bias(call, build_scaled_product(call, a, weights(call)), "bias"));
}

static Tensor *integer_product(Call *call) {
    Quantized a = {call_input(call, 0), call_input(call, 2), call_input(call, 4)};
    Tensor *y = add_bias(call, build_scaled_product(call, a, weights(call)), "bias");
    return build_cast(call->graph, y, a.scale->dtype);
}

// A scale or a zero point for each direction, or for each of its columns, in a map over `levels`.
static Expr lstm_parameter(const Call *call, const char *name, const Tensor *levels) {
    Tensor *parameter = call_tensor(call, name);
    require_rank(parameter, name, 1, 2);
    Shape shape = tuple_remove(levels->shape, 1);
    require_shape(call->graph, parameter, name, tuple_slice(shape, 0, rank_of(parameter)));
    Tuple at = tuple_remove(shape_variables(levels->shape), 1);
    return expr_cast(expr_load(parameter, tuple_slice(at, 0, rank_of(parameter))), DTYPE_FLOAT32);
}

// As LSTM has them: floats, with a row for each unit.
static Value lstm_weights(const Call *call, const char *name, const char *scale, const char *zero) {
    Tensor *levels = call_tensor(call, name);
    require_levels(call, levels, name);
    require_rank(levels, name, 3, 3);
    require_same_dtype(levels, call_tensor(call, zero));
    Expr offset = lstm_parameter(call, zero, levels), factor = lstm_parameter(call, scale, levels);
    Tensor *values = build_dequantize(call->graph, levels, offset, factor);
    return tensor_value(build_move_axis(call->graph, values, 1, 2));
}

// The standard builder sees W_scale, and so quantizes what the weights multiply.
static Tensor *lstm(Call *call) {
    Call floats = copy_call(call);
    floats.inputs[1] = lstm_weights(call, "W", "W_scale", "W_zero_point");
    floats.inputs[2] = lstm_weights(call, "R", "R_scale", "R_zero_point");
    return build_standard(floats, "onnx.LSTM");
}

static const Operator rows[] = {
    ROW(1, MICROSOFT "DynamicQuantizeMatMul(A, B, b_scale, b_zero_point?, bias?)", dynamic_product),
    ROW(1,
        MICROSOFT
        "MatMulIntegerToFloat(A, B, a_scale, b_scale, a_zero_point?, b_zero_point?, bias?)",
        integer_product),
    ROW(1,
        MICROSOFT "DynamicQuantizeLSTM(" RECURRENT_INPUTS
                  ", initial_c?, P?, W_scale, W_zero_point, R_scale, R_zero_point; "
                  "input_forget: int = 0, " RECURRENT_ATTRIBUTES ") -> Y?, Y_h?, Y_c?",
        lstm),
};

const Family onnx_dynamic_layers = FAMILY("Dynamically quantized layers", rows);
