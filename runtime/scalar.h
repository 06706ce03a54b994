// Scalar functions that C lacks or leaves undefined. Generated code and the evaluator share them.
#ifndef GRAPHCC_RUNTIME_SCALAR_H
#define GRAPHCC_RUNTIME_SCALAR_H

#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

// Whether the compiler has gcc's extensions. clang-cl does, but leaves __GNUC__ undefined.
#if (defined(__GNUC__) || defined(__clang__)) && !defined(__TINYC__)
#define GK_GNU 1
#else
#define GK_GNU 0
#endif

#ifdef GK_FUNCTION // as on a GPU
#elif GK_GNU
#define GK_FUNCTION static inline __attribute__((unused))
#else
#define GK_FUNCTION static inline
#endif

// For a function that is shorter than a call of it, which a compiler's -Os does not always see.
#if defined(__GNUC__) && !defined(__CUDACC__) && !defined(__OPENCL_VERSION__)
#define GK_BRIEF GK_FUNCTION __attribute__((always_inline))
#else
#define GK_BRIEF GK_FUNCTION
#endif

GK_BRIEF ptrdiff_t gk_least(ptrdiff_t a, ptrdiff_t b) { return a < b ? a : b; }

GK_BRIEF ptrdiff_t gk_most(ptrdiff_t a, ptrdiff_t b) { return a > b ? a : b; }

// Index arithmetic rounds down. A size of zero gives zero.
GK_BRIEF ptrdiff_t gk_quotient(ptrdiff_t a, ptrdiff_t size) {
    return size > 0 ? a / size - (a % size < 0) : 0;
}

GK_FUNCTION ptrdiff_t gk_modulo(ptrdiff_t a, ptrdiff_t size) {
    return size > 0 ? a - gk_quotient(a, size) * size : 0;
}

GK_BRIEF ptrdiff_t gk_clamp(int64_t value, ptrdiff_t last) {
    return value < 0 || last < 0 ? 0 : value > last ? last : (ptrdiff_t)value;
}

// Integers wrap, and division by zero gives zero.
GK_FUNCTION int64_t gk_divide(int64_t a, int64_t b) {
    return b == 0 ? 0 : b == -1 ? (int64_t)(0 - (uint64_t)a) : a / b;
}

// The same in 32 bits, which a microcontroller has an instruction for.
GK_BRIEF int32_t gk_divide_int32(int32_t a, int32_t b) {
    return b == 0 ? 0 : b == -1 ? (int32_t)(0 - (uint32_t)a) : a / b;
}

GK_FUNCTION uint64_t gk_divide_unsigned(uint64_t a, uint64_t b) { return b ? a / b : 0; }

GK_FUNCTION int64_t gk_remainder(int64_t a, int64_t b) { return b == 0 || b == -1 ? 0 : a % b; }

GK_FUNCTION uint64_t gk_remainder_unsigned(uint64_t a, uint64_t b) { return b ? a % b : 0; }

GK_FUNCTION uint64_t gk_power_unsigned(uint64_t base, uint64_t exponent) {
    uint64_t power = 1;
    for (; exponent; exponent >>= 1, base *= base)
        if (exponent & 1)
            power *= base;
    return power;
}

// A negative power truncates to zero, unless the base is 1 or -1.
GK_FUNCTION int64_t gk_power(int64_t base, int64_t exponent) {
    if (exponent < 0 && base != 1 && base != -1)
        return 0;
    return (int64_t)gk_power_unsigned((uint64_t)base, (uint64_t)exponent);
}

// A count that is negative or too large shifts every bit out.
GK_BRIEF uint64_t gk_shift_left(uint64_t a, uint64_t count) { return count < 64 ? a << count : 0; }

GK_BRIEF uint64_t gk_shift_right_unsigned(uint64_t a, uint64_t count) {
    return count < 64 ? a >> count : 0;
}

GK_BRIEF int64_t gk_shift_right(int64_t a, int64_t count) {
    return a >> ((uint64_t)count < 64 ? count : 63);
}

// a * b / 2^31, to the nearest with ties upward. The one result that does not fit saturates.
GK_FUNCTION int32_t gk_high_multiply(int32_t a, int32_t b) {
    const int64_t high = ((int64_t)a * b + 0x40000000) >> 31;
    return high > 0x7fffffff ? 0x7fffffff : (int32_t)high;
}

// a * b / 2^32, rounded likewise.
GK_BRIEF int32_t gk_upper_multiply(int32_t a, int32_t b) {
    return (int32_t)(((int64_t)a * b + 0x80000000) >> 32);
}

// a / 2^count, to the nearest with ties away from zero. Only the count's low five bits matter.
GK_FUNCTION int32_t gk_rounding_shift(int32_t a, int32_t count) {
    const int32_t mask = (int32_t)(((uint32_t)1 << (count & 31)) - 1);
    return (a >> (count & 31)) + ((a & mask) > (mask >> 1) + (a < 0));
}

// Truncates, and saturates where C leaves the result undefined. NaN gives zero.
GK_FUNCTION int64_t gk_truncate(double x) {
    if (x >= 9223372036854775808.0)
        return INT64_MAX;
    return x > -9223372036854775808.0 ? (int64_t)x : x < 0 ? INT64_MIN : 0;
}

// The same for a float. It has no double or 64-bit conversion, which microcontrollers emulate.
GK_FUNCTION int64_t gk_truncate_float(float x) {
    const float word = 4294967296.0f;
    if (fabsf(x) < word / 2)
        return (int32_t)x;
    if (!(fabsf(x) < word * word / 2))
        return x > 0 ? INT64_MAX : x < 0 ? INT64_MIN : 0;
    int32_t high = (int32_t)(x / word), half_of_low = (int32_t)((x - (float)high * word) / 2);
    return high * ((int64_t)1 << 32) + (int64_t)half_of_low * 2;
}

GK_FUNCTION uint64_t gk_truncate_unsigned(double x) {
    if (x >= 18446744073709551616.0)
        return UINT64_MAX;
    return x >= 1 ? (uint64_t)x : (uint64_t)gk_truncate(x);
}

typedef union {
    float real;
    uint32_t bits;
} gk_float_word;

GK_FUNCTION uint32_t gk_float_bits(float x) {
    gk_float_word word;
    word.real = x;
    return word.bits;
}

GK_FUNCTION float gk_bits_float(uint32_t bits) {
    gk_float_word word;
    word.bits = bits;
    return word.real;
}

// A float that any narrower one rounds to as it would from x itself: of the two around x, the one
// whose last bit is set. The nearest could be a tie that x is not.
GK_FUNCTION float gk_odd_float(double x) {
    float nearest = (float)x;
    double gain = fabs((double)nearest) - fabs(x);
    return gain < 0 || gain > 0 ? gk_bits_float((gk_float_bits(nearest) - (gain > 0)) | 1)
                                : nearest;
}

GK_FUNCTION float gk_odd_float_of_unsigned(uint64_t x) {
    float scale = 1;
    while (x >> 24) {
        x = x >> 1 | (x & 1);
        scale *= 2;
    }
    return (float)(uint32_t)x * scale;
}

GK_FUNCTION float gk_odd_float_of_signed(int64_t x) {
    return x < 0 ? -gk_odd_float_of_unsigned(0 - (uint64_t)x)
                 : gk_odd_float_of_unsigned((uint64_t)x);
}

GK_FUNCTION float gk_decode_float16(uint32_t code) {
    uint32_t sign = (code & 0x8000) << 16, rest = code & 0x7fff;
    if (rest < 0x400)
        return gk_bits_float(sign | gk_float_bits((float)rest / 16777216.0f));
    return gk_bits_float(sign | ((rest << 13) + (rest >= 0x7c00 ? 0x70000000 : 0x38000000)));
}

// Rounds to nearest, ties to even.
GK_FUNCTION uint32_t gk_encode_float16(float x) {
    uint32_t sign = gk_float_bits(x) >> 16 & 0x8000, rest = gk_float_bits(x) & 0x7fffffff;
    if (rest >= 0x47800000)
        return sign | (rest > 0x7f800000 ? 0x7e00 : 0x7c00);
    if (rest < 0x38800000)
        return sign | (uint32_t)rintf(gk_bits_float(rest) * 16777216.0f);
    return sign | (rest - 0x38000000 + 0xfff + (rest >> 13 & 1)) >> 13;
}

GK_FUNCTION float gk_decode_bfloat16(uint32_t code) { return gk_bits_float(code << 16); }

GK_FUNCTION uint32_t gk_encode_bfloat16(float x) {
    uint32_t bits = gk_float_bits(x);
    if ((bits & 0x7fffffff) > 0x7f800000)
        return bits >> 16 | 0x40;
    return (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

// A float of 8 bits or fewer, given its sign bit, the bits of its fraction and its exponent's bias.
GK_FUNCTION float gk_decode_tiny(uint32_t code, uint32_t sign, uint32_t fraction, uint32_t bias) {
    uint32_t rest = code & (sign - 1);
    float size = rest >> fraction ? gk_bits_float((rest << (23 - fraction)) + ((127 - bias) << 23))
                                  : (float)rest / (float)(1u << (bias + fraction - 1));
    return code & sign ? -size : size;
}

// The code of |x|, rounded to nearest even, as if there were no greatest exponent.
GK_FUNCTION uint32_t gk_encode_tiny(float x, uint32_t fraction, uint32_t bias) {
    uint32_t rest = gk_float_bits(x) & 0x7fffffff, dropped = 23 - fraction;
    if (rest < (128 - bias) << 23)
        return (uint32_t)rintf(gk_bits_float(rest) * (float)(1u << (bias + fraction - 1)));
    rest -= (127 - bias) << 23;
    return (rest + (1u << (dropped - 1)) - 1 + (rest >> dropped & 1)) >> dropped;
}

// The "fnuz" types have no infinities, and their only NaN takes the place of negative zero.
GK_FUNCTION uint32_t gk_encode_fnuz(float x, uint32_t fraction, uint32_t bias) {
    uint32_t code = gk_encode_tiny(x, fraction, bias);
    return code > 0x7f ? 0x80 : code && x < 0 ? code | 0x80 : code;
}

GK_FUNCTION float gk_decode_float8_e4m3fn(uint32_t code) {
    return (code & 0x7f) == 0x7f ? gk_bits_float(code << 24 | 0xc00000)
                                 : gk_decode_tiny(code, 0x80, 3, 7);
}

GK_FUNCTION uint32_t gk_encode_float8_e4m3fn(float x) {
    uint32_t code = gk_encode_tiny(x, 3, 7);
    return (gk_float_bits(x) >> 24 & 0x80) | (code < 0x7f ? code : 0x7f);
}

GK_FUNCTION float gk_decode_float8_e4m3fnuz(uint32_t code) {
    return code == 0x80 ? gk_bits_float(0x7fc00000) : gk_decode_tiny(code, 0x80, 3, 8);
}

GK_FUNCTION uint32_t gk_encode_float8_e4m3fnuz(float x) { return gk_encode_fnuz(x, 3, 8); }

GK_FUNCTION float gk_decode_float8_e5m2(uint32_t code) { return gk_decode_float16(code << 8); }

GK_FUNCTION uint32_t gk_encode_float8_e5m2(float x) {
    uint32_t code = gk_encode_tiny(x, 2, 15), bits = gk_float_bits(x);
    return (bits >> 24 & 0x80) | (code < 0x7c ? code : (bits << 1) > 0xff000000 ? 0x7e : 0x7c);
}

GK_FUNCTION float gk_decode_float8_e5m2fnuz(uint32_t code) {
    return code == 0x80 ? gk_bits_float(0x7fc00000) : gk_decode_tiny(code, 0x80, 2, 16);
}

GK_FUNCTION uint32_t gk_encode_float8_e5m2fnuz(float x) { return gk_encode_fnuz(x, 2, 16); }

// Powers of two, with no sign and no zero.
GK_FUNCTION float gk_decode_float8_e8m0(uint32_t code) {
    return gk_bits_float(code << 23 | (code == 0 || code == 0xff ? 0x400000 : 0));
}

// Rounds |x| to the nearest, ties upward.
GK_FUNCTION uint32_t gk_encode_float8_e8m0(float x) {
    uint32_t rest = gk_float_bits(x) & 0x7fffffff;
    return rest < 0x600000 ? 0 : rest >= 0x7f400000 ? 0xff : (rest + 0x400000) >> 23;
}

// The floats of 4 and 6 bits saturate, for want of infinities. NaN gives negative zero.
GK_FUNCTION uint32_t gk_encode_finite(float x, uint32_t sign, uint32_t fraction, uint32_t bias) {
    uint32_t code = gk_encode_tiny(x, fraction, bias), bits = gk_float_bits(x);
    return (bits << 1) > 0xff000000 ? sign : (bits >> 31) * sign | (code < sign ? code : sign - 1);
}

GK_FUNCTION float gk_decode_float4_e2m1(uint32_t code) { return gk_decode_tiny(code, 8, 1, 1); }

GK_FUNCTION uint32_t gk_encode_float4_e2m1(float x) { return gk_encode_finite(x, 8, 1, 1); }

GK_FUNCTION float gk_decode_float6_e2m3(uint32_t code) { return gk_decode_tiny(code, 32, 3, 1); }

GK_FUNCTION uint32_t gk_encode_float6_e2m3(float x) { return gk_encode_finite(x, 32, 3, 1); }

GK_FUNCTION float gk_decode_float6_e3m2(uint32_t code) { return gk_decode_tiny(code, 32, 2, 3); }

GK_FUNCTION uint32_t gk_encode_float6_e3m2(float x) { return gk_encode_finite(x, 32, 2, 3); }

#endif
