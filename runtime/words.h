// The vector layer for integer products. Each lane holds a pair of 16-bit words, or one 32-bit sum.
// A word is a level less its zero point, so that no product saturates.
#ifndef GRAPHCC_RUNTIME_WORDS_H
#define GRAPHCC_RUNTIME_WORDS_H

#include "narrow.h"

enum { GK_WORDS = 2 * GK_LANES };

// Sums wrap, so they are unsigned.
#if GK_LANES > 1
typedef int16_t gk_words __attribute__((vector_size(GK_LANES * 4)));
typedef uint32_t gk_sums __attribute__((vector_size(GK_LANES * 4)));
#else
typedef struct {
    int16_t even, odd;
} gk_words;
typedef uint32_t gk_sums;
#endif

// a + b, or a - b for a negative `sign`.
GK_INLINE gk_words gk_add_words(gk_words a, int sign, gk_words b) {
#if GK_LANES > 1
    return sign < 0 ? a - b : a + b;
#else
    gk_words sum = {(int16_t)(a.even + sign * b.even), (int16_t)(a.odd + sign * b.odd)};
    return sum;
#endif
}

GK_INLINE gk_words gk_load_words(const int16_t *from) {
    gk_words words;
    memcpy(&words, from, sizeof words);
    return words;
}

GK_INLINE void gk_store_words(int16_t *to, gk_words words) { memcpy(to, &words, sizeof words); }

// The same two words in every lane.
GK_INLINE gk_words gk_splat_pair(const int16_t *from) {
#if GK_LANES > 1
    uint32_t pair;
    memcpy(&pair, from, sizeof pair);
    return (gk_words)(pair + (gk_sums){0});
#else
    return gk_load_words(from);
#endif
}

GK_INLINE gk_words gk_splat_word(int value) {
    const int16_t pair[2] = {(int16_t)value, (int16_t)value};
    return gk_splat_pair(pair);
}

// Reads GK_WORDS levels.
GK_INLINE gk_words gk_widen_levels(const void *from, int type) {
#if GK_LANES > 1
    typedef uint8_t bytes __attribute__((vector_size(GK_LANES * 2), aligned(1), may_alias));
#if defined(GK_X86_WORDS) && GK_LANES >= 8 && !defined(__clang__)
    gk_words words;
    if (type == GK_INT8)
        __asm__("vpmovsxbw %1, %0" : "=v"(words) : "m"(*(const bytes *)from));
    else
        __asm__("vpmovzxbw %1, %0" : "=v"(words) : "m"(*(const bytes *)from));
    return words;
#else
    typedef int8_t signed_bytes __attribute__((vector_size(GK_LANES * 2), aligned(1), may_alias));
    return type == GK_INT8 ? __builtin_convertvector(*(const signed_bytes *)from, gk_words)
                           : __builtin_convertvector(*(const bytes *)from, gk_words);
#endif
#else
    gk_words words = {(int16_t)gk_level(from, 0, type), (int16_t)gk_level(from, 1, type)};
    return words;
#endif
}

// Adds to each lane the products of its two pairs of words.
#if defined(__ARM_NEON) && GK_LANES == 4
#include <arm_neon.h>
#endif
GK_INLINE gk_sums gk_add_products(gk_sums sums, gk_words a, gk_words b) {
#if defined(GK_X86_WORDS) && GK_LANES >= 8
    gk_sums products; // as one statement, so that the compiler neither delays nor spills them
    __asm__("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0"
            : "+v"(sums), "=v"(products)
            : "v"(a), "v"(b));
    return sums;
#elif defined(GK_X86_WORDS)
    return sums + (gk_sums)__builtin_ia32_pmaddwd128(a, b);
#elif defined(__ARM_NEON) && GK_LANES == 4
    int32x4_t x = (int32x4_t)a, y = (int32x4_t)b;
    int32x4_t even = vmlal_s16((int32x4_t)sums, vmovn_s32(x), vmovn_s32(y));
    return (gk_sums)vmlal_s16(even, vshrn_n_s32(x, 16), vshrn_n_s32(y, 16));
#elif defined(__wasm_simd128__) && GK_LANES == 4
    return sums + (gk_sums)__builtin_wasm_dot_s_i32x4_i16x8(a, b);
#elif GK_LANES > 1
    gk_mask low = ((gk_mask)((gk_sums)a << 16) >> 16) * ((gk_mask)((gk_sums)b << 16) >> 16);
    return sums + (gk_sums)low + (gk_sums)(((gk_mask)a >> 16) * ((gk_mask)b >> 16));
#else
    return sums + (uint32_t)((int32_t)a.even * b.even) + (uint32_t)((int32_t)a.odd * b.odd);
#endif
}

// A finish takes floats. One that needs its sums exact finds them in the bits, with an offset that
// keeps them clear of the patterns of NaN.
enum { GK_SUM_OFFSET = 1 << 30 };

GK_INLINE int32_t gk_kept_sum(float result) {
    return (int32_t)gk_float_bits(result) - GK_SUM_OFFSET;
}

// The sums are `shift` bits too large.
GK_INLINE gk_vector gk_sums_as_results(gk_sums sums, int shift, int keeps_sums) {
    gk_mask exact = (gk_mask)sums >> shift;
#if GK_LANES > 1
    return keeps_sums ? (gk_vector)(exact + GK_SUM_OFFSET)
                      : __builtin_convertvector(exact, gk_vector);
#else
    return keeps_sums ? gk_bits_float((uint32_t)(exact + GK_SUM_OFFSET)) : (float)exact;
#endif
}

#endif
