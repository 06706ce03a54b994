// What the tuned routines are told. Each computes, for every row and column,
//     finish(the reduction over taps and depth of input * weights)
// The rows are the points of three window axes, in row-major order. Strides count elements.
#ifndef GRAPHCC_RUNTIME_SHAPE_H
#define GRAPHCC_RUNTIME_SHAPE_H

#include "runtime/simd/vector.h"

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
    ptrdiff_t depth, depth_stride,
        weight_stride;    // a window has no depth: the stride is its columns'
    ptrdiff_t block;      // how many register tiles, or patches, go through all swaths together
    ptrdiff_t prefetches; // whether the weights are too many to stay in cache
    ptrdiff_t side;       // Winograd: of a patch of outputs
    ptrdiff_t own_block;  // as `block`, for a method that only some CPUs run
    ptrdiff_t widened; // paired: the most columns of narrow weights that are in scratch as floats
    ptrdiff_t bits, span, rounds_rows; // of weights in blocks: see src/target/blocks.h
    // For microcontrollers, `block` is the rows that go together, `bits` those of an input's level,
    // and `span` the levels that are put in scratch: a gathered row, or a tap in the padding.
} gk_shape;

GK_INLINE ptrdiff_t gk_divide_up(ptrdiff_t count, ptrdiff_t size) {
    return (count + size - 1) / size;
}

GK_INLINE ptrdiff_t gk_row_count(const gk_shape *shape) {
    return shape->axes[0].outputs * shape->axes[1].outputs * shape->axes[2].outputs;
}

// How many products each result sums.
GK_INLINE ptrdiff_t gk_term_count(const gk_shape *shape) {
    return shape->depth * shape->axes[0].taps * shape->axes[1].taps * shape->axes[2].taps;
}

#endif
