// What the parts of the TFLite reader share. A file's operators run in order and may overwrite a
// tensor or a variable, so each value that one gets is given a name of its own.
#ifndef GRAPHCC_PARSE_TFLITE_READER_H
#define GRAPHCC_PARSE_TFLITE_READER_H

#include "model/model.h"
#include "ops/catalog.h"
#include "ops/signature.h"
#include "parse/flatbuffer.h"

// The fields of the schema's tables.
enum { MODEL_VERSION, MODEL_CODES, MODEL_SUBGRAPHS, MODEL_BUFFERS = 4 };
enum { SUBGRAPH_TENSORS, SUBGRAPH_INPUTS, SUBGRAPH_OUTPUTS, SUBGRAPH_OPERATORS };
enum { OPERATOR_CODE, OPERATOR_INPUTS, OPERATOR_OUTPUTS, OPERATOR_OPTIONS = 4 };
enum { OPERATOR_CUSTOM_OPTIONS = 5, OPERATOR_MORE_OPTIONS = 12 };

// A resource variable, or a tensor that is marked as a variable.
typedef struct {
    ModelValue value;    // its name is that of its value at the start of a call
    int zero_point;      // what it holds at first, if it has no initial value
    const char *initial; // NULL, or the name of the value that CALL_ONCE gives it
    const char *current; // the name of its latest value
    bool is_read, is_typed;
} Variable;
typedef LIST(Variable *) VariableList;

typedef struct {
    Context *context;
    FlatFile file;
    FlatTable root;
    Model *model; // it has the constants of every subgraph
    Catalog catalog;
    Map signatures; // by row
    Map names;      // those that are taken
    Map constants;  // their names by their buffer and type, and their arrays by their names
    Map sizes;      // PresetSize by name
    Map variables;  // by their key
    VariableList variable_list;
    bool is_initializing; // within CALL_ONCE
    int node_count, depth;
    int64_t allowance; // see tflite_spend
} TfliteReader;

// What a tensor holds: one of the two, or nothing yet.
typedef struct {
    const char *name;
    Variable *resource;
} Slot;
typedef LIST(Slot) SlotList;

// One use of a subgraph.
typedef struct {
    TfliteReader *reader;
    Model *model; // that takes its nodes
    int number;
    FlatTable table;
    FlatVector tensors;
    Slot *slots; // for each tensor
} Subgraph;

// tflite_tensor.c

// A table may be referred to any number of times, so a small file could ask for any amount of
// memory. This takes bytes from an allowance that grows with the file, or fails.
void tflite_spend(TfliteReader *reader, int64_t bytes);
// A name like `wanted` that nothing else has.
const char *tflite_new_name(TfliteReader *reader, const char *wanted);
// Printable, and cut to a length.
const char *tflite_text(TfliteReader *reader, Bytes text);
// Fails for a type that graphcc lacks.
DType tflite_dtype(Context *context, int64_t code);

// These take a tensor's position in its subgraph, and check it.
const char *tflite_tensor_name(const Subgraph *subgraph, int64_t tensor);
bool tflite_is_variable(const Subgraph *subgraph, int64_t tensor);
DType tflite_tensor_dtype(const Subgraph *subgraph, int64_t tensor);
// Its type and sizes, without data.
Array tflite_tensor_type(const Subgraph *subgraph, int64_t tensor);
// The same as a model's input, with no name.
ModelValue tflite_value(const Subgraph *subgraph, int64_t tensor);
// Whether its signature leaves the size of an axis open.
bool tflite_is_open(const Subgraph *subgraph, int64_t tensor, int axis);
// Adds a constant to the model, and returns its name.
const char *tflite_add_constant(TfliteReader *reader, const char *name, Array array);
// The name of the constant that has its data. Fails if it has none.
const char *tflite_constant(const Subgraph *subgraph, int64_t tensor);

typedef struct {
    Array scales; // with no data if the tensor is not quantized
    FlatVector zero_points;
    int64_t axis, block_size;
} Quantization;
Quantization tflite_quantization(const Subgraph *subgraph, int64_t tensor);
int64_t tflite_zero_point(const Quantization *quantization);

// tflite_operator.c

// "CONV_2D"
const char *tflite_operator_name(TfliteReader *reader, FlatTable operator);
// A node with just that operator and these inputs, which end with NULL.
ModelNode tflite_node(TfliteReader *reader, const char *op, const char *const *inputs);
void tflite_add_node(TfliteReader *reader, Model *model, ModelNode node);
// Gives a node the operator's options, and the types and scales of its tensors. Quantized weights
// of a float operator are dequantized first.
// `tensors` has the file's tensor, or -1, for each of the node's inputs and then each output.
void tflite_describe(const Subgraph *subgraph, FlatTable operator, const int64_t * tensors,
                     const Signature *signature, ModelNode *node);

// tflite_variable.c

Variable *tflite_resource(TfliteReader *reader, FlatTable options);
Variable *tflite_tensor_variable(const Subgraph *subgraph, int64_t tensor);
// `tensor` is the one that receives the value, or gives it.
const char *tflite_read_variable(const Subgraph *subgraph, Variable *variable, int64_t tensor);
// Returns the name for the caller to define.
const char *tflite_write_variable(const Subgraph *subgraph, Variable *variable, int64_t tensor);
// Makes a state of each variable that changes, and a constant of the others.
void tflite_connect_variables(TfliteReader *reader);

#endif
