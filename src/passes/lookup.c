// A product of one-hot rows and a constant table is a lookup of the table's rows. Some frameworks
// write their embeddings that way.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "ir/fold.h"
#include "passes/passes.h"

// The test `key == first + k`, where k is the variable that the product sums over.
typedef struct {
    Expr key; // an int64 that does not depend on k
    int64_t first;
} Match;

// What a load gives, if a map defines its tensor.
static Expr definition_of(Expr load, const Uses *uses) {
    if (load->op != OP_LOAD || !load_is_in_bounds(load) ||
        uses[load->tensor->id].writers.count != 1)
        return load;
    const Node *writer = uses[load->tensor->id].writers.items[0];
    if (writer->kind != NODE_NEST || !nest_is_map(&writer->nest) || !nest_is_whole(&writer->nest))
        return load;
    return load_through(load, &writer->nest);
}

// The condition under which `e` is 1, if it is otherwise 0; or NULL.
static Expr hot_condition(Expr e) {
    if (e->op == OP_CAST && e->operands[0]->dtype == DTYPE_BOOL)
        return e->operands[0];
    bool is_flag =
        e->op == OP_SELECT && expr_equals(e->operands[1], 1) && expr_equals(e->operands[2], 0);
    return is_flag ? e->operands[0] : NULL;
}

static Expr with_row(const Nest *nest, Expr e, Index row) {
    Tuple values = tuple_with(shape_variables(nest->box), nest->kept, row);
    return expr_substitute(e, &values);
}

// Whether `ramp` counts up by one with k.
static bool counts_up(const Nest *nest, Expr ramp, int64_t *first) {
    if (ramp->axes != axis_bit(nest->kept) || !dtype_is_integer(ramp->dtype))
        return false;
    FOR_EACH_OF (load, expr_find(ramp, OP_LOAD))
        if (!fold_data(load->tensor))
            return false;
    for (int64_t k = 0; k < nest->box.at[nest->kept]->high; k++) {
        Expr value = expr_cast(with_row(nest, ramp, index_constant(nest->pool, k)), DTYPE_INT64);
        if (!expr_is_constant(value))
            return false;
        if (k == 0)
            *first = value->value.integer;
        if (*first < INT32_MIN || *first > INT32_MAX || value->value.integer != *first + k)
            return false;
    }
    return true;
}

static bool find_match(const Nest *nest, Expr test, Match *match) {
    for (int side = 0; side < 2 && test->op == OP_EQUAL; side++) {
        Expr key = test->operands[side];
        if (!(key->axes & axis_bit(nest->kept)) &&
            counts_up(nest, test->operands[!side], &match->first)) {
            match->key = expr_cast(key, DTYPE_INT64);
            return true;
        }
    }
    return false;
}

// Zero times an infinity would spoil every row of the product, but just one of the lookup.
static bool is_finite_table(Expr load) {
    const char *data =
        load->op == OP_LOAD && load->dtype == DTYPE_FLOAT32 && load_is_in_bounds(load)
            ? fold_data(load->tensor)
            : NULL;
    for (int64_t k = 0; data && k < shape_max_count(load->tensor->shape); k++) {
        float value;
        memcpy(&value, data + k * (int64_t)sizeof value, sizeof value);
        if (!isfinite(value))
            return false;
    }
    return data != NULL;
}

// The row that `match` picks, or `otherwise` if it picks none.
static Expr look_up(const Nest *nest, Expr table, Match match, Expr otherwise) {
    Size first = index_constant(nest->pool, match.first), rows = nest->box.at[nest->kept];
    Expr is_hit =
        expr_and(expr_less_equal(first, match.key), expr_less(match.key, index_add(first, rows)));
    Index row = index_clamp(expr_subtract(match.key, first), index_offset(rows, -1));
    return expr_select(is_hit, with_row(nest, table, row), otherwise);
}

// The sum as a lookup, or NULL. A second test is how negative keys count from the end.
static Expr sum_as_lookup(const Nest *nest, Expr condition, Expr table) {
    bool has_two = condition->op == OP_OR;
    Match match = {0}, other = {0};
    if (!find_match(nest, has_two ? condition->operands[0] : condition, &match))
        return NULL;
    if (has_two && (!find_match(nest, condition->operands[1], &other) || other.key != match.key ||
                    llabs(other.first - match.first) < nest->box.at[nest->kept]->high))
        return NULL;
    if (!is_finite_table(table))
        return NULL;
    Expr zero = expr_like(table, 0);
    return look_up(nest, table, match, has_two ? look_up(nest, table, other, zero) : zero);
}

static bool is_plain_product(const Node *node) {
    const Nest *nest = &node->nest;
    return node->kind == NODE_NEST && nest_is_sum_of_products(nest) && !nest->output->is_static &&
           expr_equals(nest->guard, 1) && expr_equals(nest->initial, 0) &&
           nest->box.rank == nest->kept + 1 && nest->box.at[nest->kept]->low > 1 &&
           expr_is_constant(nest->box.at[nest->kept]);
}

static void replace_product(Nest *nest, const Uses *uses) {
    for (int side = 0; side < 2; side++) {
        Expr condition = hot_condition(definition_of(nest->body->operands[side], uses));
        Expr sum = condition ? sum_as_lookup(nest, condition, nest->body->operands[!side]) : NULL;
        if (!sum)
            continue;
        Nest map = nest_over(nest->pool, tuple_remove(nest->box, nest->kept));
        map.output = nest->output;
        map.store = nest->store;
        map.body = expr_replace(nest->finish, expr_accumulator(nest->pool, sum->dtype), sum);
        *nest = map;
        return;
    }
}

void lookup_pass(Graph *graph) {
    const Uses *uses = find_uses(graph);
    FOR_EACH (node, graph->nodes)
        if (is_plain_product(node))
            replace_product(&node->nest, uses);
    prune_pass(graph);
}
