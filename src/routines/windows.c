// The routines of runtime/windows, which have nothing to decide.
#include "routines/operands.h"

#define WINDOW(method, how) \
#method, .combine = (how), .pace = 0.625, .methods = {&(const Method){.name = #method } }

const Routine routine_depthwise = {WINDOW(depthwise, COMBINE_SUM), .pack = pack_panels};
const Routine routine_pool_sum = {WINDOW(pool_sum, COMBINE_SUM)};
const Routine routine_pool_max = {WINDOW(pool_max, COMBINE_MAX)};
const Routine routine_pool_min = {WINDOW(pool_min, COMBINE_MIN)};
const Routine routine_stencil = {WINDOW(stencil, COMBINE_SUM), .pack = pack_panels,
                                 .is_special = true};
const Routine routine_transpose = {WINDOW(transpose, COMBINE_MAX), .is_special = true};
const Routine routine_grouped = {WINDOW(grouped, COMBINE_SUM), .pack = pack_panels,
                                 .has_groups = true, .is_special = true};
