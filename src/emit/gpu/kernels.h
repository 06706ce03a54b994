// A grid as a function in the kernel language of runtime/gpu/language.h.
#ifndef GRAPHCC_EMIT_GPU_KERNELS_H
#define GRAPHCC_EMIT_GPU_KERNELS_H

#include "emit/functions.h"
#include "schedule/grid.h"

// Defines it, and gives its parameters. After those it takes `block`, `blocks` and `scratch`, and
// it may write that at once, but leaves it free. The tensors in `shared` are in shared memory.
const char *define_grid(Functions *functions, const Kernel *kernel, TensorList shared,
                        ParameterList *parameters);
// The same for a value with no loop variables, which it returns as an int64_t, and takes nothing
// else.
const char *define_value(Functions *functions, const Node *node, Expr value,
                         ParameterList *parameters);

// The position of a parameter's tensor among those, or -1.
int find_tensor(TensorList tensors, const Tensor *tensor);

#endif
