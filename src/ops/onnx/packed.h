// Sequences whose length only the run knows. Such a sequence is packed into one tensor: along a new
// first axis if its items have one shape, and otherwise along the one axis on which they may
// differ.
#ifndef GRAPHCC_OPS_ONNX_PACKED_H
#define GRAPHCC_OPS_ONNX_PACKED_H

#include "ir/loop.h"
#include "ops/call.h"

enum { STACKED = -1 }; // the axis of a sequence whose items have one shape

// How a sequence is packed. It outlives the graph that it was taken from.
typedef struct {
    int axis;
    int64_t longest; // an item's greatest size on that axis
    DType dtype;
    Shape blank; // of the packed tensor when there are no items
} Packing;

static inline bool is_sequence(Value value) {
    return value.kind == VALUE_SEQUENCE || value.kind == VALUE_PACKED;
}
static inline bool is_empty_list(Value value) {
    return value.kind == VALUE_SEQUENCE && !value.items.count;
}
Size sequence_length(const Call *call, Value sequence);

// One that suits any sequence but an empty list, also outside `loop` unless that is NULL.
Packing packing_of(const Call *call, Value sequence, const Loop *loop);
// One that suits the items of both.
Packing packing_of_both(const Call *call, Packing a, Packing b);
// A run in which the items do not fit the packing ends with STATUS_SIZE.
Value sequence_pack(const Call *call, Value sequence, Packing packing);
// The parts of x along an axis, given a vector of where each ends.
Value packed_parts(Tensor *x, int axis, Tensor *ends, int64_t longest);

// These take a packed sequence, and a position that is inside it.
Tensor *packed_item(const Call *call, Value packed, Index position);
// Takes `removed` items out at `position`, and puts `added` there unless it is NULL.
Value packed_splice(const Call *call, Value packed, Index position, int removed, Tensor *added);
// The items joined along an axis of theirs, or along a new first one for STACKED.
Tensor *packed_join(const Call *call, Value packed, int axis);
int packed_item_rank(Value packed);

// The tensors that a value consists of, and a like value that consists of others.
TensorList value_parts(const Call *call, Value value);
Value value_with_parts(Value value, TensorList parts);

#endif
