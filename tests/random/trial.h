// One comparison of a compiled graph with the evaluator's run of it as it was built.
#ifndef GRAPHCC_TESTS_RANDOM_TRIAL_H
#define GRAPHCC_TESTS_RANDOM_TRIAL_H

#include "base/context.h"

typedef enum { METHOD_PASSES, METHOD_TCC, METHOD_CC, METHOD_LIMITED, METHOD_GPU } Method;

typedef struct {
    const char *json;
    uint64_t seed; // of the run-time sizes, the inputs and the options
    Method method; // the evaluator after each pass, an engine, or libtcc within a limit
} Trial;

typedef enum {
    VERDICT_FAULT, // a wrong result, a crash, a hang or an internal error
    VERDICT_AGREES,
    VERDICT_ROUNDS,  // it differs only where rounding errors move the evaluator's result as far
    VERDICT_REFUSED, // the graph does not build, or does not take these inputs
    VERDICT_COUNT,
} Verdict;

// Runs it in a process of its own. Unless it is quiet, a fault is described on standard error.
Verdict run_trial(Trial trial, bool is_quiet);

#endif
