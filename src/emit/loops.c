// Prints any nest as loops. Values leave the loops that they do not depend on.
#include "emit/kernels.h"
#include "emit/vector.h"

typedef struct {
    const Kernel *kernel;
    const Nest *nest;
    Writer *writer;
    int shared_axis; // the one that threads divide, or -1
    Axes unopened;   // a kept axis whose loop comes after the inner ones
} Loops;

const char *const combine_names[] = {[COMBINE_SUM] = "GK_SUM",
                                     [COMBINE_PRODUCT] = "GK_PRODUCT",
                                     [COMBINE_MAX] = "GK_MAX",
                                     [COMBINE_MIN] = "GK_MIN"};

static void open_loop_between(Writer *writer, int axis, const char *begin, const char *end,
                              const char *step) {
    write_open(writer, "for (ptrdiff_t i%d = %s; i%d < %s; i%d%s%s)", axis, begin, axis, end, axis,
               step ? " += " : "++", step ? step : "");
}

void open_loop(Writer *writer, int axis, Index begin, Index end, const char *step) {
    const char *first = write_index(writer, begin);
    open_loop_between(writer, axis, first, write_index(writer, end), step);
}

void open_shared_loop(Writer *writer, int axis, Size end, int unit, const char *step) {
    const char *units = write_index(writer, index_divide_up(end, index_constant(end->pool, unit)));
    write_line(writer, "const ptrdiff_t begin = gk_share(%s, part, parts) * %d;", units, unit);
    write_line(writer, "const ptrdiff_t end = gk_least(gk_share(%s, part + 1, parts) * %d, %s);",
               units, unit, write_index(writer, end));
    open_loop_between(writer, axis, "begin", "end", step);
}

// Computes now the parts of `e` that depend only on the loops that are open.
static void hoist(Writer *writer, Expr e, Axes open, Map *seen) {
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
        hoist(writer, e->operands[k], open, seen);
}

static void open_axis(const Loops *loops, int axis) {
    const Kernel *kernel = loops->kernel;
    Writer *writer = loops->writer;
    Map seen = {0};
    if (axis_bit(axis) != loops->unopened)
        hoist(writer, loops->nest->body, first_axes(axis) & ~loops->unopened, &seen);
    if (axis < loops->nest->kept)
        hoist(writer, nest_result(loops->nest), first_axes(axis), &seen);

    bool is_vector = axis == kernel->vector_axis;
    Index begin = kernel->begin[axis], end = kernel->end[axis];
    if (axis == loops->shared_axis)
        open_shared_loop(writer, axis, end, is_vector ? PANEL_COLUMNS : 1,
                         is_vector ? "GK_LANES" : NULL);
    else
        open_loop(writer, axis, begin, end, is_vector ? "GK_LANES" : NULL);
    if (!is_vector)
        return;
    Size extent = index_subtract(end, begin);
    const char *left =
        format_string(writer->context, "gk_lanes_left(i%d, %s)", axis, write_index(writer, end));
    if (expr_is_constant(extent) && extent->low % PANEL_COLUMNS == 0)
        left = "GK_LANES";
    else if (expr_is_constant(extent))
        left = format_string(writer->context, "%s %% GK_LANES ? %s : GK_LANES",
                             write_index(writer, extent), left);
    write_line(writer, "const int lanes = %s;", left);
}

static int open_axes(const Loops *loops, int begin, int end) {
    for (int axis = begin; axis < end; axis++)
        open_axis(loops, axis);
    return end - begin;
}

// Opens the loops that are not kept, and the guard. Returns how many blocks that is.
static int open_inner(const Loops *loops) {
    int blocks = open_axes(loops, loops->nest->kept, loops->nest->box.rank);
    if (expr_equals(loops->nest->guard, 1))
        return blocks;
    write_open(loops->writer, "if (%s)", write_scalar(loops->writer, loops->nest->guard));
    return blocks + 1;
}

static void write_store(const Loops *loops, Expr value, bool is_vector) {
    Writer *writer = loops->writer;
    const Nest *nest = loops->nest;
    if (is_vector)
        write_vector_store(writer, nest->output, nest->store.at[0], value);
    else
        write_scalar_store(writer, nest->output, nest->store.at[0], write_scalar(writer, value));
}

static void write_scalar_reduction(const Loops *loops, Expr accumulator) {
    Writer *writer = loops->writer;
    const Nest *nest = loops->nest;
    write_line(writer, "%s total = %s;", value_type(accumulator->dtype),
               write_scalar(writer, nest->initial));
    bind_local(writer, accumulator, FORM_SCALAR, "total");
    int blocks = open_inner(loops);
    Expr next = expr_binary(combine_op(nest->combine), accumulator, nest->body);
    if (next != accumulator)
        write_line(writer, "total = %s;", write_scalar(writer, next));
    close_blocks(writer, blocks);
}

// Leaves the loop over the last kept axis open, with the accumulator bound to each total in turn.
static void write_jammed_reduction(const Loops *loops, Expr accumulator) {
    Writer *writer = loops->writer;
    const Nest *nest = loops->nest;
    int axis = nest->kept - 1, count = (int)nest->box.at[axis]->low;
    DType dtype = accumulator->dtype;
    const char *type = dtype == DTYPE_INT32 ? "int32_t" : value_type(dtype);
    Text totals = {.context = writer->context};
    for (int k = 0; k < count; k++) {
        write_line(writer, "%s total%d = %s;", type, k, write_scalar(writer, nest->initial));
        text_printf(&totals, "%stotal%d", k ? ", " : "", k);
    }
    int blocks = open_inner(loops);
    for (int k = 0; k < count; k++) {
        Expr term =
            expr_replace(nest->body, nest_variable(nest, axis), index_constant(nest->pool, k));
        Expr next = expr_binary(combine_op(nest->combine), accumulator, term);
        write_scalar(writer, term); // where the other totals can share its parts
        write_open(writer, "%s", "");
        bind_local(writer, accumulator, FORM_SCALAR, format_string(writer->context, "total%d", k));
        if (next != accumulator)
            write_line(writer, "total%d = (%s)%s;", k, type, write_scalar(writer, next));
        write_close(writer);
    }
    close_blocks(writer, blocks);
    write_line(writer, "const %s totals[] = {%s};", type, text_string(&totals));
    open_axis(loops, axis);
    define_local(writer, accumulator, FORM_SCALAR, value_type(dtype),
                 format_string(writer->context, "totals[i%d]", axis));
}

static void write_vector_reduction(const Loops *loops, Expr accumulator, bool is_across_lanes) {
    Writer *writer = loops->writer;
    const Nest *nest = loops->nest;
    const char *how = combine_names[nest->combine];
    write_line(writer, "gk_vector totals = gk_identity(%s);", how);
    int blocks = open_inner(loops);
    write_line(writer, "totals = gk_accumulate(%s, totals, %s, %s);", how,
               write_vector(writer, nest->body), is_across_lanes ? "lanes" : "GK_LANES");
    close_blocks(writer, blocks);
    if (!(nest->finish->has & HAS_ACCUMULATOR)) {
        write_line(writer, "(void)totals;");
    } else if (is_across_lanes) {
        define_local(writer, accumulator, FORM_SCALAR, "float",
                     format_string(writer->context, "gk_reduce(%s, totals)", how));
    } else {
        bind_local(writer, accumulator, FORM_VECTOR, "totals");
        writer->is_accumulator_vector = true;
    }
}

static void write_reduction(const Loops *loops) {
    const Nest *nest = loops->nest;
    int axis = loops->kernel->vector_axis;
    Expr accumulator = expr_accumulator(nest->pool, nest->body->dtype), result = nest->finish;
    if (loops->kernel->is_jammed) {
        write_jammed_reduction(loops, accumulator);
    } else if (axis < 0) {
        write_scalar_reduction(loops, accumulator);
    } else {
        write_vector_reduction(loops, accumulator, axis >= nest->kept);
        if (nest->initial != combine_identity(nest->pool, nest->combine, accumulator->dtype))
            result =
                expr_replace(result, accumulator,
                             expr_binary(combine_op(nest->combine), accumulator, nest->initial));
    }
    write_store(loops, result, axis >= 0 && axis < nest->kept);
}

static void write_scatter(const Loops *loops) {
    const Nest *nest = loops->nest;
    int blocks = open_inner(loops);
    Expr value = nest->body;
    if (nest->combine != COMBINE_ASSIGN)
        value = expr_binary(combine_op(nest->combine), expr_load(nest->output, nest->store), value);
    write_store(loops, expr_cast(value, nest->output->dtype), loops->kernel->vector_axis >= 0);
    close_blocks(loops->writer, blocks);
}

int choose_shared_axis(const Nest *nest) {
    enum { LONG_ENOUGH = 16 };
    int longest = 0;
    for (int axis = 0; axis < nest->kept && nest->box.at[longest]->high < LONG_ENOUGH; axis++)
        if (nest->box.at[axis]->high > nest->box.at[longest]->high)
            longest = axis;
    return longest;
}

KernelText write_loops(const Kernel *kernel, bool is_shared) {
    const Nest *nest = &kernel->nest;
    KernelText text = {.body = writer_new(nest->pool->context)};
    Loops loops = {kernel, nest, &text.body, is_shared ? choose_shared_axis(nest) : -1,
                   kernel->is_jammed ? axis_bit(nest->kept - 1) : 0};
    text.body.vector_axis = kernel->vector_axis;
    open_axes(&loops, 0, nest->kept - kernel->is_jammed);
    if (nest_is_scatter(nest))
        write_scatter(&loops);
    else if (nest_is_reduction(nest))
        write_reduction(&loops);
    else
        write_store(&loops, nest->body, kernel->vector_axis >= 0);
    close_blocks(&text.body, nest->kept);
    return text;
}
