// Layers that are integers throughout give the evaluator's bits: on the routines of
// microcontrollers, and with vectors of int32 on a desktop.
#include <stdlib.h>

#include "ops/shared/contract.h"
#include "ops/shared/convolve.h"
#include "ops/shared/elementwise.h"
#include "ops/shared/view.h"
#include "tests/quantized/layers.h"

#define STRICT " -std=c99 -Wall -Wextra -Werror -Wno-psabi"
#define PICK(low, high) (int)random_between(&maker->random, low, high)

static Levels random_input(Maker *maker) {
    int kind = PICK(0, 3);
    return kind == 0   ? (Levels){DTYPE_INT16, 0}
           : kind == 1 ? (Levels){DTYPE_UINT8, PICK(0, 255)}
                       : (Levels){DTYPE_INT8, PICK(-128, 127)};
}

// Returns how many terms each result has.
static int add_random_convolution(Maker *maker) {
    Convolution c = {.batch = PICK(1, 2),
                     .channels = PICK(1, 20),
                     .filters = PICK(2, 40),
                     .kernel = PICK(1, 4),
                     .stride = PICK(1, 2),
                     .dilation = PICK(1, 2),
                     .pad = PICK(0, 2),
                     .groups = 1};
    int kind = PICK(0, 4); // depthwise, with a multiplier, grouped, deep, or any
    if (kind < 3) {
        c.groups = kind == 2 ? PICK(2, 3) : PICK(2, 37);
        c.channels = c.groups * (kind == 2 ? c.channels : 1);
        c.filters = c.groups * (kind == 0 ? 1 : PICK(2, 9));
    }
    c.channels *= kind == 3 ? 12 : 1;
    c.height = (c.kernel - 1) * c.dilation + PICK(1, 6);
    c.width = (c.kernel - 1) * c.dilation + PICK(1, 7);
    c.input = random_input(maker);
    c.weights = PICK(0, 3) ? (Levels){DTYPE_INT8, 0} : (Levels){DTYPE_UINT8, 128};
    c.result = PICK(0, 3) ? RESULT_RESCALED : RESULT_SUMS;
    c.is_channels_first = kind > 0 && !PICK(0, 3);
    add_convolution(maker, &c);
    return c.kernel * c.kernel * c.channels / c.groups;
}

static int count_micro_routines(const Schedule *schedule) {
    return count_routine(schedule, &routine_micro_product) +
           count_routine(schedule, &routine_micro_wide_product) +
           count_routine(schedule, &routine_micro_depthwise);
}

CONTEXT_TEST(micro, random_layers) {
    for (int seed = 0; seed < 200; seed++) {
        Maker maker = {graph_new(context), {(uint64_t)seed}, seed % 5 ? FILL_RANDOM : FILL_ENDS};
        int terms = add_random_convolution(&maker);
        PassOptions options = {.is_for_size = true, .threads = 1 + seed % 3};
        const Schedule *schedule = expect_exact(&maker, &options, ENGINE_TCC, NULL);
        cr_expect_eq(count_micro_routines(schedule), terms > 1, "%s", graph_text(maker.graph));
    }
}

CONTEXT_TEST(micro, random_layers_on_a_desktop) {
    for (uint64_t seed = 0; seed < 100; seed++) {
        Maker maker = {graph_new(context), {seed}, FILL_RANDOM};
        add_random_convolution(&maker);
        expect_exact(&maker, &(PassOptions){.threads = 1 + (int)(seed % 3)}, ENGINE_TCC, NULL);
    }
}

static Expr widened(Tensor *levels) { return expr_cast(element_of(levels), DTYPE_INT32); }

// Every form that vectors of int32 have, and some that go by lanes.
static void add_maps(Maker *maker) {
    Graph *graph = maker->graph;
    Shape shape = SHAPE(graph, 5, 27);
    Tensor *bytes = level_input(maker, DTYPE_INT8, shape);
    Tensor *naturals = level_input(maker, DTYPE_UINT8, shape);
    Expr a = widened(bytes), b = widened(naturals);
    Expr word = widened(level_input(maker, DTYPE_INT16, shape));
    Expr large = expr_binary(OP_SHIFT_LEFT, word, expr_like(a, 16));
    Expr other = expr_binary(OP_SHIFT_LEFT, expr_subtract(a, b), expr_like(a, 24));
    Tuple at = shape_variables(shape);
    Tensor *table = level_constant(maker, DTYPE_INT16, SHAPE(graph, 300));
    Tensor *across = level_input(maker, DTYPE_UINT16, SHAPE(graph, 27, 5));
    const Expr values[] = {
        expr_binary(OP_HIGH_MULTIPLY, large, other),
        expr_binary(OP_HIGH_MULTIPLY, expr_add(large, word), expr_subtract(large, b)),
        expr_binary(OP_UPPER_MULTIPLY, expr_add(large, word), expr_subtract(other, word)),
        expr_binary(OP_ROUNDING_SHIFT, expr_add(large, a), b),
        expr_binary(OP_SHIFT_RIGHT, expr_not(large), a),
        expr_select(expr_less(a, b), expr_unary(OP_ABS, word), expr_unary(OP_NEGATE, large)),
        expr_add(expr_cast(expr_equal(a, b), DTYPE_INT32),
                 expr_cast(expr_less_equal(b, a), DTYPE_INT32)),
        expr_max(expr_multiply(element_of(bytes), element_of(bytes)), expr_cast(word, DTYPE_INT8)),
        expr_min(expr_add(element_of(naturals), element_of(naturals)),
                 expr_cast(word, DTYPE_UINT8)),
        expr_load(table, TUPLE(index_clamp(expr_add(a, b), graph_size(graph, 299)))),
        expr_divide(
            expr_or(word, expr_cast(expr_load(across, TUPLE(at.at[1], at.at[0])), DTYPE_INT32)), a),
        rescaled_level(maker, expr_multiply(a, b), at.at[1], 0.005, DTYPE_INT8),
        rescaled_level(maker, expr_multiply(word, b), at.at[0], 0.005, DTYPE_INT16),
    };
    for (int k = 0; k < COUNT_OF(values); k++)
        add_output(maker, graph_map(graph, shape, values[k]));
    Tensor *x = build_change_order(
        graph, level_input(maker, DTYPE_INT16, SHAPE(graph, 1, 5, 6, 21)), "NHWC", "NCHW");
    WindowOptions options = {.pads = {.count = 4, .at = (int64_t[]){1, 0, 0, 1}}};
    Window window = window_over(graph, SHAPE(graph, 5, 6), SHAPE(graph, 2, 2), &options);
    add_output(maker, build_change_order(graph, build_pool(graph, COMBINE_MAX, x, &window), "NCHW",
                                         "NHWC"));
}

static const Schedule *check_layers(Context *context, const char *cc, bool is_for_size, Fill fill) {
    static const Convolution layers[] = {
        {1,
         3,
         11,
         9,
         10,
         3,
         2,
         1,
         1,
         1,
         {DTYPE_UINT8, 131},
         {DTYPE_INT8, 0},
         RESULT_RESCALED,
         true},
        {1,
         16,
         3,
         5,
         37,
         1,
         1,
         1,
         0,
         1,
         {DTYPE_INT8, -128},
         {DTYPE_INT8, 0},
         RESULT_RESCALED,
         false},
        {1,
         19,
         4,
         11,
         19,
         3,
         1,
         1,
         1,
         19,
         {DTYPE_INT8, 20},
         {DTYPE_INT8, 0},
         RESULT_RESCALED,
         false},
        {1, 70, 3, 3, 6, 3, 1, 1, 1, 1, {DTYPE_INT16, 0}, {DTYPE_INT8, 0}, RESULT_RESCALED, false},
    };
    cr_assert_eq(setenv("CC", cc ? cc : "false", 1), 0);
    Maker maker = {graph_new(context), {1}, fill};
    for (int k = 0; k < COUNT_OF(layers); k++)
        add_convolution(&maker, &layers[k]);
    add_product(&maker, level_input(&maker, DTYPE_INT8, SHAPE(maker.graph, 1, 76)),
                level_constant(&maker, DTYPE_INT8, SHAPE(maker.graph, 41, 76)), 5, 0,
                RESULT_RESCALED);
    add_maps(&maker);
    return expect_exact(&maker, &(PassOptions){.is_for_size = is_for_size},
                        cc ? ENGINE_CC : ENGINE_TCC, NULL);
}

CONTEXT_TEST(micro, routines_serve_small_code) {
    const Schedule *schedule = check_layers(context, "cc -DGK_LANES=1" STRICT, true, FILL_RANDOM);
    cr_expect_eq(count_routine(schedule, &routine_micro_product), 3);
    cr_expect_eq(count_routine(schedule, &routine_micro_wide_product), 1);
    cr_expect_eq(count_routine(schedule, &routine_micro_depthwise), 1);
    check_layers(context, "clang" STRICT, true, FILL_ENDS);
}

CONTEXT_TEST(micro, desktops_keep_their_vector_routines) {
    const Schedule *schedule = check_layers(context, "cc" STRICT, false, FILL_RANDOM);
    cr_expect_eq(count_routine(schedule, &routine_integer_matmul), 5); // two for the words
    cr_expect_eq(count_routine(schedule, &routine_depthwise), 1);
    FOR_EACH (step, schedule->steps)
        FOR_EACH (kernel, step.kernels)
            if (kernel->weights && dtype_is_byte(kernel->nest.output->dtype))
                cr_expect(kernel->is_integer, "%s", step.kind);
    check_layers(context, "clang -DGK_LANES=4" STRICT, false, FILL_ENDS);
    check_layers(context, NULL, false, FILL_RANDOM);
    check_layers(context, NULL, false, FILL_ENDS);
}

// The greatest products of 16 bits by 8 overflow 32 from 512 terms on.
CONTEXT_TEST(micro, long_sums_of_words_are_exact) {
    for (int round = 0; round < 4; round++) {
        bool is_small = round % 2;
        Maker maker = {graph_new(context), {2}, round / 2 ? FILL_ENDS : FILL_HIGHEST};
        for (int depth = 511; depth < 5000; depth += depth < 513 ? 1 : 2000) {
            Tensor *x = level_input(&maker, DTYPE_INT16, SHAPE(maker.graph, depth % 3 + 1, depth));
            Tensor *w = level_constant(&maker, DTYPE_INT8, SHAPE(maker.graph, 5, depth));
            add_output(&maker, build_matmul(maker.graph, dequantized(&maker, x, 0, DTYPE_INT64),
                                            dequantized(&maker, w, 0, DTYPE_INT64), false, true));
        }
        const Schedule *schedule =
            expect_exact(&maker, &(PassOptions){.is_for_size = is_small}, ENGINE_TCC, NULL);
        cr_expect_eq(count_routine(schedule, is_small ? &routine_micro_wide_product
                                                      : &routine_integer_matmul),
                     is_small ? 4 : 10);
    }
}

CONTEXT_TEST(micro, take_a_run_time_number_of_rows) {
    for (int64_t rows = 0; rows <= 3; rows++) {
        Maker maker = {graph_new(context), {3}, FILL_RANDOM};
        Graph *graph = maker.graph;
        Size count = add_symbol(graph, "rows", 0, 9);
        for (int columns = 1; columns <= 6; columns += 5)
            add_product(&maker,
                        level_input(&maker, DTYPE_INT8, TUPLE(count, graph_size(graph, 50))),
                        level_constant(&maker, DTYPE_INT8, SHAPE(graph, columns, 50)), 7, 0,
                        RESULT_RESCALED);
        const Schedule *schedule =
            expect_exact(&maker, &(PassOptions){.is_for_size = true}, ENGINE_TCC, &rows);
        cr_expect_eq(count_routine(schedule, &routine_micro_product), 2);
    }
}

static Tensor *add_layer(Maker *maker, Tensor *x, int filters, int groups) {
    Graph *graph = maker->graph;
    Tensor *w = level_constant(maker, DTYPE_INT8,
                               SHAPE(graph, filters, x->shape.at[1]->high / groups, 3, 3));
    WindowOptions options = {.pads = {.count = 4, .at = (int64_t[]){1, 1, 1, 1}}};
    Tensor *sums = build_conv(graph, dequantized(maker, x, -9, DTYPE_INT32),
                              dequantized(maker, w, 0, DTYPE_INT32), NULL, groups, &options);
    return graph_map(graph, sums->shape,
                     rescaled_level(maker, element_of(sums), shape_variables(sums->shape).at[1],
                                    0.002, DTYPE_INT8));
}

CONTEXT_TEST(micro, run_in_chains_under_a_limit) {
    for (int64_t limit = 6000; limit <= 18000; limit += 6000) {
        Maker maker = {graph_new(context), {4}, FILL_RANDOM};
        Tensor *x = level_input(&maker, DTYPE_INT8, SHAPE(maker.graph, 1, 3, 20, 18));
        add_output(&maker,
                   add_layer(&maker, add_layer(&maker, add_layer(&maker, x, 38, 1), 38, 38), 5, 1));
        PassOptions options = {
            .is_for_size = true, .has_workspace_limit = true, .max_workspace = limit};
        const Schedule *schedule = expect_exact(&maker, &options, ENGINE_TCC, NULL);
        cr_expect_lt(schedule->steps.count, 3, "nothing is in a chain");
    }
}
