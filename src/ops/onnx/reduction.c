// ONNX's reductions, scans, products of matrices and losses.
#include "ir/procedure.h"
#include "ops/onnx/common.h"
#include "ops/shared/builders.h"
#include "ops/shared/contract.h"
#include "ops/shared/formula.h"
#include "ops/shared/indexing.h"
#include "ops/shared/normalize.h"
#include "ops/shared/reduce.h"

static Tensor *reduce_mean(Call *call) {
    return build_mean(call->graph, call_input(call, 0), reduced_axes(call),
                      call_flag(call, "keepdims"));
}

static Tensor *reduce_log_sum_exp(Call *call) {
    Tensor *x = call_input(call, 0);
    Tensor *result =
        build_log_sum_exp(call->graph, x, reduced_axes(call), call_flag(call, "keepdims"));
    return build_cast(call->graph, result, x->dtype);
}

// What is done before and after a sum.
enum { OF_MAGNITUDES = 1, OF_SQUARES = 2, THEN_ROOT = 4, THEN_LOG = 8 };

static Tensor *sum_terms(const Call *call, Tensor *x, Axes axes) {
    if (call->datum & THEN_ROOT && dtype_is_float(x->dtype))
        return build_norm(call->graph, x, axes, 2);
    Expr term = element_of(x);
    if (call->datum & (THEN_ROOT | THEN_LOG) && !dtype_is_float(x->dtype))
        term = expr_cast(term, DTYPE_FLOAT64);
    if (call->datum & OF_MAGNITUDES)
        term = expr_unary(OP_ABS, term);
    if (call->datum & OF_SQUARES)
        term = expr_multiply(term, term);
    Tensor *sum = build_reduce_term(call->graph, COMBINE_SUM, x->shape, term, axes,
                                    dtype_computed(term->dtype));
    if (call->datum & (THEN_ROOT | THEN_LOG))
        sum = build_unary(call->graph, call->datum & THEN_ROOT ? OP_SQRT : OP_LOG, sum);
    return sum;
}

static Tensor *reduce_terms(Call *call) {
    Tensor *x = call_input(call, 0);
    Axes axes = reduced_axes(call);
    Tensor *sum = build_cast(call->graph, sum_terms(call, x, axes), x->dtype);
    return call_flag(call, "keepdims") ? build_unsqueeze(call->graph, sum, axes) : sum;
}

// log(exp(a) + exp(b)), without overflow.
static Expr add_logarithms(Expr a, Expr b) {
    Expr is_less = expr_less(a, b);
    Expr high = expr_select(is_less, b, a), low = expr_select(is_less, a, b);
    Expr has_no_gap =
        expr_and(expr_equal(a, b), formula_apply((Activation){.formula = FORMULA_IS_INFINITE}, a));
    Expr gap = expr_select(has_no_gap, expr_like(a, 0), expr_subtract(low, high));
    return expr_add(high, expr_unary(OP_LOG1P, expr_unary(OP_EXP, gap)));
}

// No one shift suits every prefix, so each step doubles the run of terms that a cell has summed.
static Tensor *log_sum_exp_scan(Call *call) {
    Tensor *x = call_input(call, 0);
    require_float(x, "X");
    int axis = call_axis(call, "axis", rank_of(x));
    Tensor *sums = build_cast(call->graph, x, dtype_computed(x->dtype));
    Tuple at = shape_variables(x->shape);
    for (int64_t run = 1; run < size_of(x, axis)->high; run *= 2) {
        Index back = index_offset(at.at[axis], -run);
        Expr own = element_of(sums);
        Expr earlier =
            expr_load(sums, tuple_with(at, axis, index_max(back, graph_size(call->graph, 0))));
        sums = graph_map(call->graph, x->shape,
                         expr_select(index_nonnegative(back), add_logarithms(earlier, own), own));
    }
    return build_cast(call->graph, sums, x->dtype);
}

static Tensor *matmul(Call *call) {
    require_same_dtype(call_input(call, 0), call_input(call, 1));
    return build_matmul(call->graph, call_input(call, 0), call_input(call, 1),
                        call_flag(call, "transA"), call_flag(call, "transB"));
}

// With a beta of 0, not even a NaN in C counts.
static Tensor *gemm(Call *call) {
    bool is_general = call->opset >= 29;
    require_rank(call_input(call, 0), "A", is_general ? 1 : 2, is_general ? MAX_RANK : 2);
    require_rank(call_input(call, 1), "B", 2, 2);
    Tensor *product = matmul(call), *c = call_input(call, 2);
    if (c && !broadcasts_to(call->graph, c->shape, product->shape))
        fail_shapes("C does not broadcast to the product", c, product);
    double beta = call_real(call, "beta");
    return build_gemm_finish(call->graph, product, call_real(call, "alpha"), beta == 0 ? NULL : c,
                             beta);
}

// Each row is multiplied by the matrices that it selects.
static Tensor *grouped_matmul(Call *call) {
    Graph *graph = call->graph;
    Tensor *x = call_input(call, 0), *w = call_input(call, 1), *selected = call_input(call, 2),
           *bias = call_input(call, 3);
    require_rank(x, "input", 2, 2);
    require_rank(w, "weights", 3, 3);
    require_rank(selected, "group_indices", 2, 2);
    require_same_dtype(x, w);
    if (call_flag(call, "transB"))
        w = build_transpose(graph, w, INTEGERS(0, 2, 1));
    Size depth = size_match(graph, size_of(x, 1), size_of(w, 1));
    if (!depth)
        fail_shapes("inner sizes differ", x, w);
    require_shape(graph, selected, "group_indices", tuple_with(selected->shape, 0, size_of(x, 0)));
    Tensor *matrices = build_gather(graph, w, selected, 0, INDEXING_STRICT);
    Nest nest = nest_over(call->pool, tuple_remove(matrices->shape, 2));
    Index inner = nest_add_axis(&nest, depth);
    nest_reduce(&nest, COMBINE_SUM,
                expr_multiply(expr_load(x, TUPLE(nest.store.at[0], inner)),
                              expr_load(matrices, tuple_insert(nest.store, 2, inner))));
    if (bias) {
        require_shape(graph, bias, "bias", tuple_remove(w->shape, 1));
        bias = build_gather(graph, bias, selected, 0, INDEXING_STRICT);
    }
    return build_scale_bias(graph, graph_add(graph, &nest, nest.body->dtype), NULL, bias, x->dtype);
}

static Tensor *determinant(Call *call) {
    Tensor *x = call_input(call, 0);
    require_rank(x, "X", 2, MAX_RANK);
    Size size = size_of(x, -1);
    Shape stack = tuple_slice(x->shape, 0, rank_of(x) - 2), square = TUPLE(size, size);
    require_shape(call->graph, x, "X", tuple_join(stack, square));
    Tensor *result =
        graph_call(call->graph, &procedure_determinant, TUPLE(shape_count(call->pool, stack), size),
                   TENSORS(build_cast(call->graph, x, DTYPE_FLOAT64)),
                   TENSORS(tensor_new(call->pool, DTYPE_FLOAT64, stack),
                           tensor_new(call->pool, DTYPE_FLOAT64, square)));
    return build_cast(call->graph, result, x->dtype);
}

static Tensor *sum_all(Graph *graph, Shape shape, Expr term) {
    return build_reduce_term(graph, COMBINE_SUM, shape, term, first_axes(shape.rank),
                             dtype_computed(term->dtype));
}

static Tensor *loss_of(const Call *call, Tensor *log_probabilities) {
    enum { NONE, SUM, MEAN };
    Graph *graph = call->graph;
    Tensor *target = call_input(call, 1), *weights = call_input(call, 2);
    Size classes = size_of(log_probabilities, 1);
    Shape shape = tuple_remove(log_probabilities->shape, 1);
    require_integer(target, "the target");
    require_shape(graph, target, "the target", shape);
    Expr label = expr_cast(expr_load(target, shape_variables(shape)), DTYPE_INT64);
    Expr ignored = call_has(call, "ignore_index")
                       ? expr_equal(label, call_scalar(call, "ignore_index", DTYPE_INT64))
                       : expr_bool(call->pool, false);
    Index class = resolve_index(graph, shape, expr_select(ignored, expr_like(label, 0), label),
                                classes, INDEXING_STRICT);
    Expr picked = expr_load(log_probabilities, tuple_insert(shape_variables(shape), 1, class));
    if (weights)
        require_shape(graph, weights, "the weights", TUPLE(classes));
    Expr weight = weights ? item_of(weights, class) : expr_like(picked, 1);
    Expr zero = expr_like(picked, 0);
    Expr loss = expr_select(ignored, zero, expr_unary(OP_NEGATE, expr_multiply(picked, weight)));
    if (call_choice(call, "reduction") == NONE)
        return build_map(graph, shape, loss, log_probabilities->dtype);
    Tensor *total = sum_all(graph, shape, loss);
    if (call_choice(call, "reduction") == MEAN)
        total = build_binary(graph, OP_DIVIDE, total,
                             sum_all(graph, shape, expr_select(ignored, zero, weight)));
    return build_cast(graph, total, log_probabilities->dtype);
}

static Tensor *likelihood_loss(Call *call) {
    require_rank(call_input(call, 0), "input", 2, MAX_RANK);
    return loss_of(call, call_input(call, 0));
}

static Tensor *cross_entropy_loss(Call *call) {
    require_rank(call_input(call, 0), "scores", 2, MAX_RANK);
    Tensor *log_probabilities = build_log_softmax(call->graph, call_input(call, 0), axis_bit(1));
    call_set_output(call, 1, log_probabilities);
    return loss_of(call, log_probabilities);
}

// `axes` became an input at opset `moved`.
#define REDUCE(name, moved, ...)                                                             \
    ROW(1, name "(data; axes: ints?, keepdims: bool = 1)", __VA_ARGS__),                     \
        ROW(moved, name "(data, axes?; keepdims: bool = 1, noop_with_empty_axes: bool = 0)", \
            __VA_ARGS__)
#define ARG_SIGNATURE "(data; axis: int = 0, keepdims: bool = 1, select_last_index: int = 0)"
#define SCAN_SIGNATURE "(x, axis; exclusive: bool = 0, reverse: bool = 0)"
#define GEMM_ATTRIBUTES "alpha: real = 1, beta: real = 1, transA: int = 0, transB: int = 0"
#define LOSS_ATTRIBUTES "ignore_index: int?, reduction: none|sum|mean = mean"

static const Operator rows[] = {
    REDUCE("ReduceSum", 13, reduce_builder, COMBINE_SUM),
    REDUCE("ReduceProd", 18, reduce_builder, COMBINE_PRODUCT),
    REDUCE("ReduceMax", 18, reduce_builder, COMBINE_MAX),
    REDUCE("ReduceMin", 18, reduce_builder, COMBINE_MIN),
    REDUCE("ReduceMean", 18, reduce_mean),
    REDUCE("ReduceLogSumExp", 18, reduce_log_sum_exp),
    REDUCE("ReduceL1", 18, reduce_terms, OF_MAGNITUDES),
    REDUCE("ReduceL2", 18, reduce_terms, OF_SQUARES | THEN_ROOT),
    REDUCE("ReduceSumSquare", 18, reduce_terms, OF_SQUARES),
    REDUCE("ReduceLogSum", 18, reduce_terms, THEN_LOG),
    ROW(1, "ArgMax" ARG_SIGNATURE, arg_extreme_builder, COMBINE_MAX),
    ROW(1, "ArgMin" ARG_SIGNATURE, arg_extreme_builder, COMBINE_MIN),
    ROW(11, "CumSum" SCAN_SIGNATURE, scan_builder, COMBINE_SUM),
    ROW(26, "CumProd" SCAN_SIGNATURE, scan_builder, COMBINE_PRODUCT),
    ROW(29, "LogCumSumExp(X; axis: int = 0)", log_sum_exp_scan),
    ROW(1, "MatMul(A, B)", matmul),
    ROW(29, "GroupedMatMul(input, weights, group_indices, bias?; transB: int = 0)", grouped_matmul),
    // A valid C broadcasts the same way whatever `broadcast` says.
    ROW(1, "Gemm(A, B, C; broadcast: int = 0, " GEMM_ATTRIBUTES ")", gemm),
    ROW(7, "Gemm(A, B, C?; " GEMM_ATTRIBUTES ")", gemm),
    ROW(11, "Det(X)", determinant),
    ROW(12, "Einsum(inputs...; equation: string)", einsum_builder),
    ROW(12, "NegativeLogLikelihoodLoss(input, target, weight?; " LOSS_ATTRIBUTES ")",
        likelihood_loss),
    ROW(12,
        "SoftmaxCrossEntropyLoss(scores, labels, weights?; " LOSS_ATTRIBUTES
        ") -> output, log_prob?",
        cross_entropy_loss),
};

const Family onnx_reductions = FAMILY("Reductions and products", rows);
