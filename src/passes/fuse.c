// Fusion by substitution: a load of a tensor becomes the expression that defines the tensor.
// Each sweep runs backwards, so that a node's readers have their final form when it is reached.
#include "base/map.h"
#include "ir/axes.h"
#include "ir/levels.h"
#include "passes/passes.h"
#include "routines/gpu/spread.h"

// Limits on one nest's expressions, which bound the work for each node.
enum { MAX_FUSED_NODES = 200, MAX_FUSED_DEPTH = 64 };

typedef struct {
    Context *context;
    Sweep sweep;
    NodeList *readers; // by tensor id; only those that the sweep has passed
    Map large;         // the nodes that are too large to take any more
} Fuser;

static bool has_computed_position(Expr load) {
    for (int axis = 0; axis < load->count; axis++)
        if (load->operands[axis]->has & HAS_LOAD)
            return true;
    return false;
}

// Whether the map costs no more to repeat than a load of its result.
static bool is_view(const Nest *map) {
    Expr body = map->body;
    return body->op == OP_LOAD ? !has_computed_position(body)
                               : !body->axes && !(body->has & HAS_LOAD);
}

// Whether every element of `tensor` would still be computed at most once.
static bool reads_once(const Nest *reader, const Tensor *tensor) {
    ExprList inner =
        expr_find_under(reader->pool, (Expr[]){reader->body, reader->guard}, 2, OP_LOAD);
    double reads = 0;
    FOR_EACH_OF (load, loads_of(reader, tensor)) {
        bool is_inner = !nest_is_reduction(reader) || LIST_HAS(inner, load);
        reads += count_points(reader, first_axes(is_inner ? reader->box.rank : reader->kept));
    }
    return reads <= (double)shape_max_count(tensor->shape);
}

// The number of loads in a reduction's body that no choice of axes makes affine.
static int count_irregular_loads(Nest nest) {
    if (nest.body->has & HAS_DIVISION)
        split_divided_axes(&nest);
    int count = 0;
    FOR_EACH_OF (load, expr_find(nest.body, OP_LOAD))
        count += !load->tensor->is_static && !index_is_affine(load_offset(load), load->axes);
    return count;
}

static bool is_too_large(const Nest *nest) {
    return nest_result(nest)->depth > MAX_FUSED_DEPTH || nest_nodes(nest).count > MAX_FUSED_NODES;
}

static Expr inline_load(Expr e, void *data) {
    const Nest *map = data;
    return e->op == OP_LOAD && e->tensor == map->output ? load_through(e, map) : e;
}

// Whether the map's levels take less memory than what they are made from.
static bool narrows(const Nest *map) {
    if (!dtype_is_byte(map->output->dtype) || map->output->is_static)
        return false;
    FOR_EACH_OF (load, nest_loads(map))
        if (load->axes && !load->tensor->is_static && dtype_bytes(load->dtype) > 1)
            return true;
    return false;
}

// Whether the map only scales or shifts one tensor, for a product that reads it once for each tile.
static bool is_cheap_operand(const Nest *reader, const Nest *map) {
    enum { MOST_COST = 2 };
    int cost = 0, whole_loads = 0;
    FOR_EACH_OF (part, expr_parts(map->body)) {
        cost += op_is_primitive(part->op) ? primitive_info(part->op)->cost
                : part->op == OP_SELECT   ? MOST_COST
                                          : 0;
        whole_loads += part->op == OP_LOAD && part->axes == moving_axes(map);
    }
    Roles roles;
    return cost <= MOST_COST && whole_loads == 1 && find_product_roles(reader, &roles) &&
           (roles.left->op == OP_LOAD && roles.left->tensor == map->output) !=
               (roles.right->op == OP_LOAD && roles.right->tensor == map->output);
}

static bool may_take_map(const Fuser *fuser, const Nest *reader, const Nest *map, bool is_only) {
    bool is_static = map->output->is_static;
    if (reader->base == map->output || (fuser->sweep == SWEEP_STATIC && !reader->output->is_static))
        return false;
    if (is_view(map))
        return true;
    if (!is_only || is_static != reader->output->is_static || narrows(map))
        return false;
    if (fuser->sweep == SWEEP_OPERANDS)
        return is_cheap_operand(reader, map);
    if (fuser->sweep == SWEEP_STATIC) // packing reads a little more than all, for its padding
        return nest_is_map(reader) && loads_of(reader, map->output).count == 1 &&
               shape_max_count(reader->box) <= 16 * shape_max_count(map->box);
    return (nest_is_map(reader) || fuser->sweep == SWEEP_PROLOGUES) &&
           reads_once(reader, map->output);
}

static bool inline_map(const Fuser *fuser, Node *reader, const Nest *map, bool is_only) {
    if (reader->kind != NODE_NEST || !may_take_map(fuser, &reader->nest, map, is_only))
        return false;
    Nest fused = reader->nest;
    nest_rewrite(&fused, inline_load, (void *)map);
    if (is_too_large(&fused))
        return false;
    if (nest_is_reduction(&fused) &&
        (fused.body->op == OP_MULTIPLY || !reads_once(&reader->nest, map->output)) &&
        count_irregular_loads(fused) > count_irregular_loads(reader->nest))
        return false;
    reader->nest = fused;
    return true;
}

// Turns the map `reader` into the reduction that it reads, with itself as the finish.
static bool inline_reduction(Node *reader, const Nest *reduction) {
    const Nest *map = &reader->nest;
    if (reader->kind != NODE_NEST || !nest_is_map(map) || !reads_once(map, reduction->output) ||
        reduction->output->is_static || map->box.rank + reduction->box.rank > MAX_AXES)
        return false;
    ExprList loads = loads_of(map, reduction->output);
    if (loads.count != 1 || !load_is_in_bounds(loads.items[0]) ||
        has_computed_position(loads.items[0]))
        return false;

    Nest fused = *map;
    Tuple values = load_position(loads.items[0]);
    for (int axis = reduction->kept; axis < reduction->box.rank; axis++)
        tuple_push(&values, nest_add_axis(&fused, reduction->box.at[axis]));
    fused.combine = reduction->combine;
    fused.initial = reduction->initial;
    fused.body = expr_substitute(reduction->body, &values);
    fused.guard = expr_substitute(reduction->guard, &values);
    fused.finish =
        expr_replace(map->body, loads.items[0], expr_substitute(reduction->finish, &values));
    if (is_too_large(&fused) || count_irregular_loads(fused) > count_irregular_loads(*reduction))
        return false;
    reader->nest = fused;
    return true;
}

static void add_reader(Fuser *fuser, TensorList inputs, Node *reader) {
    enum { RECENT = 8 }; // a repeat further back only stops a fusion
    FOR_EACH (input, inputs) {
        NodeList *readers = &fuser->readers[input->id];
        bool is_known = false;
        for (int k = readers->count - 1; k >= 0 && k >= readers->count - RECENT; k--)
            is_known |= readers->items[k] == reader;
        if (!is_known)
            PUSH(fuser->context, *readers, reader);
    }
}

// Beside a GPU the user's C runs on the host, and must not take a reduction there with it.
static bool moves_to_host(const Node *reader, const Nest *nest) {
    return is_for_gpu(nest->pool) && reader->kind == NODE_NEST &&
           ((nest->body->has | reader->nest.body->has) & HAS_CALL) &&
           !(nest_is_map(nest) && nest_is_map(&reader->nest));
}

static bool fuse_into(Fuser *fuser, Node *reader, const Nest *nest, bool is_only) {
    if (map_get_pointer(&fuser->large, reader) || moves_to_host(reader, nest))
        return false;
    if (fuser->sweep == SWEEP_FINISHES)
        return is_only && nest_is_reduction(nest) && inline_reduction(reader, nest);
    return nest_is_map(nest) && (fuser->sweep != SWEEP_STATIC || nest->output->is_static) &&
           inline_map(fuser, reader, nest, is_only);
}

// Returns whether the node is still needed.
static bool fuse_node(Fuser *fuser, Node *node, TensorList inputs) {
    const Nest *nest = &node->nest;
    if (node->kind != NODE_NEST || nest->output->role != TENSOR_INTERNAL || nest->output->blocks ||
        !nest_is_whole(nest))
        return true;
    NodeList readers = fuser->readers[nest->output->id];
    bool is_needed = false;
    FOR_EACH (reader, readers) {
        if (!fuse_into(fuser, reader, nest, readers.count == 1)) {
            is_needed = true;
            continue;
        }
        add_reader(fuser, inputs, reader);
        Node earlier = {0};
        node_add_origins(fuser->context, &earlier, node);
        node_add_origins(fuser->context, &earlier, reader);
        reader->origins = earlier.origins;
    }
    return is_needed;
}

void substitute(Graph *graph, Sweep kind) {
    Context *context = graph->context;
    Fuser fuser = {context, kind, BY_TENSOR(graph, NodeList), {0}};
    for (int position = graph->nodes.count - 1; position >= 0; position--) {
        Node *node = graph->nodes.items[position];
        TensorList inputs = node_inputs(context, node);
        if (!fuse_node(&fuser, node, inputs)) {
            graph->nodes.items[position] = NULL;
            continue;
        }
        add_reader(&fuser, inputs, node);
        if (node->kind == NODE_NEST && is_too_large(&node->nest))
            map_put_pointer(context, &fuser.large, node, node);
    }
    compact_nodes(&graph->nodes);
}

void fuse_pass(Graph *graph) {
    substitute(graph, SWEEP_MAPS);
    substitute(graph, SWEEP_FINISHES);
    if (is_for_micro(graph->pool)) // to save memory, also the maps that read a finish's levels
        substitute(graph, SWEEP_FINISHES);
    substitute(graph, SWEEP_PROLOGUES);
    prune_pass(graph);
}
