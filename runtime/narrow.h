// The vector layer's way to and from values that take less memory than a float.
#ifndef GRAPHCC_RUNTIME_NARROW_H
#define GRAPHCC_RUNTIME_NARROW_H

#include "vector.h"

// GK_X86_WORDS allows x86's integer instructions at the full width of a vector, and GK_X86_HALVES
// its conversion from float16.
#ifndef GK_X86_WORDS
#if (GK_LANES == 16 && defined(__AVX512BW__)) || (GK_LANES == 8 && defined(__AVX2__)) || \
    (GK_LANES == 4 && defined(__SSE2__))
#define GK_X86_WORDS 1
#endif
#if GK_LANES >= 8 && defined(GK_X86_WORDS) && defined(__F16C__)
#define GK_X86_HALVES 1
#endif
#endif

// The types of elements in memory.
enum { GK_FLOAT32, GK_FLOAT16, GK_INT8, GK_UINT8 };

GK_INLINE int gk_level(const void *from, ptrdiff_t at, int type) {
    return type == GK_INT8 ? ((const int8_t *)from)[at] : ((const uint8_t *)from)[at];
}

GK_INLINE gk_vector gk_load_narrow_strided(const void *from, ptrdiff_t stride, int type,
                                           int lanes) {
    gk_vector v = {0};
    for (int lane = 0; lane < GK_LANES; lane++)
        if (lane < lanes)
            GK_LANE(v, lane) = type == GK_FLOAT16
                                   ? gk_decode_float16(((const uint16_t *)from)[lane * stride])
                                   : (float)gk_level(from, lane * stride, type);
    return v;
}

#if GK_LANES > 1
typedef int8_t gk_signed_bytes __attribute__((vector_size(GK_LANES), aligned(1), may_alias));
typedef uint8_t gk_bytes __attribute__((vector_size(GK_LANES), aligned(1), may_alias));
typedef int16_t gk_shorts __attribute__((vector_size(GK_LANES * 2), aligned(2), may_alias));

GK_INLINE gk_shorts gk_widen_to_shorts(const void *from, int type) {
    return type == GK_INT8 ? __builtin_convertvector(*(const gk_signed_bytes *)from, gk_shorts)
                           : __builtin_convertvector(*(const gk_bytes *)from, gk_shorts);
}

// gcc would widen in several steps.
GK_INLINE gk_vector gk_widen_bytes(const void *from, int type) {
    gk_mask levels;
#if defined(GK_X86_WORDS) && GK_LANES >= 8 && !defined(__clang__)
    if (type == GK_INT8)
        __asm__("vpmovsxbd %1, %0" : "=v"(levels) : "m"(*(const gk_bytes *)from));
    else
        __asm__("vpmovzxbd %1, %0" : "=v"(levels) : "m"(*(const gk_bytes *)from));
#else
    levels = __builtin_convertvector(gk_widen_to_shorts(from, type), gk_mask);
#endif
    return __builtin_convertvector(levels, gk_vector);
}

// No step has a subnormal float, which a mode could flush to zero.
GK_INLINE gk_vector gk_widen_halves(const void *from) {
#if defined(GK_X86_HALVES)
    gk_vector v;
    __asm__("vcvtph2ps %1, %0" : "=v"(v) : "m"(*(const gk_shorts *)from));
    return v;
#elif defined(__aarch64__) && GK_LANES == 4
    gk_vector v;
    __asm__("fcvtl %0.4s, %1.4h" : "=w"(v) : "w"(*(const gk_shorts *)from));
    return v;
#else
    gk_mask bits = __builtin_convertvector(*(const gk_shorts *)from, gk_mask), rest = bits & 0x7fff;
    gk_mask normal = (rest << 13) + 0x38000000 + ((rest >= 0x7c00) & 0x38000000);
    gk_vector tiny = __builtin_convertvector(rest, gk_vector) * (1.0f / 16777216);
    return (gk_vector)((gk_mask)gk_select(rest < 0x400, tiny, (gk_vector)normal) |
                       (bits & INT32_MIN));
#endif
}
#endif

// Four bytes in each lane. Loads and stores touch only the first `bytes`.
#if defined(GK_X86_WORDS) && GK_LANES == 16
typedef char gk_quads __attribute__((vector_size(64)));

GK_INLINE uint64_t gk_first_bytes(ptrdiff_t count) {
    return count >= 64 ? UINT64_MAX : (UINT64_C(1) << count) - 1;
}

GK_INLINE gk_quads gk_load_quads(const void *from, ptrdiff_t bytes) {
    return __builtin_ia32_loaddquqi512_mask(from, (gk_quads){0}, gk_first_bytes(bytes));
}

GK_INLINE void gk_store_quads(void *to, gk_quads quads, ptrdiff_t bytes) {
    __builtin_ia32_storedquqi512_mask(to, quads, gk_first_bytes(bytes));
}
#endif

// As gk_load, for any type but GK_FLOAT32.
GK_INLINE gk_vector gk_load_narrow(const void *from, int type, int lanes) {
#if GK_LANES > 1
    if (lanes == GK_LANES)
        return type == GK_FLOAT16 ? gk_widen_halves(from) : gk_widen_bytes(from, type);
#endif
#if defined(GK_X86_WORDS) && GK_LANES == 16
    if (type != GK_FLOAT16) {
        gk_quads levels = gk_load_quads(from, lanes);
        return gk_widen_bytes(&levels, type);
    }
#endif
    return gk_load_narrow_strided(from, 1, type, lanes);
}

GK_INLINE gk_vector gk_round_even(gk_vector x) {
#if defined(GK_X86_WORDS) && GK_LANES == 16
    __asm__("vrndscaleps $8, %1, %0" : "=v"(x) : "v"(x));
#elif defined(GK_X86) && GK_LANES == 8
    x = __builtin_ia32_roundps256(x, 8);
#elif defined(GK_X86) && GK_LANES == 4
    gk_vector whole = __builtin_convertvector((gk_mask)__builtin_ia32_cvtps2dq(x), gk_vector);
    whole = (gk_vector)((gk_mask)whole | ((gk_mask)x & INT32_MIN));
    x = gk_select(gk_abs(x) < 8388608.0f, whole, x);
#else
    for (int lane = 0; lane < GK_LANES; lane++)
        GK_LANE(x, lane) = rintf(GK_LANE(x, lane));
#endif
    return x;
}

// What a cast to an integer makes of whole numbers within its range, and of NaN.
GK_INLINE gk_vector gk_zero_nan(gk_vector x) { return gk_select(gk_abs(x) >= 0, x, gk_splat(0)); }

// These store int8 or uint8. Each lane must be one of its values, or NaN, which stores 0.
GK_INLINE void gk_store_levels_strided(void *to, ptrdiff_t stride, gk_vector v, int lanes) {
#if GK_LANES > 1
    gk_mask levels = __builtin_convertvector(gk_zero_nan(v), gk_mask);
#else
    gk_mask levels = (gk_mask)gk_zero_nan(v);
#endif
    GK_UNROLL
    for (int lane = 0; lane < GK_LANES; lane++)
        if (lane < lanes)
            ((uint8_t *)to)[lane * stride] = (uint8_t)GK_LANE(levels, lane);
}

// The low byte of each lane. That of x86's integer for NaN is 0.
#if GK_LANES > 1
GK_INLINE void gk_store_low_bytes(void *to, gk_vector v) {
#if defined(GK_X86_WORDS) && GK_LANES == 8
    typedef char bytes __attribute__((vector_size(32)));
    const gk_mask picks = {0x0c080400, -1, -1, -1, -1, 0x0c080400, -1, -1};
    gk_mask picked =
        (gk_mask)__builtin_ia32_pshufb256((bytes)__builtin_ia32_cvttps2dq256(v), (bytes)picks);
    typedef int32_t half __attribute__((vector_size(16)));
    half both =
        __builtin_ia32_vextractf128_si256(picked, 0) | __builtin_ia32_vextractf128_si256(picked, 1);
    memcpy(to, &both, GK_LANES);
#elif defined(GK_X86_WORDS) && GK_LANES == 4
    gk_mask low = (gk_mask)__builtin_ia32_cvttps2dq(v) & 0xff;
    low = (gk_mask)__builtin_ia32_packuswb128(__builtin_ia32_packssdw128(low, low),
                                              __builtin_ia32_packssdw128(low, low));
    memcpy(to, &low, GK_LANES);
#else
    *(gk_bytes *)to =
        __builtin_convertvector(__builtin_convertvector(gk_zero_nan(v), gk_mask), gk_bytes);
#endif
}
#endif

GK_INLINE void gk_store_levels(void *to, gk_vector v, int lanes) {
#if GK_LANES > 1
    if (lanes == GK_LANES) {
        gk_store_low_bytes(to, v);
        return;
    }
#endif
    gk_store_levels_strided(to, 1, v, lanes);
}

// Stores round_even(quotient) + zero as int8 or uint8, saturated. NaN stores 0.
GK_INLINE void gk_store_quantized(void *to, gk_vector quotient, int zero, int type, int lanes) {
#if defined(GK_X86_WORDS) && GK_LANES == 16
    float low = (float)((type == GK_INT8 ? INT8_MIN : 0) - zero);
    gk_vector limited = gk_at_most(gk_at_least(quotient, gk_splat(low)), gk_splat(low + 255));
    gk_mask whole;
    __asm__("vcvtps2dq %1, %0" : "=v"(whole) : "v"(limited));
    whole = (whole + zero) & (limited == limited); // NOLINT(misc-redundant-expression)
    __builtin_ia32_pmovdb512mem_mask(to, whole, (uint16_t)((1u << lanes) - 1));
#else
#if defined(GK_X86_WORDS) && GK_LANES == 8
    // Packing saturates, and the conversion gives the least integer for NaN and for what is far too
    // low. An int8 is made as the uint8 that is 128 more.
    if (lanes == GK_LANES) {
        typedef int16_t shorts __attribute__((vector_size(16)));
        gk_vector limited = gk_at_most(quotient, gk_splat(512));
        if (type == GK_INT8)
            limited = gk_select(limited <= 512, limited, gk_splat((float)-zero));
        gk_mask whole = (gk_mask)__builtin_ia32_cvtps2dq256(limited);
        shorts words = __builtin_ia32_packssdw128(__builtin_ia32_vextractf128_si256(whole, 0),
                                                  __builtin_ia32_vextractf128_si256(whole, 1));
        words += (int16_t)(type == GK_INT8 ? zero + 128 : zero);
        words = (shorts)__builtin_ia32_packuswb128(words, words);
        words ^= (int16_t)(type == GK_INT8 ? -0x7f80 : 0);
        memcpy(to, &words, GK_LANES);
        return;
    }
#endif
    gk_vector level = gk_round_even(quotient) + (float)zero;
    level = gk_at_least(level, gk_splat(type == GK_INT8 ? INT8_MIN : 0));
    gk_store_levels(to, gk_at_most(level, gk_splat(type == GK_INT8 ? INT8_MAX : UINT8_MAX)), lanes);
#endif
}

#endif
