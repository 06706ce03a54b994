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

// X(constant, its type's name, an element, the largest weight, one as a float, a vector of them)
// Weights of an integer type have a scale for each column. Only inputs are uint8.
#define GK_WEIGHT_FORMATS(X)                                                             \
    X(GK_FLOAT16, "float16", uint16_t, 65504, gk_decode_float16, gk_widen_float16)       \
    X(GK_BFLOAT16, "bfloat16", uint16_t, 3.38e38, gk_decode_bfloat16, gk_widen_bfloat16) \
    X(GK_INT8, "int8", int8_t, 1e30, (float), gk_widen_int8)
#define GK_FORMATS(X) GK_WEIGHT_FORMATS(X) X(GK_UINT8, "uint8", uint8_t, 0, (float), gk_widen_uint8)
#define GK_AS_CONSTANT(constant, name, element, most, decode, widen) constant,
enum { GK_FLOAT32, GK_FORMATS(GK_AS_CONSTANT) };

#define GK_AS_BYTES(constant, name, element, most, decode, widen) \
    format == (constant) ? sizeof(element):
GK_INLINE ptrdiff_t gk_format_bytes(int format) {
    return (ptrdiff_t)(GK_FORMATS(GK_AS_BYTES) sizeof(float));
}

GK_INLINE int gk_level(const void *from, ptrdiff_t at, int format) {
    return format == GK_INT8 ? ((const int8_t *)from)[at] : ((const uint8_t *)from)[at];
}

#define GK_AS_ELEMENT(constant, name, element, most, decode, widen) \
    format == (constant) ? decode(((const element *)from)[lane * stride]):
GK_INLINE gk_vector gk_load_narrow_strided(const void *from, ptrdiff_t stride, int format,
                                           int lanes) {
    gk_vector v = {0};
    for (int lane = 0; lane < GK_LANES; lane++)
        if (lane < lanes)
            GK_LANE(v, lane) = GK_FORMATS(GK_AS_ELEMENT) 0;
    return v;
}

// As gk_load, for any format but GK_FLOAT32.
#define GK_AS_VECTOR(constant, name, element, most, decode, widen) \
    format == (constant) ? widen(from):
GK_INLINE gk_vector gk_load_narrow(const void *from, int format, int lanes) {
#ifdef GK_OWN_BYTES
    if (lanes < GK_LANES) {
        gk_sums bytes = gk_load_bytes(from, lanes * gk_format_bytes(format));
        from = &bytes;
        return GK_FORMATS(GK_AS_VECTOR) gk_splat(0);
    }
#endif
#if GK_LANES > 1
    if (lanes == GK_LANES)
        return GK_FORMATS(GK_AS_VECTOR) gk_splat(0);
#endif
    return gk_load_narrow_strided(from, 1, format, lanes);
}

// These store int8 or uint8. Each lane must be one of its values, or NaN, which stores 0.
GK_INLINE void gk_store_levels_strided(void *to, ptrdiff_t stride, gk_vector v, int lanes) {
    gk_mask levels = GK_CONVERT(gk_zero_nan(v), gk_mask);
    GK_UNROLL
    for (int lane = 0; lane < GK_LANES; lane++)
        if (lane < lanes)
            ((uint8_t *)to)[lane * stride] = (uint8_t)GK_LANE(levels, lane);
}

GK_INLINE void gk_store_levels(void *to, gk_vector v, int lanes) {
    if (lanes == GK_LANES)
        gk_store_low_bytes(to, v);
    else
        gk_store_levels_strided(to, 1, v, lanes);
}

// Stores round_even(quotient) + zero as int8 or uint8, saturated. NaN stores 0.
GK_INLINE void gk_store_quantized(void *to, gk_vector quotient, int zero, int format, int lanes) {
    if (gk_quantize_at_once(to, quotient, zero, format == GK_INT8, lanes))
        return;
    float low = format == GK_INT8 ? INT8_MIN : 0;
    gk_vector level = gk_at_least(gk_round_even(quotient) + (float)zero, gk_splat(low));
    gk_store_levels(to, gk_at_most(level, gk_splat(low + UINT8_MAX)), lanes);
}

#endif
