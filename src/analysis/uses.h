// Which nodes read and write each tensor.
#ifndef GRAPHCC_ANALYSIS_USES_H
#define GRAPHCC_ANALYSIS_USES_H

#include "ir/graph.h"

// A zeroed table with an entry for each tensor id, which lasts until the end of the pass. It costs
// only what is used of it, since a pass also runs on the body of each loop.
#define BY_TENSOR(graph, Type) \
    ((Type *)scratch_allocate((graph)->context, (size_t)(graph)->pool->tensor_count, sizeof(Type)))

typedef struct {
    NodeList readers, writers; // in the graph's order
    bool is_pinned;            // something needs the tensor as it is, rather than through loads
} Uses;

// Indexed by tensor id.
Uses *find_uses(const Graph *graph);

// The distinct loads of one tensor in a nest.
ExprList loads_of(const Nest *nest, const Tensor *tensor);

// Empties the list of nodes, for a pass to fill again, and returns what it had.
NodeList take_nodes(Graph *graph);
// Closes the gaps left by nodes that were set to NULL.
void compact_nodes(NodeList *nodes);

// Whether the nodes after it may rely on it for their sizes, so that none may move before it.
static inline bool node_guards_sizes(const Node *node) {
    return node->kind == NODE_MEASURE ||
           (node->kind == NODE_CHECK && node->check.status == STATUS_SIZE);
}

#endif
