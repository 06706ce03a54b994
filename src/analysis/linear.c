// Reads sums of scaled integers out of float arithmetic.
#include "analysis/linear.h"

#include <math.h>

#include "ir/axes.h"

enum { MAX_DEPTH = 24 };

void scale_linear(Linear *linear, Expr factor) {
    for (int k = 0; k < linear->count; k++)
        linear->terms[k].factor = expr_multiply(linear->terms[k].factor, factor);
    if (!expr_equals(linear->offset, 0))
        linear->offset = expr_multiply(linear->offset, factor);
}

static bool fits_int32(Expr e, Interval total) {
    Interval bounds = local_interval(e, total);
    return bounds.low > -0x1p31 && bounds.high < 0x1p31;
}

// The integer that a float is made from, less its zero point; or NULL.
static Expr centred_integer(Expr real, Interval total) {
    Expr zero = real->op == OP_SUBTRACT ? real->operands[1] : expr_like(real, 0);
    real = real->op == OP_SUBTRACT ? real->operands[0] : real;
    if (real->op != OP_CAST || !dtype_is_integer(real->operands[0]->dtype) ||
        dtype_info(real->operands[0]->dtype)->bits > 32 || !expr_is_constant(zero) ||
        zero->value.real != floor(zero->value.real) || fabs(zero->value.real) > 0x1p16)
        return NULL;
    Expr integer = real->operands[0];
    if (!fits_int32(expr_subtract(expr_cast(integer, DTYPE_INT64), expr_cast(zero, DTYPE_INT64)),
                    total))
        return NULL;
    return expr_subtract(expr_cast(integer, DTYPE_INT32), expr_cast(zero, DTYPE_INT32));
}

static bool multiply_terms(Linear *a, const Linear *b, Interval total) {
    if (a->count != 1 || b->count != 1 || !expr_equals(a->offset, 0) || !expr_equals(b->offset, 0))
        return false;
    Expr left = a->terms[0].integer, right = b->terms[0].integer;
    scale_linear(a, b->terms[0].factor);
    a->terms[0].integer = expr_multiply(left, right);
    return fits_int32(expr_multiply(expr_cast(left, DTYPE_INT64), expr_cast(right, DTYPE_INT64)),
                      total);
}

static bool add_terms(Linear *a, const Linear *b) {
    if (a->count + b->count > MAX_LINEAR_TERMS)
        return false;
    for (int k = 0; k < b->count; k++)
        a->terms[a->count++] = b->terms[k];
    a->offset = expr_add(a->offset, b->offset);
    return true;
}

static bool match_within(Expr real, Interval total, int depth, Linear *linear) {
    Expr one = expr_number(real->pool, DTYPE_FLOAT64, 1), minus_one = expr_like(one, -1);
    *linear = (Linear){.offset = expr_like(one, 0)};
    if (real->dtype != DTYPE_FLOAT32 || depth > MAX_DEPTH)
        return false;
    if (expr_is_static(real)) {
        linear->offset = expr_cast(real, DTYPE_FLOAT64);
        return is_safe_to_evaluate(real);
    }
    linear->terms[0].integer = centred_integer(real, total);
    linear->terms[0].factor = one;
    linear->count = linear->terms[0].integer != NULL;
    if (linear->count)
        return true;
    bool is_sum = real->op == OP_ADD || real->op == OP_SUBTRACT;
    Linear other;
    if ((!is_sum && real->op != OP_MULTIPLY && real->op != OP_DIVIDE && real->op != OP_NEGATE) ||
        !match_within(real->operands[0], total, depth + 1, linear))
        return false;
    if (real->op == OP_NEGATE)
        return scale_linear(linear, minus_one), true;
    if (!match_within(real->operands[1], total, depth + 1, &other))
        return false;
    if (real->op == OP_SUBTRACT)
        scale_linear(&other, minus_one);
    if (is_sum)
        return add_terms(linear, &other);
    if (!other.count) {
        scale_linear(linear, real->op == OP_DIVIDE ? expr_divide(one, other.offset) : other.offset);
        return true;
    }
    if (real->op == OP_MULTIPLY && !linear->count) {
        scale_linear(&other, linear->offset);
        *linear = other;
        return true;
    }
    return real->op == OP_MULTIPLY && multiply_terms(linear, &other, total);
}

bool match_linear(Expr real, Interval total, Linear *linear) {
    return match_within(real, total, 0, linear);
}
