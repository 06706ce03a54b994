// Layer norms that ONNX Runtime joins with the sum before them: a residual, or BERT's embeddings.
#include "base/text.h"
#include "ops/microsoft/common.h"
#include "ops/shared/indexing.h"
#include "ops/shared/normalize.h"
#include "ops/shared/reduce.h"

static Standardized layer_norm(const Call *call, Tensor *x, Tensor *gamma, Tensor *beta,
                               bool centre) {
    int last = rank_of(x) - 1;
    Standardized parts =
        build_standardize(call->graph, x, axis_bit(last), call_real(call, "epsilon"), centre);
    parts.result = build_axiswise(call->graph, OP_MULTIPLY, parts.result, gamma, last);
    parts.result = build_axiswise(call->graph, OP_ADD, parts.result, beta, last);
    return parts;
}

static Tensor *skip_norm(Call *call) {
    Graph *graph = call->graph;
    Tensor *x = wide_input(call, "input"), *skip = wide_input(call, "skip");
    require_rank(x, "input", 2, 3);
    Tensor *sum = add_bias(call, build_scale_bias(graph, x, NULL, skip, x->dtype), "bias");
    Tensor *gamma = wide_input(call, "gamma");
    Standardized parts = layer_norm(call, sum, gamma, wide_input(call, "beta"), call->datum);
    Tensor *statistics[] = {parts.mean ? parts.mean
                                       : build_filled(graph, parts.variance->shape, x->dtype, 0),
                            parts.inverse_deviation};
    for (int k = 0; k < COUNT_OF(statistics); k++)
        if (call_wants(call, k + 1))
            call_set_output(call, k + 1,
                            build_unsqueeze(graph, build_cast(graph, statistics[k], DTYPE_FLOAT32),
                                            axis_bit(rank_of(x) - 1)));
    call_set_output(call, 3, like_input(call, sum));
    return like_input(call, parts.result);
}

// A table or a vector as floats. A quantized one has inputs named after it for its scale and zero.
static Tensor *parameter(const Call *call, const char *name) {
    Tensor *levels = call_tensor(call, name);
    if (!call->datum || !levels)
        return wide_input(call, name);
    require_levels(call, levels, name);
    const char *scale = format_string(call->context, "%s_scale", name);
    const char *zero = format_string(call->context, "%s_zero_point", name);
    if (!call_has(call, scale) || !call_has(call, zero))
        fail(call->context, "%s needs both %s and %s", name, scale, zero);
    Expr offset = call_scalar(call, zero, DTYPE_FLOAT32);
    return build_dequantize(call->graph, levels, offset, call_scalar(call, scale, DTYPE_FLOAT32));
}

static Tensor *look_up(const Call *call, const char *name, Tensor *ids) {
    Tensor *table = parameter(call, name);
    require_rank(table, name, 2, 2);
    require_rank(ids, "each list of ids", 2, 2);
    return build_gather(call->graph, table, ids, 0, INDEXING_STRICT);
}

static Tensor *add_embedding(const Call *call, Tensor *sum, const char *name, Tensor *ids) {
    Tensor *rows = look_up(call, name, ids);
    if (!size_match(call->graph, size_of(rows, -1), size_of(sum, -1)))
        fail_shapes("the embeddings differ in width", call_tensor(call, "word_embedding"),
                    call_tensor(call, name));
    return build_scale_bias(call->graph, sum, NULL, rows, sum->dtype);
}

// How many of each row's tokens the mask keeps; 0 without a mask.
static Tensor *count_tokens(const Call *call, Shape shape) {
    Tensor *mask = call_tensor(call, "mask");
    if (!mask)
        return build_filled(call->graph, TUPLE(shape.at[0]), DTYPE_INT32, 0);
    require_shape(call->graph, mask, "mask", shape);
    Expr is_kept = expr_equal(element_of(mask), expr_like(element_of(mask), 1));
    return build_reduce_term(call->graph, COMBINE_SUM, mask->shape, expr_cast(is_kept, DTYPE_INT32),
                             axis_bit(1), DTYPE_INT32);
}

static Tensor *embed_norm(Call *call) {
    Graph *graph = call->graph;
    Tensor *ids = call_input(call, 0), *sum = look_up(call, "word_embedding", ids);
    Tensor *positions = call_tensor(call, "position_ids");
    Shape row = TUPLE(graph_size(graph, 1), size_of(ids, 1));
    sum = add_embedding(call, sum, "position_embedding",
                        positions ? positions : graph_map(graph, row, shape_variables(row).at[1]));
    if (call_has(call, "segment_ids") != call_has(call, "segment_embedding"))
        fail(call->context, "segment_ids and segment_embedding need each other");
    if (call_has(call, "segment_ids"))
        sum = add_embedding(call, sum, "segment_embedding", call_tensor(call, "segment_ids"));
    DType dtype = call_tensor(call, call->datum ? "gamma_scale" : "gamma")->dtype;
    call_set_output(call, 1, count_tokens(call, ids->shape));
    call_set_output(call, 2, build_cast(graph, sum, dtype));
    Tensor *gamma = parameter(call, "gamma");
    return build_cast(graph, layer_norm(call, sum, gamma, parameter(call, "beta"), true).result,
                      dtype);
}

#define EPSILON "epsilon: real = 1e-12"
#define SKIP_REST "bias?; " EPSILON ") -> output, mean?, inv_std_var?, input_skip_bias_sum?"
#define TABLES(suffix)                                                                       \
    "word_embedding" suffix ", position_embedding" suffix ", segment_embedding" suffix "?, " \
    "gamma" suffix ", beta" suffix
#define EMBEDDINGS "input_ids, segment_ids?, " TABLES("") ", mask?, "

static const Operator rows[] = {
    ROW(1, MICROSOFT "SkipLayerNormalization(input, skip, gamma, beta?, " SKIP_REST, skip_norm,
        true),
    ROW(1, MICROSOFT "SkipSimplifiedLayerNormalization(input, skip, gamma, " SKIP_REST, skip_norm,
        false),
    ROW(1,
        MICROSOFT "EmbedLayerNormalization(" EMBEDDINGS
                  "position_ids?; mask_index_type: int?, " EPSILON
                  ") -> output, mask_index?, embedding_sum?",
        embed_norm, false),
    ROW(1,
        MICROSOFT "QEmbedLayerNormalization(" EMBEDDINGS TABLES("_scale") ", " TABLES(
            "_zero_point") "; " EPSILON ") -> output, mask_index",
        embed_norm, true),
};

const Family onnx_fused_norms = FAMILY("Layer norms of ONNX Runtime", rows);
