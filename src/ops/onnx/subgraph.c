// Building a subgraph as the body of a loop.
#include "ops/onnx/subgraph.h"

#include "ir/print.h"
#include "ops/onnx/common.h"

Tensor *plain_tensor(const Call *call, Value value) {
    if (value.kind != VALUE_TENSOR)
        fail(call->context, "a sequence or an optional cannot depend on a run-time decision");
    return value.tensor;
}

ValueList run_subgraph(const Call *call, const char *name, ValueList arguments, int count) {
    ValueList results = call_subgraph(call, call_graph(call, name), arguments);
    if (results.count != count)
        fail(call->context, "%s has %d outputs, but needs %d", name, results.count, count);
    return results;
}

Tensor *exported_tensor(const Call *call, const Loop *loop, Value value) {
    Tensor *tensor = plain_tensor(call, value);
    if (!loop_can_export(loop, tensor->shape))
        fail(call->context, "a result's shape is decided inside the subgraph: %s",
             describe_shape(tensor, "it"));
    return tensor;
}

void update_state(const Call *call, Loop *loop, Tensor *state, Value value) {
    Tensor *next = exported_tensor(call, loop, value);
    if (next->dtype != state->dtype || !shapes_match(call->graph, state->shape, next->shape))
        fail(call->context, "a run-time decision cannot choose between %s and %s", type_text(state),
             type_text(next));
    loop_update(call->graph, loop, state, next);
}
