// The kernels that the host launches. Each calls the functions of its steps.
#ifndef GRAPHCC_EMIT_GPU_ENTRIES_H
#define GRAPHCC_EMIT_GPU_ENTRIES_H

#include "emit/gpu/kernels.h"

// The memories of runtime/gpu/driver.h that come after the inputs and the outputs.
enum { MEMORY_WORKSPACE, MEMORY_WEIGHTS, MEMORY_CONTROL, OTHER_MEMORIES };

typedef struct {
    int memory;
    int64_t offset;
} Place;
Place find_place(const Schedule *schedule, const Tensor *tensor);

// The device's side of a model.
typedef struct {
    const Schedule *schedule;
    Functions functions, entries;
    bool needs_wide_indices;
    bool may_stop; // an entry so far can find a bad size, so the later ones test for that
} DeviceCode;

// An entry, and what to launch it with.
typedef struct {
    int number;
    Size blocks;
    LIST(int) memories;
    ExprList numbers; // offsets, and sizes that the host knows
    bool has_results; // it sets a status or a size, which the host must fetch
} Launch;

Launch define_entry(DeviceCode *code, const Step *step);
// Whether the step may find a bad size on the device.
bool may_stop(const Step *step);

// All of it, in the kernel language.
const char *device_source(const DeviceCode *code);

#endif
