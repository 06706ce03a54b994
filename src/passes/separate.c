// A large window with no weights is reduced one axis at a time, so that neighbours share the work:
// k * k terms become 2 * k.
#include "passes/passes.h"
#include "routines/operands.h"

// What storing a result and loading it again costs, in terms.
enum { EXTRA_TERMS = 4 };

// Whether a coordinate of the load follows one kept axis and one tap, which nothing else does.
static bool is_separable(const Nest *nest, int coordinate) {
    Index index = nest->body->operands[coordinate];
    Axes taps = index->axes & nest_reduced_axes(nest);
    if (__builtin_popcountll(index->axes) != 2 || __builtin_popcountll(taps) != 1 ||
        taps == (nest_reduced_axes(nest) & moving_axes(nest)))
        return false;
    for (int k = 0; k < nest->body->count; k++)
        if ((nest->body->operands[k]->has & HAS_LOAD) ||
            (k != coordinate && (nest->body->operands[k]->axes & index->axes)))
            return false;
    FOR_EACH_OF (test, expr_conjuncts(nest->guard))
        if ((test->has & HAS_LOAD) || ((test->axes & index->axes) && (test->axes & ~index->axes)))
            return false;
    return true;
}

// Appends the reduction along one coordinate, if that pays, and leaves the nest the rest.
static void reduce_along(Graph *graph, Node *node, int coordinate) {
    Nest *nest = &node->nest;
    Index index = nest->body->operands[coordinate];
    int row = __builtin_ctzll(index->axes), tap = 63 - __builtin_clzll(index->axes);
    Shape shape = tuple_with(nest->body->tensor->shape, coordinate, nest->box.at[row]);
    double points = count_points(nest, ~(Axes)0), taps = count_points(nest, axis_bit(tap));
    if ((double)shape_max_count(shape) * (taps + EXTRA_TERMS) + points / taps > 0.75 * points)
        return;
    Nest first = nest_over(graph->pool, shape);
    Tuple values = {.rank = nest->box.rank};
    values.at[row] = first.store.at[coordinate];
    values.at[tap] = nest_add_axis(&first, nest->box.at[tap]);
    Tuple source = tuple_with(first.store, coordinate, expr_substitute(index, &values));
    nest_require(&first, expr_substitute(guard_within(nest, index->axes), &values));
    nest_reduce(&first, nest->combine, expr_load(nest->body->tensor, source));
    first.output = tensor_new(graph->pool, nest->body->dtype, shape);
    PUSH(graph->context, graph->nodes, node_new(&first, node->origins));
    Tuple position = tuple_with(load_position(nest->body), coordinate, nest_variable(nest, row));
    nest->body = expr_load(first.output, position);
    nest->guard = guard_within(nest, ~index->axes);
    reorder_axes(nest, axis_list(first_axes(nest->box.rank) & ~axis_bit(tap)), nest->kept);
}

void separate_pass(Graph *graph) {
    FOR_EACH_OF (node, take_nodes(graph)) {
        const Nest *nest = &node->nest;
        bool is_window = node->kind == NODE_NEST && nest_is_reduction(nest) &&
                         !nest->output->is_static && nest->body->dtype == DTYPE_FLOAT32;
        for (int k = 0; is_window && nest->body->op == OP_LOAD && k < nest->body->count; k++)
            if (is_separable(nest, k))
                reduce_along(graph, node, k);
        PUSH(graph->context, graph->nodes, node);
    }
}
