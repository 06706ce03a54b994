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

static Graph *build_wanted(Context *context, const Model *model, const BuildOptions *options,
                           StringList *unused) {
    const char *place = context->place;
    context->place = model->path;
    onnx_check_opsets(context, model);
    Build build = {.context = context,
                   .graph = graph_new(context),
                   .options = options,
                   .catalog = {.context = context, .user_code = options->user_code}};
    build.graph->pool->user_code = options->user_code;
    Scope scope = {.build = &build, .model = model};
    StringList wanted =
        options->outputs.count ? options->outputs : model_output_names(context, model);
    if (!wanted.count)
        fail(context, "the model has no outputs");
    StringList outputs = with_state_outputs(&scope, wanted);
    StringList needed = prepare_derivatives(&scope, outputs);
    define_inputs(&scope);
    promote_constants(&scope);
    prepare_states(&scope);
    ValueList values = scope_build(&scope, needed);
    check_sizes_used(&build);
    drop_bounds(&build);
    *unused = scope.unused;
    FOR_EACH (name, outputs)
        add_output(build.graph, name, values.items[name_at]);
    add_derivatives(&scope, wanted);
    connect_states(&build);
    if (options->has_quantized_io)
        quantize_boundary(build.graph);
    for (int k = 0; k < model->outputs.count && build.graph->measured_count; k++)
        name_measured_sizes(build.graph, &model->outputs.items[k]);
    context->place = place;
    return build.graph;
}

// A mistake is one even in a node that no output needs, so such nodes go into a second graph, which
// is dropped. With --output they are left alone: that is a way to cut off what is not supported.
Graph *build_graph(Context *context, const Model *model, const BuildOptions *options) {
    StringList unused = {0};
    Graph *graph = build_wanted(context, model, options, &unused);
    if (options->outputs.count || !unused.count)
        return graph;
    BuildOptions trial = *options;
    trial.results = NULL;
    trial.has_quantized_io = false;
    trial.outputs = model_output_names(context, model);
    FOR_EACH (name, unused)
        PUSH(context, trial.outputs, name);
    build_wanted(context, model, &trial, &(StringList){0});
    return graph;
}
