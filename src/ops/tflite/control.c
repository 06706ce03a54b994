// IF and WHILE. The reader has made their subgraphs read from around them whatever does not change.
//
// Converters write a recurrent layer as a WHILE that counts up to a limit. Such a count becomes the
// loop's own, so that the slices at it have sizes and bounds that are known.
#include "ir/fold.h"
#include "ops/onnx/carried.h"
#include "ops/onnx/subgraph.h"
#include "ops/tflite/common.h"

enum { MAX_ATTEMPTS = 32, MAX_COUNT = 1 << 29 };

static Tensor *conditional(Call *call) {
    Attribute branches[] = {
        {"then_branch", ATTRIBUTE_GRAPH, false, 1, .graph = call_graph(call, "then_branch")},
        {"else_branch", ATTRIBUTE_GRAPH, false, 1, .graph = call_graph(call, "else_branch")}};
    return call_operator(call, (ModelNode){.op = "onnx.If", .attributes = {branches, 2, 0}},
                         call_inputs(call, 0));
}

typedef struct {
    Call *call;
    Index *starts; // for each value, its first if it is taken to rise by 1 at each step; else NULL
    Carried **carried;
    Size count;    // NULL if the condition sets no limit to the rising values
    bool is_exact; // and says nothing else
} Repetition;

// A single integer as an index, if it is known; else NULL.
static Index known_integer(Tensor *x) {
    bool is_single = shape_is_fixed(x->shape) && shape_max_count(x->shape) == 1;
    const Expr *elements =
        is_single && dtype_is_integer(x->dtype) && dtype_info(x->dtype)->bits >= 32
            ? fold_elements(x)
            : NULL;
    return elements ? expr_as_index(elements[0]) : NULL;
}

static Value counted_value(const Repetition *repetition, int k, Index step) {
    const Tensor *first = call_input(repetition->call, k);
    return tensor_value(build_map(repetition->call->graph, first->shape,
                                  index_add(repetition->starts[k], step), first->dtype));
}

static Tensor *run_condition(const Call *call, ValueList values) {
    return plain_tensor(call, run_subgraph(call, "cond", values, 1).items[0]);
}

// Builds the condition for any step, and looks in it for step < limit.
static void find_limit(void *data) {
    Repetition *repetition = data;
    const Call *call = repetition->call;
    Size step = index_symbol(call->pool, "step", 0, 2 * (int64_t)MAX_COUNT);
    ValueList values = {0};
    FOR_EACH_OF (first, call_inputs(call, 0))
        PUSH(call->context, values,
             repetition->starts[first_at]
                 ? counted_value(repetition, first_at, step)
                 : tensor_value(tensor_new(call->pool, first->dtype, first->shape)));
    int measured_count = call->graph->measured_count;
    Tensor *truth = run_condition(call, values);
    truth_of(truth);
    repetition->is_exact = true;
    FOR_EACH_OF (part, expr_conjuncts(expr_cast(fold_trace(truth)[0], DTYPE_BOOL))) {
        Size limit =
            part->op == OP_NONNEGATIVE ? index_add(index_offset(part->operands[0], 1), step) : NULL;
        if (!limit || limit->high > MAX_COUNT || (limit->has & HAS_LOAD) ||
            LIST_HAS(expr_find(limit, OP_SYMBOL), step) ||
            call->graph->measured_count != measured_count)
            repetition->is_exact = false;
        else
            repetition->count = repetition->count ? index_min(repetition->count, limit) : limit;
    }
}

static void settle_count(Repetition *repetition) {
    Call *call = repetition->call;
    Graph before = *call->graph;
    repetition->count = NULL;
    if (try_building(call, find_limit, repetition))
        repetition->count = NULL;
    *call->graph = before;
    if (repetition->count) {
        repetition->count = index_max(repetition->count, graph_size(call->graph, 0));
        return;
    }
    repetition->is_exact = false;
    for (int k = 0; k < call->input_count; k++)
        repetition->starts[k] = NULL;
}

// Whether the count alone gives a value, so that it need not be carried.
static bool is_implied(const Repetition *repetition, int k) {
    return repetition->starts[k] && repetition->is_exact;
}

static Tensor *condition_of(const Call *call, ValueList values) {
    return graph_map(call->graph, (Shape){0}, truth_of(run_condition(call, values)));
}

// If `next` is `state` with one box replaced, has the loop write just that box.
static bool update_in_place(Graph *graph, Loop *loop, const Tensor *state, const Tensor *next) {
    const Nest *nest = next->writer && next->writer->kind == NODE_NEST ? &next->writer->nest : NULL;
    if (!nest || nest->base != state || nest->combine != COMBINE_ASSIGN ||
        !expr_equals(nest->guard, 1) || nest->box.rank != rank_of(state))
        return false;
    Tuple start = nest->store;
    for (int axis = 0; axis < start.rank; axis++) {
        start.at[axis] = index_subtract(start.at[axis], nest_variable(nest, axis));
        if (start.at[axis]->axes || (start.at[axis]->has & HAS_LOAD))
            return false;
    }
    bool is_carried = false;
    FOR_EACH (carry, loop->carries)
        is_carried |= carry.state == state;
    if (is_carried)
        loop_update_part(graph, loop, state, build_map(graph, nest->box, nest->body, state->dtype),
                         start);
    return is_carried;
}

// Returns false, and leaves the graph in no useful state, if a value did not rise or did not fit.
static bool attempt_loop(Repetition *repetition) {
    Call *call = repetition->call;
    Graph *graph = call->graph;
    settle_count(repetition);
    ValueList values = {call->inputs, call->input_count, 0}, states = {0};
    Tensor *goes_on = repetition->is_exact ? NULL : condition_of(call, values);
    for (int k = 0; k < values.count; k++)
        carried_prepare(call, repetition->carried[k]);

    Loop *loop =
        loop_begin(graph, repetition->count ? repetition->count : graph_size(graph, INT32_MAX));
    for (int k = 0; k < values.count; k++) {
        Value state = is_implied(repetition, k) ? (Value){0}
                                                : carried_enter(call, loop, repetition->carried[k]);
        PUSH(call->context, states,
             repetition->starts[k] ? counted_value(repetition, k, loop->counter) : state);
    }
    ValueList results = run_subgraph(call, "body", states, values.count);
    bool rises = true, fits = true;
    FOR_EACH (result, results) {
        Index *start = &repetition->starts[result_at];
        if (*start && known_integer(plain_tensor(call, result)) !=
                          index_add(index_offset(*start, 1), loop->counter)) {
            *start = NULL;
            rises = false;
        }
    }
    for (int k = 0; rises && k < states.count; k++)
        fits &= is_implied(repetition, k) ||
                update_in_place(graph, loop, states.items[k].tensor,
                                plain_tensor(call, results.items[k])) ||
                carried_update(call, loop, repetition->carried[k], results.items[k], true);
    if (goes_on) {
        goes_on = loop_carry(graph, loop, goes_on);
        loop_update(graph, loop, goes_on, condition_of(call, results));
        loop->condition = element_of(goes_on);
    }
    loop_end(graph, loop);
    if (!repetition->count) // reaching the bound must not pass for finishing
        sizes_satisfy(graph, expr_not(element_of(goes_on)));
    return rises && fits;
}

static Tensor *repeat(Call *call) {
    require_count(call, "the list of outputs", call->output_count, call->input_count);
    Repetition repetition = {call, NEW(call->context, Index, call->input_count),
                             .carried = NEW(call->context, Carried *, call->input_count)};
    FOR_EACH_OF (first, call_inputs(call, 0)) {
        Index start = known_integer(first);
        bool is_small = start && start->low >= -MAX_COUNT && start->high <= MAX_COUNT;
        repetition.starts[first_at] = is_small ? start : NULL;
        repetition.carried[first_at] =
            carried_new(call, tensor_value(first), call->node->outputs.items[first_at]);
    }
    Graph before = *call->graph;
    for (int attempts = 1; !attempt_loop(&repetition); attempts++) {
        if (attempts == MAX_ATTEMPTS)
            fail(call->context, "the shapes of the values that the loop carries do not settle");
        *call->graph = before;
    }
    for (int k = 0; k < call->output_count; k++)
        call->outputs[k] = is_implied(&repetition, k)
                               ? counted_value(&repetition, k, repetition.count)
                               : carried_leave(call, repetition.carried[k]);
    return NULL;
}

static const Operator rows[] = {
    BUILTIN("IF(condition; then_branch: graph, else_branch: graph, " TYPES ") -> results...",
            conditional),
    BUILTIN("WHILE(values...; cond: graph, body: graph, " TYPES ") -> results...", repeat),
};

const Family tflite_control = FAMILY("Control flow", rows);
