// The routine for runtime/products/blocks.h. Its nest reads panels of floats, which never fold: the
// kernel reads the blocks in their place.
#include "routines/block_matmul.h"

#include "base/integer.h"
#include "routines/operands.h"
#include "schedule/kernel.h"
#include "target/blocks.h"

static Expr unpack(Expr e, void *data) {
    (void)data;
    return e->op == OP_LOAD && e->tensor->blocks
               ? block_weight(e->tensor->blocks, e->operands[0], e->operands[1])
               : e;
}

// Leaves the rows, one axis of columns in the order of the blocks, and the terms.
static void arrange(Nest *nest, Expr weights) {
    Axes kept = moving_axes(nest) & first_axes(nest->kept);
    AxisList order = axis_list(kept & ~weights->axes), columns = axis_list(kept & weights->axes);
    axis_list_sort(&order, store_offset(nest));
    axis_list_sort(&columns, weights->operands[0]);
    axis_list_append(&order, columns);
    int kept_count = order.count;
    axis_list_append(&order, axis_list(moving_axes(nest) & nest_reduced_axes(nest)));
    reorder_axes(nest, order, kept_count);
    for (int k = 1; k < columns.count; k++)
        merge_axes(nest, nest->kept - 2);
}

static bool reads_rows(const Nest *nest, const Tuning *tuning) {
    Geometry geometry;
    return nest->body->operands[0]->op == OP_LOAD && describe_geometry(nest, tuning, &geometry) &&
           index_is(geometry.depth_stride, 1);
}

static void try_routine(Graph *graph, Node *node, Nest nest) {
    Expr weights = nest.body->operands[1];
    if (!(weights->operands[0]->axes & first_axes(nest.kept)) ||
        (weights->operands[0]->axes & nest.body->operands[0]->axes))
        return;
    arrange(&nest, weights);
    weights = nest.body->operands[1];
    Expr input = nest.body->operands[0];
    Index first = index_subtract(weights->operands[0], nest_variable(&nest, nest.kept - 1));
    const PackedBlocks *blocks = weights->tensor->blocks;
    if (nest.box.rank != nest.kept + 1 || weights->operands[1] != nest_variable(&nest, nest.kept) ||
        !expr_is_constant(first) || first->low % GK_PANEL || !expr_is_static(unpack(weights, NULL)))
        return;
    Tuning tuning = {&routine_block_matmul, .transformed = blocks->levels, .blocks = blocks,
                     .first_panel = first->low / GK_PANEL};
    weights = pack_panels(graph, &nest, unpack(weights, NULL));
    nest.body = expr_multiply(input, weights);
    if (!reads_rows(&nest, &tuning))
        nest.body = expr_multiply(
            hoist(graph, &nest, input, axis_list(moving_axes(&nest) & ~axis_bit(nest.kept - 1))),
            weights);
    if (nest.body->op != OP_MULTIPLY || !reads_rows(&nest, &tuning))
        return;
    node->nest = nest;
    node->tuning = duplicate(graph->context, &tuning, 1, sizeof tuning);
}

bool tune_blocks(Graph *graph, Node *node, bool is_tunable) {
    bool has_blocks = false;
    FOR_EACH_OF (input, node_inputs(graph->context, node))
        has_blocks |= node->kind == NODE_NEST && input->blocks;
    if (!has_blocks)
        return false;
    Nest nest = node->nest;
    nest_rewrite(&node->nest, unpack, NULL);
    if (is_tunable && nest_is_sum_of_products(&nest) && expr_equals(nest.guard, 1) &&
        nest.body->operands[1]->op == OP_LOAD && nest.body->operands[1]->tensor->blocks)
        try_routine(graph, node, nest);
    return true;
}

// The rows in the scratch should stay in the second-level cache.
static void lower(Kernel *kernel) {
    enum { MIN_TILES = 4 };
    Pool *pool = kernel->nest.pool;
    const PackedBlocks *blocks = kernel->tuning->blocks;
    Geometry *geometry = &kernel->geometry;
    int64_t tiles =
        second_cache(pool, 4) / (GK_ROWS * blocks->terms * (blocks->rounds_rows ? 1 : 4));
    geometry->block = index_constant(pool, round_up(larger(tiles, MIN_TILES), 2));
    geometry->bits = index_constant(pool, blocks->bits);
    geometry->span = index_constant(pool, blocks->span);
    geometry->rounds_rows = index_constant(pool, blocks->rounds_rows);
    geometry->panel_stride = blocks->scales->shape.at[1];
    Size zero = index_constant(pool, 0), panel = index_constant(pool, kernel->tuning->first_panel);
    Index offset = shape_flatten(pool, blocks->levels->shape, TUPLE(panel, zero, zero, zero));
    kernel->weights = expr_intern(pool, &(ExprNode){.op = OP_LOAD,
                                                    .dtype = DTYPE_UINT8,
                                                    .count = 1,
                                                    .operands = &offset,
                                                    .tensor = blocks->levels});
}

static bool has_floats(const Geometry *geometry) { return index_is(geometry->rounds_rows, 0); }
static bool has_levels(const Geometry *geometry) { return !has_floats(geometry); }

static const Method by_levels = {"blocks_by_levels", .scratch = gk_blocks_scratch,
                                 .is_of_use = has_levels};
static const Method by_floats = {"blocks_by_floats", .scratch = gk_blocks_scratch,
                                 .is_of_use = has_floats};

const Routine routine_block_matmul = {
    "block_matmul", FLOAT_PRODUCT,  .is_special = true,
    .pace = 3,      .lower = lower, .methods = {&by_levels, &by_floats},
};
