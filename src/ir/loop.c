// Building loops, and asking what they read and write.
#include "ir/loop.h"

#include "base/integer.h"
#include "ir/tensor_set.h"

void loop_swap_body(Graph *graph, Loop *loop) {
    NodeList nodes = graph->nodes;
    graph->nodes = loop->body;
    loop->body = nodes;
}

Loop *loop_begin(Graph *graph, Size count) {
    Loop *loop = NEW(graph->context, Loop, 1);
    loop->first_id = graph->pool->expr_count;
    loop->first_measured = graph->measured.count;
    loop->count = count;
    loop->counter = index_symbol(graph->pool, "step", 0, larger(count->high - 1, 0));
    loop->condition = expr_bool(graph->pool, true);
    PUSH(graph->context, graph->counters, loop->counter);
    loop_swap_body(graph, loop);
    return loop;
}

Tensor *loop_carry_zeros(Graph *graph, Loop *loop, DType dtype, Shape shape) {
    ENSURE(graph->context, loop_can_export(loop, shape));
    Tensor *state = tensor_new(graph->pool, dtype, shape);
    PUSH(graph->context, loop->carries, (Carry){.state = state});
    return state;
}

Tensor *loop_carry_within(Graph *graph, Loop *loop, Tensor *initial, Shape shape) {
    Tensor *state = loop_carry_zeros(graph, loop, initial->dtype, shape);
    loop->carries.items[loop->carries.count - 1].initial = initial;
    return state;
}

Tensor *loop_carry(Graph *graph, Loop *loop, Tensor *initial) {
    return loop_carry_within(graph, loop, initial, initial->shape);
}

static Tensor *body_output(Graph *graph, Tensor *value) {
    Tensor *output = graph_output(graph, NULL, value);
    graph->outputs.count--;
    return output;
}

void loop_update(Graph *graph, Loop *loop, const Tensor *state, Tensor *next) {
    ENSURE(graph->context, next->dtype == state->dtype && next->shape.rank == state->shape.rank);
    FOR_EACH (carry, loop->carries)
        if (carry.state == state && next != state)
            loop->carries.items[carry_at].next = body_output(graph, next);
}

void loop_update_part(Graph *graph, Loop *loop, const Tensor *state, Tensor *part, Tuple start) {
    loop_update(graph, loop, state, part);
    FOR_EACH (carry, loop->carries)
        if (carry.state == state)
            loop->carries.items[carry_at].start =
                duplicate(graph->context, &start, 1, sizeof start);
}

Tensor *loop_stack(Graph *graph, Loop *loop, Tensor *slice) {
    ENSURE(graph->context, loop_can_export(loop, slice->shape));
    Tensor *whole =
        tensor_new(graph->pool, slice->dtype, tuple_insert(slice->shape, 0, loop->count));
    Stack stack = {body_output(graph, slice), whole};
    PUSH(graph->context, loop->stacks, stack);
    return whole;
}

// Adds target[front..., start + i...] = source[i...] over `box`. A NULL source is zeros, and so is
// a NULL start.
static void add_copy(NodeList *copies, Tensor *source, Tensor *target, Shape box, Tuple front,
                     const Tuple *start) {
    if (shape_max_count(target->shape) == 0)
        return;
    Nest copy = nest_over(target->pool, box);
    copy.body = source ? expr_load(source, copy.store) : expr_number(copy.pool, target->dtype, 0);
    for (int axis = 0; start && axis < box.rank; axis++)
        copy.store.at[axis] = index_add(copy.store.at[axis], start->at[axis]);
    copy.store = tuple_join(front, copy.store);
    copy.output = target;
    PUSH(target->pool->context, *copies, node_new(&copy, (OriginList){0}));
}

void loop_connect(Graph *graph, Node *node) {
    Loop *loop = node->loop;
    loop->entry = loop->advance = (NodeList){0};
    FOR_EACH (carry, loop->carries) {
        Tensor *state = carry.state;
        add_copy(&loop->entry, carry.initial, state, (carry.initial ? carry.initial : state)->shape,
                 (Tuple){0}, NULL);
        if (carry.next)
            add_copy(&loop->advance, carry.next, state, (carry.start ? carry.next : state)->shape,
                     (Tuple){0}, carry.start);
    }
    FOR_EACH (stack, loop->stacks)
        add_copy(&loop->advance, stack.slice, stack.whole, stack.slice->shape, TUPLE(loop->counter),
                 NULL);
    FOR_EACH_OF (output, loop_outputs(graph->context, loop)) {
        output->writer = node;
        output->is_static = false;
    }
}

void loop_end(Graph *graph, Loop *loop) {
    loop_swap_body(graph, loop);
    graph->counters.count--;
    graph->measured.count = loop->first_measured;
    Node *node = graph_append(graph, NODE_LOOP);
    node->loop = loop;
    loop_connect(graph, node);
}

bool loop_can_export(const Loop *loop, Shape shape) {
    FOR_EACH_OF (part, expr_nodes(loop->count->pool, shape.at, shape.rank))
        if (part->op == OP_SYMBOL && part->id >= loop->first_id)
            return false;
    return true;
}

NodeList loop_nodes(Context *context, const Loop *loop) {
    NodeList nodes = {0};
    const NodeList parts[] = {loop->entry, loop->body, loop->advance};
    for (int k = 0; k < COUNT_OF(parts); k++)
        PUSH_ALL(context, nodes, parts[k]);
    return nodes;
}

TensorList loop_inputs(Context *context, const Loop *loop,
                       TensorList (*inputs_of)(Context *, const Node *)) {
    TensorSet written = {0}, inputs = {0};
    FOR_EACH_OF (node, loop_nodes(context, loop)) {
        tensor_set_add_all(&written, node_outputs(context, node), NULL);
        tensor_set_add_all(&inputs, inputs_of(context, node), &written);
    }
    FOR_EACH_OF (load, expr_find(loop->condition, OP_LOAD))
        if (!tensor_set_has(&written, load->tensor))
            tensor_set_add(&inputs, load->tensor);
    return inputs.list;
}

TensorList loop_outputs(Context *context, const Loop *loop) {
    TensorList outputs = {0};
    FOR_EACH (carry, loop->carries)
        PUSH(context, outputs, carry.state);
    FOR_EACH (stack, loop->stacks)
        PUSH(context, outputs, stack.whole);
    return outputs;
}
