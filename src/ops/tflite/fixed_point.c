// Fixed-point functions as expressions. Each takes the steps of the gemmlowp library, on which
// TFLite builds, since every rounding on the way shows in the result.
#include "ops/tflite/fixed_point.h"

#include <math.h>

#include "ops/shared/formula.h"

static Expr constant(Expr like, double value, int integer_bits) {
    return expr_like(like, fmin(round(ldexp(value, 31 - integer_bits)), INT32_MAX));
}

static Expr negated(Expr x) { return expr_unary(OP_NEGATE, x); }

static Expr bits_of(Expr x, int64_t mask) { return expr_and(x, expr_like(x, (double)mask)); }

static Expr saturating_left(Expr x, Expr count) {
    Expr highest = expr_like(x, INT32_MAX), limit = expr_binary(OP_SHIFT_RIGHT, highest, count);
    return expr_select(expr_less(limit, x), highest,
                       expr_select(expr_less(x, negated(limit)), expr_like(x, INT32_MIN),
                                   expr_binary(OP_SHIFT_LEFT, x, count)));
}

// From Qn to Q(n - count).
static Expr refined(Expr x, int count) { return saturating_left(x, expr_like(x, count)); }

Expr fixed_headroom(Expr x) {
    Expr total = expr_like(x, 0);
    for (int count = 16; count; count /= 2) {
        Expr step = times(expr_cast(is_below(x, INT64_C(1) << (31 - count)), DTYPE_INT32), count);
        x = expr_binary(OP_SHIFT_LEFT, x, step);
        total = expr_add(total, step);
    }
    return total;
}

Expr fixed_divide_by_power(Expr x, Expr count) {
    return expr_select(is_below(count, 32), expr_binary(OP_ROUNDING_SHIFT, x, count),
                       expr_like(x, 0));
}

// For x in [-1/4, 0), by four terms of the series around -1/8.
static Expr exp_near_zero(Expr x) {
    x = expr_add(x, constant(x, 0.125, 0));
    Expr square = fixed_product(x, x), cube = fixed_product(square, x);
    Expr high = expr_add(rounded_right(fixed_product(square, square), 2), cube);
    Expr rest = rounded_right(expr_add(fixed_product(high, constant(x, 1.0 / 3, 0)), square), 1);
    Expr centre = constant(x, exp(-0.125), 0);
    return expr_add(centre, fixed_product(centre, expr_add(x, rest)));
}

// Each bit of the whole quarters then brings a constant factor.
Expr fixed_exp(Expr x, int integer_bits) {
    int64_t quarter = INT64_C(1) << (29 - integer_bits);
    Expr fraction = plus(bits_of(x, quarter - 1), -quarter), whole = expr_subtract(fraction, x);
    Expr result = exp_near_zero(shifted_left(fraction, integer_bits));
    for (int bit = 0; bit < integer_bits + 2; bit++)
        result = expr_select(bits_of(whole, quarter << bit),
                             fixed_product(result, constant(x, exp(-ldexp(0.25, bit)), 0)), result);
    return expr_select(x, result, constant(x, 1, 0));
}

// 2 / (1 + x) in Q2, for x in [0, 1], by three of Newton's steps.
static Expr two_over_one_plus(Expr x) {
    Expr half = expr_add(shifted_right(x, 1), constant(x, 0.5, 0));
    Expr y = expr_add(fixed_product(half, constant(x, -32.0 / 17, 2)), constant(x, 48.0 / 17, 2));
    for (int step = 0; step < 3; step++) {
        Expr error = expr_subtract(constant(x, 1, 2), fixed_product(half, y));
        y = expr_add(y, shifted_left(fixed_product(y, error), 2));
    }
    return y;
}

static Expr one_over_one_plus(Expr x) { return refined(two_over_one_plus(x), 1); }

static Expr minus_magnitude(Expr x) { return negated(expr_unary(OP_ABS, x)); }

Expr fixed_logistic(Expr x) {
    Expr upper = one_over_one_plus(fixed_exp(minus_magnitude(x), 4));
    Expr y = expr_select(is_below(x, 0), expr_subtract(constant(x, 1, 0), upper), upper);
    return expr_select(x, y, constant(x, 0.5, 0));
}

// Q4 read as Q5 is twice the number.
Expr fixed_tanh(Expr x) {
    Expr quotient = two_over_one_plus(fixed_exp(minus_magnitude(x), 5));
    Expr upper = refined(expr_subtract(quotient, constant(x, 1, 2)), 2);
    return expr_select(x, expr_select(is_below(x, 0), negated(upper), upper), x);
}

// x is r times a power of sqrt(2), with r near the fourth root of 1/2. A rational function then
// gives the logarithm of r over that root. The sums are in Q6.
Expr fixed_log(Expr x) {
    double root = sqrt(sqrt(2));
    Expr root_half = constant(x, sqrt(0.5), 0), centre = constant(x, 1 / root, 0);
    Expr odd_room = fixed_headroom(x), even_room = fixed_headroom(fixed_product(x, root_half));
    Expr odd = refined(fixed_product(expr_binary(OP_SHIFT_LEFT, x, odd_room), root_half), 1);
    Expr r = expr_min(odd, saturating_left(x, even_room));
    Expr power = expr_max(expr_subtract(constant(x, 11.25, 6), shifted_left(odd_room, 25)),
                          expr_subtract(constant(x, 11.75, 6), shifted_left(even_room, 25)));
    Expr mean = expr_add(expr_add(shifted_right(r, 1), shifted_right(centre, 1)),
                         bits_of(expr_or(r, centre), 1));
    Expr q = shifted_left(expr_subtract(r, centre), 1), square = fixed_product(q, q);
    Expr top = expr_add(fixed_product(q, r),
                        fixed_product(fixed_product(q, square), constant(x, 11.0 / 240 * root, 0)));
    Expr series = expr_add(expr_add(q, constant(x, 2 / root - root, 0)),
                           fixed_product(square, constant(x, root / 20, 0)));
    Expr bottom = expr_add(fixed_product(mean, series), fixed_product(q, constant(x, root / 4, 0)));
    return refined(expr_add(fixed_product(power, constant(x, log(2), 0)),
                            fixed_product(rounded_right(top, 6), one_over_one_plus(bottom))),
                   1);
}

Expr fixed_reciprocal(Expr x, Expr headroom) {
    Expr mantissa = expr_binary(OP_SHIFT_LEFT, x, headroom);
    return one_over_one_plus(shifted_left(plus(mantissa, -(1 << 30)), 1));
}

// x is brought into [2^27, 2^29) by a power of 4, and five of Newton's steps follow in Q3.
Expr fixed_inverse_root(Expr x, Expr *shift) {
    Expr is_trivial = is_below(x, 2);
    Expr pairs = plus(shifted_right(fixed_headroom(x), 1), -1);
    x = expr_select(is_below(pairs, 0), shifted_right(x, 2),
                    expr_binary(OP_SHIFT_LEFT, x, times(pairs, 2)));
    Expr half = rounded_right(shifted_right(x, 1), 1), y = constant(x, 1, 3);
    for (int step = 0; step < 5; step++) {
        Expr cube = refined(fixed_product(fixed_product(y, y), y), 6);
        y = refined(expr_subtract(fixed_product(y, constant(x, 1.5, 3)), fixed_product(half, cube)),
                    3);
    }
    Expr zero = expr_like(x, 0), left = plus(pairs, -11);
    y = expr_binary(OP_SHIFT_LEFT, fixed_product(y, constant(x, sqrt(0.5), 0)),
                    expr_max(left, zero));
    *shift = expr_min(left, zero);
    return expr_select(is_trivial, constant(x, 1, 0), y);
}

static double scaled_logistic(double step) { return 65536 / (1 + exp(-step / 24)); }

// Each sample moves by half of the error that a line to the next makes at its middle.
static Tensor *logistic_samples(Graph *graph) {
    enum { COUNT = 256 };
    uint16_t *samples = NEW(graph->context, uint16_t, COUNT);
    for (int k = 0; k < COUNT - 1; k++) {
        double line = (scaled_logistic(k) + scaled_logistic(k + 1)) / 2;
        samples[k] = (uint16_t)lround(scaled_logistic(k) + (scaled_logistic(k + 0.5) - line) / 2);
    }
    samples[COUNT - 1] = UINT16_MAX;
    return tensor_constant(graph->pool, DTYPE_UINT16, TUPLE(graph_size(graph, COUNT)), samples);
}

static Expr sample_at(Tensor *samples, Expr position) {
    return expr_cast(table_item(samples, position), DTYPE_INT32);
}

// tanh(x) is 2 * logistic(2 * x) - 1.
Expr interpolated_curve(Graph *graph, Expr x, bool is_tanh) {
    int bits = is_tanh ? 8 : 9;
    Tensor *samples = logistic_samples(graph);
    Expr magnitude = expr_unary(OP_ABS, x), whole = shifted_right(magnitude, bits);
    Expr base = sample_at(samples, whole);
    Expr rise = expr_subtract(sample_at(samples, plus(whole, 1)), base);
    Expr y = expr_add(shifted_left(base, bits),
                      expr_multiply(bits_of(magnitude, (1 << bits) - 1), rise));
    y = expr_select(is_below(whole, 255), y, expr_like(x, is_tanh ? 0xFFFF << 8 : 0x7FFF << 10));
    y = expr_select(is_below(x, 0), plus(negated(y), (1 << (16 + bits)) - 1), y);
    y = is_tanh ? shifted_right(plus(y, 128 - (1 << 23)), 8) : shifted_right(plus(y, 512), 10);
    return expr_cast(y, DTYPE_INT16);
}

// The samples are corrected as in logistic_samples, but in float32 and with more roundings.
Tensor *build_sampled_function(const Call *call, RealFunction *function, Encoding input,
                               float output_scale) {
    enum { STEPS = 512 };
    float scale = (float)input.scale, low = scale * (float)(INT16_MIN - input.zero);
    float high = scale * (float)(INT16_MAX - input.zero), step = (high - low) / STEPS;
    float top = output_scale * INT16_MAX, bottom = output_scale * INT16_MIN;
    Size count = graph_size(call->graph, STEPS + 1);
    Expr k = real_of(index_variable(0, count)), is_inner = is_below(k, STEPS);
    Expr gain = expr_like(k, 65536 / (top - bottom)), half = expr_like(k, 0.5);
    Expr x[3] = {k, NULL, plus(k, 1)}, y[3];
    for (int end = 0; end < 3; end += 2)
        x[end] = expr_add(expr_multiply(x[end], expr_like(k, step)), expr_like(k, low));
    x[1] = expr_add(x[0], expr_like(k, step / 2));
    x[0] = expr_select(is_inner, x[0], expr_like(k, high));
    for (int place = 0; place < 3; place++)
        y[place] = expr_multiply(function(call, x[place]), gain);
    Expr sample = expr_unary(OP_ROUND, y[0]);
    Expr line = expr_unary(OP_ROUND, expr_multiply(expr_add(y[2], sample), half));
    Expr error = expr_subtract(line, expr_unary(OP_ROUND, y[1]));
    Expr corrected = expr_subtract(sample, expr_unary(OP_ROUND, expr_multiply(error, half)));
    return build_table(call->graph, count,
                       saturated(expr_select(is_inner, corrected, sample), DTYPE_INT16));
}

Expr interpolate_samples(Tensor *samples, Expr level) {
    level = expr_cast(level, DTYPE_INT32);
    Expr whole = plus(shifted_right(level, 7), 256), base = sample_at(samples, whole);
    Expr rise = expr_cast(expr_subtract(sample_at(samples, plus(whole, 1)), base), DTYPE_INT16);
    Expr part = shifted_right(plus(expr_multiply(bits_of(level, 127), rise), 64), 7);
    return expr_cast(expr_add(base, part), DTYPE_INT16);
}
