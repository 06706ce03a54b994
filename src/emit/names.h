// A model's own text made safe for C: identifiers, and comments.
#ifndef GRAPHCC_EMIT_NAMES_H
#define GRAPHCC_EMIT_NAMES_H

#include "ir/graph.h"

// The identifiers of a generated header.
typedef struct {
    const char *prefix, *macro_prefix; // "model" and "MODEL"
    StringList tensor_macros;          // for the inputs, then the outputs: "MODEL_X"
    StringList parameters;             // likewise; NULL for both ends of a state pair
    StringList state_fields;           // for each state: "state_h"
    StringList size_fields;            // for each symbol: "dim_batch"
    StringList size_macros;            // "MODEL_DIM_BATCH"
} Names;

Names choose_names(const Graph *graph, const char *name);

// Text that stays inside a // comment: one short line of printable ASCII, with no backslash,
// trigraph or comment mark.
const char *comment_text(Context *context, const char *text);

#endif
