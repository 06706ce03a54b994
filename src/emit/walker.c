// Values leave the loops that they do not depend on.
#include "emit/walker.h"

#include "emit/scalars/values.h"

const char *const combine_names[] = {[COMBINE_SUM] = "GK_SUM",
                                     [COMBINE_PRODUCT] = "GK_PRODUCT",
                                     [COMBINE_MAX] = "GK_MAX",
                                     [COMBINE_MIN] = "GK_MIN"};

const char *open_loop(Writer *writer, int axis, Index begin, Index end, const char *step,
                      int unit) {
    const char *first = write_index(writer, begin), *last = write_index(writer, end);
    if (unit) {
        const char *units =
            write_index(writer, index_divide_up(end, index_constant(end->pool, unit)));
        write_line(writer, "const ptrdiff_t begin = gk_share(%s, part, parts) * %d;", units, unit);
        write_line(writer,
                   "const ptrdiff_t end = gk_least(gk_share(%s, part + 1, parts) * %d, %s);", units,
                   unit, last);
        first = "begin", last = "end";
    }
    write_open(writer, "for (ptrdiff_t i%d = %s; i%d < %s; i%d%s%s)", axis, first, axis, last, axis,
               step ? " += " : "++", step ? step : "");
    return last;
}

// Computes now the parts of `e` that depend only on the loops that are open.
static void write_early(Writer *writer, Expr e, Axes open, Map *seen) {
    if (expr_is_constant(e) || e->op == OP_VARIABLE || map_get_pointer(seen, e))
        return;
    map_put_pointer(writer->context, seen, e, e);
    bool is_ready = !(e->axes & ~open) && !(e->has & HAS_ACCUMULATOR);
    if (is_ready && (e->has & HAS_LOAD) && !expr_varies(writer, e) && is_safe_to_evaluate(e) &&
        (!expr_is_index(e) || e->op == OP_CLAMP)) {
        write_scalar(writer, e);
        return;
    }
    for (int k = 0; k < e->count; k++)
        write_early(writer, e->operands[k], open, seen);
}

// The axis of jammed sums opens after the inner ones.
void walk_open_axis(Walk *walk, int axis) {
    const Kernel *kernel = walk->kernel;
    Writer *writer = walk->writer;
    Axes late = kernel->is_jammed ? axis_bit(walk->nest->kept - 1) : 0;
    Map seen = {0};
    if (axis_bit(axis) != late)
        write_early(writer, walk->nest->body, first_axes(axis) & ~late, &seen);
    if (axis < walk->nest->kept)
        write_early(writer, nest_result(walk->nest), first_axes(axis), &seen);

    bool is_vector = axis == kernel->vector_axis, is_row = axis == writer->row_axis;
    const char *step = is_vector ? walk->renderer->step
                       : is_row  ? format_string(writer->context, "%d", walk->rows)
                                 : NULL;
    int unit = axis != walk->shared_axis ? 0 : is_vector ? GK_PANEL : 1;
    if (!unit && axis == walk->nest->box.rank - 1 && kernel->vector_axis < 0 &&
        nest_is_map(walk->nest) && dtype_bytes(walk->nest->output->dtype) == 8 &&
        expr_is_constant(kernel->end[axis]) && kernel->end[axis]->low >= GK_PANEL)
        write_line(writer, "GK_INDEPENDENT");
    const char *end = open_loop(writer, axis, kernel->begin[axis], kernel->end[axis], step, unit);
    if (is_row)
        walk->rows_left = format_string(writer->context, "%s - i%d", end, axis);
    if (is_vector)
        walk->renderer->enter(walk, end);
}

// Opens the loops that are not kept, and the guard.
static void open_inner(Walk *walk) {
    for (int axis = walk->nest->kept; axis < walk->nest->box.rank; axis++)
        walk_open_axis(walk, axis);
    if (!expr_equals(walk->nest->guard, 1))
        write_open(walk->writer, "if (%s)", write_scalar(walk->writer, walk->nest->guard));
}

// Returns what to store.
static Expr walk_inner(Walk *walk) {
    const Nest *nest = walk->nest;
    int depth = walk->writer->depth;
    if (nest_is_reduction(nest)) {
        walk->accumulator = expr_accumulator(nest->pool, nest->body->dtype);
        walk->renderer->start(walk);
        open_inner(walk);
        walk->renderer->add(walk);
        close_blocks(walk->writer, walk->writer->depth - depth);
        return walk->renderer->finish(walk);
    }
    open_inner(walk);
    Expr value = nest->body;
    if (nest->combine != COMBINE_ASSIGN)
        value = expr_binary(combine_op(nest->combine), expr_load(nest->output, nest->store), value);
    return expr_cast(value, nest->output->dtype);
}

// The outermost kept axis that is long enough to share evenly, or else the longest.
static int choose_shared_axis(const Nest *nest) {
    enum { LONG_ENOUGH = 16 };
    int longest = 0;
    for (int axis = 0; axis < nest->kept && nest->box.at[longest]->high < LONG_ENOUGH; axis++)
        if (nest->box.at[axis]->high > nest->box.at[longest]->high)
            longest = axis;
    return longest;
}

void walk_nest(Walk walk, bool is_shared) {
    const Nest *nest = walk.nest = &walk.kernel->nest;
    Writer *writer = walk.writer;
    int vector_axis = writer->vector_axis = walk.kernel->vector_axis;
    writer->is_accumulator_vector = vector_axis >= 0 && vector_axis < nest->kept;
    walk.shared_axis = is_shared ? choose_shared_axis(nest) : -1;
    walk.rows_left = "1";
    if (is_shared && nest->kept == 0) { // a border of one cell, beside kernels that have more
        walk.shared_axis = -1;
        write_open(writer, "if (part == parts - 1)");
    }
    for (int axis = 0; axis < nest->kept - walk.kernel->is_jammed; axis++)
        walk_open_axis(&walk, axis);
    Expr value = walk_inner(&walk);
    if (writer->is_accumulator_vector || (vector_axis >= 0 && nest_is_scatter(nest)))
        walk.renderer->store(&walk, value);
    else
        write_scalar_store(writer, nest->output, nest->store.at[0], write_scalar(writer, value));
    close_blocks(writer, writer->depth - 1);
}
