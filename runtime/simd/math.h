// Elementary functions of vectors, to within a few units in the last place. Infinities and NaN give
// what libm gives, but exp returns zero below about 1.6e-38. The coefficients are minimax fits.
#ifndef GRAPHCC_RUNTIME_SIMD_MATH_H
#define GRAPHCC_RUNTIME_SIMD_MATH_H

#include "runtime/simd/generic.h"

GK_INLINE gk_vector gk_between(gk_vector x, float low, float high) {
    return gk_at_most(gk_at_least(x, gk_splat(low)), gk_splat(high));
}

// exp(sign * x) = 2^n * exp(r), with |r| <= ln(2) / 2. Adding 1.5 * 2^23 rounds n into the low
// bits. Taking that away again is hidden from the compiler, or -ffast-math would cancel the two.
GK_INLINE gk_vector gk_exp_signed(gk_vector x, float sign) {
#if GK_LANES > 1
    typedef uint32_t bits __attribute__((vector_size(GK_LANES * 4)));
    x = sign > 0 ? gk_between(x, -87.5f, 89.0f) : gk_between(x, -89.0f, 87.5f);
    gk_vector rounded = x * (sign * 1.44269504f) + 12583038.0f;
#ifdef GK_X86
    __asm__("" : "+v"(rounded));
    gk_vector n = rounded - 12583038.0f;
#else
    gk_vector n = __builtin_convertvector((gk_mask)((bits)rounded & 255) - 126, gk_vector);
#endif
    gk_vector r = (x - n * (sign * 0.693359375f)) + n * (sign * 2.12194440e-4f);
    gk_vector twice = (r * (sign * 0.0166247988f) + 0.083782568f) * r + sign * 0.333342388f;
    twice = ((twice * r + 0.999984476f) * r + sign * 2.0f) * r + 2.0f;
    return twice * (gk_vector)((bits)rounded << 23); // 2^(n - 1) is a float even when 2^n is not
#else
    return expf(sign * x);
#endif
}

GK_INLINE gk_vector gk_exp(gk_vector x) { return gk_exp_signed(x, 1); }

GK_INLINE gk_vector gk_expm1(gk_vector x) {
    gk_vector series =
        (((x * (1.0f / 720) + 1.0f / 120) * x + 1.0f / 24) * x + 1.0f / 6) * x + 0.5f;
    return gk_select(gk_abs(x) < 0.3f, series * x * x + x, gk_exp(x) - 1.0f);
}

// value * sigmoid(x).
GK_INLINE gk_vector gk_gate(gk_vector value, gk_vector x) {
    return value / (1.0f + gk_exp_signed(x, -1));
}

GK_INLINE gk_vector gk_sigmoid(gk_vector x) { return gk_gate(gk_splat(1), x); }

// x = 2^n * m, with m near 1, and log(m) = 2 * atanh((m - 1) / (m + 1)).
GK_INLINE gk_vector gk_log(gk_vector x) {
#if GK_LANES > 1
    gk_mask is_tiny = x < 1.17549435e-38f;
    gk_mask bits = (gk_mask)gk_abs(gk_select(is_tiny, x * 8388608.0f, x)) - 0x3f3504f3;
    gk_vector n = __builtin_convertvector((bits >> 23) - (is_tiny & 23), gk_vector);
    gk_vector m = (gk_vector)((bits & 0x7fffff) + 0x3f3504f3);
    gk_vector s = (m - 1.0f) / (m + 1.0f), z = s * s;
    gk_vector series = (((z * (2.0f / 9) + 2.0f / 7) * z + 2.0f / 5) * z + 2.0f / 3) * z + 2.0f;
    gk_vector special = gk_select(x == 0, gk_splat(-INFINITY), gk_select(x < 0, gk_splat(NAN), x));
    return gk_select((x > 0) & (x <= 3.40282347e38f), series * s + n * 0.693147181f, special);
#else
    return logf(x);
#endif
}

// Near zero, where 1 + x would lose the digits of x, a series takes over.
GK_INLINE gk_vector gk_log1p(gk_vector x) {
    gk_vector s = x / (x + 2.0f), z = s * s;
    gk_vector series = (((z * (2.0f / 9) + 2.0f / 7) * z + 2.0f / 5) * z + 2.0f / 3) * z + 2.0f;
    return gk_select(gk_abs(x) < 0.3f, series * s, gk_log(1.0f + x));
}

GK_INLINE gk_vector gk_tanh(gk_vector x) {
    gk_vector z = gk_at_most(x * x, gk_splat(81.0f));
    gk_vector p = ((z * 1.33547357e-8f + 2.06091422e-5f) * z + 3.49559205e-3f) * z + 0.13381029f;
    gk_vector q = ((z * 7.77659053e-7f + 3.28564103e-4f) * z + 0.0258769974f) * z + 0.467143446f;
    // Past the limit, x carries the result beyond 1 whatever the rounding.
    return gk_between(x * ((p * z + 1.0f) / (q * z + 1.0f)), -1.0f, 1.0f);
}

GK_INLINE gk_vector gk_erf(gk_vector x) {
    gk_vector z = gk_at_most(x * x, gk_splat(15.3664f));
    gk_vector p = ((z * 2.05008875e-6f + 2.84882983e-4f) * z + 3.76562154e-3f) * z + 0.0527487386f;
    gk_vector q = ((z * 3.80917435e-5f + 1.16253689e-3f) * z + 0.014969226f) * z + 0.114109151f;
    p = (p * z + 0.190406552f) * z + 1.12837915f;
    q = (q * z + 0.502076154f) * z + 1.0f;
    return gk_between(x * (p / q), -1.0f, 1.0f);
}

// x = n * pi / 2 + r, with |r| <= pi / 4. Each piece of pi but the last has so few bits that its
// product with n is exact. Larger arguments go to libm.
GK_INLINE gk_vector gk_sine_of(gk_vector x, int quarters) {
    if (GK_LANES == 1 || gk_any(gk_abs(x) > 12000.0f)) {
        for (int lane = 0; lane < GK_LANES; lane++)
            GK_LANE(x, lane) = quarters ? cosf(GK_LANE(x, lane)) : sinf(GK_LANE(x, lane));
        return x;
    }
    gk_vector n = gk_round_even(gk_zero_nan(x) * 0.636619772f);
    gk_vector r = ((x - n * 1.5703125f) - n * 0.000483751297f) - n * 7.54953362e-08f;
    r = r - n * 2.56334407e-12f;
    gk_vector z = r * r;
    gk_vector sine = ((z * -1.95152959e-4f + 8.33216087e-3f) * z - 0.166666546f) * z * r + r;
    gk_vector cosine =
        (((z * 2.44331571e-5f - 1.38873163e-3f) * z + 0.0416666457f) * z - 0.5f) * z + 1.0f;
    gk_mask quarter = GK_CONVERT(n, gk_mask) + quarters;
    gk_vector value = gk_select((quarter & 1) != 0, cosine, sine);
    return gk_select((quarter & 2) != 0, -value, value);
}

GK_INLINE gk_vector gk_sin(gk_vector x) { return gk_sine_of(x, 0); }

GK_INLINE gk_vector gk_cos(gk_vector x) { return gk_sine_of(x, 1); }

GK_INLINE gk_vector gk_tan(gk_vector x) { return gk_sin(x) / gk_cos(x); }

// `size`, which is not negative, with the sign of x.
GK_INLINE gk_vector gk_with_sign(gk_vector size, gk_vector x) {
#if GK_LANES > 1
    return (gk_vector)((gk_mask)size | ((gk_mask)x & INT32_MIN));
#else
    return copysignf(size, x);
#endif
}

// The angle of (across, up), neither of which is negative, from the nearest of 0, pi / 4 and pi
// / 2.
GK_INLINE gk_vector gk_angle(gk_vector up, gk_vector across) {
    gk_mask is_steep = up > across * 2.41421356f, is_flat = up < across * 0.414213562f;
    gk_vector t = gk_select(is_steep, -across, gk_select(is_flat, up, up - across)) /
                  gk_select(is_steep, up, gk_select(is_flat, across, up + across));
    gk_vector z = t * t, from = gk_select(is_flat, gk_splat(0), gk_splat(0.785398163f));
    gk_vector series = ((z * 0.0805374450f - 0.138776856f) * z + 0.199777106f) * z - 0.333329491f;
    return gk_select(is_steep, gk_splat(1.57079633f), from) + (series * z * t + t);
}

GK_INLINE gk_vector gk_atan(gk_vector x) {
    return gk_with_sign(gk_angle(gk_abs(x), gk_splat(1)), x);
}

GK_INLINE gk_vector gk_asin(gk_vector x) {
    return gk_with_sign(gk_angle(gk_abs(x), gk_sqrt((1.0f - x) * (1.0f + x))), x);
}

GK_INLINE gk_vector gk_acos(gk_vector x) {
    gk_vector angle = gk_angle(gk_sqrt((1.0f - x) * (1.0f + x)), gk_abs(x));
    return gk_select(x < 0, 3.14159265f - angle, angle);
}

// Half of exp(x), as a square, which overflows no sooner than the result does.
GK_INLINE gk_vector gk_half_exp(gk_vector x) {
    gk_vector root = gk_exp(x * 0.5f);
    return (root * 0.5f) * root;
}

GK_INLINE gk_vector gk_cosh(gk_vector x) {
    gk_vector half = gk_half_exp(gk_abs(x));
    return half + 0.25f / half;
}

GK_INLINE gk_vector gk_sinh(gk_vector x) {
    gk_vector z = x * x, half = gk_half_exp(gk_abs(x));
    gk_vector series = ((z * (1.0f / 362880) + 1.0f / 5040) * z + 1.0f / 120) * z + 1.0f / 6;
    return gk_select(z < 1, series * z * x + x, gk_with_sign(half - 0.25f / half, x));
}

// Above 4096, the root is as good as x.
GK_INLINE gk_vector gk_asinh(gk_vector x) {
    gk_vector a = gk_abs(x), near = a + a * a / (1.0f + gk_sqrt(a * a + 1.0f));
    gk_mask is_far = a > 4096;
    gk_vector doubling = gk_select(is_far, gk_splat(0.693147181f), gk_splat(0));
    return gk_with_sign(gk_log1p(gk_select(is_far, a - 1.0f, near)) + doubling, x);
}

GK_INLINE gk_vector gk_acosh(gk_vector x) {
    gk_vector t = x - 1.0f, near = t + gk_sqrt(t) * gk_sqrt(x + 1.0f);
    gk_mask is_far = x > 4096;
    gk_vector doubling = gk_select(is_far, gk_splat(0.693147181f), gk_splat(0));
    return gk_log1p(gk_select(is_far, t, near)) + doubling;
}

GK_INLINE gk_vector gk_atanh(gk_vector x) {
    gk_vector a = gk_abs(x);
    return gk_with_sign(gk_log1p((a + a) / (1.0f - a)) * 0.5f, x);
}

#endif
