// A float expression as a sum of integers with constant factors.
#ifndef GRAPHCC_ANALYSIS_LINEAR_H
#define GRAPHCC_ANALYSIS_LINEAR_H

#include "ir/interval.h"

enum { MAX_LINEAR_TERMS = 8 };

// The factors and the offset are static, in float64, and may differ by channel or by place.
typedef struct {
    int count;
    struct {
        Expr integer, factor; // the first is int32
    } terms[MAX_LINEAR_TERMS];
    Expr offset;
} Linear;

// `total` bounds the accumulator. A product of two centred levels counts as one integer.
bool match_linear(Expr real, Interval total, Linear *linear);
void scale_linear(Linear *linear, Expr factor);

#endif
