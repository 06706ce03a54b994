// What SSE2, AVX2 and AVX-512 do better than simd/generic.h, which says what each function means.
#ifndef GRAPHCC_RUNTIME_SIMD_X86_H
#define GRAPHCC_RUNTIME_SIMD_X86_H

#include "runtime/simd/vector.h"

#if defined(GK_X86) && GK_LANES >= 8
#define GK_OWN_LOAD_SOME
GK_INLINE gk_vector gk_load_some(const float *from, int lanes) {
#if GK_LANES == 8
    return __builtin_ia32_maskloadps256((const gk_vector *)from, gk_first_lanes(lanes));
#else
    return __builtin_ia32_loadups512_mask(from, gk_splat(0), (uint16_t)((1u << lanes) - 1));
#endif
}
#endif

#if defined(GK_X86) && GK_LANES == 16
#define GK_OWN_STORE_SOME
GK_INLINE void gk_store_some(float *to, gk_vector v, int lanes) {
    __builtin_ia32_storeups512_mask(to, v, (uint16_t)((1u << lanes) - 1));
}
#endif

// A short stride takes a few masked stores. Returns whether it is one.
#if defined(GK_X86) && GK_LANES == 16
#define GK_OWN_STORE_SPREAD
GK_INLINE int gk_store_spread(float *to, ptrdiff_t stride, gk_vector v) {
    if (stride != 2 && stride != 4)
        return 0;
    GK_UNROLL
    for (int k = 0; k < stride; k++) {
        gk_mask places = (gk_lane_numbers() + k * GK_LANES) >> (int)stride / 2;
        gk_vector spread;
        __asm__("vpermps %2, %1, %0" : "=v"(spread) : "v"(places), "v"(v));
        __builtin_ia32_storeups512_mask(to + (ptrdiff_t)k * GK_LANES, spread,
                                        stride == 2 ? 0x5555 : 0x1111);
    }
    return 1;
}
#endif

#if defined(GK_X86) && GK_LANES == 16
#define GK_OWN_LIMITS
GK_INLINE gk_vector gk_at_least(gk_vector x, gk_vector limit) {
    __asm__("vmaxps %2, %1, %0" : "=v"(x) : "v"(limit), "v"(x));
    return x;
}
GK_INLINE gk_vector gk_at_most(gk_vector x, gk_vector limit) {
    __asm__("vminps %2, %1, %0" : "=v"(x) : "v"(limit), "v"(x));
    return x;
}
#elif defined(GK_X86) && GK_LANES == 8
#define GK_OWN_LIMITS
GK_INLINE gk_vector gk_at_least(gk_vector x, gk_vector y) { return __builtin_ia32_maxps256(y, x); }
GK_INLINE gk_vector gk_at_most(gk_vector x, gk_vector y) { return __builtin_ia32_minps256(y, x); }
#elif defined(GK_X86)
#define GK_OWN_LIMITS
GK_INLINE gk_vector gk_at_least(gk_vector x, gk_vector y) { return __builtin_ia32_maxps(y, x); }
GK_INLINE gk_vector gk_at_most(gk_vector x, gk_vector y) { return __builtin_ia32_minps(y, x); }
#endif

// clang would approximate its builtin under -ffast-math, and its newest versions have none.
#ifdef GK_X86
#define GK_OWN_SQRT
GK_INLINE gk_vector gk_sqrt(gk_vector x) {
#if GK_LANES >= 8 || defined(__AVX__)
    __asm__("vsqrtps %1, %0" : "=v"(x) : "v"(x));
#else
    __asm__("sqrtps %1, %0" : "=x"(x) : "x"(x));
#endif
    return x;
}
#endif

#ifdef GK_X86
#define GK_OWN_ROUND_EVEN
GK_INLINE gk_vector gk_round_even(gk_vector x) {
#if GK_LANES == 16
    __asm__("vrndscaleps $8, %1, %0" : "=v"(x) : "v"(x));
    return x;
#elif GK_LANES == 8
    return __builtin_ia32_roundps256(x, 8);
#else
    gk_vector whole = GK_CONVERT((gk_mask)__builtin_ia32_cvtps2dq(x), gk_vector);
    whole = (gk_vector)((gk_mask)whole | ((gk_mask)x & INT32_MIN));
    return gk_select(gk_abs(x) < 8388608.0f, whole, x);
#endif
}
#endif

#ifdef GK_X86
#define GK_OWN_FENCES
GK_INLINE void gk_free_registers(void) {
#if defined(__x86_64__) && !defined(__clang__)
    __asm__ volatile("" ::
                         : "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8",
                           "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15");
#if GK_LANES == 16
    __asm__ volatile("" ::
                         : "xmm16", "xmm17", "xmm18", "xmm19", "xmm20", "xmm21", "xmm22", "xmm23",
                           "xmm24", "xmm25", "xmm26", "xmm27", "xmm28", "xmm29", "xmm30", "xmm31");
#endif
#endif
}
GK_INLINE void gk_end_step(gk_vector *sums, int count) {
    GK_UNROLL
    for (int k = 0; k < count; k++)
        __asm__ volatile("" : "+v"(sums[k]));
    __asm__ volatile("" ::: "memory");
}
#endif

// gcc would widen in several steps.
#if defined(GK_X86_WORDS) && GK_LANES >= 8 && !defined(__clang__)
#define GK_OWN_WIDEN_BYTES
GK_INLINE gk_vector gk_widen_bytes(const void *from, int is_signed) {
    gk_mask levels;
    if (is_signed)
        __asm__("vpmovsxbd %1, %0" : "=v"(levels) : "m"(*(const gk_bytes *)from));
    else
        __asm__("vpmovzxbd %1, %0" : "=v"(levels) : "m"(*(const gk_bytes *)from));
    return GK_CONVERT(levels, gk_vector);
}
GK_INLINE gk_words gk_widen_duos(const void *from, int is_signed) {
    gk_words words;
    if (is_signed)
        __asm__("vpmovsxbw %1, %0" : "=v"(words) : "m"(*(const gk_duos *)from));
    else
        __asm__("vpmovzxbw %1, %0" : "=v"(words) : "m"(*(const gk_duos *)from));
    return words;
}
#endif

#ifdef GK_X86_HALVES
#define GK_OWN_WIDEN_FLOAT16
GK_INLINE gk_vector gk_widen_float16(const void *from) {
    gk_vector v;
    __asm__("vcvtph2ps %1, %0" : "=v"(v) : "vm"(*(const gk_shorts *)from));
    return v;
}
#endif

#ifdef GK_X86_HALVES
#define GK_OWN_NARROW_FLOAT16
GK_INLINE void gk_narrow_float16(void *to, gk_vector v) {
    gk_shorts halves;
    __asm__("vcvtps2ph $0, %1, %0" : "=v"(halves) : "v"(v));
    *(gk_shorts *)to = halves;
}
#endif

#if defined(GK_X86) && GK_LANES <= 8
#define GK_OWN_ANY
GK_INLINE int gk_any(gk_mask mask) {
#if GK_LANES == 8
    return __builtin_ia32_movmskps256((gk_vector)mask) != 0;
#else
    return __builtin_ia32_movmskps((gk_vector)mask) != 0;
#endif
}
#endif

#if defined(GK_X86_WORDS) && GK_LANES == 16
#define GK_OWN_BYTES
typedef char gk_chars __attribute__((vector_size(64)));
#ifdef __clang__
typedef gk_chars gk_chars_in_memory;
#else
typedef char gk_chars_in_memory;
#endif
GK_INLINE uint64_t gk_first_bytes(ptrdiff_t count) {
    return count >= 64 ? UINT64_MAX : (UINT64_C(1) << count) - 1;
}
GK_INLINE gk_sums gk_load_bytes(const void *from, ptrdiff_t count) {
    return (gk_sums)__builtin_ia32_loaddquqi512_mask((const gk_chars_in_memory *)from,
                                                     (gk_chars){0}, gk_first_bytes(count));
}
GK_INLINE void gk_store_bytes(void *to, gk_sums bytes, ptrdiff_t count) {
    __builtin_ia32_storedquqi512_mask((gk_chars_in_memory *)to, (gk_chars)bytes,
                                      gk_first_bytes(count));
}
#endif

// The low byte of x86's integer for NaN is 0.
#if defined(GK_X86_WORDS) && GK_LANES <= 8
#define GK_OWN_STORE_LOW_BYTES
GK_INLINE void gk_store_low_bytes(void *to, gk_vector v) {
#if GK_LANES == 8
    typedef char bytes __attribute__((vector_size(32)));
    const gk_mask picks = {0x0c080400, -1, -1, -1, -1, 0x0c080400, -1, -1};
    gk_mask picked =
        (gk_mask)__builtin_ia32_pshufb256((bytes)__builtin_ia32_cvttps2dq256(v), (bytes)picks);
    typedef int32_t half __attribute__((vector_size(16)));
    half both =
        __builtin_ia32_vextractf128_si256(picked, 0) | __builtin_ia32_vextractf128_si256(picked, 1);
    memcpy(to, &both, GK_LANES);
#else
    gk_mask low = (gk_mask)__builtin_ia32_cvttps2dq(v) & 0xff;
    low = (gk_mask)__builtin_ia32_packuswb128(__builtin_ia32_packssdw128(low, low),
                                              __builtin_ia32_packssdw128(low, low));
    memcpy(to, &low, GK_LANES);
#endif
}
#endif

#if defined(GK_X86_WORDS) && GK_LANES == 16
#define GK_OWN_QUANTIZE
GK_INLINE int gk_quantize_at_once(void *to, gk_vector quotient, int zero, int is_signed,
                                  int lanes) {
    float low = (float)((is_signed ? INT8_MIN : 0) - zero);
    gk_vector limited = gk_at_most(gk_at_least(quotient, gk_splat(low)), gk_splat(low + 255));
    gk_mask whole;
    __asm__("vcvtps2dq %1, %0" : "=v"(whole) : "v"(limited));
    whole = (whole + zero) & (limited == limited); // NOLINT(misc-redundant-expression)
    typedef char bytes __attribute__((vector_size(16)));
    __builtin_ia32_pmovdb512mem_mask((bytes *)to, whole, (uint16_t)((1u << lanes) - 1));
    return 1;
}
#elif defined(GK_X86_WORDS) && GK_LANES == 8
#define GK_OWN_QUANTIZE
// Packing saturates, and the conversion gives the least integer for NaN and for what is far too
// low. An int8 is made as the uint8 that is 128 more.
GK_INLINE int gk_quantize_at_once(void *to, gk_vector quotient, int zero, int is_signed,
                                  int lanes) {
    if (lanes < GK_LANES)
        return 0;
    typedef int16_t shorts __attribute__((vector_size(16)));
    gk_vector limited = gk_at_most(quotient, gk_splat(512));
    if (is_signed)
        limited = gk_select(limited <= 512, limited, gk_splat((float)-zero));
    gk_mask whole = (gk_mask)__builtin_ia32_cvtps2dq256(limited);
    shorts words = __builtin_ia32_packssdw128(__builtin_ia32_vextractf128_si256(whole, 0),
                                              __builtin_ia32_vextractf128_si256(whole, 1));
    words += (int16_t)(is_signed ? zero + 128 : zero);
    words = (shorts)__builtin_ia32_packuswb128(words, words);
    const int16_t flip = is_signed ? -0x7f80 : 0;
    words ^= flip;
    memcpy(to, &words, GK_LANES);
    return 1;
}
#endif

// Adds to each word the products of its two unsigned levels and two signed terms, which must fit.
#if defined(GK_X86_WORDS) && GK_LANES >= 8
#define GK_HAS_BYTE_PAIRS
GK_INLINE gk_sums gk_add_byte_pairs(gk_sums words, gk_sums levels, gk_sums terms) {
    gk_sums products;
    __asm__("vpmaddubsw %3, %2, %1\n\tvpaddw %1, %0, %0"
            : "+v"(words), "=v"(products)
            : "v"(levels), "v"(terms));
    return words;
}
#endif

#ifdef GK_X86_WORDS
#define GK_OWN_ADD_DUOS
GK_INLINE gk_sums gk_add_duos(gk_sums sums, gk_words a, gk_words b) {
#if GK_LANES >= 8
    gk_sums products; // as one statement, so that the compiler neither delays nor spills them
    __asm__("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0"
            : "+v"(sums), "=v"(products)
            : "v"(a), "v"(b));
    return sums;
#else
    return sums + (gk_sums)__builtin_ia32_pmaddwd128(a, b);
#endif
}
#endif

#endif
