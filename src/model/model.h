// A model as its file states it: named operators, before any checking of shapes. The readers and
// the library's builder make one; ops/build.h turns it into IR.
#ifndef GRAPHCC_MODEL_MODEL_H
#define GRAPHCC_MODEL_MODEL_H

#include "ir/tuple.h"

typedef struct Model Model;

// In all, with those of a subgraph or a function counted each time that it is expanded.
enum { MAX_NODES = 200 * 1000 };
#define TOO_MANY_NODES \
    "the model has more than %d nodes; compile it in parts, or write a repeated block as a loop"

// A tensor with known contents.
typedef struct {
    DType dtype;
    int rank;
    int64_t sizes[MAX_RANK];
    const void *data; // row-major and little-endian; maybe an unaligned view of a mapped file
} Array;

typedef struct {
    int64_t size;     // -1 if it is named or left open
    const char *name; // NULL unless it is named
} Dimension;

// In all of these, `place` says where the item is, as "model.json:14:5" or just "model.onnx".
typedef struct {
    const char *name, *place;
    DType dtype; // DTYPE_NONE if the file leaves it open
    int rank;    // -1 if the file leaves it open
    Dimension dimensions[MAX_RANK];
} ModelValue;

typedef struct {
    const char *name, *place;
    Array array;
} ModelConstant;

// A list has the kind of its items. An empty JSON list is of integers, and so are true and false.
// A JSON list that mixes integers and fractions is of reals.
typedef enum {
    ATTRIBUTE_INTEGER,
    ATTRIBUTE_REAL,
    ATTRIBUTE_STRING,
    ATTRIBUTE_TENSOR,
    ATTRIBUTE_GRAPH
} AttributeKind;

typedef struct {
    const char *name;
    AttributeKind kind;
    bool is_list;
    int count; // 1 unless it is a list
    union {
        const int64_t *integers;
        const double *reals;
        const char *const *strings;
        const Array *tensor;
        const Model *graph;
    };
} Attribute;

// A node's input: a tensor's name, "" for an optional one left out, or a number.
typedef struct {
    const char *name;  // NULL for a number
    DType number_type; // DTYPE_INT64, DTYPE_FLOAT64 or DTYPE_BOOL
    Scalar number;
} Operand;

#define TFLITE_PREFIX "tflite."

typedef struct {
    const char *name, *place; // the name may be empty
    // "matmul"; "tflite.ADD"; "onnx.Conv" in ONNX's default domain; else "onnx.DOMAIN.Type"
    const char *op;
    LIST(Operand) inputs;
    StringList outputs; // "" for an optional one left out
    LIST(Attribute) attributes;
} ModelNode;

typedef struct {
    const char *domain; // "" for ONNX's default domain
    int version;
} Opset;

// An input, and the output that feeds it on the next call.
typedef struct {
    const char *input, *output;
} StatePair;
typedef LIST(StatePair) StatePairList;

// The value of a named size, unless an option or the data gives it another.
typedef struct {
    const char *name;
    int64_t size;
} PresetSize;

struct Model {
    const char *path; // for messages
    LIST(Opset) opsets;
    LIST(ModelValue) inputs; // without those that a constant gives a value
    LIST(ModelConstant) constants;
    LIST(ModelNode) nodes; // in any order
    LIST(ModelValue) outputs;
    StatePairList states; // its own, to which --state adds
    LIST(PresetSize) presets;
    StringList files;      // every file that was read to make it
    const Context *mapper; // that has mapped them, or NULL
};

#endif
