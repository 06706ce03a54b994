// Products and depthwise layers of 8- and 16-bit levels for microcontrollers: runtime/micro.
#include "routines/micro.h"

#include <math.h>

#include "base/integer.h"
#include "ir/fold.h"
#include "routines/integer_matmul.h"

enum {
    QUAD = 4,
    MOST_WASTED_BYTES = 1024,
};

static bool match_levels(Expr e, Widening *parts) {
    return match_widening(e, parts) && expr_equals(parts->scale, 1);
}

static bool is_input(const Widening *parts) {
    DType dtype = parts->load->dtype;
    return (dtype_is_byte(dtype) || dtype == DTYPE_INT16) && expr_is_constant(parts->zero);
}

// They are stored centred, as int8.
static bool are_weights(const Widening *parts) {
    if (dtype_info(parts->load->dtype)->bits > 8 || !expr_is_static(parts->load) ||
        !expr_is_static(parts->zero))
        return false;
    if (parts->load->dtype == DTYPE_INT8 && expr_equals(parts->zero, 0))
        return true;
    Range levels = value_range(parts->load), zero = value_range(parts->zero);
    return levels.low - zero.high >= INT8_MIN && levels.high - zero.low <= INT8_MAX;
}

// Only 16-bit levels with no zero point may be summed in int64.
static bool put_input_first(Nest *nest) {
    Widening sides[2];
    const Expr *factors = nest->body->operands;
    if (nest->body->op != OP_MULTIPLY || !match_levels(factors[0], &sides[0]) ||
        !match_levels(factors[1], &sides[1]))
        return false;
    int input = sides[0].load->tensor->is_static;
    nest->body = expr_multiply(factors[input], factors[!input]);
    return is_input(&sides[input]) && are_weights(&sides[!input]) &&
           (nest->body->dtype == DTYPE_INT32 ||
            (sides[input].load->dtype == DTYPE_INT16 && expr_equals(sides[input].zero, 0)));
}

// Instructions for each term, with the gathering of a row and the columns that pad a panel.
static double product_cost(const Nest *nest, Axes columns) {
    double count = count_points(nest, columns);
    return (ceil(count / QUAD) * QUAD + 8) / count;
}

// The axis along which both operands move, and the input's levels lie side by side.
static Axes channel_axis(const Nest *nest, Expr input, Expr weights) {
    AxisList axes = axis_list(input->axes & weights->axes & first_axes(nest->kept));
    for (int k = 0; k < axes.count; k++)
        if (index_is(index_stride(load_offset(input), axes.at[k]), 1))
            return axis_bit(axes.at[k]);
    return 0;
}

// Padding one or two columns to four would enlarge weights that are read only once.
static bool is_wasteful(const Nest *nest, Expr weights, Axes columns) {
    return count_points(nest, columns) <= 2 && !(moving_axes(nest) & ~weights->axes) &&
           count_points(nest, weights->axes) > MOST_WASTED_BYTES;
}

bool choose_micro_routine(Nest *nest, const Routine **routine, Axes *columns) {
    enum { DEPTHWISE_COST = 3 };
    if (!nest_is_sum_of_products(nest) || nest->output->is_static ||
        (nest->body->dtype != DTYPE_INT32 && nest->body->dtype != DTYPE_INT64) ||
        !expr_equals(nest->initial, 0) || !(nest->finish->has & HAS_ACCUMULATOR) ||
        nest->box.rank >= MAX_AXES - 4 || shape_max_count(nest->box) == 0)
        return false;
    split_divided_axes(nest);
    if (nest->box.rank >= MAX_AXES - 4 || !put_input_first(nest))
        return false;
    Expr input = stored_load(nest->body->operands[0]), weights = nest->body->operands[1];
    Axes terms = moving_axes(nest) & nest_reduced_axes(nest);
    if (input->op != OP_LOAD || !index_is_affine(load_offset(input), input->axes) || !terms ||
        (terms & ~weights->axes))
        return false;
    bool is_wide = nest->body->dtype == DTYPE_INT64;
    Axes channels = is_wide ? 0 : channel_axis(nest, input, weights);
    *columns = weights->axes & ~input->axes & first_axes(nest->kept);
    *routine = is_wide ? &routine_micro_wide_product : &routine_micro_product;
    if (channels && product_cost(nest, *columns) > DEPTHWISE_COST) {
        *columns = channels;
        *routine = &routine_micro_depthwise;
    }
    if (*columns & nest->guard->axes)
        return false;
    if (!*columns && weights->axes & first_axes(nest->kept)) // each column would gather its own row
        return false;
    if (!*columns) {
        AxisList order = axis_list(first_axes(nest->kept));
        order.at[order.count++] = NEW_AXIS;
        *columns = axis_bit(nest->kept);
        axis_list_append(&order, axis_list(nest_reduced_axes(nest)));
        reorder_axes(nest, order, nest->kept + 1);
    }
    return !is_wasteful(nest, nest->body->operands[1], *columns);
}

// The sum of each column's weights, times a constant.
static Expr sum_weights(Graph *graph, const Nest *nest, int64_t factor) {
    Expr weights = nest->body->operands[1];
    AxisList kept = axis_list(weights->axes & first_axes(nest->kept));
    Shape shape = {0};
    Tuple position = {0}, values = {.rank = nest->box.rank};
    for (int k = 0; k < kept.count; k++) {
        tuple_push(&shape, nest->box.at[kept.at[k]]);
        tuple_push(&position, nest_variable(nest, kept.at[k]));
        values.at[kept.at[k]] = index_variable(k, shape.at[k]);
    }
    Nest sum = nest_over(graph->pool, shape);
    for (int axis = nest->kept; axis < nest->box.rank; axis++)
        values.at[axis] = nest_add_axis(&sum, nest->box.at[axis]);
    nest_reduce(&sum, COMBINE_SUM, expr_substitute(weights, &values));
    sum.finish = expr_multiply(sum.finish, expr_like(sum.finish, (double)factor));
    Tensor *sums = graph_add(graph, &sum, DTYPE_INT32);
    fold_data(sums);
    return expr_load(sums, position);
}

// The addition that is the accumulator's one use, or NULL.
static Expr only_addition(Expr finish) {
    Expr user = NULL;
    int uses = 0;
    FOR_EACH_OF (e, expr_parts(finish)) {
        for (int k = 0; k < e->count; k++) {
            user = e->operands[k]->op == OP_ACCUMULATOR ? e : user;
            uses += e->operands[k]->op == OP_ACCUMULATOR;
        }
    }
    return uses == 1 && user->op == OP_ADD && user->operands[0]->op == OP_ACCUMULATOR ? user : NULL;
}

bool fold_zero_point(Graph *graph, Nest *nest, const Routine *routine) {
    Widening input;
    ENSURE(graph->context, match_widening(nest->body->operands[0], &input));
    bool is_flipped = routine->is_product && input.load->dtype == DTYPE_UINT8;
    int64_t zero = input.zero->value.integer - (is_flipped ? 128 : 0);
    Expr surplus = zero ? sum_weights(graph, nest, zero) : NULL;
    if (!surplus || expr_equals(surplus, 0))
        return false;
    Expr total = expr_accumulator(graph->pool, DTYPE_INT32), biased = only_addition(nest->finish);
    if (biased &&
        (!expr_is_static(biased->operands[1]) || !is_safe_to_evaluate(biased->operands[1]) ||
         (biased->operands[1]->axes & ~surplus->axes)))
        biased = NULL;
    Expr bias = expr_subtract(biased ? biased->operands[1] : expr_like(total, 0), surplus);
    bias = hoist(graph, nest, bias, axis_list(bias->axes));
    nest->finish = expr_replace(nest->finish, biased ? biased : total,
                                expr_add(expr_add(total, surplus), bias));
    return true;
}

Expr sum_with_surplus(const Nest *nest) {
    Expr sum = only_addition(nest->finish);
    ENSURE(nest->pool->context, sum);
    return sum;
}

static Expr pack_centred(Graph *graph, const Nest *nest, Expr weights, int columns, int terms) {
    return pack_terms(graph, nest, expr_cast(weights, DTYPE_INT8),
                      expr_number(graph->pool, DTYPE_INT8, 0), columns, terms);
}

static Expr pack_quads(Graph *graph, const Nest *nest, Expr weights) {
    return pack_centred(graph, nest, weights, QUAD, QUAD);
}

static Expr pack_taps(Graph *graph, const Nest *nest, Expr weights) {
    return pack_centred(graph, nest, weights, GK_PANEL, 1);
}

static void lower_depthwise(Kernel *kernel) {
    Geometry *geometry = &kernel->geometry;
    geometry->bits = index_constant(kernel->nest.pool, dtype_info(kernel->input->dtype)->bits);
    geometry->span = geometry->columns;
}

// A row is read in place if it is whole quads, with no gap and no padding.
static void lower_product(Kernel *kernel) {
    Pool *pool = kernel->nest.pool;
    Geometry *geometry = &kernel->geometry;
    gk_shape shape = largest_shape(geometry);
    bool is_in_place = gk_term_count(&shape) == shape.depth && shape.depth % QUAD == 0 &&
                       index_is(geometry->depth_stride, 1) && kernel->input->dtype != DTYPE_UINT8 &&
                       expr_equals(kernel->node->nest.guard, 1);
    geometry->bits = index_constant(pool, dtype_info(kernel->input->dtype)->bits);
    geometry->span = index_constant(pool, is_in_place ? 0 : round_up(gk_term_count(&shape), QUAD));
    geometry->block = index_constant(pool, gk_row_count(&shape) > 1 ? 2 : 1);
}

#define MICRO(name, sizes)                                                                   \
#name, .is_integer = true, .is_micro = true, .is_special = true, .combine = COMBINE_SUM, \
           .methods = {&(const Method){#name, .scratch = (sizes) } }
#define MICRO_PRODUCT(name)                                                        \
    MICRO(name, gk_micro_product_scratch), .is_product = true, .pack = pack_quads, \
                                           .lower = lower_product, .pace = 0.6

const Routine routine_micro_product = {MICRO_PRODUCT(micro_product)};
const Routine routine_micro_wide_product = {MICRO_PRODUCT(micro_wide_product)};
const Routine routine_micro_depthwise = {MICRO(micro_depthwise, gk_micro_depthwise_scratch),
                                         .pack = pack_taps, .lower = lower_depthwise, .pace = 0.25};
