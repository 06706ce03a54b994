// From a model to IR: runs each node's builder, which checks types and shapes and adds nests.
#ifndef GRAPHCC_OPS_BUILD_H
#define GRAPHCC_OPS_BUILD_H

#include "ir/function.h"
#include "ir/graph.h"
#include "model/model.h"

// --dim: a named size is fixed if low == high, and otherwise left to run time.
typedef struct {
    const char *name;
    int64_t low, high;
} SizeRange;

typedef enum {
    DERIVATIVE_GRADIENT,       // --grad: of the sum of the first output
    DERIVATIVE_VECTOR_PRODUCT, // --vjp: of all outputs, each weighted by a new input
    DERIVATIVE_JACOBIAN,       // --jacobian: of each element of `result`
} DerivativeKind;

// Appends an output for each variable. A variable that is a constant becomes an input.
typedef struct {
    DerivativeKind kind;
    const char *result; // Jacobians
    StringList variables;
} DerivativeRequest;

// A tensor that a node of the model's top level computes at run time.
typedef struct {
    const char *name;
    const Origin *origin;
    Tensor *tensor;
    const ModelNode *node; // NULL for one of the model's constants
} NodeResult;
typedef LIST(NodeResult) NodeResultList;

typedef struct {
    LIST(SizeRange) sizes;
    bool has_max_size; // --max-size: the bound of each size that comes from data
    int64_t max_size;
    LIST(ModelValue) input_types;  // --input
    LIST(ModelConstant) constants; // --const: these stop being inputs
    StringList outputs;            // --output; empty keeps the model's own
    // The data that `run` and `verify` are about to pass, by input name. It settles sizes and types
    // that are still open and, without --max-size, the value of an input that decides a shape or an
    // axis. Every such input stays an input of the graph.
    LIST(ModelConstant) examples;
    LIST(DerivativeRequest) derivatives;
    const char *last_size;       // --last: outputs keep just their last position along it
    const char *stream_size;     // --stream: time runs along it
    StatePairList states;        // no two have the same input
    bool has_quantized_io;       // see boundary.h
    const UserCode *user_code;   // --ops, or NULL
    const struct Target *target; // NULL unless it is a GPU, for which builders avoid procedures
    NodeResultList *results;     // unless NULL, collects them in the order that they are built
    bool lists_constants;        // among those too
} BuildOptions;

Graph *build_graph(Context *context, const Model *model, const BuildOptions *given);

#endif
