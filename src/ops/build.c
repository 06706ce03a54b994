// From a model to IR: the inputs, then the nodes, then the outputs.
#include "ops/build.h"

#include <string.h>

#include "base/text.h"
#include "ops/boundary.h"
#include "ops/onnx/limits.h"
#include "ops/scales.h"
#include "ops/scope.h"
#include "ops/shared/view.h"

// A sequence becomes one output for each of its items.
static void add_output(Graph *graph, const char *name, Value value) {
    if (value.kind == VALUE_TENSOR)
        graph_output(graph, name, value.tensor);
    else if (value.kind == VALUE_PACKED)
        fail(graph->context,
             "output \"%s\" is a sequence whose length only the run knows; join it with "
             "ConcatFromSequence, or leave it out with --output",
             name);
    else if (value.kind != VALUE_SEQUENCE)
        fail(graph->context, "output \"%s\" has no value; leave it out with --output", name);
    FOR_EACH (item, value.items)
        graph_output(graph, format_string(graph->context, "%s_%d", name, item_at), item);
}

// A size that the run measures takes the name that the model gives it on an output.
static void name_measured_sizes(const Graph *graph, const ModelValue *declared) {
    FOR_EACH (output, graph->outputs) {
        if (output->shape.rank != declared->rank || strcmp(output->name, declared->name) != 0)
            continue;
        for (int axis = 0; axis < declared->rank; axis++)
            FOR_EACH (symbol, graph->symbols)
                if (symbol == output->shape.at[axis] && graph_measures(graph, symbol_at) &&
                    declared->dimensions[axis].name)
                    ((ExprNode *)symbol)->name = declared->dimensions[axis].name;
    }
}

static Build build_new(Context *context, const BuildOptions *options) {
    Graph *graph = graph_new(context);
    graph->pool->user_code = options->user_code;
    graph->pool->target = options->target;
    return (Build){.context = context,
                   .graph = graph,
                   .options = options,
                   .catalog = {.context = context, .user_code = options->user_code}};
}

// Returns the values of `outputs`, and then of the names that derivatives need.
static ValueList build_nodes(Scope *scope, StringList outputs) {
    StringList needed = prepare_derivatives(scope, outputs);
    define_inputs(scope);
    promote_constants(scope);
    prepare_states(scope);
    return scope_build(scope, needed);
}

typedef struct {
    Scope *scope;
    StringList outputs;
    ValueList values;
} Attempt;

static void attempt_nodes(void *argument) {
    Attempt *attempt = argument;
    attempt->values = build_nodes(attempt->scope, attempt->outputs);
}

// A node may fail on a stream's whole signal though it takes a block, and the message then says so.
static ValueList build_stream(Scope *scope, StringList outputs) {
    Context *context = scope->build->context;
    Attempt attempt = {scope, .outputs = outputs};
    if (context_try(context, attempt_nodes, &attempt))
        return attempt.values;
    if (context->failure != FAILURE_INPUT)
        fail_again(context);
    const char *message = format_string(context, "%s", context->message);
    BuildOptions options = *scope->build->options;
    options.stream_size = NULL, options.results = NULL;
    Build build = build_new(context, &options);
    attempt.scope = &(Scope){.build = &build, .model = scope->model};
    bool takes_block = context_try(context, attempt_nodes, &attempt);
    if (!takes_block && context->failure == FAILURE_MEMORY)
        fail_again(context);
    context->place = NULL;
    fail(context, "%s%s", message,
         takes_block
             ? "\nit cannot be streamed, since it does not take a whole signal of any length"
             : "");
}

static void build_again(void *argument) {
    Scope *scope = argument;
    build_nodes(scope,
                with_state_outputs(scope, model_output_names(scope->build->context, scope->model)));
}

// A mistake is one even in a node that no output needs. Such nodes go into a second graph, which is
// dropped, so that they add no checks or sizes to the first.
static void find_mistakes(Context *context, const Model *model, BuildOptions options) {
    options.results = NULL;
    Build build = build_new(context, &options);
    build.checks_unused = true;
    if (context_try(context, build_again, &(Scope){.build = &build, .model = model}))
        return;
    if (context->failure == FAILURE_MEMORY)
        fail_again(context);
    context->place = NULL;
    if (build.has_mistake)
        fail(context, "%s\nno output needs that node: remove it, or name the outputs with --output",
             context->message);
}

// --last. A fixed size is found by the name that the model declares.
static void keep_last_positions(const Scope *scope, StringList names, ValueList values) {
    Build *build = scope->build;
    const char *name = build->options->last_size;
    Size size = parse_size(build, name);
    bool is_found = false;
    if (size->low < 1)
        fail_as(build->context, FAILURE_USAGE,
                "--last: the size \"%s\" may be 0; start its --dim at 1", name);
    FOR_EACH (value, values) {
        const ModelValue *declared = NULL;
        bool is_kept = value_at >= names.count || value.kind != VALUE_TENSOR;
        FOR_EACH (pair, build->options->states)
            is_kept = is_kept || strcmp(pair.output, names.items[value_at]) == 0;
        for (int k = 0; !is_kept && k < scope->model->outputs.count; k++)
            if (strcmp(scope->model->outputs.items[k].name, names.items[value_at]) == 0)
                declared = &scope->model->outputs.items[k];
        for (int axis = 0; !is_kept && axis < value.tensor->shape.rank; axis++) {
            const char *own =
                declared && axis < declared->rank ? declared->dimensions[axis].name : NULL;
            if (value.tensor->shape.at[axis] != size ||
                (expr_is_constant(size) && (!own || strcmp(own, name) != 0)))
                continue;
            Tensor **tensor = &values.items[value_at].tensor;
            *tensor = build_narrow(build->graph, *tensor, axis, index_offset(size, -1),
                                   graph_size(build->graph, 1));
            is_found = true;
        }
    }
    if (!is_found)
        fail_as(build->context, FAILURE_USAGE, "--last: no output has an axis of the size \"%s\"",
                name);
}

Graph *build_graph(Context *context, const Model *model, const BuildOptions *given) {
    BuildOptions *options = duplicate(context, given, 1, sizeof *given);
    const char *place = context->place;
    context->place = model->path;
    onnx_check_opsets(context, model);
    options->states = match_states(context, model, given);
    Build build = build_new(context, options);
    build.graph->pool->mapper = model->mapper;
    Scope scope = {.build = &build, .model = model};
    StringList wanted =
        options->outputs.count ? options->outputs : model_output_names(context, model);
    if (!wanted.count)
        fail(context, "the model has no outputs");
    StringList outputs = with_state_outputs(&scope, wanted);
    ValueList values = (options->stream_size ? build_stream : build_nodes)(&scope, outputs);
    if (options->last_size)
        keep_last_positions(&scope, outputs, values);
    check_sizes_used(&build);
    drop_bounds(&build);
    FOR_EACH (name, outputs)
        add_output(build.graph, name, values.items[name_at]);
    add_derivatives(&scope, wanted);
    connect_states(&build);
    spread_scales(build.graph);
    if (options->has_quantized_io)
        quantize_boundary(build.graph);
    for (int k = 0; k < model->outputs.count && build.graph->measured_count; k++)
        name_measured_sizes(build.graph, &model->outputs.items[k]);
    if (build.has_unused && !options->outputs.count)
        find_mistakes(context, model, *options);
    context->place = place;
    return build.graph;
}
