// A nest that reads every channel of a tensor at the same computed places would work those out
// again for each channel, with their weights. Tables hold them instead.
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

void places_pass(Graph *graph) {
    FOR_EACH_OF (node, take_nodes(graph)) {
        Nest *nest = &node->nest;
        int first_table = graph->nodes.count;
        if (node->kind == NODE_NEST && !nest->base && !nest->output->is_static &&
            count_points(nest, ~(Axes)0) >= MIN_POINTS && find_channels(nest))
            make_tables(graph, nest, find_channels(nest));
        for (int k = first_table; k < graph->nodes.count; k++)
            node_add_origins(graph->context, graph->nodes.items[k], node);
        PUSH(graph->context, graph->nodes, node);
    }
}
