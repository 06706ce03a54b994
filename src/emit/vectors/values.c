// Float arithmetic runs on whole vectors. What is the same in every lane is computed once as a
// scalar, and anything else is computed lane by lane, so that every expression has a vector form.
// An int8 or a uint8 is held there as a float.
#include "emit/vectors/values.h"

#include <math.h>

#include "emit/vectors/primitives.h"
#include "ir/levels.h"
#include "target/formats.h"

#define AS_UNARY(OP, function) [OP_##OP] = #function "(%s)",
#define AS_BINARY(OP, function) [OP_##OP] = #function "(%s, %s)",
#define AS_INFIX(OP, sign) [OP_##OP] = "%s " #sign " %s",
// clang-format off
static const char *const patterns[OP_CAST] = {
    UNARY_PRIMITIVES(AS_UNARY) BINARY_PRIMITIVES(AS_BINARY) INFIX_PRIMITIVES(AS_INFIX)
    INFIX_TESTS(AS_INFIX) AS_INFIX(AND, &) AS_INFIX(OR, |) AS_INFIX(XOR, ^)};
// clang-format on

static bool is_strided_load(const Writer *writer, Expr e) {
    return e->op == OP_LOAD && index_stride(e->operands[0], writer->vector_axis);
}

static bool widens_floats(const Writer *writer, Expr e) {
    return e->op == OP_CAST && e->dtype == DTYPE_FLOAT32 &&
           is_float_format(e->operands[0]->dtype) && is_strided_load(writer, e->operands[0]);
}

// Whether computing `e` as a vector is more than computing each lane as a scalar.
static bool has_vector_form(const Writer *writer, Expr e) {
    if (dtype_is_byte(e->dtype) && e->op != OP_SELECT)
        return is_strided_load(writer, e) || is_quantize(e);
    if (e->dtype != DTYPE_FLOAT32 && e->dtype != DTYPE_BOOL && !dtype_is_byte(e->dtype))
        return false;
    switch (e->op) {
    case OP_ACCUMULATOR: return true;
    case OP_LOAD: return e->dtype == DTYPE_FLOAT32 && is_strided_load(writer, e);
    case OP_CAST:
        return e->operands[0]->dtype == DTYPE_BOOL || dtype_is_byte(e->operands[0]->dtype) ||
               widens_floats(writer, e);
    case OP_SELECT:
        return e->dtype != DTYPE_BOOL &&
               (!expr_varies(writer, e->operands[0]) ||
                (is_safe_to_evaluate(e->operands[1]) && is_safe_to_evaluate(e->operands[2])));
    case OP_AND:
    case OP_OR:
    case OP_XOR: return true;
    default:
        return op_is_primitive(e->op) && patterns[e->op] && e->operands[0]->dtype == DTYPE_FLOAT32;
    }
}

static void open_lane_loop(Writer *writer, Expr root) {
    write_open(writer, "for (int lane = 0; lane < lanes; lane++)");
    writer->in_lane = true;
    FOR_EACH_OF (e, expr_parts(root)) // an outer local holds the value of the first lane only
        if (expr_varies(writer, e) && find_local(writer, e, FORM_SCALAR))
            bind_local(writer, e, FORM_SCALAR, NULL);
}

static void close_lane_loop(Writer *writer) {
    writer->in_lane = false;
    write_close(writer);
}

static const char *write_by_lanes(Writer *writer, Expr e) {
    if (op_is_primitive(e->op) || e->op == OP_CAST || e->op == OP_CALL)
        for (int k = 0; k < e->count; k++)
            if (expr_varies(writer, e->operands[k]) && has_vector_form(writer, e->operands[k]))
                write_vector(writer, e->operands[k]);
    const char *name = fresh_name(writer);
    write_line(writer, "gk_vector %s = gk_splat(0);", name);
    open_lane_loop(writer, e);
    write_line(writer, "GK_LANE(%s, lane) = (float)%s;", name, write_scalar(writer, e));
    close_lane_loop(writer);
    if (e->dtype == DTYPE_BOOL)
        return define_local(writer, e, FORM_VECTOR, "gk_mask",
                            format_string(writer->context, "%s > 0", name));
    bind_local(writer, e, FORM_VECTOR, name);
    return name;
}

// The arguments that name a vector's elements: a pointer, and a stride unless that is 1.
static const char *write_elements(Writer *writer, const char *pointer, Index offset, Size stride) {
    const char *first =
        format_string(writer->context, "%s + %s", pointer, write_index_operand(writer, offset));
    if (index_is(stride, 1))
        return first;
    return format_string(writer->context, "%s, %s", first, write_index(writer, stride));
}

static const char *load_code(Writer *writer, Expr load) {
    Size stride = index_stride(load->operands[0], writer->vector_axis);
    const char *pointer = tensor_parameter(writer, load->tensor, false);
    const char *suffix = index_is(stride, 1) ? "" : "_strided";
    const char *elements = write_elements(writer, pointer, load->operands[0], stride);
    if (load->dtype == DTYPE_FLOAT32)
        return format_string(writer->context, "gk_load%s(%s, lanes)", suffix, elements);
    return format_string(writer->context, "gk_load_narrow%s(%s, %s, lanes)", suffix, elements,
                         format_of(load)->constant);
}

static const char *write_side(void *writer, Expr side) { return write_vector(writer, side); }

// A product with a sigmoid saves a multiplication. NULL for anything else.
static const char *gate_code(Writer *writer, Expr e) {
    for (int side = 0; side < 2 && e->op == OP_MULTIPLY; side++) {
        Expr gate = e->operands[side];
        if (gate->op != OP_SIGMOID || !expr_varies(writer, gate) ||
            find_local(writer, gate, FORM_VECTOR))
            continue;
        const char *value = write_vector(writer, e->operands[!side]);
        return format_string(writer->context, "gk_gate(%s, %s)", value,
                             write_vector(writer, gate->operands[0]));
    }
    return NULL;
}

static const char *operation_code(Writer *writer, Expr e) {
    const char *gated = gate_code(writer, e);
    if (gated)
        return gated;
    if (widens_floats(writer, e))
        return load_code(writer, e->operands[0]);
    const char *operands[3] = {0};
    for (int k = 0; k < e->count; k++)
        operands[k] = write_vector(writer, e->operands[k]);
    if (e->op == OP_CAST && e->operands[0]->dtype != DTYPE_BOOL)
        return format_string(writer->context, is_quantize(e) ? "gk_zero_nan(%s)" : "%s",
                             operands[0]);
    if (e->op == OP_CAST)
        return format_string(writer->context, "gk_select(%s, gk_splat(1), gk_splat(0))",
                             operands[0]);
    const char *pattern = op_is_primitive(e->op) ? patterns[e->op] : "gk_select(%s, %s, %s)";
    Expr last = e->operands[e->count > 1];
    if ((e->op == OP_MAX || e->op == OP_MIN) && expr_is_constant(last) && !isnan(last->value.real))
        pattern = e->op == OP_MAX ? "gk_at_least(%s, %s)" : "gk_at_most(%s, %s)";
    if (e->op == OP_EQUAL && e->operands[0] == last) // compilers warn of x == x
        pattern = "gk_abs(%s) >= 0";
    return format_string(writer->context, pattern, operands[0], operands[1], operands[2]);
}

const char *write_vector(Writer *writer, Expr e) {
    const char *known = find_local(writer, e, FORM_VECTOR);
    bool is_mask = e->dtype == DTYPE_BOOL;
    if (known)
        return known;
    if (!expr_varies(writer, e))
        return format_string(writer->context, "gk_splat%s(%s)", is_mask ? "_mask" : "",
                             write_scalar(writer, e));
    if (!has_vector_form(writer, e))
        return write_by_lanes(writer, e);
    if (e->op == OP_SELECT && !expr_varies(writer, e->operands[0]))
        return write_branches(writer, e, FORM_VECTOR, "gk_vector",
                              write_scalar(writer, e->operands[0]), write_side, writer);
    const char *code = e->op == OP_LOAD ? load_code(writer, e) : operation_code(writer, e);
    return define_local(writer, e, FORM_VECTOR, is_mask ? "gk_mask" : "gk_vector", code);
}

// Rounding and storing together take fewer steps. Returns false if the value has another form.
static bool write_quantizing_store(Writer *writer, const Tensor *tensor, Index offset, Expr value) {
    Expr quotient = NULL, zero = NULL;
    if (!match_byte_quantize(value, &quotient, &zero) || expr_varies(writer, zero))
        return false;
    const char *vector = write_vector(writer, quotient), *origin = write_scalar(writer, zero);
    const char *pointer = tensor_parameter(writer, tensor, true);
    write_line(writer, "gk_store_quantized(%s + %s, %s, (int)%s, %s, lanes);", pointer,
               write_index_operand(writer, offset), vector, origin, format_of(value)->constant);
    return true;
}

void write_vector_store(Writer *writer, const Tensor *tensor, Index offset, Expr value) {
    Size stride = index_stride(offset, writer->vector_axis);
    if (stride && index_is(stride, 1) && write_quantizing_store(writer, tensor, offset, value))
        return;
    bool is_levels = dtype_is_byte(tensor->dtype);
    if (stride) {
        const char *vector = write_vector(writer, is_quantize(value) ? value->operands[0] : value);
        stride = index_is(stride, 0) ? index_constant(offset->pool, 1) : stride; // one lane
        const char *pointer = tensor_parameter(writer, tensor, true);
        write_line(writer, "gk_store%s%s(%s, %s, lanes);", is_levels ? "_levels" : "",
                   index_is(stride, 1) ? "" : "_strided",
                   write_elements(writer, pointer, offset, stride), vector);
        return;
    }
    const char *vector = write_vector(writer, value), *name = fresh_name(writer);
    write_line(writer, "const gk_vector %s = %s;", name, vector);
    open_lane_loop(writer, offset);
    write_scalar_store(writer, tensor, offset,
                       format_string(writer->context, "GK_LANE(%s, lane)", name));
    close_lane_loop(writer);
}
