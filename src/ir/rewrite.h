// Walking and rewriting expressions. Each shared node is visited once.
#ifndef GRAPHCC_IR_REWRITE_H
#define GRAPHCC_IR_REWRITE_H

#include "ir/tuple.h"

// Gives the replacement for `e`, whose operands are already rewritten; `e` itself to keep it.
typedef Expr Rule(Expr e, void *data);

// Rebuilds `e` from the leaves up. The extents inside loop variables are left alone.
Expr expr_rewrite(Expr e, Rule *rule, void *data);
// Replaces the variable of axis k with values->at[k], for all axes at once.
Expr expr_substitute(Expr e, const Tuple *values);
// Replaces every occurrence of `old`.
Expr expr_replace(Expr e, Expr old, Expr replacement);

// The distinct nodes under the roots, each after its operands. NULL roots are skipped.
ExprList expr_nodes(Pool *pool, const Expr *roots, int count);
static inline ExprList expr_parts(Expr root) { return expr_nodes(root->pool, &root, 1); }
// The distinct nodes of one kind in `e`, or under the roots.
ExprList expr_find(Expr e, Op op);
ExprList expr_find_under(Pool *pool, const Expr *roots, int count, Op op);

#endif
