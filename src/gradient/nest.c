// The gradient of a nest: each load of an active tensor becomes a scatter into that tensor's
// gradient. Gather form later turns most of these back into maps and reductions.
#include <float.h>

#include "gradient/backward.h"
#include "gradient/derivative.h"
#include "gradient/gradient.h"

void activate(Backward *backward, const Tensor *tensor) {
    Context *context = backward->graph->context;
    if (dtype_is_float(tensor->dtype) && !adjoint_of(backward, tensor))
        map_put_pointer(context, &backward->adjoints, tensor, NEW(context, Adjoint, 1));
}

static bool is_active(const void *backward, const Tensor *tensor) {
    return adjoint_of(backward, tensor) != NULL;
}

void add_gradient(Backward *backward, const Tensor *tensor, Tensor *gradient) {
    Adjoint *adjoint = adjoint_of(backward, tensor);
    DType dtype = dtype_computed(tensor->dtype);
    Tuple cell = shape_variables(gradient->shape);
    Expr sum = expr_cast(expr_load(gradient, cell), dtype);
    if (adjoint->gradient)
        sum = expr_add(expr_load(adjoint->gradient, cell), sum);
    bool is_ready = !adjoint->gradient && gradient->dtype == dtype;
    adjoint->gradient = is_ready ? gradient : graph_map(backward->graph, gradient->shape, sum);
}

Tensor *gradient_or_zeros(Backward *backward, const Tensor *tensor) {
    const Adjoint *adjoint = adjoint_of(backward, tensor);
    if (adjoint && adjoint->gradient)
        return adjoint->gradient;
    return graph_map(backward->graph, tuple_join(backward->batch, tensor->shape),
                     expr_number(tensor->pool, dtype_computed(tensor->dtype), 0));
}

// The same nest with the batch's axes before its own.
static Nest batched(const Backward *backward, const Nest *nest) {
    Nest result = *nest;
    Shape box = tuple_join(backward->batch, nest->box);
    Tuple values = tuple_slice(shape_variables(box), backward->batch.rank, box.rank);
    nest_reindex(&result, box, box.rank, &values);
    return result;
}

static Tuple in_batch(const Backward *backward, Tuple position) {
    return tuple_join(shape_variables(backward->batch), position);
}

// The gradient of the cell that a batched nest stores to.
static Flow incoming_flow(const Backward *backward, const Nest *nest) {
    Tensor *gradient = adjoint_of(backward, nest->output)->gradient;
    return flow_within(flow_of(expr_load(gradient, in_batch(backward, nest->store))), nest->guard);
}

// Adds a flow at each point of `box` to the gradient of the cell that `load` reads.
static void scatter_flow(Backward *backward, Shape box, Expr load, Flow flow) {
    Tensor *tensor = load->tensor;
    Nest nest = nest_over(load->pool, box);
    Tuple store = in_batch(backward, load_position(load));
    nest.body = expr_select(flow.when, flow.value, expr_like(flow.value, 0));
    bool is_in_place = tuple_equal(store, nest.store) &&
                       tuple_equal(box, tuple_join(backward->batch, tensor->shape));
    if (is_in_place && expr_equals(flow.where, 1)) {
        Expr body = nest.body;
        bool is_copy = body->op == OP_LOAD && tuple_equal(load_position(body), store) &&
                       tuple_equal(body->tensor->shape, box);
        add_gradient(backward, tensor,
                     is_copy ? body->tensor : graph_map(backward->graph, box, body));
        return;
    }
    // A condition on data may be all that kept the load in bounds.
    for (int axis = 0; axis < load->count && !expr_equals(flow.when, 1); axis++)
        flow.where =
            expr_and(flow.where, index_within(load->operands[axis], tensor->shape.at[axis]));
    FOR_EACH_OF (conjunct, expr_conjuncts(flow.where))
        nest_require(&nest, conjunct);
    nest.store = store;
    nest.combine = COMBINE_SUM;
    nest.base = gradient_or_zeros(backward, tensor);
    adjoint_of(backward, tensor)->gradient = graph_add(backward->graph, &nest, nest.base->dtype);
}

// Zero times the NaN or the infinity of a side that a later select did not choose is zero.
static Expr keep_gaps(Expr value, Expr incoming) {
    if (expr_find(value, OP_LOAD).count < 2)
        return value;
    Expr zero = expr_like(value, 0);
    Expr is_gap = expr_and(expr_equal(incoming, zero), expr_not(expr_equal(value, value)));
    return expr_select(is_gap, zero, value);
}

// Passes a flow that reaches the body of a batched nest on to the tensors that it loads.
static void backward_body(Backward *backward, const Nest *nest, Flow flow) {
    Expr body = nest->body;
    bool has_gaps = nest_is_map(nest) && adjoint_of(backward, nest->output)->has_gaps;
    FOR_EACH_OF (item, flow_to_loads(body, flow, is_active, backward)) {
        // A map's result has been stored, so it need not be worked out again.
        if (nest_is_map(nest) && op_is_primitive(body->op)) {
            Expr stored = expr_load(nest->output, nest->store);
            item.flow.value = expr_replace(item.flow.value, body, stored);
            item.flow.when = expr_replace(item.flow.when, body, stored);
        }
        if (has_gaps)
            item.flow.value = keep_gaps(item.flow.value, flow.value);
        scatter_flow(backward, nest->box, item.load, item.flow);
        adjoint_of(backward, item.load->tensor)->has_gaps |= has_gaps || item.flow.is_chosen;
    }
}

static Shape terms_of(const Nest *nest) {
    return tuple_slice(nest->box, nest->kept, nest->box.rank);
}

// Floats keep the work in the same vectors as the terms, and count exactly this far.
static Expr as_count(const Nest *nest, Expr count) {
    bool is_small = shape_max_count(terms_of(nest)) < 1 << FLT_MANT_DIG;
    return expr_cast(count, is_small ? DTYPE_FLOAT32 : DTYPE_INT64);
}

// `cell` is the position of the term's result.
typedef Expr TermFunction(const Nest *nest, Expr term, Tuple cell);

// Combines function(term) over the terms of each cell. A scatter's base is one of them.
static Tensor *combine_terms(Graph *graph, const Nest *nest, Combine combine,
                             TermFunction *function) {
    Nest other = *nest;
    Expr body = function(nest, nest->body, nest->store);
    if (nest->base) {
        Shape shape = nest->base->shape;
        Tuple cell = shape_variables(shape);
        other.base = graph_map(graph, shape, function(nest, expr_load(nest->base, cell), cell));
        other.combine = combine;
        other.body = body;
    } else {
        nest_reduce(&other, combine, body);
        if (nest->combine == COMBINE_PRODUCT)
            other.initial = function(nest, nest->initial, nest->store);
    }
    return graph_add(graph, &other, body->dtype);
}

static Expr is_zero(Expr term) { return expr_equal(term, expr_like(term, 0)); }

static Expr unless_zero(Expr term) { return expr_select(is_zero(term), expr_like(term, 1), term); }

static Expr nonzero_factor(const Nest *nest, Expr term, Tuple cell) {
    (void)nest, (void)cell;
    return unless_zero(term);
}

static Expr count_zero(const Nest *nest, Expr term, Tuple cell) {
    (void)cell;
    return as_count(nest, is_zero(term));
}

static Expr count_tie(const Nest *nest, Expr term, Tuple cell) {
    return as_count(nest, expr_equal(term, expr_load(nest->output, cell)));
}

// What it takes to tell each term's share of a cell's gradient.
typedef struct {
    Combine combine;
    Tensor *result;
    Tensor *product, *zeros; // of the terms that are not zero, and how many are
    Tensor *ties;            // how many terms equal the result, if they share
    Tensor *winner;          // the number of the one term that counts, if there is such a thing
} Shares;

// Numbers the terms of a cell, at a point of the nest's box. A scatter's base is term -1.
static Expr term_number(const Nest *nest, Tuple point) {
    Tuple position = tuple_slice(point, nest->kept, point.rank);
    return as_count(nest, shape_flatten(nest->pool, terms_of(nest), position));
}

static Tensor *find_winners(Graph *graph, const Nest *nest) {
    Nest numbers = *nest;
    Expr number = term_number(nest, shape_variables(nest->box));
    if (nest->base) {
        numbers.base = graph_map(graph, nest->base->shape, expr_like(number, -1));
        numbers.body = number;
    } else {
        Expr wins = expr_equal(nest->body, expr_load(nest->output, nest->store));
        Expr never = combine_identity(nest->pool, COMBINE_MIN, number->dtype);
        nest_reduce(&numbers, COMBINE_MIN, expr_select(wins, number, never));
    }
    return graph_add(graph, &numbers, number->dtype);
}

static Shares prepare_shares(Graph *graph, const Nest *nest) {
    Shares shares = {.combine = nest->combine, .result = nest->output};
    bool is_extreme = nest->combine == COMBINE_MAX || nest->combine == COMBINE_MIN;
    if (nest->combine == COMBINE_PRODUCT) {
        shares.product = combine_terms(graph, nest, COMBINE_PRODUCT, nonzero_factor);
        shares.zeros = combine_terms(graph, nest, COMBINE_SUM, count_zero);
    } else if (nest->combine == COMBINE_ASSIGN ||
               (is_extreme && nest->ties == TIES_FIRST_TAKES_ALL)) {
        shares.winner = find_winners(graph, nest);
    } else if (is_extreme && nest->ties == TIES_SHARE) {
        shares.ties = combine_terms(graph, nest, COMBINE_SUM, count_tie);
    }
    return shares;
}

// The share of `cell`'s gradient that goes to the term with this number.
static Flow share_of(const Shares *shares, Flow flow, Expr term, Tuple cell, Expr number) {
    if (shares->winner)
        return flow_within(flow, expr_equal(expr_load(shares->winner, cell), number));
    switch (shares->combine) {
    case COMBINE_SUM: return flow;
    case COMBINE_PRODUCT:
        flow.value = expr_multiply(
            flow.value, expr_divide(expr_load(shares->product, cell), unless_zero(term)));
        return flow_within(flow, expr_equal(expr_load(shares->zeros, cell), is_zero(term)));
    default:
        if (shares->ties)
            flow.value = expr_divide(flow.value,
                                     expr_cast(expr_load(shares->ties, cell), flow.value->dtype));
        return flow_within(flow, expr_equal(term, expr_load(shares->result, cell)));
    }
}

// For a scatter, or a reduction that stores its accumulator as it is.
static void backward_terms(Backward *backward, const Nest *forward) {
    Pool *pool = forward->pool;
    Shares shares = prepare_shares(backward->graph, forward);
    Nest nest = batched(backward, forward);
    Tuple point = tuple_slice(shape_variables(nest.box), backward->batch.rank, nest.box.rank);
    Expr number = shares.winner ? term_number(forward, point) : NULL;
    backward_body(backward, &nest,
                  share_of(&shares, incoming_flow(backward, &nest), nest.body, nest.store, number));
    if (!forward->base || !is_active(backward, forward->base))
        return;
    Nest copy = nest_over(pool, forward->base->shape);
    copy.body = expr_load(forward->base, copy.store);
    copy.output = forward->output;
    nest = batched(backward, &copy);
    backward_body(backward, &nest,
                  share_of(&shares, incoming_flow(backward, &nest), nest.body, nest.store,
                           index_constant(pool, -1)));
}

static void backward_map(Backward *backward, const Nest *forward) {
    Nest nest = batched(backward, forward);
    backward_body(backward, &nest, incoming_flow(backward, &nest));
}

// Takes a reduction as a plain one followed by a map. The plain one is dead code unless the
// gradient needs its value.
static void backward_finish(Backward *backward, const Nest *forward) {
    Nest plain = *forward;
    plain.finish = expr_accumulator(plain.pool, plain.body->dtype);
    plain.output = graph_add(backward->graph, &plain, plain.body->dtype);
    plain.output = gradient_variable(backward->graph, plain.output);
    activate(backward, plain.output);
    Nest map = nest_over(plain.pool, plain.output->shape);
    map.output = forward->output;
    map.body = expr_replace(forward->finish, plain.finish, expr_load(plain.output, map.store));
    backward_map(backward, &map);
    const Adjoint *adjoint = adjoint_of(backward, plain.output);
    if (adjoint && adjoint->gradient)
        backward_terms(backward, &plain);
}

void backward_nest(Backward *backward, const Nest *nest) {
    if (nest_is_map(nest))
        backward_map(backward, nest);
    else if (nest_is_reduction(nest) && nest->finish->op != OP_ACCUMULATOR)
        backward_finish(backward, nest);
    else
        backward_terms(backward, nest);
}
