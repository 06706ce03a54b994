// Renders a nest a strip at a time. Short rows share a strip, so that calls stay few.
#include "base/integer.h"
#include "emit/scalars/values.h"
#include "emit/strips/values.h"
#include "emit/walker.h"
#include "runtime/host/hosted.h"

// Whether strips can span the row axis: the inner loops must be the same for all of them.
static bool can_span_rows(const Kernel *kernel, const Strips *strips) {
    const Nest *nest = &kernel->nest;
    for (int axis = nest->kept; axis < nest->box.rank; axis++)
        if (expr_varies(strips->writer, kernel->begin[axis]) ||
            expr_varies(strips->writer, kernel->end[axis]))
            return false;
    if (kernel->is_integer)
        return !expr_varies(strips->writer, nest->guard);
    return !expr_varies(strips->writer, nest->guard) &&
           strips_can_address(strips, nest->store.at[0]) && strips_are_native(strips, nest->body) &&
           strips_are_native(strips, nest_result(nest));
}

// Sets the writer's axes, and returns the rows in a strip.
static int choose_rows(const Kernel *kernel, const Strips *strips) {
    enum { FEWEST_ROWS = 4 }; // longer ones lose more by copies of what the rows share
    Writer *writer = strips->writer;
    int column = writer->vector_axis = kernel->vector_axis;
    int rows = (int)(GK_STRIP_FLOATS / round_up(kernel->nest.box.at[column]->high, GK_PANEL));
    writer->row_axis = column - 1;
    writer->is_accumulator_vector = column < kernel->nest.kept;
    if (column > 0 && column < kernel->nest.kept && rows >= FEWEST_ROWS &&
        can_span_rows(kernel, strips))
        return rows;
    writer->row_axis = -1;
    return 1;
}

static void enter(Walk *walk, const char *end) {
    write_line(walk->writer, "const int size = " NATIVE ".block(segments, %s, %d, %s - i%d);",
               walk->rows_left, walk->rows, end, walk->writer->vector_axis);
}

// Either each point of a strip has a total of its own, or they all go into one.
static void start(Walk *walk) {
    Writer *writer = walk->writer;
    const char *initial = write_scalar(writer, walk->nest->initial);
    if (writer->is_accumulator_vector) {
        const char *totals = reserve_strip(walk->state);
        write_line(writer, NATIVE ".fill(%s, %s, size);", totals, initial);
        bind_local(writer, walk->accumulator, FORM_VECTOR, totals);
    } else {
        write_line(writer, "float total = %s;", initial);
        bind_local(writer, walk->accumulator, FORM_SCALAR, "total");
    }
}

static void add(Walk *walk) {
    Writer *writer = walk->writer;
    const char *terms = write_strip(walk->state, walk->nest->body);
    const char *totals = find_local(writer, walk->accumulator, FORM_VECTOR);
    if (totals)
        write_line(writer, NATIVE ".apply[%d](%s, %s, %s, size);",
                   (int)combine_op(walk->nest->combine), totals, totals, terms);
    else
        write_line(writer, "total = " NATIVE ".reduce(segments, %s, %s, total);",
                   combine_names[walk->nest->combine], terms);
}

static Expr finish(Walk *walk) { return walk->nest->finish; }

static void store(Walk *walk, Expr value) {
    write_strip_store(walk->state, walk->nest->output, walk->nest->store.at[0], value);
}

static void start_integers(Walk *walk) {
    const char *totals = write_integer_strip(walk->state, walk->nest->initial);
    bind_local(walk->writer, walk->nest->initial, FORM_VECTOR, NULL);
    bind_local(walk->writer, walk->accumulator, FORM_VECTOR, totals);
}

static void add_integers(Walk *walk) {
    const char *terms = write_integer_strip(walk->state, walk->nest->body);
    const char *totals = find_local(walk->writer, walk->accumulator, FORM_VECTOR);
    write_line(walk->writer, NATIVE ".apply_ints[%d](%s, %s, %s, 0, size);",
               (int)combine_op(walk->nest->combine), totals, totals, terms);
}

static void store_integers(Walk *walk, Expr value) {
    write_integer_strip_store(walk->state, walk->nest->output, walk->nest->store.at[0], value);
}

KernelText write_strip_kernel(const Kernel *kernel, bool is_shared) {
    static const Renderer integers = {"GK_STRIP_FLOATS", enter,  start_integers,
                                      add_integers,      finish, store_integers};
    static const Renderer renderer = {"GK_STRIP_FLOATS", enter, start, add, finish, store};
    if (kernel->tuning)
        return (kernel->tuning->routine->is_micro ? write_vector_kernel
                                                  : write_strip_routine)(kernel, is_shared);
    kernel = lower_to_loops(kernel->node, *kernel->source, strip_cycles);
    KernelText text = kernel_text_new(kernel);
    if (kernel->vector_axis < 0)
        return write_wide_kernel(kernel, is_shared, &text) ? text
                                                           : write_scalar_loops(kernel, is_shared);
    Strips strips = {.writer = &text.body};
    declare_strips(&strips);
    write_line(&text.body, "gk_segments segments[1];");
    walk_nest((Walk){.renderer = kernel->is_integer ? &integers : &renderer,
                     kernel,
                     &text.body,
                     &strips,
                     choose_rows(kernel, &strips)},
              is_shared);
    define_strip_count(&strips, &text);
    return text;
}
