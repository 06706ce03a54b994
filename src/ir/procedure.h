// Nodes that call a C procedure.
#ifndef GRAPHCC_IR_PROCEDURE_H
#define GRAPHCC_IR_PROCEDURE_H

#include "ir/graph.h"

// A function `void name(ptrdiff_t sizes..., const T *inputs..., T *outputs...)`. It is pure, and
// its buffers are dense and aligned.
struct Procedure {
    const char *name;
    // Calls it. The inputs come first in `buffers`.
    void (*apply)(const int64_t *sizes, void *const *buffers);
};

// X(name, its arguments in terms of the sizes `s` and the buffers `b`): see runtime/procedures.h.
#define PROCEDURES(X)                                                                        \
    X(copy_bytes, s[0], b[0], b[1])                                                          \
    X(find_set, s[0], b[0], b[1], b[2])                                                      \
    X(sort, s[0], s[1], s[2], s[3], s[4], s[5], b[0], b[1])                                  \
    X(sort_floats, s[0], s[1], s[2], s[3], b[0], b[1])                                       \
    X(running_sums, s[0], s[1], s[2], b[0], b[1], b[2])                                      \
    X(suppress, s[0], s[1], s[2], s[3], b[0], b[1], b[2], b[3], b[4], b[5], b[6])            \
    X(determinant, s[0], s[1], b[0], b[1], b[2])                                             \
    X(fourier, s[0], s[1], b[0], b[1], b[2], b[3])                                           \
    X(align_regions, s[0], s[1], s[2], s[3], s[4], s[5], s[6], b[0], b[1], b[2], b[3], b[4]) \
    X(find_leaves, s[0], s[1], s[2], s[3], s[4], s[5], b[0], b[1], b[2], b[3], b[4], b[5])   \
    X(couple_pairs, s[0], s[1], b[0], b[1], b[2])

#define DECLARE_PROCEDURE(name, ...) extern const Procedure procedure_##name;
PROCEDURES(DECLARE_PROCEDURE)
#undef DECLARE_PROCEDURE

// A list that lasts until the end of the enclosing block.
#define TENSORS(...)                                  \
    ((TensorList){.items = (Tensor *[]){__VA_ARGS__}, \
                  .count = COUNT_OF(((Tensor *[]){__VA_ARGS__}))})

// Appends a call that writes `outputs`, which are new tensors, and returns the first of them. If
// its sizes and inputs are constant, it runs now instead.
Tensor *graph_call(Graph *graph, const Procedure *procedure, Tuple sizes, TensorList inputs,
                   TensorList outputs);
// Runs a call, given the value of each size and the data of each input and then each output.
void procedure_run(Context *context, const ProcedureCall *call, const int64_t *sizes,
                   void **buffers);

#endif
