// Each tuned routine against the evaluator, on awkward shapes and at every vector width.
#include <stdlib.h>

#include "ops/shared/contract.h"
#include "ops/shared/convolve.h"
#include "schedule/kernel.h"
#include "tests/support/graphs.h"
#include "tests/support/ir.h"

typedef struct {
    int batch, channels, height, width;
    int filters, kernel_height, kernel_width;
    int stride, dilation, pad_before, pad_after, groups;
} Convolution;

static Tensor *input(Graph *graph, Shape shape) {
    const char *name = format_string(graph->context, "x%d", graph->inputs.count);
    return graph_input(graph, name, DTYPE_FLOAT32, shape);
}

static Tensor *weights(Graph *graph, Shape shape) {
    return random_constant(graph, &(Random){(uint64_t)graph->nodes.count}, DTYPE_FLOAT32, shape);
}

static void output(Graph *graph, Tensor *value) {
    graph_output(graph, format_string(graph->context, "y%d", graph->outputs.count), value);
}

static Tensor *permuted(Graph *graph, Tensor *x, const int *order, const int *inverse) {
    Shape shape = tuple_permute(x->shape, order);
    return graph_map(graph, shape, expr_load(x, tuple_permute(shape_variables(shape), inverse)));
}

static const int to_last[] = {0, 2, 3, 1}, to_first[] = {0, 3, 1, 2};

static Tensor *image(Graph *graph, const Convolution *c, bool is_channels_last) {
    Shape shape = SHAPE(graph, c->batch, c->channels, c->height, c->width);
    if (!is_channels_last)
        return input(graph, shape);
    return permuted(graph, input(graph, tuple_permute(shape, to_last)), to_first, to_last);
}

static Integers integers(Graph *graph, int count, const int64_t *values) {
    return (Integers){.count = count,
                      .at = duplicate(graph->context, values, (size_t)count, sizeof *values)};
}

static WindowOptions window_options(Graph *graph, const Convolution *c) {
    int64_t pads[] = {c->pad_before, c->pad_before, c->pad_after, c->pad_after};
    return (WindowOptions){.strides = integers(graph, 2, (int64_t[]){c->stride, c->stride}),
                           .dilations = integers(graph, 2, (int64_t[]){c->dilation, c->dilation}),
                           .pads = integers(graph, 4, pads)};
}

static void add_convolution(Graph *graph, const Convolution *c, bool is_channels_last) {
    WindowOptions options = window_options(graph, c);
    Shape filter =
        SHAPE(graph, c->filters, c->channels / c->groups, c->kernel_height, c->kernel_width);
    Tensor *y = build_conv(graph, image(graph, c, is_channels_last), weights(graph, filter),
                           weights(graph, SHAPE(graph, c->filters)), c->groups, &options);
    output(graph, is_channels_last ? permuted(graph, y, to_last, to_first) : y);
}

static void add_products(Graph *graph) {
    static const int shapes[][3] = {{1, 37, 75}, {1, 5, 130},  {7, 9, 19},
                                    {2, 33, 48}, {50, 70, 67}, {143, 200, 107}};
    for (int k = 0; k < COUNT_OF(shapes); k++) {
        Tensor *a = input(graph, SHAPE(graph, shapes[k][0], shapes[k][1]));
        Tensor *b = weights(graph, SHAPE(graph, shapes[k][1], shapes[k][2]));
        output(graph, build_matmul(graph, a, b, false, false));
    }
    Tensor *a = input(graph, SHAPE(graph, 3, 23, 11));
    output(graph, build_matmul(graph, a, input(graph, SHAPE(graph, 3, 11, 32)), false, false));
    output(graph, build_matmul(graph, a, input(graph, SHAPE(graph, 3, 21, 11)), false, true));
}

static void add_convolutions(Graph *graph) {
    add_convolution(graph, &(Convolution){1, 3, 11, 9, 10, 5, 3, 2, 1, 2, 1, 1}, false);
    add_convolution(graph, &(Convolution){2, 17, 7, 6, 21, 3, 2, 1, 2, 3, 1, 1}, true);
    add_convolution(graph, &(Convolution){1, 32, 5, 5, 18, 3, 3, 2, 1, 1, 1, 2}, true);
    add_convolution(graph, &(Convolution){2, 35, 13, 18, 43, 3, 3, 1, 1, 1, 1, 1}, true);
    add_convolution(graph, &(Convolution){1, 12, 40, 31, 12, 3, 3, 1, 1, 1, 1, 3}, true);
    add_convolution(graph, &(Convolution){1, 96, 6, 7, 96, 3, 3, 1, 1, 0, 2, 1}, true);
}

static void add_windows(Graph *graph) {
    add_convolution(graph, &(Convolution){1, 19, 4, 21, 19, 3, 3, 1, 1, 1, 1, 19}, true);
    add_convolution(graph, &(Convolution){2, 8, 7, 9, 8, 2, 5, 2, 1, 2, 1, 8}, false);
    const Convolution c = {1, 11, 6, 19, 0, 3, 3, 2, 1, 1, 2, 1};
    WindowOptions options = window_options(graph, &c);
    Window window =
        window_over(graph, SHAPE(graph, c.height, c.width), SHAPE(graph, 3, 3), &options);
    Tensor *x = image(graph, &c, true);
    output(graph, permuted(graph, build_pool(graph, COMBINE_MAX, x, &window), to_last, to_first));
    output(graph, permuted(graph, build_pool(graph, COMBINE_MIN, x, &window), to_last, to_first));
    output(graph, permuted(graph, build_average_pool(graph, x, &window, false), to_last, to_first));
}

// Those that are for special layouts and types.
static void add_others(Graph *graph) {
    add_convolution(graph, &(Convolution){1, 20, 5, 19, 20, 3, 3, 1, 1, 1, 1, 5}, true);
    add_convolution(graph, &(Convolution){1, 24, 4, 9, 24, 3, 3, 2, 1, 1, 0, 3}, true);
    add_convolution(graph, &(Convolution){1, 2, 13, 45, 2, 3, 5, 1, 1, 2, 1, 2}, false);
    add_convolution(graph, &(Convolution){1, 1, 19, 83, 1, 3, 3, 2, 1, 1, 1, 1}, false);
    output(graph, permuted(graph, input(graph, SHAPE(graph, 2, 35, 3, 23)), to_last, to_first));
    static const DType types[] = {DTYPE_FLOAT64, DTYPE_INT32};
    for (int k = 0; k < COUNT_OF(types); k++) {
        Tensor *a = graph_input(graph, dtype_name(types[k]), types[k], SHAPE(graph, 53, 9));
        Tensor *b = random_constant(graph, &(Random){3}, types[k], SHAPE(graph, 9, 37));
        output(graph, build_matmul(graph, a, b, false, false));
    }
}

static bool uses_routine(const Schedule *schedule, const Routine *routine) {
    FOR_EACH (step, schedule->steps)
        FOR_EACH (kernel, step.kernels)
            if (kernel->tuning && kernel->tuning->routine == routine)
                return true;
    return false;
}

static void check_every_routine(Context *context, Engine engine, const char *cc, int threads) {
    cr_assert_eq(setenv("CC", cc, 1), 0);
    Graph *graph = graph_new(context);
    add_products(graph);
    add_convolutions(graph);
    add_windows(graph);
    add_others(graph);
    PassOptions options = {.threads = threads};
    const Schedule *schedule = expect_compiles_right(graph, &options, engine, NULL);
    for (const Routine *const *row = routines; *row; row++)
        cr_expect_eq(uses_routine(schedule, *row),
                     !(*row)->is_integer && !(*row)->spread && *row != &routine_block_matmul, "%s",
                     (*row)->name);
}

#define STRICT " -std=c99 -Wall -Wextra -Werror -Wno-psabi"

CONTEXT_TEST(kernels, native) { check_every_routine(context, ENGINE_CC, "cc" STRICT, 1); }
CONTEXT_TEST(kernels, clang_on_three_threads) {
    SKIP_UNLESS(clang_has_openmp(), "OpenMP for clang");
    check_every_routine(context, ENGINE_CC, "clang -fopenmp" STRICT, 3);
}
CONTEXT_TEST(kernels, scalar) {
    check_every_routine(context, ENGINE_CC, "cc -DGK_LANES=1" STRICT, 1);
}
CONTEXT_TEST(kernels, four_lanes) {
    check_every_routine(context, ENGINE_CC, "cc -fopenmp -DGK_LANES=4" STRICT, 2);
}
CONTEXT_TEST(kernels, eight_lanes) {
    check_every_routine(context, ENGINE_CC, "cc" EIGHT_LANES STRICT, 1);
}
CONTEXT_TEST(kernels, avx512) {
    SKIP_UNLESS(HAS_X86("avx512bw"), "AVX-512");
    check_every_routine(context, ENGINE_CC, "cc -mavx512bw" STRICT, 1);
}
CONTEXT_TEST(kernels, sixteen_lanes) {
    check_every_routine(context, ENGINE_CC, "clang -DGK_LANES=16" STRICT, 1);
}
CONTEXT_TEST(kernels, fast_math) {
    check_every_routine(context, ENGINE_CC, "clang -ffast-math" STRICT, 1);
}
CONTEXT_TEST(kernels, precompiled) { check_every_routine(context, ENGINE_TCC, "false", 1); }

CONTEXT_TEST(kernels, give_the_same_bits_on_any_number_of_threads) {
    ArrayList results[2];
    for (int k = 0; k < 2; k++) {
        Graph *graph = graph_new(context);
        add_products(graph);
        add_convolutions(graph);
        add_windows(graph);
        add_others(graph);
        ArrayList inputs = random_inputs(graph, NULL, 1);
        const Schedule *schedule = compile_graph(graph, &(PassOptions){.threads = k ? 3 : 1});
        cr_expect_eq(schedule->threads, k ? 3 : 1);
        results[k] = run_engine(schedule, ENGINE_TCC, NULL, inputs);
    }
    expect_close(results[1], results[0], 0);
}

CONTEXT_TEST(kernels, run_time_shapes) {
    static const int64_t sizes[][2] = {{1, 3}, {7, 18}, {20, 33}};
    for (int k = 0; k < COUNT_OF(sizes); k++) {
        Graph *graph = graph_new(context);
        Size rows = add_symbol(graph, "rows", 1, 20), width = add_symbol(graph, "width", 3, 33);
        Size channels = graph_size(graph, 48), one = graph_size(graph, 1);
        Tensor *x = input(graph, TUPLE(rows, channels));
        output(graph, build_matmul(graph, x, weights(graph, SHAPE(graph, 48, 21)), false, false));
        output(graph, build_matmul(graph, x, input(graph, TUPLE(width, channels)), false, true));
        WindowOptions options =
            window_options(graph, &(Convolution){.stride = 1, .dilation = 1, 1, 1});
        Tensor *y =
            permuted(graph, input(graph, TUPLE(one, rows, width, channels)), to_first, to_last);
        y = build_conv(graph, y, weights(graph, SHAPE(graph, 48, 48, 3, 3)), NULL, 1, &options);
        output(graph,
               build_conv(graph, y, weights(graph, SHAPE(graph, 48, 1, 3, 3)), NULL, 48, &options));
        expect_compiles_right(graph, NULL, ENGINE_CC, sizes[k]);
    }
}
