// ONNX's attention and rotary embedding, as the products and maps that exporters also write out.
#include "ops/onnx/attention.h"

#include <math.h>

#include "base/integer.h"
#include "ir/procedure.h"
#include "ops/shared/contract.h"
#include "ops/shared/indexing.h"
#include "ops/shared/normalize.h"
#include "ops/shared/reduce.h"

Tensor *split_heads(const Call *call, Tensor *x, Size heads) {
    require_rank(x, "each input", 3, 3);
    Size features = divide_exactly(call, size_of(x, 2), heads, "the hidden size");
    x = build_reshape(call->graph, x, TUPLE(size_of(x, 0), size_of(x, 1), heads, features));
    return build_transpose(call->graph, x, INTEGERS(0, 2, 1, 3));
}

Tensor *join_heads(const Call *call, Tensor *x) {
    return build_reshape(call->graph, build_transpose(call->graph, x, INTEGERS(0, 2, 1, 3)),
                         TUPLE(size_of(x, BATCH), size_of(x, TOKEN),
                               index_multiply(size_of(x, HEAD), size_of(x, FEATURE))));
}

Tensor *share_heads(const Call *call, Tensor *x, Size heads) {
    Size share = divide_exactly(call, heads, size_of(x, HEAD), "the number of heads");
    Shape shape = tuple_with(x->shape, HEAD, heads);
    Tuple at = shape_variables(shape);
    at.at[HEAD] = index_divide(at.at[HEAD], index_max(share, graph_size(call->graph, 1)));
    return build_cast(call->graph, build_view(call->graph, x, shape, at), dtype_computed(x->dtype));
}

Size past_tokens(const Call *call) {
    Tensor *past = call_tensor(call, "past_key");
    if (!past != !call_has(call, "past_value"))
        fail(call->context, "past_key and past_value must be given together");
    if (!past)
        return graph_size(call->graph, 0);
    require_rank(past, "past_key", 4, 4);
    return size_of(past, TOKEN);
}

Tensor *build_scores(const Call *call, Tensor *q, Tensor *k, Expr scale) {
    Tensor *products =
        build_matmul(call->graph, q, share_heads(call, k, size_of(q, HEAD)), false, true);
    DType dtype = products->dtype;
    if (!scale)
        scale = expr_divide(expr_number(call->pool, dtype, 1),
                            expr_unary(OP_SQRT, expr_cast(size_of(q, FEATURE), dtype)));
    return graph_map(call->graph, products->shape,
                     expr_multiply(element_of(products), expr_cast(scale, dtype)));
}

// Whether a query's bias is minus infinity for every key, in terms of the variables before KEY.
static Expr is_blind(Graph *graph, Shape scores, Expr bias) {
    Tuple start = tuple_with(shape_variables(scores), KEY, graph_size(graph, 0));
    Expr first = expr_substitute(bias, &start);
    if (expr_is_constant(first) && first->value.real > -INFINITY)
        return expr_bool(graph->pool, false);
    for (int axis = 0; axis < KEY; axis++)
        if (!axes_have(bias->axes, axis))
            scores.at[axis] = graph_size(graph, 1);
    Tensor *best = build_reduce_term(graph, COMBINE_MAX, scores, bias, axis_bit(KEY), bias->dtype);
    return expr_equal(element_of(best), expr_like(bias, -INFINITY));
}

static Tensor *zero_where(Graph *graph, Expr condition, Tensor *x) {
    if (expr_equals(condition, false))
        return x;
    Expr element = element_of(x);
    return build_map(graph, x->shape, expr_select(condition, expr_like(element, 0), element),
                     x->dtype);
}

Attended build_attention(const Call *call, Tensor *scores, Tensor *v, Masking masking) {
    Graph *graph = call->graph;
    Attended steps = {.capped = scores};
    Expr score = element_of(scores), never = expr_like(score, -INFINITY);
    if (masking.softcap > 0) {
        Expr cap = expr_like(score, masking.softcap);
        Expr squeezed = expr_unary(OP_TANH, expr_divide(score, cap));
        steps.capped = graph_map(graph, scores->shape, expr_multiply(squeezed, cap));
        score = element_of(steps.capped);
    }
    Expr visible = masking.visible ? masking.visible : expr_bool(call->pool, true);
    Expr bias = masking.bias ? expr_cast(masking.bias, scores->dtype) : expr_like(score, 0);
    steps.masked =
        graph_map(graph, scores->shape,
                  expr_select(visible, masking.bias ? expr_add(score, bias) : score, never));
    // A blind query's scores are zeroed too, or their NaN would reach the gradients.
    Expr blind = is_blind(graph, scores->shape, expr_select(visible, bias, never));
    Tensor *logits = build_cast(graph, zero_where(graph, blind, steps.masked),
                                masking.precision ? masking.precision : scores->dtype);
    Tensor *weights = build_softmax(graph, logits, axis_bit(KEY));
    v = share_heads(call, v, size_of(scores, HEAD));
    steps.weights = zero_where(graph, blind, weights);
    steps.result = zero_where(
        graph, blind, build_matmul(graph, build_cast(graph, weights, v->dtype), v, false, false));
    return steps;
}

// The element of a table of angles for the pair of features at `position`.
static Expr angle_element(const Call *call, Tensor *table, Shape pairs, Tuple position) {
    if (!size_match(call->graph, size_of(table, -1), pairs.at[FEATURE]))
        fail(call->context, "each cache needs a column for each pair of features that turn: %s",
             describe_shape(table, "the cache"));
    table = build_broadcast(call->graph, table, tuple_remove(pairs, HEAD));
    return broadcast_load(table, tuple_remove(position, HEAD));
}

Tensor *build_rotation(const Call *call, Tensor *x, Tensor *cosines, Tensor *sines, Size turned,
                       bool is_interleaved) {
    if (!sizes_satisfy(call->graph, index_less_equal(turned, size_of(x, FEATURE))))
        fail(call->context, "rotary_embedding_dim is larger than a head");
    Size two = graph_size(call->graph, 2);
    Size half = divide_exactly(call, turned, two, "the number of features that turn");
    Shape pairs = tuple_with(x->shape, FEATURE, half);
    Tuple at = shape_variables(x->shape);
    Index feature = index_min(at.at[FEATURE], index_offset(turned, -1));
    Index pair = is_interleaved ? index_divide(feature, two) : index_modulo(feature, half);
    Index side = is_interleaved ? index_modulo(feature, two) : index_divide(feature, half);
    Index other_side = index_offset(index_scale(side, -1), 1);
    Index partner = is_interleaved ? index_add(index_scale(pair, 2), other_side)
                                   : index_add(pair, index_multiply(other_side, half));
    Tuple angle = tuple_with(at, FEATURE, pair);
    Expr straight = expr_multiply(element_of(x), angle_element(call, cosines, pairs, angle));
    Expr crossed = expr_multiply(expr_load(x, tuple_with(at, FEATURE, partner)),
                                 angle_element(call, sines, pairs, angle));
    Expr rotated = expr_select(index_less(side, graph_size(call->graph, 1)),
                               expr_subtract(straight, crossed), expr_add(straight, crossed));
    Expr result = expr_select(index_less(at.at[FEATURE], turned), rotated, element_of(x));
    return build_map(call->graph, x->shape, result, x->dtype);
}

// An input of rank 4, or of rank 3 with as many heads as an attribute says.
static Tensor *input_by_heads(const Call *call, int position, const char *heads_name) {
    Tensor *x = call_input(call, position);
    require_float(x, "each input");
    require_rank(x, "each input", 3, 4);
    return rank_of(x) == 4 ? x : split_heads(call, x, positive_size(call, heads_name));
}

// Gives a result the rank and the type of the node's first input.
static Tensor *like_first_input(const Call *call, Tensor *y) {
    const Tensor *first = call_input(call, 0);
    y = build_cast(call->graph, y, first->dtype);
    return rank_of(first) == 4 ? y : join_heads(call, y);
}

// The keys (1) or the values (2), after those of the past.
static Tensor *remembered(Call *call, int which) {
    Tensor *x = input_by_heads(call, which, "kv_num_heads"), *past = call_input(call, which + 3);
    if (past) {
        require_rank(past, "each of past_key and past_value", 4, 4);
        x = build_concatenate(call->graph, TENSORS(past, x), TOKEN);
    }
    call_set_output(call, which, x);
    return x;
}

// A mask that is too short hides the keys beyond it.
static void apply_mask(Graph *graph, Masking *masking, Tensor *mask, Tensor *scores) {
    require_rank(mask, "attn_mask", 1, 4);
    Tuple at = shape_variables(scores->shape);
    Size width = size_of(mask, -1);
    if (!broadcasts_to(graph, mask->shape, tuple_with(scores->shape, KEY, width)) ||
        !sizes_satisfy(graph, index_less_equal(width, size_of(scores, KEY))))
        fail_shapes("the mask does not fit the scores", mask, scores);
    masking->visible = expr_and(masking->visible, index_less(at.at[KEY], width));
    Expr value =
        broadcast_load(mask, tuple_with(at, KEY, index_min(at.at[KEY], index_offset(width, -1))));
    value = expr_select(index_less(graph_size(graph, 0), width), value,
                        expr_number(graph->pool, mask->dtype, 0));
    if (mask->dtype == DTYPE_BOOL)
        masking->visible = expr_and(masking->visible, value);
    else
        masking->bias = value;
}

// Whether a key that is `distance` from its query is within one side of the window.
static Expr is_in_window(const Call *call, const char *side, Expr distance) {
    int64_t size = call_integer(call, side);
    if (size < -1)
        fail(call->context, "%s must be -1, for no limit, or more", side);
    return size < 0 ? expr_bool(call->pool, true)
                    : expr_less_equal(distance,
                                      graph_size(call->graph, smaller(size, MAX_TENSOR_ELEMENTS)));
}

// The queries are the last tokens of the keys, or the first if the node has no cache.
static Masking attention_masking(const Call *call, Tensor *scores) {
    Tensor *mask = call_input(call, 3), *past = call_input(call, 4), *lengths = call_input(call, 6);
    Size held = past_tokens(call);
    Masking masking = {.softcap = call_real(call, "softcap"),
                       .visible = expr_bool(call->pool, true),
                       .precision = onnx_dtype(call, "softmax_precision", scores->dtype)};
    if (mask)
        apply_mask(call->graph, &masking, mask, scores);
    Tuple at = shape_variables(scores->shape);
    Expr key = at.at[KEY], query = index_add(at.at[QUERY], held);
    if (lengths) {
        require_integer(lengths, "nonpad_kv_seqlen");
        require_shape(call->graph, lengths, "nonpad_kv_seqlen", TUPLE(size_of(scores, BATCH)));
        Expr length = expr_cast(item_of(lengths, at.at[BATCH]), DTYPE_INT64);
        masking.visible = expr_and(masking.visible, expr_less(key, length));
        if (!past)
            query = expr_add(length, index_subtract(query, size_of(scores, QUERY)));
    }
    if (call_flag(call, "is_causal"))
        masking.visible = expr_and(masking.visible, expr_less_equal(key, query));
    Expr in_window = expr_and(is_in_window(call, "left_window_size", expr_subtract(query, key)),
                              is_in_window(call, "right_window_size", expr_subtract(key, query)));
    masking.visible = expr_and(masking.visible, in_window);
    return masking;
}

static Tensor *attention(Call *call) {
    Tensor *q = input_by_heads(call, 0, "q_num_heads");
    Tensor *k = remembered(call, 1), *v = remembered(call, 2);
    Tensor *scores = build_scores(call, q, k, call_scalar(call, "scale", DTYPE_FLOAT32));
    Attended steps = build_attention(call, scores, v, attention_masking(call, scores));
    Tensor *stages[] = {scores, steps.capped, steps.masked, steps.weights};
    int64_t shown = call_integer(call, "qk_matmul_output_mode");
    if (shown < 0 || shown >= COUNT_OF(stages))
        fail(call->context, "qk_matmul_output_mode must be from 0 to 3");
    if (call_wants(call, 3))
        call_set_output(call, 3, build_cast(call->graph, stages[shown], q->dtype));
    return like_first_input(call, steps.result);
}

// What the subgraph of this name, if there is one, makes of x.
static Tensor *modified(const Call *call, const char *name, Tensor *x) {
    const Model *body = call_graph(call, name);
    if (!body)
        return x;
    if (body->inputs.count != 1 || body->outputs.count != 1)
        fail(call->context, "%s must have one input and one output", name);
    ValueList arguments = {0};
    PUSH(call->context, arguments, tensor_value(x));
    Value result = call_subgraph(call, body, arguments).items[0];
    if (result.kind != VALUE_TENSOR)
        fail(call->context, "%s must give a tensor", name);
    require_shape(call->graph, result.tensor, name, x->shape);
    return result.tensor;
}

static Tensor *flex_attention(Call *call) {
    Graph *graph = call->graph;
    Tensor *q = call_input(call, 0), *k = call_input(call, 1), *v = call_input(call, 2);
    for (int position = 0; position < 3; position++) {
        require_float(call_input(call, position), "each input");
        require_rank(call_input(call, position), "each input", 4, 4);
    }
    Tensor *scores = build_scores(call, q, k, call_scalar(call, "scale", DTYPE_FLOAT32));
    scores = build_cast(graph, scores, onnx_dtype(call, "softmax_precision", scores->dtype));
    Tensor *weights = build_softmax(graph, modified(call, "score_mod", scores), axis_bit(KEY));
    weights = modified(call, "prob_mod", weights);
    v = share_heads(call, v, size_of(q, HEAD));
    return like_first_input(call, build_matmul(graph, weights, v, false, false));
}

// The cosines (1) or the sines (2) of each token.
static Tensor *angle_table(const Call *call, int which) {
    Tensor *table = call_input(call, which), *positions = call_input(call, 3);
    require_rank(table, "each cache", positions ? 2 : 3, positions ? 2 : 3);
    return positions ? build_gather(call->graph, table, positions, 0, INDEXING_STRICT) : table;
}

static Tensor *rotary_embedding(Call *call) {
    Tensor *x = input_by_heads(call, 0, "num_heads");
    Size turned = call_integer(call, "rotary_embedding_dim")
                      ? positive_size(call, "rotary_embedding_dim")
                      : size_of(x, FEATURE);
    Tensor *cosines = angle_table(call, 1), *sines = angle_table(call, 2);
    return like_first_input(
        call, build_rotation(call, x, cosines, sines, turned, call_flag(call, "interleaved")));
}

static const Operator rows[] = {
    ROW(23,
        "Attention(Q, K, V, attn_mask?, past_key?, past_value?, nonpad_kv_seqlen?; "
        "is_causal: bool = 0, q_num_heads: int?, kv_num_heads: int?, scale: real?, "
        "softcap: real = 0, softmax_precision: int?, qk_matmul_output_mode: int = 0, "
        "left_window_size: int = -1, right_window_size: int = -1) "
        "-> Y, present_key?, present_value?, qk_matmul_output?",
        attention),
    ROW(1,
        "ai.onnx.preview.FlexAttention(Q, K, V; scale: real?, softmax_precision: int?, "
        "score_mod: graph?, prob_mod: graph?)",
        flex_attention),
    ROW(23,
        "RotaryEmbedding(X, cos_cache, sin_cache, position_ids?; interleaved: bool = 0, "
        "num_heads: int?, rotary_embedding_dim: int = 0)",
        rotary_embedding),
};

const Family onnx_attention = FAMILY("Attention", rows);
