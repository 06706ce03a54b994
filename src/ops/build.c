// From a model to IR: the inputs, then the nodes, then the outputs.
#include "ops/build.h"

#include <string.h>

#include "base/text.h"
#include "ops/boundary.h"
#include "ops/onnx/limits.h"
#include "ops/scope.h"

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

Graph *build_graph(Context *context, const Model *model, const BuildOptions *options) {
    const char *place = context->place;
    context->place = model->path;
    onnx_check_opsets(context, model);
    Build build = build_new(context, options);
    Scope scope = {.build = &build, .model = model};
    StringList wanted =
        options->outputs.count ? options->outputs : model_output_names(context, model);
    if (!wanted.count)
        fail(context, "the model has no outputs");
    StringList outputs = with_state_outputs(&scope, wanted);
    ValueList values = build_nodes(&scope, outputs);
    check_sizes_used(&build);
    drop_bounds(&build);
    FOR_EACH (name, outputs)
        add_output(build.graph, name, values.items[name_at]);
    add_derivatives(&scope, wanted);
    connect_states(&build);
    if (options->has_quantized_io)
        quantize_boundary(build.graph);
    for (int k = 0; k < model->outputs.count && build.graph->measured_count; k++)
        name_measured_sizes(build.graph, &model->outputs.items[k]);
    if (build.has_unused && !options->outputs.count)
        find_mistakes(context, model, *options);
    context->place = place;
    return build.graph;
}
