// The values that a Loop carries, which may change their sizes or be sequences. How much room one
// needs shows only once the body is built, so the loop is built again until every value fits.
#ifndef GRAPHCC_OPS_ONNX_CARRIED_H
#define GRAPHCC_OPS_ONNX_CARRIED_H

#include "ops/onnx/packed.h"

typedef struct Carried Carried;

// `name` is the one by which --dim bounds its growth.
Carried *carried_new(const Call *call, Value initial, const char *name);

// The steps of one attempt, in order. The first comes before loop_begin, and the last after
// loop_end.
void carried_prepare(const Call *call, Carried *carried);
// The value as the body sees it.
Value carried_enter(const Call *call, Loop *loop, Carried *carried);
// Returns false if `next` does not fit. The attempt is then void, and the next one has more room.
bool carried_update(const Call *call, Loop *loop, Carried *carried, Value next, bool may_change);
Value carried_leave(const Call *call, Carried *carried);

#endif
