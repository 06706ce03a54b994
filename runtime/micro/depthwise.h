// Depthwise layers of 8- and 16-bit levels for microcontrollers. All layers share this code.
#ifndef GRAPHCC_RUNTIME_MICRO_DEPTHWISE_H
#define GRAPHCC_RUNTIME_MICRO_DEPTHWISE_H

#include "runtime/micro/rows.h"

// Lists where the taps of a row are, from its first one. Those that it lacks are in scratch.
GK_ONCE void gk_list_taps(const gk_micro_rows *rows, const gk_tap_range *ranges, uintptr_t first,
                          uintptr_t *offsets, ptrdiff_t taps) {
    const gk_axis *z = &rows->shape->axes[0], *y = z + 1, *x = z + 2;
    const ptrdiff_t size = rows->size;
    const ptrdiff_t step = x->tap_stride * size, pitch = x->weight_stride;
    const uintptr_t padding = (uintptr_t)rows->room - first;
    do
        offsets[--taps] = padding;
    while (taps);
    for (ptrdiff_t plane = ranges[0].begin; plane < ranges[0].end; plane++) {
        for (ptrdiff_t line = ranges[1].begin; line < ranges[1].end; line++) {
            uintptr_t *to = offsets + plane * z->weight_stride + line * y->weight_stride;
            const ptrdiff_t start = (plane * z->tap_stride + line * y->tap_stride) * size;
            for (ptrdiff_t tap = ranges[2].begin, end = ranges[2].end; tap < end; tap++)
                to[tap * pitch] = (uintptr_t)(start + tap * step);
        }
    }
}

typedef struct {
    gk_tap_sums *sum;
    const int8_t *weights;
    ptrdiff_t taps;
    int is_unsigned;
    gk_exact_finish *finish;
    const void *frame;
} gk_micro_channels;

// The last channels end where the input may, so they go one by one.
GK_ONCE int32_t gk_sum_channel(const gk_micro_channels *channels, uintptr_t first,
                               const uintptr_t *offsets, const int8_t *weights, int size) {
    uint32_t sum = 0;
    for (const uintptr_t *end = offsets + channels->taps; offsets != end; weights += GK_PANEL) {
        const void *level = (const void *)(first + *offsets++); // NOLINT(performance-no-int-to-ptr)
        sum += (uint32_t)(gk_raw_level(level, 0, size, channels->is_unsigned) * *weights);
    }
    return (int32_t)sum;
}

GK_ONCE void gk_sweep_channels(const gk_micro_channels *channels, const gk_shape *shape,
                               uintptr_t first, const uintptr_t *offsets, ptrdiff_t row) {
    int32_t sums[GK_RUN];
    const size_t size = (size_t)shape->bits / 8;
    const int8_t *weights = channels->weights;
    for (ptrdiff_t column = 0; column < shape->columns; column += GK_RUN) {
        const ptrdiff_t count = gk_least(shape->columns - column, GK_RUN);
        for (ptrdiff_t at = 0; at < count; at += GK_PANEL) {
            const ptrdiff_t lanes = gk_least(count - at, GK_PANEL), whole = lanes & ~(ptrdiff_t)3;
            if (whole)
                channels->sum(first, offsets, channels->taps, weights, sums + at, whole);
            for (ptrdiff_t k = whole; k < lanes; k++)
                sums[at + k] = gk_sum_channel(channels, first + (size_t)k * size, offsets,
                                              weights + k, (int)size);
            first += GK_PANEL * size, weights += GK_PANEL * channels->taps;
        }
        channels->finish(channels->frame, sums, row, column, (int)count);
    }
}

GK_ONCE void gk_run_micro_depthwise(const gk_micro_rows *rows, const gk_micro_channels *channels) {
    const gk_shape *shape = rows->shape;
    gk_cursor cursor;
    gk_all_taps(shape, cursor.taps);
    uintptr_t *const inside = (uintptr_t *)(void *)rows->scratch, *border = inside + channels->taps;
    gk_list_taps(rows, cursor.taps, 0, inside, channels->taps);
    gk_fill_zeros(rows, rows->room);
    gk_first_row(rows, &cursor);
    for (ptrdiff_t row = rows->begin; row < rows->end; row++) {
        const uintptr_t first =
            (uintptr_t)rows->input + (uintptr_t)cursor.offset * (uintptr_t)rows->size;
        if (cursor.clipped)
            gk_list_taps(rows, cursor.taps, first, border, channels->taps);
        gk_sweep_channels(channels, shape, first, cursor.clipped ? border : inside, row);
        gk_next_row(shape, &cursor);
    }
}

GK_INLINE gk_tap_sums *gk_choose_taps(int is_word, int is_unsigned, int has_quads) {
    (void)has_quads;
#if GK_THUMB == 3
    if (has_quads && !is_word)
        return is_unsigned ? gk_dsp_taps_of_uint8 : gk_dsp_taps_of_int8;
#endif
#if GK_THUMB >= 2
    return is_word ? gk_thumb_taps_of_int16
                   : (is_unsigned ? gk_thumb_taps_of_uint8 : gk_thumb_taps_of_int8);
#else
    return is_word ? gk_plain_taps_of_int16
                   : (is_unsigned ? gk_plain_taps_of_uint8 : gk_plain_taps_of_int8);
#endif
}

GK_INLINE int gk_micro_depthwise(const gk_shape *shape, const gk_operands *operands,
                                 gk_finish *finish) {
    const int is_unsigned = operands->narrow_input.format == GK_UINT8;
    const gk_micro_channels channels = {
        gk_choose_taps(shape->bits == 16, is_unsigned, gk_has_quads(shape, operands)),
        (const int8_t *)operands->narrow_weights.data,
        gk_term_count(shape),
        is_unsigned,
        operands->exact_finish,
        operands->exact_frame};
    const gk_micro_rows rows = gk_micro_rows_of(shape, operands, gk_micro_depthwise_scratch(shape));
    (void)finish;
    gk_run_micro_depthwise(&rows, &channels);
    return 1;
}

#endif
