// Float 3x3 convolutions by F(2x2) or F(4x4): runtime/products/winograd.h. They trade
// multiplications for larger weights, so the choice counts both.
#include <math.h>

#include "base/integer.h"
#include "ir/fold.h"
#include "routines/operands.h"
#include "schedule/kernel.h"
#include "target/cost.h"

enum { MIN_CHANNELS = 16, MIN_BLOCK_PATCHES = 4 * GK_ROWS, MAX_BLOCK_PATCHES = 8 * GK_ROWS };

static int best_side(const Trial *trial) {
    const Pool *pool = trial->nest->pool;
    double direct = patch_cycles(pool, &trial->largest, 1);
    double small = patch_cycles(pool, &trial->largest, 2);
    double large = patch_cycles(pool, &trial->largest, 4);
    return fmin(small, large) > 0.9 * direct ? 1 : large < small ? 4 : 2;
}

static bool suits(const Trial *trial) {
    const Tensor *packed = tuned_weights(trial->nest)->tensor;
    return packed->is_static && packed->dtype == DTYPE_FLOAT32 && packed->shape.rank == 5 &&
           has_three_by_three_taps(&trial->geometry) &&
           trial->geometry.depth->low >= MIN_CHANNELS && best_side(trial) > 1;
}

// Row k evaluates a filter at point k, over that point's product of distances to the others.
static Tensor *transform_matrix(Graph *graph, int side) {
    double near = side == 2 ? 1 : GK_NEAR_POINT;
    double points[] = {0, near, -near, GK_FAR_POINT, -GK_FAR_POINT};
    float(*matrix)[3] = allocate(graph->context, (size_t)side + 2, sizeof *matrix);
    for (int row = 0; row <= side; row++) {
        double distances = 1;
        for (int other = 0; other <= side; other++)
            distances *= other == row ? 1 : points[row] - points[other];
        for (int power = 0; power < 3; power++)
            matrix[row][power] = (float)(pow(points[row], power) / distances);
    }
    matrix[side + 1][2] = 1;
    Shape shape = TUPLE(graph_size(graph, side + 2), graph_size(graph, 3));
    return tensor_constant(graph->pool, DTYPE_FLOAT32, shape, matrix);
}

static Tensor *transform_axis(Graph *graph, Tensor *weights, int axis, Tensor *matrix) {
    Shape shape = tuple_with(weights->shape, axis, matrix->shape.at[0]);
    Tuple at = shape_variables(shape);
    Expr sum = expr_number(graph->pool, DTYPE_FLOAT32, 0);
    for (int tap = 0; tap < 3; tap++) {
        Index index = graph_size(graph, tap);
        Expr factor = expr_load(matrix, TUPLE(at.at[axis], index));
        sum = expr_add(sum, expr_multiply(expr_load(weights, tuple_with(at, axis, index)), factor));
    }
    return graph_map(graph, shape, sum);
}

static bool prepare(Trial *trial) {
    Graph *graph = trial->graph;
    trial->tuning.side = best_side(trial);
    Tensor *matrix = transform_matrix(graph, trial->tuning.side);
    Tensor *rows = transform_axis(graph, tuned_weights(trial->nest)->tensor, 1, matrix);
    trial->tuning.transformed = transform_axis(graph, rows, 2, matrix);
    return fold_data(trial->tuning.transformed);
}

// The block that wastes least, counting its short last block and a cost for each pass over the
// weights.
static int64_t choose_block(int64_t patches, int64_t in_cache) {
    int64_t most = smaller(larger(in_cache, MIN_BLOCK_PATCHES) + GK_ROWS, MAX_BLOCK_PATCHES);
    int64_t best = 1;
    for (int64_t block = 2; block <= most; block++)
        if (ceil_divide(patches, block) * (block + 2) < ceil_divide(patches, best) * (best + 2))
            best = block;
    return best;
}

// With a run-time number of patches, the blocks shrink to share them evenly, as a short last block
// takes as long as a full one.
static Size fit_block(const Geometry *geometry, Size block) {
    const WindowAxis *axes = geometry->axes;
    Size one = index_constant(block->pool, 1);
    Size patches = index_multiply(index_divide_up(axes[1].outputs, geometry->side),
                                  index_divide_up(axes[2].outputs, geometry->side));
    patches = index_max(index_multiply(axes[0].outputs, patches), one);
    Size blocks = index_max(index_divide_up(patches, block), one);
    return index_min(index_divide_up(patches, blocks), block);
}

static void lower(Kernel *kernel) {
    Geometry *geometry = &kernel->geometry;
    Pool *pool = kernel->nest.pool;
    gk_shape shape = largest_shape(geometry);
    int64_t floats = (shape.side + 2) * (shape.side + 2) * shape.depth; // of a patch
    int64_t block =
        choose_block(gk_patch_count(&shape, shape.side), second_cache(pool, 4) / (floats * 4));
    geometry->block = fit_block(geometry, index_constant(pool, block));
    geometry->panel_stride = index_constant(pool, floats * GK_PANEL);
    Tensor *weights = kernel->tuning->transformed;
    Expr any = flatten_loads(expr_load(weights, shape_variables(weights->shape)));
    kernel->weights = expr_load(any->tensor, TUPLE(index_constant(pool, 0)));
}

const Routine routine_winograd = {
    "winograd",           FLOAT_PRODUCT,
    .pace = 3.5,          .refines = &routine_matmul,
    .is_transform = true, .has_patches = true,
    .suits = suits,       .prepare = prepare,
    .lower = lower,       .methods = {&(const Method){"winograd", .scratch = gk_winograd_scratch}},
};
