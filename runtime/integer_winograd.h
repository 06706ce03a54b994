// 3x3 convolutions of 8-bit levels by Winograd's F(2x2, 3x3): 16 products in place of 36. With the
// weights' transform doubled, every value is whole and fits a word, and each sum comes out as
// exactly four times the direct one. The weights are those of gk_integer_matmul, and are
// transformed on the way into the scratch, so they stay 8-bit.
#ifndef GRAPHCC_RUNTIME_INTEGER_WINOGRAD_H
#define GRAPHCC_RUNTIME_INTEGER_WINOGRAD_H

#include "integer_quads.h"

// A patch is the 4x4 points of the input that give 2x2 outputs. A strip of columns is within a
// panel.
enum { GK_PATCH_POINTS = 16, GK_PATCH_VECTORS = GK_LANES < GK_PANEL ? GK_WORD_VECTORS : 1 };

// The words from one point's plane to the next. The slack spreads the planes over the cache's sets.
enum { GK_PLANE_SLACK = 32 };

GK_INLINE ptrdiff_t gk_weight_plane(const gk_shape *shape) {
    return shape->depth * GK_PANEL + GK_PLANE_SLACK;
}

GK_INLINE ptrdiff_t gk_input_plane(const gk_shape *shape) {
    return shape->block * GK_WORD_ROWS * shape->depth + GK_PLANE_SLACK;
}

// The scratch, in this order.
typedef struct {
    uint32_t *sums;   // [point][row of a tile][column of a panel]
    int16_t *weights; // [point][pair][column of a panel][2]
    int16_t *inputs;  // [point][patch of a block][depth]
} gk_patch_scratch;

GK_INLINE gk_patch_scratch gk_split_scratch(const gk_shape *shape, const gk_operands *operands) {
    gk_patch_scratch scratch;
    scratch.sums = (uint32_t *)(void *)operands->scratch;
    scratch.weights =
        (int16_t *)(void *)(scratch.sums + (ptrdiff_t)GK_PATCH_POINTS * GK_WORD_ROWS * GK_PANEL);
    scratch.inputs = scratch.weights + GK_PATCH_POINTS * gk_weight_plane(shape);
    return scratch;
}

// A patch's first output.
GK_INLINE gk_point gk_locate_patch(const gk_shape *shape, ptrdiff_t patch) {
    ptrdiff_t high = (shape->axes[1].outputs + 1) / 2, wide = (shape->axes[2].outputs + 1) / 2;
    gk_point at = {patch / wide / high, patch / wide % high * 2, patch % wide * 2};
    return at;
}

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

GK_INLINE int gk_has_point(const gk_axis *axis, ptrdiff_t output, ptrdiff_t tap) {
    return output + tap < axis->outputs + 2 && gk_is_inside(axis, output, tap);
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

GK_INLINE void gk_transform_pair(const gk_shape *shape, const gk_operands *operands,
                                 ptrdiff_t column, ptrdiff_t pair, int16_t *to) {
    gk_words g[GK_PATCH_POINTS];
    GK_UNROLL
    for (int k = 0; k < 9; k++) {
        gk_point tap = {0, k / 3, k % 3};
        g[tap.y * 4 + tap.x] = gk_pair_weights(operands, gk_column_pairs(shape, column),
                                               gk_tap_weights(shape, tap) / 2 + pair);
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
                                   gk_word_tile tile) {
    gk_patch_scratch scratch = gk_split_scratch(shape, operands);
    GK_ROLLED
    for (ptrdiff_t point = 0; point < GK_PATCH_POINTS; point++) {
        const int16_t *terms =
            scratch.inputs + point * gk_input_plane(shape) + tile.row * shape->depth;
        const int16_t *panel = scratch.weights + point * gk_weight_plane(shape);
        gk_sums sums[GK_WORD_ROWS * GK_WORD_VECTORS];
        gk_prefetch_pairs(shape, operands, tile.column + GK_PANEL,
                          tile.row / GK_WORD_ROWS * GK_PATCH_POINTS + point,
                          shape->block * GK_PATCH_POINTS);
        gk_free_registers();
        gk_clear_sums(tile, sums);
        GK_ROLLED
        for (ptrdiff_t k = 0; k < shape->depth; k += 2) {
            gk_words weights[GK_WORD_VECTORS];
            GK_UNROLL
            for (ptrdiff_t v = 0; v < tile.vectors; v++)
                weights[v] = gk_load_words(panel + k * GK_PANEL + v * GK_WORDS);
            gk_add_pair(tile, terms + k, shape->depth, weights, sums);
        }
        GK_UNROLL
        for (ptrdiff_t k = 0; k < (ptrdiff_t)tile.rows * tile.vectors; k++) {
            gk_sums sum = sums[k];
            memcpy(scratch.sums + (point * GK_WORD_ROWS + k / tile.vectors) * GK_PANEL +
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
        memcpy(&m[point], sums + point * GK_WORD_ROWS * GK_PANEL, sizeof *m);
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
        gk_vector result = gk_sums_as_results(sum, 2, operands->keeps_sums);
        if (y < shape->axes[1].outputs && x < shape->axes[2].outputs)
            gk_finish_block(operands, finish, &result,
                            (at.z * shape->axes[1].outputs + y) * shape->axes[2].outputs + x, 1,
                            column, 1, lanes);
    }
}

// Runs a strip of columns for the `count` patches in the scratch, which start with patch `first`.
GK_INLINE void gk_run_patches(const gk_shape *shape, const gk_operands *operands, gk_finish *finish,
                              ptrdiff_t first, ptrdiff_t count, ptrdiff_t column) {
    gk_patch_scratch scratch = gk_split_scratch(shape, operands);
    ptrdiff_t vectors = gk_least(GK_PATCH_VECTORS, (shape->columns - column - 1) / GK_LANES + 1);
    for (ptrdiff_t pair = 0; pair < shape->depth / 2; pair++)
        for (ptrdiff_t v = 0; v < GK_PATCH_VECTORS; v++)
            gk_transform_pair(shape, operands, column + v * GK_LANES, pair,
                              scratch.weights + pair * 2 * GK_PANEL + v * GK_WORDS);
    for (ptrdiff_t row = 0, rows = 0; row < count; row += rows) {
        rows = count - row >= GK_WORD_ROWS ? GK_WORD_ROWS : count - row >= 4 ? 4 : 1;
        const gk_word_tile full = {row, column, GK_WORD_ROWS, GK_PATCH_VECTORS, GK_LANES};
        const gk_word_tile lower = {row, column, 4, GK_PATCH_VECTORS, GK_LANES};
        const gk_word_tile single = {row, column, 1, GK_PATCH_VECTORS, GK_LANES};
        if (rows == full.rows)
            gk_multiply_patches(shape, operands, full);
        else if (rows == lower.rows)
            gk_multiply_patches(shape, operands, lower);
        else
            gk_multiply_patches(shape, operands, single);
        for (ptrdiff_t r = 0; r < rows; r++) {
            gk_point at = gk_locate_patch(shape, first + row + r);
            GK_ROLLED
            for (ptrdiff_t v = 0; v < vectors; v++)
                gk_finish_patch(shape, operands, finish, scratch.sums + r * GK_PANEL + v * GK_LANES,
                                at, column + v * GK_LANES);
        }
    }
}

GK_INLINE void gk_patch_rows(const gk_shape *shape, const gk_operands *operands,
                             gk_finish *finish) {
    const ptrdiff_t span = (ptrdiff_t)GK_PATCH_VECTORS * GK_LANES;
    ptrdiff_t patches = shape->axes[0].outputs * ((shape->axes[1].outputs + 1) / 2) *
                        ((shape->axes[2].outputs + 1) / 2);
    ptrdiff_t height = shape->block * GK_WORD_ROWS, blocks = (patches + height - 1) / height;
    for (ptrdiff_t block = 0; block < blocks; block++) {
        gk_columns columns = gk_part_columns(shape, operands, block, blocks, span);
        ptrdiff_t first = block * height, count = gk_least(height, patches - first);
        for (ptrdiff_t k = 0; k < count && columns.begin < columns.end; k++)
            gk_transform_patch(shape, operands, gk_locate_patch(shape, first + k),
                               gk_split_scratch(shape, operands).inputs + k * shape->depth);
        for (ptrdiff_t column = columns.begin; column < columns.end; column += span)
            gk_run_patches(shape, operands, finish, first, count, column);
    }
}

GK_INLINE void gk_integer_winograd(const gk_shape *shape, const gk_operands *operands,
                                   gk_finish *finish) {
    if (gk_uses_quads(shape))
        gk_quad_rows(shape, operands, finish);
    else
        gk_patch_rows(shape, operands, finish);
}

#endif
