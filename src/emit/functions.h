// The functions of a generated file. Those that come out as the same text are defined once.
#ifndef GRAPHCC_EMIT_FUNCTIONS_H
#define GRAPHCC_EMIT_FUNCTIONS_H

#include "emit/kernels.h"

typedef struct {
    const char *prefix; // of their names
    Text prototypes, definitions;
    Map names; // by text
} Functions;

static inline Functions functions_new(Context *context, const char *prefix) {
    return (Functions){prefix, {.context = context}, {.context = context}, {0}};
}

// Returns the name, for which KERNEL_NAME stands in the three texts. A comment tells of the node.
const char *define_function(Functions *functions, const Node *node, const char *helpers,
                            const char *head, const char *body);

// The model's nodes that went into it, for a comment.
const char *describe_origins(Context *context, const Node *node);

#endif
