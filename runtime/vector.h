// The vector layer: float vectors of the machine's own width, or plain floats where there are none.
#ifndef GRAPHCC_RUNTIME_VECTOR_H
#define GRAPHCC_RUNTIME_VECTOR_H

#include "scalar.h"

// GK_LANES floats make a vector. GK_X86 allows the instructions that compilers do not find alone.
#ifndef GK_LANES
#if !defined(__GNUC__) || defined(__TINYC__) || (!defined(__clang__) && __GNUC__ < 9)
#define GK_LANES 1
#elif defined(__AVX512F__)
#define GK_LANES 16
#define GK_X86 1
#elif defined(__AVX__)
#define GK_LANES 8
#define GK_X86 1
#elif defined(__SSE2__)
#define GK_LANES 4
#define GK_X86 1
#elif defined(__ARM_NEON) || defined(__wasm_simd128__) || defined(__VSX__)
#define GK_LANES 4
#else
#define GK_LANES 1
#endif
#endif

// Kernels are written for any shape. Forced inlining and unrolling specialise them to each one.
// Under a sanitizer the shapes would not fold, and that would take the compiler minutes.
#if defined(__clang__)
#define GK_SPECIALIZES                                                                   \
    !(__has_feature(address_sanitizer) || __has_feature(undefined_behavior_sanitizer) || \
      __has_feature(thread_sanitizer) || __has_feature(memory_sanitizer))
#elif defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define GK_SPECIALIZES 0
#else
#define GK_SPECIALIZES 1
#endif
#if defined(__OPTIMIZE__) && GK_SPECIALIZES && defined(__clang__)
#pragma clang diagnostic ignored "-Wpass-failed"
#define GK_INLINE static inline __attribute__((always_inline, unused))
#define GK_UNROLL _Pragma("clang loop unroll(full)")
#define GK_ROLLED _Pragma("clang loop unroll(disable)")
#elif defined(__OPTIMIZE__) && GK_SPECIALIZES && defined(__GNUC__) && __GNUC__ >= 9
#define GK_INLINE static inline __attribute__((always_inline, unused))
#define GK_UNROLL _Pragma("GCC unroll 16")
#define GK_ROLLED _Pragma("GCC unroll 1")
#else
#define GK_INLINE GK_FUNCTION
#define GK_UNROLL
#define GK_ROLLED
#endif

#if defined(__GNUC__)
#define GK_KERNEL static __attribute__((noinline))
#else
#define GK_KERNEL static
#endif

// A mask is the result of a comparison.
#if GK_LANES > 1
typedef float gk_vector __attribute__((vector_size(GK_LANES * 4)));
typedef int32_t gk_mask __attribute__((vector_size(GK_LANES * 4)));
typedef float gk_unaligned __attribute__((vector_size(GK_LANES * 4), aligned(4)));
#define GK_LANE(v, lane) (v)[lane]
#else
typedef float gk_vector, gk_unaligned;
typedef int32_t gk_mask;
#define GK_LANE(v, lane) (&(v))[lane]
#endif

GK_INLINE gk_vector gk_splat(float x) { return x - (gk_vector){0}; }

GK_INLINE gk_mask gk_splat_mask(int condition) { return gk_splat((float)condition) > 0; }

// Chooses the first `lanes` lanes.
GK_INLINE gk_mask gk_first_lanes(int lanes) {
    gk_mask numbers = {0};
    GK_UNROLL
    for (int lane = 0; lane < GK_LANES; lane++)
        GK_LANE(numbers, lane) = lane;
    return numbers < lanes;
}

GK_INLINE gk_vector gk_select(gk_mask mask, gk_vector then, gk_vector otherwise) {
#if GK_LANES > 1
    return (gk_vector)((mask & (gk_mask)then) | (~mask & (gk_mask)otherwise));
#else
    return mask ? then : otherwise;
#endif
}

// How many lanes are in use at `position` in a loop that ends at `end`.
GK_INLINE int gk_lanes_left(ptrdiff_t position, ptrdiff_t end) {
    return end - position < GK_LANES ? (int)(end - position) : GK_LANES;
}

// Loads and stores touch only the first `lanes` elements. The other lanes load as zero.
GK_INLINE gk_vector gk_load_strided(const float *from, ptrdiff_t stride, int lanes) {
    gk_vector v = {0};
    GK_UNROLL
    for (int lane = 0; lane < GK_LANES; lane++)
        GK_LANE(v, lane) = lane < lanes ? from[lane * stride] : 0;
    return v;
}

GK_INLINE void gk_store_strided(float *to, ptrdiff_t stride, gk_vector v, int lanes) {
    GK_UNROLL
    for (int lane = 0; lane < GK_LANES; lane++)
        if (lane < lanes)
            to[lane * stride] = GK_LANE(v, lane);
}

GK_INLINE gk_vector gk_load(const float *from, int lanes) {
    if (lanes == GK_LANES)
        return *(const gk_unaligned *)from;
#if defined(GK_X86) && GK_LANES == 8
    return __builtin_ia32_maskloadps256((const void *)from, gk_first_lanes(lanes));
#elif defined(GK_X86) && GK_LANES == 16
    return __builtin_ia32_loadups512_mask(from, gk_splat(0), (uint16_t)((1u << lanes) - 1));
#else
    return gk_load_strided(from, 1, lanes);
#endif
}

GK_INLINE void gk_store(float *to, gk_vector v, int lanes) {
    if (lanes == GK_LANES)
        *(gk_unaligned *)to = v;
    else
#if defined(GK_X86) && GK_LANES == 16
        __builtin_ia32_storeups512_mask(to, v, (uint16_t)((1u << lanes) - 1));
#else
        gk_store_strided(to, 1, v, lanes);
#endif
}

// These two keep a NaN in `x`. The limit must not be one.
GK_INLINE gk_vector gk_at_least(gk_vector x, gk_vector limit) {
#if defined(GK_X86) && GK_LANES == 16
    __asm__("vmaxps %2, %1, %0" : "=v"(x) : "v"(limit), "v"(x));
    return x;
#elif defined(GK_X86) && GK_LANES == 8
    return __builtin_ia32_maxps256(limit, x);
#elif defined(GK_X86) && GK_LANES == 4
    return __builtin_ia32_maxps(limit, x);
#else
    return gk_select(limit > x, limit, x);
#endif
}

GK_INLINE gk_vector gk_at_most(gk_vector x, gk_vector limit) {
#if defined(GK_X86) && GK_LANES == 16
    __asm__("vminps %2, %1, %0" : "=v"(x) : "v"(limit), "v"(x));
    return x;
#elif defined(GK_X86) && GK_LANES == 8
    return __builtin_ia32_minps256(limit, x);
#elif defined(GK_X86) && GK_LANES == 4
    return __builtin_ia32_minps(limit, x);
#else
    return gk_select(limit < x, limit, x);
#endif
}

// NaN where `test` is, and otherwise `x`.
GK_INLINE gk_vector gk_spread_nan(gk_vector x, gk_vector test) {
#if GK_LANES > 1
    return (gk_vector)((gk_mask)x | (test != test)); // NOLINT(misc-redundant-expression)
#else
    return test != test ? test : x; // NOLINT(misc-redundant-expression)
#endif
}

GK_INLINE gk_vector gk_max(gk_vector a, gk_vector b) { return gk_spread_nan(gk_at_least(a, b), b); }

GK_INLINE gk_vector gk_min(gk_vector a, gk_vector b) { return gk_spread_nan(gk_at_most(a, b), b); }

GK_INLINE gk_vector gk_abs(gk_vector x) {
#if GK_LANES > 1
    return (gk_vector)((gk_mask)x & INT32_MAX);
#else
    return fabsf(x);
#endif
}

// clang would approximate its builtin under -ffast-math, and its newest versions have none.
GK_INLINE gk_vector gk_sqrt(gk_vector x) {
#if defined(GK_X86) && (GK_LANES >= 8 || defined(__AVX__))
    __asm__("vsqrtps %1, %0" : "=v"(x) : "v"(x));
    return x;
#elif defined(GK_X86)
    __asm__("sqrtps %1, %0" : "=x"(x) : "x"(x));
    return x;
#elif GK_LANES > 1 && defined(__clang__) && __clang_major__ >= 18
    return __builtin_elementwise_sqrt(x);
#else
    for (int lane = 0; lane < GK_LANES; lane++)
        GK_LANE(x, lane) = sqrtf(GK_LANE(x, lane));
    return x;
#endif
}

// The ways to reduce.
enum { GK_SUM, GK_PRODUCT, GK_MAX, GK_MIN };

GK_INLINE gk_vector gk_combine(int how, gk_vector total, gk_vector term) {
    if (how == GK_SUM || how == GK_PRODUCT)
        return how == GK_SUM ? total + term : total * term;
    return how == GK_MAX ? gk_max(total, term) : gk_min(total, term);
}

GK_INLINE gk_vector gk_identity(int how) {
    if (how == GK_SUM || how == GK_PRODUCT)
        return gk_splat(how == GK_SUM ? 0.0f : 1.0f);
    return gk_splat(how == GK_MAX ? -INFINITY : INFINITY);
}

// Combines just the first `lanes` lanes of the term into the total.
GK_INLINE gk_vector gk_accumulate(int how, gk_vector total, gk_vector term, int lanes) {
    if (lanes < GK_LANES)
        term = gk_select(gk_first_lanes(lanes), term, gk_identity(how));
    return gk_combine(how, total, term);
}

// Combines the lanes with each other, by halves.
GK_INLINE float gk_reduce(int how, gk_vector v) {
    GK_UNROLL
    for (int level = 1; level <= 4; level++) {
        gk_vector partners = v;
        GK_UNROLL
        for (int lane = 0; lane < GK_LANES; lane++)
            GK_LANE(partners, lane) = GK_LANE(v, lane ^ GK_LANES >> level);
        if (GK_LANES >> level)
            v = gk_combine(how, v, partners);
    }
    return GK_LANE(v, 0);
}

// A tile needs nearly every register. This stops gcc from keeping a finish's constants in some.
GK_INLINE void gk_free_registers(void) {
#if defined(GK_X86) && defined(__x86_64__) && !defined(__clang__)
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

// Makes the compiler finish `count` sums here, and forget what it has loaded. Otherwise it keeps
// values for later steps, in the registers that the sums need.
GK_INLINE void gk_end_step(gk_vector *sums, int count) {
    (void)sums, (void)count;
#ifdef GK_X86
    GK_UNROLL
    for (int k = 0; k < count; k++)
        __asm__ volatile("" : "+v"(sums[k]));
    __asm__ volatile("" ::: "memory");
#endif
}

// Into the second-level cache.
GK_INLINE void gk_prefetch(uintptr_t address) {
#if GK_LANES > 1 && !defined(__wasm__)
    __builtin_prefetch((const void *)address, 0, 2); // NOLINT(performance-no-int-to-ptr)
#else
    (void)address;
#endif
}

// Into the first-level cache.
GK_INLINE void gk_prefetch_near(uintptr_t address) {
#if GK_LANES > 1 && !defined(__wasm__)
    __builtin_prefetch((const void *)address, 0, 3); // NOLINT(performance-no-int-to-ptr)
#else
    (void)address;
#endif
}

#endif
