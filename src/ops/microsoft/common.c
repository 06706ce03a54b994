// Helpers for the builders of ONNX Runtime's operators.
#include "ops/microsoft/common.h"

#include <inttypes.h>
#include <limits.h>

#include "ir/fold.h"
#include "ir/levels.h"
#include "ir/print.h"
#include "ops/scope.h"
#include "ops/shared/contract.h"

Tensor *wide_input(const Call *call, const char *name) {
    Tensor *x = call_tensor(call, name);
    if (!x)
        return NULL;
    require_float(x, name);
    return build_cast(call->graph, x, dtype_computed(x->dtype));
}

Tensor *like_input(const Call *call, Tensor *y) {
    return build_cast(call->graph, y, call_input(call, 0)->dtype);
}

Tensor *add_bias(const Call *call, Tensor *x, const char *name) {
    Tensor *bias = wide_input(call, name);
    if (!bias)
        return x;
    require_rank(x, "what the bias is added to", 1, MAX_RANK);
    require_shape(call->graph, bias, name, TUPLE(size_of(x, -1)));
    return build_axiswise(call->graph, OP_ADD, x, bias, rank_of(x) - 1);
}

Tensor *input_as(const Call *call, const char *name, Shape shape) {
    Tensor *x = call_tensor(call, name);
    if (!size_match(call->graph, shape_count(call->pool, x->shape), shape_count(call->pool, shape)))
        fail(call->context, "%s, but %s must have as many elements as %s", describe_shape(x, name),
             name, shape_text(call->context, shape));
    return build_reshape(call->graph, x, shape);
}

Tensor *unpacked_input(const Call *call, const char *name, int bits, Shape shape) {
    DType dtype = call_tensor(call, name)->dtype;
    if (dtype != DTYPE_UINT8)
        fail(call->context, "%s must be packed in uint8, but is %s", name, dtype_name(dtype));
    Size count = shape.at[shape.rank - 1];
    Size bytes = index_divide_up(count, graph_size(call->graph, 8 / bits));
    return build_unpack(call->graph, input_as(call, name, tuple_with(shape, shape.rank - 1, bytes)),
                        bits, count);
}

Size length_input(const Call *call, const char *name, Size most) {
    if (fold_elements(call_tensor(call, name)))
        return single_size(call, name);
    return call_position(call, call_scalar(call, name, DTYPE_INT64), 0, most->high);
}

int packed_bits(const Call *call, const char *name) {
    int64_t bits = call_integer(call, name);
    if (bits != 2 && bits != 4 && bits != 8)
        fail(call->context, "%s is %" PRId64 "; it must be 2, 4 or 8", name, bits);
    return (int)bits;
}

Expr attention_scale(const Call *call) {
    return call_real(call, "scale") == 0 ? NULL : call_scalar(call, "scale", DTYPE_FLOAT32);
}

Call copy_call(const Call *call) {
    Call copy = *call;
    copy.inputs = duplicate(call->context, call->inputs, (size_t)call->input_count, sizeof(Value));
    return copy;
}

Tensor *build_standard(Call call, const char *op) {
    const Operator *row = catalog_find(&call.scope->build->catalog, op, INT_MAX);
    call.datum = row->datum;
    call.opset = row->since;
    return row->build(&call);
}

void require_levels(const Call *call, const Tensor *levels, const char *role) {
    if (!levels || !dtype_is_byte(levels->dtype))
        fail(call->context, "%s must be int8 or uint8, but is %s", role,
             levels ? dtype_name(levels->dtype) : "missing");
}

void refuse_input(const Call *call, const char *name) {
    if (call_has(call, name))
        fail(call->context, "input %s is not supported", name);
}

void refuse_attribute(const Call *call, const char *name) {
    if (call_flag(call, name))
        fail(call->context, "attribute \"%s\" is supported only at 0", name);
}

static Tensor *centred(const Call *call, Quantized x) {
    require_levels(call, x.levels, "a quantized input");
    require_float(x.scale, "a scale");
    return build_centred(call->graph, x.levels, x.zero, 0);
}

Tensor *build_scaled_product(const Call *call, Quantized a, Quantized b) {
    if (a.zero)
        only_element(a.zero, "the first factor's zero point");
    Tensor *left = centred(call, a);
    Tensor *sums = build_matmul(call->graph, left, centred(call, b), false, false);
    Expr scale = spread_parameter(call->graph, a.scale, sums, 0);
    scale = expr_multiply(scale, spread_parameter(call->graph, b.scale, sums, 0));
    return graph_map(call->graph, sums->shape, expr_multiply(element_of(sums), scale));
}
