// Building graphs from JSON, running them, and comparing the results.
#ifndef GRAPHCC_TESTS_SUPPORT_GRAPHS_H
#define GRAPHCC_TESTS_SUPPORT_GRAPHS_H

#include "jit/engine.h"
#include "ops/build.h"
#include "passes/pipeline.h"
#include "tests/support/harness.h"

// The JSON may use ' for ". `options` may be NULL.
Graph *graph_from_json(Context *context, const char *json, const BuildOptions *options);

typedef LIST(Array) ArrayList;

// In these, `sizes` has a value for each of the graph's symbols, and may be NULL if it has none.

// Floats in [-1, 1), and small integers that are not negative.
ArrayList random_inputs(const Graph *graph, const int64_t *sizes, uint64_t seed);
// These fail the test unless the run's status is STATUS_OK. A schedule for a GPU runs on
// gpu_platform.
Platform gpu_platform(void);
ArrayList run_evaluator(const Graph *graph, const int64_t *sizes, ArrayList inputs);
ArrayList run_engine(const Schedule *schedule, Engine engine, const int64_t *sizes,
                     ArrayList inputs);
ArrayList run_entry(const Schedule *schedule, HostedEntry *entry, const int64_t *sizes,
                    ArrayList inputs);

// Types and shapes must be equal, and so must integers. Floats may differ by `tolerance` times the
// largest finite expected magnitude; NaN equals NaN.
void expect_close(ArrayList actual, ArrayList expected, double tolerance);

// Evaluates a freshly built graph on random inputs, compiles it with the verifier on, and expects
// the engine to agree within 1e-5. `options` may be NULL.
const Schedule *expect_compiles_right(Graph *graph, const PassOptions *options, Engine engine,
                                      const int64_t *sizes);
const Schedule *expect_compiles_within(Graph *graph, const PassOptions *options, Engine engine,
                                       const int64_t *sizes, double tolerance);

// Without it the cc engine runs on one thread, so a test of threads would pass unseen.
bool clang_has_openmp(void);

// A compiler flag that gives a machine with AVX-512 the code of one with AVX2.
#ifdef __x86_64__
#define EIGHT_LANES " -mno-avx512f"
#else
#define EIGHT_LANES " -DGK_LANES=8"
#endif

#endif
