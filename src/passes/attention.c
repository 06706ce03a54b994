// Rewrites attention in one form, which divides the averages by each row's sum, and not the many
// weights. Under a constant mask the queries go in blocks, each with just the keys that it sees.
#include "analysis/attention.h"
#include "base/integer.h"
#include "ir/axes.h"
#include "ir/fold.h"
#include "passes/passes.h"
#include "routines/gpu/spread.h"
#include "tiling/group.h"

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

static Nest score_nest(const Nest *all, Axes cells, Expr logit) {
    Tuple values;
    Nest nest = nest_along(all, cells, &values);
    for (int axis = all->kept + 1; axis < all->box.rank; axis++)
        values.at[axis] = nest_add_axis(&nest, all->box.at[axis]);
    nest_reduce(&nest, COMBINE_SUM, expr_substitute(all->body, &values));
    nest.finish = expr_substitute(logit, &values);
    return nest;
}

// Appends the scores, each row's greatest, the powers and the reciprocal of their sum. Returns the
// product that follows those.
static Nest add_softmax(Graph *graph, const Attention *attention, OriginList origins) {
    const Nest *last = &attention->nest;
    Axes rows = attention->rows, cells = rows | axis_bit(last->kept);
    Expr total = expr_accumulator(graph->pool, DTYPE_FLOAT32), zero = expr_like(total, 0);
    Nest nest = score_nest(last, cells, attention->logit);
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
    nest = *last;
    nest.box.rank = nest.kept + 1;
    nest.body = expr_multiply(power, attention->value);
    nest.finish = expr_replace(last->finish, total, mean);
    return nest;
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

static void restrict_attention(Attention *attention, int axis, int64_t first, int64_t count) {
    Nest *nest = &attention->nest;
    Index begin = index_constant(nest->pool, first);
    restrict_axis(nest, axis, begin, index_constant(nest->pool, count), 1);
    Tuple values = shape_variables(nest->box);
    values.at[axis] = index_add(values.at[axis], begin);
    attention->logit = expr_substitute(attention->logit, &values);
    attention->value = expr_substitute(attention->value, &values);
}

// On a GPU the nodes from `first` on become a group of one tile, which a single kernel runs.
static void fuse_nodes(Graph *graph, int first, const Attention *attention) {
    GroupBuilder builder = group_begin(graph->pool, TUPLE(graph_size(graph, 1)));
    for (int k = first; k < graph->nodes.count; k++) {
        const Node *node = graph->nodes.items[k];
        group_add(&builder, &node->nest, node, NULL);
        if (k < graph->nodes.count - 1)
            PUSH(graph->context, builder.node->group.temporaries, node->nest.output);
    }
    Tuning tuning = {&routine_gpu_attention,
                     .attention = duplicate(graph->context, attention, 1, sizeof *attention)};
    builder.node->tuning = duplicate(graph->context, &tuning, 1, sizeof tuning);
    graph->nodes.count = first;
    PUSH(graph->context, graph->nodes, builder.node);
}

// Otherwise the result of a block, or of shared heads, is a tensor of its own, so that it can end a
// group, and a map moves it.
static void add_attention(Graph *graph, const Attention *attention, OriginList origins,
                          bool is_block) {
    int first = graph->nodes.count;
    bool is_fused = is_for_gpu(graph->pool) && suits_gpu_attention(attention);
    Nest last = add_softmax(graph, attention, origins);
    if (is_fused || !is_block) {
        PUSH(graph->context, graph->nodes, node_new(&last, origins));
        if (is_fused)
            fuse_nodes(graph, first, attention);
        return;
    }
    Nest move = nest_over(graph->pool, tuple_slice(last.box, 0, last.kept));
    Tuple in_order = move.store;
    move.store = last.store, move.output = last.output;
    last.store = in_order, last.output = tensor_new(graph->pool, move.output->dtype, move.box);
    move.body = expr_load(last.output, in_order);
    PUSH(graph->context, graph->nodes, node_new(&last, origins));
    PUSH(graph->context, graph->nodes, node_new(&move, origins));
}

static void rewrite(Graph *graph, const Node *last, const Attention *attention) {
    const Nest *nest = &attention->nest;
    Node whole = {0};
    for (int k = attention->nodes.count - 1; k >= 0; k--)
        node_add_origins(graph->context, &whole, attention->nodes.items[k]);
    node_add_origins(graph->context, &whole, last);

    Expr visible = visible_keys(attention->logit);
    Axes queries = visible->axes & attention->rows & ~attention->value->axes;
    int query_axis = queries ? 63 - __builtin_clzll(queries) : -1;
    BlockList blocks = {0};
    if (queries && (visible->axes & axis_bit(nest->kept)) && !target_of(graph->pool)->is_small)
        blocks = choose_blocks(graph, nest, visible, query_axis);
    FOR_EACH (block, blocks) {
        Attention part = *attention;
        restrict_attention(&part, query_axis, block.first_query, block.queries);
        restrict_attention(&part, nest->kept, block.first_key, block.keys);
        add_attention(graph, &part, whole.origins, true);
    }
    if (!blocks.count)
        add_attention(graph, attention, whole.origins, nest->kept > last->nest.kept);
}

// Heads that share their values get an axis of their own, along which they are rows of one product.
static bool match_shared_heads(Node *node, const Uses *uses, Attention *attention) {
    Nest whole = node->nest;
    if (node->kind != NODE_NEST || !nest_is_sum_of_products(&whole) ||
        !(whole.body->has & HAS_DIVISION) || !match_attention(node, uses, attention))
        return false;
    split_divided_axes(&node->nest);
    bool is_found = match_attention(node, uses, attention);
    node->nest = whole;
    return is_found;
}

void attention_pass(Graph *graph) {
    const Uses *uses = find_uses(graph);
    Attention found;
    FOR_EACH_OF (node, take_nodes(graph)) {
        if (match_shared_heads(node, uses, &found) || match_attention(node, uses, &found))
            rewrite(graph, node, &found);
        else
            PUSH(graph->context, graph->nodes, node);
    }
    prune_pass(graph);
}
