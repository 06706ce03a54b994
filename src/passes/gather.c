// A scatter's output cell o takes the terms at the points p for which store(p) = o. This pass
// gives the nest the axes of o as well, and solves those equations for as many of p's variables
// as it can. The rest are reduced. A stride s whose phases r differ in their taps gives a reduction
// for each, and a map that interleaves them:  select(i % s < r + 1, phase_r[i / s], ...)
#include "passes/passes.h"

#include "base/integer.h"
#include "ir/axes.h"

enum {
    MAX_PHASES = 64,  // reductions made from one scatter
    MAX_SLOWDOWN = 8, // how many times more points the gather form may visit
};

// The nest's kept axes choose the cell, and the others are unknowns. Its `store` holds the
// equations that remain, each as an index that must be zero. Its `finish` is the base's cell.
typedef struct {
    Nest nest;
    Tuple position; // each kept variable in terms of the output's
    int phases;     // into how many problems the scatter has been split
} Problem;

typedef struct {
    Graph *graph;
    bool is_contraction; // there is a sum to do for each cell, so loads should stay affine
    bool is_refused;
    int64_t points; // of the nests made so far
} Solver;

static Index *equation(Nest *nest) { return &nest->store.at[0]; }

static Axes unknowns(const Nest *nest, Index index) {
    return index->axes & nest_reduced_axes(nest);
}

// Gives an axis a new extent, and replaces its old variable with `value`.
static void change_axis(Nest *nest, int axis, Size extent, Index value) {
    Tuple values = tuple_with(shape_variables(nest->box), axis, value);
    nest_reindex(nest, tuple_with(nest->box, axis, extent), nest->kept, &values);
}

// Replaces an axis with two, so that its variable plus `shift` is inner * outer' + inner'.
static void split_shifted_axis(Nest *nest, int axis, Size inner, int64_t shift) {
    Size extent = nest->box.at[axis], outer = index_divide_up(index_offset(extent, shift), inner);
    Shape box = tuple_insert(tuple_with(nest->box, axis, outer), axis + 1, inner);
    Tuple values = shape_variables(box);
    Index value = index_offset(
        index_add(index_multiply(values.at[axis], inner), values.at[axis + 1]), -shift);
    values = tuple_with(tuple_remove(values, axis + 1), axis, value);
    nest_reindex(nest, box, nest->kept + (axis < nest->kept), &values);
    nest_require(nest, index_within(value, extent));
}

static void eliminate(Nest *nest, int axis, Index value) {
    Size extent = nest->box.at[axis];
    change_axis(nest, axis, index_constant(nest->pool, 1), value);
    nest_require(nest, index_within(value, extent));
}

// Writes the equation as stride * variable + rest, with a stride that is not negative. NULL if it
// has no such form.
static Size isolate(Nest *nest, int axis, Index *rest) {
    Index whole = *equation(nest);
    Size stride = index_stride(whole, axis);
    *rest = whole;
    if (!stride || (stride->low < 0 && stride->high > 0))
        return NULL;
    int sign = stride->low < 0 ? -1 : 1;
    *rest =
        index_scale(index_subtract(whole, index_multiply(stride, nest_variable(nest, axis))), sign);
    return index_scale(stride, sign);
}

// The greatest common divisor of the equation's factors, apart from that of `skipped`.
static int64_t common_factor(Index index, Index skipped) {
    int64_t divisor = 0;
    for (int k = 0; k < index_term_count(index); k++)
        if (index_term(index, k).product != skipped)
            divisor = common_divisor(divisor, index_term(index, k).factor);
    return divisor;
}

// If all other terms are multiples of some number, only some values of an unknown can fit.
static void restrict_unknown(Nest *nest, int axis) {
    Index whole = *equation(nest);
    Size stride = index_stride(whole, axis);
    int64_t modulus = common_factor(whole, nest_variable(nest, axis));
    if (!stride || !expr_is_constant(stride) || modulus < 2 || modulus > MAX_PHASES)
        return;
    int64_t factor = stride->value.integer % modulus,
            step = modulus / common_divisor(factor, modulus);
    for (int64_t first = 0; first < step && step > 1; first++)
        if ((factor * first + index_constant_term(whole)) % modulus == 0)
            keep_phase(nest, axis, first, step);
}

static void simplify_equation(Nest *nest) {
    for (int axis = nest->kept; axis < nest->box.rank; axis++)
        if ((*equation(nest))->axes & axis_bit(axis))
            restrict_unknown(nest, axis);
    Index whole = *equation(nest);
    int64_t divisor = common_factor(whole, NULL);
    if (divisor < 2)
        return;
    if (index_constant_term(whole) % divisor)
        *equation(nest) = index_constant(nest->pool, 1);
    else
        *equation(nest) = index_divide(whole, index_constant(nest->pool, divisor));
}

// Whether the other unknowns together move the equation by less than one step of this one, as the
// lower digits of a number do.
static bool is_leading_digit(const Nest *nest, Size stride, Index rest) {
    Axes others = unknowns(nest, rest);
    if (!index_is_affine(rest, others))
        return false;
    Index reach = index_subtract(index_highest(rest, others), index_lowest(rest, others));
    return index_at_most(index_offset(reach, 1), stride);
}

// A leading digit if there is one. Otherwise the first unknown that is not much shorter than the
// others, which leaves a window's taps to be reduced. -1 if none can be isolated.
static int choose_unknown(Nest *nest) {
    int best = -1;
    for (Axes axes = unknowns(nest, *equation(nest)); axes; axes &= axes - 1) {
        int axis = __builtin_ctzll(axes);
        Index rest = NULL;
        Size stride = isolate(nest, axis, &rest);
        if (stride && is_leading_digit(nest, stride, rest) &&
            (stride->low > 0 || unknowns(nest, rest)))
            return axis;
        if (stride && stride->low > 0 &&
            (best < 0 || nest->box.at[axis]->high / 4 > nest->box.at[best]->high))
            best = axis;
    }
    return best;
}

// The kept axis that alone gives the equation its cell, one step at a time; or -1.
static int cell_axis(Nest *nest) {
    Axes axes = (*equation(nest))->axes & first_axes(nest->kept);
    if (!axes || (axes & (axes - 1)))
        return -1;
    Index rest = NULL;
    Size stride = isolate(nest, __builtin_ctzll(axes), &rest);
    return stride && index_is(stride, 1) ? __builtin_ctzll(axes) : -1;
}

// Reverses the other unknowns where need be, so that loads move forward with them.
static void face_forward(Nest *nest, int axis) {
    for (int other = nest->kept; other < nest->box.rank; other++) {
        Index rest = NULL;
        Size stride =
            other != axis && isolate(nest, axis, &rest) ? index_stride(rest, other) : NULL;
        if (!stride || stride->low <= 0)
            continue;
        Size extent = nest->box.at[other];
        change_axis(nest, other, extent,
                    index_subtract(index_offset(extent, -1), nest_variable(nest, other)));
    }
}

// Solves for one unknown by division. What remains of the equation says that it was exact.
static void divide_out(Nest *nest, int axis) {
    Index rest = NULL;
    Size stride = isolate(nest, axis, &rest);
    bool is_digit = is_leading_digit(nest, stride, rest);
    if (!is_digit) {
        face_forward(nest, axis);
        isolate(nest, axis, &rest);
    }
    Index least = is_digit ? index_lowest(rest, unknowns(nest, rest)) : rest;
    Index dividend = index_scale(least, -1);
    *equation(nest) = index_subtract(index_subtract(rest, least), index_modulo(dividend, stride));
    eliminate(nest, axis, index_divide(dividend, stride));
}

// Splits the cell's axis into the same digits as the unknowns, if they fill it exactly.
static bool split_cell(Problem *problem, int cell, Size stride, Index rest) {
    Nest *nest = &problem->nest;
    Index least = index_lowest(rest, unknowns(nest, rest));
    if (!unknowns(nest, rest) || !is_leading_digit(nest, stride, rest) ||
        index_constant_term(least) != 0 || nest->box.rank == MAX_AXES || stride->low < 1 ||
        stride == nest->box.at[cell] || !index_is(index_modulo(nest->box.at[cell], stride), 0))
        return false;
    split_shifted_axis(nest, cell, stride, 0);
    Index at = problem->position.at[cell];
    problem->position = tuple_insert(tuple_with(problem->position, cell, index_divide(at, stride)),
                                     cell + 1, index_modulo(at, stride));
    return true;
}

// Makes the phases an axis of the result, where each has the same number of taps: in
//     cell + shift = stride * position + tap
// the cell and the tap have the same remainder. The cells that this adds at the ends are not read.
static bool keep_phases_together(Problem *problem, int cell, int axis) {
    Nest *nest = &problem->nest;
    Index rest = NULL;
    Size stride = isolate(nest, axis, &rest);
    Axes taps = unknowns(nest, rest);
    int tap = taps ? __builtin_ctzll(taps) : 0;
    if (taps != axis_bit(tap) || !stride || !expr_is_constant(stride) || stride->low < 2 ||
        nest->finish->axes || nest->box.rank + 2 > MAX_AXES ||
        !index_is(index_modulo(nest->box.at[tap], stride), 0) ||
        (nest->guard->axes & (taps | axis_bit(cell))) || (nest->body->axes & axis_bit(cell)))
        return false;
    Index lead =
        index_subtract(index_subtract(nest_variable(nest, tap), nest_variable(nest, cell)), rest);
    if (!expr_is_constant(lead))
        return false;
    Size shift = index_modulo(lead, stride);
    Index at = index_add(problem->position.at[cell], shift);
    problem->position = tuple_insert(tuple_with(problem->position, cell, index_divide(at, stride)),
                                     cell + 1, index_modulo(at, stride));
    Shape box = tuple_with(nest->box, tap, index_divide(nest->box.at[tap], stride));
    box.at[cell] = index_divide_up(index_add(box.at[cell], shift), stride);
    box = tuple_insert(box, cell + 1, stride);
    Tuple fresh = shape_variables(box), values = tuple_remove(fresh, cell + 1);
    Index phase = fresh.at[cell + 1];
    values.at[cell] =
        index_subtract(index_add(index_multiply(values.at[cell], stride), phase), shift);
    values.at[tap] = index_add(index_multiply(values.at[tap], stride), phase);
    nest_reindex(nest, box, nest->kept + 1, &values);
    return true;
}

static void drop_solved_axes(Nest *nest) {
    Shape box = tuple_slice(nest->box, 0, nest->kept);
    Tuple values = shape_variables(nest->box);
    for (int axis = nest->kept; axis < nest->box.rank; axis++) {
        if (index_is(nest->box.at[axis], 1))
            continue;
        values.at[axis] = index_variable(box.rank, nest->box.at[axis]);
        tuple_push(&box, nest->box.at[axis]);
    }
    nest_reindex(nest, box, nest->kept, &values);
}

// The output's cell, once no equation remains.
static Expr solved_cell(Solver *solver, Problem *problem) {
    Nest *nest = &problem->nest;
    Expr base = nest->finish;
    if (expr_equals(nest->guard, 0) || shape_max_count(nest->box) == 0)
        return expr_substitute(base, &problem->position);
    drop_solved_axes(nest);
    solver->points = saturating_add(solver->points, shape_max_count(nest->box));
    if (nest->box.rank == nest->kept) {
        Expr value = nest->combine == COMBINE_ASSIGN
                         ? nest->body
                         : expr_binary(combine_op(nest->combine), nest->body, base);
        value = expr_select(nest->guard, expr_cast(value, base->dtype), base);
        return expr_substitute(value, &problem->position);
    }
    if (nest->combine == COMBINE_ASSIGN) { // the last of several terms would have to win
        solver->is_refused = true;
        return expr_like(base, 0);
    }
    nest_reduce(nest, nest->combine, nest->body);
    nest->finish = expr_binary(combine_op(nest->combine), nest->finish, base);
    nest->store = shape_variables(tuple_slice(nest->box, 0, nest->kept));
    return expr_load(graph_add(solver->graph, nest, base->dtype), problem->position);
}

static Expr solve(Solver *solver, Problem *problem);

static Expr solve_phases(Solver *solver, const Problem *problem, int cell, Size stride) {
    Index at = problem->position.at[cell];
    int count = (int)stride->value.integer;
    Expr phases[MAX_PHASES] = {0};
    for (int phase = 0; phase < count; phase++) {
        Problem part = *problem;
        part.phases *= count;
        part.position.at[cell] = index_divide(at, stride);
        keep_phase(&part.nest, cell, phase, count);
        phases[phase] = solve(solver, &part);
    }
    Expr value = phases[count - 1];
    for (int phase = count - 2; phase >= 0; phase--)
        value =
            expr_select(index_less(index_modulo(at, stride), index_constant(at->pool, phase + 1)),
                        phases[phase], value);
    return value;
}

static Expr solve(Solver *solver, Problem *problem) {
    Nest *nest = &problem->nest;
    while (nest->store.rank > 0 && shape_max_count(nest->box) > 0) {
        simplify_equation(nest);
        int axis = choose_unknown(nest), cell = cell_axis(nest);
        if (axis < 0) {
            nest_require(nest, index_equal(*equation(nest), index_constant(nest->pool, 0)));
            nest->store = tuple_remove(nest->store, 0);
            continue;
        }
        bool is_rewritten = false;
        for (int other = nest->kept; other < nest->box.rank && solver->is_contraction && cell >= 0;
             other++)
            is_rewritten = is_rewritten || keep_phases_together(problem, cell, other);
        if (is_rewritten)
            continue;
        Index rest = NULL;
        Size stride = isolate(nest, axis, &rest);
        bool keeps_affine = solver->is_contraction || !is_leading_digit(nest, stride, rest);
        if (cell >= 0 && keeps_affine && !index_is(stride, 1)) {
            if (split_cell(problem, cell, stride, rest))
                continue;
            if (expr_is_constant(stride) && stride->low <= MAX_PHASES / problem->phases)
                return solve_phases(solver, problem, cell, stride);
        }
        divide_out(nest, axis);
    }
    return solved_cell(solver, problem);
}

// Splits a variable that the store divides, so that its quotient and remainder are variables.
static bool split_divided_axis(Nest *nest) {
    FOR_EACH_OF (e, expr_nodes(nest->pool, nest->store.at, nest->store.rank)) {
        if ((e->op != OP_QUOTIENT && e->op != OP_MODULO) || index_term_count(e->operands[0]) != 1)
            continue;
        Term term = index_term(e->operands[0], 0);
        int64_t shift = index_constant_term(e->operands[0]);
        if (term.product->op != OP_VARIABLE || term.factor != 1 || shift < 0 ||
            (shift && !expr_is_constant(e->operands[1])))
            continue;
        split_shifted_axis(nest, (int)term.product->value.integer, e->operands[1], shift);
        return true;
    }
    return false;
}

// The one value that fills a tensor, or NULL.
static Expr filling(Tensor *tensor) {
    const Node *writer = tensor->writer;
    if (writer && writer->kind == NODE_NEST && nest_is_map(&writer->nest) &&
        nest_is_whole(&writer->nest) && expr_is_constant(writer->nest.body))
        return writer->nest.body;
    return NULL;
}

static Problem state_problem(const Nest *scatter) {
    Nest nest = *scatter;
    Pool *pool = nest.pool;
    Shape shape = nest.output->shape;
    Tuple cell = shape_variables(shape), wanted = cell;
    nest.finish = NULL;
    // A guard that reads data is safe only at the scatter's own points, so it goes in the body.
    if (nest.guard->has & HAS_LOAD) {
        Expr identity = combine_identity(pool, nest.combine, nest.body->dtype);
        nest.body = expr_select(nest.guard, nest.body, identity);
        nest.guard = expr_bool(pool, true);
    }
    // The equations will say that the store is within the output.
    ExprList tests = expr_conjuncts(nest.guard), implied = {0};
    for (int axis = 0; axis < shape.rank; axis++)
        PUSH_ALL(pool->context, implied,
                 expr_conjuncts(index_within(nest.store.at[axis], shape.at[axis])));
    nest.guard = expr_bool(pool, true);
    FOR_EACH (test, tests)
        if (!LIST_HAS(implied, test))
            nest_require(&nest, test);
    bool is_affine = true;
    for (int axis = 0; axis < shape.rank; axis++)
        is_affine &= index_is_affine(nest.store.at[axis], ~(Axes)0);
    Index offset = store_offset(&nest);
    if (!is_affine && index_is_affine(offset, ~(Axes)0) && expr_equals(scatter->guard, 1)) {
        nest.store = TUPLE(offset);
        wanted = TUPLE(shape_flatten(pool, shape, cell));
    }
    while (shape.rank + nest.box.rank < MAX_AXES && split_divided_axis(&nest))
        continue;
    Shape box = tuple_join(shape, nest.box);
    Tuple values = tuple_slice(shape_variables(box), shape.rank, box.rank);
    nest_reindex(&nest, box, shape.rank, &values);
    for (int axis = 0; axis < nest.store.rank; axis++)
        nest.store.at[axis] = index_subtract(nest.store.at[axis], wanted.at[axis]);
    nest.finish = filling(nest.base) ? filling(nest.base) : expr_load(nest.base, cell);
    nest.base = NULL;
    return (Problem){nest, cell, 1};
}

static bool is_candidate(const Node *node) {
    const Nest *nest = &node->nest;
    if (node->kind != NODE_NEST || !nest_is_scatter(nest) || nest->output->data ||
        nest->box.rank + nest->store.rank > MAX_AXES)
        return false;
    bool reads_data = store_offset(nest)->has & HAS_LOAD;
    return !reads_data && !(nest->combine == COMBINE_ASSIGN && (nest->guard->has & HAS_LOAD));
}

static bool is_contraction(const Nest *scatter) {
    Axes free = 0;
    for (int axis = 0; axis < scatter->box.rank; axis++)
        free |= nest_variable(scatter, axis)->axes;
    for (int axis = 0; axis < scatter->store.rank; axis++)
        free &= ~scatter->store.at[axis]->axes;
    return free != 0;
}

// Appends nodes that compute the scatter's output, or appends nothing and returns false.
static bool append_gather(Graph *graph, const Node *node) {
    const Nest *scatter = &node->nest;
    Tensor *output = scatter->output;
    int first = graph->nodes.count;
    Solver solver = {.graph = graph, .is_contraction = is_contraction(scatter)};
    Problem problem = state_problem(scatter);
    Nest last = nest_over(graph->pool, output->shape);
    last.body = solve(&solver, &problem);
    int64_t points = saturating_add(shape_max_count(scatter->box), shape_max_count(output->shape));
    if (solver.is_refused || solver.points / MAX_SLOWDOWN > points) {
        graph->nodes.count = first;
        return false;
    }
    if (graph->nodes.count == first + 1) {
        const Nest *only = &graph->nodes.items[first]->nest;
        if (tuple_equal(only->output->shape, output->shape) &&
            last.body == expr_load(only->output, last.store)) {
            last = *only;
            graph->nodes.count--;
        }
    }
    last.output = output;
    PUSH(graph->context, graph->nodes, node_new(&last, (OriginList){0}));
    for (int k = first; k < graph->nodes.count; k++)
        node_add_origins(graph->context, graph->nodes.items[k], node);
    return true;
}

// Such a scatter may run in place.
static bool updates_state(const Graph *graph, const Nest *scatter) {
    for (int k = 0; k < graph->state_count; k++)
        if (scatter->output == graph_next_state(graph, k))
            return true;
    return false;
}

void gather_pass(Graph *graph) {
    graph->origin = NULL;
    FOR_EACH_OF (node, take_nodes(graph))
        if (!is_candidate(node) || updates_state(graph, &node->nest) || !append_gather(graph, node))
            PUSH(graph->context, graph->nodes, node);
}
