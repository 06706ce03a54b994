// What every renderer prints for a tuned kernel: its shape as data, its operands, and the frame of
// its finish.
#include "emit/kernels.h"
#include "emit/scalars/values.h"
#include "routines/integer_matmul.h"
#include "target/blocks.h"
#include "target/formats.h"

bool has_scalar_finish(const Kernel *kernel) {
    return kernel->is_integer || needs_exact_sums(kernel->nest.finish) ||
           !find_format(kernel->nest.output->dtype);
}

const char *define_finish(const Kernel *kernel, const Writer *finish, const char *head,
                          KernelText *text) {
    const Nest *nest = &kernel->nest;
    Context *context = finish->context;
    text->body.parameters = finish->parameters;
    ParameterList fields = {0};
    PUSH_ALL(context, fields, finish->parameters);
    for (int axis = 0; axis < nest->kept - 2; axis++)
        if (finish->used_axes & axis_bit(axis))
            PUSH(context, fields,
                 (Parameter){.name = format_string(context, "i%d", axis),
                             .symbol = nest->box.at[axis]});
    Text members = {.context = context}, locals = members, values = members;
    FOR_EACH (field, fields) {
        const char *declaration = parameter_declaration(context, field);
        text_printf(&members, "    %s;\n", declaration);
        text_printf(&locals, "    %s = frame->%s;\n", declaration, field.name);
        text_printf(&values, "%s%s", field_at ? ", " : "", field.name);
    }
    text_printf(&text->helpers,
                "typedef struct {\n%s} " KERNEL_NAME "_frame;\n\n%s {\n"
                "    const " KERNEL_NAME "_frame *frame = (const " KERNEL_NAME
                "_frame *)data;\n%s%s}\n\n",
                text_string(&members), head, text_string(&locals), text_string(&finish->text));
    return text_string(&values);
}

Writer finish_writer(const Kernel *kernel) {
    Writer writer = writer_new(kernel->nest.pool->context);
    writer.vector_axis = kernel->nest.kept - 1;
    writer.is_accumulator_vector = true;
    return writer;
}

static void write_scalar_finish(Writer *finish, const Nest *nest) {
    DType dtype = needs_exact_sums(nest->finish) ? nest->body->dtype : DTYPE_FLOAT32;
    write_open(finish, "for (int lane = 0; lane < count; lane++)");
    finish->in_lane = true;
    bind_local(finish, expr_accumulator(nest->pool, dtype), FORM_SCALAR,
               format_string(finish->context, "(%s)((const %s *)results)[lane]", value_type(dtype),
                             dtype_info(dtype)->c_type));
    write_scalar_store(finish, nest->output, nest->store.at[0], write_scalar(finish, nest->finish));
    write_close(finish);
}

const char *define_scalar_finish(const Kernel *kernel, KernelText *text) {
    const Nest *nest = &kernel->nest;
    Writer finish = finish_writer(kernel);
    write_line(&finish, "(void)results, (void)i%d, (void)i%d;", nest->kept - 2, nest->kept - 1);
    if (kernel->is_integer)
        write_integer_finish(&finish, kernel);
    else
        write_scalar_finish(&finish, nest);
    const char *head =
        format_string(finish.context,
                      "static void " KERNEL_NAME "_each(const void *data, const void "
                      "*results, ptrdiff_t i%d, ptrdiff_t i%d, int count)",
                      nest->kept - 2, nest->kept - 1);
    return define_finish(kernel, &finish, head, text);
}

typedef struct {
    Writer *writer;
    Text text;
    bool is_fixed;
} Fields;

static void add_field(Fields *fields, Index value) {
    bool is_first = !fields->text.length || fields->text.data[fields->text.length - 1] == '{';
    text_printf(&fields->text, "%s%s", is_first ? "" : ", ", write_index(fields->writer, value));
    fields->is_fixed &= expr_is_constant(value);
}

static void write_shape(Writer *writer, const Geometry *geometry) {
    Fields fields = {writer, {.context = writer->context}, true};
    for (int slot = 0; slot < WINDOW_AXES; slot++) {
        text_add(&fields.text, slot ? "}, {" : "{{");
#define ADD_FIELD(name) add_field(&fields, geometry->axes[slot].name);
        AXIS_FIELDS(ADD_FIELD)
#undef ADD_FIELD
    }
    text_add(&fields.text, "}}");
#define ADD_FIELD(name) add_field(&fields, geometry->name);
    GEOMETRY_FIELDS(ADD_FIELD)
#undef ADD_FIELD
    write_line(writer, "%sconst gk_shape shape = {%s};", fields.is_fixed ? "static " : "",
               text_string(&fields.text));
}

static bool is_fixed_axis(const WindowAxis *axis) {
#define IS_FIXED(name) expr_is_constant(axis->name) &&
    return AXIS_FIELDS(IS_FIXED) true;
#undef IS_FIXED
}

static bool is_costly(Expr finish) {
    enum { CHEAP = 10 };
    int cost = 0;
    FOR_EACH_OF (e, expr_parts(finish))
        cost += op_is_primitive(e->op) ? primitive_info(e->op)->cost
                                       : !expr_is_index(e) && e->op != OP_LOAD && e->count;
    return cost > (is_quantize(finish) ? 2 * CHEAP : CHEAP) || (finish->has & HAS_CALL);
}

// Appends an operand's pointer as the field `name` of gk_operands, or as its narrow form.
static void add_operand(Writer *writer, Text *fields, const char *name, const char *pointer,
                        Expr load, Expr zero) {
    if (load->dtype == DTYPE_FLOAT32)
        text_printf(fields, ", operands.%s = %s", name, pointer);
    else if (!zero)
        text_printf(fields, ", operands.narrow_%s = (gk_narrow){%s, 0, 0}", name, pointer);
    else
        text_printf(fields, ", operands.narrow_%s = (gk_narrow){%s, %s, (int)%s}", name, pointer,
                    load->dtype == DTYPE_INT16 ? "0" : format_of(load)->constant,
                    write_scalar(writer, expr_cast(zero, DTYPE_INT32)));
}

static void add_tensor(Writer *writer, Text *fields, const char *name, const Tensor *tensor,
                       bool is_written) {
    if (tensor)
        text_printf(fields, ", operands.%s = %s", name,
                    tensor_parameter(writer, tensor, is_written));
}

static void add_blocks(Writer *writer, Text *fields, const Tuning *tuning) {
    const PackedBlocks *blocks = tuning->blocks;
    const Tensor *tensors[] = {blocks->scales, blocks->zeros};
    long long first = tuning->first_panel * blocks->scales->shape.at[1]->high * GK_PANEL;
    for (int k = 0; k < COUNT_OF(tensors); k++) {
        text_printf(fields, ", operands.block_%s = (gk_narrow)", k ? "zeros" : "scales");
        if (tensors[k])
            text_printf(fields, "{%s + %lld, %s, 0}", tensor_parameter(writer, tensors[k], false),
                        first, find_format(tensors[k]->dtype)->constant);
        else
            text_printf(fields, "{0, 0, %d}", blocks->zero);
    }
}

static void add_flag(Text *fields, const char *name, bool is_set) {
    if (is_set)
        text_printf(fields, ", operands.%s = 1", name);
}

static void write_operands(Writer *writer, const Kernel *kernel, const char *share, bool has_each) {
    Text fields = {.context = writer->context};
    add_operand(writer, &fields, "input", tensor_parameter(writer, kernel->input->tensor, false),
                kernel->input, kernel->input_zero);
    text_printf(&fields, ", operands.origin = %s", write_index(writer, kernel->input->operands[0]));
    if (kernel->weights) {
        const char *weights = tensor_parameter(writer, kernel->weights->tensor, false);
        weights = format_string(writer->context, "%s + %s", weights,
                                write_index_operand(writer, kernel->weights->operands[0]));
        add_operand(writer, &fields, "weights", weights, kernel->weights, kernel->weight_zero);
    }
    if (kernel->tuning->blocks)
        add_blocks(writer, &fields, kernel->tuning);
    add_tensor(writer, &fields, "zeros", kernel->tuning->zeros, false);
    add_tensor(writer, &fields, "scratch", kernel->scratch, true);
    add_tensor(writer, &fields, "corrections", kernel->tuning->corrections, false);
    bool has_fixed_rows = true;
    for (int slot = 0; slot < WINDOW_AXES; slot++)
        has_fixed_rows &= expr_is_constant(kernel->geometry.axes[slot].outputs);
    add_flag(&fields, "has_fixed_rows", has_fixed_rows);
    add_flag(&fields, "has_fixed_columns", expr_is_constant(kernel->geometry.columns));
    add_flag(&fields, "has_fixed_line", is_fixed_axis(&kernel->geometry.axes[WINDOW_AXES - 1]));
    add_flag(&fields, "is_costly", is_costly(kernel->nest.finish));
    if (has_each && needs_exact_sums(kernel->nest.finish))
        text_add(&fields,
                 ", operands.exact_finish = " KERNEL_NAME "_each, operands.exact_frame = &frame");
    // C++ wants designators in order, and old versions of it want them all.
    write_line(writer, "gk_operands operands = {0};");
    write_line(writer, "operands.frame = &frame, %s%s;", share, text_string(&fields));
}

void open_routine_call(Writer *writer, const Kernel *kernel, const char *frame, bool has_each,
                       bool is_shared) {
    enum { MANY_BATCHES = 8 }; // from here up, threads take whole batches
    const Nest *nest = &kernel->nest;
    int batch_axes = kernel->tuning->batch_axes;
    const char *share =
        !is_shared   ? "operands.parts = 1"
        : batch_axes ? "operands.part = part, operands.parts = parts"
                     : "operands.part = part, operands.parts = parts, operands.prepared = prepared";
    if (kernel->turns > 1) {
        const char *first =
            is_shared ? format_string(writer->context, "part * %d", kernel->turns) : "0";
        write_open(writer, "for (int turn = %s; turn < %s + %d; turn++)", first, first,
                   kernel->turns);
        share = format_string(writer->context, "operands.part = turn, operands.parts = %s%d",
                              is_shared ? "parts * " : "", kernel->turns);
        is_shared = false;
    }
    for (int axis = 0; axis < batch_axes; axis++) {
        bool shares = is_shared && nest->box.at[axis]->low >= MANY_BATCHES;
        open_loop(writer, axis, index_constant(nest->pool, 0), nest->box.at[axis], NULL, shares);
        share = shares ? "operands.parts = 1" : share;
        is_shared &= !shares;
    }
    write_shape(writer, &kernel->geometry);
    write_line(writer, "const " KERNEL_NAME "_frame frame = {%s};", frame);
    write_operands(writer, kernel, share, has_each);
}

void close_routine_call(Writer *writer, const Kernel *kernel,
                        const char *(*method_call)(const Kernel *, const Method *)) {
    FOR_EACH (method, kernel->methods)
        write_line(writer, method_at + 1 < kernel->methods.count ? "%*sif (!%s)" : "%*s%s;",
                   4 * method_at, "", method_call(kernel, method));
    close_blocks(writer, writer->depth - 1);
}
