// Copies whose rows are contiguous in the input, and whose columns, `depth_stride` apart there, are
// contiguous in the output. Squares of a vector each way are transposed in registers.
#ifndef GRAPHCC_RUNTIME_WINDOWS_TRANSPOSE_H
#define GRAPHCC_RUNTIME_WINDOWS_TRANSPOSE_H

#include "runtime/routine.h"

// A block's rows take whole cache lines, and a swath's columns few enough pages to stay mapped.
enum { GK_TRANSPOSED_ROWS = 64, GK_TRANSPOSED_COLUMNS = 32 };

GK_INLINE void gk_transpose_square(const gk_shape *shape, const gk_operands *operands,
                                   gk_finish *finish, gk_tile tile, int is_whole) {
    gk_vector square[GK_LANES];
    ptrdiff_t origin = operands->origin + tile.row + tile.column * shape->depth_stride;
    GK_UNROLL
    for (int k = 0; k < GK_LANES; k++)
        square[k] = k < tile.last_lanes
                        ? gk_input_vector(operands, origin + k * shape->depth_stride, tile.rows)
                        : gk_splat(0);
    gk_transpose_vectors(square);
    if (is_whole)
        gk_finish_tile(operands, finish, tile, square);
    GK_ROLLED
    for (int r = 0; r < tile.rows * !is_whole; r++)
        finish(operands->frame, square[r], tile.row + r, tile.column, tile.last_lanes);
}

GK_INLINE int gk_transpose(const gk_shape *shape, const gk_operands *operands, gk_finish *finish) {
    const ptrdiff_t rows = shape->axes[2].outputs, columns = shape->columns;
    gk_work work =
        gk_deal(operands, gk_divide_up(rows, GK_TRANSPOSED_ROWS), columns, GK_TRANSPOSED_COLUMNS);
    while (gk_next_block(&work)) {
        ptrdiff_t top = work.block * GK_TRANSPOSED_ROWS;
        for (ptrdiff_t left = work.begin; left < work.end; left += GK_TRANSPOSED_COLUMNS) {
            ptrdiff_t right = gk_least(left + GK_TRANSPOSED_COLUMNS, columns);
            for (ptrdiff_t row = top; row < gk_least(top + GK_TRANSPOSED_ROWS, rows);
                 row += GK_LANES) {
                for (ptrdiff_t column = left; column < right; column += GK_LANES) {
                    gk_tile tile = {.row = row,
                                    .column = column,
                                    .rows = GK_LANES,
                                    .vectors = 1,
                                    .last_lanes = GK_LANES};
                    if ((rows % GK_LANES == 0 || row + GK_LANES <= rows) &&
                        (columns % GK_LANES == 0 || column + GK_LANES <= columns)) {
                        gk_transpose_square(shape, operands, finish, tile, 1);
                        continue;
                    }
                    tile.rows = gk_lanes_left(row, rows);
                    tile.last_lanes = gk_lanes_left(column, columns);
                    gk_transpose_square(shape, operands, finish, tile, 0);
                }
            }
        }
    }
    return 1;
}

#endif
