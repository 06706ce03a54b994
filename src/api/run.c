// Running a program in this process. A run touches no Context, so it cannot allocate.
#include <inttypes.h>
#include <string.h>

#include "api/objects.h"
#include "ir/evaluate.h"
#include "ir/measure.h"
#include "jit/engine.h"
#include "stream/stream.h"

struct graphcc_context {
    Handle handle;
    graphcc_program *program;
    const Graph *graph;
    HostedEntry *entry;
    void **buffers;                // as HostedEntry takes them
    const gk_hosted_device *gpu;   // or NULL
    void *workspace;               // with a GPU, the open device
    int input_count, output_count; // that the caller passes; those of the states follow each
    graphcc_tensor *states;
    Axes *measured; // for each output, the axes whose size only the run finds
    int64_t *sizes; // of the graph's symbols
    size_t *hosted_sizes;
    Size *next_sizes; // for each symbol that is a stream's counter; NULL for the others
    int64_t *counts;  // the values of those for the next run
    graphcc_observer *observe;
    void *observer;
};

static void load_code(void *self, const void *arguments) {
    graphcc_program *program = self;
    graphcc_engine engine = *(const graphcc_engine *)arguments;
    Context *context = &program->handle.context;
    if ((unsigned)engine > GRAPHCC_ENGINE_CUDA)
        fail_as(context, FAILURE_USAGE, "there is no engine %d", engine);
    bool is_gpu = engine >= GRAPHCC_ENGINE_OPENCL;
    if (is_gpu != is_for_gpu(program->schedule->graph->pool))
        fail_as(context, FAILURE_USAGE,
                is_gpu ? "this engine needs the target cuda or opencl"
                       : "a program for a GPU needs the engine cuda or opencl");
    if (is_gpu)
        program->gpu = load_for_gpu(program->schedule,
                                    engine == GRAPHCC_ENGINE_CUDA ? PLATFORM_CUDA : PLATFORM_OPENCL,
                                    program->device);
    program->entry = is_gpu ? program->gpu->run
                            : engine_load(program->schedule,
                                          engine == GRAPHCC_ENGINE_CC ? ENGINE_CC : ENGINE_TCC);
}

graphcc_status graphcc_jit(graphcc_program *program, graphcc_engine engine, graphcc_error *error) {
    return handle_call(program, load_code, &engine, error);
}

static void set_up_states(graphcc_context *run) {
    Context *context = &run->handle.context;
    run->states = NEW(context, graphcc_tensor, run->graph->state_count);
    for (int k = 0; k < run->graph->state_count; k++) {
        graphcc_tensor *state = &run->states[k];
        *state = run->program->values[graph_state(run->graph, k)->id]->largest;
        state->data = run->buffers[run->input_count + k] = buffer_allocate(context, state->bytes);
        Buffer next = run->program->schedule->buffers[graph_next_state(run->graph, k)->id];
        run->buffers[run->graph->inputs.count + run->output_count + k] =
            next.space == SPACE_INPUT ? state->data
            : run->gpu                ? buffer_allocate(context, state->bytes)
                                      : (char *)run->workspace + next.offset;
    }
    graphcc_context_reset(run);
}

// A run has nowhere to fail to, so every size that it will ask for is tried here.
static void set_up_sizes(graphcc_context *run) {
    const Graph *graph = run->graph;
    const TensorList lists[] = {graph->inputs, graph->outputs};
    for (int k = 0; k < COUNT_OF(lists); k++)
        FOR_EACH (tensor, lists[k])
            for (int axis = 0; axis < tensor->shape.rank; axis++)
                ENSURE(&run->handle.context,
                       size_is_made_of(tensor->shape.at[axis], graph->symbols));
    run->next_sizes = NEW(&run->handle.context, Size, graph->symbols.count);
    run->counts = NEW(&run->handle.context, int64_t, graph->symbols.count);
    FOR_EACH (symbol, graph->symbols)
        run->next_sizes[symbol_at] = counter_next(graph, symbol);
    run->measured = NEW(&run->handle.context, Axes, graph->outputs.count);
    FOR_EACH (output, graph->outputs)
        for (int axis = 0; axis < output->shape.rank; axis++)
            if (!size_is_made_of(output->shape.at[axis], graph_given_symbols(graph)))
                run->measured[output_at] |= axis_bit(axis);
}

static void set_up(void *self, const void *arguments) {
    graphcc_context *run = self;
    Context *context = &run->handle.context;
    graphcc_program *program = (graphcc_program *)arguments;
    require_argument(context, program, "the program");
    handle_borrow(&run->handle, &program->handle);
    pthread_mutex_lock(&program->handle.lock);
    run->entry = program->entry;
    run->gpu = program->gpu;
    pthread_mutex_unlock(&program->handle.lock);
    if (!run->entry)
        fail_as(context, FAILURE_USAGE, "the program has no code yet: call graphcc_jit first");

    const Schedule *schedule = program->schedule;
    run->program = program;
    run->graph = schedule->graph;
    int argument_count = run->graph->inputs.count + run->graph->outputs.count;
    run->buffers = NEW(context, void *, argument_count + schedule->weights.count);
    FOR_EACH (weight, schedule->weights)
        run->buffers[argument_count + weight_at] = (void *)weight->data;
    run->workspace =
        run->gpu ? open_gpu(context, run->gpu, program->device, run->buffers + argument_count)
                 : buffer_allocate(context, (size_t)schedule->workspace_bytes);
    run->sizes = NEW(context, int64_t, run->graph->symbols.count);
    run->hosted_sizes = NEW(context, size_t, run->graph->symbols.count);
    run->input_count = program->summary.input_count;
    run->output_count = program->summary.output_count;
    set_up_sizes(run);
    set_up_states(run);
}

graphcc_status graphcc_context_new(graphcc_program *program, graphcc_context **context,
                                   graphcc_error *error) {
    return handle_new(sizeof **context, set_up, program, context, error);
}

void graphcc_context_free(graphcc_context *context) { handle_release(context); }

graphcc_tensor *graphcc_context_state(graphcc_context *context, int position) {
    bool exists = context && position >= 0 && position < public_state_count(context->graph);
    return exists ? &context->states[position] : NULL;
}

void graphcc_context_reset(graphcc_context *context) {
    for (int k = 0; context && k < context->graph->symbols.count; k++)
        context->counts[k] = 0;
    for (int k = 0; context && k < context->graph->state_count; k++) {
        if (graph_state_length(context->graph, k))
            context->states[k].shape[context->graph->growths[k].axis] = 0;
        else
            memset(context->buffers[context->input_count + k], 0,
                   (size_t)tensor_max_bytes(graph_state(context->graph, k)));
    }
}

void graphcc_context_observe(graphcc_context *context, graphcc_observer *observe, void *target) {
    if (context) {
        context->observe = observe;
        context->observer = target;
    }
}

static int64_t size_now(const graphcc_context *run, Size size) {
    return expr_is_constant(size) ? size->value.integer
                                  : evaluate_size(size, run->graph->symbols, run->sizes);
}

// The axes in `unknown` count as their largest.
static size_t bytes_now(const graphcc_context *run, const Tensor *tensor, Axes unknown) {
    size_t bytes = (size_t)dtype_bytes(tensor->dtype);
    for (int axis = 0; axis < tensor->shape.rank; axis++) {
        Size size = tensor->shape.at[axis];
        bytes *= (size_t)(unknown & axis_bit(axis) ? size->high : size_now(run, size));
    }
    return bytes;
}

// As the caller knows it.
static const Tensor *seen_input(const graphcc_context *run, int position) {
    const Tensor *seen =
        position < run->input_count ? NULL : run->graph->growths[position - run->input_count].seen;
    return seen ? seen : run->graph->inputs.items[position];
}

// Sets each symbol from the first input axis that has it as its size. One that the run decides
// starts at its largest.
static graphcc_status bind_sizes(graphcc_context *run, const graphcc_tensor *inputs,
                                 graphcc_error *error) {
    FOR_EACH (symbol, run->graph->symbols) {
        if (run->next_sizes[symbol_at]) {
            run->hosted_sizes[symbol_at] = (size_t)(run->sizes[symbol_at] = run->counts[symbol_at]);
            continue;
        }
        int64_t size = symbol->high;
        int state = graph_state_of_length(run->graph, symbol);
        for (int k = run->input_count + public_state_count(run->graph) - 1; k >= 0; k--) {
            const Shape *shape = &seen_input(run, k)->shape;
            const graphcc_tensor *given =
                k < run->input_count ? &inputs[k] : &run->states[k - run->input_count];
            for (int axis = shape->rank - 1; axis >= 0; axis--)
                if (shape->at[axis] == symbol && given->rank == shape->rank)
                    size = given->shape[axis];
        }
        if (state >= 0)
            size = run->states[state].shape[run->graph->growths[state].axis];
        if (size < symbol->low || size > symbol->high)
            return report(error, GRAPHCC_BAD_INPUT,
                          "size \"%s\" is %" PRId64 ", but the model was compiled for %" PRId64
                          "..%" PRId64,
                          symbol->name, size, symbol->low, symbol->high);
        run->sizes[symbol_at] = size;
        run->hosted_sizes[symbol_at] = (size_t)size;
    }
    return GRAPHCC_OK;
}

static bool has_type(const graphcc_context *run, const graphcc_tensor *given,
                     const Tensor *tensor) {
    if (!given->dtype || strcmp(given->dtype, dtype_name(tensor->dtype)) != 0 ||
        given->rank != tensor->shape.rank)
        return false;
    for (int axis = 0; axis < given->rank; axis++)
        if (given->shape[axis] != size_now(run, tensor->shape.at[axis]))
            return false;
    return true;
}

static graphcc_status report_type(const graphcc_context *run, const graphcc_tensor *given,
                                  const Tensor *tensor, graphcc_error *error) {
    char shape[GRAPHCC_MAX_RANK * 24] = "";
    for (int axis = 0, used = 0; axis < given->rank && axis < GRAPHCC_MAX_RANK; axis++)
        used += snprintf(shape + used, sizeof shape - (size_t)used, "%s%" PRId64, axis ? ", " : "",
                         given->shape[axis]);
    return report(error, GRAPHCC_BAD_INPUT, "input \"%s\" must be %s, but the data is %s[%s]%s",
                  tensor->name, run->program->values[tensor->id]->type,
                  given->dtype ? given->dtype : "", shape,
                  shape_is_fixed(tensor->shape) ? "" : "; sizes with one name must agree");
}

// Checks the room and the alignment of argument `position`, and takes its address.
static graphcc_status bind_buffer(graphcc_context *run, int position, const graphcc_tensor *given,
                                  const Tensor *tensor, graphcc_error *error) {
    const char *role = tensor->role == TENSOR_INPUT ? "input" : "output";
    int output = position - run->graph->inputs.count;
    size_t item = (size_t)dtype_bytes(tensor->dtype);
    size_t bytes = bytes_now(run, tensor, output < 0 ? 0 : run->measured[output]);
    if (bytes && (!given->data || (uintptr_t)given->data % item))
        return report(error, GRAPHCC_BAD_USAGE, "the data of %s \"%s\" is null or misaligned", role,
                      tensor->name);
    if (given->bytes < bytes)
        return report(error, GRAPHCC_BAD_USAGE, "%s \"%s\" needs %zu bytes, but `bytes` is %zu",
                      role, tensor->name, bytes, given->bytes);
    run->buffers[position] = bytes ? given->data : run->workspace;
    return GRAPHCC_OK;
}

static graphcc_status bind_inputs(graphcc_context *run, const graphcc_tensor *inputs,
                                  graphcc_error *error) {
    const Graph *graph = run->graph;
    graphcc_status status = bind_sizes(run, inputs, error);
    for (int k = 0; !status && k < run->input_count; k++) {
        const Tensor *input = graph->inputs.items[k];
        status = has_type(run, &inputs[k], input) ? bind_buffer(run, k, &inputs[k], input, error)
                                                  : report_type(run, &inputs[k], input, error);
    }
    return status;
}

static graphcc_status bind_arguments(graphcc_context *run, const graphcc_tensor *inputs,
                                     const graphcc_tensor *outputs, graphcc_error *error) {
    const Graph *graph = run->graph;
    graphcc_status status = bind_inputs(run, inputs, error);
    for (int k = 0; !status && k < run->output_count; k++)
        status =
            bind_buffer(run, graph->inputs.count + k, &outputs[k], graph->outputs.items[k], error);
    return status;
}

static void describe_type(const graphcc_context *run, const Tensor *tensor, graphcc_tensor *type) {
    type->dtype = dtype_name(tensor->dtype);
    type->rank = tensor->shape.rank;
    for (int axis = 0; axis < type->rank; axis++)
        type->shape[axis] = size_now(run, tensor->shape.at[axis]);
}

static void finish_run(graphcc_context *run, graphcc_tensor *outputs) {
    for (int k = 0; k < run->graph->symbols.count; k++)
        run->sizes[k] = (int64_t)run->hosted_sizes[k];
    for (int k = 0; k < run->output_count; k++)
        describe_type(run, run->graph->outputs.items[k], &outputs[k]);
    for (int k = 0; k < run->graph->symbols.count; k++)
        if (run->next_sizes[k])
            run->counts[k] = size_now(run, run->next_sizes[k]);
    void *const *next_states = run->buffers + run->graph->inputs.count + run->output_count;
    for (int k = 0; k < run->graph->state_count; k++) {
        const Tensor *state = graph_state(run->graph, k);
        if (next_states[k] != run->buffers[run->input_count + k])
            memcpy(run->buffers[run->input_count + k], next_states[k], bytes_now(run, state, 0));
        if (k >= public_state_count(run->graph))
            continue;
        describe_type(run, seen_input(run, run->input_count + k), &run->states[k]);
        const Growth *growth = &run->graph->growths[k];
        if (growth->seen)
            run->states[k].shape[growth->axis] = size_now(run, growth->next_length);
    }
}

const char *describe_status(Status status) {
    return status == STATUS_INDEX
               ? "an index in the input data is out of range"
               : "a size is out of bounds, or does not fit an operator, for these inputs";
}

graphcc_status graphcc_run(graphcc_context *context, const graphcc_tensor *inputs, int input_count,
                           graphcc_tensor *outputs, int output_count, graphcc_error *error) {
    if (!context)
        return report(error, GRAPHCC_BAD_USAGE, "the handle is null");
    if (input_count != context->input_count || output_count != context->output_count)
        return report(error, GRAPHCC_BAD_USAGE,
                      "the model has %d input(s) and %d output(s), but was given %d and %d",
                      context->input_count, context->output_count, input_count, output_count);
    if ((input_count && !inputs) || (output_count && !outputs))
        return report(error, GRAPHCC_BAD_USAGE, "a list of tensors is null");
    graphcc_status bound = bind_arguments(context, inputs, outputs, error);
    if (bound != GRAPHCC_OK)
        return bound;

    const char *path = context->program->model->path;
    int status = context->entry(context->buffers, context->workspace, context->hosted_sizes,
                                context->observe, context->observer);
    switch (status) {
    case STATUS_OK: finish_run(context, outputs); return GRAPHCC_OK;
    case STATUS_SIZE:
    case STATUS_INDEX:
        return report(error, GRAPHCC_BAD_INPUT, "%s: %s", path, describe_status((Status)status));
    case STATUS_DEVICE:
    case STATUS_MEMORY: {
        const char *message = NULL;
        context->gpu->report(context->workspace, &message);
        return report(error, status == STATUS_MEMORY ? GRAPHCC_OUT_OF_MEMORY : GRAPHCC_DEVICE_ERROR,
                      "%s", message);
    }
    default: return report(error, GRAPHCC_INTERNAL_ERROR, "the code gave status %d", status);
    }
}

graphcc_status graphcc_context_cost(graphcc_context *context, int step, graphcc_cost *cost,
                                    graphcc_error *error) {
    if (!context)
        return report(error, GRAPHCC_BAD_USAGE, "the handle is null");
    return program_cost(context->program, context->sizes, step, cost, error);
}

graphcc_status graphcc_evaluate(graphcc_context *context, const graphcc_tensor *inputs,
                                int input_count, graphcc_trace **trace, graphcc_error *error) {
    if (trace)
        *trace = NULL;
    if (!context)
        return report(error, GRAPHCC_BAD_USAGE, "the handle is null");
    if (context->graph->stream)
        return report(error, GRAPHCC_BAD_USAGE, "a stream cannot be traced");
    for (int k = 0; k < context->graph->state_count; k++)
        if (graph_state_length(context->graph, k))
            return report(error, GRAPHCC_BAD_USAGE,
                          "a model with a growing state cannot be traced");
    if (input_count != context->input_count || (input_count && !inputs))
        return report(error, GRAPHCC_BAD_USAGE, "the model needs a list of %d input(s)",
                      context->input_count);
    graphcc_status bound = bind_inputs(context, inputs, error);
    if (bound != GRAPHCC_OK)
        return bound;
    return trace_new(context->program, (const void *const *)context->buffers, context->sizes, trace,
                     error);
}
