// A walk takes a fresh number and stamps it on the nodes that it has done. A rule may start
// another walk; at worst the outer one then does a node again.
#include "ir/rewrite.h"

#include "ir/function.h"
#include "ir/graph.h"

typedef struct {
    uint64_t number;
    Rule *rule;
    void *data;
    bool needs_axes; // the rule changes nothing but loop variables
} Walk;

static int operand_count(Expr e) { return e->op == OP_VARIABLE ? 0 : e->count; }

static Expr stamp(Expr e, uint64_t walk, Expr image) {
    ExprNode *node = (ExprNode *)e;
    node->walk = walk;
    return node->image = image;
}

static Expr visit(const Walk *walk, Expr e);

static Index rebuild_polynomial(const Walk *walk, Index e) {
    bool changed = false;
    for (int k = 0; k < e->count; k++)
        changed |= visit(walk, e->operands[k]) != e->operands[k];
    if (!changed)
        return e;
    Index result = index_constant(e->pool, e->op == OP_SUM ? e->value.integer : 1);
    for (int k = 0; k < e->count; k++) {
        Index operand = visit(walk, e->operands[k]);
        result = e->op == OP_SUM ? index_add(result, index_scale(operand, e->factors[k]))
                                 : index_multiply(result, operand);
    }
    return result;
}

static Expr rebuild_load(const Walk *walk, Expr e) {
    Tuple position = {.rank = e->count};
    bool changed = false;
    for (int k = 0; k < e->count; k++) {
        position.at[k] = visit(walk, e->operands[k]);
        changed |= position.at[k] != e->operands[k];
    }
    return changed ? expr_load(e->tensor, position) : e;
}

static Expr rebuild(const Walk *walk, Expr e) {
    if (e->op == OP_SUM || e->op == OP_PRODUCT)
        return rebuild_polynomial(walk, e);
    if (e->op == OP_LOAD)
        return rebuild_load(walk, e);
    Expr operands[MAX_ARITY] = {0};
    bool changed = false;
    for (int k = 0; k < operand_count(e); k++) {
        operands[k] = visit(walk, e->operands[k]);
        changed |= operands[k] != e->operands[k];
        if (e->op == OP_SELECT && k == 0 && expr_is_constant(operands[0]))
            return visit(walk, e->operands[operands[0]->value.integer ? 1 : 2]);
    }
    if (!changed)
        return e;
    Expr a = operands[0], b = operands[1];
    switch (e->op) {
    case OP_CAST: return expr_cast(a, e->dtype);
    case OP_SELECT: return expr_select(a, b, operands[2]);
    case OP_CALL: return expr_call(called_function(e), operands);
    case OP_OVERRIDE: return expr_override(a, b);
    case OP_NONNEGATIVE: return index_nonnegative(a);
    case OP_QUOTIENT: return index_divide(a, b);
    case OP_MODULO: return index_modulo(a, b);
    case OP_LEAST: return index_min(a, b);
    case OP_MOST: return index_max(a, b);
    case OP_CLAMP: return index_clamp(a, b);
    default: return e->count == 1 ? expr_unary(e->op, a) : expr_binary(e->op, a, b);
    }
}

static Expr visit(const Walk *walk, Expr e) {
    if (walk->needs_axes && !e->axes)
        return e;
    if (e->walk == walk->number)
        return e->image;
    // A node that simplified to something of another kind holds only rewritten parts already.
    Expr rebuilt = rebuild(walk, e);
    bool is_same_node = rebuilt->op == e->op && e->op != OP_SELECT;
    return stamp(e, walk->number,
                 is_same_node || rebuilt == e ? walk->rule(rebuilt, walk->data) : rebuilt);
}

Expr expr_rewrite(Expr e, Rule *rule, void *data) {
    Walk walk = {++e->pool->walks, rule, data, false};
    return visit(&walk, e);
}

static Expr substitute_variable(Expr e, void *data) {
    const Tuple *values = data;
    if (e->op != OP_VARIABLE)
        return e;
    ENSURE(e->pool->context, e->value.integer < values->rank && values->at[e->value.integer]);
    return values->at[e->value.integer];
}

Expr expr_substitute(Expr e, const Tuple *values) {
    Walk walk = {++e->pool->walks, substitute_variable, (void *)values, true};
    return visit(&walk, e);
}

static Expr replace_node(Expr e, void *data) {
    const Expr *pair = data;
    return e == pair[0] ? pair[1] : e;
}

Expr expr_replace(Expr e, Expr old, Expr replacement) {
    return expr_rewrite(e, replace_node, (Expr[]){old, replacement});
}

typedef struct {
    uint64_t number;
    unsigned needs; // the HAS_ flags of whatever holds a wanted node
    bool takes_all;
    Op op; // otherwise
    ExprList found;
} Search;

static void collect(Expr e, Search *search) {
    if (e->walk == search->number || (e->has & search->needs) != search->needs)
        return;
    stamp(e, search->number, NULL);
    for (int k = 0; k < operand_count(e); k++)
        collect(e->operands[k], search);
    if (search->takes_all || e->op == search->op)
        PUSH(e->pool->context, search->found, e);
}

// The nodes gather in a list that the pool keeps, so that the result takes just its own room.
static ExprList run_search(Pool *pool, const Expr *roots, int count, Search search) {
    search.number = ++pool->walks;
    search.found = pool->spare;
    for (int k = 0; k < count; k++)
        if (roots[k])
            collect(roots[k], &search);
    ExprList found = search.found;
    pool->spare = (ExprList){found.items, 0, found.capacity};
    if (!found.count)
        return (ExprList){0};
    return (ExprList){duplicate(pool->context, found.items, (size_t)found.count, sizeof(Expr)),
                      found.count, found.count};
}

ExprList expr_nodes(Pool *pool, const Expr *roots, int count) {
    return run_search(pool, roots, count, (Search){.takes_all = true});
}

ExprList expr_find_under(Pool *pool, const Expr *roots, int count, Op op) {
    return run_search(pool, roots, count, (Search){.needs = op_flags(op), .op = op});
}

ExprList expr_find(Expr e, Op op) { return expr_find_under(e->pool, &e, 1, op); }
