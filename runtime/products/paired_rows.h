// Which CPUs run the product of paired.h, and the form in which it keeps its rows.
#ifndef GRAPHCC_RUNTIME_PRODUCTS_PAIRED_ROWS_H
#define GRAPHCC_RUNTIME_PRODUCTS_PAIRED_ROWS_H

#include "runtime/products/matmul.h"

#if defined(GK_X86) && GK_LANES >= 8 && defined(__x86_64__) && defined(__OPTIMIZE__) && \
    (defined(__clang__) ? __clang_major__ >= 13 : __GNUC__ >= 11)
#if defined(GRAPHCC_PAIRS)
#define GK_HAS_PAIRS GRAPHCC_PAIRS
#elif defined(__znver3__) || defined(__znver4__) || defined(__znver5__)
#define GK_HAS_PAIRS 1
#elif defined(_MSC_VER) // whose linker lacks what the builtins read
#define GK_HAS_PAIRS 0
#elif GK_LANES == 16
#define GK_HAS_PAIRS __builtin_cpu_is("amd")
#else
#define GK_HAS_PAIRS __builtin_cpu_is("amdfam19h")
#endif

// Rows are prepared eight terms at a time, whatever the width of a vector.
typedef float gk_eight __attribute__((vector_size(32)));
typedef float gk_eight_floats __attribute__((vector_size(32), aligned(4)));
typedef int32_t gk_eight_tests __attribute__((vector_size(32)));

// A tile of rows is copied to scratch as this, and then as [terms / 8][GK_PAIRED_ROWS][8].
typedef struct {
    float corrections[2][8]; // for even and odd vectors, and each row
    float sizes[8];          // what each row was divided by
    int32_t plain_rows;      // a bit for each
    int32_t padding[7];
} gk_paired_head;

// Copies the terms of a tile's rows in the order of the weights, and sums for each row their
// squares and the products of neighbours. The last tile may repeat a row.
GK_INLINE void gk_copy_rows(const gk_shape *shape, const gk_operands *operands, ptrdiff_t row,
                            float *copy, gk_eight *squares, gk_eight *products) {
    gk_point rows[GK_PAIRED_ROWS], tap;
    GK_UNROLL
    for (int r = 0; r < GK_PAIRED_ROWS; r++) {
        rows[r] = gk_locate(shape, gk_least(row + r, gk_row_count(shape) - 1));
        squares[r] = products[r] = (gk_eight){0};
    }
    for (tap.z = 0; tap.z < shape->axes[0].taps; tap.z++) {
        for (tap.y = 0; tap.y < shape->axes[1].taps; tap.y++) {
            for (tap.x = 0; tap.x < shape->axes[2].taps; tap.x++) {
                const float *inputs[GK_PAIRED_ROWS];
                float *to = copy + gk_tap_weights(shape, tap) / GK_PANEL * GK_PAIRED_ROWS;
                GK_UNROLL
                for (int r = 0; r < GK_PAIRED_ROWS; r++)
                    inputs[r] = gk_tap_input(shape, operands, rows[r], tap);
                for (ptrdiff_t k = 0; k < shape->depth; k += 8) {
                    GK_UNROLL
                    for (ptrdiff_t r = 0; r < GK_PAIRED_ROWS; r++) {
                        gk_eight x = *(const gk_eight_floats *)(inputs[r] + k);
                        *(gk_eight_floats *)(to + k * GK_PAIRED_ROWS + r * 8) = x;
                        squares[r] += x * x;
                        products[r] +=
                            x * (gk_eight){x[1], x[1], x[3], x[3], x[5], x[5], x[7], x[7]};
                    }
                }
            }
        }
    }
}

// Lane r of the result is the sum of the lanes of vector r.
GK_INLINE gk_eight gk_sum_each(const gk_eight *v) {
    gk_eight last = __builtin_ia32_haddps256(v[4], v[4]);
    gk_eight low = __builtin_ia32_haddps256(__builtin_ia32_haddps256(v[0], v[1]),
                                            __builtin_ia32_haddps256(v[2], v[3]));
    gk_eight high = __builtin_ia32_haddps256(last, last);
    return __builtin_ia32_vperm2f128_ps256(low, high, 0x20) +
           __builtin_ia32_vperm2f128_ps256(low, high, 0x31);
}

GK_FUNCTION int gk_is_zero_row(const float *copy, ptrdiff_t terms) {
    gk_eight_tests bits = {0};
    for (ptrdiff_t k = 0; k < terms; k += 8)
        bits |= (gk_eight_tests) * (const gk_eight_floats *)(copy + k * GK_PAIRED_ROWS) & INT32_MAX;
    return !__builtin_ia32_movmskps256((gk_eight)(bits != 0));
}

// Adding a term to a weight loses no more than the product would only if the two are of a size.
// So a row is scaled by a power of two. One that is extreme, or not finite, is multiplied plainly.
GK_INLINE void gk_prepare_tile(const gk_shape *shape, const gk_operands *operands, ptrdiff_t row,
                               gk_paired_head *head) {
    typedef uint32_t bits __attribute__((vector_size(32)));
    const bits one = (bits)(1 - (gk_eight){0});
    const gk_eight signs[2] = {{0, 0, 1, 0, 0, 0, -1, 0}, {1, 0, 0, 0, -1, 0, 0, 0}};
    float *copy = (float *)(head + 1);
    gk_eight squares[GK_PAIRED_ROWS], products[GK_PAIRED_ROWS];
    gk_copy_rows(shape, operands, row, copy, squares, products);
    bits sums = (bits)gk_sum_each(squares),
         wanted = (bits)(operands->corrections[0] - (gk_eight){0});
    gk_eight_tests is_extreme = (sums >> 23) - (127 - 80) > 160;
    bits exponents = (bits)((gk_eight_tests)(sums - wanted + (1 << 23)) >> 24 & ~is_extreme) << 23;
    gk_eight scales = (gk_eight)(one - exponents);
    for (ptrdiff_t k = 0; k < gk_term_count(shape); k += 8) {
        GK_UNROLL
        for (ptrdiff_t r = 0; r < GK_PAIRED_ROWS; r++)
            *(gk_eight_floats *)(copy + k * GK_PAIRED_ROWS + r * 8) *= scales[r];
    }
    GK_UNROLL
    for (int v = 0; v < 2; v++) {
        gk_eight chosen[GK_PAIRED_ROWS];
        GK_UNROLL
        for (int r = 0; r < GK_PAIRED_ROWS; r++)
            chosen[r] = products[r] * signs[v];
        *(gk_eight_floats *)head->corrections[v] = gk_sum_each(chosen) * scales * scales;
    }
    *(gk_eight_floats *)head->sizes = (gk_eight)(one + exponents);
    head->plain_rows = __builtin_ia32_movmskps256((gk_eight)is_extreme) % (1 << GK_PAIRED_ROWS);
    for (ptrdiff_t r = 0; head->plain_rows >> r; r++) {
        if (gk_is_zero_row(copy + r * 8, gk_term_count(shape))) {
            head->sizes[r] = 0;
            head->plain_rows &= ~(1 << r);
        }
    }
}
#endif

#endif
