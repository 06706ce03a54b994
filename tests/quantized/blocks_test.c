// Weights in blocks stay narrow, and their routine gives the evaluator's bits at every vector
// width.
#include <stdlib.h>

#include "ir/fold.h"
#include "ops/shared/contract.h"
#include "ops/shared/elementwise.h"
#include "ops/shared/indexing.h"
#include "ops/shared/quantize.h"
#include "ops/shared/view.h"
#include "tests/quantized/layers.h"
#include "tests/support/sketch.h"

// Scales are powers of two, so floats hold every step.
static Tensor *block_weights(Maker *maker, DType dtype, Shape shape, int span, bool has_zeros) {
    Graph *graph = maker->graph;
    Blocks blocks = {level_constant(maker, dtype, shape), .zero = 1, .axis = 1,
                     .length = graph_size(graph, span)};
    Shape grid = TUPLE(shape.at[0], index_divide_up(shape.at[1], blocks.length));
    Expr is_low = expr_less(element_of(level_constant(maker, DTYPE_INT8, grid)),
                            expr_number(graph->pool, DTYPE_INT8, 0));
    Expr one = expr_number(graph->pool, DTYPE_FLOAT32, 1);
    blocks.scales = graph_map(graph, grid, expr_select(is_low, expr_like(one, -0.5), one));
    blocks.zeros = has_zeros ? level_constant(maker, dtype, grid) : NULL;
    return build_dequantize_blocks(graph, &blocks);
}

// Whole numbers with 127 in each block, which rounding to 8 bits leaves alone.
static Tensor *exact_rows(Maker *maker, Shape shape) {
    Graph *graph = maker->graph;
    Expr value = expr_cast(element_of(level_input(maker, DTYPE_INT8, shape)), DTYPE_FLOAT32);
    Index place = index_modulo(shape_variables(shape).at[1], graph_size(graph, 16));
    Expr cap = expr_cast(expr_less(place, graph_size(graph, 1)), DTYPE_FLOAT32);
    return graph_map(graph, shape,
                     expr_max(value, expr_subtract(expr_multiply(cap, expr_like(cap, 254)),
                                                   expr_like(cap, 127))));
}

static void check_layers(Context *context, Engine engine, const char *cc, int threads) {
    static const struct {
        DType dtype;
        int rows, columns, terms, span;
        bool has_zeros, rounds_rows;
    } layers[] = {
        {DTYPE_UINT4, 9, 41, 150, 32, false, true}, {DTYPE_INT4, 1, 64, 128, 64, true, true},
        {DTYPE_UINT2, 3, 48, 96, 16, true, true},   {DTYPE_UINT8, 7, 35, 128, 32, false, true},
        {DTYPE_INT4, 8, 37, 117, 32, true, false},  {DTYPE_INT2, 1, 32, 128, 128, false, false},
        {DTYPE_INT8, 2, 64, 80, 16, true, false},
    };
    cr_assert_eq(setenv("CC", cc, 1), 0);
    Maker maker = {graph_new(context), {1}, FILL_RANDOM};
    Graph *graph = maker.graph;
    for (int k = 0; k < COUNT_OF(layers); k++) {
        Tensor *weights =
            block_weights(&maker, layers[k].dtype, SHAPE(graph, layers[k].columns, layers[k].terms),
                          layers[k].span, layers[k].has_zeros);
        weights->rounds_rows = layers[k].rounds_rows;
        add_output(&maker,
                   build_matmul(graph,
                                exact_rows(&maker, SHAPE(graph, layers[k].rows, layers[k].terms)),
                                weights, false, true));
    }
    const Schedule *schedule =
        expect_exact(&maker, &(PassOptions){.threads = threads}, engine, NULL);
    cr_expect_eq(count_routine(schedule, &routine_block_matmul), COUNT_OF(layers));
}

#define STRICT " -std=c99 -Wall -Wextra -Werror -Wno-psabi"

CONTEXT_TEST(blocks, on_tcc) { check_layers(context, ENGINE_TCC, "cc", 2); }
CONTEXT_TEST(blocks, native) { check_layers(context, ENGINE_CC, "cc -fopenmp" STRICT, 2); }
CONTEXT_TEST(blocks, clang) { check_layers(context, ENGINE_CC, "clang" EIGHT_LANES STRICT, 1); }
CONTEXT_TEST(blocks, scalar) { check_layers(context, ENGINE_CC, "cc -DGK_LANES=1" STRICT, 1); }
CONTEXT_TEST(blocks, sixteen_lanes) {
    check_layers(context, ENGINE_CC, "cc -DGK_LANES=16" STRICT, 1);
}
CONTEXT_TEST(blocks, avx512_without_vnni) {
    SKIP_UNLESS(HAS_X86("avx512bw"), "AVX-512");
    check_layers(context, ENGINE_CC, "cc -mavx512bw -DGRAPHCC_VNNI=0" STRICT, 1);
}

// A lookup and a product of one table.
static const Schedule *compile_tied(Context *context, bool has_blocks, PassOptions options) {
    Maker maker = {graph_new(context), {1}, FILL_RANDOM};
    Graph *graph = maker.graph;
    Shape shape = SHAPE(graph, 256, 128);
    Tensor *table =
        has_blocks ? block_weights(&maker, DTYPE_INT4, shape, 32, false)
                   : build_cast(graph, level_constant(&maker, DTYPE_INT4, shape), DTYPE_FLOAT32);
    if (!has_blocks)
        table = tensor_constant(graph->pool, DTYPE_FLOAT32, shape, fold_data(table));
    Tensor *rows = build_gather(graph, table, level_input(&maker, DTYPE_UINT8, SHAPE(graph, 3)), 0,
                                INDEXING_CLAMP);
    add_output(&maker, build_matmul(graph, rows, table, false, true));
    return options.is_for_gpu && !gpu_engine() ? compile_graph(graph, &options)
                                               : expect_exact(&maker, &options, ENGINE_TCC, NULL);
}

CONTEXT_TEST(blocks, tied_tables_are_stored_once) {
    enum { COUNT = 256 * 128, NARROW = COUNT / 2 + COUNT / 32 * 2 };
    cr_expect_eq(compile_tied(context, true, (PassOptions){0})->weight_bytes, NARROW);
    cr_expect_eq(compile_tied(context, true, (PassOptions){.is_for_size = true})->weight_bytes,
                 NARROW);
    cr_expect_eq(compile_tied(context, false, (PassOptions){0})->weight_bytes, 4L * COUNT);
}

CONTEXT_TEST(blocks, on_a_gpu) {
    cr_expect_eq(compile_tied(context, true, (PassOptions){.is_for_gpu = true})->weight_bytes,
                 256L * (64 + 8));
}

CONTEXT_TEST(blocks, may_meet_rows_that_no_nest_makes) {
    Graph *graph = sketched(
        context, (Sketch){"x:5,1,4", "a:24,4 b:24,8 w:8,16", "s = gru x a b; y = matmul s w", "y"});
    expect_compiles_within(graph, &(PassOptions){0}, ENGINE_TCC, NULL, 1e-5);
}

CONTEXT_TEST(blocks, are_made_by_the_weight_type_int4) {
    Graph *graph = sketched(
        context, (Sketch){"x:5,256", "u:256,64", "w = subtract u 1.0; y = matmul x w", "y"});
    PassOptions options = {.weight_type = DTYPE_INT4};
    cr_expect_eq(expect_compiles_within(graph, &options, ENGINE_TCC, NULL, 0.1)->weight_bytes,
                 64L * (128 + 16));
}
