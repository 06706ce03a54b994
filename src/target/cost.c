// The time of a nest's arithmetic. Those who choose add that of their own copies and tiles.
#include "target/cost.h"

#include <math.h>

#include "base/integer.h"

// What an access costs for each vector along an axis, in loads.
static double access_cycles(Index offset, int axis) {
    Size stride = index_stride(offset, axis);
    return !stride ? 16 : index_is(stride, 0) || index_is(stride, 1) ? 1 : 8;
}

double vector_cycles(const Nest *nest, int axis) {
    double cycles = 2;
    FOR_EACH_OF (e, expr_parts(nest->body)) {
        if (e->op == OP_LOAD)
            cycles += axis < 0 ? 1 : access_cycles(e->operands[0], axis);
        else if (op_is_primitive(e->op))
            cycles += primitive_info(e->op)->cost;
    }
    if (axis < 0)
        return cycles;
    double inner = nest_is_reduction(nest) ? count_points(nest, nest_reduced_axes(nest)) : 1;
    cycles +=
        (axis < nest->kept || nest->base ? access_cycles(nest->store.at[0], axis) : 32) / inner;
    return cycles / (double)smaller(nest->box.at[axis]->high, target_of(nest->pool)->lanes);
}

double routine_cycles(const Nest *nest, const Routine *routine, Axes columns) {
    if (!routine)
        return count_points(nest, ~(Axes)0) * 0.6;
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
