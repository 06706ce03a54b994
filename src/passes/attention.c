// Rewrites attention in one form, which divides the averages by each row's sum, and not the many
// weights. Under a constant mask the queries go in blocks, each with just the keys that it sees.
#include "analysis/attention.h"
#include "base/integer.h"
#include "ir/axes.h"
#include "ir/fold.h"
#include "passes/passes.h"

enum { MIN_BLOCK_QUERIES = 64, MAX_BLOCKS = 8 };
#define MOST_WORK_LEFT 0.85 // for blocks to be worth their code

typedef struct {
    int64_t first_query, queries, first_key, keys;
} Block;
typedef LIST(Block) BlockList;

// A nest with no body over the given axes of another. `values` gets the other's variables.
static Nest nest_along(const Nest *nest, Axes axes, Tuple *values) {
    AxisList list = axis_list(axes);
    Shape shape = {0};
    *values = (Tuple){.rank = nest->box.rank};
    for (int k = 0; k < list.count; k++) {
        tuple_push(&shape, nest->box.at[list.at[k]]);
        values->at[list.at[k]] = index_variable(k, shape.at[k]);
    }
    return nest_over(nest->pool, shape);
}

// Appends a nest from nest_along, and returns the load of its result in `last`.
static Expr add_along(Graph *graph, Nest *nest, const Nest *last, Axes axes, OriginList origins) {
    AxisList list = axis_list(axes);
    Tuple position = {0};
    for (int k = 0; k < list.count; k++)
        tuple_push(&position, nest_variable(last, list.at[k]));
    nest->output = tensor_new(graph->pool, DTYPE_FLOAT32, tuple_slice(nest->box, 0, nest->kept));
    PUSH(graph->context, graph->nodes, node_new(nest, origins));
    return expr_load(nest->output, position);
}

static Nest reduce_row(const Nest *last, Axes rows, Combine combine, Expr term) {
    Tuple values;
    Nest nest = nest_along(last, rows, &values);
    values.at[last->kept] = nest_add_axis(&nest, last->box.at[last->kept]);
    nest_reduce(&nest, combine, expr_substitute(term, &values));
    return nest;
}

static Nest score_nest(const Nest *last, Axes cells, const Attention *attention) {
    Tuple values, place = attention->place;
    Nest nest = nest_along(last, cells, &values);
    for (int k = 0; k < place.rank; k++)
        place.at[k] = place.at[k] ? expr_substitute(place.at[k], &values) : NULL;
    for (int axis = place.rank; axis < attention->scores->box.rank; axis++)
        tuple_push(&place, nest_add_axis(&nest, attention->scores->box.at[axis]));
    nest_reduce(&nest, COMBINE_SUM, expr_substitute(attention->scores->body, &place));
    nest.finish = expr_substitute(attention->logit, &values);
    return nest;
}

// Appends the scores, each row's greatest, the powers and the reciprocal of their sum, and makes
// `last` the product that follows those.
static void add_softmax(Graph *graph, Nest *last, Axes rows, const Attention *attention,
                        OriginList origins) {
    Axes cells = rows | axis_bit(last->kept);
    Expr total = expr_accumulator(graph->pool, DTYPE_FLOAT32), zero = expr_like(total, 0);
    Nest nest = score_nest(last, cells, attention);
    Expr logit = add_along(graph, &nest, last, cells, origins);
    nest = reduce_row(last, rows, COMBINE_MAX, logit);
    Expr top = add_along(graph, &nest, last, rows, origins);
    Tuple values;
    nest = nest_along(last, cells, &values);
    nest.body = expr_substitute(expr_unary(OP_EXP, expr_subtract(logit, top)), &values);
    Expr power = add_along(graph, &nest, last, cells, origins);
    nest = reduce_row(last, rows, COMBINE_SUM, power);
    nest.finish = expr_divide(expr_like(total, 1), total);
    Expr scale = add_along(graph, &nest, last, rows, origins), mean = expr_multiply(total, scale);
    if (attention->zeroes_nan)
        mean = expr_select(expr_less(zero, scale), mean, zero);
    last->body = expr_multiply(power, attention->value);
    last->finish = expr_replace(last->finish, total, mean);
}

// The least or the greatest key that a block of queries sees. `otherwise` if that is not known.
static int64_t extreme_key(Graph *graph, const Nest *last, Expr visible, int query_axis,
                           Block block, Combine combine, int64_t otherwise) {
    Tuple values;
    Nest nest = nest_along(last, visible->axes, &values);
    nest.kept = nest.store.rank = 0;
    nest_reduce(&nest, combine, expr_cast(values.at[last->kept], DTYPE_FLOAT32));
    nest.guard = expr_substitute(visible, &values);
    restrict_axis(&nest, (int)values.at[query_axis]->value.integer,
                  graph_size(graph, block.first_query), graph_size(graph, block.queries), 1);
    const void *data = fold_data(graph_add(graph, &nest, DTYPE_FLOAT32));
    double key = data ? scalar_read(data, DTYPE_FLOAT32, 0).real : -1;
    return key >= 0 && key < (double)last->box.at[last->kept]->high ? (int64_t)key : otherwise;
}

// None if the mask hides too little.
static BlockList choose_blocks(Graph *graph, const Nest *last, Expr visible, int query_axis) {
    BlockList blocks = {0};
    int64_t queries = last->box.at[query_axis]->high, keys = last->box.at[last->kept]->high;
    int64_t size = larger(round_up(ceil_divide(queries, MAX_BLOCKS), GK_PANEL), MIN_BLOCK_QUERIES);
    double work = 0;
    for (int64_t first = 0; first < queries && queries > size; first += size) {
        Block block = {first, smaller(size, queries - first), 0, 0};
        int64_t low = extreme_key(graph, last, visible, query_axis, block, COMBINE_MIN, 0);
        int64_t high = extreme_key(graph, last, visible, query_axis, block, COMBINE_MAX, keys - 1);
        block.first_key = low - low % GK_PANEL;
        block.keys = smaller(round_up(high + 1, GK_PANEL), keys) - block.first_key;
        work += (double)block.queries * (double)block.keys;
        PUSH(graph->context, blocks, block);
    }
    return work <= MOST_WORK_LEFT * (double)queries * (double)keys ? blocks : (BlockList){0};
}

// Narrows an axis of the last product, and of all that is in its variables.
static void restrict_attention(Nest *last, Attention *attention, int axis, int64_t first,
                               int64_t count) {
    Index begin = index_constant(last->pool, first);
    restrict_axis(last, axis, begin, index_constant(last->pool, count), 1);
    Tuple values = shape_variables(last->box);
    values.at[axis] = index_add(values.at[axis], begin);
    attention->logit = expr_substitute(attention->logit, &values);
    attention->value = expr_substitute(attention->value, &values);
    for (int k = 0; k < attention->place.rank; k++)
        if (attention->place.at[k])
            attention->place.at[k] = expr_substitute(attention->place.at[k], &values);
}

// The block's result is a tensor of its own, so that it can end a group, and a map moves it.
static void add_block(Graph *graph, const Node *node, Attention attention, Axes rows,
                      int query_axis, Block block) {
    Nest last = node->nest;
    restrict_attention(&last, &attention, query_axis, block.first_query, block.queries);
    restrict_attention(&last, &attention, last.kept, block.first_key, block.keys);
    add_softmax(graph, &last, rows, &attention, node->origins);
    Nest move = nest_over(graph->pool, tuple_slice(last.box, 0, last.kept));
    Tuple in_order = move.store;
    move.store = last.store, move.output = last.output;
    last.store = in_order, last.output = tensor_new(graph->pool, move.output->dtype, move.box);
    move.body = expr_load(last.output, in_order);
    PUSH(graph->context, graph->nodes, node_new(&last, node->origins));
    PUSH(graph->context, graph->nodes, node_new(&move, node->origins));
}

static void rewrite(Graph *graph, Node *node, const Attention *attention) {
    Nest *last = &node->nest;
    Node whole = {0};
    for (int k = attention->nodes.count - 1; k >= 0; k--)
        node_add_origins(graph->context, &whole, attention->nodes.items[k]);
    node_add_origins(graph->context, &whole, node);
    node->origins = whole.origins;

    const Expr *sides = last->body->operands;
    Axes rows = sides[sides[0] == attention->value]->axes & first_axes(last->kept);
    Expr visible = visible_keys(attention->logit);
    Axes queries = visible->axes & rows & ~attention->value->axes;
    int query_axis = queries ? 63 - __builtin_clzll(queries) : -1;
    BlockList blocks = {0};
    if (queries && (visible->axes & axis_bit(last->kept)) && !target_of(graph->pool)->is_small)
        blocks = choose_blocks(graph, last, visible, query_axis);
    FOR_EACH (block, blocks)
        add_block(graph, node, *attention, rows, query_axis, block);
    if (!blocks.count) {
        add_softmax(graph, last, rows, attention, node->origins);
        PUSH(graph->context, graph->nodes, node_new(last, node->origins));
    }
}

void attention_pass(Graph *graph) {
    const Uses *uses = find_uses(graph);
    Attention found;
    FOR_EACH_OF (node, take_nodes(graph)) {
        if (match_attention(node, uses, &found)) // later matches must still see the node as it was
            rewrite(graph, duplicate(graph->context, node, 1, sizeof *node), &found);
        else
            PUSH(graph->context, graph->nodes, node);
    }
    prune_pass(graph);
}
