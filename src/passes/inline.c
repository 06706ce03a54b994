// The first sweep of fuse.c alone, so that the passes before fusion see through views.
#include "passes/passes.h"

void inline_pass(Graph *graph) { substitute(graph, SWEEP_MAPS); }
