// --state: pairs of an input and the output that feeds it on the next call. Random operators add
// one.
#include <string.h>

#include "base/suggest.h"
#include "gradient/gradient.h"
#include "ir/print.h"
#include "ops/scope.h"
#include "ops/shared/elementwise.h"
#include "ops/shared/subnormal.h"

StringList with_state_outputs(const Scope *scope, StringList outputs) {
    Context *context = scope->build->context;
    StringList declared = model_output_names(context, scope->model), all = {0};
    PUSH_ALL(context, all, outputs);
    FOR_EACH (pair, scope->build->options->states)
        if (strings_find(declared, pair.output) >= 0 && strings_find(all, pair.output) < 0)
            PUSH(context, all, pair.output);
    return all;
}

static Tensor *find_tensor(Context *context, TensorList tensors, const char *role,
                           const char *name) {
    Suggestion suggestion = {.written = name};
    FOR_EACH (tensor, tensors) {
        if (strcmp(tensor->name, name) == 0)
            return tensor;
        suggestion_consider(&suggestion, tensor->name);
    }
    fail_as(context, FAILURE_USAGE, "--state: the model has no %s named \"%s\"%s", role, name,
            suggestion.nearest ? suggestion_text(context, &suggestion)
                               : "; write INPUT=OUTPUT, as \"graphcc inspect\" names them");
}

static bool is_state(const Build *build, const Tensor *input) {
    FOR_EACH (pair, build->options->states)
        if (strcmp(pair.input, input->name) == 0)
            return true;
    return false;
}

static Tensor *flushed(Graph *graph, Tensor *x) {
    const Origin origin = {x->name, "flush", graph->context->place};
    graph->origin = duplicate(graph->context, &origin, 1, sizeof origin);
    Tensor *result = build_map(graph, x->shape, without_subnormals(element_of(x)), x->dtype);
    graph->origin = NULL;
    return result;
}

void prepare_states(Scope *scope) {
    Build *build = scope->build;
    bool keeps_floats = false;
    FOR_EACH (pair, build->options->states) {
        FOR_EACH (constant, build->options->constants)
            if (strcmp(constant.name, pair.input) == 0)
                fail_as(build->context, FAILURE_USAGE,
                        "--state: input \"%s\" is fixed by --const; drop one of the two",
                        pair.input);
        Tensor *input = find_tensor(build->context, build->graph->inputs, "input", pair.input);
        map_put_pointer(build->context, &build->examples, input, NULL);
        keeps_floats |= dtype_is_float(input->dtype);
    }
    if (!keeps_floats || build->options->has_quantized_io)
        return;
    // Upstream filters fade out through subnormals too, and WebAssembly has no mode to drop them.
    FOR_EACH (input, build->graph->inputs)
        if (dtype_is_float(input->dtype) && !is_state(build, input))
            scope_define(scope, input->name, tensor_value(flushed(build->graph, input)));
}

static void append_next_state(Graph *graph, const Tensor *input, Tensor *output) {
    if (input->dtype != output->dtype || !tuple_equal(input->shape, output->shape))
        fail(graph->context,
             "--state %s=%s: input \"%s\" is %s, but output \"%s\" is %s; they need one type",
             input->name, output->name, input->name, type_text(input), output->name,
             type_text(output));
    graph_output(graph, output->name, flushed(graph, output));
}

static TensorList without(Context *context, TensorList tensors, const Map *names) {
    TensorList rest = {0};
    FOR_EACH (tensor, tensors)
        if (!map_get(names, tensor->name))
            PUSH(context, rest, tensor);
    return rest;
}

Expr call_count_of_calls(const Call *call) {
    Build *build = call->scope->build;
    if (!build->calls) {
        build->calls = tensor_new(call->pool, DTYPE_UINT64, (Shape){0});
        build->calls->name = "random_calls";
        build->calls->role = TENSOR_INPUT;
    }
    return element_of(build->calls);
}

static void connect_count_of_calls(Graph *graph, Tensor *calls) {
    Expr count = element_of(calls);
    PUSH(graph->context, graph->inputs, calls);
    graph_output(graph, "random_calls + 1",
                 graph_map(graph, (Shape){0}, expr_add(count, expr_like(count, 1))));
}

void connect_states(const Build *build) {
    Graph *graph = build->graph;
    Context *context = build->context;
    TensorList inputs = graph->inputs, outputs = graph->outputs;
    Map input_names = {0}, output_names = {0};
    FOR_EACH (pair, build->options->states) {
        map_put(context, &input_names, pair.input, pair.input);
        map_put(context, &output_names, pair.output, pair.output);
    }
    graph->inputs = without(context, inputs, &input_names);
    graph->outputs = without(context, outputs, &output_names);
    FOR_EACH (output, outputs)
        if (map_get(&output_names, output->name))
            output->role = TENSOR_INTERNAL;
    FOR_EACH (pair, build->options->states) {
        Tensor *input = find_tensor(context, inputs, "input", pair.input);
        PUSH(context, graph->inputs, input);
        append_next_state(graph, input, find_tensor(context, outputs, "output", pair.output));
    }
    if (build->calls)
        connect_count_of_calls(graph, build->calls);
    graph->state_count = build->options->states.count + (build->calls != NULL);
    if (graph->state_count)
        drop_overrides(graph);
}
