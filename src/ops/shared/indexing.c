// Gathers and scatters.
#include "ops/shared/indexing.h"

#include "ir/print.h"
#include "ops/shared/elementwise.h"
#include "shape/broadcast.h"

Index resolve_index(Graph *graph, Shape shape, Expr index, Size size, Indexing indexing) {
    Size zero = graph_size(graph, 0);
    bool is_signed = dtype_class(index->dtype) == CLASS_SIGNED;
    if (index->dtype == DTYPE_UINT64)
        index =
            expr_min(index, expr_constant(graph->pool, DTYPE_UINT64, dtype_highest(DTYPE_INT64)));
    index = expr_cast(index, DTYPE_INT64);
    if (is_signed && indexing != INDEXING_CLAMP)
        index = expr_select(expr_less(index, zero), expr_add(index, size), index);
    if (indexing == INDEXING_STRICT) {
        Expr inside = expr_and(expr_less_equal(zero, index), expr_less(index, size));
        if (!build_check_all(graph, shape, inside, STATUS_INDEX))
            fail(graph->context, "an index is out of range for an axis of size %s",
                 expr_text(size));
    }
    return index_clamp(index, index_max(index_offset(size, -1), zero));
}

// Clamping is of no help where there is no element to clamp to.
static void require_source(Graph *graph, const Tensor *x, int axis, Shape result) {
    Size zero = graph_size(graph, 0);
    Expr is_idle = index_less_equal(shape_count(graph->pool, result), zero);
    if (!sizes_satisfy(graph, expr_or(index_less(zero, x->shape.at[axis]), is_idle)))
        fail_misfit(graph->context, "axis %d has no element to index: %s", axis,
                    describe_shape(x, "the data"));
}

// Sets the shape of a gather, and returns the position in x of each of its cells.
static Tuple slice_position(Graph *graph, const Tensor *x, Tensor *indices, int axis,
                            Indexing indexing, Shape *shape) {
    require_integer(indices, "indices");
    Shape after = tuple_slice(x->shape, axis + 1, x->shape.rank);
    *shape = tuple_join(tuple_join(tuple_slice(x->shape, 0, axis), indices->shape), after);
    require_source(graph, x, axis, *shape);
    Tuple cell = shape_variables(*shape);
    int end = axis + indices->shape.rank;
    Tuple in_indices = tuple_slice(cell, axis, end);
    Index at =
        resolve_index(graph, indices->shape, element_of(indices), x->shape.at[axis], indexing);
    Tuple others = tuple_join(tuple_slice(cell, 0, axis), tuple_slice(cell, end, cell.rank));
    return tuple_insert(others, axis, expr_substitute(at, &in_indices));
}

static Tuple element_position(Graph *graph, const Tensor *x, Tensor *indices, int axis,
                              Indexing indexing) {
    require_integer(indices, "indices");
    if (indices->shape.rank != x->shape.rank)
        fail_shapes("the data and the indices differ in rank", x, indices);
    for (int other = 0; other < x->shape.rank; other++)
        if (other != axis &&
            !sizes_satisfy(graph, index_less_equal(indices->shape.at[other], x->shape.at[other])))
            fail_shapes("the indices are larger than the data off the indexed axis", x, indices);
    require_source(graph, x, axis, indices->shape);
    Index at =
        resolve_index(graph, indices->shape, element_of(indices), x->shape.at[axis], indexing);
    return tuple_with(shape_variables(indices->shape), axis, at);
}

Tensor *build_scatter_at(Graph *graph, Tensor *x, Shape shape, Tuple position, Tensor *updates,
                         Combine combine) {
    require_same_dtype(x, updates);
    require_shape(graph, updates, "updates", shape);
    Nest nest = nest_over(graph->pool, shape);
    nest.body = expr_load(updates, nest.store);
    nest.store = position;
    nest.combine = combine;
    nest.base = x;
    return graph_add(graph, &nest, x->dtype);
}

Tensor *build_gather(Graph *graph, Tensor *x, Tensor *indices, int axis, Indexing indexing) {
    Shape shape;
    Tuple position = slice_position(graph, x, indices, axis, indexing, &shape);
    return graph_map(graph, shape, expr_load(x, position));
}

Tensor *build_scatter(Graph *graph, Tensor *x, Tensor *indices, Tensor *updates, int axis,
                      Combine combine, Indexing indexing) {
    Shape shape;
    Tuple position = slice_position(graph, x, indices, axis, indexing, &shape);
    return build_scatter_at(graph, x, shape, position, updates, combine);
}

Tensor *build_gather_elements(Graph *graph, Tensor *x, Tensor *indices, int axis,
                              Indexing indexing) {
    Tuple position = element_position(graph, x, indices, axis, indexing);
    return graph_map(graph, indices->shape, expr_load(x, position));
}

Tensor *build_scatter_elements(Graph *graph, Tensor *x, Tensor *indices, Tensor *updates, int axis,
                               Combine combine, Indexing indexing) {
    Tuple position = element_position(graph, x, indices, axis, indexing);
    return build_scatter_at(graph, x, indices->shape, position, updates, combine);
}
