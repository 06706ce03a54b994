// Packs the weights of products, and the tables of lookups, that are levels in blocks. Under
// --weight-type int4, float ones become such.
//
// A product that a routine may take goes on reading floats, from a tensor that stands for the
// blocks. That counts as no constant, so that no pass makes another of it before `pack`.
#include "target/blocks.h"

#include <string.h>

#include "base/integer.h"
#include "ir/axes.h"
#include "passes/passes.h"
#include "shape/axes.h"

enum { MIN_WEIGHTS = 4096, MAX_VIEWS = 12, LEAST_SPAN = 16, USUAL_SPAN = 32 };

typedef struct {
    Graph *graph;
    LIST(PackedBlocks *) known;
    LIST(Shape) tables; // that lookups read
    Map packed;         // by the expression of the weights
} Packer;

// Looks through the maps that make a float constant, and their rounding to a narrow float.
static Expr expand(Expr e, bool *rounds_rows) {
    for (int k = 0; k < MAX_VIEWS; k++) {
        const Node *writer =
            e->op == OP_LOAD && dtype_is_float(e->dtype) ? e->tensor->writer : NULL;
        *rounds_rows |= writer && e->tensor->rounds_rows;
        if (writer && writer->kind == NODE_NEST && nest_is_map(&writer->nest) &&
            nest_is_whole(&writer->nest))
            e = load_through(e, &writer->nest);
        else if (e->op == OP_CAST && dtype_is_float(e->operands[0]->dtype) &&
                 dtype_info(e->dtype)->bits >= 16)
            e = e->operands[0];
        else
            break;
    }
    return e;
}

// The terms over which it stays the same, or 0 for all of them.
static int64_t run_length(Expr parameter, Index term) {
    FOR_EACH_OF (quotient, expr_find(parameter, OP_QUOTIENT))
        if (quotient->operands[0] == term &&
            !(expr_replace(parameter, quotient, index_constant(term->pool, 0))->axes & term->axes))
            return quotient->operands[1]->high;
    return parameter->axes & term->axes ? 1 : 0;
}

// (level - zero) * scale. Bytes with one scale for each column have routines of their own.
static bool match_blocks(Expr weight, BlockSource *source, bool *rounds_rows) {
    weight = expand(weight, rounds_rows);
    if (weight->op != OP_MULTIPLY || weight->dtype != DTYPE_FLOAT32)
        return false;
    Expr level = expand(weight->operands[0], rounds_rows), scale = weight->operands[1];
    Expr zero = level->op == OP_SUBTRACT ? expr_cast(level->operands[1], DTYPE_FLOAT32)
                                         : expr_like(scale, 0);
    level = level->op == OP_SUBTRACT ? expand(level->operands[0], rounds_rows) : level;
    if (level->op != OP_CAST || !dtype_is_integer(level->operands[0]->dtype))
        return false;
    Index term = shape_variables(source->shape).at[1];
    int bits = dtype_info(level->operands[0]->dtype)->bits;
    int64_t span = common_divisor(run_length(scale, term), run_length(zero, term));
    if (bits > 8 || span % LEAST_SPAN || (!span && bits == 8 && !*rounds_rows))
        return false;
    int64_t all = round_up(source->shape.at[1]->high, USUAL_SPAN);
    span = span % USUAL_SPAN ? LEAST_SPAN : smaller(span ? span : all, all);
    *source = (BlockSource){source->shape, level->operands[0], zero, scale, bits, (int)span};
    return span <= INT16_MAX;
}

static void share_equal(Tensor **tensor, Tensor *other) {
    if (*tensor && other && *tensor != other && (*tensor)->dtype == other->dtype &&
        tuple_equal((*tensor)->shape, other->shape) &&
        !memcmp((*tensor)->data, other->data, (size_t)tensor_max_bytes(other))) {
        buffer_free(other->pool->context, (void *)(*tensor)->data);
        *tensor = other;
    }
}

// A lookup passes its error straight on, so a table gets 8 bits, as do weights that may be tied to
// it.
static int bits_to_round_to(const Packer *packer, Shape shape) {
    FOR_EACH (table, packer->tables)
        if (tuple_equal(table, shape))
            return 8;
    return 4;
}

// `weight` is in terms of the variables of `shape`, which is [columns, terms].
static const PackedBlocks *find_blocks(Packer *packer, Shape shape, Expr weight, bool is_product) {
    Context *context = packer->graph->context;
    const PassOptions *options = packer->graph->options;
    const int64_t key[] = {weight->id, is_product};
    PackedBlocks *blocks = map_find(&packer->packed, key, sizeof key);
    bool makes_blocks = options->weight_type == DTYPE_INT4, rounds_rows = makes_blocks,
         unused = false;
    BlockSource source = {.shape = shape};
    if (blocks || shape.at[0]->high < GK_PANEL || shape.at[1]->high < LEAST_SPAN ||
        shape_max_count(shape) < MIN_WEIGHTS)
        return blocks;
    if (!match_blocks(weight, &source, &rounds_rows)) {
        if (!makes_blocks || expand(weight, &unused)->axes != first_axes(2) ||
            shape.at[1]->high < USUAL_SPAN)
            return NULL;
        source = (BlockSource){shape, weight, .bits = bits_to_round_to(packer, shape),
                               .span = USUAL_SPAN};
    }
    blocks = NEW(context, PackedBlocks, 1);
    if (!pack_blocks(&source, blocks))
        return NULL;
    blocks->rounds_rows = rounds_rows && !options->no_winograd;
    if (!source.scale || (is_product && blocks->rounds_rows))
        round_scales(blocks);
    FOR_EACH (other, packer->known) {
        share_equal(&blocks->levels, other->levels);
        share_equal(&blocks->scales, other->scales);
        share_equal(&blocks->zeros, other->zeros);
    }
    PUSH(context, packer->known, blocks);
    map_store(context, &packer->packed, key, sizeof key, blocks);
    return blocks;
}

static bool is_lookup(Expr e) {
    return e->op == OP_LOAD && e->tensor->is_static && e->count == 2 &&
           (e->operands[0]->has & HAS_LOAD) && !(e->operands[1]->has & HAS_LOAD) &&
           dtype_computed(e->dtype) == DTYPE_FLOAT32;
}

static Expr pack_lookup(Expr e, void *packer) {
    if (!is_lookup(e))
        return e;
    Shape shape = e->tensor->shape;
    const PackedBlocks *blocks =
        find_blocks(packer, shape,
                    expr_cast(expr_load(e->tensor, shape_variables(shape)), DTYPE_FLOAT32), false);
    return blocks ? expr_cast(block_weight(blocks, e->operands[0], e->operands[1]), e->dtype) : e;
}

static Expr stand_in(Graph *graph, const PackedBlocks *blocks, Shape shape, Tuple position) {
    if (is_for_gpu(graph->pool) || !target_of(graph->pool)->is_tuned)
        return block_weight(blocks, position.at[0], position.at[1]);
    Tuple at = shape_variables(shape);
    Tensor *weights = graph_map(graph, shape, block_weight(blocks, at.at[0], at.at[1]));
    weights->is_static = false;
    weights->blocks = blocks;
    return expr_load(weights, position);
}

// Integer products take weights of few bits as bytes: see levels.c.
static bool is_dequantized(Expr input) {
    bool unused = false;
    Widening parts;
    return match_widening(expand(input, &unused), &parts) && dtype_is_byte(parts.load->dtype);
}

static void pack_product(Packer *packer, Nest *nest) {
    int side = expr_is_static(nest->body->operands[1]);
    Expr weight = nest->body->operands[side], input = nest->body->operands[!side];
    Axes terms = moving_axes(nest) & nest_reduced_axes(nest);
    if (!expr_is_static(weight) || (weight->axes & input->axes) != terms ||
        __builtin_popcountll(terms) != 1 || !expr_equals(nest->guard, 1) ||
        !is_safe_to_evaluate(weight) || is_dequantized(input))
        return;
    Shape columns = tuple_select(nest->box, weight->axes & ~terms);
    Shape shape = TUPLE(shape_count(nest->pool, columns), nest->box.at[__builtin_ctzll(terms)]);
    Tuple own = shape_variables(shape), values = {.rank = nest->box.rank};
    Tuple place = shape_unflatten(columns, own.at[0]);
    AxisList axes = axis_list(weight->axes);
    for (int k = 0; k < axes.count; k++)
        values.at[axes.at[k]] = k < columns.rank ? place.at[k] : own.at[1];
    const PackedBlocks *blocks = find_blocks(packer, shape, expr_substitute(weight, &values), true);
    if (!blocks)
        return;
    Index column = shape_flatten(nest->pool, columns,
                                 tuple_select(shape_variables(nest->box), weight->axes & ~terms));
    nest->body =
        expr_multiply(input, stand_in(packer->graph, blocks, shape,
                                      TUPLE(column, nest_variable(nest, __builtin_ctzll(terms)))));
}

static bool runs(const Node *node) {
    return node->kind == NODE_NEST && !node->nest.output->is_static;
}

void blocks_pass(Graph *graph) {
    Packer packer = {.graph = graph};
    FOR_EACH (node, graph->nodes)
        if (runs(node) && nest_is_map(&node->nest))
            FOR_EACH_OF (load, nest_loads(&node->nest))
                if (is_lookup(load))
                    PUSH(graph->context, packer.tables, load->tensor->shape);
    FOR_EACH_OF (node, take_nodes(graph)) {
        Nest *nest = &node->nest;
        if (runs(node) && nest_is_map(nest) && packer.tables.count)
            nest_rewrite(nest, pack_lookup, &packer);
        else if (runs(node) && nest_is_sum_of_products(nest) && nest->body->dtype == DTYPE_FLOAT32)
            pack_product(&packer, nest);
        PUSH(graph->context, graph->nodes, node);
    }
    if (packer.known.count)
        prune_pass(graph);
}
