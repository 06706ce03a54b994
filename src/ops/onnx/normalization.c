// ONNX's normalisations.
#include "ops/onnx/common.h"
#include "ops/shared/normalize.h"
#include "ops/shared/reduce.h"

static Tensor *running_average(const Call *call, Tensor *old, Tensor *current) {
    Expr before = element_of(old), now = element_of(current);
    double momentum = call_real(call, "momentum");
    Expr blend = expr_add(expr_multiply(before, expr_like(before, momentum)),
                          expr_multiply(now, expr_like(now, 1 - momentum)));
    return build_map(call->graph, old->shape, blend, old->dtype);
}

// Until opset 14, a node showed that it was training by having further outputs.
static Tensor *batch_norm(Call *call) {
    Graph *graph = call->graph;
    Tensor *input = call_input(call, 0), *x = input, *vectors[4];
    require_rank(x, "X", 1, MAX_RANK);
    bool is_spatial = call->opset >= 9 || call_flag(call, "spatial");
    if (!is_spatial || rank_of(x) == 1) // statistics for each feature, or a single channel
        x = build_flatten(graph, x, 1);
    for (int k = 0; k < COUNT_OF(vectors); k++) {
        vectors[k] = call_input(call, k + 1);
        if (!is_spatial)
            vectors[k] = build_reshape(graph, vectors[k], TUPLE(size_of(x, 1)));
        require_shape(graph, vectors[k], "each of scale, B, mean and var", TUPLE(size_of(x, 1)));
    }
    BatchNorm norm = {vectors[0], vectors[1], vectors[2], vectors[3]};
    double epsilon = call_real(call, "epsilon");
    if (call->opset >= 14 ? call_flag(call, "training_mode")
                          : call->output_count > 1 && !call_flag(call, "is_test")) {
        Standardized batch =
            build_standardize(graph, x, first_axes(rank_of(x)) & ~axis_bit(1), epsilon, true);
        call_set_output(call, 1, running_average(call, norm.mean, batch.mean));
        call_set_output(call, 2, running_average(call, norm.variance, batch.variance));
        call_set_output(call, 3, build_cast(graph, batch.mean, x->dtype));
        call_set_output(call, 4, build_cast(graph, batch.variance, x->dtype));
        norm.mean = batch.mean;
        norm.variance = batch.variance;
    } else {
        for (int k = 1; k < call->output_count; k++)
            if (call_wants(call, k))
                fail(call->context, "it has only one output unless it is training");
    }
    Tensor *y = build_batch_norm(graph, x, norm, 1, epsilon);
    return x == input ? y : build_reshape(graph, y, input->shape);
}

// The statistics are never computed in less than float32, whatever stash_type allows.
static Tensor *layer_norm(Call *call) {
    Graph *graph = call->graph;
    Tensor *x = call_input(call, 0), *scale = call_input(call, 1);
    require_float(x, "X");
    bool centre = call->datum;
    DType stash = onnx_dtype(call, "stash_type", DTYPE_FLOAT32);
    Axes axes = axes_between(call_axis(call, "axis", rank_of(x)), rank_of(x));
    Standardized standard =
        build_standardize(graph, stash == DTYPE_FLOAT64 ? build_cast(graph, x, stash) : x, axes,
                          call_real(call, "epsilon"), centre);
    Tensor *statistics[] = {standard.mean, standard.inverse_deviation};
    for (int k = 0; k < COUNT_OF(statistics); k++)
        if (statistics[k] && call_wants(call, k + centre))
            call_set_output(call, k + centre,
                            build_unsqueeze(graph, build_cast(graph, statistics[k], stash), axes));
    return build_scale_bias(graph, standard.result, scale, call_input(call, 2),
                            centre ? x->dtype : scale->dtype);
}

static Tensor *instance_norm(Call *call) {
    Tensor *x = call_input(call, 0);
    require_rank(x, "input", 2, MAX_RANK);
    return build_group_norm(call->graph, x, size_of(x, 1), call_input(call, 1), call_input(call, 2),
                            call_real(call, "epsilon"));
}

// Before opset 21, the scale and the bias had a value for each group.
static Tensor *for_each_channel(const Call *call, Tensor *vector, Size groups) {
    if (call->opset >= 21)
        return vector;
    require_shape(call->graph, vector, "each of scale and bias", TUPLE(groups));
    Size channels = size_of(call_input(call, 0), 1);
    Size width = divide_exactly(call, channels, groups, "the number of channels");
    return build_view(call->graph, vector, TUPLE(channels),
                      TUPLE(index_divide(index_variable(0, channels), width)));
}

static Tensor *group_norm(Call *call) {
    Tensor *input = call_input(call, 0), *x = input;
    require_rank(x, "X", 2, MAX_RANK);
    if (onnx_dtype(call, "stash_type", DTYPE_FLOAT32) == DTYPE_FLOAT64)
        x = build_cast(call->graph, x, DTYPE_FLOAT64);
    Size groups = positive_size(call, "num_groups");
    Tensor *scale = for_each_channel(call, call_input(call, 1), groups);
    Tensor *bias = for_each_channel(call, call_input(call, 2), groups);
    Tensor *y = build_group_norm(call->graph, x, groups, scale, bias, call_real(call, "epsilon"));
    return build_cast(call->graph, y, input->dtype);
}

// ONNX adds its epsilon to the deviation, not to the variance.
static Tensor *mean_variance_norm(Call *call) {
    Tensor *x = call_input(call, 0);
    Axes axes = call_axes(call, "axes", rank_of(x));
    axes = axes ? axes : first_axes(rank_of(x));
    Standardized standard = build_standardize(call->graph, x, axes, 0, true);
    Expr deviation = expr_unary(OP_SQRT, reduced_element(standard.variance, x->shape, axes));
    Expr centred = expr_subtract(element_of(x), reduced_element(standard.mean, x->shape, axes));
    return build_map(
        call->graph, x->shape,
        expr_divide(centred, expr_add(deviation, expr_like(deviation, call_real(call, "epsilon")))),
        x->dtype);
}

static Tensor *unit_norm(Call *call) {
    Tensor *x = call_input(call, 0);
    require_float(x, "input");
    int64_t p = call_integer(call, "p");
    if (p != 1 && p != 2)
        fail(call->context, "p must be 1 or 2");
    Axes axes = axis_bit(call_axis(call, "axis", rank_of(x)));
    Expr value = element_of(x), zero = expr_like(value, 0);
    Expr norm = reduced_element(build_norm(call->graph, x, axes, (double)p), x->shape, axes);
    return build_map(call->graph, x->shape,
                     expr_select(expr_equal(norm, zero), zero, expr_divide(value, norm)), x->dtype);
}

static Tensor *local_response_norm(Call *call) {
    Tensor *x = call_input(call, 0);
    require_float(x, "X");
    require_rank(x, "X", 2, MAX_RANK);
    Size size = positive_size(call, "size");
    Nest nest = nest_over(call->pool, x->shape);
    Index tap = nest_add_axis(&nest, size);
    Index channel = index_offset(index_add(nest.store.at[1], tap), -((size->low - 1) / 2));
    nest_require(&nest, index_within(channel, size_of(x, 1)));
    Expr neighbour = expr_load(x, tuple_with(nest.store, 1, channel));
    nest_reduce(&nest, COMBINE_SUM, expr_multiply(neighbour, neighbour));
    Expr sum = element_of(graph_add(call->graph, &nest, dtype_computed(x->dtype)));
    Expr base = expr_multiply(sum, expr_like(sum, call_real(call, "alpha") / (double)size->low));
    base = expr_add(base, expr_like(sum, call_real(call, "bias")));
    Expr divisor = expr_binary(OP_POWER, base, expr_like(sum, call_real(call, "beta")));
    return build_map(call->graph, x->shape, expr_divide(element_of(x), divisor), x->dtype);
}

#define EPSILON "epsilon: real = 1e-5"
#define BATCH_NORM "BatchNormalization(X, scale, B, mean, var; momentum: real = 0.9, " EPSILON
#define STATISTICS " -> Y, running_mean?, running_var?"
#define LAYER_ATTRIBUTES "axis: int = -1, stash_type: int = 1, " EPSILON
// ONNX Runtime writes this, and LayerNormalization, into the default domain at any opset.
#define SIMPLIFIED "SimplifiedLayerNormalization(X, scale; " LAYER_ATTRIBUTES ") -> Y, inv_std_var?"

static const Operator rows[] = {
    ROW(6,
        BATCH_NORM ", is_test: int = 0, spatial: int = 1)" STATISTICS ", saved_mean?, saved_var?",
        batch_norm),
    ROW(9, BATCH_NORM ")" STATISTICS ", saved_mean?, saved_var?", batch_norm),
    ROW(14, BATCH_NORM ", training_mode: bool = 0)" STATISTICS, batch_norm),
    ROW(1, "LayerNormalization(X, Scale, B?; " LAYER_ATTRIBUTES ") -> Y, Mean?, InvStdDev?",
        layer_norm, true),
    ROW(23, "RMSNormalization(X, scale; " LAYER_ATTRIBUTES ")", layer_norm, false),
    ROW(1, SIMPLIFIED, layer_norm, false),
    ROW(1, MICROSOFT SIMPLIFIED, layer_norm, false),
    ROW(1, "InstanceNormalization(input, scale, B; " EPSILON ")", instance_norm),
    ROW(18, "GroupNormalization(X, scale, bias; num_groups: int, stash_type: int = 1, " EPSILON ")",
        group_norm),
    ROW(9, "MeanVarianceNormalization(X; axes: ints = [0 2 3], epsilon: real = 1e-9)",
        mean_variance_norm),
    ROW(1, "LpNormalization(input; axis: int = -1, p: int = 2)", unit_norm),
    ROW(1, "LRN(X; size: int, alpha: real = 1e-4, beta: real = 0.75, bias: real = 1)",
        local_response_norm),
};

const Family onnx_normalization = FAMILY("Normalisation", rows);
