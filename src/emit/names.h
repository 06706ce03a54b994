// A model's own text made safe for C: identifiers, and comments.
#ifndef GRAPHCC_EMIT_NAMES_H
#define GRAPHCC_EMIT_NAMES_H

#include "ir/graph.h"

typedef struct {
    const char *name; // "out_y_dim0"
    Size size;
} AxisField;

// The identifiers of a generated header.
typedef struct {
    const char *prefix, *macro_prefix; // "model" and "MODEL"
    StringList tensor_macros;          // for the inputs, then the outputs: "MODEL_X"
    StringList parameters;             // likewise; NULL for both ends of a state pair
    StringList state_fields;           // for each state: "state_h"
    StringList size_fields;            // for each symbol: "dim_batch"; NULL for an internal one
    StringList size_macros;            // likewise: "MODEL_DIM_BATCH"
    LIST(AxisField) axis_fields;       // for each axis of each output whose shape is not fixed
} Names;

Names choose_names(const Graph *graph, const char *name);

// Text that stays inside a // comment: one short line of printable ASCII, with no backslash,
// trigraph or comment mark.
const char *comment_text(Context *context, const char *text);

#endif
