// The contract of a routine's methods, and the driver that they share. A method is
//     GK_INLINE int gk_NAME(const gk_shape *, const gk_operands *, gk_finish *)
// It returns 0, having done nothing, if it does not suit the CPU or the shape: the next one then
// runs.
#ifndef GRAPHCC_RUNTIME_ROUTINE_H
#define GRAPHCC_RUNTIME_ROUTINE_H

#include "runtime/formats.h"
#include "runtime/products/scratch.h"

// Takes the results for `lanes` columns of one row, while they are still in a register.
typedef void gk_finish(const void *frame, gk_vector result, ptrdiff_t row, ptrdiff_t column,
                       int lanes);

// Takes sums of int32 or float64 instead, where floats would not hold them.
typedef void gk_exact_finish(const void *frame, const void *results, ptrdiff_t row,
                             ptrdiff_t column, int lanes);

// An operand whose elements are not floats: each stands for itself less `zero`.
typedef struct {
    const void *data;
    int format, zero; // GK_FLOAT32 if the operand is not narrow
} gk_narrow;

// A method does part `part` of `parts` of the work. No sum is ever split between parts.
typedef struct {
    const float *input;
    ptrdiff_t origin; // the offset of the first tap of the first row, which may be a skipped one
    const float *weights;
    const float *zeros; // `depth` of them, if taps may be skipped; otherwise null
    float *scratch;
    const void *frame; // for `finish`
    int part, parts;
    // Whether these are constants where the routine is compiled. The line is all of the last axis.
    int has_fixed_rows, has_fixed_columns, has_fixed_line;
    int is_costly; // `finish` needs many registers, so it runs in a loop of its own
    // Paired: the sum of squares to scale rows to, and see gk_column_corrections.
    const float *corrections;
    ptrdiff_t *prepared; // the block that an earlier part left in scratch, or -1. May be null.
    gk_narrow narrow_input, narrow_weights; // in place of `input` and `weights`
    gk_narrow block_scales, block_zeros;    // without data, every block has the latter's `zero`
    gk_exact_finish *exact_finish;          // in place of `finish`, unless it is null
    const void *exact_frame;
} gk_operands;

GK_INLINE void *gk_room(const gk_operands *operands, gk_scratch scratch, int room) {
    return (char *)operands->scratch + scratch.at[room];
}

GK_INLINE gk_vector gk_operand_vector(const float *floats, gk_narrow narrow, ptrdiff_t offset,
                                      int lanes) {
    if (narrow.format == GK_FLOAT32)
        return gk_load(floats + offset, lanes);
    ptrdiff_t bytes = gk_format_bytes(narrow.format);
    gk_vector v = gk_load_narrow((const char *)narrow.data + offset * bytes, narrow.format, lanes);
    return bytes == 1 ? v - (float)narrow.zero : v;
}

GK_INLINE gk_vector gk_input_vector(const gk_operands *operands, ptrdiff_t offset, int lanes) {
    return gk_operand_vector(operands->input, operands->narrow_input, offset, lanes);
}

GK_INLINE gk_vector gk_weight_vector(const gk_operands *operands, ptrdiff_t offset) {
    return gk_operand_vector(operands->weights, operands->narrow_weights, offset, GK_LANES);
}

GK_INLINE ptrdiff_t gk_weight_bytes(const gk_operands *operands) {
    return gk_format_bytes(operands->narrow_weights.format);
}

// For prefetching, so it may be past the end.
GK_INLINE uintptr_t gk_weight_address(const gk_operands *operands, ptrdiff_t offset) {
    const void *first = operands->weights;
    if (operands->narrow_weights.format != GK_FLOAT32)
        first = operands->narrow_weights.data;
    return (uintptr_t)first + (size_t)(offset * gk_weight_bytes(operands));
}

// Where a part of `count` items begins. It ends where the next part begins.
GK_FUNCTION ptrdiff_t gk_share(ptrdiff_t count, int part, int parts) {
    return count / parts * part + count % parts * part / parts;
}

// The driver. The work is blocks of rows times swaths of columns, and a part takes its share of
// those in order:  for (gk_work work = gk_deal(...); gk_next_block(&work);)
typedef struct {
    ptrdiff_t block, begin, end; // the block, and the part's columns in it
    ptrdiff_t next, last, swaths, swath, columns;
} gk_work;

GK_INLINE gk_work gk_deal(const gk_operands *operands, ptrdiff_t blocks, ptrdiff_t columns,
                          ptrdiff_t swath) {
    ptrdiff_t swaths = gk_divide_up(columns, swath);
    ptrdiff_t next = gk_share(blocks * swaths, operands->part, operands->parts);
    ptrdiff_t last = gk_share(blocks * swaths, operands->part + 1, operands->parts);
    return (gk_work){(swaths ? next / swaths : 0) - 1, 0, 0, next, last, swaths, swath, columns};
}

GK_INLINE int gk_next_block(gk_work *work) {
    if (work->next >= work->last)
        return 0;
    ptrdiff_t first = ++work->block * work->swaths;
    work->begin = (work->next - first) * work->swath;
    work->next = gk_least(first + work->swaths, work->last);
    work->end = gk_least((work->next - first) * work->swath, work->columns);
    return 1;
}

// Whether a block has yet to be put in scratch, which the caller then does.
GK_INLINE int gk_must_prepare(const gk_operands *operands, ptrdiff_t block) {
    if (!operands->prepared)
        return 1;
    ptrdiff_t before = *operands->prepared;
    *operands->prepared = block;
    return before != block;
}

// The results that stay in registers. The counts of rows and vectors must be constants for that.
typedef struct {
    ptrdiff_t row, column;
    int rows, vectors;
    int form;        // of the rows in the scratch, where a method has several
    int last_lanes;  // of the last vector
    int is_short;    // the last row only repeats the one before, and is not finished
    ptrdiff_t place; // of the first row: in the scratch, or else in its line
    ptrdiff_t line;
    ptrdiff_t end;          // the row after those in the scratch
    const gk_sums *surplus; // integer products: what the sums of each vector are too large by
    // The weights to prefetch, which move on by `advance` bytes for each step.
    uintptr_t ahead;
    size_t advance;
} gk_tile;

// A micro-kernel computes a tile and finishes it:
//     void kernel(const gk_shape *, const gk_operands *, gk_finish *, gk_tile)
// What runs one is a macro, for a function with those parameters: below -O2, gcc cannot inline a
// finish into a kernel that is itself an argument.

// Covers the tile's `vectors` vectors of columns, or what there is of them.
#define GK_RUN_SWATH(kernel)                                                              \
    const ptrdiff_t ragged = shape->columns % ((ptrdiff_t)tile.vectors * GK_LANES);       \
    if (!ragged || (size_t)tile.column < (size_t)(shape->columns - ragged)) {             \
        tile.last_lanes = GK_LANES;                                                       \
        kernel(shape, operands, finish, tile);                                            \
        return;                                                                           \
    }                                                                                     \
    tile.vectors = operands->has_fixed_columns ? (int)gk_divide_up(ragged, GK_LANES) : 1; \
    do {                                                                                  \
        tile.last_lanes = operands->has_fixed_columns                                     \
                              ? (int)((ragged - 1) % GK_LANES + 1)                        \
                              : gk_lanes_left(tile.column, shape->columns);               \
        kernel(shape, operands, finish, tile);                                            \
        tile.column += GK_LANES;                                                          \
    } while (!operands->has_fixed_columns && tile.column < shape->columns)

enum { GK_MOST_RESULTS = 24 };

GK_INLINE int gk_tile_lanes(gk_tile tile, int vector) {
    return vector + 1 < tile.vectors ? GK_LANES : tile.last_lanes;
}

// `results` has the vectors of each row in turn.
GK_INLINE void gk_finish_tile(const gk_operands *operands, gk_finish *finish, gk_tile tile,
                              const gk_vector *results) {
    gk_vector waiting[GK_MOST_RESULTS];
    GK_UNROLL
    for (int r = 0; r < tile.rows; r++) {
        GK_UNROLL
        for (int v = 0; v < tile.vectors; v++) {
            if (operands->is_costly)
                waiting[r * tile.vectors + v] = results[r * tile.vectors + v];
            else if (r + 1 < tile.rows || !tile.is_short)
                finish(operands->frame, results[r * tile.vectors + v], tile.row + r,
                       tile.column + (ptrdiff_t)v * GK_LANES, gk_tile_lanes(tile, v));
        }
    }
    int count = operands->is_costly ? (tile.rows - tile.is_short) * tile.vectors : 0;
    GK_ROLLED
    for (int k = 0; k < count; k++) {
        int r = (int)((unsigned)k / (unsigned)tile.vectors), v = k - r * tile.vectors;
        finish(operands->frame, waiting[k], tile.row + r, tile.column + (ptrdiff_t)v * GK_LANES,
               gk_tile_lanes(tile, v));
    }
}

// A row's place on each window axis, or a tap's.
typedef struct {
    ptrdiff_t z, y, x;
} gk_point;

GK_INLINE int gk_is_inside(const gk_axis *axis, ptrdiff_t output, ptrdiff_t tap) {
    return (size_t)(axis->first + axis->step * output + axis->dilation * tap) < (size_t)axis->limit;
}

GK_INLINE int gk_has_tap(const gk_shape *shape, gk_point row, gk_point tap) {
    return gk_is_inside(&shape->axes[0], row.z, tap.z) &
           gk_is_inside(&shape->axes[1], row.y, tap.y) &
           gk_is_inside(&shape->axes[2], row.x, tap.x);
}

GK_INLINE gk_point gk_locate(const gk_shape *shape, ptrdiff_t row) {
    size_t height = (size_t)shape->axes[1].outputs, width = (size_t)shape->axes[2].outputs;
    size_t line = shape->axes[0].outputs * shape->axes[1].outputs > 1 ? (size_t)row / width : 0;
    size_t plane = shape->axes[0].outputs > 1 ? line / height : 0;
    gk_point point = {(ptrdiff_t)plane, (ptrdiff_t)(line - plane * height),
                      row - (ptrdiff_t)(line * width)};
    return point;
}

GK_INLINE ptrdiff_t gk_row_offset(const gk_shape *shape, gk_point row) {
    return row.z * shape->axes[0].output_stride + row.y * shape->axes[1].output_stride +
           row.x * shape->axes[2].output_stride;
}

GK_INLINE ptrdiff_t gk_tap_offset(const gk_shape *shape, gk_point tap) {
    return tap.z * shape->axes[0].tap_stride + tap.y * shape->axes[1].tap_stride +
           tap.x * shape->axes[2].tap_stride;
}

GK_INLINE ptrdiff_t gk_tap_weights(const gk_shape *shape, gk_point tap) {
    return tap.z * shape->axes[0].weight_stride + tap.y * shape->axes[1].weight_stride +
           tap.x * shape->axes[2].weight_stride;
}

// The offset of a column's weights.
GK_INLINE ptrdiff_t gk_column_weights(const gk_shape *shape, ptrdiff_t column) {
    return (ptrdiff_t)((size_t)column / GK_PANEL) * shape->panel_stride +
           (ptrdiff_t)((size_t)column % GK_PANEL);
}

#endif
