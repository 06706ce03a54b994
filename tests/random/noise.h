// Imitating other roundings, to tell a result that depends on them from a wrong one.
#ifndef GRAPHCC_TESTS_RANDOM_NOISE_H
#define GRAPHCC_TESTS_RANDOM_NOISE_H

#include "ir/graph.h"

// Gives each float operation of a freshly built graph a relative error of up to `amount`, which
// varies with the position and with `phase`. Copies, comparisons and choices stay exact.
// In a sum of over `most_points` points just the total is disturbed, which is quick, but does not
// show what cancellation loses.
void add_rounding_noise(Graph *graph, double amount, double phase, int64_t most_points);

#endif
