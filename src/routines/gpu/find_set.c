// The one procedure that runs on the device, so that the size which it counts can stay there.
#include "ir/procedure.h"
#include "routines/gpu/spread.h"

static bool spread(const Node *node, int units, Grid *grid) {
    (void)units;
    if (node->kind != NODE_CALL || node->call.procedure != &procedure_find_set)
        return false;
    Size count = node->call.sizes.at[0];
    Tensor *flags = node->call.inputs.items[0];
    Nest nest = nest_over(count->pool, TUPLE(count));
    Expr flag = expr_load(flags, shape_unflatten(flags->shape, nest.store.at[0]));
    Expr value = expr_accumulator(nest.pool, DTYPE_INT64);
    AxisList cells = axis_list(axis_bit(0));
    grid->template = "runtime/gpu/find_set.h";
    grid->number = DTYPE_INT64;
    grid->scratch_bytes = BLOCK_THREADS * dtype_bytes(grid->number);
    grid->blocks = index_constant(nest.pool, 1);
    add_setting(grid, "count", count);
    nest.output = node->call.outputs.items[0];
    add_hook(grid, "flag", &nest, expr_cast(flag, DTYPE_INT64), false, &cells, 1, -1);
    add_hook(grid, "position", &nest, value, true, &cells, 1, -1);
    nest.output = node->call.outputs.items[1];
    nest.store.rank = 0;
    add_hook(grid, "found", &nest, value, true, NULL, 0, -1);
    return true;
}

const Routine routine_gpu_find_set = {.name = "find set", .spread = spread};
