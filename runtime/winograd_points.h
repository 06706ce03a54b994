// What the routines of winograd.h and paired.h must agree on with the compiler.
#ifndef GRAPHCC_RUNTIME_WINOGRAD_POINTS_H
#define GRAPHCC_RUNTIME_WINOGRAD_POINTS_H

// F(4x4) interpolates at 0, at plus and minus these two, and at infinity. They round better than
// the usual 1 and 2, and their powers are still exact. F(2x2) uses 0, 1, -1 and infinity.
#define GK_NEAR_POINT 0.6875f
#define GK_FAR_POINT 1.5f

// The most columns whose products are in scratch at once.
enum { GK_WINOGRAD_COLUMNS = 64 };

// The paired product: the height of a tile, the floats that come before its terms in scratch, and
// the fewest rows of a product.
enum { GK_PAIRED_ROWS = 5, GK_PAIRED_HEAD = 32, GK_LEAST_PAIRED_ROWS = 16 };

#endif
