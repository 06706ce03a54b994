// Kernels: nests in the form that the emitter prints.
#ifndef GRAPHCC_PASSES_KERNEL_H
#define GRAPHCC_PASSES_KERNEL_H

#include "ir/levels.h"
#include "passes/schedule.h"

// These agree with runtime/shape.h.
enum { PANEL_COLUMNS = 16, TILE_ROWS = 6, WINDOW_AXES = 3 };

// The tuned routines in runtime/.
typedef enum {
    ROUTINE_MATMUL, // also convolution
    ROUTINE_MATVEC,
    ROUTINE_PAIRED,
    ROUTINE_WINOGRAD,
    ROUTINE_DEPTHWISE,
    ROUTINE_POOL_SUM,
    ROUTINE_POOL_MAX,
    ROUTINE_POOL_MIN,
    ROUTINE_INTEGER_MATMUL, // also convolution, and a single row
    ROUTINE_INTEGER_PAIRED,
    ROUTINE_INTEGER_WINOGRAD,
    ROUTINE_COUNT
} Routine;

static inline bool is_integer_routine(Routine routine) { return routine >= ROUTINE_INTEGER_MATMUL; }

// A tuned nest keeps its batch axes, its rows and one column axis, in that order, and reduces over
// taps. Its body is an affine load of the input, times a load of the weights if it has them.
// Either may be narrow, and is then widened and centred: see stored_load.
typedef struct Tuning {
    Routine routine;
    int batch_axes;
    bool has_weights;    // they are in panels of PANEL_COLUMNS, or can be read as if they were
    int tile;            // Winograd: the side of an output tile
    Tensor *zeros;       // what a tap outside the input reads, or NULL
    Tensor *transformed; // Winograd: what the routine reads in place of the weights
    Tensor *corrections; // paired: see gk_operands
} Tuning;

static inline Expr tuned_input(const Node *node) {
    return stored_load(node->tuning->has_weights ? node->nest.body->operands[0] : node->nest.body);
}
static inline Expr tuned_weights(const Node *node) {
    return stored_load(node->nest.body->operands[1]);
}
static inline bool has_narrow_operand(const Node *node) {
    return tuned_input(node)->dtype != DTYPE_FLOAT32 ||
           (node->tuning->has_weights && tuned_weights(node)->dtype != DTYPE_FLOAT32);
}

// gk_axis and gk_shape of runtime/shape.h, which explains the fields.
// clang-format off
#define AXIS_FIELDS(X) \
    X(outputs) X(output_stride) X(taps) X(tap_stride) X(weight_stride) \
    X(first) X(step) X(dilation) X(limit)
#define GEOMETRY_FIELDS(X) \
    X(columns) X(panel_stride) X(depth) X(depth_stride) X(weight_stride) X(block) \
    X(prefetches) X(tile)
#define AS_FIELD(name) Index name;
typedef struct { AXIS_FIELDS(AS_FIELD) } WindowAxis;
typedef struct { WindowAxis axes[WINDOW_AXES]; GEOMETRY_FIELDS(AS_FIELD) } Geometry;
#undef AS_FIELD
// clang-format on

// In a kernel every tensor is a stand-in of rank 1, with the id of the tensor that it stands for.
typedef struct Kernel {
    const Node *node;
    Nest nest;
    double flops;

    // Plain loops. The axes are in loop order; those that are not kept run from `begin` to `end`.
    // A scatter's kernel only does the updates: the kernel before it copies the base.
    Index *begin, *end;
    int vector_axis;  // the last kept axis, the last axis, or -1
    bool is_jammed;   // the few points of the last kept axis go through the inner loops together
    bool copies_base; // it has nothing to do when the plan puts the base and the output together

    // A call of a routine for each point of the batch axes. The nest has just those, one row axis
    // and the column axis, and only its finish and store apply.
    const Tuning *tuning;
    Geometry geometry;
    Expr input, weights; // loads of the first element of each, which may lie outside the input
    Expr input_zero, weight_zero; // as gk_narrow's `zero`, if they are narrow
    int passes;                   // the rows go in this many parts, each through every batch
    Tensor *scratch;              // for each thread, or NULL
} Kernel;

// The tensors that a node's kernels read: its inputs, as its tuning changes them.
TensorList kernel_inputs(Context *context, const Node *node);

// The name of a routine in runtime/, without its prefix.
const char *routine_name(Routine routine);

// The same nest on stand-ins.
Nest flatten_nest(const Nest *nest);
Expr flatten_loads(Expr e);

Kernel *lower_to_loops(const Node *node, const Nest *source);
// The same with no vectors, for small code.
Kernel *lower_to_scalar_loops(const Node *node, const Nest *source);
Kernel *lower_to_routine(const Node *node);

// Describes the rows, taps and guard of a nest in tuned form. False if no routine can run them.
bool describe_geometry(const Nest *nest, const Tuning *tuning, Geometry *geometry);
// The same for a tuning that is complete: its zeros must serve too.
bool can_run_routine(const Nest *nest, const Tuning *tuning, Geometry *geometry);

#endif
