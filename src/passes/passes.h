// The passes. Each rewrites the graph in place and keeps its results; pipeline.c orders them.
#ifndef GRAPHCC_PASSES_PASSES_H
#define GRAPHCC_PASSES_PASSES_H

#include "passes/pipeline.h"

// Drops nodes whose results are not needed or are already known.
void remove_dead_nodes(Graph *graph);
void settle_sizes_first(Graph *graph);
// Keeps one of each set of nodes that compute the same thing.
void merge_common_nodes(Graph *graph);

// Substitutes views into their readers, and maps into the one map that reads them.
void fuse_maps(Graph *graph);
// Also makes a map the finish of the reduction that it reads, or part of the one that reads it.
void fuse_reductions(Graph *graph);
// Substitutes static maps into each other, so that a weight is transformed in one go.
void fuse_static_maps(Graph *graph);

// Computes only the part of each tensor that is read.
void trim_tensors(Graph *graph);
// Turns a product of one-hot rows and a constant table into a lookup.
void convert_to_lookups(Graph *graph);

// Splits maps that choose by position, as a concatenation does, into a map for each piece.
void split_pieces(Graph *graph);
// Appends the pieces of one node to `nodes`.
void append_pieces(Context *context, Node *node, NodeList *nodes);
// Removes copies by keeping the original where the copy would go.
void relocate_copies(Graph *graph);
// The same once layouts are chosen, for the copies that then turn out to keep the order.
void relocate_plain_copies(Graph *graph);

// Merges chains of constant scales and biases, and folds the scale into a product's weights.
void fuse_affine(Graph *graph);
// Moves a run-time scale from a product's input to its weights.
void move_gates(Graph *graph);
// Turns taps into columns, in convolutions that have too few of those to fill a vector.
void spread_taps(Graph *graph);
// Permutes the axes of internal tensors, so that kernels find their vectors contiguous.
void choose_layouts(Graph *graph);
// Adds up a long sum of floats block by block.
void split_long_sums(Graph *graph);
// Arranges reductions for the tuned kernels, and adds the nests that pack their operands.
void pack_operands(Graph *graph, const PassOptions *options);
// Moves the nests that are the same in every iteration out of their loop.
void hoist_invariants(Graph *graph);
// Evaluates the static tensors that run-time nodes read.
void fold_constants(Graph *graph);
// These run neighbouring nests tile by tile, so that what passes between them stays in cache.
void group_rows(Graph *graph);
void group_bands(Graph *graph, const PassOptions *options);
// The same nodes in an order that tends to keep fewer bytes live.
NodeList order_for_memory(const Graph *graph, NodeList nodes);
// Moves large products with constant weights to Winograd's inner product.
void pair_products(Graph *graph, const PassOptions *options);

// Describes each node as kernels, and gives each tensor a place.
Schedule *make_schedule(const Graph *graph, const PassOptions *options);
void plan_buffers(Schedule *schedule);
// Whether the nest reads each element of `input` only to compute the cell that would replace it.
bool can_overwrite(const Nest *nest, const Tensor *input);
// Extends the planned workspace by room for the output of each state pair.
void plan_next_states(Schedule *schedule);

#endif
