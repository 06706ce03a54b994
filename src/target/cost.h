// The cost model: rough times in cycles on the pool's target, only good for comparing.
#ifndef GRAPHCC_TARGET_COST_H
#define GRAPHCC_TARGET_COST_H

#include "routines/routine.h"

enum {
    CALL_CYCLES = 100, // for one member of a group in one tile
    CACHE_BYTES_PER_CYCLE = 16,
    MEMORY_BYTES_PER_CYCLE = 5,
};

// For each point of a flattened nest, when `axis` runs as vectors, or as scalars for -1.
double vector_cycles(const Nest *nest, int axis);
// The same under the tcc engine, where each operation on a strip is a call.
double strip_cycles(const Nest *nest, int axis);
// For a whole nest, on a routine whose vectors run along `columns`; or as plain loops, for NULL.
double routine_cycles(const Nest *nest, const Routine *routine, Axes columns);
// For each point of a tile of so many rows; likewise.
double point_cycles(const Pool *pool, const Routine *routine, double rows);
// For a 3x3 convolution by patches of `side` outputs each way, where 1 is the direct one.
double patch_cycles(const Pool *pool, const gk_shape *shape, int side);

#endif
