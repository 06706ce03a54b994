// Picks a tuned routine for a reduction by the roles of its axes, never by its operator.
// A kept axis that only the input moves along is a row; only the weights, a column; both, a batch
// axis or, with nothing better to run as vectors, the channel of a depthwise window.
#include <math.h>

#include "base/integer.h"
#include "passes/passes.h"
#include "routines/block_matmul.h"
#include "routines/integer_matmul.h"
#include "routines/micro.h"
#include "routines/operands.h"
#include "target/cost.h"
#include "target/formats.h"

enum {
    MIN_CHANNELS = 4,
    MANY_ROWS = 64,
    MIN_GUARDED_DEPTH = 16, // below this, padding a copy costs less than testing each tap
};

// One way to run a nest.
typedef struct {
    const Routine *routine;
    Expr input, weights; // the weights may be NULL
    Axes columns;
    double cost; // in cycles, roughly
} Choice;

// The load that a routine would read, or that widen_input would copy.
static Expr source_load(Expr input) {
    return is_float_format(stored_load(input)->dtype) ? stored_load(input) : input_load(input);
}

static Index input_offset(Expr input) { return load_offset(source_load(input)); }

static bool is_affine_load(Expr e) {
    return source_load(e)->op == OP_LOAD && index_is_affine(input_offset(e), e->axes);
}

// As the pass `caches` leaves them.
static bool is_in_panels(const Nest *nest, Expr weights, Axes columns) {
    weights = stored_load(weights);
    if (weights->op != OP_LOAD ||
        (weights->dtype != DTYPE_FLOAT32 && !is_float_format(weights->dtype)) ||
        !weights->tensor->is_cache || __builtin_popcountll(columns) != 1)
        return false;
    Index column = nest_variable(nest, __builtin_ctzll(columns)),
          panel = index_constant(nest->pool, GK_PANEL);
    int last = weights->count - 1, panels = 0, others = 0;
    for (int k = 0; k < last; k++) {
        Index at = weights->operands[k];
        panels += at == index_divide(column, panel);
        others += at != index_divide(column, panel) && !(at->axes & columns) &&
                  index_is_affine(at, at->axes);
    }
    return weights->tensor->shape.at[last] == panel &&
           weights->operands[last] == index_modulo(column, panel) && panels > 0 &&
           panels + others == last && expr_equals(nest->guard, 1);
}

// Whether run-time weights can be read where they are, as whole panels.
static bool reads_in_place(const Nest *nest, Expr weights, Axes columns) {
    if (is_in_panels(nest, weights, columns))
        return true;
    if (weights->op != OP_LOAD || !is_affine_load(weights) || weights->tensor->is_static ||
        !load_is_in_bounds(weights) || !expr_equals(guard_within(nest, weights->axes), 1))
        return false;
    // Packing pays for itself when many rows would each walk down scattered weights.
    if (count_points(nest, first_axes(nest->kept) & ~weights->axes) >= MANY_ROWS)
        return false;
    Size count = index_constant(nest->pool, 1);
    AxisList list = axis_list(columns);
    for (int k = 0; k < list.count; k++)
        count = index_multiply(count, nest->box.at[list.at[k]]);
    return index_is(index_modulo(count, index_constant(nest->pool, GK_PANEL)), 0) &&
           is_contiguous(nest, load_offset(weights), columns);
}

static double estimate(const Nest *nest, const Choice *choice) {
    double cost = routine_cycles(nest, choice->routine, choice->columns);
    Expr weights = choice->weights;
    if (weights && !expr_is_static(weights) && !reads_in_place(nest, weights, choice->columns))
        cost += count_points(nest, weights->axes);
    if (!is_affine_load(choice->input))
        cost += count_points(nest, choice->input->axes);
    else if (!choice->routine->is_product &&
             !is_contiguous(nest, input_offset(choice->input), choice->columns))
        cost += fmin(count_points(nest, choice->input->axes),
                     (double)shape_max_count(source_load(choice->input)->tensor->shape));
    return cost;
}

// A routine skips a term by reading zero for the input, which is how padding works. Under any other
// guard that would turn an infinity among run-time weights, which must be left out, into NaN.
static bool can_skip_terms(const Nest *nest, const Choice *choice) {
    if (!choice->weights || expr_is_static(choice->weights) ||
        !(nest->guard->axes & ~choice->weights->axes))
        return true;
    FOR_EACH_OF (load, expr_find(choice->input, OP_LOAD))
        if (!load_is_in_bounds(load))
            return true;
    return false;
}

static void consider(const Nest *nest, Choice choice, Choice *best) {
    if (!choice.columns || (choice.columns & nest->guard->axes) || !can_skip_terms(nest, &choice))
        return;
    if (is_integer_product(nest) && input_load(choice.input) == choice.input)
        return;
    choice.cost = estimate(nest, &choice);
    if (choice.cost < best->cost)
        *best = choice;
}

// Whether a copy of the input with its axes in another order would be contiguous along `axis`.
static bool could_be_contiguous(Expr load, int axis) {
    for (int k = 0; k < load->count; k++)
        if (stride_size(load->operands[k], axis) > 1)
            return false;
    return true;
}

// Windows run as vectors along an axis that the output has contiguous.
static void consider_windows(const Nest *nest, Choice choice, Choice *best) {
    if (!is_affine_load(choice.input))
        return;
    Axes shared = choice.input->axes & (choice.weights ? choice.weights->axes : ~(Axes)0);
    AxisList axes = axis_list(shared & first_axes(nest->kept));
    for (int k = 0; k < axes.count; k++) {
        choice.columns = axis_bit(axes.at[k]);
        bool can_copy = choice.weights && (choice.input->axes & ~choice.weights->axes) &&
                        could_be_contiguous(source_load(choice.input), axes.at[k]);
        if (nest->box.at[axes.at[k]]->high >= MIN_CHANNELS &&
            (can_copy || is_contiguous(nest, input_offset(choice.input), choice.columns)))
            consider(nest, choice, best);
    }
}

// The type of a product that is neither of floats nor of levels, if a routine could take it.
static DType wide_type(const Nest *nest) {
    const Expr *sides = nest->body->operands;
    bool is_wide = nest_is_sum_of_products(nest) && nest->body->dtype != DTYPE_FLOAT32 &&
                   stored_load(sides[0]) == sides[0] && stored_load(sides[1]) == sides[1];
    return is_wide && (nest->finish->has & HAS_ACCUMULATOR) ? nest->body->dtype : DTYPE_NONE;
}

// Weighs each plain routine for one way to see the body as an input and weights.
static void consider_routines(const Nest *nest, Expr input, Expr weights, Choice *best) {
    Axes reduced = nest_reduced_axes(nest);
    Axes moved = input->axes & reduced;
    if (weights && !(moved && (weights->axes & reduced)))
        return;
    for (const Routine *const *row = routines; *row; row++) {
        Choice choice = {*row, input, weights, 0, 0};
        if ((*row)->refines || (*row)->is_special || (*row)->spread ||
            (*row)->combine != nest->combine || (*row)->wide_type != wide_type(nest) ||
            !(*row)->pack != !weights)
            continue;
        if (!(*row)->is_product) {
            consider_windows(nest, choice, best);
        } else if (weights && (*row)->is_integer == is_integer_product(nest)) {
            choice.columns = weights->axes & ~input->axes & first_axes(nest->kept);
            consider(nest, choice, best);
        }
    }
}

// Where small groups of channels lie side by side, and each gives as many as it takes, a vector
// spans several of them.
static void join_groups(const Nest *nest, Choice *choice) {
    enum { MOST_CHANNELS = 8 };
    int column = __builtin_ctzll(choice->columns);
    int64_t size = nest->box.at[column]->high;
    if (choice->routine != &routine_matmul || choice->input->op != OP_LOAD ||
        !is_affine_load(choice->input) || choice->columns != axis_bit(column) ||
        size > MOST_CHANNELS || (size & (size - 1)) || !expr_is_static(choice->weights))
        return;
    Index input = input_offset(choice->input);
    Axes groups = 0, depth = 0;
    for (int axis = 0; axis < nest->box.rank; axis++) {
        if (axis >= nest->kept && nest->box.at[axis] == nest->box.at[column] &&
            index_is(index_stride(input, axis), 1))
            depth = axis_bit(axis);
        if (axis < nest->kept && (choice->weights->axes & axis_bit(axis)) &&
            index_is(index_stride(input, axis), size))
            groups = axis_bit(axis);
    }
    if (groups && depth && !((groups | depth) & nest->guard->axes) &&
        is_contiguous(nest, store_offset(nest), groups | choice->columns) &&
        stride_size(store_offset(nest), column) == 1)
        *choice =
            (Choice){&routine_grouped, choice->input, choice->weights, groups | choice->columns, 0};
}

static Choice choose(const Nest *nest) {
    Choice best = {.cost = routine_cycles(nest, NULL, 0)};
    if (!nest_is_sum_of_products(nest))
        consider_routines(nest, nest->body, NULL, &best);
    for (int side = 0; side < 2 && nest_is_sum_of_products(nest); side++)
        consider_routines(nest, nest->body->operands[side], nest->body->operands[!side], &best);
    return best;
}

// Puts the axes in the order that Tuning describes, and the input first in the body.
static Tuning arrange(Nest *nest, const Choice *choice) {
    Axes kept = moving_axes(nest) & first_axes(nest->kept) & ~choice->columns;
    Axes shared = choice->weights ? kept & choice->weights->axes : 0;
    AxisList order = axis_list(shared), rows = axis_list(kept & ~shared);
    AxisList columns = axis_list(choice->columns);
    AxisList taps = axis_list(moving_axes(nest) & nest_reduced_axes(nest));
    axis_list_sort(&rows, store_offset(nest));
    axis_list_sort(&columns, store_offset(nest));
    Expr load = choice->routine->is_micro ? stored_load(choice->input) : input_load(choice->input);
    if (load->op == OP_LOAD)
        axis_list_sort(&taps, load_offset(load));

    Tuning tuning = {choice->routine,
                     .batch_axes = order.count + (int)larger(rows.count - WINDOW_AXES, 0)};
    axis_list_append(&order, rows);
    axis_list_append(&order, columns);
    int kept_count = order.count;
    axis_list_append(&order, taps);
    if (choice->weights)
        nest->body = expr_multiply(choice->input, choice->weights);
    reorder_axes(nest, order, kept_count);
    for (int k = 1; k < columns.count; k++)
        merge_axes(nest, nest->kept - 2);
    return tuning;
}

// Whether the guard says no more than that the input is within its tensor.
static bool guards_only(const Nest *nest, Expr input) {
    Expr load = input_load(input);
    ExprList tests = expr_conjuncts(nest->guard), bounds = expr_conjuncts(bounds_of_load(load));
    int matches = 0;
    FOR_EACH (test, tests)
        matches += LIST_HAS(bounds, test);
    return matches == tests.count;
}

// What a routine loads. A float product takes no levels, so they have to be widened first.
static Expr routine_load(const Routine *routine, Expr input) {
    return routine->is_product && !routine->is_integer ? input : input_load(input);
}

// Whether the routine can read the input where it is, and at full speed.
static bool suits(const Nest *nest, const Tuning *tuning, Expr input, Geometry *geometry) {
    if (routine_load(tuning->routine, input)->op != OP_LOAD ||
        !describe_geometry(nest, tuning, geometry))
        return false;
    if (!tuning->routine->is_product)
        return tuning->routine->has_groups ||
               is_contiguous(nest, input_offset(input), axis_bit(nest->kept - 1));
    return expr_equals(nest->guard, 1) ||
           (!tuning->routine->wide_type && index_is(geometry->depth_stride, 1) &&
            geometry->depth->high >= MIN_GUARDED_DEPTH);
}

// Tries the input as it is, then a padded copy, then a copy of every element that each row reads.
static bool prepare_input(Graph *graph, Nest *nest, Tuning *tuning, Expr input, Expr weights) {
    Geometry geometry;
    bool is_product = tuning->routine->is_product;
    nest->body = weights ? expr_multiply(input, weights) : input;
    if (suits(nest, tuning, input, &geometry))
        return true;
    if (!weights)
        return false;
    Nest unguarded = *nest;
    unguarded.guard = expr_bool(graph->pool, true);
    if (is_affine_load(input) && input_load(input)->op == OP_LOAD && guards_only(nest, input)) {
        Expr padded = copy_operand(graph, input, is_product ? -1 : nest->kept - 1, true);
        unguarded.body = expr_multiply(padded, weights);
        if (unguarded.body->op == OP_MULTIPLY && suits(&unguarded, tuning, padded, &geometry)) {
            *nest = unguarded;
            return true;
        }
    }
    Axes axes = input->axes | nest->guard->axes | nest_reduced_axes(nest);
    if (!is_product || count_points(nest, axes) > INT32_MAX)
        return false;
    Expr load = routine_load(tuning->routine, input);
    Expr term =
        expr_select(nest->guard, load, load == input ? expr_like(input, 0) : stored_zero(input));
    int first_copy = graph->nodes.count;
    Expr dense = expr_replace(input, load, hoist(graph, nest, term, axis_list(axes)));
    if (graph->nodes.count > first_copy)
        graph->nodes.items[first_copy]->purpose = "unfold";
    unguarded.body = expr_multiply(dense, weights);
    *nest = unguarded;
    return nest->body->op == OP_MULTIPLY && suits(nest, tuning, dense, &geometry);
}

// A product reads a copy of its input with a long axis of terms last, if that is not so already and
// each element is used often. The copy has the padding too, unless that would be much of it.
static void put_channels_last(Graph *graph, Nest *nest, Choice *choice) {
    enum { SHORT_DEPTH = 8, LONG_DEPTH = 256, MANY_COLUMNS = 96 };
    Expr input = choice->input;
    if (!choice->routine->is_product || !is_affine_load(input) ||
        source_load(input) != input_load(input) || !guards_only(nest, input))
        return;
    AxisList taps = axis_list(nest_reduced_axes(nest) & input->axes);
    axis_list_sort(&taps, input_offset(input));
    Expr load = input_load(input);
    double elements = (double)shape_max_count(load->tensor->shape), region = 1;
    int last = taps.count ? taps.at[taps.count - 1] : -1;
    if (last < 0 ||
        (nest->box.at[last]->high >= SHORT_DEPTH && stride_size(input_offset(input), last) == 1))
        return;
    if (taps.count > 1
            ? count_points(nest, input->axes) < 2 * elements
            : count_points(nest, input->axes) < elements || load->tensor->is_static ||
                  nest->box.at[last]->high < LONG_DEPTH ||
                  count_points(nest, first_axes(nest->kept) & ~choice->columns) < MANY_ROWS ||
                  count_points(nest, choice->columns) < MANY_COLUMNS)
        return;
    for (int k = 0; k < load->count; k++)
        region *= (double)(load->operands[k]->high - load->operands[k]->low + 1);
    int64_t least = is_integer_product(nest) ? 2 : MIN_GUARDED_DEPTH;
    for (int k = 0; k < taps.count; k++) {
        if (nest->box.at[taps.at[k]]->low < least || (nest->guard->axes & axis_bit(taps.at[k])))
            continue;
        if (stride_size(input_offset(input), taps.at[k]) == 1)
            return;
        bool pads = region <= 1.5 * elements;
        choice->input = copy_operand(graph, input, taps.at[k], pads);
        nest->guard = pads ? expr_bool(graph->pool, true) : nest->guard;
        return;
    }
}

// A product reads each element many times, so it reads narrow floats from a widened copy.
static void widen_input(Graph *graph, const Nest *nest, Choice *choice) {
    Expr load = stored_load(choice->input);
    if (load == choice->input || !is_float_format(load->dtype) ||
        count_points(nest, load->axes) < (double)shape_max_count(load->tensor->shape) / 2)
        return;
    Shape shape = load->tensor->shape;
    Expr element = expr_cast(expr_load(load->tensor, shape_variables(shape)), DTYPE_FLOAT32);
    choice->input = expr_load(graph_map(graph, shape, element), load_position(load));
}

// There are enough for the direct product, whose bundles of terms are the longest, as a transform
// may be given up later.
static void add_zeros(Graph *graph, Node *node) {
    Geometry geometry;
    const Routine *routine = node->tuning->routine;
    bool skips_taps =
        routine->is_product && !routine->is_integer && !expr_equals(node->nest.guard, 1);
    if ((!skips_taps && !node->tuning->transformed) ||
        !describe_geometry(&node->nest, without_transform(node)->tuning, &geometry))
        return;
    Tuning *tuning = duplicate(graph->context, node->tuning, 1, sizeof *tuning);
    node->tuning = tuning;
    int64_t depth = geometry.depth->high;
    tuning->zeros = tensor_constant(graph->pool, DTYPE_FLOAT32, TUPLE(graph_size(graph, depth)),
                                    NEW(graph->context, float, depth));
}

static bool is_tunable(const Node *node) {
    const Nest *nest = &node->nest;
    if (node->kind != NODE_NEST || !nest_is_reduction(nest) || nest->output->is_static)
        return false;
    bool is_of_floats =
        nest->body->dtype == DTYPE_FLOAT32 &&
        (dtype_is_byte(nest->output->dtype) ? is_quantize(nest->finish)
                                            : find_format(nest->output->dtype) != NULL);
    return (is_of_floats || wide_type(nest) || is_integer_product(nest)) &&
           nest->initial == combine_identity(nest->pool, nest->combine, nest->body->dtype) &&
           nest->box.rank < MAX_AXES - 2 && shape_max_count(nest->box) > 0;
}

static bool copies_at_run_time(const Graph *graph, int first_copy) {
    for (int k = first_copy; k < graph->nodes.count; k++)
        if (!graph->nodes.items[k]->nest.output->is_static)
            return true;
    return false;
}

// Copies made for an attempt that fails are left for the removal of dead nodes.
static void tune(Graph *graph, Node *node) {
    int first_copy = graph->nodes.count;
    Nest nest = node->nest;
    bool reads_panels = false;
    for (int side = 0; side < 2 && nest_is_sum_of_products(&nest); side++)
        reads_panels |= nest.kept &&
                        is_in_panels(&nest, nest.body->operands[side], axis_bit(nest.kept - 1)) &&
                        count_divisions(&nest) == 2;
    if (!reads_panels)
        split_divided_axes(&nest);
    Choice choice = choose(&nest);
    if (!choice.columns)
        return;
    widen_input(graph, &nest, &choice);
    join_groups(&nest, &choice);
    if (!choice.weights)
        nest.body = choice.input;
    put_channels_last(graph, &nest, &choice);
    Tuning tuning = arrange(&nest, &choice);
    if (!tuning.routine->is_integer && is_integer_product(&nest) && !sum_in_floats(&nest))
        return;
    Expr input = nest.body, weights = NULL;
    if (tuning.routine->pack) {
        input = nest.body->operands[0];
        weights = nest.body->operands[1];
        if (!reads_in_place(&nest, weights, axis_bit(nest.kept - 1)))
            weights = tuning.routine->pack(graph, &nest, weights);
    }
    if ((weights && stored_load(weights)->op != OP_LOAD) ||
        !prepare_input(graph, &nest, &tuning, input, weights))
        return;
    if (graph->options->makes_no_copies && copies_at_run_time(graph, first_copy))
        return;
    node->nest = nest;
    node->tuning = duplicate(graph->context, &tuning, 1, sizeof tuning);
    refine_routine(graph, node, allowed_refinements(graph, false), 1);
    add_zeros(graph, node);
}

// The routines of microcontrollers copy rows to their scratch, and nothing else.
static void tune_as_micro(Graph *graph, Node *node) {
    Nest nest = node->nest;
    Choice choice = {0};
    if (!choose_micro_routine(&nest, &choice.routine, &choice.columns))
        return;
    choice.input = nest.body->operands[0];
    choice.weights = nest.body->operands[1];
    Tuning tuning = arrange(&nest, &choice);
    Expr weights = tuning.routine->pack(graph, &nest, nest.body->operands[1]);
    nest.body = expr_multiply(nest.body->operands[0], weights);
    if (stored_load(weights)->op != OP_LOAD || !can_run_routine(&nest, &tuning, &(Geometry){0}))
        return;
    tuning.has_surplus = fold_zero_point(graph, &nest, tuning.routine);
    node->nest = nest;
    node->tuning = duplicate(graph->context, &tuning, 1, sizeof tuning);
}

// A routine's vectors of results would be stored a lane at a time where the output's layout is
// fixed otherwise. So they go to a tensor of their own, and a map moves them.
static void store_in_order(Graph *graph, Node *node) {
    enum { MIN_RESULTS = 16 * 1024, MIN_SIDE = 8 };
    Nest *nest = &node->nest;
    Index offset = store_offset(nest);
    bool has_long_rows = !index_stride(offset, nest->kept - 1);
    for (int axis = 0; axis < nest->kept - 1; axis++)
        has_long_rows |= stride_size(offset, axis) == 1 && nest->box.at[axis]->high >= MIN_SIDE;
    if (!has_long_rows || stride_size(offset, nest->kept - 1) == 1 ||
        nest->box.at[nest->kept - 1]->high < MIN_SIDE || !find_format(nest->output->dtype) ||
        count_points(nest, first_axes(nest->kept)) < MIN_RESULTS)
        return;
    Nest move = nest_over(graph->pool, tuple_slice(nest->box, 0, nest->kept));
    Tensor *results = tensor_new(graph->pool, nest->output->dtype, move.box);
    Tuple in_order = move.store;
    move.body = expr_load(results, in_order);
    move.store = nest->store;
    move.output = nest->output;
    nest->store = in_order;
    nest->output = results;
    results->writer = node;
    PUSH(graph->context, graph->nodes, node_new(&move, node->origins));
}

void pack_pass(Graph *graph) {
    bool is_micro = is_for_micro(graph->pool);
    FOR_EACH_OF (node, take_nodes(graph)) {
        int first_copy = graph->nodes.count;
        if (is_micro && node->kind == NODE_NEST && !graph->options->makes_no_copies)
            tune_as_micro(graph, node);
        else if (!is_micro && !tune_blocks(graph, node, is_tunable(node)) && is_tunable(node))
            tune(graph, node);
        for (int k = first_copy; k < graph->nodes.count; k++)
            node_add_origins(graph->context, graph->nodes.items[k], node);
        PUSH(graph->context, graph->nodes, node);
        if (node->tuning && !is_micro && !graph->options->has_workspace_limit)
            store_in_order(graph, node);
    }
    common_pass(graph); // products that share weights share their packed copy
    prune_pass(graph);
}
