// The evaluator's loops: they move a row over the box of a map, a reduction or a scatter.
#include <stdlib.h>
#include <string.h>

#include "base/integer.h"
#include "ir/evaluate_row.h"
#include "ir/print.h"

enum { FEW_CELLS = 16 };

// Axes to step along, the slowest first.
typedef struct {
    int count;
    int axes[MAX_AXES];
} Loops;

static Loops loops_over(const Sweep *sweep, int begin, int end) {
    Loops loops = {0};
    for (int axis = begin; axis < end; axis++)
        if (axis <= sweep->split || axis >= sweep->end)
            loops.axes[loops.count++] = axis;
    return loops;
}

// Moves to the next row. After the last, goes back to the first and returns false.
static bool advance(Sweep *sweep, const Loops *loops) {
    for (int k = loops->count - 1; k >= 0; k--) {
        int axis = loops->axes[k];
        bool is_split = axis == sweep->split && axis < sweep->end;
        int64_t next = sweep->origin[axis] + (is_split ? sweep->run : 1);
        bool is_done = next >= sweep->extents[axis];
        sweep_move(sweep, axis, is_done ? 0 : next);
        if (!is_done)
            return true;
    }
    return false;
}

static int64_t count_points(const Sweep *sweep, int begin, int end) {
    int64_t count = 1;
    for (int axis = begin; axis < end; axis++)
        count = saturating_multiply(count, larger(sweep->extents[axis], 0));
    return count;
}

static Expr largest_load(const Nest *nest) {
    Expr largest = NULL;
    FOR_EACH_OF (load, nest_loads(nest))
        if (!largest || tensor_max_bytes(load->tensor) > tensor_max_bytes(largest->tensor))
            largest = load;
    return largest;
}

// Orders the loops so that the largest input is read nearly in sequence. A row of a transpose
// touches many cache lines, and the next row then uses the same ones.
static void follow_largest_load(const Sweep *sweep, const Nest *nest, Loops *loops) {
    Expr load = loops->count > 1 ? largest_load(nest) : NULL;
    if (!load)
        return;
    Index offset = load_offset(load);
    int64_t jumps[MAX_AXES];
    for (int k = 0; k < loops->count; k++) {
        int axis = loops->axes[k], place = k;
        Size stride = index_stride(offset, axis);
        if (!stride)
            return;
        jumps[axis] = llabs(sweep_size(sweep, stride)) * (axis == sweep->split ? sweep->run : 1);
        for (; place > 0 && jumps[loops->axes[place - 1]] < jumps[axis]; place--)
            loops->axes[place] = loops->axes[place - 1];
        loops->axes[place] = axis;
    }
}

static void require_in_bounds(const Nest *nest, bool holds, const char *access) {
    if (holds)
        return;
    Text text = {.context = nest->pool->context};
    print_node(&text, &(Node){.kind = NODE_NEST, .nest = *nest});
    fail_as(text.context, FAILURE_INTERNAL, "internal error: a %s is out of bounds in %s", access,
            text_string(&text));
}

static const void *sound_lanes(Sweep *sweep, const Nest *nest, Row *row, int count) {
    row_compute(sweep, row);
    require_in_bounds(nest, !row->faults || !memchr(row->faults, true, (size_t)count), "load");
    return row->lanes;
}

// Leaves the totals in the accumulator. Lanes that lie along reduced axes are combined in the
// first.
static void accumulate(Sweep *sweep, const Nest *nest, Row *update, const Loops *loops) {
    DType dtype = nest->body->dtype;
    bool is_across = sweep->end > nest->kept;
    Expr start = is_across ? combine_identity(nest->pool, nest->combine, dtype) : nest->initial;
    lanes_fill(sweep->accumulator, dtype, sweep->width, start->value);
    if (count_points(sweep, nest->kept, nest->box.rank) > 0) {
        do {
            sweep->clock++;
            memmove(sweep->accumulator, sound_lanes(sweep, nest, update, sweep->count),
                    (size_t)sweep->count * lane_bytes(dtype));
        } while (advance(sweep, loops));
    }
    if (is_across) {
        Scalar total = nest->initial->value;
        for (int k = 0; k < sweep->width; k++)
            total = primitive_apply(combine_op(nest->combine), dtype, total,
                                    lane_read(sweep->accumulator, dtype, k));
        lanes_fill(sweep->accumulator, dtype, sweep->width, total);
    }
    sweep->clock++;
}

static Row *new_update(Sweep *sweep, const Nest *nest) {
    Expr total = expr_accumulator(nest->pool, nest->body->dtype);
    Expr combined = expr_binary(combine_op(nest->combine), total, nest->body);
    sweep->accumulator = sweep_scratch(sweep);
    return row_new(sweep, expr_select(nest->guard, combined, total), true);
}

static void run_map_or_reduction(Sweep *sweep, const Nest *nest, void *output) {
    int kept = nest->kept, rank = nest->box.rank;
    int64_t cells = count_points(sweep, 0, kept);
    if (cells == 0)
        return;
    bool is_across = cells < FEW_CELLS && count_points(sweep, kept, rank) > FEW_CELLS;
    sweep_start(sweep, is_across ? kept : 0, is_across ? rank : kept);
    Loops outer = loops_over(sweep, 0, kept), inner = loops_over(sweep, kept, rank);
    follow_largest_load(sweep, nest, &outer);
    Row *update = nest_is_reduction(nest) ? new_update(sweep, nest) : NULL;
    Row *result = row_new(sweep, expr_cast(nest_result(nest), nest->output->dtype), true);
    Address address = address_new(sweep, nest->output, nest->store);
    do {
        if (update)
            accumulate(sweep, nest, update, &inner);
        int count = is_across ? 1 : sweep->count;
        const void *lanes = sound_lanes(sweep, nest, result, count);
        require_in_bounds(nest, store_lanes(sweep, &address, lanes, count, output), "store");
    } while (advance(sweep, &outer));
}

static void run_scatter(Sweep *sweep, const Nest *nest, void *output) {
    DType dtype = nest->output->dtype;
    const void *base = bound_data(sweep->bindings, nest->base);
    int64_t bytes =
        sweep_size(sweep, shape_count(nest->pool, nest->base->shape)) * dtype_bytes(dtype);
    if (bytes > 0)
        memmove(output, base, (size_t)bytes);
    if (count_points(sweep, 0, nest->box.rank) == 0)
        return;
    sweep_start(sweep, 0, nest->box.rank);
    Loops loops = loops_over(sweep, 0, nest->box.rank);
    Expr term =
        expr_select(nest->guard, expr_cast(nest->body, dtype), expr_number(nest->pool, dtype, 0));
    Row *guard = row_new(sweep, nest->guard, true), *body = row_new(sweep, term, true);
    Address address = address_new(sweep, nest->output, nest->store);
    do {
        const int64_t *active = sound_lanes(sweep, nest, guard, sweep->count);
        const void *terms = sound_lanes(sweep, nest, body, sweep->count);
        address_compute(sweep, &address);
        for (int k = 0; k < sweep->count; k++) {
            if (!active[k])
                continue;
            int64_t offset = address_offset(sweep, &address, k);
            require_in_bounds(nest, offset >= 0, "store");
            Scalar value = lane_read(terms, dtype, k);
            if (nest->combine != COMBINE_ASSIGN)
                value = primitive_apply(combine_op(nest->combine), dtype,
                                        scalar_read(output, dtype, offset), value);
            scalar_write(output, dtype, offset, value);
        }
    } while (advance(sweep, &loops));
}

void run_nest(const Nest *nest, const Bindings *bindings, void *output) {
    Sweep sweep = {.pool = nest->pool, .bindings = bindings, .box = nest->box};
    for (int axis = 0; axis < nest->box.rank; axis++)
        sweep.extents[axis] = sweep_size(&sweep, nest->box.at[axis]);
    if (nest_is_scatter(nest))
        run_scatter(&sweep, nest, output);
    else
        run_map_or_reduction(&sweep, nest, output);
    sweep_finish(&sweep);
}
