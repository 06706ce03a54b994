// Prints a tuned kernel as a call of a method in libgraphcc. The start of its finish becomes a
// gk_epilogue, which the method applies in registers. Any rest runs on strips of the results.
#include <math.h>
#include <string.h>

#include "emit/scalars/values.h"
#include "emit/strips/values.h"
#include "emit/strips/variants.h"
#include "routines/integer_matmul.h"
#include "target/formats.h"

typedef struct {
    Strips strips;                     // of the flush
    ExprList nodes;                    // of the finish
    Expr result;                       // the part of the finish that the epilogue computes
    Expr scale, addends[2], low, high; // each may be NULL
    bool is_gated;
} Epilogue;

static bool has_adjacent_columns(const Strips *strips, Index offset) {
    return strips_can_address(strips, offset) &&
           index_is(index_stride(offset, strips->writer->vector_axis), 1);
}

static bool is_uniform(const Strips *strips, Expr e) {
    return !expr_varies(strips->writer, e) && is_safe_to_evaluate(e);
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

// Whether the result's only uses are in its product with its sigmoid, which then becomes the
// result.
static bool absorb_gate(Epilogue *epilogue) {
    Expr result = epilogue->result, gate = expr_unary(OP_SIGMOID, result), product = NULL;
    FOR_EACH (e, epilogue->nodes) {
        int results = 0, gates = 0;
        for (int k = 0; k < e->count; k++) {
            results += e->operands[k] == result;
            gates += e->operands[k] == gate;
        }
        if (!product && e->op == OP_MULTIPLY && results && gates)
            product = e;
        else if (e != gate && results + gates)
            return false;
    }
    epilogue->result = product ? product : result;
    return product;
}

static Epilogue split_finish(const Kernel *kernel, Writer *flush) {
    const Nest *nest = &kernel->nest;
    Epilogue epilogue = {
        .strips = {.writer = flush},
        .nodes = expr_nodes(nest->pool, &nest->finish, !has_scalar_finish(kernel)),
        .result = expr_accumulator(nest->pool, DTYPE_FLOAT32),
    };
    epilogue.scale = absorb(&epilogue, OP_MULTIPLY, is_uniform);
    for (int k = 0; k < COUNT_OF(epilogue.addends); k++)
        epilogue.addends[k] = absorb(&epilogue, OP_ADD, is_addend);
    epilogue.low = absorb(&epilogue, OP_MAX, is_limit);
    epilogue.high = absorb(&epilogue, OP_MIN, is_limit);
    epilogue.is_gated = absorb_gate(&epilogue);
    return epilogue;
}

// A routine numbers rows and columns from 0.
static void declare_origin(Writer *writer, const Nest *nest) {
    write_line(writer, "const ptrdiff_t i%d = 0, i%d = 0;", nest->kept - 2, nest->kept - 1);
}

#define FLUSH                  \
    "static void " KERNEL_NAME \
    "_flush(const void *data, gk_segments *segments, const float *results)"

// Returns the values of its frame. Exact sums come to it only for strips of int32.
static const char *define_flush(const Kernel *kernel, Epilogue *epilogue, KernelText *text) {
    const Nest *nest = &kernel->nest;
    if (has_scalar_finish(kernel) && !kernel->is_integer) {
        const char *frame = define_scalar_finish(kernel, text);
        text_add(&text->helpers, FLUSH
                 " {\n    for (int k = 0; k < segments->count; k++)\n        " KERNEL_NAME
                 "_each(data, results + k * segments->pitch, "
                 "segments->at[k].row, segments->at[k].column, segments->at[k].length);\n}\n");
        return frame;
    }
    Writer *flush = epilogue->strips.writer;
    declare_origin(flush, nest);
    declare_strips(&epilogue->strips);
    write_line(flush, "const int size = segments->size;");
    bind_local(flush, epilogue->result, FORM_VECTOR, "results");
    bind_local(flush, expr_accumulator(nest->pool, DTYPE_INT32), FORM_VECTOR,
               "((const int32_t *)results)");
    (kernel->is_integer ? write_integer_strip_store : write_strip_store)(
        &epilogue->strips, nest->output, nest->store.at[0], nest->finish);
    define_strip_count(&epilogue->strips, text);
    return define_finish(kernel, flush, FLUSH, text);
}

static bool is_unit(const WindowAxis *axis) {
    return index_is(axis->outputs, 1) && index_is(axis->taps, 1) && axis->first->low >= 0 &&
           axis->first->high < axis->limit->low;
}

static Outline outline_of(const Kernel *kernel) {
    const Geometry *geometry = &kernel->geometry;
    if (!is_unit(&geometry->axes[0]) ||
        ((geometry->depth->high > 1 || !kernel->tuning->routine->is_product) &&
         !index_is(geometry->depth_stride, 1)))
        return GENERAL;
    if (kernel->tuning->zeros)
        return PLANAR;
    return is_unit(&geometry->axes[1]) && index_is(geometry->axes[2].taps, 1) ? MATRIX : UNPADDED;
}

static bool has_format(Expr load, int format) {
    return !load || format == GIVEN ||
           (format == LEVELS ? dtype_is_byte(load->dtype) : format_of(load) == &formats[format]);
}

static const char *method_call(const Kernel *kernel, const Method *method) {
    static const struct {
        const char *name;
        Outline outline;
        int input, weights;
#define VARIANT(name, outline, input, weights, ...) {#name, outline, input, weights},
    } variants[] = {VARIANTS};
    Context *context = kernel->nest.pool->context;
    int k = 0;
    while (k < COUNT_OF(variants) &&
           (strcmp(variants[k].name, method->name) != 0 ||
            variants[k].outline < outline_of(kernel) ||
            !has_format(kernel->input, variants[k].input) ||
            (kernel->tuning->blocks ? !index_is(kernel->geometry.bits, BLOCKS - variants[k].weights)
                                    : !has_format(kernel->weights, variants[k].weights))))
        k++;
    ENSURE(context, k < COUNT_OF(variants));
    return format_string(context, NATIVE ".methods[%d](&shape, &operands, &epilogue)", k);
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
    Writer flush = finish_writer(kernel);
    int row_axis = flush.row_axis = nest->kept - 2;
    Epilogue epilogue = split_finish(kernel, &flush);
    bool is_whole = epilogue.result == nest->finish && nest->output->dtype == DTYPE_FLOAT32 &&
                    has_adjacent_columns(&epilogue.strips, nest->store.at[0]);
    KernelText text = kernel_text_new(kernel);
    Writer *writer = &text.body;
    text_add(&text.helpers, is_whole ? "typedef int " KERNEL_NAME "_frame;\n" : "");
    const char *frame = is_whole ? "0" : define_flush(kernel, &epilogue, &text);
    bool takes_sums = kernel->is_integer && needs_exact_sums(nest->finish);
    open_routine_call(writer, kernel, frame, !takes_sums, is_shared);

    declare_origin(writer, nest);
    write_line(
        writer,
        "gk_epilogue epilogue = {1, {0, 0}, {0, 0}, -INFINITY, INFINITY, %d, %d, 0, 0, %s, %d};",
        epilogue.high ? 2 : epilogue.low != NULL, epilogue.is_gated,
        is_whole ? "0" : KERNEL_NAME "_flush", takes_sums);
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
    close_routine_call(writer, kernel, method_call);
    return text;
}
