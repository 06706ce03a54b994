// A ring holds a signal's history with the block right after it, so a window reads it as it would
// any tensor. The block's place advances by a lap and then goes back. What is written past a lap is
// also written one lap earlier, where it will be the history then. So no call moves more than its
// block, and none overwrites the history that it started with: a call commits by moving a counter.
#include "stream/rings.h"

#include <string.h>

#include "base/integer.h"
#include "base/text.h"
#include "ir/axes.h"

Size add_counter(Store *store, const char *name, int64_t high) {
    const Graph *graph = store->timeline->graph;
    Size symbol = index_symbol(graph->pool, name, 0, high);
    if (high)
        PUSH(graph->context, graph->stream->counters, (Counter){symbol, NULL});
    return symbol;
}

void set_next(Store *store, Size counter, Size next) {
    Stream *stream = store->timeline->stream;
    FOR_EACH (known, stream->counters)
        if (known.symbol == counter)
            stream->counters.items[known_at].next = next;
}

Tensor *add_state(Store *store, const char *kind, Tensor *next, bool is_in_place) {
    Context *context = next->pool->context;
    Tensor *state = tensor_new(next->pool, next->dtype, next->shape);
    state->name = format_string(context, "%s_%d", kind, store->states.count);
    next->name = format_string(context, "next_%s", state->name);
    state->role = TENSOR_INPUT, next->role = TENSOR_OUTPUT;
    PUSH(context, store->states, state);
    PUSH(context, store->next_states, next);
    PUSH(context, store->growths, (Growth){.appends = is_in_place});
    return state;
}

// Rings with laps of one length share a cursor, which counts periods.
static Size cursor_for(Store *store, int64_t lap) {
    const Graph *graph = store->timeline->graph;
    Size cursor = map_find(&store->cursors, &lap, sizeof lap);
    if (cursor)
        return cursor;
    const char *name = format_string(graph->context, "cursor_%d", (int)store->cursors.count);
    cursor = add_counter(store, name, lap - 1);
    set_next(store, cursor,
             index_modulo(index_add(cursor, store->periods), graph_size(graph, lap)));
    map_store(graph->context, &store->cursors, &lap, sizeof lap, cursor);
    return cursor;
}

// Channels go last, as the routines read them.
static void order_axes(Signal *signal, Shape shape) {
    int last = signal->channels;
    for (int axis = 0; signal->channels < 0 && axis < shape.rank; axis++)
        if (axis != signal->axis && !index_is(shape.at[axis], 1))
            last = axis;
    int count = 0;
    for (int axis = 0; axis < shape.rank; axis++)
        if (axis != last)
            signal->order[count++] = axis;
    signal->order[count] = last;
}

void add_ring(Store *store, const Tensor *tensor, int64_t reach) {
    Signal *signal = signal_of(store->timeline, tensor);
    int64_t lap = ceil_divide(signal->history + reach, signal->rate);
    signal->lap = lap * signal->rate;
    signal->start =
        index_offset(index_scale(cursor_for(store, lap), signal->rate), signal->history);
    order_axes(signal, tensor->shape);
    Shape shape = tuple_with(tensor->shape, signal->axis,
                             index_constant(tensor->pool, signal->start->high + reach));
    signal->ring = tensor_new(tensor->pool, tensor->dtype, tuple_permute(shape, signal->order));
    add_state(store, "history", signal->ring, true);
}

Tuple ring_position(const Signal *signal, Tuple position) {
    position.at[signal->axis] = index_add(position.at[signal->axis], signal->start);
    return tuple_permute(position, signal->order);
}

static Tuple later(const Signal *signal, Tuple position, Index offset) {
    return tuple_with(position, signal->axis, index_add(position.at[signal->axis], offset));
}

static void write_ring(Store *store, const Signal *signal, Nest map, Index offset,
                       OriginList origins) {
    Graph *graph = store->timeline->graph;
    map.store = ring_position(signal, later(signal, map.store, offset));
    map.output = signal->ring;
    if (shape_max_count(map.box) > 0)
        PUSH(graph->context, graph->nodes, node_new(&map, origins));
}

void append_to_ring(Store *store, const Signal *signal, Tensor *source, Index offset,
                    OriginList origins) {
    Pool *pool = source->pool;
    Nest copy = nest_over(pool, source->shape);
    copy.body = expr_load(source, copy.store);
    write_ring(store, signal, copy, offset, origins);

    Size count = source->shape.at[signal->axis];
    Index end = index_add(offset, count);
    Index beyond = index_offset(index_add(signal->start, end), -signal->lap);
    beyond = index_max(index_min(beyond, count), index_constant(pool, 0));
    Index first = index_subtract(end, beyond);
    Nest mirror = nest_over(pool, tuple_with(source->shape, signal->axis, beyond));
    mirror.body =
        expr_load(signal->ring, ring_position(signal, later(signal, mirror.store, first)));
    write_ring(store, signal, mirror, index_offset(first, -signal->lap), (OriginList){0});
}

// Whether each of the lead-in's last `count` positions is like the one before.
static bool is_flat(const Signal *signal, int64_t count) {
    const Tensor *lead_in = signal->lead_in;
    Shape shape = lead_in->shape;
    int64_t length = shape.at[signal->axis]->high;
    int64_t row = shape_max_count(tuple_slice(shape, signal->axis + 1, shape.rank)) *
                  dtype_bytes(lead_in->dtype);
    for (int64_t end = length * row; end <= tensor_max_bytes(lead_in) && row; end += length * row) {
        const char *first = (const char *)lead_in->data + end - count * row;
        if (memcmp(first, first + row, (size_t)((count - 1) * row)) != 0)
            return false;
    }
    return true;
}

static bool is_blank(const Tensor *tensor) {
    for (int64_t k = 0; k < tensor_max_bytes(tensor); k++)
        if (((const char *)tensor->data)[k])
            return false;
    return true;
}

// The weights hold just what is needed of it, which is most often one position.
void preset_ring(Store *store, const Signal *signal, OriginList origins) {
    Graph *graph = store->timeline->graph;
    if (is_blank(signal->lead_in))
        return;
    int64_t count = needed_lead_in(signal), kept = is_flat(signal, count) ? 1 : count;
    Shape shape = tuple_with(signal->lead_in->shape, signal->axis, graph_size(graph, kept));
    Tuple at = later(signal, shape_variables(shape), graph_size(graph, -signal->delay - kept));
    Tensor *values = graph_map(graph, shape, expr_load(signal->lead_in, at));
    Nest fill = nest_over(graph->pool,
                          tuple_with(shape, signal->axis, index_scale(store->is_first, count)));
    fill.body =
        expr_load(values, kept == 1 ? tuple_with(fill.store, signal->axis, graph_size(graph, 0))
                                    : fill.store);
    write_ring(store, signal, fill, graph_size(graph, -count), origins);
}
