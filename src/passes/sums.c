// A float32 total drifts as it takes like terms, since it rounds them all the same way, and at last
// absorbs them. So a long sum becomes the sum of the sums of blocks. How long is too long depends
// on the layout: the lanes of a vector share the terms of a row, but each takes a whole column.
#include <math.h>

#include "base/integer.h"
#include "ir/axes.h"
#include "ir/tensor_set.h"
#include "passes/passes.h"
#include "routines/gpu/spread.h"

typedef struct {
    int64_t longest, block;
} Limit;

static const Limit column_limit = {1 << 9, 1 << 7}, row_limit = {1 << 14, 1 << 9};
// The terms of a softmax or a dot product are seldom alike, and groups and routines need them
// whole.
static const Limit loose_limit = {1 << 18, 1 << 9};

static bool has_exponential(Expr e) { return expr_find(e, OP_EXP).count > 0; }

// Whether both factors change from term to term.
static bool is_dot_product(const Nest *nest) {
    const Expr *sides = nest->body->operands;
    return nest_is_sum_of_products(nest) && sides[0] != sides[1] &&
           (sides[0]->axes & nest_reduced_axes(nest)) && (sides[1]->axes & nest_reduced_axes(nest));
}

static bool is_matrix_product(const Nest *nest) {
    const Expr *sides = nest->body->operands;
    return is_dot_product(nest) && (sides[0]->axes & ~sides[1]->axes) &&
           (sides[1]->axes & ~sides[0]->axes);
}

// `powers` has the tensors that are exponentials.
static Limit limit_of(const Nest *nest, const TensorSet *powers) {
    bool is_softmax = has_exponential(nest->body), is_row = false;
    FOR_EACH_OF (load, expr_find(nest->body, OP_LOAD)) {
        is_softmax |= tensor_set_has(powers, load->tensor);
        for (int axis = nest->kept; axis < nest->box.rank; axis++)
            is_row |= stride_size(load_offset(load), axis) == 1;
    }
    return is_softmax || is_dot_product(nest) ? loose_limit : is_row ? row_limit : column_limit;
}

// Appends the sums of blocks that span the last few axes, and makes the node add those up.
static void split_sum(Graph *graph, Node *node, int64_t room) {
    Nest *nest = &node->nest;
    Shape block = nest->box, blocks = nest->box;
    for (int axis = nest->box.rank - 1; axis >= nest->kept; axis--) {
        int64_t size = smaller(nest->box.at[axis]->high, room);
        room /= size;
        block.at[axis] = graph_size(graph, size);
        blocks.at[axis] = index_divide_up(nest->box.at[axis], block.at[axis]);
    }
    Nest sums = nest_over(graph->pool, blocks);
    Tuple position = sums.store;
    for (int axis = nest->kept; axis < nest->box.rank; axis++) {
        if (index_is(block.at[axis], 1))
            continue;
        position.at[axis] = index_add(index_multiply(position.at[axis], block.at[axis]),
                                      nest_add_axis(&sums, block.at[axis]));
        nest_require(&sums, index_less(position.at[axis], nest->box.at[axis]));
    }
    nest_require(&sums, expr_substitute(nest->guard, &position));
    nest_reduce(&sums, nest->combine, expr_substitute(nest->body, &position));
    sums.output = tensor_new(graph->pool, nest->body->dtype, blocks);
    PUSH(graph->context, graph->nodes, node_new(&sums, node->origins));
    nest->box = blocks;
    nest->body = expr_load(sums.output, sums.store);
    nest->guard = expr_bool(graph->pool, true);
}

static bool can_split(const Nest *nest) {
    return nest_is_reduction(nest) && nest->combine == COMBINE_SUM &&
           nest->body->dtype == DTYPE_FLOAT32 && !is_matrix_product(nest) &&
           2 * nest->box.rank - nest->kept <= MAX_AXES;
}

// On a GPU, the terms for one block, if a reduction must share them out to fill the device, or has
// so many that a block's threads would drift. Otherwise 0. Sharing costs a launch, which is worth
// about LONG_WORK points of one block, and more in a product.
static int64_t terms_for_a_block(const Node *node) {
    enum { LONG_WORK = 64 * 1024, PRODUCT_PACE = 16, FEWEST_TERMS = 256, MOST_TERMS = 1 << 17 };
    const Nest *nest = &node->nest;
    double terms = count_points(nest, nest_reduced_axes(nest)),
           units = target_of(nest->pool)->units;
    if (!nest_is_reduction(nest) || nest->output->is_static || terms < 4 * FEWEST_TERMS ||
        2 * nest->box.rank - nest->kept > MAX_AXES / 2 ||
        dtype_computed(nest->body->dtype) != nest->body->dtype || shape_max_count(nest->box) == 0 ||
        ((nest->body->has | nest->finish->has) & HAS_CALL))
        return 0;
    const Grid *grid = spread_node(node, (int)units);
    double blocks = (double)grid->blocks->high, work = count_points(nest, ~(Axes)0) / blocks;
    if (4 * blocks <= units && work > LONG_WORK * (grid->template ? PRODUCT_PACE : 1))
        terms = fmax(terms * blocks / units, FEWEST_TERMS);
    else if (terms <= MOST_TERMS)
        return 0;
    return round_up((int64_t)fmin(terms, MOST_TERMS / 4.0), FEWEST_TERMS);
}

static int64_t terms_for_a_sum(const Node *node, const TensorSet *powers) {
    const Nest *nest = &node->nest;
    if (is_for_gpu(nest->pool))
        return terms_for_a_block(node);
    if (!can_split(nest))
        return 0;
    Limit limit = limit_of(nest, powers);
    return count_points(nest, nest_reduced_axes(nest)) > (double)limit.longest ? limit.block : 0;
}

void sums_pass(Graph *graph) {
    TensorSet powers = {0};
    FOR_EACH_OF (node, take_nodes(graph)) {
        const Nest *nest = node->kind == NODE_NEST ? &node->nest : NULL;
        for (int64_t terms; nest && (terms = terms_for_a_sum(node, &powers));)
            split_sum(graph, node, terms);
        if (nest && has_exponential(nest_result(nest)))
            tensor_set_add(&powers, nest->output);
        PUSH(graph->context, graph->nodes, node);
    }
}
