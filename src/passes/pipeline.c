// Runs the passes of passes.h.
#include <string.h>

#include "ir/loop.h"
#include "ir/print.h"
#include "ir/verify.h"
#include "passes/passes.h"

enum {
    REQUIRED = 1,     // -O0 runs it too
    TUNING = 2,       // it serves the routines, so a target that is not tuned leaves it out
    ADDS_WEIGHTS = 4, // so a small target does
    GLOBAL = 8,       // it does not run on the bodies of loops
    MICRO = 16,       // only a microcontroller has it
};

typedef struct {
    const char *name;
    void (*run)(Graph *graph);
    int flags;
} Pass;

#define AS_ROW(name, flags) {#name, name##_pass, flags},
#define BUILD {.name = "build"},
static const Pass cpu_passes[] = {BUILD COMMON_PASSES(AS_ROW) CPU_PASSES(AS_ROW){0}};
static const Pass gpu_passes[] = {BUILD COMMON_PASSES(AS_ROW) GPU_PASSES(AS_ROW){0}};

const char *pass_name(bool is_gpu, int position) {
    int count = is_gpu ? COUNT_OF(gpu_passes) : COUNT_OF(cpu_passes);
    return position >= 0 && position < count ? (is_gpu ? gpu_passes : cpu_passes)[position].name
                                             : NULL;
}

static void dump(const Graph *graph, const PassOptions *options, const char *name) {
    const char *wanted = options->dump_after;
    if (!wanted || (strcmp(wanted, name) != 0 && strcmp(wanted, "all") != 0))
        return;
    text_printf(options->dump, "# after %s\n", name);
    print_graph(options->dump, graph);
}

// To a pass, the body of a loop is a graph of its own. Inner ones go first.
static void run_pass(const Pass *pass, Graph *graph) {
    for (int k = 0; k < graph->nodes.count && !(pass->flags & GLOBAL); k++) {
        const Node *node = graph->nodes.items[k];
        if (node->kind != NODE_LOOP)
            continue;
        loop_swap_body(graph, node->loop);
        run_pass(pass, graph);
        loop_swap_body(graph, node->loop);
    }
    pass->run(graph);
    scratch_release(graph->context);
}

// The target's pass with this name, or its last one for NULL.
static const Pass *find_pass(const PassOptions *options, const char *name) {
    const Pass *pass = options->is_for_gpu ? gpu_passes : cpu_passes;
    while (pass[1].name && (!name || strcmp(name, pass->name) != 0))
        pass++;
    return pass;
}

static void run_range(Graph *graph, const PassOptions *options, const Pass *first,
                      const Pass *last) {
    Target target = options->is_for_gpu ? gpu_target
                    : options->cpu      ? *options->cpu
                                        : *find_target(options->is_for_size ? "micro" : "any");
    target.is_small = options->is_for_size;
    target.is_tuned &= !options->unoptimized;
    graph->pool->target = duplicate(graph->context, &target, 1, sizeof target);
    graph->options = duplicate(graph->context, options, 1, sizeof *options);
    graph->origin = NULL;
    int unwanted = (target.is_tuned ? 0 : TUNING) | (target.is_small ? ADDS_WEIGHTS : 0) |
                   (target.is_micro ? 0 : MICRO);
    for (const Pass *pass = first; pass <= last; pass++) {
        bool is_left_out =
            options->unoptimized ? !(pass->flags & REQUIRED) : pass->flags & unwanted;
        if (pass->run && !is_left_out)
            run_pass(pass, graph);
        if (options->verify)
            verify_graph(graph);
        dump(graph, options, pass->name);
    }
}

void run_passes(Graph *graph, const PassOptions *options, const char *last) {
    run_range(graph, options, find_pass(options, "build"), find_pass(options, last));
}

static Schedule *compile_from(Graph *graph, const PassOptions *options, const Pass *first) {
    run_range(graph, options, first, find_pass(options, NULL));
    Schedule *schedule =
        options->is_for_gpu ? make_gpu_schedule(graph) : make_schedule(graph, options->threads);
    plan_buffers(schedule);
    return schedule;
}

// Passes can change the copy without harm to the original. Tensors are shared.
static NodeList copy_nodes(Context *context, NodeList nodes) {
    NodeList copies = {0};
    FOR_EACH (node, nodes) {
        Node *copy = duplicate(context, node, 1, sizeof *node);
        if (node->kind == NODE_LOOP) {
            copy->loop = duplicate(context, node->loop, 1, sizeof *node->loop);
            copy->loop->body = copy_nodes(context, node->loop->body);
        }
        PUSH(context, copies, copy);
    }
    return copies;
}

// Doing without the copies that feed the routines costs the most time, so it comes last.
static Schedule *compile_within_limit(Graph *graph, const PassOptions *options) {
    const Pass *pack = find_pass(options, "pack");
    run_range(graph, options, cpu_passes, pack - 1);
    Graph *unpacked = duplicate(graph->context, graph, 1, sizeof *graph);
    unpacked->nodes = copy_nodes(graph->context, graph->nodes);
    Schedule *schedule = compile_from(graph, options, pack);
    if (schedule->workspace_bytes > options->max_workspace && !options->unoptimized &&
        (target_of(graph->pool)->is_tuned || is_for_micro(graph->pool))) {
        PassOptions frugal = *options;
        frugal.makes_no_copies = true;
        Schedule *other = compile_from(unpacked, &frugal, pack);
        schedule = other->workspace_bytes < schedule->workspace_bytes ? other : schedule;
    }
    return schedule;
}

Schedule *compile_graph(Graph *graph, const PassOptions *options) {
    Schedule *schedule = options->has_workspace_limit && !options->is_for_gpu
                             ? compile_within_limit(graph, options)
                             : compile_from(graph, options, find_pass(options, "build"));
    if (options->has_workspace_limit && schedule->workspace_bytes > options->max_workspace)
        refuse_limit(schedule, options->max_workspace);
    return schedule;
}
