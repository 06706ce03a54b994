// The types of the vector layer: vectors of the machine's own width, or plain numbers where there
// are none. simd/generic.h has its operations.
#ifndef GRAPHCC_RUNTIME_SIMD_VECTOR_H
#define GRAPHCC_RUNTIME_SIMD_VECTOR_H

#include "runtime/scalar.h"

// GK_LANES floats make a vector. GK_X86 allows the instructions that compilers do not find alone.
#ifndef GK_LANES
#if !GK_GNU || (!defined(__clang__) && __GNUC__ < 9)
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

// GK_X86_WORDS allows x86's integer instructions at the full width of a vector, and GK_X86_HALVES
// its conversion from float16.
#if defined(GK_X86) && !defined(GK_X86_WORDS)
#if (GK_LANES == 16 && defined(__AVX512BW__)) || (GK_LANES == 8 && defined(__AVX2__)) || \
    (GK_LANES == 4 && defined(__SSE2__))
#define GK_X86_WORDS 1
#endif
#if GK_LANES >= 8 && defined(GK_X86_WORDS) && defined(__F16C__)
#define GK_X86_HALVES 1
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

// Before a loop whose points do not depend on each other. At -O2 gcc makes no vectors without it.
#if defined(__GNUC__) && !defined(__clang__) && __GNUC__ >= 9
#define GK_INDEPENDENT _Pragma("GCC ivdep")
#else
#define GK_INDEPENDENT
#endif

#if GK_GNU
#define GK_KERNEL static __attribute__((noinline))
#else
#define GK_KERNEL static
#endif

// A mask is the result of a comparison. For integer products, a lane holds a duo of 16-bit words,
// or one sum, which wraps. A word is a level less its zero point, so that no product saturates.
#if GK_LANES > 1
typedef float gk_vector __attribute__((vector_size(GK_LANES * 4)));
typedef int32_t gk_mask __attribute__((vector_size(GK_LANES * 4)));
typedef uint32_t gk_sums __attribute__((vector_size(GK_LANES * 4)));
typedef int16_t gk_words __attribute__((vector_size(GK_LANES * 4)));
typedef float gk_unaligned __attribute__((vector_size(GK_LANES * 4), aligned(4)));
typedef int8_t gk_signed_bytes __attribute__((vector_size(GK_LANES), aligned(1), may_alias));
typedef uint8_t gk_bytes __attribute__((vector_size(GK_LANES), aligned(1), may_alias));
typedef int16_t gk_shorts __attribute__((vector_size(GK_LANES * 2), aligned(2), may_alias));
typedef uint8_t gk_duos __attribute__((vector_size(GK_LANES * 2), aligned(1), may_alias));
#define GK_LANE(v, lane) (v)[lane]
#define GK_CONVERT(v, type) __builtin_convertvector(v, type)
#else
typedef float gk_vector, gk_unaligned;
typedef int32_t gk_mask;
typedef uint32_t gk_sums;
typedef struct {
    int16_t even, odd;
} gk_words;
typedef int8_t gk_signed_bytes;
typedef uint8_t gk_bytes;
typedef int16_t gk_shorts;
#define GK_LANE(v, lane) (&(v))[lane]
#define GK_CONVERT(v, type) ((type)(v))
#endif

GK_INLINE gk_vector gk_splat(float x) { return x - (gk_vector){0}; }

GK_INLINE gk_mask gk_splat_mask(int condition) { return gk_splat((float)condition) > 0; }

GK_INLINE gk_mask gk_lane_numbers(void) {
    gk_mask numbers = {0};
    GK_UNROLL
    for (int lane = 0; lane < GK_LANES; lane++)
        GK_LANE(numbers, lane) = lane;
    return numbers;
}

// Chooses the first `lanes` lanes.
GK_INLINE gk_mask gk_first_lanes(int lanes) { return gk_lane_numbers() < lanes; }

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

GK_INLINE gk_vector gk_abs(gk_vector x) {
#if GK_LANES > 1
    return (gk_vector)((gk_mask)x & INT32_MAX);
#else
    return fabsf(x);
#endif
}

#endif
