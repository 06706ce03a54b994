// Common subexpressions.
#include "base/map.h"
#include "passes/passes.h"

// Expressions are interned, so equal keys mean equal computations.
typedef struct {
    int64_t items[MAX_AXES + 8];
    size_t count;
} Key;

static Key node_key(const Node *node) {
    if (node->kind == NODE_CHECK)
        return (Key){{node->check.condition->id, node->check.status}, 2};
    const Nest *nest = &node->nest;
    Key key = {{nest->combine, nest->kept, nest->body->id, nest->guard->id}, 6};
    key.items[4] = nest->finish ? nest->finish->id : -1;
    key.items[5] = nest->initial ? nest->initial->id : -1;
    for (int axis = 0; axis < nest->box.rank; axis++)
        key.items[key.count++] = nest->box.at[axis]->id;
    return key;
}

static Expr redirect_load(Expr e, void *data) {
    Tensor *const *twins = data;
    return e->op == OP_LOAD && twins[e->tensor->id]
               ? expr_load(twins[e->tensor->id], load_position(e))
               : e;
}

void common_pass(Graph *graph) {
    Context *context = graph->context;
    const Uses *uses = find_uses(graph);
    Tensor **twins = BY_TENSOR(graph, Tensor *);
    Map seen = {0};
    FOR_EACH (node, graph->nodes) {
        node_rewrite(node, redirect_load, twins);
        bool is_nest = node->kind == NODE_NEST;
        if (is_nest ? !nest_is_whole(&node->nest) || uses[node->nest.output->id].is_pinned
                    : node->kind != NODE_CHECK)
            continue;
        Key key = node_key(node);
        const Node *first = map_find(&seen, key.items, key.count * sizeof *key.items);
        if (!first) {
            map_store(context, &seen, key.items, key.count * sizeof *key.items, node);
            continue;
        }
        if (is_nest)
            twins[node->nest.output->id] = first->nest.output;
        graph->nodes.items[node_at] = NULL;
    }
    compact_nodes(&graph->nodes);
}
