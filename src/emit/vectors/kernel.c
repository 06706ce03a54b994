// Renders a kernel as vector C: loops a vector at a time, or calls of the runtime's methods.
#include "emit/vectors/values.h"
#include "emit/walker.h"
#include "routines/integer_matmul.h"

static void enter(Walk *walk, const char *end) {
    Writer *writer = walk->writer;
    int axis = writer->vector_axis;
    Size extent = index_subtract(walk->kernel->end[axis], walk->kernel->begin[axis]);
    const char *left = format_string(writer->context, "gk_lanes_left(i%d, %s)", axis, end);
    if (expr_is_constant(extent) && extent->low % GK_PANEL == 0)
        left = "GK_LANES";
    else if (expr_is_constant(extent))
        left = format_string(writer->context, "%s %% GK_LANES ? %s : GK_LANES",
                             write_index(writer, extent), left);
    write_line(writer, "const int lanes = %s;", left);
}

static void start(Walk *walk) {
    write_line(walk->writer, "gk_vector totals = gk_identity(%s);",
               combine_names[walk->nest->combine]);
}

static void add(Walk *walk) {
    Writer *writer = walk->writer;
    write_line(writer, "totals = gk_accumulate(%s, totals, %s, %s);",
               combine_names[walk->nest->combine], write_vector(writer, walk->nest->body),
               writer->is_accumulator_vector ? "GK_LANES" : "lanes");
}

static Expr finish(Walk *walk) {
    Writer *writer = walk->writer;
    const Nest *nest = walk->nest;
    Expr total = walk->accumulator;
    if (!(nest->finish->has & HAS_ACCUMULATOR))
        write_line(writer, "(void)totals;");
    else if (writer->is_accumulator_vector)
        bind_local(writer, total, FORM_VECTOR, "totals");
    else
        define_local(
            writer, total, FORM_SCALAR, "float",
            format_string(writer->context, "gk_reduce(%s, totals)", combine_names[nest->combine]));
    if (nest->initial == combine_identity(nest->pool, nest->combine, total->dtype))
        return nest->finish;
    return expr_replace(nest->finish, total,
                        expr_binary(combine_op(nest->combine), total, nest->initial));
}

static void store(Walk *walk, Expr value) {
    write_vector_store(walk->writer, walk->nest->output, walk->nest->store.at[0], value);
}

// Returns the values of its frame.
static const char *write_finish(const Kernel *kernel, KernelText *text) {
    const Nest *nest = &kernel->nest;
    Writer finish = finish_writer(kernel);
    const char *head = format_string(finish.context,
                                     "GK_INLINE void " KERNEL_NAME "_finish(const void *data, "
                                     "gk_vector result, ptrdiff_t i%d, ptrdiff_t i%d, int lanes)",
                                     nest->kept - 2, nest->kept - 1);
    if (!has_scalar_finish(kernel)) {
        write_line(&finish, "(void)result, (void)i%d, (void)i%d;", nest->kept - 2, nest->kept - 1);
        bind_local(&finish, expr_accumulator(nest->pool, DTYPE_FLOAT32), FORM_VECTOR, "result");
        write_vector_store(&finish, nest->output, nest->store.at[0], nest->finish);
        return define_finish(kernel, &finish, head, text);
    }
    const char *frame = define_scalar_finish(kernel, text);
    if (!needs_exact_sums(nest->finish))
        text_printf(&text->helpers,
                    "%s {\n    " KERNEL_NAME "_each(data, &result, i%d, i%d, lanes);"
                    "\n}\n\n",
                    head, nest->kept - 2, nest->kept - 1);
    return frame;
}

static const char *method_call(const Kernel *kernel, const Method *method) {
    return format_string(
        kernel->nest.pool->context,
        kernel->is_general ? "gk_general_%s(shape, operands, %s)" : "gk_%s(&shape, &operands, %s)",
        method->name, needs_exact_sums(kernel->nest.finish) ? "0" : KERNEL_NAME "_finish");
}

KernelText write_vector_kernel(const Kernel *kernel, bool is_shared) {
    static const Renderer renderer = {"GK_LANES", enter, start, add, finish, store};
    if (!kernel->tuning && kernel->vector_axis < 0)
        return write_scalar_loops(kernel, is_shared);
    if (!kernel->tuning && kernel->is_integer)
        return write_integer_loops(kernel, is_shared);
    KernelText text = kernel_text_new(kernel);
    if (kernel->tuning) {
        open_routine_call(&text.body, kernel, write_finish(kernel, &text), true, is_shared);
        close_routine_call(&text.body, kernel, method_call);
    } else {
        walk_nest((Walk){.renderer = &renderer, kernel, &text.body}, is_shared);
    }
    return text;
}
