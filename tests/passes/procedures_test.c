// The procedures against their definitions, on the values that could tell them apart.
#include <complex.h>
#include <stdlib.h>

#include "runtime/procedures.h"
#include "tests/passes/check.h"
#include "tests/support/ir.h"

static const float awkward[] = {NAN, -INFINITY, -1, -0.0f, 0, 1e-45f, 1, 1.0000001f, INFINITY};

Test(procedures, floats_sort_as_other_keys_do) {
    enum { COUNT = 203 };
    Random random = {1};
    for (int trial = 0; trial < 400; trial++) {
        float floats[COUNT];
        double doubles[COUNT];
        for (int k = 0; k < COUNT; k++)
            doubles[k] = floats[k] =
                random_one_in(&random, 1 + trial % 40)
                    ? awkward[random_between(&random, 0, COUNT_OF(awkward) - 1)]
                    : (float)random_between(&random, -50, 50);
        int64_t actual[COUNT], expected[COUNT];
        int wanted = trial % 7 ? random_between(&random, 1, 20) : COUNT;
        gk_sort(1, COUNT, 1, wanted, 1, trial % 2, doubles, expected);
        gk_sort_floats(1, COUNT, wanted, trial % 2, floats, actual);
        cr_assert_arr_eq(actual, expected, (size_t)wanted * sizeof *actual, "trial %d", trial);
    }
}

static ArrayList run_on(Graph *graph, const void *data) {
    ArrayList inputs = random_inputs(graph, NULL, 1);
    inputs.items[0].data = (void *)data;
    return run_engine(compile_graph(graph, &(PassOptions){0}), ENGINE_TCC, NULL, inputs);
}

CONTEXT_TEST(procedures, a_tree_takes_each_test_literally) {
    static const char *const modes[] = {"LEQ", "LT", "GTE", "GT", "EQ", "NEQ"};
    static const char *const limits[] = {"-Infinity", "0", "1", "Infinity"};
    for (int k = 0; k < COUNT_OF(modes) * COUNT_OF(limits) * 2; k++) {
        int mode = k / 2 % COUNT_OF(modes), takes_nan = k % 2;
        const char *limit = limits[k / 2 / COUNT_OF(modes)];
        const char *nodes = format_string(
            context,
            "y = onnx.ai.onnx.ml.TreeEnsembleRegressor x {'n_targets': 1, 'nodes_treeids': [0, 0, "
            "0], "
            "'nodes_nodeids': [0, 1, 2], 'nodes_featureids': [0, 0, 0], 'nodes_values': [%s, 0.0, "
            "0.0], "
            "'nodes_modes': ['BRANCH_%s', 'LEAF', 'LEAF'], 'nodes_truenodeids': [1, 0, 0], "
            "'nodes_falsenodeids': [2, 0, 0], 'nodes_missing_value_tracks_true': [%d, 0, 0], "
            "'target_treeids': [0, 0], 'target_nodeids': [1, 2], 'target_ids': [0, 0], "
            "'target_weights': [1.0, 0.0]}",
            limit, modes[mode], takes_nan);
        const float *y =
            run_on(sketched(context, (Sketch){"x:9,1", NULL, nodes, "y"}), awkward).items[0].data;
        float t = strtof(limit, NULL);
        for (int row = 0; row < COUNT_OF(awkward); row++) {
            float x = awkward[row];
            const bool results[] = {x <= t, x<t, x >= t, x> t, x == t, x != t};
            cr_expect_eq(y[row], results[mode] || (isnan(x) && takes_nan), "%g %s %g", x,
                         modes[mode], t);
        }
    }
}

CONTEXT_TEST(procedures, long_running_sums_keep_their_gradient) {
    enum { COUNT = 500, WIDTH = 11 };
    Sketch sketch = {"x:500,11", NULL, "y = cumsum x {'axis': 0, 'exclusive': true}; g = grad y x",
                     "y g"};
    Graph *graph = sketched(context, sketch);
    const float *x = random_inputs(graph, NULL, 1).items[0].data;
    ArrayList outputs = run_on(graph, x);
    double totals[WIDTH] = {0};
    for (int k = 0; k < COUNT * WIDTH; totals[k % WIDTH] += x[k], k++) {
        int later_rows = COUNT - 1 - k / WIDTH;
        cr_assert_eq(((const float *)outputs.items[0].data)[k], (float)totals[k % WIDTH]);
        cr_assert_eq(((const float *)outputs.items[1].data)[k], later_rows);
    }
}

CONTEXT_TEST(procedures, fourier_transforms_of_any_length) {
    static const int lengths[] = {2, 4, 64, 96, 131, 262};
    for (int k = 0; k < 2 * COUNT_OF(lengths); k++) {
        size_t length = (size_t)lengths[k / 2];
        Graph *graph = sketched(
            context,
            (Sketch){format_string(context, "x:1,%zu,2", length), NULL,
                     format_string(context, "y = onnx.DFT x {'inverse': %d}", k % 2), "y"});
        const float *x = random_inputs(graph, NULL, 1).items[0].data,
                    *y = run_on(graph, x).items[0].data;
        for (size_t bin = 0; bin < length; bin++) {
            double complex sum = 0;
            for (size_t t = 0; t < length; t++)
                sum += (x[2 * t] + x[2 * t + 1] * I) *
                       cexp((k % 2 ? 2 : -2) * M_PI * I * (double)(t * bin) / (double)length);
            sum /= k % 2 ? (double)length : 1;
            cr_assert_leq(cabs(y[2 * bin] + y[2 * bin + 1] * I - sum), 1e-7 * cabs(sum),
                          "%zu points", length);
        }
    }
}
