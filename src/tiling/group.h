// Building a group, for rows and for chains alike.
#ifndef GRAPHCC_TILING_GROUP_H
#define GRAPHCC_TILING_GROUP_H

#include "analysis/uses.h"
#include "base/map.h"
#include "routines/routine.h"

enum { MAX_MEMBERS = 16 }; // of a group that is made for speed

// Whether a node could be a member at all.
bool can_be_tiled(const Node *node, const Uses *uses);

typedef struct {
    Pool *pool;
    Node *node;
    Tuple place; // of the tile, along each of the counts
    Map held;    // by the whole tensor
} GroupBuilder;

// The tiles go in row-major order of `counts`.
GroupBuilder group_begin(Pool *pool, Shape counts);
// A new tensor that is named after the one that it holds a part of.
Tensor *group_part(const Tensor *whole, const char *role, DType dtype, Shape shape);
// From now on, a temporary of that shape stands for the cells of `whole` from `origin` on,
// where NULL is 0.
Tensor *group_hold(GroupBuilder *builder, const Tensor *whole, Shape shape, Tuple origin);
// Makes a nest load and store the temporaries.
void group_localize(const GroupBuilder *builder, Nest *nest);
// Adds a nest that does some of the work of `source`. `tuning` may be NULL.
void group_add(GroupBuilder *builder, const Nest *nest, const Node *source, const Tuning *tuning);

#endif
