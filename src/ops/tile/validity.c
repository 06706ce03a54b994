// Turns a contraction's index polynomials into the affine ranges of its validity rule.
#include "base/integer.h"
#include "ops/tile/lowering.h"

enum { MAX_VARIABLES = 128, MAX_RANGES = 512 };

typedef struct {
    Lowering *lowering;
    Validity validity;
} Collector;

// A polynomial's value so far. Its range has no size yet.
typedef struct {
    Range range;
    bool has_variable; // as written: p - p still has one
} Form;

static void declare_variables(Collector *collector, const TileFormula *polynomial) {
    Validity *validity = &collector->validity;
    FOR_EACH (step, polynomial->steps) {
        if (step.token.kind != TOKEN_LOWER ||
            strings_find(validity->variables, step.token.text) >= 0)
            continue;
        if (validity->variables.count == MAX_VARIABLES)
            TILE_FAIL(collector->lowering->source, step.token.at,
                      "a contraction may have at most %d index variables", MAX_VARIABLES);
        PUSH(collector->lowering->context, validity->variables, step.token.text);
    }
}

static Form leaf_form(const Collector *collector, Token token) {
    const Lowering *lowering = collector->lowering;
    const Validity *validity = &collector->validity;
    int variable = token.kind == TOKEN_LOWER ? strings_find(validity->variables, token.text) : -1;
    Range range = {.factors = NEW(lowering->context, Size, validity->variables.count),
                   .offset = graph_size(lowering->graph, 0),
                   .divisor = 1};
    for (int i = 0; i < validity->variables.count; i++)
        range.factors[i] = graph_size(lowering->graph, i == variable);
    if (token.kind == TOKEN_UPPER)
        range.offset = tile_integer(lowering, tile_lookup(lowering, token), "a name in an index");
    else if (token.kind == TOKEN_INTEGER)
        range.offset = expr_as_index(tile_literal(lowering, token));
    return (Form){range, variable >= 0};
}

// The numerator's parts: each factor, and then the offset.
static Index *part(const Validity *validity, Range *range, int position) {
    return position < validity->variables.count ? &range->factors[position] : &range->offset;
}

static void reduce_fraction(const Validity *validity, Range *range) {
    int64_t common = range->divisor;
    for (int i = 0; i <= validity->variables.count; i++) {
        Index index = *part(validity, range, i);
        common = common_divisor(common, index_constant_term(index));
        for (int term = 0; term < index_term_count(index); term++)
            common = common_divisor(common, index_term(index, term).factor);
    }
    for (int i = 0; common > 1 && i <= validity->variables.count; i++)
        *part(validity, range, i) =
            index_divide(*part(validity, range, i), index_constant(validity->pool, common));
    range->divisor /= common;
}

// Multiplies it by above / below, where `below` is positive.
static void scale(const Validity *validity, Range *range, Index above, int64_t below) {
    for (int i = 0; i <= validity->variables.count; i++)
        *part(validity, range, i) = modest_product(*part(validity, range, i), above);
    range->divisor = modest_product(index_constant(validity->pool, range->divisor),
                                    index_constant(validity->pool, below))
                         ->value.integer;
}

static void add(const Validity *validity, Range *sum, Range *other, int sign) {
    int64_t divisor = sum->divisor;
    scale(validity, sum, index_constant(validity->pool, other->divisor), other->divisor);
    scale(validity, other, index_constant(validity->pool, sign * divisor), divisor);
    for (int i = 0; i <= validity->variables.count; i++)
        *part(validity, sum, i) =
            require_modest(index_add(*part(validity, sum, i), *part(validity, other, i)));
}

static void divide(const Validity *validity, Range *quotient, const Form *by) {
    Context *context = validity->pool->context;
    Index divisor = by->range.offset;
    if (by->has_variable)
        fail(context, "an index must be affine, so it cannot divide by an index variable");
    if (!expr_is_constant(divisor))
        fail(context, "an index cannot divide by a run-time size; fix the size with --dim");
    if (index_is(divisor, 0))
        fail(context, "division by zero in an index");
    int sign = divisor->low < 0 ? -1 : 1;
    scale(validity, quotient, index_constant(validity->pool, sign * by->range.divisor),
          sign * divisor->low);
}

static Form combine(const Validity *validity, int mark, Form a, Form b) {
    if (mark == '*' && a.has_variable && b.has_variable)
        fail(validity->pool->context,
             "an index must be affine, so it cannot multiply two index variables");
    if (mark == '*' && b.has_variable)
        return combine(validity, mark, b, a);
    if (mark == '*')
        scale(validity, &a.range, b.range.offset, b.range.divisor);
    else if (mark == '/')
        divide(validity, &a.range, &b);
    else
        add(validity, &a.range, &b.range, mark == '+' ? 1 : -1);
    reduce_fraction(validity, &a.range);
    a.has_variable |= b.has_variable;
    return a;
}

static Range evaluate_polynomial(const Collector *collector, const TileFormula *polynomial) {
    const Validity *validity = &collector->validity;
    Form *stack = NEW(collector->lowering->context, Form, polynomial->steps.count);
    int depth = 0;
    FOR_EACH (step, polynomial->steps) {
        collector->lowering->source->focus = step.token.at;
        depth -= step.arguments;
        Form *top = &stack[depth++];
        if (step.arguments == 0)
            *top = leaf_form(collector, step.token);
        else if (step.arguments == 1)
            scale(validity, &top->range, index_constant(validity->pool, -1), 1);
        else // 3k is a product whose token is the 3
            *top = combine(validity, step.token.kind == TOKEN_MARK ? *step.token.text : '*', top[0],
                           top[1]);
    }
    return stack[0].range;
}

Validity tile_validity(Lowering *lowering, const TileContraction *contraction, Shape shape,
                       Tensor *const *reads) {
    Context *context = lowering->context;
    TileFormulaList polynomials = {0};
    ExprList sizes = {0};
    for (int i = -1; i < contraction->reads.count; i++) {
        FOR_EACH (index, (i < 0 ? &contraction->target : &contraction->reads.items[i])->indices) {
            PUSH(context, polynomials, index);
            PUSH(context, sizes, (i < 0 ? shape : reads[i]->shape).at[index_at]);
        }
    }
    FOR_EACH (constraint, contraction->constraints) {
        Index bound = tile_integer(lowering, tile_evaluate(lowering, &constraint.bound), "a bound");
        if (polynomials.count == MAX_RANGES)
            fail(context, "a contraction may have at most %d indices and constraints", MAX_RANGES);
        PUSH(context, polynomials, constraint.index);
        PUSH(context, sizes, index_max(bound, graph_size(lowering->graph, 0)));
    }

    Collector collector = {lowering, {.pool = lowering->graph->pool}};
    FOR_EACH (polynomial, polynomials)
        declare_variables(&collector, &polynomial);
    FOR_EACH (polynomial, polynomials) {
        Range range = evaluate_polynomial(&collector, &polynomial);
        range.size = sizes.items[polynomial_at];
        PUSH(context, collector.validity.ranges, range);
    }
    return collector.validity;
}
