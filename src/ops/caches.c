// States that a call changes only in part: those that grow, and those that a scatter updates. Each
// becomes a scatter from the state to its next value, which the planner may put in one place.
#include "base/integer.h"
#include "ir/axes.h"
#include "ir/print.h"
#include "ops/scope.h"
#include "ops/shared/elementwise.h"
#include "ops/shared/subnormal.h"
#include "runtime/shape.h"

static const Nest *defining_map(const Tensor *tensor) {
    const Node *writer = tensor->writer;
    return writer && writer->kind == NODE_NEST && nest_is_map(&writer->nest) ? &writer->nest : NULL;
}

// Follows a load back through views, as far as `end`.
static Expr behind_views(Expr load, const Tensor *end) {
    while (load->op == OP_LOAD && load->tensor != end && defining_map(load->tensor) &&
           defining_map(load->tensor)->body->op == OP_LOAD)
        load = load_through(load, defining_map(load->tensor));
    return load;
}

static bool is_element_of(Expr e, const Tensor *tensor, Shape shape) {
    return e->op == OP_LOAD && e->tensor == tensor &&
           tuple_equal(load_position(e), shape_variables(shape));
}

// Takes the nodes after one off the graph, and that one too, so that others can go in its place.
static NodeList cut_at(Graph *graph, const Node *node) {
    int position = LIST_FIND(graph->nodes, node);
    NodeList rest = {0};
    PUSH_ALL(graph->context, rest,
             ((NodeList){graph->nodes.items + position + 1, graph->nodes.count - position - 1, 0}));
    graph->nodes.count = position;
    return rest;
}

static Node *view_node(Tensor *view, Tensor *source, Tuple position) {
    Nest nest = nest_over(view->pool, view->shape);
    nest.body = expr_load(source, position);
    nest.output = view;
    return node_new(&nest, (OriginList){0});
}

static Tensor *add_update(Graph *graph, Nest scatter, Tensor *state, const char *name,
                          OriginList origins) {
    scatter.kept = 0;
    scatter.base = state;
    scatter.output = tensor_new(graph->pool, state->dtype, state->shape);
    scatter.output->name = name;
    scatter.output->role = TENSOR_OUTPUT;
    PUSH(graph->context, graph->nodes, node_new(&scatter, origins));
    PUSH(graph->context, graph->outputs, scatter.output);
    return scatter.output;
}

bool connect_update(Graph *graph, Tensor *input, Tensor *output) {
    Expr source = behind_views(element_of(output), NULL);
    Node *node = source->op == OP_LOAD ? source->tensor->writer : NULL;
    if (!node || node->kind != NODE_NEST || !node->nest.base ||
        node->nest.combine != COMBINE_ASSIGN || source->tensor->role != TENSOR_INTERNAL ||
        !LIST_HAS(graph->nodes, node) ||
        shape_count(graph->pool, source->tensor->shape) != shape_count(graph->pool, input->shape) ||
        !is_element_of(behind_views(expr_load(node->nest.base, load_position(source)), input),
                       input, input->shape))
        return false;
    Nest scatter = node->nest;
    Tuple place = load_position(behind_views(element_of(scatter.base), input));
    scatter.store = load_position(behind_views(expr_load(scatter.base, scatter.store), input));
    scatter.body = expr_cast(without_subnormals(scatter.body), input->dtype);
    NodeList rest = cut_at(graph, node);
    Tensor *next = add_update(graph, scatter, input, output->name, node->origins);
    PUSH(graph->context, graph->nodes, view_node(source->tensor, next, place));
    PUSH_ALL(graph->context, graph->nodes, rest);
    return true;
}

static int find_growing_axis(const Graph *graph, const Tensor *input, const Tensor *output) {
    int axis = 0;
    while (axis < input->shape.rank && axis < output->shape.rank &&
           input->shape.at[axis] == output->shape.at[axis])
        axis++;
    if (input->dtype != output->dtype || input->shape.rank != output->shape.rank ||
        !tuple_equal(tuple_remove(input->shape, axis), tuple_remove(output->shape, axis)))
        fail(graph->context,
             "--state %s=%s: input \"%s\" is %s, but output \"%s\" is %s; they need one type, but "
             "for the length of one axis",
             input->name, output->name, input->name, type_text(input), output->name,
             type_text(output));
    Size length = input->shape.at[axis];
    if (length->op != OP_SYMBOL || length->low > 0)
        fail(graph->context,
             "--state %s=%s: input \"%s\" is %s, but output \"%s\" is %s; they need one type, or "
             "to grow, axis %d needs a named size from 0, as with --dim past=0..1023",
             input->name, output->name, input->name, type_text(input), output->name,
             type_text(output), axis);
    return axis;
}

// The condition, over the points of `past`, under which `present` starts with that. NULL if it
// never certainly does. One from data is an attention operator's, which is told how many rows to
// keep.
static Expr keeps_rows(const Tensor *past, const Tensor *present, int axis) {
    if (!defining_map(present) || !index_at_most(past->shape.at[axis], present->shape.at[axis]))
        return NULL;
    Tuple at = shape_variables(past->shape);
    Expr old = expr_substitute(defining_map(present)->body, &at);
    if (old->op == OP_SELECT && is_element_of(old->operands[1], past, past->shape))
        return old->operands[0];
    return is_element_of(behind_views(old, past), past, past->shape) ? expr_bool(past->pool, true)
                                                                     : NULL;
}

static void require_all(Graph *graph, Shape shape, Expr condition) {
    for (int k = 0; k < shape.rank; k++)
        shape.at[k] = condition->axes & axis_bit(k) ? shape.at[k]
                                                    : index_min(shape.at[k], graph_size(graph, 1));
    if (!build_check_all(graph, shape, condition, STATUS_SIZE))
        fail(graph->context,
             "--state: the model does not put its new rows right after the old ones");
}

Growth connect_growth(Graph *graph, Tensor *input, Tensor *output) {
    int axis = find_growing_axis(graph, input, output);
    Growth growth = {tensor_new(graph->pool, input->dtype, input->shape), axis,
                     output->shape.at[axis], false};
    growth.seen->name = input->name, growth.seen->role = TENSOR_INPUT;
    Size length = input->shape.at[axis];
    Size capacity =
        graph_size(graph, round_up(larger(length->high, growth.next_length->high), GK_PANEL));
    Tensor *state =
        graph_input(graph, input->name, input->dtype, tuple_with(input->shape, axis, capacity));

    Expr source = behind_views(element_of(output), NULL);
    Tensor *present = source->op == OP_LOAD &&
                              is_element_of(source, source->tensor, output->shape) &&
                              tuple_equal(source->tensor->shape, output->shape)
                          ? source->tensor
                          : output;
    Expr keeps = LIST_HAS(graph->nodes, present->writer) ? keeps_rows(input, present, axis) : NULL;
    growth.appends = keeps;
    Nest rows = nest_over(graph->pool, output->shape);
    rows.body = keeps ? defining_map(present)->body : element_of(output);
    OriginList origins = keeps ? present->writer->origins : (OriginList){0};
    NodeList rest = keeps ? cut_at(graph, present->writer) : (NodeList){0};
    if (keeps) {
        require_all(graph, input->shape, keeps);
        restrict_axis(&rows, axis, length,
                      index_max(index_subtract(growth.next_length, length), graph_size(graph, 0)),
                      1);
    }
    if (keeps && !expr_equals(keeps, 1) && rows.body->op == OP_SELECT) {
        require_all(graph, rows.box, expr_not(rows.body->operands[0]));
        rows.body = rows.body->operands[2];
    }
    Tensor *next = add_update(graph, rows, state, output->name, origins);
    next->is_cache = growth.appends;
    if (keeps)
        PUSH(graph->context, graph->nodes,
             view_node(present, next, shape_variables(present->shape)));

    input->role = TENSOR_INTERNAL;
    NodeList nodes = {0};
    PUSH(graph->context, nodes, view_node(input, state, shape_variables(input->shape)));
    PUSH_ALL(graph->context, nodes, graph->nodes);
    PUSH_ALL(graph->context, nodes, rest);
    graph->nodes = nodes;
    return growth;
}
