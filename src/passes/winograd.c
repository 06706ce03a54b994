// Winograd trades multiplications for larger weights, so the choice counts both.
#include "passes/winograd.h"

#include <math.h>

#include "base/integer.h"
#include "ir/fold.h"
#include "runtime/winograd_points.h"

enum {
    MIN_CHANNELS = 16,
    MULTIPLY_ADDS_PER_CYCLE = 16,
    WEIGHT_BYTES_PER_CYCLE = 5, // from main memory
    BLOCK_BYTES = 256 * 1024,   // of transformed input
    MIN_BLOCK_TILES = 4 * TILE_ROWS,
    MAX_BLOCK_TILES = 8 * TILE_ROWS,
};

static bool is_three_tap_axis(const WindowAxis *axis) {
    return index_is(axis->taps, 3) && axis->tap_stride == axis->output_stride &&
           axis->step == axis->dilation && (index_is(axis->step, 0) || index_is(axis->step, 1));
}

bool has_three_by_three_taps(const Geometry *geometry) {
    const WindowAxis *axes = geometry->axes;
    return index_is(axes[0].taps, 1) && index_is(axes[0].step, 0) && is_three_tap_axis(&axes[1]) &&
           is_three_tap_axis(&axes[2]) &&
           axes[1].weight_stride == index_scale(axes[2].weight_stride, 3) &&
           index_is(geometry->depth_stride, 1);
}

static bool can_use_winograd(const Geometry *geometry, const Tensor *packed) {
    return packed->is_static && packed->dtype == DTYPE_FLOAT32 && packed->shape.rank == 5 &&
           has_three_by_three_taps(geometry) && geometry->depth->low >= MIN_CHANNELS;
}

static int64_t count_tiles(const Geometry *geometry, int tile) {
    const WindowAxis *axes = geometry->axes;
    return axes[0].outputs->high * ceil_divide(axes[1].outputs->high, tile) *
           ceil_divide(axes[2].outputs->high, tile);
}

// A tile of 1 stands for the direct convolution.
static double estimate_cycles(const Geometry *geometry, int tile) {
    double points = (tile + 2) * (tile + 2), depth = (double)geometry->depth->high;
    double columns = (double)round_up(geometry->columns->high, PANEL_COLUMNS);
    double tiles = fmax((double)count_tiles(geometry, tile), 4); // fewer take as long
    double compute = tiles * points * depth * columns / MULTIPLY_ADDS_PER_CYCLE;
    if (tile > 1)
        compute += tiles * points * (depth + columns) / 2;
    double traffic = points * depth * columns * sizeof(float) / WEIGHT_BYTES_PER_CYCLE;
    return fmax(compute, traffic) + fmin(compute, traffic) / 4;
}

// Row k evaluates a filter at point k, over that point's product of distances to the others.
static Tensor *transform_matrix(Graph *graph, int tile) {
    double near = tile == 2 ? 1 : GK_NEAR_POINT;
    double points[] = {0, near, -near, GK_FAR_POINT, -GK_FAR_POINT};
    float(*matrix)[3] = allocate(graph->context, (size_t)tile + 2, sizeof *matrix);
    for (int row = 0; row <= tile; row++) {
        double distances = 1;
        for (int other = 0; other <= tile; other++)
            distances *= other == row ? 1 : points[row] - points[other];
        for (int power = 0; power < 3; power++)
            matrix[row][power] = (float)(pow(points[row], power) / distances);
    }
    matrix[tile + 1][2] = 1;
    Shape shape = TUPLE(graph_size(graph, tile + 2), graph_size(graph, 3));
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

void consider_winograd(Graph *graph, const Nest *nest, Tuning *tuning) {
    Geometry geometry;
    Tuning trial = *tuning;
    trial.routine = ROUTINE_WINOGRAD;
    if (tuning->routine != ROUTINE_MATMUL || !describe_geometry(nest, &trial, &geometry))
        return;
    Tensor *packed = stored_load(nest->body->operands[1])->tensor;
    if (!can_use_winograd(&geometry, packed))
        return;
    int tile = estimate_cycles(&geometry, 4) < estimate_cycles(&geometry, 2) ? 4 : 2;
    if (estimate_cycles(&geometry, tile) > 0.9 * estimate_cycles(&geometry, 1))
        return;
    Tensor *matrix = transform_matrix(graph, tile);
    Tensor *transformed =
        transform_axis(graph, transform_axis(graph, packed, 1, matrix), 2, matrix);
    if (!fold_data(transformed))
        return;
    tuning->routine = ROUTINE_WINOGRAD;
    tuning->tile = tile;
    tuning->transformed = transformed;
}

// The block that wastes least, counting its short last block and a cost for each pass over the
// weights.
static int64_t choose_block(int64_t tiles, int64_t tile_bytes) {
    int64_t most =
        smaller(larger(BLOCK_BYTES / tile_bytes, MIN_BLOCK_TILES) + TILE_ROWS, MAX_BLOCK_TILES);
    int64_t best = 1;
    for (int64_t block = 2; block <= most; block++)
        if (ceil_divide(tiles, block) * (block + 2) < ceil_divide(tiles, best) * (best + 2))
            best = block;
    return best;
}

// With a run-time number of tiles, the blocks shrink to share them evenly, as a short last block
// takes as long as a full one.
static Size fit_block(const Geometry *geometry, int tile, Size block) {
    const WindowAxis *axes = geometry->axes;
    Size one = index_constant(block->pool, 1), side = index_constant(block->pool, tile);
    Size tiles = index_multiply(index_divide_up(axes[1].outputs, side),
                                index_divide_up(axes[2].outputs, side));
    tiles = index_max(index_multiply(axes[0].outputs, tiles), one);
    return index_divide_up(tiles, index_max(index_divide_up(tiles, block), one));
}

void lower_winograd(Kernel *kernel) {
    Geometry *geometry = &kernel->geometry;
    Pool *pool = kernel->nest.pool;
    int tile = kernel->tuning->tile;
    int64_t points = (int64_t)(tile + 2) * (tile + 2), depth = geometry->depth->high;
    int64_t block =
        choose_block(count_tiles(geometry, tile), points * depth * (int64_t)sizeof(float));
    int64_t plane = (block * ceil_divide(depth, 16) | 1) * 16; // as gk_plane_stride
    int64_t columns =
        smaller(round_up(geometry->columns->high, PANEL_COLUMNS), GK_WINOGRAD_COLUMNS);
    geometry->block = fit_block(geometry, tile, index_constant(pool, block));
    geometry->panel_stride = index_constant(pool, points * depth * PANEL_COLUMNS);
    Size floats = index_constant(pool, points * (plane + block * columns));
    kernel->scratch = tensor_new(pool, DTYPE_FLOAT32, TUPLE(floats));
    Tensor *weights = kernel->tuning->transformed;
    Expr any = flatten_loads(expr_load(weights, shape_variables(weights->shape)));
    kernel->weights = expr_load(any->tensor, TUPLE(index_constant(pool, 0)));
}
