// The nest: the one form that nearly every computation takes.
#ifndef GRAPHCC_IR_NEST_H
#define GRAPHCC_IR_NEST_H

#include "ir/rewrite.h"

typedef enum { COMBINE_ASSIGN, COMBINE_SUM, COMBINE_PRODUCT, COMBINE_MAX, COMBINE_MIN } Combine;
// How the terms that equal a maximum or a minimum divide its gradient.
typedef enum { TIES_SHARE, TIES_FIRST_TAKES_ALL, TIES_EACH_TAKES_ALL } Ties;

// A nest has one of three forms.
//
// A map (COMBINE_ASSIGN, no base) has only kept axes and no guard:
//     output[store] = body
//
// A reduction (no base) does this for each point of its kept axes:
//     accumulator = initial
//     for each point of the other axes, where guard:  accumulator = accumulator (+) body
//     output[store] = finish
//
// A scatter (with a base) has no kept axes, and visits its points in row-major order:
//     output = base
//     for each point, where guard:  output[store] = output[store] (+) body
//
// Loads and stores must be in bounds wherever the guard, and any select around them, holds.
// Builders make maps and reductions whose store is just the kept variables. Later passes may
// give a tensor several writers, whose stores cover it without overlap.
typedef struct {
    Pool *pool;
    int kept; // how many leading axes choose the output cell
    Tensor *output;
    Combine combine;
    Expr body; // a reduction accumulates in the type of its body
    Expr guard;
    Expr initial; // reductions: a constant
    Expr finish;  // reductions: of the accumulator and the kept variables
    Tensor *base; // scatters
    Ties ties;
    Shape box; // the extent of each axis
    Tuple store;
} Nest;

// A map over `shape` with no body yet. Its `store` holds the variables to write the body with.
Nest nest_over(Pool *pool, Shape shape);
// Adds an axis that is not kept, and returns its variable.
Index nest_add_axis(Nest *nest, Size extent);
// Adds a condition to the guard.
void nest_require(Nest *nest, Expr condition);
// Makes it a reduction of `body` that starts from the identity and finishes with the accumulator.
void nest_reduce(Nest *nest, Combine combine, Expr body);

static inline bool nest_is_scatter(const Nest *nest) { return nest->base != NULL; }
static inline bool nest_is_map(const Nest *nest) {
    return !nest->base && nest->combine == COMBINE_ASSIGN;
}
static inline bool nest_is_reduction(const Nest *nest) {
    return !nest->base && nest->combine != COMBINE_ASSIGN;
}
static inline bool nest_is_sum_of_products(const Nest *nest) {
    return !nest->base && nest->combine == COMBINE_SUM && nest->body->op == OP_MULTIPLY;
}
static inline Index nest_variable(const Nest *nest, int axis) {
    return index_variable(axis, nest->box.at[axis]);
}
static inline Axes nest_reduced_axes(const Nest *nest) {
    return first_axes(nest->box.rank) & ~first_axes(nest->kept);
}
// What a map or a reduction stores.
static inline Expr nest_result(const Nest *nest) {
    return nest_is_reduction(nest) ? nest->finish : nest->body;
}

// Whether it defines all of its output, with one kept axis for each of the output's.
bool nest_is_whole(const Nest *nest);

// The primitive of a combination other than COMBINE_ASSIGN, and the value that it leaves unchanged.
Op combine_op(Combine combine);
Expr combine_identity(Pool *pool, Combine combine, DType dtype);

// Applies expr_rewrite to every expression in the nest.
void nest_rewrite(Nest *nest, Rule *rule, void *data);
// Gives the nest new axes. `values` has each old variable in terms of the new ones.
void nest_reindex(Nest *nest, Shape box, int kept, const Tuple *values);
// The distinct nodes of all its expressions, each after its operands; and just the loads.
ExprList nest_nodes(const Nest *nest);
ExprList nest_loads(const Nest *nest);

#endif
