// The paired product is forced on, and each result is held to the size of its own row.
#include <math.h>
#include <stdlib.h>

#include "ops/shared/contract.h"
#include "ops/shared/view.h"
#include "schedule/kernel.h"
#include "tests/support/graphs.h"
#include "tests/support/ir.h"

enum { ROWS = 73, DEPTH = 296, COLUMNS = 131 };

typedef float Row[DEPTH];
typedef float WeightRow[COLUMNS];

static WeightRow *even_weights(Context *context) {
    WeightRow *weights = NEW(context, WeightRow, DEPTH);
    Graph *graph = graph_new(context);
    Shape shape = SHAPE(graph, DEPTH, COLUMNS);
    const float *values = random_constant(graph, &(Random){1}, DTYPE_FLOAT32, shape)->data;
    for (int k = 0; k < DEPTH * COLUMNS; k++)
        weights[k / COLUMNS][k % COLUMNS] = values[k] / 50;
    return weights;
}

static Graph *product(Context *context, WeightRow *weights, int columns) {
    Graph *graph = graph_new(context);
    Tensor *x = graph_input(graph, "x", DTYPE_FLOAT32, SHAPE(graph, ROWS, DEPTH));
    Tensor *w = tensor_constant(graph->pool, DTYPE_FLOAT32, SHAPE(graph, DEPTH, COLUMNS), weights);
    w = build_narrow(graph, w, 1, graph_size(graph, 0), graph_size(graph, columns));
    graph_output(graph, "y", build_matmul(graph, x, w, false, false));
    return graph;
}

static bool is_paired(Graph *graph, PassOptions options) {
    run_passes(graph, &options, NULL);
    FOR_EACH (node, graph->nodes)
        if (node->tuning && node->tuning->routine == &routine_paired)
            return true;
    return false;
}

// Rows of every size, beside ones that are zero, sparse, one-sided or not finite.
static void make_rows_awkward(Row *rows) {
    for (int k = 0; k < DEPTH; k++) {
        for (int row = 0; row < 60; row++)
            rows[row][k] = ldexpf(rows[row][k], row * 7 % 60 * 3 - 90);
        rows[60][k] = 0;
        rows[61][k] = k / 2 == 9 ? 1000 : 0;
        rows[62][k] = fabsf(rows[62][k]) + 1;
    }
    rows[63][5] = INFINITY;
    rows[66][200] = NAN;
    rows[72][DEPTH - 1] = -INFINITY;
}

static void expect_row(const float *actual, const float *row, WeightRow *weights, int columns,
                       int number) {
    double expected[COLUMNS] = {0}, largest = 0;
    for (int j = 0; j < columns; j++) {
        for (int k = 0; k < DEPTH; k++)
            expected[j] += (double)row[k] * weights[k][j];
        largest = fmax(largest, fabs(expected[j]));
    }
    for (int j = 0; j < columns; j++) {
        bool is_right = isnan(expected[j])   ? isnan(actual[j])
                        : isinf(expected[j]) ? actual[j] == expected[j]
                                             : fabs(actual[j] - expected[j]) <= 1e-5 * largest;
        cr_assert(is_right, "[%d, %d] is %g, not %g", number, j, actual[j], expected[j]);
    }
}

static const float *check_rows(Context *context, Engine engine, const char *cc, int threads,
                               int columns) {
    cr_assert_eq(setenv("CC", cc, 1), 0);
    WeightRow *weights = even_weights(context);
    cr_assert(is_paired(product(context, weights, columns), (PassOptions){0}));
    Graph *graph = product(context, weights, columns);
    ArrayList inputs = random_inputs(graph, NULL, 1);
    Row *rows = (Row *)inputs.items[0].data;
    make_rows_awkward(rows);
    const Schedule *schedule = compile_graph(graph, &(PassOptions){.threads = threads});
    const float *results = run_engine(schedule, engine, NULL, inputs).items[0].data;
    for (int row = 0; row < ROWS; row++)
        expect_row(results + (ptrdiff_t)row * columns, rows[row], weights, columns, row);
    return results;
}

// Pairs round in their own way, which shows that they ran.
static void check_pairs(Context *context, const char *cc, int threads, int columns) {
    const char *paired = format_string(context, "%s -DGRAPHCC_PAIRS=1", cc);
    const char *plain = format_string(context, "%s -DGRAPHCC_PAIRS=0", cc);
    cr_expect_neq(memcmp(check_rows(context, ENGINE_CC, paired, threads, columns),
                         check_rows(context, ENGINE_CC, plain, threads, columns),
                         sizeof(float) * 60 * (size_t)columns),
                  0, "%s made no pairs", cc);
}

// With 16 lanes, these leave a last strip of each width.
static const int widths[] = {96, 112, 123, COLUMNS};

CONTEXT_TEST(paired, keeps_each_row_to_itself) {
    SKIP_UNLESS(HAS_X86("avx2") && HAS_X86("fma"), "AVX2");
    for (int k = 0; k < COUNT_OF(widths); k++)
        check_rows(context, ENGINE_CC, "cc -DGRAPHCC_PAIRS=1" EIGHT_LANES, 1, widths[k]);
    check_pairs(context, "cc" EIGHT_LANES, 1, 123);
    check_pairs(context, "clang", 3, COLUMNS);
}

CONTEXT_TEST(paired, does_so_with_sixteen_lanes) {
    SKIP_UNLESS(HAS_X86("avx512f"), "AVX-512");
    for (int k = 0; k < COUNT_OF(widths); k++)
        check_pairs(context, "cc", 1, widths[k]);
}

#if defined(__x86_64__) && (defined(__clang__) ? __clang_major__ >= 13 : __GNUC__ >= 11)
#define TAKES_PAIRS (HAS_X86("avx512bw") ? __builtin_cpu_is("amd") : __builtin_cpu_is("amdfam19h"))
#else
#define TAKES_PAIRS false
#endif

// No flag turns the pairs on here, so other CPUs test just the plain form.
CONTEXT_TEST(paired, does_so_precompiled) {
    for (int k = 0; k < COUNT_OF(widths); k++)
        check_rows(context, ENGINE_TCC, "false", 2, widths[k]);
    SKIP_UNLESS(TAKES_PAIRS, "AMD's Zen 3 or later");
}

CONTEXT_TEST(paired, has_a_plain_form_for_other_cpus) {
    check_rows(context, ENGINE_CC, "cc -DGRAPHCC_PAIRS=0", 1, COLUMNS);
}

CONTEXT_TEST(paired, is_not_for_uneven_weights) {
    WeightRow *small_term = even_weights(context), *small_column = even_weights(context);
    WeightRow *sparse = even_weights(context), *infinite = even_weights(context);
    for (int k = 0; k < DEPTH; k++) {
        small_term[7][k % COLUMNS] = 1e-6f;
        small_column[k][12] /= 1000;
        sparse[k][28] *= (float)(k % 2);
    }
    infinite[3][2] = INFINITY;
    WeightRow *cases[] = {small_term, small_column, sparse, infinite};
    for (int k = 0; k < COUNT_OF(cases); k++)
        cr_expect_not(is_paired(product(context, cases[k], COLUMNS), (PassOptions){0}), "case %d",
                      k);
}

CONTEXT_TEST(paired, has_a_switch) {
    Graph *graph = product(context, even_weights(context), COLUMNS);
    cr_expect_not(is_paired(graph, (PassOptions){.no_winograd = true}));
}

CONTEXT_TEST(paired, widens_narrow_weights_a_swath_at_a_time) {
    static const char *const compilers[] = {"cc -DGRAPHCC_PAIRS=1" EIGHT_LANES, "cc"};
    SKIP_UNLESS(HAS_X86("avx2") && HAS_X86("fma"), "AVX2");
    for (int k = 0; k < 3; k++) {
        cr_assert_eq(setenv("CC", compilers[k % 2], 1), 0);
        PassOptions options = {.threads = k + 1,
                               .weight_type = k % 2 ? DTYPE_BFLOAT16 : DTYPE_FLOAT16};
        WeightRow *weights = even_weights(context);
        const DTypeInfo *type = dtype_info(options.weight_type);
        for (int at = 0; at < DEPTH * COLUMNS; at++)
            weights[at / COLUMNS][at % COLUMNS] =
                type->decode(type->encode(weights[at / COLUMNS][at % COLUMNS]));
        cr_assert(is_paired(product(context, weights, COLUMNS), options));
        Graph *graph = product(context, weights, COLUMNS);
        ArrayList inputs = random_inputs(graph, NULL, 1);
        Row *rows = (Row *)inputs.items[0].data;
        make_rows_awkward(rows);
        const Schedule *schedule = compile_graph(graph, &options);
        cr_expect_lt(schedule->weight_bytes, (int64_t)3 * DEPTH * COLUMNS);
        const float *results =
            run_engine(schedule, k < 2 ? ENGINE_CC : ENGINE_TCC, NULL, inputs).items[0].data;
        for (int row = 0; row < ROWS; row++)
            expect_row(results + (ptrdiff_t)row * COLUMNS, rows[row], weights, COLUMNS, row);
    }
}
