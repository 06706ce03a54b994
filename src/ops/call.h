// What a builder is given: one node, whose input counts and attributes fit the operator's row.
#ifndef GRAPHCC_OPS_CALL_H
#define GRAPHCC_OPS_CALL_H

#include "model/model.h"
#include "ops/operator.h"
#include "shape/axes.h"

// What a name in a model stands for. An optional that has a value is just that value.
typedef enum {
    VALUE_ABSENT, // an input that was left out
    VALUE_TENSOR,
    VALUE_SEQUENCE,
    VALUE_PACKED,  // a sequence whose length only the run knows: see onnx/packed.h
    VALUE_NOTHING, // an empty optional
} ValueKind;

typedef struct {
    ValueKind kind;
    Tensor *tensor;
    TensorList items; // of a sequence
    // A packed sequence's items lie in `tensor` along `axis`. Unless they are stacked, this vector
    // says where each ends, and none is longer than `longest`.
    Tensor *ends;
    int axis;
    int64_t longest;
} Value;
typedef LIST(Value) ValueList;

static inline Value tensor_value(Tensor *tensor) {
    return (Value){.kind = tensor ? VALUE_TENSOR : VALUE_ABSENT, .tensor = tensor};
}

struct Call {
    Context *context;
    Pool *pool;
    Graph *graph;
    const ModelNode *node;
    int datum; // the row's
    int opset; // ONNX: the model's version of the operator's domain
    int input_count, output_count;
    Value *inputs, *outputs;
    const struct Signature *signature;
    const Attribute **attributes; // one for each of the signature's parameters, or NULL
    struct Scope *scope;
};

typedef struct {
    int count;
    const double *at;
} Reals;

// An input by position: NULL if it was left out. It must be a tensor.
Tensor *call_input(const Call *call, int position);
// All the inputs from `first` on. None may be left out.
TensorList call_inputs(const Call *call, int first);
// Whether the node names this output.
bool call_wants(const Call *call, int position);
// Whether something also reads it. An output that nothing reads may be left unset.
bool call_needs(const Call *call, int position);
// Does nothing if the node has no such output.
void call_set_output(Call *call, int position, Tensor *tensor);
// Sets every output, and returns NULL. The node must have just that many.
Tensor *call_set_outputs(Call *call, TensorList tensors);

// The rest take a name from the row, of an attribute or of an input alike: so one builder serves
// the versions of an operator that moved `axes` from one to the other. An input must then be known
// at compile time (see call_elements), except in call_tensor, call_scalar and those for sizes.

// Whether the node gives it. False if the row has no such name.
bool call_has(const Call *call, const char *name);

// One that the node does not give has its default, or else is zero, empty or NULL. So is one that
// the row does not have.
int64_t call_integer(const Call *call, const char *name);
bool call_flag(const Call *call, const char *name);
double call_real(const Call *call, const char *name);
const char *call_string(const Call *call, const char *name);
int call_choice(const Call *call, const char *name); // its position among the row's choices
DType call_dtype(const Call *call, const char *name);
Integers call_integers(const Call *call, const char *name);
Reals call_reals(const Call *call, const char *name);
StringList call_strings(const Call *call, const char *name);
const Model *call_graph(const Call *call, const char *name);
// The elements of a short list, which may depend on run-time sizes and on data: see call_values.
ExprList call_list(const Call *call, const char *name);
// Such a list as integers. call_shape also refuses negative ones.
Tuple call_sizes(const Call *call, const char *name);
Shape call_shape(const Call *call, const char *name);
// An axis, and a set of axes, of a tensor of this rank.
int call_axis(const Call *call, const char *name, int rank);
Axes call_axes(const Call *call, const char *name, int rank);
// An attribute becomes a constant of int64 or float64, of rank 1 if it is a list.
Tensor *call_tensor(const Call *call, const char *name);
// A single value, cast to `dtype`. It may be data.
Expr call_scalar(const Call *call, const char *name, DType dtype);

// The elements of a tensor that decides a shape or an axis, as constants or in terms of run-time
// sizes. If they depend on the graph's inputs they come from BuildOptions.examples, and a run with
// other values ends with STATUS_SIZE. Without examples that is a failure which suggests --const.
const Expr *call_elements(const Call *call, Tensor *tensor);
// The same, but where that would fail they are expressions that read the data.
const Expr *call_values(const Call *call, Tensor *tensor);
// Whether call_elements would succeed.
bool call_is_known(const Call *call, Tensor *tensor);
// Keeps the examples out of reach, or gives them back. Returns the earlier setting.
bool call_hide_examples(const Call *call, bool hides);

// Such a value as an int64. It is an index if that takes no new measuring.
Expr call_whole(const Call *call, Expr value);
// These make an index of such a value, by measuring it if need be. A run in which it passes its
// bounds ends with STATUS_SIZE.

// A size. One from data is bounded by --dim or --max-size, if its arithmetic does not do that.
Size call_size(const Call *call, Expr value);
// The same for a number from `least` to `most`, such as a pad. An index is returned as it is.
Index call_amount(const Call *call, Expr value, int64_t least, int64_t most);
// The same for a place in a tensor, which takes no room, so that the options do not bound it.
Index call_position(const Call *call, Expr value, int64_t least, int64_t most);
// How many the node selects, which is known to be from 0 to `most`.
Size call_count(const Call *call, Expr value, Size most);

// The name by which --dim bounds the sizes that this node takes from data.
const char *call_size_name(const Call *call);
// Whether a --dim has this name.
bool call_has_bound(const Call *call, const char *name);
// The bound of such a size, given one that is known to hold. Fails if there is no useful one.
int64_t call_bound(const Call *call, const char *name, int64_t inferred);

// The size that --dim gives this name, or NULL.
Size call_named_size(const Call *call, const char *name);

// These tell one evaluation of a node from another. The first is a uint64 that counts the earlier
// calls of the model, and becomes part of its state. The second counts the earlier times that it
// was asked about this node, which an unrolled loop builds again and again.
Expr call_count_of_calls(const Call *call);
int call_repeat(const Call *call);

// Builds a subgraph, or a function's body, in place, and returns its outputs. There is an argument
// for each of its inputs. It may read the names around the node, and hide them with its own. Its
// own opsets, if it has any, come before those around it.
ValueList call_subgraph(const Call *call, const Model *model, ValueList arguments);

// Runs the builder of another operator on these inputs, to set this node's outputs. `node` has just
// its `op` and its attributes.
Tensor *call_operator(const Call *call, ModelNode node, TensorList inputs);

// A constant that borrows the array's data.
Tensor *tensor_of_array(Pool *pool, const Array *array);

#endif
