// The scalar primitives, each defined once as C that the evaluator runs and the emitter prints.
#ifndef GRAPHCC_IR_PRIMITIVE_H
#define GRAPHCC_IR_PRIMITIVE_H

#include "ir/dtype.h"

// X(OP, name, arity, cost, for float, for double, for int64_t, for uint64_t), over operands a and
// b. `0` marks a class that the primitive does not serve. Cost is roughly in additions.
// The last three are fixed-point arithmetic, for int32 alone.
// clang-format off
#define LIBM_PRIMITIVE(X, OP, name, cost) X(OP, name, 1, cost, name##f(a), name(a), 0, 0)
#define PRIMITIVES(X) \
    X(NEGATE, negate, 1, 1, -a, -a, (int64_t)(0 - (uint64_t)a), 0 - a) \
    X(ABS, abs, 1, 1, fabsf(a), fabs(a), a < 0 ? (int64_t)(0 - (uint64_t)a) : a, a) \
    X(FLOOR, floor, 1, 1, floorf(a), floor(a), a, a) \
    X(CEIL, ceil, 1, 1, ceilf(a), ceil(a), a, a) \
    X(ROUND, round, 1, 4, roundf(a), round(a), a, a) \
    X(ROUND_EVEN, round_even, 1, 1, rintf(a), rint(a), a, a) \
    X(SIGMOID, sigmoid, 1, 20, 1 / (1 + expf(-a)), 1 / (1 + exp(-a)), 0, 0) \
    LIBM_PRIMITIVE(X, SQRT, sqrt, 8) \
    LIBM_PRIMITIVE(X, EXP, exp, 16) \
    LIBM_PRIMITIVE(X, EXPM1, expm1, 20) \
    LIBM_PRIMITIVE(X, LOG, log, 20) \
    LIBM_PRIMITIVE(X, LOG1P, log1p, 20) \
    LIBM_PRIMITIVE(X, ERF, erf, 20) \
    LIBM_PRIMITIVE(X, SIN, sin, 40) \
    LIBM_PRIMITIVE(X, COS, cos, 40) \
    LIBM_PRIMITIVE(X, TAN, tan, 40) \
    LIBM_PRIMITIVE(X, ASIN, asin, 40) \
    LIBM_PRIMITIVE(X, ACOS, acos, 40) \
    LIBM_PRIMITIVE(X, ATAN, atan, 40) \
    LIBM_PRIMITIVE(X, SINH, sinh, 40) \
    LIBM_PRIMITIVE(X, COSH, cosh, 40) \
    LIBM_PRIMITIVE(X, TANH, tanh, 20) \
    LIBM_PRIMITIVE(X, ASINH, asinh, 40) \
    LIBM_PRIMITIVE(X, ACOSH, acosh, 40) \
    LIBM_PRIMITIVE(X, ATANH, atanh, 40) \
    X(ADD, add, 2, 1, a + b, a + b, (int64_t)((uint64_t)a + (uint64_t)b), a + b) \
    X(SUBTRACT, subtract, 2, 1, a - b, a - b, (int64_t)((uint64_t)a - (uint64_t)b), a - b) \
    X(MULTIPLY, multiply, 2, 1, a * b, a * b, (int64_t)((uint64_t)a * (uint64_t)b), a * b) \
    X(DIVIDE, divide, 2, 6, a / b, a / b, gk_divide(a, b), gk_divide_unsigned(a, b)) \
    X(REMAINDER, remainder, 2, 20, fmodf(a, b), fmod(a, b), gk_remainder(a, b), \
      gk_remainder_unsigned(a, b)) \
    X(POWER, power, 2, 40, powf(a, b), pow(a, b), gk_power(a, b), gk_power_unsigned(a, b)) \
    X(MAX, max, 2, 1, a >= b || a != a ? a : b, a >= b || a != a ? a : b, a > b ? a : b, \
      a > b ? a : b) \
    X(MIN, min, 2, 1, a <= b || a != a ? a : b, a <= b || a != a ? a : b, a < b ? a : b, \
      a < b ? a : b) \
    X(AND, and, 2, 1, 0, 0, a & b, a & b) \
    X(OR, or, 2, 1, 0, 0, a | b, a | b) \
    X(XOR, xor, 2, 1, 0, 0, a ^ b, a ^ b) \
    X(SHIFT_LEFT, shift_left, 2, 1, 0, 0, (int64_t)gk_shift_left((uint64_t)a, (uint64_t)b), \
      gk_shift_left(a, b)) \
    X(SHIFT_RIGHT, shift_right, 2, 1, 0, 0, gk_shift_right(a, b), gk_shift_right_unsigned(a, b)) \
    X(HIGH_MULTIPLY, high_multiply, 2, 3, 0, 0, gk_high_multiply((int32_t)a, (int32_t)b), 0) \
    X(UPPER_MULTIPLY, upper_multiply, 2, 2, 0, 0, gk_upper_multiply((int32_t)a, (int32_t)b), 0) \
    X(ROUNDING_SHIFT, rounding_shift, 2, 3, 0, 0, gk_rounding_shift((int32_t)a, (int32_t)b), 0)
// These give bool.
#define COMPARISONS(X) \
    X(EQUAL, equal, 2, 1, a == b, a == b, a == b, a == b) \
    X(LESS, less, 2, 1, a < b, a < b, a < b, a < b) \
    X(LESS_EQUAL, less_equal, 2, 1, a <= b, a <= b, a <= b, a <= b)
// clang-format on

#define AS_ENUMERATOR(OP, ...) OP_##OP,
typedef enum {
    // clang-format off
    PRIMITIVES(AS_ENUMERATOR)
    COMPARISONS(AS_ENUMERATOR)
    OP_CAST,        // (value), to the expression's type
    // clang-format on
    OP_SELECT,      // (condition, then, otherwise). Only the chosen side need be in bounds.
    OP_OVERRIDE,    // (value, surrogate): the value, with the gradient of the surrogate
    OP_CALL,        // (arguments) of function number `value` in the user's C: see function.h
    OP_CONSTANT,    // `value`. An int64 constant is also an index.
    OP_LOAD,        // `tensor` at (one index for each axis)
    OP_ACCUMULATOR, // a reduction's result, in its nest's `finish`
    OP_NONNEGATIVE, // (index) >= 0: the one form of comparison between indices
    // The rest are indices: exact int64 values with known bounds, in a canonical form.
    OP_SYMBOL,   // a run-time size, or a group's tile number
    OP_VARIABLE, // the loop variable of axis `value`, in [0, extent); its operand is the extent
    OP_SUM,      // `value` + the sum of factors[k] * operands[k], which are not sums
    OP_PRODUCT,  // the product of its operands, which are neither sums nor products
    OP_QUOTIENT, // (index, size), rounded down
    OP_MODULO,   // (index, size), in [0, size)
    OP_LEAST,    // (index, index)
    OP_MOST,     // (index, index)
    OP_CLAMP,    // (int64 value, last): a value from data, limited to [0, last]
} Op;
#undef AS_ENUMERATOR

// Sets out[k] from a[k] and b[k], for arrays of one class. Comparisons write int64_t. Unary
// primitives ignore `b`. Results are not yet wrapped to a narrow integer type.
typedef void RowFunction(void *out, const void *a, const void *b, int count);

typedef struct {
    const char *name;
    int arity, cost;
    const char *code[CLASS_COUNT];
    RowFunction *apply[CLASS_COUNT];
} Primitive;

static inline bool op_is_primitive(Op op) { return op < OP_CAST; }
static inline bool op_is_comparison(Op op) { return op >= OP_EQUAL && op <= OP_LESS_EQUAL; }

const Primitive *primitive_info(Op op);
bool primitive_serves(Op op, DType dtype);
// The primitive on operands of type `dtype`.
Scalar primitive_apply(Op op, DType dtype, Scalar a, Scalar b);

#endif
