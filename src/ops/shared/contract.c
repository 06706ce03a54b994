// Matrix products.
#include "ops/shared/contract.h"

#include <math.h>

#include "base/text.h"
#include "ops/shared/elementwise.h"
#include "ops/shared/normalize.h"
#include "shape/broadcast.h"

static Tensor *add_products(Graph *graph, Nest *nest, Expr a, Expr b) {
    nest_reduce(nest, COMBINE_SUM, expr_multiply(a, b));
    return graph_add(graph, nest, dtype_common(a->dtype, b->dtype));
}

// One side of a matrix product.
typedef struct {
    Tensor *tensor;
    Shape batch;
    int inner, outer; // axes; a vector has no outer one
} Factor;

static Factor factor_of(Tensor *tensor, bool inner_is_last) {
    int rank = tensor->shape.rank;
    if (rank == 1)
        return (Factor){.tensor = tensor, .inner = 0, .outer = -1};
    return (Factor){tensor, tuple_slice(tensor->shape, 0, rank - 2), rank - 2 + inner_is_last,
                    rank - 1 - inner_is_last};
}

static Expr factor_element(const Factor *factor, Tuple batch, Index outer, Index inner) {
    if (factor->outer < 0)
        return expr_load(factor->tensor, TUPLE(inner));
    Tuple matrix = factor->inner > factor->outer ? TUPLE(outer, inner) : TUPLE(inner, outer);
    return broadcast_load(factor->tensor, tuple_join(batch, matrix));
}

Tensor *build_matmul(Graph *graph, Tensor *a, Tensor *b, bool transpose_a, bool transpose_b) {
    if (!a->shape.rank || !b->shape.rank)
        fail_shapes("a matrix product needs rank 1 or more", a, b);
    Factor left = factor_of(a, !transpose_a), right = factor_of(b, transpose_b);
    Size depth = size_match(graph, a->shape.at[left.inner], b->shape.at[right.inner]);
    if (!depth)
        fail_shapes("inner sizes differ", a, b);
    Shape shape = left.batch;
    if (!broadcast_with(graph, &shape, right.batch))
        fail_shapes("the batch sizes do not broadcast", a, b);
    int batch_rank = shape.rank;
    if (left.outer >= 0)
        tuple_push(&shape, a->shape.at[left.outer]);
    if (right.outer >= 0)
        tuple_push(&shape, b->shape.at[right.outer]);
    Nest nest = nest_over(graph->pool, shape);
    Tuple batch = tuple_slice(nest.store, 0, batch_rank);
    Index row = left.outer < 0 ? NULL : nest.store.at[batch_rank];
    Index column = right.outer < 0 ? NULL : nest.store.at[shape.rank - 1];
    Index inner = nest_add_axis(&nest, depth);
    Expr first = factor_element(&left, batch, row, inner);
    return add_products(graph, &nest, first, factor_element(&right, batch, column, inner));
}

Tensor *build_gemm_finish(Graph *graph, Tensor *product, double alpha, Tensor *c, double beta) {
    DType dtype = c ? dtype_common(product->dtype, c->dtype) : product->dtype;
    if (!dtype_is_float(dtype) && (alpha != trunc(alpha) || beta != trunc(beta))) {
        Tensor *exact = build_cast(graph, product, DTYPE_FLOAT64); // so that it truncates just once
        return build_cast(graph, build_gemm_finish(graph, exact, alpha, c, beta), dtype);
    }
    if (alpha != 1)
        product = build_with_number(graph, OP_MULTIPLY, product, alpha);
    if (!c)
        return product;
    if (beta != 1)
        c = build_with_number(graph, OP_MULTIPLY, build_cast(graph, c, dtype), beta);
    return build_scale_bias(graph, product, NULL, c, dtype);
}

// Fills in the axes of an operand that are not summed, from the nest's kept ones.
static Expr paired_element(Tensor *x, Axes summed, Tuple position, const Nest *nest, int first) {
    for (int axis = 0; axis < x->shape.rank; axis++)
        if (!axes_have(summed, axis))
            position.at[axis] = nest->store.at[first++];
    return expr_load(x, position);
}

Tensor *build_tensordot(Graph *graph, Tensor *a, Tensor *b, Integers axes_a, Integers axes_b) {
    Context *context = graph->context;
    int order_a[MAX_AXES], order_b[MAX_AXES];
    Axes summed_a = axes_resolve(context, axes_a, a->shape.rank, order_a);
    Axes summed_b = axes_resolve(context, axes_b, b->shape.rank, order_b);
    if (axes_a.count != axes_b.count)
        fail_misfit(context, "the axes %s and %s do not pair up", integers_text(context, axes_a),
                    integers_text(context, axes_b));
    Shape rows = tuple_select(a->shape, ~summed_a);
    Nest nest = nest_over(graph->pool, tuple_join(rows, tuple_select(b->shape, ~summed_b)));
    Tuple in_a = {.rank = a->shape.rank}, in_b = {.rank = b->shape.rank};
    for (int k = 0; k < axes_a.count; k++) {
        Size size = size_match(graph, a->shape.at[order_a[k]], b->shape.at[order_b[k]]);
        if (!size)
            fail_shapes(
                format_string(context, "axes %d and %d differ in size", order_a[k], order_b[k]), a,
                b);
        in_a.at[order_a[k]] = in_b.at[order_b[k]] = nest_add_axis(&nest, size);
    }
    Expr first = paired_element(a, summed_a, in_a, &nest, 0);
    return add_products(graph, &nest, first, paired_element(b, summed_b, in_b, &nest, rows.rank));
}
