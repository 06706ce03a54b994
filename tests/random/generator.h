// Seeded random JSON graphs.
#ifndef GRAPHCC_TESTS_RANDOM_GENERATOR_H
#define GRAPHCC_TESTS_RANDOM_GENERATOR_H

#include "ops/build.h"

// Every eighth seed gives a larger network. The graph may use the run-time sizes that
// random_graph_options gives bounds for.
const char *random_graph(Context *context, uint64_t seed);
// Those of several seeds, side by side in one model.
const char *random_graphs(Context *context, uint64_t first_seed, int count);
BuildOptions random_graph_options(Context *context, const char *json);

#endif
