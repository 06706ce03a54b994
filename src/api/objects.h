// The insides of the handles that several of the library's files use.
#ifndef GRAPHCC_API_OBJECTS_H
#define GRAPHCC_API_OBJECTS_H

#include "api/handle.h"
#include "jit/engine.h"
#include "ops/build.h"
#include "passes/pipeline.h"

struct graphcc_model {
    Handle handle;
    Model *model;
    bool is_subgraph;
    LIST(graphcc_loss) losses; // if graphcc_quantize made it
};

struct graphcc_options {
    Handle handle;
    BuildOptions build;
    PassOptions passes;
    EmitOptions emit;
    UserCode user_code;  // with just the functions that were stated
    StringList files;    // that the options have read
    const char *depfile; // or NULL
    int device;
};

struct graphcc_program {
    Handle handle;
    const Model *model;
    BuildOptions build;
    const Schedule *schedule;
    EmitOptions emit;
    StringList files;    // all that it was made from
    const char *depfile; // or NULL
    graphcc_summary summary;
    const graphcc_value **values; // by tensor id: the inputs, the outputs, and what `steps` names
    const graphcc_step *steps;    // NULL until they are asked for
    HostedEntry *entry;           // NULL until graphcc_jit
    const gk_hosted_device *gpu;  // with a GPU engine, what that is part of
    int device;
};

// The user's code with all its functions, checked; NULL if there is none.
const UserCode *settle_user_code(Context *context, const UserCode *given);

// Evaluates the program's model. The inputs are checked, and `sizes` has a value for each symbol.
graphcc_status trace_new(const graphcc_program *program, const void *const *inputs,
                         const int64_t *sizes, graphcc_trace **trace, graphcc_error *error);
// graphcc_context_cost, where `sizes` has a value for each symbol.
graphcc_status program_cost(graphcc_program *program, const int64_t *sizes, int step,
                            graphcc_cost *cost, graphcc_error *error);
// What is wrong with the inputs of a run that ended with STATUS_SIZE or STATUS_INDEX.
const char *describe_status(Status status);

// "target: files", in the form that both Make and Ninja read.
const char *dependency_rule(Context *context, const char *target, StringList files);

// A checked copy of a caller's tensor.
Array copy_tensor(Context *context, const graphcc_tensor *tensor);
// The same for one that must have a name.
ModelConstant copy_named_tensor(Context *context, const graphcc_tensor *tensor);

// As dtype_from_spelling, but a mistake is one of usage.
DType parse_dtype(Context *context, const char *spelling);
// Reads a type like "float32[batch, 48]". Without the brackets, the shape stays open.
ModelValue parse_value_type(Context *context, const char *name, const char *type);
// Reads a size: just digits. Returns -1 if the text is anything else.
int64_t parse_dimension_text(const char *text);
// The part of `text` before `end`, without the spaces around it.
char *trimmed(Context *context, const char *text, const char *end);

// `path` with the extension of its last part, if it has one, replaced.
char *with_extension(Context *context, const char *path, const char *extension);
const char *base_name(const char *path);

#endif
