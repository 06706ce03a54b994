// Attention is found in its usual spellings, and skips the keys that a constant mask hides.
#include "ir/axes.h"
#include "tests/passes/check.h"

#define SCORES "s = matmul q k {'transpose_b': true};"
#define ONES "o = full 1.0 {'shape': [256, 256]}; z = subtract o o; never = log z;"

// The multiply-adds of all its products, and how many maps are as large as the scores.
typedef struct {
    double terms;
    int maps;
} Work;

static Work work_after(Context *context, const char *nodes, const char *outputs) {
    Sketch sketch = {"q:2,256,8 k:2,256,8 v:2,256,4", NULL, nodes, outputs};
    expect_compiles_right(sketched(context, sketch), NULL, ENGINE_TCC, NULL);
    const Graph *graph = after_pass(context, "attention", sketch);
    Work work = {0};
    for (int k = 0; k < count_run_time_nodes(graph); k++) {
        const Nest *nest = &run_time_node(graph, k)->nest;
        double points = count_points(nest, ~(Axes)0);
        work.terms += nest_is_sum_of_products(nest) ? points / (2 * 256 * 256 * 12) : 0;
        work.maps += nest_is_map(nest) && points == 2 * 256 * 256;
    }
    return work;
}

CONTEXT_TEST(attention, divides_the_averages_and_not_the_weights) {
    Work work = work_after(context, SCORES "p = softmax s; y = matmul p v", "y");
    cr_expect(work.terms == 1 && work.maps == 1);
}

CONTEXT_TEST(attention, stays_where_its_weights_are_wanted) {
    Work work = work_after(context, SCORES "p = softmax s; y = matmul p v", "y p");
    cr_expect(work.terms == 1 && work.maps == 2);
}

CONTEXT_TEST(attention, skips_the_keys_that_a_mask_hides) {
    static const struct {
        const char *mask;
        double terms;
    } cases[] = {
        {"a = tril o; b = log a; m = add s b;", 0.625},
        {"a = triu o; b = equal a o; m = select b s never;", 0.625},
        {"a = tril o; b = triu a {'k': -15}; c = log b; m = add c s;", 0.296875},
        {"a = tril o; b = subtract a o; c = multiply b 1e30; m = add s c;", 1}, // not infinite
    };
    for (int k = 0; k < COUNT_OF(cases); k++) {
        const char *nodes =
            format_string(context, ONES SCORES "%s p = softmax m; y = matmul p v", cases[k].mask);
        cr_expect_float_eq(work_after(context, nodes, "y").terms, cases[k].terms, 1e-9, "case %d",
                           k);
    }
}

CONTEXT_TEST(attention, gives_zeros_for_a_query_that_sees_nothing) {
    Work work = work_after(context,
                           ONES SCORES "a = tril o {'k': -70}; b = log a; m = add s b;"
                                       "p = softmax m; n = is_nan p; w = select n 0.0 p;"
                                       "y = matmul w v",
                           "y");
    cr_expect_lt(work.terms, 1);
}
