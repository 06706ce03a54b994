// Prints a nest as loops over strips. Short rows share a strip, so that calls stay few.
#include "base/integer.h"
#include "emit/scalar.h"
#include "emit/strips.h"
#include "runtime/hosted.h"

typedef struct {
    const Kernel *kernel;
    const Nest *nest;
    Strips strips;
    int shared_axis; // the one that threads divide, or -1
    int rows;        // in a strip
    const char *rows_left;
} Loops;

// Whether strips can span the row axis: the inner loops must be the same for all of them.
static bool can_span_rows(const Loops *loops) {
    const Nest *nest = loops->nest;
    const Strips *strips = &loops->strips;
    for (int axis = nest->kept; axis < nest->box.rank; axis++)
        if (strips_vary(strips, loops->kernel->begin[axis]) ||
            strips_vary(strips, loops->kernel->end[axis]))
            return false;
    return !strips_vary(strips, nest->guard) && strips_can_address(strips, nest->store.at[0]) &&
           strips_are_native(strips, nest->body) && strips_are_native(strips, nest_result(nest));
}

static void choose_rows(Loops *loops) {
    int column = loops->strips.column_axis;
    loops->rows = (int)(GK_STRIP_FLOATS / round_up(loops->nest->box.at[column]->high, GK_PANEL));
    loops->strips.row_axis = column - 1;
    if (column == 0 || column >= loops->nest->kept || loops->rows < 2 || !can_span_rows(loops)) {
        loops->strips.row_axis = -1;
        loops->rows = 1;
    }
}

static void open_axis(Loops *loops, int axis) {
    Writer *writer = loops->strips.writer;
    bool is_column = axis == loops->strips.column_axis, is_row = axis == loops->strips.row_axis;
    const char *step = format_string(writer->context, "%d",
                                     is_column ? GK_STRIP_FLOATS
                                     : is_row  ? loops->rows
                                               : 1);
    Index end = loops->kernel->end[axis];
    if (axis == loops->shared_axis)
        open_shared_loop(writer, axis, end, is_column ? PANEL_COLUMNS : 1, step);
    else
        open_loop(writer, axis, loops->kernel->begin[axis], end, step);
    const char *left =
        format_string(writer->context, "%s - i%d",
                      axis == loops->shared_axis ? "end" : write_index(writer, end), axis);
    if (is_row)
        loops->rows_left = left;
    if (is_column)
        write_line(writer, "const int size = " NATIVE ".block(runs, %s, %d, %s);", loops->rows_left,
                   loops->rows, left);
}

// Opens the loops that are not kept, and the guard. Returns how many blocks that is.
static int open_inner(Loops *loops) {
    const Nest *nest = loops->nest;
    for (int axis = nest->kept; axis < nest->box.rank; axis++)
        open_axis(loops, axis);
    write_open(loops->strips.writer, "if (%s)", write_scalar(loops->strips.writer, nest->guard));
    return nest->box.rank - nest->kept + 1;
}

static void write_store(Loops *loops, Expr value) {
    write_strip_store(&loops->strips, loops->nest->output, loops->nest->store.at[0], value);
}

// Each point of a strip has a total of its own.
static void write_reduction_of_strips(Loops *loops, Expr accumulator) {
    const Nest *nest = loops->nest;
    Writer *writer = loops->strips.writer;
    const char *totals = reserve_strip(&loops->strips);
    write_line(writer, NATIVE ".fill(%s, %s, size);", totals, write_scalar(writer, nest->initial));
    int blocks = open_inner(loops);
    write_line(writer, NATIVE ".apply[%d](%s, %s, %s, size);", (int)combine_op(nest->combine),
               totals, totals, write_strip(&loops->strips, nest->body));
    close_blocks(writer, blocks);
    bind_local(writer, accumulator, FORM_VECTOR, totals);
    write_store(loops, nest->finish);
}

// The points of the strips all go into one total.
static void write_reduction_along_strips(Loops *loops, Expr accumulator) {
    const Nest *nest = loops->nest;
    Writer *writer = loops->strips.writer;
    write_line(writer, "float total = %s;", write_scalar(writer, nest->initial));
    int blocks = open_inner(loops);
    write_line(writer, "total = " NATIVE ".reduce(runs, %s, %s, total);",
               combine_names[nest->combine], write_strip(&loops->strips, nest->body));
    close_blocks(writer, blocks);
    bind_local(writer, accumulator, FORM_SCALAR, "total");
    write_scalar_store(writer, nest->output, nest->store.at[0], write_scalar(writer, nest->finish));
}

static void write_scatter(Loops *loops) {
    const Nest *nest = loops->nest;
    int blocks = open_inner(loops);
    write_store(loops, nest->combine == COMBINE_ASSIGN
                           ? nest->body
                           : expr_binary(combine_op(nest->combine),
                                         expr_load(nest->output, nest->store), nest->body));
    close_blocks(loops->strips.writer, blocks);
}

static KernelText write_strip_loops(const Kernel *kernel, bool is_shared) {
    const Nest *nest = &kernel->nest;
    KernelText text = {.body = writer_new(nest->pool->context)};
    Loops loops = {
        .kernel = kernel,
        .nest = nest,
        .strips = {.writer = &text.body,
                   .column_axis = kernel->vector_axis,
                   .is_accumulator_strip = kernel->vector_axis < nest->kept},
        .shared_axis = is_shared ? choose_shared_axis(nest) : -1,
        .rows_left = "1",
    };
    choose_rows(&loops);
    declare_strips(&loops.strips);
    write_line(&text.body, "gk_runs runs[1];");
    for (int axis = 0; axis < nest->kept; axis++)
        open_axis(&loops, axis);
    Expr accumulator = expr_accumulator(nest->pool, DTYPE_FLOAT32);
    if (nest_is_scatter(nest))
        write_scatter(&loops);
    else if (nest_is_map(nest))
        write_store(&loops, nest->body);
    else if (kernel->vector_axis < nest->kept)
        write_reduction_of_strips(&loops, accumulator);
    else
        write_reduction_along_strips(&loops, accumulator);
    close_blocks(&text.body, nest->kept);
    text.helpers = define_strip_count(&loops.strips);
    return text;
}

KernelText write_strip_kernel(const Kernel *kernel, bool is_shared) {
    if (kernel->tuning)
        return write_strip_routine(kernel, is_shared);
    return (kernel->vector_axis >= 0 ? write_strip_loops : write_loops)(kernel, is_shared);
}
