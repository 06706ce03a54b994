// ONNX's elementwise arithmetic, comparisons, logic and casts.
#include <float.h>
#include <math.h>

#include "ops/onnx/common.h"
#include "ops/shared/formula.h"

static Tensor *unary(Call *call) {
    Tensor *x = call_input(call, 0);
    return build_map(call->graph, x->shape, expr_unary(call->datum, element_of(x)), x->dtype);
}

// Before opset 7, B could line up with the axes of A from `axis` on.
static Tensor *second_operand(const Call *call) {
    Tensor *a = call_input(call, 0), *b = call_input(call, 1);
    if (!call_flag(call, "broadcast") || !call_has(call, "axis"))
        return b;
    int end = rank_of(a) - call_axis(call, "axis", rank_of(a));
    if (rank_of(b) > end)
        fail_shapes("the second operand does not fit in the first from `axis` on", a, b);
    return build_unsqueeze(call->graph, b, axes_between(rank_of(b), end));
}

static Tensor *binary(Call *call) {
    require_same_dtype(call_input(call, 0), call_input(call, 1));
    return build_binary(call->graph, call->datum, call_input(call, 0), second_operand(call));
}

static Tensor *swapped(Call *call) {
    require_same_dtype(call_input(call, 0), call_input(call, 1));
    return build_binary(call->graph, call->datum, second_operand(call), call_input(call, 0));
}

// An odd integer that is too large for a float becomes an even one, and its power loses its sign.
static Expr restore_sign(Expr power, Expr base, Expr exponent) {
    int digits = power->dtype == DTYPE_FLOAT64 ? DBL_MANT_DIG : FLT_MANT_DIG;
    Expr size = expr_unary(OP_ABS, expr_cast(exponent, power->dtype));
    Expr was_odd = expr_and(expr_cast(expr_and(exponent, expr_like(exponent, 1)), DTYPE_BOOL),
                            expr_less_equal(expr_like(size, ldexp(1, digits)), size));
    return expr_select(expr_and(was_odd, expr_less(base, expr_like(base, 0))),
                       expr_unary(OP_NEGATE, power), power);
}

// The result has the type of the base, whatever that of the exponent.
static Tensor *power(Call *call) {
    Tensor *operands[] = {call_input(call, 0), second_operand(call)};
    Expr elements[2];
    Shape shape = broadcast_elements(call->graph, operands, 2, elements);
    DType base = operands[0]->dtype, exponent = operands[1]->dtype;
    DType dtype = dtype_is_float(base)       ? dtype_computed(dtype_common(base, exponent))
                  : dtype_is_float(exponent) ? DTYPE_FLOAT64
                                             : DTYPE_INT64;
    Expr result =
        expr_binary(OP_POWER, expr_cast(elements[0], dtype), expr_cast(elements[1], dtype));
    if (dtype_is_float(base) && dtype_is_integer(exponent))
        result = restore_sign(result, elements[0], elements[1]);
    return build_map(call->graph, shape, result, base);
}

static Tensor *modulo(Call *call) {
    Tensor *operands[] = {call_input(call, 0), call_input(call, 1)};
    require_same_dtype(operands[0], operands[1]);
    if (call_flag(call, "fmod"))
        return build_binary(call->graph, OP_REMAINDER, operands[0], operands[1]);
    Expr elements[2];
    Shape shape = broadcast_elements(call->graph, operands, 2, elements);
    Expr rest = formula_modulo(elements[0], elements[1]), zero = expr_like(rest, 0);
    if (dtype_is_float(rest->dtype)) // even a zero has the sign of the divisor
        rest = expr_select(expr_equal(rest, zero),
                           expr_select(expr_less(elements[1], zero), expr_like(rest, -0.0), zero),
                           rest);
    return build_map(call->graph, shape, rest, operands[0]->dtype);
}

static Tensor *bit_shift(Call *call) {
    call->datum = call_choice(call, "direction") ? OP_SHIFT_RIGHT : OP_SHIFT_LEFT;
    return binary(call);
}

static Tensor *invert(Call *call) {
    Tensor *x = call_input(call, 0);
    return graph_map(call->graph, x->shape, expr_not(element_of(x)));
}

// The datum asks for the mean. A narrow float is rounded just once.
static Tensor *sum(Call *call) {
    TensorList inputs = call_inputs(call, 0);
    DType dtype = inputs.items[0]->dtype;
    Tensor *total = build_cast(call->graph, inputs.items[0], dtype_computed(dtype));
    for (int k = 1; k < inputs.count; k++) {
        require_same_dtype(inputs.items[0], inputs.items[k]);
        total = build_binary(call->graph, OP_ADD, total, inputs.items[k]);
    }
    if (call->datum)
        total = build_with_number(call->graph, OP_DIVIDE, total, inputs.count);
    return build_cast(call->graph, total, dtype);
}

static Tensor *extreme(Call *call) {
    TensorList inputs = call_inputs(call, 0);
    FOR_EACH (input, inputs)
        require_same_dtype(inputs.items[0], input);
    return build_extreme(call->graph, call->datum, inputs.items, inputs.count);
}

static Tensor *where(Call *call) {
    require_same_dtype(call_input(call, 1), call_input(call, 2));
    return build_select(call->graph, call_input(call, 0), call_input(call, 1), call_input(call, 2));
}

static Tensor *is_infinite(Call *call) {
    Tensor *x = call_input(call, 0);
    Expr value = element_of(x), result = expr_bool(call->pool, false);
    DType dtype = dtype_computed(x->dtype);
    require_float(x, "X");
    if (call_flag(call, "detect_positive"))
        result = expr_equal(value, expr_constant(call->pool, dtype, dtype_highest(dtype)));
    if (call_flag(call, "detect_negative"))
        result = expr_or(result,
                         expr_equal(value, expr_constant(call->pool, dtype, dtype_lowest(dtype))));
    return graph_map(call->graph, x->shape, result);
}

// A cast to float8_e8m0 takes the nearest power of two. This gives the one that the node asks for.
static Expr round_to_power(const Call *call, Expr value) {
    enum { UP, DOWN, NEAREST };
    value = expr_unary(
        OP_ABS, expr_cast(value, dtype_is_float(value->dtype) ? value->dtype : DTYPE_FLOAT64));
    double most = last_finite(DTYPE_FLOAT8_E8M0);
    Expr held = formula_clip(value, expr_like(value, 1 / most), expr_like(value, most));
    Expr power = expr_cast(expr_cast(held, DTYPE_FLOAT8_E8M0), DTYPE_FLOAT32);
    int mode = call_choice(call, "round_mode");
    if (mode != NEAREST)
        power = expr_select(mode == UP ? expr_less(power, held) : expr_less(held, power),
                            expr_multiply(power, expr_like(power, mode == UP ? 2 : 0.5)), power);
    return call_flag(call, "saturate")
               ? power
               : expr_select(expr_equal(held, value), power, expr_like(power, NAN));
}

static Tensor *cast(Call *call) {
    Tensor *x = call_input(call, 0), *like = call_input(call, 1);
    DType dtype = like ? like->dtype : onnx_dtype(call, "to", DTYPE_NONE);
    if (dtype == x->dtype)
        return x;
    Expr value = element_of(x);
    if (dtype == DTYPE_FLOAT8_E8M0)
        return build_map(call->graph, x->shape, round_to_power(call, value), dtype);
    Expr result = call_flag(call, "saturate") ? saturating_cast(value, dtype) : value;
    // Until opset 24, infinities became NaN in these two types even under `saturate`.
    if (call->opset < 24 && (dtype == DTYPE_FLOAT8_E4M3FNUZ || dtype == DTYPE_FLOAT8_E5M2FNUZ))
        result = expr_select(formula_apply((Activation){.formula = FORMULA_IS_INFINITE}, value),
                             expr_cast(value, dtype), expr_cast(result, dtype));
    return build_map(call->graph, x->shape, result, dtype);
}

// A type with the same bits, whose bytes in memory hold those and nothing more.
static DType plain_bits(DType dtype) {
    return dtype == DTYPE_INT4   ? DTYPE_UINT4
           : dtype == DTYPE_INT2 ? DTYPE_UINT2
           : dtype == DTYPE_BOOL ? DTYPE_UINT8
                                 : dtype;
}

static Tensor *bit_cast(Call *call) {
    Tensor *x = call_input(call, 0);
    DType dtype = onnx_dtype(call, "to", DTYPE_NONE);
    if (dtype_info(plain_bits(dtype))->bits != dtype_info(plain_bits(x->dtype))->bits)
        fail(call->context, "%s and %s differ in their number of bits", dtype_name(x->dtype),
             dtype_name(dtype));
    x = build_cast(call->graph, x, plain_bits(x->dtype));
    return build_cast(call->graph, build_reinterpret(call->graph, x, plain_bits(dtype), x->shape),
                      dtype);
}

// An operator that broadcast only on request before opset 7.
#define BINARY(name, ...)                                               \
    ROW(1, name "(A, B; broadcast: int = 0, axis: int?)", __VA_ARGS__), \
        ROW(7, name "(A, B)", __VA_ARGS__)
#define CAST_ATTRIBUTES "saturate: bool = 1, round_mode: up|down|nearest = up"

static const Operator rows[] = {
    ROW(1, "Abs(X)", unary, OP_ABS),
    ROW(7, "Acos(X)", unary, OP_ACOS),
    ROW(9, "Acosh(X)", unary, OP_ACOSH),
    ROW(7, "Asin(X)", unary, OP_ASIN),
    ROW(9, "Asinh(X)", unary, OP_ASINH),
    ROW(7, "Atan(X)", unary, OP_ATAN),
    ROW(9, "Atanh(X)", unary, OP_ATANH),
    ROW(1, "Ceil(X)", unary, OP_CEIL),
    ROW(7, "Cos(X)", unary, OP_COS),
    ROW(9, "Cosh(X)", unary, OP_COSH),
    ROW(9, "Erf(X)", unary, OP_ERF),
    ROW(1, "Exp(X)", unary, OP_EXP),
    ROW(29, "Expm1(input)", unary, OP_EXPM1),
    ROW(1, "Floor(X)", unary, OP_FLOOR),
    ROW(1, "Log(X)", unary, OP_LOG),
    ROW(29, "Log1p(input)", unary, OP_LOG1P),
    ROW(1, "Neg(X)", unary, OP_NEGATE),
    ROW(11, "Round(X)", unary, OP_ROUND_EVEN),
    ROW(7, "Sin(X)", unary, OP_SIN),
    ROW(9, "Sinh(X)", unary, OP_SINH),
    ROW(1, "Sqrt(X)", unary, OP_SQRT),
    ROW(7, "Tan(X)", unary, OP_TAN),
    BINARY("Add", binary, OP_ADD),
    BINARY("Sub", binary, OP_SUBTRACT),
    BINARY("Mul", binary, OP_MULTIPLY),
    BINARY("Div", binary, OP_DIVIDE),
    BINARY("Pow", power),
    BINARY("And", binary, OP_AND),
    BINARY("Or", binary, OP_OR),
    BINARY("Xor", binary, OP_XOR),
    BINARY("Equal", binary, OP_EQUAL),
    BINARY("Less", binary, OP_LESS),
    BINARY("Greater", swapped, OP_LESS),
    ROW(12, "LessOrEqual(A, B)", binary, OP_LESS_EQUAL),
    ROW(12, "GreaterOrEqual(A, B)", swapped, OP_LESS_EQUAL),
    ROW(10, "Mod(A, B; fmod: bool = 0)", modulo),
    ROW(1, "Not(X)", invert),
    ROW(18, "BitwiseNot(X)", invert),
    ROW(18, "BitwiseAnd(A, B)", binary, OP_AND),
    ROW(18, "BitwiseOr(A, B)", binary, OP_OR),
    ROW(18, "BitwiseXor(A, B)", binary, OP_XOR),
    ROW(11, "BitShift(X, Y; direction: LEFT|RIGHT)", bit_shift),
    ROW(1, "Max(data...)", extreme, OP_MAX),
    ROW(1, "Min(data...)", extreme, OP_MIN),
    ROW(1, "Sum(data...)", sum, false),
    ROW(1, "Mean(data...)", sum, true),
    ROW(9, "Where(condition, X, Y)", where),
    ROW(10, "IsInf(X; detect_negative: int = 1, detect_positive: int = 1)", is_infinite),
    ROW(6, "Cast(input; to: int, " CAST_ATTRIBUTES ")", cast),
    ROW(15, "CastLike(input, target_type; " CAST_ATTRIBUTES ")", cast),
    ROW(26, "BitCast(input; to: int)", bit_cast),
};

const Family onnx_arithmetic = FAMILY("Arithmetic", rows);
