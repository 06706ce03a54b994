// The order of the passes.
#include <string.h>

#include "ir/loop.h"
#include "ir/print.h"
#include "ir/verify.h"
#include "passes/gather.h"
#include "passes/levels.h"
#include "passes/limit.h"
#include "passes/passes.h"

typedef struct {
    const char *name;
    void (*run)(Graph *graph);
    void (*run_with)(Graph *graph, const PassOptions *options);
    bool is_required;
    bool is_for_speed; // it makes the weights or the code larger, so -Os leaves it out
    bool is_global;    // it does not run on the bodies of loops
} Pass;

static const Pass passes[] = {
    {.name = "build"},
    {"prune", .run = remove_dead_nodes, .is_required = true},
    {"sizes", .run = settle_sizes_first, .is_global = true},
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
    {"gates", .run = move_gates, .is_for_speed = true},
    {"taps", .run = spread_taps, .is_for_speed = true},
    {"narrow", .run_with = narrow_weights},
    {"relocate", .run = relocate_copies},
    {"layout", .run = choose_layouts},
    {"settle", .run = relocate_plain_copies},
    {"sums", .run = split_long_sums, .is_required = true},
    {"pack", .run_with = pack_operands, .is_for_speed = true},
    {"hoist", .run = hoist_invariants},
    {"fold", .run = fold_constants},
    {"rows", .run = group_rows},
    {"bands", .run_with = group_bands},
    {"pairs", .run_with = pair_products},
    {"split", .run_with = fit_workspace, .is_required = true, .is_global = true},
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
    for (int k = 0; k < graph->nodes.count && !pass->is_global; k++) {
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

// The pass with this name, or the last one for NULL.
static const Pass *find_pass(const char *name) {
    const Pass *pass = passes;
    while (pass + 1 < passes + COUNT_OF(passes) && (!name || strcmp(name, pass->name) != 0))
        pass++;
    return pass;
}

static void run_range(Graph *graph, const PassOptions *options, const Pass *first,
                      const Pass *last) {
    graph->origin = NULL;
    for (const Pass *pass = first; pass <= last; pass++) {
        bool is_left_out = options->unoptimized || (options->is_for_size && pass->is_for_speed);
        if (pass->is_required || !is_left_out)
            run_pass(pass, graph, options);
        if (options->verify)
            verify_graph(graph);
        dump(graph, options, pass->name);
    }
}

void run_passes(Graph *graph, const PassOptions *options, const char *last) {
    run_range(graph, options, passes, find_pass(last));
}

static Schedule *compile_from(Graph *graph, const PassOptions *options, const Pass *first) {
    run_range(graph, options, first, find_pass(NULL));
    Schedule *schedule = make_schedule(graph, options);
    plan_buffers(schedule);
    return schedule;
}

// Doing without the copies that feed the routines costs the most time, so it comes last.
static Schedule *compile_within_limit(Graph *graph, const PassOptions *options) {
    const Pass *pack = find_pass("pack");
    run_range(graph, options, passes, pack - 1);
    Graph *unpacked = copy_graph_nodes(graph);
    Schedule *schedule = compile_from(graph, options, pack);
    if (schedule->workspace_bytes > options->max_workspace && !options->unoptimized &&
        !options->is_for_size) {
        PassOptions frugal = *options;
        frugal.makes_no_copies = true;
        Schedule *other = compile_from(unpacked, &frugal, pack);
        schedule = other->workspace_bytes < schedule->workspace_bytes ? other : schedule;
    }
    if (schedule->workspace_bytes > options->max_workspace)
        refuse_limit(schedule, options->max_workspace);
    return schedule;
}

Schedule *compile_graph(Graph *graph, const PassOptions *options) {
    return options->has_workspace_limit ? compile_within_limit(graph, options)
                                        : compile_from(graph, options, passes);
}
