// Vectors of int32, for the arithmetic of models that have no floats. They are as wide as those of
// floats, except that Helium has four lanes, and other microcontrollers plain numbers. Sums wrap.
#ifndef GRAPHCC_RUNTIME_SIMD_INTEGERS_H
#define GRAPHCC_RUNTIME_SIMD_INTEGERS_H

#include "runtime/formats.h"

#if GK_LANES > 1
#define GK_INTS GK_LANES
typedef gk_mask gk_ints;
typedef gk_sums gk_naturals;
#elif defined(__ARM_FEATURE_MVE) && defined(__ARMEL__)
#include <arm_mve.h>
#define GK_HELIUM 1
#define GK_INTS 4
typedef int32x4_t gk_ints;
typedef uint32x4_t gk_naturals;
#else
#define GK_INTS 1
typedef int32_t gk_ints;
typedef uint32_t gk_naturals;
#endif

GK_INLINE gk_ints gk_ints_splat(int32_t x) {
#ifdef GK_HELIUM
    return vdupq_n_s32(x);
#else
    const gk_ints zero = {0};
    return zero + x;
#endif
}

// How many lanes are in use at `position` in a loop that ends at `end`.
GK_INLINE int gk_ints_left(ptrdiff_t position, ptrdiff_t end) {
    return GK_INTS > 1 && end - position < GK_INTS ? (int)(end - position) : GK_INTS;
}

// An integer of so many bytes. One of four is signed.
GK_INLINE int32_t gk_int_at(const void *from, ptrdiff_t at, int size, int is_signed) {
    if (size == 1)
        return is_signed ? (int32_t)((const int8_t *)from)[at] : ((const uint8_t *)from)[at];
    if (size == 2 && !is_signed)
        return ((const uint16_t *)from)[at];
    return size == 2 ? ((const int16_t *)from)[at] : ((const int32_t *)from)[at];
}

GK_INLINE void gk_set_int(void *to, ptrdiff_t at, int32_t value, int size) {
    if (size == 1)
        ((uint8_t *)to)[at] = (uint8_t)value;
    else if (size == 2)
        ((uint16_t *)to)[at] = (uint16_t)value;
    else
        ((int32_t *)to)[at] = value;
}

GK_INLINE gk_ints gk_ints_load(const void *from, int size, int is_signed, int lanes) {
#if GK_INTS == 1
    return (void)lanes, gk_int_at(from, 0, size, is_signed);
#elif defined(GK_HELIUM)
    const int8_t *bytes = (const int8_t *)from;
    const int16_t *words = (const int16_t *)from;
    if (lanes == GK_INTS && size == 4)
        return vldrwq_s32((const int32_t *)from);
    if (lanes == GK_INTS && is_signed)
        return size == 1 ? vldrbq_s32(bytes) : vldrhq_s32(words);
    const mve_pred16_t some = vctp32q((uint32_t)lanes);
    if (size == 4)
        return vldrwq_z_s32((const int32_t *)from, some);
    const gk_ints levels = size == 1 ? vldrbq_z_s32(bytes, some) : vldrhq_z_s32(words, some);
    return is_signed ? levels : levels & gk_ints_splat(size == 1 ? 0xff : 0xffff);
#else
    gk_ints v = {0};
    if (size == 1)
        return GK_CONVERT(gk_load_narrow(from, is_signed ? GK_INT8 : GK_UINT8, lanes), gk_ints);
    if (lanes == GK_INTS && size == 2)
        return GK_CONVERT(*(const gk_shorts *)from, gk_ints) & (is_signed ? -1 : 0xffff);
    if (lanes == GK_INTS)
        memcpy(&v, from, sizeof v);
    else
        for (int lane = 0; lane < lanes; lane++)
            v[lane] = gk_int_at(from, lane, size, is_signed);
    return v;
#endif
}

// The floats are whole numbers.
GK_INLINE gk_ints gk_ints_of_floats(const float *from, int lanes) {
#if GK_LANES > 1
    return GK_CONVERT(gk_load(from, lanes), gk_ints);
#else
    int32_t values[GK_INTS] = {0};
    for (int lane = 0; lane < lanes; lane++)
        values[lane] = (int32_t)from[lane];
    return gk_ints_load(values, 4, 1, GK_INTS);
#endif
}

// Stores the low bytes of each lane.
GK_INLINE void gk_ints_store(void *to, gk_ints v, int size, int lanes) {
#if GK_INTS == 1
    (void)lanes, gk_set_int(to, 0, v, size);
#elif defined(GK_HELIUM)
    if (lanes == GK_INTS && size == 1)
        vstrbq_s32((int8_t *)to, v);
    else if (size == 1)
        vstrbq_p_s32((int8_t *)to, v, vctp32q((uint32_t)lanes));
    else if (size == 2)
        vstrhq_p_s32((int16_t *)to, v, vctp32q((uint32_t)lanes));
    else
        vstrwq_p_s32((int32_t *)to, v, vctp32q((uint32_t)lanes));
#else
    if (size == 1)
        gk_store_narrow(to, GK_CONVERT(v & 0xff, gk_vector), GK_UINT8, lanes);
    else if (lanes == GK_INTS && size == 2)
        *(gk_shorts *)to = GK_CONVERT(v, gk_shorts);
    else if (lanes == GK_INTS)
        memcpy(to, &v, sizeof v);
    else
        for (int lane = 0; lane < lanes; lane++)
            gk_set_int(to, lane, v[lane], size);
#endif
}

GK_INLINE gk_ints gk_ints_add(gk_ints a, gk_ints b) {
    return (gk_ints)((gk_naturals)a + (gk_naturals)b);
}

GK_INLINE gk_ints gk_ints_subtract(gk_ints a, gk_ints b) {
    return (gk_ints)((gk_naturals)a - (gk_naturals)b);
}

GK_INLINE gk_ints gk_ints_multiply(gk_ints a, gk_ints b) {
    return (gk_ints)((gk_naturals)a * (gk_naturals)b);
}

GK_INLINE gk_ints gk_ints_and(gk_ints a, gk_ints b) { return a & b; }

GK_INLINE gk_ints gk_ints_or(gk_ints a, gk_ints b) { return a | b; }

GK_INLINE gk_ints gk_ints_xor(gk_ints a, gk_ints b) { return a ^ b; }

// The counts of these two are from 0 to 31.
GK_INLINE gk_ints gk_ints_shift_left(gk_ints a, gk_ints count) {
    return (gk_ints)((gk_naturals)a << (gk_naturals)count);
}

GK_INLINE gk_ints gk_ints_shift_right(gk_ints a, gk_ints count) { return a >> count; }

GK_INLINE gk_ints gk_ints_max(gk_ints a, gk_ints b) {
#if GK_INTS == 1
    return a > b ? a : b;
#elif defined(GK_HELIUM)
    return vmaxq_s32(a, b);
#elif defined(GK_X86_WORDS) && GK_LANES >= 8
    __asm__("vpmaxsd %2, %1, %0" : "=v"(a) : "v"(a), "v"(b));
    return a;
#else
    return b ^ ((a ^ b) & (a > b));
#endif
}

GK_INLINE gk_ints gk_ints_min(gk_ints a, gk_ints b) {
#if GK_INTS == 1
    return a < b ? a : b;
#elif defined(GK_HELIUM)
    return vminq_s32(a, b);
#elif defined(GK_X86_WORDS) && GK_LANES >= 8
    __asm__("vpminsd %2, %1, %0" : "=v"(a) : "v"(a), "v"(b));
    return a;
#else
    return b ^ ((a ^ b) & (a < b));
#endif
}

// The limits are constants.
GK_INLINE gk_ints gk_ints_limit(gk_ints a, int32_t low, int32_t high) {
#if GK_INTS == 1 && GK_GNU && defined(__ARM_FEATURE_SAT)
    if (low == -128 && high == 127)
        __asm__("ssat %0, #8, %1" : "=r"(a) : "r"(a));
    else if (low == 0 && high == 255)
        __asm__("usat %0, #8, %1" : "=r"(a) : "r"(a));
    else if (low == -32768 && high == 32767)
        __asm__("ssat %0, #16, %1" : "=r"(a) : "r"(a));
    else
#endif
        a = gk_ints_min(gk_ints_max(a, gk_ints_splat(low)), gk_ints_splat(high));
    return a;
}

// These give 0 or 1.
GK_INLINE gk_ints gk_ints_less(gk_ints a, gk_ints b) {
#ifdef GK_HELIUM
    return vpselq_s32(vdupq_n_s32(1), vdupq_n_s32(0), vcmpltq_s32(a, b));
#else
    return (gk_ints)(a < b) & 1;
#endif
}

GK_INLINE gk_ints gk_ints_less_equal(gk_ints a, gk_ints b) { return gk_ints_less(b, a) ^ 1; }

GK_INLINE gk_ints gk_ints_equal(gk_ints a, gk_ints b) {
    return (gk_ints_less(a, b) | gk_ints_less(b, a)) ^ 1;
}

// a * b / 2^bits to the nearest, for 31 or 32 bits, where products have only 32. It wraps.
GK_INLINE gk_ints gk_product_by_halves(gk_ints a, gk_ints b, int bits) {
    const gk_ints a_low = a & 0xffff, a_high = a >> 16, b_low = b & 0xffff, b_high = b >> 16;
    const gk_ints first =
        a_high * b_low + (gk_ints)((gk_naturals)gk_ints_multiply(a_low, b_low) >> 16);
    const gk_ints second = a_low * b_high + (first & 0xffff);
    const gk_naturals high = (gk_naturals)(a_high * b_high + (first >> 16));
    return (gk_ints)((high << (32 - bits)) + (gk_naturals)(((second >> (bits - 17)) + 1) >> 1));
}

GK_INLINE gk_ints gk_ints_upper_multiply(gk_ints a, gk_ints b) {
#if defined(GK_HELIUM)
    return vrmulhq_s32(a, b);
#elif defined(GK_X86_WORDS) && GK_LANES >= 8
    typedef uint64_t pairs __attribute__((vector_size(GK_LANES * 4)));
    pairs even, odd;
    __asm__("vpmuldq %2, %1, %0" : "=v"(even) : "v"(a), "v"(b));
    __asm__("vpmuldq %2, %1, %0" : "=v"(odd) : "v"((pairs)a >> 32), "v"((pairs)b >> 32));
    return (gk_ints)((even + 0x80000000) >> 32 | ((odd + 0x80000000) & 0xffffffff00000000));
#elif GK_INTS > 1 || (defined(__thumb__) && !defined(__thumb2__))
    return gk_product_by_halves(a, b, 32);
#elif GK_GNU && defined(__ARM_FEATURE_SIMD32)
    __asm__("smmulr %0, %1, %2" : "=r"(a) : "r"(a), "r"(b));
    return a;
#else
    const uint64_t product = (uint64_t)((int64_t)a * b);
    return (int32_t)((uint32_t)(product >> 32) + ((uint32_t)product >> 31));
#endif
}

// Only the product that saturates wraps to the least value.
GK_INLINE gk_ints gk_ints_high_multiply(gk_ints a, gk_ints b) {
#if defined(GK_HELIUM)
    return vqrdmulhq_s32(a, b);
#elif GK_INTS > 1
    const gk_ints product = gk_product_by_halves(a, b, 31);
    return product ^ (product == INT32_MIN);
#else
    return gk_high_multiply(a, b);
#endif
}

GK_INLINE gk_ints gk_ints_rounding_shift(gk_ints a, gk_ints count) {
#if GK_INTS == 1
    return gk_rounding_shift(a, count);
#else
    const gk_ints one = gk_ints_splat(1), bits = count & 31;
    const gk_ints mask = gk_ints_subtract(gk_ints_shift_left(one, bits), one);
    return (a >> bits) + gk_ints_less((mask >> 1) - (a >> 31), a & mask);
#endif
}

#endif
