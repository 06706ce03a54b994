// The GPU routines that have no template: maps, windows, other reductions and scatters. They differ
// in which points a thread holds together, and in how many threads share an item's terms.
#include <math.h>

#include "routines/gpu/spread.h"

enum {
    BLOCKS_EACH = 2,       // that keep a multiprocessor busy, when it is one of many
    MOST_TAPS = 7,         // along a row, to unroll
    MOST_STEPS = 512,      // for one thread, or a sum would drift
    MOST_LANE_NODES = 600, // in the expressions of all lanes together
    SECTOR = 8,            // floats that neighbours should read together
};

// A nest on its way to the form that Grid describes.
typedef struct {
    Nest nest;
    AxisList items, lanes, terms, steps;
    double threads; // that would fill the device
} Plan;

static Plan begin_plan(const Node *node, int units) {
    Plan plan = {unguarded(&node->nest, true),
                 .threads = BLOCK_THREADS * (units > 1 ? units * BLOCKS_EACH : 1)};
    plan.items = kept_order(&plan.nest, ~(Axes)0);
    plan.terms = term_order(&plan.nest);
    return plan;
}

static double count_of(const Plan *plan, AxisList axes) {
    return (double)count_along(&plan->nest, axes)->high;
}

// Gives a thread so many points along an axis, if they divide it and the code stays small.
static bool hold(Plan *plan, int axis, int span) {
    double lanes = count_of(plan, plan->lanes) * count_of(plan, plan->steps) * span;
    if (span < 2 || !has_runs(&plan->nest, axis, span) ||
        lanes * expr_parts(plan->nest.body).count >
            MOST_LANE_NODES * (nest_is_map(&plan->nest) ? 1 : 8))
        return false;
    add_lanes(&plan->nest, axis, span, axis < plan->nest.kept ? &plan->lanes : &plan->steps);
    return true;
}

static bool end_plan(const Plan *plan, const Node *node, Grid *grid) {
    AxisList lists[MAX_AXES] = {plan->items, plan->lanes};
    int count = FIRST_LOOP_AXIS;
    for (int k = 0; k < plan->terms.count && grid->team == 1; k++)
        if (!index_is(plan->nest.box.at[plan->terms.at[k]], 1))
            lists[count++] = axis_list(axis_bit(plan->terms.at[k]));
    if (grid->team > 1)
        lists[count++] = plan->terms;
    lists[count++] = plan->steps;
    const Nest *nest = &grid->nest;
    grid->nest = bundled(&plan->nest, lists, count, FIRST_LOOP_AXIS);
    grid->blocks = index_divide_up(nest->box.at[ITEM_AXIS],
                                   index_constant(nest->pool, BLOCK_THREADS / grid->team));
    int total_bytes =
        dtype_bytes(nest->body->dtype) == 8 || !dtype_is_float(nest->body->dtype) ? 8 : 4;
    if (grid->team > 1)
        grid->scratch_bytes = BLOCK_THREADS * (int)nest->box.at[LANE_AXIS]->high * total_bytes;
    int operations = nest->combine != COMBINE_ASSIGN;
    FOR_EACH_OF (part, expr_parts(node->nest.body))
        operations += op_is_primitive(part->op);
    grid->flops = count_points(&node->nest, ~(Axes)0) * operations;
    return true;
}

// A thread stores a run. In a transposition it takes a square, so that it loads runs too.
static bool spread_map(const Node *node, int units, Grid *grid) {
    if (node->kind != NODE_NEST || !nest_is_map(&node->nest))
        return false;
    Plan plan = begin_plan(node, units);
    int fastest = last_axis(plan.items), across = -1;
    for (int k = 0; k < plan.items.count - 1; k++)
        across =
            runs_along(&plan.nest, plan.nest.body, plan.items.at[k]) ? plan.items.at[k] : across;
    if (count_of(&plan, plan.items) >= RUN * RUN * plan.threads / 2)
        hold(&plan, across, RUN);
    if (count_of(&plan, plan.items) >= RUN * plan.threads / 2)
        hold(&plan, fastest, RUN);
    return end_plan(&plan, node, grid);
}

// The kept axis along which the input's cells overlap those of the last taps, or -1.
static int sliding_axis(const Plan *plan) {
    Expr input = widest_load(&plan->nest, plan->nest.body, true);
    for (int k = 0; input && plan->terms.count && k < input->count; k++) {
        Axes axes = input->operands[k]->axes, kept = axes & first_axes(plan->nest.kept);
        if ((axes & axis_bit(last_axis(plan->terms))) && kept &&
            !(input->operands[k]->has & HAS_LOAD))
            return 63 - __builtin_clzll(kept);
    }
    return -1;
}

// A thread has a run of channels for a few neighbouring outputs, with a row of taps unrolled. So it
// loads each cell of that row once.
static bool spread_window(const Node *node, int units, Grid *grid) {
    if (node->kind != NODE_NEST || !nest_is_reduction(&node->nest))
        return false;
    Plan plan = begin_plan(node, units);
    int sliding = sliding_axis(&plan), taps = last_axis(plan.terms),
        channels = last_axis(plan.items);
    if (sliding < 0 || plan.nest.box.at[taps]->high > MOST_TAPS ||
        count_of(&plan, plan.terms) > MOST_STEPS / 4.0 ||
        !hold(&plan, taps, (int)plan.nest.box.at[taps]->high))
        return false;
    if (count_of(&plan, plan.items) >= RUN * plan.threads / 2)
        hold(&plan, channels, RUN);
    for (int span = RUN; span > 1 && sliding != channels; span /= 2)
        if (count_of(&plan, plan.items) >= span * plan.threads / 2 && hold(&plan, sliding, span))
            break;
    return end_plan(&plan, node, grid);
}

static int power_within(double most) {
    int power = 1;
    while (power * 2 <= fmin(most, BLOCK_THREADS))
        power *= 2;
    return power;
}

// Neighbouring threads read neighbouring cells of the widest operand, be those terms or items. A
// thread also holds the few items that read the same cells of it, such as the rows of a thin
// product.
static bool spread_reduction(const Node *node, int units, Grid *grid) {
    if (node->kind != NODE_NEST)
        return false;
    Plan plan = begin_plan(node, units);
    const Nest *nest = &plan.nest;
    Expr widest = widest_load(nest, nest->body, false);
    double terms = count_of(&plan, plan.terms), work = terms * count_of(&plan, plan.items);
    grid->is_team_adjacent = runs_along(nest, nest->body, last_axis(plan.terms));
    for (int k = 0; k < plan.items.count && !grid->is_team_adjacent; k++) {
        int axis = plan.items.at[k];
        if (runs_along(nest, nest->body, axis) && nest->box.at[axis]->high >= SECTOR) {
            plan.items.at[k] = last_axis(plan.items);
            plan.items.at[plan.items.count - 1] = axis;
        }
    }
    for (int k = 0; widest && k < plan.items.count && !plan.lanes.count; k++)
        for (int span = RUN; span > 1 && !plan.lanes.count && work >= RUN * span * plan.threads;
             span--)
            if (!(widest->axes & axis_bit(plan.items.at[k])))
                hold(&plan, plan.items.at[k], span);
    if (grid->is_team_adjacent && work >= RUN * plan.threads / 2)
        hold(&plan, last_axis(plan.terms), RUN);
    else if (!plan.lanes.count && work >= RUN * RUN * plan.threads &&
             count_of(&plan, plan.items) >= RUN * plan.threads / 32)
        hold(&plan, last_axis(plan.items), RUN);

    double items = fmax(count_of(&plan, plan.items), 1), steps = count_of(&plan, plan.terms);
    double team = plan.threads / items;
    if (!grid->is_team_adjacent)
        team = fmin(team, BLOCK_THREADS / fmin(items, SECTOR));
    else if (units > 1)
        team = fmax(team, SECTOR);
    grid->team = power_within(fmax(fmin(team, steps / 2), 2 * terms / MOST_STEPS));
    return end_plan(&plan, node, grid);
}

// Points run at once along the axes that cannot collide, since each alone sets a coordinate. If
// those are few, more threads go through all the points, and each keeps the cells that it owns.
static bool spread_scatter(const Node *node, int units, Grid *grid) {
    (void)units;
    if (node->kind != NODE_NEST || !nest_is_scatter(&node->nest))
        return false;
    Plan plan = {.nest = node->nest};
    Nest *nest = &plan.nest;
    Axes apart = 0;
    for (int k = 0; k < nest->store.rank; k++) {
        Index at = nest->store.at[k];
        Size stride = __builtin_popcountll(at->axes) == 1
                          ? index_stride(at, __builtin_ctzll(at->axes))
                          : NULL;
        apart |= stride && (stride->low > 0 || stride->high < 0) ? at->axes : 0;
    }
    plan.items = axis_list(apart);
    plan.terms = axis_list(moving_axes(nest) & ~apart);
    // An odd number of owners divides cells evenly whose strides are powers of two.
    int owners = power_within(
        fmin(16 * BLOCK_THREADS / count_of(&plan, plan.items), count_of(&plan, plan.terms) / 16));
    if (owners > 1 && nest->box.rank < MAX_AXES / 2) {
        Size count = index_constant(nest->pool, owners + 1);
        Index cell = store_offset(nest);
        for (int k = 0; k < plan.items.count; k++)
            cell = expr_replace(cell, nest_variable(nest, plan.items.at[k]),
                                index_constant(nest->pool, 0));
        AxisList items = axis_list(axis_bit(nest->box.rank));
        nest_require(nest, index_equal(index_modulo(cell, count), nest_add_axis(nest, count)));
        axis_list_append(&items, plan.items);
        plan.items = items;
    }
    return end_plan(&plan, node, grid);
}

const Routine routine_gpu_map = {.name = "map", .spread = spread_map};
const Routine routine_gpu_window = {.name = "window", .spread = spread_window};
const Routine routine_gpu_reduce = {.name = "reduce", .spread = spread_reduction};
const Routine routine_gpu_scatter = {.name = "scatter", .spread = spread_scatter};
