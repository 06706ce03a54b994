// What the integer routines need of a nest, the form of their weights, and their blocks.
#include "passes/integers.h"

#include "base/integer.h"
#include "passes/axes.h"
#include "passes/operands.h"
#include "passes/winograd.h"

enum {
    GREATEST_PRODUCT = 255 * 255,
    EXACT_FLOATS = 1 << 24, // every whole number up to this is a float
    SUM_OFFSET = 1 << 30,   // as GK_SUM_OFFSET
    PATCH_POINTS = 16,
    PLANE_SLACK = 32,     // as GK_PLANE_SLACK
    MIN_PATCH_DEPTH = 32, // the most words in a vector
    MIN_PATCHES = 8,      // fewer do not repay the transform of the weights
    MIN_PAIRED_TERMS = 64,
    MIN_PAIRED_COLUMNS = 64,
    MIN_PAIRED_ROWS = 40,
    MAX_PAIRED_TILES = 24,
    // Weights up to this size stay in the second-level cache, so one tile of rows at a time does.
    RESIDENT_WEIGHT_BYTES = 128 * 1024,
    BLOCK_BYTES = 192 * 1024,        // of centred rows
    RESIDENT_QUAD_BYTES = 16 * 1024, // of the rows of a block, beside resident weights
    MAX_QUAD_TILES = 32,
    MIN_BLOCK_TILES = 9, // where each block transforms or widens all the weights again
};

static double greatest_sum(const Nest *nest) {
    return count_points(nest, nest_reduced_axes(nest)) * GREATEST_PRODUCT;
}

Expr finish_of_floats(Expr finish) {
    Expr sum = expr_cast(expr_accumulator(finish->pool, DTYPE_INT32), DTYPE_FLOAT32);
    Expr changed = expr_replace(finish, sum, expr_accumulator(finish->pool, DTYPE_FLOAT32));
    return needs_exact_sums(changed) ? finish : changed;
}

bool needs_exact_sums(Expr finish) {
    ExprList sums = expr_find(finish, OP_ACCUMULATOR);
    FOR_EACH (sum, sums)
        if (sum->dtype == DTYPE_INT32)
            return true;
    return false;
}

bool can_finish_sums(const Nest *nest) {
    return !needs_exact_sums(finish_of_floats(nest->finish)) ||
           greatest_sum(nest) < SUM_OFFSET - EXACT_FLOATS;
}

static Expr centred_as_float(Expr e) {
    Widening parts;
    ENSURE(e->pool->context, match_widening(e, &parts));
    return expr_subtract(expr_cast(parts.load, DTYPE_FLOAT32), parts.zero);
}

bool sum_in_floats(Nest *nest) {
    if (greatest_sum(nest) > EXACT_FLOATS)
        return false;
    Expr total = expr_accumulator(nest->pool, DTYPE_FLOAT32);
    nest->body = expr_multiply(centred_as_float(nest->body->operands[0]),
                               centred_as_float(nest->body->operands[1]));
    nest->initial = expr_like(total, 0);
    nest->finish =
        expr_replace(finish_of_floats(nest->finish), expr_accumulator(nest->pool, DTYPE_INT32),
                     expr_cast(total, DTYPE_INT32));
    return true;
}

static Shape term_shape(const Nest *nest) {
    return tuple_slice(nest->box, nest->kept, nest->box.rank);
}

static Index dense_term(const Nest *nest) {
    Tuple terms = tuple_slice(shape_variables(nest->box), nest->kept, nest->box.rank);
    return shape_flatten(nest->pool, term_shape(nest), terms);
}

Expr pack_pairs(Graph *graph, const Nest *nest, Expr weights) {
    Widening parts;
    ENSURE(graph->context, match_widening(weights, &parts));
    Expr zero = as_int8(parts.zero, parts.load->dtype);
    int has_zeros = !expr_equals(zero, 0), column_axis = nest->kept - 1;
    Size two = graph_size(graph, 2), width = graph_size(graph, PANEL_COLUMNS);
    Size terms = shape_count(graph->pool, term_shape(nest)), columns = nest->box.at[column_axis];

    Shape shape = {0};
    Tuple batch = {0}, values = {.rank = nest->box.rank};
    AxisList batch_axes = axis_list(weights->axes & first_axes(column_axis));
    for (int k = 0; k < batch_axes.count; k++) {
        tuple_push(&shape, nest->box.at[batch_axes.at[k]]);
        tuple_push(&batch, nest_variable(nest, batch_axes.at[k]));
        values.at[batch_axes.at[k]] = index_variable(k, shape.at[k]);
    }
    Size pairs = index_offset(index_divide_up(terms, two), has_zeros);
    shape = tuple_join(shape, TUPLE(index_divide_up(columns, width), pairs, width, two));

    Nest pack = nest_over(graph->pool, shape);
    const Index *at = pack.store.at + batch.rank;
    Index term = index_add(index_scale(index_offset(at[1], -has_zeros), 2), at[3]);
    Index column = index_add(index_multiply(at[0], width), at[2]);
    Tuple taps = shape_unflatten(term_shape(nest), index_max(term, graph_size(graph, 0)));
    values.at[column_axis] = column;
    for (int k = 0; k < taps.rank; k++)
        values.at[nest->kept + k] = taps.at[k];
    Expr level = expr_select(guard_within(nest, parts.load->axes),
                             as_int8(parts.load, parts.load->dtype), zero);
    level = expr_select(index_within(term, terms), expr_substitute(level, &values),
                        expr_substitute(zero, &values));
    pack.body = expr_select(index_less(column, columns), level, expr_like(level, 0));
    pack.output = tensor_new(graph->pool, DTYPE_INT8, shape);
    append_map(graph, &pack);

    column = nest_variable(nest, column_axis);
    term = dense_term(nest);
    Index panel = index_divide(column, width), place = index_modulo(column, width);
    Index first = graph_size(graph, 0), pair = index_offset(index_divide(term, two), has_zeros);
    level = expr_load(pack.output,
                      tuple_join(batch, TUPLE(panel, pair, place, index_modulo(term, two))));
    if (has_zeros)
        zero = expr_load(pack.output, tuple_join(batch, TUPLE(panel, first, place, first)));
    return expr_subtract(expr_cast(level, DTYPE_INT32), expr_cast(zero, DTYPE_INT32));
}

Index term_number(const Nest *nest) {
    Expr weights = nest->body->operands[1], load = stored_load(weights);
    if (load->op != OP_LOAD)
        return NULL;
    Size two = index_constant(nest->pool, 2), terms = shape_count(nest->pool, term_shape(nest));
    int has_zeros = weights->op == OP_SUBTRACT, axis = load->count - 3;
    Index term = dense_term(nest);
    bool is_whole =
        load->tensor->shape.at[axis] == index_offset(index_divide_up(terms, two), has_zeros) &&
        load->operands[axis] == index_offset(index_divide(term, two), has_zeros);
    return is_whole ? term : NULL;
}

static int64_t count_patches(const Geometry *geometry) {
    const WindowAxis *axes = geometry->axes;
    return axes[0].outputs->high * ceil_divide(axes[1].outputs->high, 2) *
           ceil_divide(axes[2].outputs->high, 2);
}

static bool suits_winograd(const Geometry *geometry) {
    const WindowAxis *axes = geometry->axes;
    Size depth = geometry->depth;
    return has_three_by_three_taps(geometry) && expr_is_constant(depth) && depth->low % 2 == 0 &&
           depth->low >= MIN_PATCH_DEPTH && geometry->columns->high >= PANEL_COLUMNS &&
           axes[1].outputs->high > 2 && axes[2].outputs->high > 2 &&
           count_patches(geometry) >= MIN_PATCHES;
}

static bool suits_pairs(const Nest *nest, const Tuning *tuning) {
    Size terms = shape_count(nest->pool, term_shape(nest)), columns = nest->box.at[nest->kept - 1];
    Axes rows = first_axes(nest->kept - 1) & ~first_axes(tuning->batch_axes);
    return expr_is_constant(terms) && terms->low % 32 == 0 && terms->low >= MIN_PAIRED_TERMS &&
           expr_is_constant(columns) && columns->low % PANEL_COLUMNS == 0 &&
           columns->low >= MIN_PAIRED_COLUMNS && count_points(nest, rows) >= MIN_PAIRED_ROWS;
}

void consider_integer_winograd(const Nest *nest, Tuning *tuning) {
    Geometry geometry;
    Tuning trial = *tuning;
    trial.routine = ROUTINE_INTEGER_WINOGRAD;
    if (4 * greatest_sum(nest) <= INT32_MAX && describe_geometry(nest, &trial, &geometry) &&
        suits_winograd(&geometry))
        *tuning = trial;
    else if (suits_pairs(nest, tuning))
        tuning->routine = ROUTINE_INTEGER_PAIRED;
}

// How many tiles make a block, so that the blocks are even and have at most `most`.
static int64_t even_block(int64_t rows, int64_t most) {
    int64_t tiles = larger(ceil_divide(rows, TILE_ROWS), 1);
    return ceil_divide(tiles, ceil_divide(tiles, larger(most, 1)));
}

// Any of the routines may run as gk_quad_rows. Returns the words of scratch that this needs.
static int64_t plan_quads(Kernel *kernel, int64_t rows, int64_t terms, bool is_resident) {
    int64_t pitch = round_up(terms, 4), bytes = is_resident ? RESIDENT_QUAD_BYTES : BLOCK_BYTES;
    int64_t tiles =
        even_block(rows, smaller(larger(bytes / (pitch * TILE_ROWS), 4), MAX_QUAD_TILES));
    kernel->geometry.tile = index_constant(kernel->nest.pool, tiles);
    return rows > 1 ? (tiles * TILE_ROWS * 4 + (smaller(tiles * TILE_ROWS, rows) + 1) * pitch) / 2
                    : 0;
}

void lower_integers(Kernel *kernel) {
    const Nest *nest = &kernel->node->nest;
    Geometry *geometry = &kernel->geometry;
    int64_t block = 1, words = 0, terms = shape_max_count(term_shape(nest));
    int64_t rows = kernel->nest.box.at[kernel->nest.kept - 2]->high;
    bool is_resident = terms * geometry->columns->high <= RESIDENT_WEIGHT_BYTES;
    if (kernel->tuning->routine == ROUTINE_INTEGER_WINOGRAD) {
        int64_t pitch = PATCH_POINTS * geometry->depth->high;
        block = even_block(count_patches(geometry),
                           larger(BLOCK_BYTES / (2 * pitch * TILE_ROWS), MIN_BLOCK_TILES));
        words = (block * TILE_ROWS + PANEL_COLUMNS) * pitch +
                (int64_t)2 * PATCH_POINTS * (TILE_ROWS * PANEL_COLUMNS + PLANE_SLACK);
    } else if (kernel->tuning->routine == ROUTINE_INTEGER_PAIRED) {
        int64_t most = larger(BLOCK_BYTES / (2 * terms * TILE_ROWS), MIN_BLOCK_TILES);
        block = round_up(even_block(rows, smaller(most, MAX_PAIRED_TILES)), 2);
        words = block * TILE_ROWS * (terms + 2) + PANEL_COLUMNS * terms;
    } else {
        int64_t pitch = round_up(terms, 2);
        if (!is_resident)
            block = even_block(rows, BLOCK_BYTES / (2 * pitch * TILE_ROWS));
        words = smaller(block * TILE_ROWS, rows) * pitch;
    }
    words = larger(words, plan_quads(kernel, rows, terms, is_resident));
    geometry->prefetches = index_constant(nest->pool, !is_resident);
    geometry->block = index_constant(nest->pool, block);
    kernel->scratch =
        tensor_new(nest->pool, DTYPE_FLOAT32, TUPLE(index_constant(nest->pool, words / 2)));
}
