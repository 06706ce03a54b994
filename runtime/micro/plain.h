// The inner loops of the microcontroller routines, in C for any core. They sum raw levels: the
// compiler has moved the input's zero point into the bias. Each is compiled once and serves every
// layer.
#ifndef GRAPHCC_RUNTIME_MICRO_PLAIN_H
#define GRAPHCC_RUNTIME_MICRO_PLAIN_H

#include "runtime/routine.h"

#if GK_GNU
#define GK_ONCE static __attribute__((noinline, unused))
#else
#define GK_ONCE static inline
#endif

// The columns of a row that are finished together.
enum { GK_RUN = 32 };

// Sums the products of one row or two with four columns, whose weights are [quad][column][4]. There
// is at least one quad. The second row's sums start at GK_RUN.
typedef void gk_dots(const void *const *rows, const int8_t *weights, ptrdiff_t quads,
                     int32_t *sums);

// Sums `count` channels of a panel, a multiple of 4, whose weights are [tap][GK_PANEL]. A tap's
// levels are at `first` plus its offset.
typedef void gk_tap_sums(uintptr_t first, const uintptr_t *offsets, ptrdiff_t taps,
                         const int8_t *weights, int32_t *sums, ptrdiff_t count);

// A level of so many bytes. One of a byte may be unsigned.
GK_INLINE int32_t gk_raw_level(const void *levels, ptrdiff_t at, int size, int is_unsigned) {
    if (size == 2)
        return ((const int16_t *)levels)[at];
    return is_unsigned ? (int32_t)((const uint8_t *)levels)[at] : ((const int8_t *)levels)[at];
}

// Sums wrap, so they are unsigned. Named ones stay in registers under any compiler's -Os.
typedef struct {
    uint32_t a, b, c, d;
} gk_four;

GK_INLINE void gk_put_four(int32_t *sums, const gk_four *four) {
    sums[0] = (int32_t)four->a;
    sums[1] = (int32_t)four->b;
    sums[2] = (int32_t)four->c;
    sums[3] = (int32_t)four->d;
}

GK_INLINE void gk_add_to_four(gk_four *four, int32_t level, const int8_t *weights) {
    four->a += (uint32_t)(level * weights[0]);
    four->b += (uint32_t)(level * weights[4]);
    four->c += (uint32_t)(level * weights[8]);
    four->d += (uint32_t)(level * weights[12]);
}

GK_INLINE void gk_plain_dots(const void *const *rows, const int8_t *weights, ptrdiff_t quads,
                             int32_t *sums, int height, int size) {
    const char *first = (const char *)rows[0], *second = (const char *)rows[height - 1];
    const int8_t *end = weights + 16 * quads;
    gk_four upper = {0, 0, 0, 0}, lower = {0, 0, 0, 0};
    do {
        GK_UNROLL
        for (int k = 0; k < 4; k++) {
            gk_add_to_four(&upper, gk_raw_level(first, k, size, 0), weights + k);
            if (height == 2)
                gk_add_to_four(&lower, gk_raw_level(second, k, size, 0), weights + k);
        }
        first += (ptrdiff_t)4 * size, second += (ptrdiff_t)4 * size, weights += 16;
    } while (weights != end);
    gk_put_four(sums, &upper);
    if (height == 2)
        gk_put_four(sums + GK_RUN, &lower);
}

#define GK_PLAIN_DOTS(name, height, size)                                              \
    GK_ONCE void name(const void *const *rows, const int8_t *weights, ptrdiff_t quads, \
                      int32_t *sums) {                                                 \
        gk_plain_dots(rows, weights, quads, sums, height, size);                       \
    }

GK_PLAIN_DOTS(gk_plain_row_of_bytes, 1, 1)
GK_PLAIN_DOTS(gk_plain_pair_of_bytes, 2, 1)
GK_PLAIN_DOTS(gk_plain_row_of_words, 1, 2)
GK_PLAIN_DOTS(gk_plain_pair_of_words, 2, 2)

GK_INLINE void gk_plain_tap(gk_four *four, const void *levels, const int8_t *weights, int size,
                            int is_unsigned) {
    four->a += (uint32_t)(gk_raw_level(levels, 0, size, is_unsigned) * weights[0]);
    four->b += (uint32_t)(gk_raw_level(levels, 1, size, is_unsigned) * weights[1]);
    four->c += (uint32_t)(gk_raw_level(levels, 2, size, is_unsigned) * weights[2]);
    four->d += (uint32_t)(gk_raw_level(levels, 3, size, is_unsigned) * weights[3]);
}

// NOLINTBEGIN(performance-no-int-to-ptr): a tap in the padding is in another array
#define GK_DEFINE_TAPS(name, tap, size, is_unsigned)                                    \
    GK_ONCE void name(uintptr_t first, const uintptr_t *offsets, ptrdiff_t taps,        \
                      const int8_t *weights, int32_t *sums, ptrdiff_t count) {          \
        const uintptr_t *end = offsets + taps;                                          \
        for (const int32_t *last = sums + count; sums != last; sums += 4) {             \
            gk_four four = {0, 0, 0, 0};                                                \
            const uintptr_t *offset = offsets;                                          \
            const int8_t *next = weights;                                               \
            do {                                                                        \
                tap(&four, (const void *)(first + *offset++), next, size, is_unsigned); \
                next += GK_PANEL;                                                       \
            } while (offset != end);                                                    \
            gk_put_four(sums, &four);                                                   \
            first += (uintptr_t)4 * (size), weights += 4;                               \
        }                                                                               \
    }

GK_DEFINE_TAPS(gk_plain_taps_of_int8, gk_plain_tap, 1, 0)
GK_DEFINE_TAPS(gk_plain_taps_of_uint8, gk_plain_tap, 1, 1)
GK_DEFINE_TAPS(gk_plain_taps_of_int16, gk_plain_tap, 2, 0)
// NOLINTEND(performance-no-int-to-ptr)

#endif
