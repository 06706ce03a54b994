// Products and convolutions of 8- and 16-bit levels for microcontrollers. A method only describes
// its layer, and all layers share the code that runs it. A uint8 level is read less 128.
#ifndef GRAPHCC_RUNTIME_MICRO_PRODUCT_H
#define GRAPHCC_RUNTIME_MICRO_PRODUCT_H

#include "runtime/micro/rows.h"

// What a product does with its rows.
typedef struct {
    gk_dots *dots;
    const int8_t *weights;
    ptrdiff_t quads, columns;
    gk_exact_finish *finish;
    const void *frame;
    int widens; // pairs of rows, to the form of gk_dsp_pair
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

// Sums of 16-bit levels that need 64 bits, in pieces that fit 32.
GK_ONCE void gk_sweep_wide(const gk_micro_columns *columns, const void *const *rows, ptrdiff_t row,
                           int height) {
    enum { PIECE = 127 };
    const ptrdiff_t pitch = columns->widens ? 16 : 8;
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

// Where the terms of the cursor's row are, as the first of its pair or the second, or alone.
GK_INLINE const void *gk_read_row(const gk_micro_rows *rows, const gk_cursor *cursor,
                                  const gk_gathering *whole, const gk_micro_columns *columns,
                                  int is_second) {
    const int widens = GK_THUMB == 3 && columns->widens;
    char *room = is_second && !widens ? rows->scratch : rows->room;
    const char *terms = rows->shape->span ? room : rows->input + cursor->offset * rows->size;
    if (rows->shape->span)
        gk_gather_row(rows, cursor, whole, room);
#if GK_THUMB == 3
    if (widens) {
        (rows->size == 2 ? gk_dsp_widen_words : gk_dsp_widen_bytes)(
            terms, rows->scratch + 8 * is_second, columns->quads);
        return rows->scratch;
    }
#endif
    return terms;
}

// The terms that pad a row to whole quads meet weights of 0, but should not be undefined. A last
// row that has no partner goes beside any other, whose sums are dropped.
GK_ONCE void gk_run_micro_product(const gk_micro_rows *rows, const gk_micro_columns *columns,
                                  gk_sweep *sweep) {
    const gk_shape *shape = rows->shape;
    gk_cursor cursor;
    gk_gathering whole;
    gk_all_taps(shape, cursor.taps);
    gk_plan_row(shape, cursor.taps, &whole);
    gk_fill_zeros(rows, rows->room);
    if (shape->block == 2)
        gk_fill_zeros(rows, rows->scratch);
    gk_first_row(rows, &cursor);
    const void *terms[2] = {0, 0};
    int height = 0;
    for (ptrdiff_t row = rows->begin; row < rows->end;) {
        terms[height] = gk_read_row(rows, &cursor, &whole, columns, height);
        gk_next_row(shape, &cursor);
        row++, height++;
        if (height < shape->block && row < rows->end)
            continue;
        if (height < shape->block)
            terms[1] = terms[0];
        sweep(columns, terms, row - height, height);
        height = 0;
    }
}

GK_INLINE gk_dots *gk_choose_dots(int is_pair, int is_word, int has_dsp) {
    (void)has_dsp;
#if GK_THUMB == 4
    return is_word ? (is_pair ? gk_helium_pair_of_words : gk_helium_row_of_words)
                   : (is_pair ? gk_helium_pair_of_bytes : gk_helium_row_of_bytes);
#elif GK_THUMB >= 2
#if GK_THUMB == 3
    if (has_dsp)
        return is_pair ? gk_dsp_pair : is_word ? gk_dsp_row_of_words : gk_dsp_row_of_bytes;
#endif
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
    const int has_dsp = GK_THUMB == 3 && (shape->span || gk_has_quads(shape, operands));
    const gk_micro_columns columns = {gk_choose_dots(shape->block == 2, shape->bits == 16, has_dsp),
                                      (const int8_t *)operands->narrow_weights.data,
                                      gk_micro_quads(shape),
                                      shape->columns,
                                      operands->exact_finish,
                                      operands->exact_frame,
                                      has_dsp && shape->block == 2};
    if (operands->parts == 1 && operands->has_fixed_rows && gk_row_count(shape) == 1 &&
        !shape->span) {
        const char *input = (const char *)operands->narrow_input.data;
        const void *const row[] = {input + operands->origin * (shape->bits / 8), 0};
        sweep(&columns, row, 0, 1);
        return 1;
    }
    const gk_micro_rows rows = gk_micro_rows_of(shape, operands, gk_micro_product_scratch(shape));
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

#endif
