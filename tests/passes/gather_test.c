// Gather form: by what it leaves in the IR, and by equal results.
#include "passes/passes.h"

#include "tests/support/ir.h"

static Tensor *zeros(Graph *graph, Shape shape) {
    return graph_map(graph, shape, expr_number(graph->pool, DTYPE_FLOAT32, 0));
}

// Converts the graph, and returns how many scatters remain.
static int convert_and_compare(Graph *graph, const int64_t *sizes) {
    const char *before = graph_text(graph);
    void **inputs = random_buffers(graph, &(Random){1}, sizes);
    void **expected = evaluated(graph, sizes, inputs);
    gather_pass(graph);
    const char *difference =
        output_difference(graph, sizes, expected, evaluated(graph, sizes, inputs), 1e-5);
    if (difference)
        fail(graph->context, "%s\n%s\n%s", difference, before, graph_text(graph));
    int scatters = 0;
    FOR_EACH (node, graph->nodes)
        scatters += nest_is_scatter(&node->nest);
    return scatters;
}

// y[m, stride * p + dilation * k - 1] += x[c, p] * w[c, m, k]
static void add_transposed_convolution(Graph *graph, Size length, int taps, int stride,
                                       int dilation) {
    Tensor *x = graph_input(graph, "x", DTYPE_FLOAT32, TUPLE(graph_size(graph, 3), length));
    Tensor *w = graph_input(graph, "w", DTYPE_FLOAT32, SHAPE(graph, 3, 2, taps));
    Nest nest = nest_over(graph->pool, tuple_join(x->shape, SHAPE(graph, 2, taps)));
    Index c = nest.store.at[0], p = nest.store.at[1], m = nest.store.at[2], k = nest.store.at[3];
    Index at = index_offset(index_add(index_scale(p, stride), index_scale(k, dilation)), -1);
    nest.base = zeros(graph, TUPLE(graph_size(graph, 2), index_scale(length, stride)));
    nest_require(&nest, index_within(at, nest.base->shape.at[1]));
    nest.store = TUPLE(m, at);
    nest.combine = COMBINE_SUM;
    nest.body = expr_multiply(expr_load(x, TUPLE(c, p)), expr_load(w, TUPLE(c, m, k)));
    graph_output(graph, "y", graph_add(graph, &nest, DTYPE_FLOAT32));
}

static void expect_plain_convolution(const Nest *nest) {
    cr_expect(nest->finish->op == OP_ACCUMULATOR && nest->body->op == OP_MULTIPLY);
    cr_expect_not((nest->body->has | nest->guard->has) & HAS_DIVISION, "%s", expr_text(nest->body));
    for (int axis = 0; axis < nest->box.rank; axis++)
        cr_expect_geq(index_stride(load_offset(nest->body->operands[0]), axis)->low, 0);
}

IR_TEST(gather, a_transposed_convolution_becomes_a_convolution_for_each_phase) {
    static const int cases[][4] = {// taps, stride, dilation, phases that differ in their taps
                                   {3, 1, 1, 1}, {3, 2, 1, 2}, {4, 2, 1, 1}, {5, 3, 2, 3},
                                   {3, 2, 2, 1}, {1, 2, 1, 1}, {2, 3, 1, 2}};
    for (int k = 0; k < 2 * COUNT_OF(cases); k++) {
        const int *item = cases[k / 2];
        graph = graph_new(graph->context);
        Size length = k % 2 ? add_symbol(graph, "length", 1, 20) : graph_size(graph, 7);
        add_transposed_convolution(graph, length, item[0], item[1], item[2]);
        cr_expect_eq(convert_and_compare(graph, (int64_t[]){5}), 0);
        int reductions = 0;
        FOR_EACH (node, graph->nodes) {
            if (nest_is_reduction(&node->nest)) {
                expect_plain_convolution(&node->nest);
                reductions++;
            }
        }
        cr_expect_eq(reductions, item[3], "%s", graph_text(graph));
    }
}

IR_TEST(gather, a_store_through_a_reshape_becomes_a_plain_load) {
    Size batch = add_symbol(graph, "batch", 1, 4), length = add_symbol(graph, "length", 1, 9);
    Size n = graph_size(graph, 5);
    Tensor *x = graph_input(graph, "x", DTYPE_FLOAT32, TUPLE(index_multiply(batch, length), n));
    Nest nest = nest_over(graph->pool, x->shape);
    nest.body = expr_load(x, nest.store);
    nest.base = zeros(graph, TUPLE(batch, length, n));
    nest.store = shape_unflatten(nest.base->shape, load_offset(nest.body));
    nest.combine = COMBINE_SUM;
    Tensor *y = graph_add(graph, &nest, DTYPE_FLOAT32);
    graph_output(graph, "y", y);
    cr_expect_eq(convert_and_compare(graph, (int64_t[]){3, 4}), 0);
    cr_expect_str_eq(expr_text(y->writer->nest.body), "x[i1 + length * i0, i2]");
}

static Index random_store(Random *random, const Nest *nest) {
    Index at = index_constant(nest->pool, random_between(random, -2, 2));
    for (int terms = random_between(random, 0, 3); terms > 0; terms--) {
        Index term = nest_variable(nest, random_between(random, 0, nest->box.rank - 1));
        Size size = index_constant(nest->pool, random_between(random, 2, 3));
        if (random_one_in(random, 5))
            term = (random_one_in(random, 2) ? index_divide : index_modulo)(
                index_offset(term, random_between(random, 0, 1)), size);
        if (random_one_in(random, 8))
            term = index_multiply(term, nest->box.at[0]);
        at = index_add(
            at, index_scale(term, random_one_in(random, 2) ? 1 : random_between(random, -3, 4)));
    }
    return at;
}

static Shape random_shape(Graph *graph, Random *random, int rank, int most) {
    Shape shape = {0};
    while (shape.rank < rank)
        tuple_push(&shape, random_one_in(random, 6)
                               ? graph->symbols.items[0]
                               : graph_size(graph, random_between(random, 1, most)));
    return shape;
}

static void add_random_scatter(Graph *graph, Random *random) {
    Tensor *x = graph_input(graph, "x", DTYPE_FLOAT32,
                            random_shape(graph, random, random_between(random, 1, 4), 5));
    Shape shape = random_shape(graph, random, random_between(random, 0, 2), 12);
    Nest nest = nest_over(graph->pool, x->shape);
    nest.body = expr_load(x, nest.store);
    nest.base = random_one_in(random, 2) ? zeros(graph, shape)
                                         : graph_input(graph, "base", DTYPE_FLOAT32, shape);
    nest.combine = (Combine)random_between(random, COMBINE_ASSIGN, COMBINE_MIN);
    nest.store.rank = shape.rank;
    for (int axis = 0; axis < shape.rank; axis++) {
        nest.store.at[axis] = random_store(random, &nest);
        nest_require(&nest, index_within(nest.store.at[axis], shape.at[axis]));
    }
    if (random_one_in(random, 6))
        nest_require(&nest, expr_less(nest.body, expr_like(nest.body, 0.5)));
    graph_output(graph, "y", graph_add(graph, &nest, DTYPE_FLOAT32));
}

IR_TEST(gather, random_scatters_keep_their_results) {
    enum { TRIALS = 3000 };
    int remaining = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        Random random = {(uint64_t)trial};
        graph = graph_new(graph->context);
        add_symbol(graph, "n", trial % 2, 6);
        add_random_scatter(graph, &random);
        remaining += convert_and_compare(graph, (int64_t[]){random_between(&random, trial % 2, 6)});
    }
    cr_expect_lt(remaining, TRIALS / 3);
}
