// A sweep of fuse.c for GPUs, whose products compute their operands as they stage them.
#include "passes/passes.h"

void absorb_pass(Graph *graph) { substitute(graph, SWEEP_OPERANDS); }
