// The state of one build, and the names that its nodes can see. Private to src/ops.
#ifndef GRAPHCC_OPS_SCOPE_H
#define GRAPHCC_OPS_SCOPE_H

#include "ops/build.h"
#include "ops/call.h"
#include "ops/catalog.h"

typedef struct {
    const char *name;
    Size size;       // NULL while it is open
    int64_t example; // its value in the examples, or -1
    bool is_used;    // the model mentions it
    bool is_bound;   // it bounds a size that comes from data
} NamedSize;

typedef struct {
    Context *context;
    Graph *graph;
    const BuildOptions *options;
    Catalog catalog;
    Map signatures; // by row
    Map sizes;      // NamedSize by name
    LIST(NamedSize *) size_list;
    Map examples;        // Array by input tensor
    bool hides_examples; // while something is tried that must do without them
    Map variables;       // the names that something is differentiated by
    Map promoted;        // by name, the inputs that stand for constants among those
    int64_t node_count;  // of each graph that has been built or tried
    Map repeats;         // by node, how often call_repeat has been asked
    TensorList flushed;  // the inputs without their subnormals
    Tensor *calls;       // the state that counts the calls, once something reads it
    bool has_unused;     // some scope has nodes that nothing needs
    bool checks_unused;  // this build is just to find mistakes in those,
    bool has_mistake;    // and it has
} Build;

typedef struct {
    const ModelNode *node;
    StringList reads; // by it and its subgraphs
} UnusedNode;

// The names of one graph, subgraph or function body.
typedef struct Scope {
    Build *build;
    const struct Scope *outer;
    const Model *model;
    Map values;
    Map needed;              // the names that the wanted outputs depend on
    LIST(UnusedNode) unused; // the other nodes, in an order that they can be built in
    int depth;
} Scope;

typedef LIST(const ModelNode *) ModelNodeList;

// scope.c

// NULL if neither this scope nor one around it has the name.
const Value *scope_find(const Scope *scope, const char *name);
void scope_define(Scope *scope, const char *name, Value value);
// Defines the model's constants and builds the nodes that `wanted` needs, once its inputs are
// defined. Returns the wanted values.
ValueList scope_build(Scope *scope, StringList wanted);
// Builds one node, whose inputs are defined.
void scope_build_node(Scope *scope, const ModelNode *node);
// Fails if an operator of these nodes has no row.
void require_supported(const Scope *scope, ModelNodeList nodes);
// depth + 1, or a failure at the limit.
int scope_deeper(Context *context, int depth);
// `model.json:3:5: node "a" (add)`
const char *node_place(const Scope *scope, const ModelNode *node);
StringList model_output_names(Context *context, const Model *model);

// order.c

// The nodes that `wanted` needs, each after those that it reads and otherwise in the file's order.
// Sets scope->needed and scope->unused. Fails on a name that is defined twice or not at all, and on
// a cycle.
ModelNodeList order_nodes(Scope *scope, StringList wanted);

// unused.c

// Builds scope->unused, after the other nodes. Fails on a mistake, and passes over what is just not
// supported.
void check_unused(Scope *scope);

// inputs.c

// Gives the graph its inputs and run-time sizes, and defines their names.
void define_inputs(Scope *scope);
// Fails if a --dim names a size that the model has not mentioned.
void check_sizes_used(const Build *build);
// What --dim gives this name, which is that of a size from data; or NULL.
Size claim_bound(Build *build, const char *name);
// Leaves out of the graph's symbols those that are just such bounds, and so not the caller's to
// set.
void drop_bounds(const Build *build);
// " --dim NAME=VALUE", as a shell takes it.
const char *dim_flag(Context *context, const char *name, const char *value);
// A sum of products of integers and named sizes, such as "batch * length + 1".
Size parse_size(Build *build, const char *text);

// derivatives.c

// Finds the variables, before any name is defined. Returns `outputs` and the other names to build.
StringList prepare_derivatives(Scope *scope, StringList outputs);
// Makes inputs of the constants that the options differentiate by.
void promote_constants(Scope *scope);
// The tensor that a name should stand for: `tensor` itself, unless the name is a variable.
Tensor *differentiable_tensor(const Scope *scope, const char *name, Tensor *tensor);
// Appends the outputs that the options ask for. No gradient can be taken afterwards.
void add_derivatives(const Scope *scope, StringList outputs);

// states.c

// The pairs, with each that has a * replaced by those that it matches.
StatePairList match_states(Context *context, const Model *model, const BuildOptions *options);
// `outputs`, then those of the model's own outputs that only a state needs.
StringList with_state_outputs(const Scope *scope, StringList outputs);
// Checks the states' inputs, before any node is built. They change, so no example stands for one.
// If a state is of floats, the other inputs lose their subnormals.
void prepare_states(Scope *scope);
// Moves each pair to the end of the graph's inputs and outputs.
void connect_states(const Build *build);

// caches.c

// If `output` is `input` after a scatter, appends it to the graph's outputs and returns true.
bool connect_update(Graph *graph, Tensor *input, Tensor *output);
// For a pair of unequal shapes: appends an input and an output to the graph, or fails.
Growth connect_growth(Graph *graph, Tensor *input, Tensor *output);

// operands.c

// The values of a node's inputs, with numbers made into constants.
Value *node_operands(const Scope *scope, const struct Signature *signature, const ModelNode *node);

#endif
