// Integer products with half the multiplications, by Winograd's identity for inner products:
//     x w + y v = (x + v) (y + w) - x y - w v
// Term k pairs with term k + terms / 2. The last two products are summed once for each row and once
// for each column. All of it is exact in 32 bits. The count of instructions stays the same, but
// AVX2 machines have twice as many units that add as units that multiply.
//
// The terms are a multiple of 32, the columns are whole panels, and `block` is even.
#ifndef GRAPHCC_RUNTIME_INTEGER_PAIRED_H
#define GRAPHCC_RUNTIME_INTEGER_PAIRED_H

#include "integer_quads.h"

enum { GK_PAIRED_WORD_ROWS = 4 };

// The scratch, in this order.
typedef struct {
    int16_t *rows;      // [row of a block][term]
    int16_t *weights;   // [pair in the first half][vector][half][lane][2]
    uint32_t *row_sums; // of x y
} gk_paired_scratch;

GK_INLINE uint32_t gk_row_self_product(const int16_t *row, ptrdiff_t half) {
    gk_sums sums = {0};
    uint32_t total = 0;
    for (ptrdiff_t k = 0; k < half; k += GK_WORDS)
        sums = gk_add_products(sums, gk_load_words(row + k), gk_load_words(row + half + k));
    GK_UNROLL
    for (int lane = 0; lane < GK_LANES; lane++)
        total += GK_LANE(sums, lane);
    return total;
}

// Widens the weights of a strip of columns into `to`, and sums their products w v.
GK_INLINE void gk_widen_strip(const gk_shape *shape, const gk_operands *operands, ptrdiff_t column,
                              int16_t *to, gk_sums *column_sums) {
    ptrdiff_t offset = gk_column_pairs(shape, column), steps = gk_term_count(shape) / 4;
    const gk_word_tile row = {0, 0, 1, GK_WORD_VECTORS, GK_LANES};
    gk_clear_sums(row, column_sums);
    for (ptrdiff_t step = 0; step < steps; step++) {
        GK_UNROLL
        for (ptrdiff_t v = 0; v < GK_WORD_VECTORS; v++, to += (ptrdiff_t)2 * GK_WORDS) {
            gk_words first = gk_pair_weights(operands, offset + v * GK_WORDS, step);
            gk_words second = gk_pair_weights(operands, offset + v * GK_WORDS, steps + step);
            gk_store_words(to, first);
            gk_store_words(to + GK_WORDS, second);
            column_sums[v] = gk_add_products(column_sums[v], first, second);
        }
    }
}

// The tile's first row is row `place` of the scratch.
GK_INLINE void gk_run_paired_words(const gk_shape *shape, const gk_operands *operands,
                                   gk_finish *finish, gk_word_tile tile, gk_paired_scratch scratch,
                                   ptrdiff_t place, const gk_sums *column_sums) {
    const ptrdiff_t terms = gk_term_count(shape);
    const int16_t *row = scratch.rows + place * terms, *weights = scratch.weights;
    gk_sums sums[GK_PAIRED_WORD_ROWS * GK_WORD_VECTORS];
    gk_vector results[GK_PAIRED_WORD_ROWS * GK_WORD_VECTORS];
    gk_free_registers();
    GK_UNROLL
    for (int k = 0; k < tile.rows * GK_WORD_VECTORS; k++)
        sums[k] =
            (0 - scratch.row_sums[place + k / GK_WORD_VECTORS]) - column_sums[k % GK_WORD_VECTORS];
    GK_ROLLED
    for (const int16_t *end = row + terms / 2; row < end; row += 2) {
        gk_words factors[2 * GK_WORD_VECTORS];
        GK_UNROLL
        for (int k = 0; k < 2 * GK_WORD_VECTORS; k++, weights += GK_WORDS)
            factors[k] = gk_load_words(weights);
        GK_UNROLL
        for (ptrdiff_t r = 0; r < tile.rows; r++) {
            gk_words x = gk_splat_pair(row + r * terms),
                     y = gk_splat_pair(row + r * terms + terms / 2);
            GK_UNROLL
            for (ptrdiff_t v = 0; v < GK_WORD_VECTORS; v++)
                sums[r * GK_WORD_VECTORS + v] = gk_add_products(
                    sums[r * GK_WORD_VECTORS + v], gk_add_words(x, 1, factors[2 * v + 1]),
                    gk_add_words(y, 1, factors[2 * v]));
        }
    }
    GK_UNROLL
    for (int k = 0; k < tile.rows * GK_WORD_VECTORS; k++)
        results[k] = gk_sums_as_results(sums[k], 0, operands->keeps_sums);
    gk_finish_block(operands, finish, results, tile.row + place, tile.rows, tile.column,
                    GK_WORD_VECTORS, GK_LANES);
}

// Runs a panel for the `count` rows in the scratch, which start with tile.row.
GK_INLINE void gk_run_paired_panel(const gk_shape *shape, const gk_operands *operands,
                                   gk_finish *finish, gk_word_tile tile, gk_paired_scratch scratch,
                                   ptrdiff_t count) {
    gk_sums column_sums[GK_WORD_VECTORS];
    gk_widen_strip(shape, operands, tile.column, scratch.weights, column_sums);
    ptrdiff_t place = 0;
    for (tile.rows = GK_PAIRED_WORD_ROWS; place + tile.rows <= count; place += tile.rows) {
        gk_prefetch_pairs(shape, operands, tile.column + GK_PANEL, place / tile.rows,
                          shape->block * GK_WORD_ROWS / GK_PAIRED_WORD_ROWS - 2);
        gk_run_paired_words(shape, operands, finish, tile, scratch, place, column_sums);
    }
    for (tile.rows = 1; gk_row_count(shape) % GK_PAIRED_WORD_ROWS && place < count; place++)
        gk_run_paired_words(shape, operands, finish, tile, scratch, place, column_sums);
}

GK_INLINE void gk_paired_word_rows(const gk_shape *shape, const gk_operands *operands,
                                   gk_finish *finish) {
    ptrdiff_t terms = gk_term_count(shape), height = shape->block * GK_WORD_ROWS;
    ptrdiff_t blocks = (gk_row_count(shape) + height - 1) / height;
    gk_paired_scratch scratch;
    scratch.rows = (int16_t *)(void *)operands->scratch;
    scratch.weights = scratch.rows + height * terms;
    scratch.row_sums = (uint32_t *)(void *)(scratch.weights + terms * GK_PANEL);
    for (ptrdiff_t block = 0; block < blocks; block++) {
        gk_columns columns = gk_part_columns(shape, operands, block, blocks, GK_PANEL);
        gk_word_tile tile = {block * height, columns.begin, 0, GK_WORD_VECTORS, GK_LANES};
        ptrdiff_t count = gk_least(height, gk_row_count(shape) - tile.row);
        for (ptrdiff_t r = 0; r < count && columns.begin < columns.end; r++) {
            gk_centre_row(shape, operands, tile.row + r, scratch.rows + r * terms);
            scratch.row_sums[r] = gk_row_self_product(scratch.rows + r * terms, terms / 2);
        }
        for (; tile.column < columns.end; tile.column += GK_PANEL)
            gk_run_paired_panel(shape, operands, finish, tile, scratch, count);
    }
}

// A strip is a panel only with 8 lanes. A run-time size may leave too few rows to repay the
// widening.
GK_INLINE int gk_pairs_words(const gk_shape *shape) {
    return GK_LANES == 8 && gk_row_count(shape) >= (ptrdiff_t)4 * GK_PAIRED_WORD_ROWS;
}

GK_INLINE void gk_integer_paired(const gk_shape *shape, const gk_operands *operands,
                                 gk_finish *finish) {
    if (gk_pairs_words(shape))
        gk_paired_word_rows(shape, operands, finish);
    else
        gk_integer_matmul(shape, operands, finish);
}

#endif
