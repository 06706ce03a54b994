// Interval arithmetic must hold every value of random expressions over all the primitives.
#include <math.h>

#include "ir/interval.h"
#include "ir/measure.h"
#include "ir/print.h"
#include "tests/support/harness.h"
#include "tests/support/random.h"

enum { SYMBOLS = 2, LOW = 0, HIGH = 12 };

static Expr random_expr(Random *random, const Size *symbols, int depth) {
    static const DType types[] = {DTYPE_FLOAT32, DTYPE_FLOAT64, DTYPE_INT64,
                                  DTYPE_INT32,   DTYPE_UINT8,   DTYPE_BOOL};
    static const double numbers[] = {-7, -1, -0.5, 0, 0.1, 0.75, 2, 3, 32};
    DType dtype = RANDOM_ITEM(random, types);
    if (depth == 0)
        return !random_one_in(random, 3)
                   ? expr_cast(symbols[random_between(random, 0, SYMBOLS - 1)], dtype)
                   : expr_number(symbols[0]->pool, dtype, RANDOM_ITEM(random, numbers));
    Expr a = random_expr(random, symbols, depth - 1);
    Expr b = random_expr(random, symbols, random_between(random, 0, depth - 1));
    static const Op usual[] = {OP_ADD,   OP_SUBTRACT, OP_MULTIPLY, OP_DIVIDE,
                               OP_FLOOR, OP_CEIL,     OP_SELECT};
    Op op = random_one_in(random, 2) ? RANDOM_ITEM(random, usual)
                                     : (Op)random_between(random, 0, OP_CAST);
    if (op == OP_SELECT)
        return expr_select(expr_less(a, b), random_one_in(random, 2) ? a : b,
                           random_expr(random, symbols, depth - 1));
    if (op == OP_CAST || !(primitive_serves(op, dtype_common(a->dtype, b->dtype)) ||
                           primitive_serves(op, DTYPE_FLOAT32)))
        return expr_cast(a, dtype);
    return primitive_info(op)->arity == 1 ? expr_unary(op, a) : expr_binary(op, a, b);
}

static Expr at_point(Expr e, const Size *symbols, int first, int second) {
    e = expr_replace(e, symbols[0], index_constant(e->pool, first));
    return expr_replace(e, symbols[1], index_constant(e->pool, second));
}

static bool has_nan(Expr e, const Size *symbols, int first, int second) {
    ExprList parts = expr_nodes(e->pool, &e, 1);
    FOR_EACH (part, parts)
        if (dtype_is_float(part->dtype) &&
            isnan(at_point(part, symbols, first, second)->value.real))
            return true;
    return false;
}

CONTEXT_TEST(intervals, hold_every_value_and_exact_forms_keep_it) {
    Graph *graph = graph_new(context);
    Size symbols[] = {index_symbol(graph->pool, "a", LOW, HIGH),
                      index_symbol(graph->pool, "b", LOW + 1, HIGH)};
    Random random = {1};
    for (int trial = 0; trial < 3000; trial++) {
        Expr e = expr_cast(random_expr(&random, symbols, 1 + trial % 4), DTYPE_INT64);
        Expr exact = graph_in_sizes(graph, e);
        Interval plain = expr_interval(e), searched = size_interval(e);
        for (int a = LOW; a <= HIGH; a++) {
            for (int b = LOW + 1; b <= HIGH; b++) {
                int64_t whole = at_point(e, symbols, a, b)->value.integer;
                double value = (double)whole;
                bool is_right = value >= plain.low && value <= plain.high &&
                                at_point(exact, symbols, a, b)->value.integer == whole &&
                                ((value >= searched.low && value <= searched.high) ||
                                 fabs(value) > (double)MAX_TENSOR_ELEMENTS);
                if (!is_right && !has_nan(e, symbols, a, b))
                    cr_assert_fail("%s is %g at %d, %d; bounds %g..%g, %g..%g; as sizes %s",
                                   expr_text(e), value, a, b, plain.low, plain.high, searched.low,
                                   searched.high, expr_text(exact));
            }
        }
    }
}

// The longer side of an image whose shorter one is scaled to 800, unless that passes 1333.
CONTEXT_TEST(intervals, are_tight_for_a_scaled_image) {
    Pool *pool = pool_new(context);
    Expr height = expr_cast(index_symbol(pool, "height", 100, 2000), DTYPE_FLOAT32);
    Expr width = expr_cast(index_symbol(pool, "width", 100, 2000), DTYPE_FLOAT32);
    Expr scale = expr_min(expr_divide(expr_like(width, 800), expr_min(height, width)),
                          expr_divide(expr_like(width, 1333), expr_max(height, width)));
    Interval scaled = size_interval(expr_cast(expr_multiply(width, scale), DTYPE_INT64));
    cr_expect(scaled.high >= 1333 && scaled.high <= 1333 * 1.05, "%g", scaled.high);
    cr_expect(scaled.low >= 60 && scaled.low <= 66, "%g", scaled.low);
}
