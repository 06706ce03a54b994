// --state: pairs of an input and the output that feeds it on the next call. Random operators add
// one.
#include <string.h>

#include "base/suggest.h"
#include "base/text.h"
#include "gradient/gradient.h"
#include "ops/scope.h"
#include "ops/shared/elementwise.h"
#include "ops/shared/subnormal.h"

// `pattern` with its * replaced by what that of `like` matches in `name`; NULL if it does not
// match.
static const char *name_alike(Context *context, const char *like, const char *name,
                              const char *pattern) {
    size_t before = strcspn(like, "*"), after = strlen(like + before + 1), length = strlen(name);
    if (length < before + after || strncmp(name, like, before) != 0 ||
        strcmp(name + length - after, like + before + 1) != 0)
        return NULL;
    return replaced(context, pattern, "*",
                    copy_string(context, name + before, length - before - after));
}

StatePairList match_states(Context *context, const Model *model, const BuildOptions *options) {
    StringList outputs = model_output_names(context, model), inputs = {0};
    PUSH_ALL(context, outputs, options->outputs);
    FOR_EACH (input, model->inputs)
        PUSH(context, inputs, input.name);
    StatePairList pairs = {0};
    FOR_EACH (given, options->states) {
        int before = pairs.count;
        if (!strchr(given.input, '*') || strings_find(inputs, given.input) >= 0)
            PUSH(context, pairs, given);
        for (int k = pairs.count > before ? inputs.count : 0; k < inputs.count; k++) {
            const char *output = name_alike(context, given.input, inputs.items[k], given.output);
            if (output && strings_find(outputs, output) >= 0)
                PUSH(context, pairs, (StatePair){inputs.items[k], output});
        }
        if (pairs.count == before)
            fail_as(
                context, FAILURE_USAGE,
                "--state %s=%s: no input and output match alike; \"graphcc inspect\" lists them",
                given.input, given.output);
    }
    PUSH_ALL(context, pairs, model->states);
    Map seen = {0};
    FOR_EACH (pair, pairs) {
        if (map_get(&seen, pair.input))
            fail_as(context, FAILURE_USAGE, "--state: input \"%s\" is given twice", pair.input);
        map_put(context, &seen, pair.input, pair.input);
    }
    return pairs;
}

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
        if (dtype_is_float(input->dtype) && !is_state(build, input)) {
            Tensor *copy = flushed(build->graph, input);
            PUSH(build->context, build->flushed, copy);
            scope_define(scope, input->name, tensor_value(copy));
        }
}

static Growth connect_pair(Graph *graph, Tensor *input, Tensor *output) {
    if (input->dtype != output->dtype || !tuple_equal(input->shape, output->shape))
        return connect_growth(graph, input, output);
    PUSH(graph->context, graph->inputs, input);
    if (!connect_update(graph, input, output))
        graph_output(graph, output->name, flushed(graph, output));
    return (Growth){0};
}

// A state that grows does not decay, so it is no reason to flush the inputs.
static void spare_inputs(const Build *build) {
    for (int k = 0; k < build->graph->state_count; k++)
        if (dtype_is_float(graph_state(build->graph, k)->dtype) &&
            !build->graph->growths[k].appends)
            return;
    FOR_EACH (copy, build->flushed)
        if (copy->writer)
            copy->writer->nest.body = nest_loads(&copy->writer->nest).items[0];
}

// The calls advance a length for all the states that have it.
static void check_lengths(const Graph *graph) {
    for (int k = 0; k < graph->state_count; k++) {
        Size length = graph_state_length(graph, k);
        for (int other = 0; length && other < graph->state_count; other++) {
            Shape shape = graph_state(graph, other)->shape;
            if (LIST_HAS(expr_find_under(graph->pool, shape.at, shape.rank, OP_SYMBOL), length) ||
                (graph_state_length(graph, other) == length &&
                 graph->growths[other].next_length != graph->growths[k].next_length))
                fail(graph->context,
                     "--state: \"%s\" and \"%s\" both have the size \"%s\", but do not grow alike",
                     graph_state(graph, k)->name, graph_state(graph, other)->name, length->name);
        }
    }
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
    Growth *growths = NEW(context, Growth, build->options->states.count + 1);
    graph->growths = growths;
    FOR_EACH (pair, build->options->states)
        growths[pair_at] = connect_pair(graph, find_tensor(context, inputs, "input", pair.input),
                                        find_tensor(context, outputs, "output", pair.output));
    if (build->calls)
        connect_count_of_calls(graph, build->calls);
    graph->state_count = build->options->states.count + (build->calls != NULL);
    check_lengths(graph);
    spare_inputs(build);
    if (graph->state_count)
        drop_overrides(graph);
}
