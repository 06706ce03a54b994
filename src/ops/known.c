// The values of tensors that decide shapes and axes: folded, taken from the examples, or left to
// the run.
#include <math.h>
#include <stdlib.h>

#include "base/text.h"
#include "ir/evaluate.h"
#include "ir/fold.h"
#include "ops/scope.h"

enum { MAX_EXAMPLE_ELEMENTS = 1024, MAX_MEASURED_ELEMENTS = 4096 };

static const char *name_of(const Tensor *tensor) {
    return tensor->name ? tensor->name : "an input";
}

static int compare_ids(const void *a, const void *b) {
    return (*(Tensor *const *)a)->id - (*(Tensor *const *)b)->id;
}

// The tensor and all that it is computed from, in the order that they were made.
static TensorList find_ancestors(Context *context, Tensor *tensor) {
    TensorList found = {0};
    Map seen = {0};
    PUSH(context, found, tensor);
    FOR_EACH (next, found) {
        if (!next->writer || next->data)
            continue;
        FOR_EACH_OF (input, node_inputs(context, next->writer)) {
            if (!map_get_pointer(&seen, input))
                PUSH(context, found, input);
            map_put_pointer(context, &seen, input, input);
        }
    }
    qsort((void *)found.items, (size_t)found.count, sizeof(Tensor *), compare_ids);
    return found;
}

static const Array *example_for(const Build *build, const Tensor *input) {
    return build->hides_examples ? NULL : map_get_pointer(&build->examples, input);
}

bool call_hide_examples(const Call *call, bool hides) {
    bool before = call->scope->build->hides_examples;
    call->scope->build->hides_examples = hides;
    return before;
}

// The example for an input that `wanted` depends on, in the input's type.
static const void *example_data(const Build *build, const Tensor *input, const Tensor *wanted) {
    Context *context = build->context;
    const Array *example = example_for(build, input);
    if (input->role != TENSOR_INPUT)
        fail(context, "%s must be known at compile time, but it changes in a loop",
             name_of(wanted));
    if (!example)
        fail(context, "%s must be known at compile time, but it %s; fix that with --const %s=FILE",
             name_of(wanted),
             input == wanted ? "is an input"
                             : format_string(context, "depends on input \"%s\"", input->name),
             input->name);
    if (example->dtype == input->dtype)
        return example->data;
    int64_t count = shape_max_count(tensor_of_array(input->pool, example)->shape);
    void *data = allocate(context, (size_t)count, (size_t)dtype_bytes(input->dtype));
    for (int64_t k = 0; k < count; k++) {
        Scalar value = scalar_read(example->data, example->dtype, k);
        scalar_write(data, input->dtype, k, scalar_cast(value, example->dtype, input->dtype));
    }
    return data;
}

static const int64_t *example_sizes(const Build *build) {
    ExprList symbols = build->graph->symbols;
    int64_t *sizes = NEW(build->context, int64_t, symbols.count);
    FOR_EACH (symbol, symbols) {
        const NamedSize *named = map_get(&build->sizes, symbol->name);
        sizes[symbol_at] = named && named->example >= 0 ? named->example : symbol->high;
    }
    return sizes;
}

// Whether the expressions use only sizes that the caller sets: no counter, and nothing measured.
static bool has_given_sizes(const Graph *graph, ExprList parts) {
    FOR_EACH (part, parts) {
        bool is_given = part->op != OP_SYMBOL;
        FOR_EACH (symbol, graph->symbols)
            is_given |= symbol == part && !graph_measures(graph, symbol_at);
        if (!is_given)
            return false;
    }
    return true;
}

static bool can_probe(const Graph *graph, const Node *node) {
    if (node->kind == NODE_CHECK)
        return !(node->check.condition->has & HAS_LOAD) &&
               has_given_sizes(graph, expr_find(node->check.condition, OP_SYMBOL));
    if (node->kind == NODE_LOOP)
        return false;
    const Tuple *sizes = node->kind == NODE_NEST ? &node->nest.box : &node->call.sizes;
    return has_given_sizes(graph, expr_nodes(graph->pool, sizes->at, sizes->rank)) &&
           (node->kind != NODE_NEST || has_given_sizes(graph, nest_nodes(&node->nest)));
}

// Runs just the part of the graph that computes `tensor`, on the examples.
static const void *evaluate_on_examples(const Build *build, Tensor *tensor) {
    Context *context = build->context;
    Graph probe = {.context = context, .pool = tensor->pool, .symbols = build->graph->symbols};
    LIST(const void *) inputs = {0};
    FOR_EACH (node, build->graph->nodes) // checks of sizes keep the loads in bounds
        if (node->kind == NODE_CHECK && can_probe(build->graph, node))
            PUSH(context, probe.nodes, node);
    FOR_EACH_OF (ancestor, find_ancestors(context, tensor)) {
        if (ancestor->data)
            continue;
        if (ancestor->writer && !can_probe(build->graph, ancestor->writer))
            fail(context,
                 "%s must be known at compile time, but it depends on a loop or on a size that "
                 "comes from data",
                 name_of(tensor));
        if (ancestor->writer) {
            PUSH(context, probe.nodes, ancestor->writer);
        } else {
            PUSH(context, probe.inputs, ancestor);
            PUSH(context, inputs, example_data(build, ancestor, tensor));
        }
    }
    if (!shape_is_fixed(tensor->shape) || shape_max_count(tensor->shape) > MAX_EXAMPLE_ELEMENTS)
        fail(context, "%s must be known at compile time; fix it with --const or --dim",
             name_of(tensor));
    graph_output(&probe, "probe", tensor);
    void *output = allocate(context, (size_t)tensor_max_bytes(tensor), 1);
    if (evaluate_graph(&probe, example_sizes(build), inputs.items, &output) != STATUS_OK)
        fail(context, "%s cannot be worked out: the sizes of the data do not fit the model",
             name_of(tensor));
    return output;
}

const Expr *call_elements(const Call *call, Tensor *tensor) {
    int64_t count = shape_max_count(tensor->shape);
    const Expr *known = count ? fold_elements(tensor) : NEW(call->context, Expr, 1);
    if (known)
        return known;
    const void *data = evaluate_on_examples(call->scope->build, tensor);
    Expr *elements = NEW(call->context, Expr, count);
    for (int64_t k = 0; k < count; k++) {
        Scalar value = scalar_read(data, tensor->dtype, k);
        elements[k] = expr_constant(call->pool, tensor->dtype, value);
        Expr actual = expr_load(tensor, shape_unflatten(tensor->shape, graph_size(call->graph, k)));
        bool is_nan = dtype_is_float(tensor->dtype) && isnan(value.real);
        graph_check(call->graph,
                    is_nan ? expr_not(expr_equal(actual, actual)) : expr_equal(actual, elements[k]),
                    STATUS_SIZE);
    }
    return elements;
}

static bool examples_decide(const Call *call, Tensor *tensor) {
    const Build *build = call->scope->build;
    if (!build->examples.count || build->hides_examples ||
        shape_max_count(tensor->shape) > MAX_EXAMPLE_ELEMENTS ||
        call_has_bound(call, call_size_name(call)))
        return false;
    FOR_EACH_OF (ancestor, find_ancestors(call->context, tensor))
        if (!ancestor->data && (ancestor->writer ? !can_probe(build->graph, ancestor->writer)
                                                 : !example_for(build, ancestor)))
            return false;
    return true;
}

bool call_is_known(const Call *call, Tensor *tensor) {
    return shape_max_count(tensor->shape) == 0 || fold_elements(tensor) ||
           examples_decide(call, tensor);
}

const Expr *call_values(const Call *call, Tensor *tensor) {
    if (!shape_is_fixed(tensor->shape) && shape_max_count(tensor->shape) > 0)
        fail(call->context,
             "%s decides a shape, so its own length must be fixed; give --dim a "
             "single size",
             name_of(tensor));
    if (call_is_known(call, tensor))
        return call_elements(call, tensor);
    if (shape_max_count(tensor->shape) > MAX_MEASURED_ELEMENTS)
        fail(call->context, "%s holds sizes that come from data, so it may have at most %d",
             name_of(tensor), MAX_MEASURED_ELEMENTS);
    return fold_trace(tensor);
}
