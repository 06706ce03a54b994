// Making a group whose members all take the same rows, as in softmax and attention.
#ifndef GRAPHCC_PASSES_TILING_H
#define GRAPHCC_PASSES_TILING_H

#include "passes/uses.h"

enum { MAX_MEMBERS = 16, MAX_TILED_AXES = 8 };

// The part of one axis that a member computes in one tile.
typedef struct {
    int axis, coordinate; // of the nest, and the output's axis that it indexes
    Index begin;
    Size extent;
    int64_t span; // the temporary's size
} Slice;

typedef struct {
    Node *node;
    int count;
    Slice slices[MAX_TILED_AXES];
} Member;

typedef struct {
    Size tile, tile_count;
    int count;
    Member members[MAX_MEMBERS];
} Tiling;

// Whether a node could be a member at all.
bool can_be_tiled(const Node *node, const Uses *uses);

// Starts a slice along the axis whose variable `index` is. False unless that axis indexes a whole
// axis of the output, and is not a tuned routine's columns.
bool find_slice(const Node *node, Index index, Slice *slice);

// Gives the tiling its symbol, and cuts each of the member's slices into blocks of its `span`.
// False if one tile would hold everything.
bool cut_into_tiles(Tiling *tiling, Member *member);

// Outputs that only members read become temporaries. NULL if a routine could not run its slice.
Node *make_group(const Tiling *tiling, const Uses *uses);

#endif
