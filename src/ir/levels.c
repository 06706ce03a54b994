// Making and recognising the expressions that quantize and dequantize.
#include "ir/levels.h"

#include <math.h>

#include "ir/fold.h"
#include "target/formats.h"

static double real_value(Scalar value, DType dtype) {
    return scalar_cast(value, dtype, DTYPE_FLOAT64).real;
}

static Range type_range(DType dtype) {
    return (Range){real_value(dtype_lowest(dtype), dtype), real_value(dtype_highest(dtype), dtype)};
}

static bool is_level_of(Expr zero, DType dtype) {
    if (!dtype_is_integer(dtype))
        return false;
    if (!expr_is_constant(zero))
        return zero->op == OP_CAST && zero->operands[0]->op == OP_LOAD &&
               zero->operands[0]->dtype == dtype;
    double value = real_value(zero->value, zero->dtype);
    Range range = type_range(dtype);
    return value == floor(value) && value >= range.low && value <= range.high;
}

// Takes the right operand off `*e`, if that applies `op`.
static Expr peel(Expr *e, Op op, double otherwise) {
    if ((*e)->op != op)
        return expr_like(*e, otherwise);
    Expr right = (*e)->operands[1];
    *e = (*e)->operands[0];
    return right;
}

bool match_widening(Expr e, Widening *parts) {
    if (e->dtype != DTYPE_FLOAT32 && e->dtype != DTYPE_INT32 && e->dtype != DTYPE_INT64)
        return false;
    Expr scale = peel(&e, OP_MULTIPLY, 1), zero = peel(&e, OP_SUBTRACT, 0);
    if (e->op != OP_CAST || e->operands[0]->op != OP_LOAD)
        return false;
    DType stored = e->operands[0]->dtype;
    *parts = (Widening){e->operands[0], zero, scale};
    if (is_float_format(stored))
        return e->dtype == DTYPE_FLOAT32 && expr_equals(zero, 0);
    return dtype_info(stored)->bits <= 16 && is_level_of(zero, stored);
}

Expr stored_load(Expr e) {
    Widening parts;
    return match_widening(e, &parts) && expr_equals(parts.scale, 1) ? parts.load : e;
}

Expr expr_quantize(Expr quotient, Expr zero, DType dtype) {
    Expr level = expr_add(expr_unary(OP_ROUND_EVEN, quotient), zero);
    level = expr_max(level, expr_constant(level->pool, dtype, dtype_lowest(dtype)));
    level = expr_min(level, expr_constant(level->pool, dtype, dtype_highest(dtype)));
    return expr_cast(level, dtype);
}

static bool is_whole(Expr real) {
    return expr_is_constant(real)
               ? real->value.real == floor(real->value.real)
               : real->op == OP_CAST && !dtype_is_float(real->operands[0]->dtype);
}

bool match_quantize(Expr e, Expr *quotient, Expr *zero) {
    if (e->op != OP_CAST || !dtype_is_integer(e->dtype) || e->operands[0]->dtype != DTYPE_FLOAT32)
        return false;
    Range range = type_range(e->dtype);
    e = e->operands[0];
    if (!expr_equals(peel(&e, OP_MIN, NAN), range.high) ||
        !expr_equals(peel(&e, OP_MAX, NAN), range.low))
        return false;
    *zero = peel(&e, OP_ADD, 0);
    *quotient = e->op == OP_ROUND_EVEN ? e->operands[0] : NULL;
    return *quotient && is_whole(*zero);
}

bool match_byte_quantize(Expr e, Expr *quotient, Expr *zero) {
    return dtype_is_byte(e->dtype) && match_quantize(e, quotient, zero) &&
           is_level_of(*zero, e->dtype);
}

bool is_quantize(Expr e) {
    Expr quotient = NULL, zero = NULL;
    return match_byte_quantize(e, &quotient, &zero);
}

static bool is_centred_level(Expr e) {
    Expr load = stored_load(e);
    return load != e && dtype_info(load->dtype)->bits <= 8;
}

bool is_integer_product(const Nest *nest) {
    Expr body = nest->body;
    return nest_is_sum_of_products(nest) && body->dtype == DTYPE_INT32 &&
           is_centred_level(body->operands[0]) && is_centred_level(body->operands[1]);
}

Range value_range(Expr e) {
    e = e->op == OP_CAST ? e->operands[0] : e;
    if (expr_is_constant(e))
        return (Range){real_value(e->value, e->dtype), real_value(e->value, e->dtype)};
    const void *data = e->op == OP_LOAD ? fold_data(e->tensor) : NULL;
    if (!data)
        return type_range(e->dtype);
    Range range = {INFINITY, -INFINITY};
    for (int64_t k = shape_max_count(e->tensor->shape); k-- > 0;) {
        double value = real_value(scalar_read(data, e->dtype, k), e->dtype);
        if (isnan(value))
            return (Range){NAN, NAN};
        range.low = value < range.low ? value : range.low;
        range.high = value > range.high ? value : range.high;
    }
    return range;
}
