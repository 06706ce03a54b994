// Scalar functions that are made of several primitives.
#ifndef GRAPHCC_OPS_SHARED_FORMULA_H
#define GRAPHCC_OPS_SHARED_FORMULA_H

#include "ir/graph.h"

// The comments use a and b for `alpha` and `beta`.
typedef enum {
    // These keep an integer's type.
    FORMULA_IDENTITY,
    FORMULA_RELU,
    FORMULA_SIGN,
    FORMULA_SQUARE,
    FORMULA_TRUNCATE,
    // These give bool.
    FORMULA_IS_NAN,
    FORMULA_IS_INFINITE,
    FORMULA_IS_FINITE,
    FORMULA_LOGICAL_NOT,
    // These give floats.
    FORMULA_RECIPROCAL,
    FORMULA_RSQRT,
    FORMULA_LOG2,
    FORMULA_LOG10,
    FORMULA_SIGMOID,
    FORMULA_TANH,
    FORMULA_AFFINE,           // a * x + b
    FORMULA_SCALED_TANH,      // a * tanh(b * x)
    FORMULA_LEAKY_RELU,       // a * x below 0
    FORMULA_THRESHOLDED_RELU, // 0 unless x > a
    FORMULA_ELU,              // a * (exp(x) - 1) below 0
    FORMULA_SELU,             // b * elu(x)
    FORMULA_CELU,             // a * (exp(x / a) - 1) below 0
    FORMULA_HARD_SIGMOID,     // a * x + b, limited to [0, 1]
    FORMULA_HARD_SWISH,
    FORMULA_SWISH, // x * sigmoid(a * x)
    FORMULA_SOFTSIGN,
    FORMULA_SOFTPLUS, // log(1 + exp(x))
    FORMULA_MISH,
    FORMULA_GELU,
    FORMULA_GELU_TANH,
} Formula;

typedef struct {
    Formula formula;
    double alpha, beta;
} Activation;

Expr formula_apply(Activation activation, Expr x);
// The type of its result on a tensor of `dtype`.
DType formula_dtype(Formula formula, DType dtype);
// A map of it over x, in that type.
Tensor *build_activation(Graph *graph, Activation activation, Tensor *x);

// min(max(x, low), high). Either limit may be NULL.
Expr formula_clip(Expr x, Expr low, Expr high);
// slope * x below 0.
Expr formula_leaky(Expr x, Expr slope);
// The remainder with the sign of the divisor.
Expr formula_modulo(Expr a, Expr b);

#endif
