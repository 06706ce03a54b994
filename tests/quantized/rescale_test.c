// Fixed-point scaling, against values worked out by hand.
#include "ir/interval.h"
#include "ir/rescale.h"
#include "tests/quantized/layers.h"

static int64_t apply(Op op, int64_t a, int64_t b) {
    return primitive_apply(op, DTYPE_INT32, (Scalar){.integer = a}, (Scalar){.integer = b}).integer;
}

Test(rescale, the_multiply_rounds_ties_up_and_saturates) {
    cr_expect_eq(apply(OP_HIGH_MULTIPLY, 3, 1 << 30), 2);
    cr_expect_eq(apply(OP_HIGH_MULTIPLY, -3, 1 << 30), -1);
    cr_expect_eq(apply(OP_HIGH_MULTIPLY, -3, (1 << 30) + 1), -2);
    cr_expect_eq(apply(OP_HIGH_MULTIPLY, INT32_MIN, INT32_MIN), INT32_MAX);
    cr_expect_eq(apply(OP_HIGH_MULTIPLY, INT32_MIN, INT32_MAX), -INT32_MAX);
}

Test(rescale, the_shift_rounds_ties_away_from_zero) {
    cr_expect_eq(apply(OP_ROUNDING_SHIFT, 6, 2), 2);
    cr_expect_eq(apply(OP_ROUNDING_SHIFT, -6, 2), -2);
    cr_expect_eq(apply(OP_ROUNDING_SHIFT, -5, 2), -1);
    cr_expect_eq(apply(OP_ROUNDING_SHIFT, -5, 0), -5);
    cr_expect_eq(apply(OP_ROUNDING_SHIFT, INT32_MAX, 31), 1);
    cr_expect_eq(apply(OP_ROUNDING_SHIFT, INT32_MIN, 31), -1);
}

Test(rescale, a_scale_is_a_multiplier_and_a_shift) {
    const struct {
        double scale;
        FixedScale fixed;
    } cases[] = {{0.75, {3 << 29, 0}},      {1, {1 << 30, 1}}, {1 - 0x1p-40, {1 << 30, 1}},
                 {0x1p-32, {1 << 30, -31}}, {0x1p-33, {0, 0}}, {0, {0, 0}}};
    for (int k = 0; k < COUNT_OF(cases); k++) {
        FixedScale fixed = fixed_scale(cases[k].scale);
        cr_expect(fixed.multiplier == cases[k].fixed.multiplier &&
                      fixed.shift == cases[k].fixed.shift,
                  "%g", cases[k].scale);
    }
}

IR_TEST(rescale, both_widths_and_both_forms) {
    Pool *pool = graph->pool;
    const struct {
        DType dtype;
        double value, scale, result;
    } cases[] = {{DTYPE_INT32, 5, 0.25, 2}, // 1.25 is rounded twice
                 {DTYPE_INT32, -6, 0.25, -2},
                 {DTYPE_INT32, 100, 3.5, 350},
                 {DTYPE_INT64, 5, 0.25, 1},
                 {DTYPE_INT64, -6, 0.25, -1},
                 {DTYPE_INT64, 0x1p40, 0x1p-20 - 0x1p-45, 1048544}};
    for (int k = 0; k < COUNT_OF(cases); k++) {
        FixedScale fixed = fixed_scale(cases[k].scale);
        Expr value = expr_number(pool, cases[k].dtype, cases[k].value);
        cr_expect(expr_equals(expr_rescale_by(value, &fixed, 1, NULL), cases[k].result), "%d", k);
        cr_expect(expr_equals(expr_rescale(value, expr_number(pool, DTYPE_INT32, fixed.multiplier),
                                           expr_number(pool, DTYPE_INT32, fixed.shift)),
                              cases[k].result),
                  "%d", k);
    }
    Expr level = expr_load(tensor_new(pool, DTYPE_INT8, (Shape){0}), (Tuple){0});
    Interval range = expr_interval(expr_rescale_by(level, &(FixedScale){3 << 29, -1}, 1, NULL));
    cr_expect(range.low == -48 && range.high == 48);
}
