// How far back each signal is read. A lead-in that is constant is computed now, so that the first
// block costs what the others do; any other is computed in the first call, from more history.
#include "base/integer.h"
#include "ir/axes.h"
#include "ir/fold.h"
#include "ir/levels.h"
#include "stream/timeline.h"

int64_t needed_lead_in(const Signal *signal) {
    return larger(smaller(signal->history, -signal->delay), 0);
}

static Expr read_lead_in(Expr e, void *timeline) {
    const Signal *source = loaded_signal(timeline, e);
    return source && source->lead_in && e->operands[source->axis]->high < -source->delay
               ? expr_load(source->lead_in, load_position(e))
               : e;
}

static Tensor *fold_lead_in(Timeline *timeline, const Clock *clock) {
    Node part = *clock->node;
    Nest *nest = &part.nest;
    nest->box.at[clock->pace.axis] = index_constant(nest->pool, -clock->pace.delay);
    place_node(timeline, clock, &part, nest_variable(nest, clock->pace.axis));
    nest_rewrite(nest, read_lead_in, timeline);
    nest->output =
        tensor_new(nest->pool, nest->output->dtype, tuple_slice(nest->box, 0, nest->kept));
    node_new(nest, part.origins);
    return fold_data(nest->output) ? nest->output : NULL;
}

static void keep_history(const Timeline *timeline, const Clock *clock, int64_t period,
                         int64_t first, int64_t end) {
    FOR_EACH_OF (load, loads_between(timeline, clock, first, end - first)) {
        Signal *source = loaded_signal(timeline, load);
        int64_t back = source->rate * period - source->delay - load->operands[source->axis]->low;
        source->history = larger(source->history, back);
    }
}

static void find_channels(const Timeline *timeline, const Nest *nest) {
    for (int side = 0; side < 2 && nest_is_sum_of_products(nest); side++) {
        Expr load = stored_load(nest->body->operands[side]);
        Signal *source = loaded_signal(timeline, load);
        for (int axis = 0; source && axis < load->count; axis++) {
            Axes axes = load->operands[axis]->axes;
            bool is_window = (axes & first_axes(nest->kept) & ~nest->body->operands[!side]->axes);
            if (axis != source->axis && axes && !is_window)
                source->channels = axis;
        }
    }
}

static void keep_histories(Timeline *timeline, const Clock *clock) {
    int64_t rate = clock->pace.rate, delay = clock->pace.delay, late = late_period(timeline);
    keep_history(timeline, clock, late, rate * late - delay, rate * (late + 1) - delay);
    for (int64_t period = larger(delay / rate, 0); rate * period - delay < clock->settled; period++)
        keep_history(timeline, clock, period, larger(rate * period - delay, 0),
                     rate * (period + 1) - delay);
    if (clock->node->kind != NODE_NEST)
        return;
    find_channels(timeline, &clock->node->nest);
    const Signal *own = signal_of(timeline, clock->node->nest.output);
    if (own && needed_lead_in(own) && !own->lead_in)
        keep_history(timeline, clock, 0, -delay - needed_lead_in(own), -delay);
}

void find_histories(Timeline *timeline) {
    NodeList nodes = timeline->graph->nodes;
    FOR_EACH (node, nodes) {
        const Clock *clock = clock_of(timeline, node);
        if (clock && clock->pace.delay < 0)
            signal_of(timeline, node->nest.output)->lead_in = fold_lead_in(timeline, clock);
    }
    for (int position = nodes.count - 1; position >= 0; position--)
        if (clock_of(timeline, nodes.items[position]))
            keep_histories(timeline, clock_of(timeline, nodes.items[position]));
}
