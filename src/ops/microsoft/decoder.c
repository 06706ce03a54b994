// The attention and the rotary embedding that ONNX Runtime's model builder writes for a decoder.
#include "ops/microsoft/cache.h"
#include "ops/onnx/attention.h"
#include "ops/shared/indexing.h"
#include "ops/shared/reduce.h"

// Of angles[3, batch, tokens, pairs], by time, height and width, each pair of features takes one:
// in three runs, or in turns until a section is used up.
static Tensor *merge_sections(const Call *call, Tensor *angles) {
    ExprList sections = size_list(call, "mrope_section");
    require_count(call, "mrope_section", sections.count, 3);
    Size first_two = index_add(sections.items[0], sections.items[1]);
    if (!size_match(call->graph, index_add(first_two, sections.items[2]), size_of(angles, 3)))
        fail(call->context, "mrope_section must add up to the width of the caches");
    Shape shape = tuple_remove(angles->shape, 0);
    Tuple at = shape_variables(shape);
    Index pair = at.at[2], turn = index_modulo(pair, graph_size(call->graph, 3));
    Expr angle = expr_load(angles, tuple_insert(at, 0, graph_size(call->graph, 0)));
    for (int k = 1; k < sections.count; k++) {
        Size which = graph_size(call->graph, k);
        Expr is_taken = call_flag(call, "mrope_layout")
                            ? expr_and(index_equal(turn, which),
                                       index_less(pair, index_scale(sections.items[k], 3)))
                            : index_less_equal(k == 1 ? sections.items[0] : first_two, pair);
        angle = expr_select(is_taken, expr_load(angles, tuple_insert(at, 0, which)), angle);
    }
    return graph_map(call->graph, shape,
                     expr_multiply(angle, call_scalar(call, "scale", DTYPE_FLOAT32)));
}

// Turns x by the rows of the caches at `positions`, which is [batch, tokens] or three of those.
static Tensor *rotate(const Call *call, Tensor *x, Tensor *positions, Size turned,
                      bool is_interleaved) {
    const char *names[] = {"cos_cache", "sin_cache"};
    Tensor *tables[COUNT_OF(names)];
    for (int k = 0; k < COUNT_OF(names); k++) {
        Tensor *table = call_tensor(call, names[k]);
        require_float(table, names[k]);
        require_rank(table, names[k], 2, 2);
        tables[k] = build_gather(call->graph, table, positions, 0, INDEXING_STRICT);
        if (rank_of(positions) == 3)
            tables[k] = merge_sections(call, tables[k]);
    }
    return build_rotation(call, x, tables[0], tables[1], turned, is_interleaved);
}

static Shape token_shape(const Tensor *x) { return TUPLE(size_of(x, BATCH), size_of(x, TOKEN)); }

// The features of a head that the caches turn.
static Size cached_features(const Call *call) {
    Tensor *cosines = call_tensor(call, "cos_cache");
    require_rank(cosines, "cos_cache", 2, 2);
    return index_scale(size_of(cosines, 1), 2);
}

// A single position is that of the first token. `is_packed_batching` changes no result, and
// nor does `scale` without sections.
static Tensor *rotary_embedding(Call *call) {
    Tensor *input = call_input(call, 0), *x = input, *positions = call_input(call, 1);
    require_float(x, "input");
    require_rank(x, "input", 3, 4);
    require_integer(positions, "position_ids");
    bool is_partial = call_integer(call, "rotary_embedding_dim");
    if (rank_of(x) == 3 && is_partial) {
        x = split_heads(call, x, positive_size(call, "num_heads"));
    } else if (rank_of(x) == 3) {
        Size features = cached_features(call);
        Size heads = divide_exactly(call, size_of(x, 2), features, "the hidden size");
        x = build_reshape(call->graph, x, TUPLE(size_of(x, 0), size_of(x, 1), heads, features));
        x = build_move_axis(call->graph, x, 2, HEAD);
    }
    Shape tokens = token_shape(x);
    if (rank_of(positions) < 2)
        positions = graph_map(call->graph, tokens,
                              expr_add(call_scalar(call, "position_ids", DTYPE_INT64),
                                       shape_variables(tokens).at[1]));
    require_shape(call->graph, positions, "position_ids",
                  call->datum ? tuple_insert(tokens, 0, graph_size(call->graph, 3)) : tokens);
    x = rotate(call, x, positions,
               is_partial ? positive_size(call, "rotary_embedding_dim") : size_of(x, FEATURE),
               call_flag(call, "interleaved"));
    return rank_of(input) == 3 ? join_heads(call, x) : x;
}

// The queries, the keys and the values, which may all be in the first input.
static TensorList read_heads(const Call *call) {
    Size heads = positive_size(call, "num_heads"), shared = positive_size(call, "kv_num_heads");
    Size counts[] = {heads, shared, shared};
    if (call_has(call, "key") != call_has(call, "value"))
        fail(call->context, "key and value must be given together");
    require_float(call_input(call, 0), "query");
    if (!call_has(call, "key")) {
        Size all = index_add(heads, index_scale(shared, 2));
        return split_into(call, split_heads(call, call_input(call, 0), all), HEAD,
                          (ExprList){.items = counts, .count = COUNT_OF(counts)});
    }
    TensorList parts = {0};
    for (int k = 0; k < COUNT_OF(counts); k++) {
        require_same_dtype(call_input(call, 0), call_input(call, k));
        Tensor *part = split_heads(call, call_input(call, k), counts[k]);
        PUSH(call->context, parts, part);
        Size tokens = size_of(parts.items[k > 0], TOKEN);
        require_shape(
            call->graph, part, "each of key and value, in heads",
            tuple_with(tuple_with(parts.items[0]->shape, HEAD, counts[k]), TOKEN, tokens));
    }
    return parts;
}

// A prompt counts on from the first of position_ids. Padding takes any position that there is.
static Tensor *token_positions(const Call *call, const Cache *cache, const Tensor *q) {
    Shape shape = token_shape(q);
    Index token = shape_variables(shape).at[1], zero = graph_size(call->graph, 0);
    Expr position = expr_add(cache->before, token);
    Tensor *given = call_tensor(call, "position_ids");
    if (given) {
        require_integer(given, "position_ids");
        require_rank(given, "position_ids", 2, 2);
        if (index_is(shape.at[0], 1) &&
            sizes_satisfy(call->graph, index_less_equal(shape.at[1], size_of(given, 1))))
            given = build_narrow(call->graph, given, 1, zero, shape.at[1]);
        require_shape(call->graph, given, "position_ids", shape);
        position =
            expr_select(cache->is_prompt, expr_add(expr_load(given, TUPLE(zero, zero)), token),
                        element_of(given));
    }
    if (call_has(call, "query_seqlens"))
        position = expr_select(expr_less(token, cache->added), position, zero);
    return build_map(call->graph, shape, position, DTYPE_INT64);
}

// The bias has a column for each token of the sequence, wherever its row is in the cache.
static Expr score_bias(const Call *call, const Cache *cache, const Tensor *scores, Expr key) {
    Tensor *bias = wide_input(call, "attention_bias");
    if (!bias)
        return NULL;
    require_rank(bias, "attention_bias", 4, 4);
    Size width = size_of(bias, KEY);
    if (!broadcasts_to(call->graph, bias->shape, tuple_with(scores->shape, KEY, width)) ||
        !build_check_all(call->graph, TUPLE(size_of(scores, BATCH)),
                         expr_less_equal(cache->after, width), STATUS_SIZE))
        fail_shapes("attention_bias does not fit the scores", bias, scores);
    Index column = index_clamp(key, index_offset(width, -1));
    return broadcast_load(bias, tuple_with(shape_variables(scores->shape), KEY, column));
}

// No query sees the padding, even one that is in it.
static Masking causal_masking(const Call *call, const Cache *cache, const Tensor *scores) {
    Tuple at = shape_variables(scores->shape);
    Expr key = expr_add(cache->first, at.at[KEY]);
    Expr next = expr_add(cache->before, index_offset(at.at[QUERY], 1));
    Expr end = call_flag(call, "causal") ? expr_min(cache->after, next) : cache->after;
    Masking masking = {call_real(call, "softcap"), score_bias(call, cache, scores, key),
                       .visible = index_less(
                           at.at[KEY], index_clamp(expr_subtract(end, cache->first), cache->rows))};
    if (call_integer(call, "local_window_size") == -1)
        return masking;
    if (!call_flag(call, "causal"))
        fail(call->context, "local_window_size must be -1 unless the attention is causal");
    Expr start = expr_subtract(next, positive_size(call, "local_window_size"));
    masking.visible = expr_and(
        masking.visible,
        index_less_equal(index_clamp(expr_subtract(start, cache->first), cache->rows), at.at[KEY]));
    return masking;
}

// A sink is one more score in the softmax, with no value. The keys share what it leaves.
static void drain(const Call *call, Attended *steps) {
    Tensor *sinks = wide_input(call, "head_sink");
    if (!sinks && call_integer(call, "smooth_softmax") != 1)
        return;
    Tensor *sums = build_log_sum_exp(call->graph, steps->masked, axis_bit(KEY), true);
    Tensor *shares = build_unary(call->graph, OP_SIGMOID,
                                 build_axiswise(call->graph, OP_SUBTRACT, sums, sinks, HEAD));
    steps->weights = build_binary(call->graph, OP_MULTIPLY, steps->weights, shares);
    steps->result = build_binary(call->graph, OP_MULTIPLY, steps->result, shares);
}

// The scores before the softmax (1) or after it (2), with 0 for a key that is not seen.
static Tensor *shown_scores(const Call *call, const Cache *cache, const Attended *steps,
                            Expr visible) {
    int64_t mode = call_integer(call, "qk_output");
    if ((mode != 1 && mode != 2) || !cache->total)
        fail(call->context, "output_qk needs a qk_output of 1 or 2, and no sliding_window_cache");
    Expr score = element_of(mode == 1 ? steps->masked : steps->weights);
    Tensor *shown = graph_map(call->graph, steps->masked->shape,
                              expr_select(visible, score, expr_like(score, 0)));
    return like_input(
        call, build_narrow(call->graph, shown, KEY, graph_size(call->graph, 0), cache->total));
}

static Tensor *group_query_attention(Call *call) {
    refuse_input(call, "q_norm_weight");
    refuse_input(call, "k_norm_weight");
    TensorList parts = read_heads(call);
    Tensor *q = parts.items[0], *k = parts.items[1];
    Cache cache = plan_cache(call, q, k);
    if (call_flag(call, "do_rotary")) {
        if (!call_has(call, "cos_cache") || !call_has(call, "sin_cache"))
            fail(call->context, "do_rotary needs cos_cache and sin_cache");
        Tensor *positions = token_positions(call, &cache, q);
        bool is_interleaved = call_flag(call, "rotary_interleaved");
        q = rotate(call, q, positions, cached_features(call), is_interleaved);
        if (!index_is(size_of(k, TOKEN), 0))
            k = rotate(call, k, positions, cached_features(call), is_interleaved);
    }
    k = extend_cache(call, &cache, CACHED_KEYS, k);
    Tensor *v = extend_cache(call, &cache, CACHED_VALUES, parts.items[2]);
    Tensor *scores = build_scores(call, q, k, attention_scale(call));
    Masking masking = causal_masking(call, &cache, scores);
    Attended steps = build_attention(call, scores, v, masking);
    drain(call, &steps);
    if (call_wants(call, 3))
        call_set_output(call, 3, shown_scores(call, &cache, &steps, masking.visible));
    return like_input(call, join_heads(call, steps.result));
}

#define ROTARY                                                                               \
    "input, position_ids, cos_cache, sin_cache; interleaved: bool = 0, num_heads: int = 0, " \
    "rotary_embedding_dim: int = 0, scale: real = 1, is_packed_batching: int = 0"
#define QUANTIZATION "_quant_type: NONE|PER_TENSOR|PER_CHANNEL = NONE, "

static const Operator rows[] = {
    ROW(1, MICROSOFT "RotaryEmbedding(" ROTARY ")", rotary_embedding, false),
    ROW(1, MICROSOFT "MRotaryEmbedding(" ROTARY ", mrope_section: ints, mrope_layout: bool = 0)",
        rotary_embedding, true),
    ROW(1,
        MICROSOFT
        "GroupQueryAttention(query, key?, value?, past_key?, past_value?, seqlens_k, "
        "total_sequence_length, cos_cache?, sin_cache?, position_ids?, attention_bias?, "
        "head_sink?, k_scale?, v_scale?, q_norm_weight?, k_norm_weight?, query_seqlens?; "
        "num_heads: int, kv_num_heads: int, scale: real = 0, softcap: real = 0, causal: bool = 1, "
        "local_window_size: int = -1, sliding_window_cache: bool = 0, do_rotary: bool = 0, "
        "rotary_interleaved: bool = 0, smooth_softmax: int = -1, qk_output: int = 0, "
        "kv_cache_bit_width: int = 0, k" QUANTIZATION "v" QUANTIZATION
        "qk_norm_epsilon: real?, q_norm_epsilon: real?, k_norm_epsilon: real?) "
        "-> output, present_key?, present_value?, output_qk?",
        group_query_attention),
};

const Family onnx_decoder_attention = FAMILY("Decoders of ONNX Runtime", rows);
