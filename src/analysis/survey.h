// What the search for chains needs to know of a list of nodes, as plain numbers, so that it can
// weigh thousands of ways to cut them without making an expression.
#ifndef GRAPHCC_ANALYSIS_SURVEY_H
#define GRAPHCC_ANALYSIS_SURVEY_H

#include "ir/graph.h"

enum { NO_AXIS = -1 };

// How one coordinate of a load or a store follows one of the nest's axes:
//     coordinate = (factor * variable + rest) / divisor, with the rest in [low, high]
// A map that stores at a fixed coordinate, as the edge of a padding does, has NO_AXIS there.
typedef struct {
    int axis, coordinate;
    int64_t factor, divisor, low, high;
    bool is_block; // of a store: other axes fill the `factor` cells that go with each value
} Link;

typedef struct {
    Tensor *tensor;
    LIST(Link) links;
} Access;

// A node in its place. Bytes are those of the workspace when every tensor is whole.
typedef struct {
    Node *node;
    int64_t live_bytes;    // of the tensors from earlier nodes that this or a later one uses
    int64_t new_bytes;     // of the tensors that it is the first to write, unless it runs in place
    int64_t scratch_bytes; // that it needs just while it runs
    int64_t direct_scratch_bytes; // the same without its transform
    bool can_join;                // a chain; the other fields are set only if so
    Access store;
    LIST(Access) loads; // of tensors that the nodes write
    Axes contiguous;    // the axes along which it stores or loads neighbouring elements
} Site;

typedef struct {
    int first, last; // the positions of its first writer, or -1, and of its last use
    Axes divisible;  // the coordinates that have a link in every writer's store
} Life;

typedef struct {
    Pool *pool;
    LIST(Site) sites;
    Life *lives; // by tensor id
} Survey;

Survey *survey_nodes(const Graph *graph, NodeList nodes, int threads);

// The same nodes in an order that tends to keep fewer bytes live.
NodeList order_for_memory(const Graph *graph, NodeList nodes);

// The room that so many bytes, and a whole tensor, take in the workspace.
int64_t block_bytes(int64_t bytes);
int64_t workspace_bytes_of(const Tensor *tensor);

// The link of a store that sets a coordinate, or NULL.
const Link *link_to(const Access *store, int coordinate);

#endif
