// Prints a tuned kernel as a call of a routine in libgraphcc. The start of its finish becomes a
// gk_epilogue, which the routine applies in registers. Any rest runs on strips of the results.
#include <math.h>

#include "emit/scalar.h"
#include "emit/strips.h"

typedef struct {
    Strips strips;                     // just the axes
    ExprList nodes;                    // of the finish
    Expr result;                       // the part of the finish that the epilogue computes
    Expr scale, addends[2], low, high; // each may be NULL
} Epilogue;

static bool has_adjacent_columns(const Strips *strips, Index offset) {
    return strips_can_address(strips, offset) &&
           index_is(index_stride(offset, strips->column_axis), 1);
}

static bool is_uniform(const Strips *strips, Expr e) {
    return !strips_vary(strips, e) && is_safe_to_evaluate(e);
}

static bool is_addend(const Strips *strips, Expr e) {
    return e->op == OP_LOAD && is_safe_to_evaluate(e) &&
           has_adjacent_columns(strips, e->operands[0]);
}

static bool is_limit(const Strips *strips, Expr e) {
    (void)strips;
    return expr_is_constant(e) && !isnan(e->value.real);
}

// If the result's one use is as an operand of `op`, and the other operand `qualifies`, makes that
// use the result and returns the other operand. Otherwise returns NULL.
static Expr absorb(Epilogue *epilogue, Op op, bool (*qualifies)(const Strips *, Expr)) {
    Expr user = NULL;
    int uses = 0;
    FOR_EACH (e, epilogue->nodes) {
        for (int k = 0; k < e->count; k++) {
            user = e->operands[k] == epilogue->result ? e : user;
            uses += e->operands[k] == epilogue->result;
        }
    }
    if (uses != 1 || user->op != op)
        return NULL;
    Expr other = user->operands[user->operands[0] == epilogue->result];
    if (!qualifies(&epilogue->strips, other))
        return NULL;
    epilogue->result = user;
    return other;
}

static Epilogue split_finish(const Nest *nest) {
    Epilogue epilogue = {
        .strips = {.row_axis = nest->kept - 2,
                   .column_axis = nest->kept - 1,
                   .is_accumulator_strip = true},
        .nodes = expr_nodes(nest->pool, &nest->finish, 1),
        .result = expr_accumulator(nest->pool, DTYPE_FLOAT32),
    };
    epilogue.scale = absorb(&epilogue, OP_MULTIPLY, is_uniform);
    for (int k = 0; k < COUNT_OF(epilogue.addends); k++)
        epilogue.addends[k] = absorb(&epilogue, OP_ADD, is_addend);
    epilogue.low = absorb(&epilogue, OP_MAX, is_limit);
    epilogue.high = absorb(&epilogue, OP_MIN, is_limit);
    return epilogue;
}

// A routine numbers rows and columns from 0.
static void declare_origin(Writer *writer, const Strips *strips) {
    write_line(writer, "const ptrdiff_t i%d = 0, i%d = 0;", strips->row_axis, strips->column_axis);
}

// Returns the values of its frame.
static const char *define_flush(const Kernel *kernel, const Epilogue *epilogue, KernelText *text) {
    const Nest *nest = &kernel->nest;
    Writer flush = writer_new(nest->pool->context);
    Strips strips = epilogue->strips;
    strips.writer = &flush;
    declare_origin(&flush, &strips);
    declare_strips(&strips);
    write_line(&flush, "const int size = runs->size;");
    bind_local(&flush, epilogue->result, FORM_VECTOR, "results");
    (has_scalar_finish(kernel) ? write_point_stores : write_strip_store)(
        &strips, nest->output, nest->store.at[0], nest->finish);
    const char *frame = define_finish(
        kernel, &flush,
        "static void " KERNEL_NAME "_flush(const void *data, gk_runs *runs, const float *results)",
        text);
    text->helpers =
        format_string(flush.context, "%s%s", define_strip_count(&strips), text->helpers);
    return frame;
}

static void set_value(Writer *writer, const char *field, Expr value) {
    if (value)
        write_line(writer, "epilogue.%s = %s;", field, write_scalar(writer, value));
}

static void set_rows(Writer *writer, const char *pointer, const char *stride, const char *tensor,
                     Index offset, int row_axis) {
    write_line(writer, "epilogue.%s = %s + %s;", pointer, tensor,
               write_index_operand(writer, offset));
    write_line(writer, "epilogue.%s = %s;", stride,
               write_index(writer, index_stride(offset, row_axis)));
}

KernelText write_strip_routine(const Kernel *kernel, bool is_shared) {
    const Nest *nest = &kernel->nest;
    Context *context = nest->pool->context;
    Epilogue epilogue = split_finish(nest);
    int row_axis = epilogue.strips.row_axis;
    bool is_whole = epilogue.result == nest->finish && nest->output->dtype == DTYPE_FLOAT32 &&
                    has_adjacent_columns(&epilogue.strips, nest->store.at[0]);
    KernelText text = {"typedef int " KERNEL_NAME "_frame;\n", writer_new(context)};
    Writer *writer = &text.body;
    const char *frame = is_whole ? "0" : define_flush(kernel, &epilogue, &text);
    int blocks = open_routine_call(writer, kernel, frame, is_shared);

    declare_origin(writer, &epilogue.strips);
    write_line(writer,
               "gk_epilogue epilogue = {1, {0, 0}, {0, 0}, -INFINITY, INFINITY, %d, 0, 0, %s};",
               epilogue.high ? 2 : epilogue.low != NULL, is_whole ? "0" : KERNEL_NAME "_flush");
    set_value(writer, "scale", epilogue.scale);
    for (int k = 0; k < COUNT_OF(epilogue.addends) && epilogue.addends[k]; k++)
        set_rows(writer, format_string(context, "addends[%d]", k),
                 format_string(context, "addend_strides[%d]", k),
                 tensor_parameter(writer, epilogue.addends[k]->tensor, false),
                 epilogue.addends[k]->operands[0], row_axis);
    set_value(writer, "low", epilogue.low);
    set_value(writer, "high", epilogue.high);
    if (is_whole)
        set_rows(writer, "output", "output_stride", tensor_parameter(writer, nest->output, true),
                 nest->store.at[0], row_axis);
    write_line(writer, NATIVE ".%sroutines[%d](&shape, &operands, &epilogue); // %s",
               has_narrow_operand(kernel->node) ? "narrow_" : "", (int)kernel->tuning->routine,
               routine_name(kernel->tuning->routine));
    close_blocks(writer, blocks);
    return text;
}
