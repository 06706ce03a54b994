// The rows of a layer on a microcontroller: which taps each has, and where its terms are. A tap in
// the padding reads the input's zero point.
#ifndef GRAPHCC_RUNTIME_MICRO_ROWS_H
#define GRAPHCC_RUNTIME_MICRO_ROWS_H

#include "runtime/micro/thumb.h"
#include "runtime/simd/integers.h"

// Four bytes of any type, and whether they may be anywhere.
#if GK_GNU && (defined(__ARM_FEATURE_UNALIGNED) || defined(__x86_64__))
typedef uint32_t gk_quad __attribute__((may_alias, aligned(1)));
#define GK_ARE_QUADS(bits) 1
#elif GK_GNU
typedef uint32_t gk_quad __attribute__((may_alias));
#define GK_ARE_QUADS(bits) ((bits) % 4 == 0)
#else
typedef uint32_t gk_quad;
#define GK_ARE_QUADS(bits) 0
#endif

// Whether quads can be loaded at every tap, as the DSP extension's loops do.
GK_INLINE int gk_has_quads(const gk_shape *shape, const gk_operands *operands) {
    const gk_axis *z = &shape->axes[0], *y = z + 1, *x = z + 2;
    const ptrdiff_t offsets = operands->origin | z->output_stride | z->tap_stride |
                              y->output_stride | y->tap_stride | x->output_stride | x->tap_stride;
    return (void)offsets, GK_ARE_QUADS((uintptr_t)operands->narrow_input.data |
                                       (uintptr_t)offsets * (uintptr_t)(shape->bits / 8));
}

// The rows that a method computes, and what it reads.
typedef struct {
    const gk_shape *shape;
    const char *input;
    ptrdiff_t origin, begin, end;
    char *scratch, *room; // its two rooms
    int32_t zero;
    int size, is_unsigned; // of a level
} gk_micro_rows;

GK_INLINE gk_micro_rows gk_micro_rows_of(const gk_shape *shape, const gk_operands *operands,
                                         gk_scratch scratch) {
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
                                operands->narrow_input.zero,
                                (int)shape->bits / 8,
                                operands->narrow_input.format == GK_UINT8};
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
    cursor->clipped &= ~(1u << slot);
    cursor->clipped |= (unsigned)(end - begin < axis->taps) << slot;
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

// Fills `span` levels with the zero point, in whole quads.
GK_ONCE void gk_fill_zeros(const gk_micro_rows *rows, char *room) {
    const uint32_t low = (uint32_t)rows->zero & (rows->size == 2 ? 0xffff : 0xff);
    const uint32_t quad = low * (rows->size == 2 ? 0x10001 : 0x1010101);
    gk_quad *to = (gk_quad *)(void *)room;
    size_t left = ((size_t)(rows->shape->span * rows->size) + 3) / 4;
    for (; left % 4; left--)
        *to++ = quad;
    for (; left; left -= 4, to += 4)
#ifdef GK_HELIUM
        vstrwq_u32((uint32_t *)(void *)to, vdupq_n_u32(quad));
#else
        to[0] = to[1] = to[2] = to[3] = quad;
#endif
}

// The ranges of a row that has every tap.
GK_INLINE void gk_all_taps(const gk_shape *shape, gk_tap_range *taps) {
    for (int slot = 0; slot < 3; slot++)
        taps[slot].begin = 0, taps[slot].end = shape->axes[slot].taps;
}

GK_INLINE void gk_copy_quad(char *to, const char *from) {
    *(gk_quad *)(void *)to = *(const gk_quad *)(const void *)from;
}

// There is at least one byte. The first quad may overlap the next.
GK_INLINE void gk_copy_levels(char *to, const char *from, ptrdiff_t bytes) {
#ifdef GK_HELIUM
    for (; bytes > 16; bytes -= 16, to += 16, from += 16)
        vstrbq_s8((int8_t *)to, vldrbq_s8((const int8_t *)from));
    const mve_pred16_t some = vctp8q((uint32_t)bytes);
    vstrbq_p_s8((int8_t *)to, vldrbq_z_s8((const int8_t *)from, some), some);
#else
    if (bytes < 4 || !GK_ARE_QUADS((uintptr_t)to | (uintptr_t)from | (uintptr_t)bytes)) {
        do
            bytes--, to[bytes] = from[bytes];
        while (bytes);
    } else if (bytes & 15) {
        for (bytes -= 4; bytes > 0; bytes -= 4)
            gk_copy_quad(to + bytes, from + bytes);
        gk_copy_quad(to, from);
    } else {
        const char *const end = from + bytes;
        do {
            gk_copy_quad(to, from), gk_copy_quad(to + 4, from + 4);
            gk_copy_quad(to + 8, from + 8), gk_copy_quad(to + 12, from + 12);
            to += 16, from += 16;
        } while (from != end);
    }
#endif
}

// How to gather a row: runs of bytes in up to four loops, of which the first is the innermost.
typedef struct {
    ptrdiff_t count, to_step, from_step;
} gk_copy_loop;
typedef struct {
    ptrdiff_t bytes, to, from;
    int depth;
    gk_copy_loop loops[4];
} gk_gathering;

GK_ONCE void gk_plan_row(const gk_shape *shape, const gk_tap_range *taps, gk_gathering *plan) {
    const ptrdiff_t size = (ptrdiff_t)((size_t)shape->bits / 8);
    gk_copy_loop loop = {shape->depth, size, shape->depth_stride * size}, *next = plan->loops;
    ptrdiff_t bytes = size;
    plan->to = plan->from = 0;
    for (int slot = 2;; slot--) {
        if (!loop.count ||
            (next == plan->loops && loop.to_step == bytes && loop.from_step == bytes))
            bytes *= loop.count;
        else if (loop.count > 1)
            *next++ = loop;
        if (slot < 0)
            break;
        loop.count = taps[slot].end - taps[slot].begin;
        loop.to_step = shape->axes[slot].weight_stride * size;
        loop.from_step = shape->axes[slot].tap_stride * size;
        plan->to += taps[slot].begin * loop.to_step;
        plan->from += taps[slot].begin * loop.from_step;
    }
    plan->bytes = bytes;
    plan->depth = (int)(next - plan->loops);
    for (; next != plan->loops + 4; next++)
        next->count = 1, next->to_step = next->from_step = 0;
}

GK_ONCE void gk_copy_runs(char *to, const char *from, const gk_gathering *plan) {
    const gk_copy_loop loop = plan->loops[0];
    const ptrdiff_t bytes = plan->bytes;
    for (ptrdiff_t left = loop.count;; to += loop.to_step, from += loop.from_step) {
        gk_copy_levels(to, from, bytes);
        if (--left == 0)
            return;
    }
}

GK_ONCE void gk_copy_planes(char *to, const char *from, const gk_gathering *plan) {
    const gk_copy_loop *a = &plan->loops[3], *b = a - 1, *c = a - 2;
    for (ptrdiff_t i = 0; i < a->count; i++)
        for (ptrdiff_t j = 0; j < b->count; j++)
            for (ptrdiff_t k = 0; k < c->count; k++)
                gk_copy_runs(to + i * a->to_step + j * b->to_step + k * c->to_step,
                             from + i * a->from_step + j * b->from_step + k * c->from_step, plan);
}

// Puts a row's terms side by side in `room`, as signed levels. `whole` is the plan for a row that
// has all its taps.
GK_INLINE void gk_gather_row(const gk_micro_rows *rows, const gk_cursor *cursor,
                             const gk_gathering *whole, char *room) {
    gk_gathering clipped;
    const gk_gathering *plan = cursor->clipped ? &clipped : whole;
    if (cursor->clipped) {
        gk_fill_zeros(rows, room);
        gk_plan_row(rows->shape, cursor->taps, &clipped);
    }
    if (plan->bytes)
        (plan->depth > 1 ? gk_copy_planes : gk_copy_runs)(
            room + plan->to, rows->input + (cursor->offset * rows->size + plan->from), plan);
    if (!rows->is_unsigned)
        return;
    for (gk_quad *at = (gk_quad *)(void *)room, *end = at + rows->shape->span / 4; at != end; at++)
        *at ^= 0x80808080;
}

#endif
