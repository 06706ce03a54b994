// Making a graph that shows a fault smaller.
#ifndef GRAPHCC_TESTS_RANDOM_SHRINK_H
#define GRAPHCC_TESTS_RANDOM_SHRINK_H

#include "base/context.h"

typedef bool ShowsFault(const char *json, void *data);

// The graph with as few nodes and as small inputs as still show the fault. `shows` is also asked
// about graphs that are not valid.
const char *shrink_graph(Context *context, const char *json, ShowsFault *shows, void *data);

#endif
