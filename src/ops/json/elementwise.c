// Arithmetic, mathematical functions, comparison, logic and activations.
#include <math.h>

#include "ops/shared/builders.h"
#include "ops/shared/elementwise.h"
#include "ops/shared/formula.h"
#include "shape/broadcast.h"

static Tensor *unary(Call *call) {
    return build_unary(call->graph, (Op)call->datum, call_input(call, 0));
}

static Tensor *binary(Call *call) {
    return build_binary(call->graph, (Op)call->datum, call_input(call, 0), call_input(call, 1));
}

static Tensor *mirrored(Call *call) {
    Expr elements[2];
    Shape shape = broadcast_elements(call->graph, call_inputs(call, 0).items, 2, elements);
    return graph_map(call->graph, shape, expr_mirrored((Op)call->datum, elements[0], elements[1]));
}

static Tensor *not_equal(Call *call) {
    Tensor *equal = build_binary(call->graph, OP_EQUAL, call_input(call, 0), call_input(call, 1));
    return graph_map(call->graph, equal->shape, expr_not(element_of(equal)));
}

static Tensor *logical(Call *call) {
    Expr elements[2];
    Shape shape = broadcast_elements(call->graph, call_inputs(call, 0).items, 2, elements);
    Expr a = expr_cast(elements[0], DTYPE_BOOL), b = expr_cast(elements[1], DTYPE_BOOL);
    return graph_map(call->graph, shape, expr_binary((Op)call->datum, a, b));
}

static Tensor *bitwise_not(Call *call) {
    Tensor *x = call_input(call, 0);
    if (x->dtype != DTYPE_BOOL)
        require_integer(x, "x");
    return graph_map(call->graph, x->shape, expr_not(element_of(x)));
}

static Tensor *apply_pair(Call *call, Expr (*function)(Expr, Expr)) {
    Expr elements[2];
    Shape shape = broadcast_elements(call->graph, call_inputs(call, 0).items, 2, elements);
    DType dtype = dtype_common(elements[0]->dtype, elements[1]->dtype);
    Expr result = function(expr_cast(elements[0], dtype), expr_cast(elements[1], dtype));
    return build_map(call->graph, shape, result, dtype);
}

static Tensor *modulo(Call *call) { return apply_pair(call, formula_modulo); }
static Tensor *prelu(Call *call) { return apply_pair(call, formula_leaky); }

static Tensor *mean_n(Call *call) {
    TensorList terms = call_inputs(call, 0);
    DType dtype = DTYPE_NONE;
    FOR_EACH (term, terms)
        dtype = dtype_common(dtype, term->dtype);
    broadcast_elements(call->graph, terms.items, terms.count,
                       NEW(call->context, Expr, terms.count));
    Tensor *sum = build_cast(call->graph, terms.items[0], dtype_summed(dtype));
    for (int k = 1; k < terms.count; k++)
        sum = build_binary(call->graph, OP_ADD, sum, terms.items[k]);
    return build_cast(call->graph, build_with_number(call->graph, OP_DIVIDE, sum, terms.count),
                      dtype);
}

static Tensor *cast(Call *call) {
    return build_cast(call->graph, call_input(call, 0), call_dtype(call, "dtype"));
}

static Tensor *choose(Call *call) {
    return build_select(call->graph, call_input(call, 0), call_input(call, 1), call_input(call, 2));
}

static Tensor *where(Call *call) {
    Tensor *condition = call_input(call, 0), *x = call_input(call, 1), *y = call_input(call, 2);
    require_same_dtype(x, y);
    if (!shapes_match(call->graph, x->shape, y->shape))
        fail_shapes("the shapes differ (select broadcasts; where does not)", x, y);
    int rank = condition->shape.rank == 1 && x->shape.rank > 1 ? 1 : x->shape.rank;
    if (!shapes_match(call->graph, condition->shape, tuple_slice(x->shape, 0, rank)))
        fail_shapes("the condition must match the whole shape or its first axis", condition, x);
    Tuple position = shape_variables(x->shape);
    Expr chosen = expr_select(expr_load(condition, tuple_slice(position, 0, rank)),
                              expr_load(x, position), expr_load(y, position));
    return graph_map(call->graph, x->shape, chosen);
}

// A limit beyond the range of an integer type is the end of that range.
static Expr clip_limit(const Call *call, const char *name, DType dtype) {
    double limit = call_real(call, name);
    if (limit < scalar_cast(dtype_lowest(dtype), dtype, DTYPE_FLOAT64).real)
        return expr_constant(call->pool, dtype, dtype_lowest(dtype));
    if (limit >= scalar_cast(dtype_highest(dtype), dtype, DTYPE_FLOAT64).real)
        return expr_constant(call->pool, dtype, dtype_highest(dtype));
    return call_scalar(call, name, dtype);
}

static Tensor *clip(Call *call) {
    Tensor *x = call_input(call, 0);
    double low = call_real(call, "min"), high = call_real(call, "max");
    if (!islessequal(low, high))
        fail(call->context, "min is %g, but must be at most max, which is %g", low, high);
    Expr limited = formula_clip(element_of(x), clip_limit(call, "min", x->dtype),
                                clip_limit(call, "max", x->dtype));
    return build_map(call->graph, x->shape, limited, x->dtype);
}

static Tensor *hard_sigmoid(Call *call) {
    return build_activation(call->graph, (Activation){FORMULA_HARD_SIGMOID, 0.2, 0.5},
                            call_input(call, 0));
}

static Tensor *silu(Call *call) {
    return build_activation(call->graph, (Activation){FORMULA_SWISH, 1, 0}, call_input(call, 0));
}

static Tensor *softplus(Call *call) {
    Tensor *x = call_input(call, 0);
    DType dtype = dtype_fractional(x->dtype);
    Expr beta = call_scalar(call, "beta", dtype_computed(dtype));
    if (expr_equals(beta, 0))
        fail(call->context, "beta must not be 0");
    Expr soft = formula_apply((Activation){.formula = FORMULA_SOFTPLUS},
                              expr_multiply(element_of(x), beta));
    return build_map(call->graph, x->shape, expr_divide(soft, beta), dtype);
}

static const Operator arithmetic[] = {
    {"add(a, b)", binary, OP_ADD, 0, "`a + b`."},
    {"subtract(a, b)", binary, OP_SUBTRACT, 0, "`a - b`."},
    {"multiply(a, b)", binary, OP_MULTIPLY, 0, "`a * b`."},
    {"divide(a, b)", binary, OP_DIVIDE, 0, "`a / b`. Integers truncate, and give 0 for `b` = 0."},
    {"power(a, b)", binary, OP_POWER, 0, "C's `pow(a, b)`."},
    {"remainder(a, b)", binary, OP_REMAINDER, 0,
     "The remainder with the sign of `a`, as C's `%` and `fmod`."},
    {"modulo(a, b)", modulo, 0, 0, "The remainder with the sign of `b`, as Python's `%`."},
    {"maximum(a, b)", binary, OP_MAX, 0, "The larger, or NaN if either is."},
    {"minimum(a, b)", binary, OP_MIN, 0, "The smaller, or NaN if either is."},
    {"mean_n(x...)", mean_n, 0, 0, "The elementwise mean of the inputs. Integers truncate."},
    {"negate(x)", unary, OP_NEGATE, 0, "`-x`."},
    {"abs(x)", unary, OP_ABS, 0, "The absolute value."},
    {"sign(x)", formula_builder, FORMULA_SIGN, 0, "-1, 0 or 1. NaN stays NaN."},
    {"square(x)", formula_builder, FORMULA_SQUARE, 0, "`x * x`."},
    {"floor(x)", unary, OP_FLOOR, 0, "Rounds down."},
    {"ceil(x)", unary, OP_CEIL, 0, "Rounds up."},
    {"truncate(x)", formula_builder, FORMULA_TRUNCATE, 0, "Rounds toward zero."},
    {"round(x)", unary, OP_ROUND, 0, "Rounds to the nearest integer, halves away from zero."},
    {"round_even(x)", unary, OP_ROUND_EVEN, 0, "Rounds to the nearest integer, halves to even."},
    {"clip(x; min: real, max: real)", clip, 0, 0,
     "Limits `x` to `[min, max]`. `min` must not exceed `max`; `\"inf\"` and `\"-inf\"` leave a "
     "side open."},
    {"cast(x; dtype: dtype)", cast, 0, 0,
     "Converts the elements. Floats truncate to integers, integers wrap, and bool is `x != 0`."},
    {"copy(x)", formula_builder, FORMULA_IDENTITY, 0, "`x` under another name."},
};
const Family json_arithmetic = FAMILY("Arithmetic", arithmetic);

static const Operator math[] = {
    {"reciprocal(x)", formula_builder, FORMULA_RECIPROCAL, 0, "`1 / x`."},
    {"sqrt(x)", unary, OP_SQRT, 0, "The square root."},
    {"rsqrt(x)", formula_builder, FORMULA_RSQRT, 0, "`1 / sqrt(x)`."},
    {"exp(x)", unary, OP_EXP, 0, "e to the power `x`."},
    {"expm1(x)", unary, OP_EXPM1, 0, "`exp(x) - 1`, accurate near 0."},
    {"log(x)", unary, OP_LOG, 0, "The natural logarithm."},
    {"log1p(x)", unary, OP_LOG1P, 0, "`log(1 + x)`, accurate near 0."},
    {"log2(x)", formula_builder, FORMULA_LOG2, 0, "The logarithm to base 2."},
    {"log10(x)", formula_builder, FORMULA_LOG10, 0, "The logarithm to base 10."},
    {"erf(x)", unary, OP_ERF, 0, "The error function."},
    {"sin(x)", unary, OP_SIN, 0, "The sine of an angle in radians."},
    {"cos(x)", unary, OP_COS, 0, "The cosine."},
    {"tan(x)", unary, OP_TAN, 0, "The tangent."},
    {"asin(x)", unary, OP_ASIN, 0, "The inverse sine."},
    {"acos(x)", unary, OP_ACOS, 0, "The inverse cosine."},
    {"atan(x)", unary, OP_ATAN, 0, "The inverse tangent."},
    {"sinh(x)", unary, OP_SINH, 0, "The hyperbolic sine."},
    {"cosh(x)", unary, OP_COSH, 0, "The hyperbolic cosine."},
    {"tanh(x)", unary, OP_TANH, 0, "The hyperbolic tangent."},
    {"asinh(x)", unary, OP_ASINH, 0, "The inverse hyperbolic sine."},
    {"acosh(x)", unary, OP_ACOSH, 0, "The inverse hyperbolic cosine."},
    {"atanh(x)", unary, OP_ATANH, 0, "The inverse hyperbolic tangent."},
};
const Family json_math = FAMILY("Mathematical functions", math);

static const Operator logic[] = {
    {"equal(a, b)", binary, OP_EQUAL, 0, "`a == b`, as bool."},
    {"not_equal(a, b)", not_equal, 0, 0, "`a != b`, as bool."},
    {"less(a, b)", binary, OP_LESS, 0, "`a < b`, as bool."},
    {"less_equal(a, b)", binary, OP_LESS_EQUAL, 0, "`a <= b`, as bool."},
    {"greater(a, b)", mirrored, OP_LESS, 0, "`a > b`, as bool."},
    {"greater_equal(a, b)", mirrored, OP_LESS_EQUAL, 0, "`a >= b`, as bool."},
    {"is_nan(x)", formula_builder, FORMULA_IS_NAN, 0, "Whether `x` is NaN."},
    {"is_inf(x)", formula_builder, FORMULA_IS_INFINITE, 0, "Whether `x` is infinite."},
    {"is_finite(x)", formula_builder, FORMULA_IS_FINITE, 0, "Whether `x` is neither."},
    {"logical_and(a, b)", logical, OP_AND, 0, "Whether both are non-zero."},
    {"logical_or(a, b)", logical, OP_OR, 0, "Whether either is non-zero."},
    {"logical_xor(a, b)", logical, OP_XOR, 0, "Whether just one is non-zero."},
    {"logical_not(x)", formula_builder, FORMULA_LOGICAL_NOT, 0, "Whether `x` is zero."},
    {"bitwise_and(a, b)", binary, OP_AND, 0, "The bits that both integers have."},
    {"bitwise_or(a, b)", binary, OP_OR, 0, "The bits that either has."},
    {"bitwise_xor(a, b)", binary, OP_XOR, 0, "The bits that just one has."},
    {"bitwise_not(x)", bitwise_not, 0, 0, "Flips every bit."},
    {"shift_left(a, b)", binary, OP_SHIFT_LEFT, 0, "`a << b`."},
    {"shift_right(a, b)", binary, OP_SHIFT_RIGHT, 0, "`a >> b`, keeping the sign."},
    {"select(cond, x, y)", choose, 0, 0,
     "`x` where `cond` is non-zero, else `y`. All three broadcast."},
    {"where(cond, x, y)", where, 0, 0,
     "`select` without broadcasting: `x` and `y` have one shape and type. `cond` has that shape "
     "too, or is a vector of length `x.shape[0]` that picks whole rows."},
};
const Family json_logic = FAMILY("Comparison and logic", logic);

static const Operator activations[] = {
    {"relu(x)", formula_builder, FORMULA_RELU, 0, "`max(x, 0)`."},
    {"leaky_relu(x; alpha: real = 0.01)", formula_builder, FORMULA_LEAKY_RELU, 0,
     "`alpha * x` below 0, else `x`."},
    {"prelu(x, slope)", prelu, 0, 0, "`slope * x` below 0, else `x`. The inputs broadcast."},
    {"elu(x; alpha: real = 1)", formula_builder, FORMULA_ELU, 0,
     "`alpha * (exp(x) - 1)` below 0, else `x`."},
    {"selu(x; alpha: real = 1.6732632423543772, gamma: real = 1.0507009873554805)", formula_builder,
     FORMULA_SELU, 0, "`gamma * elu(x)`."},
    {"gelu(x; approximate: none|tanh = none)", gelu_builder, 0, 0,
     "`x * (1 + erf(x / sqrt(2))) / 2`, or its usual approximation by `tanh`."},
    {"sigmoid(x)", unary, OP_SIGMOID, 0, "`1 / (1 + exp(-x))`."},
    {"hard_sigmoid(x)", hard_sigmoid, 0, 0, "`0.2 * x + 0.5`, limited to `[0, 1]`."},
    {"silu(x)", silu, 0, 0, "`x * sigmoid(x)`, also known as swish."},
    {"hard_swish(x)", formula_builder, FORMULA_HARD_SWISH, 0,
     "`x` times `x / 6 + 0.5` limited to `[0, 1]`."},
    {"softplus(x; beta: real = 1)", softplus, 0, 0,
     "`log(1 + exp(beta * x)) / beta`, without overflow. `beta` is not 0."},
    {"softsign(x)", formula_builder, FORMULA_SOFTSIGN, 0, "`x / (1 + abs(x))`."},
    {"mish(x)", formula_builder, FORMULA_MISH, 0, "`x * tanh(softplus(x))`."},
    {"softmax(x; axis: int = -1)", softmax_builder, false, 0,
     "`exp(x)` over its sum along `axis`, without overflow."},
    {"log_softmax(x; axis: int = -1)", softmax_builder, true, 0, "The logarithm of `softmax`."},
};
const Family json_activations = FAMILY("Activations", activations);
