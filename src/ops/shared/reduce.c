// Reductions and scans.
#include "ops/shared/reduce.h"

#include "ir/loop.h"
#include "ir/procedure.h"
#include "ops/shared/elementwise.h"
#include "ops/shared/formula.h"
#include "ops/shared/view.h"
#include "shape/broadcast.h"
#include "stream/stream.h"
#include "target/target.h"

// A scan costs about half this many operations for each element.
enum { SCAN_BLOCK = 16 };
enum { LONG_SCAN = 4096 }; // elements

static Nest reduction_of(Graph *graph, Combine combine, Shape shape, Expr term, Axes axes) {
    Nest nest = nest_over(graph->pool, tuple_select(shape, ~axes));
    Tuple position = {.rank = shape.rank};
    for (int axis = 0, kept = 0; axis < shape.rank; axis++)
        position.at[axis] =
            axes_have(axes, axis) ? nest_add_axis(&nest, shape.at[axis]) : nest.store.at[kept++];
    nest_reduce(&nest, combine, expr_substitute(term, &position));
    return nest;
}

Tensor *build_reduce_term(Graph *graph, Combine combine, Shape shape, Expr term, Axes axes,
                          DType dtype) {
    Nest nest = reduction_of(graph, combine, shape, term, axes);
    return graph_add(graph, &nest, dtype);
}

Tensor *build_mean_term(Graph *graph, Shape shape, Expr term, Axes axes, DType dtype) {
    term = expr_cast(term, dtype_summed(term->dtype));
    Nest nest = reduction_of(graph, COMBINE_SUM, shape, term, axes);
    Size count = shape_count(graph->pool, tuple_select(shape, axes));
    nest.finish = expr_divide(nest.finish, expr_cast(count, nest.finish->dtype));
    return graph_add(graph, &nest, dtype);
}

Expr reduced_element(Tensor *reduced, Shape shape, Axes axes) {
    return expr_load(reduced, tuple_select(shape_variables(shape), ~axes));
}

static Tensor *keep_axes(Graph *graph, Tensor *reduced, Axes axes, bool keep) {
    return keep ? build_unsqueeze(graph, reduced, axes) : reduced;
}

Tensor *build_reduce(Graph *graph, Combine combine, Tensor *x, Axes axes, bool keep) {
    Tensor *reduced = build_reduce_term(graph, combine, x->shape, element_of(x), axes, x->dtype);
    return keep_axes(graph, reduced, axes, keep);
}

Tensor *build_mean(Graph *graph, Tensor *x, Axes axes, bool keep) {
    Tensor *mean = build_mean_term(graph, x->shape, element_of(x), axes, x->dtype);
    return keep_axes(graph, mean, axes, keep);
}

Tensor *build_log_sum_exp(Graph *graph, Tensor *x, Axes axes, bool keep) {
    DType dtype = dtype_is_float(x->dtype) ? dtype_computed(x->dtype) : DTYPE_FLOAT64;
    Expr element = expr_cast(element_of(x), dtype);
    // Subtracting an infinite maximum would give NaN.
    Nest largest = reduction_of(graph, COMBINE_MAX, x->shape, element, axes);
    Expr is_finite = formula_apply((Activation){.formula = FORMULA_IS_FINITE}, largest.finish);
    largest.finish = expr_select(is_finite, largest.finish, expr_like(element, 0));
    Tensor *shift = graph_add(graph, &largest, dtype);
    Expr term = expr_unary(OP_EXP, expr_subtract(element, reduced_element(shift, x->shape, axes)));
    Nest sum = reduction_of(graph, COMBINE_SUM, x->shape, term, axes);
    sum.finish = expr_add(expr_unary(OP_LOG, sum.finish), element_of(shift));
    return keep_axes(graph, graph_add(graph, &sum, x->dtype), axes, keep);
}

Tensor *build_arg_extreme(Graph *graph, Combine combine, Tensor *x, int axis, bool keep,
                          bool last) {
    Axes axes = axis_bit(axis);
    require_terms(graph, x, axes);
    Expr element = element_of(x);
    Expr best = reduced_element(build_reduce(graph, combine, x, axes, false), x->shape, axes);
    Expr wins = expr_or(expr_equal(element, best), expr_not(expr_equal(element, element)));
    Size size = x->shape.at[axis];
    Index loser = last ? graph_size(graph, 0) : index_offset(size, -1);
    Expr term = expr_select(wins, index_variable(axis, size), loser);
    Combine tie = last ? COMBINE_MAX : COMBINE_MIN;
    return keep_axes(graph, build_reduce_term(graph, tie, x->shape, term, axes, DTYPE_INT64), axes,
                     keep);
}

void require_terms(Graph *graph, const Tensor *x, Axes axes) {
    for (int axis = 0; axis < x->shape.rank; axis++)
        if (axes_have(axes, axis) &&
            !sizes_satisfy(graph, index_less(graph_size(graph, 0), x->shape.at[axis])))
            fail_misfit(graph->context, "there is no result over the empty axis %d: %s", axis,
                        describe_shape(x, "the input"));
}

// Combines, into each cell of a nest, the `count` elements of x from `start` on that lie before
// `end`.
static void combine_run(Nest *nest, Combine combine, Tensor *x, int axis, Index start, Size count,
                        Index end) {
    Index at = index_add(start, nest_add_axis(nest, count));
    nest_require(nest, index_less(at, end));
    nest_reduce(nest, combine, expr_load(x, tuple_with(nest->store, axis, at)));
}

// Each cell combines its own block up to itself with a scan of the totals of the blocks before.
static Tensor *scan_forward(Graph *graph, Combine combine, Tensor *x, int axis, bool exclusive,
                            DType dtype) {
    Size size = x->shape.at[axis], block = graph_size(graph, SCAN_BLOCK);
    Nest nest = nest_over(graph->pool, x->shape);
    Index cell = nest.store.at[axis], end = index_offset(cell, !exclusive);
    if (size->high <= SCAN_BLOCK) {
        combine_run(&nest, combine, x, axis, graph_size(graph, 0), size, end);
        return graph_add(graph, &nest, dtype);
    }
    DType computed = dtype_computed(x->dtype);
    Nest totals = nest_over(graph->pool, tuple_with(x->shape, axis, index_divide_up(size, block)));
    combine_run(&totals, combine, x, axis, index_multiply(totals.store.at[axis], block), block,
                size);
    Tensor *before =
        scan_forward(graph, combine, graph_add(graph, &totals, computed), axis, true, computed);
    Index own = index_divide(cell, block);
    combine_run(&nest, combine, x, axis, index_multiply(own, block), block, end);
    Expr earlier = expr_load(before, tuple_with(nest.store, axis, own));
    nest.finish = expr_binary(combine_op(combine), earlier, nest.finish);
    return graph_add(graph, &nest, dtype);
}

// Long sums of floats take one pass in a procedure, and leave just their gradient to the nests.
static Tensor *with_running_sums(Graph *graph, Tensor *x, int axis, bool exclusive, Tensor *nests) {
    Size rows = shape_count(graph->pool, tuple_slice(x->shape, 0, axis));
    Size width = shape_count(graph->pool, tuple_slice(x->shape, axis + 1, x->shape.rank));
    Tensor *sums = graph_call(graph, &procedure_running_sums, TUPLE(rows, x->shape.at[axis], width),
                              TENSORS(build_cast(graph, x, DTYPE_FLOAT32)),
                              TENSORS(tensor_new(graph->pool, DTYPE_FLOAT32, x->shape),
                                      tensor_new(graph->pool, DTYPE_FLOAT64, TUPLE(width))));
    Tuple at = shape_variables(x->shape);
    Index last = index_offset(at.at[axis], -exclusive);
    Expr sum = expr_load(sums, tuple_with(at, axis, last));
    sum = expr_cast(expr_select(index_nonnegative(last), sum, expr_like(sum, 0)), x->dtype);
    return graph_map(graph, x->shape, expr_override(sum, element_of(nests)));
}

// A stream carries the total from block to block, as it does any loop's state.
static Tensor *scan_in_turn(Graph *graph, Combine combine, Tensor *x, int axis, bool exclusive) {
    Shape shape = tuple_remove(x->shape, axis);
    DType dtype = x->dtype == DTYPE_FLOAT32 ? DTYPE_FLOAT64 : dtype_computed(x->dtype);
    Tensor *identity = graph_map(graph, shape, combine_identity(graph->pool, combine, dtype));
    Loop *loop = loop_begin(graph, x->shape.at[axis]);
    Tensor *total = loop_carry(graph, loop, identity);
    Expr term = expr_cast(element_of(build_pick(graph, x, axis, loop->counter)), dtype);
    Tensor *next =
        build_map(graph, shape, expr_binary(combine_op(combine), element_of(total), term), dtype);
    loop_update(graph, loop, total, next);
    Tensor *totals = loop_stack(graph, loop, exclusive ? total : next);
    loop_end(graph, loop);
    Tuple at = shape_variables(x->shape);
    Expr element = expr_load(totals, tuple_insert(tuple_remove(at, axis), 0, at.at[axis]));
    return build_map(graph, x->shape, element, x->dtype);
}

Tensor *build_scan(Graph *graph, Combine combine, Tensor *x, int axis, bool exclusive,
                   bool reverse) {
    Axes flipped = reverse ? axis_bit(axis) : 0;
    x = build_flip(graph, x, flipped);
    if (is_streamed_size(graph, x->shape.at[axis]))
        return build_flip(graph, scan_in_turn(graph, combine, x, axis, exclusive), flipped);
    Tensor *y = scan_forward(graph, combine, x, axis, exclusive, x->dtype);
    if (combine == COMBINE_SUM && dtype_computed(x->dtype) == DTYPE_FLOAT32 && !x->is_static &&
        x->shape.at[axis]->high > SCAN_BLOCK && shape_max_count(x->shape) >= LONG_SCAN &&
        !is_for_gpu(graph->pool))
        y = with_running_sums(graph, x, axis, exclusive, y);
    return build_flip(graph, y, flipped);
}
