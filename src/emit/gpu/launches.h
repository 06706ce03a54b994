// What the steps do on a GPU: launch entries, and move tensors to and from the host's steps.
#ifndef GRAPHCC_EMIT_GPU_LAUNCHES_H
#define GRAPHCC_EMIT_GPU_LAUNCHES_H

#include "emit/gpu/entries.h"

typedef struct Gpu {
    DeviceCode code;
    int most_parameters;
    double launches, rounds; // in a run, at most; of the loops that are open
    LIST(double) outer_rounds;
    bool has_results;  // some entry has them
    bool is_behind;    // the host may not have fetched the latest
    bool waits;        // it waits for the device between steps
    TensorList staged; // the current host step's tensors, in order of place
    int64_t host_bytes;
} Gpu;

Gpu gpu_new(const Schedule *schedule);

void write_launches(Gpu *gpu, Writer *writer, const Step *step);

// Makes the sizes in `value` known to the host.
void fetch_value(Gpu *gpu, Writer *writer, Expr value);
// In a loop on the host: at the top of its body, where this brings what the condition reads; and
// after it.
void begin_round(Gpu *gpu, Writer *writer, const Step *loop);
void end_rounds(Gpu *gpu);

// Around any other step on the host. In between, its tensors are in the host's workspace.
void begin_host_step(Gpu *gpu, Writer *writer, const Node *node);
void end_host_step(Gpu *gpu, Writer *writer, const Node *node);
int64_t host_offset(const Gpu *gpu, const Tensor *tensor);

#endif
