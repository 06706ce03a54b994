// Matrix products and convolutions of 8-bit levels, exact in 32 bits. The terms of a few rows at a
// time are centred into the scratch as words, where a tap in the padding is 0. The weights are
// widened as they are read.
//
// Their panels hold int8 as [duo of terms][column][2], and the strides in the weights count terms.
// If `narrow_weights.zero` is set, a duo with each column's zero point lies just before the first.
#ifndef GRAPHCC_RUNTIME_PRODUCTS_WORDS_H
#define GRAPHCC_RUNTIME_PRODUCTS_WORDS_H

#include "runtime/products/matmul.h"

enum { GK_WORDS = 2 * GK_LANES, GK_WORD_VECTORS = 2, GK_DUO_BYTES = 2 * GK_PANEL };

// The offset of the weights of a column. Its neighbours' follow, within a panel.
GK_INLINE ptrdiff_t gk_column_duos(const gk_shape *shape, ptrdiff_t column) {
    return (ptrdiff_t)((size_t)column / GK_PANEL) * shape->panel_stride +
           (ptrdiff_t)((size_t)column % GK_PANEL * 2);
}

GK_INLINE gk_words gk_weight_zeros(const gk_operands *operands, ptrdiff_t offset) {
    return gk_widen_duos((const int8_t *)operands->narrow_weights.data + offset - GK_DUO_BYTES, 1);
}

// The weights of one duo of terms, less their zero points, for the vector of columns at `offset`.
GK_INLINE gk_words gk_duo_weights(const gk_operands *operands, ptrdiff_t offset, ptrdiff_t duo) {
    const int8_t *first = (const int8_t *)operands->narrow_weights.data + offset;
    gk_words levels = gk_widen_duos(first + duo * GK_DUO_BYTES, 1);
    if (!operands->narrow_weights.zero)
        return levels;
    return gk_add_words(levels, -1, gk_weight_zeros(operands, offset));
}

// While one swath of columns runs, each of `turns` turns asks for a share of the next one's
// weights.
GK_INLINE void gk_prefetch_duos(const gk_shape *shape, const gk_operands *operands,
                                ptrdiff_t next_column, ptrdiff_t turn, ptrdiff_t turns) {
    ptrdiff_t share = shape->panel_stride / turns + 1;
    uintptr_t first =
        gk_weight_address(operands, gk_column_duos(shape, next_column) + turn * share);
    for (ptrdiff_t at = 0; shape->prefetches && at < share; at += 64)
        gk_prefetch(first + (size_t)at);
}

// Adds the products of one duo of terms. The rows of `terms` are `pitch` words apart.
GK_INLINE void gk_add_duo(gk_tile tile, const int16_t *terms, ptrdiff_t pitch,
                          const gk_words *weights, gk_sums *sums) {
    GK_UNROLL
    for (int r = 0; r < tile.rows; r++) {
        gk_words duo = gk_splat_duo(terms + r * pitch);
        GK_UNROLL
        for (int v = 0; v < tile.vectors; v++)
            sums[r * tile.vectors + v] = gk_add_duos(sums[r * tile.vectors + v], duo, weights[v]);
    }
}

GK_INLINE void gk_clear_sums(gk_tile tile, gk_sums *sums) {
    const gk_sums zero = {0};
    GK_UNROLL
    for (int k = 0; k < tile.rows * tile.vectors; k++)
        sums[k] = zero;
}

GK_INLINE gk_words gk_centred_words(gk_narrow input, ptrdiff_t offset) {
    return gk_add_words(
        gk_widen_duos((const uint8_t *)input.data + offset, input.format == GK_INT8), -1,
        gk_splat_word(input.zero));
}

// Centres the terms of one tap. The last vector overlaps the one before it.
GK_INLINE void gk_centre_tap(const gk_shape *shape, gk_narrow input, ptrdiff_t offset,
                             int16_t *to) {
    ptrdiff_t last = shape->depth - GK_WORDS;
    if (shape->depth_stride != 1 || last < 0) {
        ptrdiff_t done = shape->depth_stride == 1 && shape->depth >= GK_LANES ? GK_LANES : 0;
        if (done)
            *(gk_shorts *)to =
                gk_widen_to_shorts((const uint8_t *)input.data + offset, input.format == GK_INT8) -
                (int16_t)input.zero;
        GK_UNROLL
        for (ptrdiff_t k = done; k < shape->depth; k++)
            to[k] = (int16_t)(gk_level(input.data, offset + k * shape->depth_stride, input.format) -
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
                    gk_has_tap(shape, at, tap), to, gk_tap_weights(shape, tap));
}

GK_INLINE void gk_put_words(const gk_shape *shape, gk_narrow input, ptrdiff_t offset, int is_inside,
                            void *row, ptrdiff_t term) {
    int16_t *to = (int16_t *)row + term;
    if (is_inside)
        gk_centre_tap(shape, input, offset, to);
    else
        memset(to, 0, (size_t)shape->depth * sizeof *to);
}

// The same as gk_finish_tile for exact sums.
GK_INLINE void gk_finish_sums(const gk_operands *operands, gk_finish *finish, gk_tile tile,
                              const gk_sums *sums) {
    gk_sums waiting[GK_MOST_RESULTS];
    gk_vector results[GK_MOST_RESULTS];
    GK_UNROLL
    for (int r = 0; r < tile.rows; r++) {
        GK_UNROLL
        for (int k = r * tile.vectors; k < (r + 1) * tile.vectors; k++) {
            if (operands->exact_finish) { // or gcc may keep the sum in memory all along
                memcpy(&results[k], &sums[k], sizeof *sums);
                gk_end_step(&results[k], 1);
                memcpy(&waiting[k], &results[k], sizeof *sums);
            }
            results[k] = GK_CONVERT((gk_mask)sums[k], gk_vector);
        }
    }
    if (!operands->exact_finish) {
        gk_finish_tile(operands, finish, tile, results);
        return;
    }
    GK_ROLLED
    for (int k = 0; k < tile.rows * tile.vectors; k++)
        operands->exact_finish(operands->exact_frame, &waiting[k], tile.row + k / tile.vectors,
                               tile.column + (ptrdiff_t)(k % tile.vectors) * GK_LANES,
                               gk_tile_lanes(tile, k % tile.vectors));
}

GK_INLINE void gk_run_word_tile(const gk_shape *shape, const gk_operands *operands,
                                gk_finish *finish, gk_tile tile) {
    ptrdiff_t pitch = gk_pitch(shape, 2), offset = gk_column_duos(shape, tile.column);
    const int16_t *terms = (const int16_t *)gk_room(operands, gk_by_duos_scratch(shape), 0);
    gk_sums sums[GK_ROWS * GK_WORD_VECTORS];
    if (tile.rows == GK_ROWS)
        gk_prefetch_duos(shape, operands,
                         tile.column + gk_most(GK_PANEL, (ptrdiff_t)GK_WORD_VECTORS * GK_LANES),
                         tile.place / GK_ROWS, shape->block);
    gk_free_registers();
    gk_clear_sums(tile, sums);
    terms += tile.place * pitch;
    GK_ROLLED
    for (ptrdiff_t duo = 0; duo < pitch / 2; duo++) {
        gk_words weights[GK_WORD_VECTORS];
        GK_UNROLL
        for (int v = 0; v < tile.vectors; v++)
            weights[v] = gk_duo_weights(
                operands, offset + gk_column_duos(shape, (ptrdiff_t)v * GK_LANES), duo);
        gk_add_duo(tile, terms + 2 * duo, pitch, weights, sums);
    }
    gk_finish_sums(operands, finish, tile, sums);
}

// Runs a micro-kernel down the rows in the scratch.
#define GK_RUN_HEIGHTS(kernel)                                                            \
    const ptrdiff_t end = tile.end, rest = gk_row_count(shape) % GK_ROWS;                 \
    for (tile.rows = GK_ROWS; tile.row + GK_ROWS <= end;                                  \
         tile.row += GK_ROWS, tile.place += GK_ROWS)                                      \
        kernel(shape, operands, finish, tile);                                            \
    for (tile.rows = 2; rest >= 2 && tile.row + 2 <= end; tile.row += 2, tile.place += 2) \
        kernel(shape, operands, finish, tile);                                            \
    tile.rows = 1;                                                                        \
    if (rest % 2 && tile.row < end)                                                       \
    kernel(shape, operands, finish, tile)

// The body of every integer method. put(shape, operands, first, count) brings a block of rows into
// the scratch, and `kernel` takes them through one swath of `width` vectors.
#define GK_RUN_BLOCKS(count, tiles, width, put, kernel)                                          \
    const ptrdiff_t swath = (ptrdiff_t)(width)*GK_LANES, height = (tiles)*GK_ROWS;               \
    gk_work work = gk_deal(operands, gk_divide_up(count, height), shape->columns, swath);        \
    while (gk_next_block(&work)) {                                                               \
        gk_tile tile = {.row = work.block * height, .vectors = (width), .last_lanes = GK_LANES}; \
        tile.end = gk_least(tile.row + height, count);                                           \
        if (gk_must_prepare(operands, work.block))                                               \
            put(shape, operands, tile.row, tile.end - tile.row);                                 \
        for (tile.column = work.begin; tile.column < work.end; tile.column += swath)             \
            kernel(shape, operands, finish, tile);                                               \
    }                                                                                            \
    return 1

GK_INLINE void gk_put_word_rows(const gk_shape *shape, const gk_operands *operands, ptrdiff_t first,
                                ptrdiff_t count) {
    int16_t *to = (int16_t *)gk_room(operands, gk_by_duos_scratch(shape), 0);
    for (ptrdiff_t r = 0; r < count; r++, to += gk_pitch(shape, 2)) {
        gk_put_row(shape, operands, first + r, to, gk_put_words);
        if (gk_term_count(shape) % 2)
            to[gk_term_count(shape)] = 0;
    }
}

GK_INLINE void gk_run_word_rows(const gk_shape *shape, const gk_operands *operands,
                                gk_finish *finish, gk_tile tile) {
    GK_RUN_HEIGHTS(gk_run_word_tile);
}

GK_INLINE void gk_run_word_swath(const gk_shape *shape, const gk_operands *operands,
                                 gk_finish *finish, gk_tile tile) {
    GK_RUN_SWATH(gk_run_word_rows);
}

GK_INLINE int gk_by_duos(const gk_shape *shape, const gk_operands *operands, gk_finish *finish) {
    GK_RUN_BLOCKS(gk_row_count(shape), shape->block, GK_WORD_VECTORS, gk_put_word_rows,
                  gk_run_word_swath);
}

#endif
