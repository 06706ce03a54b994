// Depthwise convolution and pooling. The columns are channels, contiguous in the input. A strip of
// neighbouring outputs is computed together, so that they share the values that they load.
#ifndef GRAPHCC_RUNTIME_WINDOW_H
#define GRAPHCC_RUNTIME_WINDOW_H

#include "shape.h"

enum { GK_STRIP = 8, GK_CHANNEL_VECTORS = 8 };

typedef struct {
    int how, has_weights;
    gk_point at;
    ptrdiff_t row, column;
    int outputs, lanes;
    int is_border; // some taps on the last axis may be skipped
} gk_strip;

// Adds the taps along the last axis.
GK_INLINE void gk_strip_line(const gk_shape *shape, const gk_operands *operands, gk_strip strip,
                             gk_point tap, gk_vector *totals) {
    const gk_axis *last = &shape->axes[2];
    ptrdiff_t origin = operands->origin + gk_row_offset(shape, strip.at) + strip.column;
    GK_UNROLL
    for (tap.x = 0; tap.x < last->taps; tap.x++) {
        gk_vector weight = gk_splat(1);
        if (strip.has_weights)
            weight = gk_weight_vector(operands, gk_column_weights(shape, strip.column) +
                                                    gk_tap_weights(shape, tap));
        GK_UNROLL
        for (int k = 0; k < strip.outputs; k++) {
            if (strip.is_border && !gk_is_inside(last, strip.at.x + k, tap.x))
                continue;
            ptrdiff_t offset = origin + k * last->output_stride + gk_tap_offset(shape, tap);
            gk_vector value = gk_input_vector(operands, offset, strip.lanes);
            totals[k] =
                gk_combine(strip.how, totals[k], strip.has_weights ? value * weight : value);
        }
    }
}

GK_INLINE void gk_strip_vector(const gk_shape *shape, const gk_operands *operands,
                               gk_finish *finish, gk_strip strip) {
    gk_vector totals[GK_STRIP];
    gk_point tap = {0, 0, 0};
    GK_UNROLL
    for (int k = 0; k < strip.outputs; k++)
        totals[k] = gk_identity(strip.how);
    for (tap.z = 0; tap.z < shape->axes[0].taps; tap.z++)
        for (tap.y = 0; tap.y < shape->axes[1].taps; tap.y++)
            if (gk_is_inside(&shape->axes[0], strip.at.z, tap.z) &&
                gk_is_inside(&shape->axes[1], strip.at.y, tap.y))
                gk_strip_line(shape, operands, strip, tap, totals);
    gk_finish_block(operands, finish, totals, strip.row + strip.at.x, strip.outputs, strip.column,
                    1, strip.lanes);
}

// Runs `outputs` outputs from `x` for every channel.
GK_INLINE void gk_run_strip(const gk_shape *shape, const gk_operands *operands, gk_finish *finish,
                            gk_strip strip, ptrdiff_t x, int outputs, int is_border) {
    strip.at.x = x;
    strip.outputs = outputs;
    strip.is_border = is_border;
    strip.lanes = GK_LANES;
    for (strip.column = 0; strip.column + GK_LANES <= shape->columns; strip.column += GK_LANES)
        gk_strip_vector(shape, operands, finish, strip);
    strip.lanes = (int)(shape->columns % GK_LANES);
    if (strip.lanes)
        gk_strip_vector(shape, operands, finish, strip);
}

GK_INLINE int gk_is_interior(const gk_axis *axis, ptrdiff_t first, ptrdiff_t last) {
    return gk_is_inside(axis, first, 0) && gk_is_inside(axis, first, axis->taps - 1) &&
           gk_is_inside(axis, last, 0) && gk_is_inside(axis, last, axis->taps - 1);
}

// With a fixed shape, the tests in the first and last strips are settled at compile time.
GK_INLINE void gk_window_line(const gk_shape *shape, const gk_operands *operands, gk_finish *finish,
                              gk_strip strip) {
    const gk_axis *axis = &shape->axes[2];
    int width = axis->outputs % 7 == 0 ? 7 : GK_STRIP;
    ptrdiff_t x = 0, last = (axis->outputs - 1) / width * width;
    if (last > 0 && !gk_is_interior(axis, 0, width - 1)) {
        gk_run_strip(shape, operands, finish, strip, 0, width, 1);
        x = width;
    }
    int is_border = !gk_is_interior(axis, x, last - 1);
    for (; x < last; x += width)
        gk_run_strip(shape, operands, finish, strip, x, width, is_border);
    gk_run_strip(shape, operands, finish, strip, last, (int)(axis->outputs - last), 1);
}

// The taps of one output that are not skipped, which are consecutive.
typedef struct {
    ptrdiff_t begin, end;
} gk_taps;

GK_INLINE gk_taps gk_taps_inside(const gk_axis *axis, ptrdiff_t output) {
    gk_taps taps = {0, axis->taps};
    while (taps.begin < taps.end && !gk_is_inside(axis, output, taps.begin))
        taps.begin++;
    while (taps.begin < taps.end && !gk_is_inside(axis, output, taps.end - 1))
        taps.end--;
    return taps;
}

// Runs one output for `vectors` vectors of channels, given its taps on each axis.
GK_INLINE void gk_run_channels(const gk_shape *shape, const gk_operands *operands,
                               gk_finish *finish, gk_strip strip, const gk_taps *taps,
                               int vectors) {
    ptrdiff_t origin = operands->origin + gk_row_offset(shape, strip.at) + strip.column;
    gk_vector totals[GK_CHANNEL_VECTORS];
    gk_point tap;
    GK_UNROLL
    for (int v = 0; v < vectors; v++)
        totals[v] = gk_identity(strip.how);
    for (tap.z = taps[0].begin; tap.z < taps[0].end; tap.z++) {
        for (tap.y = taps[1].begin; tap.y < taps[1].end; tap.y++) {
            for (tap.x = taps[2].begin; tap.x < taps[2].end; tap.x++) {
                ptrdiff_t input = origin + gk_tap_offset(shape, tap);
                ptrdiff_t weights =
                    gk_column_weights(shape, strip.column) + gk_tap_weights(shape, tap);
                GK_UNROLL
                for (ptrdiff_t v = 0; v < vectors; v++) {
                    gk_vector value = gk_input_vector(operands, input + v * GK_LANES, strip.lanes);
                    if (strip.has_weights)
                        value *= gk_weight_vector(operands,
                                                  weights + gk_column_weights(shape, v * GK_LANES));
                    totals[v] = gk_combine(strip.how, totals[v], value);
                }
            }
        }
    }
    gk_finish_block(operands, finish, totals, strip.row + strip.at.x, 1, strip.column, vectors,
                    strip.lanes);
}

// Runs one output for the channels from strip.column up to `end`.
GK_INLINE void gk_run_output(const gk_shape *shape, const gk_operands *operands, gk_finish *finish,
                             gk_strip strip, const gk_taps *taps, ptrdiff_t end) {
    strip.lanes = GK_LANES;
    GK_UNROLL
    for (int level = 0; level < 4; level++) {
        int vectors = GK_CHANNEL_VECTORS >> level;
        ptrdiff_t span = (ptrdiff_t)vectors * GK_LANES;
        for (; strip.column + span <= end; strip.column += span)
            gk_run_channels(shape, operands, finish, strip, taps, vectors);
    }
    strip.lanes = (int)(end - strip.column);
    if (strip.lanes)
        gk_run_channels(shape, operands, finish, strip, taps, 1);
}

// When the shape is known only at run time, strips would test every tap of every output. So the
// work that goes together is that of neighbouring channels, which have the same taps. They go in
// blocks whose weights and inputs stay in the first cache along the line.
GK_INLINE void gk_any_window_line(const gk_shape *shape, const gk_operands *operands,
                                  gk_finish *finish, gk_strip strip) {
    const ptrdiff_t span = (ptrdiff_t)GK_CHANNEL_VECTORS * GK_LANES;
    ptrdiff_t count = shape->axes[0].taps * shape->axes[1].taps * shape->axes[2].taps;
    ptrdiff_t block = gk_most(2048 / gk_most(count * span, 1), 1) * span;
    gk_taps taps[3] = {gk_taps_inside(&shape->axes[0], strip.at.z),
                       gk_taps_inside(&shape->axes[1], strip.at.y),
                       {0, 0}};
    for (strip.column = 0; strip.column < shape->columns; strip.column += block) {
        ptrdiff_t end = gk_least(strip.column + block, shape->columns);
        for (strip.at.x = 0; strip.at.x < shape->axes[2].outputs; strip.at.x++) {
            taps[2] = gk_taps_inside(&shape->axes[2], strip.at.x);
            gk_run_output(shape, operands, finish, strip, taps, end);
        }
    }
}

GK_INLINE void gk_window(const gk_shape *shape, const gk_operands *operands, gk_finish *finish,
                         int how, int has_weights) {
    ptrdiff_t width = shape->axes[2].outputs,
              lines = shape->axes[0].outputs * shape->axes[1].outputs;
    ptrdiff_t end = width > 0 ? gk_share(lines, operands->part + 1, operands->parts) : 0;
    for (ptrdiff_t line = gk_share(lines, operands->part, operands->parts); line < end; line++) {
        gk_strip strip = {how, has_weights, gk_locate(shape, line * width), line * width, 0, 0, 0,
                          0};
        if (operands->has_fixed_line)
            gk_window_line(shape, operands, finish, strip);
        else
            gk_any_window_line(shape, operands, finish, strip);
    }
}

GK_INLINE void gk_depthwise(const gk_shape *shape, const gk_operands *operands, gk_finish *finish) {
    gk_window(shape, operands, finish, GK_SUM, 1);
}

GK_INLINE void gk_pool_sum(const gk_shape *shape, const gk_operands *operands, gk_finish *finish) {
    gk_window(shape, operands, finish, GK_SUM, 0);
}

GK_INLINE void gk_pool_max(const gk_shape *shape, const gk_operands *operands, gk_finish *finish) {
    gk_window(shape, operands, finish, GK_MAX, 0);
}

GK_INLINE void gk_pool_min(const gk_shape *shape, const gk_operands *operands, gk_finish *finish) {
    gk_window(shape, operands, finish, GK_MIN, 0);
}

#endif
