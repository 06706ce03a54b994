// A growing state is in its next value's place, so the scatter of its new rows becomes a map, which
// has vectors and threads. If it is the weights of a product, it is kept in panels. So attention
// reads its keys and values where they are.
#include "ir/axes.h"
#include "passes/passes.h"

typedef struct {
    Tensor *state, *next;
    int axis, first; // of the columns; where the panels' goes, which is not after the growing one
} Cache;

static Tuple in_panels(Tuple position, const Cache *cache) {
    int axis = cache->axis;
    Size panel = index_constant(position.at[axis]->pool, GK_PANEL);
    Tuple moved = tuple_insert(tuple_remove(position, axis), cache->first,
                               index_divide(position.at[axis], panel));
    tuple_push(&moved, index_modulo(position.at[axis], panel));
    return moved;
}

static Expr move_load(Expr e, void *data) {
    const Cache *cache = data;
    if (e->op != OP_LOAD || (e->tensor != cache->state && e->tensor != cache->next) ||
        e->count == e->tensor->shape.rank)
        return e;
    return expr_load(e->tensor, in_panels(load_position(e), cache));
}

// The axis of the cache that is a product's columns, or -1.
static int column_axis(const Node *reader, const Tensor *cache) {
    if (reader->kind != NODE_NEST || !nest_is_sum_of_products(&reader->nest))
        return -1;
    Nest split = reader->nest;
    split_divided_axes(&split);
    const Nest *nest = &split;
    for (int side = 0; side < 2; side++) {
        Expr load = stored_load(nest->body->operands[side]);
        Axes others = nest->body->operands[!side]->axes | nest_reduced_axes(nest);
        for (int axis = 0; load->op == OP_LOAD && load->tensor == cache && axis < load->count;
             axis++)
            if (load->operands[axis]->op == OP_VARIABLE && !(load->operands[axis]->axes & others) &&
                expr_is_constant(cache->shape.at[axis]) &&
                cache->shape.at[axis]->high % GK_PANEL == 0)
                return axis;
    }
    return -1;
}

void caches_pass(Graph *graph) {
    const Uses *uses = graph->state_count ? find_uses(graph) : NULL;
    for (int k = 0; k < graph->state_count; k++) {
        Cache cache = {graph_state(graph, k), graph_next_state(graph, k), -1, 0};
        NodeList users = {0};
        PUSH_ALL(graph->context, users, uses[cache.next->id].readers);
        PUSH_ALL(graph->context, users, uses[cache.state->id].readers);
        bool can_move = true;
        FOR_EACH (user, users) {
            cache.axis = cache.axis < 0 ? column_axis(user, cache.next) : cache.axis;
            can_move &= user->kind == NODE_NEST &&
                        (user->nest.output == cache.next ||
                         (user->nest.base != cache.state && user->nest.base != cache.next));
        }
        if (!cache.next->is_cache)
            continue;
        Nest *update = &uses[cache.next->id].writers.items[0]->nest;
        update->base = NULL, update->kept = update->box.rank;
        if (cache.axis < 0 || !can_move)
            continue;
        cache.first = cache.axis < graph->growths[k].axis ? cache.axis : graph->growths[k].axis;
        Shape shape = in_panels(cache.state->shape, &cache);
        shape.at[shape.rank - 1] = graph_size(graph, GK_PANEL);
        cache.state->shape = cache.next->shape = shape;
        update->store = in_panels(update->store, &cache);
        FOR_EACH (user, users)
            node_rewrite(user, move_load, &cache);
    }
}
