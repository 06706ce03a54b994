// The operator table. An operator is one row and one builder.
#ifndef GRAPHCC_OPS_OPERATOR_H
#define GRAPHCC_OPS_OPERATOR_H

#include "ir/graph.h"

typedef struct Call Call;

// Adds a node's nests to call->graph. Returns its first output, or NULL after setting that itself.
typedef Tensor *Builder(Call *call);

// A signature reads `NAME(INPUTS; ATTRIBUTES) -> OUTPUTS`:
//
//     conv(x, w, b?; strides: ints?, group: int = 1, auto_pad: explicit|valid = explicit) -> y
//
// - An input or output is required, or optional (`b?`). The last may stand for one or more
//   (`x...`) or for any number (`x?...`). Without the arrow there is one output.
// - An attribute is required, or optional (`?`), or has a default. A list's default is `[0 2 3]`.
// - The types of attributes are int, bool, real, string, dtype (a type's name), ints, reals,
//   strings, sizes (integers, and products of named sizes), tensor, graph, and `one|of|these`.
// - An ONNX operator's NAME has no "onnx." before it: `Conv`, `ai.onnx.ml.Scaler`.
typedef struct {
    const char *signature;
    Builder *build;
    int datum; // lets one builder serve many rows
    int since; // ONNX: the row applies from this version of its domain, until a later row does
    const char *summary; // Markdown sentences for the manual; ONNX rows need none
} Operator;

// The rows of one file.
typedef struct {
    const char *title;
    const Operator *rows;
    int count;
} Family;
#define FAMILY(title, rows) \
    { title, rows, COUNT_OF(rows) }

// Each ends with NULL.
extern const Family *const json_families[];
extern const Family *const onnx_families[];
extern const Family *const tflite_families[];

#endif
