// A tensor that is copied whole into another can live there from the start. That makes free the
// concatenations, and the outputs, whose parts have other readers too.
#include "passes/passes.h"

static Tuple moved_position(const Nest *copy, Tuple position) {
    Tuple moved = copy->store;
    for (int axis = 0; axis < moved.rank; axis++)
        moved.at[axis] = expr_substitute(moved.at[axis], &position);
    return moved;
}

static Expr move_load(Expr e, void *data) {
    const Nest *copy = data;
    if (e->op != OP_LOAD || e->tensor != copy->body->tensor)
        return e;
    return expr_load(copy->output, moved_position(copy, load_position(e)));
}

static int count_moving_axes(Shape shape) {
    int count = 0;
    for (int axis = 0; axis < shape.rank; axis++)
        count += !index_is(shape.at[axis], 1);
    return count;
}

// A scatter or a call can write a whole output in place of a tensor that has no other use.
static bool can_write_output(const Nest *copy, const Uses *use) {
    const Node *writer = use->writers.count == 1 ? use->writers.items[0] : NULL;
    return writer && use->readers.count == 1 && copy->body->tensor->role == TENSOR_INTERNAL &&
           (writer->kind == NODE_CALL || (writer->kind == NODE_NEST && writer->nest.base)) &&
           nest_is_whole(copy) && copy->output->role == TENSOR_OUTPUT;
}

static void move_output(Node *writer, const Nest *copy) {
    if (writer->kind == NODE_CALL) {
        writer->call.outputs.items[LIST_FIND(writer->call.outputs, copy->body->tensor)] =
            copy->output;
        copy->output->writer = writer;
        return;
    }
    writer->nest.store = moved_position(copy, writer->nest.store);
    writer->nest.output = copy->output;
}

static bool can_relocate(const Node *node, const Uses *uses, const bool *is_host,
                         bool has_layouts) {
    const Nest *copy = &node->nest;
    if (node->kind != NODE_NEST || !nest_is_map(copy) || copy->body->op != OP_LOAD)
        return false;
    const Tensor *source = copy->body->tensor;
    const Uses *use = &uses[source->id];
    // A place whose layout is fixed might be a slow one for the other readers.
    if (has_layouts ? !nest_is_whole(copy)
                    : uses[copy->output->id].is_pinned && use->readers.count > 1 &&
                          count_moving_axes(source->shape) > 2)
        return false;
    return (!use->is_pinned || can_write_output(copy, use)) && !source->is_static &&
           !is_host[source->id] && use->writers.count > 0 &&
           tuple_equal(copy->box, source->shape) &&
           tuple_equal(load_position(copy->body), shape_variables(copy->box));
}

// For each tensor, the position of the first node after its first writer that guards sizes.
static int *find_next_guards(const Graph *graph) {
    int *guards = BY_TENSOR(graph, int), guard = graph->nodes.count;
    for (int position = graph->nodes.count - 1; position >= 0; position--) {
        const Node *node = graph->nodes.items[position];
        if (node_guards_sizes(node))
            guard = position;
        else if (node->kind == NODE_NEST)
            guards[node->nest.output->id] = guard;
    }
    return guards;
}

// The place is used from the first writer on, when its sizes may not be known or checked yet.
static bool has_place_in_time(const Nest *copy, int position, const int *next_guards) {
    bool is_safe = nest_is_whole(copy) ||
                   (shape_is_fixed(copy->output->shape) && !(store_offset(copy)->has & HAS_SYMBOL));
    return is_safe || next_guards[copy->body->tensor->id] > position;
}

void relocate_tensors(Graph *graph, bool has_layouts) {
    const Uses *uses = find_uses(graph);
    bool *is_host = BY_TENSOR(graph, bool); // its uses are stale
    const int *next_guards = find_next_guards(graph);
    for (int position = graph->nodes.count - 1; position >= 0; position--) {
        Node *node = graph->nodes.items[position];
        if (!can_relocate(node, uses, is_host, has_layouts) ||
            !has_place_in_time(&node->nest, position, next_guards))
            continue;
        Nest copy = node->nest;
        const Uses *use = &uses[copy.body->tensor->id];
        FOR_EACH (reader, use->readers)
            node_rewrite(reader, move_load, &copy);
        FOR_EACH (writer, use->writers)
            move_output(writer, &copy);
        is_host[copy.output->id] = true;
        graph->nodes.items[position] = NULL;
    }
    compact_nodes(&graph->nodes);
    FOR_EACH (node, graph->nodes)
        if (node->kind == NODE_NEST)
            node->nest.output->writer = node;
}

void relocate_pass(Graph *graph) { relocate_tensors(graph, false); }
