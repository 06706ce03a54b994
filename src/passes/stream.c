// --stream: turns the graph of a whole signal into that of one block. Each node keeps its form, and
// runs over the block's positions. src/stream finds which those are, and keeps what is read later.
#include <inttypes.h>

#include "base/integer.h"
#include "ir/loop.h"
#include "passes/passes.h"
#include "stream/rings.h"

typedef struct {
    Timeline timeline;
    Store store;
    Size phase; // how much of a period the last call left over
    Size age;   // the periods so far, as long as that matters
    bool clamps;
} Streamer;

static Size block_extent(const Streamer *streamer, const Signal *signal) {
    return index_scale(streamer->store.periods, signal->rate);
}

static Index block_start(const Streamer *streamer, const Signal *signal) {
    return index_offset(index_scale(streamer->age, signal->rate), -signal->delay);
}

static Index within(Index at, Index low, Size end) {
    return index_max(index_min(at, index_offset(end, -1)), low);
}

// A node that treats the start specially may go anywhere at a negative position, so it is clamped.
static Expr read_block(Expr e, void *data) {
    const Streamer *streamer = data;
    if (e->op != OP_LOAD)
        return e;
    const Signal *source = loaded_signal(&streamer->timeline, e);
    Tuple at = load_position(e);
    for (int axis = 0; axis < at.rank; axis++) {
        bool is_time = source && axis == source->axis;
        if (is_time)
            at.at[axis] = index_subtract(at.at[axis], block_start(streamer, source));
        ExprList symbols = expr_find(at.at[axis], OP_SYMBOL);
        if (streamer->clamps && (is_time || LIST_HAS(symbols, streamer->age)))
            at.at[axis] =
                within(at.at[axis], index_constant(e->pool, is_time ? -source->history : 0),
                       is_time ? block_extent(streamer, source) : e->tensor->shape.at[axis]);
    }
    return source && source->ring ? expr_load(source->ring, ring_position(source, at))
                                  : expr_load(e->tensor, at);
}

static void move_to_block(Streamer *streamer, const Clock *clock, Node *node, Index position) {
    place_node(&streamer->timeline, clock, node, position);
    streamer->clamps = clock->pace.delay > 0 && clock->settled > -clock->pace.delay;
    node_rewrite(node, read_block, streamer);
}

static void shorten(const Streamer *streamer, Tensor *tensor) {
    const Signal *signal = signal_of(&streamer->timeline, tensor);
    if (signal)
        tensor->shape.at[signal->axis] = block_extent(streamer, signal);
}

// The nest over `extent` positions from `first`, into `output`.
static Nest nest_from(Streamer *streamer, const Clock *clock, Index first, Size extent) {
    Node part = *clock->node;
    Nest *nest = &part.nest;
    nest->box.at[clock->pace.axis] = extent;
    move_to_block(streamer, clock, &part, index_add(nest_variable(nest, clock->pace.axis), first));
    nest->store = shape_variables(tuple_slice(nest->box, 0, nest->kept));
    return *nest;
}

// The zeros that a context starts with may do.
static void compute_lead_in(Streamer *streamer, const Clock *clock, const Signal *signal) {
    Graph *graph = streamer->timeline.graph;
    int64_t count = needed_lead_in(signal);
    Size age = streamer->age;
    streamer->age = graph_size(graph, 0);
    Nest nest = nest_from(streamer, clock, graph_size(graph, -signal->delay - count),
                          index_scale(streamer->store.is_first, count));
    streamer->age = age;
    Index at = index_offset(nest.store.at[signal->axis], -count);
    nest.store = ring_position(signal, tuple_with(nest.store, signal->axis, at));
    nest.output = signal->ring;
    if (!nest_is_map(&nest) || !expr_equals(nest.body, 0))
        PUSH(graph->context, graph->nodes, node_new(&nest, clock->node->origins));
}

static void keep(Streamer *streamer, Tensor *tensor, const Clock *clock) {
    const Signal *signal = signal_of(&streamer->timeline, tensor);
    if (!signal || !signal->history)
        return;
    add_ring(&streamer->store, tensor, block_extent(streamer, signal)->high);
    if (needed_lead_in(signal) && signal->lead_in)
        preset_ring(&streamer->store, signal, (OriginList){0});
    else if (needed_lead_in(signal) && clock)
        compute_lead_in(streamer, clock, signal);
    append_to_ring(&streamer->store, signal, tensor, index_constant(tensor->pool, 0),
                   (OriginList){0});
}

// Winograd's convolution of an image mixes neighbouring rows, so a NaN at a negative position
// would reach results that count.
static bool starts_with_zeros(const Timeline *timeline, const Tensor *tensor) {
    const Signal *signal = signal_of(timeline, tensor);
    int long_axes = 0;
    for (int axis = 0; axis < tensor->shape.rank; axis++)
        long_axes += tensor->shape.at[axis]->high > 1;
    return tensor->role == TENSOR_OUTPUT || (signal->history && signal->channels >= 0 &&
                                             long_axes > 2 && dtype_is_float(tensor->dtype));
}

static void stream_nest(Streamer *streamer, const Clock *clock) {
    Graph *graph = streamer->timeline.graph;
    Index first = block_start(streamer, &clock->pace);
    Nest nest = nest_from(streamer, clock, first, block_extent(streamer, &clock->pace));
    Expr exists = index_nonnegative(index_add(nest_variable(&nest, clock->pace.axis), first));
    Expr *result = nest_is_map(&nest) ? &nest.body : &nest.finish;
    if (clock->pace.axis >= nest.kept)
        nest_require(&nest, exists);
    else if (starts_with_zeros(&streamer->timeline, nest.output))
        *result = expr_select(exists, *result, expr_number(graph->pool, (*result)->dtype, 0));
    shorten(streamer, nest.output);
    PUSH(graph->context, graph->nodes, node_new(&nest, clock->node->origins));
    nest.output->is_static = false;
}

static Tensor *append_choice(Graph *graph, NodeList *nodes, Expr test, Tensor *then,
                             Tensor *otherwise) {
    Nest map = nest_over(graph->pool, then->shape);
    map.body = expr_select(test, expr_load(then, map.store), expr_load(otherwise, map.store));
    map.output = tensor_new(graph->pool, then->dtype, then->shape);
    PUSH(graph->context, *nodes, node_new(&map, (OriginList){0}));
    return map.output;
}

static bool is_zeros(const Tensor *tensor) {
    const Node *writer = tensor ? tensor->writer : NULL;
    return !tensor || (writer && writer->kind == NODE_NEST && nest_is_map(&writer->nest) &&
                       expr_equals(writer->nest.body, 0));
}

// A carry goes on from where the last call left it, and stands still at negative positions.
static void stream_loop(Streamer *streamer, const Clock *clock) {
    Graph *graph = streamer->timeline.graph;
    Loop *loop = clock->node->loop;
    loop->count = block_extent(streamer, &clock->pace);
    loop->counter = index_symbol(graph->pool, "step", 0, loop->count->high - 1);
    Index position = index_add(block_start(streamer, &clock->pace), loop->counter);
    move_to_block(streamer, clock, clock->node, position);
    FOR_EACH (stack, loop->stacks)
        shorten(streamer, stack.whole);
    NodeList after = {0};
    for (Carry *carry = loop->carries.items; carry < loop->carries.items + loop->carries.count;
         carry++) {
        Tensor *last =
            append_choice(graph, &after, expr_bool(graph->pool, true), carry->state, carry->state);
        Tensor *kept = add_state(&streamer->store, "carry", last, false);
        carry->initial = is_zeros(carry->initial)
                             ? kept
                             : append_choice(graph, &graph->nodes,
                                             index_less(streamer->age, graph_size(graph, 1)),
                                             carry->initial, kept);
        if (carry->next && clock->pace.delay > 0) {
            carry->next->role = TENSOR_INTERNAL;
            carry->next = append_choice(graph, &loop->body, index_nonnegative(position),
                                        carry->next, carry->state);
            carry->next->role = TENSOR_OUTPUT;
        }
    }
    loop_connect(graph, clock->node);
    PUSH(graph->context, graph->nodes, clock->node);
    PUSH_ALL(graph->context, graph->nodes, after);
}

static void stream_call(const Streamer *streamer, Node *node) {
    const Timeline *timeline = &streamer->timeline;
    const Signal *rows = signal_of(timeline, node->call.inputs.items[0]);
    if (rows) {
        Size *count = &node->call.sizes.at[0];
        Size none = expr_replace(*count, timeline->length, graph_size(timeline->graph, 0));
        *count =
            index_subtract(expr_replace(*count, timeline->length, streamer->store.periods), none);
        shorten(streamer, node->call.outputs.items[0]);
    }
}

// What a block has beyond whole periods waits in the input's ring.
static void stream_input(Streamer *streamer, Tensor *input) {
    const Stream *stream = streamer->timeline.stream;
    const Signal *signal = signal_of(&streamer->timeline, input);
    if (!signal)
        return;
    int64_t scale = signal->rate / stream->period;
    input->shape.at[signal->axis] = index_scale(stream->block, scale);
    if (!signal->history && index_is(streamer->phase, 0))
        return;
    add_ring(&streamer->store, input, scale * (streamer->phase->high + stream->block->high));
    append_to_ring(&streamer->store, signal, input, index_scale(streamer->phase, scale),
                   (OriginList){0});
}

static void start_counting(Streamer *streamer) {
    Store *store = &streamer->store;
    const Graph *graph = streamer->timeline.graph;
    Size period = graph_size(graph, graph->stream->period), one = graph_size(graph, 1);
    bool is_even = index_is(index_modulo(graph->stream->block, period), 0);
    streamer->phase = add_counter(store, "phase", is_even ? 0 : period->high - 1);
    Index pending = index_add(streamer->phase, graph->stream->block);
    set_next(store, streamer->phase, index_modulo(pending, period));
    store->periods = index_divide(pending, period);
    streamer->age = add_counter(store, "age", larger(streamer->timeline.oldest, 1));
    set_next(store, streamer->age,
             index_min(index_add(streamer->age, store->periods),
                       graph_size(graph, streamer->age->high)));
    store->is_first = index_max(index_subtract(index_min(store->periods, one), streamer->age),
                                graph_size(graph, 0));
}

static void extend_interface(Streamer *streamer) {
    Graph *graph = streamer->timeline.graph;
    Context *context = graph->context;
    Stream *stream = graph->stream;
    const Store *store = &streamer->store;
    Growth *growths = NEW(context, Growth, graph->state_count + store->states.count);
    for (int k = 0; k < graph->state_count + store->states.count; k++)
        growths[k] = k < graph->state_count ? graph->growths[k]
                                            : store->growths.items[k - graph->state_count];
    graph->growths = growths;
    PUSH_ALL(context, graph->inputs, store->states);
    PUSH_ALL(context, graph->outputs, store->next_states);
    graph->state_count += stream->state_count = store->states.count;

    ExprList symbols = {0};
    FOR_EACH (symbol, graph->symbols) {
        if (symbol != stream->signal || !expr_is_constant(stream->block))
            PUSH(context, symbols, symbol == stream->signal ? stream->block : symbol);
        for (int k = 0; symbol_at == graph->symbols.count - graph->measured_count - 1 &&
                        k < stream->counters.count;
             k++)
            PUSH(context, symbols, stream->counters.items[k].symbol);
    }
    graph->symbols = symbols;

    Pace *paces = NEW(context, Pace, graph->inputs.count + graph->outputs.count);
    for (int k = 0; k < graph->inputs.count + graph->outputs.count; k++) {
        const Signal *signal = signal_of(&streamer->timeline, graph_argument(graph, k));
        paces[k] = signal ? (Pace){signal->axis, signal->rate, signal->delay} : (Pace){.axis = -1};
    }
    stream->paces = paces;
}

static _Noreturn void refuse(const Graph *graph, Refusal refusal) {
    if (refusal.node->origins.count)
        graph->context->place = refusal.node->origins.items[refusal.node->origins.count - 1]->place;
    fail(graph->context, "cannot be streamed along \"%s\": %s", graph->stream->name,
         refusal.reason);
}

// Views merge into their readers first, so that a reshape which hides time for a moment does no
// harm. A node that is refused then stands for several, of which the first to fail alone is named.
static void analyse(Timeline *timeline) {
    Graph *graph = timeline->graph;
    Refusal refusal = find_period(timeline);
    if (refusal.node)
        refuse(graph, refusal);
    prune_pass(graph);
    NodeList apart = {0};
    FOR_EACH (node, graph->nodes)
        PUSH(graph->context, apart, duplicate(graph->context, node, 1, sizeof *node));
    inline_pass(graph);
    separate_borders(timeline);
    common_pass(graph);
    prune_pass(graph);
    refusal = find_delays(timeline);
    if (!refusal.node)
        return;
    graph->nodes = apart;
    Refusal alone = find_delays(&(Timeline){graph, graph->stream, .length = timeline->length});
    bool is_part = alone.node && alone.node->origins.count &&
                   LIST_HAS(refusal.node->origins, alone.node->origins.items[0]);
    refuse(graph, is_part ? alone : refusal);
}

void stream_pass(Graph *graph) {
    if (!graph->stream)
        return;
    Streamer streamer = {.timeline = {graph, .stream = graph->stream},
                         .store.timeline = &streamer.timeline};
    gather_pass(graph); // which -O0 has left out
    analyse(&streamer.timeline);
    find_histories(&streamer.timeline);
    start_counting(&streamer);
    NodeList nodes = take_nodes(graph);
    FOR_EACH (input, graph->inputs)
        stream_input(&streamer, input);
    FOR_EACH (node, nodes) {
        const Clock *clock = clock_of(&streamer.timeline, node);
        if (clock) {
            (node->kind == NODE_NEST ? stream_nest : stream_loop)(&streamer, clock);
        } else {
            if (node->kind == NODE_CALL)
                stream_call(&streamer, node);
            PUSH(graph->context, graph->nodes, node);
        }
        FOR_EACH_OF (output, node_outputs(graph->context, node))
            keep(&streamer, output, clock);
    }
    extend_interface(&streamer);
    prune_pass(graph);
}
