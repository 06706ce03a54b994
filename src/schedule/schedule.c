// Turns each node of the final graph into a step made of kernels.
#include <math.h>

#include "analysis/uses.h"
#include "base/text.h"
#include "ir/loop.h"
#include "schedule/kernel.h"
#include "schedule/work.h"

// Below this much work, a step is over before other threads could be told of it.
enum { PARALLEL_FLOPS = 200 * 1000, FLOPS_PER_BYTE = 4 };

// Small shares even out threads of unequal speed, but each has a cost.
enum { SHARE_FLOPS = 1000 * 1000, MAX_SHARES_EACH = 16 };

// From here up, a step's kind says so if it has no vectors.
enum { HEAVY_POINTS = 16 * 1024 };

Nest base_copy(const Nest *scatter) {
    Nest copy = nest_over(scatter->pool, scatter->base->shape);
    copy.body = expr_load(scatter->base, copy.store);
    copy.output = scatter->output;
    return copy;
}

static Kernel *lower_base_copy(const Node *node) {
    Nest copy = base_copy(&node->nest);
    Kernel *kernel = lower_to_loops(node, ordered_loops(&copy), vector_cycles);
    kernel->copies_base = true;
    return kernel;
}

static void add_kernels(Context *context, Step *step, const Node *node) {
    const Nest *nest = &node->nest;
    if (nest_is_scatter(nest))
        PUSH(context, step->kernels, lower_base_copy(node));
    if (shape_max_count(tuple_slice(nest->box, 0, nest->kept)) == 0)
        return;
    if (node->tuning)
        PUSH(context, step->kernels, lower_to_routine(node));
    else
        lower_untuned(&step->kernels, node, nest);
}

// A padded copy is made of the input's elements, and a border before and after some of its axes.
static const char *copy_kind(const Node *node) {
    const Nest *nest = &node->nest;
    for (int axis = nest->store.rank - 1; axis >= 0 && !nest->body->axes; axis--) {
        Index at = nest->store.at[axis];
        bool is_first = index_is(index_lowest(at, at->axes), 0);
        if (is_first !=
            (index_offset(index_highest(at, at->axes), 1) == nest->output->shape.at[axis]))
            return format_string(nest->pool->context, "%s %d: %s", node->purpose, axis,
                                 is_first ? "before" : "after");
    }
    return format_string(nest->pool->context, "%s: copy", node->purpose);
}

static const char *kernel_kind(const Kernel *kernel) {
    const Nest *nest = &kernel->nest;
    if (!kernel->tuning) {
        bool is_slow = kernel->vector_axis < 0 && target_of(nest->pool)->lanes > 1 &&
                       count_points(nest, ~(Axes)0) >= HEAVY_POINTS;
        return format_string(nest->pool->context, "%s%s", is_slow ? "scalar " : "",
                             nest->base          ? "scatter"
                             : nest_is_map(nest) ? "map"
                                                 : "reduce");
    }
    if (kernel->tuning->routine != &routine_matmul)
        return kernel->tuning->routine->name;
    for (int slot = 0; slot < WINDOW_AXES; slot++) {
        const WindowAxis *axis = &kernel->geometry.axes[slot];
        if (axis->taps->high > 1 && axis->outputs->high > 1 && slot < WINDOW_AXES - 1)
            return "convolution";
    }
    return expr_equals(kernel->node->nest.guard, 1) ? "matmul" : "convolution";
}

// Threads cannot take passes of their own over the members, so they share out each one.
static Step make_repeating_step(Context *context, const Node *node, int threads) {
    bool is_loop = node->kind == NODE_LOOP;
    Step step = {.node = node,
                 .entry_count = is_loop ? node->loop->entry.count : 0,
                 .kind = !is_loop                      ? "chain"
                         : node->loop->count->high > 1 ? "loop"
                                                       : "if"};
    NodeList members = is_loop ? loop_nodes(context, node->loop) : node->group.members;
    FOR_EACH (member, members) {
        Step part = make_step(context, member, threads);
        step.is_parallel |= part.is_parallel;
        PUSH(context, step.parts, part);
    }
    step.cost = step_cost(context, &step, (ExprList){0}, NULL);
    return step;
}

Step make_step(Context *context, const Node *node, int threads) {
    if (node->kind == NODE_LOOP || (node->kind == NODE_GROUP && node->group.is_ordered))
        return make_repeating_step(context, node, threads);
    Step step = {.node = node, .kind = "check"};
    bool can_share = node->kind == NODE_GROUP;
    if (node->kind == NODE_GROUP) {
        FOR_EACH (member, node->group.members)
            add_kernels(context, &step, member);
        step.kind = "group";
    } else if (node->kind == NODE_NEST) {
        add_kernels(context, &step, node);
        const Kernel *last = step.kernels.count ? step.kernels.items[step.kernels.count - 1] : NULL;
        step.kind = !last ? "empty" : node->purpose ? copy_kind(node) : kernel_kind(last);
        can_share = last && last->nest.kept > 0;
    } else if (node->kind == NODE_CALL || node->kind == NODE_MEASURE) {
        step.kind = node->kind == NODE_CALL ? "call" : "size";
    }
    step.cost = step_cost(context, &step, (ExprList){0}, NULL);
    double work = step.cost.flops + step.cost.bytes * FLOPS_PER_BYTE;
    step.is_parallel = threads > 1 && can_share && work >= PARALLEL_FLOPS;
    step.shares_each = (int)fmax(fmin(work / threads / SHARE_FLOPS, MAX_SHARES_EACH), 1);
    return step;
}

NodeList nodes_to_run(Context *context, const Graph *graph) {
    NodeList nodes = graph->nodes;
    nodes.items = duplicate(context, nodes.items, (size_t)nodes.count, sizeof(Node *));
    bool *is_read = NEW(context, bool, graph->pool->tensor_count);
    for (int position = nodes.count - 1; position >= 0; position--) {
        const Node *node = nodes.items[position];
        if (node->kind == NODE_NEST && node->nest.output->is_static &&
            !is_read[node->nest.output->id]) {
            nodes.items[position] = NULL;
            continue;
        }
        FOR_EACH_OF (input, kernel_inputs(context, node))
            is_read[input->id] = true;
    }
    compact_nodes(&nodes);
    return nodes;
}

Schedule *make_schedule(const Graph *graph, int threads) {
    Context *context = graph->context;
    Schedule *schedule = NEW(context, Schedule, 1);
    schedule->graph = graph;
    schedule->threads = 1;
    FOR_EACH_OF (node, nodes_to_run(context, graph)) {
        Step step = make_step(context, node, threads);
        PUSH(context, schedule->steps, step);
        if (step.is_parallel)
            schedule->threads = threads;
    }
    return schedule;
}
