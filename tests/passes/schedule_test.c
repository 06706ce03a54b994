// Layout, packing, groups and buffer planning.
#include "ir/verify.h"
#include "schedule/kernel.h"
#include "schedule/placement.h"
#include "tests/passes/check.h"
#include "tests/support/ir.h"

static const Node *first_tuned(const Graph *graph, const Routine *routine) {
    FOR_EACH (node, graph->nodes)
        if (node->tuning && node->tuning->routine == routine)
            return node;
    return NULL;
}

static const Group *only_group(const Graph *graph) {
    const Group *group = NULL;
    FOR_EACH (node, graph->nodes) {
        if (node->kind == NODE_GROUP) {
            cr_assert_null(group);
            group = &node->group;
        }
    }
    cr_assert_not_null(group);
    return group;
}

static const Sketch separable = {"x:1,3,9,8", "w:20,3,3,3 d:20,1,3,3 p:6,20,1,1",
                                 "a = conv x w; b = conv a d {'group': 20}; c = max_pool b "
                                 "{'kernel_shape': [2, 2]}; y = conv c p",
                                 "y"};

CONTEXT_TEST(layout, puts_channels_last_between_the_input_and_the_output) {
    Graph *graph = after_pass(context, "layout", separable);
    for (int k = 0; k < 3; k++)
        cr_expect(index_is(run_time_node(graph, k)->nest.output->shape.at[3], 20));
    cr_expect(index_is(graph->outputs.items[0]->shape.at[1], 6));
}

CONTEXT_TEST(pack, picks_routines_and_folds_their_weights) {
    Graph *graph = after_pass(context, "fold", separable);
    const Node *convolution = first_tuned(graph, &routine_matmul);
    cr_assert_not_null(convolution);
    cr_expect_not_null(tuned_weights(&convolution->nest)->tensor->data);
    cr_expect_eq(shape_max_count(tuned_weights(&convolution->nest)->tensor->shape),
                 2L * 27 * GK_PANEL);
    cr_expect_not_null(first_tuned(graph, &routine_depthwise));
    cr_expect_not_null(first_tuned(graph, &routine_pool_max));
}

CONTEXT_TEST(pack, finds_a_product_whatever_operators_made_it) {
    Graph *graph = after_pass(
        context, "pack",
        (Sketch){"a:20,1,30 b:24,30", NULL, "c = multiply a b; y = sum c {'axes': [2]}", "y"});
    const Node *product = first_tuned(graph, &routine_matmul);
    cr_assert_not_null(product);
    cr_expect_not(tuned_weights(&product->nest)->tensor->is_static);
}

CONTEXT_TEST(pack, packs_shared_weights_once) {
    Sketch sketch = {"x:8,32", "w:32,32", "a = matmul x w; b = matmul a w; y = matmul b w", "y"};
    cr_expect_eq(compile_graph(sketched(context, sketch), &(PassOptions){0})->weight_bytes,
                 32L * 32 * 4);
}

CONTEXT_TEST(pack, uses_winograd_only_when_allowed) {
    Sketch sketch = {"x:1,32,16,16", "v:32,32,1,1 w:32,32,3,3", "a = conv x v; y = conv a w", "y"};
    cr_expect_not_null(first_tuned(after_pass(context, "fold", sketch), &routine_winograd));
    Graph *graph = sketched(context, sketch);
    run_passes(graph, &(PassOptions){.no_winograd = true}, NULL);
    cr_expect_null(first_tuned(graph, &routine_winograd));
}

CONTEXT_TEST(pack, fits_winograd_to_a_run_time_batch) {
    const char *json =
        "{'graphcc': 1, 'inputs': [{'name': 'x', 'dtype': 'float32', 'shape': ['n', 32, 14, 14]}],"
        " 'nodes': [{'op': 'linspace', 'outputs': ['r'], 'attrs': {'start': -1, 'stop': 1,"
        "   'num': 9216}}, {'op': 'sin', 'inputs': ['r'], 'outputs': ['s']},"
        "  {'op': 'reshape', 'inputs': ['s'], 'outputs': ['w'], 'attrs': {'shape': [32, 32, 3, "
        "3]}},"
        "  {'op': 'conv', 'inputs': ['x', 'w'], 'outputs': ['a']},"
        "  {'op': 'conv', 'inputs': ['a', 'w'], 'outputs': ['y']}], 'outputs': ['y']}";
    BuildOptions options = {0};
    PUSH(context, options.sizes, ((SizeRange){"n", 0, 16}));
    static const int64_t batches[] = {0, 1, 7};
    for (int k = 0; k < COUNT_OF(batches); k++) {
        Graph *graph = graph_from_json(context, json, &options);
        // These weights are smooth, so most of each sum cancels, twice over.
        expect_compiles_within(graph, NULL, ENGINE_TCC, &batches[k], 3e-5);
        cr_expect_not_null(first_tuned(graph, &routine_winograd));
    }
}

CONTEXT_TEST(pack, multiplies_large_weights_by_a_run_time_single_row) {
    const char *json =
        "{'graphcc': 1, 'inputs': [{'name': 'x', 'dtype': 'float32', 'shape': ['n', 600]}],"
        " 'nodes': [{'op': 'arange', 'outputs': ['r'], 'attrs': {'stop': 600600}},"
        "  {'op': 'sin', 'inputs': ['r'], 'outputs': ['s']},"
        "  {'op': 'reshape', 'inputs': ['s'], 'outputs': ['w'], 'attrs': {'shape': [600, 1001]}},"
        "  {'op': 'matmul', 'inputs': ['x', 'w'], 'outputs': ['p']},"
        "  {'op': 'relu', 'inputs': ['p'], 'outputs': ['y']}], 'outputs': ['y']}";
    BuildOptions options = {0};
    PUSH(context, options.sizes, ((SizeRange){"n", 1, 16}));
    const int64_t rows = 1;
    expect_compiles_right(graph_from_json(context, json, &options), NULL, ENGINE_TCC, &rows);
    expect_compiles_right(graph_from_json(context, json, &options), NULL, ENGINE_CC, &rows);
}

CONTEXT_TEST(rows, makes_softmax_one_group_with_small_temporaries) {
    Graph *graph = after_pass(context, "rows", (Sketch){"x:301,100", NULL, "y = softmax x", "y"});
    cr_expect_eq(graph->nodes.count, 1);
    FOR_EACH (temporary, only_group(graph)->temporaries)
        cr_expect_leq(tensor_max_bytes(temporary), 24L * 1024);
}

CONTEXT_TEST(rows, never_holds_all_of_attentions_scores) {
    Sketch sketch = {"q:3,100,16 k:3,100,16 v:3,100,16", NULL,
                     "s = matmul q k {'transpose_b': true}; p = softmax s; y = matmul p v", "y"};
    const Group *group = only_group(after_pass(context, "rows", sketch));
    cr_expect_not_null(group->members.items[0]->tuning);
    cr_expect_not_null(group->members.items[group->members.count - 1]->tuning);
    const Schedule *schedule =
        expect_compiles_right(sketched(context, sketch), NULL, ENGINE_TCC, NULL);
    cr_expect_lt(schedule->workspace_bytes, 3L * 100 * 100 * 4);
}

CONTEXT_TEST(bands, keep_a_large_tensor_from_existing_whole) {
    Sketch sketch = {"x:2,4,75,60", "e:64,4,1,1 d:64,1,3,3 p:8,64,1,1",
                     "a = conv x e; b = conv a d {'group': 64, 'pads': [1, 1, 1, 1]}; y = conv b p",
                     "y"};
    cr_expect_geq(only_group(after_pass(context, "bands", sketch))->members.count, 2);
    for (Engine engine = ENGINE_TCC; engine <= ENGINE_CC; engine++) {
        const Schedule *schedule = expect_compiles_right(
            sketched(context, sketch), &(PassOptions){.threads = 2}, engine, NULL);
        cr_expect_lt(schedule->workspace_bytes, 2 * (2L * 64 * 75 * 60 * 4));
    }
}

CONTEXT_TEST(plan, runs_a_residual_in_place) {
    Sketch sketch = {"x:16,16", "w:16,16",
                     "a = matmul x w; b = matmul x a; c = add a b; d = matmul x w {'transpose_b': "
                     "true}; e = add c d; y = matmul e w",
                     "y"};
    const Schedule *schedule =
        expect_compiles_right(sketched(context, sketch), NULL, ENGINE_TCC, NULL);
    cr_expect_eq(schedule->workspace_bytes, 2L * 16 * 16 * 4);
    cr_expect_eq(schedule->live_bytes, schedule->workspace_bytes);
}

CONTEXT_TEST(plan, reuses_the_space_of_dead_tensors) {
    Sketch sketch = {
        "x:16,16", "w:16,16",
        "a = matmul x w; b = matmul a w; c = matmul b w; d = matmul c w; y = matmul d w", "y"};
    cr_expect_eq(compile_graph(sketched(context, sketch), &(PassOptions){0})->workspace_bytes,
                 2L * 16 * 16 * 4);
}

static bool collide(const Lifetime *a, const Lifetime *b) {
    return a->first <= b->last && b->first <= a->last && a->offset < b->offset + b->bytes &&
           b->offset < a->offset + a->bytes;
}

CONTEXT_TEST(plan, never_overlaps_live_blocks) {
    Random random = {7};
    for (int count = 1; count < 5000; count *= 3) {
        LifetimeList blocks = {0};
        for (int k = 0; k < count; k++) {
            Lifetime block = {random_between(&random, 1, 9000), k,
                              k + random_between(&random, 0, 9), 0, 0};
            PUSH(context, blocks, duplicate(context, &block, 1, sizeof block));
        }
        int64_t span = place_lifetimes(context, blocks), faults = 0;
        int peak = find_peak_step(context, blocks, count + 9);
        int64_t live = 0;
        FOR_EACH (block, blocks)
            live += block->first <= peak && peak <= block->last ? block->bytes : 0;
        cr_expect(live > 0 && span >= live);
        FOR_EACH (a, blocks) {
            faults += a->offset % BUFFER_ALIGNMENT || a->offset + a->bytes > span;
            FOR_EACH (b, blocks)
                faults += a != b && collide(a, b);
        }
        cr_expect_eq(faults, 0);
    }
}

static const Schedule *compile_for(Context *context, Sketch sketch, const char *cpu, bool small) {
    PassOptions options = {.cpu = cpu ? find_target(cpu) : NULL, .is_for_size = small};
    return expect_compiles_right(sketched(context, sketch), &options, ENGINE_TCC, NULL);
}

CONTEXT_TEST(target, reserves_nothing_for_a_method_that_it_cannot_use) {
    Sketch sketch = {"x:128,512", "w:512,512", "y = matmul x w", "y"};
    cr_expect_gt(compile_for(context, sketch, "zen3", false)->workspace_bytes, 100000);
    static const char *const others[] = {"avx2", "avx512", "neon", "wasm", "scalar"};
    for (int k = 0; k < COUNT_OF(others); k++) {
        const Schedule *schedule = compile_for(context, sketch, others[k], false);
        cr_expect_eq(schedule->live_bytes, 0, "%s", others[k]);
        cr_expect_eq(schedule->weight_bytes, 512L * 512 * 4, "%s", others[k]);
    }
}

CONTEXT_TEST(target, is_small_apart_from_being_tuned) {
    Sketch sketch = {"x:1,32,16,16", "v:32,32,1,1 w:32,32,3,3", "a = conv x v; y = conv a w", "y"};
    cr_expect_null(first_tuned(compile_for(context, sketch, NULL, true)->graph, &routine_matmul));
    const Schedule *tuned = compile_for(context, sketch, "neon", true);
    cr_expect_not_null(first_tuned(tuned->graph, &routine_matmul));
    cr_expect_null(first_tuned(tuned->graph, &routine_winograd));
}

static void verify(Graph *graph) { verify_graph(graph); }

CONTEXT_TEST(pack, leaves_a_tuning_that_is_printed_and_verified) {
    Graph *graph =
        after_pass(context, "fold", (Sketch){"x:8,32", "w:32,48", "y = matmul x w", "y"});
    EXPECT_CONTAINS(graph_text(graph), "by matmul");
    Nest *nest = &graph->nodes.items[graph->nodes.count - 1]->nest;
    nest->body = expr_unary(OP_ABS, nest->body);
    expect_graph_failure(graph, verify, "not in the form that its routine takes");
}

CONTEXT_TEST(pack, says_what_each_piece_of_a_padding_is) {
    Sketch sketch = {"x:1,3,32,32", "w:16,3,3,3", "y = conv x w {'pads': [1, 1, 1, 1]}", "y"};
    Text kinds = {.context = context};
    FOR_EACH (step, compile_graph(sketched(context, sketch), &(PassOptions){0})->steps)
        text_printf(&kinds, "%s;", step.kind);
    static const char *const wanted[] = {"pad: copy;",     "pad 2: before;", "pad 2: after;",
                                         "pad 3: before;", "pad 3: after;",  "convolution;"};
    for (int k = 0; k < COUNT_OF(wanted); k++)
        EXPECT_CONTAINS(text_string(&kinds), wanted[k]);
}
