// Compiling a model, and describing the result.
#include "api/objects.h"
#include "ir/print.h"
#include "stream/stream.h"

static const graphcc_value *describe_tensor(graphcc_program *program, const Tensor *tensor) {
    if (program->values[tensor->id])
        return program->values[tensor->id];
    graphcc_value *value = NEW(&program->handle.context, graphcc_value, 1);
    *value = (graphcc_value){
        .largest = {.name = tensor->name,
                    .dtype = dtype_name(tensor->dtype),
                    .bytes = (size_t)tensor_max_bytes(tensor)},
        .type = type_text(tensor),
        .id = tensor->id,
        .is_constant = tensor->is_static && tensor->role == TENSOR_INTERNAL,
        .scale = tensor->role == TENSOR_INTERNAL ? 0 : tensor->scale,
        .zero_point = tensor->role == TENSOR_INTERNAL ? 0 : tensor->zero_point,
    };
    // Passes may split axes past the public limit. The last size then stands for all the rest.
    for (int axis = 0; axis < tensor->shape.rank; axis++) {
        if (axis < GRAPHCC_MAX_RANK)
            value->largest.shape[value->largest.rank++] = 1;
        value->largest.shape[value->largest.rank - 1] *= tensor->shape.at[axis]->high;
    }
    return program->values[tensor->id] = value;
}

static const graphcc_value *const *describe_tensors(graphcc_program *program, TensorList tensors) {
    const graphcc_value **values =
        NEW(&program->handle.context, const graphcc_value *, tensors.count);
    FOR_EACH (tensor, tensors)
        values[tensor_at] = describe_tensor(program, tensor);
    return values;
}

static void summarize(graphcc_program *program, const char *dump) {
    const Schedule *schedule = program->schedule;
    const Graph *graph = schedule->graph;
    program->summary = (graphcc_summary){
        .input_count = graph->inputs.count - graph->state_count,
        .output_count = graph->outputs.count - graph->state_count,
        .step_count = schedule->steps.count,
        .threads = schedule->threads,
        .weight_bytes = schedule->weight_bytes,
        .workspace_bytes = schedule->workspace_bytes,
        .live_bytes = schedule->live_bytes,
        .dump = dump,
        .state_count = public_state_count(graph),
    };
    FOR_EACH (step, schedule->steps)
        program->summary.flops += step.cost.flops;
    program->values = NEW(graph->context, const graphcc_value *, graph->pool->tensor_count);
    describe_tensors(program, graph->inputs);
    describe_tensors(program, graph->outputs);
    for (int k = 0; k < graph->state_count; k++) {
        const Tensor *state = graph_state(graph, k);
        graphcc_value *value = (graphcc_value *)describe_tensor(
            program, graph->growths[k].seen ? graph->growths[k].seen : state);
        value->largest.bytes = (size_t)tensor_max_bytes(state);
        program->values[state->id] = value;
    }
}

typedef struct {
    const graphcc_model *model;
    const graphcc_options *options;
} Compilation;

static void compile(void *self, const void *arguments) {
    static const graphcc_options defaults;
    graphcc_program *program = self;
    Context *context = &program->handle.context;
    const Compilation *compilation = arguments;
    require_argument(context, compilation->model, "the model");
    handle_borrow(&program->handle, &compilation->model->handle);
    if (compilation->options)
        handle_borrow(&program->handle, &compilation->options->handle);
    const graphcc_options *options = compilation->options ? compilation->options : &defaults;

    Text dump = {.context = context};
    PassOptions passes = options->passes;
    passes.dump = &dump;
    BuildOptions build = options->build;
    build.user_code = settle_user_code(context, &options->user_code);
    build.target = passes.is_for_gpu ? &gpu_target : NULL;
    if (passes.is_for_gpu && (passes.cpu || passes.threads > 1))
        fail_as(context, FAILURE_USAGE, "%s does not apply to a GPU",
                passes.cpu ? "--cpu" : "--threads");
    program->device = options->device;
    program->model = compilation->model->model;
    program->build = build;
    program->emit = options->emit;
    program->depfile = options->depfile;
    PUSH_ALL(context, program->files, program->model->files);
    PUSH_ALL(context, program->files, options->files);
    program->schedule = compile_graph(build_graph(context, program->model, &build), &passes);
    summarize(program, text_string(&dump));
}

graphcc_status graphcc_compile(const graphcc_model *model, const graphcc_options *options,
                               graphcc_program **program, graphcc_error *error) {
    return handle_new(sizeof **program, compile, &(Compilation){model, options}, program, error);
}

void graphcc_program_free(graphcc_program *program) { handle_release(program); }

static const graphcc_value *value_at(const graphcc_program *program, TensorList tensors,
                                     int position) {
    bool exists = position >= 0 && position < tensors.count - program->schedule->graph->state_count;
    return exists ? program->values[tensors.items[position]->id] : NULL;
}

const graphcc_value *graphcc_program_input(const graphcc_program *program, int position) {
    return program ? value_at(program, program->schedule->graph->inputs, position) : NULL;
}

const graphcc_value *graphcc_program_output(const graphcc_program *program, int position) {
    return program ? value_at(program, program->schedule->graph->outputs, position) : NULL;
}

const graphcc_value *graphcc_program_state(const graphcc_program *program, int position) {
    if (!program || position < 0 || position >= program->summary.state_count)
        return NULL;
    return program->values[graph_state(program->schedule->graph, position)->id];
}

const graphcc_summary *graphcc_program_summary(const graphcc_program *program) {
    return program ? &program->summary : NULL;
}

int graphcc_program_launch_count(const graphcc_program *program) {
    int count = 0;
    for (int k = 0; program && k < program->schedule->steps.count; k++)
        count += count_launches(program->schedule, &program->schedule->steps.items[k]);
    return count;
}

static graphcc_step describe_step(graphcc_program *program, const Step *step) {
    Context *context = &program->handle.context;
    graphcc_origin *origins = NEW(context, graphcc_origin, step->node->origins.count);
    FOR_EACH (origin, step->node->origins)
        origins[origin_at] = (graphcc_origin){origin->name, origin->op};
    TensorList reads = node_inputs(context, step->node), writes = node_outputs(context, step->node);
    return (graphcc_step){
        .kind = step->kind,
        .flops = step->cost.flops,
        .bytes = step->cost.bytes,
        .origin_count = step->node->origins.count,
        .read_count = reads.count,
        .write_count = writes.count,
        .origins = origins,
        .reads = describe_tensors(program, reads),
        .writes = describe_tensors(program, writes),
    };
}

static void describe_steps(void *self, const void *arguments) {
    graphcc_program *program = self;
    const graphcc_step **result = (const graphcc_step **)arguments;
    require_argument(&program->handle.context, result, "the place for the result");
    if (!program->steps) {
        graphcc_step *steps =
            NEW(&program->handle.context, graphcc_step, program->summary.step_count);
        FOR_EACH (step, program->schedule->steps)
            steps[step_at] = describe_step(program, &step);
        program->steps = steps;
    }
    *result = program->steps;
}

graphcc_status graphcc_program_steps(graphcc_program *program, const graphcc_step **steps,
                                     graphcc_error *error) {
    return handle_call(program, describe_steps, steps, error);
}

int graphcc_program_state_axis(const graphcc_program *program, int position) {
    const Growth *growth = graphcc_program_state(program, position)
                               ? &program->schedule->graph->growths[position]
                               : NULL;
    return growth && growth->seen ? growth->axis : -1;
}

int graphcc_program_state_is_in_place(const graphcc_program *program, int position) {
    return graphcc_program_state(program, position) && is_in_place(program->schedule, position);
}

graphcc_stream graphcc_program_stream(const graphcc_program *program) {
    const Graph *graph = program ? program->schedule->graph : NULL;
    if (!graph || !graph->stream)
        return (graphcc_stream){0};
    const Stream *stream = graph->stream;
    int64_t bytes = 0;
    for (int k = public_state_count(graph); k < graph->state_count; k++)
        bytes += tensor_max_bytes(graph_state(graph, k));
    return (graphcc_stream){stream->period, stream->block->low, stream->block->high, bytes};
}

graphcc_pace graphcc_program_pace(const graphcc_program *program, const graphcc_value *value) {
    const Graph *graph = program && value ? program->schedule->graph : NULL;
    for (int k = 0; graph && graph->stream && k < graph->inputs.count + graph->outputs.count; k++) {
        Pace pace = graph->stream->paces[k];
        if (graph_argument(graph, k)->id == value->id)
            return (graphcc_pace){pace.axis, pace.rate, pace.delay};
    }
    return (graphcc_pace){.axis = -1};
}
