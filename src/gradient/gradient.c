// The backward pass over a graph's nodes, and the kinds of gradient that it serves.
#include "gradient/gradient.h"

#include "base/text.h"
#include "gradient/backward.h"
#include "ir/print.h"

Tensor *gradient_variable(Graph *graph, Tensor *tensor) {
    Tensor *copy =
        graph_map(graph, tensor->shape, expr_load(tensor, shape_variables(tensor->shape)));
    if (copy->writer) {
        copy->is_static = false;
        copy->data = copy->elements = NULL;
    }
    return copy;
}

static void activate_outputs(Backward *backward, const Node *node) {
    Context *context = backward->graph->context;
    bool depends = false;
    FOR_EACH_OF (input, node_inputs(context, node))
        depends |= adjoint_of(backward, input) != NULL;
    FOR_EACH_OF (output, node_outputs(context, node))
        if (depends)
            activate(backward, output);
}

void activate_dependents(Backward *backward, NodeList nodes) {
    FOR_EACH (node, nodes)
        activate_outputs(backward, node);
}

static bool has_gradient(const Backward *backward, const Node *node) {
    FOR_EACH_OF (output, node_outputs(backward->graph->context, node)) {
        const Adjoint *adjoint = adjoint_of(backward, output);
        if (adjoint && adjoint->gradient)
            return true;
    }
    return false;
}

// Makes new nodes, and failures, name the node that is being differentiated.
static void speak_for(Graph *graph, const Node *node) {
    if (!node || node->origins.count == 0)
        return;
    Origin *origin = duplicate(graph->context, node->origins.items[0], 1, sizeof *origin);
    origin->op = format_string(graph->context, "%s gradient", origin->op);
    graph->origin = origin;
    graph->context->place = origin->place;
}

void backward_nodes(Backward *backward, NodeList nodes) {
    Graph *graph = backward->graph;
    const Origin *origin = graph->origin;
    const char *place = graph->context->place;
    for (int k = nodes.count - 1; k >= 0; k--) {
        Node *node = nodes.items[k];
        if (!has_gradient(backward, node))
            continue;
        speak_for(graph, node);
        if (node->kind == NODE_NEST)
            backward_nest(backward, &node->nest);
        else if (node->kind == NODE_LOOP)
            backward_loop(backward, node);
        else
            fail(graph->context, "a gradient is asked for through it, but it has none");
    }
    graph->origin = origin;
    graph->context->place = place;
}

static void require_float_result(Graph *graph, const Tensor *result) {
    if (dtype_is_float(result->dtype))
        return;
    speak_for(graph, result->writer);
    fail(graph->context, "a result of type %s has no gradient; only floats do", type_text(result));
}

// Each seed is the gradient of its result, with the batch's axes first.
static TensorList run_backward(Graph *graph, Shape batch, TensorList results, TensorList seeds,
                               TensorList variables) {
    Context *context = graph->context;
    Backward backward = {.graph = graph, .batch = batch};
    FOR_EACH (variable, variables) {
        if (!dtype_is_float(variable->dtype))
            fail(context,
                 "there is no gradient with respect to \"%s\", which is %s; only floats have one",
                 tensor_text(variable), type_text(variable));
        activate(&backward, variable);
    }
    NodeList nodes = graph->nodes;
    activate_dependents(&backward, nodes);
    for (int k = 0; k < results.count; k++) {
        require_float_result(graph, results.items[k]);
        if (adjoint_of(&backward, results.items[k]))
            add_gradient(&backward, results.items[k], seeds.items[k]);
    }
    backward_nodes(&backward, nodes);
    TensorList gradients = {0};
    FOR_EACH (variable, variables) {
        Tensor *gradient = gradient_or_zeros(&backward, variable);
        Expr element = expr_load(gradient, shape_variables(gradient->shape));
        if (gradient->dtype != variable->dtype)
            gradient = graph_map(graph, gradient->shape, expr_cast(element, variable->dtype));
        PUSH(context, gradients, gradient);
    }
    return gradients;
}

static TensorList just(Tensor **tensor) { return (TensorList){.items = tensor, .count = 1}; }

TensorList gradient_of_weighted_sum(Graph *graph, TensorList results, TensorList weights,
                                    TensorList variables) {
    return run_backward(graph, (Shape){0}, results, weights, variables);
}

TensorList gradient_of_sum(Graph *graph, Tensor *result, TensorList variables) {
    Tensor *ones =
        graph_map(graph, result->shape, expr_number(graph->pool, dtype_computed(result->dtype), 1));
    return gradient_of_weighted_sum(graph, just(&result), just(&ones), variables);
}

TensorList jacobian_of(Graph *graph, Tensor *result, TensorList variables) {
    Shape shape = result->shape, both = tuple_join(shape, shape);
    FOR_EACH (variable, variables)
        if (shape.rank + variable->shape.rank > MAX_RANK)
            fail(graph->context, "a Jacobian would have more than %d axes", MAX_RANK);
    Tuple at = shape_variables(both);
    Expr is_diagonal = expr_bool(graph->pool, true);
    for (int axis = 0; axis < shape.rank; axis++)
        is_diagonal = expr_and(is_diagonal, index_equal(at.at[axis], at.at[shape.rank + axis]));
    Tensor *identity =
        graph_map(graph, both, expr_cast(is_diagonal, dtype_computed(result->dtype)));
    return run_backward(graph, shape, just(&result), just(&identity), variables);
}

static Expr without_override(Expr e, void *unused) {
    (void)unused;
    return e->op == OP_OVERRIDE ? e->operands[0] : e;
}

void drop_overrides(Graph *graph) {
    FOR_EACH (node, graph->nodes)
        node_rewrite(node, without_override, NULL);
}
