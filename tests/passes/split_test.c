// --max-workspace: every limit from the least up is met with the right results.
#include <inttypes.h>
#include <stdlib.h>

#include "schedule/kernel.h"
#include "tests/passes/check.h"
#include "tests/support/limit.h"

#define SAME "{'pads': [1, 1, 1, 1]}"

static const Sketch separable = {
    "x:1,1,40,6", "w:32,1,3,3 d:32,1,3,3 p:32,32,1,1 f:32,5",
    "a = conv x w " SAME "; b = conv a d {'group': 32, 'pads': [1, 1, 1, 1]}; c = conv b p;"
    "e = conv c d {'group': 32, 'pads': [1, 1, 1, 1]}; g = conv e p; m = mean g {'axes': [2, 3]};"
    "y = matmul m f",
    "y"};

static const Sketch residual = {
    "x:2,3,21,13", "s:16,3,3,3 u:16,16,3,3 v:16,16,3,3",
    "a = conv x s " SAME "; b = conv a u " SAME "; r = relu b; c = conv r v " SAME
    "; d = add a c; y = max_pool d {'kernel_shape': [3, 3], 'strides': [2, 2], 'pads': [1, 1, 1, "
    "1]}",
    "y"};

typedef struct {
    Context *context;
    Sketch sketch;
    const BuildOptions *options;
} Source;

static Graph *build_sketch(void *data) {
    const Source *source = data;
    return sketched_with(source->context, source->sketch, source->options);
}

static PassOptions within(PassOptions options, int64_t limit) {
    options.has_workspace_limit = true;
    options.max_workspace = limit;
    return options;
}

static const Schedule *compile_within(Context *context, Sketch sketch, int64_t limit) {
    PassOptions options = within((PassOptions){0}, limit);
    return compile_graph(sketched(context, sketch), &options);
}

// Tries limits from the usual workspace down to the least, which must be at most 1 / `gain` of it.
// Both the evaluator and the engine run each result.
static void sweep(Source source, PassOptions options, const int64_t *sizes, Engine engine,
                  int gain) {
    int64_t usual = compile_graph(build_sketch(&source), &options)->workspace_bytes;
    int64_t least = least_workspace(build_sketch(&source), options, 0);
    cr_expect_leq(least * gain, usual, "the least is %" PRId64 " of %" PRId64, least, usual);
    cr_expect_eq(least_workspace(build_sketch(&source), options, least - 1), least);
    cr_assert_lt(least, usual);
    for (int64_t limit = least; limit < usual; limit *= engine == ENGINE_CC ? 1000 : 2) {
        PassOptions limited = within(options, limit);
        Graph *graph = build_sketch(&source);
        ArrayList inputs = random_inputs(graph, sizes, 2);
        ArrayList expected = run_evaluator(graph, sizes, inputs);
        const Schedule *schedule = expect_compiles_right(graph, &limited, engine, sizes);
        cr_expect_leq(schedule->workspace_bytes, limit);
        expect_close(run_evaluator(schedule->graph, sizes, inputs), expected, 1e-5);
    }
}

static void expect_splits(Context *context, Sketch sketch, int gain) {
    Source source = {context, sketch, NULL};
    sweep(source, (PassOptions){0}, NULL, ENGINE_TCC, gain);
    sweep(source, (PassOptions){.is_for_size = true}, NULL, ENGINE_TCC, gain / 2);
}

CONTEXT_TEST(split, accumulates_a_final_reduction) { expect_splits(context, separable, 6); }

CONTEXT_TEST(split, takes_residual_blocks_and_pooling) { expect_splits(context, residual, 8); }

CONTEXT_TEST(split, takes_products_by_rows_and_by_terms) {
    expect_splits(context,
                  (Sketch){"x:50,24", "u:24,200 v:200,40 w:40,3",
                           "a = matmul x u; r = tanh a; b = matmul r v; s = softmax b;"
                           "y = matmul s w",
                           "y"},
                  20);
    expect_splits(
        context,
        (Sketch){"x:1,8", "u:8,1000 v:1000,8", "a = matmul x u; r = relu a; y = matmul r v", "y"},
        4);
}

CONTEXT_TEST(split, takes_dilated_and_strided_lines) {
    expect_splits(context,
                  (Sketch){"x:1,2,301", "u:16,2,5 v:16,16,3 w:4,16,4",
                           "a = conv x u {'pads': [4, 0]}; b = conv a v {'dilations': [4], 'pads': "
                           "[4, 4]}; y = conv b w {'strides': [3]}",
                           "y"},
                  10);
}

CONTEXT_TEST(split, takes_concatenations) {
    expect_splits(context,
                  (Sketch){"x:1,4,30,9", "s:8,4,1,1 l:16,8,1,1 r:16,8,3,3 p:2,32,3,3",
                           "a = conv x s; b = conv a l; c = conv a r " SAME
                           "; d = concatenate b c {'axis': 1}; y = conv d p " SAME,
                           "y"},
                  4);
}

CONTEXT_TEST(split, takes_a_skip_connection_that_is_read_before_it_is_joined) {
    expect_splits(context,
                  (Sketch){"x:1,2,96,8", "s:16,2,3,3 m:16,16,3,3 t:16,16,2,2 p:2,32,3,3",
                           "a = conv x s " SAME "; d = max_pool a {'kernel_shape': [2, 2], "
                           "'strides': [2, 2]}; b = conv d m " SAME
                           "; u = onnx.ConvTranspose b t {'strides': [2, 2]};"
                           "c = concatenate a u {'axis': 1}; y = conv c p " SAME,
                           "y"},
                  4);
}

CONTEXT_TEST(split, takes_transposed_convolutions) {
    expect_splits(context,
                  (Sketch){"x:1,4,17,7", "s:16,4,1,1 t:16,16,4,4 p:2,16,3,3",
                           "a = conv x s; b = onnx.ConvTranspose a t {'strides': [2, 2], 'pads': "
                           "[1, 1, 1, 1]}; y = conv b p " SAME,
                           "y"},
                  4);
}

CONTEXT_TEST(split, takes_a_product_of_a_flattened_tensor) {
    Sketch sketch = {"x:1,1,30,9", "u:16,1,3,3 w:3136,4",
                     "a = conv x u; r = relu a; f = flatten r; y = matmul f w", "y"};
    sweep((Source){context, sketch, NULL}, (PassOptions){0}, NULL, ENGINE_TCC, 4);
    sweep((Source){context, sketch, NULL}, (PassOptions){.is_for_size = true}, NULL, ENGINE_TCC, 4);
}

CONTEXT_TEST(split, takes_attention) {
    expect_splits(context,
                  (Sketch){"q:2,70,16 k:2,16,70 v:2,70,16", NULL,
                           "s = matmul q k; p = softmax s; y = matmul p v", "y"},
                  10);
}

CONTEXT_TEST(split, fills_a_tensor_that_leaves_the_chain_midway) {
    expect_splits(context,
                  (Sketch){"x:1,2,33,9", "u:32,2,3,3 v:3,32,3,3 w:2,3,3,3",
                           "a = conv x u " SAME "; b = conv a v " SAME
                           "; y = conv b w {'strides': [4, 4]}",
                           "b y"},
                  4);
}

CONTEXT_TEST(split, works_at_every_run_time_size) {
    BuildOptions options = {0};
    PUSH(context, options.sizes, (SizeRange){"batch", 0, 2});
    PUSH(context, options.sizes, (SizeRange){"height", 1, 40});
    Sketch sketches[] = {separable, residual};
    sketches[0].inputs = "x:'batch',1,'height',6";
    sketches[1].inputs = "x:'batch',3,'height',7";
    const int64_t sizes[][2] = {{2, 40}, {1, 1}, {1, 17}, {0, 5}};
    for (int k = 0; k < COUNT_OF(sizes) * 2; k++)
        sweep((Source){context, sketches[k % 2], &options}, (PassOptions){0}, sizes[k / 2],
              ENGINE_TCC, 6);
}

CONTEXT_TEST(split, works_without_the_optional_passes) {
    sweep((Source){context, residual, NULL}, (PassOptions){.unoptimized = true}, NULL, ENGINE_TCC,
          4);
}

CONTEXT_TEST(split, works_as_c) {
    sweep((Source){context, separable, NULL}, (PassOptions){0}, NULL, ENGINE_CC, 6);
}

CONTEXT_TEST(split, lets_threads_share_the_members) {
    Sketch sketch = residual;
    sketch.inputs = "x:1,3,48,64";
    PassOptions options = within((PassOptions){.threads = 3}, 200000);
    const Schedule *schedule =
        expect_compiles_right(sketched(context, sketch), &options, ENGINE_CC, NULL);
    int shared = 0;
    FOR_EACH (step, schedule->steps)
        shared += step.parts.count && step.is_parallel;
    cr_expect_gt(shared, 0);
}

static double count_flops(const Schedule *schedule) {
    double flops = 0;
    FOR_EACH (step, schedule->steps)
        flops += step.cost.flops;
    return flops;
}

static int count_chains(const Schedule *schedule) {
    int count = 0;
    FOR_EACH (step, schedule->steps)
        count += step.node->kind == NODE_GROUP && step.node->group.is_ordered;
    return count;
}

CONTEXT_TEST(limit, changes_nothing_that_fits) {
    const Schedule *usual = compile_graph(sketched(context, residual), &(PassOptions){0});
    const Schedule *limited = compile_within(context, residual, usual->workspace_bytes);
    cr_expect_eq(limited->steps.count, usual->steps.count);
    cr_expect_eq(limited->workspace_bytes, usual->workspace_bytes);
    cr_expect_eq(count_flops(limited), count_flops(usual));
}

CONTEXT_TEST(limit, computes_nothing_twice_while_windows_can_slide) {
    const Schedule *usual = compile_graph(sketched(context, separable), &(PassOptions){0});
    const Schedule *limited = compile_within(context, separable, usual->workspace_bytes / 3);
    cr_expect_gt(count_chains(limited), 0);
    cr_expect_lt(count_flops(limited), count_flops(usual) * 1.01); // the totals add a little
}

CONTEXT_TEST(size_mode, keeps_the_weights_as_they_are) {
    const Schedule *schedule = expect_compiles_right(
        sketched(context, separable), &(PassOptions){.is_for_size = true}, ENGINE_CC, NULL);
    cr_expect_eq(schedule->weight_bytes, (2L * 32 * 9 + 32L * 32 + 32L * 5) * 4);
}

CONTEXT_TEST(limit, drops_winograd_before_it_gives_up) {
    Sketch sketch = {"x:1,16,24,24", "u:32,16,1,1 v:32,32,3,3", "a = conv x u; y = conv a v " SAME,
                     "y"};
    const Schedule *usual = compile_graph(sketched(context, sketch), &(PassOptions){0});
    const Schedule *limited = compile_within(context, sketch, 24L * 24 * 32 * 4);
    cr_expect_lt(limited->weight_bytes * 2, usual->weight_bytes);
    cr_expect_eq(count_chains(limited), 0);
}

// With no padding on the last axis, a direct product reads three cells of zeros at once.
CONTEXT_TEST(limit, drops_winograd_from_a_convolution_padded_on_one_axis) {
    Sketch sketch = {"x:1,16,24,24", "u:32,16,1,1 v:32,32,3,3",
                     "a = conv x u; y = conv a v {'pads': [1, 0, 1, 0]}", "y"};
    PassOptions options = within((PassOptions){0}, 24L * 24 * 32 * 4);
    const Schedule *schedule =
        expect_compiles_right(sketched(context, sketch), &options, ENGINE_TCC, NULL);
    cr_expect_eq(count_chains(schedule), 0);
}

CONTEXT_TEST(limit, orders_nodes_before_it_splits) {
    Sketch sketch = {"x:64,8", "u:8,256 v:8,256 w:256,8",
                     "a = matmul x u; b = matmul x v; c = matmul a w; d = matmul b w", "c d"};
    cr_expect_eq(count_chains(compile_within(context, sketch, 64L * 256 * 4)), 0);
}

CONTEXT_TEST(limit, does_without_packed_copies_at_last) {
    Sketch sketch = {"a:80,90 b:90,70", NULL, "y = matmul a b", "y"};
    PassOptions options = within((PassOptions){0}, BUFFER_ALIGNMENT);
    expect_compiles_right(sketched(context, sketch), &options, ENGINE_TCC, NULL);
}

CONTEXT_TEST(limit, names_the_tensors_that_set_the_least) {
    Sketch sketch = {"x:1,8", "w:8,100", "e = matmul x w; s = sum e; y = divide e s", "y"};
    cr_expect_geq(least_workspace(sketched(context, sketch), (PassOptions){0}, 100), 400);
    EXPECT_CONTAINS(context->message, "--max-workspace 100: too small");
    EXPECT_CONTAINS(context->message, "\"e\" (float32[1, 100], 400 bytes)");
}
