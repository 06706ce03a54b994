// A nest that reads every channel of a tensor at the same computed places would work those out
// again for each channel, with their weights. Tables hold them instead, and the channels become the
// vectors.
#include "passes/passes.h"

enum { MIN_CHANNELS = 3, MIN_OPERATIONS = 3, MIN_POINTS = 4096, EXACT_IN_A_FLOAT = 1 << 22 };

// The kept axes along which a load moves while its computed coordinates stay.
static Axes find_channels(const Nest *nest) {
    FOR_EACH_OF (load, expr_find(nest->body, OP_LOAD)) {
        Axes computed = 0;
        for (int k = 0; k < load->count; k++)
            computed |= load->operands[k]->has & HAS_LOAD ? load->operands[k]->axes : 0;
        Axes channels = load->axes & ~computed & first_axes(nest->kept);
        // A map of whole rows finds each one's place just once.
        if (computed &&
            !(nest_is_map(nest) && (load->operands[load->count - 1]->axes & channels)) &&
            count_points(nest, channels) >= MIN_CHANNELS)
            return channels;
    }
    return 0;
}

static bool is_worth_a_table(Expr e) {
    int operations = 0;
    FOR_EACH_OF (part, expr_parts(e))
        operations += op_is_primitive(part->op) || part->op == OP_SELECT;
    bool fits = e->op == OP_CLAMP ? e->high <= EXACT_IN_A_FLOAT
                                  : e->dtype == DTYPE_FLOAT32 || e->dtype == DTYPE_BOOL;
    // A constant table of integers becomes one that vectors can read.
    return fits && (operations >= MIN_OPERATIONS || (e->op == OP_CLAMP && expr_is_static(e))) &&
           is_safe_to_evaluate(e);
}

// The largest parts of `e` that the channels share.
static void find_shared(Expr e, Axes channels, ExprList *seen, ExprList *shared) {
    if (!e->axes || !(e->has & HAS_LOAD) || LIST_HAS(*seen, e))
        return;
    PUSH(e->pool->context, *seen, e);
    if (!(e->axes & channels) && is_worth_a_table(e))
        PUSH(e->pool->context, *shared, e);
    else
        for (int k = 0; k < e->count; k++)
            find_shared(e->operands[k], channels, seen, shared);
}

// Two neighbouring computed coordinates become the quotient and the remainder of one place.
static Expr join_places(Expr load, void *data) {
    Axes channels = *(const Axes *)data;
    for (int k = 0; load->op == OP_LOAD && k + 1 < load->count; k++) {
        Index row = load->operands[k], column = load->operands[k + 1];
        Size height = load->tensor->shape.at[k], width = load->tensor->shape.at[k + 1];
        if (row->op != OP_CLAMP || column->op != OP_CLAMP ||
            ((row->axes | column->axes) & channels) || !(row->axes & column->axes) ||
            !shape_is_fixed(TUPLE(height, width)) ||
            height->high * width->high > EXACT_IN_A_FLOAT || !load_is_in_bounds(load))
            continue;
        Expr real = expr_cast(index_add(index_multiply(row, width), column), DTYPE_FLOAT32);
        Index place = index_clamp(real, index_offset(index_multiply(height, width), -1));
        Tuple position = tuple_with(load_position(load), k, index_divide(place, width));
        return expr_load(load->tensor, tuple_with(position, k + 1, index_modulo(place, width)));
    }
    return load;
}

static void make_tables(Graph *graph, Nest *nest, Axes channels) {
    nest->body = expr_rewrite(nest->body, join_places, &channels);
    ExprList seen = {0}, shared = {0};
    find_shared(nest->body, channels, &seen, &shared);
    FOR_EACH (e, shared) {
        AxisList axes = axis_list(e->axes & nest_reduced_axes(nest));
        AxisList kept = axis_list(e->axes & first_axes(nest->kept));
        axis_list_sort(&kept, store_offset(nest));
        axis_list_append(&axes, kept);
        Expr entry = hoist(graph, nest, e->op == OP_CLAMP ? expr_cast(e, DTYPE_FLOAT32) : e, axes);
        entry = e->op == OP_CLAMP ? index_clamp(entry, e->operands[1]) : entry;
        nest->body = expr_replace(nest->body, e, entry);
    }
}

// A map that copies a tensor with one axis moved to the end, or back from there.
static Nest transposition(Tensor *plain, Tensor *moved, const int *order, bool is_back) {
    Nest nest = nest_over(plain->pool, plain->shape);
    Tuple position = tuple_permute(nest.store, order);
    nest.body = is_back ? expr_load(moved, position) : expr_load(plain, nest.store);
    nest.store = is_back ? nest.store : position;
    nest.output = is_back ? plain : moved;
    return nest;
}

// The tensor that would hold `tensor` with the one coordinate that follows `channel` last, in
// `order`. NULL if there is no such coordinate, or it is last already.
static Tensor *with_channels_last(const Tensor *tensor, Tuple position, Index channel, int *order) {
    int count = 0;
    for (int k = 0; k < position.rank; k++) {
        if (position.at[k] == channel)
            order[position.rank - 1] = k;
        else if (!(position.at[k]->axes & channel->axes))
            order[count++] = k;
        else
            return NULL;
    }
    if (count + 1 != position.rank || order[count] == count)
        return NULL;
    return tensor_new(tensor->pool, tensor->dtype, tuple_permute(tensor->shape, order));
}

// Where places follow the last axis, vectors would be gathered a lane at a time. So a sum over such
// places runs along the channels, between two transposed copies. Appends the first, and returns the
// second or NULL.
static Node *run_along_channels(Graph *graph, Node *node, Axes channels) {
    Nest *nest = &node->nest;
    Expr gathered = NULL;
    FOR_EACH_OF (load, expr_find(nest->body, OP_LOAD))
        if (load->axes & channels) {
            if (gathered)
                return NULL;
            gathered = load;
        }
    AxisList axes = axis_list(channels);
    Index channel = nest_variable(nest, axes.at[axes.count - 1]);
    if (!gathered || gathered->dtype != DTYPE_FLOAT32 || !nest_is_reduction(nest) ||
        graph->options->has_workspace_limit || channel->high + 1 < GK_PANEL ||
        !(gathered->operands[gathered->count - 1]->has & HAS_LOAD) || !nest_is_whole(nest) ||
        count_points(nest, ~(Axes)0) < 3.0 * (double)shape_max_count(gathered->tensor->shape))
        return NULL;
    int from[MAX_AXES], to[MAX_AXES];
    Tensor *input = with_channels_last(gathered->tensor, load_position(gathered), channel, from);
    Tensor *output = with_channels_last(nest->output, nest->store, channel, to);
    if (!input || !output)
        return NULL;
    Nest before = transposition(gathered->tensor, input, from, false);
    Nest after = transposition(nest->output, output, to, true);
    PUSH(graph->context, graph->nodes, node_new(&before, node->origins));
    nest->body = expr_replace(nest->body, gathered,
                              expr_load(input, tuple_permute(load_position(gathered), from)));
    nest->store = tuple_permute(nest->store, to);
    nest->output = output;
    output->writer = node;
    return node_new(&after, node->origins);
}

void places_pass(Graph *graph) {
    FOR_EACH_OF (node, take_nodes(graph)) {
        Nest *nest = &node->nest;
        int first_table = graph->nodes.count;
        bool is_heavy = node->kind == NODE_NEST && !nest->base && !nest->output->is_static &&
                        count_points(nest, ~(Axes)0) >= MIN_POINTS;
        Axes channels = is_heavy ? find_channels(nest) : 0;
        if (channels)
            make_tables(graph, nest, channels);
        for (int k = first_table; k < graph->nodes.count; k++)
            node_add_origins(graph->context, graph->nodes.items[k], node);
        Node *after = channels ? run_along_channels(graph, node, channels) : NULL;
        PUSH(graph->context, graph->nodes, node);
        if (after)
            PUSH(graph->context, graph->nodes, after);
    }
}
