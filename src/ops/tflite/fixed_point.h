// The functions that TFLite computes in fixed point. All values are int32. Qn means that n bits lie
// between the sign and the point, so that Q0 holds [-1, 1).
#ifndef GRAPHCC_OPS_TFLITE_FIXED_POINT_H
#define GRAPHCC_OPS_TFLITE_FIXED_POINT_H

#include "ops/tflite/common.h"

static inline Expr plus(Expr x, int64_t amount) {
    return expr_add(x, expr_like(x, (double)amount));
}
static inline Expr times(Expr x, int64_t factor) {
    return expr_multiply(x, expr_like(x, (double)factor));
}
static inline Expr is_below(Expr x, int64_t limit) {
    return expr_less(x, expr_like(x, (double)limit));
}
static inline Expr shifted_left(Expr x, int count) {
    return expr_binary(OP_SHIFT_LEFT, x, expr_like(x, count));
}
// It rounds down.
static inline Expr shifted_right(Expr x, int count) {
    return expr_binary(OP_SHIFT_RIGHT, x, expr_like(x, count));
}
// To the nearest, with ties away from zero.
static inline Expr rounded_right(Expr x, int count) {
    return expr_binary(OP_ROUNDING_SHIFT, x, expr_like(x, count));
}
// Qm times Qn is Q(m + n).
static inline Expr fixed_product(Expr a, Expr b) { return expr_binary(OP_HIGH_MULTIPLY, a, b); }

// How far x, which is not negative, can move left before it reaches the sign.
Expr fixed_headroom(Expr x);
// The same as rounded_right, for a count from data that may be over 31.
Expr fixed_divide_by_power(Expr x, Expr count);

// exp(x) in Q0, for x <= 0 in Qn, where n is at most 5.
Expr fixed_exp(Expr x, int integer_bits);
// Of Q4, in Q0.
Expr fixed_logistic(Expr x);
Expr fixed_tanh(Expr x);
// log(x) in Q5, for x >= 1 in Q12.
Expr fixed_log(Expr x);
// 1 / m in Q0, where m is the positive x moved left by its headroom, and read as from 1 to 2.
Expr fixed_reciprocal(Expr x, Expr headroom);
// 1 / sqrt(x) for an integer, as a multiplier and a shift for expr_rescale.
Expr fixed_inverse_root(Expr x, Expr *shift);

// The logistic function or tanh as int16 in [-1, 1), of a number in steps of 1 / (3 * 4096).
Expr interpolated_curve(Graph *graph, Expr x, bool is_tanh);

// A function of int16 levels, which is linear between 513 samples. It takes and gives float32.
typedef Expr RealFunction(const Call *call, Expr x);
Tensor *build_sampled_function(const Call *call, RealFunction *function, Encoding input,
                               float output_scale);
Expr interpolate_samples(Tensor *samples, Expr level);

#endif
