// Products and convolutions of 8-bit levels: runtime/products/words.h and quads.h.
#include "routines/integer_matmul.h"

#include "base/integer.h"
#include "routines/operands.h"

enum {
    GREATEST_PRODUCT = 255 * 255,
    EXACT_FLOATS = 1 << 24, // every whole number up to this is a float
    MIN_QUAD_TILES = 4,
    MAX_QUAD_TILES = 32,
};

double greatest_sum(const Nest *nest) {
    return count_points(nest, nest_reduced_axes(nest)) * GREATEST_PRODUCT;
}

Expr finish_of_floats(Expr finish) {
    Expr sum = expr_cast(expr_accumulator(finish->pool, DTYPE_INT32), DTYPE_FLOAT32);
    Expr changed = expr_replace(finish, sum, expr_accumulator(finish->pool, DTYPE_FLOAT32));
    return needs_exact_sums(changed) ? finish : changed;
}

bool needs_exact_sums(Expr finish) {
    FOR_EACH_OF (sum, expr_find(finish, OP_ACCUMULATOR))
        if (sum->dtype != DTYPE_FLOAT32)
            return true;
    return false;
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

Expr pack_terms(Graph *graph, const Nest *nest, Expr level, Expr zero, int panel_columns,
                int group_terms) {
    int has_zeros = !expr_equals(zero, 0), column_axis = nest->kept - 1;
    Size group = graph_size(graph, group_terms), width = graph_size(graph, panel_columns);
    Size terms = shape_count(graph->pool, term_shape(nest)), columns = nest->box.at[column_axis];

    Shape shape = {0};
    Tuple batch = {0}, values = {.rank = nest->box.rank};
    AxisList batch_axes = axis_list((level->axes | zero->axes) & first_axes(column_axis));
    for (int k = 0; k < batch_axes.count; k++) {
        tuple_push(&shape, nest->box.at[batch_axes.at[k]]);
        tuple_push(&batch, nest_variable(nest, batch_axes.at[k]));
        values.at[batch_axes.at[k]] = index_variable(k, shape.at[k]);
    }
    Size groups = index_offset(index_divide_up(terms, group), has_zeros);
    shape = tuple_join(shape, TUPLE(index_divide_up(columns, width), groups, width, group));

    Nest pack = nest_over(graph->pool, shape);
    const Index *at = pack.store.at + batch.rank;
    Index term = index_add(index_scale(index_offset(at[1], -has_zeros), group_terms), at[3]);
    Index column = index_add(index_multiply(at[0], width), at[2]);
    Tuple taps = shape_unflatten(term_shape(nest), index_max(term, graph_size(graph, 0)));
    values.at[column_axis] = column;
    for (int k = 0; k < taps.rank; k++)
        values.at[nest->kept + k] = taps.at[k];
    level = expr_select(guard_within(nest, level->axes), level, zero);
    level = expr_select(index_within(term, terms), expr_substitute(level, &values),
                        expr_substitute(zero, &values));
    pack.body = expr_select(index_less(column, columns), level, expr_like(level, 0));
    pack.output = tensor_new(graph->pool, DTYPE_INT8, shape);
    append_map(graph, &pack, "pack");

    column = nest_variable(nest, column_axis);
    term = dense_term(nest);
    Index panel = index_divide(column, width), place = index_modulo(column, width);
    Index first = graph_size(graph, 0), row = index_offset(index_divide(term, group), has_zeros);
    level = expr_load(pack.output,
                      tuple_join(batch, TUPLE(panel, row, place, index_modulo(term, group))));
    if (has_zeros)
        zero = expr_load(pack.output, tuple_join(batch, TUPLE(panel, first, place, first)));
    return expr_subtract(expr_cast(level, nest->body->dtype), expr_cast(zero, nest->body->dtype));
}

Expr pack_duos(Graph *graph, const Nest *nest, Expr weights) {
    Widening parts;
    ENSURE(graph->context, match_widening(weights, &parts));
    return pack_terms(graph, nest, as_int8(parts.load, parts.load->dtype),
                      as_int8(parts.zero, parts.load->dtype), GK_PANEL, 2);
}

Index term_number(const Nest *nest) {
    Expr weights = nest->body->operands[1], load = stored_load(weights);
    if (load->op != OP_LOAD)
        return NULL;
    int has_zeros = weights->op == OP_SUBTRACT, axis = load->count - 3;
    Size group = load->tensor->shape.at[axis + 2],
         terms = shape_count(nest->pool, term_shape(nest));
    Index term = dense_term(nest);
    bool is_whole =
        load->tensor->shape.at[axis] == index_offset(index_divide_up(terms, group), has_zeros) &&
        load->operands[axis] == index_offset(index_divide(term, group), has_zeros);
    return is_whole ? term : NULL;
}

int64_t word_tiles(const Kernel *kernel, int64_t words, int64_t least) {
    return larger(second_cache(kernel->nest.pool, 3) / (2 * words * GK_ROWS), least);
}

int64_t even_block(int64_t rows, int64_t most) {
    int64_t tiles = larger(ceil_divide(rows, GK_ROWS), 1);
    return ceil_divide(tiles, ceil_divide(tiles, most));
}

// Weights that stay in the second-level cache need only a few rows at a time.
static void lower(Kernel *kernel) {
    Pool *pool = kernel->nest.pool;
    Geometry *geometry = &kernel->geometry;
    gk_shape shape = largest_shape(geometry);
    bool is_resident = gk_term_count(&shape) * shape.columns <= second_cache(pool, 2);
    int64_t bytes = is_resident ? first_cache(pool, 4) : second_cache(pool, 3);
    int64_t quads = larger(bytes / (gk_pitch(&shape, 4) * GK_ROWS), MIN_QUAD_TILES);
    int64_t duos = is_resident ? 1 : word_tiles(kernel, gk_pitch(&shape, 2), 1);
    geometry->prefetches = index_constant(pool, !is_resident);
    geometry->block = index_constant(pool, even_block(gk_row_count(&shape), duos));
    geometry->own_block =
        index_constant(pool, even_block(gk_row_count(&shape), smaller(quads, MAX_QUAD_TILES)));
}

static bool may_have_rows(const Geometry *geometry) {
    gk_shape shape = largest_shape(geometry);
    return gk_row_count(&shape) > 1;
}

const Method method_quads = {"by_quads", FEATURE_QUADS, gk_by_quads_scratch, may_have_rows};
const Method method_duos = {"by_duos", .scratch = gk_by_duos_scratch};

const Routine routine_integer_matmul = {
    "integer_matmul",
    INTEGER_PRODUCT,
    .pace = 1.75,
    .lower = lower,
    .methods = {&method_quads, &method_duos},
};
