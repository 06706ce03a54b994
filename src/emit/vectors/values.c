// Float arithmetic runs on whole vectors. What is the same in every lane is computed once as a
// scalar, and anything else is computed lane by lane, so that every expression has a vector form.
// An int8, a uint8 or a narrow float is held there as a float.
#include "emit/vectors/values.h"

#include <math.h>

#include "emit/vectors/primitives.h"
#include "ir/levels.h"
#include "schedule/reals.h"
#include "target/formats.h"

#define AS_UNARY(OP, function) [OP_##OP] = #function "(%s)",
#define AS_BINARY(OP, function) [OP_##OP] = #function "(%s, %s)",
#define AS_INFIX(OP, sign) [OP_##OP] = "%s " #sign " %s",
// clang-format off
static const char *const patterns[OP_CAST] = {
    UNARY_PRIMITIVES(AS_UNARY) BINARY_PRIMITIVES(AS_BINARY) INFIX_PRIMITIVES(AS_INFIX)
    INFIX_TESTS(AS_INFIX) AS_INFIX(AND, &) AS_INFIX(OR, |) AS_INFIX(XOR, ^)};
// clang-format on

static bool is_vector_load(const Writer *writer, Expr e) {
    return e->op == OP_LOAD && vectors_hold(e->dtype) &&
           (index_stride(e->operands[0], writer->vector_axis) ||
            match_gather(e, writer->vector_axis, &(Gather){0}));
}

static bool is_integer_load(const Writer *writer, Expr e) {
    return e->op == OP_LOAD && (e->dtype == DTYPE_INT32 || e->dtype == DTYPE_INT64) &&
           index_stride(e->operands[0], writer->vector_axis) == index_constant(e->pool, 1);
}

// Whether computing `e` as a vector is more than computing each lane as a scalar.
static bool has_vector_form(const Writer *writer, Expr e) {
    if (!vectors_hold(e->dtype))
        return false;
    switch (e->op) {
    case OP_ACCUMULATOR: return true;
    case OP_LOAD: return is_vector_load(writer, e);
    case OP_CAST:
        return dtype_is_byte(e->dtype)
                   ? is_quantize(e)
                   : vectors_hold(e->operands[0]->dtype) || is_ramp(e, writer->vector_axis) ||
                         (e->dtype == DTYPE_FLOAT32 && is_integer_load(writer, e->operands[0]));
    case OP_SELECT:
        return e->dtype != DTYPE_BOOL &&
               (!expr_varies(writer, e->operands[0]) ||
                (is_safe_to_evaluate(e->operands[1]) && is_safe_to_evaluate(e->operands[2])));
    case OP_AND:
    case OP_OR:
    case OP_XOR: return e->dtype == DTYPE_BOOL;
    default:
        return op_is_primitive(e->op) && patterns[e->op] && e->operands[0]->dtype == DTYPE_FLOAT32;
    }
}

static void open_lane_loop(Writer *writer, ExprList parts) {
    write_open(writer, "for (int lane = 0; lane < lanes; lane++)");
    writer->in_lane = true;
    FOR_EACH (e, parts) // an outer local holds the value of the first lane only
        if (expr_varies(writer, e) && find_local(writer, e, FORM_SCALAR))
            bind_local(writer, e, FORM_SCALAR, NULL);
}

static void close_lane_loop(Writer *writer) {
    writer->in_lane = false;
    write_close(writer);
}

static void write_vector_operands(Writer *writer, Expr e) {
    if (op_is_primitive(e->op) || e->op == OP_CAST || e->op == OP_CALL)
        for (int k = 0; k < e->count; k++)
            if (expr_varies(writer, e->operands[k]) && has_vector_form(writer, e->operands[k]))
                write_vector(writer, e->operands[k]);
}

static const char *write_by_lanes(Writer *writer, Expr e) {
    write_vector_operands(writer, e);
    const char *name = fresh_name(writer);
    write_line(writer, "gk_vector %s = gk_splat(0);", name);
    open_lane_loop(writer, expr_parts(e));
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
    Context *context = writer->context;
    Size stride = index_stride(load->operands[0], writer->vector_axis);
    const char *pointer = tensor_parameter(writer, load->tensor, false);
    Gather gather;
    if (!stride) {
        bool is_gather = match_gather(load, writer->vector_axis, &gather);
        ENSURE(context, is_gather);
        const char *offsets = write_vector(writer, gather.offsets);
        const char *origin = write_index_operand(writer, gather.origin);
        return format_string(context, "gk_gather(%s + %s, %s, %s, %s, lanes)", pointer, origin,
                             offsets, write_index(writer, gather.last), format_of(load)->constant);
    }
    const char *suffix = index_is(stride, 1) ? "" : "_strided";
    const char *elements = write_elements(writer, pointer, load->operands[0], stride);
    if (load->dtype == DTYPE_FLOAT32)
        return format_string(context, "gk_load%s(%s, lanes)", suffix, elements);
    bool is_mask = load->dtype == DTYPE_BOOL;
    return format_string(context, "gk_load_narrow%s(%s, %s, lanes)%s", suffix, elements,
                         is_mask ? "GK_UINT8" : format_of(load)->constant, is_mask ? " > 0" : "");
}

static const char *cast_code(Writer *writer, Expr cast) {
    Expr from = cast->operands[0];
    if (expr_is_index(from)) {
        const char *first = write_index(writer, from);
        return format_string(writer->context, "gk_ramp(%s, %s)", first,
                             write_index(writer, index_stride(from, writer->vector_axis)));
    }
    if (is_integer_load(writer, from)) {
        const char *pointer = tensor_parameter(writer, from->tensor, false);
        return format_string(writer->context, "gk_load_integers(%s + %s, %d, lanes)", pointer,
                             write_index_operand(writer, from->operands[0]),
                             dtype_bytes(from->dtype));
    }
    const char *value = write_vector(writer, from);
    if (from->dtype == DTYPE_BOOL)
        return format_string(writer->context, "gk_select(%s, gk_splat(1), gk_splat(0))", value);
    if (is_float_format(cast->dtype))
        return format_string(writer->context, "gk_round_to(%s, %s)", value,
                             format_of(cast)->constant);
    return is_quantize(cast) ? format_string(writer->context, "gk_zero_nan(%s)", value) : value;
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
    if (e->op == OP_CAST)
        return cast_code(writer, e);
    const char *operands[3] = {0};
    for (int k = 0; k < e->count; k++)
        operands[k] = write_vector(writer, e->operands[k]);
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
    if (!stride || !vectors_hold(tensor->dtype)) {
        if (has_vector_form(writer, value) && expr_varies(writer, value))
            write_vector(writer, value);
        else
            write_vector_operands(writer, value);
        open_lane_loop(writer, expr_nodes(offset->pool, (Expr[]){value, offset}, 2));
        write_scalar_store(writer, tensor, offset, write_scalar(writer, value));
        close_lane_loop(writer);
        return;
    }
    bool is_mask = tensor->dtype == DTYPE_BOOL, is_narrow = tensor->dtype != DTYPE_FLOAT32;
    const char *vector = write_vector(writer, value_to_store(value));
    stride = index_is(stride, 0) ? index_constant(offset->pool, 1) : stride; // one lane
    const char *pointer = tensor_parameter(writer, tensor, true);
    write_line(writer, "gk_store%s%s(%s, %s%s%s, lanes);", is_narrow ? "_narrow" : "",
               index_is(stride, 1) ? "" : "_strided",
               write_elements(writer, pointer, offset, stride), vector, is_narrow ? ", " : "",
               is_mask     ? "GK_UINT8"
               : is_narrow ? format_of(value)->constant
                           : "");
}
