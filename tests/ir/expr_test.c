// Random expressions of every type: simplified and run by rows, against one scalar step at a time.
#include <math.h>

#include "ir/evaluate.h"
#include "tests/support/ir.h"

enum { POINTS = 37, TRIALS = 6000 };

typedef struct {
    Expr expr;
    Scalar values[POINTS];
} Sample;

static DType random_type(Random *random) {
    static const DType common[] = {DTYPE_BOOL, DTYPE_INT32, DTYPE_INT64, DTYPE_FLOAT32};
    return random_one_in(random, 2) ? RANDOM_ITEM(random, common)
                                    : (DType)random_between(random, DTYPE_BOOL, DTYPE_COUNT - 1);
}

static Scalar awkward_value(Random *random, DType dtype) {
    static const double values[] = {0, 0, 1, 1, -1, 2, 7, -8, 0.5, 200, 1e10, NAN};
    if (random_one_in(random, 8))
        return scalar_cast(random_one_in(random, 2) ? dtype_lowest(dtype) : dtype_highest(dtype),
                           dtype, dtype);
    return scalar_cast((Scalar){.real = RANDOM_ITEM(random, values)}, DTYPE_FLOAT64, dtype);
}

static Sample random_leaf(Graph *graph, Random *random) {
    Shape shape = SHAPE(graph, POINTS);
    Tuple position = shape_variables(shape);
    DType dtype = random_type(random);
    int kind = random_between(random, 0, 3);
    char *data = NEW(graph->context, char, 1 + POINTS * 8) + 1; // unaligned
    Sample sample;
    for (int k = 0; k < POINTS; k++) {
        sample.values[k] = kind == 0        ? (Scalar){.integer = k}
                           : kind == 1 && k ? sample.values[0]
                                            : awkward_value(random, dtype);
        if (kind > 1)
            scalar_write(data, dtype, k, sample.values[k]);
    }
    sample.expr = kind == 0 ? position.at[0]
                  : kind == 1
                      ? expr_constant(graph->pool, dtype, sample.values[0])
                      : expr_load(tensor_constant(graph->pool, dtype, shape, data), position);
    return sample;
}

static Sample converted(Sample a, DType dtype) {
    for (int k = 0; k < POINTS; k++)
        a.values[k] = scalar_cast(a.values[k], a.expr->dtype, dtype);
    a.expr = expr_cast(a.expr, dtype);
    return a;
}

static Sample applied(Op op, Sample a, Sample b) {
    DType dtype = dtype_computed(dtype_common(a.expr->dtype, b.expr->dtype));
    // Simplification may change the sign of a zero, and how a power rounds.
    if (!primitive_serves(op, dtype) ||
        (dtype_is_float(dtype) && (op == OP_DIVIDE || op == OP_POWER)))
        return a;
    Sample left = converted(a, dtype), right = converted(b, dtype), result;
    for (int k = 0; k < POINTS; k++)
        result.values[k] = primitive_apply(op, dtype, left.values[k], right.values[k]);
    result.expr = op < OP_ADD ? expr_unary(op, a.expr) : expr_binary(op, a.expr, b.expr);
    return result;
}

static Sample selected(Sample condition, Sample a, Sample b) {
    Sample result = {.expr = expr_select(condition.expr, a.expr, b.expr)};
    condition = converted(condition, DTYPE_BOOL);
    a = converted(a, result.expr->dtype);
    b = converted(b, result.expr->dtype);
    for (int k = 0; k < POINTS; k++)
        result.values[k] = condition.values[k].integer ? a.values[k] : b.values[k];
    return result;
}

static Sample random_sample(Graph *graph, Random *random, int depth) {
    if (depth == 0)
        return random_leaf(graph, random);
    Sample a = random_sample(graph, random, depth - 1);
    int kind = random_between(random, 0, 7);
    if (kind < 2)
        return converted(a, random_type(random));
    if (kind == 2)
        return applied((Op)random_between(random, OP_NEGATE, OP_SQRT), a, a);
    Sample b = random_one_in(random, 8)
                   ? a
                   : random_sample(graph, random, random_between(random, 0, depth - 1));
    if (kind == 3)
        return selected(random_sample(graph, random, depth - 1), a, b);
    Op op = (Op)random_between(random, OP_ADD, OP_LESS_EQUAL);
    return random_one_in(random, 2) ? applied(op, a, b) : applied(op, b, a);
}

IR_TEST(expr, random_expressions_keep_their_values) {
    for (int trial = 0; trial < TRIALS; trial++) {
        Random random = {(uint64_t)trial};
        Sample sample = random_sample(graph, &random, 1 + trial % 4);
        DType dtype = sample.expr->dtype;
        Nest nest = nest_over(graph->pool, SHAPE(graph, POINTS));
        nest.body = sample.expr;
        nest.output = tensor_new(graph->pool, dtype, nest.box);
        Scalar output[POINTS];
        evaluate_nest(&nest, output);
        for (int k = 0; k < POINTS; k++) {
            Scalar a = scalar_read(output, dtype, k), b = sample.values[k];
            bool is_same = dtype_is_float(dtype)
                               ? a.real == b.real || (isnan(a.real) && isnan(b.real))
                               : a.integer == b.integer;
            if (!is_same)
                cr_assert_fail("trial %d: %s is %a at %d, not %a", trial, expr_text(sample.expr),
                               scalar_cast(a, dtype, DTYPE_FLOAT64).real, k,
                               scalar_cast(b, dtype, DTYPE_FLOAT64).real);
        }
    }
}
