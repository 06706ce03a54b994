// Quantizing a model: finds each tensor's range on the samples, and measures what rounding costs.
#include "quantize/quantize.h"

#include <math.h>
#include <string.h>

#include "api/sampler.h"
#include "base/integer.h"
#include "base/suggest.h"

enum { MEASURED_RUNS = 32 }; // errors settle long before ranges do

typedef struct {
    const graphcc_model *model;
    const graphcc_options *options;
    const graphcc_calibration *calibration;
} Request;

typedef struct {
    Context *context;
    const graphcc_calibration *calibration;
    Quantizer *quantizer;
    Samples samples;
    StringList names; // of each layer's result, and then the float outputs
} Work;

typedef struct {
    double error, signal; // sums of squares
} Sums;

static void announce(const Work *work, const char *activity, int done, int total) {
    if (work->calibration->progress)
        work->calibration->progress(work->calibration->target, activity, done, total);
}

// Each tensor that any later plan could give an encoding of its own is watched. The last ones keep
// their whole range, because a classifier's answer is its rarest value.
static void calibrate(Work *work) {
    ActivationList watched = {0};
    StringList names = {0};
    FOR_EACH (activation, work->quantizer->activations) {
        if (!activation->is_rounded && !activation->is_shared)
            continue;
        activation->histogram = NEW(work->context, Histogram, 1);
        activation->histogram->row = softmax_row(work->quantizer, activation);
        PUSH(work->context, watched, activation);
        PUSH(work->context, names, activation->name);
    }
    if (!watched.count)
        return;
    announce(work, "calibrating", 0, work->samples.runs);
    Sampler *sampler = sampler_new(&work->samples, work->quantizer->model, names);
    for (int run = 0; run < work->samples.runs; run++) {
        const graphcc_tensor *values = sampler_run(sampler, run);
        FOR_EACH (activation, watched)
            if (!histogram_add(activation->histogram, values[activation_at].data,
                               graphcc_tensor_count(&values[activation_at])))
                fail(work->context, "\"%s\" is infinite or NaN in run %d of the samples",
                     activation->name, run + 1);
        announce(work, "calibrating", run + 1, work->samples.runs);
    }
    sampler_free(sampler);
    FOR_EACH (activation, watched)
        activation->encoding = choose_encoding(activation->histogram, activation->feeds_layer);
}

// Sizes that come from data may differ, and then all of the result counts as wrong.
static void compare(Sums *sums, const graphcc_tensor *exact, const graphcc_tensor *rounded) {
    const float *wanted = exact->data, *given = rounded->data;
    int64_t count = graphcc_tensor_count(exact);
    bool is_alike = count == graphcc_tensor_count(rounded);
    for (int64_t k = 0; k < count; k++) {
        if (!isfinite(wanted[k]))
            continue;
        double difference = (double)wanted[k] - (is_alike ? given[k] : 0);
        sums->error += difference * difference;
        sums->signal += (double)wanted[k] * wanted[k];
    }
}

// The error of each of `names` in `model`, against the first of work->names in the float one.
static double *measure(Work *work, const Model *model, StringList names, const char *activity) {
    int runs = (int)smaller(work->samples.runs, MEASURED_RUNS);
    announce(work, activity, 0, runs);
    Sampler *exact = sampler_new(&work->samples, work->quantizer->model, work->names);
    Sampler *rounded = sampler_new(&work->samples, model, names);
    Sums *sums = NEW(work->context, Sums, names.count);
    for (int k = 0; k < runs; k++) {
        int run = (int)((int64_t)k * work->samples.runs / runs);
        const graphcc_tensor *wanted = sampler_run(exact, run), *given = sampler_run(rounded, run);
        for (int position = 0; position < names.count; position++)
            compare(&sums[position], &wanted[position], &given[position]);
        announce(work, activity, k + 1, runs);
    }
    sampler_free(exact);
    sampler_free(rounded);
    double *errors = NEW(work->context, double, names.count);
    for (int k = 0; k < names.count; k++)
        errors[k] = sums[k].error == 0 ? 0 : sqrt(sums[k].error / sums[k].signal);
    return errors;
}

static void keep_named_layers(const Work *work) {
    for (const char *const *name = work->calibration->float_names; name && *name; name++) {
        Suggestion suggestion = {.written = *name};
        bool is_found = false;
        FOR_EACH (layer, work->quantizer->layers) {
            if (strcmp(layer->origin->name, *name) == 0)
                is_found = layer->stays_float = true;
            suggestion_consider(&suggestion, layer->origin->name);
        }
        if (!is_found)
            fail_as(work->context, FAILURE_USAGE, "there is no layer \"%s\" to keep in float%s",
                    *name, suggestion_text(work->context, &suggestion));
    }
}

static void keep_worst_layers(const Work *work, const double *errors) {
    PartList layers = work->quantizer->layers;
    for (int count = 0; count < work->calibration->float_count && count < layers.count; count++) {
        int worst = -1;
        FOR_EACH (layer, layers)
            if (!layer->stays_float && (worst < 0 || errors[layer_at] > errors[worst]))
                worst = layer_at;
        if (worst >= 0)
            layers.items[worst]->stays_float = true;
    }
}

static void list_results(Work *work) {
    const Quantizer *quantizer = work->quantizer;
    FOR_EACH (layer, quantizer->layers)
        PUSH(work->context, work->names, layer->outputs.items[0]->name);
    FOR_EACH (output, quantizer->model->outputs)
        if (map_get(&quantizer->by_name, output.name))
            PUSH(work->context, work->names, output.name);
}

static void describe_losses(graphcc_model *result, const Work *work, const double *own,
                            const double *total) {
    PartList layers = work->quantizer->layers;
    FOR_EACH (name, work->names) {
        const Part *layer = name_at < layers.count ? layers.items[name_at] : NULL;
        graphcc_loss loss = {.name = name, .total_error = total[name_at]};
        if (layer)
            loss = (graphcc_loss){layer->origin->name, layer->origin->op, layer->stays_float,
                                  own[name_at], total[name_at]};
        PUSH(work->context, result->losses, loss);
    }
}

static void quantize(void *self, const void *arguments) {
    graphcc_model *result = self;
    Context *context = &result->handle.context;
    const Request *request = arguments;
    require_argument(context, request->model, "the model");
    require_argument(context, request->calibration, "the calibration");
    handle_borrow(&result->handle, &request->model->handle);
    const Model *model = request->model->model;
    const graphcc_calibration *calibration = request->calibration;
    context->place = model->path;
    Work work = {context, calibration,
                 .samples = samples_new(context, model, request->options, calibration->samples,
                                        calibration->input_count)};
    work.quantizer = quantizer_new(context, model, sample_options(&work.samples));
    if (!work.quantizer->layers.count)
        fail(context,
             "there is nothing to quantize: no node multiplies by constant float32 weights");
    list_results(&work);
    plan_rounding(work.quantizer, !calibration->keeps_float_outputs);
    keep_named_layers(&work);
    calibrate(&work);
    StringList alone = {0};
    const Model *probe = probing_model(work.quantizer, &alone);
    const double *own = measure(&work, probe, alone, "measuring each layer");
    keep_worst_layers(&work, own);
    plan_rounding(work.quantizer, !calibration->keeps_float_outputs);
    result->model = quantized_model(work.quantizer);
    describe_losses(result, &work, own,
                    measure(&work, result->model, work.names, "measuring the model"));
}

graphcc_status graphcc_quantize(const graphcc_model *model, const graphcc_options *options,
                                const graphcc_calibration *calibration, graphcc_model **quantized,
                                graphcc_error *error) {
    return handle_new(sizeof **quantized, quantize, &(Request){model, options, calibration},
                      quantized, error);
}

const graphcc_loss *graphcc_model_loss(const graphcc_model *model, int position) {
    bool exists = model && position >= 0 && position < model->losses.count;
    return exists ? &model->losses.items[position] : NULL;
}
