// Activations and other scalar functions, from primitives.
#include "ops/shared/formula.h"

#include <math.h>

#include "ops/shared/elementwise.h"

static const double sqrt_half = 0.70710678118654752440, sqrt_two_over_pi = 0.79788456080286535588;

static Expr times(Expr x, double factor) { return expr_multiply(x, expr_like(x, factor)); }
static Expr plus(Expr x, double amount) { return expr_add(x, expr_like(x, amount)); }
static Expr reciprocal(Expr x) { return expr_divide(expr_like(x, 1), x); }
static Expr is_negative(Expr x) { return expr_less(x, expr_like(x, 0)); }
static Expr relu(Expr x) { return expr_max(x, expr_like(x, 0)); }

Expr formula_clip(Expr x, Expr low, Expr high) {
    x = low ? expr_extreme(OP_MAX, x, low) : x;
    return high ? expr_extreme(OP_MIN, high, x) : x;
}

Expr formula_leaky(Expr x, Expr slope) {
    return expr_select(is_negative(x), expr_multiply(x, slope), x);
}

Expr formula_modulo(Expr a, Expr b) {
    if (expr_is_index(a) && expr_is_index(b) && b->low > 0 && !b->axes && !(b->has & HAS_LOAD) &&
        a->low >= INT32_MIN && a->high <= INT32_MAX && b->high <= INT32_MAX)
        return index_modulo(a, b);
    Expr rest = expr_binary(OP_REMAINDER, a, b);
    Expr is_opposed = expr_binary(OP_XOR, is_negative(rest), is_negative(b));
    Expr is_off = expr_and(is_opposed, expr_cast(rest, DTYPE_BOOL));
    return expr_select(is_off, expr_add(rest, b), rest);
}

static Expr sign(Expr x) {
    Expr rest = expr_select(is_negative(x), expr_like(x, -1), x); // 0 and NaN stay
    return expr_select(expr_less(expr_like(x, 0), x), expr_like(x, 1), rest);
}

static Expr hard_sigmoid(Expr x, double slope, double offset) {
    return formula_clip(plus(times(x, slope), offset), expr_like(x, 0), expr_like(x, 1));
}

// The exponential sees no positive x, where it could overflow and spoil a gradient.
static Expr elu(Expr x, double alpha, double scale) {
    Expr below = expr_unary(OP_EXPM1, times(expr_extreme(OP_MIN, expr_like(x, 0), x), scale));
    return expr_select(expr_less(expr_like(x, 0), x), x, times(below, alpha));
}

// max(x, 0) + log(1 + exp(-|x|)). One test picks both signs, so the slope at 0 is right too.
static Expr softplus(Expr x) {
    Expr below = is_negative(x);
    Expr tail = expr_unary(OP_EXP, expr_select(below, x, expr_unary(OP_NEGATE, x)));
    return expr_add(expr_select(below, expr_like(x, 0), x), expr_unary(OP_LOG1P, tail));
}

// x times the chance that a normal number is below it. In float32, 1 + erf would leave few digits
// of the lower tail, so that is a bell curve times a polynomial, fitted to the tail's relative
// error.
static Expr gelu(Expr x) {
    static const double terms[] = {0.0364388417, -0.160040502, 0.210548924, -0.0567987408,
                                   0.129747238,  0.0997176034, 0.120755247, 0.119631406};
    Expr by_erf = expr_multiply(times(x, 0.5), plus(expr_unary(OP_ERF, times(x, sqrt_half)), 1));
    if (x->dtype == DTYPE_FLOAT64)
        return by_erf;
    Expr t = reciprocal(plus(times(expr_unary(OP_ABS, x), 0.3), 1)), tail = times(t, terms[0]);
    for (int k = 1; k < COUNT_OF(terms); k++)
        tail = expr_multiply(plus(tail, terms[k]), t);
    tail = expr_multiply(tail, expr_unary(OP_EXP, times(expr_multiply(x, x), -0.5)));
    Expr chance = expr_select(is_negative(x), tail, expr_subtract(expr_like(x, 1), tail));
    return expr_override(expr_multiply(x, chance), by_erf);
}

static Expr gelu_tanh(Expr x) {
    Expr cube = expr_multiply(expr_multiply(x, x), x);
    Expr inner = times(expr_add(x, times(cube, 0.044715)), sqrt_two_over_pi);
    return expr_multiply(times(x, 0.5), plus(expr_unary(OP_TANH, inner), 1));
}

static Expr infinity_test(Op comparison, Expr x) {
    return expr_binary(comparison, expr_unary(OP_ABS, x), expr_like(x, INFINITY));
}

Expr formula_apply(Activation activation, Expr x) {
    double a = activation.alpha, b = activation.beta;
    if (activation.formula > FORMULA_TRUNCATE && activation.formula != FORMULA_LOGICAL_NOT)
        x = expr_cast(x, dtype_computed(dtype_fractional(x->dtype)));
    switch (activation.formula) {
    case FORMULA_IDENTITY: break;
    case FORMULA_RELU: return relu(x);
    case FORMULA_SIGN: return sign(x);
    case FORMULA_SQUARE: return expr_multiply(x, x);
    case FORMULA_TRUNCATE:
        return expr_select(is_negative(x), expr_unary(OP_CEIL, x), expr_unary(OP_FLOOR, x));
    case FORMULA_IS_NAN: return expr_not(expr_equal(x, x));
    case FORMULA_IS_INFINITE: return infinity_test(OP_EQUAL, x);
    case FORMULA_IS_FINITE: return infinity_test(OP_LESS, x);
    case FORMULA_LOGICAL_NOT: return expr_not(expr_cast(x, DTYPE_BOOL));
    case FORMULA_RECIPROCAL: return reciprocal(x);
    case FORMULA_RSQRT: return reciprocal(expr_unary(OP_SQRT, x));
    case FORMULA_LOG2: return expr_divide(expr_unary(OP_LOG, x), expr_like(x, log(2)));
    case FORMULA_LOG10: return expr_divide(expr_unary(OP_LOG, x), expr_like(x, log(10)));
    case FORMULA_SIGMOID: return expr_unary(OP_SIGMOID, x);
    case FORMULA_TANH: return expr_unary(OP_TANH, x);
    case FORMULA_AFFINE: return plus(times(x, a), b);
    case FORMULA_SCALED_TANH: return times(expr_unary(OP_TANH, times(x, b)), a);
    case FORMULA_LEAKY_RELU: return formula_leaky(x, expr_like(x, a));
    case FORMULA_THRESHOLDED_RELU:
        return expr_select(expr_less(expr_like(x, a), x), x, expr_like(x, 0));
    case FORMULA_ELU: return elu(x, a, 1);
    case FORMULA_SELU: return times(elu(x, a, 1), b);
    case FORMULA_CELU: return elu(x, a, 1 / a);
    case FORMULA_HARD_SIGMOID: return hard_sigmoid(x, a, b);
    case FORMULA_HARD_SWISH: return expr_multiply(x, hard_sigmoid(x, 1.0 / 6, 0.5));
    case FORMULA_SWISH: return expr_multiply(x, expr_unary(OP_SIGMOID, times(x, a)));
    case FORMULA_SOFTSIGN: return expr_divide(x, plus(expr_unary(OP_ABS, x), 1));
    case FORMULA_SOFTPLUS: return softplus(x);
    case FORMULA_MISH: return expr_multiply(x, expr_unary(OP_TANH, softplus(x)));
    case FORMULA_GELU: return gelu(x);
    case FORMULA_GELU_TANH: return gelu_tanh(x);
    }
    return x;
}

DType formula_dtype(Formula formula, DType dtype) {
    if (formula <= FORMULA_TRUNCATE)
        return dtype;
    return formula <= FORMULA_LOGICAL_NOT ? DTYPE_BOOL : dtype_fractional(dtype);
}

Tensor *build_activation(Graph *graph, Activation activation, Tensor *x) {
    return build_map(graph, x->shape, formula_apply(activation, element_of(x)),
                     formula_dtype(activation.formula, x->dtype));
}
