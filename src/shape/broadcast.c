// Matching and broadcasting shapes.
#include "shape/broadcast.h"

#include "base/integer.h"
#include "ir/evaluate.h"
#include "ir/interval.h"
#include "ir/measure.h"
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

static bool is_set_by_caller(const Graph *graph, Size size) {
    return !expr_is_constant(size) && size_is_made_of(size, graph_given_symbols(graph));
}

// When `size` is stretched to `other`; false if it never is.
static Expr stretches_to(const Graph *graph, Size size, Size other) {
    Size one = graph_size(graph, 1);
    Expr condition = expr_and(index_equal(size, one), expr_not(index_equal(other, one)));
    if (expr_is_constant(condition))
        return condition;
    bool is_possible = !(is_set_by_caller(graph, size) && is_set_by_caller(graph, other)) &&
                       size_interval(expr_cast(condition, DTYPE_INT64)).high > 0;
    return is_possible ? condition : expr_bool(graph->pool, false);
}

Size size_broadcast(Graph *graph, Size a, Size b, bool *is_uncertain) {
    if (a == b || index_is(a, 1) || index_is(b, 1))
        return index_is(a, 1) ? b : a;
    Expr a_stretches = stretches_to(graph, a, b), b_stretches = stretches_to(graph, b, a);
    if (expr_equals(a_stretches, 0) && expr_equals(b_stretches, 0))
        return size_match(graph, a, b);
    *is_uncertain = true;
    sizes_satisfy(graph, expr_or(index_equal(a, b), expr_or(a_stretches, b_stretches)));
    if (expr_equals(a_stretches, 0) || expr_equals(b_stretches, 0))
        return expr_equals(a_stretches, 0) ? a : b;
    Size size = graph_measure(graph, graph->origin ? graph->origin->name : "broadcast",
                              expr_select(a_stretches, b, a), smaller(a->low, b->low),
                              larger(a->high, b->high));
    PUSH(graph->context, graph->counts, size);
    return size;
}

Index stretched_position(Index position, Size own, Size joint, bool is_uncertain) {
    if (index_is(own, 1))
        return index_constant(own->pool, 0);
    return is_uncertain && own != joint && own->low <= 1
               ? index_min(position, index_offset(own, -1))
               : position;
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

static _Noreturn void fail_broadcast(Context *context, Tensor *const *tensors, int count) {
    Text shapes = {.context = context};
    for (int k = 0; k < count; k++)
        if (tensors[k])
            text_printf(&shapes, "%s%s", shapes.length ? ", " : "",
                        describe_shape(tensors[k], "an operand"));
    fail_misfit(context, "the shapes do not broadcast: %s", text_string(&shapes));
}

Shape broadcast_elements(Graph *graph, Tensor *const *tensors, int count, Expr *elements) {
    Shape shape = {0};
    bool is_uncertain[MAX_AXES] = {0}; // counted from the last axis
    for (int k = 0; k < count; k++) {
        for (int back = 0; tensors[k] && back < tensors[k]->shape.rank; back++) {
            if (back == shape.rank)
                shape = tuple_insert(shape, 0, graph_size(graph, 1));
            Size *size = &shape.at[shape.rank - 1 - back];
            Size own = tensors[k]->shape.at[tensors[k]->shape.rank - 1 - back];
            *size = size_broadcast(graph, *size, own, &is_uncertain[back]);
            if (!*size)
                fail_broadcast(graph->context, tensors, k + 1);
        }
    }
    for (int k = 0; k < count; k++) {
        Tuple position = tensors[k] ? tensors[k]->shape : (Tuple){0};
        for (int back = 0; back < position.rank; back++) {
            int axis = shape.rank - 1 - back;
            Index *own = &position.at[position.rank - 1 - back];
            *own = stretched_position(index_variable(axis, shape.at[axis]), *own, shape.at[axis],
                                      is_uncertain[back]);
        }
        elements[k] = tensors[k] ? expr_load(tensors[k], position) : NULL;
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
