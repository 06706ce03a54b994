// What NEON does better than simd/generic.h, which says what each function means.
#ifndef GRAPHCC_RUNTIME_SIMD_ARM_H
#define GRAPHCC_RUNTIME_SIMD_ARM_H

#include "runtime/simd/vector.h"

#if defined(__aarch64__) && GK_LANES == 4
#define GK_OWN_WIDEN_FLOAT16
GK_INLINE gk_vector gk_widen_float16(const void *from) {
    gk_vector v;
    __asm__("fcvtl %0.4s, %1.4h" : "=w"(v) : "w"(*(const gk_shorts *)from));
    return v;
}
#endif

#if defined(__aarch64__) && GK_LANES == 4
#define GK_OWN_NARROW_FLOAT16
GK_INLINE void gk_narrow_float16(void *to, gk_vector v) {
    gk_shorts halves;
    __asm__("fcvtn %0.4h, %1.4s" : "=w"(halves) : "w"(v));
    *(gk_shorts *)to = halves;
}
#endif

#if defined(__ARM_NEON) && GK_LANES == 4
#include <arm_neon.h>
#define GK_OWN_ADD_DUOS
GK_INLINE gk_sums gk_add_duos(gk_sums sums, gk_words a, gk_words b) {
    int32x4_t x = (int32x4_t)a, y = (int32x4_t)b;
    int32x4_t even = vmlal_s16((int32x4_t)sums, vmovn_s32(x), vmovn_s32(y));
    return (gk_sums)vmlal_s16(even, vshrn_n_s32(x, 16), vshrn_n_s32(y, 16));
}
#endif

#endif
