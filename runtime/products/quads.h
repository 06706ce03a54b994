// Integer products on CPUs that sum four products of bytes in each lane, exactly. The weights are
// those of words.h. Rows are copied to the scratch as bytes, with the zero point z for padding, and
// the zero points come out of the sums afterwards:
//     sum (x - z) (w - y) = sum x w - sum z w - y sum (x - z)
// An instruction set that has such products defines:
//   GK_HAS_QUADS          whether the CPU at hand has them
//   GK_QUADS_ARE_SIGNED   whether they take x as int8 or as uint8; w is int8
//   gk_add_quads          adds to each lane the products of its four x and four w
//   gk_join_duos          each lane's w from `count` duos, one or two, that are `apart` bytes apart
#ifndef GRAPHCC_RUNTIME_PRODUCTS_QUADS_H
#define GRAPHCC_RUNTIME_PRODUCTS_QUADS_H

#include "runtime/products/words.h"

#ifdef GK_HAS_QUADS
// Between int8 and uint8, a level's top bit flips.
GK_INLINE uint8_t gk_quad_level(gk_narrow input, int level) {
    return (uint8_t)((input.format == GK_INT8) == GK_QUADS_ARE_SIGNED ? level : level ^ 0x80);
}

GK_INLINE gk_sums gk_splat_quad(uint32_t bytes) { return bytes + (gk_sums){0}; }

GK_INLINE void gk_put_bytes(const gk_shape *shape, gk_narrow input, ptrdiff_t offset, int is_inside,
                            void *row, ptrdiff_t term) {
    uint8_t *to = (uint8_t *)row + term;
    if (is_inside && shape->depth_stride != 1) {
        for (ptrdiff_t k = 0; k < shape->depth; k++)
            to[k] = gk_quad_level(input,
                                  ((const uint8_t *)input.data)[offset + k * shape->depth_stride]);
        return;
    }
    for (ptrdiff_t k = 0; k < shape->depth; k += sizeof(gk_sums)) {
        gk_sums levels = gk_splat_quad((uint8_t)input.zero * 0x01010101u);
        if (is_inside)
            levels = gk_load_bytes((const uint8_t *)input.data + offset + k, shape->depth - k);
        gk_store_bytes(to + k, levels ^ gk_quad_level(input, 0) * 0x01010101u, shape->depth - k);
    }
}

GK_INLINE uint32_t gk_centred_sum(const uint8_t *row, ptrdiff_t terms, uint8_t zero) {
    gk_sums sums = {0};
    for (ptrdiff_t k = 0; k < terms; k += sizeof sums)
        sums = gk_add_quads(sums, gk_load_bytes(row + k, terms - k), gk_splat_quad(0x01010101));
    return gk_total(sums) - (uint32_t)terms * (uint32_t)(GK_QUADS_ARE_SIGNED ? (int8_t)zero : zero);
}

GK_INLINE void gk_put_quad_rows(const gk_shape *shape, const gk_operands *operands, ptrdiff_t first,
                                ptrdiff_t count) {
    ptrdiff_t pitch = gk_pitch(shape, 4), terms = gk_term_count(shape);
    uint8_t zero = gk_quad_level(operands->narrow_input, operands->narrow_input.zero);
    uint32_t *row_sums = (uint32_t *)gk_room(operands, gk_by_quads_scratch(shape), 0);
    uint8_t *row = (uint8_t *)gk_room(operands, gk_by_quads_scratch(shape), 2);
    memset(gk_room(operands, gk_by_quads_scratch(shape), 1), zero, (size_t)pitch);
    for (ptrdiff_t r = 0; r < count; r++, row += pitch) {
        if (terms < pitch)
            memset(row + pitch - 4, zero, 4);
        gk_put_row(shape, operands, first + r, row, gk_put_bytes);
        if (operands->narrow_weights.zero)
            row_sums[r] = gk_centred_sum(row, terms, zero);
    }
}

// Adds four terms to the sums, whose weights are two duos or just the last one.
GK_INLINE void gk_quad_step(const gk_shape *shape, gk_tile tile, const uint8_t *terms,
                            const int8_t *weights, int duos, gk_sums *sums) {
    gk_sums factors[GK_VECTORS];
    GK_UNROLL
    for (ptrdiff_t v = 0; v < tile.vectors; v++)
        factors[v] =
            gk_join_duos(weights + gk_column_duos(shape, v * GK_LANES), GK_DUO_BYTES, duos);
    GK_UNROLL
    for (ptrdiff_t r = 0; r < tile.rows; r++) {
        uint32_t four;
        memcpy(&four, terms + r * gk_pitch(shape, 4), sizeof four);
        GK_UNROLL
        for (ptrdiff_t v = 0; v < tile.vectors; v++)
            sums[r * tile.vectors + v] =
                gk_add_quads(sums[r * tile.vectors + v], gk_splat_quad(four), factors[v]);
    }
}

GK_INLINE void gk_quad_sums(const gk_shape *shape, const gk_operands *operands, gk_tile tile,
                            const uint8_t *terms, gk_sums *sums) {
    const int8_t *weights =
        (const int8_t *)operands->narrow_weights.data + gk_column_duos(shape, tile.column);
    ptrdiff_t duos = gk_pitch(shape, 2) / 2;
    GK_ROLLED
    for (ptrdiff_t duo = 0; duo + 2 <= duos; duo += 2, tile.ahead += tile.advance) {
        if (tile.advance)
            gk_prefetch(tile.ahead);
        gk_quad_step(shape, tile, terms + 2 * duo, weights + duo * GK_DUO_BYTES, 2, sums);
    }
    if (duos % 2)
        gk_quad_step(shape, tile, terms + 2 * (duos - 1), weights + (duos - 1) * GK_DUO_BYTES, 1,
                     sums);
}

GK_INLINE void gk_run_quad_tile(const gk_shape *shape, const gk_operands *operands,
                                gk_finish *finish, gk_tile tile) {
    const ptrdiff_t swath = (ptrdiff_t)GK_VECTORS * GK_LANES, pitch = gk_pitch(shape, 4);
    const uint32_t *row_sums = (const uint32_t *)gk_room(operands, gk_by_quads_scratch(shape), 0);
    const uint8_t *rows = (const uint8_t *)gk_room(operands, gk_by_quads_scratch(shape), 2);
    ptrdiff_t advance = shape->prefetches ? gk_least(4 * swath / shape->own_block + 1, 64) : 0;
    gk_sums sums[GK_ROWS * GK_VECTORS];
    tile.advance = (size_t)advance;
    tile.ahead = gk_weight_address(operands, gk_column_duos(shape, tile.column + swath) +
                                                 tile.place / GK_ROWS * pitch / 4 * advance);
    gk_free_registers();
    GK_UNROLL
    for (ptrdiff_t v = 0; v < tile.vectors; v++) {
        GK_UNROLL
        for (ptrdiff_t r = 0; r < tile.rows; r++)
            sums[r * tile.vectors + v] = 0 - tile.surplus[v];
    }
    gk_quad_sums(shape, operands, tile, rows + tile.place * pitch, sums);
    GK_UNROLL
    for (ptrdiff_t v = 0; v < tile.vectors; v++) {
        ptrdiff_t offset = gk_column_duos(shape, tile.column + v * GK_LANES);
        GK_UNROLL
        for (ptrdiff_t r = 0; r < tile.rows; r++)
            if (operands->narrow_weights.zero)
                sums[r * tile.vectors + v] -=
                    (gk_sums)((gk_mask)gk_weight_zeros(operands, offset) >> 16) *
                    row_sums[tile.place + r];
    }
    gk_finish_sums(operands, finish, tile, sums);
}

// The surplus of a column is its sum of z w.
GK_INLINE void gk_run_quad_rows(const gk_shape *shape, const gk_operands *operands,
                                gk_finish *finish, gk_tile tile) {
    const uint8_t *zeros = (const uint8_t *)gk_room(operands, gk_by_quads_scratch(shape), 1);
    gk_sums surplus[GK_VECTORS];
    tile.rows = 1, tile.surplus = surplus;
    gk_clear_sums(tile, surplus);
    if (zeros[0])
        gk_quad_sums(shape, operands, tile, zeros, surplus);
    GK_RUN_HEIGHTS(gk_run_quad_tile);
}

GK_INLINE void gk_run_quad_swath(const gk_shape *shape, const gk_operands *operands,
                                 gk_finish *finish, gk_tile tile) {
    GK_RUN_SWATH(gk_run_quad_rows);
}

// One row would spend as long again on the sums of z w.
GK_INLINE int gk_by_quads(const gk_shape *shape, const gk_operands *operands, gk_finish *finish) {
    if (!GK_HAS_QUADS || gk_row_count(shape) <= 1)
        return 0;
    GK_RUN_BLOCKS(gk_row_count(shape), shape->own_block, GK_VECTORS, gk_put_quad_rows,
                  gk_run_quad_swath);
}
#else
GK_INLINE int gk_by_quads(const gk_shape *shape, const gk_operands *operands, gk_finish *finish) {
    return (void)shape, (void)operands, (void)finish, 0;
}
#endif

#endif
