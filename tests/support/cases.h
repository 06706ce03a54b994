// The files of cases in tests/cases.
#ifndef GRAPHCC_TESTS_SUPPORT_CASES_H
#define GRAPHCC_TESTS_SUPPORT_CASES_H

#include <jansson.h>

#include "tests/support/graphs.h"

// A list that is not empty, which lives as long as the context.
json_t *load_cases(Context *context, const char *path);

// A tensor written as {dtype, shape, data}; and each member of an object of them.
Array case_array(Context *context, const json_t *tensor);
ArrayList case_arrays(Context *context, json_t *tensors);

typedef enum { RUNNER_EVALUATOR, RUNNER_TCC, RUNNER_CC, RUNNER_UNOPTIMIZED, RUNNER_GPU } Runner;
// Compiles a freshly built graph with fixed sizes, if need be, and runs it.
ArrayList run_with(Graph *graph, Runner runner, ArrayList inputs);

// Each float must be within 1e-5 + 1e-4 * |expected|, and all else equal.
void expect_case_values(const char *name, ArrayList actual, ArrayList expected);

#endif
