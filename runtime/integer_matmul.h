// Matrix products and convolutions of 8-bit levels, exact in 32 bits. The terms of a few rows at a
// time are centred into the scratch as words, where a tap in the padding is 0. The weights are
// widened as they are read.
//
// Their panels hold int8 as [pair of terms][column][2], and the strides in the weights count terms.
// If `narrow_weights.zero` is set, a pair with each column's zero point lies just before the first.
#ifndef GRAPHCC_RUNTIME_INTEGER_MATMUL_H
#define GRAPHCC_RUNTIME_INTEGER_MATMUL_H

#include "matmul.h"
#include "words.h"

enum { GK_WORD_ROWS = 6, GK_WORD_VECTORS = 2, GK_PAIR_BYTES = 2 * GK_PANEL };

// The rows and columns of results that stay in registers. The counts must be constants.
typedef struct {
    ptrdiff_t row, column;
    int rows, vectors, last_lanes;
} gk_word_tile;

// The offset of the weights of a column. Its neighbours' follow, within a panel.
GK_INLINE ptrdiff_t gk_column_pairs(const gk_shape *shape, ptrdiff_t column) {
    return (ptrdiff_t)((size_t)column / GK_PANEL) * shape->panel_stride +
           (ptrdiff_t)((size_t)column % GK_PANEL * 2);
}

GK_INLINE gk_words gk_weight_zeros(const gk_operands *operands, ptrdiff_t offset) {
    return gk_widen_levels((const int8_t *)operands->narrow_weights.data + offset - GK_PAIR_BYTES,
                           GK_INT8);
}

// The weights of one pair of terms, less their zero points, for the vector of columns at `offset`.
GK_INLINE gk_words gk_pair_weights(const gk_operands *operands, ptrdiff_t offset, ptrdiff_t pair) {
    const int8_t *first = (const int8_t *)operands->narrow_weights.data + offset;
    gk_words levels = gk_widen_levels(first + pair * GK_PAIR_BYTES, GK_INT8);
    if (!operands->narrow_weights.zero)
        return levels;
    return gk_add_words(levels, -1, gk_weight_zeros(operands, offset));
}

// While one strip of columns runs, each of `turns` turns asks for a share of the next one's
// weights.
GK_INLINE void gk_prefetch_pairs(const gk_shape *shape, const gk_operands *operands,
                                 ptrdiff_t next_column, ptrdiff_t turn, ptrdiff_t turns) {
    ptrdiff_t share = shape->panel_stride / turns + 1;
    uintptr_t first =
        gk_weight_address(operands, gk_column_pairs(shape, next_column) + turn * share);
    for (ptrdiff_t at = 0; shape->prefetches && at < share; at += 64)
        gk_prefetch(first + (size_t)at);
}

// Adds the products of one pair of terms. The rows of `terms` are `pitch` words apart.
GK_INLINE void gk_add_pair(gk_word_tile tile, const int16_t *terms, ptrdiff_t pitch,
                           const gk_words *weights, gk_sums *sums) {
    GK_UNROLL
    for (int r = 0; r < tile.rows; r++) {
        gk_words pair = gk_splat_pair(terms + r * pitch);
        GK_UNROLL
        for (int v = 0; v < tile.vectors; v++)
            sums[r * tile.vectors + v] =
                gk_add_products(sums[r * tile.vectors + v], pair, weights[v]);
    }
}

GK_INLINE void gk_clear_sums(gk_word_tile tile, gk_sums *sums) {
    const gk_sums zero = {0};
    GK_UNROLL
    for (int k = 0; k < tile.rows * tile.vectors; k++)
        sums[k] = zero;
}

GK_INLINE gk_words gk_centred_words(gk_narrow input, ptrdiff_t offset) {
    return gk_add_words(gk_widen_levels((const uint8_t *)input.data + offset, input.type), -1,
                        gk_splat_word(input.zero));
}

// Centres half a vector of terms, if there are `count` to allow that. Returns how many it did.
GK_INLINE ptrdiff_t gk_centre_half(gk_narrow input, ptrdiff_t offset, ptrdiff_t count,
                                   int16_t *to) {
#if GK_LANES > 1
    if (count >= GK_LANES) {
        *(gk_shorts *)to = gk_widen_to_shorts((const uint8_t *)input.data + offset, input.type) -
                           (int16_t)input.zero;
        return GK_LANES;
    }
#else
    (void)input, (void)offset, (void)count, (void)to;
#endif
    return 0;
}

// Centres the terms of one tap. The last vector overlaps the one before it.
GK_INLINE void gk_centre_tap(const gk_shape *shape, gk_narrow input, ptrdiff_t offset,
                             int16_t *to) {
    ptrdiff_t last = shape->depth - GK_WORDS;
    if (shape->depth_stride != 1 || last < 0) {
        ptrdiff_t done =
            shape->depth_stride == 1 ? gk_centre_half(input, offset, shape->depth, to) : 0;
        GK_UNROLL
        for (ptrdiff_t k = done; k < shape->depth; k++)
            to[k] = (int16_t)(gk_level(input.data, offset + k * shape->depth_stride, input.type) -
                              input.zero);
        return;
    }
    for (ptrdiff_t k = 0; k < last; k += GK_WORDS)
        gk_store_words(to + k, gk_centred_words(input, offset + k));
    gk_store_words(to + last, gk_centred_words(input, offset + last));
}

// Puts the terms of one tap, from `term` on, into a row of the scratch.
typedef void gk_put_tap(const gk_shape *shape, gk_narrow input, ptrdiff_t offset, int is_inside,
                        void *row, ptrdiff_t term);

GK_INLINE void gk_put_row(const gk_shape *shape, const gk_operands *operands, ptrdiff_t row,
                          void *to, gk_put_tap *put) {
    gk_point at = gk_locate(shape, row), tap;
    ptrdiff_t origin = operands->origin + gk_row_offset(shape, at);
    for (tap.z = 0; tap.z < shape->axes[0].taps; tap.z++)
        for (tap.y = 0; tap.y < shape->axes[1].taps; tap.y++)
            for (tap.x = 0; tap.x < shape->axes[2].taps; tap.x++)
                put(shape, operands->narrow_input, origin + gk_tap_offset(shape, tap),
                    gk_is_inside(&shape->axes[0], at.z, tap.z) &
                        gk_is_inside(&shape->axes[1], at.y, tap.y) &
                        gk_is_inside(&shape->axes[2], at.x, tap.x),
                    to, gk_tap_weights(shape, tap));
}

GK_INLINE void gk_put_words(const gk_shape *shape, gk_narrow input, ptrdiff_t offset, int is_inside,
                            void *row, ptrdiff_t term) {
    int16_t *to = (int16_t *)row + term;
    if (is_inside)
        gk_centre_tap(shape, input, offset, to);
    else
        memset(to, 0, (size_t)shape->depth * sizeof *to);
}

GK_INLINE void gk_centre_row(const gk_shape *shape, const gk_operands *operands, ptrdiff_t row,
                             int16_t *to) {
    gk_put_row(shape, operands, row, to, gk_put_words);
    if (gk_term_count(shape) % 2)
        to[gk_term_count(shape)] = 0;
}

GK_INLINE void gk_run_word_tile(const gk_shape *shape, const gk_operands *operands,
                                gk_finish *finish, gk_word_tile tile, const int16_t *terms) {
    ptrdiff_t pairs = (gk_term_count(shape) + 1) / 2, offset = gk_column_pairs(shape, tile.column);
    gk_sums sums[GK_WORD_ROWS * GK_WORD_VECTORS];
    gk_vector results[GK_WORD_ROWS * GK_WORD_VECTORS];
    gk_free_registers();
    gk_clear_sums(tile, sums);
    GK_ROLLED
    for (ptrdiff_t pair = 0; pair < pairs; pair++) {
        gk_words weights[GK_WORD_VECTORS];
        GK_UNROLL
        for (int v = 0; v < tile.vectors; v++)
            weights[v] = gk_pair_weights(
                operands, offset + gk_column_pairs(shape, (ptrdiff_t)v * GK_LANES), pair);
        gk_add_pair(tile, terms + 2 * pair, 2 * pairs, weights, sums);
    }
    GK_UNROLL
    for (int k = 0; k < tile.rows * tile.vectors; k++)
        results[k] = gk_sums_as_results(sums[k], 0, operands->keeps_sums);
    gk_finish_block(operands, finish, results, tile.row, tile.rows, tile.column, tile.vectors,
                    tile.last_lanes);
}

// Runs the tile's columns for the rows that are in the scratch, from tile.row up to `end`.
GK_INLINE void gk_run_word_rows(const gk_shape *shape, const gk_operands *operands,
                                gk_finish *finish, gk_word_tile tile, ptrdiff_t end) {
    const int16_t *terms = (const int16_t *)(const void *)operands->scratch;
    ptrdiff_t pitch = (gk_term_count(shape) + 1) / 2 * 2, rest = gk_row_count(shape) % GK_WORD_ROWS;
    ptrdiff_t turn = 0;
    for (tile.rows = GK_WORD_ROWS; tile.row + tile.rows <= end; tile.row += tile.rows) {
        gk_prefetch_pairs(shape, operands,
                          tile.column + gk_most(GK_PANEL, (ptrdiff_t)GK_WORD_VECTORS * GK_LANES),
                          turn++, shape->block);
        gk_run_word_tile(shape, operands, finish, tile, terms);
        terms += tile.rows * pitch;
    }
    for (tile.rows = 2; rest >= 2 && tile.row + tile.rows <= end; tile.row += tile.rows) {
        gk_run_word_tile(shape, operands, finish, tile, terms);
        terms += tile.rows * pitch;
    }
    tile.rows = 1;
    if (rest % 2 && tile.row < end)
        gk_run_word_tile(shape, operands, finish, tile, terms);
}

// One part's columns in one block of rows. Parts take strips of `span` columns, block after block.
typedef struct {
    ptrdiff_t begin, end;
} gk_columns;

GK_INLINE gk_columns gk_part_columns(const gk_shape *shape, const gk_operands *operands,
                                     ptrdiff_t block, ptrdiff_t blocks, ptrdiff_t span) {
    ptrdiff_t strips = (shape->columns + span - 1) / span;
    ptrdiff_t begin = gk_share(blocks * strips, operands->part, operands->parts) - block * strips;
    ptrdiff_t end = gk_share(blocks * strips, operands->part + 1, operands->parts) - block * strips;
    gk_columns columns = {gk_most(begin, 0) * span, gk_least(end * span, shape->columns)};
    return columns;
}

GK_INLINE void gk_word_rows(const gk_shape *shape, const gk_operands *operands, gk_finish *finish) {
    const ptrdiff_t span = (ptrdiff_t)GK_WORD_VECTORS * GK_LANES;
    ptrdiff_t pitch = (gk_term_count(shape) + 1) / 2 * 2, height = shape->block * GK_WORD_ROWS;
    ptrdiff_t blocks = (gk_row_count(shape) + height - 1) / height;
    for (ptrdiff_t block = 0; block < blocks; block++) {
        gk_columns columns = gk_part_columns(shape, operands, block, blocks, span);
        gk_word_tile tile = {block * height, columns.begin, 0, GK_WORD_VECTORS, GK_LANES};
        ptrdiff_t end = gk_least(tile.row + height, gk_row_count(shape));
        int must_prepare = columns.begin < columns.end && gk_must_prepare(operands, block);
        for (ptrdiff_t row = tile.row; row < end && must_prepare; row++)
            gk_centre_row(shape, operands, row,
                          (int16_t *)(void *)operands->scratch + (row - tile.row) * pitch);
        for (; tile.column + span <= columns.end; tile.column += span)
            gk_run_word_rows(shape, operands, finish, tile, end);
        tile.vectors = 1;
        for (; shape->columns % span && tile.column < columns.end; tile.column += GK_LANES) {
            if (shape->columns % GK_LANES)
                tile.last_lanes = gk_lanes_left(tile.column, shape->columns);
            gk_run_word_rows(shape, operands, finish, tile, end);
        }
    }
}

#endif
