// 3x3 convolution by Winograd's F(4x4) or F(2x2). A block of input patches is transformed into
// scratch, multiplied by transformed weights with the matmul tile, and transformed back.
#ifndef GRAPHCC_RUNTIME_PRODUCTS_WINOGRAD_H
#define GRAPHCC_RUNTIME_PRODUCTS_WINOGRAD_H

#include "runtime/products/matmul.h"

// Transforms a line of side + 2 values, `step` apart, in place.
GK_INLINE void gk_transform_input(gk_vector *line, ptrdiff_t step, ptrdiff_t side) {
    gk_vector d0 = line[0], d1 = line[step], d2 = line[2 * step], d3 = line[3 * step];
    if (side == 2) {
        line[0] = d2 - d0;
        line[step] = d2 + d1;
        line[2 * step] = d2 - d1;
        line[3 * step] = d3 - d1;
        return;
    }
    const float a = GK_NEAR_POINT, b = GK_FAR_POINT, aa = a * a, bb = b * b;
    gk_vector d4 = line[4 * step], d5 = line[5 * step];
    gk_vector even_a = d4 - bb * d2, odd_a = d3 - bb * d1;
    gk_vector even_b = d4 - aa * d2, odd_b = d3 - aa * d1;
    line[0] = (d4 + aa * bb * d0) - (aa + bb) * d2;
    line[step] = even_a + a * odd_a;
    line[2 * step] = even_a - a * odd_a;
    line[3 * step] = even_b + b * odd_b;
    line[4 * step] = even_b - b * odd_b;
    line[5 * step] = (d5 + aa * bb * d1) - (aa + bb) * d3;
}

// Turns a line of side + 2 products into `side` results, in place.
GK_INLINE void gk_transform_output(gk_vector *line, ptrdiff_t step, ptrdiff_t side) {
    gk_vector even_a = line[step] + line[2 * step], odd_a = line[step] - line[2 * step];
    if (side == 2) {
        line[0] += even_a;
        line[step] = odd_a + line[3 * step];
        return;
    }
    const float a = GK_NEAR_POINT, b = GK_FAR_POINT;
    gk_vector even_b = line[3 * step] + line[4 * step], odd_b = line[3 * step] - line[4 * step];
    line[0] += even_a + even_b;
    line[step] = a * odd_a + b * odd_b;
    line[2 * step] = a * a * even_a + b * b * even_b;
    line[3 * step] = (line[5 * step] + a * a * a * odd_a) + b * b * b * odd_b;
}

// The first output of a patch.
GK_INLINE gk_point gk_locate_patch(const gk_shape *shape, ptrdiff_t patch, ptrdiff_t side) {
    ptrdiff_t down = gk_divide_up(shape->axes[1].outputs, side);
    ptrdiff_t across = gk_divide_up(shape->axes[2].outputs, side);
    return (gk_point){patch / across / down, patch / across % down * side, patch % across * side};
}

GK_INLINE int gk_has_point(const gk_axis *axis, ptrdiff_t output, ptrdiff_t tap) {
    return output + tap < axis->outputs + 2 && gk_is_inside(axis, output, tap);
}

GK_INLINE void gk_gather_vector(const gk_shape *shape, const float *const *cells, float *to,
                                ptrdiff_t channel, int lanes, int side) {
    const int across = side + 2;
    gk_vector values[36];
    GK_UNROLL
    for (int y = 0; y < across; y++) {
        GK_UNROLL
        for (int x = 0; x < across; x++)
            values[y * 6 + x] = gk_load(cells[y * 6 + x] + channel, lanes);
        gk_transform_input(&values[(ptrdiff_t)y * 6], 1, side);
    }
    GK_UNROLL
    for (int x = 0; x < across; x++) {
        gk_transform_input(&values[x], 6, side);
        GK_UNROLL
        for (int y = 0; y < across; y++)
            gk_store(to + (y * across + x) * gk_plane_stride(shape) + channel, values[y * 6 + x],
                     GK_LANES);
    }
}

GK_INLINE void gk_gather_patch(const gk_shape *shape, const gk_operands *operands, gk_point corner,
                               float *to, int side) {
    const float *cells[36];
    for (int y = 0; y < side + 2; y++) {
        for (int x = 0; x < side + 2; x++) {
            gk_point at = {corner.z, corner.y + y, corner.x + x};
            int is_inside =
                gk_has_point(&shape->axes[1], at.y, 0) && gk_has_point(&shape->axes[2], at.x, 0);
            cells[y * 6 + x] = is_inside
                                   ? operands->input + (operands->origin + gk_row_offset(shape, at))
                                   : operands->zeros;
        }
    }
    ptrdiff_t channel = 0;
    for (; channel + GK_LANES <= shape->depth; channel += GK_LANES)
        gk_gather_vector(shape, cells, to, channel, GK_LANES, side);
    if (shape->depth % GK_LANES)
        gk_gather_vector(shape, cells, to, channel, (int)(shape->depth % GK_LANES), side);
}

typedef struct {
    float *first;
    ptrdiff_t row_stride;
} gk_products;

GK_INLINE void gk_keep_product(const void *frame, gk_vector result, ptrdiff_t row, ptrdiff_t column,
                               int lanes) {
    const gk_products *products = (const gk_products *)frame;
    gk_store(products->first + row * products->row_stride + column, result, lanes);
}

GK_INLINE void gk_scatter_vector(const gk_shape *shape, const gk_operands *operands,
                                 gk_finish *finish, const float *products, ptrdiff_t width,
                                 gk_point corner, ptrdiff_t column, int side) {
    const int across = side + 2;
    int lanes = shape->columns % GK_LANES ? gk_lanes_left(column, shape->columns) : GK_LANES;
    gk_vector values[36];
    GK_UNROLL
    for (int x = 0; x < across; x++) {
        GK_UNROLL
        for (int y = 0; y < across; y++)
            values[y * 6 + x] = gk_load(products + (y * across + x) * width, GK_LANES);
        gk_transform_output(&values[x], 6, side);
    }
    for (int y = 0; y < side && corner.y + y < shape->axes[1].outputs; y++) {
        ptrdiff_t line = corner.z * shape->axes[1].outputs + corner.y + y;
        gk_vector results[6];
        GK_UNROLL
        for (int x = 0; x < across; x++)
            results[x] = values[y * 6 + x];
        gk_transform_output(results, 1, side);
        // With no constants to settle its tests, a finish is quicker for a whole line.
        if (!operands->has_fixed_columns && lanes == GK_LANES &&
            corner.x + side <= shape->axes[2].outputs) {
            gk_tile tile = {.row = line * shape->axes[2].outputs + corner.x,
                            .column = column,
                            .rows = side,
                            .vectors = 1,
                            .last_lanes = GK_LANES};
            gk_finish_tile(operands, finish, tile, results);
            continue;
        }
        GK_UNROLL
        for (int x = 0; x < side; x++)
            if (shape->axes[2].outputs % side == 0 || corner.x + x < shape->axes[2].outputs)
                finish(operands->frame, results[x], line * shape->axes[2].outputs + corner.x + x,
                       column, lanes);
    }
}

// Multiplies a block's planes by `width` columns of weights.
GK_INLINE void gk_multiply_planes(const gk_shape *shape, const gk_operands *operands,
                                  float *products, ptrdiff_t column, ptrdiff_t width, int points) {
    const gk_axis unit = {1, 0, 1, 0, 0, 0, 0, 0, 1};
    const gk_axis rows = {shape->block, (shape->depth + 15) / 16 * 16, 1, 0, 0, 0, 0, 0, 1};
    const gk_shape plane = {.axes = {unit, unit, rows},
                            .columns = width,
                            .panel_stride = shape->panel_stride,
                            .depth = shape->depth,
                            .depth_stride = 1,
                            .weight_stride = GK_PANEL,
                            .block = shape->block,
                            .prefetches = 1};
    for (int point = 0; point < points; point++) {
        const gk_products frame = {products + point * width, points * width};
        const float *weights =
            operands->weights + gk_column_weights(shape, column) + point * shape->depth * GK_PANEL;
        const gk_operands these = {.input = operands->scratch,
                                   .origin = point * gk_plane_stride(shape),
                                   .weights = weights,
                                   .frame = &frame,
                                   .parts = 1,
                                   .has_fixed_rows = operands->has_fixed_columns,
                                   .has_fixed_columns = operands->has_fixed_columns};
        gk_matmul_before(&plane, &these, gk_keep_product, shape->depth * GK_PANEL);
    }
}

GK_INLINE void gk_winograd_of(const gk_shape *shape, const gk_operands *operands, gk_finish *finish,
                              int side) {
    const int points = (side + 2) * (side + 2);
    ptrdiff_t padded = gk_divide_up(shape->columns, GK_PANEL) * GK_PANEL;
    ptrdiff_t width = !padded || GK_LANES < 16 ? (ptrdiff_t)GK_PANEL
                                               : gk_least(padded & -padded, GK_WINOGRAD_COLUMNS);
    ptrdiff_t patches = gk_patch_count(shape, side), blocks = gk_divide_up(patches, shape->block);
    float *inputs = (float *)gk_room(operands, gk_winograd_scratch(shape), 0);
    float *products = (float *)gk_room(operands, gk_winograd_scratch(shape), 1);
    for (gk_work work = gk_deal(operands, blocks, shape->columns, width); gk_next_block(&work);) {
        ptrdiff_t first = work.block * shape->block;
        if (gk_must_prepare(operands, work.block)) // a short last block repeats its last patch
            for (ptrdiff_t t = 0; t < shape->block; t++)
                gk_gather_patch(shape, operands,
                                gk_locate_patch(shape, gk_least(first + t, patches - 1), side),
                                inputs + t * gk_divide_up(shape->depth, 16) * 16, side);
        for (ptrdiff_t column = work.begin; column < work.end; column += width) {
            gk_multiply_planes(shape, operands, products, column, width, points);
            for (ptrdiff_t t = 0; t < gk_least(shape->block, patches - first); t++) {
                gk_point corner = gk_locate_patch(shape, first + t, side);
                for (ptrdiff_t v = 0; v < gk_least(width, shape->columns - column); v += GK_LANES)
                    gk_scatter_vector(shape, operands, finish, products + t * points * width + v,
                                      width, corner, column + v, side);
            }
        }
    }
}

GK_INLINE int gk_winograd(const gk_shape *shape, const gk_operands *operands, gk_finish *finish) {
    if (shape->side == 2)
        gk_winograd_of(shape, operands, finish, 2);
    else
        gk_winograd_of(shape, operands, finish, 4);
    return 1;
}

#endif
