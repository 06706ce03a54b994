// The routines on levels and narrow weights give the evaluator's bits, at every vector width.
#include <math.h>
#include <stdlib.h>

#include "ops/shared/contract.h"
#include "ops/shared/convolve.h"
#include "ops/shared/elementwise.h"
#include "ops/shared/view.h"
#include "tests/quantized/layers.h"

#define U8(zero) \
    { DTYPE_UINT8, zero }
#define S8(zero) \
    { DTYPE_INT8, zero }

static void add_convolutions(Maker *maker) {
    static const Convolution layers[] = {
        {1, 3, 11, 9, 10, 3, 2, 1, 1, 1, U8(131), S8(0), RESULT_LEVELS, true},
        {2, 17, 5, 6, 21, 3, 1, 2, 2, 1, S8(-7), U8(PER_CHANNEL), RESULT_SUMS, false},
        {2, 34, 5, 7, 19, 3, 1, 1, 1, 1, U8(9), S8(PER_CHANNEL), RESULT_LEVELS, false},
        {1, 24, 6, 12, 64, 2, 1, 1, 0, 1, U8(250), U8(PER_CHANNEL), RESULT_LEVELS, false},
        {1, 19, 4, 11, 19, 3, 1, 1, 1, 19, S8(20), U8(77), RESULT_LEVELS, false},
    };
    for (int k = 0; k < COUNT_OF(layers); k++)
        add_convolution(maker, &layers[k]);
}

static void add_pools_and_maps(Maker *maker) {
    Graph *graph = maker->graph;
    Tensor *levels = level_input(maker, DTYPE_INT8, SHAPE(graph, 1, 5, 6, 21));
    Tensor *x = build_change_order(graph, levels, "NHWC", "NCHW");
    WindowOptions options = {.pads = {.count = 4, .at = (int64_t[]){1, 0, 0, 1}}};
    Window window = window_over(graph, SHAPE(graph, 5, 6), SHAPE(graph, 2, 2), &options);
    add_output(maker, build_pool(graph, COMBINE_MAX, x, &window));
    Tensor *real = dequantized(maker, x, -3, DTYPE_FLOAT32);
    add_output(maker, quantized(maker, build_average_pool(graph, real, &window, true),
                                (Levels)U8(90), 0.25));
    Tensor *other =
        dequantized(maker, level_input(maker, DTYPE_UINT8, levels->shape), 128, DTYPE_FLOAT32);
    Tensor *sum = build_binary(graph, OP_ADD, dequantized(maker, levels, 5, DTYPE_FLOAT32), other);
    add_output(maker, quantized(maker, sum, (Levels)S8(11), 0.5));
}

// Halves of whole numbers, as inputs to narrow weights.
static Tensor *exact_reals(Maker *maker, Shape shape) {
    Tensor *levels = level_input(maker, DTYPE_INT8, shape);
    return build_with_number(maker->graph, OP_MAX, dequantized(maker, levels, 0, DTYPE_FLOAT32),
                             -20);
}

static void add_narrow_weights(Maker *maker) {
    Graph *graph = maker->graph;
    Shape shape = SHAPE(graph, 37, 23);
    Tensor *bytes =
        dequantized(maker, level_constant(maker, DTYPE_UINT8, shape), 100, DTYPE_FLOAT32);
    add_output(maker,
               build_matmul(graph, exact_reals(maker, SHAPE(graph, 1, 23)), bytes, false, true));
    static const DType types[] = {DTYPE_FLOAT16, DTYPE_BFLOAT16};
    for (int k = 0; k < COUNT_OF(types); k++) {
        Tensor *halves = build_cast(graph, level_constant(maker, DTYPE_INT8, shape), types[k]);
        add_output(maker, build_matmul(graph, exact_reals(maker, SHAPE(graph, 7, 23)),
                                       build_cast(graph, halves, DTYPE_FLOAT32), false, true));
    }
}

static void check_every_routine(Context *context, Engine engine, const char *cc, int threads) {
    cr_assert_eq(setenv("CC", cc, 1), 0);
    Maker maker = {graph_new(context), {1}, FILL_RANDOM};
    add_convolutions(&maker);
    add_pools_and_maps(&maker);
    add_narrow_weights(&maker);
    add_product(&maker, level_input(&maker, DTYPE_UINT8, SHAPE(maker.graph, 1, 75)),
                level_constant(&maker, DTYPE_INT8, SHAPE(maker.graph, 41, 75)), 255, 0,
                RESULT_REALS);
    const Schedule *schedule =
        expect_exact(&maker, &(PassOptions){.threads = threads}, engine, NULL);
    cr_expect_eq(count_routine(schedule, &routine_integer_matmul), 3);
    cr_expect_eq(count_routine(schedule, &routine_matmul), 2);
    static const Routine *others[] = {&routine_integer_paired, &routine_integer_winograd,
                                      &routine_depthwise,      &routine_pool_max,
                                      &routine_pool_sum,       &routine_matvec};
    for (int k = 0; k < COUNT_OF(others); k++)
        cr_expect_eq(count_routine(schedule, others[k]), 1, "%s", others[k]->name);
}

#define STRICT " -std=c99 -Wall -Wextra -Werror -Wno-psabi"

CONTEXT_TEST(integers, native) { check_every_routine(context, ENGINE_CC, "cc" STRICT, 1); }
CONTEXT_TEST(integers, clang_on_three_threads) {
    SKIP_UNLESS(clang_has_openmp(), "OpenMP for clang");
    check_every_routine(context, ENGINE_CC, "clang -fopenmp" STRICT, 3);
}
CONTEXT_TEST(integers, scalar) {
    check_every_routine(context, ENGINE_CC, "cc -DGK_LANES=1" STRICT, 1);
}
CONTEXT_TEST(integers, four_lanes) {
    check_every_routine(context, ENGINE_CC, "cc -fopenmp -DGK_LANES=4" STRICT, 2);
}
CONTEXT_TEST(integers, eight_lanes) {
    check_every_routine(context, ENGINE_CC, "cc" EIGHT_LANES STRICT, 1);
}
CONTEXT_TEST(integers, vnni) {
    SKIP_UNLESS(HAS_X86("avx512vnni"), "AVX-512's VNNI");
    check_every_routine(context, ENGINE_CC, "cc -DGRAPHCC_VNNI=1" STRICT, 1);
}
CONTEXT_TEST(integers, avx512) {
    SKIP_UNLESS(HAS_X86("avx512bw"), "AVX-512");
    check_every_routine(context, ENGINE_CC, "cc -mavx512bw -DGRAPHCC_VNNI=0" STRICT, 1);
}
CONTEXT_TEST(integers, sixteen_lanes) {
    check_every_routine(context, ENGINE_CC, "clang -DGK_LANES=16" STRICT, 1);
}
CONTEXT_TEST(integers, fast_math) {
    check_every_routine(context, ENGINE_CC, "clang -ffast-math" STRICT, 1);
}
CONTEXT_TEST(integers, precompiled) { check_every_routine(context, ENGINE_TCC, "false", 1); }

// Two products of 255 and 127 already overflow 16 bits, and these sums pass 2^24.
CONTEXT_TEST(integers, never_saturate) {
    static const Convolution layers[] = {
        {1, 900, 6, 6, 16, 3, 1, 1, 1, 1, U8(0), U8(0), RESULT_SUMS, false},
        {1, 900, 6, 6, 16, 3, 1, 1, 1, 1, S8(127), S8(-128), RESULT_SUMS, false},
        {1, 1000, 6, 6, 16, 3, 1, 1, 1, 1, U8(0), S8(-128), RESULT_SUMS, false},
        {1, 2048, 5, 9, 64, 1, 1, 1, 0, 1, U8(0), U8(0), RESULT_SUMS, false},
        {1, 16, 16, 17, 16, 16, 1, 1, 0, 16, U8(0), U8(0), RESULT_SUMS, false},
        {1, 16, 17, 18, 16, 17, 1, 1, 0, 16, U8(0), U8(0), RESULT_SUMS, false},
    };
    for (Fill fill = FILL_ENDS; fill <= FILL_HIGHEST; fill++) {
        Maker maker = {graph_new(context), {2}, fill};
        for (int k = 0; k < COUNT_OF(layers); k++)
            add_convolution(&maker, &layers[k]);
        for (int depth = 16000; depth <= 40000; depth += 24000) // the second wraps
            add_product(&maker, level_input(&maker, DTYPE_UINT8, SHAPE(maker.graph, 2, depth)),
                        level_constant(&maker, DTYPE_UINT8, SHAPE(maker.graph, 9, depth)), 0, 0,
                        RESULT_SUMS);
        const Schedule *schedule = expect_exact(&maker, NULL, ENGINE_TCC, NULL);
        cr_expect_eq(count_routine(schedule, &routine_integer_winograd), 2);
        cr_expect_eq(count_routine(schedule, &routine_integer_paired), 1);
        cr_expect_eq(count_routine(schedule, &routine_integer_matmul), 3);
        cr_expect_eq(count_routine(schedule, &routine_depthwise), 1);
    }
}

CONTEXT_TEST(integers, take_run_time_sizes_and_weights) {
    static const int64_t sizes[][3] = {{1, 1, 1}, {7, 18, 33}, {20, 33, 40}};
    for (int k = 0; k < COUNT_OF(sizes); k++) {
        Maker maker = {graph_new(context), {3}, FILL_RANDOM};
        Graph *graph = maker.graph;
        Size rows = add_symbol(graph, "rows", 1, 20), columns = add_symbol(graph, "columns", 1, 33);
        Size depth = add_symbol(graph, "depth", 1, 40), two = graph_size(graph, 2);
        add_product(&maker, level_input(&maker, DTYPE_UINT8, TUPLE(two, rows, depth)),
                    level_input(&maker, DTYPE_UINT8, TUPLE(two, columns, depth)), 3, 200,
                    RESULT_LEVELS);
        add_product(&maker, level_input(&maker, DTYPE_INT8, TUPLE(rows, graph_size(graph, 50))),
                    level_constant(&maker, DTYPE_INT8, SHAPE(graph, 24, 50)), 0, PER_CHANNEL,
                    RESULT_SUMS);
        cr_expect_eq(count_routine(expect_exact(&maker, NULL, ENGINE_TCC, sizes[k]),
                                   &routine_integer_matmul),
                     2);
    }
}

static Levels random_levels(Random *random, bool is_of_weights) {
    DType dtype = random_between(random, 0, 1) ? DTYPE_INT8 : DTYPE_UINT8;
    int64_t zero =
        random_between(random, dtype_lowest(dtype).integer, dtype_highest(dtype).integer);
    int64_t kind = random_between(random, 0, is_of_weights ? 3 : 15);
    return (Levels){dtype, kind == 0 ? PER_CHANNEL : kind == 1 ? 0 : (int)zero};
}

static Convolution random_convolution(Random *random) {
#define PICK(low, high) (int)random_between(random, low, high)
    Convolution c = {.batch = PICK(1, 2), .groups = 1, .kernel = 3, .stride = 1, .dilation = 1};
    int kind = PICK(0, 4); // for Winograd, depthwise, grouped, any, or for paired terms
    c.channels = kind == 0 ? 2 * PICK(16, 24) : PICK(1, 20);
    c.filters = kind == 1 ? c.channels * PICK(1, 2) : PICK(1, 40);
    c.groups = kind == 1 ? c.channels : kind == 2 ? PICK(2, 3) : 1;
    c.channels *= kind == 2 ? c.groups : 1;
    c.filters *= kind == 2 ? c.groups : 1;
    if (kind == 4) {
        c.channels = 32 * PICK(1, 2);
        c.filters = 16 * PICK(4, 5);
    }
    if (kind != 0) {
        c.kernel = PICK(1, 4);
        c.stride = PICK(1, 2);
        c.dilation = PICK(1, 2);
    }
    c.pad = PICK(0, 2);
    c.height = (c.kernel - 1) * c.dilation + PICK(1, 9);
    c.width = (c.kernel - 1) * c.dilation + PICK(1, 12);
    c.input = random_levels(random, false);
    c.weights = random_levels(random, true);
    c.result = (Result)PICK(RESULT_SUMS, RESULT_LEVELS);
    c.is_channels_first = PICK(0, 1);
    return c;
#undef PICK
}

// Only a fixed shape gives the last columns one tile of their own.
CONTEXT_TEST(integers, random_layers_of_fixed_shape) {
    Maker maker = {graph_new(context), {4}, FILL_RANDOM};
    for (int k = 0; k < 12; k++) {
        Convolution c = random_convolution(&maker.random);
        add_convolution(&maker, &c);
    }
    expect_exact(&maker, &(PassOptions){.threads = 2}, ENGINE_CC, NULL);
}

CONTEXT_TEST(integers, random_layers) {
    for (uint64_t seed = 0; seed < 150; seed++) {
        Maker maker = {graph_new(context), {seed}, FILL_RANDOM};
        Convolution c = random_convolution(&maker.random);
        add_convolution(&maker, &c);
        expect_exact(&maker, &(PassOptions){.threads = 1 + (int)(seed % 3)}, ENGINE_TCC, NULL);
    }
}

static void check_rounding(Context *context, Engine engine) {
    static const float values[] = {0.5F, 1.5F,  2.5F, -0.5F, -1.5F, 126.5F, 127.5F,   254.5F,
                                   300,  -300,  4e4F, -4e4F, 3e9F,  -3e9F,  INFINITY, -INFINITY,
                                   NAN,  1e-3F, 3.5F, -2.5F, NAN,   1e30F,  -1e30F};
    static const Levels targets[] = {U8(0), U8(255), U8(3), S8(-128), S8(127), S8(-3)};
    Maker maker = {graph_new(context), {0}, FILL_RANDOM};
    Tensor *x = level_input(&maker, DTYPE_FLOAT32, SHAPE(maker.graph, COUNT_OF(values)));
    for (int k = 0; k < COUNT_OF(targets); k++)
        add_output(&maker, quantized(&maker, x, targets[k], 1));
    ArrayList inputs = random_inputs(maker.graph, NULL, 0);
    inputs.items[0].data = values;
    ArrayList expected = run_evaluator(maker.graph, NULL, inputs);
    const Schedule *schedule = compile_graph(maker.graph, &(PassOptions){0});
    expect_close(run_engine(schedule, engine, NULL, inputs), expected, 0);
}

CONTEXT_TEST(integers, round_ties_to_even_and_saturate) {
    check_rounding(context, ENGINE_TCC);
    static const char *const compilers[] = {"cc", ("cc" EIGHT_LANES), "cc -DGK_LANES=4",
                                            "cc -DGK_LANES=1", "clang"};
    for (int k = 0; k < COUNT_OF(compilers); k++) {
        cr_assert_eq(setenv("CC", compilers[k], 1), 0);
        check_rounding(context, ENGINE_CC);
    }
}
