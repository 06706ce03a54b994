// What the tuned routines are told. Each computes, for every row and column,
//     finish(the reduction over taps and depth of input * weights)
// The rows are the points of three window axes, in row-major order. Strides count elements.
#ifndef GRAPHCC_RUNTIME_SHAPE_H
#define GRAPHCC_RUNTIME_SHAPE_H

#include "narrow.h"

// Weights come in panels of this many columns, on every machine.
enum { GK_PANEL = 16 };

// A tap is skipped unless 0 <= first + step * output + dilation * tap < limit.
typedef struct {
    ptrdiff_t outputs, output_stride;          // in the input
    ptrdiff_t taps, tap_stride, weight_stride; // in the input, and in the weights
    ptrdiff_t first, step, dilation, limit;
} gk_axis;

typedef struct {
    gk_axis axes[3];
    ptrdiff_t columns, panel_stride;
    ptrdiff_t depth, depth_stride, weight_stride;
    ptrdiff_t block;      // how many tiles go through all the panels together
    ptrdiff_t prefetches; // whether the weights are too many to stay in cache
    ptrdiff_t tile;       // Winograd: the side of an output tile. Paired and VNNI: a block's tiles
} gk_shape;

// Takes the results for `lanes` columns of one row, while they are still in a register.
typedef void gk_finish(const void *frame, gk_vector result, ptrdiff_t row, ptrdiff_t column,
                       int lanes);

// An operand whose elements are not floats: each stands for itself less `zero`.
typedef struct {
    const void *data;
    int type, zero; // GK_FLOAT32 if the operand is not narrow
} gk_narrow;

// A routine does part `part` of `parts` of the work. No sum is ever split between parts.
typedef struct {
    const float *input;
    ptrdiff_t origin; // the offset of the first tap of the first row, which may be a skipped one
    const float *weights;
    const float *zeros; // `depth` of them, if taps may be skipped; otherwise null
    float *scratch;
    const void *frame; // for `finish`
    int part, parts;
    // Whether these are constants where the routine is compiled: the columns; all of the last axis.
    int has_fixed_columns, has_fixed_line;
    int is_costly; // `finish` needs many registers, so it runs in a loop of its own
    // Paired: the sum of squares to scale rows to, and see gk_column_corrections.
    const float *corrections;
    ptrdiff_t *prepared; // the block that an earlier part left in scratch, or -1. May be null.
    gk_narrow narrow_input, narrow_weights; // in place of `input` and `weights`
    int keeps_sums;                         // integer products: see GK_SUM_OFFSET
} gk_operands;

GK_INLINE gk_vector gk_operand_vector(const float *floats, gk_narrow narrow, ptrdiff_t offset,
                                      int lanes) {
    if (narrow.type == GK_FLOAT32)
        return gk_load(floats + offset, lanes);
    if (narrow.type == GK_FLOAT16)
        return gk_load_narrow((const uint16_t *)narrow.data + offset, GK_FLOAT16, lanes);
    return gk_load_narrow((const uint8_t *)narrow.data + offset,
                          narrow.type == GK_INT8 ? GK_INT8 : GK_UINT8, lanes) -
           (float)narrow.zero;
}

GK_INLINE gk_vector gk_input_vector(const gk_operands *operands, ptrdiff_t offset, int lanes) {
    return gk_operand_vector(operands->input, operands->narrow_input, offset, lanes);
}

GK_INLINE gk_vector gk_weight_vector(const gk_operands *operands, ptrdiff_t offset) {
    return gk_operand_vector(operands->weights, operands->narrow_weights, offset, GK_LANES);
}

GK_INLINE ptrdiff_t gk_weight_bytes(const gk_operands *operands) {
    int type = operands->narrow_weights.type;
    return type == GK_FLOAT32 ? 4 : type == GK_FLOAT16 ? 2 : 1;
}

// For prefetching, so it may be past the end.
GK_INLINE uintptr_t gk_weight_address(const gk_operands *operands, ptrdiff_t offset) {
    const void *first = operands->weights;
    if (operands->narrow_weights.type != GK_FLOAT32)
        first = operands->narrow_weights.data;
    return (uintptr_t)first + (size_t)(offset * gk_weight_bytes(operands));
}

// Where a part of `count` items begins. It ends where the next part begins.
GK_FUNCTION ptrdiff_t gk_share(ptrdiff_t count, int part, int parts) {
    return count / parts * part + count % parts * part / parts;
}

// Whether a block has yet to be put in scratch, which the caller then does.
GK_INLINE int gk_must_prepare(const gk_operands *operands, ptrdiff_t block) {
    if (!operands->prepared)
        return 1;
    ptrdiff_t before = *operands->prepared;
    *operands->prepared = block;
    return before != block;
}

GK_INLINE int gk_is_inside(const gk_axis *axis, ptrdiff_t output, ptrdiff_t tap) {
    return (size_t)(axis->first + axis->step * output + axis->dilation * tap) < (size_t)axis->limit;
}

GK_INLINE ptrdiff_t gk_row_count(const gk_shape *shape) {
    return shape->axes[0].outputs * shape->axes[1].outputs * shape->axes[2].outputs;
}

enum { GK_MOST_RESULTS = 24 };

// Finishes `rows` rows of `vectors` vectors.
GK_INLINE void gk_finish_block(const gk_operands *operands, gk_finish *finish,
                               const gk_vector *results, ptrdiff_t row, int rows, ptrdiff_t column,
                               int vectors, int last_lanes) {
    gk_vector waiting[GK_MOST_RESULTS];
    GK_UNROLL
    for (int r = 0; r < rows; r++) {
        GK_UNROLL
        for (int v = 0; v < vectors; v++) {
            if (operands->is_costly)
                waiting[r * vectors + v] = results[r * vectors + v];
            else
                finish(operands->frame, results[r * vectors + v], row + r,
                       column + (ptrdiff_t)v * GK_LANES, v + 1 < vectors ? GK_LANES : last_lanes);
        }
    }
    int count = operands->is_costly ? rows * vectors : 0;
    GK_ROLLED
    for (int k = 0; k < count; k++) {
        int r = (int)((unsigned)k / (unsigned)vectors), v = k - r * vectors;
        finish(operands->frame, waiting[k], row + r, column + (ptrdiff_t)v * GK_LANES,
               v + 1 < vectors ? GK_LANES : last_lanes);
    }
}

// A row's place on each window axis, or a tap's.
typedef struct {
    ptrdiff_t z, y, x;
} gk_point;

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
