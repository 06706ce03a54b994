// libgraphcc: load or build a model, compile it, then emit it as C or run it in this process.
//
//     model --graphcc_compile--> program --graphcc_jit, graphcc_context_new--> context
//
// Errors. A function that can fail returns a status, and describes a failure in `*error` unless
// that is NULL. The library never prints or exits. A query about a null handle gives 0 or NULL.
//
// Lifetimes. Handles may be freed in any order, and freeing NULL does nothing. What a query returns
// lives as long as its handle. Arguments are copied.
//
// Threads. A model, options or a program may be shared between threads, as long as none is changing
// the model or the options. A context serves one run at a time.
#ifndef GRAPHCC_H
#define GRAPHCC_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#if defined(__GNUC__) && !defined(__TINYC__)
#pragma GCC visibility push(default)
#endif

#define GRAPHCC_VERSION "0.1.0"
const char *graphcc_version(void);

typedef enum {
    GRAPHCC_OK,
    GRAPHCC_BAD_INPUT, // a model, a file or a run's data is wrong
    GRAPHCC_BAD_USAGE, // an option or an argument is wrong
    GRAPHCC_OUT_OF_MEMORY,
    GRAPHCC_INTERNAL_ERROR, // a bug in graphcc
    GRAPHCC_DEVICE_ERROR    // there is no GPU, or its driver gave an error
} graphcc_status;

typedef struct {
    char message[4096];
} graphcc_error;

// Tensors

#define GRAPHCC_MAX_RANK 32

// Dense row-major data. Fill one in around your own memory, or have the library make one.
typedef struct {
    const char *name;  // may be NULL
    const char *dtype; // "float32", "int64", "bool"...
    int rank;
    int64_t shape[GRAPHCC_MAX_RANK];
    void *data;   // aligned to the size of an element
    size_t bytes; // the room at `data`
} graphcc_tensor;

// A zeroed tensor with the name, type and shape of `like`.
graphcc_status graphcc_tensor_new(const graphcc_tensor *like, graphcc_tensor **tensor,
                                  graphcc_error *error);
// Reads a .npy file or an ONNX TensorProto. A .npy file holds a type that numpy lacks as raw items:
// `raw_dtype` says which that is, and may be NULL.
graphcc_status graphcc_tensor_load(const char *path, const char *raw_dtype, graphcc_tensor **tensor,
                                   graphcc_error *error);
// A copy in another type. Values may round to a float type; any other change of value is an error.
graphcc_status graphcc_tensor_convert(const graphcc_tensor *source, const char *dtype,
                                      graphcc_tensor **tensor, graphcc_error *error);
// Only for tensors from the three functions above.
void graphcc_tensor_free(graphcc_tensor *tensor);

// Writes each tensor to its path as .npy: all of them, or none.
graphcc_status graphcc_tensors_save(const graphcc_tensor *tensors, const char *const *paths,
                                    int count, graphcc_error *error);

int64_t graphcc_tensor_count(const graphcc_tensor *tensor);
int graphcc_tensor_is_float(const graphcc_tensor *tensor);
// The element at a row-major position; NaN if there is none.
double graphcc_tensor_element(const graphcc_tensor *tensor, int64_t position);
// The same as text, which is exact for integers and reads back the same for floats.
typedef struct {
    char text[32];
} graphcc_numeral;
graphcc_numeral graphcc_tensor_numeral(const graphcc_tensor *tensor, int64_t position);

// Models

typedef struct graphcc_model graphcc_model;

// Reads a JSON graph, an ONNX, TFLite or Keras model, or a Tile function. The file must not change
// while in use.
graphcc_status graphcc_model_load(const char *path, graphcc_model **model, graphcc_error *error);
// `path`, which may be NULL, names the data in messages; weight files are looked for beside it.
graphcc_status graphcc_model_load_memory(const void *data, size_t bytes, const char *path,
                                         graphcc_model **model, graphcc_error *error);
// Writes a JSON graph. Large constants go beside it, in a .safetensors file with the same stem.
graphcc_status graphcc_model_save(const graphcc_model *model, const char *path,
                                  graphcc_error *error);
void graphcc_model_free(graphcc_model *model);

// NULL past the last input, and for a type that the model leaves open.
const char *graphcc_model_input_name(const graphcc_model *model, int position);
const char *graphcc_model_input_dtype(const graphcc_model *model, int position);

// An input or an output, as the file declares it.
typedef struct {
    const char *name, *dtype;        // NULL past the last, and for a type that is left open
    int rank;                        // -1 if it is left open
    int64_t shape[GRAPHCC_MAX_RANK]; // -1 where it is left open
    const char *size_names[GRAPHCC_MAX_RANK]; // NULL where the file gives none
    int is_state;                             // of a pair that the file itself makes
} graphcc_declaration;
graphcc_declaration graphcc_model_input(const graphcc_model *model, int position);
graphcc_declaration graphcc_model_output(const graphcc_model *model, int position);
// The path of each file that was read to make it; NULL past the last.
const char *graphcc_model_file(const graphcc_model *model, int position);

// Building a model, with the operators of JSON graphs. graphcc_compile checks the whole.

typedef enum {
    GRAPHCC_INTEGER,  // `values` points to one int64_t,
    GRAPHCC_INTEGERS, // or to `count` of them;
    GRAPHCC_REAL,     // to doubles;
    GRAPHCC_REALS,
    GRAPHCC_STRING,  // to the characters of one string;
    GRAPHCC_STRINGS, // to `count` pointers to strings;
    GRAPHCC_TENSOR,  // to a graphcc_tensor;
    GRAPHCC_GRAPH    // or is a graphcc_model, which is shared and not copied
} graphcc_attribute_kind;

typedef struct {
    const char *name;
    graphcc_attribute_kind kind;
    const void *values;
    int count;
} graphcc_attribute;

// Each list may be NULL when it is empty.
typedef struct {
    const char *op;
    const char *const *inputs;           // tensor names, up to a NULL
    const char *const *outputs;          // likewise
    const graphcc_attribute *attributes; // up to one whose name is NULL
    const char *name;                    // for messages; may be NULL
} graphcc_node;

graphcc_status graphcc_model_new(graphcc_model **model, graphcc_error *error);
// `type` is like "float32[batch, 48]".
graphcc_status graphcc_model_add_input(graphcc_model *model, const char *name, const char *type,
                                       graphcc_error *error);
graphcc_status graphcc_model_add_constant(graphcc_model *model, const graphcc_tensor *constant,
                                          graphcc_error *error);
graphcc_status graphcc_model_add_node(graphcc_model *model, const graphcc_node *node,
                                      graphcc_error *error);
graphcc_status graphcc_model_add_output(graphcc_model *model, const char *name,
                                        graphcc_error *error);
// The version of ONNX that "onnx." operators follow.
graphcc_status graphcc_model_set_opset(graphcc_model *model, int version, graphcc_error *error);

// Options

typedef struct graphcc_options graphcc_options;

graphcc_status graphcc_options_new(graphcc_options **options, graphcc_error *error);
// Options have the command line's names, without the dashes, and its values: ("dim", "batch=1..8"),
// ("threads", "4"). One that takes no value, like "O0", is given NULL. Two more are for the
// library: "runs-once" skips work on the weights that only repeated runs repay, and "verify-ir"
// checks the IR after each pass.
graphcc_status graphcc_options_set(graphcc_options *options, const char *name, const char *value,
                                   graphcc_error *error);
// Fixes the value of the input that has the tensor's name. It stops being an input.
graphcc_status graphcc_options_add_constant(graphcc_options *options, const graphcc_tensor *value,
                                            graphcc_error *error);
// Shows the data that the input with the tensor's name will be given. That settles its open sizes
// and type, and its value if that decides a shape or an axis. It stays an input.
graphcc_status graphcc_options_add_example(graphcc_options *options, const graphcc_tensor *value,
                                           graphcc_error *error);
// Makes these tensors the outputs, in place of any that "output" has named. Names may hold commas.
graphcc_status graphcc_options_set_outputs(graphcc_options *options, const char *const *names,
                                           int count, graphcc_error *error);
void graphcc_options_free(graphcc_options *options);

// Quantizing

// `done` of `total` steps of an activity like "calibrating" are over. Each starts with 0.
typedef void graphcc_progress(void *target, const char *activity, int done, int total);

typedef struct {
    // A tensor for each input, with its name. The first axis counts samples: it is the input's
    // first, or comes before that.
    const graphcc_tensor *samples;
    int input_count;
    int float_count;                // how many of the layers with the largest own error stay float,
    const char *const *float_names; // besides these, up to a NULL; may be NULL
    int keeps_float_outputs;
    graphcc_progress *progress; // may be NULL
    void *target;
} graphcc_calibration;

// Makes a model with int8 weights, which have a scale for each channel, and int8 activations.
// `options` may be NULL; of them "dim", "input", "max-size", "ops" and "signature" count.
graphcc_status graphcc_quantize(const graphcc_model *model, const graphcc_options *options,
                                const graphcc_calibration *calibration, graphcc_model **quantized,
                                graphcc_error *error);

// Errors are root mean squares over the samples, as fractions of that of the float result.
typedef struct {
    const char *name, *op; // of a layer; `op` is NULL for an output of the model
    int stays_float;
    double own_error;   // with just this layer quantized
    double total_error; // in the quantized model
} graphcc_loss;
// Of a model from graphcc_quantize: each layer, then each float output. NULL past the last.
const graphcc_loss *graphcc_model_loss(const graphcc_model *model, int position);

// Programs

typedef struct graphcc_program graphcc_program;

// `options` may be NULL.
graphcc_status graphcc_compile(const graphcc_model *model, const graphcc_options *options,
                               graphcc_program **program, graphcc_error *error);
void graphcc_program_free(graphcc_program *program);

// A tensor of a program.
typedef struct {
    graphcc_tensor largest; // at the largest run-time sizes, with no data
    const char *type;       // "float32[batch, 48]"
    int id;                 // unique in the program
    int is_constant;
    // A quantized input or output stands for (level - zero_point) * scale.
    float scale; // 0 for any other tensor
    int zero_point;
} graphcc_value;

typedef struct {
    int input_count, output_count, step_count, threads;
    double flops; // at the largest sizes; a multiply-add is two
    int64_t weight_bytes, workspace_bytes;
    int64_t live_bytes; // the most that is live at once: no workspace could be smaller
    const char *dump;   // what the "dump" option asked for, or ""
    int state_count;    // "state" pairs, which count as neither inputs nor outputs
} graphcc_summary;

// A node of the model.
typedef struct {
    const char *name, *op;
} graphcc_origin;

// One of the kernels that run in turn.
typedef struct {
    const char *kind; // "convolution", "loops"...
    double flops, bytes;
    int origin_count, read_count, write_count;
    const graphcc_origin *origins; // the nodes fused in it
    const graphcc_value *const *reads, *const *writes;
} graphcc_step;

// These give NULL past the last position.
const graphcc_value *graphcc_program_input(const graphcc_program *program, int position);
const graphcc_value *graphcc_program_output(const graphcc_program *program, int position);
const graphcc_value *graphcc_program_state(const graphcc_program *program, int position);
// The axis along which a state grows, or -1; and whether a run changes it without a copy.
int graphcc_program_state_axis(const graphcc_program *program, int position);
int graphcc_program_state_is_in_place(const graphcc_program *program, int position);
const graphcc_summary *graphcc_program_summary(const graphcc_program *program);
// The kernels that a run launches on a GPU, if each loop goes round once; 0 for a CPU. A step that
// a GPU leaves to the host has a kind that starts with "host ".
int graphcc_program_launch_count(const graphcc_program *program);
// The steps are described on first use, which is why this can fail.
graphcc_status graphcc_program_steps(graphcc_program *program, const graphcc_step **steps,
                                     graphcc_error *error);

// What the "stream" option made of a program. Without it, all are 0.
typedef struct {
    int64_t period; // the outputs advance by so many steps of the named size at a time
    int64_t least_block, most_block;
    int64_t history_bytes; // in each context
} graphcc_stream;
graphcc_stream graphcc_program_stream(const graphcc_program *program);

// How one of a stream's inputs or outputs follows time.
typedef struct {
    int axis;      // -1 if it does not
    int64_t rate;  // its positions in a period
    int64_t delay; // how many zeros an output gives before the result for the whole signal
} graphcc_pace;
graphcc_pace graphcc_program_pace(const graphcc_program *program, const graphcc_value *value);

// Writes model.c at `path`, with model.h and any model.c.weights beside it: all of them, or none.
graphcc_status graphcc_emit_files(graphcc_program *program, const char *path, graphcc_error *error);

typedef enum { GRAPHCC_SOURCE, GRAPHCC_HEADER, GRAPHCC_WEIGHTS } graphcc_part;
// Returns 0, or anything else to stop with an error.
typedef int graphcc_writer(void *target, const void *data, size_t bytes);
// Hands one of those files to `write`, piece by piece. The "name" option defaults to "model".
graphcc_status graphcc_emit(graphcc_program *program, graphcc_part part, graphcc_writer *write,
                            void *target, graphcc_error *error);

// Operators

typedef enum {
    GRAPHCC_REFERENCE_TEXT,     // for a terminal: the operator `name`, or all names if it is NULL
    GRAPHCC_REFERENCE_MARKDOWN, // the manual; `name` is NULL
    GRAPHCC_REFERENCE_SCHEMA    // a JSON Schema of graph files; `name` is NULL
} graphcc_reference;
graphcc_status graphcc_describe_operators(graphcc_reference form, const char *name,
                                          graphcc_writer *write, void *target,
                                          graphcc_error *error);
// The schema, with the operators that the "ops" option adds. `options` may be NULL.
graphcc_status graphcc_describe_schema(const graphcc_options *options, graphcc_writer *write,
                                       void *target, graphcc_error *error);

// Running

typedef enum {
    GRAPHCC_ENGINE_TCC, // libtcc in this process: needs no compiler, and takes milliseconds
    GRAPHCC_ENGINE_CC,  // $CC and dlopen, with a cache under $XDG_CACHE_HOME
    // These need a program whose "target" is a GPU, and run on its "device". Each context has its
    // own copy of the weights there, and a run copies its tensors there and back.
    GRAPHCC_ENGINE_OPENCL, // the system's OpenCL driver
    GRAPHCC_ENGINE_CUDA    // $NVCC, with the same cache
} graphcc_engine;

// Makes the program's machine code, for the contexts that are made from now on.
graphcc_status graphcc_jit(graphcc_program *program, graphcc_engine engine, graphcc_error *error);

// The memory of one run at a time, and the state of one stream of runs.
typedef struct graphcc_context graphcc_context;

graphcc_status graphcc_context_new(graphcc_program *program, graphcc_context **context,
                                   graphcc_error *error);
void graphcc_context_free(graphcc_context *context);

// The current value of a state, in the order of the "state" options; NULL past the last. It starts
// as zeros, and each run that succeeds replaces it. Between runs its elements may be read and
// written. A run-time size that no input has is taken from its `shape`.
// A growing state starts empty, and its elements are private. Each run that succeeds advances its
// length in `shape`. To go back, lower that of the first state that has that size.
graphcc_tensor *graphcc_context_state(graphcc_context *context, int position);
// Zeroes every state, empties those that grow, and takes a stream back to its start.
void graphcc_context_reset(graphcc_context *context);

// Has each run call `observe` after every step, for profiling. NULL stops that.
typedef void graphcc_observer(void *target, int step);
void graphcc_context_observe(graphcc_context *context, graphcc_observer *observe, void *target);

// Runs the program on tensors in its order. Run-time sizes come from the inputs' shapes. An output
// needs only `data` and `bytes`, and must overlap nothing; the run fills in its type and shape.
// Allocates nothing.
graphcc_status graphcc_run(graphcc_context *context, const graphcc_tensor *inputs, int input_count,
                           graphcc_tensor *outputs, int output_count, graphcc_error *error);

// The work of a step, or of them all if `step` is -1, at the sizes of the context's last run.
typedef struct {
    double flops, bytes;
} graphcc_cost;
graphcc_status graphcc_context_cost(graphcc_context *context, int step, graphcc_cost *cost,
                                    graphcc_error *error);

// Checking

// What the model's nodes give, by the evaluator.
typedef struct graphcc_trace graphcc_trace;

typedef struct {
    graphcc_origin origin;
    graphcc_tensor tensor;
} graphcc_result;

// Runs the context's model as it was before any optimization, slowly, on the same inputs as
// graphcc_run takes.
graphcc_status graphcc_evaluate(graphcc_context *context, const graphcc_tensor *inputs,
                                int input_count, graphcc_trace **trace, graphcc_error *error);
// Each result comes after those that it depends on; NULL past the last. Constants, sequences and
// what is inside a subgraph are left out.
const graphcc_result *graphcc_trace_result(const graphcc_trace *trace, int position);
void graphcc_trace_free(graphcc_trace *trace);

#if defined(__GNUC__) && !defined(__TINYC__)
#pragma GCC visibility pop
#endif
#ifdef __cplusplus
}
#endif

#endif
