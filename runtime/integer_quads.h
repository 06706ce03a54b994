// Integer products by AVX-512's VNNI, which sums four products of a uint8 and an int8 in each lane,
// exactly. The weights are those of integer_matmul.h. Rows are copied to the scratch as uint8, with
// the zero point z for padding, and the zero points come out of the sums afterwards:
//     sum (x - z) (w - y) = sum x w - sum z w - y sum (x - z)
#ifndef GRAPHCC_RUNTIME_INTEGER_QUADS_H
#define GRAPHCC_RUNTIME_INTEGER_QUADS_H

#include "integer_matmul.h"

#if defined(GK_X86_WORDS) && GK_LANES == 16
#if defined(GRAPHCC_VNNI)
#define GK_HAS_QUADS GRAPHCC_VNNI
#elif defined(__AVX512VNNI__)
#define GK_HAS_QUADS 1
#else
#define GK_HAS_QUADS __builtin_cpu_supports("avx512vnni")
#endif

// The scratch, in this order. A block has shape->tile tiles.
typedef struct {
    uint32_t *row_sums; // of x - z, if the weights have zero points
    uint8_t *zeros;     // a row of z
    uint8_t *rows;
} gk_quad_scratch;

GK_INLINE ptrdiff_t gk_quad_pitch(const gk_shape *shape) {
    return (gk_term_count(shape) + 3) / 4 * 4;
}

// An int8 becomes the uint8 that is 128 more.
GK_INLINE uint8_t gk_unsigned_level(gk_narrow input, int level) {
    return (uint8_t)(input.type == GK_INT8 ? level + 128 : level);
}

GK_INLINE gk_sums gk_add_quads(gk_sums sums, gk_quads levels, gk_quads weights) {
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(levels), "v"(weights));
    return sums;
}

GK_INLINE void gk_put_bytes(const gk_shape *shape, gk_narrow input, ptrdiff_t offset, int is_inside,
                            void *row, ptrdiff_t term) {
    uint8_t *to = (uint8_t *)row + term;
    if (is_inside && shape->depth_stride != 1) {
        for (ptrdiff_t k = 0; k < shape->depth; k++)
            to[k] = gk_unsigned_level(
                input, gk_level(input.data, offset + k * shape->depth_stride, input.type));
        return;
    }
    for (ptrdiff_t k = 0; k < shape->depth; k += 64) {
        gk_quads levels = (char)input.zero + (gk_quads){0};
        if (is_inside)
            levels = gk_load_quads((const uint8_t *)input.data + offset + k, shape->depth - k);
        gk_store_quads(to + k, levels ^ (char)gk_unsigned_level(input, 0), shape->depth - k);
    }
}

GK_INLINE uint32_t gk_centred_sum(const uint8_t *row, ptrdiff_t terms, uint8_t zero) {
    gk_sums sums = {0};
    uint32_t total = 0 - (uint32_t)terms * zero;
    for (ptrdiff_t k = 0; k < terms; k += 64)
        sums = gk_add_quads(sums, gk_load_quads(row + k, terms - k), 1 + (gk_quads){0});
    for (int lane = 0; lane < GK_LANES; lane++)
        total += sums[lane];
    return total;
}

GK_INLINE void gk_put_quad_rows(const gk_shape *shape, const gk_operands *operands,
                                gk_quad_scratch scratch, ptrdiff_t first, ptrdiff_t count) {
    ptrdiff_t pitch = gk_quad_pitch(shape), terms = gk_term_count(shape);
    uint8_t zero = gk_unsigned_level(operands->narrow_input, operands->narrow_input.zero);
    memset(scratch.zeros, zero, (size_t)pitch);
    for (ptrdiff_t r = 0; r < count; r++) {
        uint8_t *row = scratch.rows + r * pitch;
        if (terms < pitch)
            memset(row + pitch - 4, zero, 4);
        gk_put_row(shape, operands, first + r, row, gk_put_bytes);
        if (operands->narrow_weights.zero)
            scratch.row_sums[r] = gk_centred_sum(row, terms, zero);
    }
}

// Adds four terms to the sums. The weights of two pairs, or of just the last one, are interleaved.
GK_INLINE void gk_quad_step(const gk_shape *shape, gk_word_tile tile, const uint8_t *terms,
                            const int8_t *weights, ptrdiff_t pairs, gk_sums *sums) {
    const gk_words order = {0, 16, 1, 17, 2,  18, 3,  19, 4,  20, 5,  21, 6,  22, 7,  23,
                            8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31};
    gk_quads factors[GK_VECTORS];
    GK_UNROLL
    for (ptrdiff_t v = 0; v < tile.vectors; v++)
        __asm__("vpermw %2, %1, %0"
                : "=v"(factors[v])
                : "v"(order),
                  "v"(gk_load_quads(weights + v * shape->panel_stride, pairs * GK_PAIR_BYTES)));
    GK_UNROLL
    for (ptrdiff_t r = 0; r < tile.rows; r++) {
        uint32_t four;
        memcpy(&four, terms + r * gk_quad_pitch(shape), sizeof four);
        GK_UNROLL
        for (ptrdiff_t v = 0; v < tile.vectors; v++)
            sums[r * tile.vectors + v] = gk_add_quads(sums[r * tile.vectors + v],
                                                      (gk_quads)(four + (gk_sums){0}), factors[v]);
    }
}

// Each step prefetches at `ahead`, which moves on by `advance` bytes.
GK_INLINE void gk_quad_sums(const gk_shape *shape, const gk_operands *operands, gk_word_tile tile,
                            const uint8_t *terms, uintptr_t ahead, size_t advance, gk_sums *sums) {
    const int8_t *weights =
        (const int8_t *)operands->narrow_weights.data + gk_column_pairs(shape, tile.column);
    ptrdiff_t pairs = (gk_term_count(shape) + 1) / 2;
    GK_ROLLED
    for (ptrdiff_t pair = 0; pair + 2 <= pairs; pair += 2, ahead += advance) {
        if (advance)
            gk_prefetch(ahead);
        gk_quad_step(shape, tile, terms + 2 * pair, weights + pair * GK_PAIR_BYTES, 2, sums);
    }
    if (pairs % 2)
        gk_quad_step(shape, tile, terms + 2 * (pairs - 1), weights + (pairs - 1) * GK_PAIR_BYTES, 1,
                     sums);
}

// The tile's first row is row `place` of the scratch. `starts` has the sum of -z w for each column.
GK_INLINE void gk_run_quad_tile(const gk_shape *shape, const gk_operands *operands,
                                gk_finish *finish, gk_word_tile tile, gk_quad_scratch scratch,
                                ptrdiff_t place, const gk_sums *starts) {
    const ptrdiff_t span = (ptrdiff_t)GK_VECTORS * GK_LANES;
    ptrdiff_t advance = shape->prefetches ? gk_least(4 * span / shape->tile + 1, 64) : 0;
    ptrdiff_t ahead = gk_column_pairs(shape, tile.column + span) +
                      place / GK_WORD_ROWS * gk_quad_pitch(shape) / 4 * advance;
    gk_sums sums[GK_WORD_ROWS * GK_VECTORS];
    gk_vector results[GK_WORD_ROWS * GK_VECTORS];
    gk_free_registers();
    GK_UNROLL
    for (ptrdiff_t v = 0; v < tile.vectors; v++) {
        GK_UNROLL
        for (ptrdiff_t r = 0; r < tile.rows; r++)
            sums[r * tile.vectors + v] = starts[v];
    }
    gk_quad_sums(shape, operands, tile, scratch.rows + place * gk_quad_pitch(shape),
                 gk_weight_address(operands, ahead), (size_t)advance, sums);
    GK_UNROLL
    for (ptrdiff_t v = 0; v < tile.vectors; v++) {
        ptrdiff_t offset = gk_column_pairs(shape, tile.column + v * GK_LANES);
        GK_UNROLL
        for (ptrdiff_t r = 0; r < tile.rows; r++) {
            gk_sums sum = sums[r * tile.vectors + v];
            if (operands->narrow_weights.zero)
                sum -= (gk_sums)((gk_mask)gk_weight_zeros(operands, offset) >> 16) *
                       scratch.row_sums[place + r];
            results[r * tile.vectors + v] = gk_sums_as_results(sum, 0, operands->keeps_sums);
        }
    }
    gk_finish_block(operands, finish, results, tile.row + place, tile.rows, tile.column,
                    tile.vectors, tile.last_lanes);
}

// Runs the tile's columns for the `count` rows in the scratch, which start with tile.row.
GK_INLINE void gk_run_quad_rows(const gk_shape *shape, const gk_operands *operands,
                                gk_finish *finish, gk_word_tile tile, gk_quad_scratch scratch,
                                ptrdiff_t count) {
    ptrdiff_t place = 0, rest = gk_row_count(shape) % GK_WORD_ROWS;
    gk_sums starts[GK_VECTORS];
    tile.rows = 1;
    gk_clear_sums(tile, starts);
    if (scratch.zeros[0])
        gk_quad_sums(shape, operands, tile, scratch.zeros, 0, 0, starts);
    GK_UNROLL
    for (int v = 0; v < tile.vectors; v++)
        starts[v] = 0 - starts[v];
    for (tile.rows = GK_WORD_ROWS; place + tile.rows <= count; place += tile.rows)
        gk_run_quad_tile(shape, operands, finish, tile, scratch, place, starts);
    for (tile.rows = 2; rest >= 2 && place + tile.rows <= count; place += tile.rows)
        gk_run_quad_tile(shape, operands, finish, tile, scratch, place, starts);
    tile.rows = 1;
    if (rest % 2 && place < count)
        gk_run_quad_tile(shape, operands, finish, tile, scratch, place, starts);
}

GK_INLINE void gk_quad_rows(const gk_shape *shape, const gk_operands *operands, gk_finish *finish) {
    const ptrdiff_t span = (ptrdiff_t)GK_VECTORS * GK_LANES, ragged = shape->columns % span;
    ptrdiff_t height = shape->tile * GK_WORD_ROWS,
              blocks = (gk_row_count(shape) + height - 1) / height;
    gk_quad_scratch scratch;
    scratch.row_sums = (uint32_t *)(void *)operands->scratch;
    scratch.zeros = (uint8_t *)(scratch.row_sums + height);
    scratch.rows = scratch.zeros + gk_quad_pitch(shape);
    for (ptrdiff_t block = 0; block < blocks; block++) {
        gk_columns columns = gk_part_columns(shape, operands, block, blocks, span);
        gk_word_tile tile = {block * height, columns.begin, 0, GK_VECTORS, GK_LANES};
        ptrdiff_t count = gk_least(height, gk_row_count(shape) - tile.row);
        if (columns.begin < columns.end && gk_must_prepare(operands, block))
            gk_put_quad_rows(shape, operands, scratch, tile.row, count);
        for (; tile.column + span <= columns.end; tile.column += span)
            gk_run_quad_rows(shape, operands, finish, tile, scratch, count);
        tile.vectors = operands->has_fixed_columns ? (int)((ragged + GK_LANES - 1) / GK_LANES) : 1;
        for (; ragged && tile.column < columns.end;
             tile.column += (ptrdiff_t)tile.vectors * GK_LANES) {
            tile.last_lanes = operands->has_fixed_columns
                                  ? (int)((ragged - 1) % GK_LANES + 1)
                                  : gk_lanes_left(tile.column, shape->columns);
            gk_run_quad_rows(shape, operands, finish, tile, scratch, count);
        }
    }
}

// One row would spend as long again on the sums of z w.
GK_INLINE int gk_uses_quads(const gk_shape *shape) {
    return GK_HAS_QUADS && gk_row_count(shape) > 1;
}
#else
#define gk_uses_quads(shape) 0
#define gk_quad_rows(shape, operands, finish) ((void)(shape), (void)(operands))
#endif

GK_INLINE void gk_integer_matmul(const gk_shape *shape, const gk_operands *operands,
                                 gk_finish *finish) {
    if (gk_uses_quads(shape))
        gk_quad_rows(shape, operands, finish);
    else
        gk_word_rows(shape, operands, finish);
}

#endif
