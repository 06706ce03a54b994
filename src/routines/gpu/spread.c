// The choice of a GPU routine, and the changes to nests that they all make.
#include "routines/gpu/spread.h"

#include "routines/operands.h"
#include "schedule/kernel.h"

const Grid *spread_node(const Node *node, int units) {
    Context *context = node->kind == NODE_NEST    ? node->nest.pool->context
                       : node->kind == NODE_GROUP ? node->group.tile->pool->context
                                                  : node->call.outputs.items[0]->pool->context;
    Grid *grid = NEW(context, Grid, 1);
    for (const Routine *const *row = routines; *row; row++) {
        *grid = (Grid){.routine = *row, .team = 1};
        if ((*row)->spread && (*row)->spread(node, units, grid))
            return grid;
    }
    return NULL;
}

// A tensor that may be empty has no cell to clamp to, so its loads stay behind branches.
static Expr clamp_load(Expr e, void *unused) {
    (void)unused;
    if (e->op != OP_LOAD || load_is_in_bounds(e) ||
        shape_count(e->pool, e->tensor->shape)->low <= 0)
        return e;
    Tuple position = load_position(e);
    for (int k = 0; k < position.rank; k++)
        position.at[k] =
            index_max(index_min(position.at[k], index_offset(e->tensor->shape.at[k], -1)),
                      index_constant(e->pool, 0));
    return expr_load(e->tensor, position);
}

// Zero times an infinity would be NaN, so a factor takes a mask alone only if the other is
// constant, or if the mask is its own padding.
static Expr mask_factors(const Nest *nest, bool avoids_branches) {
    Expr sides[2], rest = expr_bool(nest->pool, true);
    for (int k = 0; k < 2; k++) {
        Expr side = nest->body->operands[k];
        Expr mask = guard_within(nest, side->axes), clamped = expr_rewrite(side, clamp_load, NULL);
        bool has_all = !(nest->guard->axes & ~side->axes);
        if (!has_all && !is_safe_to_evaluate(clamped))
            return NULL;
        sides[k] =
            expr_select(mask, has_all && !avoids_branches ? side : clamped, expr_like(side, 0));
    }
    FOR_EACH_OF (test, expr_conjuncts(nest->guard)) {
        bool is_taken = false;
        for (int k = 0; k < 2; k++) {
            Expr side = nest->body->operands[k], other = nest->body->operands[!k];
            is_taken |= !(test->axes & ~side->axes) &&
                        (!(test->axes & ~other->axes) || !dtype_is_float(side->dtype) ||
                         expr_is_static(other) || !is_safe_to_evaluate(side));
        }
        rest = is_taken ? rest : expr_and(rest, test);
    }
    return expr_equals(rest, 1) ? expr_multiply(sides[0], sides[1]) : NULL;
}

Nest unguarded(const Nest *source, bool avoids_branches) {
    Nest nest = *source;
    split_divided_axes(&nest);
    if (!nest_is_reduction(&nest) || expr_equals(nest.guard, 1))
        return nest;
    Expr product = nest_is_sum_of_products(&nest) ? mask_factors(&nest, avoids_branches) : NULL;
    nest.body = product ? product
                        : expr_select(nest.guard, expr_rewrite(nest.body, clamp_load, NULL),
                                      combine_identity(nest.pool, nest.combine, nest.body->dtype));
    nest.guard = expr_bool(nest.pool, true);
    return nest;
}

Expr widest_load(const Nest *nest, Expr e, bool at_run_time) {
    Expr widest = NULL;
    double most = -1;
    FOR_EACH_OF (load, expr_find(e, OP_LOAD)) {
        double points = count_points(nest, load->axes);
        if (at_run_time && load->tensor->is_static)
            points = -1 / (points + 2);
        if (points >= most)
            widest = load, most = points;
    }
    return widest;
}

static Expr unclamp(Expr e, void *unused) {
    (void)unused;
    bool clamps =
        (e->op == OP_LEAST || e->op == OP_MOST) && !e->operands[0]->axes != !e->operands[1]->axes;
    return clamps ? e->operands[!e->operands[0]->axes] : e;
}

static Index plain_offset(Expr load) { return expr_rewrite(load_offset(load), unclamp, NULL); }

bool runs_along(const Nest *nest, Expr e, int axis) {
    Expr load = widest_load(nest, e, false);
    return load && axis >= 0 && stride_size(plain_offset(load), axis) == 1;
}

AxisList kept_order(const Nest *nest, Axes axes) {
    AxisList list = axis_list(axes & moving_axes(nest) & first_axes(nest->kept));
    axis_list_sort(&list, store_offset(nest));
    return list;
}

AxisList term_order(const Nest *nest) {
    AxisList list = axis_list(moving_axes(nest) & nest_reduced_axes(nest));
    Expr input = widest_load(nest, nest->body, true);
    if (input)
        axis_list_sort(&list, plain_offset(input));
    return list;
}

bool has_runs(const Nest *nest, int axis, int64_t span) {
    return axis >= 0 && nest->box.rank < MAX_AXES / 2 &&
           index_is(index_modulo(nest->box.at[axis], index_constant(nest->pool, span)), 0);
}

void add_lanes(Nest *nest, int axis, int64_t span, AxisList *lanes) {
    Size size = index_constant(nest->pool, span);
    Shape box = tuple_with(nest->box, axis, index_divide(nest->box.at[axis], size));
    tuple_push(&box, size);
    Tuple values = shape_variables(box);
    values.rank--;
    values.at[axis] = index_add(index_scale(values.at[axis], span), values.at[values.rank]);
    lanes->at[lanes->count++] = values.rank;
    nest_reindex(nest, box, nest->kept, &values);
}

Size count_along(const Nest *nest, AxisList axes) {
    Size count = index_constant(nest->pool, 1);
    for (int k = 0; k < axes.count; k++)
        count = index_multiply(count, nest->box.at[axes.at[k]]);
    return count;
}

Nest bundled(const Nest *source, const AxisList *lists, int count, int kept) {
    Nest nest = flatten_nest(source);
    AxisList order = {0};
    for (int k = 0; k < count; k++)
        axis_list_append(&order, lists[k].count ? lists[k] : (AxisList){1, {NEW_AXIS}});
    reorder_axes(&nest, order, order.count);
    for (int k = 0; k < count; k++)
        for (int left = lists[k].count - 1; left > 0; left--)
            merge_axes(&nest, k + left - 1);
    nest.kept = kept;
    return nest;
}

void add_setting(Grid *grid, const char *name, Size value) {
    PUSH(value->pool->context, grid->settings, (Setting){name, value});
}

void add_hook(Grid *grid, const char *name, const Nest *source, Expr value, bool stores,
              const AxisList *lists, int count, int run_axis) {
    enum { MOST_LISTS = 4 };
    Nest nest = nest_over(source->pool, source->box);
    nest.body = value;
    nest.output = source->output;
    nest.store = source->store;
    for (int k = 0; k < nest.store.rank && !stores; k++)
        nest.store.at[k] = index_constant(nest.pool, 0);
    AxisList all[MOST_LISTS] = {{0}};
    for (int k = 0; k < count; k++)
        all[k] = lists[k];
    if (run_axis >= 0)
        add_lanes(&nest, run_axis, RUN, &all[count]);
    // A branch, unlike a select, lets the thread go on before its loads have come.
    const Expr *sides = nest.body->operands;
    if (nest.body->op == OP_SELECT && !(nest.body->has & HAS_ACCUMULATOR) && !stores &&
        expr_equals(sides[2], 0) && !(sides[0]->axes & ~first_axes(source->box.rank)))
        nest.guard = sides[0], nest.body = sides[1];
    Hook hook = {name, bundled(&nest, all, count + 1, count + 1)};
    hook.nest.output = stores ? hook.nest.output : NULL;
    PUSH(nest.pool->context, grid->hooks, hook);
}
