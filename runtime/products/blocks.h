// Products whose weights are levels of 2, 4 or 8 bits in blocks, as src/target/blocks.h lays them
// out. Each lane has a column, so nothing is summed across lanes. The zero points come out of each
// block's sum:
//     sum x (w - z) = sum x w - z sum x
// `panel_stride` counts blocks.
#ifndef GRAPHCC_RUNTIME_PRODUCTS_BLOCKS_H
#define GRAPHCC_RUNTIME_PRODUCTS_BLOCKS_H

#include "runtime/routine.h"

// How the rows are in the scratch. A float is divided by the power of two that its weights are left
// multiplied by. The others are rounded to 8 bits, as words in the order 0, 2, 1, 3, or as bytes.
enum { GK_AS_FLOATS, GK_AS_DUOS, GK_AS_PAIRS, GK_AS_QUADS };

enum { GK_BLOCK_VECTORS = 2, GK_LEAST_SPAN = 16 };
#if GK_LANES == 16 || defined(__aarch64__)
enum { GK_BLOCK_ROWS = 6 };
#else
enum { GK_BLOCK_ROWS = 4 };
#endif

// Of one block of a row. `start` is its sum times minus the zero point, if all weights have the
// same.
typedef struct {
    float scale, sum;
    int32_t start;
} gk_block_head;

GK_INLINE ptrdiff_t gk_term_bytes(int form) {
    return form == GK_AS_FLOATS ? 4 : form == GK_AS_DUOS ? 2 : 1;
}

GK_INLINE int gk_field_shift(const gk_shape *shape, int term) {
    return 8 * (term % 4) + (int)shape->bits * (term % (32 / (int)shape->bits) / 4);
}

GK_INLINE gk_vector gk_row_terms(const float *from, ptrdiff_t first, ptrdiff_t count) {
    return first < count ? gk_load(from + first, gk_lanes_left(first, count)) : gk_splat(0);
}

// `count` may be past the block's end.
GK_INLINE gk_block_head gk_put_block(const gk_shape *shape, const float *from, ptrdiff_t count,
                                     int form, void *to) {
    gk_vector most = gk_splat(0), sums = most;
    float factors[GK_LEAST_SPAN];
    GK_UNROLL
    for (int k = 0; k < GK_LEAST_SPAN; k++)
        factors[k] = 1.0f / (float)(1L << gk_field_shift(shape, k) % 16);
    for (ptrdiff_t k = 0; k < shape->span && form != GK_AS_FLOATS; k += GK_LANES)
        most = gk_max(most, gk_abs(gk_row_terms(from, k, count)));
    const float scale = form == GK_AS_FLOATS ? 1 : gk_reduce(GK_MAX, most) / INT8_MAX;
    const float inverse = scale > 1e-37f ? 1 / scale : 0;
    for (ptrdiff_t k = 0; k < shape->span; k += GK_LANES) {
        gk_vector terms = gk_row_terms(from, k, count);
        if (form == GK_AS_FLOATS)
            gk_store((float *)to + k, terms * gk_load(factors + k % GK_LEAST_SPAN, GK_LANES),
                     GK_LANES);
        else
            terms = gk_round_even(terms * inverse);
        if (form >= GK_AS_PAIRS)
            gk_store_low_bytes((int8_t *)to + k, terms);
        for (int lane = 0; lane < GK_LANES && form == GK_AS_DUOS; lane++) {
            const ptrdiff_t at = k + lane;
            gk_vector whole = gk_zero_nan(terms);
            ((int16_t *)to)[(at & ~3) | (at & 1) << 1 | (at >> 1 & 1)] =
                (int16_t)GK_LANE(whole, lane);
        }
        sums += terms;
    }
    return (gk_block_head){scale, gk_reduce(GK_SUM, sums), 0};
}

GK_INLINE void gk_put_block_rows(const gk_shape *shape, const gk_operands *operands, gk_tile tile) {
    gk_block_head *head = (gk_block_head *)gk_room(operands, gk_blocks_scratch(shape), 1);
    char *to = (char *)gk_room(operands, gk_blocks_scratch(shape), 0);
    for (ptrdiff_t row = tile.row; row < tile.end; row++) {
        const float *from =
            operands->input + operands->origin + gk_row_offset(shape, gk_locate(shape, row));
        GK_ROLLED
        for (ptrdiff_t k = 0; k < shape->depth; k += shape->span, head++) {
            *head = gk_put_block(shape, from + k,
                                 shape->depth % shape->span ? shape->depth - k : shape->span,
                                 tile.form, to);
            if (tile.form != GK_AS_FLOATS && head->scale < INFINITY)
                head->start = -operands->block_zeros.zero * (int32_t)head->sum;
            to += shape->span * gk_term_bytes(tile.form);
        }
    }
}

// Signed products take 8-bit weights with the top bit flipped, which is 128 less.
GK_INLINE int gk_flips_weights(const gk_shape *shape, int form) {
#ifdef GK_HAS_QUADS
    return GK_QUADS_ARE_SIGNED && form == GK_AS_QUADS && shape->bits == 8;
#else
    return (void)shape, (void)form, 0;
#endif
}

GK_INLINE gk_sums gk_add_levels(int form, gk_sums sums, gk_sums weights, gk_sums terms) {
#ifdef GK_HAS_QUADS
    if (form == GK_AS_QUADS)
        return gk_add_quads(sums, weights, terms);
#endif
#ifdef GK_HAS_BYTE_PAIRS
    if (form == GK_AS_PAIRS)
        return gk_add_byte_pairs(sums, weights, terms);
#endif
    gk_words a, b;
    memcpy(&a, &weights, sizeof a), memcpy(&b, &terms, sizeof b);
    return (void)form, gk_add_duos(sums, a, b);
}

// Adds the terms of one word of each column. The rows of `terms` are `pitch` bytes apart, and each
// step takes four bytes of them.
GK_INLINE void gk_word_step(const gk_shape *shape, gk_tile tile, const gk_sums *words,
                            const char *terms, ptrdiff_t pitch, gk_sums *sums, gk_vector *reals) {
    const int bits = (int)shape->bits, steps = 8 / bits * (int)gk_term_bytes(tile.form);
    const uint32_t mask = (UINT32_C(1) << bits) - 1;
    GK_UNROLL
    for (int step = 0; step < steps; step++) {
        gk_sums weights[GK_BLOCK_VECTORS];
        const int shift = gk_field_shift(shape, step);
        GK_UNROLL
        for (int v = 0; v < tile.vectors; v++)
            weights[v] = tile.form == GK_AS_FLOATS ? words[v] >> (shift & 16) & mask << shift % 16
                         : tile.form == GK_AS_DUOS
                             ? words[v] >> (step / 2 * bits + step % 2 * 8) & mask * 0x10001
                         : gk_flips_weights(shape, tile.form)
                             ? words[v] ^ 0x80808080
                             : words[v] >> step * bits & mask * 0x1010101;
        GK_UNROLL
        for (int r = 0; r < tile.rows; r++) {
            uint32_t four;
            float term;
            memcpy(&four, terms + r * pitch + step * sizeof four, sizeof four);
            memcpy(&term, terms + r * pitch + step * sizeof term, sizeof term);
            GK_UNROLL
            for (int v = 0, k = r * tile.vectors; v < tile.vectors; v++, k++) {
                if (tile.form == GK_AS_FLOATS)
                    reals[k] += GK_CONVERT((gk_mask)weights[v], gk_vector) * term;
                else
                    sums[k] = gk_add_levels(tile.form, sums[k], weights[v], four + (gk_sums){0});
            }
        }
        if (tile.rows > 1)
            gk_end_step(reals, tile.form == GK_AS_FLOATS ? tile.rows * tile.vectors : 0);
    }
}

// Where a column's first scale is, or with the words of a block for `each`, its first word.
GK_INLINE ptrdiff_t gk_block_column(const gk_shape *shape, ptrdiff_t column, ptrdiff_t each) {
    return (ptrdiff_t)((size_t)column / GK_PANEL) * shape->panel_stride * each * GK_PANEL +
           (ptrdiff_t)((size_t)column % GK_PANEL);
}

// Adds 16 terms from `first` on, and asks for the weights that the next swath will take there.
GK_INLINE void gk_add_terms(const gk_shape *shape, const gk_operands *operands, gk_tile tile,
                            ptrdiff_t first, gk_sums *sums, gk_vector *reals) {
    const ptrdiff_t each = shape->span * shape->bits / 32, bytes = gk_term_bytes(tile.form);
    const ptrdiff_t pitch = gk_divide_up(shape->depth, shape->span) * shape->span * bytes;
    const ptrdiff_t ahead =
        gk_block_column(shape, gk_most((ptrdiff_t)GK_BLOCK_VECTORS * GK_LANES, GK_PANEL), each) * 4;
    const char *terms = (const char *)gk_room(operands, gk_blocks_scratch(shape), 0) +
                        tile.place * pitch + first * bytes;
    const char *levels = (const char *)operands->narrow_weights.data +
                         gk_block_column(shape, tile.column, each) * 4 + first * shape->bits * 2;
    GK_UNROLL
    for (ptrdiff_t word = 0; word < shape->bits / 2; word++) {
        gk_sums words[GK_BLOCK_VECTORS];
        GK_UNROLL
        for (ptrdiff_t v = 0; v < tile.vectors; v++) {
            const char *at =
                levels + (word * GK_PANEL + gk_block_column(shape, v * GK_LANES, each)) * 4;
            memcpy(&words[v], at, sizeof *words);
            if (v * GK_LANES % GK_PANEL == 0)
                gk_prefetch((uintptr_t)at + (size_t)ahead);
        }
        gk_word_step(shape, tile, words, terms + word * (32 / shape->bits) * bytes, pitch, sums,
                     reals);
    }
}

// Pairs hold 32 terms in their 16 bits.
GK_INLINE void gk_add_block(const gk_shape *shape, const gk_operands *operands, gk_tile tile,
                            ptrdiff_t block, gk_sums *sums, gk_vector *reals) {
    ptrdiff_t k = 0;
    GK_ROLLED
    do {
        gk_sums pairs[GK_BLOCK_ROWS * GK_BLOCK_VECTORS],
            *to = tile.form == GK_AS_PAIRS ? pairs : sums;
        GK_UNROLL
        for (int n = 0; n < tile.rows * tile.vectors; n++)
            pairs[n] = (gk_sums){0};
        gk_add_terms(shape, operands, tile, block * shape->span + k, to, reals);
        if (shape->span > GK_LEAST_SPAN)
            gk_add_terms(shape, operands, tile, block * shape->span + k + GK_LEAST_SPAN, to, reals);
        GK_UNROLL
        for (int n = 0; n < tile.rows * tile.vectors; n++)
            if (tile.form == GK_AS_PAIRS)
                sums[n] = gk_add_levels(GK_AS_DUOS, sums[n], pairs[n], 0x10001 + (gk_sums){0});
    } while ((k += 2L * GK_LEAST_SPAN) < shape->span);
}

GK_INLINE gk_vector gk_block_parameters(gk_narrow parameters, ptrdiff_t offset) {
    return gk_operand_vector((const float *)parameters.data, parameters, offset, GK_LANES);
}

GK_INLINE void gk_run_block_tile(const gk_shape *shape, const gk_operands *operands,
                                 gk_finish *finish, gk_tile tile) {
    enum { RESULTS = GK_BLOCK_ROWS * GK_BLOCK_VECTORS };
    const ptrdiff_t blocks = gk_divide_up(shape->depth, shape->span);
    const gk_block_head *heads =
        (const gk_block_head *)gk_room(operands, gk_blocks_scratch(shape), 1) + tile.place * blocks;
    const int is_real = tile.form == GK_AS_FLOATS, has_zeros = operands->block_zeros.data != 0;
    gk_vector totals[RESULTS], reals[RESULTS];
    gk_sums sums[RESULTS];
    gk_free_registers();
    GK_UNROLL
    for (int k = 0; k < tile.rows * tile.vectors; k++)
        totals[k] = gk_splat(0);
    GK_ROLLED
    for (ptrdiff_t block = 0; block < blocks; block++) {
        GK_UNROLL
        for (int k = 0; k < tile.rows * tile.vectors; k++) {
            const gk_block_head *head = &heads[k / tile.vectors * blocks + block];
            sums[k] = (uint32_t)head->start + (gk_sums){0};
            reals[k] = gk_splat(head->sum * (float)-operands->block_zeros.zero);
        }
        gk_add_block(shape, operands, tile, block, sums, reals);
        GK_UNROLL
        for (ptrdiff_t v = 0; v < tile.vectors; v++) {
            const ptrdiff_t at = gk_block_column(shape, tile.column, 1) +
                                 gk_block_column(shape, v * GK_LANES, 1) + block * GK_PANEL;
            const gk_vector scales = gk_block_parameters(operands->block_scales, at);
            const float lift = gk_flips_weights(shape, tile.form) ? 128 : 0;
            const gk_vector zeros =
                (has_zeros ? gk_block_parameters(operands->block_zeros, at) : gk_splat(0)) - lift;
            gk_prefetch((uintptr_t)operands->block_scales.data +
                        (size_t)((at + 2L * GK_PANEL * blocks) *
                                 gk_format_bytes(operands->block_scales.format)));
            GK_UNROLL
            for (ptrdiff_t r = 0, k = v; r < tile.rows; r++, k += tile.vectors) {
                gk_vector sum = is_real ? reals[k] : GK_CONVERT((gk_mask)sums[k], gk_vector);
                if (has_zeros || lift > 0)
                    sum -= zeros * heads[r * blocks + block].sum;
                totals[k] += sum * (is_real ? scales : scales * heads[r * blocks + block].scale);
            }
        }
    }
    gk_finish_tile(operands, finish, tile, totals);
}

GK_INLINE void gk_run_block_rows(const gk_shape *shape, const gk_operands *operands,
                                 gk_finish *finish, gk_tile tile) {
    const ptrdiff_t rows = gk_row_count(shape), rest = rows % GK_BLOCK_ROWS;
    for (tile.rows = GK_BLOCK_ROWS; rows >= GK_BLOCK_ROWS && tile.row + GK_BLOCK_ROWS <= tile.end;
         tile.row += GK_BLOCK_ROWS, tile.place += GK_BLOCK_ROWS)
        gk_run_block_tile(shape, operands, finish, tile);
    for (tile.rows = 2; rest >= 2 && tile.row + 2 <= tile.end; tile.row += 2, tile.place += 2)
        gk_run_block_tile(shape, operands, finish, tile);
    tile.rows = 1;
    if (rest % 2 && tile.row < tile.end)
        gk_run_block_tile(shape, operands, finish, tile);
}

GK_INLINE void gk_run_block_swath(const gk_shape *shape, const gk_operands *operands,
                                  gk_finish *finish, gk_tile tile) {
    GK_RUN_SWATH(gk_run_block_rows);
}

GK_INLINE int gk_run_blocks(const gk_shape *shape, const gk_operands *operands, gk_finish *finish,
                            int form) {
    const ptrdiff_t swath = (ptrdiff_t)GK_BLOCK_VECTORS * GK_LANES, height = shape->block * GK_ROWS;
    gk_work work =
        gk_deal(operands, gk_divide_up(gk_row_count(shape), height), shape->columns, swath);
    while (gk_next_block(&work)) {
        gk_tile tile = {.row = work.block * height, .vectors = GK_BLOCK_VECTORS, .form = form};
        tile.end = gk_least(tile.row + height, gk_row_count(shape));
        if (gk_must_prepare(operands, work.block))
            gk_put_block_rows(shape, operands, tile);
        for (tile.column = work.begin; tile.column < work.end; tile.column += swath)
            gk_run_block_swath(shape, operands, finish, tile);
    }
    return 1;
}

GK_INLINE int gk_blocks_by_floats(const gk_shape *shape, const gk_operands *operands,
                                  gk_finish *finish) {
    return gk_run_blocks(shape, operands, finish, GK_AS_FLOATS);
}

GK_INLINE int gk_blocks_by_levels(const gk_shape *shape, const gk_operands *operands,
                                  gk_finish *finish) {
#ifdef GK_HAS_QUADS
    if (GK_HAS_QUADS)
        return gk_run_blocks(shape, operands, finish, GK_AS_QUADS);
#endif
#ifdef GK_HAS_BYTE_PAIRS
    if (shape->bits < 8)
        return gk_run_blocks(shape, operands, finish, GK_AS_PAIRS);
#endif
    return gk_run_blocks(shape, operands, finish, GK_AS_DUOS);
}

#endif
