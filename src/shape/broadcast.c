// Matching and broadcasting shapes.
#include "shape/broadcast.h"

#include "ir/print.h"

Size size_match(Graph *graph, Size a, Size b) {
    if (!sizes_satisfy(graph, index_equal(a, b)))
        return NULL;
    // The tighter bound keeps the result inside both operands even in the worst case.
    if (a->high != b->high)
        return a->high < b->high ? a : b;
    if (a->depth != b->depth)
        return a->depth < b->depth ? a : b;
    return expr_is_constant(b) || (b->id < a->id && !expr_is_constant(a)) ? b : a;
}

bool shapes_match(Graph *graph, Shape a, Shape b) {
    for (int axis = 0; axis < a.rank && axis < b.rank; axis++)
        if (!size_match(graph, a.at[axis], b.at[axis]))
            return false;
    return a.rank == b.rank;
}

bool broadcast_with(Graph *graph, Shape *shape, Shape other) {
    if (other.rank > shape->rank)
        *shape = tuple_join(tuple_slice(other, 0, other.rank - shape->rank), *shape);
    for (int axis = 0; axis < other.rank; axis++) {
        Size *size = &shape->at[shape->rank - other.rank + axis], second = other.at[axis];
        if (index_is(second, 1))
            continue;
        *size = index_is(*size, 1) ? second : size_match(graph, *size, second);
        if (!*size)
            return false;
    }
    return true;
}

bool broadcasts_to(Graph *graph, Shape from, Shape to) {
    if (from.rank > to.rank)
        return false;
    for (int axis = 0; axis < from.rank; axis++)
        if (!index_is(from.at[axis], 1) &&
            !size_match(graph, from.at[axis], to.at[to.rank - from.rank + axis]))
            return false;
    return true;
}

Shape broadcast_tensors(Graph *graph, Tensor *const *tensors, int count) {
    Shape shape = {0};
    for (int k = 0; k < count; k++) {
        if (!tensors[k] || broadcast_with(graph, &shape, tensors[k]->shape))
            continue;
        Text shapes = {.context = graph->context};
        for (int j = 0; j <= k; j++)
            if (tensors[j])
                text_printf(&shapes, "%s%s", shapes.length ? ", " : "",
                            describe_shape(tensors[j], "an operand"));
        fail_misfit(graph->context, "the shapes do not broadcast: %s", text_string(&shapes));
    }
    return shape;
}

Expr broadcast_load(Tensor *tensor, Tuple position) {
    position = tuple_slice(position, position.rank - tensor->shape.rank, position.rank);
    for (int axis = 0; axis < position.rank; axis++)
        if (index_is(tensor->shape.at[axis], 1))
            position.at[axis] = index_constant(tensor->pool, 0);
    return expr_load(tensor, position);
}

const char *describe_shape(const Tensor *tensor, const char *role) {
    Context *context = tensor->pool->context;
    return format_string(context, "%s is %s", tensor->name ? tensor->name : role,
                         shape_text(context, tensor->shape));
}

void fail_shapes(const char *problem, const Tensor *a, const Tensor *b) {
    fail_misfit(a->pool->context, "%s: %s, %s", problem, describe_shape(a, "the first"),
                describe_shape(b, "the second"));
}
