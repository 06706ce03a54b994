// Integer products with half the multiplications, by Winograd's identity for inner products:
//     x w + y v = (x + v) (y + w) - x y - w v
// Term k pairs with term k + terms / 2. The last two products are summed once for each row and once
// for each column. All of it is exact in 32 bits. The count of instructions stays the same, but
// AVX2 machines have twice as many units that add as units that multiply.
//
// The terms are a multiple of 32, the columns are whole panels, and `block` is even.
#ifndef GRAPHCC_RUNTIME_PRODUCTS_PAIRED_WORDS_H
#define GRAPHCC_RUNTIME_PRODUCTS_PAIRED_WORDS_H

#include "runtime/products/words.h"

enum { GK_PAIRED_WORD_ROWS = 4 };

GK_INLINE void gk_put_paired_rows(const gk_shape *shape, const gk_operands *operands,
                                  ptrdiff_t first, ptrdiff_t count) {
    const ptrdiff_t terms = gk_term_count(shape);
    int16_t *row = (int16_t *)gk_room(operands, gk_paired_words_scratch(shape), 0);
    uint32_t *row_sums = (uint32_t *)gk_room(operands, gk_paired_words_scratch(shape), 2);
    for (ptrdiff_t r = 0; r < count; r++, row += terms) {
        gk_sums sums = {0};
        gk_put_row(shape, operands, first + r, row, gk_put_words);
        for (ptrdiff_t k = 0; k < terms / 2; k += GK_WORDS)
            sums = gk_add_duos(sums, gk_load_words(row + k), gk_load_words(row + terms / 2 + k));
        row_sums[r] = gk_total(sums);
    }
}

// Widens the weights of a swath of columns into `to`, and sums their products w v.
GK_INLINE void gk_widen_swath(const gk_shape *shape, const gk_operands *operands, ptrdiff_t column,
                              int16_t *to, gk_sums *column_sums) {
    ptrdiff_t offset = gk_column_duos(shape, column), steps = gk_term_count(shape) / 4;
    gk_clear_sums((gk_tile){.rows = 1, .vectors = GK_WORD_VECTORS}, column_sums);
    for (ptrdiff_t step = 0; step < steps; step++) {
        GK_UNROLL
        for (ptrdiff_t v = 0; v < GK_WORD_VECTORS; v++, to += (ptrdiff_t)2 * GK_WORDS) {
            gk_words first = gk_duo_weights(operands, offset + v * GK_WORDS, step);
            gk_words second = gk_duo_weights(operands, offset + v * GK_WORDS, steps + step);
            gk_store_words(to, first);
            gk_store_words(to + GK_WORDS, second);
            column_sums[v] = gk_add_duos(column_sums[v], first, second);
        }
    }
}

// The surplus of a column is its sum of w v.
GK_INLINE void gk_run_paired_words(const gk_shape *shape, const gk_operands *operands,
                                   gk_finish *finish, gk_tile tile) {
    const ptrdiff_t terms = gk_term_count(shape);
    const int16_t *row = (const int16_t *)gk_room(operands, gk_paired_words_scratch(shape), 0);
    const int16_t *weights = (const int16_t *)gk_room(operands, gk_paired_words_scratch(shape), 1);
    const uint32_t *row_sums =
        (const uint32_t *)gk_room(operands, gk_paired_words_scratch(shape), 2);
    gk_sums sums[GK_PAIRED_WORD_ROWS * GK_WORD_VECTORS];
    gk_free_registers();
    GK_UNROLL
    for (int k = 0; k < tile.rows * GK_WORD_VECTORS; k++)
        sums[k] =
            (0 - row_sums[tile.place + k / GK_WORD_VECTORS]) - tile.surplus[k % GK_WORD_VECTORS];
    row += tile.place * terms;
    GK_ROLLED
    for (const int16_t *end = row + terms / 2; row < end; row += 2) {
        gk_words factors[2 * GK_WORD_VECTORS];
        GK_UNROLL
        for (int k = 0; k < 2 * GK_WORD_VECTORS; k++, weights += GK_WORDS)
            factors[k] = gk_load_words(weights);
        GK_UNROLL
        for (ptrdiff_t r = 0; r < tile.rows; r++) {
            gk_words x = gk_splat_duo(row + r * terms),
                     y = gk_splat_duo(row + r * terms + terms / 2);
            GK_UNROLL
            for (ptrdiff_t v = 0; v < GK_WORD_VECTORS; v++)
                sums[r * GK_WORD_VECTORS + v] = gk_add_duos(sums[r * GK_WORD_VECTORS + v],
                                                            gk_add_words(x, 1, factors[2 * v + 1]),
                                                            gk_add_words(y, 1, factors[2 * v]));
        }
    }
    tile.row += tile.place;
    gk_finish_sums(operands, finish, tile, sums);
}

GK_INLINE void gk_run_paired_panel(const gk_shape *shape, const gk_operands *operands,
                                   gk_finish *finish, gk_tile tile) {
    const ptrdiff_t count = tile.end - tile.row;
    gk_sums surplus[GK_WORD_VECTORS];
    gk_widen_swath(shape, operands, tile.column,
                   (int16_t *)gk_room(operands, gk_paired_words_scratch(shape), 1), surplus);
    tile.surplus = surplus;
    for (tile.rows = GK_PAIRED_WORD_ROWS; tile.place + tile.rows <= count;
         tile.place += tile.rows) {
        gk_prefetch_duos(shape, operands, tile.column + GK_PANEL, tile.place / tile.rows,
                         shape->block * GK_ROWS / GK_PAIRED_WORD_ROWS - 2);
        gk_run_paired_words(shape, operands, finish, tile);
    }
    for (tile.rows = 1; gk_row_count(shape) % GK_PAIRED_WORD_ROWS && tile.place < count;
         tile.place++)
        gk_run_paired_words(shape, operands, finish, tile);
}

// A swath is a panel only with 8 lanes. A run-time size may leave too few rows to repay the
// widening.
GK_INLINE int gk_paired_words(const gk_shape *shape, const gk_operands *operands,
                              gk_finish *finish) {
    if (GK_LANES != 8 || gk_row_count(shape) < (ptrdiff_t)4 * GK_PAIRED_WORD_ROWS)
        return 0;
    GK_RUN_BLOCKS(gk_row_count(shape), shape->block, GK_WORD_VECTORS, gk_put_paired_rows,
                  gk_run_paired_panel);
}

#endif
