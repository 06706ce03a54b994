// Renders a nest one point at a time. Jammed sums go through the inner loops together.
#include "emit/scalars/values.h"
#include "emit/walker.h"

static int count_totals(const Walk *walk) {
    return walk->kernel->is_jammed ? (int)walk->nest->box.at[walk->nest->kept - 1]->low : 1;
}

static const char *total_type(const Walk *walk) {
    DType dtype = walk->accumulator->dtype;
    return dtype == DTYPE_INT32 ? "int32_t" : value_type(dtype);
}

static void start(Walk *walk) {
    for (int k = 0; k < count_totals(walk); k++)
        write_line(walk->writer, "%s total%d = %s;", total_type(walk), k,
                   write_scalar(walk->writer, walk->nest->initial));
}

static void add(Walk *walk) {
    Writer *writer = walk->writer;
    const Nest *nest = walk->nest;
    for (int k = 0; k < count_totals(walk); k++) {
        Expr term = nest->body;
        if (walk->kernel->is_jammed)
            term = expr_replace(term, nest_variable(nest, nest->kept - 1),
                                index_constant(nest->pool, k));
        Expr next = expr_binary(combine_op(nest->combine), walk->accumulator, term);
        if (next == walk->accumulator)
            continue;
        if (next->has & HAS_ACCUMULATOR)
            write_scalar(writer, term); // where the other totals can share its parts
        write_open(writer, "%s", "");
        bind_local(writer, walk->accumulator, FORM_SCALAR,
                   format_string(writer->context, "total%d", k));
        write_line(writer, "total%d = (%s)%s;", k, total_type(walk), write_scalar(writer, next));
        write_close(writer);
    }
}

static Expr finish(Walk *walk) {
    Writer *writer = walk->writer;
    const char *total = "total0";
    if (walk->kernel->is_jammed) {
        Text totals = {.context = writer->context};
        for (int k = 0; k < count_totals(walk); k++)
            text_printf(&totals, "%stotal%d", k ? ", " : "", k);
        write_line(writer, "const %s totals[] = {%s};", total_type(walk), text_string(&totals));
        walk_open_axis(walk, walk->nest->kept - 1);
        total = format_string(writer->context, "totals[i%d]", walk->nest->kept - 1);
    }
    if (walk->nest->finish->has & HAS_ACCUMULATOR)
        define_local(writer, walk->accumulator, FORM_SCALAR, value_type(walk->accumulator->dtype),
                     total);
    else
        write_line(writer, "(void)%s;", total);
    return walk->nest->finish;
}

KernelText write_scalar_loops(const Kernel *kernel, bool is_shared) {
    static const Renderer renderer = {.start = start, .add = add, .finish = finish};
    KernelText text = kernel_text_new(kernel);
    walk_nest((Walk){.renderer = &renderer, kernel, &text.body}, is_shared);
    return text;
}
