// Chooses which sections of the nodes become chains, and how each is cut, for a budget of bytes.
#ifndef GRAPHCC_TILING_SEARCH_H
#define GRAPHCC_TILING_SEARCH_H

#include "analysis/survey.h"

typedef struct Splitter Splitter;

Splitter *splitter_new(const Survey *survey);

// The nodes with the chains that cost the least time, among those that never have more than
// `*budget` bytes live. A budget that is too small counts as the least that any chains need.
// Sets `*budget` to the most that the result has live.
NodeList split_within(Splitter *splitter, int64_t *budget);

#endif
