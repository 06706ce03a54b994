// From a schedule to C.
#ifndef GRAPHCC_EMIT_EMIT_H
#define GRAPHCC_EMIT_EMIT_H

#include "base/text.h"
#include "schedule/schedule.h"

typedef enum { WEIGHTS_AUTOMATIC, WEIGHTS_SOURCE, WEIGHTS_INCLUDE, WEIGHTS_EXTERN } WeightsMode;

typedef enum { PLATFORM_CPU, PLATFORM_CUDA, PLATFORM_OPENCL } Platform;

// Takes output piece by piece, so that weights are never held twice. It may fail().
typedef struct {
    void (*write)(void *target, const void *data, size_t bytes);
    void *target;
} Sink;

typedef struct {
    const char *name; // the prefix of public symbols; made into an identifier if it is not one
    WeightsMode weights;
    Platform platform; // either of the last two for a GPU's schedule
} EmitOptions;

// Settles WEIGHTS_AUTOMATIC by the size of the weights.
WeightsMode emit_weights_mode(const Schedule *schedule, WeightsMode requested);

// model.c, model.h, and model.c.weights, which only WEIGHTS_INCLUDE and WEIGHTS_EXTERN need.
void emit_source(const Schedule *schedule, const EmitOptions *options, Sink sink);
void emit_header(const Schedule *schedule, const EmitOptions *options, Sink sink);
void emit_weights(const Schedule *schedule, Sink sink);

// The same kernels and steps for an engine to load, behind one function named HOSTED_ENTRY.
// `buffers` has the inputs, the outputs, then schedule->weights. `sizes` has a value for each of
// the graph's symbols. `mark`, unless it is NULL, is called after each step. Returns a Status.
#define HOSTED_ENTRY "graphcc_hosted_run"
typedef int HostedEntry(void *const *buffers, void *workspace, size_t *sizes,
                        void (*mark)(void *observer, int step), void *observer);
void emit_hosted(const Schedule *schedule, Text *source);
// For a GPU it exports HOSTED_DEVICE: see runtime/gpu/hosted.h. That for OpenCL includes no header,
// and leaves the user's C and the procedures to the engine, which declares them as `dialect` says.
#define HOSTED_DEVICE "graphcc_hosted_device"
struct Dialect;
void emit_hosted_gpu(const Schedule *schedule, Platform platform, const struct Dialect *dialect,
                     Text *source);

#endif
