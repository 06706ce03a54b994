// Softmax and the normalisations, as chains of small nests for the passes to fuse.
#include "ops/shared/normalize.h"

#include "ir/print.h"
#include "ops/shared/elementwise.h"
#include "ops/shared/formula.h"
#include "ops/shared/reduce.h"
#include "ops/shared/view.h"
#include "shape/broadcast.h"

static DType working_type(const Tensor *x) { return dtype_computed(dtype_fractional(x->dtype)); }

static Expr working_element(Tensor *x) { return expr_cast(element_of(x), working_type(x)); }

// x less its maximum over the axes, whose exponential cannot overflow.
static Expr shifted_element(Graph *graph, Tensor *x, Axes axes) {
    Expr element = working_element(x);
    Tensor *largest =
        build_reduce_term(graph, COMBINE_MAX, x->shape, element, axes, element->dtype);
    // No result depends on the shift, so it is spared a gradient.
    Expr shift = expr_override(reduced_element(largest, x->shape, axes), expr_like(element, 0));
    return expr_subtract(element, shift);
}

Tensor *build_softmax(Graph *graph, Tensor *x, Axes axes) {
    Tensor *powers =
        graph_map(graph, x->shape, expr_unary(OP_EXP, shifted_element(graph, x, axes)));
    Tensor *sum = build_reduce(graph, COMBINE_SUM, powers, axes, false);
    Expr total = element_of(sum); // at least 1, so its reciprocal is safe
    Tensor *scale = graph_map(graph, sum->shape, expr_divide(expr_like(total, 1), total));
    Expr share = expr_multiply(element_of(powers), reduced_element(scale, x->shape, axes));
    return build_map(graph, x->shape, share, dtype_fractional(x->dtype));
}

// The sum is 1 for each maximum, and the rest. Those are kept apart, or a small rest would be lost.
Tensor *build_log_softmax(Graph *graph, Tensor *x, Axes axes) {
    Expr shifted = shifted_element(graph, x, axes), zero = expr_like(shifted, 0);
    Expr is_top = expr_equal(shifted, zero), power = expr_unary(OP_EXP, shifted);
    Tensor *tops =
        build_reduce_term(graph, COMBINE_SUM, x->shape,
                          expr_select(is_top, expr_like(zero, 1), zero), axes, zero->dtype);
    Tensor *rest = build_reduce_term(graph, COMBINE_SUM, x->shape,
                                     expr_override(expr_select(is_top, zero, power), power), axes,
                                     zero->dtype);
    Expr excess = expr_add(expr_subtract(element_of(tops), expr_like(zero, 1)), element_of(rest));
    Tensor *logs = graph_map(graph, rest->shape, expr_unary(OP_LOG1P, excess));
    return build_map(graph, x->shape, expr_subtract(shifted, reduced_element(logs, x->shape, axes)),
                     dtype_fractional(x->dtype));
}

// Powers are taken of shares of the largest size, so that they neither overflow nor all vanish.
Tensor *build_norm(Graph *graph, Tensor *x, Axes axes, double p) {
    Expr element = working_element(x), size = expr_unary(OP_ABS, element), one = expr_like(size, 1);
    if (p == 1)
        return build_reduce_term(graph, COMBINE_SUM, x->shape, size, axes, size->dtype);
    Tensor *largest = build_reduce_term(graph, COMBINE_MAX, x->shape, size, axes, size->dtype);
    Expr most = element_of(largest);
    Expr is_usable = expr_and(expr_less(expr_like(most, 0), most),
                              formula_apply((Activation){.formula = FORMULA_IS_FINITE}, most));
    Tensor *units =
        graph_map(graph, largest->shape, expr_override(expr_select(is_usable, most, one), one));
    Expr share = expr_divide(element, reduced_element(units, x->shape, axes));
    Expr term =
        expr_binary(OP_POWER, p == 2 ? share : expr_unary(OP_ABS, share), expr_like(share, p));
    Tensor *sums = build_reduce_term(graph, COMBINE_SUM, x->shape, term, axes, term->dtype);
    Tensor *roots = p == 2 ? build_unary(graph, OP_SQRT, sums)
                           : build_with_number(graph, OP_POWER, sums, 1 / p);
    return build_binary(graph, OP_MULTIPLY, roots, units);
}

Standardized build_standardize(Graph *graph, Tensor *x, Axes axes, double epsilon, bool centre) {
    Standardized parts = {0};
    Expr element = working_element(x);
    DType dtype = element->dtype;
    if (centre) {
        parts.mean = build_mean_term(graph, x->shape, element, axes, dtype);
        element = expr_subtract(element, reduced_element(parts.mean, x->shape, axes));
    }
    parts.variance = build_mean_term(graph, x->shape, expr_multiply(element, element), axes, dtype);
    Expr padded = expr_add(element_of(parts.variance), expr_like(element, epsilon));
    parts.inverse_deviation =
        graph_map(graph, parts.variance->shape,
                  formula_apply((Activation){.formula = FORMULA_RSQRT}, padded));
    Expr factor = reduced_element(parts.inverse_deviation, x->shape, axes);
    parts.result = graph_map(graph, x->shape, expr_multiply(element, factor));
    return parts;
}

static Tensor *apply_broadcast(Graph *graph, Op op, Tensor *x, Tensor *operand) {
    if (!operand)
        return x;
    if (!broadcasts_to(graph, operand->shape, x->shape))
        fail_misfit(graph->context, "%s, which does not broadcast to %s",
                    describe_shape(operand, "an operand"), shape_text(graph->context, x->shape));
    Expr element = broadcast_load(operand, shape_variables(x->shape));
    return graph_map(graph, x->shape, expr_binary(op, element_of(x), element));
}

Tensor *build_scale_bias(Graph *graph, Tensor *x, Tensor *scale, Tensor *bias, DType dtype) {
    Tensor *scaled = apply_broadcast(graph, OP_MULTIPLY, x, scale);
    return build_cast(graph, apply_broadcast(graph, OP_ADD, scaled, bias), dtype);
}

// The element of one of a batch norm's vectors, in a map over the channels.
static Expr channel_element(Graph *graph, const Tensor *x, int axis, Tensor *vector, double usual) {
    if (!vector)
        return expr_number(graph->pool, working_type(x), usual);
    Shape channels = TUPLE(x->shape.at[axis]);
    if (!shapes_match(graph, vector->shape, channels))
        fail_shapes(format_string(graph->context, "each vector must match axis %d", axis), x,
                    vector);
    return expr_cast(expr_load(vector, shape_variables(channels)), working_type(x));
}

Tensor *build_batch_norm(Graph *graph, Tensor *x, BatchNorm vectors, int axis, double epsilon) {
    Shape channels = TUPLE(x->shape.at[axis]);
    Expr gamma = channel_element(graph, x, axis, vectors.scale, 1);
    Expr beta = channel_element(graph, x, axis, vectors.bias, 0);
    Expr mean = channel_element(graph, x, axis, vectors.mean, 0);
    Expr variance = channel_element(graph, x, axis, vectors.variance, 1);
    Expr deviation = expr_unary(OP_SQRT, expr_add(variance, expr_like(variance, epsilon)));
    Tensor *scale = graph_map(graph, channels, expr_divide(gamma, deviation));
    Tensor *shift =
        graph_map(graph, channels, expr_subtract(beta, expr_multiply(mean, element_of(scale))));
    Tensor *y = build_axiswise(graph, OP_MULTIPLY, build_cast(graph, x, scale->dtype), scale, axis);
    return build_cast(graph, build_axiswise(graph, OP_ADD, y, shift, axis),
                      dtype_fractional(x->dtype));
}

Tensor *build_group_norm(Graph *graph, Tensor *x, Size groups, Tensor *scale, Tensor *bias,
                         double epsilon) {
    require_rank(x, "the input", 2, MAX_RANK);
    Size channels = x->shape.at[1], each = index_divide(channels, groups);
    if (groups->high < 1 || !size_match(graph, index_multiply(each, groups), channels))
        fail_misfit(graph->context, "the channels do not divide into %s groups: %s",
                    expr_text(groups), describe_shape(x, "the input"));
    Shape grouped = tuple_insert(tuple_with(x->shape, 1, each), 1, groups);
    Tensor *y = build_standardize(graph, build_reshape(graph, x, grouped),
                                  axes_between(2, grouped.rank), epsilon, true)
                    .result;
    y = build_axiswise(graph, OP_MULTIPLY, build_reshape(graph, y, x->shape), scale, 1);
    return build_cast(graph, build_axiswise(graph, OP_ADD, y, bias, 1), dtype_fractional(x->dtype));
}
