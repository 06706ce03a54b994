// A finish for the methods of runtime/ that follows a gk_epilogue. Include it before them.
#ifndef GRAPHCC_JIT_NATIVE_FINISH_H
#define GRAPHCC_JIT_NATIVE_FINISH_H

#include <stdbool.h>

#include "runtime/host/hosted.h"
#include "runtime/simd/math.h"

typedef struct {
    gk_epilogue epilogue;
    const void *frame; // for its flush
    // The results that wait for that. Each row of a tile is a segment.
    int most_segments; // that may wait, with room left for another tile
    gk_segments segments;
    _Alignas(64) float results[GK_STRIP_FLOATS];
} Finish;

// No tile will have more than `rows` rows of `vectors` vectors.
static inline void finish_begin(Finish *self, const gk_epilogue *epilogue, const void *frame,
                                int rows, int vectors, ptrdiff_t columns) {
    self->epilogue = *epilogue;
    self->frame = frame;
    if (epilogue->flush) // what lies past a segment's end must not be slow to compute with
        memset(self->results, 0, sizeof self->results);
    self->segments.count = self->segments.is_dense = 0;
    if (rows == 1) // or a short row would leave most of its segment idle
        vectors = (int)gk_least(vectors, gk_most(gk_divide_up(columns, GK_LANES), 1));
    self->segments.pitch = vectors * GK_LANES;
    self->most_segments =
        (int)gk_least(GK_STRIP_FLOATS / self->segments.pitch, GK_MAX_SEGMENTS) - rows;
}

__attribute__((noinline)) static void finish_flush(Finish *self) {
    self->segments.size = self->segments.count * self->segments.pitch;
    if (self->segments.count)
        self->epilogue.flush(self->frame, &self->segments, self->results);
    self->segments.count = 0;
}

GK_INLINE void add_segments(Finish *self, ptrdiff_t row, int rows, ptrdiff_t column, int length) {
    int count = self->segments.count;
    GK_UNROLL
    for (int r = 0; r < rows; r++) {
        self->segments.at[count + r].row = row + r;
        self->segments.at[count + r].column = column;
        self->segments.at[count + r].length = length;
    }
    self->segments.count = count + rows;
    if (count + rows > self->most_segments)
        finish_flush(self);
}

#define EACH_RESULT(statement)                             \
    GK_UNROLL                                              \
    for (ptrdiff_t r = 0; r < rows; r++) {                 \
        GK_UNROLL                                          \
        for (ptrdiff_t v = 0; v < vectors; v++) {          \
            gk_vector *result = &results[r * vectors + v]; \
            statement;                                     \
        }                                                  \
    }

// A window's row ends in ever fewer vectors. They join the last segment, if they continue it.
GK_INLINE bool extend_segment(Finish *self, const gk_vector *results, ptrdiff_t row,
                              ptrdiff_t column, int vectors, int lanes) {
    gk_segments *segments = &self->segments;
    int last = segments->count - 1, length = last < 0 ? 0 : segments->at[last].length;
    if (last < 0 || length + vectors * GK_LANES > segments->pitch || length % GK_LANES ||
        segments->at[last].row != row || segments->at[last].column + length != column)
        return false;
    GK_UNROLL
    for (ptrdiff_t v = 0; v < vectors; v++)
        gk_store(self->results + (ptrdiff_t)last * segments->pitch + length + v * GK_LANES,
                 results[v], GK_LANES);
    segments->at[last].length += vectors * lanes;
    return true;
}

// A gk_exact_finish that leaves sums of int32 as they are, for the flush.
static void collect_sums(const void *frame, const void *sums, ptrdiff_t row, ptrdiff_t column,
                         int lanes) {
    Finish *self = (Finish *)frame;
    gk_vector bits;
    memcpy(&bits, sums, sizeof bits);
    if (extend_segment(self, &bits, row, column, 1, lanes))
        return;
    gk_store(self->results + (ptrdiff_t)self->segments.count * self->segments.pitch, bits,
             GK_LANES);
    add_segments(self, row, 1, column, lanes);
}

__attribute__((noinline)) static void gate_all(gk_vector *values, int count) {
    _Pragma("GCC unroll 2") for (int k = 0; k < count; k++) values[k] =
        gk_gate(values[k], values[k]);
}

// Each stage is decided once for the whole tile, which stays in registers.
GK_INLINE void apply_epilogue(Finish *self, gk_vector *results, ptrdiff_t row, int rows,
                              ptrdiff_t column, int vectors, int lanes) {
    const gk_epilogue *epilogue = &self->epilogue;
    float scale = epilogue->scale;
    if (scale != 1) {
        EACH_RESULT(*result *= scale)
    }
    for (int k = 0; k < 2 && epilogue->addends[k]; k++) {
        ptrdiff_t stride = epilogue->addend_strides[k];
        const float *addend = epilogue->addends[k] + row * stride + column;
        EACH_RESULT(*result += gk_load(addend + r * stride + v * GK_LANES, lanes))
    }
    if (epilogue->limit_count > 0) {
        gk_vector low = gk_splat(epilogue->low);
        EACH_RESULT(*result = gk_at_least(*result, low))
    }
    if (epilogue->limit_count > 1) {
        gk_vector high = gk_splat(epilogue->high);
        EACH_RESULT(*result = gk_at_most(*result, high))
    }
    if (epilogue->is_gated) {
        gk_vector values[GK_MOST_RESULTS];
        EACH_RESULT(values[r * vectors + v] = *result)
        gate_all(values, rows * vectors);
        EACH_RESULT(*result = values[r * vectors + v])
    }
    bool waits = epilogue->flush;
    ptrdiff_t stride = waits ? self->segments.pitch : epilogue->output_stride;
    if (waits && rows == 1 && extend_segment(self, results, row, column, vectors, lanes))
        return;
    float *to = waits ? self->results + self->segments.count * stride
                      : epilogue->output + row * stride + column;
    EACH_RESULT(gk_store(to + r * stride + v * GK_LANES, *result, lanes))
    if (waits)
        add_segments(self, row, rows, column, vectors * lanes);
}

__attribute__((noinline)) static void finish_part(Finish *self, gk_vector result, ptrdiff_t row,
                                                  ptrdiff_t column, int lanes) {
    apply_epilogue(self, &result, row, 1, column, 1, lanes);
}

GK_INLINE void finish_vector(const void *self, gk_vector result, ptrdiff_t row, ptrdiff_t column,
                             int lanes) {
    if (lanes == GK_LANES)
        apply_epilogue((Finish *)self, &result, row, 1, column, 1, GK_LANES);
    else
        finish_part((Finish *)self, result, row, column, lanes);
}

// Stands in for gk_finish_tile, which would go through the stages once for each vector. A method
// may also use a finish of its own on the way.
GK_INLINE void finish_tile(const gk_operands *operands, gk_finish *finish, gk_tile tile,
                           const gk_vector *given) {
    if (finish != finish_vector) {
        gk_finish_tile(operands, finish, tile, given);
        return;
    }
    const int rows = tile.rows, vectors = tile.vectors;
    Finish *self = (Finish *)operands->frame;
    gk_vector results[GK_MOST_RESULTS], spilled[GK_MOST_RESULTS];
    EACH_RESULT(*result = given[r * vectors + v])
    if (tile.last_lanes == GK_LANES && !tile.is_short) {
        apply_epilogue(self, results, tile.row, rows, tile.column, vectors, GK_LANES);
        return;
    }
    EACH_RESULT(spilled[r * vectors + v] = *result)
    GK_ROLLED
    for (int k = 0; k < (rows - tile.is_short) * vectors; k++)
        finish_part(self, spilled[k], tile.row + k / vectors,
                    tile.column + (ptrdiff_t)(k % vectors) * GK_LANES,
                    gk_tile_lanes(tile, k % vectors));
}
#define gk_finish_tile finish_tile

#endif
