// Nests as vectors along the axis that their output has contiguous.
#ifndef GRAPHCC_ANALYSIS_WINDOWS_H
#define GRAPHCC_ANALYSIS_WINDOWS_H

#include "ir/axes.h"

// A float input that moves by one or two elements along `axis`, maybe times weights that stay.
typedef struct {
    int axis;
    int64_t stride;
    Expr input, weights;
} Sliding;
bool match_sliding(const Nest *nest, Sliding *sliding);

// If the guard tests that axis, leaves the nest its interior, where no such test can fail, and
// gives the parts before and after it.
bool split_borders(Nest *nest, Nest borders[2]);

// If a map reads at a position that turns along that axis, as in a reflection or a roll, gives the
// parts before and after the turn.
bool split_at_turn(const Nest *nest, Nest sides[2]);

#endif
