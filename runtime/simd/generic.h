// The operations of the vector layer, for any machine. A file for an instruction set replaces some:
// it defines the function, and the GK_OWN_ macro that leaves it out here.
#ifndef GRAPHCC_RUNTIME_SIMD_GENERIC_H
#define GRAPHCC_RUNTIME_SIMD_GENERIC_H

#include "runtime/simd/arm_dots.h"
#include "runtime/simd/wasm.h"
#include "runtime/simd/x86_vnni.h"

// Each lane takes the one at its place in `a` and then `b`. It is fast if the places are constants.
GK_INLINE gk_vector gk_shuffle(gk_vector a, gk_vector b, gk_mask places) {
#if GK_LANES > 1 && !defined(__clang__)
    return __builtin_shuffle(a, b, places);
#else
    gk_vector v = a;
    GK_UNROLL
    for (int lane = 0; lane < GK_LANES; lane++) {
        int place = GK_LANE(places, lane) & (GK_LANES - 1);
        GK_LANE(v, lane) = GK_LANE(places, lane) & GK_LANES ? GK_LANE(b, place) : GK_LANE(a, place);
    }
    return v;
#endif
}

// Each round swaps the two off-diagonal blocks of every square of its size.
GK_INLINE void gk_transpose_vectors(gk_vector *square) {
    GK_UNROLL
    for (int level = 1; level <= 4; level++) {
        const int apart = GK_LANES >> level;
        const gk_mask lanes = gk_lane_numbers(), is_late = (lanes & apart) != 0;
        const gk_mask places = lanes + (is_late & (GK_LANES - apart));
        GK_UNROLL
        for (int k = 0; k < GK_LANES; k++) {
            if (!apart || (k & apart))
                continue;
            gk_vector a = square[k], b = square[k + apart];
            square[k] = gk_shuffle(a, b, places);
            square[k + apart] = gk_shuffle(a, b, places + apart);
        }
    }
}

// Elements that are this close are picked out of `stride` whole vectors, the last of which ends
// with the last element.
#if GK_GNU
#define GK_PICKS(stride, lanes)                                                              \
    (GK_LANES > 1 && (lanes) == GK_LANES && __builtin_constant_p(stride) && (stride) >= 2 && \
     (stride) <= 4)
#else
#define GK_PICKS(stride, lanes) 0
#endif
GK_INLINE int gk_pick_start(ptrdiff_t stride, int k) {
    return (int)gk_least((ptrdiff_t)k * GK_LANES, (stride - 1) * (GK_LANES - 1));
}
GK_INLINE gk_vector gk_pick(gk_vector picked, gk_vector next, ptrdiff_t stride, int k) {
    gk_mask lanes = gk_lane_numbers(), places = lanes * (int)stride - gk_pick_start(stride, k);
    gk_mask is_here = (places >= 0) & (places < GK_LANES);
    gk_mask others = k == 1 ? lanes * (int)stride & (GK_LANES - 1) : lanes;
    return k ? gk_shuffle(picked, next, (is_here & (places + GK_LANES)) | (~is_here & others))
             : next;
}

// Loads and stores touch only the first `lanes` elements, and those between them. The other lanes
// load as zero.
GK_INLINE gk_vector gk_load_strided(const float *from, ptrdiff_t stride, int lanes) {
    gk_vector v = {0};
    if (GK_PICKS(stride, lanes) && stride == 2 && GK_LANES == 8) { // AVX crosses its halves slowly
        const gk_mask k = gk_lane_numbers();
        v = gk_shuffle(*(const gk_unaligned *)from, *(const gk_unaligned *)(from + GK_LANES - 1),
                       (k & 4) + (k & 1) * 2 + (k >> 1 & 1) * 9);
        return gk_shuffle(v, v, (k & 1) + (k & 2) * 2 + (k >> 1 & 2));
    }
    if (GK_PICKS(stride, lanes)) {
        GK_UNROLL
        for (int k = 0; k < 4; k++)
            if (k < stride)
                v = gk_pick(v, *(const gk_unaligned *)(from + gk_pick_start(stride, k)), stride, k);
        return v;
    }
    GK_UNROLL
    for (int lane = 0; lane < GK_LANES; lane++)
        GK_LANE(v, lane) = lane < lanes ? from[lane * stride] : 0;
    return v;
}

GK_INLINE void gk_store_strided(float *to, ptrdiff_t stride, gk_vector v, int lanes) {
#ifdef GK_OWN_STORE_SPREAD
    if (lanes == GK_LANES && gk_store_spread(to, stride, v))
        return;
#endif
    GK_UNROLL
    for (int lane = 0; lane < GK_LANES; lane++)
        if (lane < lanes)
            to[lane * stride] = GK_LANE(v, lane);
}

#ifndef GK_OWN_LOAD_SOME
GK_INLINE gk_vector gk_load_some(const float *from, int lanes) {
    return gk_load_strided(from, 1, lanes);
}
#endif

#ifndef GK_OWN_STORE_SOME
GK_INLINE void gk_store_some(float *to, gk_vector v, int lanes) {
    gk_store_strided(to, 1, v, lanes);
}
#endif

GK_INLINE gk_vector gk_load(const float *from, int lanes) {
    return lanes == GK_LANES ? *(const gk_unaligned *)from : gk_load_some(from, lanes);
}

GK_INLINE void gk_store(float *to, gk_vector v, int lanes) {
    if (lanes == GK_LANES)
        *(gk_unaligned *)to = v;
    else
        gk_store_some(to, v, lanes);
}

// These two keep a NaN in `x`. The limit must not be one.
#ifndef GK_OWN_LIMITS
GK_INLINE gk_vector gk_at_least(gk_vector x, gk_vector y) { return gk_select(y > x, y, x); }
GK_INLINE gk_vector gk_at_most(gk_vector x, gk_vector y) { return gk_select(y < x, y, x); }
#endif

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

#ifndef GK_OWN_SQRT
GK_INLINE gk_vector gk_sqrt(gk_vector x) {
#if GK_LANES > 1 && defined(__clang__) && __clang_major__ >= 18
    return __builtin_elementwise_sqrt(x);
#else
    for (int lane = 0; lane < GK_LANES; lane++)
        GK_LANE(x, lane) = sqrtf(GK_LANE(x, lane));
    return x;
#endif
}
#endif

#ifndef GK_OWN_ROUND_EVEN
GK_INLINE gk_vector gk_round_even(gk_vector x) {
    for (int lane = 0; lane < GK_LANES; lane++)
        GK_LANE(x, lane) = rintf(GK_LANE(x, lane));
    return x;
}
#endif

GK_INLINE gk_vector gk_floor(gk_vector x) {
    gk_vector nearest = gk_round_even(x);
    return gk_select(nearest > x, nearest - 1.0f, nearest);
}

GK_INLINE gk_vector gk_ceil(gk_vector x) { return -gk_floor(-x); }

#ifndef GK_OWN_ANY
GK_INLINE int gk_any(gk_mask mask) {
    int32_t any = 0;
    GK_UNROLL
    for (int lane = 0; lane < GK_LANES; lane++)
        any |= GK_LANE(mask, lane);
    return any != 0;
}
#endif

// The floats first, first + step... They must be small whole numbers.
GK_INLINE gk_vector gk_ramp(ptrdiff_t first, ptrdiff_t step) {
    return GK_CONVERT(gk_lane_numbers(), gk_vector) * (float)step + (float)first;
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

// A tile needs nearly every register. The first stops gcc from keeping a finish's constants in
// some. The second makes the compiler finish `count` sums here, and forget what it has loaded,
// which it would keep for later steps.
#ifndef GK_OWN_FENCES
GK_INLINE void gk_free_registers(void) {}
GK_INLINE void gk_end_step(gk_vector *sums, int count) { (void)sums, (void)count; }
#endif

// Into the second-level cache, and into the first.
// NOLINTBEGIN(performance-no-int-to-ptr)
#if GK_LANES > 1 && !defined(__wasm__)
GK_INLINE void gk_prefetch(uintptr_t at) { __builtin_prefetch((const void *)at, 0, 2); }
GK_INLINE void gk_prefetch_near(uintptr_t at) { __builtin_prefetch((const void *)at, 0, 3); }
#else
GK_INLINE void gk_prefetch(uintptr_t at) { (void)at; }
GK_INLINE void gk_prefetch_near(uintptr_t at) { (void)at; }
#endif
// NOLINTEND(performance-no-int-to-ptr)

GK_INLINE gk_shorts gk_widen_to_shorts(const void *from, int is_signed) {
    return is_signed ? GK_CONVERT(*(const gk_signed_bytes *)from, gk_shorts)
                     : GK_CONVERT(*(const gk_bytes *)from, gk_shorts);
}

// These read a byte for each lane, and two for each.
#ifndef GK_OWN_WIDEN_BYTES
GK_INLINE gk_vector gk_widen_bytes(const void *from, int is_signed) {
    return GK_CONVERT(GK_CONVERT(gk_widen_to_shorts(from, is_signed), gk_mask), gk_vector);
}
GK_INLINE gk_words gk_widen_duos(const void *from, int is_signed) {
#if GK_LANES > 1
    typedef int8_t signed_duos __attribute__((vector_size(GK_LANES * 2), aligned(1), may_alias));
    return is_signed ? GK_CONVERT(*(const signed_duos *)from, gk_words)
                     : GK_CONVERT(*(const gk_duos *)from, gk_words);
#else
    return (gk_words){gk_widen_to_shorts(from, is_signed),
                      gk_widen_to_shorts((const char *)from + 1, is_signed)};
#endif
}
#endif

// No step has a subnormal float, which a mode could flush to zero.
#if !defined(GK_OWN_WIDEN_FLOAT16) && GK_LANES > 1
GK_INLINE gk_vector gk_widen_float16(const void *from) {
    gk_mask bits = GK_CONVERT(*(const gk_shorts *)from, gk_mask), rest = bits & 0x7fff;
    gk_mask normal = (rest << 13) + 0x38000000 + ((rest >= 0x7c00) & 0x38000000);
    gk_vector tiny = GK_CONVERT(rest, gk_vector) * (1.0f / 16777216);
    return (gk_vector)((gk_mask)gk_select(rest < 0x400, tiny, (gk_vector)normal) |
                       (bits & INT32_MIN));
}
#endif

// As gk_encode_float16.
#if !defined(GK_OWN_NARROW_FLOAT16) && GK_LANES > 1
GK_INLINE void gk_narrow_float16(void *to, gk_vector v) {
    gk_mask rest = (gk_mask)gk_abs(v), is_tiny = rest < 0x38800000, is_huge = rest >= 0x47800000;
    gk_mask normal = ((rest & ~is_huge) - 0x38000000 + 0xfff + (rest >> 13 & 1)) >> 13;
    gk_mask tiny = (gk_mask)(gk_abs(v) + 0.5f) - 0x3f000000;
    gk_mask code = (is_tiny & tiny) | (is_huge & (0x7c00 | ((rest > 0x7f800000) & 0x200))) |
                   (~(is_tiny | is_huge) & normal);
    *(gk_shorts *)to = GK_CONVERT(code | ((gk_mask)v >> 16 & -0x8000), gk_shorts);
}
#endif

// These touch only the first `count` bytes of a vector. The others load as zero.
#ifndef GK_OWN_BYTES
GK_INLINE gk_sums gk_load_bytes(const void *from, ptrdiff_t count) {
    gk_sums bytes = {0};
    if (count >= (ptrdiff_t)sizeof bytes)
        memcpy(&bytes, from, sizeof bytes);
    else
        memcpy(&bytes, from, (size_t)count);
    return bytes;
}
GK_INLINE void gk_store_bytes(void *to, gk_sums bytes, ptrdiff_t count) {
    if (count >= (ptrdiff_t)sizeof bytes)
        memcpy(to, &bytes, sizeof bytes);
    else
        memcpy(to, &bytes, (size_t)count);
}
#endif

// What a cast to an integer makes of whole numbers within its range, and of NaN.
GK_INLINE gk_vector gk_zero_nan(gk_vector x) { return gk_select(gk_abs(x) >= 0, x, gk_splat(0)); }

// Each lane must be an int8 or a uint8, or NaN, which stores 0.
#ifndef GK_OWN_STORE_LOW_BYTES
GK_INLINE void gk_store_low_bytes(void *to, gk_vector v) {
    *(gk_bytes *)to = GK_CONVERT(GK_CONVERT(gk_zero_nan(v), gk_mask), gk_bytes);
}
#endif

// As gk_store_quantized in fewer steps. It may decline, and return 0.
#ifndef GK_OWN_QUANTIZE
GK_INLINE int gk_quantize_at_once(void *to, gk_vector quotient, int zero, int is_signed,
                                  int lanes) {
    (void)to, (void)quotient, (void)zero, (void)is_signed, (void)lanes;
    return 0;
}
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
GK_INLINE gk_words gk_splat_duo(const int16_t *from) {
#if GK_LANES > 1
    uint32_t duo;
    memcpy(&duo, from, sizeof duo);
    return (gk_words)(duo + (gk_sums){0});
#else
    return gk_load_words(from);
#endif
}

GK_INLINE gk_words gk_splat_word(int value) {
    const int16_t duo[2] = {(int16_t)value, (int16_t)value};
    return gk_splat_duo(duo);
}

GK_INLINE uint32_t gk_total(gk_sums sums) {
    uint32_t total = 0;
    GK_UNROLL
    for (int lane = 0; lane < GK_LANES; lane++)
        total += GK_LANE(sums, lane);
    return total;
}

// Adds to each lane the products of its two duos.
#ifndef GK_OWN_ADD_DUOS
GK_INLINE gk_sums gk_add_duos(gk_sums sums, gk_words a, gk_words b) {
#if GK_LANES > 1
    gk_mask low = ((gk_mask)((gk_sums)a << 16) >> 16) * ((gk_mask)((gk_sums)b << 16) >> 16);
    return sums + (gk_sums)low + (gk_sums)(((gk_mask)a >> 16) * ((gk_mask)b >> 16));
#else
    return sums + (uint32_t)((int32_t)a.even * b.even) + (uint32_t)((int32_t)a.odd * b.odd);
#endif
}
#endif

#endif
