// Convolution by small groups, pooling and stencils. The columns are channels, or the points of an
// image's rows, which may be two apart in the input. A train of neighbouring outputs is computed
// together, so that they share the values that they load.
#ifndef GRAPHCC_RUNTIME_WINDOWS_WINDOW_H
#define GRAPHCC_RUNTIME_WINDOWS_WINDOW_H

#include "runtime/routine.h"

enum { GK_TRAIN = 8, GK_CHANNEL_VECTORS = 8 };

// Whether there are weights, and whether they differ from column to column. By group, each column
// sums over the `depth` channels of its group, which is a power of two.
enum { GK_UNWEIGHTED, GK_SAME_FOR_ALL, GK_BY_COLUMN, GK_BY_GROUP };

typedef struct {
    int how, weighting;
    gk_point at;
    ptrdiff_t row, column;
    int outputs, lanes, channel; // the last, in its group
    int is_border;               // some taps on the last axis may be skipped
    int is_open;                 // the shape is known only at run time
} gk_train;

GK_INLINE gk_tile gk_train_tile(gk_train train, int rows, int vectors) {
    return (gk_tile){.row = train.row + train.at.x,
                     .column = train.column,
                     .rows = rows,
                     .vectors = vectors,
                     .last_lanes = train.lanes};
}

// A last vector that is not full reads from so many columns earlier instead, and then drops them.
GK_INLINE int gk_overlap_of(const gk_shape *shape, gk_train train) {
    return train.weighting < GK_BY_COLUMN && shape->columns >= GK_LANES ? GK_LANES - train.lanes
                                                                        : 0;
}

GK_INLINE gk_vector gk_drop_overlap(const gk_shape *shape, gk_train train, gk_vector total) {
    int overlap = gk_overlap_of(shape, train);
    return overlap ? gk_shuffle(total, gk_splat(0), gk_lane_numbers() + overlap) : total;
}

// `offset` is that of column 0.
GK_INLINE gk_vector gk_window_input(const gk_shape *shape, const gk_operands *operands,
                                    gk_train train, ptrdiff_t offset, ptrdiff_t column) {
    column -= gk_overlap_of(shape, train);
    train.lanes += gk_overlap_of(shape, train);
    if (train.weighting == GK_BY_GROUP && shape->depth >= GK_LANES)
        return gk_splat(operands->input[offset + (column & -shape->depth) + train.channel]);
    if (train.weighting == GK_BY_GROUP) {
        gk_vector channels = gk_load(operands->input + offset + column, train.lanes);
        return gk_shuffle(channels, channels,
                          (gk_lane_numbers() & (int)-shape->depth) + train.channel);
    }
    if (train.weighting != GK_BY_COLUMN && operands->narrow_input.format == GK_FLOAT32 &&
        shape->depth_stride != 1)
        return gk_load_strided(operands->input + offset + column * 2, 2, train.lanes);
    return gk_input_vector(operands, offset + column, train.lanes);
}

GK_INLINE gk_vector gk_window_weights(const gk_shape *shape, const gk_operands *operands,
                                      gk_train train, gk_point tap, ptrdiff_t column) {
    ptrdiff_t offset = gk_tap_weights(shape, tap) + train.channel * shape->weight_stride;
    return train.weighting >= GK_BY_COLUMN
               ? gk_weight_vector(operands, offset + column)
               : gk_splat(train.weighting ? operands->weights[offset] : 1);
}

GK_INLINE int gk_group_size(const gk_shape *shape, gk_train train) {
    return train.weighting == GK_BY_GROUP ? (int)shape->depth : 1;
}

GK_INLINE void gk_train_tap(const gk_shape *shape, const gk_operands *operands, gk_train train,
                            gk_point tap, gk_vector *totals) {
    const gk_axis *last = &shape->axes[2];
    ptrdiff_t origin =
        operands->origin + gk_row_offset(shape, train.at) + gk_tap_offset(shape, tap);
    gk_vector weight =
        gk_window_weights(shape, operands, train, tap, gk_column_weights(shape, train.column));
    GK_UNROLL
    for (int k = 0; k < train.outputs; k++) {
        if (train.is_border && !gk_is_inside(last, train.at.x + k, tap.x))
            continue;
        gk_vector value =
            gk_window_input(shape, operands, train, origin + k * last->output_stride, train.column);
        totals[k] = gk_combine(train.how, totals[k], train.weighting ? value * weight : value);
    }
}

// Adds the taps along the last axis.
GK_INLINE void gk_train_line(const gk_shape *shape, const gk_operands *operands, gk_train train,
                             gk_point tap, gk_vector *totals) {
    if (train.is_open) {
        GK_ROLLED
        for (tap.x = 0; tap.x < shape->axes[2].taps; tap.x++)
            gk_train_tap(shape, operands, train, tap, totals);
        return;
    }
    GK_UNROLL
    for (tap.x = 0; tap.x < shape->axes[2].taps; tap.x++)
        gk_train_tap(shape, operands, train, tap, totals);
}

GK_INLINE void gk_train_vector(const gk_shape *shape, const gk_operands *operands,
                               gk_finish *finish, gk_train train) {
    gk_vector totals[GK_TRAIN];
    gk_point tap = {0, 0, 0};
    GK_UNROLL
    for (int k = 0; k < train.outputs; k++)
        totals[k] = gk_identity(train.how);
    for (tap.z = 0; tap.z < shape->axes[0].taps; tap.z++)
        for (tap.y = 0; tap.y < shape->axes[1].taps; tap.y++)
            if (gk_is_inside(&shape->axes[0], train.at.z, tap.z) &&
                gk_is_inside(&shape->axes[1], train.at.y, tap.y)) {
                GK_UNROLL
                for (train.channel = 0; train.channel < gk_group_size(shape, train);
                     train.channel++)
                    gk_train_line(shape, operands, train, tap, totals);
            }
    GK_UNROLL
    for (int k = 0; k < train.outputs; k++)
        totals[k] = gk_drop_overlap(shape, train, totals[k]);
    gk_finish_tile(operands, finish, gk_train_tile(train, train.outputs, 1), totals);
}

// Runs `outputs` outputs from `x` for every channel.
GK_INLINE void gk_run_train(const gk_shape *shape, const gk_operands *operands, gk_finish *finish,
                            gk_train train, ptrdiff_t x, int outputs, int is_border) {
    train.at.x = x;
    train.outputs = outputs;
    train.is_border = is_border;
    train.lanes = GK_LANES;
    for (train.column = 0; train.column + GK_LANES <= shape->columns; train.column += GK_LANES)
        gk_train_vector(shape, operands, finish, train);
    train.lanes = (int)(shape->columns % GK_LANES);
    if (train.lanes)
        gk_train_vector(shape, operands, finish, train);
}

GK_INLINE int gk_is_interior(const gk_axis *axis, ptrdiff_t first, ptrdiff_t last) {
    return gk_is_inside(axis, first, 0) && gk_is_inside(axis, first, axis->taps - 1) &&
           gk_is_inside(axis, last, 0) && gk_is_inside(axis, last, axis->taps - 1);
}

// With a fixed shape, the tests in the first and last trains are settled at compile time.
GK_INLINE void gk_window_line(const gk_shape *shape, const gk_operands *operands, gk_finish *finish,
                              gk_train train) {
    const gk_axis *axis = &shape->axes[2];
    int width = axis->outputs % 7 == 0 ? 7 : GK_TRAIN;
    ptrdiff_t x = 0, last = (axis->outputs - 1) / width * width;
    if (last > 0 && !gk_is_interior(axis, 0, width - 1)) {
        gk_run_train(shape, operands, finish, train, 0, width, 1);
        x = width;
    }
    int is_border = !gk_is_interior(axis, x, last - 1);
    for (; x < last; x += width)
        gk_run_train(shape, operands, finish, train, x, width, is_border);
    gk_run_train(shape, operands, finish, train, last, (int)(axis->outputs - last), 1);
}

// With run-time sizes a train still shares its weights, and comes in a few lengths.
GK_INLINE void gk_open_window_line(const gk_shape *shape, const gk_operands *operands,
                                   gk_finish *finish, gk_train train) {
    const gk_axis *axis = &shape->axes[2];
    ptrdiff_t x = 0;
    train.is_open = 1;
    for (; x + 7 <= axis->outputs; x += 7)
        if (gk_is_interior(axis, x, x + 6))
            gk_run_train(shape, operands, finish, train, x, 7, 0);
        else
            gk_run_train(shape, operands, finish, train, x, 7, 1);
    for (; x + 3 <= axis->outputs; x += 3)
        gk_run_train(shape, operands, finish, train, x, 3, 1);
    for (; x < axis->outputs; x++)
        gk_run_train(shape, operands, finish, train, x, 1, 1);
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
                               gk_finish *finish, gk_train train, const gk_taps *taps,
                               int vectors) {
    ptrdiff_t origin = operands->origin + gk_row_offset(shape, train.at);
    gk_vector totals[GK_CHANNEL_VECTORS];
    gk_point tap;
    GK_UNROLL
    for (int v = 0; v < vectors; v++)
        totals[v] = gk_identity(train.how);
    for (tap.z = taps[0].begin; tap.z < taps[0].end; tap.z++) {
        for (tap.y = taps[1].begin; tap.y < taps[1].end; tap.y++) {
            for (tap.x = taps[2].begin; tap.x < taps[2].end; tap.x++)
                for (train.channel = 0; train.channel < gk_group_size(shape, train);
                     train.channel++) {
                    ptrdiff_t input = origin + gk_tap_offset(shape, tap);
                    GK_UNROLL
                    for (ptrdiff_t v = 0; v < vectors; v++) {
                        gk_vector value = gk_window_input(shape, operands, train, input,
                                                          train.column + v * GK_LANES);
                        if (train.weighting)
                            value *= gk_window_weights(shape, operands, train, tap,
                                                       gk_column_weights(shape, train.column) +
                                                           gk_column_weights(shape, v * GK_LANES));
                        totals[v] = gk_combine(train.how, totals[v], value);
                    }
                }
        }
    }
    totals[0] = gk_drop_overlap(shape, train, totals[0]);
    gk_finish_tile(operands, finish, gk_train_tile(train, 1, vectors), totals);
}

// Runs one output for the channels from train.column up to `end`.
GK_INLINE void gk_run_output(const gk_shape *shape, const gk_operands *operands, gk_finish *finish,
                             gk_train train, const gk_taps *taps, ptrdiff_t end) {
    train.lanes = GK_LANES;
    GK_UNROLL
    for (int level = 0; level < 4; level++) {
        int vectors = GK_CHANNEL_VECTORS >> level;
        ptrdiff_t span = (ptrdiff_t)vectors * GK_LANES;
        for (; train.column + span <= end; train.column += span)
            gk_run_channels(shape, operands, finish, train, taps, vectors);
    }
    train.lanes = (int)(end - train.column);
    if (train.lanes)
        gk_run_channels(shape, operands, finish, train, taps, 1);
}

// When the shape is known only at run time, trains would test every tap of every output. So the
// work that goes together is that of neighbouring channels, which have the same taps. They go in
// blocks whose weights and inputs stay in the first cache along the line.
GK_INLINE void gk_any_window_line(const gk_shape *shape, const gk_operands *operands,
                                  gk_finish *finish, gk_train train) {
    const ptrdiff_t span = (ptrdiff_t)GK_CHANNEL_VECTORS * GK_LANES;
    ptrdiff_t count = shape->axes[0].taps * shape->axes[1].taps * shape->axes[2].taps;
    ptrdiff_t block = gk_most(2048 / gk_most(count * span, 1), 1) * span;
    gk_taps taps[3] = {gk_taps_inside(&shape->axes[0], train.at.z),
                       gk_taps_inside(&shape->axes[1], train.at.y),
                       {0, 0}};
    for (train.column = 0; train.column < shape->columns; train.column += block) {
        ptrdiff_t end = gk_least(train.column + block, shape->columns);
        for (train.at.x = 0; train.at.x < shape->axes[2].outputs; train.at.x++) {
            taps[2] = gk_taps_inside(&shape->axes[2], train.at.x);
            gk_run_output(shape, operands, finish, train, taps, end);
        }
    }
}

// Trains pay where neighbours share their inputs, or the columns are too few to hide latency.
GK_INLINE int gk_suits_trains(const gk_shape *shape) {
    const gk_axis *axis = &shape->axes[2];
    return shape->columns < (ptrdiff_t)4 * GK_LANES ||
           (axis->outputs >= 4 && axis->output_stride < axis->taps * axis->tap_stride);
}

GK_INLINE int gk_window(const gk_shape *shape, const gk_operands *operands, gk_finish *finish,
                        int how, int weighting) {
    ptrdiff_t width = shape->axes[2].outputs,
              lines = shape->axes[0].outputs * shape->axes[1].outputs;
    for (gk_work work = gk_deal(operands, width > 0 ? lines : 0, 1, 1); gk_next_block(&work);) {
        ptrdiff_t row = work.block * width;
        gk_train train = {how, weighting, gk_locate(shape, row), row, 0, 0, 0, 0, 0, 0};
        if (operands->has_fixed_line && gk_suits_trains(shape))
            gk_window_line(shape, operands, finish, train);
        else if (!operands->has_fixed_columns && weighting == GK_BY_COLUMN)
            gk_open_window_line(shape, operands, finish, train);
        else
            gk_any_window_line(shape, operands, finish, train);
    }
    return 1;
}

#define GK_WINDOW_METHOD(name, how, weighting)                                                  \
    GK_INLINE int name(const gk_shape *shape, const gk_operands *operands, gk_finish *finish) { \
        return gk_window(shape, operands, finish, how, weighting);                              \
    }

GK_WINDOW_METHOD(gk_depthwise, GK_SUM, GK_BY_COLUMN)
GK_WINDOW_METHOD(gk_grouped, GK_SUM, GK_BY_GROUP)
GK_WINDOW_METHOD(gk_stencil, GK_SUM, GK_SAME_FOR_ALL)
GK_WINDOW_METHOD(gk_pool_sum, GK_SUM, GK_UNWEIGHTED)
GK_WINDOW_METHOD(gk_pool_max, GK_MAX, GK_UNWEIGHTED)
GK_WINDOW_METHOD(gk_pool_min, GK_MIN, GK_UNWEIGHTED)

#endif
