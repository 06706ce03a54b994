// Giving up the products that save multiplications by a transform, and need scratch for it.
#ifndef GRAPHCC_PASSES_DIRECT_H
#define GRAPHCC_PASSES_DIRECT_H

#include "ir/graph.h"

// Whether a node runs by one of Winograd's methods.
bool has_transform(const Node *node);
// The same node as a direct product. Its weights may be still to fold.
Node *without_transform(Node *node);

#endif
