// Scales, fused activations and tables, for the builders of TFLite operators.
#include "ops/tflite/common.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

#include "base/integer.h"
#include "ir/fold.h"
#include "ir/print.h"
#include "ir/rescale.h"
#include "ops/shared/contract.h"
#include "ops/shared/formula.h"

static double listed_scale(const Call *call, int position) {
    Reals scales = call_reals(call, "scales");
    return position < scales.count ? scales.at[position] : 0;
}

bool is_quantized(const Call *call, int position) {
    const Tensor *x = call_input(call, position);
    return x && dtype_is_integer(x->dtype) && listed_scale(call, position) != 0;
}

static Encoding encoding_at(const Call *call, int position, DType dtype, const char *name) {
    Integers zeros = call_integers(call, "zero_points");
    double scale = listed_scale(call, position);
    int64_t zero = position < zeros.count ? zeros.at[position] : 0;
    if (!dtype_is_integer(dtype) || dtype_info(dtype)->bits > 32 || dtype == DTYPE_UINT32 ||
        scale == 0)
        fail(call->context, "\"%s\" is %s%s, but must be quantized like the other tensors", name,
             dtype_name(dtype), scale == 0 ? " with no scale" : "");
    if (!(scale >= FLT_TRUE_MIN && scale <= FLT_MAX))
        fail(call->context, "the scale of \"%s\" is %g, but must be positive and finite", name,
             scale);
    if (zero < dtype_lowest(dtype).integer || zero > dtype_highest(dtype).integer)
        fail(call->context, "the zero point of \"%s\" is %" PRId64 ", which %s cannot hold", name,
             zero, dtype_name(dtype));
    return (Encoding){dtype, (float)scale, (int)zero};
}

Encoding input_encoding(const Call *call, int position) {
    const Tensor *x = call_input(call, position);
    if (!x)
        fail(call->context, "input %d cannot be left out", position + 1);
    return encoding_at(call, position, x->dtype, x->name ? x->name : "an input");
}

Encoding output_encoding(const Call *call) {
    return encoding_at(call, call->input_count, result_dtype(call), call->node->outputs.items[0]);
}

DType result_dtype(const Call *call) {
    return call_has(call, "dtype") ? call_dtype(call, "dtype") : call_input(call, 0)->dtype;
}

void require_levels_within(const Call *call, int bits) {
    const Tensor *x = call_input(call, 0);
    if (!dtype_is_float(x->dtype) && (!is_quantized(call, 0) || dtype_info(x->dtype)->bits > bits))
        fail(call->context, "the input is %s, but must hold floats%s", type_text(x),
             bits == 16 ? ", or levels of 8 or 16 bits"
             : bits     ? ", or levels of 8 bits"
                        : "");
}

Expr centred(Expr level, Encoding encoding) {
    level = expr_cast(level, DTYPE_INT32);
    return expr_subtract(level, expr_like(level, encoding.zero));
}

// The converter gives a tensor that was 0 in every sample a scale near 0. TFLite Micro's shift is
// then undefined.
bool saturates_all(Expr value, double ratio) {
    return ratio >= (value->dtype == DTYPE_INT64 ? 0x1p15 : 0x1p31);
}

Expr rescaled(Expr value, double ratio) {
    if (saturates_all(value, ratio)) {
        Expr sign =
            expr_cast(formula_clip(value, expr_like(value, -1), expr_like(value, 1)), DTYPE_INT32);
        return expr_multiply(sign, expr_like(sign, 0x1p30));
    }
    if (!isfinite(ratio))
        fail(value->pool->context, "the scales are in a ratio of %g, which integers cannot apply",
             ratio);
    FixedScale scale = fixed_scale(ratio);
    return ratio == 1 && value->dtype == DTYPE_INT32 ? value
                                                     : expr_rescale_by(value, &scale, 1, NULL);
}

static Expr limited(Expr value, int64_t low, int64_t high, DType dtype) {
    return expr_cast(
        formula_clip(value, expr_like(value, (double)low), expr_like(value, (double)high)), dtype);
}

Expr saturated(Expr value, DType dtype) {
    return limited(value, dtype_lowest(dtype).integer, dtype_highest(dtype).integer, dtype);
}

Expr nearest_level(Expr real, Encoding encoding) {
    Expr steps = expr_unary(OP_ROUND, expr_divide(real, expr_like(real, encoding.scale)));
    return saturated(expr_add(steps, expr_like(steps, encoding.zero)), encoding.dtype);
}

static const struct {
    float low, high;
} fused_limits[] = {[FUSED_NONE] = {-INFINITY, INFINITY},
                    [FUSED_RELU] = {0, INFINITY},
                    [FUSED_RELU_N1_TO_1] = {-1, 1},
                    [FUSED_RELU6] = {0, 6}};

static Fused fused_of(const Call *call) {
    return (Fused)call_choice(call, "fused_activation_function");
}

Expr activated(const Call *call, Expr value) {
    Fused fused = fused_of(call);
    if (fused == FUSED_TANH)
        return expr_unary(OP_TANH, value);
    float low = fused_limits[fused].low, high = fused_limits[fused].high;
    return formula_clip(value, isinf(low) ? NULL : expr_like(value, low),
                        isinf(high) ? NULL : expr_like(value, high));
}

static int64_t level_of_limit(const Call *call, float limit, Encoding encoding) {
    return nearest_level(expr_number(call->pool, DTYPE_FLOAT32, limit), encoding)->value.integer;
}

Expr activated_level(const Call *call, Expr level) {
    Encoding y = output_encoding(call);
    Fused fused = fused_of(call);
    if (fused == FUSED_TANH)
        fail(call->context, "an integer operator cannot have tanh as its fused activation");
    if (fused == FUSED_NONE)
        return saturated(level, y.dtype);
    return limited(level, level_of_limit(call, fused_limits[fused].low, y),
                   level_of_limit(call, fused_limits[fused].high, y), y.dtype);
}

Expr output_level(const Call *call, Expr value) {
    return activated_level(call, expr_add(value, expr_like(value, output_encoding(call).zero)));
}

Tensor *build_factor(Graph *graph, Tensor *levels, int zero, DType dtype) {
    return build_map(graph, levels->shape, centred(element_of(levels), (Encoding){.zero = zero}),
                     dtype);
}

Tensor *build_level_products(Graph *graph, Tensor *x, int x_zero, Tensor *w, int w_zero,
                             Tensor *bias, DType dtype) {
    require_rank(w, "the weights", 2, 2);
    Tensor *sums = build_matmul(graph, build_factor(graph, x, x_zero, dtype),
                                build_factor(graph, w, w_zero, dtype), false, true);
    if (bias)
        require_integer(bias, "the bias");
    return build_axiswise(graph, OP_ADD, sums, bias, rank_of(sums) - 1);
}

Tensor *build_table(Graph *graph, Size count, Expr body) {
    Tensor *table = graph_map(graph, TUPLE(count), body);
    const void *data = fold_data(table);
    return data ? tensor_constant(graph->pool, table->dtype, table->shape, data) : table;
}

Expr table_item(Tensor *table, Expr position) {
    return item_of(table, index_clamp(position, index_offset(size_of(table, 0), -1)));
}
