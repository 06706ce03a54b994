// The order of the passes.
#include <string.h>

#include "ir/loop.h"
#include "ir/print.h"
#include "ir/verify.h"
#include "passes/gather.h"
#include "passes/levels.h"
#include "passes/passes.h"

typedef struct {
    const char *name;
    void (*run)(Graph *graph);
    void (*run_with)(Graph *graph, const PassOptions *options);
    bool is_required;
} Pass;

static const Pass passes[] = {
    {.name = "build"},
    {"prune", .run = remove_dead_nodes, .is_required = true},
    {"gather", .run = convert_to_gather},
    {"common", .run = merge_common_nodes},
    {"levels", .run = keep_levels},
    {"inline", .run = fuse_maps},
    {"trim", .run = trim_tensors},
    {"lookup", .run = convert_to_lookups},
    {"pieces", .run = split_pieces},
    {"fuse", .run = fuse_reductions},
    {"requantize", .run = fold_requantization},
    {"affine", .run = fuse_affine},
    {"gates", .run = move_gates},
    {"narrow", .run_with = narrow_weights},
    {"relocate", .run = relocate_copies},
    {"layout", .run = choose_layouts},
    {"settle", .run = relocate_plain_copies},
    {"pack", .run_with = pack_operands},
    {"hoist", .run = hoist_invariants},
    {"fold", .run = fold_constants},
    {"rows", .run = group_rows},
    {"bands", .run = group_bands},
    {"pairs", .run_with = pair_products},
};

const char *pass_name(int position) {
    return position >= 0 && position < COUNT_OF(passes) ? passes[position].name : NULL;
}

static void dump(const Graph *graph, const PassOptions *options, const char *name) {
    const char *wanted = options->dump_after;
    if (!wanted || (strcmp(wanted, name) != 0 && strcmp(wanted, "all") != 0))
        return;
    text_printf(options->dump, "# after %s\n", name);
    print_graph(options->dump, graph);
}

// To a pass, the body of a loop is a graph of its own. Inner ones go first.
static void run_pass(const Pass *pass, Graph *graph, const PassOptions *options) {
    for (int k = 0; k < graph->nodes.count; k++) {
        const Node *node = graph->nodes.items[k];
        if (node->kind != NODE_LOOP)
            continue;
        loop_swap_body(graph, node->loop);
        run_pass(pass, graph, options);
        loop_swap_body(graph, node->loop);
    }
    if (pass->run)
        pass->run(graph);
    if (pass->run_with)
        pass->run_with(graph, options);
    scratch_release(graph->context);
}

void run_passes(Graph *graph, const PassOptions *options, const char *last) {
    graph->origin = NULL;
    for (const Pass *pass = passes; pass < passes + COUNT_OF(passes); pass++) {
        if (pass->is_required || !options->unoptimized)
            run_pass(pass, graph, options);
        if (options->verify)
            verify_graph(graph);
        dump(graph, options, pass->name);
        if (last && strcmp(last, pass->name) == 0)
            break;
    }
}

Schedule *compile_graph(Graph *graph, const PassOptions *options) {
    run_passes(graph, options, NULL);
    Schedule *schedule = make_schedule(graph, options);
    plan_buffers(schedule);
    plan_next_states(schedule);
    return schedule;
}
