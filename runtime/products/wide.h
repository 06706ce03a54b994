// Products of float64 or of int32, which wraps. The operands are in the `data` of the narrow ones,
// the weights in panels, and the results go to `exact_finish`. No tap is skipped.
#ifndef GRAPHCC_RUNTIME_PRODUCTS_WIDE_H
#define GRAPHCC_RUNTIME_PRODUCTS_WIDE_H

#include "runtime/routine.h"

#if GK_LANES > 1
#define GK_VECTOR_OF(Type) Type __attribute__((vector_size(GK_LANES * 4), aligned(4), may_alias))
#else
#define GK_VECTOR_OF(Type) Type
#endif

// Two vectors of elements of so many bytes, but no more than a panel.
GK_INLINE ptrdiff_t gk_wide_swath(size_t bytes) {
    return gk_least(GK_LANES > 1 ? (ptrdiff_t)((size_t)GK_LANES * 8 / bytes) : 2, GK_PANEL);
}

// Defines a function that fills a tile's results, given the offset of each row's input.
#define GK_WIDE_TILE(name, Type)                                                                   \
    GK_INLINE void name(const gk_shape *shape, const gk_operands *operands, const ptrdiff_t *rows, \
                        ptrdiff_t column, void *results) {                                         \
        typedef GK_VECTOR_OF(Type) Vector;                                                         \
        const int vectors = sizeof(Vector) / sizeof(Type) < GK_PANEL ? 2 : 1;                      \
        const Type *input = (const Type *)operands->narrow_input.data;                             \
        const Type *weights = (const Type *)operands->narrow_weights.data;                         \
        Vector sums[GK_ROWS * 2] = {0};                                                            \
        gk_point tap;                                                                              \
        for (tap.z = 0; tap.z < shape->axes[0].taps; tap.z++)                                      \
            for (tap.y = 0; tap.y < shape->axes[1].taps; tap.y++)                                  \
                for (tap.x = 0; tap.x < shape->axes[2].taps; tap.x++)                              \
                    for (ptrdiff_t k = 0; k < shape->depth; k++) {                                 \
                        ptrdiff_t term = gk_tap_offset(shape, tap) + k * shape->depth_stride;      \
                        const Vector *factors =                                                    \
                            (const Vector *)(weights + gk_column_weights(shape, column) +          \
                                             gk_tap_weights(shape, tap) +                          \
                                             k * shape->weight_stride);                            \
                        GK_UNROLL                                                                  \
                        for (int n = 0; n < GK_ROWS * vectors; n++)                                \
                            sums[n] += input[rows[n / vectors] + term] * factors[n % vectors];     \
                    }                                                                              \
        GK_UNROLL                                                                                  \
        for (int n = 0; n < GK_ROWS * vectors; n++)                                                \
            ((Vector *)results)[n] = sums[n];                                                      \
    }

GK_WIDE_TILE(gk_float64_tile, double)
GK_WIDE_TILE(gk_int32_tile, uint32_t)

// A tile that would pass the last row repeats it.
GK_INLINE int gk_wide_matmul(const gk_shape *shape, const gk_operands *operands, size_t bytes) {
    const ptrdiff_t count = gk_row_count(shape), height = (ptrdiff_t)8 * GK_ROWS,
                    swath = gk_wide_swath(bytes);
    union {
        double reals[GK_ROWS * GK_PANEL];
        uint32_t integers[GK_ROWS * GK_PANEL];
    } results;
    gk_work work = gk_deal(operands, gk_divide_up(count, height), shape->columns, swath);
    while (gk_next_block(&work)) {
        ptrdiff_t end = gk_least((work.block + 1) * height, count), rows[GK_ROWS];
        for (ptrdiff_t column = work.begin; column < work.end; column += swath) {
            for (ptrdiff_t row = work.block * height; row < end; row += GK_ROWS) {
                GK_UNROLL
                for (int r = 0; r < GK_ROWS; r++)
                    rows[r] = operands->origin +
                              gk_row_offset(shape, gk_locate(shape, gk_least(row + r, end - 1)));
                if (bytes == sizeof(double))
                    gk_float64_tile(shape, operands, rows, column, results.reals);
                else
                    gk_int32_tile(shape, operands, rows, column, results.integers);
                for (ptrdiff_t r = 0; r < gk_least(GK_ROWS, end - row); r++)
                    operands->exact_finish(
                        operands->exact_frame, (const char *)&results + (size_t)(r * swath) * bytes,
                        row + r, column, (int)gk_least(swath, shape->columns - column));
            }
        }
    }
    return 1;
}

GK_INLINE int gk_matmul_float64(const gk_shape *shape, const gk_operands *operands,
                                gk_finish *finish) {
    return (void)finish, gk_wide_matmul(shape, operands, sizeof(double));
}

GK_INLINE int gk_matmul_int32(const gk_shape *shape, const gk_operands *operands,
                              gk_finish *finish) {
    return (void)finish, gk_wide_matmul(shape, operands, sizeof(uint32_t));
}

#endif
