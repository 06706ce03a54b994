// Integer arithmetic on strips that hold int32 in place of floats.
#include "schedule/integers.h"
#include "emit/scalars/values.h"
#include "emit/strips/values.h"

// A value's strip is free for its reader's result, if it has just the one.
typedef struct {
    Strips *strips;
    Writer *writer;
    Map readers; // by value: its one reader, or itself
} Integers;

static const char *write_integers(Integers *integers, Expr e);

static const char *new_strip(Integers *integers) {
    return format_string(integers->writer->context, "((int32_t *)%s)",
                         reserve_strip(integers->strips));
}

static const char *write_by_points(Integers *integers, Expr e) {
    Writer *writer = integers->writer;
    ExprList parts = integer_parts(e, writer->vector_axis);
    const char **arrays = NEW(writer->context, const char *, parts.count + 1);
    FOR_EACH (part, parts)
        arrays[part_at] = write_integers(integers, part);
    const char *strip = new_strip(integers);
    write_line(writer, NATIVE ".fill((float *)%s, 0, size);", strip);
    open_points(integers->strips);
    FOR_EACH_OF (node, expr_parts(e))
        if (expr_varies(writer, node))
            bind_local(writer, node, FORM_SCALAR, NULL);
    FOR_EACH (part, parts)
        bind_local(writer, part, FORM_SCALAR,
                   format_string(writer->context, "(int64_t)%s[at]", arrays[part_at]));
    write_line(writer, "%s[at] = (int32_t)%s;", strip, write_scalar(writer, e));
    close_blocks(writer, 2);
    return strip;
}

static const char *write_operation(Integers *integers, Expr operation) {
    Writer *writer = integers->writer;
    Expr left = operation->operands[0], right = operation->operands[1];
    bool is_scalar = !expr_varies(writer, right);
    const char *a = write_integers(integers, left);
    const char *b = is_scalar ? write_scalar(writer, right) : write_integers(integers, right);
    bool is_free = map_get_pointer(&integers->readers, left) == operation && !integer_total(left) &&
                   (!op_is_comparison(operation->op) ||
                    map_get_pointer(&integers->readers, operation) != operation);
    const char *strip = is_free ? a : new_strip(integers);
    write_line(writer, NATIVE ".apply_ints[%d](%s, %s, %s, %s, size);", (int)operation->op, strip,
               a, is_scalar ? "0" : b, is_scalar ? b : "0");
    return strip;
}

static const char *write_integers(Integers *integers, Expr e) {
    Writer *writer = integers->writer;
    const char *strip = find_local(writer, e, FORM_VECTOR);
    Expr load = integer_load(e, writer->vector_axis);
    if (strip)
        return strip;
    if (!expr_varies(writer, e)) {
        strip = new_strip(integers);
        write_line(writer, NATIVE ".fill_ints(%s, %s, size);", strip, write_scalar(writer, e));
    } else if (integer_total(e)) {
        strip = new_strip(integers);
        write_line(writer, NATIVE ".truncate(%s, %s, size);", strip,
                   find_local(writer, integer_total(e), FORM_VECTOR));
    } else if (integer_operation(e)) {
        strip = write_operation(integers, integer_operation(e));
    } else if (load) {
        const char *origin = NULL;
        const char *access = write_access(integers->strips, load->operands[0], &origin);
        strip = new_strip(integers);
        write_line(writer, NATIVE ".load_ints(segments, %s, %s + %s, %d, %d, %s);", strip,
                   tensor_parameter(writer, load->tensor, false), origin, dtype_bytes(load->dtype),
                   dtype_class(load->dtype) == CLASS_SIGNED, access);
    } else {
        strip = write_by_points(integers, e);
    }
    bind_local(writer, e, FORM_VECTOR, strip);
    return strip;
}

// What a loop over points reads may have other readers than those that the expression shows.
const char *write_integer_strip(Strips *strips, Expr e) {
    Integers integers = {strips, strips->writer, {0}};
    Context *context = strips->writer->context;
    FOR_EACH_OF (node, expr_parts(e)) {
        for (int k = 0; k < node->count; k++) {
            Expr operand = node->operands[k];
            bool is_first = !map_get_pointer(&integers.readers, operand);
            map_put_pointer(context, &integers.readers, operand, is_first ? node : operand);
        }
    }
    return write_integers(&integers, e);
}

void write_integer_strip_store(Strips *strips, const Tensor *tensor, Index offset, Expr value) {
    Writer *writer = strips->writer;
    const char *strip = write_integer_strip(strips, integer_to_store(value));
    if (!index_stride(offset, writer->vector_axis)) {
        open_points(strips);
        write_scalar_store(writer, tensor, offset, format_string(writer->context, "%s[at]", strip));
        close_blocks(writer, 2);
        return;
    }
    const char *origin = NULL, *access = write_access(strips, offset, &origin);
    write_line(writer, NATIVE ".store_ints(segments, %s + %s, %s, %d, %s);",
               tensor_parameter(writer, tensor, true), origin, strip, dtype_bytes(tensor->dtype),
               access);
}
