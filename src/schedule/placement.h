// Packing blocks with known lifetimes into one buffer.
#ifndef GRAPHCC_SCHEDULE_PLACEMENT_H
#define GRAPHCC_SCHEDULE_PLACEMENT_H

#include "base/list.h"

typedef struct {
    int64_t bytes;
    int first, last; // the steps during which it is in use, inclusive
    int number;      // breaks ties
    int64_t offset;  // the result
} Lifetime;
typedef LIST(Lifetime *) LifetimeList;

// Gives each block an aligned offset, so that no two overlap in both place and time. Returns the
// bytes that they span.
int64_t place_lifetimes(Context *context, LifetimeList blocks);

// The one of the first `steps` steps during which the most bytes are in use.
int find_peak_step(Context *context, LifetimeList blocks, int steps);

#endif
