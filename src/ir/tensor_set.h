// Sets of tensors that remember the order in which they were added.
#ifndef GRAPHCC_IR_TENSOR_SET_H
#define GRAPHCC_IR_TENSOR_SET_H

#include "ir/graph.h"

// A zeroed set is empty.
typedef struct {
    TensorList list;
    Map later; // those after the first few, which are searched, so that most sets need no map
} TensorSet;

bool tensor_set_has(const TensorSet *set, const Tensor *tensor);
void tensor_set_add(TensorSet *set, Tensor *tensor);
// Adds the tensors that are not in `excluded`, which may be NULL.
void tensor_set_add_all(TensorSet *set, TensorList tensors, const TensorSet *excluded);

#endif
