// A product of 16-bit levels and 8-bit weights becomes two products of bytes, which the integer
// routines can take: one of the levels' high bytes, and one of their low ones.
#include "ir/axes.h"
#include "passes/passes.h"

enum { MOST_TERMS = 1 << 15 }; // so that each of the two fits int32

static Expr byte_of(Graph *graph, Expr load, int shift, DType dtype) {
    Shape shape = load->tensor->shape;
    Expr level = expr_cast(expr_load(load->tensor, shape_variables(shape)), DTYPE_INT32);
    level = expr_cast(expr_binary(OP_SHIFT_RIGHT, level, expr_like(level, shift)), dtype);
    return expr_cast(expr_load(graph_map(graph, shape, level), load_position(load)), DTYPE_INT32);
}

// The pass `levels` has put the input first.
static void split_words(Graph *graph, Nest *nest) {
    Widening input, weights;
    DType dtype = nest->body->dtype;
    if (!nest_is_sum_of_products(nest) || !dtype_is_integer(dtype) || nest->output->is_static ||
        !expr_equals(nest->initial, 0) || !match_widening(nest->body->operands[0], &input) ||
        !match_widening(nest->body->operands[1], &weights) || input.load->dtype != DTYPE_INT16 ||
        !expr_equals(input.zero, 0) || !expr_equals(input.scale, 1) ||
        !dtype_is_byte(weights.load->dtype) || !expr_equals(weights.scale, 1) ||
        count_points(nest, nest_reduced_axes(nest)) > MOST_TERMS ||
        count_points(nest, ~(Axes)0) < (double)shape_max_count(input.load->tensor->shape))
        return;
    Expr factor =
        expr_subtract(expr_cast(weights.load, DTYPE_INT32), expr_cast(weights.zero, DTYPE_INT32));
    Nest high = *nest;
    high.store = tuple_slice(shape_variables(nest->box), 0, nest->kept);
    nest_reduce(&high, COMBINE_SUM,
                expr_multiply(byte_of(graph, input.load, 8, DTYPE_INT8), factor));
    Expr upper = expr_cast(expr_load(graph_add(graph, &high, DTYPE_INT32), high.store), dtype);

    Expr finish = nest->finish;
    nest_reduce(nest, COMBINE_SUM,
                expr_multiply(byte_of(graph, input.load, 0, DTYPE_UINT8), factor));
    Expr total =
        expr_add(expr_cast(nest->finish, dtype), expr_multiply(upper, expr_like(upper, 256)));
    nest->finish = expr_replace(finish, expr_accumulator(nest->pool, dtype), total);
}

void bytes_pass(Graph *graph) {
    FOR_EACH_OF (node, take_nodes(graph)) {
        int first = graph->nodes.count;
        if (node->kind == NODE_NEST)
            split_words(graph, &node->nest);
        for (int k = first; k < graph->nodes.count; k++)
            node_add_origins(graph->context, graph->nodes.items[k], node);
        PUSH(graph->context, graph->nodes, node);
    }
}
