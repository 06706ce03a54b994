// Buffer planning: finds each tensor's lifetime, lets a result replace an operand that dies with
// it, and lays out the workspace and the weights.
#include "analysis/uses.h"
#include "base/integer.h"
#include "schedule/kernel.h"
#include "schedule/placement.h"

typedef struct {
    Schedule *schedule;
    Context *context;
    Lifetime **lifetimes; // by tensor id; tensors that run in place share one
    int *last_use;        // by tensor id
    LifetimeList blocks;
    TensorList owners; // the first tensor of each block
} Planner;

static void place_weight(Planner *planner, Tensor *tensor) {
    Schedule *schedule = planner->schedule;
    Buffer *buffer = &schedule->buffers[tensor->id];
    if (buffer->space != SPACE_NONE)
        return;
    int64_t bytes = tensor_max_bytes(tensor);
    int least = is_for_gpu(tensor->pool) ? 16 : 8;
    int64_t offset =
        round_up(schedule->weight_bytes, bytes < BUFFER_ALIGNMENT ? least : BUFFER_ALIGNMENT);
    *buffer = (Buffer){SPACE_WEIGHTS, schedule->weights.count, offset, 0};
    PUSH(planner->context, schedule->weights, tensor);
    schedule->weight_bytes = offset + bytes;
}

static void begin_lifetime(Planner *planner, Tensor *tensor, int step, int copies) {
    Buffer *buffer = &planner->schedule->buffers[tensor->id];
    int64_t bytes = tensor_max_bytes(tensor);
    buffer->space = SPACE_WORKSPACE;
    buffer->thread_stride = copies > 1 ? round_up(bytes, BUFFER_ALIGNMENT) : 0;
    Lifetime *lifetime = NEW(planner->context, Lifetime, 1);
    lifetime->bytes = bytes + buffer->thread_stride * (copies - 1);
    lifetime->first = step;
    lifetime->last = (int)larger(step, planner->last_use[tensor->id]);
    planner->lifetimes[tensor->id] = lifetime;
    PUSH(planner->context, planner->blocks, lifetime);
    PUSH(planner->context, planner->owners, tensor);
}

static bool reads_tensor(Expr e, const Tensor *tensor) {
    FOR_EACH_OF (load, expr_find(e, OP_LOAD))
        if (load->tensor == tensor)
            return true;
    return false;
}

bool can_overwrite(const Nest *nest, const Tensor *input) {
    if (input->dtype != nest->output->dtype ||
        tensor_max_bytes(input) != tensor_max_bytes(nest->output))
        return false;
    if (!nest_is_map(nest) && (reads_tensor(nest->body, input) || reads_tensor(nest->guard, input)))
        return false;
    FOR_EACH_OF (load, loads_of(nest, input))
        if (nest->base || load_offset(load) != store_offset(nest))
            return false;
    return !nest->base || nest->base == input;
}

static bool run_in_place(Planner *planner, const Node *node, TensorList inputs, int step) {
    if (node->kind != NODE_NEST)
        return false;
    const Tensor *output = node->nest.output;
    FOR_EACH (input, inputs) {
        Lifetime *lifetime = planner->lifetimes[input->id];
        if (lifetime && lifetime->last == step && can_overwrite(&node->nest, input)) {
            lifetime->last = (int)larger(step, planner->last_use[output->id]);
            planner->lifetimes[output->id] = lifetime;
            planner->schedule->buffers[output->id].space = SPACE_WORKSPACE;
            return true;
        }
    }
    return false;
}

// Temporaries run in place too, which keeps a tile small.
static void plan_temporaries(Planner *planner, const Group *group, int step, int copies) {
    Buffer *buffers = planner->schedule->buffers;
    Map last_readers = {0};
    FOR_EACH (member, group->members)
        FOR_EACH_OF (input, node_inputs(planner->context, member))
            map_put_pointer(planner->context, &last_readers, input, member);
    FOR_EACH (member, group->members) {
        Tensor *output = member->nest.output;
        FOR_EACH (input, group->temporaries) {
            if (map_get_pointer(&last_readers, input) != member ||
                buffers[output->id].space != SPACE_NONE || !can_overwrite(&member->nest, input))
                continue;
            buffers[output->id] = buffers[input->id];
            planner->lifetimes[output->id] = planner->lifetimes[input->id];
        }
        if (buffers[output->id].space == SPACE_NONE)
            begin_lifetime(planner, output, step, copies);
    }
}

static void plan_step(Planner *planner, const Step *step, int number) {
    const Node *node = step->node;
    TensorList inputs = kernel_inputs(planner->context, node);
    FOR_EACH (input, inputs)
        if (input->data)
            place_weight(planner, input);
    FOR_EACH_OF (output, node_outputs(planner->context, node))
        if (planner->schedule->buffers[output->id].space == SPACE_NONE &&
            !run_in_place(planner, node, inputs, number))
            begin_lifetime(planner, output, number, 1);

    int copies = step->is_parallel ? planner->schedule->threads : 1;
    if (node->kind == NODE_GROUP && !node->group.is_ordered && !step->is_on_device)
        plan_temporaries(planner, &node->group, number, copies);
    FOR_EACH (kernel, step->kernels)
        if (kernel->scratch)
            begin_lifetime(planner, kernel->scratch, number, copies);
}

// What a step with parts writes, and keeps from one pass over them to the next.
static TensorList lasting_tensors(Context *context, const Node *node) {
    TensorList tensors = node_outputs(context, node);
    if (node->kind == NODE_GROUP)
        PUSH_ALL(context, tensors, node->group.carried);
    return tensors;
}

// The parts of a step are numbered in line with the other steps. The step itself comes after them,
// so that what it reads and writes lasts through every pass. Returns the next number.
static int plan_steps(Planner *planner, const Step *steps, int count, int number) {
    for (int k = 0; k < count; k++) {
        const Step *step = &steps[k];
        if (step->node->kind == NODE_LOOP || step->parts.count) {
            FOR_EACH_OF (tensor, lasting_tensors(planner->context, step->node))
                if (planner->schedule->buffers[tensor->id].space == SPACE_NONE)
                    begin_lifetime(planner, tensor, number, 1);
        }
        number = plan_steps(planner, step->parts.items, step->parts.count, number);
        plan_step(planner, step, number++);
    }
    return number;
}

static void mark_uses(Planner *planner, TensorList tensors, int step) {
    FOR_EACH (tensor, tensors)
        planner->last_use[tensor->id] = step;
}

static int find_last_uses(Planner *planner, const Step *steps, int count, int number) {
    for (int k = 0; k < count; k++) {
        const Step *step = &steps[k];
        number = find_last_uses(planner, step->parts.items, step->parts.count, number);
        mark_uses(planner, node_inputs(planner->context, step->node), number);
        mark_uses(planner, lasting_tensors(planner->context, step->node), number++);
    }
    return number;
}

static void find_peak(Planner *planner, int steps) {
    Schedule *schedule = planner->schedule;
    int step = find_peak_step(planner->context, planner->blocks, steps);
    FOR_EACH (block, planner->blocks) {
        if (block->first > step || block->last < step)
            continue;
        schedule->live_bytes += block->bytes;
        PUSH(planner->context, schedule->peak_tensors, planner->owners.items[block_at]);
    }
    for (int k = 0; k < schedule->graph->state_count; k++)
        if (!is_in_place(schedule, k))
            PUSH(planner->context, schedule->peak_tensors, graph_next_state(schedule->graph, k));
}

// Room for the next value of each state. A run may fail late, so the caller copies these into its
// context only afterwards.
static void plan_next_states(Schedule *schedule) {
    for (int k = 0; k < schedule->graph->state_count; k++) {
        if (is_in_place(schedule, k))
            continue;
        const Tensor *next = graph_next_state(schedule->graph, k);
        int64_t offset = round_up(schedule->workspace_bytes, BUFFER_ALIGNMENT);
        schedule->buffers[next->id].offset = offset;
        schedule->workspace_bytes = offset + round_up(tensor_max_bytes(next), BUFFER_ALIGNMENT);
        schedule->live_bytes += tensor_max_bytes(next);
    }
}

// A scatter may change a state itself if nothing after it reads the old value, or can fail.
static bool can_update_in_place(const Schedule *schedule, int number) {
    const Graph *graph = schedule->graph;
    Tensor *state = graph_state(graph, number);
    if (graph->growths[number].seen || graph->growths[number].appends || is_for_gpu(graph->pool))
        return graph->growths[number].appends;
    for (int k = schedule->steps.count - 1; k >= 0; k--) {
        const Node *node = schedule->steps.items[k].node;
        if (node->kind == NODE_NEST && node->nest.output == graph_next_state(graph, number))
            return node->nest.base == state && !loads_of(&node->nest, state).count;
        if (node->kind == NODE_CHECK || node->kind == NODE_LOOP ||
            LIST_HAS(node_inputs(graph->context, node), state))
            return false;
    }
    return false;
}

bool is_in_place(const Schedule *schedule, int state) {
    return schedule->buffers[graph_next_state(schedule->graph, state)->id].space == SPACE_INPUT;
}

void plan_buffers(Schedule *schedule) {
    const Graph *graph = schedule->graph;
    Context *context = graph->context;
    int tensors = graph->pool->tensor_count;
    Planner planner = {.schedule = schedule,
                       .context = context,
                       .lifetimes = NEW(context, Lifetime *, tensors),
                       .last_use = NEW(context, int, tensors)};
    schedule->buffers = NEW(context, Buffer, tensors);
    FOR_EACH (input, graph->inputs)
        schedule->buffers[input->id] = (Buffer){.space = SPACE_INPUT, .number = input_at};
    FOR_EACH (output, graph->outputs)
        schedule->buffers[output->id] = (Buffer){.space = SPACE_OUTPUT, .number = output_at};

    for (int k = 0; k < graph->state_count; k++)
        if (can_update_in_place(schedule, k))
            schedule->buffers[graph_next_state(graph, k)->id] =
                schedule->buffers[graph_state(graph, k)->id];

    find_last_uses(&planner, schedule->steps.items, schedule->steps.count, 0);
    int steps = plan_steps(&planner, schedule->steps.items, schedule->steps.count, 0);

    find_peak(&planner, steps);
    schedule->workspace_bytes = larger(place_lifetimes(context, planner.blocks), BUFFER_ALIGNMENT);
    for (int id = 0; id < tensors; id++)
        if (planner.lifetimes[id])
            schedule->buffers[id].offset = planner.lifetimes[id]->offset;
    if (!is_for_gpu(graph->pool)) // there, each state has two memories, which swap
        plan_next_states(schedule);
}

bool is_redundant(const Schedule *schedule, const Kernel *kernel) {
    if (!kernel->copies_base)
        return false;
    Buffer base = schedule->buffers[kernel->node->nest.base->id];
    Buffer output = schedule->buffers[kernel->node->nest.output->id];
    return base.space == output.space &&
           (base.space == SPACE_INPUT
                ? base.number == output.number
                : base.space == SPACE_WORKSPACE && base.offset == output.offset);
}
