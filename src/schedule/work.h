// How much work a step is.
#ifndef GRAPHCC_SCHEDULE_WORK_H
#define GRAPHCC_SCHEDULE_WORK_H

#include "schedule/schedule.h"

// `values` has one for each of `symbols`. Any other run-time size counts as its largest.
Cost step_cost(Context *context, const Step *step, ExprList symbols, const int64_t *values);

#endif
