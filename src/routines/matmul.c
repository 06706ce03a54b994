// Float products and direct convolutions: runtime/products/matmul.h.
#include <math.h>

#include "base/integer.h"
#include "routines/operands.h"
#include "schedule/kernel.h"

enum { MIN_BLOCK_TILES = 32, MAX_TURNS = 4096, MAX_STREAMED_ROWS = 4096, LONG_SUM = 384 };

// A block of input rows should stay in the second-level cache while every panel passes over it.
static void choose_block(const Nest *nest, Geometry *geometry) {
    double terms = count_points(nest, nest_reduced_axes(nest));
    double weight_bytes = terms * count_points(nest, axis_bit(nest->kept - 1)) * sizeof(float);
    double fresh = terms; // the elements of a row that its neighbours do not share
    for (int slot = 0; slot < WINDOW_AXES; slot++) {
        const WindowAxis *axis = &geometry->axes[slot];
        int64_t reach = axis->taps->high * axis->tap_stride->high;
        if (axis->taps->high > 1 && axis->output_stride->high > 0 &&
            axis->output_stride->high < reach)
            fresh *= (double)axis->output_stride->high / (double)reach;
    }
    if (weight_bytes <= (double)first_cache(nest->pool, 4))
        return;
    double tiles = (double)second_cache(nest->pool, 3) / (fresh * sizeof(float) * GK_ROWS);
    geometry->block = index_constant(nest->pool, larger((int64_t)tiles, MIN_BLOCK_TILES));
    const Tensor *weights = tuned_weights(nest)->tensor;
    geometry->prefetches = index_constant(
        nest->pool,
        weights->is_static || (weights->is_cache && index_is(geometry->weight_stride, GK_PANEL)));
}

// Run-time rows need every height of tile, and convolutions come in many shapes: a speech model's
// would take a C compiler a minute. Long sums lose about 3% in code that they share.
static bool suits_general_methods(const Kernel *kernel) {
    const Geometry *geometry = &kernel->geometry;
    gk_shape shape = largest_shape(geometry);
    return !shape_is_fixed(TUPLE(geometry->axes[0].outputs, geometry->axes[1].outputs,
                                 geometry->axes[2].outputs)) &&
           kernel->weights->dtype == DTYPE_FLOAT32 && kernel->weights->tensor->is_static &&
           index_is(geometry->depth_stride, 1) && index_is(geometry->weight_stride, GK_PANEL) &&
           shape.columns % WIDEST_SWATH == 0 && gk_term_count(&shape) >= LONG_SUM &&
           gk_term_count(&shape) > shape.axes[WINDOW_AXES - 1].output_stride;
}

// The groups of a convolution share cache lines, so they take turns on a few rows at a time.
static void lower(Kernel *kernel) {
    const Nest *nest = &kernel->node->nest;
    choose_block(nest, &kernel->geometry);
    kernel->is_general = suits_general_methods(kernel);
    int last = kernel->tuning->batch_axes - 1;
    int64_t stride = kernel->geometry.axes[WINDOW_AXES - 1].output_stride->high;
    if (last < 0 || !index_is(kernel->geometry.block, 1) ||
        stride_size(load_offset(tuned_input(kernel->node)), last) >= stride)
        return;
    double rows = count_points(nest, first_axes(nest->kept - 1) & ~first_axes(last + 1));
    double turns = rows * (double)stride * sizeof(float) / (double)first_cache(nest->pool, 4);
    kernel->turns = (int)fmin(fmin(turns, rows / (4 * GK_ROWS)), MAX_TURNS);
}

// Where run-time sizes leave one row, a wide tile has more sums in flight, and streams the weights
// faster. A window's rows are so seldom one that it is not worth the code.
static bool may_stream_one_row(const Geometry *geometry) {
    for (const WindowAxis *axis = geometry->axes; axis < geometry->axes + WINDOW_AXES; axis++)
        if (axis->outputs->low > 1 || axis->taps->high > 1)
            return false;
    return geometry->axes[WINDOW_AXES - 1].outputs->high < MAX_STREAMED_ROWS ||
           index_is(geometry->prefetches, 1);
}

const Method method_matmul = {.name = "matmul"};
const Method method_streamed_row = {"matvec", .is_of_use = may_stream_one_row};

const Routine routine_matmul = {
    "matmul",
    FLOAT_PRODUCT,
    .pace = 1.75,
    .lower = lower,
    .methods = {&method_streamed_row, &method_matmul},
};
