// Building graphs, and asking what a node reads and writes.
#include "ir/graph.h"

#include <inttypes.h>

#include "base/map.h"
#include "ir/fold.h"
#include "ir/loop.h"
#include "ir/tensor_set.h"

enum { MAX_ORIGINS = 32 };

Graph *graph_new(Context *context) {
    Graph *graph = NEW(context, Graph, 1);
    graph->context = context;
    graph->pool = pool_new(context);
    return graph;
}

Tensor *tensor_new(Pool *pool, DType dtype, Shape shape) {
    if (shape_max_count(shape) > MAX_TENSOR_ELEMENTS)
        fail(pool->context, "a tensor would have more than %" PRId64 " elements",
             MAX_TENSOR_ELEMENTS);
    Tensor *tensor = NEW(pool->context, Tensor, 1);
    *tensor = (Tensor){.pool = pool, .id = pool->tensor_count++, .dtype = dtype, .shape = shape};
    return tensor;
}

Tensor *tensor_constant(Pool *pool, DType dtype, Shape shape, const void *data) {
    Tensor *tensor = tensor_new(pool, dtype, shape);
    tensor->is_static = true;
    tensor->data = data ? data : "";
    return tensor;
}

int64_t tensor_max_bytes(const Tensor *tensor) {
    return shape_max_count(tensor->shape) * dtype_bytes(tensor->dtype);
}

// The row-major offset of a constant position; -1 if it is not constant or is out of bounds.
static int64_t constant_offset(const Shape *shape, const Tuple *position) {
    int64_t offset = 0;
    for (int axis = 0; axis < shape->rank; axis++) {
        Index index = position->at[axis];
        if (!expr_is_constant(index) || index->low < 0 || index->low >= shape->at[axis]->high)
            return -1;
        offset = offset * shape->at[axis]->high + index->low;
    }
    return offset;
}

Expr expr_load(Tensor *tensor, Tuple position) {
    Pool *pool = tensor->pool;
    ENSURE(pool->context, position.rank == tensor->shape.rank);
    if (shape_max_count(tensor->shape) == 0) // such a load never runs
        return expr_number(pool, tensor->dtype, 0);
    int64_t offset = constant_offset(&tensor->shape, &position);
    if (offset >= 0 && tensor->data)
        return expr_constant(pool, tensor->dtype, scalar_read(tensor->data, tensor->dtype, offset));
    if (offset >= 0 && tensor->elements)
        return tensor->elements[offset];
    for (int axis = 0; axis < position.rank; axis++)
        ENSURE(pool->context, expr_is_index(position.at[axis]));
    ExprNode node = {.op = OP_LOAD, .dtype = tensor->dtype, .tensor = tensor};
    node.count = position.rank;
    node.operands = position.at;
    return expr_intern(pool, &node);
}

Tuple load_position(Expr load) {
    Tuple position = {.rank = load->count};
    for (int axis = 0; axis < load->count; axis++)
        position.at[axis] = load->operands[axis];
    return position;
}

Expr load_through(Expr load, const Nest *map) {
    Tuple position = load_position(load);
    return expr_substitute(map->body, &position);
}

bool load_is_in_bounds(Expr load) {
    for (int axis = 0; axis < load->count; axis++)
        if (!expr_equals(index_within(load->operands[axis], load->tensor->shape.at[axis]), 1))
            return false;
    return true;
}

bool is_safe_to_evaluate(Expr e) {
    if (!(e->has & HAS_LOAD))
        return true;
    FOR_EACH_OF (load, expr_find(e, OP_LOAD))
        if (!load_is_in_bounds(load))
            return false;
    return true;
}

Index load_offset(Expr load) {
    return shape_flatten(load->pool, load->tensor->shape, load_position(load));
}

Index store_offset(const Nest *nest) {
    return shape_flatten(nest->pool, nest->output->shape, nest->store);
}

Tensor *graph_input(Graph *graph, const char *name, DType dtype, Shape shape) {
    Tensor *tensor = tensor_new(graph->pool, dtype, shape);
    tensor->name = name;
    tensor->role = TENSOR_INPUT;
    PUSH(graph->context, graph->inputs, tensor);
    return tensor;
}

static OriginList current_origins(const Graph *graph) {
    OriginList origins = {0};
    if (graph->origin)
        PUSH(graph->context, origins, graph->origin);
    return origins;
}

Node *node_new(const Nest *nest, OriginList origins) {
    Context *context = nest->pool->context;
    Node *node = NEW(context, Node, 1);
    node->kind = NODE_NEST;
    node->nest = *nest;
    node_add_origins(context, node, &(Node){.origins = origins});
    Tensor *output = nest->output;
    output->writer = node;
    output->is_static = output->role == TENSOR_INTERNAL && shape_is_fixed(nest->box) &&
                        shape_is_fixed(output->shape);
    FOR_EACH_OF (e, nest_nodes(nest))
        if (e->op == OP_SYMBOL || e->op == OP_CALL || (e->op == OP_LOAD && !e->tensor->is_static))
            output->is_static = false;
    if (nest->base && !nest->base->is_static)
        output->is_static = false;
    return node;
}

Tensor *graph_output(Graph *graph, const char *name, Tensor *value) {
    Nest copy = nest_over(graph->pool, value->shape);
    copy.body = expr_load(value, copy.store);
    copy.output = tensor_new(graph->pool, value->dtype, value->shape);
    copy.output->name = name;
    copy.output->role = TENSOR_OUTPUT;
    PUSH(graph->context, graph->nodes, node_new(&copy, (OriginList){0}));
    PUSH(graph->context, graph->outputs, copy.output);
    return copy.output;
}

// A reduction with no terms, or with one, is a map.
static void simplify_reduction(Nest *nest) {
    Shape reduced = tuple_slice(nest->box, nest->kept, nest->box.rank);
    bool is_empty = shape_max_count(reduced) == 0 || expr_equals(nest->guard, 0);
    if (!is_empty && reduced.rank > 0)
        return;
    Expr total = nest->initial;
    if (!is_empty)
        total = expr_select(nest->guard, expr_binary(combine_op(nest->combine), nest->body, total),
                            total);
    Expr body = expr_replace(nest->finish, expr_accumulator(nest->pool, total->dtype), total);
    *nest = nest_over(nest->pool, tuple_slice(nest->box, 0, nest->kept));
    nest->body = body;
}

Tensor *graph_add(Graph *graph, const Nest *nest, DType dtype) {
    Nest added = *nest;
    Shape shape = added.base ? added.base->shape : tuple_slice(added.box, 0, added.kept);
    if (shape_max_count(shape) == 0 && shape_is_fixed(shape))
        return tensor_constant(graph->pool, dtype, shape, NULL);
    if (added.base) {
        ENSURE(graph->context, added.base->dtype == dtype);
        if (shape_max_count(added.box) == 0)
            return added.base;
        added.kept = 0;
    }
    if (nest_is_reduction(&added))
        simplify_reduction(&added);
    Expr *result = nest_is_reduction(&added) ? &added.finish : &added.body;
    *result = expr_cast(*result, dtype);
    added.output = tensor_new(graph->pool, dtype, shape);
    PUSH(graph->context, graph->nodes, node_new(&added, current_origins(graph)));
    fold_if_small(added.output);
    return added.output;
}

Tensor *graph_map(Graph *graph, Shape shape, Expr body) {
    Nest nest = nest_over(graph->pool, shape);
    nest.body = body;
    return graph_add(graph, &nest, body->dtype);
}

static Expr choose_element(Index offset, const Expr *elements, int64_t begin, int64_t end) {
    if (end - begin == 1)
        return elements[begin];
    int64_t middle = begin + (end - begin) / 2;
    return expr_select(index_less(offset, index_constant(offset->pool, middle)),
                       choose_element(offset, elements, begin, middle),
                       choose_element(offset, elements, middle, end));
}

Tensor *graph_elements(Graph *graph, DType dtype, Shape shape, const Expr *elements) {
    int64_t count = shape_max_count(shape);
    if (count == 0)
        return tensor_constant(graph->pool, dtype, shape, NULL);
    Index offset = shape_flatten(graph->pool, shape, shape_variables(shape));
    return graph_map(graph, shape, expr_cast(choose_element(offset, elements, 0, count), dtype));
}

Node *graph_append(Graph *graph, NodeKind kind) {
    Node *node = NEW(graph->context, Node, 1);
    node->kind = kind;
    node->origins = current_origins(graph);
    PUSH(graph->context, graph->nodes, node);
    return node;
}

bool graph_check(Graph *graph, Expr condition, Status status) {
    if (expr_is_constant(condition))
        return condition->value.integer;
    graph_append(graph, NODE_CHECK)->check = (Check){condition, status};
    return true;
}

void node_add_origins(Context *context, Node *node, const Node *other) {
    FOR_EACH (origin, other->origins)
        if (!LIST_HAS(node->origins, origin) && node->origins.count < MAX_ORIGINS)
            PUSH(context, node->origins, origin);
}

static TensorList distinct(TensorList tensors) {
    TensorSet set = {0};
    tensor_set_add_all(&set, tensors, NULL);
    return set.list;
}

static TensorList group_tensors(Context *context, const Group *group,
                                TensorList (*tensors_of)(Context *, const Node *)) {
    TensorSet own = {0}, set = {0};
    tensor_set_add_all(&own, group->temporaries, NULL);
    tensor_set_add_all(&own, group->carried, NULL);
    FOR_EACH (member, group->members)
        tensor_set_add_all(&set, tensors_of(context, member), &own);
    return set.list;
}

// `first` may be NULL.
static TensorList loaded_tensors(Tensor *first, ExprList loads) {
    TensorSet set = {0};
    if (first)
        tensor_set_add(&set, first);
    FOR_EACH (load, loads)
        tensor_set_add(&set, load->tensor);
    return set.list;
}

// Every pass asks this of every node, though few of them have changed.
static TensorList nest_inputs(Context *context, Node *node) {
    const Nest *nest = &node->nest;
    if (node->known.body != nest->body || node->known.guard != nest->guard ||
        node->known.finish != nest->finish) {
        node->known = (__typeof__(node->known)){nest->body, nest->guard, nest->finish,
                                                loaded_tensors(NULL, nest_loads(nest))};
    }
    int count = node->known.inputs.count;
    return (TensorList){
        duplicate(context, node->known.inputs.items, (size_t)count, sizeof(Tensor *)), count,
        count};
}

TensorList node_inputs(Context *context, const Node *node) {
    switch (node->kind) {
    case NODE_LOOP: return loop_inputs(context, node->loop, node_inputs);
    case NODE_GROUP: return group_tensors(context, &node->group, node_inputs);
    case NODE_CALL: return distinct(node->call.inputs);
    case NODE_CHECK: return loaded_tensors(NULL, expr_find(node->check.condition, OP_LOAD));
    case NODE_MEASURE: return loaded_tensors(NULL, expr_find(node->measure.value, OP_LOAD));
    default:
        return nest_is_scatter(&node->nest)
                   ? loaded_tensors(node->nest.base, nest_loads(&node->nest))
                   : nest_inputs(context, (Node *)node);
    }
}

TensorList node_outputs(Context *context, const Node *node) {
    switch (node->kind) {
    case NODE_LOOP: return loop_outputs(context, node->loop);
    case NODE_GROUP: return group_tensors(context, &node->group, node_outputs);
    case NODE_CALL: return distinct(node->call.outputs);
    case NODE_NEST:
        return (TensorList){duplicate(context, &node->nest.output, 1, sizeof(Tensor *)), 1, 1};
    default: return (TensorList){0};
    }
}

void node_rewrite(Node *node, Rule *rule, void *data) {
    switch (node->kind) {
    case NODE_NEST: nest_rewrite(&node->nest, rule, data); break;
    case NODE_CHECK: node->check.condition = expr_rewrite(node->check.condition, rule, data); break;
    case NODE_MEASURE: node->measure.value = expr_rewrite(node->measure.value, rule, data); break;
    case NODE_CALL:
        for (int k = 0; k < node->call.sizes.rank; k++)
            node->call.sizes.at[k] = expr_rewrite(node->call.sizes.at[k], rule, data);
        break;
    case NODE_GROUP:
        FOR_EACH (member, node->group.members)
            node_rewrite(member, rule, data);
        break;
    case NODE_LOOP:
        node->loop->condition = expr_rewrite(node->loop->condition, rule, data);
        FOR_EACH (member, node->loop->body)
            node_rewrite(member, rule, data);
        break;
    }
}

int graph_state_of_length(const Graph *graph, Size symbol) {
    for (int k = 0; k < graph->state_count; k++)
        if (graph_state_length(graph, k) == symbol)
            return k;
    return -1;
}
