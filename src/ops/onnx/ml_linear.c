// The linear models and support vector machines of ai.onnx.ml.
#include "ir/procedure.h"
#include "ops/onnx/ml.h"
#include "ops/shared/contract.h"
#include "ops/shared/formula.h"
#include "ops/shared/reduce.h"

// x times the rows of the node's coefficients, plus an attribute with one number or one for each.
static Tensor *linear_scores(const Call *call, Tensor *x, const char *intercepts) {
    int64_t count = call_reals(call, "coefficients").count;
    Size rows = divide_exactly(call, graph_size(call->graph, count), size_of(x, 1),
                               "the number of coefficients");
    Tensor *weights = attribute_as(call, "coefficients", DTYPE_FLOAT32, TUPLE(rows, size_of(x, 1)));
    Tensor *scores = build_matmul(call->graph, x, weights, false, true);
    if (!has_numbers(call, intercepts))
        return scores;
    Tensor *bias = build_cast(call->graph, call_tensor(call, intercepts), DTYPE_FLOAT32);
    return build_gemm_finish(call->graph, scores, 1, bias, 1);
}

static Tensor *transformed(const Call *call, Tensor *scores) {
    return transform_scores(call, scores, call_choice(call, "post_transform"));
}

static Tensor *linear_regressor(Call *call) {
    Tensor *scores = linear_scores(call, sample_matrix(call, DTYPE_FLOAT32), "intercepts");
    require_count(call, "each sample's result", size_of(scores, 1)->high,
                  call_integer(call, "targets"));
    return transformed(call, scores);
}

static Tensor *classify(Call *call, Tensor *scores) {
    Tensor *labels = class_labels(call, "classlabels_ints");
    if (index_is(size_of(scores, 1), 1) && index_is(size_of(labels, 0), 2))
        scores = both_classes(call, scores, 0);
    call_set_output(call, 1, transformed(call, scores));
    return best_labels(call, scores, labels);
}

// `multi_class` only records how the model was trained.
static Tensor *linear_classifier(Call *call) {
    return classify(call, linear_scores(call, sample_matrix(call, DTYPE_FLOAT32), "intercepts"));
}

// The kernel of each sample with each of `count` support vectors.
static Tensor *kernels(const Call *call, Size count) {
    enum { LINEAR, POLY, RBF, SIGMOID };
    Graph *graph = call->graph;
    Tensor *x = sample_matrix(call, DTYPE_FLOAT32);
    Tensor *vectors =
        attribute_as(call, "support_vectors", DTYPE_FLOAT32, TUPLE(count, size_of(x, 1)));
    int kind = call_choice(call, "kernel_type");
    if (kind == LINEAR)
        return build_matmul(graph, x, vectors, false, true);
    Reals parameters = call_reals(call, "kernel_params");
    require_count(call, "kernel_params", parameters.count, 3);
    double gamma = parameters.at[0], offset = parameters.at[1], degree = parameters.at[2];
    if (kind == RBF) {
        Shape shape = TUPLE(size_of(x, 0), count, size_of(x, 1));
        Tuple at = shape_variables(shape);
        Expr gap = expr_subtract(expr_load(x, tuple_remove(at, 1)), broadcast_load(vectors, at));
        Tensor *squares = build_reduce_term(graph, COMBINE_SUM, shape, expr_multiply(gap, gap),
                                            axis_bit(2), DTYPE_FLOAT32);
        return build_unary(graph, OP_EXP, build_with_number(graph, OP_MULTIPLY, squares, -gamma));
    }
    Tensor *products = build_matmul(graph, x, vectors, false, true);
    Expr value = formula_apply((Activation){FORMULA_AFFINE, gamma, offset}, element_of(products));
    return graph_map(graph, products->shape,
                     kind == POLY ? expr_binary(OP_POWER, value, expr_like(value, degree))
                                  : expr_unary(OP_TANH, value));
}

static Tensor *svm_regressor(Call *call) {
    Tensor *inputs = call_integer(call, "n_supports")
                         ? kernels(call, positive_size(call, "n_supports"))
                         : sample_matrix(call, DTYPE_FLOAT32);
    Tensor *scores = linear_scores(call, inputs, "rho");
    if (call_flag(call, "one_class")) {
        Expr score = element_of(scores);
        scores = graph_map(call->graph, scores->shape,
                           expr_select(expr_less(expr_like(score, 0), score), expr_like(score, 1),
                                       expr_like(score, -1)));
    }
    return transformed(call, scores);
}

// There is a machine for each pair of classes i < j, in row-major order. A positive score favours
// i.
static Index pair_of(Index a, Index b, Size classes) {
    Index i = index_min(a, b), j = index_max(a, b);
    Index before = index_multiply(i, index_subtract(index_offset(index_scale(classes, 2), -3), i));
    Size two = index_constant(a->pool, 2);
    Size pairs = index_divide(index_multiply(classes, index_offset(classes, -1)), two);
    return index_clamp(index_offset(index_add(index_divide(before, two), j), -1),
                       index_offset(pairs, -1));
}

// Each vector has a coefficient for every class but its own. This spreads them to [pairs, vectors].
static Tensor *pair_weights(const Call *call, ExprList counts, int64_t total) {
    int64_t classes = counts.count, pairs = classes * (classes - 1) / 2;
    Reals coefficients = call_reals(call, "coefficients");
    require_count(call, "coefficients", coefficients.count, (classes - 1) * total);
    require_count(call, "rho", call_reals(call, "rho").count, pairs);
    float *weights = NEW(call->context, float, pairs *total);
    Size size = graph_size(call->graph, classes);
    for (int64_t own = 0, first = 0; own < classes; first += counts.items[own++]->high)
        for (int64_t row = 0; row < classes - 1; row++) {
            Index other = graph_size(call->graph, row + (row >= own));
            int64_t pair = pair_of(graph_size(call->graph, own), other, size)->low;
            for (int64_t k = first; k < first + counts.items[own]->high; k++)
                weights[pair * total + k] = (float)coefficients.at[row * total + k];
        }
    return tensor_constant(call->pool, DTYPE_FLOAT32,
                           shape_of_constants(call->pool, 2, (int64_t[]){pairs, total}), weights);
}

static Tensor *count_votes(const Call *call, Tensor *scores, Shape duels) {
    Tuple at = shape_variables(duels);
    Expr score = expr_load(scores, TUPLE(at.at[0], pair_of(at.at[1], at.at[2], duels.at[1])));
    Expr first_wins = expr_less(expr_like(score, 0), score);
    Expr wins = expr_select(index_less(at.at[1], at.at[2]), first_wins,
                            expr_and(index_less(at.at[2], at.at[1]), expr_not(first_wins)));
    return build_reduce_term(call->graph, COMBINE_SUM, duels, expr_cast(wins, DTYPE_INT32),
                             axis_bit(2), DTYPE_INT32);
}

// Platt's scaling gives the chance r[i, j] that i beats j. Coupling makes one distribution of
// those.
static Tensor *pair_probabilities(const Call *call, Tensor *scores, Shape duels) {
    Graph *graph = call->graph;
    Tuple at = shape_variables(duels);
    Index pair = pair_of(at.at[1], at.at[2], duels.at[1]);
    Shape pairs = TUPLE(size_of(scores, 1));
    Expr logit = expr_multiply(expr_load(scores, TUPLE(at.at[0], pair)),
                               item_of(attribute_as(call, "prob_a", DTYPE_FLOAT64, pairs), pair));
    logit = expr_add(logit, item_of(attribute_as(call, "prob_b", DTYPE_FLOAT64, pairs), pair));
    logit = expr_select(index_less(at.at[1], at.at[2]), expr_unary(OP_NEGATE, logit), logit);
    Expr wins = formula_clip(expr_unary(OP_SIGMOID, logit), expr_like(logit, 1e-7),
                             expr_like(logit, 1 - 1e-7));
    Expr loses = expr_subtract(expr_like(wins, 1), wins), is_own = index_equal(at.at[1], at.at[2]);
    Tensor *diagonal =
        build_reduce_term(graph, COMBINE_SUM, duels,
                          expr_select(is_own, expr_like(wins, 0), expr_multiply(loses, loses)),
                          axis_bit(2), DTYPE_FLOAT64);
    Expr q = expr_select(is_own, element_of(diagonal),
                         expr_unary(OP_NEGATE, expr_multiply(wins, loses)));
    Tensor *probabilities = graph_call(
        graph, &procedure_couple_pairs, diagonal->shape, TENSORS(graph_map(graph, duels, q)),
        TENSORS(tensor_new(call->pool, DTYPE_FLOAT64, diagonal->shape),
                tensor_new(call->pool, DTYPE_FLOAT64, TUPLE(duels.at[1]))));
    return build_cast(graph, probabilities, DTYPE_FLOAT32);
}

static Tensor *svm_classifier(Call *call) {
    Graph *graph = call->graph;
    if (call_reals(call, "support_vectors").count == 0)
        return classify(call, linear_scores(call, sample_matrix(call, DTYPE_FLOAT32), "rho"));
    Tensor *labels = class_labels(call, "classlabels_ints");
    if (call_integers(call, "vectors_per_class").count < 2)
        fail(call->context, "vectors_per_class needs at least two classes");
    ExprList counts = size_list(call, "vectors_per_class");
    Size total = graph_size(graph, 0), classes = graph_size(graph, counts.count);
    FOR_EACH (count, counts)
        total = index_add(total, count);
    Tensor *scores = kernels(call, total);
    scores = build_matmul(graph, scores, pair_weights(call, counts, total->high), false, true);
    scores = build_gemm_finish(graph, scores, 1,
                               build_cast(graph, call_tensor(call, "rho"), DTYPE_FLOAT32), 1);
    Shape duels = TUPLE(size_of(scores, 0), classes, classes);
    Tensor *shown = call_reals(call, "prob_a").count ? pair_probabilities(call, scores, duels)
                    : counts.count == 2              ? both_classes(call, scores, 0)
                                                     : scores;
    call_set_output(call, 1, transformed(call, shown));
    return best_labels(call, count_votes(call, scores, duels), labels);
}

#define LABELS "classlabels_ints: ints?, classlabels_strings: strings?, "
#define LINEAR_MODEL "coefficients: reals, intercepts: reals?, " POST_TRANSFORM ")"
#define MACHINE                                                                         \
    "coefficients: reals, rho: reals, support_vectors: reals?, kernel_params: reals?, " \
    "kernel_type: LINEAR|POLY|RBF|SIGMOID = LINEAR, " POST_TRANSFORM ")"

static const Operator rows[] = {
    ROW(1, ML "LinearRegressor(X; targets: int = 1, " LINEAR_MODEL, linear_regressor),
    ROW(1, ML "LinearClassifier(X; multi_class: int = 0, " LABELS LINEAR_MODEL " -> Y, Z?",
        linear_classifier),
    ROW(1, ML "SVMRegressor(X; n_supports: int = 0, one_class: bool = 0, " MACHINE, svm_regressor),
    ROW(1,
        ML
        "SVMClassifier(X; vectors_per_class: ints?, prob_a: reals?, prob_b: reals?, " LABELS MACHINE
        " -> Y, Z?",
        svm_classifier),
};

const Family onnx_linear_models = FAMILY("Linear models", rows);
