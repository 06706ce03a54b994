// Renders a nest of float64 or int64, which strips of floats cannot hold, as calls of the
// evaluator's loops on arrays of its own type.
#include "emit/scalars/values.h"
#include "emit/strips/values.h"
#include "emit/walker.h"
#include "runtime/host/hosted.h"

enum { WIDTH = GK_STRIP_FLOATS / 2, MIN_EXTENT = 32, MAX_PARTS = 48 };

static bool follows(Expr e, int axis) {
    return (e->axes & axis_bit(axis)) || (e->has & HAS_ACCUMULATOR);
}

// Whether all that follows the axis is contiguous loads and arithmetic, in one type.
static bool is_wide(Expr root, int axis, DType dtype) {
    ExprList parts = expr_parts(root);
    FOR_EACH (e, parts) {
        if (!follows(e, axis) || expr_is_index(e))
            continue;
        bool suits = e->op == OP_ACCUMULATOR || op_is_primitive(e->op);
        for (int k = 0; k < e->count; k++)
            suits &= !follows(e->operands[k], axis) || !expr_is_index(e->operands[k]);
        if (e->op == OP_LOAD)
            suits = index_stride(e->operands[0], axis) == index_constant(e->pool, 1);
        if (!suits || e->dtype != dtype)
            return false;
    }
    return root->dtype == dtype && !expr_is_index(root) && parts.count <= MAX_PARTS;
}

static bool suits_axis(const Nest *nest, int axis) {
    DType dtype = nest->body->dtype;
    if (axis < 0 || nest->box.at[axis]->high < MIN_EXTENT || !is_wide(nest->body, axis, dtype))
        return false;
    return axis >= nest->kept ||
           (nest->output->dtype == dtype && is_wide(nest_result(nest), axis, dtype) &&
            index_stride(nest->store.at[0], axis) == index_constant(nest->pool, 1));
}

static const char *new_array(Writer *writer, DType dtype) {
    const char *name = fresh_name(writer);
    write_line(writer, "%s %s[%d];", dtype_info(dtype)->c_type, name, WIDTH);
    return name;
}

static const char *write_repeated(Writer *writer, Expr value, const char *count) {
    const char *array = new_array(writer, value->dtype);
    write_line(writer, "%s[0] = %s;", array, write_scalar(writer, value));
    write_line(writer, NATIVE ".repeat(%s, %s);", array, count);
    return array;
}

static void write_apply(Writer *writer, Op op, DType dtype, const char *to, const char *a,
                        const char *b, const char *count) {
    write_line(writer, NATIVE ".apply_wide[%d][%d](%s, %s, %s, %s);", dtype == DTYPE_INT64, (int)op,
               to, a, b, count);
}

// Returns a pointer to the values. A primitive puts them at `to`, unless that is NULL.
static const char *write_wide(Writer *writer, Expr e, const char *to) {
    const char *values = find_local(writer, e, FORM_VECTOR);
    if (values)
        return values;
    if (!follows(e, writer->vector_axis)) {
        values = write_repeated(writer, e, "size");
    } else if (e->op == OP_LOAD) {
        values =
            format_string(writer->context, "%s + %s", tensor_parameter(writer, e->tensor, false),
                          write_index_operand(writer, e->operands[0]));
    } else {
        const char *a = write_wide(writer, e->operands[0], NULL);
        const char *b = write_wide(writer, e->operands[e->count - 1], NULL);
        values = to ? to : new_array(writer, e->dtype);
        write_apply(writer, e->op, e->dtype, values, a, b, "size");
    }
    bind_local(writer, e, FORM_VECTOR, values);
    return values;
}

static void enter(Walk *walk, const char *end) {
    write_line(walk->writer, "const int size = (int)gk_least(%s - i%d, %d);", end,
               walk->writer->vector_axis, WIDTH);
}

// The totals of one sum, if they lie along it: a power of two.
static int count_totals(const Walk *walk) {
    int count = WIDTH;
    while (count / 2 >= walk->nest->box.at[walk->writer->vector_axis]->high)
        count /= 2;
    return count;
}

static void start(Walk *walk) {
    const Nest *nest = walk->nest;
    Writer *writer = walk->writer;
    const char *totals =
        writer->is_accumulator_vector
            ? write_repeated(writer, nest->initial, "size")
            : write_repeated(writer, combine_identity(nest->pool, nest->combine, nest->body->dtype),
                             format_string(writer->context, "%d", count_totals(walk)));
    if (!writer->is_accumulator_vector)
        write_line(writer, "%s[0] = %s;", totals, write_scalar(writer, nest->initial));
    bind_local(writer, walk->accumulator, FORM_VECTOR, totals);
}

static void add(Walk *walk) {
    const char *totals = find_local(walk->writer, walk->accumulator, FORM_VECTOR);
    write_apply(walk->writer, combine_op(walk->nest->combine), walk->nest->body->dtype, totals,
                totals, write_wide(walk->writer, walk->nest->body, NULL), "size");
}

static Expr finish(Walk *walk) {
    Writer *writer = walk->writer;
    if (writer->is_accumulator_vector)
        return walk->nest->finish;
    const char *totals = find_local(writer, walk->accumulator, FORM_VECTOR);
    write_open(writer, "for (int half = %d; half; half /= 2)", count_totals(walk) / 2);
    write_apply(writer, combine_op(walk->nest->combine), walk->nest->body->dtype, totals, totals,
                format_string(writer->context, "%s + half", totals), "half");
    write_close(writer);
    bind_local(writer, walk->accumulator, FORM_SCALAR,
               format_string(writer->context, "%s[0]", totals));
    return walk->nest->finish;
}

static void store(Walk *walk, Expr value) {
    Writer *writer = walk->writer;
    const char *to = format_string(writer->context, "%s + %s",
                                   tensor_parameter(writer, walk->nest->output, true),
                                   write_index_operand(writer, walk->nest->store.at[0]));
    const char *values = write_wide(writer, value, to);
    if (values != to)
        write_line(writer, "memmove(%s, %s, size * 8);", to, values);
}

bool write_wide_kernel(const Kernel *scalar, bool is_shared, KernelText *text) {
    static const Renderer renderer = {"GK_STRIP_FLOATS / 2", enter, start, add, finish, store};
    const Nest *nest = scalar->source;
    if ((nest->body->dtype != DTYPE_FLOAT64 && nest->body->dtype != DTYPE_INT64) || nest->base ||
        !expr_equals(nest->guard, 1))
        return false;
    int axis = suits_axis(nest, nest->box.rank - 1) ? nest->box.rank - 1 : nest->kept - 1;
    if (!suits_axis(nest, axis))
        return false;
    Index zeros[MAX_AXES];
    for (int k = 0; k < nest->box.rank; k++)
        zeros[k] = index_constant(nest->pool, 0);
    Kernel kernel = {scalar->node, *nest, .begin = zeros, .vector_axis = axis};
    kernel.end = kernel.nest.box.at;
    *text = kernel_text_new(&kernel);
    walk_nest((Walk){.renderer = &renderer, &kernel, &text->body}, is_shared);
    return true;
}
