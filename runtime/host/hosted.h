// What code from libtcc, which has no vectors and no optimizer, sees of libgraphcc.
// Only the tcc engine's code has these definitions.
#ifndef GRAPHCC_RUNTIME_HOST_HOSTED_H
#define GRAPHCC_RUNTIME_HOST_HOSTED_H

#include "runtime/routine.h"

// A strip is an array of floats that holds one value for each of a few hundred points of a nest.
// A bool is 0 or 1 there, and a narrow number is its value.
enum { GK_STRIP_FLOATS = 512, GK_MAX_SEGMENTS = 128, GK_TABLE_ROWS = 64 };

// Which points those are: segments of neighbouring columns. Segment k starts at k * pitch in a
// strip.
typedef struct {
    int count, pitch;
    int size;     // count * pitch, which is whole vectors
    int is_dense; // the segments are rows 0, 1, 2... from column 0, with no padding
    struct {
        ptrdiff_t row, column;
        int length;
    } at[GK_MAX_SEGMENTS];
    ptrdiff_t offsets[GK_MAX_SEGMENTS]; // see gk_access
} gk_segments;

// Where points are in a tensor. With `has_offsets`, a segment's offset replaces row * row_stride.
typedef struct {
    ptrdiff_t row_stride, column_stride;
    int has_offsets;
} gk_access;

// What a routine does with its results, in this order. If `flush` is set, it collects them in
// strips for that to finish; otherwise it stores them. Addends may be null. Columns are adjacent.
typedef struct {
    float scale;
    const float *addends[2];
    ptrdiff_t addend_strides[2];
    float low, high;
    int limit_count; // of those two, how many apply
    int is_gated;    // x becomes x * sigmoid(x)
    float *output;
    ptrdiff_t output_stride;
    void (*flush)(const void *frame, gk_segments *segments, const float *results);
    int takes_sums; // of int32, in place of floats. Only the flush applies then.
} gk_epilogue;

// The native functions for one instruction set. A strip may be both an operand and the result.
typedef struct {
    // Makes the segments of a block that has at most `most_rows` rows and fits a strip.
    int (*block)(gk_segments *segments, ptrdiff_t rows, int most_rows, ptrdiff_t columns);
    // Returns `strip`, or `from` if that already is one.
    const float *(*load)(const gk_segments *segments, float *strip, const void *from, int dtype,
                         int format, const gk_access *access);
    // As gk_gather, from each segment's place.
    void (*gather)(const gk_segments *segments, float *strip, const void *from,
                   const float *offsets, ptrdiff_t last, int format, const gk_access *access);
    // Stores floats of any width, or int8 or uint8 as gk_store_quantized does.
    void (*store)(const gk_segments *segments, void *to, const float *strip, int format, int zero,
                  const gk_access *access);
    // Whether origin + each point's offset is at least 0.
    void (*test)(const gk_segments *segments, float *strip, ptrdiff_t origin,
                 const gk_access *access);
    // Those sums themselves.
    void (*ramp)(const gk_segments *segments, float *strip, ptrdiff_t origin,
                 const gk_access *access);
    void (*round)(float *strip, const float *values, int format, int size);
    // Gives all of each segment the value of its first point.
    void (*spread)(const gk_segments *segments, float *strip);
    void (*fill)(float *strip, float value, int size);
    void (*select)(float *strip, const float *condition, const float *then, const float *otherwise,
                   int size);
    // Combines the points of a single segment into `total`.
    float (*reduce)(const gk_segments *segments, int how, const float *strip, float total);
    // Gives an array of 8-byte elements the value of its first.
    void (*repeat)(void *array, int size);
    // By graphcc's numbers for primitives, where a cast is gk_zero_nan; and for methods' variants.
    void (*apply[GK_TABLE_ROWS])(void *strip, const void *a, const void *b, int size);
    void (*apply_scalar[GK_TABLE_ROWS])(float *strip, const float *a, float b, int size);
    void (*apply_wide[2][GK_TABLE_ROWS])(void *to, const void *a, const void *b,
                                         int size); // float64, int64
    // Strips of int32, for integers of `bytes` bytes. Without `b`, each point has `number`.
    void (*load_ints)(const gk_segments *segments, int32_t *strip, const void *from, int bytes,
                      int is_signed, const gk_access *access);
    void (*store_ints)(const gk_segments *segments, void *to, const int32_t *strip, int bytes,
                       const gk_access *access);
    void (*fill_ints)(int32_t *strip, int32_t value, int size);
    void (*truncate)(int32_t *strip, const float *values, int size);
    void (*apply_ints[GK_TABLE_ROWS])(int32_t *strip, const int32_t *a, const int32_t *b,
                                      int32_t number, int size);
    int (*methods[GK_TABLE_ROWS])(const gk_shape *shape, const gk_operands *operands,
                                  const gk_epilogue *epilogue);
} gk_library;

#endif
