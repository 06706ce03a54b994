// TFLite's softmax and norms, which all work along the last axis.
#include <math.h>

#include "ir/levels.h"
#include "ir/procedure.h"
#include "ir/rescale.h"
#include "ops/shared/formula.h"
#include "ops/shared/normalize.h"
#include "ops/shared/reduce.h"
#include "ops/tflite/fixed_point.h"

static Axes last_axis(const Tensor *x) {
    require_rank(x, "the input", 1, MAX_RANK);
    return axis_bit(rank_of(x) - 1);
}

// The element of a tensor with one for each row, in a map over x.
static Expr of_row(Tensor *rows, const Tensor *x) {
    return reduced_element(rows, x->shape, last_axis(x));
}

// The same for a value that is in terms of the variables of `rows`. It is computed once a row.
static Expr per_row(const Call *call, const Tensor *rows, Expr value) {
    return of_row(graph_map(call->graph, rows->shape, value), call_input(call, 0));
}

// The sum of each row's terms, none of which is over 2^bits. It saturates.
static Tensor *sum_rows(const Call *call, Expr term, int bits) {
    const Tensor *x = call_input(call, 0);
    DType dtype = size_of(x, -1)->high < INT64_C(1) << (31 - bits) ? DTYPE_INT32 : DTYPE_INT64;
    Tensor *sums = build_reduce_term(call->graph, COMBINE_SUM, x->shape, expr_cast(term, dtype),
                                     last_axis(x), dtype);
    return graph_map(call->graph, sums->shape, saturated(element_of(sums), DTYPE_INT32));
}

// How far each level is below the largest of its row.
static Expr depth_in_row(const Call *call) {
    Tensor *x = call_input(call, 0);
    Tensor *largest = build_reduce(call->graph, COMBINE_MAX, x, last_axis(x), false);
    return expr_subtract(expr_cast(of_row(largest, x), DTYPE_INT32),
                         expr_cast(element_of(x), DTYPE_INT32));
}

// What softmax and its logarithm share, for levels of 8 bits.
typedef struct {
    double ratio;            // from a difference of levels to Q5
    int64_t radius;          // the largest difference that Q5 holds
    Expr depth, exponential; // that in Q0
    Tensor *sums;            // in Q12
} Exponentials;

static Exponentials exponentials_of(const Call *call, double beta) {
    Exponentials all = {.ratio = fmin(ldexp(beta * input_encoding(call, 0).scale, 26), INT32_MAX)};
    if (!(all.ratio > 1))
        fail(call->context, "beta times the input's scale must be more than 2^-26");
    all.radius = (int64_t)ldexp(31, 26 - fixed_scale(all.ratio).shift);
    Size count = graph_size(call->graph, all.radius < 255 ? all.radius + 2 : 256);
    Expr k = expr_cast(index_variable(0, count), DTYPE_INT32);
    Expr value = fixed_exp(rescaled(times(k, -1), all.ratio), 5);
    Tensor *table = build_table(call->graph, count,
                                expr_select(is_below(k, all.radius + 1), value, expr_like(k, 0)));
    all.depth = depth_in_row(call);
    all.exponential = table_item(table, all.depth);
    all.sums = sum_rows(call, rounded_right(all.exponential, 12), 19);
    return all;
}

static Expr byte_softmax(const Call *call, DType dtype) {
    Exponentials all = exponentials_of(call, (float)call_real(call, "beta"));
    Tensor *rooms = graph_map(call->graph, all.sums->shape, fixed_headroom(element_of(all.sums)));
    Expr room = element_of(rooms);
    Expr reciprocal = per_row(call, rooms, fixed_reciprocal(element_of(all.sums), room));
    Expr right = expr_subtract(expr_like(room, 42 - dtype_info(dtype)->bits),
                               of_row(rooms, call_input(call, 0)));
    Expr share = fixed_divide_by_power(fixed_product(reciprocal, all.exponential), right);
    return saturated(plus(share, dtype_lowest(dtype).integer), dtype);
}

static Expr exponential(const Call *call, Expr x) {
    (void)call;
    return expr_unary(OP_EXP, x);
}

static Expr one_over_one_plus(const Call *call, Expr x) {
    (void)call;
    return expr_divide(expr_like(x, 1), plus(x, 1));
}

// It interpolates exp on [-10, 0], and then the reciprocal of the sum's mantissa.
static Expr word_softmax(const Call *call) {
    Tensor *x = call_input(call, 0);
    const float step = 1.0f / 65535, output_scale = 2.0f / 65535;
    Tensor *exps = build_sampled_function(
        call, exponential, (Encoding){DTYPE_INT16, 10.0f / 65535, INT16_MAX}, output_scale);
    Tensor *inverses = build_sampled_function(
        call, one_over_one_plus, (Encoding){DTYPE_INT16, step, INT16_MIN}, output_scale);
    double ratio = input_encoding(call, 0).scale * (float)call_real(call, "beta") / (10.0 / 65535);
    Expr level = plus(rescaled(times(depth_in_row(call), -1), ratio), INT16_MAX);
    Tensor *terms =
        graph_map(call->graph, x->shape, interpolate_samples(exps, saturated(level, DTYPE_INT16)));
    Tensor *sums = sum_rows(call, element_of(terms), 15);
    Tensor *rooms = graph_map(call->graph, sums->shape, fixed_headroom(element_of(sums)));
    Expr mantissa =
        rounded_right(expr_binary(OP_SHIFT_LEFT, element_of(sums), element_of(rooms)), 14);
    Expr inverse = interpolate_samples(inverses, saturated(plus(mantissa, -98304), DTYPE_INT16));
    Expr product =
        expr_multiply(expr_cast(element_of(terms), DTYPE_INT32), per_row(call, sums, inverse));
    Expr right = expr_subtract(expr_like(product, 30), of_row(rooms, x));
    product = expr_binary(OP_ROUNDING_SHIFT, product, right);
    return saturated(expr_max(product, expr_like(product, 0)), DTYPE_INT16);
}

static Tensor *softmax(Call *call) {
    Tensor *x = call_input(call, 0);
    Axes axis = last_axis(x);
    require_levels_within(call, 16);
    if (!is_quantized(call, 0))
        return build_softmax(
            call->graph, build_with_number(call->graph, OP_MULTIPLY, x, call_real(call, "beta")),
            axis);
    DType dtype = output_encoding(call).dtype;
    if (dtype_info(dtype)->bits > 16 || dtype_info(dtype)->bits < dtype_info(x->dtype)->bits)
        fail(call->context, "the output cannot be %s", dtype_name(dtype));
    return graph_map(call->graph, x->shape,
                     dtype_is_byte(x->dtype) ? byte_softmax(call, dtype) : word_softmax(call));
}

// The result is in steps of 1/16 below the highest level.
static Tensor *log_softmax(Call *call) {
    Tensor *x = call_input(call, 0);
    Axes axis = last_axis(x);
    require_levels_within(call, 8);
    if (!is_quantized(call, 0))
        return build_log_softmax(call->graph, x, axis);
    Exponentials all = exponentials_of(call, 1);
    FixedScale scale = fixed_scale(all.ratio);
    Tensor *logs = graph_map(call->graph, all.sums->shape, fixed_log(element_of(all.sums)));
    Expr least =
        rescaled(plus(element_of(logs), INT32_MIN), ldexp(1, 31 - scale.shift) / scale.multiplier);
    least = per_row(call, logs, expr_max(least, expr_like(least, (double)(-all.radius - 1))));
    Expr difference = times(all.depth, -1);
    Expr y = rounded_right(expr_subtract(rescaled(difference, all.ratio), of_row(logs, x)), 22);
    y = saturated(plus(y, dtype_highest(x->dtype).integer), x->dtype);
    return graph_map(call->graph, x->shape,
                     expr_select(expr_less(least, difference), y,
                                 expr_constant(call->pool, x->dtype, dtype_lowest(x->dtype))));
}

// Levels of the result are in steps of 1/128.
static Tensor *unit_norm(Call *call) {
    Tensor *x = call_input(call, 0);
    Axes axis = last_axis(x);
    require_levels_within(call, 8);
    if (!is_quantized(call, 0)) {
        Expr norm = of_row(build_norm(call->graph, x, axis, 2), x);
        return build_map(call->graph, x->shape,
                         expr_divide(element_of(x), expr_max(norm, expr_like(norm, 1e-6))),
                         x->dtype);
    }
    Expr value = centred(element_of(x), input_encoding(call, 0)), shift = NULL;
    Tensor *sums = sum_rows(call, expr_multiply(value, value), 16);
    Expr multiplier = per_row(call, sums, fixed_inverse_root(element_of(sums), &shift));
    value = x->dtype == DTYPE_UINT8
                ? expr_rescale(shifted_left(value, 7), multiplier, per_row(call, sums, shift))
                : expr_rescale(value, multiplier, per_row(call, sums, plus(shift, 7)));
    return graph_map(call->graph, x->shape,
                     saturated(plus(value, dtype_lowest(x->dtype).integer + 128), x->dtype));
}

static Tensor *local_response_norm(Call *call) {
    Tensor *x = call_input(call, 0);
    require_rank(x, "the input", 4, 4);
    int64_t radius = call_integer(call, "radius"),
            size = radius < INT32_MAX && radius >= 0 ? 2 * radius + 1 : 0;
    double reals[] = {call_real(call, "alpha") * (double)size, call_real(call, "beta"),
                      call_real(call, "bias")};
    Attribute attributes[] = {{"size", ATTRIBUTE_INTEGER, false, 1, .integers = &size},
                              {"alpha", ATTRIBUTE_REAL, false, 1, .reals = &reals[0]},
                              {"beta", ATTRIBUTE_REAL, false, 1, .reals = &reals[1]},
                              {"bias", ATTRIBUTE_REAL, false, 1, .reals = &reals[2]}};
    ModelNode node = {.op = "onnx.LRN", .attributes = {attributes, COUNT_OF(attributes), 0}};
    Tensor *y = call_operator(call, node, TENSORS(build_move_axis(call->graph, x, 3, 1)));
    return build_move_axis(call->graph, y, 1, 3);
}

static const Operator rows[] = {
    BUILTIN("SOFTMAX(x; beta: real = 0, " TYPES ")", softmax),
    BUILTIN("LOG_SOFTMAX(x; " TYPES ")", log_softmax),
    BUILTIN("L2_NORMALIZATION(x; " TYPES ")", unit_norm),
    BUILTIN("LOCAL_RESPONSE_NORMALIZATION(x; radius: int = 0, bias: real = 0, alpha: real = 0, "
            "beta: real = 0, " TYPES ")",
            local_response_norm),
};

const Family tflite_normalization = FAMILY("Normalisation", rows);
