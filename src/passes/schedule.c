// Turns each node of the final graph into a step made of kernels.
#include <math.h>

#include "base/integer.h"
#include "ir/loop.h"
#include "passes/cost.h"
#include "passes/kernel.h"
#include "passes/passes.h"
#include "passes/uses.h"

// Below this much work, a step is over before other threads could be told of it.
enum { PARALLEL_FLOPS = 200 * 1000, FLOPS_PER_BYTE = 4 };

// Small shares even out threads of unequal speed, but each has a cost.
enum { SHARE_FLOPS = 1000 * 1000, MAX_SHARES_EACH = 16 };

static Kernel *lower_plainly(const Node *node, const Nest *nest, const PassOptions *options) {
    return (options->is_for_size ? lower_to_scalar_loops : lower_to_loops)(node, nest);
}

static Kernel *lower_base_copy(const Node *node, const PassOptions *options) {
    const Nest *scatter = &node->nest;
    Nest copy = nest_over(scatter->pool, scatter->base->shape);
    copy.body = expr_load(scatter->base, copy.store);
    copy.output = scatter->output;
    Kernel *kernel = lower_plainly(node, &copy, options);
    kernel->copies_base = true;
    return kernel;
}

static void add_kernels(Context *context, Step *step, const Node *node,
                        const PassOptions *options) {
    const Nest *nest = &node->nest;
    if (nest_is_scatter(nest))
        PUSH(context, step->kernels, lower_base_copy(node, options));
    if (shape_max_count(tuple_slice(nest->box, 0, nest->kept)) > 0)
        PUSH(context, step->kernels,
             node->tuning ? lower_to_routine(node) : lower_plainly(node, nest, options));
}

static const char *kernel_kind(const Kernel *kernel) {
    if (!kernel->tuning)
        return kernel->nest.base ? "scatter" : nest_is_map(&kernel->nest) ? "map" : "reduce";
    if (kernel->tuning->routine != ROUTINE_MATMUL)
        return routine_name(kernel->tuning->routine);
    for (int slot = 0; slot < WINDOW_AXES; slot++) {
        const WindowAxis *axis = &kernel->geometry.axes[slot];
        if (axis->taps->high > 1 && axis->outputs->high > 1 && slot < WINDOW_AXES - 1)
            return "convolution";
    }
    return expr_equals(kernel->node->nest.guard, 1) ? "matmul" : "convolution";
}

static void set_cost(Context *context, Step *step) {
    Cost cost = step_cost(context, step, (ExprList){0}, NULL);
    step->flops = cost.flops;
    step->bytes = cost.bytes;
}

static Step make_step(Context *context, const Node *node, const PassOptions *options);

// Threads cannot take passes of their own over the members, so they share out each one.
static Step make_repeating_step(Context *context, const Node *node, const PassOptions *options) {
    bool is_loop = node->kind == NODE_LOOP;
    Step step = {.node = node,
                 .kind = !is_loop                      ? "chain"
                         : node->loop->count->high > 1 ? "loop"
                                                       : "if"};
    NodeList members = is_loop ? loop_nodes(context, node->loop) : node->group.members;
    FOR_EACH (member, members) {
        Step part = make_step(context, member, options);
        step.is_parallel |= part.is_parallel;
        PUSH(context, step.parts, part);
    }
    set_cost(context, &step);
    return step;
}

static Step make_step(Context *context, const Node *node, const PassOptions *options) {
    if (node->kind == NODE_LOOP || (node->kind == NODE_GROUP && node->group.is_ordered))
        return make_repeating_step(context, node, options);
    Step step = {.node = node, .kind = "check"};
    bool can_share = node->kind == NODE_GROUP;
    if (node->kind == NODE_GROUP) {
        FOR_EACH (member, node->group.members)
            add_kernels(context, &step, member, options);
        step.kind = "group";
    } else if (node->kind == NODE_NEST) {
        add_kernels(context, &step, node, options);
        const Kernel *last = step.kernels.count ? step.kernels.items[step.kernels.count - 1] : NULL;
        step.kind = last ? kernel_kind(last) : "empty";
        can_share = last && last->nest.kept > 0;
    } else if (node->kind == NODE_CALL || node->kind == NODE_MEASURE) {
        step.kind = node->kind == NODE_CALL ? "call" : "size";
    }
    set_cost(context, &step);
    double work = step.flops + step.bytes * FLOPS_PER_BYTE;
    step.is_parallel = options->threads > 1 && can_share && work >= PARALLEL_FLOPS;
    step.shares_each = (int)fmax(fmin(work / options->threads / SHARE_FLOPS, MAX_SHARES_EACH), 1);
    return step;
}

// Leaves out the nests that only define weights which a kernel reads in another form.
static NodeList nodes_to_run(Context *context, const Graph *graph) {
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
        TensorList inputs = kernel_inputs(context, node);
        FOR_EACH (input, inputs)
            is_read[input->id] = true;
    }
    compact_nodes(&nodes);
    return nodes;
}

Schedule *make_schedule(const Graph *graph, const PassOptions *options) {
    Context *context = graph->context;
    Schedule *schedule = NEW(context, Schedule, 1);
    schedule->graph = graph;
    schedule->threads = 1;
    NodeList nodes = nodes_to_run(context, graph);
    FOR_EACH (node, nodes) {
        Step step = make_step(context, node, options);
        PUSH(context, schedule->steps, step);
        if (step.is_parallel)
            schedule->threads = options->threads;
    }
    return schedule;
}
