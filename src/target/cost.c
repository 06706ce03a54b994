// The time of a nest's arithmetic. Those who choose add that of their own copies and tiles.
#include "target/cost.h"

#include <math.h>

#include "analysis/windows.h"
#include "base/integer.h"

// What an access costs for each vector along an axis, in loads. Lanes that are far apart each take
// a cache line, while computed places are usually near each other.
static double access_cycles(Index offset, int axis, bool is_store) {
    enum { MOST_PICKED = 4, LINE = 16 };
    int64_t stride = stride_size(offset, axis);
    if (stride < 0)
        return is_store ? 20 : 9;
    if (stride == 0 || index_is(index_stride(offset, axis), 1))
        return 1;
    return stride <= MOST_PICKED && !is_store ? (double)stride + 2 : stride < LINE ? 8 : 10;
}

double vector_cycles(const Nest *nest, int axis) {
    double cycles = 2;
    FOR_EACH_OF (e, expr_parts(nest->body)) {
        if (e->op == OP_LOAD)
            cycles += axis < 0 ? 1 : access_cycles(e->operands[0], axis, false);
        else if (op_is_primitive(e->op))
            cycles += primitive_info(e->op)->cost;
    }
    if (axis < 0)
        return cycles;
    double inner = nest_is_reduction(nest) ? count_points(nest, nest_reduced_axes(nest)) : 1;
    cycles +=
        (axis < nest->kept || nest->base ? access_cycles(nest->store.at[0], axis, true) : 32) /
        inner;
    return cycles / (double)smaller(nest->box.at[axis]->high, target_of(nest->pool)->lanes);
}

double strip_cycles(const Nest *nest, int axis) {
    enum { UNOPTIMIZED = 5, NATIVE_CALL_CYCLES = 20, ROW_CYCLES = 4, STRIP_POINTS = 512 };
    if (axis < 0)
        return UNOPTIMIZED * vector_cycles(nest, axis);
    double calls = 2, length = fmin((double)nest->box.at[axis]->high, STRIP_POINTS);
    FOR_EACH_OF (e, expr_parts(nest->body))
        calls += (e->axes & axis_bit(axis)) && !expr_is_index(e);
    bool spans_rows = axis < nest->kept && nest->kept > 1;
    return vector_cycles(nest, axis) +
           calls * (spans_rows ? ROW_CYCLES : NATIVE_CALL_CYCLES) / length;
}

// The interior of a window still runs on a routine: see schedule/untuned.c.
static double untuned_cycles(const Nest *nest) {
    double points = count_points(nest, ~(Axes)0);
    Nest interior = *nest, borders[2];
    Sliding sliding;
    split_borders(&interior, borders);
    if (!match_sliding(&interior, &sliding) || (interior.guard->axes & axis_bit(sliding.axis)) ||
        target_of(nest->pool)->is_small)
        return points * 0.6;
    double inside = count_points(&interior, ~(Axes)0);
    double width = count_points(&interior, axis_bit(sliding.axis));
    double vectors = inside / width * ceil(width / target_of(nest->pool)->lanes);
    double each = 1.3 * (double)sliding.stride;
    return fmin(vectors * each + (points - inside), points * 0.6);
}

double routine_cycles(const Nest *nest, const Routine *routine, Axes columns) {
    if (!routine)
        return untuned_cycles(nest);
    double across = ceil(count_points(nest, columns) / target_of(nest->pool)->lanes);
    double cycles =
        count_points(nest, ~columns) * across * (routine->is_product && across > 1 ? 0.5 : 0.7);
    if (!is_contiguous(nest, store_offset(nest), columns))
        cycles += 1.5 * count_points(nest, first_axes(nest->kept));
    return cycles;
}

double point_cycles(const Pool *pool, const Routine *routine, double rows) {
    if (!routine)
        return 0.5;
    return (routine->is_product ? 1 + 2 / rows : 1) / (routine->pace * target_of(pool)->lanes);
}

double patch_cycles(const Pool *pool, const gk_shape *shape, int side) {
    double points = (side + 2) * (side + 2), depth = (double)shape->depth;
    double columns = (double)round_up(shape->columns, GK_PANEL);
    double patches = fmax((double)gk_patch_count(shape, side), 4); // fewer take as long
    double compute = patches * points * depth * columns;
    if (side > 1)
        compute += patches * points * (depth + columns) * 8;
    compute /= 2 * target_of(pool)->lanes;
    double traffic = points * depth * columns * sizeof(float) / MEMORY_BYTES_PER_CYCLE;
    return fmax(compute, traffic) + fmin(compute, traffic) / 4;
}
