// Runs models on the samples that graphcc_quantize is given.
#ifndef GRAPHCC_API_SAMPLER_H
#define GRAPHCC_API_SAMPLER_H

#include "api/objects.h"

typedef struct {
    Context *context;
    const graphcc_options *options;
    LIST(ModelConstant) inputs; // the type of one run's data, and all of it
    int runs;
} Samples;

// Fails unless they suit the model. `options` may be NULL.
Samples samples_new(Context *context, const Model *model, const graphcc_options *options,
                    const graphcc_tensor *tensors, int count);
// The options, with the first run's data as examples.
BuildOptions sample_options(const Samples *samples);

// A model, compiled to give some of its tensors.
typedef struct {
    const Samples *samples;
    graphcc_model *model;
    graphcc_options *options;
    graphcc_program *program;
    graphcc_context *context;
    graphcc_tensor *inputs, *outputs;
} Sampler;

// It is freed with the samples' context, or before that by sampler_free.
Sampler *sampler_new(const Samples *samples, const Model *model, StringList names);
// The named tensors, which last until the next call.
const graphcc_tensor *sampler_run(Sampler *sampler, int run);
void sampler_free(void *self);

#endif
