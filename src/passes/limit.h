// --max-workspace: trading time for memory until the workspace fits.
#ifndef GRAPHCC_PASSES_LIMIT_H
#define GRAPHCC_PASSES_LIMIT_H

#include "passes/pipeline.h"

// Reorders and splits a finished graph until its workspace is within the limit, if there is one.
// Where that is impossible, it leaves the graph that has the least.
void fit_workspace(Graph *graph, const PassOptions *options);

// A copy whose nodes the passes can change without harm to the original's. Tensors are shared.
Graph *copy_graph_nodes(const Graph *graph);

// Fails, naming the schedule's workspace as the least and the tensors that set it.
_Noreturn void refuse_limit(const Schedule *least, int64_t limit);

#endif
