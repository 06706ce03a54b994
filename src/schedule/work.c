// Counts the arithmetic and the memory traffic of a step, at given run-time sizes.
#include "schedule/work.h"

#include <math.h>

#include "base/integer.h"
#include "ir/loop.h"
#include "schedule/kernel.h"

typedef struct {
    ExprList symbols;
    const int64_t *values;
} Sizes;

static Expr bind_symbol(Expr e, void *data) {
    const Sizes *sizes = data;
    int symbol = LIST_FIND(sizes->symbols, e);
    return symbol < 0 ? e : index_constant(e->pool, sizes->values[symbol]);
}

static double size_at(Size size, Sizes sizes) {
    Size bound = sizes.symbols.count ? expr_rewrite(size, bind_symbol, &sizes) : size;
    return (double)larger(bound->high, 0);
}

static double count_at(Shape shape, Sizes sizes) {
    double count = 1;
    for (int axis = 0; axis < shape.rank; axis++)
        count *= size_at(shape.at[axis], sizes);
    return count;
}

// A kernel knows its work at the largest sizes.
static double kernel_flops(const Kernel *kernel, Sizes sizes) {
    Shape box = kernel->node->kind == NODE_NEST ? kernel->node->nest.box : (Shape){0};
    return kernel->flops * (count_at(box, sizes) / fmax(count_at(box, (Sizes){0}), 1));
}

static double count_bytes(TensorList tensors, double most_elements, Sizes sizes) {
    double total = 0;
    FOR_EACH (tensor, tensors)
        total += fmin(count_at(tensor->shape, sizes), most_elements) * dtype_bytes(tensor->dtype);
    return total;
}

// Of a loop or a launch.
static Cost cost_of_parts(Context *context, const Step *step, Sizes sizes) {
    double rounds = step->node->kind == NODE_LOOP ? size_at(step->node->loop->count, sizes) : 1;
    Cost total = {0};
    FOR_EACH (part, step->parts) {
        Cost cost = step_cost(context, &part, sizes.symbols, sizes.values);
        double repeats = part_at < step->entry_count ? 1 : rounds;
        total.flops += cost.flops * repeats;
        total.bytes += cost.bytes * repeats;
    }
    return total;
}

// The tiles of an ordered group differ: at its ends some members have little or nothing to do.
static double chain_flops(Context *context, const Step *step, int64_t tiles, Sizes outer) {
    enum { MAX_SAMPLES = 61 };
    int64_t *values = NEW(context, int64_t, outer.symbols.count + 1);
    Sizes sizes = {.values = values};
    FOR_EACH (symbol, outer.symbols) {
        PUSH(context, sizes.symbols, symbol);
        values[symbol_at] = outer.values[symbol_at];
    }
    PUSH(context, sizes.symbols, step->node->group.tile);
    int64_t samples = smaller(tiles, MAX_SAMPLES);
    double flops = 0;
    for (int64_t sample = 0; sample < samples; sample++) {
        values[outer.symbols.count] = sample * tiles / samples;
        FOR_EACH (part, step->parts)
            FOR_EACH (kernel, part.kernels)
                flops += kernel_flops(kernel, sizes) * (double)tiles / (double)samples;
    }
    return flops;
}

Cost step_cost(Context *context, const Step *step, ExprList symbols, const int64_t *values) {
    Sizes sizes = {symbols, values};
    const Node *node = step->node;
    if (node->kind == NODE_LOOP || (step->is_on_device && step->parts.count))
        return cost_of_parts(context, step, sizes);
    double repeats = node->kind == NODE_GROUP ? size_at(node->group.tile_count, sizes) : 1;
    double points = node->kind == NODE_NEST ? count_at(node->nest.box, sizes) : INFINITY;
    Cost cost = {.bytes = count_bytes(kernel_inputs(context, node), points, sizes) +
                          count_bytes(node_outputs(context, node), points, sizes)};
    FOR_EACH (kernel, step->kernels)
        cost.flops += kernel_flops(kernel, sizes) * repeats;
    if (step->parts.count)
        cost.flops = chain_flops(context, step, (int64_t)repeats, sizes);
    return cost;
}
