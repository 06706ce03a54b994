// Matches by substitution: in the last product's variables, equal terms are the same expression.
#include "analysis/attention.h"

#include <math.h>

#include "ir/axes.h"

enum { MAX_MAPS = 6 }; // between the two products

typedef struct {
    const Node *last;
    const Uses *uses;
    Axes axes; // of the weights
    NodeList nodes;
} Matcher;

// The one nest that writes what a load reads, and that nest's kept variables there.
static Node *find_source(const Matcher *matcher, Expr load, Tuple *place) {
    const Uses *use = load->op == OP_LOAD ? &matcher->uses[load->tensor->id] : NULL;
    if (!use || use->is_pinned || use->writers.count != 1 || load->tensor->is_static ||
        !load_is_in_bounds(load))
        return NULL;
    Node *node = use->writers.items[0];
    Axes found = 0;
    *place = (Tuple){.rank = node->nest.kept};
    for (int k = 0; k < load->count; k++) {
        Index at = node->nest.store.at[k];
        if (at->op != OP_VARIABLE && !(index_is(at, 0) && index_is(load->tensor->shape.at[k], 1)))
            return NULL;
        if (at->op == OP_VARIABLE)
            place->at[at->value.integer] = load->operands[k];
        found |= at->axes;
    }
    return found == (moving_axes(&node->nest) & first_axes(node->nest.kept)) ? node : NULL;
}

// Whether the load has a cell of its own for each weight, and comes from a product through maps.
static bool comes_from_product(const Matcher *matcher, Expr load, int maps) {
    Tuple place;
    const Node *node = load->axes == matcher->axes ? find_source(matcher, load, &place) : NULL;
    if (!node || count_points(&matcher->last->nest, load->axes) !=
                     (double)shape_max_count(load->tensor->shape))
        return false;
    if (!nest_is_map(&node->nest) || maps == 0)
        return nest_is_sum_of_products(&node->nest);
    FOR_EACH_OF (inner, expr_find(expr_substitute(node->nest.body, &place), OP_LOAD))
        if (comes_from_product(matcher, inner, maps - 1))
            return true;
    return false;
}

static Node *take_source(Matcher *matcher, Expr load, Tuple *place) {
    Node *node = find_source(matcher, load, place);
    if (node && !LIST_HAS(matcher->nodes, node))
        PUSH(load->pool->context, matcher->nodes, node);
    return node;
}

// Substitutes those maps.
static Expr expand(Matcher *matcher, Expr e) {
    FOR_EACH_OF (load, expr_find(e, OP_LOAD)) {
        Tuple place;
        if (!comes_from_product(matcher, load, MAX_MAPS) ||
            !nest_is_map(&find_source(matcher, load, &place)->nest))
            continue;
        Expr body = take_source(matcher, load, &place)->nest.body;
        return expand(matcher, expr_replace(e, load, expr_substitute(body, &place)));
    }
    return e;
}

// The nest behind a load, if that combines `term` over all the keys and nothing else.
static const Nest *match_row(Matcher *matcher, Expr load, Combine combine, Expr term) {
    const Nest *last = &matcher->last->nest;
    Tuple place;
    const Node *node = take_source(matcher, load, &place);
    const Nest *nest = node ? &node->nest : NULL;
    if (!nest || nest->combine != combine || nest->box.rank != nest->kept + 1 ||
        nest->box.at[nest->kept] != last->box.at[last->kept] || !expr_equals(nest->guard, 1) ||
        (load->axes & axis_bit(last->kept)) ||
        nest->initial != combine_identity(nest->pool, combine, DTYPE_FLOAT32))
        return NULL;
    tuple_push(&place, nest_variable(last, last->kept));
    return expand(matcher, expr_substitute(nest->body, &place)) == term ? nest : NULL;
}

static bool is_rounding(Expr e) {
    return e->op == OP_CAST &&
           (e->dtype == DTYPE_FLOAT32 || e->dtype == DTYPE_FLOAT16 || e->dtype == DTYPE_BFLOAT16);
}

static Expr unrounded(Expr e) { return is_rounding(e) ? unrounded(e->operands[0]) : e; }

// exp(logit - the row's greatest) * (1 / the row's sum), as build_softmax has it.
static bool match_softmax(Matcher *matcher, Expr share, Attention *attention) {
    share = unrounded(share);
    if (share->op == OP_SELECT && expr_equals(share->operands[2], 0)) {
        Expr test = share->operands[0];
        share = unrounded(share->operands[1]);
        attention->zeroes_nan = true;
        if (test->op != OP_EQUAL || test->operands[0] != test->operands[1] ||
            unrounded(test->operands[0]) != share)
            return false;
    }
    if (share->op != OP_MULTIPLY || share->dtype != DTYPE_FLOAT32 ||
        share->operands[0]->op != OP_EXP || share->operands[0]->operands[0]->op != OP_SUBTRACT)
        return false;
    Expr power = share->operands[0], total = expr_accumulator(share->pool, DTYPE_FLOAT32);
    attention->logit = power->operands[0]->operands[0];
    const Nest *top =
        match_row(matcher, power->operands[0]->operands[1], COMBINE_MAX, attention->logit);
    const Nest *sum = match_row(matcher, share->operands[1], COMBINE_SUM, power);
    return top && sum && top->finish == total &&
           sum->finish == expr_divide(expr_like(total, 1), total);
}

static bool is_plain_product(const Nest *nest) {
    return nest_is_sum_of_products(nest) && nest->body->dtype == DTYPE_FLOAT32 &&
           expr_equals(nest->guard, 1) && expr_equals(nest->initial, 0) &&
           shape_max_count(nest->box) > 0;
}

static bool match_scores(Matcher *matcher, Attention *attention) {
    FOR_EACH_OF (load, expr_find(attention->logit, OP_LOAD)) {
        if (!comes_from_product(matcher, load, 0))
            continue;
        Tuple place;
        const Nest *scores = &take_source(matcher, load, &place)->nest;
        if (!is_plain_product(scores) || attention->nest.box.rank + scores->box.rank > MAX_AXES)
            return false;
        for (int axis = scores->kept; axis < scores->box.rank; axis++)
            tuple_push(&place, nest_add_axis(&attention->nest, scores->box.at[axis]));
        attention->nest.body = expr_substitute(scores->body, &place);
        attention->logit =
            expr_replace(attention->logit, load, expr_substitute(scores->finish, &place));
        return true;
    }
    return false;
}

static bool is_closed(const Matcher *matcher, const Attention *attention) {
    const Expr outside[] = {attention->logit, attention->value, matcher->last->nest.finish};
    FOR_EACH (node, matcher->nodes) {
        FOR_EACH (reader, matcher->uses[node->nest.output->id].readers)
            if (reader != matcher->last && !LIST_HAS(matcher->nodes, reader))
                return false;
        FOR_EACH_OF (load, expr_find_under(node->nest.pool, outside, COUNT_OF(outside), OP_LOAD))
            if (load->tensor == node->nest.output)
                return false;
    }
    return true;
}

bool match_attention(const Node *last, const Uses *uses, Attention *attention) {
    const Nest *nest = &last->nest;
    if (last->kind != NODE_NEST || nest->box.rank != nest->kept + 1 || !is_plain_product(nest))
        return false;
    for (int side = 0; side < 2; side++) {
        Expr weight = nest->body->operands[side];
        Matcher matcher = {last, uses, weight->axes, {0}};
        *attention = (Attention){*nest, weight->axes & first_axes(nest->kept),
                                 .value = nest->body->operands[!side]};
        if ((weight->axes & attention->value->axes & axis_bit(nest->kept)) &&
            match_softmax(&matcher, expand(&matcher, weight), attention) &&
            match_scores(&matcher, attention) && is_closed(&matcher, attention)) {
            attention->nodes = matcher.nodes;
            return true;
        }
    }
    return false;
}

Expr visible_keys(Expr logit) {
    Expr visible = expr_bool(logit->pool, true);
    if (expr_is_static(logit))
        return expr_not(expr_equal(logit, expr_like(logit, -INFINITY)));
    if (is_rounding(logit))
        return visible_keys(logit->operands[0]);
    if (logit->op == OP_ADD)
        return expr_and(visible_keys(logit->operands[0]), visible_keys(logit->operands[1]));
    for (int side = 1; logit->op == OP_SELECT && side <= 2; side++) {
        if (!expr_equals(logit->operands[3 - side], -INFINITY))
            continue;
        Expr condition = side == 1 ? logit->operands[0] : expr_not(logit->operands[0]);
        FOR_EACH_OF (test, expr_conjuncts(condition))
            visible = expr_is_static(test) ? expr_and(visible, test) : visible;
        return expr_and(visible, visible_keys(logit->operands[side]));
    }
    return visible;
}
