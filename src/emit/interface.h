// The generated API, which model.h declares and model.c repeats, so that it builds alone.
#ifndef GRAPHCC_EMIT_INTERFACE_H
#define GRAPHCC_EMIT_INTERFACE_H

#include "emit/emit.h"
#include "emit/names.h"

typedef struct {
    const Schedule *schedule;
    Names names;
    WeightsMode weights;
    Platform platform;
} Interface;

Interface interface_new(const Schedule *schedule, const EmitOptions *options);

// Appends `pattern` with each $ replaced by the prefix, and each @ by the macro prefix.
void append_prefixed(Text *text, const Interface *interface, const char *pattern);

// What a pointer to the tensor points to, as an argument of $_run.
const char *memory_type(const Interface *interface, const Tensor *tensor);

void append_declarations(Text *text, const Interface *interface);
// Of $_run, or with `on_host` of a GPU's $_run_host.
void append_run_signature(Text *text, const Interface *interface, bool on_host);
void append_init_signature(Text *text, const Interface *interface);

#endif
