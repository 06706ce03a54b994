// Asking the compiler for the least workspace, as a user does: from its refusal.
#ifndef GRAPHCC_TESTS_SUPPORT_LIMIT_H
#define GRAPHCC_TESTS_SUPPORT_LIMIT_H

#include "passes/pipeline.h"

// Compiles within a limit that must be refused, and returns the figure in the message, which stays
// in the graph's context.
int64_t least_workspace(Graph *graph, PassOptions options, int64_t limit);

#endif
