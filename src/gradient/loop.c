// The gradient of a loop. The loop keeps a tape of its states. A second loop goes through the
// iterations backwards: it recomputes each from the tape, and differentiates it.
#include "gradient/backward.h"
#include "gradient/gradient.h"
#include "gradient/replay.h"

// A tensor from outside that the body reads a different part of in each iteration. The gradients
// of those parts are stacked, and scattered once, since adding them up in the loop would take time
// in proportion to the whole tensor in every iteration.
typedef struct {
    Nest view;
    Tensor *gradients;
} Part;

typedef struct {
    Backward *outer;
    Backward inner;
    Graph *graph;
    const Loop *forward;
    Loop *loop;
    Tensor **tapes; // for each carry; NULL if the body needs none
    Tensor *steps;  // how many iterations ran; NULL if all did
    Index step;     // the iteration that is being undone
    Replay replay;
    TensorList read; // the active tensors from outside
    LIST(Part) parts;
    Map totals; // by state or tensor from outside: the carry of its gradient
} Reversal;

static Map tensors_read(Context *context, NodeList nodes) {
    Map read = {0};
    FOR_EACH (node, nodes) {
        FOR_EACH_OF (input, node_inputs(context, node))
            map_put_pointer(context, &read, input, input);
    }
    return read;
}

static void record_tapes(Reversal *reversal, Node *node) {
    Graph *graph = reversal->graph;
    Loop *loop = node->loop;
    Map read = tensors_read(graph->context, loop->body);
    reversal->tapes = NEW(graph->context, Tensor *, loop->carries.count);
    loop_swap_body(graph, loop);
    FOR_EACH (carry, loop->carries) {
        if (!carry.next || !map_get_pointer(&read, carry.state))
            continue;
        if (loop->count->high >= INT32_MAX)
            fail(graph->context,
                 "its gradient keeps a tape, so the loop needs a bound; add --dim iterations=N");
        reversal->tapes[carry_at] = loop_stack(graph, loop, carry.state);
    }
    if (!expr_equals(loop->condition, 1)) {
        reversal->steps = loop_carry_zeros(graph, loop, DTYPE_INT64, (Shape){0});
        loop_update(graph, loop, reversal->steps,
                    graph_map(graph, (Shape){0}, index_offset(loop->counter, 1)));
    }
    loop_swap_body(graph, loop);
    loop_connect(graph, node);
}

static void begin_reverse_loop(Reversal *reversal) {
    Size count = reversal->forward->count, last = index_offset(count, -1);
    Loop *loop = reversal->loop = loop_begin(reversal->graph, count);
    reversal->step = index_subtract(last, loop->counter);
    if (reversal->steps) {
        Expr steps = expr_load(reversal->steps, (Tuple){0});
        loop->condition = expr_less(loop->counter, steps);
        reversal->step = index_clamp(expr_subtract(steps, index_offset(loop->counter, 1)), last);
    }
}

// stack[..., step, ...], where the step's place is `axis`.
static Tensor *pick_step(const Reversal *reversal, Tensor *stack, int axis) {
    Shape shape = tuple_remove(stack->shape, axis);
    return graph_map(reversal->graph, shape,
                     expr_load(stack, tuple_insert(shape_variables(shape), axis, reversal->step)));
}

// Carries a tensor's gradient through the reverse loop, starting from what it has so far.
static Tensor *carry_gradient(Reversal *reversal, const Tensor *tensor) {
    Graph *graph = reversal->graph;
    const Adjoint *adjoint = adjoint_of(reversal->outer, tensor);
    Tensor *total = adjoint && adjoint->gradient
                        ? loop_carry(graph, reversal->loop, adjoint->gradient)
                        : loop_carry_zeros(graph, reversal->loop, dtype_computed(tensor->dtype),
                                           tuple_join(reversal->outer->batch, tensor->shape));
    map_put_pointer(graph->context, &reversal->totals, tensor, total);
    return total;
}

static void recompute_iteration(Reversal *reversal) {
    FOR_EACH (carry, reversal->forward->carries) {
        Tensor *tape = reversal->tapes[carry_at];
        Tensor *state =
            tape ? pick_step(reversal, tape, 0) : gradient_variable(reversal->graph, carry.state);
        replay_bind(&reversal->replay, carry.state, state);
        activate(&reversal->inner, state);
    }
    replay_body(&reversal->replay, reversal->forward, reversal->step);
    FOR_EACH (input, reversal->read)
        activate(&reversal->inner, input);
    activate_dependents(&reversal->inner, reversal->graph->nodes);
}

static void seed(Reversal *reversal, Tensor *original, Tensor *gradient) {
    Tensor *copy = replayed(&reversal->replay, original);
    if (adjoint_of(&reversal->inner, copy))
        add_gradient(&reversal->inner, copy, gradient);
}

static bool is_part(const Reversal *reversal, const Node *node) {
    const Nest *nest = &node->nest;
    if (reversal->steps || node->kind != NODE_NEST || !nest_is_map(nest) ||
        nest->body->op != OP_LOAD)
        return false;
    Index offset = load_offset(nest->body);
    return adjoint_of(reversal->outer, nest->body->tensor) &&
           adjoint_of(&reversal->inner, nest->body->tensor) && !(offset->has & HAS_LOAD) &&
           !loop_can_export(reversal->loop, TUPLE(offset));
}

// Returns the nodes that are not views of a part.
static NodeList set_parts_aside(Reversal *reversal) {
    Context *context = reversal->graph->context;
    NodeList others = {0};
    FOR_EACH (node, reversal->graph->nodes) {
        if (is_part(reversal, node))
            PUSH(context, reversal->parts, (Part){.view = node->nest});
        else
            PUSH(context, others, node);
    }
    return others;
}

static void seed_iteration(Reversal *reversal, NodeList nodes) {
    Map read = tensors_read(reversal->graph->context, nodes);
    FOR_EACH (input, reversal->read)
        if (map_get_pointer(&read, input))
            seed(reversal, input, carry_gradient(reversal, input));
    FOR_EACH (carry, reversal->forward->carries)
        if (dtype_is_float(carry.state->dtype))
            seed(reversal, carry.next ? carry.next : carry.state,
                 carry_gradient(reversal, carry.state));
    FOR_EACH (stack, reversal->forward->stacks) {
        const Adjoint *adjoint = adjoint_of(reversal->outer, stack.whole);
        if (adjoint && adjoint->gradient)
            seed(reversal, stack.slice,
                 pick_step(reversal, adjoint->gradient, reversal->outer->batch.rank));
    }
}

static void update_total(Reversal *reversal, Tensor *original) {
    const Tensor *total = map_get_pointer(&reversal->totals, original);
    if (total)
        loop_update(reversal->graph, reversal->loop, total,
                    gradient_or_zeros(&reversal->inner, replayed(&reversal->replay, original)));
}

static void end_reverse_loop(Reversal *reversal) {
    FOR_EACH (input, reversal->read)
        update_total(reversal, input);
    FOR_EACH (carry, reversal->forward->carries)
        update_total(reversal, carry.state);
    FOR_EACH (part, reversal->parts)
        reversal->parts.items[part_at].gradients = loop_stack(
            reversal->graph, reversal->loop, gradient_or_zeros(&reversal->inner, part.view.output));
    loop_end(reversal->graph, reversal->loop);
}

// Differentiates the views of all iterations as one map.
static void scatter_part(const Reversal *reversal, const Part *part) {
    Backward *outer = reversal->outer;
    Shape shape = tuple_insert(part->view.box, 0, reversal->loop->count);
    Nest views = nest_over(part->view.pool, shape);
    Tuple inner = tuple_remove(views.store, 0);
    views.body = expr_replace(expr_substitute(part->view.body, &inner), reversal->loop->counter,
                              views.store.at[0]);
    views.output = tensor_new(views.pool, views.body->dtype, shape);

    shape = tuple_join(outer->batch, shape);
    Tuple at = shape_variables(shape);
    at = tuple_insert(tuple_remove(at, outer->batch.rank), 0, at.at[outer->batch.rank]);
    activate(outer, views.output);
    add_gradient(outer, views.output,
                 graph_map(reversal->graph, shape, expr_load(part->gradients, at)));
    backward_nest(outer, &views);
}

static void deliver_totals(const Reversal *reversal) {
    Backward *outer = reversal->outer;
    FOR_EACH (input, reversal->read)
        if (map_get_pointer(&reversal->totals, input))
            adjoint_of(outer, input)->gradient = map_get_pointer(&reversal->totals, input);
    FOR_EACH (carry, reversal->forward->carries)
        if (carry.initial && adjoint_of(outer, carry.initial))
            add_gradient(outer, carry.initial, map_get_pointer(&reversal->totals, carry.state));
    FOR_EACH (part, reversal->parts)
        scatter_part(reversal, &part);
}

void backward_loop(Backward *backward, Node *node) {
    Graph *graph = backward->graph;
    require_replayable(graph->context, node->loop);
    Loop forward = *node->loop; // as it is before it has tapes
    Reversal reversal = {.outer = backward,
                         .inner = {.graph = graph, .batch = backward->batch},
                         .graph = graph,
                         .forward = &forward,
                         .replay = {.graph = graph}};
    FOR_EACH_OF (input, node_inputs(graph->context, node))
        if (adjoint_of(backward, input))
            PUSH(graph->context, reversal.read, input);
    record_tapes(&reversal, node);
    begin_reverse_loop(&reversal);
    recompute_iteration(&reversal);
    NodeList nodes = set_parts_aside(&reversal);
    seed_iteration(&reversal, nodes);
    backward_nodes(&reversal.inner, nodes);
    end_reverse_loop(&reversal);
    deliver_totals(&reversal);
}
