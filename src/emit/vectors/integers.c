// Renders integer arithmetic on the vectors of runtime/simd/integers.h.
#include "schedule/integers.h"
#include "emit/scalars/values.h"
#include "emit/vectors/values.h"
#include "emit/walker.h"

#define AS_ROW(OP, name) [OP_##OP] = #name,
static const char *const names[] = {INTEGER_PRIMITIVES(AS_ROW)};

static const char *write_integers(Writer *writer, Expr e);

// Opens a loop over the lanes, where scalar code finds the parts of `e` that are vectors.
static void open_lanes(Writer *writer, Expr e, Index offset) {
    ExprList parts = e ? integer_parts(e, writer->vector_axis) : (ExprList){0};
    const char **arrays = NEW(writer->context, const char *, parts.count + 1);
    FOR_EACH (part, parts) {
        const char *vector = write_integers(writer, part);
        arrays[part_at] = fresh_name(writer);
        write_line(writer, "int32_t %s[GK_INTS];", arrays[part_at]);
        write_line(writer, "gk_ints_store(%s, %s, 4, GK_INTS);", arrays[part_at], vector);
    }
    write_open(writer, "for (int lane = 0; lane < lanes; lane++)");
    writer->in_lane = true;
    FOR_EACH_OF (node, expr_nodes((e ? e : offset)->pool, (Expr[]){e, offset}, 2)) {
        if (expr_varies(writer, node)) { // an outer local holds a vector, or its first lane
            bind_local(writer, node, FORM_SCALAR, NULL);
            bind_local(writer, node, FORM_VECTOR, NULL);
        }
    }
    FOR_EACH (part, parts)
        bind_local(writer, part, FORM_SCALAR,
                   format_string(writer->context, "(int64_t)%s[lane]", arrays[part_at]));
}

static void close_lanes(Writer *writer) {
    writer->in_lane = false;
    write_close(writer);
}

static const char *code_by_lanes(Writer *writer, Expr e) {
    const char *array = fresh_name(writer);
    write_line(writer, "int32_t %s[GK_INTS] = {0};", array);
    open_lanes(writer, e, NULL);
    write_line(writer, "%s[lane] = (int32_t)%s;", array, write_scalar(writer, e));
    close_lanes(writer);
    return format_string(writer->context, "gk_ints_load(%s, 4, 1, GK_INTS)", array);
}

static const char *element_address(Writer *writer, const Tensor *tensor, Index offset,
                                   bool is_written) {
    const char *pointer = tensor_parameter(writer, tensor, is_written);
    return format_string(writer->context, "%s + %s", pointer, write_index_operand(writer, offset));
}

static bool is_limit(Expr e, Op op) { return e->op == op && expr_is_constant(e->operands[1]); }

static const char *write_integers(Writer *writer, Expr e) {
    Context *context = writer->context;
    Expr operation = integer_operation(e), load = integer_load(e, writer->vector_axis);
    const char *code = find_local(writer, integer_total(e) ? integer_total(e) : e, FORM_VECTOR);
    if (code)
        return code;
    if (!expr_varies(writer, e))
        return format_string(context, "gk_ints_splat((int32_t)%s)", write_scalar(writer, e));
    if (is_limit(e, OP_MIN) && is_limit(e->operands[0], OP_MAX)) {
        code = format_string(context, "gk_ints_limit(%s, %s, %s)",
                             write_integers(writer, e->operands[0]->operands[0]),
                             write_scalar(writer, e->operands[0]->operands[1]),
                             write_scalar(writer, e->operands[1]));
    } else if (operation) {
        const char *a = write_integers(writer, operation->operands[0]);
        const char *b = write_integers(writer, operation->operands[1]);
        code = format_string(context, "gk_ints_%s(%s, %s)", names[operation->op], a, b);
    } else if (load && index_is(index_stride(load->operands[0], writer->vector_axis), 1)) {
        code = format_string(context, "gk_ints_load(%s, %d, %d, lanes)",
                             element_address(writer, load->tensor, load->operands[0], false),
                             dtype_bytes(load->dtype), dtype_class(load->dtype) == CLASS_SIGNED);
    } else {
        code = code_by_lanes(writer, e);
    }
    return define_local(writer, e, FORM_VECTOR, "gk_ints", code);
}

static void write_store(Writer *writer, const Nest *nest, Expr value) {
    const char *vector = write_integers(writer, integer_to_store(value));
    Index offset = nest->store.at[0];
    Size stride = index_stride(offset, writer->vector_axis);
    if (stride && index_is(stride, 1)) {
        write_line(writer, "gk_ints_store(%s, %s, %d, lanes);",
                   element_address(writer, nest->output, offset, true), vector,
                   dtype_bytes(nest->output->dtype));
        return;
    }
    const char *array = fresh_name(writer);
    write_line(writer, "int32_t %s[GK_INTS];", array);
    write_line(writer, "gk_ints_store(%s, %s, 4, GK_INTS);", array, vector);
    open_lanes(writer, NULL, offset);
    write_scalar_store(writer, nest->output, offset,
                       format_string(writer->context, "%s[lane]", array));
    close_lanes(writer);
}

// `whole` is the extent that the loop is a part of, in whole vectors; or NULL.
static void declare_lanes(Writer *writer, Size whole, const char *position, const char *end) {
    const char *left = format_string(writer->context, "gk_ints_left(%s, %s)", position, end);
    if (whole && expr_is_constant(whole))
        write_line(writer, "const int lanes = %s %% GK_INTS ? %s : GK_INTS;",
                   write_index(writer, whole), left);
    else
        write_line(writer, "const int lanes = %s;", left);
}

// A microcontroller's routine brings a run of columns, and any other at most a vector of floats.
void write_integer_finish(Writer *writer, const Kernel *kernel) {
    const Nest *nest = &kernel->nest;
    int column = nest->kept - 1;
    Size columns = nest->box.at[column];
    ExprList totals = expr_find(nest->finish, OP_ACCUMULATOR);
    bool is_exact = !totals.count || totals.items[0]->dtype == DTYPE_INT32;
    bool is_run = kernel->tuning->routine->is_micro;
    const char *type = is_exact ? "int32_t" : "float";
    write_line(writer, "const %s *totals = (const %s *)results;", type, type);
    if (is_run) {
        write_line(writer, "const ptrdiff_t end = i%d + count;", column);
        write_open(writer, "do");
        declare_lanes(writer, columns, format_string(writer->context, "i%d", column), "end");
    } else {
        bool is_whole = expr_is_constant(columns) && columns->low % GK_PANEL == 0;
        write_line(writer, "const int lanes = %s;", is_whole ? "GK_LANES" : "count");
        write_line(writer, "(void)totals, (void)count;");
    }
    FOR_EACH (total, totals)
        define_local(writer, total, FORM_VECTOR, "gk_ints",
                     is_exact ? "gk_ints_load(totals, 4, 1, lanes)"
                              : "gk_ints_of_floats(totals, lanes)");
    write_store(writer, nest, nest->finish);
    if (is_run) {
        write_line(writer, "totals += lanes, i%d += lanes;", column);
        write_close(writer);
        write_line(writer, "while (i%d != end);", column);
    }
}

static void enter(Walk *walk, const char *end) {
    int axis = walk->writer->vector_axis;
    declare_lanes(walk->writer, walk->kernel->end[axis],
                  format_string(walk->writer->context, "i%d", axis), end);
}

static void start(Walk *walk) {
    write_line(walk->writer, "gk_ints totals = %s;",
               write_integers(walk->writer, walk->nest->initial));
}

static void add(Walk *walk) {
    write_line(walk->writer, "totals = gk_ints_%s(totals, %s);",
               names[combine_op(walk->nest->combine)],
               write_integers(walk->writer, walk->nest->body));
}

static Expr finish(Walk *walk) {
    bind_local(walk->writer, walk->accumulator, FORM_VECTOR, "totals");
    return walk->nest->finish;
}

static void store(Walk *walk, Expr value) { write_store(walk->writer, walk->nest, value); }

KernelText write_integer_loops(const Kernel *kernel, bool is_shared) {
    static const Renderer renderer = {"GK_INTS", enter, start, add, finish, store};
    KernelText text = kernel_text_new(kernel);
    walk_nest((Walk){.renderer = &renderer, kernel, &text.body}, is_shared);
    return text;
}
