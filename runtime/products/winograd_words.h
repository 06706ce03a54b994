// 3x3 convolutions of 8-bit levels by Winograd's F(2x2, 3x3): 16 products in place of 36. With the
// weights' transform doubled, every value is whole and fits a word, and each sum comes out as
// exactly four times the direct one. The weights are those of words.h, and are
// transformed on the way into the scratch, so they stay 8-bit.
#ifndef GRAPHCC_RUNTIME_PRODUCTS_WINOGRAD_WORDS_H
#define GRAPHCC_RUNTIME_PRODUCTS_WINOGRAD_WORDS_H

#include "runtime/products/winograd.h"
#include "runtime/products/words.h"

// A swath of columns is within a panel.
enum { GK_PATCH_VECTORS = GK_LANES < GK_PANEL ? GK_WORD_VECTORS : 1 };

// These two transform, in place, the four values that are `step` apart.
GK_INLINE void gk_mix_inputs(gk_words *d, ptrdiff_t step) {
    gk_words second = d[step], third = d[2 * step];
    d[0] = gk_add_words(d[0], -1, third);
    d[step] = gk_add_words(second, 1, third);
    d[2 * step] = gk_add_words(third, -1, second);
    d[3 * step] = gk_add_words(second, -1, d[3 * step]);
}

GK_INLINE void gk_mix_weights(gk_words *g, ptrdiff_t step) {
    gk_words ends = gk_add_words(g[0], 1, g[2 * step]), middle = g[step];
    g[0] = gk_add_words(g[0], 1, g[0]);
    g[3 * step] = gk_add_words(g[2 * step], 1, g[2 * step]);
    g[step] = gk_add_words(ends, 1, middle);
    g[2 * step] = gk_add_words(ends, -1, middle);
}

// The depth is at least a vector of words. The last vector overlaps the one before it.
GK_INLINE void gk_transform_patch(const gk_shape *shape, const gk_operands *operands, gk_point at,
                                  int16_t *to) {
    ptrdiff_t origin = operands->origin + gk_row_offset(shape, at);
    for (ptrdiff_t next = 0; next < shape->depth; next += GK_WORDS) {
        ptrdiff_t k = gk_least(next, shape->depth - GK_WORDS);
        gk_words d[GK_PATCH_POINTS];
        GK_UNROLL
        for (int point = 0; point < GK_PATCH_POINTS; point++) {
            gk_point tap = {0, point / 4, point % 4};
            d[point] = gk_splat_word(0);
            if (gk_has_point(&shape->axes[1], at.y, tap.y) &&
                gk_has_point(&shape->axes[2], at.x, tap.x))
                d[point] = gk_centred_words(operands->narrow_input,
                                            origin + gk_tap_offset(shape, tap) + k);
            if (tap.x == 3)
                gk_mix_inputs(d + point - 3, 1);
        }
        GK_UNROLL
        for (int point = 0; point < GK_PATCH_POINTS; point++) {
            if (point < 4)
                gk_mix_inputs(d + point, 4);
            gk_store_words(to + point * gk_input_plane(shape) + k, d[point]);
        }
    }
}

GK_INLINE void gk_transform_duo(const gk_shape *shape, const gk_operands *operands,
                                ptrdiff_t column, ptrdiff_t duo, int16_t *to) {
    gk_words g[GK_PATCH_POINTS];
    GK_UNROLL
    for (int k = 0; k < 9; k++) {
        gk_point tap = {0, k / 3, k % 3};
        g[tap.y * 4 + tap.x] = gk_duo_weights(operands, gk_column_duos(shape, column),
                                              gk_tap_weights(shape, tap) / 2 + duo);
        if (tap.x == 2)
            gk_mix_weights(g + tap.y * 4, 1);
    }
    GK_UNROLL
    for (int point = 0; point < GK_PATCH_POINTS; point++) {
        if (point < 4)
            gk_mix_weights(g + point, 4);
        gk_store_words(to + point * gk_weight_plane(shape), g[point]);
    }
}

// Multiplies a tile whose rows are patches of the block, at each of their points.
GK_INLINE void gk_multiply_patches(const gk_shape *shape, const gk_operands *operands,
                                   gk_tile tile) {
    uint32_t *results = (uint32_t *)gk_room(operands, gk_winograd_words_scratch(shape), 0);
    const int16_t *panels = (const int16_t *)gk_room(operands, gk_winograd_words_scratch(shape), 1);
    const int16_t *inputs = (const int16_t *)gk_room(operands, gk_winograd_words_scratch(shape), 2);
    GK_ROLLED
    for (ptrdiff_t point = 0; point < GK_PATCH_POINTS; point++) {
        const int16_t *terms = inputs + point * gk_input_plane(shape) + tile.row * shape->depth;
        const int16_t *panel = panels + point * gk_weight_plane(shape);
        gk_sums sums[GK_ROWS * GK_WORD_VECTORS];
        gk_prefetch_duos(shape, operands, tile.column + GK_PANEL,
                         tile.row / GK_ROWS * GK_PATCH_POINTS + point,
                         shape->block * GK_PATCH_POINTS);
        gk_free_registers();
        gk_clear_sums(tile, sums);
        GK_ROLLED
        for (ptrdiff_t k = 0; k < shape->depth; k += 2) {
            gk_words weights[GK_WORD_VECTORS];
            GK_UNROLL
            for (ptrdiff_t v = 0; v < tile.vectors; v++)
                weights[v] = gk_load_words(panel + k * GK_PANEL + v * GK_WORDS);
            gk_add_duo(tile, terms + k, shape->depth, weights, sums);
        }
        GK_UNROLL
        for (ptrdiff_t k = 0; k < (ptrdiff_t)tile.rows * tile.vectors; k++) {
            gk_sums sum = sums[k];
            memcpy(results + (point * GK_ROWS + k / tile.vectors) * GK_PANEL +
                       k % tile.vectors * GK_LANES,
                   &sum, sizeof sum);
        }
    }
}

// Turns one vector of sums at each point of a patch into its outputs.
GK_INLINE void gk_finish_patch(const gk_shape *shape, const gk_operands *operands,
                               gk_finish *finish, const uint32_t *sums, gk_point at,
                               ptrdiff_t column) {
    int lanes = shape->columns % GK_LANES ? gk_lanes_left(column, shape->columns) : GK_LANES;
    gk_sums m[GK_PATCH_POINTS];
    GK_UNROLL
    for (ptrdiff_t point = 0; point < GK_PATCH_POINTS; point++) {
        memcpy(&m[point], sums + point * GK_ROWS * GK_PANEL, sizeof *m);
        if (point % 4 == 3) {
            m[point - 3] += m[point - 2] + m[point - 1];
            m[point - 2] -= m[point - 1] + m[point];
        }
    }
    GK_UNROLL
    for (int k = 0; k < 4; k++) {
        ptrdiff_t y = at.y + k / 2, x = at.x + k % 2;
        const gk_sums *line = m + k % 2;
        gk_sums sum = k < 2 ? line[0] + line[4] + line[8] : line[4] - line[8] - line[12];
        gk_tile tile = {.column = column, .rows = 1, .vectors = 1, .last_lanes = lanes};
        tile.row = (at.z * shape->axes[1].outputs + y) * shape->axes[2].outputs + x;
        sum = (gk_sums)((gk_mask)sum >> 2);
        if (y < shape->axes[1].outputs && x < shape->axes[2].outputs)
            gk_finish_sums(operands, finish, tile, &sum);
    }
}

// The rows of the block are patches.
GK_INLINE void gk_run_patches(const gk_shape *shape, const gk_operands *operands, gk_finish *finish,
                              gk_tile block) {
    const ptrdiff_t first = block.row, count = block.end - first, column = block.column;
    const uint32_t *sums = (const uint32_t *)gk_room(operands, gk_winograd_words_scratch(shape), 0);
    int16_t *panels = (int16_t *)gk_room(operands, gk_winograd_words_scratch(shape), 1);
    ptrdiff_t vectors = gk_least(GK_PATCH_VECTORS, (shape->columns - column - 1) / GK_LANES + 1);
    for (ptrdiff_t duo = 0; duo < shape->depth / 2; duo++)
        for (ptrdiff_t v = 0; v < GK_PATCH_VECTORS; v++)
            gk_transform_duo(shape, operands, column + v * GK_LANES, duo,
                             panels + duo * 2 * GK_PANEL + v * GK_WORDS);
    for (ptrdiff_t row = 0, rows = 0; row < count; row += rows) {
        rows = count - row >= GK_ROWS ? GK_ROWS : count - row >= 4 ? 4 : 1;
        gk_tile tile = {.row = row, .column = column, .vectors = GK_PATCH_VECTORS};
        if (rows == GK_ROWS)
            tile.rows = GK_ROWS, gk_multiply_patches(shape, operands, tile);
        else if (rows == 4)
            tile.rows = 4, gk_multiply_patches(shape, operands, tile);
        else
            tile.rows = 1, gk_multiply_patches(shape, operands, tile);
        for (ptrdiff_t r = 0; r < rows; r++) {
            gk_point at = gk_locate_patch(shape, first + row + r, 2);
            GK_ROLLED
            for (ptrdiff_t v = 0; v < vectors; v++)
                gk_finish_patch(shape, operands, finish, sums + r * GK_PANEL + v * GK_LANES, at,
                                column + v * GK_LANES);
        }
    }
}

GK_INLINE void gk_put_patches(const gk_shape *shape, const gk_operands *operands, ptrdiff_t first,
                              ptrdiff_t count) {
    int16_t *to = (int16_t *)gk_room(operands, gk_winograd_words_scratch(shape), 2);
    for (ptrdiff_t k = 0; k < count; k++, to += shape->depth)
        gk_transform_patch(shape, operands, gk_locate_patch(shape, first + k, 2), to);
}

GK_INLINE int gk_winograd_words(const gk_shape *shape, const gk_operands *operands,
                                gk_finish *finish) {
    GK_RUN_BLOCKS(gk_patch_count(shape, 2), shape->block, GK_PATCH_VECTORS, gk_put_patches,
                  gk_run_patches);
}

#endif
