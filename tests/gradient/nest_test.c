// The rules for ties, zeros and unchosen sides, which finite differences cannot tell.
#include <math.h>

#include "gradient/gradient.h"
#include "tests/support/ir.h"

enum { COUNT = 4 };
typedef const double Values[COUNT];

static Tensor *add_x(Graph *graph) {
    return graph_input(graph, "x", DTYPE_FLOAT64, SHAPE(graph, COUNT));
}
static Expr element(Tensor *tensor) { return expr_load(tensor, shape_variables(tensor->shape)); }

static Tensor *gradient(Graph *graph, Tensor *y) {
    return gradient_of_sum(graph, y, graph->inputs).items[0];
}

static void expect_gradient(Graph *graph, Tensor *y, Values x, Values expected) {
    graph_output(graph, "dx", gradient(graph, y));
    const double *actual = evaluated(graph, NULL, (void *[]){(void *)x})[graph->outputs.count - 1];
    for (int k = 0; k < COUNT; k++)
        cr_expect(fabs(actual[k] - expected[k]) < 1e-12, "element %d is %g, not %g, in\n%s", k,
                  actual[k], expected[k], graph_text(graph));
}

static void expect_slopes(Graph *graph, Expr body, Values x, Values expected) {
    expect_gradient(graph, graph_map(graph, SHAPE(graph, COUNT), body), x, expected);
}

static Tensor *reduced(Graph *graph, Tensor *x, Combine combine) {
    Nest nest = nest_over(graph->pool, (Shape){0});
    nest_reduce(&nest, combine, expr_load(x, TUPLE(nest_add_axis(&nest, x->shape.at[0]))));
    return graph_add(graph, &nest, x->dtype);
}

IR_TEST(gradient, elementwise_ties) {
    Expr x = element(add_x(graph)), zero = expr_like(x, 0), twice = expr_add(x, x);
    Values at = {-1, 0, 1, 0};
    expect_slopes(graph, expr_unary(OP_ABS, x), at, (Values){-1, 1, 1, 1});
    expect_slopes(graph, expr_max(x, zero), at, (Values){0, 0, 1, 0});
    expect_slopes(graph, expr_extreme(OP_MAX, x, zero), at, (Values){0, 1, 1, 1});
    expect_slopes(graph, expr_extreme(OP_MAX, zero, x), at, (Values){0, 0, 1, 0});
    expect_slopes(graph, expr_extreme(OP_MIN, x, zero), at, (Values){1, 0, 0, 0});
    expect_slopes(graph, expr_extreme(OP_MIN, zero, x), at, (Values){1, 1, 0, 1});
    expect_slopes(graph, expr_extreme(OP_MAX, x, twice), at, (Values){1, 1, 2, 1});
    expect_slopes(graph, expr_extreme(OP_MIN, x, twice), at, (Values){2, 2, 1, 2});
}

IR_TEST(gradient, the_winners_of_a_maximum_share_it_or_each_get_all) {
    Tensor *y = reduced(graph, add_x(graph), COMBINE_MAX);
    expect_gradient(graph, y, (Values){7, 2, 7, 1}, (Values){0.5, 0, 0.5, 0});
    y->writer->nest.ties = TIES_EACH_TAKES_ALL;
    expect_gradient(graph, y, (Values){7, 2, 7, 1}, (Values){1, 0, 1, 0});
}

IR_TEST(gradient, a_pool_has_one_winner) {
    Tensor *y = reduced(graph, add_x(graph), COMBINE_MAX);
    y->writer->nest.ties = TIES_FIRST_TAKES_ALL;
    expect_gradient(graph, y, (Values){2, 7, 7, 1}, (Values){0, 1, 0, 0});
}

IR_TEST(gradient, a_product_may_have_zeros) {
    Tensor *y = reduced(graph, add_x(graph), COMBINE_PRODUCT);
    expect_gradient(graph, y, (Values){1, 2, 3, 4}, (Values){24, 12, 8, 6});
    expect_gradient(graph, y, (Values){5, 0, 3, 4}, (Values){0, 60, 0, 0});
    expect_gradient(graph, y, (Values){5, 0, 0, 4}, (Values){0, 0, 0, 0});
}

IR_TEST(gradient, an_unchosen_side_gives_no_nan) {
    Expr x = element(add_x(graph)), zero = expr_like(x, 0), root = expr_unary(OP_SQRT, x);
    Values at = {-1, 0, 1, 4}, slopes = {0, 0, 0.5, 0.25};
    expect_slopes(graph, expr_select(expr_less(zero, x), root, zero), at, slopes);
    Expr stored = element(graph_map(graph, SHAPE(graph, COUNT), root));
    expect_slopes(graph, expr_select(expr_less(zero, x), stored, zero), at, slopes);
}

// y = x, then y[i / 2] (+)= 3 * x[i]
IR_TEST(gradient, scatters_share_with_their_base) {
    static Values expected[] = {[COMBINE_ASSIGN] = {0, 3, 1, 4},
                                [COMBINE_SUM] = {4, 4, 4, 4},
                                [COMBINE_PRODUCT] = {36, 9 + 108, 72 + 1, 54 + 1},
                                [COMBINE_MAX] = {0, 3, 1, 4},
                                [COMBINE_MIN] = {1, 1, 1, 1}};
    Tensor *x = add_x(graph);
    for (Combine combine = COMBINE_ASSIGN; combine <= COMBINE_MIN; combine++) {
        Nest nest = nest_over(graph->pool, x->shape);
        nest.body = expr_multiply(element(x), expr_like(element(x), 3));
        nest.store = TUPLE(index_divide(nest.store.at[0], graph_size(graph, 2)));
        nest.base = x;
        nest.combine = combine;
        expect_gradient(graph, graph_add(graph, &nest, x->dtype), (Values){1, 2, 3, 4},
                        expected[combine]);
    }
}

IR_TEST(gradient, an_override_changes_only_the_gradient) {
    Expr x = element(add_x(graph));
    Tensor *y = graph_map(graph, SHAPE(graph, COUNT), expr_override(x, expr_multiply(x, x)));
    expect_gradient(graph, y, (Values){1, 2, 3, 4}, (Values){2, 4, 6, 8});
    drop_overrides(graph);
    cr_expect_eq(y->writer->nest.body, x);
}
