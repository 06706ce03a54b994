// What If, Loop and Scan share.
#ifndef GRAPHCC_OPS_ONNX_SUBGRAPH_H
#define GRAPHCC_OPS_ONNX_SUBGRAPH_H

#include "ir/loop.h"
#include "ops/call.h"

// Fails for a sequence or an empty optional.
Tensor *plain_tensor(const Call *call, Value value);
// Builds the subgraph in the named attribute, which must have `count` outputs.
ValueList run_subgraph(const Call *call, const char *name, ValueList arguments, int count);
// Fails unless the value's shape has a meaning outside the loop.
Tensor *exported_tensor(const Call *call, const Loop *loop, Value value);
// Fails unless the value has the state's type and shape.
void update_state(const Call *call, Loop *loop, Tensor *state, Value value);

#endif
