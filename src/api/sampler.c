// Cuts samples into runs, and runs them through the library's own functions.
#include "api/sampler.h"

#include <inttypes.h>
#include <string.h>

#include "model/array.h"
#include "quantize/quantize.h"

static const ModelValue *find_input(Context *context, const Model *model, const char *name) {
    FOR_EACH (input, model->inputs)
        if (strcmp(input.name, name) == 0)
            return &model->inputs.items[input_at];
    fail_as(context, FAILURE_USAGE, "there are samples for \"%s\", which is no input", name);
}

static int64_t least_size(const graphcc_options *options, Dimension dimension) {
    FOR_EACH (range, options->build.sizes)
        if (dimension.name && strcmp(range.name, dimension.name) == 0 && range.low > 0)
            return range.low;
    return dimension.size > 0 ? dimension.size : 1;
}

// The samples have one axis more than the input, or their first is its batch. Returns how many
// runs they fill.
static int64_t cut_samples(const Samples *samples, const ModelValue *input, Array *array) {
    FOR_EACH (given, samples->options->build.input_types)
        if (strcmp(given.name, input->name) == 0 && given.rank >= 0)
            input = &samples->options->build.input_types.items[given_at];
    int64_t count = array->rank ? array->sizes[0] : 0, each = 1;
    if (array->rank && array->rank == input->rank) {
        each = array->sizes[0] = least_size(samples->options, input->dimensions[0]);
    } else if (array->rank && (input->rank < 0 || array->rank == input->rank + 1)) {
        memmove(array->sizes, array->sizes + 1, (size_t)--array->rank * sizeof *array->sizes);
    } else {
        fail(samples->context,
             "input \"%s\" has %d axes, but its samples are %s; their first axis must count "
             "samples, and be the input's first or come before it",
             input->name, input->rank, array_shape_text(samples->context, array));
    }
    if (count < each)
        fail(samples->context, "input \"%s\" takes %" PRId64 " sample(s) at once, but has %" PRId64,
             input->name, each, count);
    return count / each;
}

Samples samples_new(Context *context, const Model *model, const graphcc_options *options,
                    const graphcc_tensor *tensors, int count) {
    static const graphcc_options defaults;
    Samples samples = {context, .options = options ? options : &defaults};
    for (int k = 0; k < count; k++) {
        require_argument(context, tensors, "the list of samples");
        ModelConstant data = copy_named_tensor(context, &tensors[k]);
        const ModelValue *input = find_input(context, model, data.name);
        if (input->dtype && dtype_is_float(input->dtype) >= dtype_is_float(data.array.dtype))
            data.array = array_convert(context, &data.array, input->dtype);
        data.place = "the samples";
        int64_t runs = cut_samples(&samples, input, &data.array);
        if (runs > INT32_MAX || (k && runs != samples.runs))
            fail(context, "the samples of \"%s\" fill %" PRId64 " runs, but those of \"%s\" %d",
                 data.name, runs, tensors[0].name, samples.runs);
        samples.runs = (int)runs;
        PUSH(context, samples.inputs, data);
    }
    if (count < 1)
        fail_as(context, FAILURE_USAGE, "quantizing needs samples of the model's inputs");
    return samples;
}

BuildOptions sample_options(const Samples *samples) {
    const BuildOptions *given = &samples->options->build;
    BuildOptions options = {.sizes = given->sizes,
                            .has_max_size = given->has_max_size,
                            .max_size = given->max_size,
                            .input_types = given->input_types,
                            .user_code =
                                settle_user_code(samples->context, &samples->options->user_code)};
    PUSH_ALL(samples->context, options.examples, samples->inputs);
    return options;
}

static void require(const Sampler *sampler, graphcc_status status, const graphcc_error *error) {
    static const Failure failures[] = {[GRAPHCC_BAD_INPUT] = FAILURE_INPUT,
                                       [GRAPHCC_BAD_USAGE] = FAILURE_USAGE,
                                       [GRAPHCC_OUT_OF_MEMORY] = FAILURE_MEMORY,
                                       [GRAPHCC_INTERNAL_ERROR] = FAILURE_INTERNAL,
                                       [GRAPHCC_DEVICE_ERROR] = FAILURE_DEVICE};
    if (status == GRAPHCC_OK)
        return;
    sampler->samples->context->place = NULL;
    fail_as(sampler->samples->context, failures[status], "%s", error->message);
}

void sampler_free(void *self) {
    Sampler *sampler = self;
    graphcc_context_free(sampler->context);
    graphcc_program_free(sampler->program);
    graphcc_options_free(sampler->options);
    graphcc_model_free(sampler->model);
    *sampler = (Sampler){0};
}

static void compile(Sampler *sampler, const Model *model, StringList names) {
    Context *context = sampler->samples->context;
    graphcc_error error;
    StringList outputs = {0};
    PUSH_ALL(context, outputs, names);
    require(sampler, graphcc_model_new(&sampler->model, &error), &error);
    sampler->model->model = observed_model(context, model, outputs);
    require(sampler, graphcc_options_new(&sampler->options, &error), &error);
    sampler->options->build = sample_options(sampler->samples);
    sampler->options->build.outputs = outputs;
    sampler->options->user_code = sampler->samples->options->user_code;
    require(sampler, graphcc_compile(sampler->model, sampler->options, &sampler->program, &error),
            &error);
    require(sampler, graphcc_jit(sampler->program, GRAPHCC_ENGINE_TCC, &error), &error);
    require(sampler, graphcc_context_new(sampler->program, &sampler->context, &error), &error);
}

Sampler *sampler_new(const Samples *samples, const Model *model, StringList names) {
    Context *context = samples->context;
    Sampler *sampler = NEW(context, Sampler, 1);
    sampler->samples = samples;
    context_defer(context, sampler_free, sampler);
    compile(sampler, model, names);
    sampler->inputs = NEW(context, graphcc_tensor, sampler->program->summary.input_count);
    sampler->outputs = NEW(context, graphcc_tensor, names.count);
    for (int k = 0; k < names.count; k++) {
        sampler->outputs[k] = graphcc_program_output(sampler->program, k)->largest;
        sampler->outputs[k].data = buffer_allocate(context, sampler->outputs[k].bytes);
    }
    return sampler;
}

static graphcc_tensor sample_for(const Samples *samples, const char *name, int run) {
    FOR_EACH (input, samples->inputs) {
        if (strcmp(input.name, name) != 0)
            continue;
        size_t bytes = array_bytes(&input.array);
        graphcc_tensor tensor = {name, dtype_name(input.array.dtype), input.array.rank,
                                 .data = (char *)input.array.data + (size_t)run * bytes, bytes};
        memcpy(tensor.shape, input.array.sizes, sizeof tensor.shape);
        return tensor;
    }
    fail(samples->context, "input \"%s\" has no samples", name);
}

const graphcc_tensor *sampler_run(Sampler *sampler, int run) {
    const graphcc_summary *summary = &sampler->program->summary;
    for (int k = 0; k < summary->input_count; k++)
        sampler->inputs[k] = sample_for(
            sampler->samples, graphcc_program_input(sampler->program, k)->largest.name, run);
    graphcc_error error;
    require(sampler,
            graphcc_run(sampler->context, sampler->inputs, summary->input_count, sampler->outputs,
                        summary->output_count, &error),
            &error);
    return sampler->outputs;
}
