// What If, Loop and Scan share.
#ifndef GRAPHCC_OPS_ONNX_SUBGRAPH_H
#define GRAPHCC_OPS_ONNX_SUBGRAPH_H

#include "ir/loop.h"
#include "ops/call.h"

// Fails for a sequence or an empty optional.
Tensor *plain_tensor(const Call *call, Value value);
// Builds the subgraph in the named attribute, which must have `count` outputs.
ValueList run_subgraph(const Call *call, const char *name, ValueList arguments, int count);
// The only element, if it is known at compile time, or in terms of run-time sizes; else NULL.
Expr folded_element(Tensor *tensor, const char *role);
Expr truth_of(Tensor *condition);
// Fails unless it is known at compile time.
bool known_truth(const Call *call, Tensor *condition);

// Returns NULL, or else the message of its failure, with the graph as it was.
const char *try_building(const Call *call, void (*build)(void *), void *argument);

// A result of a loop's body, on its way out.
typedef struct {
    Tensor *padded;          // to the bound of each size that the body itself decides
    Tensor *sizes[MAX_RANK]; // the states that hold those sizes; NULL for the others
} Export;
// The last result, which is zeros if the body never runs.
Export *export_last(const Call *call, Loop *loop, Tensor *result);
// All the results. A run in which their shapes differ ends with STATUS_SIZE.
Export *export_stacked(const Call *call, Loop *loop, Tensor *result);
// The tensor, once the loop has ended.
Tensor *export_finish(const Call *call, const Export *export);

#endif
