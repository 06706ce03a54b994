// The schedule for a GPU. At batch 1 the launches are the cost, so nodes share them in two ways.
// Those that do not depend on each other run side by side, on different blocks. And small ones run
// in turn on one block, which a barrier can order: that is a strand.
#include <string.h>

#include "analysis/uses.h"
#include "base/text.h"
#include "ir/axes.h"
#include "ir/loop.h"
#include "ir/procedure.h"
#include "ir/tensor_set.h"
#include "schedule/grid.h"
#include "schedule/kernel.h"
#include "schedule/work.h"

enum {
    SMALL_RESULTS = 8 * 1024, // one block does this much in about the time of a launch
    SMALL_POINTS = 64 * 1024,
    MOST_PARAMETERS = 100, // of the 128 that any OpenCL device takes
    MOST_PARTS = 48,

};

typedef struct {
    Context *context;
    Schedule *schedule;
    Pool *pool;
} Planner;

static bool calls_user_code(const Nest *nest) {
    return (nest->body->has | nest->guard->has | nest_result(nest)->has | store_offset(nest)->has) &
           HAS_CALL;
}

// The expression of a check or a measure, or a loop's condition; otherwise NULL.
static Expr node_value(const Node *node) {
    return node->kind == NODE_CHECK     ? node->check.condition
           : node->kind == NODE_MEASURE ? node->measure.value
           : node->kind == NODE_LOOP    ? node->loop->condition
                                        : NULL;
}

static bool needs_host(const Node *node) {
    if (node->kind == NODE_NEST)
        return calls_user_code(&node->nest);
    if (node->kind == NODE_CALL)
        return !spread_node(node, 1);
    return node_value(node) && (node_value(node)->has & HAS_CALL);
}

static bool is_small(Context *context, const Node *node) {
    if (needs_host(node))
        return false;
    if (node->kind == NODE_NEST) {
        const Nest *nest = &node->nest;
        double results = nest->base ? (double)shape_max_count(nest->base->shape)
                                    : count_points(nest, first_axes(nest->kept));
        return results <= SMALL_RESULTS &&
               count_points(nest, ~(Axes)0) <= (nest->base ? SMALL_RESULTS : SMALL_POINTS);
    }
    if (node->kind == NODE_GROUP && node->group.tile_count->high > 2)
        return false;
    NodeList inner = node->kind == NODE_GROUP  ? node->group.members
                     : node->kind == NODE_LOOP ? loop_nodes(context, node->loop)
                                               : (NodeList){0};
    FOR_EACH (member, inner)
        if (!is_small(context, member))
            return false;
    return true;
}

// It may count a tensor twice. Sizes are left out: MOST_PARAMETERS leaves room for them.
static int count_parameters(Context *context, const Node *node) {
    if (node->kind != NODE_LOOP)
        return node_inputs(context, node).count + node_outputs(context, node).count;
    int count = node_inputs(context, node).count;
    FOR_EACH_OF (member, loop_nodes(context, node->loop))
        count += member->kind == NODE_LOOP ? count_parameters(context, member)
                                           : node_outputs(context, member).count;
    return count;
}

bool needs_device(const Schedule *schedule, Expr value) {
    FOR_EACH_OF (symbol, expr_find(value, OP_SYMBOL))
        if (LIST_HAS(schedule->device_sizes, symbol))
            return true;
    return value->has & HAS_LOAD;
}

static bool goes_to_device(const Planner *planner, const Node *node) {
    if (node->kind == NODE_LOOP)
        return is_small(planner->context, node) &&
               count_parameters(planner->context, node) <= MOST_PARAMETERS;
    return !needs_host(node) &&
           (!node_value(node) || needs_device(planner->schedule, node_value(node)));
}

static void add_kernel(Context *context, Step *step, const Node *spread, const Node *node,
                       int units) {
    Kernel kernel = {node, .grid = spread_node(spread, units)};
    ENSURE(context, kernel.grid);
    kernel.flops = kernel.grid->flops;
    PUSH(context, step->kernels, duplicate(context, &kernel, 1, sizeof kernel));
    step->kind = kernel.grid->routine->name;
}

static void add_nest(Context *context, Step *step, const Node *node, int units) {
    const Nest *nest = &node->nest;
    if (nest_is_scatter(nest)) {
        add_kernel(context, step, &(Node){.kind = NODE_NEST, .nest = base_copy(nest)}, node, units);
        step->kernels.items[0]->copies_base = true;
    }
    if (shape_max_count(tuple_slice(nest->box, 0, nest->base ? nest->box.rank : nest->kept)) > 0)
        add_kernel(context, step, node, node, units);
}

static Step make_device_step(const Planner *planner, const Node *node) {
    Context *context = planner->context;
    Step step = {.node = node, .is_on_device = true, .kind = "empty"};
    int units = is_small(context, node) ? 1 : target_of(planner->pool)->units;
    switch (node->kind) {
    case NODE_NEST: add_nest(context, &step, node, units); break;
    case NODE_CALL: add_kernel(context, &step, node, node, units); break;
    case NODE_CHECK: step.kind = "check"; break;
    case NODE_MEASURE:
        PUSH(context, planner->schedule->device_sizes, node->measure.symbol);
        step.kind = "size";
        break;
    case NODE_GROUP:
        if (node->tuning) {
            add_kernel(context, &step, node, node->group.members.items[0], units);
            break;
        }
        FOR_EACH (member, node->group.members)
            add_nest(context, &step, member, 1);
        step.kind = "group";
        break;
    case NODE_LOOP:
        FOR_EACH_OF (member, loop_nodes(context, node->loop))
            PUSH(context, step.parts, make_device_step(planner, member));
        step.entry_count = node->loop->entry.count;
        step.kind = node->loop->count->high > 1 ? "loop" : "if";
        break;
    }
    step.cost = step_cost(context, &step, (ExprList){0}, NULL);
    return step;
}

// Whether it sets or checks a size, on which any other node may depend.
static bool has_guard(const Step *step) {
    FOR_EACH (part, step->parts)
        if (has_guard(&part))
            return true;
    return node_guards_sizes(step->node);
}

static bool share_tensor(TensorList some, TensorList others) {
    FOR_EACH (tensor, some)
        if (LIST_HAS(others, tensor))
            return true;
    return false;
}

// A step in the launch that is being filled.
typedef struct {
    Step step;
    TensorList reads, writes;
    bool is_small, has_guard;
} Part;

typedef struct {
    LIST(Part) parts;
    TensorSet tensors;
    int loose_parameters; // those inside loops

} Launch;

// Several nests may write one tensor, but never the same cells.
static bool must_follow(const Part *later, const Part *earlier) {
    return later->has_guard || earlier->has_guard || share_tensor(later->reads, earlier->writes) ||
           share_tensor(later->writes, earlier->reads);
}

// A scatter that is not small needs two launches, so it has them to itself.
static bool can_share(const Part *part) {
    return part->is_small || part->step.node->kind != NODE_NEST ||
           !nest_is_scatter(&part->step.node->nest);
}

// It joins the strands that it depends on into one, and ends that; or else it starts a strand.
static bool join(Context *context, Launch *launch, Part part) {
    uint64_t strands = 0;
    int loose = part.step.node->kind == NODE_LOOP ? count_parameters(context, part.step.node) : 0;
    if (launch->parts.count && (launch->parts.count == MOST_PARTS || !can_share(&part) ||
                                !can_share(launch->parts.items) ||
                                launch->tensors.list.count + launch->loose_parameters + loose +
                                        part.reads.count + part.writes.count >
                                    MOST_PARAMETERS))
        return false;
    FOR_EACH (earlier, launch->parts) {
        if (!must_follow(&part, &earlier))
            continue;
        if (!part.is_small || !earlier.is_small)
            return false;
        strands |= UINT64_C(1) << earlier.step.strand;
    }
    part.step.strand = strands ? __builtin_ctzll(strands) : launch->parts.count;
    FOR_EACH (earlier, launch->parts)
        if (strands >> earlier.step.strand & 1)
            launch->parts.items[earlier_at].step.strand = part.step.strand;
    PUSH(context, launch->parts, part);
    tensor_set_add_all(&launch->tensors, part.reads, NULL);
    tensor_set_add_all(&launch->tensors, part.writes, NULL);
    launch->loose_parameters += loose;
    return true;
}

// "3 product, map"
static const char *list_kinds(Context *context, StepList steps) {
    Text text = {.context = context};
    FOR_EACH (step, steps) {
        int before = 0, count = 0;
        FOR_EACH (other, steps) {
            bool is_alike = strcmp(other.kind, step.kind) == 0;
            before += is_alike && other_at < step_at;
            count += is_alike;
        }
        if (!before)
            text_printf(&text, "%s%s%s", text.length ? ", " : "",
                        count > 1 ? format_string(context, "%d ", count) : "", step.kind);
    }
    return text_string(&text);
}

// A launch of several parts stands as an ordered group of one tile, for which the planner keeps all
// that it reads and writes apart.
static void end_launch(const Planner *planner, Launch *launch, StepList *steps) {
    Context *context = planner->context;
    if (launch->parts.count == 1)
        PUSH(context, *steps, launch->parts.items[0].step);
    if (launch->parts.count > 1) {
        Node *node = NEW(context, Node, 1);
        Step step = {.node = node, .is_on_device = true};
        node->kind = NODE_GROUP;
        node->group = (Group){index_constant(planner->pool, 0), index_constant(planner->pool, 1),
                              .is_ordered = true};
        FOR_EACH (part, launch->parts) {
            PUSH(context, step.parts, part.step);
            PUSH(context, node->group.members, (Node *)part.step.node);
            node_add_origins(context, node, part.step.node);
        }
        step.kind = list_kinds(context, step.parts);
        step.cost = step_cost(context, &step, (ExprList){0}, NULL);
        PUSH(context, *steps, step);
    }
    *launch = (Launch){0};
}

static void add_steps(const Planner *planner, NodeList nodes, StepList *steps);

static Step make_host_step(const Planner *planner, const Node *node) {
    Context *context = planner->context;
    if (node->kind != NODE_LOOP) {
        Step step = make_step(context, node, 1);
        if (needs_host(node))
            step.kind = format_string(
                context, "host %s",
                node->kind == NODE_CALL ? node->call.procedure->name + strlen("gk_") : step.kind);
        return step;
    }
    Step step = {.node = node};
    add_steps(planner, node->loop->entry, &step.parts);
    step.entry_count = step.parts.count;
    NodeList nodes = loop_nodes(context, node->loop);
    nodes.items += node->loop->entry.count, nodes.count -= node->loop->entry.count;
    add_steps(planner, nodes, &step.parts);
    StepList on_host = {0};
    FOR_EACH (part, step.parts)
        if (strncmp(part.kind, "host ", strlen("host ")) == 0)
            PUSH(context, on_host, part);
    step.kind = format_string(context, "host %s%s%s", node->loop->count->high > 1 ? "loop" : "if",
                              on_host.count ? ", " : "", list_kinds(context, on_host));
    step.cost = step_cost(context, &step, (ExprList){0}, NULL);
    return step;
}

static void add_steps(const Planner *planner, NodeList nodes, StepList *steps) {
    Context *context = planner->context;
    Launch launch = {0};
    FOR_EACH (node, nodes) {
        if (!goes_to_device(planner, node)) {
            end_launch(planner, &launch, steps);
            Step step = make_host_step(planner, node);
            PUSH(context, *steps, step);
            continue;
        }
        Part part = {make_device_step(planner, node), node_inputs(context, node),
                     node_outputs(context, node), is_small(context, node), false};
        part.has_guard = has_guard(&part.step);
        if (!target_of(planner->pool)->is_tuned || !join(context, &launch, part)) {
            end_launch(planner, &launch, steps);
            join(context, &launch, part);
        }
    }
    end_launch(planner, &launch, steps);
}

Schedule *make_gpu_schedule(const Graph *graph) {
    Schedule *schedule = NEW(graph->context, Schedule, 1);
    *schedule = (Schedule){graph, .threads = 1};
    add_steps(&(Planner){graph->context, schedule, graph->pool},
              nodes_to_run(graph->context, graph), &schedule->steps);
    return schedule;
}

int count_launches(const Schedule *schedule, const Step *step) {
    int count = 0;
    if (step->is_on_device && step->node->kind != NODE_NEST)
        return 1;
    FOR_EACH (kernel, step->kernels)
        count += step->is_on_device && !is_redundant(schedule, kernel);
    FOR_EACH (part, step->parts)
        count += count_launches(schedule, &part);
    return count;
}
