// The IR: tensors, and a list of nodes in the order that they run.
#ifndef GRAPHCC_IR_GRAPH_H
#define GRAPHCC_IR_GRAPH_H

#include "ir/nest.h"

typedef struct Node Node;
typedef LIST(Node *) NodeList;
typedef LIST(Tensor *) TensorList;

// No tensor may have more elements than this.
#define MAX_TENSOR_ELEMENTS (INT64_C(1) << 40)

typedef enum { TENSOR_INTERNAL, TENSOR_INPUT, TENSOR_OUTPUT } TensorRole;

// Dense and row-major, at the run-time value of its sizes.
struct Tensor {
    Pool *pool;
    int id;
    const char *name; // the model's name for it, or NULL
    TensorRole role;
    DType dtype;
    Node *writer;         // NULL for inputs and constants; the last, if there are several
    bool is_static;       // it has a fixed shape and depends on constants alone
    const void *data;     // a static tensor's elements, once they are known; maybe unaligned
    const Expr *elements; // a small tensor's elements in terms of symbols, if they are known
    // Levels stand for (level - zero_point) * scale: see ops/scales.h. No pass heeds the two.
    float scale; // otherwise 0
    int zero_point;
    bool rounds_rows; // of weights: the model lets a product with them round its rows to 8 bits
    bool is_cache;    // the next value of a growing state, which products read where it is
    const struct PackedBlocks *blocks; // that it stands for: see passes/blocks.c
    Shape shape;
};

// The node of the model that an IR node came from.
typedef struct {
    const char *name;  // may be empty
    const char *op;    // as the model spells it
    const char *place; // for Context.place
} Origin;
typedef LIST(const Origin *) OriginList;

// The statuses of generated code.
typedef enum {
    STATUS_OK,
    STATUS_SIZE,
    STATUS_INDEX,
    STATUS_WEIGHTS,
    STATUS_ARGUMENT,
    STATUS_DEVICE,
    STATUS_MEMORY
} Status;

// Ends the run with `status` unless `condition`, which has no loop variables, holds.
typedef struct {
    Expr condition;
    Status status;
} Check;

// Runs its members once for each value of `tile`, in any order or at once. Their extents and
// indices may use that symbol. Each temporary holds one tile's worth and is private to it.
typedef struct {
    Size tile, tile_count;
    NodeList members;
    TensorList temporaries;
    // An ordered group runs its tiles one after another, and so can carry tensors from each to the
    // next. Those are private to the group, and undefined at first.
    bool is_ordered;
    TensorList carried;
    NodeList originals; // the nodes that it took the place of
} Group;

// A call of a C function: see procedure.h.
typedef struct Procedure Procedure;
typedef struct {
    const Procedure *procedure;
    Tuple sizes;
    TensorList inputs, outputs;
} ProcedureCall;

// Sets a symbol to `value`, which has no loop variables and is within the symbol's bounds. Only the
// nodes after it may use the symbol.
typedef struct {
    Size symbol;
    Expr value;
} Measure;

// A value that has been measured, and the index that stands for it.
typedef struct {
    Expr value;
    Index index;
    bool is_data; // rather than a function of the caller's sizes
} Measured;

typedef struct Loop Loop; // see loop.h

typedef enum { NODE_NEST, NODE_CHECK, NODE_CALL, NODE_MEASURE, NODE_GROUP, NODE_LOOP } NodeKind;

struct Node {
    NodeKind kind;
    OriginList origins;
    const struct Tuning *tuning; // the routine that passes/pack.c arranged a nest for, or NULL
    const char *purpose;         // of a copy that feeds a routine, such as "pad"; or NULL
    struct { // node_inputs remembers its last answer, and the expressions that gave it
        Expr body, guard, finish;
        TensorList inputs;
    } known;
    union {
        Nest nest;
        Check check;
        ProcedureCall call;
        Measure measure;
        Group group;
        Loop *loop;
    };
};

// A state whose length changes from call to call. Its two tensors have a fixed capacity along that
// axis, in an order that passes may change, and the next is a scatter on the last.
typedef struct {
    Tensor *seen; // the input as the model has it. NULL for a state of one shape.
    int axis;
    Size next_length;
    bool appends; // it leaves alone the rows that there were, so it needs no copy
} Growth;

typedef struct {
    Context *context;
    Pool *pool;
    ExprList symbols;   // the run-time sizes
    int measured_count; // how many of the last symbols the run sets; the caller sets the others
    LIST(Measured) measured; // those that the next node may use
    ExprList
        counts; // the sizes that count a selection, which the header names if outputs have them
    TensorList inputs, outputs;
    int state_count;       // how many of the last outputs feed the last inputs on the next call
    const Growth *growths; // for each state
    struct Stream *stream; // with --stream
    NodeList nodes;
    ExprList counters;                 // of the loops whose bodies are being built, outermost first
    const struct PassOptions *options; // once the passes have begun
    const Origin *origin;              // given to the nodes added from now on; may be NULL
} Graph;

Graph *graph_new(Context *context);
static inline Size graph_size(const Graph *graph, int64_t size) {
    return index_constant(graph->pool, size);
}

static inline bool graph_measures(const Graph *graph, int symbol) {
    return symbol >= graph->symbols.count - graph->measured_count;
}

// The inputs, then the outputs.
static inline Tensor *graph_argument(const Graph *graph, int position) {
    int inputs = graph->inputs.count;
    return position < inputs ? graph->inputs.items[position]
                             : graph->outputs.items[position - inputs];
}

// A state pair's input, and its output.
static inline Tensor *graph_state(const Graph *graph, int state) {
    return graph->inputs.items[graph->inputs.count - graph->state_count + state];
}
static inline Tensor *graph_next_state(const Graph *graph, int state) {
    return graph->outputs.items[graph->outputs.count - graph->state_count + state];
}

// The symbol that a growing state's calls advance, or NULL.
static inline Size graph_state_length(const Graph *graph, int state) {
    const Growth *growth = &graph->growths[state];
    return growth->seen ? growth->seen->shape.at[growth->axis] : NULL;
}

// The first state whose length is this symbol, or -1.
int graph_state_of_length(const Graph *graph, Size symbol);

Tensor *tensor_new(Pool *pool, DType dtype, Shape shape);
// Borrows `data`.
Tensor *tensor_constant(Pool *pool, DType dtype, Shape shape, const void *data);
// The most bytes that it can take.
int64_t tensor_max_bytes(const Tensor *tensor);

// One element. A known one, at a constant position, becomes its value.
Expr expr_load(Tensor *tensor, Tuple position);
Tuple load_position(Expr load);
// What a load gives, where `map` defines its tensor.
Expr load_through(Expr load, const Nest *map);
// Whether a load is certain to be within its tensor, whatever guards or selects are around it.
bool load_is_in_bounds(Expr load);
// Whether every load in `e` is in bounds even where a guard or a select would have skipped it.
bool is_safe_to_evaluate(Expr e);
// A load's, and a store's, row-major offset in its tensor.
Index load_offset(Expr load);
Index store_offset(const Nest *nest);

Tensor *graph_input(Graph *graph, const char *name, DType dtype, Shape shape);
// Appends an output: a new tensor that is a copy of `value`.
Tensor *graph_output(Graph *graph, const char *name, Tensor *value);

// Appends a nest and returns its new output, which has the shape of its kept axes or of its base.
// What it stores is cast to `dtype`. A small result whose inputs are known is folded at once.
Tensor *graph_add(Graph *graph, const Nest *nest, DType dtype);
// The same for a map whose body is in terms of shape_variables(shape), and keeps its type.
Tensor *graph_map(Graph *graph, Shape shape, Expr body);
// A tensor of the given elements, which have no loop variables, in row-major order.
Tensor *graph_elements(Graph *graph, DType dtype, Shape shape, const Expr *elements);
// Appends a node for the caller to fill in.
Node *graph_append(Graph *graph, NodeKind kind);
// Appends a check, unless the condition is known. Returns false if it is known to be false.
bool graph_check(Graph *graph, Expr condition, Status status);

// A node for a nest that has its output already. It becomes that tensor's writer.
Node *node_new(const Nest *nest, OriginList origins);
// Records that `node` now does the work of `other` too.
void node_add_origins(Context *context, Node *node, const Node *other);
// The distinct tensors that a node reads, and writes. A group's temporaries are left out.
TensorList node_inputs(Context *context, const Node *node);
TensorList node_outputs(Context *context, const Node *node);
// Applies expr_rewrite to every expression in a node, but not to a scatter's base or a loop's
// carries.
void node_rewrite(Node *node, Rule *rule, void *data);

#endif
