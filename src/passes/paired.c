// Picks the paired routine where it saves more than copying the rows costs, and where the weights
// are even enough for it to round as well as the plain product. Its error follows the size of a
// whole row times that of a typical column, so no weights may stand far below the typical ones.
#include "passes/paired.h"

#include <math.h>

#include "base/integer.h"
#include "passes/axes.h"
#include "passes/passes.h"
#include "runtime/winograd_points.h"

enum {
    MIN_COLUMNS = 96,
    MIN_TERMS = 48,
    MIN_MULTIPLY_ADDS = 2 * 1000 * 1000,
    BLOCK_BYTES = 256 * 1024,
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
    const float *values;
    int64_t terms, columns;
} Weights;

static int64_t count_terms(const Geometry *geometry) {
    int64_t terms = geometry->depth->high;
    for (int slot = 0; slot < WINDOW_AXES; slot++)
        terms *= geometry->axes[slot].taps->high;
    return terms;
}

static bool has_fitting_shape(const Node *node, const Geometry *geometry) {
    const Tensor *packed = tuned_weights(node)->tensor;
    int64_t terms = count_terms(geometry), columns = geometry->columns->high;
    return packed->data && packed->dtype == DTYPE_FLOAT32 && !has_narrow_operand(node) &&
           expr_is_constant(geometry->columns) && expr_is_constant(geometry->depth) &&
           geometry->depth->high % 8 == 0 && index_is(geometry->depth_stride, 1) &&
           index_is(geometry->weight_stride, PANEL_COLUMNS) &&
           index_is(geometry->panel_stride, terms * PANEL_COLUMNS) &&
           shape_max_count(packed->shape) == terms * round_up(columns, PANEL_COLUMNS) &&
           columns >= MIN_COLUMNS && terms >= MIN_TERMS;
}

// What one pass over a panel finds for each of its columns.
typedef struct {
    float squares[PANEL_COLUMNS];
    // Of the weights that an even vector pairs, and an odd one, with the routine's signs.
    double products[2][PANEL_COLUMNS];
    int negligible[PANEL_COLUMNS];
} Panel;

// Also adds each term's squares to `term_squares`.
static Panel measure_panel(const float *values, int64_t terms, float *term_squares) {
    Panel panel = {0};
    for (int64_t k = 0; k < terms; k++) {
        const float *row = values + k * PANEL_COLUMNS;
        float sum = 0;
        for (int j = 0; j < PANEL_COLUMNS; j++) {
            panel.squares[j] += row[j] * row[j];
            sum += row[j] * row[j];
        }
        term_squares[k] += sum;
    }
    for (int64_t k = 0; k < terms; k += 2) {
        const float *row = values + k * PANEL_COLUMNS, *next = row + PANEL_COLUMNS;
        float share = 1 / ((float)terms * NEGLIGIBLE), sign = k % 8 < 4 ? -1 : 1;
        for (int j = 0; j < PANEL_COLUMNS; j++) {
            panel.products[k % 4 == 0][j] += (double)(sign * row[j]) * next[j];
            panel.negligible[j] += (row[j] * row[j] < panel.squares[j] * share) +
                                   (next[j] * next[j] < panel.squares[j] * share);
        }
    }
    return panel;
}

// Returns the routine's `corrections`, or NULL if the weights are too uneven.
static Tensor *find_corrections(Graph *graph, Weights weights) {
    int64_t panels = ceil_divide(weights.columns, PANEL_COLUMNS);
    float *corrections = NEW(graph->context, float, (2 * panels + 1) * PANEL_COLUMNS);
    float *term_squares = NEW(graph->context, float, weights.terms);
    double least = INFINITY, most = 0, total = 0;
    for (int64_t number = 0; number < panels; number++) {
        Panel panel = measure_panel(weights.values + number * weights.terms * PANEL_COLUMNS,
                                    weights.terms, term_squares);
        for (int j = 0; j < PANEL_COLUMNS && number * PANEL_COLUMNS + j < weights.columns; j++) {
            if ((int64_t)panel.negligible[j] * WEIGHTS_PER_NEGLIGIBLE > weights.terms + 64)
                return NULL;
            float *place = corrections + (2 * number + 1) * PANEL_COLUMNS + j;
            place[0] = (float)panel.products[j / 8][j];
            place[PANEL_COLUMNS] = (float)panel.products[number % 2][j];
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
    Shape shape = TUPLE(graph_size(graph, (2 * panels + 1) * PANEL_COLUMNS));
    return tensor_constant(graph->pool, DTYPE_FLOAT32, shape, corrections);
}

bool may_be_paired(const Node *node) {
    Geometry geometry;
    return node->tuning && node->tuning->routine == ROUTINE_MATMUL &&
           describe_geometry(&node->nest, node->tuning, &geometry) &&
           has_fitting_shape(node, &geometry);
}

static void consider_pairs(Graph *graph, Node *node, double repeats) {
    Geometry geometry;
    if (!may_be_paired(node) || !describe_geometry(&node->nest, node->tuning, &geometry))
        return;
    double work = count_points(&node->nest, first_axes(node->nest.box.rank));
    double rows = 1;
    for (int slot = 0; slot < WINDOW_AXES; slot++)
        rows *= (double)geometry.axes[slot].outputs->high;
    if (work * repeats < MIN_MULTIPLY_ADDS || rows < GK_LEAST_PAIRED_ROWS)
        return;
    Weights weights = {tuned_weights(node)->tensor->data, count_terms(&geometry),
                       geometry.columns->high};
    Tuning tuning = *node->tuning;
    tuning.routine = ROUTINE_PAIRED;
    tuning.corrections = find_corrections(graph, weights);
    if (tuning.corrections)
        node->tuning = duplicate(graph->context, &tuning, 1, sizeof tuning);
}

void pair_products(Graph *graph, const PassOptions *options) {
    if (options->no_winograd || options->runs_once)
        return;
    FOR_EACH (node, graph->nodes) {
        consider_pairs(graph, node, 1);
        if (node->kind == NODE_GROUP)
            FOR_EACH (member, node->group.members)
                consider_pairs(graph, member, (double)node->group.tile_count->high);
    }
}

void lower_paired(Kernel *kernel) {
    Geometry *geometry = &kernel->geometry;
    Pool *pool = kernel->nest.pool;
    int64_t pitch = GK_PAIRED_HEAD + count_terms(geometry) * GK_PAIRED_ROWS, rows = 1;
    for (int slot = 0; slot < WINDOW_AXES; slot++)
        rows *= geometry->axes[slot].outputs->high;
    int64_t tiles = BLOCK_BYTES / (pitch * (int64_t)sizeof(float));
    tiles = smaller(larger(tiles, MIN_BLOCK_TILES), MAX_BLOCK_TILES);
    tiles = smaller(tiles, ceil_divide(rows, GK_PAIRED_ROWS));
    geometry->tile = index_constant(pool, tiles);
    kernel->scratch = tensor_new(pool, DTYPE_FLOAT32, TUPLE(index_constant(pool, tiles * pitch)));
}
