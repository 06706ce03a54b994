// Attention in one kernel, on runtime/gpu/attention.h.
#include "analysis/attention.h"
#include "base/integer.h"
#include "routines/gpu/spread.h"

enum { SIDE = 16, MIN_ROWS = 8 };

typedef struct {
    AxisList batches, rows, columns, keys, terms;
    Expr query, key;
    int own_rows, own_keys, scratch_bytes;
} Plan;

// Takes the largest tile that fits, with two queries for each thread if that leaves enough blocks.
static bool choose_tile(const Nest *nest, int units, Plan *plan) {
    int64_t key_pitch = round_up(count_along(nest, plan->terms)->high, 8) + 4;
    int64_t value_pitch = round_up(count_along(nest, plan->columns)->high, SIDE) + 4;
    int64_t blocks =
        count_along(nest, plan->batches)->high * (count_along(nest, plan->rows)->high / SIDE / 2);
    for (plan->own_rows = blocks >= units ? 2 : 1; plan->own_rows; plan->own_rows--) {
        for (plan->own_keys = 4; plan->own_keys >= plan->own_rows; plan->own_keys /= 2) {
            int64_t rows = (int64_t)SIDE * plan->own_rows, keys = (int64_t)SIDE * plan->own_keys;
            int64_t bytes =
                4 * (rows * (key_pitch + keys + 4 + SIDE) + keys * larger(key_pitch, value_pitch));
            plan->scratch_bytes = (int)bytes;
            if (bytes <= SHARED_BYTES && (keys / 2 < count_along(nest, plan->keys)->high ||
                                          plan->own_keys == plan->own_rows))
                return true;
        }
    }
    return false;
}

static bool make_plan(const Attention *attention, int units, Plan *plan) {
    const Nest *nest = &attention->nest;
    if (nest->body->op != OP_MULTIPLY || nest->box.rank >= MAX_AXES / 2)
        return false;
    Axes key_axis = axis_bit(nest->kept);
    bool is_swapped = nest->body->operands[0]->axes & key_axis;
    plan->query = nest->body->operands[is_swapped];
    plan->key = nest->body->operands[!is_swapped];
    Axes shared = attention->rows & (plan->key->axes | attention->value->axes);
    plan->batches = kept_order(nest, shared);
    plan->rows = kept_order(nest, attention->rows & ~shared);
    plan->columns = kept_order(nest, ~attention->rows);
    plan->keys = axis_list(key_axis);
    plan->terms = axis_list(nest_reduced_axes(nest) & ~key_axis);
    const Expr parts[] = {nest->body, nest->finish, attention->logit, attention->value};
    return !(plan->query->axes & key_axis) && count_along(nest, plan->rows)->high >= MIN_ROWS &&
           expr_is_constant(count_along(nest, plan->terms)) &&
           expr_is_constant(count_along(nest, plan->columns)) &&
           !expr_find_under(nest->pool, parts, COUNT_OF(parts), OP_CALL).count &&
           choose_tile(nest, units, plan);
}

bool suits_gpu_attention(const Attention *attention) {
    Plan plan;
    return make_plan(attention, target_of(attention->nest.pool)->units, &plan);
}

static bool spread(const Node *node, int units, Grid *grid) {
    const Attention *attention = node->tuning ? node->tuning->attention : NULL;
    Plan plan;
    if (!attention || !make_plan(attention, units, &plan))
        return false;
    const Nest *nest = &attention->nest;
    Pool *pool = nest->pool;
    Size batches = count_along(nest, plan.batches), rows = count_along(nest, plan.rows);
    Size keys = count_along(nest, plan.keys), depth = count_along(nest, plan.terms),
         width = count_along(nest, plan.columns);
    grid->template = "runtime/gpu/attention.h";
    grid->number = DTYPE_FLOAT32;
    grid->scratch_bytes = plan.scratch_bytes;
    grid->flops = 2 * count_points(nest, attention->rows | axis_bit(nest->kept)) *
                  (double)(depth->high + width->high);
    grid->blocks = index_multiply(
        batches, index_divide_up(rows, index_constant(pool, (int64_t)SIDE * plan.own_rows)));
    add_setting(grid, "DEPTH", depth);
    add_setting(grid, "WIDTH", width);
    add_setting(grid, "OWN_ROWS", index_constant(pool, plan.own_rows));
    add_setting(grid, "OWN_KEYS", index_constant(pool, plan.own_keys));
    add_setting(grid, "KEY_ALONG", index_constant(pool, !runs_along(nest, plan.key, nest->kept)));
    add_setting(grid, "VALUE_ALONG",
                index_constant(pool, !runs_along(nest, attention->value, nest->kept)));
    add_setting(grid, "ZEROES_NAN", index_constant(pool, attention->zeroes_nan));
    add_setting(grid, "batches", batches);
    add_setting(grid, "rows", rows);
    add_setting(grid, "keys", keys);
    add_hook(grid, "query", nest, plan.query, false,
             (AxisList[]){plan.batches, plan.rows, plan.terms}, 3, -1);
    add_hook(grid, "key", nest, plan.key, false, (AxisList[]){plan.batches, plan.keys, plan.terms},
             3, -1);
    add_hook(grid, "logit", nest, attention->logit, false,
             (AxisList[]){plan.batches, plan.rows, plan.keys}, 3, -1);
    add_hook(grid, "value", nest, attention->value, false,
             (AxisList[]){plan.batches, plan.keys, plan.columns}, 3, -1);
    add_hook(grid, "finish", nest, nest->finish, true,
             (AxisList[]){plan.batches, plan.rows, plan.columns}, 3, -1);
    return true;
}

const Routine routine_gpu_attention = {.name = "attention", .spread = spread};
