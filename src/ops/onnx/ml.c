// Samples, scores and labels, for the operators of ai.onnx.ml.
#include "ops/onnx/ml.h"

#include <math.h>

#include "ops/shared/formula.h"
#include "ops/shared/indexing.h"
#include "ops/shared/normalize.h"
#include "ops/shared/reduce.h"

Tensor *sample_matrix(const Call *call, DType dtype) {
    Tensor *x = call_input(call, 0);
    require_rank(x, "X", 1, 2);
    return build_cast(call->graph, build_flatten(call->graph, x, rank_of(x) - 1), dtype);
}

Tensor *attribute_as(const Call *call, const char *name, DType dtype, Shape shape) {
    Tensor *numbers = call_tensor(call, name);
    if (!numbers)
        fail(call->context, "it needs the attribute \"%s\"", name);
    require_count(call, name, shape_max_count(numbers->shape),
                  fixed_size(call, shape_count(call->pool, shape), "the number of features"));
    return build_cast(call->graph, build_reshape(call->graph, numbers, shape), dtype);
}

bool has_numbers(const Call *call, const char *name) {
    return call_has(call, name) && shape_max_count(call_tensor(call, name)->shape) > 0;
}

void refuse_strings(const Call *call, const char *name) {
    if (call_strings(call, name).count)
        fail(call->context,
             "string tensors are not supported; encode the strings in %s as integers, and export "
             "the model again",
             name);
}

// The inverse of the normal distribution, by Winitzki's approximation, as ONNX's reference has it.
static Expr probit(Expr probability) {
    const double a = 0.147;
    Expr one = expr_like(probability, 1),
         x = expr_subtract(expr_add(probability, probability), one);
    Expr logarithm = expr_unary(OP_LOG, expr_multiply(expr_subtract(one, x), expr_add(one, x)));
    Expr middle =
        expr_add(expr_multiply(logarithm, expr_like(x, 0.5)), expr_like(x, 2 / (M_PI * a)));
    Expr root = expr_unary(OP_SQRT, expr_subtract(expr_multiply(middle, middle),
                                                  expr_divide(logarithm, expr_like(x, a))));
    Expr size = expr_unary(OP_SQRT, expr_multiply(expr_subtract(root, middle), expr_like(x, 2)));
    return expr_multiply(size, formula_apply((Activation){.formula = FORMULA_SIGN}, x));
}

Tensor *transform_scores(const Call *call, Tensor *scores, Transform transform) {
    Expr score = element_of(scores);
    switch (transform) {
    case TRANSFORM_SOFTMAX: return build_softmax(call->graph, scores, axis_bit(1));
    case TRANSFORM_LOGISTIC: return build_unary(call->graph, OP_SIGMOID, scores);
    case TRANSFORM_PROBIT: return graph_map(call->graph, scores->shape, probit(score));
    case TRANSFORM_SOFTMAX_ZERO: { // scores of zero take no part
        Expr is_zero = expr_less_equal(expr_unary(OP_ABS, score), expr_like(score, 1e-7));
        Expr kept = expr_select(is_zero, expr_like(score, -1e30), score);
        return build_softmax(call->graph, graph_map(call->graph, scores->shape, kept), axis_bit(1));
    }
    default: return scores;
    }
}

Tensor *both_classes(const Call *call, Tensor *scores, double total) {
    Shape shape = tuple_with(scores->shape, 1, graph_size(call->graph, 2));
    Tuple at = shape_variables(shape);
    Expr score = broadcast_load(scores, at);
    return graph_map(call->graph, shape,
                     expr_select(at.at[1], score, expr_subtract(expr_like(score, total), score)));
}

Tensor *class_labels(const Call *call, const char *name) {
    refuse_strings(call, "classlabels_strings");
    if (call_integers(call, name).count == 0)
        fail(call->context, "it needs the attribute \"%s\"", name);
    return call_tensor(call, name);
}

Tensor *best_labels(const Call *call, Tensor *scores, Tensor *labels) {
    require_count(call, "the list of class labels", size_of(labels, 0)->high,
                  size_of(scores, 1)->high);
    Tensor *best = build_arg_extreme(call->graph, COMBINE_MAX, scores, 1, false, false);
    return build_gather(call->graph, labels, best, 0, INDEXING_CLAMP);
}
