// The passes in order: from a freshly built graph to a schedule.
#ifndef GRAPHCC_PASSES_PIPELINE_H
#define GRAPHCC_PASSES_PIPELINE_H

#include "base/text.h"
#include "schedule/schedule.h"

// All zeros gives the defaults.
typedef struct PassOptions {
    bool unoptimized;         // -O0
    bool is_for_size;         // -Os
    const struct Target *cpu; // NULL means "any", or "micro" with -Os
    bool is_for_gpu;
    bool has_workspace_limit;
    int64_t max_workspace;
    bool makes_no_copies; // of run-time operands, even if that leaves a product to plain loops
    bool no_winograd;
    bool runs_once;    // skip weight transforms that only pay when a model is run repeatedly
    bool verify;       // run the verifier after every pass
    int threads;       // 0 means 1
    DType weight_type; // a format that the float32 weights narrow to
    // --dump: append the IR to `dump` after the pass with this name, or after each for "all".
    const char *dump_after;
    Text *dump;
} PassOptions;

// The name of each pass for CPUs or for GPUs in turn, then NULL. The first, "build", changes
// nothing.
const char *pass_name(bool is_gpu, int position);

// Runs the passes up to and including `last`, rewriting the graph in place.
void run_passes(Graph *graph, const PassOptions *options, const char *last);

// Runs them all. Fails if the workspace cannot be brought within its limit.
Schedule *compile_graph(Graph *graph, const PassOptions *options);

#endif
