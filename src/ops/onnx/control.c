// If and Loop. Each becomes a loop of the IR where it can. Where its values are sequences or
// change their shapes, its decisions are made at compile time and its subgraphs are built in line.
#include <string.h>

#include "base/integer.h"
#include "ir/fold.h"
#include "ir/loop.h"
#include "ir/print.h"
#include "ir/procedure.h"
#include "ops/onnx/common.h"
#include "ops/onnx/subgraph.h"

enum { MAX_UNROLLED = 4096 };

// The --dim that bounds a Loop which stacks results but has no trip count.
static const char iteration_limit[] = "iterations";

typedef struct {
    Call *call;
    void (*build)(Call *);
} Attempt;

static void run_attempt(void *data) {
    const Attempt *attempt = data;
    attempt->build(attempt->call);
}

// Returns NULL, or else the message of its failure, with the graph as it was.
static const char *try_building(Call *call, void (*build)(Call *)) {
    Context *context = call->context;
    Graph before = *call->graph;
    const char *place = context->place;
    if (context_try(context, run_attempt, &(Attempt){call, build}))
        return NULL;
    if (context->failure != FAILURE_INPUT)
        fail_again(context);
    *call->graph = before;
    context->place = place;
    context->failure = FAILURE_NONE;
    return format_string(context, "%s", context->message);
}

// If both ways fail, both messages matter.
static Tensor *build_either(Call *call, void (*as_loop)(Call *), void (*in_line)(Call *)) {
    const char *first = try_building(call, as_loop);
    const char *second = first ? try_building(call, in_line) : NULL;
    if (!second)
        return NULL;
    call->context->place = NULL;
    bool is_same = strcmp(first, second) == 0;
    fail(call->context, "%s%s%s", first, is_same ? "" : "\n", is_same ? "" : second);
}

static Expr truth_of(Tensor *condition) {
    return expr_cast(only_element(condition, "the condition"), DTYPE_BOOL);
}

static bool known_truth(const Call *call, Tensor *condition) {
    truth_of(condition);
    Expr truth = expr_cast(call_elements(call, condition)[0], DTYPE_BOOL);
    if (!expr_is_constant(truth))
        fail(call->context, "the condition depends on a run-time size; give --dim a single size");
    return truth->value.integer;
}

static void choose_branch(Call *call) {
    const char *name = known_truth(call, call_input(call, 0)) ? "then_branch" : "else_branch";
    ValueList results = run_subgraph(call, name, (ValueList){0}, call->output_count);
    FOR_EACH (result, results)
        call->outputs[result_at] = result;
}

// A branch's result, as the nodes after the branch see it. It is zeros if the branch did not run.
typedef struct {
    Tensor *padded;       // to the bound of each size that the branch itself measures
    Expr sizes[MAX_RANK]; // the real ones
} Outcome;

static Tensor *carry_out(Graph *graph, Loop *loop, Tensor *value) {
    Tensor *state = loop_carry_zeros(graph, loop, value->dtype, value->shape);
    loop_update(graph, loop, state, value);
    return state;
}

static Outcome outcome_of(Graph *graph, Loop *loop, Tensor *result) {
    Outcome outcome = {0};
    Tuple begins = result->shape, ends = result->shape;
    for (int axis = 0; axis < rank_of(result); axis++) {
        Size size = outcome.sizes[axis] = size_of(result, axis);
        begins.at[axis] = ends.at[axis] = graph_size(graph, 0);
        if (loop_can_export(loop, TUPLE(size)))
            continue;
        ends.at[axis] = index_subtract(graph_size(graph, size->high), size);
        outcome.sizes[axis] =
            element_of(carry_out(graph, loop, graph_map(graph, (Shape){0}, size)));
    }
    outcome.padded =
        carry_out(graph, loop, build_pad(graph, result, begins, ends, PAD_CONSTANT, NULL));
    return outcome;
}

static const Outcome *build_branch(const Call *call, const char *name, Expr condition) {
    Loop *loop = loop_begin(call->graph, graph_size(call->graph, 1));
    loop->condition = condition;
    ValueList results = run_subgraph(call, name, (ValueList){0}, call->output_count);
    Outcome *outcomes = NEW(call->context, Outcome, results.count);
    FOR_EACH (result, results)
        outcomes[result_at] = outcome_of(call->graph, loop, plain_tensor(call, result));
    loop_end(call->graph, loop);
    return outcomes;
}

// Where the branches' sizes differ, the run measures the one that it took.
static Tensor *join_outcomes(const Call *call, const char *name, Expr condition, const Outcome *a,
                             const Outcome *b) {
    Shape shape = a->padded->shape;
    if (a->padded->dtype != b->padded->dtype || shape.rank != rank_of(b->padded))
        fail(call->context, "a run-time decision cannot choose between %s and %s",
             type_text(a->padded), type_text(b->padded));
    for (int axis = 0; axis < shape.rank; axis++)
        shape.at[axis] =
            graph_measure(call->graph, name, expr_select(condition, a->sizes[axis], b->sizes[axis]),
                          index_max(shape.at[axis], size_of(b->padded, axis)));
    Tuple at = shape_variables(shape);
    return graph_map(call->graph, shape,
                     expr_select(condition, expr_load(a->padded, at), expr_load(b->padded, at)));
}

static void build_branches(Call *call) {
    Expr condition = truth_of(call_input(call, 0));
    const Outcome *taken = build_branch(call, "then_branch", condition);
    const Outcome *other = build_branch(call, "else_branch", expr_not(condition));
    FOR_EACH (name, call->node->outputs)
        call_set_output(call, name_at,
                        join_outcomes(call, name, condition, &taken[name_at], &other[name_at]));
}

// The only element, if it is known at compile time, or in terms of run-time sizes; else NULL.
static Expr folded_element(Tensor *tensor, const char *role) {
    only_element(tensor, role);
    const Expr *elements = fold_elements(tensor);
    return elements ? elements[0] : NULL;
}

static Tensor *conditional(Call *call) {
    Expr known = folded_element(call_input(call, 0), "the condition");
    if (!known || !expr_is_constant(known))
        return build_either(call, build_branches, choose_branch);
    choose_branch(call);
    return NULL;
}

// Loop's inputs, and its body's, start with a count and a condition. Then come the carried values.
enum { LOOP_CONTROLS = 2 };

static int carried_count(const Call *call) {
    return (int)larger(call->input_count - LOOP_CONTROLS, 0);
}

// How many outputs the body has after its condition. The node may leave out the last of them.
static int result_count(const Call *call) {
    int count = call_graph(call, "body")->outputs.count - 1;
    if (count < carried_count(call) || count < call->output_count)
        fail(call->context, "the body has too few outputs: %d", count + 1);
    return count;
}

static ValueList run_body(const Call *call, Index step, Tensor *condition, ValueList carried) {
    ValueList arguments = {0};
    Shape scalar = {0};
    PUSH(call->context, arguments, tensor_value(graph_map(call->graph, scalar, step)));
    PUSH(call->context, arguments, tensor_value(condition));
    FOR_EACH (value, carried)
        PUSH(call->context, arguments, value);
    return run_subgraph(call, "body", arguments, 1 + result_count(call));
}

static Tensor *true_scalar(const Call *call) {
    return build_filled(call->graph, (Shape){0}, DTYPE_BOOL, 1);
}

static bool wants_stacks(const Call *call) {
    for (int k = carried_count(call); k < call->output_count; k++)
        if (call_needs(call, k))
            return true;
    return false;
}

// The most iterations. Sets `is_exact` if the trip count is just that, and needs no test.
static Size bound_iterations(const Call *call, bool *is_exact) {
    Tensor *count = call_input(call, 0);
    Expr known = count ? folded_element(count, "M") : NULL;
    Index size = known ? expr_as_index(known) : NULL;
    *is_exact = size && size->high < INT32_MAX;
    if (*is_exact)
        return index_max(size, graph_size(call->graph, 0));
    Size limit = call_named_size(call, iteration_limit);
    if (limit)
        return limit;
    if (!wants_stacks(call))
        return graph_size(call->graph, INT32_MAX);
    if (!count || size)
        fail(call->context, "the loop stacks its results, so it needs a bound; add --dim %s=N",
             iteration_limit);
    *is_exact = true;
    return index_max(single_size(call, "M"), graph_size(call->graph, 0));
}

// Whether the node's trip count and condition allow this step.
static Expr may_go_on(const Call *call, Expr step, Tensor *condition, bool is_counted) {
    Expr goes_on = condition ? truth_of(condition) : expr_bool(call->pool, true);
    if (is_counted || !call_input(call, 0))
        return goes_on;
    return expr_and(goes_on, expr_less(step, call_scalar(call, "M", DTYPE_INT64)));
}

// The body only ever runs when its condition is true, so it is given a constant. That shows up the
// usual counted loop, whose body hands its condition back.
static void build_loop(Call *call) {
    Graph *graph = call->graph;
    bool is_counted = false;
    Size count = bound_iterations(call, &is_counted);
    Tensor *first = call_input(call, 1);
    Expr known = first ? folded_element(first, "cond") : expr_bool(call->pool, true);
    if (first)
        first = graph_map(graph, (Shape){0}, truth_of(first));

    Loop *loop = loop_begin(graph, count);
    ValueList states = {0};
    for (int k = 0; k < carried_count(call); k++) {
        Tensor *initial = plain_tensor(call, call->inputs[LOOP_CONTROLS + k]);
        PUSH(call->context, states, tensor_value(loop_carry(graph, loop, initial)));
    }
    ValueList results = run_body(call, loop->counter, true_scalar(call), states);
    Tensor *condition = NULL, *steps = NULL;
    Expr next = truth_of(plain_tensor(call, results.items[0]));
    if (first && !(known && expr_equals(known, 1) && expr_equals(next, 1))) {
        condition = loop_carry(graph, loop, first);
        loop_update(graph, loop, condition, graph_map(graph, (Shape){0}, next));
    }
    loop->condition = may_go_on(call, loop->counter, condition, is_counted);
    if (condition || !is_counted) {
        steps = loop_carry_zeros(graph, loop, DTYPE_INT64, (Shape){0});
        loop_update(graph, loop, steps,
                    graph_map(graph, (Shape){0}, index_offset(loop->counter, 1)));
    }
    FOR_EACH (state, states) {
        update_state(call, loop, state.tensor, results.items[1 + state_at]);
        call_set_output(call, state_at, state.tensor);
    }
    for (int k = carried_count(call); k < call->output_count; k++)
        if (call_needs(call, k))
            call_set_output(
                call, k,
                loop_stack(graph, loop, exported_tensor(call, loop, results.items[1 + k])));
    loop_end(graph, loop);

    if (!is_counted) // reaching the bound must not pass for finishing
        sizes_satisfy(graph, expr_not(may_go_on(call, element_of(steps), condition, false)));
    if (!steps || !wants_stacks(call))
        return;
    const char *name = format_string(call->context, "%s_steps", graph->origin->name);
    Size taken = graph_measure(graph, name, element_of(steps), count);
    for (int k = carried_count(call); k < call->output_count; k++)
        if (call_needs(call, k))
            call_set_output(
                call, k,
                build_narrow(graph, call->outputs[k].tensor, 0, graph_size(graph, 0), taken));
}

static void unroll_loop(Call *call) {
    int64_t count = call_input(call, 0) ? call_integer(call, "M") : INT64_MAX;
    int carried = carried_count(call);
    Tensor *condition = call_input(call, 1);
    ValueList states = {.items = call->inputs + call->input_count - carried, .count = carried};
    TensorList *stacks = NEW(call->context, TensorList, result_count(call));
    for (int64_t step = 0; step < count && (!condition || known_truth(call, condition)); step++) {
        if (step == MAX_UNROLLED)
            fail(call->context, "such a loop is unrolled, and so may run at most %d times",
                 MAX_UNROLLED);
        ValueList results =
            run_body(call, graph_size(call->graph, step), true_scalar(call), states);
        condition = condition ? plain_tensor(call, results.items[0]) : NULL;
        states.items = results.items + 1;
        for (int k = carried; k < call->output_count; k++)
            PUSH(call->context, stacks[k], plain_tensor(call, results.items[1 + k]));
    }
    for (int k = 0; k < call->output_count; k++) {
        if (k < carried)
            call->outputs[k] = states.items[k];
        else if (stacks[k].count)
            call_set_output(call, k, build_stack(call->graph, stacks[k], 0));
    }
}

static Tensor *repetition(Call *call) {
    if (!call_input(call, 0) && !call_input(call, 1))
        fail(call->context, "the loop never ends: it has neither a trip count nor a condition");
    return build_either(call, build_loop, unroll_loop);
}

static const Operator rows[] = {
    ROW(1, "If(cond; then_branch: graph, else_branch: graph) -> outputs...", conditional),
    ROW(1, "Loop(M?, cond?, v_initial?...; body: graph) -> outputs...", repetition),
};
const Family onnx_control = FAMILY("Control flow", rows);
