// ONNX's layers that take a state and give the next: causal convolution and linear attention.
#include "ir/loop.h"
#include "ir/procedure.h"
#include "ops/onnx/attention.h"
#include "ops/shared/formula.h"

// An input that must have this shape, or zeros of the type of the first if it is left out.
static Tensor *past_state(const Call *call, int position, Shape shape) {
    Tensor *past = call_input(call, position);
    if (!past)
        return build_filled(call->graph, shape, call_input(call, 0)->dtype, 0);
    require_float(past, "past_state");
    require_shape(call->graph, past, "past_state", shape);
    return build_reshape(call->graph, past, shape);
}

static Tensor *causal_convolution(Call *call) {
    Graph *graph = call->graph;
    Tensor *x = call_input(call, 0), *w = call_input(call, 1), *bias = call_input(call, 2);
    require_float(x, "input");
    require_rank(x, "input", 3, 3);
    require_rank(w, "weight", 3, 3);
    Size channels = size_of(x, 1), taps = size_of(w, 2), dilation = positive_size(call, "dilation");
    require_shape(graph, w, "weight", TUPLE(channels, graph_size(graph, 1), taps));
    if (taps->low < 1 || taps->high > INT32_MAX)
        fail(call->context, "the kernel must have from 1 to %d taps", INT32_MAX);
    Size history = index_multiply(index_offset(taps, -1), dilation);
    Tensor *past = past_state(call, 3, tuple_with(x->shape, 2, history));
    Tensor *samples = build_concatenate(graph, TENSORS(past, x), 2);
    call_set_output(call, 1, build_narrow(graph, samples, 2, size_of(x, 2), history));
    Nest nest = nest_over(call->pool, x->shape);
    Index tap = nest_add_axis(&nest, taps), channel = nest.store.at[1];
    Index time = index_add(nest.store.at[2], index_multiply(tap, dilation));
    nest_reduce(&nest, COMBINE_SUM,
                expr_multiply(expr_load(samples, tuple_with(nest.store, 2, time)),
                              expr_load(w, TUPLE(channel, graph_size(graph, 0), tap))));
    if (bias)
        require_shape(graph, bias, "bias", TUPLE(channels));
    Tensor *y = build_axiswise(graph, OP_ADD, graph_add(graph, &nest, nest.body->dtype), bias, 1);
    Activation activation = {call_choice(call, "activation") ? FORMULA_SWISH : FORMULA_IDENTITY, 1,
                             0};
    return build_map(graph, x->shape, formula_apply(activation, element_of(y)), x->dtype);
}

// The inputs of linear attention by heads, as they are computed. Those after `v` may be NULL, and
// have size 1 along the axes where they do not vary. The decay is a factor, not its logarithm.
typedef struct {
    Tensor *q, *k, *v, *decay, *rate;
} Tokens;

enum { QUERY_INPUT, KEY_INPUT, VALUE_INPUT, STATE_INPUT, DECAY_INPUT, RATE_INPUT };

static Tensor *by_heads(const Call *call, int position, Size heads) {
    Tensor *x = call_input(call, position), *first = call_input(call, 0);
    require_float(x, "each input");
    require_rank(x, "each input", 3, 3);
    Shape shape = tuple_with(first->shape, 2, size_of(x, 2));
    require_shape(call->graph, x, "each input", shape);
    x = split_heads(call, build_reshape(call->graph, x, shape), heads);
    return build_cast(call->graph, x, dtype_computed(x->dtype));
}

// The last size of a gate, which says what it varies with.
static int64_t packed_width(const Call *call, const Tensor *gate, const char *what) {
    require_rank(gate, "each input", 3, 3);
    return fixed_size(call, size_of(gate, 2), what);
}

static Tokens read_tokens(const Call *call) {
    enum { GATED = 1, DELTA = 2 }; // the bits of update_rule
    Tensor *decay = call_input(call, DECAY_INPUT), *rate = call_input(call, RATE_INPUT);
    if (call_choice(call, "update_rule") != (decay ? GATED : 0) + (rate ? DELTA : 0))
        fail(call->context, "just the gated rules take a decay, and just the delta rules a beta");
    Size query_heads = positive_size(call, "q_num_heads");
    Size key_heads = positive_size(call, "kv_num_heads"), heads = key_heads;
    if (call_integer(call, "v_num_heads")) {
        if (query_heads != key_heads)
            fail(call->context, "with v_num_heads, q_num_heads must equal kv_num_heads");
        heads = positive_size(call, "v_num_heads");
    }
    Tokens tokens = {0};
    tokens.q =
        share_heads(call, by_heads(call, QUERY_INPUT, query_heads), index_max(query_heads, heads));
    divide_exactly(call, query_heads, key_heads, "q_num_heads");
    tokens.k = share_heads(call, by_heads(call, KEY_INPUT, key_heads), heads);
    tokens.v = by_heads(call, VALUE_INPUT, heads);
    if (!size_match(call->graph, size_of(tokens.q, FEATURE), size_of(tokens.k, FEATURE)))
        fail_shapes("the heads of the query and the key differ in size", tokens.q, tokens.k);
    if (decay) {
        packed_width(call, decay, "the last size of decay");
        tokens.decay = by_heads(call, DECAY_INPUT, heads);
        if (!broadcasts_to(call->graph, tokens.decay->shape, tokens.k->shape))
            fail(call->context,
                 "decay needs a value for each head, or for each feature of its keys");
        tokens.decay = build_unary(call->graph, OP_EXP, tokens.decay);
    }
    if (rate) {
        int64_t width = packed_width(call, rate, "the last size of beta");
        if (width != 1 && width != heads->low)
            fail(call->context, "beta needs one value, or one for each head");
        tokens.rate = by_heads(call, RATE_INPUT, graph_size(call->graph, width));
    }
    return tokens;
}

// A token's feature, in a nest whose first axes are the batch and the head.
static Expr feature_of(Tensor *x, Tuple at, Index token, Index feature) {
    return broadcast_load(x, TUPLE(at.at[BATCH], at.at[HEAD], token, feature));
}

// The product of a token's row of x with the state[batch, heads, rows, columns] of each head.
static Tensor *recall(const Call *call, Tensor *x, Index token, Tensor *state) {
    state = share_heads(call, state, size_of(x, HEAD));
    Nest nest = nest_over(call->pool, tuple_remove(state->shape, 2));
    Index row = nest_add_axis(&nest, size_of(state, 2));
    nest_reduce(&nest, COMBINE_SUM,
                expr_multiply(feature_of(x, nest.store, token, row),
                              expr_load(state, tuple_insert(nest.store, 2, row))));
    return graph_add(call->graph, &nest, state->dtype);
}

static Tensor *memorize(const Call *call, const Tokens *tokens, Index token, Tensor *state) {
    Tuple at = shape_variables(state->shape);
    Index row = at.at[2], column = at.at[3];
    if (tokens->decay)
        state =
            build_map(call->graph, state->shape,
                      expr_multiply(element_of(state), feature_of(tokens->decay, at, token, row)),
                      state->dtype);
    Expr news = feature_of(tokens->v, at, token, column);
    if (tokens->rate) {
        Expr known = expr_load(recall(call, tokens->k, token, state), tuple_remove(at, 2));
        news =
            expr_multiply(feature_of(tokens->rate, at, token, column), expr_subtract(news, known));
    }
    Expr change = expr_multiply(feature_of(tokens->k, at, token, row), news);
    return build_map(call->graph, state->shape, expr_add(element_of(state), change), state->dtype);
}

static Tensor *linear_attention(Call *call) {
    Graph *graph = call->graph;
    Tokens tokens = read_tokens(call);
    Size rows = size_of(tokens.k, FEATURE);
    Tensor *past = past_state(call, STATE_INPUT, tuple_with(tokens.v->shape, TOKEN, rows));
    Tensor *initial = build_cast(graph, past, tokens.q->dtype);
    Loop *loop = loop_begin(graph, size_of(tokens.q, TOKEN));
    Tensor *state = loop_carry(graph, loop, initial);
    Tensor *next = memorize(call, &tokens, loop->counter, state);
    Tensor *y = loop_stack(graph, loop, recall(call, tokens.q, loop->counter, next));
    Tensor *states = call_needs(call, 2) ? loop_stack(graph, loop, next) : NULL;
    loop_update(graph, loop, state, next);
    loop_end(graph, loop);
    call_set_output(call, 1, build_cast(graph, state, past->dtype));
    if (states)
        call_set_output(call, 2,
                        build_cast(graph, build_transpose(graph, states, INTEGERS(1, 0, 2, 3, 4)),
                                   past->dtype));
    Expr scale =
        call_real(call, "scale") != 0
            ? call_scalar(call, "scale", y->dtype)
            : formula_apply((Activation){.formula = FORMULA_RSQRT}, expr_cast(rows, y->dtype));
    y = build_map(graph, y->shape, expr_multiply(element_of(y), scale), call_input(call, 0)->dtype);
    return join_heads(call, build_transpose(graph, y, INTEGERS(1, 2, 0, 3)));
}

static const Operator rows[] = {
    ROW(27,
        "CausalConvWithState(input, weight, bias?, past_state?; activation: none|silu|swish = "
        "none, "
        "dilation: int = 1) -> output, present_state?",
        causal_convolution),
    ROW(27,
        "LinearAttention(query, key, value, past_state?, decay?, beta?; q_num_heads: int, "
        "kv_num_heads: int, v_num_heads: int = 0, scale: real = 0, chunk_size: int = 64, "
        "update_rule: linear|gated|delta|gated_delta = gated_delta) -> output, present_state?, "
        "states?",
        linear_attention),
};

const Family onnx_stateful = FAMILY("Layers with a state", rows);
