// Sizes from the values of tensors, and the bounds that --dim and --max-size give them.
#include <inttypes.h>
#include <math.h>

#include "base/integer.h"
#include "ir/interval.h"
#include "ir/measure.h"
#include "ir/print.h"
#include "ops/scope.h"
#include "shape/broadcast.h"

// A bound above this on a size from data says no more than that it fits its type.
enum { MAX_INFERRED_BOUND = 1 << 24 };

const char *call_size_name(const Call *call) {
    FOR_EACH (name, call->node->outputs)
        if (*name)
            return name;
    return call->graph->origin->name;
}

bool call_has_bound(const Call *call, const char *name) {
    return map_get(&call->scope->build->sizes, name);
}

static int64_t max_size(const Call *call) {
    const BuildOptions *options = call->scope->build->options;
    return options->has_max_size ? options->max_size : INT64_MAX;
}

int64_t call_bound(const Call *call, const char *name, int64_t inferred) {
    Size named = claim_bound(call->scope->build, name);
    if (named)
        return smaller(inferred, named->high);
    if (inferred > MAX_INFERRED_BOUND && max_size(call) == INT64_MAX)
        fail(call->context,
             "a size comes from data, so it needs a bound; add%s, or --max-size N to bound every "
             "such size",
             dim_flag(call->context, name, "N"));
    return smaller(inferred, max_size(call));
}

Expr call_whole(const Call *call, Expr value) {
    return graph_in_sizes(call->graph, expr_cast(value, DTYPE_INT64));
}

static int64_t limited(double bound) {
    return (int64_t)fmax(fmin(bound, (double)MAX_TENSOR_ELEMENTS), -(double)MAX_TENSOR_ELEMENTS);
}

static Index measure_within(const Call *call, Expr value, int64_t low, int64_t high) {
    Index index = graph_measure_checked(call->graph, call_size_name(call), value, low, high);
    if (!index)
        fail_misfit(call->context,
                    "a size or a position is %s, which is never from %" PRId64 " to %" PRId64,
                    expr_text(value), low, high);
    return index;
}

Index call_position(const Call *call, Expr value, int64_t least, int64_t most) {
    value = call_whole(call, value);
    Interval reach = size_interval(value);
    return measure_within(call, value, larger(least, limited(reach.low)),
                          smaller(most, limited(reach.high)));
}

Index call_amount(const Call *call, Expr value, int64_t least, int64_t most) {
    value = call_whole(call, value);
    if (expr_is_index(value) && !(value->has & HAS_LOAD))
        return value;
    Interval reach = size_interval(value);
    int64_t high = smaller(most, limited(reach.high));
    if ((value->has & HAS_LOAD) || high == MAX_TENSOR_ELEMENTS)
        high = call_bound(call, call_size_name(call), high);
    return measure_within(call, value, larger(least, limited(reach.low)), high);
}

Size call_size(const Call *call, Expr value) {
    Index size = call_amount(call, value, 0, INT64_MAX);
    if (!sizes_satisfy(call->graph, index_nonnegative(size)))
        fail(call->context, "a size is %s, but it must not be negative", expr_text(size));
    return index_max(size, graph_size(call->graph, 0));
}

// If `most` comes from data then --max-size has bounded it already, in its own units.
Size call_count(const Call *call, Expr value, Size most) {
    Graph *graph = call->graph;
    const char *name = call_size_name(call);
    Size named = claim_bound(call->scope->build, name);
    value = call_whole(call, value);
    bool is_open = (value->has & HAS_LOAD) && !graph_is_data(graph, most);
    int64_t high = named ? named->high : is_open ? max_size(call) : INT64_MAX;
    Size count = high < most->high       ? measure_within(call, value, 0, high)
                 : value->has & HAS_LOAD ? graph_measure(graph, name, value, 0, most->high)
                                         : call_position(call, value, 0, most->high);
    PUSH(call->context, graph->counts, count);
    return count;
}
