// Builders whose positions come from data.
#ifndef GRAPHCC_OPS_SHARED_INDEXING_H
#define GRAPHCC_OPS_SHARED_INDEXING_H

#include "ir/graph.h"

typedef enum {
    INDEXING_CLAMP,   // every index is clamped into range
    INDEXING_LENIENT, // a negative one first has the size added
    INDEXING_STRICT,  // the same, but one outside [-size, size) ends the run with STATUS_INDEX
} Indexing;

// The position on an axis that `index`, an integer in terms of shape_variables(shape), stands for.
// Adds the checks that it needs.
Index resolve_index(Graph *graph, Shape shape, Expr index, Size size, Indexing indexing);

// Combines `updates`, which must have `shape`, into a copy of x. `position` is in terms of
// shape_variables(shape).
Tensor *build_scatter_at(Graph *graph, Tensor *x, Shape shape, Tuple position, Tensor *updates,
                         Combine combine);

// The shape is x.shape[:axis] + indices.shape + x.shape[axis + 1:].
Tensor *build_gather(Graph *graph, Tensor *x, Tensor *indices, int axis, Indexing indexing);
// Its inverse: combines `updates`, which has that shape, into a copy of x.
Tensor *build_scatter(Graph *graph, Tensor *x, Tensor *indices, Tensor *updates, int axis,
                      Combine combine, Indexing indexing);

// y[i, j] = x[i, indices[i, j]] for axis 1. The result, and `updates`, have the shape of `indices`.
Tensor *build_gather_elements(Graph *graph, Tensor *x, Tensor *indices, int axis,
                              Indexing indexing);
Tensor *build_scatter_elements(Graph *graph, Tensor *x, Tensor *indices, Tensor *updates, int axis,
                               Combine combine, Indexing indexing);

#endif
