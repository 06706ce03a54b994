// What a node computes at some positions. The bounds of indices then settle its tests, and show
// which positions it reads.
#include "ir/loop.h"
#include "stream/timeline.h"

typedef struct {
    Expr old[2], new[2];
} Placement;

static Expr place(Expr e, void *data) {
    const Placement *placement = data;
    return e == placement->old[0]   ? placement->new[0]
           : e == placement->old[1] ? placement->new[1]
                                    : e;
}

// NULL stands for a length that no position comes near.
static Placement placement_at(const Timeline *timeline, const Clock *clock, Index position,
                              Size length) {
    Size endless = graph_size(timeline->graph, 4 * timeline->length->high);
    return (Placement){{clock->position, timeline->length}, {position, length ? length : endless}};
}

void place_node(const Timeline *timeline, const Clock *clock, Node *node, Index position) {
    Placement placement = placement_at(timeline, clock, position, NULL);
    node_rewrite(node, place, &placement);
}

ExprList values_at(const Timeline *timeline, const Clock *clock, Index position, Size length) {
    Placement placement = placement_at(timeline, clock, position, length);
    ExprList values = {0};
    FOR_EACH (value, clock->values)
        PUSH(timeline->graph->context, values, expr_rewrite(value, place, &placement));
    return values;
}

static void add_values(Context *context, const Node *node, ExprList *values) {
    if (node->kind == NODE_NEST) {
        PUSH(context, *values, node->nest.body);
        PUSH(context, *values, node->nest.guard);
        if (node->nest.finish)
            PUSH(context, *values, node->nest.finish);
        for (int axis = 0; node->nest.base && axis < node->nest.store.rank; axis++)
            PUSH(context, *values, node->nest.store.at[axis]);
    } else if (node->kind == NODE_LOOP) {
        PUSH(context, *values, node->loop->condition);
        FOR_EACH (member, node->loop->body)
            add_values(context, member, values);
    } else if (node->kind != NODE_CALL) {
        PUSH(context, *values,
             node->kind == NODE_CHECK ? node->check.condition : node->measure.value);
    }
}

ExprList node_values(Context *context, const Node *node) {
    ExprList values = {0};
    add_values(context, node, &values);
    return values;
}

ExprList loads_between(const Timeline *timeline, const Clock *clock, int64_t first, int64_t count) {
    Pool *pool = timeline->graph->pool;
    Index position = index_offset(index_symbol(pool, "position", 0, count - 1), first);
    ExprList values = values_at(timeline, clock, position, NULL), loads = {0};
    FOR_EACH_OF (load, expr_find_under(pool, values.items, values.count, OP_LOAD))
        if (loaded_signal(timeline, load))
            PUSH(pool->context, loads, load);
    return loads;
}
