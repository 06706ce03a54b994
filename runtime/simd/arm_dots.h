// The dot products of Armv8.2, for products/quads.h, which says what each name means.
#ifndef GRAPHCC_RUNTIME_SIMD_ARM_DOTS_H
#define GRAPHCC_RUNTIME_SIMD_ARM_DOTS_H

#include "runtime/simd/arm.h"

#if defined(__aarch64__) && defined(__ARM_FEATURE_DOTPROD) && GK_LANES == 4
#include <arm_neon.h>
#define GK_HAS_QUADS 1
#define GK_QUADS_ARE_SIGNED 1

GK_INLINE gk_sums gk_add_quads(gk_sums sums, gk_sums levels, gk_sums weights) {
    return (gk_sums)vdotq_s32((int32x4_t)sums, (int8x16_t)levels, (int8x16_t)weights);
}

GK_INLINE gk_sums gk_join_duos(const int8_t *first, ptrdiff_t apart, int count) {
    int8x8_t none = vdup_n_s8(0), second = count > 1 ? vld1_s8(first + apart) : none;
    return (gk_sums)vzip1q_s16((int16x8_t)vcombine_s8(vld1_s8(first), none),
                               (int16x8_t)vcombine_s8(second, none));
}
#endif

#endif
