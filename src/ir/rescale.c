// Builds the expressions that scale an integer with no floats.
#include "ir/rescale.h"

#include <math.h>

#include "ir/index.h"

FixedScale fixed_scale(double scale) {
    int shift = 0;
    double multiplier = round(ldexp(frexp(scale, &shift), 31));
    if (multiplier == 0x1p31) {
        multiplier /= 2;
        shift++;
    }
    return shift < -31 ? (FixedScale){0, 0} : (FixedScale){(int32_t)multiplier, shift};
}

static Expr rescale_narrow(Expr value, Expr multiplier, Expr left, Expr right) {
    value = expr_binary(OP_SHIFT_LEFT, expr_cast(value, DTYPE_INT32), expr_cast(left, DTYPE_INT32));
    value = expr_binary(OP_HIGH_MULTIPLY, value, expr_cast(multiplier, DTYPE_INT32));
    return expr_binary(OP_ROUNDING_SHIFT, value, expr_cast(right, DTYPE_INT32));
}

// A wide value takes only the upper half of its multiplier, and is rounded once.
static Expr upper_half(Expr multiplier) {
    Expr sum =
        expr_add(expr_cast(multiplier, DTYPE_INT64), index_constant(multiplier->pool, 32768));
    return expr_min(expr_binary(OP_SHIFT_RIGHT, sum, expr_like(sum, 16)), expr_like(sum, 32767));
}

// `right` is one less than the whole shift.
static Expr rescale_wide(Expr value, Expr multiplier, Expr right) {
    Expr one = expr_like(value, 1);
    value = expr_multiply(value, expr_cast(multiplier, DTYPE_INT64));
    value = expr_binary(OP_SHIFT_RIGHT, value, expr_cast(right, DTYPE_INT64));
    return expr_cast(expr_binary(OP_SHIFT_RIGHT, expr_add(value, one), one), DTYPE_INT32);
}

Expr expr_rescale(Expr value, Expr multiplier, Expr shift) {
    shift = expr_cast(shift, DTYPE_INT32);
    Expr zero = expr_like(shift, 0);
    if (value->dtype == DTYPE_INT64)
        return rescale_wide(value, upper_half(multiplier),
                            expr_subtract(expr_like(shift, 14), shift));
    return rescale_narrow(value, multiplier, expr_max(shift, zero),
                          expr_max(expr_subtract(zero, shift), zero));
}

// A constant if the values are all alike, and otherwise a load.
static Expr tabulate(Pool *pool, DType dtype, const int32_t *values, int64_t count, Index channel) {
    void *data = allocate(pool->context, (size_t)count, (size_t)dtype_bytes(dtype));
    bool is_uniform = true;
    for (int64_t k = 0; k < count; k++) {
        scalar_write(data, dtype, k, (Scalar){.integer = values[k]});
        is_uniform &= values[k] == values[0];
    }
    if (is_uniform)
        return expr_number(pool, dtype, values[0]);
    return expr_load(tensor_constant(pool, dtype, TUPLE(index_constant(pool, count)), data),
                     TUPLE(channel));
}

static int32_t within(int64_t value, int32_t low, int32_t high) {
    return value < low ? low : value > high ? high : (int32_t)value;
}

Expr expr_rescale_by(Expr value, const FixedScale *scales, int64_t count, Index channel) {
    Pool *pool = value->pool;
    bool is_wide = value->dtype == DTYPE_INT64;
    int32_t *multipliers = NEW(pool->context, int32_t, 3 * count);
    int32_t *lefts = multipliers + count, *rights = lefts + count;
    for (int64_t k = 0; k < count; k++) {
        int64_t multiplier = scales[k].multiplier, shift = scales[k].shift;
        multipliers[k] = is_wide ? within((multiplier + 32768) >> 16, INT16_MIN, INT16_MAX)
                                 : (int32_t)multiplier;
        lefts[k] = within(shift, 0, 32);
        rights[k] =
            is_wide ? within(14 - shift, multiplier ? 0 : 16, 63) : within(-shift, !multiplier, 31);
    }
    Expr multiplier =
        tabulate(pool, is_wide ? DTYPE_INT16 : DTYPE_INT32, multipliers, count, channel);
    Expr right = tabulate(pool, DTYPE_INT8, rights, count, channel);
    if (is_wide)
        return rescale_wide(value, multiplier, right);
    return rescale_narrow(value, multiplier, tabulate(pool, DTYPE_INT8, lefts, count, channel),
                          right);
}
