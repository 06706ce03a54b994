// Reads a tuned nest's strides and guard into the shape that the routines in runtime/ take.
#include "analysis/geometry.h"

#include "routines/integer_matmul.h"

// Neighbouring axes that act as one.
typedef struct {
    Axes axes;
    Size extent, input_stride, weight_stride;
} Bundle;

typedef struct {
    int count;
    Bundle at[MAX_AXES];
} Bundles;

static Bundles find_bundles(const Nest *nest, Axes axes, Axes apart, Index input, Index weights) {
    Bundles bundles = {0};
    AxisList list = axis_list(axes & moving_axes(nest));
    for (int k = 0; k < list.count; k++) {
        int axis = list.at[k];
        Bundle bundle = {axis_bit(axis), nest->box.at[axis], index_stride(input, axis),
                         index_stride(weights, axis)};
        const Bundle *outer = bundles.count ? &bundles.at[bundles.count - 1] : NULL;
        if (outer && !((outer->axes | bundle.axes) & apart) &&
            outer->input_stride == index_multiply(bundle.input_stride, bundle.extent) &&
            outer->weight_stride == index_multiply(bundle.weight_stride, bundle.extent)) {
            bundle.axes |= outer->axes;
            bundle.extent = index_multiply(bundle.extent, outer->extent);
            bundles.count--;
        }
        bundles.at[bundles.count++] = bundle;
    }
    return bundles;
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

Index at_origin(const Nest *nest, Index offset, Axes axes) {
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

static bool describe_window(const Nest *nest, Axes batch, const Bundles *rows, const Bundles *taps,
                            Geometry *geometry) {
    Index zero = index_constant(nest->pool, 0), one = index_constant(nest->pool, 1);
    ExprList tests = expr_conjuncts(nest->guard);
    Slots slots = {0};
    for (int slot = 0; slot < WINDOW_AXES; slot++) {
        int k = slot - (WINDOW_AXES - rows->count);
        Bundle row = k >= 0 ? rows->at[k] : (Bundle){0, one, zero, zero};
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

Index panel_offset(const Nest *nest, int64_t panel) {
    Index column = index_constant(nest->pool, panel * GK_PANEL);
    Tuple values = tuple_with(shape_variables(nest->box), nest->kept - 1, column);
    return expr_substitute(load_offset(tuned_weights(nest)), &values);
}

bool describe_geometry(const Nest *nest, const Tuning *tuning, Geometry *geometry) {
    Index zero = index_constant(nest->pool, 0), one = index_constant(nest->pool, 1);
    const Routine *routine = tuning->routine;
    Index input = load_offset(stored_load(routine->pack ? nest->body->operands[0] : nest->body));
    Index column = nest_variable(nest, nest->kept - 1), by_column = NULL;
    if (routine->has_groups) {
        by_column = index_subtract(input, at_origin(nest, input, column->axes));
        input = index_subtract(input, by_column);
    }
    Index panel = routine->pack ? panel_offset(nest, 0) : zero;
    Index next_panel = routine->pack ? panel_offset(nest, 1) : zero;
    Index weights = routine->is_integer ? term_number(nest) : panel;
    Axes batch = first_axes(tuning->batch_axes);
    if (!weights || !index_is_affine(input, ~batch) || !index_is_affine(weights, ~batch))
        return false;
    Axes apart = routine->has_patches ? ~(Axes)0 : nest->guard->axes;
    Bundles rows = find_bundles(nest, first_axes(nest->kept - 1) & ~batch, apart, input, weights);
    Bundles taps = find_bundles(nest, nest_reduced_axes(nest), apart, input, weights);
    Bundle depth = {0, one, one, zero};
    if ((routine->is_product || by_column) && taps.count &&
        !(taps.at[taps.count - 1].axes & nest->guard->axes))
        depth = taps.at[--taps.count];
    if (by_column &&
        (!index_is(depth.input_stride, 1) || depth.extent->low < 2 ||
         (depth.extent->high & (depth.extent->high - 1)) ||
         by_column != index_multiply(index_divide(column, depth.extent), depth.extent) ||
         !index_is(index_modulo(nest->box.at[nest->kept - 1], depth.extent), 0)))
        return false;
    if (!routine->is_product && !by_column && nest->box.at[nest->kept - 1]->high > 1)
        depth.input_stride = index_stride(input, nest->kept - 1);
    *geometry = (Geometry){.columns = nest->box.at[nest->kept - 1],
                           .panel_stride = index_subtract(next_panel, panel),
                           .depth = depth.extent,
                           .depth_stride = depth.input_stride,
                           .weight_stride = depth.weight_stride,
                           .block = one,
                           .prefetches = zero,
                           .side = index_constant(nest->pool, tuning->side),
                           .own_block = zero,
                           .widened = zero,
                           .bits = zero,
                           .span = zero,
                           .rounds_rows = zero};
    return rows.count <= WINDOW_AXES && taps.count <= WINDOW_AXES &&
           describe_window(nest, batch, &rows, &taps, geometry);
}

// A routine's zeros stand for one bundle of terms, and a tile may change the bundles.
bool can_run_routine(const Nest *nest, const Tuning *tuning, Geometry *geometry) {
    if (!describe_geometry(nest, tuning, geometry))
        return false;
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it loses the fields after the axes
    int64_t depth = geometry->depth->high;
    return !tuning->zeros ||
           (index_is(geometry->depth_stride, 1) && depth <= shape_max_count(tuning->zeros->shape));
}

gk_shape largest_shape(const Geometry *geometry) {
    gk_shape shape;
#define SET_AXIS(name) shape.axes[slot].name = geometry->axes[slot].name->high;
#define SET(name) shape.name = geometry->name->high;
    for (int slot = 0; slot < WINDOW_AXES; slot++) {
        AXIS_FIELDS(SET_AXIS)
    }
    GEOMETRY_FIELDS(SET)
    return shape;
}

static bool is_three_tap_axis(const WindowAxis *axis) {
    return index_is(axis->taps, 3) && axis->tap_stride == axis->output_stride &&
           axis->step == axis->dilation && (index_is(axis->step, 0) || index_is(axis->step, 1));
}

bool has_three_by_three_taps(const Geometry *geometry) {
    const WindowAxis *axes = geometry->axes;
    return index_is(axes[0].taps, 1) && index_is(axes[0].step, 0) && is_three_tap_axis(&axes[1]) &&
           is_three_tap_axis(&axes[2]) &&
           axes[1].weight_stride == index_scale(axes[2].weight_stride, 3) &&
           index_is(geometry->depth_stride, 1);
}
