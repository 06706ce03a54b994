// ONNX's activation functions.
#include <float.h>

#include "ops/onnx/common.h"
#include "ops/shared/builders.h"
#include "ops/shared/formula.h"
#include "ops/shared/reduce.h"

// From opset 6, a limit that is left out is the last finite number: a float32 while it is an
// attribute, and then one of the input's type.
static Expr clip_limit(const Call *call, const char *name, double sign) {
    DType dtype = call_input(call, 0)->dtype;
    if (call_has(call, name))
        return call_scalar(call, name, dtype);
    if (call->opset < 6 || !dtype_is_float(dtype))
        return NULL;
    double last = call->opset < 11 ? FLT_MAX : last_finite(dtype);
    return expr_number(call->pool, dtype, sign * last);
}

static Tensor *clip(Call *call) {
    Tensor *x = call_input(call, 0);
    Expr low = clip_limit(call, "min", -1), high = clip_limit(call, "max", 1);
    return build_map(call->graph, x->shape, formula_clip(element_of(x), low, high), x->dtype);
}

static Tensor *parametric_relu(Call *call) {
    Tensor *x = call_input(call, 0), *slope = call_input(call, 1);
    require_same_dtype(x, slope);
    if (call->opset < 7 && rank_of(slope) == 1 && rank_of(x) > 2) // one for each channel
        slope = build_unsqueeze(call->graph, slope, axes_between(1, rank_of(x) - 1));
    if (!broadcasts_to(call->graph, slope->shape, x->shape))
        fail_shapes("the slope does not broadcast to the input", x, slope);
    Expr result = formula_leaky(element_of(x), broadcast_load(slope, shape_variables(x->shape)));
    return build_map(call->graph, x->shape, result, x->dtype);
}

static Tensor *shrink(Call *call) {
    Tensor *x = call_input(call, 0);
    Expr value = expr_cast(element_of(x), dtype_is_float(x->dtype) ? x->dtype : DTYPE_FLOAT64);
    Expr limit = expr_like(value, call_real(call, "lambd"));
    Expr bias = expr_like(value, call_real(call, "bias"));
    Expr above =
        expr_select(expr_less(limit, value), expr_subtract(value, bias), expr_like(value, 0));
    Expr result =
        expr_select(expr_less(value, expr_unary(OP_NEGATE, limit)), expr_add(value, bias), above);
    return build_map(call->graph, x->shape, result, x->dtype);
}

static Tensor *hardmax(Call *call) {
    Tensor *input = call_input(call, 0), *x = input;
    int axis = call_axis(call, "axis", rank_of(x));
    if (shape_max_count(x->shape) == 0)
        return x;
    if (call->opset < 13) {
        x = build_flatten(call->graph, x, axis);
        axis = 1;
    }
    Tensor *best = build_arg_extreme(call->graph, COMBINE_MAX, x, axis, false, false);
    Expr is_best = expr_equal(reduced_element(best, x->shape, axis_bit(axis)),
                              shape_variables(x->shape).at[axis]);
    return build_reshape(call->graph, build_map(call->graph, x->shape, is_best, x->dtype),
                         input->shape);
}

#define ALONG_AXIS(name, ...)                           \
    ROW(1, name "(input; axis: int = 1)", __VA_ARGS__), \
        ROW(13, name "(input; axis: int = -1)", __VA_ARGS__)

static const Operator rows[] = {
    ROW(12, "Celu(X; alpha: real = 1)", formula_builder, FORMULA_CELU),
    ROW(1, "Elu(X; alpha: real = 1)", formula_builder, FORMULA_ELU),
    ROW(1, "HardSigmoid(X; alpha: real = 0.2, beta: real = 0.5)", formula_builder,
        FORMULA_HARD_SIGMOID),
    ROW(14, "HardSwish(X)", formula_builder, FORMULA_HARD_SWISH),
    ROW(9, "IsNaN(X)", formula_builder, FORMULA_IS_NAN),
    ROW(1, "LeakyRelu(X; alpha: real = 0.01)", formula_builder, FORMULA_LEAKY_RELU),
    ROW(18, "Mish(X)", formula_builder, FORMULA_MISH),
    ROW(1, "Reciprocal(X)", formula_builder, FORMULA_RECIPROCAL),
    ROW(1, "Relu(X)", formula_builder, FORMULA_RELU),
    ROW(6, "Selu(X; alpha: real = 1.67326319, gamma: real = 1.05070102)", formula_builder,
        FORMULA_SELU),
    ROW(1, "Sigmoid(X)", formula_builder, FORMULA_SIGMOID),
    ROW(9, "Sign(X)", formula_builder, FORMULA_SIGN),
    ROW(1, "Softplus(X)", formula_builder, FORMULA_SOFTPLUS),
    ROW(1, "Softsign(X)", formula_builder, FORMULA_SOFTSIGN),
    ROW(24, "Swish(X; alpha: real = 1)", formula_builder, FORMULA_SWISH),
    ROW(1, "Tanh(X)", formula_builder, FORMULA_TANH),
    ROW(10, "ThresholdedRelu(X; alpha: real = 1)", formula_builder, FORMULA_THRESHOLDED_RELU),
    ROW(20, "Gelu(X; approximate: none|tanh = none)", gelu_builder),
    ROW(28, "SwiGLU(A, B; alpha: real = 1)", formula_builder, FORMULA_SWISH),
    ROW(29, "GeGLU(A, B; approximate: none|tanh = none)", gelu_builder),
    ROW(1, "Clip(input; min: real?, max: real?)", clip),
    ROW(11, "Clip(input, min?, max?)", clip),
    ROW(1, "PRelu(X, slope)", parametric_relu),
    ROW(9, "Shrink(input; bias: real = 0, lambd: real = 0.5)", shrink),
    ALONG_AXIS("Softmax", softmax_builder, false),
    ALONG_AXIS("LogSoftmax", softmax_builder, true),
    ALONG_AXIS("Hardmax", hardmax),
};

const Family onnx_activations = FAMILY("Activations", rows);
