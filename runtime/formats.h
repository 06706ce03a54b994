// The formats that take less memory than a float, and the way to and from them. The compiler makes
// its table from the rows here.
#ifndef GRAPHCC_RUNTIME_FORMATS_H
#define GRAPHCC_RUNTIME_FORMATS_H

#include "runtime/simd/generic.h"

GK_INLINE gk_vector gk_widen_int8(const void *from) { return gk_widen_bytes(from, 1); }

GK_INLINE gk_vector gk_widen_uint8(const void *from) { return gk_widen_bytes(from, 0); }

#if GK_LANES > 1
GK_INLINE gk_vector gk_widen_bfloat16(const void *from) {
    return (gk_vector)((gk_sums)GK_CONVERT(*(const gk_shorts *)from, gk_mask) << 16);
}
#endif

#if GK_LANES > 1
GK_INLINE void gk_narrow_bfloat16(void *to, gk_vector v) {
    gk_sums bits = (gk_sums)v, is_nan = (gk_sums)((gk_mask)gk_abs(v) > 0x7f800000);
    bits = (is_nan & (bits | 0x400000)) | (~is_nan & (bits + 0x7fff + (bits >> 16 & 1)));
    *(gk_shorts *)to = GK_CONVERT((gk_mask)bits >> 16, gk_shorts);
}
#else
GK_INLINE void gk_narrow_bfloat16(void *to, float v) {
    *(uint16_t *)to = (uint16_t)gk_encode_bfloat16(v);
}
GK_INLINE void gk_narrow_float16(void *to, float v) {
    *(uint16_t *)to = (uint16_t)gk_encode_float16(v);
}
#endif

// X(constant, its type's name, an element, the largest weight, one as a float, loading a vector,
// storing one). Weights of an integer type have a scale for each column. Only inputs are uint8.
#define GK_WEIGHT_FORMATS(X)                                                             \
    X(GK_FLOAT16, "float16", uint16_t, 65504, gk_decode_float16, gk_widen_float16,       \
      gk_narrow_float16)                                                                 \
    X(GK_BFLOAT16, "bfloat16", uint16_t, 3.38e38, gk_decode_bfloat16, gk_widen_bfloat16, \
      gk_narrow_bfloat16)                                                                \
    X(GK_INT8, "int8", int8_t, 1e30, (float), gk_widen_int8, gk_store_low_bytes)
#define GK_FORMATS(X)    \
    GK_WEIGHT_FORMATS(X) \
    X(GK_UINT8, "uint8", uint8_t, 0, (float), gk_widen_uint8, gk_store_low_bytes)
#define GK_AS_CONSTANT(constant, ...) constant,
enum { GK_FLOAT32, GK_FORMATS(GK_AS_CONSTANT) };

#define GK_AS_BYTES(constant, name, element, ...) format == (constant) ? sizeof(element):
GK_INLINE ptrdiff_t gk_format_bytes(int format) {
    return (ptrdiff_t)(GK_FORMATS(GK_AS_BYTES) sizeof(float));
}

GK_INLINE int gk_level(const void *from, ptrdiff_t at, int format) {
    return format == GK_INT8 ? ((const int8_t *)from)[at] : ((const uint8_t *)from)[at];
}

#define GK_AS_ELEMENT(constant, name, element, most, decode, ...) \
    format == (constant) ? decode(((const element *)from)[at]):
GK_INLINE float gk_element(const void *from, ptrdiff_t at, int format) {
    return GK_FORMATS(GK_AS_ELEMENT)((const float *)from)[at];
}

// Each lane loads at its offset, which is rounded down and limited to [0, last].
GK_INLINE gk_vector gk_gather(const void *from, gk_vector offsets, ptrdiff_t last, int format,
                              int lanes) {
    offsets = gk_select(offsets >= 0, gk_at_most(offsets, gk_splat((float)last)), gk_splat(0));
    gk_mask places = GK_CONVERT(offsets, gk_mask);
#if defined(GK_OWN_LOAD_SOME) && !defined(__clang__)
    // Rising places that one vector spans, as in an enlargement, take one load.
    int first = places[0], span = places[GK_LANES - 1] - first;
    if (format == GK_FLOAT32 && lanes == GK_LANES && (unsigned)span < GK_LANES &&
        !gk_any((places < first) | (places > first + span)))
        return __builtin_shuffle(gk_load_some((const float *)from + first, span + 1),
                                 places - first);
    __asm__("" : "+r"(from)); // or gcc takes the address apart, and adds it up for each lane
#endif
    gk_vector v = {0};
    GK_UNROLL
    for (int lane = 0; lane < GK_LANES; lane++)
        GK_LANE(v, lane) =
            lane < lanes ? gk_element(from, (ptrdiff_t)(uint32_t)GK_LANE(places, lane), format) : 0;
    return v;
}

#define GK_AS_VECTOR(constant, name, element, most, decode, widen, ...) \
    format == (constant) ? widen(from):
GK_INLINE gk_vector gk_widen(const void *from, int format) {
#if GK_LANES > 1
    return GK_FORMATS(GK_AS_VECTOR) gk_splat(0);
#else
    return gk_element(from, 0, format);
#endif
}

GK_INLINE gk_vector gk_load_narrow_strided(const void *from, ptrdiff_t stride, int format,
                                           int lanes) {
    gk_vector v = {0};
    if (GK_PICKS(stride, lanes)) {
        GK_UNROLL
        for (int k = 0; k < 4; k++)
            if (k < stride)
                v = gk_pick(v,
                            gk_widen((const char *)from +
                                         gk_pick_start(stride, k) * gk_format_bytes(format),
                                     format),
                            stride, k);
        return v;
    }
    if (gk_format_bytes(format) == 2) { // decoding each alone would cost more
        gk_shorts codes = {0};
        GK_UNROLL
        for (int lane = 0; lane < GK_LANES; lane++)
            GK_LANE(codes, lane) =
                (int16_t)(lane < lanes ? ((const int16_t *)from)[lane * stride] : 0);
        return gk_widen(&codes, format);
    }
    for (int lane = 0; lane < GK_LANES; lane++)
        if (lane < lanes)
            GK_LANE(v, lane) = gk_element(from, lane * stride, format);
    return v;
}

// As gk_load, for any format but GK_FLOAT32.
GK_INLINE gk_vector gk_load_narrow(const void *from, int format, int lanes) {
#ifdef GK_OWN_BYTES
    if (lanes < GK_LANES) {
        gk_sums bytes = gk_load_bytes(from, lanes * gk_format_bytes(format));
        return gk_widen(&bytes, format);
    }
#endif
    return lanes == GK_LANES ? gk_widen(from, format)
                             : gk_load_narrow_strided(from, 1, format, lanes);
}

// A narrow float rounds. For int8 or uint8 each lane must be one of its values, or NaN, which
// stores 0.
#define GK_AS_STORE(constant, name, element, most, decode, widen, narrow) \
    format == (constant) ? narrow(to, v):
GK_INLINE void gk_store_whole(void *to, gk_vector v, int format) {
    GK_FORMATS(GK_AS_STORE)(void) 0;
}

GK_INLINE void gk_store_narrow_strided(void *to, ptrdiff_t stride, gk_vector v, int format,
                                       int lanes) {
    const ptrdiff_t bytes = gk_format_bytes(format);
    uint16_t elements[GK_LANES];
    gk_store_whole(elements, v, format);
    GK_UNROLL
    for (int lane = 0; lane < GK_LANES; lane++)
        if (lane < lanes)
            memcpy((char *)to + lane * stride * bytes, (char *)elements + lane * bytes,
                   bytes == 1 ? 1 : 2);
}

GK_INLINE void gk_store_narrow(void *to, gk_vector v, int format, int lanes) {
    if (lanes == GK_LANES)
        gk_store_whole(to, v, format);
    else
        gk_store_narrow_strided(to, 1, v, format, lanes);
}

// The nearest values of a narrow float.
GK_INLINE gk_vector gk_round_to(gk_vector v, int format) {
    uint16_t elements[GK_LANES];
    gk_store_whole(elements, v, format);
    return gk_widen(elements, format);
}

// Integers of 4 or 8 bytes as floats. Those of 8 nearly always fit in their low halves.
GK_INLINE gk_vector gk_load_integers(const void *from, int bytes, int lanes) {
    gk_vector v = {0};
#if GK_LANES > 1 && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
    if (lanes == GK_LANES) {
        gk_mask first, second, places = gk_lane_numbers() * 2;
        memcpy(&first, from, sizeof first);
        if (bytes == 4)
            return GK_CONVERT(first, gk_vector);
        memcpy(&second, (const char *)from + sizeof first, sizeof second);
        gk_mask low = (gk_mask)gk_shuffle((gk_vector)first, (gk_vector)second, places);
        if (!gk_any((gk_mask)gk_shuffle((gk_vector)first, (gk_vector)second, places + 1) !=
                    low >> 31))
            return GK_CONVERT(low, gk_vector);
    }
#endif
    float values[GK_LANES] = {0};
    GK_ROLLED
    for (int lane = 0; lane < lanes; lane++)
        values[lane] = bytes == 4 ? (float)((const int32_t *)from)[lane]
                                  : (float)((const int64_t *)from)[lane];
    memcpy(&v, values, sizeof v);
    return v;
}

// Stores round_even(quotient) + zero as int8 or uint8, saturated. NaN stores 0.
GK_INLINE void gk_store_quantized(void *to, gk_vector quotient, int zero, int format, int lanes) {
    if (gk_quantize_at_once(to, quotient, zero, format == GK_INT8, lanes))
        return;
    float low = format == GK_INT8 ? INT8_MIN : 0;
    gk_vector level = gk_at_least(gk_round_even(quotient) + (float)zero, gk_splat(low));
    gk_store_narrow(to, gk_at_most(level, gk_splat(low + UINT8_MAX)), GK_INT8, lanes);
}

#endif
