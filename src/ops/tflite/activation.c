// TFLite's functions of one element. Those of 8-bit levels become tables, unless they are trivial.
#include <math.h>

#include "ir/levels.h"
#include "ir/rescale.h"
#include "ops/shared/formula.h"
#include "ops/tflite/fixed_point.h"

// From a centred level of the input to a level of the output.
typedef Expr LevelFunction(const Call *call, Expr x);

static Tensor *map_directly(const Call *call, LevelFunction *function) {
    Tensor *x = call_input(call, 0);
    return graph_map(call->graph, x->shape,
                     function(call, centred(element_of(x), input_encoding(call, 0))));
}

static Tensor *map_levels(const Call *call, LevelFunction *function) {
    Tensor *x = call_input(call, 0);
    if (!dtype_is_byte(x->dtype))
        return map_directly(call, function);
    int64_t lowest = dtype_lowest(x->dtype).integer;
    Size count = graph_size(call->graph, 256);
    Expr level = index_offset(index_variable(0, count), lowest);
    Tensor *table =
        build_table(call->graph, count, function(call, centred(level, input_encoding(call, 0))));
    return graph_map(call->graph, x->shape,
                     table_item(table, plus(expr_cast(element_of(x), DTYPE_INT32), -lowest)));
}

// A datum is a Formula, or this plus a primitive.
enum { PRIMITIVE = 256 };

static Expr real_function(const Call *call, Expr x) {
    if (call->datum >= PRIMITIVE)
        return expr_unary(call->datum - PRIMITIVE, x);
    if (call->datum == FORMULA_ELU && is_quantized(call, 0))
        return expr_select(is_below(x, 0), plus(expr_unary(OP_EXP, x), -1), x);
    Formula formula = call_flag(call, "approximate") ? FORMULA_GELU_TANH : (Formula)call->datum;
    double alpha = formula == FORMULA_ELU ? 1 : call_real(call, "alpha");
    return formula_apply((Activation){formula, alpha, 0}, x);
}

static Expr through_floats(const Call *call, Expr x) {
    Encoding y = output_encoding(call);
    x = expr_cast(x, DTYPE_FLOAT32);
    x = real_function(call, expr_multiply(x, expr_like(x, input_encoding(call, 0).scale)));
    x = expr_unary(OP_ROUND, expr_multiply(x, expr_like(x, 1 / (float)y.scale)));
    return saturated(plus(x, y.zero), y.dtype);
}

static Tensor *function(Call *call) {
    Tensor *x = call_input(call, 0);
    if (!is_quantized(call, 0)) {
        Expr y = real_function(call, element_of(x));
        return build_map(call->graph, x->shape, y, dtype_is_float(x->dtype) ? x->dtype : y->dtype);
    }
    if (dtype_is_byte(x->dtype))
        return map_levels(call, through_floats);
    Encoding y = output_encoding(call);
    if (x->dtype != DTYPE_INT16 || y.dtype != DTYPE_INT16 || y.zero)
        fail(call->context, "levels must have 8 bits, or 16 with a zero point of 0");
    Tensor *samples =
        build_sampled_function(call, real_function, input_encoding(call, 0), (float)y.scale);
    return graph_map(call->graph, x->shape, interpolate_samples(samples, element_of(x)));
}

// The builder of an operator that has integer arithmetic of its own, for levels of up to `bits`.
static Tensor *function_with(Call *call, LevelFunction *exact, int bits) {
    bool is_exact = is_quantized(call, 0) && dtype_info(call_input(call, 0)->dtype)->bits <= bits;
    return is_exact ? map_levels(call, exact) : function(call);
}

static double scale_ratio(const Call *call) {
    return input_encoding(call, 0).scale / output_encoding(call).scale;
}

static Expr abs_level(const Call *call, Expr x) {
    return output_level(call, rescaled(expr_unary(OP_ABS, x), scale_ratio(call)));
}

static Tensor *absolute(Call *call) { return function_with(call, abs_level, 16); }

static Expr leaky_level(const Call *call, Expr x) {
    double alpha = (float)call_real(call, "alpha");
    double slope = input_encoding(call, 0).scale * fabs(alpha) / output_encoding(call).scale;
    Expr low = times(rescaled(x, slope), alpha < 0 ? -1 : 1);
    return output_level(call, expr_select(is_below(x, 0), low, rescaled(x, scale_ratio(call))));
}

static Tensor *leaky_relu(Call *call) { return function_with(call, leaky_level, 16); }

static Expr inverse_root_level(const Call *call, Expr x) {
    enum { GUARD_BITS = 20 };
    Encoding y = output_encoding(call);
    double product = sqrt(input_encoding(call, 0).scale) * y.scale;
    Expr shift = NULL, multiplier = fixed_inverse_root(expr_max(x, expr_like(x, 1)), &shift);
    Expr root = expr_rescale(expr_like(x, 1), multiplier, plus(shift, GUARD_BITS));
    return expr_select(is_below(x, 1), expr_constant(call->pool, y.dtype, dtype_highest(y.dtype)),
                       output_level(call, rescaled(root, ldexp(1.0 / product, -GUARD_BITS))));
}

static Tensor *inverse_root(Call *call) { return function_with(call, inverse_root_level, 8); }

// The result has 8 bits after the point, or 7 for tanh.
static Expr byte_curve(const Call *call, Expr x, bool is_tanh) {
    Encoding y = output_encoding(call);
    int shift = 0;
    double ratio = ldexp(input_encoding(call, 0).scale, 27);
    frexp(ratio, &shift);
    int64_t radius = (int64_t)fmin(ldexp(15, 27 - shift), INT32_MAX);
    Expr argument = rescaled(x, fmin(ratio, INT32_MAX));
    Expr value = is_tanh ? plus(rounded_right(fixed_tanh(argument), 24), 128)
                         : rounded_right(fixed_logistic(argument), 23);
    value = expr_select(is_below(x, radius), value, expr_like(x, UINT8_MAX));
    value = expr_select(is_below(x, 1 - radius), expr_like(x, 0), value);
    return saturated(plus(value, dtype_lowest(y.dtype).integer), y.dtype);
}

// A scale near 2^-12, or 2^-11 for tanh, counts as just that. Any other is cut to 15 bits.
static Expr word_curve(const Call *call, Expr x, bool is_tanh) {
    float scale = (float)input_encoding(call, 0).scale, exponent = logf(scale) * (1 / logf(2));
    int left = 12 + (int)roundf(exponent), right = 0;
    if (fabsf(exponent - roundf(exponent)) < 1e-3f && left >= 0 && left <= is_tanh)
        return interpolated_curve(call->graph, times(x, 3 << left), is_tanh);
    double multiplier = (double)scale * 4096 * 3;
    for (; multiplier <= 32767 / 2.0 && right <= 30; right++)
        multiplier *= 2;
    x = plus(times(x, (int64_t)fmin(multiplier, UINT16_MAX)), (INT64_C(1) << right) / 2);
    return interpolated_curve(call->graph, shifted_right(x, right), is_tanh);
}

static Expr curve_level(const Call *call, Expr x) {
    DType dtype = call_input(call, 0)->dtype;
    if (dtype != output_encoding(call).dtype)
        fail(call->context, "the input and the output must have one type");
    return (dtype_is_byte(dtype) ? byte_curve : word_curve)(call, x, call->datum == FORMULA_TANH);
}

static Tensor *curve(Call *call) { return function_with(call, curve_level, 16); }

// x * multiplier in 16 bits, where that is the upper half of a ratio's.
static Expr word_product(Expr x, FixedScale scale) {
    int64_t multiplier = ((int64_t)scale.multiplier + 32768) >> 16;
    return shifted_right(plus(times(x, multiplier > INT16_MAX ? INT16_MAX : multiplier), 1 << 14),
                         15);
}

static Expr word_shifted_left(Expr x, int count) {
    return expr_cast(saturated(shifted_left(x, count < 16 ? count : 16), DTYPE_INT16), DTYPE_INT32);
}

// It works in 16 bits: x times the gate (x + 3) / 6, which saturates at 0 and 1.
static Expr hard_swish_level(const Call *call, Expr x) {
    double fine = input_encoding(call, 0).scale / 128;
    double to_output = fine / output_encoding(call).scale, to_gate = fine / (3.0 / 32768);
    if (!(to_output < 1))
        fail(call->context, "the output's scale is too small for the input's");
    FixedScale value_scale = fixed_scale(to_output), gate_scale = fixed_scale(to_gate);
    x = times(x, 128);
    Expr gate = gate_scale.shift > 0
                    ? word_shifted_left(
                          word_product(word_shifted_left(x, gate_scale.shift - 1), gate_scale), 1)
                    : rounded_right(word_product(x, gate_scale), -gate_scale.shift);
    Expr product = expr_multiply(shifted_right(plus(gate, 32768), 1), word_product(x, value_scale));
    return output_level(
        call, rounded_right(expr_divide(product, expr_like(x, 32768)), -value_scale.shift));
}

static Tensor *hard_swish(Call *call) { return function_with(call, hard_swish_level, 8); }

static const struct { float low, high; } clamps[] = {{0, INFINITY}, {0, 6}, {-1, 1}, {0, 1}};
enum { CLAMP_RELU, CLAMP_RELU6, CLAMP_N1_TO_1, CLAMP_0_TO_1 };

// TFLite Micro's RELU6 keeps the input's scale, whatever that of the output is.
static Expr clamp_level(const Call *call, Expr x) {
    bool keeps_scale = call->datum == CLAMP_RELU6 && call_input(call, 0)->dtype != DTYPE_UINT8;
    Encoding y = keeps_scale ? input_encoding(call, 0) : output_encoding(call);
    Expr low = nearest_level(expr_number(call->pool, DTYPE_FLOAT32, clamps[call->datum].low), y);
    Expr high = nearest_level(expr_number(call->pool, DTYPE_FLOAT32, clamps[call->datum].high), y);
    x = plus(rescaled(x, keeps_scale ? 1 : scale_ratio(call)), y.zero);
    return expr_cast(formula_clip(x, low, high), y.dtype);
}

static Tensor *clamp(Call *call) {
    if (is_quantized(call, 0))
        return map_directly(call, clamp_level);
    Tensor *x =
        build_with_number(call->graph, OP_MAX, call_input(call, 0), clamps[call->datum].low);
    return call->datum == CLAMP_RELU
               ? x
               : build_with_number(call->graph, OP_MIN, x, clamps[call->datum].high);
}

static Expr requantized_level(const Call *call, Expr x) {
    return output_level(call, rescaled(x, scale_ratio(call)));
}

static Tensor *quantize(Call *call) {
    Tensor *x = call_input(call, 0);
    if (!dtype_is_float(x->dtype))
        return map_directly(call, requantized_level);
    return graph_map(call->graph, x->shape, nearest_level(element_of(x), output_encoding(call)));
}

// The reader has put a DequantizeLinear before a DEQUANTIZE of integers.
static Tensor *cast(Call *call) {
    if (call->datum)
        require_float(call_input(call, 0), "the input");
    return build_cast(call->graph, call_input(call, 0), result_dtype(call));
}

#define UNARY(name, ...) BUILTIN(name "(x; " TYPES ")", __VA_ARGS__)

static const Operator rows[] = {
    UNARY("ABS", absolute, PRIMITIVE + OP_ABS),
    UNARY("CEIL", function, PRIMITIVE + OP_CEIL),
    UNARY("COS", function, PRIMITIVE + OP_COS),
    UNARY("EXP", function, PRIMITIVE + OP_EXP),
    UNARY("FLOOR", function, PRIMITIVE + OP_FLOOR),
    UNARY("LOG", function, PRIMITIVE + OP_LOG),
    UNARY("NEG", function, PRIMITIVE + OP_NEGATE),
    UNARY("ROUND", function, PRIMITIVE + OP_ROUND_EVEN),
    UNARY("SIN", function, PRIMITIVE + OP_SIN),
    UNARY("SQRT", function, PRIMITIVE + OP_SQRT),
    UNARY("ELU", function, FORMULA_ELU),
    UNARY("LOGICAL_NOT", function, FORMULA_LOGICAL_NOT),
    UNARY("SIGN", function, FORMULA_SIGN),
    UNARY("SQUARE", function, FORMULA_SQUARE),
    UNARY("RSQRT", inverse_root, FORMULA_RSQRT),
    UNARY("LOGISTIC", curve, FORMULA_SIGMOID),
    UNARY("TANH", curve, FORMULA_TANH),
    UNARY("HARD_SWISH", hard_swish, FORMULA_HARD_SWISH),
    BUILTIN("GELU(x; approximate: bool = 0, " TYPES ")", function, FORMULA_GELU),
    BUILTIN("LEAKY_RELU(x; alpha: real = 0, " TYPES ")", leaky_relu, FORMULA_LEAKY_RELU),
    UNARY("RELU", clamp, CLAMP_RELU),
    UNARY("RELU6", clamp, CLAMP_RELU6),
    UNARY("RELU_N1_TO_1", clamp, CLAMP_N1_TO_1),
    UNARY("RELU_0_TO_1", clamp, CLAMP_0_TO_1),
    UNARY("QUANTIZE", quantize),
    UNARY("DEQUANTIZE", cast, true),
    UNARY("CAST", cast, false),
};

const Family tflite_activations = FAMILY("Functions of one element", rows);
