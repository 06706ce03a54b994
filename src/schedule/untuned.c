// A nest that no pass tuned may still suit a routine that needs no copies, for all its points or
// for those away from its borders: a transposition, or a window along the output's last axis.
#include "analysis/windows.h"
#include "schedule/kernel.h"
#include "target/formats.h"

enum { MIN_POINTS = 2048, MIN_SIDE = 8, MAX_TURNS = 2 };

// NULL if the routine cannot run it.
static Kernel *lower_with(const Node *node, const Nest *nest, const Routine *routine, int batch) {
    Context *context = nest->pool->context;
    Node *tuned = duplicate(context, node, 1, sizeof *node);
    tuned->nest = *nest;
    tuned->tuning = duplicate(context, &(Tuning){routine, .batch_axes = batch}, 1, sizeof(Tuning));
    return can_run_routine(nest, tuned->tuning, &(Geometry){0}) ? lower_to_routine(tuned) : NULL;
}

// Puts the batch axes first, then `rows` and the last kept axis. Returns how many the first are.
static int arrange(Nest *nest, Axes rows) {
    AxisList order = axis_list(first_axes(nest->kept - 1) & ~rows);
    int batch = order.count;
    axis_list_append(&order, axis_list(rows));
    axis_list_append(&order, axis_list(first_axes(nest->box.rank) & ~first_axes(nest->kept - 1)));
    reorder_axes(nest, order, nest->kept);
    return batch;
}

// The axis along which a load is contiguous, if that is not the one that the map stores along.
static Axes crossing_axis(const Nest *nest, Expr load) {
    if (!find_format(load->dtype) || !index_is_affine(load->operands[0], load->axes) ||
        !load_is_in_bounds(load) || stride_size(load->operands[0], nest->kept - 1) < MIN_SIDE)
        return 0;
    for (int axis = 0; axis < nest->kept - 1; axis++)
        if (index_is(index_stride(load->operands[0], axis), 1) &&
            nest->box.at[axis]->high >= MIN_SIDE)
            return axis_bit(axis);
    return 0;
}

// The map becomes the finish of a maximum of one term.
static Kernel *as_transposition(const Node *node, Nest nest) {
    ExprList loads = expr_find(nest.body, OP_LOAD);
    Expr crossing = NULL;
    Axes rows = 0;
    FOR_EACH (load, loads) {
        if (!crossing && crossing_axis(&nest, load)) {
            crossing = load;
            rows = crossing_axis(&nest, load);
        } else if (stride_size(load->operands[0], nest.kept - 1) > 1) {
            return NULL;
        }
    }
    if (!crossing || !find_format(nest.output->dtype) ||
        stride_size(nest.store.at[0], nest.kept - 1) != 1)
        return NULL;
    Expr total = expr_accumulator(nest.pool, DTYPE_FLOAT32),
         real = expr_cast(crossing, DTYPE_FLOAT32);
    Expr stored = dtype_is_byte(crossing->dtype)
                      ? expr_quantize(total, expr_like(total, 0), crossing->dtype)
                      : expr_cast(total, crossing->dtype);

    Expr finish = expr_replace(expr_replace(nest.body, real, total), crossing, stored);
    nest_reduce(&nest, COMBINE_MAX, real);
    nest.finish = finish;
    int batch = arrange(&nest, rows);
    return lower_with(node, &nest, &routine_transpose, batch);
}

static Kernel *as_window(const Node *node, Nest nest) {
    static const Routine *const pools[] = {[COMBINE_SUM] = &routine_pool_sum,
                                           [COMBINE_MAX] = &routine_pool_max,
                                           [COMBINE_MIN] = &routine_pool_min};
    Sliding sliding;
    if (!match_sliding(&nest, &sliding) || sliding.axis != nest.kept - 1 ||
        (nest.guard->axes & axis_bit(sliding.axis)))
        return NULL;
    Axes rows = first_axes(nest.kept - 1) & ~(sliding.weights ? sliding.weights->axes : 0);
    while (__builtin_popcountll(rows) > WINDOW_AXES - 1)
        rows &= rows - 1;
    if (sliding.weights)
        nest.body = expr_multiply(sliding.input, sliding.weights);
    int batch = arrange(&nest, rows);
    return lower_with(node, &nest, sliding.weights ? &routine_stencil : pools[nest.combine], batch);
}

static void add_piece(KernelList *kernels, const Node *node, const Nest *nest, bool is_border) {
    if (shape_max_count(tuple_slice(nest->box, 0, nest->kept)) == 0)
        return;
    Nest loops = ordered_loops(nest);
    Kernel *kernel = NULL;
    if (!is_border && loops.kept > 0 && loops.box.at[loops.kept - 1]->high >= MIN_SIDE)
        kernel = (nest_is_map(nest) ? as_transposition : as_window)(node, loops);
    PUSH(nest->pool->context, *kernels,
         kernel ? kernel : lower_to_loops(node, loops, vector_cycles));
}

static void add_straight_pieces(KernelList *kernels, const Node *node, const Nest *nest,
                                int turns) {
    Nest sides[2];
    if (!turns || !split_at_turn(nest, sides))
        add_piece(kernels, node, nest, false);
    else
        for (int k = 0; k < 2; k++)
            add_straight_pieces(kernels, node, &sides[k], turns - 1);
}

void lower_untuned(KernelList *kernels, const Node *node, const Nest *source) {
    const Target *target = target_of(source->pool);
    Nest nest = *source;
    if (!target->is_tuned || target->is_small || target->lanes == 1 || nest.base ||
        count_points(&nest, ~(Axes)0) < MIN_POINTS) {
        PUSH(nest.pool->context, *kernels,
             lower_to_loops(node, ordered_loops(source), vector_cycles));
        return;
    }
    Nest borders[2];
    for (int k = 0, count = split_borders(&nest, borders) ? 2 : 0; k < count; k++)
        add_piece(kernels, node, &borders[k], true);
    add_straight_pieces(kernels, node, &nest, MAX_TURNS);
}
