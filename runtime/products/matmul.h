// Matrix products and convolutions. A tile of results stays in registers: each step multiplies
// one input value from each row, read in place, by vectors of packed weights. There is no im2col.
#ifndef GRAPHCC_RUNTIME_PRODUCTS_MATMUL_H
#define GRAPHCC_RUNTIME_PRODUCTS_MATMUL_H

#include "runtime/routine.h"

// A tile has up to GK_ROWS rows of GK_VECTORS vectors, or one row of GK_WIDE.
#if GK_LANES == 16 || GK_LANES == 1 || defined(__aarch64__)
enum { GK_VECTORS = 4, GK_WIDE = 8 };
#else
enum { GK_VECTORS = 2, GK_WIDE = 8 };
#endif

enum { GK_TILE_PANELS = (GK_VECTORS * GK_LANES + GK_PANEL - 1) / GK_PANEL };

// Where the last window axis is long, tiles keep within one line of it, so that their rows are
// evenly spaced. Otherwise all the rows count as one line.
GK_INLINE int gk_has_lines(const gk_shape *shape, const gk_operands *operands) {
    return operands->has_fixed_line && shape->axes[2].outputs >= (ptrdiff_t)4 * GK_ROWS;
}

GK_INLINE const float *gk_tap_input(const gk_shape *shape, const gk_operands *operands,
                                    gk_point row, gk_point tap) {
    int is_skipped = operands->zeros && !gk_has_tap(shape, row, tap);
    ptrdiff_t offset = operands->origin + gk_row_offset(shape, row) + gk_tap_offset(shape, tap);
    return is_skipped ? operands->zeros : operands->input + offset;
}

GK_INLINE void gk_multiply_step(const gk_shape *shape, const gk_operands *operands,
                                const gk_tile *tile, const float *const *inputs, ptrdiff_t weights,
                                ptrdiff_t k, gk_vector *sums) {
    gk_vector factors[GK_WIDE];
    GK_UNROLL
    for (int v = 0; v < tile->vectors; v++)
        factors[v] =
            gk_weight_vector(operands, weights + k * shape->weight_stride +
                                           gk_column_weights(shape, (ptrdiff_t)v * GK_LANES));
    if (tile->rows == 4 && !operands->has_fixed_line) // or gcc loads them again for each row
        gk_end_step(factors, tile->vectors);

    GK_UNROLL
    for (int r = 0; r < tile->rows; r++) {
        gk_vector value = gk_splat(inputs[r][k * shape->depth_stride]);
        GK_UNROLL
        for (int v = 0; v < tile->vectors; v++)
            sums[r * tile->vectors + v] += value * factors[v];
    }
}

// A product one vector wide has too few sums to hide their latency. With registers to spare, every
// other term goes to a second set, which follows the first.
GK_INLINE int gk_has_two_sets(const gk_shape *shape, const gk_operands *operands,
                              const gk_tile *tile) {
    return GK_LANES > 1 && tile->vectors == 1 && GK_VECTORS == 4 && operands->has_fixed_columns &&
           shape->columns <= GK_LANES;
}

// Step k's share of the weights that come next. Asking again for a line that is on its way stalls
// Intel's cores, so the panels take turns. A tile of several panels also reads its own weights
// faster than the first-level cache fetches them unasked.
GK_INLINE void gk_prefetch_step(const gk_shape *shape, const gk_operands *operands, gk_tile *tile,
                                ptrdiff_t weights, ptrdiff_t k) {
    const size_t pitch = (size_t)(shape->panel_stride * gk_weight_bytes(operands));
    if (!tile->advance)
        return;
    gk_prefetch(tile->ahead + (size_t)k % GK_TILE_PANELS * pitch);
    GK_UNROLL
    for (size_t turn = 1; turn < GK_TILE_PANELS; turn++)
        if (tile->advance * GK_TILE_PANELS > 64)
            gk_prefetch(tile->ahead + ((size_t)k + turn) % GK_TILE_PANELS * pitch);
    GK_UNROLL
    for (int v = 0; v < tile->vectors; v++)
        if (GK_LANES == GK_PANEL && gk_weight_bytes(operands) == sizeof(float))
            gk_prefetch_near(gk_weight_address(operands, weights + (k + 8) * shape->weight_stride) +
                             (size_t)v * pitch);
    tile->ahead += tile->advance;
}

// The inner loop: adds `depth` steps to the sums. A short one is unrolled, and a narrow tile then
// has the registers to reuse the values that overlapping windows share.
GK_INLINE void gk_multiply(const gk_shape *shape, const gk_operands *operands, gk_tile *tile,
                           const float *const *inputs, ptrdiff_t weights, gk_vector *sums) {
    int is_narrow = shape->columns <= GK_LANES;
    gk_vector *odd_sums = sums + (gk_has_two_sets(shape, operands, tile) ? tile->rows : 0);
    if (operands->has_fixed_line && operands->has_fixed_columns &&
        shape->depth <= (is_narrow ? 12 : 7)) {
        GK_UNROLL
        for (ptrdiff_t k = 0; k < shape->depth; k++) {
            gk_multiply_step(shape, operands, tile, inputs, weights, k, k % 2 ? odd_sums : sums);
            GK_UNROLL
            for (ptrdiff_t r = 0; r < tile->rows; r++)
                if (!is_narrow)
                    gk_end_step(sums + r * tile->vectors, tile->vectors);
        }
        return;
    }
    ptrdiff_t twos = gk_has_two_sets(shape, operands, tile) ? shape->depth / 2 : 0;
    GK_ROLLED
    for (ptrdiff_t k = 0; k < 2 * twos; k += 2) {
        gk_prefetch_step(shape, operands, tile, weights, k);
        gk_multiply_step(shape, operands, tile, inputs, weights, k, sums);
        gk_prefetch_step(shape, operands, tile, weights, k + 1);
        gk_multiply_step(shape, operands, tile, inputs, weights, k + 1, odd_sums);
        gk_end_step(sums, 0);
    }
    GK_ROLLED
    for (ptrdiff_t k = 2 * twos; k < shape->depth; k++) {
        gk_prefetch_step(shape, operands, tile, weights, k);
        gk_multiply_step(shape, operands, tile, inputs, weights, k, sums);
        gk_end_step(sums, 0);
    }
}

GK_INLINE void gk_multiply_tap(const gk_shape *shape, const gk_operands *operands, gk_tile *tile,
                               const gk_point *rows, gk_point tap, gk_vector *sums) {
    const float *inputs[GK_ROWS] = {0};
    int is_needed = !operands->zeros;
    GK_UNROLL
    for (int r = 0; r < tile->rows; r++) {
        inputs[r] = gk_tap_input(shape, operands, rows[r], tap);
        is_needed |= inputs[r] != operands->zeros;
    }
    if (!is_needed) {
        tile->ahead += (size_t)shape->depth * tile->advance;
        return;
    }
    ptrdiff_t weights = gk_column_weights(shape, tile->column) + gk_tap_weights(shape, tap);
    gk_multiply(shape, operands, tile, inputs, weights, sums);
    if (gk_has_two_sets(shape, operands, tile) && shape->depth % 2) {
        GK_UNROLL
        for (int r = 0; r < tile->rows; r++) {
            gk_vector next = sums[tile->rows + r];
            sums[tile->rows + r] = sums[r];
            sums[r] = next;
        }
    }
}

GK_INLINE void gk_run_tile(const gk_shape *shape, const gk_operands *operands, gk_finish *finish,
                           gk_tile tile) {
    gk_vector sums[GK_ROWS * GK_VECTORS];
    gk_point rows[GK_ROWS], tap;
    tile.row = tile.line * shape->axes[2].outputs + tile.place;
    int odd = gk_has_two_sets(shape, operands, &tile) ? tile.rows : 0;
    gk_free_registers();
    GK_UNROLL
    for (int r = 0; r < tile.rows; r++) {
        const int own = r + 1 < tile.rows ? r : r - tile.is_short;
        rows[r] = gk_locate(shape, tile.row + (gk_has_lines(shape, operands) ? -tile.place : own));
        rows[r].x += gk_has_lines(shape, operands) ? tile.place + own : 0;
        GK_UNROLL
        for (int v = 0; v < tile.vectors; v++)
            sums[r * tile.vectors + v] = sums[odd + r * tile.vectors + v] = gk_splat(0);
    }
    for (tap.z = 0; tap.z < shape->axes[0].taps; tap.z++)
        for (tap.y = 0; tap.y < shape->axes[1].taps; tap.y++)
            for (tap.x = 0; tap.x < shape->axes[2].taps; tap.x++)
                gk_multiply_tap(shape, operands, &tile, rows, tap, sums);
    GK_UNROLL
    for (int k = 0; k < odd; k++)
        sums[k] += sums[odd + k];
    gk_finish_tile(operands, finish, tile, sums);
}

GK_INLINE void gk_run_swath(const gk_shape *shape, const gk_operands *operands, gk_finish *finish,
                            gk_tile tile) {
    GK_RUN_SWATH(gk_run_tile);
}

// The rows of a line are dealt out evenly, so that no tile is too short to hide the latency of its
// sums. Each height of tile is more code, so a count that is not constant is dealt in twos. While
// the tiles of a block pass over one panel, they share the prefetching of the weights that come
// `distance` elements later.
GK_INLINE void gk_matmul_before(const gk_shape *shape, const gk_operands *operands,
                                gk_finish *finish, ptrdiff_t distance) {
    const ptrdiff_t swath = (ptrdiff_t)GK_VECTORS * GK_LANES;
    ptrdiff_t lines =
        gk_has_lines(shape, operands) ? shape->axes[0].outputs * shape->axes[1].outputs : 1;
    ptrdiff_t rows = gk_has_lines(shape, operands) ? shape->axes[2].outputs : gk_row_count(shape);
    if (lines <= 0 || rows <= 0)
        return;
    const int is_fixed = operands->has_fixed_rows, unit = is_fixed ? 1 : 2;
    ptrdiff_t across = gk_divide_up(rows, GK_ROWS), units = gk_divide_up(rows, unit);
    ptrdiff_t each = is_fixed ? units / across : 1 + (units >= 2 * across) + (units >= 3 * across);
    ptrdiff_t low = each * unit, taller = units - each * across;
    ptrdiff_t tiles = lines * across, blocks = gk_divide_up(tiles, shape->block);
    ptrdiff_t block = shape->block == 1 ? 1 : gk_divide_up(tiles, blocks);
    size_t advance = (size_t)gk_divide_up(GK_PANEL * gk_weight_bytes(operands), block);
    for (gk_work work = gk_deal(operands, blocks, shape->columns, swath); gk_next_block(&work);) {
        for (ptrdiff_t column = work.begin; column < work.end; column += swath) {
            gk_tile tile = {
                .column = column, .vectors = GK_VECTORS, .advance = distance ? advance : 0};
            tile.ahead = gk_weight_address(operands, gk_column_weights(shape, column) + distance);
            for (ptrdiff_t t = work.block * block; t < gk_least((work.block + 1) * block, tiles);
                 t++) {
                tile.line = lines > 1 ? (ptrdiff_t)((size_t)t / (size_t)across) : 0;
                ptrdiff_t number = t - tile.line * across;
                int is_tall = taller && number < taller;
                ptrdiff_t height = low + (is_tall ? unit : 0);
                tile.place = number * low + (is_tall ? number : taller) * unit;
                tile.is_short = rows % unit && number + 1 == across;
                if (is_fixed ? is_tall : height == GK_ROWS)
                    tile.rows = is_fixed ? (int)low + 1 : GK_ROWS,
                    gk_run_swath(shape, operands, finish, tile);
                else if (is_fixed || height == 4)
                    tile.rows = is_fixed ? (int)low : 4,
                    gk_run_swath(shape, operands, finish, tile);
                else
                    tile.rows = 2, gk_run_swath(shape, operands, finish, tile);
                tile.ahead += (size_t)gk_term_count(shape) * advance;
            }
        }
    }
}

GK_INLINE int gk_matmul(const gk_shape *shape, const gk_operands *operands, gk_finish *finish) {
    ptrdiff_t next = (ptrdiff_t)GK_TILE_PANELS * GK_PANEL;
    gk_matmul_before(shape, operands, finish,
                     shape->prefetches ? gk_column_weights(shape, next) : 0);
    return 1;
}

// One row: the tile is wide instead, to have enough sums in flight.
GK_INLINE int gk_matvec(const gk_shape *shape, const gk_operands *operands, gk_finish *finish) {
    const ptrdiff_t swath = (ptrdiff_t)GK_WIDE * GK_LANES;
    if (gk_row_count(shape) != 1)
        return 0;
    for (gk_work work = gk_deal(operands, 1, shape->columns, swath); gk_next_block(&work);)
        for (ptrdiff_t column = work.begin; column < work.end; column += swath)
            gk_run_swath(shape, operands, finish,
                         (gk_tile){.column = column, .rows = 1, .vectors = GK_WIDE});
    return 1;
}

#endif
