// Lines, blocks, locals and parameters.
#include "emit/writer.h"

Writer writer_new(Context *context) {
    return (Writer){.context = context,
                    .text = {.context = context},
                    .depth = 1,
                    .vector_axis = -1,
                    .row_axis = -1};
}

bool expr_varies(const Writer *writer, Expr e) {
    return (writer->vector_axis >= 0 && (e->axes & axis_bit(writer->vector_axis))) ||
           (writer->row_axis >= 0 && (e->axes & axis_bit(writer->row_axis))) ||
           (writer->is_accumulator_vector && (e->has & HAS_ACCUMULATOR));
}

static void write_formatted(Writer *writer, const char *format, va_list arguments,
                            const char *end) {
    text_printf(&writer->text, "%*s", writer->depth * 4, "");
    text_vprintf(&writer->text, format, arguments);
    text_add(&writer->text, end);
}

void write_line(Writer *writer, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    write_formatted(writer, format, arguments, "\n");
    va_end(arguments);
}

void write_open(Writer *writer, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    write_formatted(writer, format, arguments, " {\n");
    va_end(arguments);
    writer->depth++;
}

static void store_local(Writer *writer, Expr value, Form form, const Local *local) {
    int key[] = {value->id, (int)form};
    map_store(writer->context, &writer->locals, key, sizeof key, local);
}

static Local *lookup(const Writer *writer, Expr value, Form form) {
    int key[] = {value->id, (int)form};
    return map_find(&writer->locals, key, sizeof key);
}

static void leave_block(Writer *writer) {
    writer->depth--;
    while (writer->open_locals.count) {
        const Local *local = writer->open_locals.items[writer->open_locals.count - 1];
        if (local->depth <= writer->depth)
            break;
        store_local(writer, local->value, local->form, local->hidden);
        writer->open_locals.count--;
    }
}

void write_close(Writer *writer) {
    leave_block(writer);
    write_line(writer, "}");
}

void close_blocks(Writer *writer, int blocks) {
    while (blocks-- > 0)
        write_close(writer);
}

const char *write_branches(Writer *writer, Expr select, Form form, const char *type,
                           const char *condition, SideWriter *write, void *target) {
    const char *name = fresh_name(writer);
    write_line(writer, "%s %s;", type, name);
    write_open(writer, "if (%s)", condition);
    write_line(writer, "%s = %s;", name, write(target, select->operands[1]));
    leave_block(writer);
    write_open(writer, "} else");
    write_line(writer, "%s = %s;", name, write(target, select->operands[2]));
    write_close(writer);
    bind_local(writer, select, form, name);
    return name;
}

const char *find_local(const Writer *writer, Expr value, Form form) {
    const Local *local = lookup(writer, value, form);
    return local ? local->name : NULL;
}

void bind_local(Writer *writer, Expr value, Form form, const char *name) {
    Local *local = NEW(writer->context, Local, 1);
    *local = (Local){name, lookup(writer, value, form), writer->depth, value, form};
    store_local(writer, value, form, local);
    PUSH(writer->context, writer->open_locals, local);
}

const char *fresh_name(Writer *writer) {
    return format_string(writer->context, "v%d", writer->local_count++);
}

const char *define_local(Writer *writer, Expr value, Form form, const char *type,
                         const char *code) {
    const char *name = fresh_name(writer);
    bool is_volatile = writer->is_strict && dtype_is_float(value->dtype);
    write_line(writer, "const %s%s %s = %s;", is_volatile ? "volatile " : "", type, name, code);
    bind_local(writer, value, form, name);
    return name;
}

static const char *add_parameter(Writer *writer, Parameter parameter) {
    parameter.name = format_string(writer->context, "%c%d", parameter.tensor ? 'p' : 'n',
                                   writer->parameters.count);
    PUSH(writer->context, writer->parameters, parameter);
    return parameter.name;
}

const char *tensor_parameter(Writer *writer, const Tensor *tensor, bool is_written) {
    FOR_EACH (known, writer->parameters) {
        if (known.tensor && known.tensor->id == tensor->id) {
            writer->parameters.items[known_at].is_written |= is_written;
            return known.name;
        }
    }
    return add_parameter(writer, (Parameter){.tensor = tensor, .is_written = is_written});
}

const char *symbol_parameter(Writer *writer, Size symbol) {
    FOR_EACH (known, writer->parameters)
        if (known.symbol == symbol)
            return known.name;
    return add_parameter(writer, (Parameter){.symbol = symbol});
}

const char *parameter_declaration(Context *context, Parameter parameter) {
    if (parameter.symbol)
        return format_string(context, "ptrdiff_t %s", parameter.name);
    return format_string(context, "%s%s *%s", parameter.is_written ? "" : "const ",
                         dtype_info(parameter.tensor->dtype)->c_type, parameter.name);
}
