// Counts the terms of a contraction's cells: which have none, and whether any has several.
#include "ir/fold.h"
#include "ops/shared/elementwise.h"
#include "ops/tile/lowering.h"

// The most that is spent on a shortcut: a proof that no cell is empty, or an early clash.
enum { SHORTCUT_POINTS = 1 << 20 };

// The reduced axes that conditions tie to `axis`, and those conditions.
static Expr conditions_around(const Nest *nest, ExprList conditions, int axis, Axes *tied) {
    *tied = axis_bit(axis);
    for (Axes before = 0; before != *tied;) {
        before = *tied;
        FOR_EACH (condition, conditions)
            if (condition->axes & *tied)
                *tied |= condition->axes & nest_reduced_axes(nest);
    }
    Expr guard = expr_bool(nest->pool, true);
    FOR_EACH (condition, conditions)
        if (condition->axes & *tied)
            guard = expr_and(guard, condition);
    return guard;
}

// Loads from a table that has only the axes that `guard` depends on.
static Expr count_points(Graph *graph, const Nest *nest, Expr guard, Axes tied) {
    Shape box = nest->box;
    for (int axis = 0; axis < box.rank; axis++)
        if (!((guard->axes | tied) & axis_bit(axis)))
            box.at[axis] = graph_size(graph, 1);
    Nest counter = nest_over(graph->pool, tuple_slice(box, 0, nest->kept));
    counter.box = box;
    counter.guard = guard;
    nest_reduce(&counter, COMBINE_SUM, graph_size(graph, 1));
    return expr_load(graph_add(graph, &counter, DTYPE_INT64), counter.store);
}

// Factors, in terms of the kept variables, whose product is a cell's number of terms. So the rows
// and the columns of a window are counted apart.
static ExprList count_factors(Graph *graph, const Nest *nest) {
    ExprList conditions = expr_conjuncts(nest->guard);
    ExprList factors = {0};
    FOR_EACH (condition, conditions)
        if (!(condition->axes & nest_reduced_axes(nest)))
            PUSH(graph->context, factors, expr_cast(condition, DTYPE_INT64));
    Axes tied = 0;
    for (Axes rest = nest_reduced_axes(nest); rest; rest &= ~tied) {
        int axis = __builtin_ctzll(rest);
        Expr guard = conditions_around(nest, conditions, axis, &tied);
        Expr factor =
            expr_equals(guard, 1) ? nest->box.at[axis] : count_points(graph, nest, guard, tied);
        PUSH(graph->context, factors, factor);
    }
    return factors;
}

static bool is_never_zero(Expr factor) {
    Tensor *table = factor->op == OP_LOAD ? factor->tensor : NULL;
    if (!table || (table->writer && shape_max_count(table->writer->nest.box) > SHORTCUT_POINTS))
        return false;
    const void *counts = fold_data(table);
    for (int64_t i = 0; counts && i < shape_max_count(table->shape); i++)
        if (scalar_read(counts, table->dtype, i).integer == 0)
            return false;
    return counts != NULL;
}

Expr tile_has_term(Graph *graph, const Nest *nest) {
    Expr has_term = expr_bool(graph->pool, true);
    FOR_EACH_OF (factor, count_factors(graph, nest))
        if (!is_never_zero(factor))
            has_term = expr_and(has_term, expr_cast(factor, DTYPE_BOOL));
    return has_term;
}

static bool check_single_terms(Graph *graph, const Nest *nest) {
    Expr count = graph_size(graph, 1);
    FOR_EACH_OF (factor, count_factors(graph, nest))
        count = expr_multiply(count, factor);
    Shape cells = tuple_slice(nest->box, 0, nest->kept);
    for (int axis = 0; axis < cells.rank; axis++)
        if (!(count->axes & axis_bit(axis)))
            cells.at[axis] = index_min(cells.at[axis], graph_size(graph, 1));
    return build_check_all(graph, cells, expr_less(count, graph_size(graph, 2)), STATUS_SIZE);
}

// The same nest over just the first points of its longest axes.
static Nest corner_of(Graph *graph, const Nest *nest) {
    Shape box = nest->box;
    for (int64_t limit = SHORTCUT_POINTS; limit > 1 && shape_max_count(box) > SHORTCUT_POINTS;
         limit /= 2)
        for (int axis = 0; axis < box.rank; axis++)
            box.at[axis] = index_min(box.at[axis], graph_size(graph, limit));
    Nest corner = *nest;
    Tuple variables = shape_variables(box);
    corner.box = box;
    corner.guard = expr_substitute(nest->guard, &variables);
    return corner;
}

bool tile_require_single_terms(Graph *graph, const Nest *nest) {
    if (nest->box.rank == nest->kept)
        return true;
    if (shape_is_fixed(nest->box) && shape_max_count(nest->box) > SHORTCUT_POINTS) {
        Nest corner = corner_of(graph, nest);
        if (!check_single_terms(graph, &corner))
            return false;
    }
    return check_single_terms(graph, nest);
}
