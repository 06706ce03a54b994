// Products, convolutions and depthwise layers of 8- and 16-bit levels for microcontrollers. The
// methods only describe a layer, and all layers share the code that runs it.
//
// A tap in the padding reads the input's zero point. A product reads a uint8 level less 128.
#ifndef GRAPHCC_RUNTIME_MICRO_LAYERS_H
#define GRAPHCC_RUNTIME_MICRO_LAYERS_H

#include "runtime/micro/thumb.h"

// Four bytes of any type, and whether they may be anywhere.
#if defined(__GNUC__) && (defined(__ARM_FEATURE_UNALIGNED) || defined(__x86_64__))
typedef uint32_t gk_quad __attribute__((may_alias, aligned(1)));
#define GK_ARE_QUADS(to, from) 1
#elif defined(__GNUC__)
typedef uint32_t gk_quad __attribute__((may_alias));
#define GK_ARE_QUADS(to, from) ((((uintptr_t)(to) | (uintptr_t)(from)) & 3) == 0)
#else
typedef uint32_t gk_quad;
#define GK_ARE_QUADS(to, from) 0
#endif

// The rows that a method computes, and what it reads.
typedef struct {
    const gk_shape *shape;
    const char *input;
    ptrdiff_t origin, begin, end;
    char *scratch, *room; // its two rooms
    int32_t zero;
    uint32_t flip; // each byte's top bit, if levels are to lose 128
} gk_micro_rows;

GK_INLINE gk_micro_rows gk_micro_rows_of(const gk_shape *shape, const gk_operands *operands,
                                         gk_scratch scratch, uint32_t flip) {
    const ptrdiff_t count = gk_row_count(shape);
    const int is_whole = operands->parts == 1;
    const gk_micro_rows rows = {shape,
                                (const char *)operands->narrow_input.data,
                                operands->origin,
                                is_whole ? 0 : gk_share(count, operands->part, operands->parts),
                                is_whole ? count
                                         : gk_share(count, operands->part + 1, operands->parts),
                                (char *)operands->scratch,
                                scratch.bytes ? (char *)gk_room(operands, scratch, 1) : 0,
                                operands->narrow_input.zero - (flip ? 128 : 0),
                                flip};
    return rows;
}

// The taps of an output that are within the input.
typedef struct {
    ptrdiff_t begin, end;
} gk_tap_range;

// A row, with the taps that it has. Those on the outer axes seldom change.
typedef struct {
    ptrdiff_t at[3];
    gk_tap_range taps[3];
    ptrdiff_t offset; // of its first tap
    unsigned clipped; // a bit for each axis that has lost taps
} gk_cursor;

GK_ONCE void gk_clip_taps(const gk_shape *shape, gk_cursor *cursor, int slot) {
    const gk_axis *axis = &shape->axes[slot];
    ptrdiff_t begin = 0, end = axis->taps;
    while (begin < end && !gk_is_inside(axis, cursor->at[slot], begin))
        begin++;
    while (begin < end && !gk_is_inside(axis, cursor->at[slot], end - 1))
        end--;
    cursor->taps[slot].begin = begin;
    cursor->taps[slot].end = end;
    cursor->clipped = (cursor->clipped & ~(1u << slot)) | (unsigned)(end - begin < axis->taps)
                                                              << slot;
}

GK_ONCE void gk_next_row(const gk_shape *shape, gk_cursor *cursor) {
    for (int slot = 2; slot >= 0; slot--) {
        const gk_axis *axis = &shape->axes[slot];
        const ptrdiff_t last = cursor->at[slot], next = last + 1 < axis->outputs ? last + 1 : 0;
        cursor->offset += (next - last) * axis->output_stride;
        cursor->at[slot] = next;
        const ptrdiff_t first = axis->first + axis->step * next;
        if (cursor->clipped >> slot & 1 || (size_t)first >= (size_t)axis->limit ||
            (size_t)(first + axis->dilation * (axis->taps - 1)) >= (size_t)axis->limit)
            gk_clip_taps(shape, cursor, slot);
        if (next)
            return;
    }
}

// Only a thread's share begins past the first row, so no core has to divide.
GK_ONCE void gk_first_row(const gk_micro_rows *rows, gk_cursor *cursor) {
    cursor->offset = rows->origin;
    cursor->clipped = 0;
    for (int slot = 0; slot < 3; slot++) {
        cursor->at[slot] = 0;
        gk_clip_taps(rows->shape, cursor, slot);
    }
    for (ptrdiff_t row = 0; row < rows->begin; row++)
        gk_next_row(rows->shape, cursor);
}

// Fills whole quads of scratch with the zero point.
GK_ONCE void gk_fill_zeros(const gk_micro_rows *rows) {
    const int is_word = rows->shape->bits == 16;
    const uint32_t low = (uint32_t)rows->zero & (is_word ? 0xffff : 0xff);
    const uint32_t quad = low * (is_word ? 0x10001 : 0x1010101);
    gk_quad *to = (gk_quad *)(void *)rows->room;
    for (const gk_quad *end = to + ((size_t)(rows->shape->span << is_word) + 3) / 4; to != end;)
        *to++ = quad;
}

GK_ONCE void gk_copy_levels(char *to, const char *from, ptrdiff_t count, uint32_t flip) {
    const char *const end = from + count, *const quads_end = from + (count & ~(ptrdiff_t)3);
    if (GK_ARE_QUADS(to, from) && from != quads_end) {
        do {
            *(gk_quad *)(void *)to = *(const gk_quad *)(const void *)from ^ flip;
            to += 4, from += 4;
        } while (from != quads_end);
    }
    while (from != end)
        *to++ = (char)((unsigned char)*from++ ^ (unsigned char)flip);
}

// The terms of one tap, where they do not lie side by side.
GK_ONCE void gk_copy_apart(char *to, const char *from, const gk_micro_rows *rows) {
    const ptrdiff_t size = rows->shape->bits / 8, step = rows->shape->depth_stride * size;
    const unsigned char flip = (unsigned char)rows->flip;
    for (ptrdiff_t at = 0, end = rows->shape->depth * size, k = 0; k != end;
         k += size, at += step) {
        to[k + size - 1] = from[at + size - 1];
        to[k] = (char)((unsigned char)from[at] ^ flip);
    }
}

// Where a row's terms lie side by side: in the input, or else in scratch.
GK_ONCE const void *gk_read_row(const gk_micro_rows *rows, const gk_cursor *cursor) {
    const gk_shape *shape = rows->shape;
    const gk_axis *z = &shape->axes[0], *y = z + 1, *x = z + 2;
    const ptrdiff_t size = (ptrdiff_t)((size_t)shape->bits / 8);
    if (!shape->span)
        return rows->input + cursor->offset * size;
    if (cursor->clipped)
        gk_fill_zeros(rows);
    ptrdiff_t runs = cursor->taps[2].end - cursor->taps[2].begin, bytes = shape->depth * size;
    if (runs && shape->depth_stride == 1 && x->tap_stride == shape->depth &&
        x->weight_stride == shape->depth)
        bytes *= runs, runs = 1;
    for (ptrdiff_t plane = cursor->taps[0].begin; plane < cursor->taps[0].end; plane++) {
        ptrdiff_t from = cursor->offset + plane * z->tap_stride +
                         cursor->taps[1].begin * y->tap_stride +
                         cursor->taps[2].begin * x->tap_stride;
        ptrdiff_t to = plane * z->weight_stride + cursor->taps[1].begin * y->weight_stride +
                       cursor->taps[2].begin * x->weight_stride;
        for (ptrdiff_t lines = cursor->taps[1].end - cursor->taps[1].begin; lines; lines--) {
            for (ptrdiff_t run = 0; run < runs; run++) {
                char *target = rows->room + (to + run * x->weight_stride) * size;
                const char *source = rows->input + (from + run * x->tap_stride) * size;
                if (shape->depth_stride == 1)
                    gk_copy_levels(target, source, bytes, rows->flip);
                else
                    gk_copy_apart(target, source, rows);
            }
            from += y->tap_stride, to += y->weight_stride;
        }
    }
    return rows->room;
}

// What a product does with its rows.
typedef struct {
    gk_dots *dots;
    const int8_t *weights;
    ptrdiff_t quads, columns;
    gk_exact_finish *finish;
    const void *frame;
} gk_micro_columns;

// Takes `height` rows, which start at `row`, through all the columns.
typedef void gk_sweep(const gk_micro_columns *columns, const void *const *rows, ptrdiff_t row,
                      int height);

GK_ONCE void gk_sweep_narrow(const gk_micro_columns *columns, const void *const *rows,
                             ptrdiff_t row, int height) {
    int32_t sums[2 * GK_RUN];
    const int8_t *weights = columns->weights;
    for (ptrdiff_t column = 0; column < columns->columns; column += GK_RUN) {
        const int count = (int)gk_least(columns->columns - column, GK_RUN);
        const ptrdiff_t quads = columns->quads;
        int32_t *next = sums;
        do {
            columns->dots(rows, weights, quads, next);
            weights += 16 * quads, next += 4;
        } while (next < sums + count);
        columns->finish(columns->frame, sums, row, column, count);
        if (height == 2)
            columns->finish(columns->frame, sums + GK_RUN, row + 1, column, count);
    }
}

// Whether a pair of rows has the form of gk_dsp_pair.
GK_INLINE int gk_widens_pairs(ptrdiff_t bits) {
    return GK_THUMB == 3 || (GK_THUMB == 4 && bits == 16);
}

// Sums of 16-bit levels that need 64 bits, in pieces that fit 32.
GK_ONCE void gk_sweep_wide(const gk_micro_columns *columns, const void *const *rows, ptrdiff_t row,
                           int height) {
    enum { PIECE = 127 };
    const ptrdiff_t pitch = rows[1] && gk_widens_pairs(16) ? 16 : 8;
    const int8_t *weights = columns->weights;
    for (ptrdiff_t column = 0; column < columns->columns; column += 4) {
        int64_t totals[8] = {0};
        for (ptrdiff_t done = 0; done < columns->quads; done += PIECE) {
            int32_t sums[GK_RUN + 4];
            const void *const pieces[] = {(const char *)rows[0] + done * pitch,
                                          (const char *)rows[rows[1] != 0] + done * pitch};
            const ptrdiff_t quads = gk_least(columns->quads - done, PIECE);
            columns->dots(pieces, weights, quads, sums);
            weights += 16 * quads;
            for (int k = 0; k < 4 * height; k++)
                totals[k] += sums[k / 4 * GK_RUN + k % 4];
        }
        for (ptrdiff_t r = 0; r < height; r++)
            columns->finish(columns->frame, totals + 4 * r, row + r, column,
                            (int)gk_least(columns->columns - column, 4));
    }
}

// Makes a row the first or the second of a pair.
GK_INLINE const void *gk_pair_row(const gk_micro_rows *rows, const void *terms, int is_second,
                                  ptrdiff_t quads) {
#if GK_THUMB >= 3
    if (gk_widens_pairs(rows->shape->bits)) {
        (rows->shape->bits == 16 ? gk_dsp_widen_words
                                 : gk_dsp_widen_bytes)(terms, rows->scratch + 8 * is_second, quads);
        return rows->scratch;
    }
#endif
    (void)quads, (void)is_second, (void)rows;
    return terms;
}

// A last row that has no partner stands in for one.
GK_ONCE void gk_run_micro_product(gk_micro_rows *rows, const gk_micro_columns *columns,
                                  gk_sweep *sweep) {
    char *const room = rows->room;
    gk_cursor cursor;
    gk_first_row(rows, &cursor);
    for (ptrdiff_t row = rows->begin, block = rows->shape->block; row < rows->end; row += block) {
        const void *terms[2] = {0, 0}, *last = 0;
        for (int k = 0; k < block; k++) {
            if (row + k < rows->end) {
                rows->room = k && !gk_widens_pairs(rows->shape->bits) ? rows->scratch : room;
                if (rows->shape->span && row == rows->begin) // its last quad may not be full
                    gk_fill_zeros(rows);
                last = gk_read_row(rows, &cursor);
                gk_next_row(rows->shape, &cursor);
            }
            terms[k] = block == 2 ? gk_pair_row(rows, last, k, columns->quads) : last;
        }
        sweep(columns, terms, row, (int)gk_least(rows->end - row, block));
    }
}

GK_INLINE gk_dots *gk_choose_dots(int is_pair, int is_word) {
#if GK_THUMB == 4
    return is_word ? (is_pair ? gk_dsp_pair : gk_dsp_row_of_words)
                   : (is_pair ? gk_helium_pair_of_bytes : gk_helium_row_of_bytes);
#elif GK_THUMB == 3
    return is_pair ? gk_dsp_pair : is_word ? gk_dsp_row_of_words : gk_dsp_row_of_bytes;
#elif GK_THUMB == 2
    return is_word ? (is_pair ? gk_m3_pair_of_words : gk_m3_row_of_words)
                   : (is_pair ? gk_m3_pair_of_bytes : gk_m3_row_of_bytes);
#elif GK_THUMB == 1
    return is_word ? (is_pair ? gk_m0_pair_of_words : gk_m0_row_of_words)
                   : (is_pair ? gk_m0_pair_of_bytes : gk_m0_row_of_bytes);
#else
    return is_word ? (is_pair ? gk_plain_pair_of_words : gk_plain_row_of_words)
                   : (is_pair ? gk_plain_pair_of_bytes : gk_plain_row_of_bytes);
#endif
}

// One row that is read in place needs no shape at run time.
GK_INLINE int gk_begin_micro_product(const gk_shape *shape, const gk_operands *operands,
                                     gk_sweep *sweep) {
    const gk_micro_columns columns = {gk_choose_dots(shape->block == 2, shape->bits == 16),
                                      (const int8_t *)operands->narrow_weights.data,
                                      gk_micro_quads(shape),
                                      shape->columns,
                                      operands->exact_finish,
                                      operands->exact_frame};
    if (operands->parts == 1 && operands->has_fixed_rows && gk_row_count(shape) == 1 &&
        !shape->span) {
        const char *input = (const char *)operands->narrow_input.data;
        const void *const row[] = {input + operands->origin * (shape->bits / 8), 0};
        sweep(&columns, row, 0, 1);
        return 1;
    }
    gk_micro_rows rows =
        gk_micro_rows_of(shape, operands, gk_micro_product_scratch(shape),
                         operands->narrow_input.format == GK_UINT8 ? 0x80808080 : 0);
    gk_run_micro_product(&rows, &columns, sweep);
    return 1;
}

GK_INLINE int gk_micro_product(const gk_shape *shape, const gk_operands *operands,
                               gk_finish *finish) {
    (void)finish;
    return gk_begin_micro_product(shape, operands, gk_sweep_narrow);
}

GK_INLINE int gk_micro_wide_product(const gk_shape *shape, const gk_operands *operands,
                                    gk_finish *finish) {
    (void)finish;
    return gk_begin_micro_product(shape, operands, gk_sweep_wide);
}

// Lists where the taps of a row are, from its first one. Those that it lacks are in scratch.
GK_ONCE void gk_list_taps(const gk_micro_rows *rows, const gk_tap_range *ranges, uintptr_t first,
                          uintptr_t *offsets, ptrdiff_t taps) {
    const gk_axis *z = &rows->shape->axes[0], *y = z + 1, *x = z + 2;
    const ptrdiff_t size = (ptrdiff_t)((size_t)rows->shape->bits / 8);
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
    const gk_tap_range all[] = {
        {0, shape->axes[0].taps}, {0, shape->axes[1].taps}, {0, shape->axes[2].taps}};
    uintptr_t *const inside = (uintptr_t *)(void *)rows->scratch, *border = inside + channels->taps;
    gk_list_taps(rows, all, 0, inside, channels->taps);
    gk_fill_zeros(rows);
    gk_cursor cursor;
    gk_first_row(rows, &cursor);
    for (ptrdiff_t row = rows->begin; row < rows->end; row++) {
        const uintptr_t first =
            (uintptr_t)rows->input + (uintptr_t)cursor.offset * ((size_t)shape->bits / 8);
        if (cursor.clipped)
            gk_list_taps(rows, cursor.taps, first, border, channels->taps);
        gk_sweep_channels(channels, shape, first, cursor.clipped ? border : inside, row);
        gk_next_row(shape, &cursor);
    }
}

GK_INLINE gk_tap_sums *gk_choose_taps(int is_word, int is_unsigned) {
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
    const gk_micro_channels channels = {gk_choose_taps(shape->bits == 16, is_unsigned),
                                        (const int8_t *)operands->narrow_weights.data,
                                        gk_term_count(shape),
                                        is_unsigned,
                                        operands->exact_finish,
                                        operands->exact_frame};
    const gk_micro_rows rows =
        gk_micro_rows_of(shape, operands, gk_micro_depthwise_scratch(shape), 0);
    (void)finish;
    gk_run_micro_depthwise(&rows, &channels);
    return 1;
}

#endif
