// Matrix products and convolutions, on runtime/gpu/product.h.
#include <math.h>

#include "base/integer.h"
#include "routines/gpu/spread.h"

enum { MIN_SIDE = 8, MIN_TERMS = 4, SQUARE = 4 };

typedef struct {
    int rows, columns, own_rows, own_columns, terms;
} Tile;

static const Tile tiles[] = {
    {128, 128, 8, 8, 8}, {128, 64, 8, 4, 16}, {64, 128, 4, 8, 16}, {64, 64, 4, 4, 16},
    {128, 32, 4, 4, 16}, {32, 128, 4, 4, 16}, {256, 16, 4, 4, 16}, {16, 256, 4, 4, 16},
    {64, 32, 4, 4, 32},  {32, 64, 4, 4, 32},  {64, 16, 4, 4, 64},  {16, 64, 4, 4, 64},
    {32, 32, 4, 4, 64},  {32, 16, 4, 4, 128}, {16, 32, 4, 4, 128}, {16, 16, 4, 4, 128},
};

static int scratch_bytes(Tile tile, DType number) {
    return dtype_bytes(number) * (int)larger((int64_t)tile.terms * (tile.rows + tile.columns + 4),
                                             (int64_t)BLOCK_THREADS * SQUARE * SQUARE);
}

// In cycles, from the rates of recent GPUs. A multiprocessor issues 128 instructions in a cycle. A
// step takes at least as long as a fetch, unless other blocks there have work meanwhile.
static double estimate(Tile tile, double batches, double rows, double columns, double terms,
                       int units) {
    enum {
        LANES = 128,
        LATENCY = 500,
        FETCH_INSTRUCTIONS = 8,
        SHARED_COST = 3,
        FINISH_INSTRUCTIONS = 12
    };
    double cells = tile.rows * tile.columns, own = tile.own_rows * tile.own_columns;
    double blocks = ceil(batches * ceil(rows / tile.rows) * ceil(columns / tile.columns) / units);
    double step = tile.terms *
                  (cells * fmax(1.1, SHARED_COST * (tile.own_rows + tile.own_columns) / own) +
                   (tile.rows + tile.columns) * FETCH_INSTRUCTIONS) /
                  LANES;
    double steps = ceil(terms / tile.terms), together = own > SQUARE * SQUARE ? 2 : 3;
    double finish = (cells * FINISH_INSTRUCTIONS + BLOCK_THREADS * own * 2) / LANES;
    return fmax(blocks * (steps * step + finish),
                ceil(blocks / together) * ((steps + 1) * LATENCY + finish));
}

bool find_product_roles(const Nest *nest, Roles *roles) {
    if (!nest_is_sum_of_products(nest) || !expr_equals(nest->initial, 0) ||
        dtype_bytes(nest->body->dtype) < 4 || nest->box.rank >= MAX_AXES / 2)
        return false;
    Expr left = nest->body->operands[0], right = nest->body->operands[1];
    int fastest = last_axis(kept_order(nest, left->axes ^ right->axes));
    if (fastest >= 0 && (left->axes & axis_bit(fastest)))
        left = right, right = nest->body->operands[0];
    Axes rows = left->axes & ~right->axes, columns = right->axes & ~left->axes;
    *roles = (Roles){kept_order(nest, ~(rows | columns)),
                     kept_order(nest, rows),
                     kept_order(nest, columns),
                     term_order(nest),
                     left,
                     right};
    return count_along(nest, roles->rows)->high >= MIN_SIDE &&
           count_along(nest, roles->columns)->high >= MIN_SIDE &&
           count_along(nest, roles->terms)->high >= MIN_TERMS;
}

static void add_operand(Grid *grid, const Nest *nest, const Roles *roles, bool is_right) {
    Expr value = is_right ? roles->right : roles->left;
    AxisList lists[] = {roles->batches, is_right ? roles->columns : roles->rows, roles->terms};
    bool is_along = runs_along(nest, value, last_axis(roles->terms));
    int axis = last_axis(lists[1 + is_along]);
    bool is_run = has_runs(nest, axis, RUN) && runs_along(nest, value, axis);
    add_setting(grid, is_right ? "RIGHT_ALONG" : "LEFT_ALONG",
                index_constant(nest->pool, is_along));
    add_setting(grid, is_right ? "RIGHT_RUN" : "LEFT_RUN",
                index_constant(nest->pool, is_run ? RUN : 1));
    add_hook(grid, is_right ? "right" : "left", nest, value, false, lists, COUNT_OF(lists),
             is_run ? axis : -1);
}

static bool spread(const Node *node, int units, Grid *grid) {
    if (node->kind != NODE_NEST)
        return false;
    Nest nest = unguarded(&node->nest, false);
    Pool *pool = nest.pool;
    Roles roles;
    if (!find_product_roles(&nest, &roles))
        return false;
    Size batches = count_along(&nest, roles.batches), rows = count_along(&nest, roles.rows);
    Size columns = count_along(&nest, roles.columns), terms = count_along(&nest, roles.terms);
    DType dtype = nest.body->dtype; // integers wrap, which C allows only the unsigned ones
    grid->number = dtype_is_float(dtype)     ? dtype
                   : dtype_bytes(dtype) == 4 ? DTYPE_UINT32
                                             : DTYPE_UINT64;
    Tile best = tiles[0];
    double least = INFINITY;
    for (const Tile *tile = tiles; tile < tiles + COUNT_OF(tiles); tile++) {
        double cycles = estimate(*tile, (double)batches->high, (double)rows->high,
                                 (double)columns->high, (double)terms->high, units);
        bool fits =
            scratch_bytes(*tile, grid->number) <= SHARED_BYTES &&
            (dtype_bytes(dtype) == 4 || tile->own_rows * tile->own_columns == SQUARE * SQUARE);
        if (fits && cycles < least)
            best = *tile, least = cycles;
    }
    grid->template = "runtime/gpu/product.h";
    grid->scratch_bytes = scratch_bytes(best, grid->number);
    grid->flops = 2 * count_points(&nest, ~(Axes)0);
    grid->blocks = index_multiply(
        index_multiply(batches, index_divide_up(rows, index_constant(pool, best.rows))),
        index_divide_up(columns, index_constant(pool, best.columns)));
    add_setting(grid, "TILE_ROWS", index_constant(pool, best.rows));
    add_setting(grid, "TILE_COLUMNS", index_constant(pool, best.columns));
    add_setting(grid, "TILE_TERMS", index_constant(pool, best.terms));
    add_setting(grid, "OWN_ROWS", index_constant(pool, best.own_rows));
    add_setting(grid, "OWN_COLUMNS", index_constant(pool, best.own_columns));
    add_operand(grid, &nest, &roles, false);
    add_operand(grid, &nest, &roles, true);
    bool is_run = has_runs(&nest, last_axis(roles.columns), RUN);
    add_setting(grid, "FINISH_RUN", index_constant(pool, is_run ? RUN : 1));
    add_hook(grid, "finish", &nest, nest.finish, true,
             (AxisList[]){roles.batches, roles.rows, roles.columns}, 3,
             is_run ? last_axis(roles.columns) : -1);
    add_setting(grid, "batches", batches);
    add_setting(grid, "rows", rows);
    add_setting(grid, "columns", columns);
    add_setting(grid, "terms", terms);
    return true;
}

const Routine routine_gpu_product = {.name = "product", .spread = spread};
