// Reads a tuned nest's strides and guard into the shape that the routines in runtime/ take.
#include <math.h>

#include "base/integer.h"
#include "ir/loop.h"
#include "passes/axes.h"
#include "passes/integers.h"
#include "passes/paired.h"
#include "passes/winograd.h"

// A block of input rows should stay in the second-level cache while every panel passes over it.
enum { ROW_BLOCK_BYTES = 192 * 1024, RESIDENT_WEIGHT_BYTES = 16 * 1024 };

enum { PASS_BYTES = 16 * 1024, MAX_PASSES = 4096 };

// Neighbouring axes that act as one.
typedef struct {
    Axes axes;
    Size extent, input_stride, weight_stride;
} Run;

typedef struct {
    int count;
    Run at[MAX_AXES];
} Runs;

const char *routine_name(Routine routine) {
    static const char *const names[] = {
        "matmul",   "matvec",   "paired",         "winograd",       "depthwise",       "pool_sum",
        "pool_max", "pool_min", "integer_matmul", "integer_paired", "integer_winograd"};
    return names[routine];
}

static bool has_depth(Routine routine) {
    return routine <= ROUTINE_WINOGRAD || is_integer_routine(routine);
}

static Runs find_runs(const Nest *nest, Axes axes, Axes apart, Index input, Index weights) {
    Runs runs = {0};
    AxisList list = axis_list(axes & moving_axes(nest));
    for (int k = 0; k < list.count; k++) {
        int axis = list.at[k];
        Run run = {axis_bit(axis), nest->box.at[axis], index_stride(input, axis),
                   index_stride(weights, axis)};
        const Run *outer = runs.count ? &runs.at[runs.count - 1] : NULL;
        if (outer && !((outer->axes | run.axes) & apart) &&
            outer->input_stride == index_multiply(run.input_stride, run.extent) &&
            outer->weight_stride == index_multiply(run.weight_stride, run.extent)) {
            run.axes |= outer->axes;
            run.extent = index_multiply(run.extent, outer->extent);
            runs.count--;
        }
        runs.at[runs.count++] = run;
    }
    return runs;
}

// Which row axes and taps each window axis has.
typedef struct {
    Axes rows[WINDOW_AXES], taps[WINDOW_AXES];
} Slots;

// Puts a tap beside the row that shares a condition with it, or else in the last free slot.
static int place_tap(const Slots *slots, ExprList tests, Axes tap) {
    for (int slot = 0; slot < WINDOW_AXES; slot++)
        FOR_EACH (test, tests)
            if ((test->axes & tap) && (test->axes & slots->rows[slot]))
                return slots->taps[slot] ? -1 : slot;
    for (int slot = WINDOW_AXES - 1; slot >= 0; slot--) {
        bool is_taken = slots->taps[slot];
        FOR_EACH (test, tests)
            is_taken |= (test->axes & slots->rows[slot]) != 0;
        if (!is_taken)
            return slot;
    }
    return -1;
}

static Size stride_along(Index offset, Axes axis) {
    return axis ? index_stride(offset, __builtin_ctzll(axis)) : index_constant(offset->pool, 0);
}

static Index at_origin(const Nest *nest, Index offset, Axes axes) {
    Tuple values = shape_variables(nest->box);
    for (int axis = 0; axis < values.rank; axis++)
        if (axes & axis_bit(axis))
            values.at[axis] = index_constant(nest->pool, 0);
    return expr_substitute(offset, &values);
}

// The conditions on one window axis must all bound the same step * row + dilation * tap.
static bool describe_bounds(const Nest *nest, ExprList tests, Axes row, Axes tap,
                            WindowAxis *axis) {
    Index position = NULL, low = NULL, high = NULL;
    FOR_EACH (test, tests) {
        if (!(test->axes & (row | tap)))
            continue;
        Index rest = at_origin(nest, test->operands[0], row | tap);
        Index moving = index_subtract(test->operands[0], rest);
        bool is_lower = stride_along(moving, moving->axes & row ? row : tap)->low > 0;
        moving = index_scale(moving, is_lower ? 1 : -1);
        if (position && position != moving)
            return false;
        if (!position) {
            low = index_lowest(moving, moving->axes);
            high = index_highest(moving, moving->axes);
        }
        position = moving;
        if (is_lower)
            low = index_max(low, index_scale(rest, -1));
        else
            high = index_min(high, rest);
    }
    if (position) {
        axis->first = index_scale(low, -1);
        axis->step = stride_along(position, row);
        axis->dilation = stride_along(position, tap);
        axis->limit =
            index_max(index_offset(index_subtract(high, low), 1), index_constant(nest->pool, 0));
    }
    return true;
}

static bool fits_a_slot(const Slots *slots, Expr test, Axes batch) {
    if (test->op != OP_NONNEGATIVE || (test->has & HAS_LOAD) || !(test->axes & ~batch) ||
        !index_is_affine(test->operands[0], ~batch))
        return false;
    for (int slot = 0; slot < WINDOW_AXES; slot++)
        if (!(test->axes & ~(slots->rows[slot] | slots->taps[slot] | batch)))
            return true;
    return false;
}

static bool describe_window(const Nest *nest, Axes batch, const Runs *rows, const Runs *taps,
                            Geometry *geometry) {
    Index zero = index_constant(nest->pool, 0), one = index_constant(nest->pool, 1);
    ExprList tests = expr_conjuncts(nest->guard);
    Slots slots = {0};
    for (int slot = 0; slot < WINDOW_AXES; slot++) {
        int k = slot - (WINDOW_AXES - rows->count);
        Run row = k >= 0 ? rows->at[k] : (Run){0, one, zero, zero};
        slots.rows[slot] = row.axes;
        geometry->axes[slot] =
            (WindowAxis){row.extent, row.input_stride, one, zero, zero, zero, zero, zero, one};
    }
    for (int k = taps->count - 1; k >= 0; k--) {
        int slot = place_tap(&slots, tests, taps->at[k].axes);
        if (slot < 0)
            return false;
        slots.taps[slot] = taps->at[k].axes;
        geometry->axes[slot].taps = taps->at[k].extent;
        geometry->axes[slot].tap_stride = taps->at[k].input_stride;
        geometry->axes[slot].weight_stride = taps->at[k].weight_stride;
    }
    FOR_EACH (test, tests)
        if (!fits_a_slot(&slots, test, batch))
            return false;
    for (int slot = 0; slot < WINDOW_AXES; slot++)
        if (!describe_bounds(nest, tests, slots.rows[slot], slots.taps[slot],
                             &geometry->axes[slot]))
            return false;
    return true;
}

// The offset of the weights of the first column of a panel.
static Index panel_offset(const Nest *nest, const Tuning *tuning, int64_t panel) {
    if (!tuning->has_weights)
        return index_constant(nest->pool, 0);
    Index column = index_constant(nest->pool, panel * PANEL_COLUMNS);
    Tuple values = tuple_with(shape_variables(nest->box), nest->kept - 1, column);
    return expr_substitute(load_offset(stored_load(nest->body->operands[1])), &values);
}

bool describe_geometry(const Nest *nest, const Tuning *tuning, Geometry *geometry) {
    Index zero = index_constant(nest->pool, 0), one = index_constant(nest->pool, 1);
    Index input =
        load_offset(stored_load(tuning->has_weights ? nest->body->operands[0] : nest->body));
    Index panel = panel_offset(nest, tuning, 0);
    Index weights = is_integer_routine(tuning->routine) ? term_number(nest) : panel;
    Axes batch = first_axes(tuning->batch_axes);
    if (!weights || !index_is_affine(input, ~batch) || !index_is_affine(weights, ~batch))
        return false;
    bool is_winograd =
        tuning->routine == ROUTINE_WINOGRAD || tuning->routine == ROUTINE_INTEGER_WINOGRAD;
    Axes apart = is_winograd ? ~(Axes)0 : nest->guard->axes;
    Runs rows = find_runs(nest, first_axes(nest->kept - 1) & ~batch, apart, input, weights);
    Runs taps = find_runs(nest, nest_reduced_axes(nest), apart, input, weights);
    Run depth = {0, one, one, zero};
    if (has_depth(tuning->routine) && taps.count &&
        !(taps.at[taps.count - 1].axes & nest->guard->axes))
        depth = taps.at[--taps.count];
    *geometry = (Geometry){.columns = nest->box.at[nest->kept - 1],
                           .panel_stride = index_subtract(panel_offset(nest, tuning, 1), panel),
                           .depth = depth.extent,
                           .depth_stride = depth.input_stride,
                           .weight_stride = depth.weight_stride,
                           .block = one,
                           .prefetches = zero,
                           .tile = index_constant(nest->pool, tuning->tile)};
    return rows.count <= WINDOW_AXES && taps.count <= WINDOW_AXES &&
           describe_window(nest, batch, &rows, &taps, geometry);
}

// A routine's zeros stand for one run of neighbouring terms, and a tile may change the runs.
bool can_run_routine(const Nest *nest, const Tuning *tuning, Geometry *geometry) {
    if (!describe_geometry(nest, tuning, geometry))
        return false;
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it loses the fields after the axes
    int64_t depth = geometry->depth->high;
    return !tuning->zeros ||
           (index_is(geometry->depth_stride, 1) && depth <= shape_max_count(tuning->zeros->shape));
}

// Sets how many tiles of rows to take through all the panels together.
static void choose_blocking(const Nest *nest, Geometry *geometry) {
    double terms = count_points(nest, nest_reduced_axes(nest));
    double weight_bytes = terms * count_points(nest, axis_bit(nest->kept - 1)) * sizeof(float);
    double fresh = terms; // the elements of a row that its neighbours do not share
    for (int slot = 0; slot < WINDOW_AXES; slot++) {
        const WindowAxis *axis = &geometry->axes[slot];
        int64_t reach = axis->taps->high * axis->tap_stride->high;
        if (axis->taps->high > 1 && axis->output_stride->high > 0 &&
            axis->output_stride->high < reach)
            fresh *= (double)axis->output_stride->high / (double)reach;
    }
    int64_t block = larger((int64_t)(ROW_BLOCK_BYTES / (fresh * sizeof(float) * TILE_ROWS)), 32);
    bool prefetches = weight_bytes > RESIDENT_WEIGHT_BYTES &&
                      stored_load(nest->body->operands[1])->tensor->is_static;
    geometry->block = index_constant(nest->pool, weight_bytes > RESIDENT_WEIGHT_BYTES ? block : 1);
    geometry->prefetches = index_constant(nest->pool, prefetches);
}

// The groups of a convolution share cache lines, so they take turns on a few rows at a time.
static int count_passes(const Node *node, const Geometry *geometry) {
    int last = node->tuning->batch_axes - 1;
    Expr input = tuned_input(node);
    if (last < 0 || !index_is(geometry->block, 1) ||
        stride_size(load_offset(input), last) >=
            geometry->axes[WINDOW_AXES - 1].output_stride->high)
        return 1;
    double rows =
        count_points(&node->nest, first_axes(node->nest.kept - 1) & ~first_axes(last + 1));
    double bytes =
        rows * (double)geometry->axes[WINDOW_AXES - 1].output_stride->high * sizeof(float);
    return (int)larger((int64_t)fmin(fmin(bytes / PASS_BYTES, rows / (4 * TILE_ROWS)), MAX_PASSES),
                       1);
}

static Expr first_element(const Nest *nest, Expr load, Index offset, Axes batch) {
    return expr_load(flatten_loads(load)->tensor, TUPLE(at_origin(nest, offset, ~batch)));
}

// Leaves the batch axes, one row axis and the column axis.
static Nest keep_finish(const Nest *source, int batch_axes) {
    Nest nest = *source;
    nest.body = nest.initial;
    nest.finish = finish_of_floats(nest.finish);
    nest.guard = expr_bool(nest.pool, true);
    nest = flatten_nest(&nest);
    AxisList order = axis_list(first_axes(batch_axes));
    order.at[order.count++] = NEW_AXIS;
    axis_list_append(&order, axis_list(first_axes(nest.kept) & ~first_axes(batch_axes)));
    reorder_axes(&nest, order, order.count);
    while (nest.kept > batch_axes + 2)
        merge_axes(&nest, nest.kept - 3);
    return nest;
}

static void find_zero_points(Kernel *kernel) {
    Expr body = kernel->node->nest.body;
    Widening parts;
    if (match_widening(kernel->tuning->has_weights ? body->operands[0] : body, &parts))
        kernel->input_zero = flatten_loads(parts.zero);
    if (kernel->tuning->has_weights && match_widening(body->operands[1], &parts))
        kernel->weight_zero = is_integer_routine(kernel->tuning->routine)
                                  ? expr_bool(body->pool, !expr_equals(parts.zero, 0))
                                  : parts.zero;
}

Kernel *lower_to_routine(const Node *node) {
    const Nest *nest = &node->nest;
    const Tuning *tuning = node->tuning;
    Context *context = nest->pool->context;
    Kernel *kernel = NEW(context, Kernel, 1);
    *kernel =
        (Kernel){.node = node, .nest = keep_finish(nest, tuning->batch_axes), .tuning = tuning};
    kernel->flops = count_points(nest, first_axes(nest->box.rank)) * (1 + tuning->has_weights);
    ENSURE(context, can_run_routine(nest, tuning, &kernel->geometry));
    if (tuning->routine == ROUTINE_MATMUL || tuning->routine == ROUTINE_PAIRED)
        choose_blocking(nest, &kernel->geometry);
    if (tuning->routine == ROUTINE_MATMUL)
        kernel->passes = count_passes(node, &kernel->geometry);
    Axes batch = first_axes(tuning->batch_axes);
    kernel->input = first_element(nest, tuned_input(node), load_offset(tuned_input(node)), batch);
    if (tuning->has_weights)
        kernel->weights =
            first_element(nest, tuned_weights(node), panel_offset(nest, tuning, 0), batch);
    if (tuning->routine == ROUTINE_WINOGRAD)
        lower_winograd(kernel);
    if (tuning->routine == ROUTINE_PAIRED)
        lower_paired(kernel);
    if (is_integer_routine(tuning->routine))
        lower_integers(kernel);
    find_zero_points(kernel);
    return kernel;
}

static void apply_tuning(Context *context, const Node *node, TensorList *inputs) {
    const Tuning *tuning = node->tuning;
    FOR_EACH (input, *inputs)
        if (tuning && tuning->transformed && input == tuned_weights(node)->tensor)
            inputs->items[input_at] = tuning->transformed;
    if (tuning && tuning->zeros)
        PUSH(context, *inputs, tuning->zeros);
    if (tuning && tuning->corrections)
        PUSH(context, *inputs, tuning->corrections);
}

TensorList kernel_inputs(Context *context, const Node *node) {
    if (node->kind == NODE_LOOP)
        return loop_inputs(context, node->loop, kernel_inputs);
    TensorList inputs = node_inputs(context, node);
    apply_tuning(context, node, &inputs);
    if (node->kind == NODE_GROUP)
        FOR_EACH (member, node->group.members)
            apply_tuning(context, member, &inputs);
    return inputs;
}
