// How much work a step is.
#ifndef GRAPHCC_PASSES_COST_H
#define GRAPHCC_PASSES_COST_H

#include "passes/schedule.h"

typedef struct {
    double flops; // a multiply-add is two
    double bytes; // read and written
} Cost;

// `values` has one for each of `symbols`. Any other run-time size counts as its largest.
Cost step_cost(Context *context, const Step *step, ExprList symbols, const int64_t *values);

#endif
