// A window that tests for the signal's start would do so in every call. It reads a padded signal
// instead, whose lead-in is what leaves its total alone, and so runs with no guard along time.
#include "analysis/uses.h"
#include "routines/operands.h"
#include "stream/timeline.h"

// The one load of a signal in a reduction's terms, or NULL.
static Expr signal_load(const Timeline *timeline, const Nest *nest) {
    Expr found = NULL;
    FOR_EACH_OF (load, expr_find_under(nest->pool, (Expr[]){nest->body, nest->guard}, 2, OP_LOAD)) {
        if (time_axis(timeline, load->tensor->shape) == -1)
            continue;
        if (found)
            return NULL;
        found = load;
    }
    return found;
}

// A value of the load for which the term changes nothing, or NULL.
static Expr neutral_value(const Nest *nest, Expr load) {
    Expr body = nest->body;
    if (body == load || (body->op == OP_CAST && body->operands[0] == load &&
                         (nest->combine == COMBINE_SUM || dtype_is_float(load->dtype))))
        return expr_cast(combine_identity(nest->pool, nest->combine, body->dtype), load->dtype);
    for (int side = 0; side < 2 && nest_is_sum_of_products(nest); side++) {
        Expr input = body->operands[side];
        if (input_load(input) == load || (input->op == OP_CAST && input->operands[0] == load))
            return expr_cast(stored_zero(input), load->dtype);
    }
    return NULL;
}

static void add_map(Graph *graph, const Node *reader, Nest *map) {
    map->output = tensor_new(graph->pool, map->body->dtype, map->box);
    PUSH(graph->context, graph->nodes, node_new(map, reader->origins));
}

// `room` is how far the load is past the first position that counts, which is `first`.
static void read_padded(Graph *graph, Node *node, Expr load, int axis, Index room, Index first) {
    Shape shape = load->tensor->shape;
    Index lead = graph_size(graph, -room->low), shift = index_subtract(first, lead);
    Nest pad =
        nest_over(graph->pool, tuple_with(shape, axis, index_subtract(shape.at[axis], shift)));
    Index at = pad.store.at[axis];
    pad.body =
        expr_select(index_less_equal(lead, at),
                    expr_load(load->tensor, tuple_with(pad.store, axis, index_add(at, shift))),
                    neutral_value(&node->nest, load));
    add_map(graph, node, &pad);
    Tuple position = tuple_with(load_position(load), axis, index_add(room, lead));
    node->nest.body = expr_replace(node->nest.body, load, expr_load(pad.output, position));
}

static void separate_padding(Timeline *timeline, Node *node) {
    Nest *nest = &node->nest;
    int time = time_axis(timeline, nest->box);
    Expr load = time >= 0 && time < nest->kept ? signal_load(timeline, nest) : NULL;
    int axis = load ? time_axis(timeline, load->tensor->shape) : -1;
    if (axis < 0 || (nest->guard->has & HAS_LOAD) || !neutral_value(nest, load))
        return;
    FOR_EACH_OF (test, expr_conjuncts(nest->guard)) {
        if (test->op != OP_NONNEGATIVE || !(test->axes & axis_bit(time)))
            continue;
        Index first = index_subtract(load->operands[axis], test->operands[0]);
        if (!expr_is_constant(first) || first->low < 0)
            continue;
        nest->guard = expr_replace(nest->guard, test, expr_bool(nest->pool, true));
        read_padded(timeline->graph, node, load, axis, test->operands[0], first);
        return;
    }
}

// A procedure takes whole tensors, so it cannot read a ring.
static void copy_arguments(Timeline *timeline, Node *node) {
    FOR_EACH (input, node->call.inputs) {
        if (time_axis(timeline, input->shape) == -1)
            continue;
        Nest copy = nest_over(input->pool, input->shape);
        copy.body = expr_load(input, copy.store);
        add_map(timeline->graph, node, &copy);
        node->call.inputs.items[input_at] = copy.output;
        tensor_set_add(&timeline->punctual, copy.output);
    }
}

void separate_borders(Timeline *timeline) {
    Graph *graph = timeline->graph;
    FOR_EACH_OF (node, take_nodes(graph)) {
        if (node->kind == NODE_NEST && nest_is_reduction(&node->nest))
            separate_padding(timeline, node);
        else if (node->kind == NODE_CALL)
            copy_arguments(timeline, node);
        PUSH(graph->context, graph->nodes, node);
    }
}
