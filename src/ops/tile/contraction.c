// Lowers a Tile contraction to nests.
#include "ir/print.h"
#include "ops/shared/elementwise.h"
#include "ops/tile/lowering.h"
#include "shape/axes.h"
#include "shape/broadcast.h"

enum {
    MAX_READS = 3,
    MAX_WASTE = 4, // how many times more points than a scatter a reduction may visit
};

#define MAX_POINTS (INT64_C(1) << 56)

typedef struct {
    Lowering *lowering;
    Graph *graph;
    const TileContraction *syntax;
    Shape shape;
    DType dtype;
    Tensor *reads[MAX_READS];
    Validity validity;
} Contraction;

static void find_operands(Contraction *contraction) {
    Lowering *lowering = contraction->lowering;
    const TileContraction *syntax = contraction->syntax;
    require_rank_limit(lowering->context, syntax->sizes.count);
    FOR_EACH (size, syntax->sizes)
        tuple_push(&contraction->shape, tile_size(lowering, tile_evaluate(lowering, &size)));
    FOR_EACH (read, syntax->reads) {
        Tensor *tensor = tile_tensor(lowering, tile_lookup(lowering, read.tensor));
        if (read.indices.count != tensor->shape.rank)
            TILE_FAIL(lowering->source, read.tensor.at,
                      "%s is %s, so the number of its indices must be %d, not %d", read.tensor.text,
                      shape_text(lowering->context, tensor->shape), tensor->shape.rank,
                      read.indices.count);
        contraction->reads[read_at] = tensor;
        contraction->dtype = dtype_common(contraction->dtype, tensor->dtype);
    }
    if (syntax->joiner == '=' && syntax->reads.count == 2)
        contraction->dtype = DTYPE_BOOL;
}

// NULL if the statement has no default.
static Tensor *find_fallback(const Contraction *contraction) {
    const Lowering *lowering = contraction->lowering;
    Token name = contraction->syntax->fallback;
    if (name.kind == TOKEN_END)
        return NULL;
    Tensor *fallback = tile_tensor(lowering, tile_lookup(lowering, name));
    if (fallback->dtype != contraction->dtype ||
        !shapes_match(lowering->graph, fallback->shape, contraction->shape))
        TILE_FAIL(lowering->source, name.at, "the default is %s, but the result is %s%s",
                  type_text(fallback), dtype_name(contraction->dtype),
                  shape_text(lowering->context, contraction->shape));
    return fallback;
}

static Expr term_at(const Contraction *contraction, const IndexSpace *space) {
    const TileContraction *syntax = contraction->syntax;
    const Index *value = space->values + contraction->shape.rank;
    Expr x[MAX_READS] = {0};
    for (int i = 0; i < syntax->reads.count; i++) {
        Tuple position = {0};
        while (position.rank < contraction->reads[i]->shape.rank)
            tuple_push(&position, *value++);
        x[i] = expr_load(contraction->reads[i], position);
    }
    if (syntax->reads.count == 3)
        return expr_select(expr_equal(x[0], x[1]), expr_cast(x[2], contraction->dtype),
                           expr_number(contraction->graph->pool, contraction->dtype, 0));
    switch (syntax->joiner) {
    case '*': return expr_multiply(x[0], x[1]);
    case '+': return expr_add(x[0], x[1]);
    case '=': return expr_equal(x[0], x[1]);
    default: return x[0];
    }
}

// The only term of a cell is also its sum.
static Combine combination(const Contraction *contraction) {
    switch (*contraction->syntax->aggregation.text) {
    case '*': return COMBINE_PRODUCT;
    case '>': return COMBINE_MAX;
    case '<': return COMBINE_MIN;
    default: return COMBINE_SUM;
    }
}

// A sum whose reduction would divide indices or visit mostly empty cells is better stated as a
// scatter, which passes/gather.c splits into phases. NULL if it is not.
static Tensor *sum_as_scatter(const Contraction *contraction, const Nest *reduction) {
    IndexSpace space = space_solve(&contraction->validity, 0);
    Nest *nest = &space.nest;
    bool divides = (reduction->body->has | reduction->guard->has) & HAS_DIVISION;
    int64_t points = shape_max_count(nest->box);
    int64_t usual_points = shape_max_count(reduction->box);
    if (divides ? points / MAX_WASTE > usual_points : points >= usual_points / MAX_WASTE)
        return NULL;
    if (points == 0 || expr_equals(nest->guard, 0))
        return NULL;
    nest->combine = COMBINE_SUM;
    nest->body = expr_cast(term_at(contraction, &space), reduction->body->dtype);
    for (int axis = 0; axis < contraction->shape.rank; axis++)
        tuple_push(&nest->store, space.values[axis]);
    nest->base = build_filled(contraction->graph, contraction->shape, nest->body->dtype, 0);
    return build_cast(contraction->graph, graph_add(contraction->graph, nest, nest->body->dtype),
                      contraction->dtype);
}

// Whether an index of the target is more than a variable or a number.
static bool computes_target(const TileContraction *syntax) {
    bool computes = false;
    FOR_EACH (index, syntax->target.indices)
        computes |= index.steps.count > 1;
    return computes;
}

// A cell with no term holds the identity.
static Tensor *aggregate(const Contraction *contraction, const IndexSpace *space) {
    Nest nest = space->nest;
    nest_reduce(&nest, combination(contraction), term_at(contraction, space));
    nest.ties = TIES_EACH_TAKES_ALL;
    bool may_scatter = nest.combine == COMBINE_SUM &&
                       (computes_target(contraction->syntax) || (nest.guard->has & HAS_DIVISION));
    Tensor *sum = may_scatter ? sum_as_scatter(contraction, &nest) : NULL;
    return sum ? sum : graph_add(contraction->graph, &nest, contraction->dtype);
}

static Tensor *build_cells(const Contraction *contraction, const IndexSpace *space,
                           Tensor *fallback) {
    Graph *graph = contraction->graph;
    const Nest *nest = &space->nest;
    Shape shape = contraction->shape;
    Expr unwritten = fallback ? expr_load(fallback, nest->store)
                              : expr_number(graph->pool, contraction->dtype, 0);
    if (shape_max_count(nest->box) == 0 || expr_equals(nest->guard, 0))
        return graph_map(graph, shape, unwritten);
    if (nest->box.rank == nest->kept) {
        Expr term = expr_cast(term_at(contraction, space), contraction->dtype);
        return graph_map(graph, shape, expr_select(nest->guard, term, unwritten));
    }
    Tensor *result = aggregate(contraction, space);
    if (combination(contraction) == COMBINE_SUM && !fallback)
        return result;
    Expr written = tile_has_term(graph, nest);
    if (expr_equals(written, 1))
        return result;
    return graph_map(graph, shape, expr_select(written, element_of(result), unwritten));
}

Tensor *tile_contract(Lowering *lowering, const TileContraction *syntax) {
    Contraction contraction = {.lowering = lowering, .graph = lowering->graph, .syntax = syntax};
    find_operands(&contraction);
    Tensor *fallback = find_fallback(&contraction);
    contraction.validity = tile_validity(lowering, syntax, contraction.shape, contraction.reads);
    lowering->source->focus = syntax->target.tensor.at;
    IndexSpace space = space_solve(&contraction.validity, contraction.shape.rank);
    if (shape_max_count(space.nest.box) > MAX_POINTS)
        fail(lowering->context, "this contraction would take more than 2^56 steps");
    if (*syntax->aggregation.text == '=' &&
        !tile_require_single_terms(lowering->graph, &space.nest))
        TILE_FAIL(lowering->source, syntax->aggregation.at,
                  "= assigns a cell of %s %s more than once; constrain the indices, or aggregate "
                  "with +, *, > or <",
                  syntax->target.tensor.text, shape_text(lowering->context, contraction.shape));
    return build_cells(&contraction, &space, fallback);
}
