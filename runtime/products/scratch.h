// What the products must agree on with the compiler. It sizes a method's scratch with the function
// by which the method carves it.
#ifndef GRAPHCC_RUNTIME_PRODUCTS_SCRATCH_H
#define GRAPHCC_RUNTIME_PRODUCTS_SCRATCH_H

#include "runtime/shape.h"

// Up to three rooms, by their offsets in bytes.
typedef struct {
    ptrdiff_t at[3], bytes;
} gk_scratch;

GK_INLINE gk_scratch gk_rooms(ptrdiff_t first, ptrdiff_t second, ptrdiff_t third) {
    return (gk_scratch){{0, first, first + second}, first + second + third};
}

GK_INLINE ptrdiff_t gk_micro_quads(const gk_shape *shape) {
    return gk_divide_up(gk_term_count(shape), 4);
}

// A pair of rows as words, or else the second as it is; and a row that has to be gathered.
GK_INLINE gk_scratch gk_micro_product_scratch(const gk_shape *shape) {
    return gk_rooms(shape->block > 1 ? 16 * gk_micro_quads(shape) : 0,
                    shape->span * shape->bits / 8, 0);
}

// Two tables of the taps' offsets, as on any machine, and the levels of a tap in the padding.
GK_INLINE gk_scratch gk_micro_depthwise_scratch(const gk_shape *shape) {
    return gk_rooms(16 * gk_term_count(shape), gk_divide_up(shape->span, 4) * shape->bits / 2, 0);
}

// The rows of a tile, and of a paired one; the floats before the latter's terms in scratch; and the
// fewest rows of a paired product.
enum { GK_ROWS = 6, GK_PAIRED_ROWS = 5, GK_PAIRED_HEAD = 32, GK_LEAST_PAIRED_ROWS = 16 };

// The floats of one tile.
GK_INLINE ptrdiff_t gk_paired_pitch(const gk_shape *shape) {
    return GK_PAIRED_HEAD + gk_term_count(shape) * GK_PAIRED_ROWS;
}

GK_INLINE gk_scratch gk_paired_scratch(const gk_shape *shape) {
    return gk_rooms(shape->own_block * gk_paired_pitch(shape) * 4,
                    shape->widened * gk_term_count(shape) * 4, 0);
}

// F(4x4) interpolates at 0, at plus and minus these two, and at infinity. They round better than
// the usual 1 and 2, and their powers are still exact. F(2x2) uses 0, 1, -1 and infinity.
#define GK_NEAR_POINT 0.6875f
#define GK_FAR_POINT 1.5f

// The most columns whose products are in scratch at once.
enum { GK_WINOGRAD_COLUMNS = 64 };

GK_INLINE ptrdiff_t gk_patch_count(const gk_shape *shape, ptrdiff_t side) {
    return shape->axes[0].outputs * gk_divide_up(shape->axes[1].outputs, side) *
           gk_divide_up(shape->axes[2].outputs, side);
}

// The odd stride keeps the planes in different cache sets.
GK_INLINE ptrdiff_t gk_plane_stride(const gk_shape *shape) {
    return (shape->block * gk_divide_up(shape->depth, 16) | 1) * 16;
}

// Floats: the inputs as [point][patch of a block][depth], and the products as
// [patch][point][column].
GK_INLINE gk_scratch gk_winograd_scratch(const gk_shape *shape) {
    ptrdiff_t points = (shape->side + 2) * (shape->side + 2);
    ptrdiff_t columns =
        gk_least(gk_divide_up(shape->columns, GK_PANEL) * GK_PANEL, GK_WINOGRAD_COLUMNS);
    return gk_rooms(points * gk_plane_stride(shape) * 4, points * shape->block * columns * 4, 0);
}

// The terms of a row, in whole duos or quads.
GK_INLINE ptrdiff_t gk_pitch(const gk_shape *shape, ptrdiff_t unit) {
    return gk_divide_up(gk_term_count(shape), unit) * unit;
}

// Words: the rows of a block.
GK_INLINE gk_scratch gk_by_duos_scratch(const gk_shape *shape) {
    return gk_rooms(gk_least(shape->block * GK_ROWS, gk_row_count(shape)) * gk_pitch(shape, 2) * 2,
                    0, 0);
}

// A 32-bit sum for each row of a block; then as bytes, a row of the zero point, and the rows.
GK_INLINE gk_scratch gk_by_quads_scratch(const gk_shape *shape) {
    ptrdiff_t height = shape->own_block * GK_ROWS, pitch = gk_pitch(shape, 4);
    return gk_rooms(height * 4, pitch, gk_least(height, gk_row_count(shape)) * pitch);
}

// Words: the rows of a block, and the weights as [duo in the first half][vector][half][lane][2].
// Then a 32-bit sum for each row.
GK_INLINE gk_scratch gk_paired_words_scratch(const gk_shape *shape) {
    ptrdiff_t height = shape->block * GK_ROWS, terms = gk_term_count(shape);
    return gk_rooms(height * terms * 2, terms * GK_PANEL * 2, height * 4);
}

// The terms of the rows of a block, and three numbers for each span of them.
GK_INLINE gk_scratch gk_blocks_scratch(const gk_shape *shape) {
    ptrdiff_t spans = gk_least(shape->block * GK_ROWS, gk_row_count(shape)) *
                      gk_divide_up(shape->depth, shape->span);
    return gk_rooms(spans * shape->span * (shape->rounds_rows ? 2 : 4), spans * 12, 0);
}

// A patch of words has 4x4 points. The slack in a point's plane spreads them over the cache's sets.
enum { GK_PATCH_POINTS = 16, GK_PLANE_SLACK = 32 };

GK_INLINE ptrdiff_t gk_weight_plane(const gk_shape *shape) {
    return shape->depth * GK_PANEL + GK_PLANE_SLACK;
}

GK_INLINE ptrdiff_t gk_input_plane(const gk_shape *shape) {
    return shape->block * GK_ROWS * shape->depth + GK_PLANE_SLACK;
}

// 32-bit sums as [point][row of a tile][column of a panel]. Then words: the weights as
// [point][duo][column of a panel][2], and the inputs as [point][patch of a block][depth].
GK_INLINE gk_scratch gk_winograd_words_scratch(const gk_shape *shape) {
    return gk_rooms((ptrdiff_t)GK_PATCH_POINTS * GK_ROWS * GK_PANEL * 4,
                    GK_PATCH_POINTS * gk_weight_plane(shape) * 2,
                    GK_PATCH_POINTS * gk_input_plane(shape) * 2);
}

#endif
