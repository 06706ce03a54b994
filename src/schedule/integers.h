// Integer arithmetic as vectors of int32, which both the vector and the strip renderer have.
#ifndef GRAPHCC_SCHEDULE_INTEGERS_H
#define GRAPHCC_SCHEDULE_INTEGERS_H

#include "ir/graph.h"

// X(OP, its name after gk_ints_)
// clang-format off
#define INTEGER_PRIMITIVES(X) \
    X(ADD, add) X(SUBTRACT, subtract) X(MULTIPLY, multiply) X(MAX, max) X(MIN, min) X(AND, and) \
    X(OR, or) X(XOR, xor) X(SHIFT_LEFT, shift_left) X(SHIFT_RIGHT, shift_right) \
    X(HIGH_MULTIPLY, high_multiply) X(UPPER_MULTIPLY, upper_multiply) \
    X(ROUNDING_SHIFT, rounding_shift) X(LESS, less) X(LESS_EQUAL, less_equal) X(EQUAL, equal)
// clang-format on

// Whether what a flat nest stores, and its terms if it is to reduce, are worth computing so along a
// kept axis. If they are, it rewrites their arithmetic in int32.
bool compute_in_integers(Nest *nest, int axis, bool reduces);

// An int32 with the same low bytes as a value that is to be stored.
Expr integer_to_store(Expr value);

// The forms of int32 that vectors have. Each gives NULL if `e` has another.
Expr integer_operation(Expr e);      // one of those primitives, on int32
Expr integer_load(Expr e, int axis); // a load that has a stride along the axis
Expr integer_total(Expr e);          // the accumulator, which may be a whole float
// What vectors can compute of an expression that has none of those forms.
ExprList integer_parts(Expr e, int axis);

#endif
