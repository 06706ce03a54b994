// A list, with a map for its tail.
#include "ir/tensor_set.h"

enum { SEARCHED = 16 };

bool tensor_set_has(const TensorSet *set, const Tensor *tensor) {
    for (int k = 0; k < set->list.count && k < SEARCHED; k++)
        if (set->list.items[k] == tensor)
            return true;
    return map_get_pointer(&set->later, tensor);
}

void tensor_set_add(TensorSet *set, Tensor *tensor) {
    if (tensor_set_has(set, tensor))
        return;
    if (set->list.count >= SEARCHED)
        map_put_pointer(tensor->pool->context, &set->later, tensor, tensor);
    PUSH(tensor->pool->context, set->list, tensor);
}

void tensor_set_add_all(TensorSet *set, TensorList tensors, const TensorSet *excluded) {
    FOR_EACH (tensor, tensors)
        if (!excluded || !tensor_set_has(excluded, tensor))
            tensor_set_add(set, tensor);
}
