// What the parts of the Keras reader share. Each layer becomes operators of JSON graphs and ONNX.
#ifndef GRAPHCC_PARSE_KERAS_READER_H
#define GRAPHCC_PARSE_KERAS_READER_H

#include <jansson.h>

#include "parse/hdf5_file.h"

typedef struct Layer Layer;
typedef struct Use Use;

typedef struct {
    Context *context;
    Model *model;
    Model *body; // where nodes go: the model, or the body of a loop in it
    Hdf5File weights;
    int version;        // of the Keras that wrote the file: 316 for 3.16
    StringList tensors; // the name of each
    Map names;          // those taken, each with a count of the times that it was wanted
    Map unmasked;       // tokens: see MULTI_HEAD_UNMASKS
    const Layer *layer; // the one being read
    int64_t work;       // see keras_spend
    Dimension batch;
    int depth;
} KerasReader;

// The versions from which Keras treats masks differently.
enum {
    KERAS_3 = 300,
    MERGES_SKIP_MASKED = 305, // and keep a step that any mask keeps, where before all had to
    MULTI_HEAD_UNMASKS = 308, // it takes the masks off its inputs, for later readers too
    SOFTMAX_ZEROES_MASKED = 310,
    ATTENTION_ZEROES_MASKED = 315,
    RECURRENT_DROPS_MASK = 316, // and so do the wrappers
};

// An operand in a formula: a number, or "$3" for reader->tensors.items[3].
typedef const char *Token;

// A tensor between layers. It is absent if its token is NULL.
typedef struct Flow {
    Token token;
    int rank;
    const struct Flow *mask; // or NULL
} Flow;
typedef LIST(Flow) FlowList;

// Returns the first output. It appends any others to use->more.
typedef Flow Lowering(Use *use);

typedef struct {
    const char *names; // of classes, with spaces between
    Lowering *lower;
    // Its weights in the order of their making, as "[!][PART/]NAME[?CONDITION]". "!" marks one that
    // is never trained. A condition is an option that must be set, "~OPTION" or "OPTION=TEXT", or
    // two joined by & or |.
    const char *weights;
    const char *detail; // lets one function serve many rows
    bool keeps_mask;    // the first output has the first input's
} LayerKind;

// Each ends with an empty row.
extern const LayerKind keras_models[], keras_layers[], keras_windows[], keras_merges[],
    keras_recurrent[], keras_attention[], keras_operations[];

typedef struct {
    const char *part, *name;
    bool is_present, is_trainable;
    const Array *array;
    Token token; // once it is used
} Weight;

struct Layer {
    const char *class_name, *name, *place;
    const char *folder; // of its weights in a .keras file, from its parent's
    const LayerKind *kind;
    json_t *config, *nodes;
    LIST(Layer *) children; // of a model or a wrapper
    LIST(Weight) weights;
    bool is_used;
};

// One application of a layer.
struct Use {
    KerasReader *reader;
    Context *context;
    Layer *layer;
    FlowList inputs; // the tensors of its first argument
    Flow x;          // the first of those
    FlowList more;
    json_t *positional, *keywords; // its arguments, or NULL
    struct Wiring *wiring;         // of the functional model that those refer to
};

// tree.c

Layer *keras_read_layer(KerasReader *reader, json_t *description);
// Each finds the arrays of every layer, in a .keras file or in an .h5 file.
void keras_find_weights(KerasReader *reader, Layer *model);
void keras_find_legacy_weights(KerasReader *reader, Layer *model);
// A layer's weight as float32, or NULL if its options leave that out.
Token weight(const Use *use, int position);
// The same for one that must be there with this rank, or with any for -1.
const Array *weight_array(const Use *use, int position, int rank);

// graph.c

// Applies use.layer to use.inputs.
FlowList keras_apply(Use use);
// Applies a layer that another holds, with no further arguments.
FlowList apply_inner(const Use *use, Layer *layer, FlowList inputs);
FlowList one_flow(Context *context, Flow flow);
// An argument by position or by name, or NULL. Then the tensors in one, among which None is absent.
json_t *argument(const Use *use, int position, const char *name);
FlowList flows_in(const Use *use, json_t *value);
Flow flow_argument(const Use *use, int position, const char *name);
void require_inputs(const Use *use, int least, int most);
void require_input_rank(const Use *use, int rank);

// options.c. An option that is null counts as absent.

json_t *option(const Use *use, const char *key);
// The items of a tuple; any other value as it is.
json_t *untupled(json_t *value);
bool has_class(json_t *value, const char *name);
bool is_set(json_t *value);
bool option_flag(const Use *use, const char *key);
double option_real(const Use *use, const char *key, double usual);
const char *option_text(const Use *use, const char *key, const char *usual);
bool option_is(const Use *use, const char *key, const char *text);
int option_integer(const Use *use, const char *key);

typedef struct {
    int count;
    int64_t at[2 * MAX_RANK];
} Numbers;

// The integers of nested lists, with -1 for None.
Numbers numbers_in(const Use *use, json_t *value, const char *role);
// Just `count` of them, for which a single one may stand.
Numbers option_numbers(const Use *use, const char *key, int count);
void numbers_add(const Use *use, Numbers *numbers, int64_t number);
// Axes of a tensor of this rank, counted from the front.
int resolved_axis(const Use *use, int64_t axis, int rank);
Numbers option_axes(const Use *use, const char *key, int rank);
bool numbers_have(Numbers numbers, int64_t number);
// A number, nested lists or a saved tensor, as a constant.
Flow constant_in(const Use *use, json_t *value, const char *role);
_Noreturn void refuse_option(const Use *use, const char *key);

// formula.c

// Counts steps of work, and fails once a file has asked for more than any model needs.
void keras_spend(KerasReader *reader, int64_t steps);
// A tensor that is still to be defined, whose name is `wanted` unless that is taken.
Token new_tensor(KerasReader *reader, const char *wanted);
const char *name_of(const KerasReader *reader, Token token);
Token new_constant(KerasReader *reader, const char *name, Array array);
// Adds the nodes of a formula such as "relu(sum(add($1, 0.5); axes=[1, 2]))". An operand may also
// be a list of numbers, or _ if it is left out. Text is in single quotes: see `quoted`.
Token emit(const Use *use, const char *format, ...) PRINTF_LIKE(2);
// The same for a formula in which @ stands for x.
Token emit_on(const Use *use, const char *formula, Token x);
// Gives a tensor the name of a layer. It is copied, unless it is the first result and the layer has
// just made it.
Token emit_named(const Use *use, Token token, const Layer *layer, bool is_first);
// The node that the last formula ended with.
ModelNode *last_node(const Use *use);
const char *listed(const Use *use, Numbers numbers);
const char *quoted(const Use *use, const char *text);
// Axis `from` of a tensor becomes axis `to`.
Token move_axis(const Use *use, Flow x, int from, int to);

// layers.c and windows.c

// Applies the activation that an option names.
Flow apply_activation(const Use *use, const char *key, Flow x);
// The formula of an activation's name, or NULL.
const char *activation_formula(const Use *use, const char *name);
// x + bias, or x if that is NULL.
Token biased(const Use *use, Token x, Token bias);
bool has_channels_first(const Use *use);
// Convolves x[N, C, ...] with a kernel as Keras stores it, by the layer's strides and padding.
Token convolve(const Use *use, Flow x, Token kernel, Token bias, int64_t groups);
Token kernel_for_conv(const Use *use, Token kernel, int rank);

#endif
