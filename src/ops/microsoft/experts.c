// Mixtures of experts: each token goes through the few small networks that its router picks.
#include <string.h>

#include "base/text.h"
#include "ops/microsoft/common.h"
#include "ops/shared/formula.h"
#include "ops/shared/indexing.h"
#include "ops/shared/normalize.h"
#include "ops/shared/reduce.h"
#include "ops/signature.h"

enum { RELU, GELU, SILU, IDENTITY, SWIGLU };

// The [tokens, k] experts with the highest scores.
static Tensor *pick_experts(const Call *call, Tensor *scores) {
    Size count = positive_size(call, "k"), experts = size_of(scores, 1);
    if (!sizes_satisfy(call->graph, index_less_equal(count, experts)))
        fail(call->context, "k is more than the number of experts");
    Shape pairs = tuple_insert(scores->shape, 2, experts);
    Tuple at = shape_variables(pairs);
    Expr own = element_of(scores), other = expr_load(scores, tuple_remove(at, 1));
    Expr loses = expr_or(expr_less(own, other),
                         expr_and(expr_equal(own, other), index_less(at.at[1], at.at[2])));
    Tensor *places = build_reduce_term(call->graph, COMBINE_SUM, pairs,
                                       expr_cast(loses, DTYPE_INT32), axis_bit(2), DTYPE_INT32);
    pairs.at[2] = count;
    at = shape_variables(pairs);
    Expr found =
        expr_select(expr_equal(element_of(places), at.at[2]), at.at[1], graph_size(call->graph, 0));
    return build_reduce_term(call->graph, COMBINE_MAX, pairs, found, axis_bit(1), DTYPE_INT64);
}

// How much each picked expert counts. QMoE's softmax is always over just those.
static Tensor *shares(const Call *call, Tensor *scores, Tensor *picked) {
    Graph *graph = call->graph;
    Tensor *given = wide_input(call, "router_weights");
    if (given)
        require_shape(graph, given, "router_weights", scores->shape);
    bool normalizes = call_flag(call, "normalize_routing_weights");
    if (!given && (normalizes || call->datum))
        return build_softmax(graph, build_gather_elements(graph, scores, picked, 1, INDEXING_CLAMP),
                             axis_bit(1));
    Tensor *all = given ? given : build_softmax(graph, scores, axis_bit(1));
    Tensor *some = build_gather_elements(graph, all, picked, 1, INDEXING_CLAMP);
    return normalizes ? build_binary(graph, OP_DIVIDE, some,
                                     build_reduce(graph, COMBINE_SUM, some, axis_bit(1), true))
                      : some;
}

static const char *part_of(const Call *call, const char *layer, const char *part) {
    return format_string(call->context, "%s_%s", layer, part);
}

// [experts, outputs, depth]. Scales of rank 2 are for whole rows.
static Tensor *layer_weights(const Call *call, const char *layer, Size depth) {
    const char *name = part_of(call, layer, "weights"),
               *zeros = part_of(call, layer, "zero_points");
    Tensor *stored = call_tensor(call, name);
    require_rank(stored, name, 3, 3);
    if (!call->datum)
        return wide_input(call, name);
    const char *own_bits = part_of(call, layer, "expert_weight_bits");
    int bits = packed_bits(call, call_has(call, own_bits) ? own_bits : "expert_weight_bits");
    Blocks blocks = {.levels =
                         unpacked_input(call, name, bits, tuple_with(stored->shape, 2, depth)),
                     .scales = wide_input(call, part_of(call, layer, "scales")),
                     .zero = 1 << (bits - 1),
                     .axis = 2};
    require_rank(blocks.scales, "the scales", 2, 3);
    if (call_has(call, zeros))
        blocks.zeros = unpacked_input(call, zeros, bits, blocks.scales->shape);
    if (rank_of(blocks.scales) == 2) {
        blocks.scales = build_unsqueeze(call->graph, blocks.scales, axis_bit(2));
        blocks.zeros =
            blocks.zeros ? build_unsqueeze(call->graph, blocks.zeros, axis_bit(2)) : NULL;
    }
    blocks.length = divide_exactly(call, index_max(depth, graph_size(call->graph, 1)),
                                   size_of(blocks.scales, 2), "the length of a row of weights");
    return build_dequantize_blocks(call->graph, &blocks);
}

// Each picked expert's layer, on x[tokens, k, depth].
static Tensor *apply_layer(const Call *call, const char *layer, Tensor *x, Tensor *picked) {
    Graph *graph = call->graph;
    Size experts = size_of(call_input(call, 1), 1);
    Tensor *weights = layer_weights(call, layer, size_of(x, 2));
    Size outputs = size_of(weights, 1);
    require_shape(graph, weights, "each layer's weights", TUPLE(experts, outputs, size_of(x, 2)));
    Nest nest = nest_over(call->pool, tuple_with(x->shape, 2, outputs));
    Index expert = index_clamp(element_of(picked), index_offset(experts, -1));
    Index inner = nest_add_axis(&nest, size_of(x, 2));
    Expr weight = expr_load(weights, TUPLE(expert, nest.store.at[2], inner));
    nest_reduce(&nest, COMBINE_SUM,
                expr_multiply(expr_load(x, tuple_with(nest.store, 2, inner)), weight));
    Tensor *y = graph_add(graph, &nest, x->dtype);
    Tensor *bias = wide_input(call, part_of(call, layer, "bias"));
    if (!bias)
        return y;
    require_shape(graph, bias, "each layer's bias", TUPLE(experts, outputs));
    return build_binary(graph, OP_ADD, y, build_gather(graph, bias, picked, 0, INDEXING_CLAMP));
}

// For SwiGLU, gates alternate with the values that they let through.
static Tensor *activate(const Call *call, Tensor *x) {
    static const Activation plain[] = {[RELU] = {FORMULA_RELU, 0, 0},
                                       [GELU] = {FORMULA_GELU_TANH, 0, 0},
                                       [SILU] = {FORMULA_SWISH, 1, 0},
                                       [IDENTITY] = {FORMULA_IDENTITY, 0, 0}};
    int kind = call_choice(call, "activation_type");
    if (kind != SWIGLU)
        return build_activation(call->graph, plain[kind], x);
    if (call_integer(call, "swiglu_fusion") != 1)
        fail(call->context, "swiglu is supported only with a swiglu_fusion of 1");
    Size units = divide_exactly(call, size_of(x, 2), graph_size(call->graph, 2), "fc1's width");
    Shape shape = tuple_with(x->shape, 2, units);
    Tuple at = shape_variables(shape);
    Index even = index_scale(at.at[2], 2);
    Expr gate = expr_load(x, tuple_with(at, 2, even));
    Expr value = expr_load(x, tuple_with(at, 2, index_offset(even, 1)));
    if (call_has(call, "swiglu_limit")) {
        Expr limit = call_scalar(call, "swiglu_limit", x->dtype);
        gate = formula_clip(gate, NULL, limit);
        value = formula_clip(value, expr_unary(OP_NEGATE, limit), limit);
    }
    gate = formula_apply((Activation){FORMULA_SWISH, call_real(call, "activation_alpha"), 0}, gate);
    value = expr_add(value, call_scalar(call, "activation_beta", x->dtype));
    return graph_map(call->graph, shape, expr_multiply(gate, value));
}

static Tensor *mixture(Call *call) {
    Graph *graph = call->graph;
    FOR_EACH (port, call->signature->inputs.ports)
        if (strncmp(port.name, "fc3", strlen("fc3")) == 0)
            refuse_input(call, port.name);
    refuse_attribute(call, "use_sparse_mixer");
    refuse_attribute(call, "swiglu_limit_after_activation");
    if (call_integer(call, "weights_prepacked") > 0)
        refuse_attribute(call, "weights_prepacked");
    if (call->datum && strcmp(call_string(call, "quant_type"), "int") != 0)
        fail(call->context, "attribute \"quant_type\" is supported only as \"int\"");
    Tensor *input = wide_input(call, "input"), *scores = wide_input(call, "router_probs");
    require_rank(input, "input", 2, 3);
    require_rank(scores, "router_probs", 2, 2);
    Tensor *x = build_flatten(graph, input, rank_of(input) - 1);
    require_shape(graph, scores, "router_probs", tuple_with(scores->shape, 0, size_of(x, 0)));
    Tensor *picked = pick_experts(call, scores);
    x = build_broadcast(graph, build_unsqueeze(graph, x, axis_bit(1)),
                        tuple_insert(picked->shape, 2, size_of(x, 1)));
    x = apply_layer(call, "fc2", activate(call, apply_layer(call, "fc1", x, picked)), picked);
    Expr term = expr_multiply(element_of(x), element_of(shares(call, scores, picked)));
    Tensor *y = build_reduce_term(graph, COMBINE_SUM, x->shape, term, axis_bit(1), x->dtype);
    return like_input(call, build_reshape(graph, y, input->shape));
}

#define ATTRIBUTES                                                                         \
    "k: int = 1, normalize_routing_weights: bool = 0, use_sparse_mixer: int = 0, "         \
    "activation_type: relu|gelu|silu|identity|swiglu = relu, activation_alpha: real = 1, " \
    "activation_beta: real = 0, swiglu_fusion: int = 0, swiglu_limit: real?, "             \
    "swiglu_limit_after_activation: int = 0"

static const Operator rows[] = {
    ROW(1,
        MICROSOFT "MoE(input, router_probs, fc1_weights, fc1_bias?, fc2_weights, fc2_bias?, "
                  "fc3_weights?, fc3_bias?; " ATTRIBUTES ")",
        mixture, false),
    ROW(1,
        MICROSOFT "QMoE(input, router_probs, fc1_weights, fc1_scales, fc1_bias?, fc2_weights, "
                  "fc2_scales, fc2_bias?, fc3_weights?, fc3_scales?, fc3_bias?, fc1_zero_points?, "
                  "fc2_zero_points?, fc3_zero_points?, router_weights?; quant_type: string = int, "
                  "expert_weight_bits: int = 4, fc1_expert_weight_bits: int?, "
                  "fc2_expert_weight_bits: int?, fc3_expert_weight_bits: int?, block_size: int?, "
                  "accuracy_level: int = 0, weights_prepacked: int = -1, " ATTRIBUTES ")",
        mixture, true),
};

const Family onnx_experts = FAMILY("Mixtures of experts", rows);
