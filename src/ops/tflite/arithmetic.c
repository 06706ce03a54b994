// TFLite's operators on the elements of two or more tensors, which broadcast.
#include <math.h>

#include "ir/rescale.h"
#include "ops/shared/formula.h"
#include "ops/shared/reduce.h"
#include "ops/tflite/fixed_point.h"

// Two operands in a map over `shape`. If they are levels, they are centred.
typedef struct {
    Shape shape;
    bool are_levels;
    Expr a, b;
    double a_scale, b_scale;
} Operands;

static Operands plain_operands(const Call *call) {
    Tensor *tensors[] = {call_input(call, 0), call_input(call, 1)};
    Expr elements[2];
    Shape shape = broadcast_elements(call->graph, tensors, 2, elements);
    return (Operands){shape, false, .a = elements[0], .b = elements[1]};
}

// Converters leave scales on wider integers too, where the kernels ignore them.
static bool has_levels(const Call *call) {
    return is_quantized(call, 0) && dtype_info(call_input(call, 0)->dtype)->bits <= 16;
}

static Operands operands_of(const Call *call) {
    Operands plain = plain_operands(call);
    if (!has_levels(call)) {
        require_same_dtype(call_input(call, 0), call_input(call, 1));
        return plain;
    }
    Encoding a = input_encoding(call, 0), b = input_encoding(call, 1);
    return (Operands){plain.shape,         true,    centred(plain.a, a),
                      centred(plain.b, b), a.scale, b.scale};
}

static Tensor *store(const Call *call, const Operands *x, Expr value) {
    return x->are_levels ? graph_map(call->graph, x->shape, output_level(call, value))
                         : build_map(call->graph, x->shape, activated(call, value),
                                     call_input(call, 0)->dtype);
}

static int guard_bits(const Call *call) {
    return dtype_info(call_input(call, 0)->dtype)->bits == 16 ? 15 : 20;
}

// Both are brought to twice the larger scale, with guard bits.
static Expr on_common_scale(const Operands *x, Op op, int bits, double *common) {
    *common = 2 * fmax(x->a_scale, x->b_scale);
    return expr_binary(op, rescaled(shifted_left(x->a, bits), x->a_scale / *common),
                       rescaled(shifted_left(x->b, bits), x->b_scale / *common));
}

static Tensor *add_or_subtract(Call *call) {
    Operands x = operands_of(call);
    if (!x.are_levels)
        return store(call, &x, expr_binary(call->datum, x.a, x.b));
    int bits = guard_bits(call);
    double common = 0;
    Expr sum = on_common_scale(&x, call->datum, bits, &common);
    return store(call, &x, rescaled(sum, common / ldexp(output_encoding(call).scale, bits)));
}

static Tensor *multiply(Call *call) {
    Operands x = operands_of(call);
    Expr product = expr_multiply(x.a, x.b);
    if (x.are_levels)
        product = rescaled(product, x.a_scale * x.b_scale / output_encoding(call).scale);
    return store(call, &x, product);
}

// The dividend moves left as far as it can, and meets the reciprocal of the divisor's mantissa.
static Expr divide_levels(const Call *call, const Operands *x) {
    double ratio = x->a_scale / (x->b_scale * output_encoding(call).scale);
    if (!(ratio < 0x1p22))
        fail(call->context, "the output's scale is too small for the inputs'");
    FixedScale scale = fixed_scale(ratio);
    Expr a = expr_select(is_below(x->b, 0), expr_unary(OP_NEGATE, x->a), x->a);
    Expr b = expr_max(expr_unary(OP_ABS, x->b), expr_like(a, 1));
    Expr a_room = fixed_headroom(expr_max(a, expr_not(a))), b_room = fixed_headroom(b);
    Expr quotient =
        fixed_product(expr_binary(OP_SHIFT_LEFT, a, a_room), fixed_reciprocal(b, b_room));
    Expr right = plus(expr_subtract(a_room, b_room), 30 - scale.shift);
    return fixed_divide_by_power(fixed_product(quotient, expr_like(a, scale.multiplier)),
                                 expr_max(right, expr_like(a, 0)));
}

static Tensor *divide(Call *call) {
    Operands x = operands_of(call);
    return store(call, &x, x.are_levels ? divide_levels(call, &x) : expr_divide(x.a, x.b));
}

static Tensor *squared_difference(Call *call) {
    Operands x = operands_of(call);
    if (!x.are_levels) {
        Expr difference = expr_subtract(x.a, x.b);
        return store(call, &x, expr_multiply(difference, difference));
    }
    int bits = guard_bits(call) == 15 ? 0 : 7;
    double common = 0;
    Expr difference = on_common_scale(&x, OP_SUBTRACT, bits, &common);
    return store(call, &x,
                 rescaled(expr_multiply(difference, difference),
                          common * common / ldexp(output_encoding(call).scale, 2 * bits)));
}

static Tensor *parametric_relu(Call *call) {
    Operands x = operands_of(call);
    if (!x.are_levels)
        return store(call, &x, formula_leaky(x.a, x.b));
    double scale = output_encoding(call).scale;
    Expr low = rescaled(expr_multiply(x.a, x.b), x.a_scale * x.b_scale / scale);
    return store(call, &x, expr_select(is_below(x.a, 0), low, rescaled(x.a, x.a_scale / scale)));
}

// This and the next take levels as they are.
static Tensor *binary(Call *call) {
    require_same_dtype(call_input(call, 0), call_input(call, 1));
    return build_binary(call->graph, call->datum, call_input(call, 0), call_input(call, 1));
}

static Tensor *floor_division(Call *call) {
    Operands x = plain_operands(call);
    Expr rest = formula_modulo(x.a, x.b);
    if (call->datum == OP_REMAINDER)
        return store(call, &x, rest);
    return store(call, &x,
                 dtype_is_float(rest->dtype) ? expr_unary(OP_FLOOR, expr_divide(x.a, x.b))
                                             : expr_divide(expr_subtract(x.a, rest), x.b));
}

static Tensor *power(Call *call) {
    if (has_levels(call))
        fail(call->context, "it is not supported for quantized tensors");
    return binary(call);
}

// A datum is a comparison, plus these.
enum { SWAPPED = 256, NEGATED = 512 };

// Levels are compared as real numbers with 8 bits after the point.
static Tensor *compare(Call *call) {
    Operands x = operands_of(call);
    if (x.are_levels) {
        x.a = rescaled(shifted_left(x.a, 8), x.a_scale);
        x.b = rescaled(shifted_left(x.b, 8), x.b_scale);
    }
    Op op = call->datum % SWAPPED;
    Expr truth = call->datum & SWAPPED ? expr_binary(op, x.b, x.a) : expr_binary(op, x.a, x.b);
    return graph_map(call->graph, x.shape, call->datum & NEGATED ? expr_not(truth) : truth);
}

// The condition of the older SELECT may be a vector along the first axis.
static Tensor *select_elements(Call *call) {
    Tensor *condition = call_input(call, 0), *then = call_input(call, 1);
    require_same_dtype(then, call_input(call, 2));
    if (call->datum && rank_of(condition) == 1 && rank_of(then) > 1)
        condition = build_unsqueeze(call->graph, condition, axes_between(1, rank_of(then)));
    return build_select(call->graph, condition, then, call_input(call, 2));
}

// A term of ADD_N or CUMSUM, which are halved as in ADD.
static Tensor *term_of(const Call *call, Tensor *x) {
    if (!has_levels(call))
        return x;
    require_levels_within(call, 8);
    Expr level = centred(element_of(x), input_encoding(call, 0));
    return graph_map(call->graph, x->shape, shifted_left(level, guard_bits(call) - 1));
}

// TFLite Micro's sums start from a term of level 0, and not from the real number 0.
static Tensor *finish_terms(const Call *call, Tensor *sums) {
    if (!has_levels(call))
        return sums;
    Encoding x = input_encoding(call, 0);
    int bits = guard_bits(call) - 1;
    Expr sum = plus(element_of(sums), -x.zero * (INT64_C(1) << bits));
    double ratio = x.scale / ldexp(output_encoding(call).scale, bits);
    return graph_map(call->graph, sums->shape, output_level(call, rescaled(sum, ratio)));
}

static Tensor *add_all(Call *call) {
    TensorList terms = call_inputs(call, 0);
    Tensor *sum = term_of(call, terms.items[0]);
    for (int k = 1; k < terms.count; k++) {
        require_same_dtype(terms.items[0], terms.items[k]);
        sum = build_binary(call->graph, OP_ADD, sum, term_of(call, terms.items[k]));
    }
    return finish_terms(call, sum);
}

static Tensor *running_sum(Call *call) {
    Tensor *x = call_input(call, 0);
    return finish_terms(call, build_scan(call->graph, COMBINE_SUM, term_of(call, x),
                                         call_axis(call, "axis", rank_of(x)),
                                         call_flag(call, "exclusive"), call_flag(call, "reverse")));
}

#define BINARY(name, ...) BUILTIN(name "(a, b; " TYPES ")", __VA_ARGS__)
#define ACTIVATED(name, ...) BUILTIN(name "(a, b; " FUSED TYPES ")", __VA_ARGS__)

static const Operator rows[] = {
    ACTIVATED("ADD", add_or_subtract, OP_ADD),
    ACTIVATED("SUB", add_or_subtract, OP_SUBTRACT),
    ACTIVATED("MUL", multiply),
    ACTIVATED("DIV", divide),
    BINARY("SQUARED_DIFFERENCE", squared_difference),
    BINARY("PRELU", parametric_relu),
    BINARY("FLOOR_DIV", floor_division, OP_DIVIDE),
    BINARY("FLOOR_MOD", floor_division, OP_REMAINDER),
    BINARY("POW", power, OP_POWER),
    BINARY("MAXIMUM", binary, OP_MAX),
    BINARY("MINIMUM", binary, OP_MIN),
    BINARY("LOGICAL_AND", binary, OP_AND),
    BINARY("LOGICAL_OR", binary, OP_OR),
    BINARY("BITWISE_XOR", binary, OP_XOR),
    BINARY("RIGHT_SHIFT", binary, OP_SHIFT_RIGHT),
    BINARY("EQUAL", compare, OP_EQUAL),
    BINARY("NOT_EQUAL", compare, OP_EQUAL + NEGATED),
    BINARY("LESS", compare, OP_LESS),
    BINARY("LESS_EQUAL", compare, OP_LESS_EQUAL),
    BINARY("GREATER", compare, OP_LESS + SWAPPED),
    BINARY("GREATER_EQUAL", compare, OP_LESS_EQUAL + SWAPPED),
    BUILTIN("SELECT(condition, a, b; " TYPES ")", select_elements, true),
    BUILTIN("SELECT_V2(condition, a, b; " TYPES ")", select_elements, false),
    BUILTIN("ADD_N(terms...; " TYPES ")", add_all),
    BUILTIN("CUMSUM(x, axis; exclusive: bool = 0, reverse: bool = 0, " TYPES ")", running_sum),
};

const Family tflite_arithmetic = FAMILY("Arithmetic and logic", rows);
