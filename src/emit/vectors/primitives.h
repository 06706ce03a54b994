// The primitives that the vector layer has on floats, for generated C and for strips alike.
#ifndef GRAPHCC_EMIT_VECTORS_PRIMITIVES_H
#define GRAPHCC_EMIT_VECTORS_PRIMITIVES_H

// clang-format off
#define UNARY_PRIMITIVES(X) \
    X(NEGATE, -) X(ABS, gk_abs) X(SQRT, gk_sqrt) X(SIGMOID, gk_sigmoid) X(EXP, gk_exp) \
    X(EXPM1, gk_expm1) X(LOG, gk_log) X(LOG1P, gk_log1p) X(ERF, gk_erf) X(TANH, gk_tanh) \
    X(ROUND_EVEN, gk_round_even) X(FLOOR, gk_floor) X(CEIL, gk_ceil) X(SIN, gk_sin) \
    X(COS, gk_cos) X(TAN, gk_tan) X(ASIN, gk_asin) X(ACOS, gk_acos) X(ATAN, gk_atan) \
    X(SINH, gk_sinh) X(COSH, gk_cosh) X(ASINH, gk_asinh) X(ACOSH, gk_acosh) X(ATANH, gk_atanh)
#define BINARY_PRIMITIVES(X) X(MAX, gk_max) X(MIN, gk_min)
#define INFIX_PRIMITIVES(X) X(ADD, +) X(SUBTRACT, -) X(MULTIPLY, *) X(DIVIDE, /)
#define INFIX_TESTS(X) X(EQUAL, ==) X(LESS, <) X(LESS_EQUAL, <=)
// clang-format on

#endif
