// The vector functions against libm.
#include <criterion/criterion.h>

#include "runtime/formats.h"
#include "runtime/simd/math.h"

typedef gk_vector VectorFunction(gk_vector);

#define WRAP(name) \
    static gk_vector vector_##name(gk_vector x) { return gk_##name(x); }
WRAP(exp)
WRAP(expm1)
WRAP(log)
WRAP(log1p)
WRAP(tanh)
WRAP(erf)
WRAP(sigmoid)
WRAP(floor)
WRAP(ceil)
WRAP(sin)
WRAP(cos)
WRAP(tan)
WRAP(asin)
WRAP(acos)
WRAP(atan)
WRAP(sinh)
WRAP(cosh)
WRAP(asinh)
WRAP(acosh)
WRAP(atanh)

static double sigmoid(double x) { return 1 / (1 + exp(-x)); }

static void expect_agreement(VectorFunction *function, double (*reference)(double), float x) {
    gk_vector results = function(gk_splat(x));
    float actual = GK_LANE(results, GK_LANES - 1), expected = (float)reference(x);
    bool agrees = isnan(expected)   ? isnan(actual)
                  : isinf(expected) ? actual == expected
                                    : fabsf(actual - expected) <= 6e-7f * fabsf(expected) + 2e-38f;
    if (!agrees)
        cr_assert_fail("at %.9g: %.9g, not %.9g", x, actual, expected);
}

// Steps through the floats by their bits, so that every exponent is met.
static void expect_accuracy(VectorFunction *function, double (*reference)(double)) {
    static const float edges[] = {0, 1, INFINITY, NAN, 88.72f, 88.73f, 3.4028235e38f, 1e-45f};
    for (size_t k = 0; k < sizeof edges / sizeof *edges; k++) {
        expect_agreement(function, reference, edges[k]);
        expect_agreement(function, reference, -edges[k]);
    }
    for (uint64_t bits = 0; bits <= UINT32_MAX; bits += 4099)
        expect_agreement(function, reference, gk_bits_float((uint32_t)bits));
}

Test(vector_math, exp) { expect_accuracy(vector_exp, exp); }
Test(vector_math, expm1) { expect_accuracy(vector_expm1, expm1); }
Test(vector_math, log) { expect_accuracy(vector_log, log); }
Test(vector_math, log1p) { expect_accuracy(vector_log1p, log1p); }
Test(vector_math, tanh) { expect_accuracy(vector_tanh, tanh); }
Test(vector_math, erf) { expect_accuracy(vector_erf, erf); }
Test(vector_math, sigmoid) { expect_accuracy(vector_sigmoid, sigmoid); }
Test(vector_math, floor) { expect_accuracy(vector_floor, floor); }
Test(vector_math, ceil) { expect_accuracy(vector_ceil, ceil); }
Test(vector_math, sin) { expect_accuracy(vector_sin, sin); }
Test(vector_math, cos) { expect_accuracy(vector_cos, cos); }
Test(vector_math, tan) { expect_accuracy(vector_tan, tan); }
Test(vector_math, asin) { expect_accuracy(vector_asin, asin); }
Test(vector_math, acos) { expect_accuracy(vector_acos, acos); }
Test(vector_math, atan) { expect_accuracy(vector_atan, atan); }
Test(vector_math, sinh) { expect_accuracy(vector_sinh, sinh); }
Test(vector_math, cosh) { expect_accuracy(vector_cosh, cosh); }
Test(vector_math, asinh) { expect_accuracy(vector_asinh, asinh); }
Test(vector_math, acosh) { expect_accuracy(vector_acosh, acosh); }
Test(vector_math, atanh) { expect_accuracy(vector_atanh, atanh); }

// Every value of the type, the tie above it, and the floats on both sides of that.
static void expect_rounding(int format, float (*decode)(uint32_t), uint32_t (*encode)(float)) {
    for (uint32_t code = 0; code <= UINT16_MAX; code++) {
        float tie = decode(code) / 2 + decode((code + 1) & UINT16_MAX) / 2;
        const float values[] = {decode(code), tie, nextafterf(tie, 0), nextafterf(tie, 2 * tie),
                                gk_bits_float(code * 65537)};
        for (size_t k = 0; k < sizeof values / sizeof *values; k++) {
            gk_vector rounded = gk_round_to(gk_splat(values[k]), format);
            float actual = GK_LANE(rounded, 0), expected = decode(encode(values[k]));
            if (isnan(expected) ? !isnan(actual) : gk_float_bits(actual) != gk_float_bits(expected))
                cr_assert_fail("at %.9g: %.9g, not %.9g", values[k], actual, expected);
        }
    }
}

Test(vector_math, rounds_as_the_scalars_do) {
    expect_rounding(GK_FLOAT16, gk_decode_float16, gk_encode_float16);
    expect_rounding(GK_BFLOAT16, gk_decode_bfloat16, gk_encode_bfloat16);
}

Test(vector_math, saturates_exactly) {
    gk_vector high = gk_erf(gk_splat(50)), low = gk_tanh(gk_splat(-50));
    cr_expect_eq(GK_LANE(high, 0), 1);
    cr_expect_eq(GK_LANE(low, 0), -1);
}

Test(vector_math, extremes_keep_nan) {
    gk_vector results[] = {gk_max(gk_splat(NAN), gk_splat(1)), gk_max(gk_splat(1), gk_splat(NAN)),
                           gk_min(gk_splat(NAN), gk_splat(1)), gk_min(gk_splat(1), gk_splat(NAN))};
    for (int k = 0; k < 4; k++)
        cr_expect(isnan(GK_LANE(results[k], 0)));
}
