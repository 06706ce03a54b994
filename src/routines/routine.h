// A routine is a way to run a reduction on the methods of runtime/. Each is defined in this folder
// and has a row in ROUTINES.
#ifndef GRAPHCC_ROUTINES_ROUTINE_H
#define GRAPHCC_ROUTINES_ROUTINE_H

#include "analysis/geometry.h"
#include "ir/levels.h"
#include "target/target.h"

// Of the refinements that suit, the first wins. So does the first GPU routine that takes a node.
// clang-format off
#define ROUTINES(X) \
    X(matmul) X(matvec) X(winograd) X(paired) X(matmul_float64) X(matmul_int32) \
    X(integer_matmul) X(integer_winograd) X(integer_paired) X(block_matmul) \
    X(micro_product) X(micro_wide_product) X(micro_depthwise) \
    X(depthwise) X(pool_sum) X(pool_max) X(pool_min) X(grouped) X(stencil) X(transpose) \
    X(gpu_attention) X(gpu_find_set) X(gpu_scatter) X(gpu_map) X(gpu_product) X(gpu_window) \
    X(gpu_reduce)
// clang-format on

typedef struct Routine Routine;
typedef struct Kernel Kernel;
struct Grid;

// A tuned nest keeps its batch axes, its rows and one column axis, in that order, and reduces over
// taps. Its body is an affine load of the input, times a load of the weights if it has them.
// Either may be narrow, and is then widened and centred: see stored_load.
typedef struct Tuning {
    const Routine *routine;
    int batch_axes;
    int side;                          // of Winograd's patch of outputs
    Tensor *zeros;                     // what a tap outside the input reads, or NULL
    Tensor *transformed;               // what the routine reads in place of the weights, or NULL
    Tensor *corrections;               // see gk_operands
    const struct Attention *attention; // what a group on gpu_attention computes
    const struct PackedBlocks *blocks; // what block_matmul reads,
    int64_t first_panel;               // from this panel on
    bool has_surplus;                  // see micro.h
} Tuning;

// The function gk_NAME. Only `name` must be set.
typedef struct {
    const char *name;
    Features needs;
    gk_scratch (*scratch)(const gk_shape *shape);
    bool (*is_of_use)(const Geometry *geometry);
} Method;

// A tuned nest as it would be on another routine.
typedef struct {
    Graph *graph;
    const Nest *nest;
    Tuning tuning;
    Geometry geometry;
    gk_shape largest;
    double repeats; // how often a group runs it
} Trial;

enum { MAX_METHODS = 3, WIDEST_SWATH = 4 * GK_PANEL };

struct Routine {
    const char *name;
    bool is_product; // its columns are the weights' alone; a window's are channels of the input too
    bool is_integer; // it sums levels in int32
    bool is_micro;   // its methods are plain C that any engine compiles, and give exact sums
    DType wide_type; // of its operands and sums, if those are neither float32 nor levels
    bool has_groups; // a window whose column reads each channel of its group
    bool is_special; // the roles of the axes alone do not choose it: see pack.c and untuned.c
    Combine combine;
    // Appends the nests that pack the weights, and returns what replaces them. NULL if it has none.
    Expr (*pack)(Graph *graph, const Nest *nest, Expr weights);
    double pace; // terms for each lane in a cycle; it must be set

    // The roles of a nest's axes choose a plain routine. The others each refine a plain one.
    const Routine *refines;
    Features needs;
    bool is_transform; // one of Winograd's: it needs scratch, and can be given up
    bool has_patches;  // so its axes never merge
    bool is_late;      // it is chosen once weights are folded and groups are made
    bool (*suits)(const Trial *trial);
    // Makes the tensors of the tuning from the weights, or declines. May be NULL.
    bool (*prepare)(Trial *trial);

    void (*lower)(Kernel *kernel); // chooses the blocks; may be NULL
    // Each is tried in turn as the code runs. The last never declines.
    const Method *methods[MAX_METHODS];

    // A GPU routine has just a name, and this: it fills in the grid of a node, or declines. The
    // kernel should have work for so many multiprocessors.
    bool (*spread)(const Node *node, int units, struct Grid *grid);
};

#define DECLARE_ROUTINE(name) extern const Routine routine_##name;
ROUTINES(DECLARE_ROUTINE)
extern const Routine *const routines[]; // ends with NULL

// Methods that several routines fall back on.
extern const Method method_matmul, method_streamed_row, method_quads, method_duos;

static inline bool has_weights(const Node *node) {
    return node->tuning && node->tuning->routine->pack;
}
static inline Expr tuned_input(const Node *node) {
    return stored_load(has_weights(node) ? node->nest.body->operands[0] : node->nest.body);
}
static inline Expr tuned_weights(const Nest *nest) { return stored_load(nest->body->operands[1]); }
static inline bool has_transform(const Node *node) {
    return node->tuning && node->tuning->routine->is_transform;
}

// Which refinements may be taken.
typedef struct {
    bool is_late, allows_transforms, allows_preparing;
} Allowance;

// Moves a tuned node, which a group may run many times, to the first refinement that suits it.
void refine_routine(Graph *graph, Node *node, Allowance allowance, double repeats);
// Whether its shape would allow a late one.
bool may_be_refined_late(const Node *node);
// The same node as a direct product. Its weights may be still to fold.
Node *without_transform(Node *node);

// The tensors that a node's kernels read: its inputs, as its tuning changes them.
TensorList kernel_inputs(Context *context, const Node *node);

#endif
