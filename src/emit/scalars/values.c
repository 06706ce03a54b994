// Prints indices inline, and every other value as a local.
#include "emit/scalars/values.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "emit/user_code.h"

const char *value_type(DType dtype) {
    static const char *const types[] = {"float", "double", "int64_t", "uint64_t"};
    return dtype == DTYPE_BOOL ? "int" : types[dtype_class(dtype)];
}

const char *real_literal(Context *context, double value, bool is_double) {
    if (!isfinite(value))
        return isnan(value) ? "NAN" : value > 0 ? "INFINITY" : "(-INFINITY)";
    const char *digits = format_string(context, "%.*g", is_double ? 17 : 9, value);
    return format_string(context, signbit(value) ? "(%s%s%s)" : "%s%s%s", digits,
                         strpbrk(digits, ".e") ? "" : ".0", is_double ? "" : "f");
}

static const char *integer_literal(Context *context, int64_t value) {
    if (value == INT64_MIN)
        return "INT64_MIN";
    return format_string(context, value < 0 ? "(%" PRId64 ")" : "%" PRId64, value);
}

static const char *literal(Context *context, Expr e) {
    if (dtype_is_float(e->dtype))
        return real_literal(context, e->value.real, e->dtype == DTYPE_FLOAT64);
    if (dtype_class(e->dtype) == CLASS_UNSIGNED)
        return format_string(context, "%" PRIu64 "u", (uint64_t)e->value.integer);
    return integer_literal(context, e->value.integer);
}

const char *write_index_operand(Writer *writer, Index index) {
    const char *code = write_index(writer, index);
    return strchr(code, ' ') ? format_string(writer->context, "(%s)", code) : code;
}

static const char *write_sum(Writer *writer, Index sum) {
    Text text = {.context = writer->context};
    for (int k = 0; k <= sum->count; k++) {
        int64_t factor = k < sum->count ? sum->factors[k] : sum->value.integer;
        uint64_t size = factor < 0 ? 0 - (uint64_t)factor : (uint64_t)factor;
        if (!factor)
            continue;
        text_add(&text, k == 0 ? (factor < 0 ? "0 - " : "") : factor < 0 ? " - " : " + ");
        if (k < sum->count)
            text_add(&text, write_index(writer, sum->operands[k]));
        if (k == sum->count || size != 1)
            text_printf(&text, "%s%" PRIu64, k < sum->count ? " * " : "", size);
    }
    return text_string(&text);
}

static const char *write_call(Writer *writer, const char *function, Index index) {
    const char *a = index->op == OP_CLAMP ? write_scalar(writer, index->operands[0])
                                          : write_index(writer, index->operands[0]);
    const char *b = write_index(writer, index->operands[1]);
    return define_local(writer, index, FORM_SCALAR, "ptrdiff_t",
                        format_string(writer->context, "%s(%s, %s)", function, a, b));
}

// Unsigned division by a constant is the cheaper kind.
static const char *write_division(Writer *writer, Index index) {
    bool is_quotient = index->op == OP_QUOTIENT;
    if (index->operands[0]->low < 0 || index->operands[1]->low <= 0)
        return write_call(writer, is_quotient ? "gk_quotient" : "gk_modulo", index);
    const char *a = write_index_operand(writer, index->operands[0]);
    const char *b = write_index_operand(writer, index->operands[1]);
    return define_local(writer, index, FORM_SCALAR, "ptrdiff_t",
                        format_string(writer->context, "(ptrdiff_t)((size_t)%s %c (size_t)%s)", a,
                                      is_quotient ? '/' : '%', b));
}

const char *write_index(Writer *writer, Index index) {
    Context *context = writer->context;
    const char *known = find_local(writer, index, FORM_SCALAR);
    if (known)
        return known;
    switch (index->op) {
    case OP_CONSTANT: return integer_literal(context, index->value.integer);
    case OP_SYMBOL: return symbol_parameter(writer, index);
    case OP_VARIABLE:
        writer->used_axes |= index->axes;
        return format_string(context,
                             writer->in_lane && expr_varies(writer, index) ? "(i%d + lane)" : "i%d",
                             (int)index->value.integer);
    case OP_SUM: return write_sum(writer, index);
    case OP_PRODUCT: {
        Text text = {.context = context};
        for (int k = 0; k < index->count; k++)
            text_printf(&text, "%s%s", k ? " * " : "", write_index(writer, index->operands[k]));
        return text_string(&text);
    }
    case OP_LEAST: return write_call(writer, "gk_least", index);
    case OP_MOST: return write_call(writer, "gk_most", index);
    case OP_CLAMP: return write_call(writer, "gk_clamp", index);
    default: return write_division(writer, index);
    }
}

const char *primitive_code(Context *context, Op op, DType dtype, const char *a, const char *b) {
    Text text = {.context = context};
    const char *code = primitive_info(op)->code[dtype_class(dtype)];
    for (const char *c = code; *c; c++) {
        bool is_operand = (*c == 'a' || *c == 'b') && !isalnum((unsigned char)c[1]) &&
                          c[1] != '_' &&
                          (c == code || (!isalnum((unsigned char)c[-1]) && c[-1] != '_'));
        if (is_operand)
            text_add(&text, *c == 'a' ? a : b);
        else
            text_append(&text, c, 1);
    }
    return text_string(&text);
}

// Brings an integer that was computed in 64 bits into the range of its type.
static const char *wrap(Context *context, DType dtype, const char *code) {
    const DTypeInfo *type = dtype_info(dtype);
    if (dtype == DTYPE_BOOL)
        return format_string(context, "(%s) != 0", code);
    if (type->bits >= 8)
        return format_string(context, "(%s)(%s)", type->c_type, code);
    int bias = type->type_class == CLASS_SIGNED ? 1 << (type->bits - 1) : 0;
    return format_string(context, "(%s)(((uint64_t)(%s) + %d) & %d) - %d", value_type(dtype), code,
                         bias, (1 << type->bits) - 1, bias);
}

static const char *write_primitive(Writer *writer, Expr e) {
    DType dtype = e->operands[0]->dtype;
    const char *a = write_scalar(writer, e->operands[0]);
    const char *b = e->count > 1 ? write_scalar(writer, e->operands[1]) : a;
    if (dtype == DTYPE_BOOL && op_is_comparison(e->op)) // compilers warn of bools beside 0 or 1
        a = format_string(writer->context, "(int64_t)%s", a);
    if (e->op == OP_DIVIDE && dtype == DTYPE_INT32)
        return format_string(writer->context, "gk_divide_int32((int32_t)%s, (int32_t)%s)", a, b);
    const char *code = primitive_code(writer->context, e->op, dtype, a, b);
    bool is_bitwise = e->op == OP_AND || e->op == OP_OR || e->op == OP_XOR;
    bool stays_in_range = dtype_is_float(dtype) || dtype_info(dtype)->bits == 64 || is_bitwise ||
                          op_is_comparison(e->op);
    return stays_in_range ? code : wrap(writer->context, dtype, code);
}

static const char *write_cast(Writer *writer, Expr e) {
    Context *context = writer->context;
    const char *value = write_scalar(writer, e->operands[0]), *name = dtype_name(e->dtype);
    DType source = e->operands[0]->dtype;
    if (dtype_info(e->dtype)->encode) {
        bool is_exact = source == DTYPE_FLOAT32 || dtype_bytes(source) <= 2;
        const char *to_float = is_exact                  ? "(float)"
                               : source == DTYPE_FLOAT64 ? "gk_odd_float"
                               : source == DTYPE_UINT64  ? "gk_odd_float_of_unsigned"
                                                         : "gk_odd_float_of_signed";
        return format_string(context, "gk_decode_%s(gk_encode_%s(%s(%s)))", name, name, to_float,
                             value);
    }
    if (dtype_is_float(e->dtype))
        return format_string(context, "(%s)%s", value_type(e->dtype), value);
    if (dtype_is_float(source))
        value = format_string(context, "gk_truncate%s(%s)",
                              e->dtype == DTYPE_UINT64  ? "_unsigned"
                              : source == DTYPE_FLOAT64 ? ""
                                                        : "_float",
                              value);
    return wrap(context, e->dtype, value);
}

const char *decoded_element(Context *context, DType dtype, const char *element) {
    if (dtype_info(dtype)->decode)
        return format_string(context, "gk_decode_%s(%s)", dtype_name(dtype), element);
    return dtype_info(dtype)->bits < 8 ? wrap(context, dtype, element) : element;
}

static const char *write_load(Writer *writer, Expr load) {
    const char *offset = write_index(writer, load->operands[0]);
    const char *tensor = tensor_parameter(writer, load->tensor, false);
    return decoded_element(writer->context, load->dtype,
                           format_string(writer->context, "%s[%s]", tensor, offset));
}

static const char *write_user_call(Writer *writer, Expr call) {
    Text text = {.context = writer->context};
    text_printf(&text, WRAPPER_PREFIX "%s(", called_function(call)->name);
    for (int k = 0; k < call->count; k++)
        text_printf(&text, "%s%s", write_scalar(writer, call->operands[k]),
                    k + 1 < call->count ? ", " : ")");
    return text_string(&text);
}

static const char *write_side(void *writer, Expr side) { return write_scalar(writer, side); }

static const char *write_select(Writer *writer, Expr e) {
    const char *type = value_type(e->dtype), *condition = write_scalar(writer, e->operands[0]);
    if (!is_safe_to_evaluate(e->operands[1]) || !is_safe_to_evaluate(e->operands[2]))
        return write_branches(writer, e, FORM_SCALAR, type, condition, write_side, writer);
    const char *then = write_scalar(writer, e->operands[1]);
    const char *otherwise = write_scalar(writer, e->operands[2]);
    return define_local(writer, e, FORM_SCALAR, type,
                        format_string(writer->context, "%s ? %s : %s", condition, then, otherwise));
}

const char *write_scalar(Writer *writer, Expr e) {
    Context *context = writer->context;
    const char *known = find_local(writer, e, FORM_SCALAR);
    if (known)
        return known;
    if (expr_is_constant(e) && writer->is_strict && dtype_is_float(e->dtype))
        return define_local(writer, e, FORM_SCALAR, value_type(e->dtype), literal(context, e));
    if (expr_is_constant(e))
        return literal(context, e);
    if (expr_is_index(e))
        return format_string(context, "(int64_t)%s", write_index_operand(writer, e));
    const char *code = writer->in_lane ? find_local(writer, e, FORM_VECTOR) : NULL;
    if (code)
        code = format_string(context, "GK_LANE(%s, lane)%s", code,
                             e->dtype == DTYPE_BOOL ? " != 0" : "");
    else if (e->op == OP_SELECT)
        return write_select(writer, e);
    else if (e->op == OP_NONNEGATIVE)
        code = format_string(context, "%s >= 0", write_index(writer, e->operands[0]));
    else if (e->op == OP_LOAD)
        code = write_load(writer, e);
    else if (e->op == OP_CALL)
        code = write_user_call(writer, e);
    else if (e->op == OP_CAST)
        code = write_cast(writer, e);
    else if (op_is_primitive(e->op))
        code = write_primitive(writer, e);
    ENSURE(context, code);
    return define_local(writer, e, FORM_SCALAR, value_type(e->dtype), code);
}

const char *encoded_element(Context *context, DType dtype, const char *value) {
    const DTypeInfo *type = dtype_info(dtype);
    if (type->encode)
        value = format_string(context, "gk_encode_%s(%s)", type->name, value);
    return type->encode || !dtype_is_float(dtype)
               ? format_string(context, "(%s)%s", type->c_type, value)
               : value;
}

void write_scalar_store(Writer *writer, const Tensor *tensor, Index offset, const char *value) {
    const char *place = write_index(writer, offset);
    write_line(writer, "%s[%s] = %s;", tensor_parameter(writer, tensor, true), place,
               encoded_element(writer->context, tensor->dtype, value));
}

const char *bytes_code(Writer *writer, const Tensor *tensor) {
    Size bytes = index_scale(shape_count(tensor->pool, tensor->shape), dtype_bytes(tensor->dtype));
    return format_string(writer->context, "(size_t)%s", write_index_operand(writer, bytes));
}
