// Loop. It becomes a loop of the IR, unless its values change their shapes and its steps are known
// at compile time: then its body is built in line, once for each, and every size stays fixed.
#include <math.h>

#include "base/integer.h"
#include "base/text.h"
#include "ir/fold.h"
#include "ir/interval.h"
#include "ir/measure.h"
#include "ops/onnx/carried.h"
#include "ops/onnx/common.h"
#include "ops/onnx/subgraph.h"

enum { MAX_UNROLLED = 4096, MAX_ATTEMPTS = 16 };

// The --dim that bounds a Loop which has no trip count.
static const char iteration_limit[] = "iterations";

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
    PUSH_ALL(call->context, arguments, carried);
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

static bool is_usual_count(Expr trips) { return expr_is_index(trips) && trips->high < INT32_MAX; }

// The most iterations. Sets `is_exact` if the trip count is just that, and needs no test.
static Size bound_iterations(const Call *call, bool *is_exact) {
    Tensor *count = call_input(call, 0);
    Expr trips = graph_size(call->graph, INT32_MAX);
    if (count) {
        only_element(count, "M");
        trips = call_whole(call, fold_trace(count)[0]);
    }
    Size limit = is_usual_count(trips) ? NULL : call_named_size(call, iteration_limit);
    if (count && !limit && wants_stacks(call))
        trips = call_whole(call, call_values(call, count)[0]);
    *is_exact = is_usual_count(trips);
    if (*is_exact || limit)
        return limit ? limit : index_max(trips, graph_size(call->graph, 0));
    int64_t most = (int64_t)fmax(fmin(size_interval(trips).high, INT32_MAX), 0);
    if (wants_stacks(call) && (most == INT32_MAX || (trips->has & HAS_LOAD)))
        most = call_bound(call, iteration_limit, most);
    return graph_size(call->graph, most);
}

// Whether the node's trip count and condition allow this step.
static Expr may_go_on(const Call *call, Expr step, Tensor *condition, bool is_counted) {
    Expr goes_on = condition ? truth_of(condition) : expr_bool(call->pool, true);
    if (is_counted || !call_input(call, 0))
        return goes_on;
    return expr_and(goes_on, expr_less(step, call_scalar(call, "M", DTYPE_INT64)));
}

typedef struct {
    Call *call;
    bool may_change;  // its values may be sequences, and have sizes that the body decides
    bool has_changed; // an attempt found that they do
    bool is_counted;
    Size count;
    Carried **carried;
    Export **stacks;           // by output; NULL for one that is not needed
    Tensor *condition, *steps; // states; NULL if every step runs
} Repetition;

// The body only ever runs when its condition is true, so it is given a constant. That shows up the
// usual counted loop, whose body hands its condition back.
static void control_loop(Repetition *repetition, Loop *loop, Tensor *first, Expr next) {
    const Call *call = repetition->call;
    Graph *graph = call->graph;
    repetition->condition = repetition->steps = NULL;
    if (first && !(expr_equals(element_of(first), 1) && expr_equals(next, 1))) {
        repetition->condition = loop_carry(graph, loop, first);
        loop_update(graph, loop, repetition->condition, graph_map(graph, (Shape){0}, next));
    }
    loop->condition = may_go_on(call, loop->counter, repetition->condition, repetition->is_counted);
    if (repetition->condition || !repetition->is_counted) {
        repetition->steps = loop_carry_zeros(graph, loop, DTYPE_INT64, (Shape){0});
        loop_update(graph, loop, repetition->steps,
                    graph_map(graph, (Shape){0}, index_offset(loop->counter, 1)));
    }
}

// Returns false, and leaves the graph in no useful state, if a value did not fit.
static bool attempt_loop(Repetition *repetition) {
    const Call *call = repetition->call;
    Graph *graph = call->graph;
    int carried = carried_count(call);
    Tensor *first = call_input(call, 1);
    if (first) {
        folded_element(first, "cond");
        first = graph_map(graph, (Shape){0}, truth_of(first));
    }
    for (int k = 0; k < carried; k++)
        carried_prepare(call, repetition->carried[k]);

    Loop *loop = loop_begin(graph, repetition->count);
    ValueList states = {0};
    for (int k = 0; k < carried; k++)
        PUSH(call->context, states, carried_enter(call, loop, repetition->carried[k]));
    ValueList results = run_body(call, loop->counter, true_scalar(call), states);
    control_loop(repetition, loop, first, truth_of(plain_tensor(call, results.items[0])));
    bool fits = true;
    for (int k = 0; k < carried; k++)
        fits &= carried_update(call, loop, repetition->carried[k], results.items[1 + k],
                               repetition->may_change);
    for (int k = carried; k < call->output_count; k++) {
        if (!call_needs(call, k))
            continue;
        Tensor *result = plain_tensor(call, results.items[1 + k]);
        fits &= repetition->may_change || loop_can_export(loop, result->shape);
        repetition->stacks[k] = export_stacked(call, loop, result);
    }
    loop_end(graph, loop);
    return fits;
}

static void set_outputs(const Repetition *repetition) {
    Call *call = repetition->call;
    Graph *graph = call->graph;
    if (!repetition->is_counted) // reaching the bound must not pass for finishing
        sizes_satisfy(graph, expr_not(may_go_on(call, element_of(repetition->steps),
                                                repetition->condition, false)));
    Size taken = repetition->count;
    if (repetition->steps && wants_stacks(call)) {
        const char *name = format_string(call->context, "%s_steps", graph->origin->name);
        taken = graph_measure(graph, name, element_of(repetition->steps), 0, taken->high);
        PUSH(call->context, graph->counts, taken);
    }
    for (int k = 0; k < call->output_count; k++) {
        if (k < carried_count(call))
            call->outputs[k] = carried_leave(call, repetition->carried[k]);
        else if (repetition->stacks[k])
            call_set_output(call, k,
                            build_narrow(graph, export_finish(call, repetition->stacks[k]), 0,
                                         graph_size(graph, 0), taken));
    }
}

static void build_loop(void *data) {
    Repetition *repetition = data;
    Call *call = repetition->call;
    repetition->count = bound_iterations(call, &repetition->is_counted);
    repetition->carried = NEW(call->context, Carried *, carried_count(call));
    repetition->stacks = NEW(call->context, Export *, call->output_count);
    for (int k = 0; k < carried_count(call); k++)
        repetition->carried[k] =
            carried_new(call, call->inputs[LOOP_CONTROLS + k],
                        call_wants(call, k) ? call->node->outputs.items[k] : call_size_name(call));
    Graph before = *call->graph;
    for (int attempts = 1; !attempt_loop(repetition); attempts++) {
        repetition->has_changed = true;
        if (!repetition->may_change || attempts == MAX_ATTEMPTS)
            fail(call->context, "the shapes of the values that the loop carries do not settle");
        *call->graph = before;
    }
    set_outputs(repetition);
}

// What follows from run-time sizes but does not fold would be taken at their largest, and other
// calls would fail. That is no way to build a loop that only changes its values' sizes.
static Tensor *settled(const Repetition *steady, Tensor *control) {
    if (steady->has_changed && !control->is_static && !call_is_known(steady->call, control))
        fail(steady->call->context, "the steps of the loop are not known at compile time");
    return control;
}

static void unroll_loop(void *data) {
    const Repetition *steady = data;
    Call *call = steady->call;
    Tensor *trips = call_input(call, 0);
    int64_t count = trips && settled(steady, trips) ? call_integer(call, "M") : INT64_MAX;
    int carried = carried_count(call);
    Tensor *condition = call_input(call, 1);
    ValueList states = {.items = call->inputs + call->input_count - carried, .count = carried};
    TensorList *stacks = NEW(call->context, TensorList, result_count(call));
    for (int64_t step = 0; step < count; step++) {
        if (condition && !known_truth(call, settled(steady, condition)))
            break;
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

// Where the examples settle the steps they are used, unless an option bounds the loop.
static Tensor *repetition(Call *call) {
    if (!call_input(call, 0) && !call_input(call, 1))
        fail(call->context, "the loop never ends: it has neither a trip count nor a condition");
    Repetition steady = {.call = call};
    const char *problem = try_building(call, build_loop, &steady);
    if (!problem)
        return NULL;
    bool is_bounded = call_has_bound(call, iteration_limit);
    FOR_EACH (name, call->node->outputs)
        is_bounded |= call_has_bound(call, name);
    bool was_hidden = call_hide_examples(call, true);
    call_hide_examples(call, was_hidden || is_bounded);
    bool is_unrolled = !try_building(call, unroll_loop, &steady);
    call_hide_examples(call, was_hidden);
    if (!is_unrolled && !steady.has_changed) {
        call->context->place = NULL;
        fail(call->context, "%s", problem);
    }
    if (!is_unrolled)
        build_loop(&(Repetition){.call = call, .may_change = true});
    return NULL;
}

static const Operator rows[] = {
    ROW(1, "Loop(M?, cond?, v_initial?...; body: graph) -> outputs...", repetition),
};
const Family onnx_loops = FAMILY("Loops", rows);
