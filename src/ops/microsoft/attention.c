// ONNX Runtime's attention with padding masks: with and without the projection of its input.
#include "ops/onnx/attention.h"

#include <float.h>

#include "ir/print.h"
#include "ir/procedure.h"
#include "ops/microsoft/common.h"
#include "ops/shared/contract.h"
#include "ops/shared/indexing.h"

typedef struct {
    Tensor *q, *k, *v;
    Size past; // how many of the keys come before the first query's
} Heads;

// Whether the mask keeps a key. A vector has each sequence's end, and then maybe its start, or
// two lists of offsets that say no more.
static Expr is_kept(const Call *call, Tensor *mask, Shape scores) {
    require_integer(mask, "the mask");
    require_rank(mask, "the mask", 1, 3);
    Tuple at = shape_variables(scores);
    if (rank_of(mask) > 1) {
        Axes axes = axis_bit(BATCH) | axis_bit(KEY) | (rank_of(mask) == 3 ? axis_bit(QUERY) : 0);
        Shape shape = tuple_select(scores, axes);
        if (!broadcasts_to(call->graph, mask->shape, shape))
            fail(call->context, "%s, but must be %s", describe_shape(mask, "the mask"),
                 shape_text(call->context, shape));
        Expr flag = broadcast_load(mask, tuple_select(at, axes));
        return expr_less(expr_like(flag, 0), flag);
    }
    Size batch = scores.at[BATCH], count = size_of(mask, 0);
    Expr has_starts = index_equal(count, index_scale(batch, 2));
    Expr has_offsets = index_equal(count, index_offset(index_scale(batch, 3), 2));
    if (!sizes_satisfy(call->graph,
                       expr_or(index_equal(count, batch), expr_or(has_starts, has_offsets))))
        fail(call->context, "%s, but needs one or two values for each sequence",
             describe_shape(mask, "the mask"));
    Index second = index_clamp(index_add(at.at[BATCH], batch), index_offset(count, -1));
    Expr is_early = expr_and(has_starts, expr_less(at.at[KEY], item_of(mask, second)));
    return expr_and(expr_less(at.at[KEY], item_of(mask, at.at[BATCH])), expr_not(is_early));
}

// The mask only lowers a score, so a query whose keys are all masked still averages them.
static Attended attend(const Call *call, Heads heads) {
    Tensor *scores = build_scores(call, heads.q, heads.k, attention_scale(call));
    Tuple at = shape_variables(scores->shape);
    Tensor *mask = call_tensor(call, "mask"), *bias = wide_input(call, "attention_bias");
    Masking masking = {0};
    if (bias) {
        require_rank(bias, "attention_bias", 4, 4);
        if (!broadcasts_to(call->graph, bias->shape, scores->shape))
            fail_shapes("attention_bias does not fit the scores", bias, scores);
        masking.bias = broadcast_load(bias, at);
    }
    if (mask) {
        Expr low = call_scalar(call, "mask_filter_value", scores->dtype);
        Expr lowered = expr_select(is_kept(call, mask, scores->shape), expr_like(low, 0), low);
        masking.bias = bias ? expr_add(masking.bias, lowered) : lowered;
    }
    if (call_flag(call, "unidirectional")) {
        masking.visible = index_less_equal(at.at[KEY], index_add(at.at[QUERY], heads.past));
        Size queries = size_of(scores, QUERY);
        if (size_of(scores, KEY) != index_add(heads.past, queries)) // the last sees all the rest
            masking.visible =
                expr_or(masking.visible, index_equal(at.at[QUERY], index_offset(queries, -1)));
    }
    return build_attention(call, scores, heads.v, masking);
}

static Tensor *after_past(const Call *call, Tensor *past, Tensor *x) {
    if (!past)
        return x;
    require_rank(past, "the past", 4, 4);
    return build_concatenate(call->graph, TENSORS(past, x), TOKEN);
}

// The widths of the queries, the keys and the values, which lie side by side.
static ExprList projection_widths(const Call *call, Size total) {
    if (call_has(call, "qkv_hidden_sizes")) {
        ExprList widths = size_list(call, "qkv_hidden_sizes");
        require_count(call, "qkv_hidden_sizes", widths.count, 3);
        return widths;
    }
    ExprList widths = {0};
    Size third =
        divide_exactly(call, total, graph_size(call->graph, 3), "the width of the weights");
    for (int k = 0; k < 3; k++)
        PUSH(call->context, widths, third);
    return widths;
}

// The past and the present are the keys stacked on the values.
static Tensor *attend_to_projection(Call *call, Tensor *projected, DType dtype) {
    Graph *graph = call->graph;
    refuse_attribute(call, "do_rotary");
    refuse_attribute(call, "past_present_share_buffer");
    require_rank(call_input(call, 0), "input", 3, 3);
    require_rank(call_input(call, 1), "weights", 2, 2);
    TensorList parts = split_into(call, add_bias(call, projected, "bias"), 2,
                                  projection_widths(call, size_of(projected, 2)));
    Tensor *past = wide_input(call, "past");
    if (past) {
        require_rank(past, "past", 5, 5);
        require_shape(graph, past, "past", tuple_with(past->shape, 0, graph_size(graph, 2)));
    }
    for (int k = 0; k < parts.count; k++) {
        parts.items[k] = split_heads(call, parts.items[k], positive_size(call, "num_heads"));
        if (k && past)
            parts.items[k] = after_past(call, build_pick(graph, past, 0, graph_size(graph, k - 1)),
                                        parts.items[k]);
    }
    Heads heads = {parts.items[0], parts.items[1], parts.items[2],
                   past ? size_of(past, 1 + TOKEN) : graph_size(graph, 0)};
    if (call_wants(call, 1))
        call_set_output(call, 1,
                        build_cast(graph, build_stack(graph, TENSORS(heads.k, heads.v), 0), dtype));
    return build_cast(graph, join_heads(call, attend(call, heads).result), dtype);
}

static Tensor *attention(Call *call) {
    Tensor *x = wide_input(call, "input");
    Tensor *projected = build_matmul(call->graph, x, wide_input(call, "weights"), false, false);
    return attend_to_projection(call, projected, call_input(call, 0)->dtype);
}

static Tensor *quantized_attention(Call *call) {
    Quantized x = {call_input(call, 0), call_input(call, 3), call_input(call, 6)};
    Quantized weights = {call_input(call, 1), call_input(call, 4), call_input(call, 7)};
    return attend_to_projection(call, build_scaled_product(call, x, weights), x.scale->dtype);
}

// The query, the key or the value. One of rank 4 is already in heads, and has had its bias.
static Tensor *biased_heads(const Call *call, const char *name, Size start) {
    Tensor *x = wide_input(call, name), *bias = wide_input(call, "bias");
    Size heads = positive_size(call, "num_heads");
    if (rank_of(x) == 4 && !index_is(start, 0)) {
        require_shape(call->graph, x, name, tuple_with(x->shape, HEAD, heads));
        return x;
    }
    require_rank(x, name, 3, 3);
    if (bias) {
        require_rank(bias, "bias", 1, 1);
        if (!sizes_satisfy(call->graph,
                           index_less_equal(index_add(start, size_of(x, 2)), size_of(bias, 0))))
            fail_shapes("the bias is too short", bias, x);
        x = build_axiswise(call->graph, OP_ADD, x,
                           build_narrow(call->graph, bias, 0, start, size_of(x, 2)), 2);
    }
    return split_heads(call, x, heads);
}

// In a beam search, each token of a beam's past lies in the beam that it came from.
static Tensor *follow_beams(const Call *call, Tensor *past) {
    Tensor *sources = call_tensor(call, "cache_indirection");
    if (!sources)
        return past;
    require_integer(sources, "cache_indirection");
    require_rank(sources, "cache_indirection", 3, 3);
    Size beams = size_of(sources, 1);
    if (!size_match(call->graph, index_multiply(size_of(sources, 0), beams),
                    size_of(past, BATCH)) ||
        !sizes_satisfy(call->graph, index_less_equal(size_of(past, TOKEN), size_of(sources, 2))))
        fail_shapes("cache_indirection does not fit the past", sources, past);
    sources =
        build_narrow(call->graph, sources, 2, graph_size(call->graph, 0), size_of(past, TOKEN));
    Index source =
        resolve_index(call->graph, sources->shape, element_of(sources), beams, INDEXING_STRICT);
    Tuple at = shape_variables(past->shape);
    Size some = index_max(beams, graph_size(call->graph, 1));
    Index sequence = index_divide(at.at[BATCH], some);
    source =
        expr_substitute(source, &TUPLE(sequence, index_modulo(at.at[BATCH], some), at.at[TOKEN]));
    at.at[BATCH] = index_add(index_multiply(sequence, beams), source);
    return build_view(call->graph, past, past->shape, at);
}

// Sets a present, and returns what attention reads. With past_sequence_length, the past and the
// present are one buffer, of which `used` rows are in use.
static Tensor *remember(Call *call, int output, const char *name, Size used, Tensor *x) {
    Graph *graph = call->graph;
    Tensor *buffer = wide_input(call, name);
    if (!call_has(call, "past_sequence_length")) {
        x = after_past(call, buffer, x);
        call_set_output(call, output, like_input(call, x));
        return x;
    }
    require_rank(buffer, name, 4, 4);
    Size zero = graph_size(graph, 0), end = index_add(used, size_of(x, TOKEN));
    Size spare = index_subtract(size_of(buffer, TOKEN), end);
    if (!sizes_satisfy(graph, index_nonnegative(spare)))
        fail_shapes("the past has no room for the new tokens", buffer, x);
    Tensor *past = build_narrow(graph, buffer, TOKEN, zero, used);
    Tensor *filled = after_past(call, past, x);
    Tuple at = shape_variables(buffer->shape);
    Expr row =
        expr_select(index_less(at.at[TOKEN], end), expr_load(filled, at), element_of(buffer));
    call_set_output(call, output, like_input(call, graph_map(graph, buffer->shape, row)));
    return after_past(call, follow_beams(call, past), x);
}

static Size past_length(const Call *call) {
    Size held = past_tokens(call);
    bool is_buffer = call_has(call, "past_sequence_length");
    if (is_buffer ? !call_has(call, "past_key") : call_has(call, "cache_indirection"))
        fail(call->context, "cache_indirection needs past_sequence_length, which needs a past");
    return is_buffer ? length_input(call, "past_sequence_length", held) : held;
}

static Tensor *multi_head_attention(Call *call) {
    if (!call_has(call, "key") || !call_has(call, "value"))
        fail(call->context, "key and value must be inputs of their own, not packed in another");
    Heads heads = {.past = past_length(call)};
    heads.q = biased_heads(call, "query", graph_size(call->graph, 0));
    Size width = size_of(call_input(call, 0), 2);
    heads.k = remember(call, 1, "past_key", heads.past, biased_heads(call, "key", width));
    heads.v = remember(call, 2, "past_value", heads.past,
                       biased_heads(call, "value", index_scale(width, 2)));
    Attended steps = attend(call, heads);
    if (call_wants(call, 3))
        call_set_output(
            call, 3,
            like_input(call, build_with_number(call->graph, OP_MAX, steps.masked, -FLT_MAX)));
    return like_input(call, join_heads(call, steps.result));
}

#define ATTRIBUTES \
    "num_heads: int, scale: real = 0, mask_filter_value: real = -10000, unidirectional: bool = 0"
#define PROJECTING ATTRIBUTES ", do_rotary: int = 0, past_present_share_buffer: int = 0"

static const Operator rows[] = {
    ROW(1,
        MICROSOFT
        "Attention(input, weights, bias?, mask?, past?, attention_bias?, "
        "past_sequence_length?; qkv_hidden_sizes: ints?, rotary_embedding_dim: int?, " PROJECTING
        ") -> output, present?",
        attention),
    ROW(1,
        MICROSOFT "QAttention(input, weights, bias, input_scale, weight_scale, mask?, "
                  "input_zero_point?, weight_zero_point?, past?; " PROJECTING
                  ") -> output, present?",
        quantized_attention),
    ROW(1,
        MICROSOFT "MultiHeadAttention(query, key?, value?, bias?, mask?, attention_bias?, "
                  "past_key?, past_value?, past_sequence_length?, cache_indirection?; " ATTRIBUTES
                  ") -> output, present_key?, present_value?, qk?",
        multi_head_attention),
};

const Family onnx_masked_attention = FAMILY("Attention of ONNX Runtime", rows);
