// Large float products by Winograd's inner product: runtime/products/paired.h. It must save more
// than copying the rows costs, and the weights must be even enough for it to round as well as the
// plain product. Its error follows the size of a whole row times that of a typical column, so no
// weights may stand far below the typical ones.
#include <math.h>

#include "base/integer.h"
#include "routines/operands.h"
#include "schedule/kernel.h"

enum {
    MIN_COLUMNS = 96,
    MIN_TERMS = 48,
    MIN_MULTIPLY_ADDS = 2 * 1000 * 1000,
    MIN_BLOCK_TILES = 13, // each block reads all the weights
    MAX_BLOCK_TILES = 26,

    // Limits on ratios of mean squares.
    MAX_COLUMN_SPREAD = 64 * 64,  // the largest column's over the smallest one's
    MAX_TERM_SHORTFALL = 16 * 16, // that of all the weights over that of one term's
    NEGLIGIBLE = 1024 * 1024,     // a column's over a weight that is as good as zero
    WEIGHTS_PER_NEGLIGIBLE = 16,
};

// Weights in panels.
typedef struct {
    const Tensor *tensor;
    int64_t terms, columns;
} Weights;

// The share of the taps that are not in the padding. The plain product skips most of the others.
static double share_inside(const gk_shape *shape) {
    double share = 1;
    for (const gk_axis *axis = shape->axes; axis < shape->axes + WINDOW_AXES; axis++) {
        int64_t inside = 0;
        for (int64_t tap = 0; tap < axis->taps && axis->step > 0; tap++) {
            int64_t first = axis->first + axis->dilation * tap;
            int64_t end = smaller(ceil_divide(axis->limit - first, axis->step), axis->outputs);
            inside += larger(end - larger(ceil_divide(-first, axis->step), 0), 0);
        }
        share *= axis->step > 0 ? (double)inside / (double)(axis->taps * axis->outputs) : 1;
    }
    return share;
}

static bool suits(const Trial *trial) {
    const Geometry *geometry = &trial->geometry;
    const Tensor *packed = tuned_weights(trial->nest)->tensor;
    int64_t terms = gk_term_count(&trial->largest), columns = trial->largest.columns;
    return packed->data && dtype_is_float(packed->dtype) && expr_is_constant(geometry->columns) &&
           expr_is_constant(geometry->depth) && geometry->depth->high % 8 == 0 &&
           index_is(geometry->depth_stride, 1) && index_is(geometry->weight_stride, GK_PANEL) &&
           index_is(geometry->panel_stride, terms * GK_PANEL) &&
           shape_max_count(packed->shape) == terms * round_up(columns, GK_PANEL) &&
           columns >= MIN_COLUMNS && terms >= MIN_TERMS && share_inside(&trial->largest) >= 0.75;
}

// What one pass over a panel finds for each of its columns.
typedef struct {
    float squares[GK_PANEL];
    // Of the weights that an even vector pairs, and an odd one, with the routine's signs.
    double products[2][GK_PANEL];
    int negligible[GK_PANEL];
} Panel;

// Also adds each term's squares to `term_squares`.
static Panel measure_panel(const float *values, int64_t terms, float *term_squares) {
    Panel panel = {0};
    for (int64_t k = 0; k < terms; k++) {
        const float *row = values + k * GK_PANEL;
        float sum = 0;
        for (int j = 0; j < GK_PANEL; j++) {
            panel.squares[j] += row[j] * row[j];
            sum += row[j] * row[j];
        }
        term_squares[k] += sum;
    }
    for (int64_t k = 0; k < terms; k += 2) {
        const float *row = values + k * GK_PANEL, *next = row + GK_PANEL;
        float share = 1 / ((float)terms * NEGLIGIBLE), sign = k % 8 < 4 ? -1 : 1;
        for (int j = 0; j < GK_PANEL; j++) {
            panel.products[k % 4 == 0][j] += (double)(sign * row[j]) * next[j];
            panel.negligible[j] += (row[j] * row[j] < panel.squares[j] * share) +
                                   (next[j] * next[j] < panel.squares[j] * share);
        }
    }
    return panel;
}

// Narrow weights are widened into `room`.
static const float *panel_values(Weights weights, int64_t number, float *room) {
    int64_t count = weights.terms * GK_PANEL;
    if (weights.tensor->dtype == DTYPE_FLOAT32)
        return (const float *)weights.tensor->data + number * count;
    for (int64_t k = 0; k < count; k++)
        room[k] =
            (float)scalar_read(weights.tensor->data, weights.tensor->dtype, number * count + k)
                .real;
    return room;
}

// Returns the routine's `corrections`, or NULL if the weights are too uneven.
static Tensor *find_corrections(Graph *graph, Weights weights) {
    int64_t panels = ceil_divide(weights.columns, GK_PANEL);
    float *corrections = NEW(graph->context, float, (2 * panels + 1) * GK_PANEL);
    float *term_squares = NEW(graph->context, float, weights.terms);
    float *room = scratch_allocate(graph->context, (size_t)weights.terms * GK_PANEL, sizeof *room);
    double least = INFINITY, most = 0, total = 0;
    for (int64_t number = 0; number < panels; number++) {
        Panel panel =
            measure_panel(panel_values(weights, number, room), weights.terms, term_squares);
        for (int j = 0; j < GK_PANEL && number * GK_PANEL + j < weights.columns; j++) {
            if ((int64_t)panel.negligible[j] * WEIGHTS_PER_NEGLIGIBLE > weights.terms + 64)
                return NULL;
            float *place = corrections + (2 * number + 1) * GK_PANEL + j;
            place[0] = (float)panel.products[j / 8][j];
            place[GK_PANEL] = (float)panel.products[number % 2][j];
            least = fmin(least, panel.squares[j]);
            most = fmax(most, panel.squares[j]);
        }
    }
    for (int64_t k = 0; k < weights.terms; k++)
        total += term_squares[k];
    for (int64_t k = 0; k < weights.terms; k++)
        if (!(term_squares[k] * (double)weights.terms * MAX_TERM_SHORTFALL >= total))
            return NULL;
    if (least < 0x1p-40 || most > 0x1p40 || most > least * MAX_COLUMN_SPREAD)
        return NULL;
    corrections[0] = (float)sqrt(least * most);
    Shape shape = TUPLE(graph_size(graph, (2 * panels + 1) * GK_PANEL));
    return tensor_constant(graph->pool, DTYPE_FLOAT32, shape, corrections);
}

static bool prepare(Trial *trial) {
    const gk_shape *shape = &trial->largest;
    if (count_points(trial->nest, ~(Axes)0) * trial->repeats < MIN_MULTIPLY_ADDS ||
        gk_row_count(shape) < GK_LEAST_PAIRED_ROWS)
        return false;
    Weights weights = {tuned_weights(trial->nest)->tensor, gk_term_count(shape), shape->columns};
    trial->tuning.corrections = find_corrections(trial->graph, weights);
    return trial->tuning.corrections;
}

static void lower(Kernel *kernel) {
    gk_shape shape = largest_shape(&kernel->geometry);
    int64_t tiles = second_cache(kernel->nest.pool, 4) / (gk_paired_pitch(&shape) * 4);
    tiles = smaller(larger(tiles, MIN_BLOCK_TILES), MAX_BLOCK_TILES);
    tiles = smaller(tiles, ceil_divide(gk_row_count(&shape), GK_PAIRED_ROWS));
    routine_matmul.lower(kernel);
    if (kernel->weights->dtype != DTYPE_FLOAT32)
        kernel->geometry.widened = index_constant(kernel->nest.pool, WIDEST_SWATH);
    kernel->geometry.own_block = index_constant(kernel->nest.pool, tiles);
}

static const Method method = {"paired", .scratch = gk_paired_scratch};

const Routine routine_paired = {
    "paired",
    FLOAT_PRODUCT,
    .pace = 2,
    .refines = &routine_matmul,
    .needs = FEATURE_FREE_ADDERS,
    .is_transform = true,
    .is_late = true,
    .suits = suits,
    .prepare = prepare,
    .lower = lower,
    .methods = {&method, &method_streamed_row, &method_matmul},
};
