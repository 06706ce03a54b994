// The layers around linear attention, as ONNX Runtime's model builder writes them.
#include "ops/microsoft/common.h"
#include "ops/shared/formula.h"
#include "ops/shared/normalize.h"

// Each run of as many features as there are scales is normalised on its own.
static Tensor *gated_norm(Call *call) {
    Graph *graph = call->graph;
    Tensor *x = wide_input(call, "X"), *scale = wide_input(call, "scale");
    Tensor *gate = wide_input(call, "gate");
    require_rank(x, "X", 1, MAX_RANK - 1);
    require_rank(scale, "scale", 1, 1);
    require_shape(graph, gate, "gate", x->shape);
    Size runs = divide_exactly(call, size_of(x, -1), size_of(scale, 0), "the last size of X");
    Shape split =
        tuple_join(tuple_slice(x->shape, 0, rank_of(x) - 1), TUPLE(runs, size_of(scale, 0)));
    Tensor *y = build_standardize(graph, build_reshape(graph, x, split), axis_bit(rank_of(x)),
                                  call_real(call, "epsilon"), false)
                    .result;
    y = build_reshape(graph, build_scale_bias(graph, y, scale, NULL, y->dtype), x->shape);
    Activation function = {call_choice(call, "activation") ? FORMULA_SWISH : FORMULA_SIGMOID, 1, 0};
    Expr opening = formula_apply(function, element_of(gate));
    return like_input(call, graph_map(graph, x->shape, expr_multiply(element_of(y), opening)));
}

static Tensor *gated_add(Call *call) {
    refuse_input(call, "gate_weight");
    Tensor *x = call_input(call, 0), *y = call_input(call, 1), *gate = call_input(call, 2);
    require_rank(x, "X", 1, MAX_RANK);
    require_shape(call->graph, y, "Y", x->shape);
    require_shape(call->graph, gate, "gate",
                  tuple_with(x->shape, rank_of(x) - 1, graph_size(call->graph, 1)));
    return build_binary(call->graph, OP_ADD, x, build_binary(call->graph, OP_MULTIPLY, y, gate));
}

static Tensor *attention_gate(Call *call) {
    Tensor *a = add_bias(call, wide_input(call, "a"), "dt_bias"), *b = call_tensor(call, "b");
    if (call_wants(call, 1) && !b)
        fail(call->context, "beta needs the input b");
    if (b)
        call_set_output(call, 1, build_unary(call->graph, OP_SIGMOID, b));
    Tensor *decay = build_activation(call->graph, (Activation){.formula = FORMULA_SOFTPLUS}, a);
    return like_input(call, build_axiswise(call->graph, OP_MULTIPLY, decay,
                                           wide_input(call, "decay_scale"), rank_of(a) - 1));
}

static Tensor *linear_attention(Call *call) {
    refuse_attribute(call, "state_window");
    return build_standard(*call, "onnx.LinearAttention");
}

static Tensor *causal_convolution(Call *call) {
    refuse_attribute(call, "state_window");
    refuse_attribute(call, "channels_last");
    if (call_integer(call, "ndim") != 1)
        fail(call->context, "attribute \"ndim\" is supported only at 1");
    return build_standard(*call, "onnx.CausalConvWithState");
}

static const Operator rows[] = {
    ROW(1,
        MICROSOFT "GatedRMSNorm(X, scale, gate; activation: sigmoid|silu|swish = silu, "
                  "epsilon: real = 1e-5)",
        gated_norm),
    ROW(1, MICROSOFT "GatedAdd(X, Y, gate, gate_weight?)", gated_add),
    ROW(1, MICROSOFT "LinearAttentionGate(a, dt_bias, decay_scale, b?) -> decay, beta?",
        attention_gate),
    ROW(1,
        MICROSOFT
        "LinearAttention(query, key, value, past_state?, decay?, beta?; q_num_heads: int, "
        "kv_num_heads: int, scale: real = 0, chunk_size: int = 64, state_window: int = 0, "
        "update_rule: linear|gated|delta|gated_delta = gated_delta) -> output, present_state",
        linear_attention),
    ROW(1,
        MICROSOFT "CausalConvWithState(input, weight, bias?, past_state?; dilation: int = 1, "
                  "activation: none|silu|swish = none, ndim: int = 1, state_window: int = 0, "
                  "channels_last: int = 0) -> output, present_state",
        causal_convolution),
};

const Family onnx_gates = FAMILY("Linear attention of ONNX Runtime", rows);
