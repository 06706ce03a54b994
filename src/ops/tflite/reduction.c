// TFLite's reductions, and its choices of the largest elements.
#include "ir/procedure.h"
#include "ir/rescale.h"
#include "ops/shared/reduce.h"
#include "ops/tflite/fixed_point.h"

// An axis may be listed twice.
static Axes axes_of(const Call *call) {
    Integers listed = call_integers(call, "axes");
    int rank = rank_of(call_input(call, 0));
    Axes axes = 0;
    for (int k = 0; k < listed.count && rank; k++)
        axes |= axis_bit(axis_resolve(call->context, listed.at[k], rank));
    return axes;
}

// The extremes take levels as they are.
static Tensor *reduce(Call *call) {
    if (call->datum == COMBINE_PRODUCT && is_quantized(call, 0))
        fail(call->context, "it is not supported for quantized tensors");
    return build_reduce(call->graph, call->datum, call_input(call, 0), axes_of(call),
                        call_flag(call, "keep_dims"));
}

// The count goes into the multiplier, which first moves left by as much as that will take off.
static Expr mean_of_levels(Expr sum, Size size, double ratio) {
    FixedScale scale = fixed_scale(ratio);
    Expr count = expr_cast(index_max(size, index_constant(size->pool, 1)), DTYPE_INT32);
    Expr left = expr_min(expr_subtract(expr_like(count, 30), fixed_headroom(count)),
                         expr_like(count, 31 + scale.shift));
    Expr wide = expr_binary(OP_SHIFT_LEFT, index_constant(size->pool, scale.multiplier), left);
    return expr_rescale(sum, expr_divide(wide, count),
                        expr_subtract(expr_like(count, scale.shift), left));
}

static Tensor *sum_or_mean(Call *call) {
    Tensor *x = call_input(call, 0);
    Axes axes = axes_of(call);
    bool keeps = call_flag(call, "keep_dims"), is_mean = call->datum;
    if (!is_quantized(call, 0) || dtype_info(x->dtype)->bits > 16)
        return is_mean ? build_mean(call->graph, x, axes, keeps)
                       : build_reduce(call->graph, COMBINE_SUM, x, axes, keeps);
    Encoding encoding = input_encoding(call, 0);
    Tensor *sums = build_reduce_term(call->graph, COMBINE_SUM, x->shape,
                                     centred(element_of(x), encoding), axes, DTYPE_INT32);
    double ratio = encoding.scale / output_encoding(call).scale;
    Size count = shape_count(call->pool, tuple_select(x->shape, axes));
    Expr y = is_mean ? mean_of_levels(element_of(sums), count, ratio)
                     : rescaled(element_of(sums), ratio);
    return build_unsqueeze(call->graph, graph_map(call->graph, sums->shape, output_level(call, y)),
                           keeps ? axes : 0);
}

static Tensor *arg_extreme(Call *call) {
    Tensor *x = call_input(call, 0);
    Tensor *positions = build_arg_extreme(call->graph, call->datum, x,
                                          call_axis(call, "axis", rank_of(x)), false, false);
    return build_cast(call->graph, positions, result_dtype(call));
}

static Tensor *top_k(Call *call) {
    Tensor *values = call_operator(call, (ModelNode){.op = "onnx.TopK"}, call_inputs(call, 0));
    call_set_output(call, 1, build_cast(call->graph, call->outputs[1].tensor, DTYPE_INT32));
    return values;
}

#define REDUCTION(name, ...) BUILTIN(name "(x, axes; keep_dims: bool = 0, " TYPES ")", __VA_ARGS__)

static const Operator rows[] = {
    REDUCTION("MEAN", sum_or_mean, true),
    REDUCTION("SUM", sum_or_mean, false),
    REDUCTION("REDUCE_MAX", reduce, COMBINE_MAX),
    REDUCTION("REDUCE_MIN", reduce, COMBINE_MIN),
    REDUCTION("REDUCE_ANY", reduce, COMBINE_MAX),
    REDUCTION("REDUCE_ALL", reduce, COMBINE_MIN),
    REDUCTION("REDUCE_PROD", reduce, COMBINE_PRODUCT),
    BUILTIN("ARG_MAX(x, axis; " TYPES ")", arg_extreme, COMBINE_MAX),
    BUILTIN("ARG_MIN(x, axis; " TYPES ")", arg_extreme, COMBINE_MIN),
    BUILTIN("TOPK_V2(x, k; " TYPES ") -> values, indices", top_k),
};

const Family tflite_reductions = FAMILY("Reductions", rows);
