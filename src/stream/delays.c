// A node can be streamed if, late in the signal, each of its periods is like the last. Its delay is
// the least for which a period reads only what exists by then, and is the same however much longer
// the signal turns out to be.
#include "analysis/uses.h"
#include "base/integer.h"
#include "ir/loop.h"
#include "ir/procedure.h"
#include "stream/timeline.h"

#define NEEDS_END "it depends on the end of the signal, or on its length"
#define NEEDS_ALL "each of its results depends on the whole signal"
#define NEEDS_PLACE "it depends on the position in the signal, and not just on a window of it"
#define NEEDS_PART "it takes a fixed part of the signal, such as its start or its end"
#define MIXES_AXES "it mixes time with another axis"

typedef struct {
    Timeline *timeline;
    bool *is_needed; // by tensor id: an output depends on it, and not just a check
    Map finals;      // for each tensor that comes from a recurrence's last state, that loop
} Walk;

typedef bool Test(const Timeline *timeline, const Clock *clock, int64_t value);

// The least value from `low` to `high` that passes, given that `high` does.
static int64_t least(Test *test, const Timeline *timeline, const Clock *clock, int64_t low,
                     int64_t high) {
    for (int64_t middle = low; low < high; middle = low + (high - low) / 2) {
        if (test(timeline, clock, middle))
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static bool have_arrived(const Timeline *timeline, ExprList loads, int64_t period) {
    FOR_EACH (load, loads) {
        const Signal *source = loaded_signal(timeline, load);
        if (source &&
            load->operands[source->axis]->high >= source->rate * (period + 1) - source->delay)
            return false;
    }
    return true;
}

static bool any_uses(ExprList values, Size symbol) {
    ExprList symbols = expr_find_under(symbol->pool, values.items, values.count, OP_SYMBOL);
    return LIST_HAS(symbols, symbol);
}

static Index period_from(const Timeline *timeline, const Clock *clock, int64_t first) {
    return index_offset(index_symbol(timeline->graph->pool, "position", 0, clock->pace.rate - 1),
                        first);
}

static bool is_delay_enough(const Timeline *timeline, const Clock *clock, int64_t delay) {
    Pool *pool = timeline->graph->pool;
    int64_t period = late_period(timeline);
    Size length = index_symbol(pool, "periods", period + 1, timeline->length->high);
    Index position = period_from(timeline, clock, clock->pace.rate * period - delay);
    ExprList values = values_at(timeline, clock, position, length);
    return !any_uses(values, length) &&
           have_arrived(timeline, expr_find_under(pool, values.items, values.count, OP_LOAD),
                        period);
}

typedef struct {
    const Timeline *timeline;
    Size periods;
} Shift;

static Expr shift_back(Expr e, void *data) {
    const Shift *shift = data;
    const Signal *source = loaded_signal(shift->timeline, e);
    if (!source)
        return e;
    Index at = index_subtract(e->operands[source->axis], index_scale(shift->periods, source->rate));
    return expr_load(e->tensor, tuple_with(load_position(e), source->axis, at));
}

static bool is_settled(const Timeline *timeline, const Clock *clock, int64_t first) {
    Shift shift = {timeline,
                   index_symbol(timeline->graph->pool, "periods", 0, timeline->length->high)};
    Index position = index_add(period_from(timeline, clock, first),
                               index_scale(shift.periods, clock->pace.rate));
    ExprList values = values_at(timeline, clock, position, NULL);
    FOR_EACH (value, values)
        values.items[value_at] = expr_rewrite(value, shift_back, &shift);
    return !any_uses(values, shift.periods);
}

// Padding by reflection looks further ahead at the start than later. The first period may also
// compute the lead-in.
static bool can_start(const Timeline *timeline, const Clock *clock, int64_t delay) {
    int64_t rate = clock->pace.rate;
    for (int64_t period = larger(delay / rate, 0), first = 0; first < clock->settled; period++) {
        int64_t end = rate * (period + 1) - delay;
        if (!have_arrived(timeline, loads_between(timeline, clock, first, end - first), period))
            return false;
        first = end;
    }
    return true;
}

static bool divides_by_length(const Timeline *timeline, const Clock *clock) {
    FOR_EACH_OF (remainder, expr_find_under(timeline->graph->pool, clock->values.items,
                                            clock->values.count, OP_MODULO))
        if (uses_length(timeline, remainder->operands[1]))
            return true;
    return false;
}

static const char *find_delay(Timeline *timeline, Clock *clock, bool is_punctual) {
    Signal *pace = &clock->pace;
    int64_t late = pace->rate * late_period(timeline), most = late / 2;
    int64_t fewest = is_punctual ? larger(-pace->excess, 0) : -pace->excess;
    if (fewest < -most || fewest > most)
        return "it pads or crops more of the signal than a stream can keep";
    if (!is_delay_enough(timeline, clock, most))
        return is_settled(timeline, clock, most)    ? "it looks too far ahead"
               : divides_by_length(timeline, clock) ? MIXES_AXES
                                                    : NEEDS_END;
    if (!is_settled(timeline, clock, most))
        return is_settled(timeline, clock, 3 * late)
                   ? "it pads more of the signal than a stream can keep"
                   : NEEDS_PLACE;
    pace->delay = least(is_delay_enough, timeline, clock, fewest, most);
    clock->settled = least(is_settled, timeline, clock, -most, most);
    pace->delay = least(can_start, timeline, clock, pace->delay, most);
    if (!can_start(timeline, clock, pace->delay))
        return "its start looks too far ahead";
    int64_t ordinary = pace->delay > 0 ? larger(clock->settled, 0) : clock->settled;
    timeline->oldest = larger(timeline->oldest, ceil_divide(ordinary + pace->delay, pace->rate));
    return NULL;
}

static bool describe_pace(const Timeline *timeline, Shape shape, Signal *pace) {
    int axis = time_axis(timeline, shape);
    if (axis < 0 || index_term_count(shape.at[axis]) != 1)
        return false;
    Term term = index_term(shape.at[axis], 0);
    *pace = (Signal){axis, term.factor, index_constant_term(shape.at[axis]), .channels = -1};
    return term.product == timeline->length && term.factor > 0;
}

static bool add_signal(Timeline *timeline, const Tensor *tensor, int64_t delay) {
    Signal *signal = NEW(timeline->graph->context, Signal, 1);
    if (!describe_pace(timeline, tensor->shape, signal))
        return false;
    signal->delay = delay;
    map_put_pointer(timeline->graph->context, &timeline->signals, tensor, signal);
    return true;
}

static bool has_own_sizes(const Timeline *timeline, const Node *node) {
    Context *context = timeline->graph->context;
    if (node->kind == NODE_LOOP) {
        FOR_EACH (member, node->loop->body)
            if (!has_own_sizes(timeline, member) ||
                (member->kind == NODE_LOOP && uses_length(timeline, member->loop->count)))
                return false;
        FOR_EACH (carry, node->loop->carries)
            if (time_axis(timeline, carry.state->shape) != -1)
                return false;
        return true;
    }
    if (node->kind == NODE_CALL)
        FOR_EACH_OF (input, node_inputs(context, node))
            if (signal_of(timeline, input))
                return false;
    return node->kind != NODE_NEST || time_axis(timeline, node->nest.box) == -1;
}

// A reduction over time serves only if it is for a check, which each block can make of itself.
static const char *time_nest(const Walk *walk, Clock *clock) {
    Timeline *timeline = walk->timeline;
    const Nest *nest = &clock->node->nest;
    if (nest->base)
        return "it writes to places that its data chooses";
    if (!describe_pace(timeline, nest->box, &clock->pace))
        return time_axis(timeline, tuple_slice(nest->box, nest->kept, nest->box.rank)) != -1
                   ? NEEDS_ALL
                   : MIXES_AXES;
    bool is_reduced = clock->pace.axis >= nest->kept;
    if (is_reduced && (walk->is_needed[nest->output->id] || nest->combine == COMBINE_SUM))
        return NEEDS_ALL;
    clock->position = nest_variable(nest, clock->pace.axis);
    const char *reason = find_delay(timeline, clock,
                                    is_reduced || nest->output->role == TENSOR_OUTPUT ||
                                        tensor_set_has(&timeline->punctual, nest->output));
    if (!reason && !is_reduced)
        add_signal(timeline, nest->output, clock->pace.delay);
    return reason;
}

static const char *time_loop(Walk *walk, Clock *clock) {
    Timeline *timeline = walk->timeline;
    const Loop *loop = clock->node->loop;
    if (!describe_pace(timeline, TUPLE(loop->count), &clock->pace))
        return MIXES_AXES;
    if (!expr_equals(loop->condition, 1))
        return "its loop may end before the signal does";
    if (!has_own_sizes(timeline, clock->node))
        return NEEDS_ALL;
    clock->position = loop->counter;
    const char *reason = find_delay(timeline, clock, true);
    FOR_EACH (stack, loop->stacks)
        add_signal(timeline, stack.whole, clock->pace.delay);
    FOR_EACH (carry, loop->carries) {
        if (carry.start ||
            (carry.initial && !tuple_equal(carry.initial->shape, carry.state->shape)))
            return "its loop carries a tensor that grows";
        if (!reason && walk->is_needed[carry.state->id] &&
            (clock->pace.delay || clock->pace.excess))
            return "its last state needs more than the signal so far; leave that output out with "
                   "--output";
        map_put_pointer(timeline->graph->context, &walk->finals, carry.state, clock->node);
    }
    return reason;
}

// These procedures take the rows that their first size counts one by one.
static const char *time_call(Timeline *timeline, const ProcedureCall *call) {
    static const Procedure *const by_rows[] = {&procedure_fourier, &procedure_running_sums,
                                               &procedure_sort, &procedure_sort_floats};
    const Signal *rows = signal_of(timeline, call->inputs.items[0]);
    if (!rows || time_axis(timeline, call->sizes) != 0 ||
        pointers_find(by_rows, COUNT_OF(by_rows), call->procedure) < 0)
        return NEEDS_ALL;
    add_signal(timeline, call->outputs.items[0], rows->delay);
    return NULL;
}

static bool runs_along_time(const Timeline *timeline, const Node *node) {
    return node->kind == NODE_NEST ? time_axis(timeline, node->nest.box) != -1 ||
                                         time_axis(timeline, node->nest.output->shape) != -1
           : node->kind == NODE_LOOP
               ? uses_length(timeline, node->loop->count)
               : node->kind == NODE_CALL && time_axis(timeline, node->call.sizes) != -1;
}

static Refusal time_node(Walk *walk, Node *node) {
    Timeline *timeline = walk->timeline;
    Context *context = timeline->graph->context;
    Clock clock = {node, .values = node_values(context, node)};
    const Node *final = NULL;
    bool reads_signal = false;
    FOR_EACH_OF (input, node_inputs(context, node)) {
        final = final ? final : map_get_pointer(&walk->finals, input);
        reads_signal |= signal_of(timeline, input) != NULL;
    }
    if (!runs_along_time(timeline, node)) {
        FOR_EACH_OF (output, node_outputs(context, node))
            map_put_pointer(context, &walk->finals, output, final);
        if (reads_signal)
            return (Refusal){node, node->kind == NODE_NEST ? NEEDS_PART : NEEDS_ALL};
        bool is_timeless =
            !any_uses(clock.values, timeline->length) && has_own_sizes(timeline, node);
        return (Refusal){is_timeless ? NULL : node, NEEDS_END};
    }
    if (final)
        return (Refusal){final,
                         "its last state, at the end of the signal, is used at earlier times"};
    const char *reason = node->kind == NODE_NEST   ? time_nest(walk, &clock)
                         : node->kind == NODE_LOOP ? time_loop(walk, &clock)
                                                   : time_call(timeline, &node->call);
    if (node->kind != NODE_CALL)
        map_put_pointer(context, &timeline->clocks, node,
                        duplicate(context, &clock, 1, sizeof clock));
    return (Refusal){reason ? node : NULL, reason};
}

static bool *find_needed(const Graph *graph) {
    bool *is_needed = BY_TENSOR(graph, bool);
    FOR_EACH (output, graph->outputs)
        is_needed[output->id] = true;
    for (int position = graph->nodes.count - 1; position >= 0; position--) {
        const Node *node = graph->nodes.items[position];
        bool is_used = node->kind == NODE_MEASURE;
        FOR_EACH_OF (output, node_outputs(graph->context, node))
            is_used |= is_needed[output->id];
        FOR_EACH_OF (input, node_inputs(graph->context, node))
            is_needed[input->id] |= is_used;
    }
    return is_needed;
}

Refusal find_delays(Timeline *timeline) {
    const Graph *graph = timeline->graph;
    FOR_EACH (input, graph->inputs)
        add_signal(timeline, input, 0);
    Walk walk = {timeline, find_needed(graph), {0}};
    FOR_EACH (node, graph->nodes) {
        Refusal refusal = time_node(&walk, node);
        if (refusal.node)
            return refusal;
    }
    return (Refusal){0};
}
