// Strides make sizes quotients of the signal's length, and models compute their padding from it in
// every way. All of those are linear in a length that grows by whole periods. The period is found
// by trying the sizes on numbers, which works for sizes that went through floats too.
#include "analysis/uses.h"
#include "base/integer.h"
#include "ir/loop.h"
#include "stream/timeline.h"

enum { LONGEST_PERIOD = 1 << 14 };

typedef struct {
    Timeline *timeline;
    ExprList symbols, definitions; // the signal's length, and the sizes measured from it alone
    Index *values;                 // that stand for those
    int64_t period, rest;          // the length is period * n + rest
} Search;

bool uses_length(const Timeline *timeline, Expr e) {
    ExprList symbols = expr_find(e, OP_SYMBOL);
    return LIST_HAS(symbols, timeline->length);
}

int time_axis(const Timeline *timeline, Shape shape) {
    int found = -1;
    for (int axis = 0; axis < shape.rank; axis++)
        if (uses_length(timeline, shape.at[axis]))
            found = found == -1 ? axis : -2;
    return found;
}

static Expr replace_symbol(Expr e, void *data) {
    const Search *search = data;
    int position = e->op == OP_SYMBOL ? LIST_FIND(search->symbols, e) : -1;
    return position < 0 ? e : search->values[position];
}

static bool follows_from_length(const Search *search, Expr e) {
    ExprList symbols = expr_find(e, OP_SYMBOL);
    FOR_EACH (symbol, symbols)
        if (!LIST_HAS(search->symbols, symbol))
            return false;
    return symbols.count && !(e->has & (HAS_LOAD | HAS_CALL));
}

// In a signal that is so many periods longer than the shortest.
static int64_t value_at(Search *search, Expr e, int64_t periods) {
    periods += ceil_divide(SHORTEST_SIGNAL, search->period);
    search->values[0] = index_constant(e->pool, periods * search->period + search->rest);
    for (int k = 1; k < search->symbols.count; k++)
        search->values[k] = expr_rewrite(search->definitions.items[k], replace_symbol, search);
    return expr_rewrite(e, replace_symbol, search)->value.integer;
}

static bool is_linear(Search *search, Expr e) {
    static const int64_t steps[] = {1000003, 2, 3, 7, 30011, 77773, 250007, 612347, 1299709};
    int64_t first = value_at(search, e, 0), slope = value_at(search, e, 1) - first;
    for (int k = 0; k < COUNT_OF(steps); k++) {
        int64_t periods = steps[k] < LONGEST_PERIOD ? steps[k] : steps[k] / search->period;
        if (value_at(search, e, periods) != first + slope * periods)
            return false;
    }
    return true;
}

// Lengthens the period until the size is linear.
static bool fit_period(Search *search, Size size) {
    int64_t period = search->period;
    while (follows_from_length(search, size) && !is_linear(search, size)) {
        search->period += period;
        if (search->period > LONGEST_PERIOD)
            return false;
    }
    return true;
}

static Shape sizes_of(const Node *node) {
    return node->kind == NODE_NEST      ? node->nest.box
           : node->kind == NODE_LOOP    ? TUPLE(node->loop->count)
           : node->kind == NODE_MEASURE ? TUPLE(node->measure.symbol)
                                        : (Shape){0};
}

static bool checks_length(const Search *search, const Node *node) {
    return node->kind == NODE_CHECK && follows_from_length(search, node->check.condition);
}

static const Node *find_failing_check(Search *search) {
    FOR_EACH (node, search->timeline->graph->nodes)
        if (checks_length(search, node) && !(value_at(search, node->check.condition, 0) &&
                                             is_linear(search, node->check.condition)))
            return node;
    return NULL;
}

static Shape rewrite_shape(Search *search, Shape shape) {
    for (int axis = 0; axis < shape.rank; axis++)
        shape.at[axis] = expr_rewrite(shape.at[axis], replace_symbol, search);
    return shape;
}

static void rewrite_sizes(Search *search, Node *node) {
    Context *context = search->timeline->graph->context;
    FOR_EACH_OF (output, node_outputs(context, node)) {
        output->shape = rewrite_shape(search, output->shape);
        output->elements = NULL;
    }
    if (node->kind == NODE_NEST) {
        Shape box = rewrite_shape(search, node->nest.box);
        Tuple variables = shape_variables(box);
        nest_reindex(&node->nest, box, node->nest.kept, &variables);
    } else if (node->kind == NODE_LOOP) {
        node->loop->count = expr_rewrite(node->loop->count, replace_symbol, search);
        FOR_EACH_OF (member, loop_nodes(context, node->loop))
            rewrite_sizes(search, member);
    }
    node_rewrite(node, replace_symbol, search);
}

// The measures and checks that the length decides are settled now, and go.
static void rewrite_graph(Search *search) {
    Timeline *timeline = search->timeline;
    Graph *graph = timeline->graph;
    int64_t shortest = ceil_divide(SHORTEST_SIGNAL, search->period);
    timeline->length =
        index_symbol(graph->pool, "periods", shortest, LONGEST_SIGNAL / search->period);
    Index *values = NEW(graph->context, Index, search->symbols.count);
    FOR_EACH (symbol, search->symbols) {
        int64_t first = value_at(search, symbol, 0), slope = value_at(search, symbol, 1) - first;
        values[symbol_at] =
            index_offset(index_scale(timeline->length, slope), first - slope * shortest);
    }
    search->values = values;
    FOR_EACH (input, graph->inputs)
        input->shape = rewrite_shape(search, input->shape);
    FOR_EACH_OF (node, take_nodes(graph)) {
        if (checks_length(search, node) ||
            (node->kind == NODE_MEASURE && LIST_HAS(search->symbols, node->measure.symbol)))
            continue;
        rewrite_sizes(search, node);
        PUSH(graph->context, graph->nodes, node);
    }
    ExprList symbols = {0};
    FOR_EACH (symbol, graph->symbols)
        if (LIST_FIND(search->symbols, symbol) < 1)
            PUSH(graph->context, symbols, symbol);
    graph->measured_count -= graph->symbols.count - symbols.count;
    graph->symbols = symbols;
}

Refusal find_period(Timeline *timeline) {
    Graph *graph = timeline->graph;
    Context *context = graph->context;
    Search search = {timeline, .values = NEW(context, Index, graph->symbols.count), .period = 1};
    PUSH(context, search.symbols, timeline->stream->signal);
    PUSH(context, search.definitions, NULL);
    Map tried = {0};
    FOR_EACH (node, graph->nodes) {
        if (node->kind == NODE_MEASURE && follows_from_length(&search, node->measure.value)) {
            PUSH(context, search.symbols, node->measure.symbol);
            PUSH(context, search.definitions, node->measure.value);
        }
        Shape sizes = sizes_of(node);
        for (int k = 0; k < sizes.rank; k++) {
            if (!map_get_pointer(&tried, sizes.at[k]) && !fit_period(&search, sizes.at[k]))
                return (Refusal){node, "one of its sizes does not grow evenly with the signal"};
            map_put_pointer(context, &tried, sizes.at[k], node);
        }
    }
    const Node *failing = find_failing_check(&search);
    while (find_failing_check(&search))
        if (++search.rest == search.period)
            return (Refusal){failing, "its sizes do not fit a signal that goes on and on"};
    timeline->stream->period = search.period;
    rewrite_graph(&search);
    return (Refusal){0};
}
