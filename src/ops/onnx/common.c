// Helpers for the builders of ONNX operators.
#include "ops/onnx/common.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

#include "ir/print.h"
#include "ir/procedure.h"
#include "model/onnx_type.h"
#include "ops/shared/formula.h"

DType onnx_dtype(const Call *call, const char *name, DType otherwise) {
    int64_t code = call_integer(call, name);
    return code || !otherwise ? onnx_type_require(call->context, code, name) : otherwise;
}

Tensor *input_unless_empty(const Call *call, int position) {
    Tensor *input = call_input(call, position);
    return input && shape_max_count(input->shape) ? input : NULL;
}

Size positive_size(const Call *call, const char *name) {
    int64_t value = call_integer(call, name);
    if (value < 1 || value > INT32_MAX)
        fail(call->context, "%s is %" PRId64 "; it must be from 1 to %d", name, value, INT32_MAX);
    return index_constant(call->pool, value);
}

ExprList size_list(const Call *call, const char *name) {
    ExprList values = call_list(call, name), sizes = {0};
    FOR_EACH (value, values) {
        Size size = call_amount(call, value, 0, INT64_MAX);
        if (size->low > MAX_TENSOR_ELEMENTS || !sizes_satisfy(call->graph, index_nonnegative(size)))
            fail(call->context, "%s holds %s, which is not a possible size", name,
                 expr_text(value));
        PUSH(call->context, sizes, index_max(size, index_constant(call->pool, 0)));
    }
    return sizes;
}

ExprList part_sizes(const Call *call, const char *name, Size total) {
    ExprList values = call_list(call, name), sizes = {0};
    FOR_EACH (value, values)
        PUSH(call->context, sizes,
             index_max(call_position(call, value, 0, total->high), index_constant(call->pool, 0)));
    return sizes;
}

Size single_size(const Call *call, const char *name) {
    ExprList sizes = size_list(call, name);
    require_count(call, name, sizes.count, 1);
    return sizes.items[0];
}

Integers listed_axes(const Call *call, const char *name, int rank) {
    Integers listed = call_integers(call, name);
    int order[MAX_AXES], count = listed.count ? listed.count : rank;
    axes_resolve(call->context, listed, rank, order);
    int64_t *axes = NEW(call->context, int64_t, count);
    for (int k = 0; k < count; k++)
        axes[k] = listed.count ? order[k] : k;
    return (Integers){count, axes};
}

void require_count(const Call *call, const char *name, int64_t count, int64_t wanted) {
    if (count != wanted)
        fail_misfit(call->context, "%s has %" PRId64 " values, but needs %" PRId64, name, count,
                    wanted);
}

Size divide_exactly(const Call *call, Size size, Size parts, const char *what) {
    Index zero = index_constant(call->pool, 0);
    if (parts->low < 1 || !sizes_satisfy(call->graph, index_equal(index_modulo(size, parts), zero)))
        fail_misfit(call->context, "%s is %s, which is not a multiple of %s", what, expr_text(size),
                    expr_text(parts));
    return index_divide(size, parts);
}

int64_t fixed_size(const Call *call, Size size, const char *what) {
    if (!expr_is_constant(size))
        fail(call->context, "%s is %s, but it cannot be left to run time; fix it with --dim", what,
             expr_text(size));
    return size->value.integer;
}

Expr item_of(Tensor *vector, Index position) { return expr_load(vector, TUPLE(position)); }

Expr real_of(Index index) { return expr_cast(index, DTYPE_FLOAT32); }

double last_finite(DType dtype) {
    const DTypeInfo *type = dtype_info(dtype);
    if (!type->decode)
        return dtype == DTYPE_FLOAT64 ? DBL_MAX : FLT_MAX;
    uint32_t code = (1u << (type->bits - (dtype != DTYPE_FLOAT8_E8M0))) - 1;
    while (!isfinite(type->decode(code)))
        code--;
    return type->decode(code);
}

Expr saturating_cast(Expr value, DType dtype) {
    if (!dtype_is_float(dtype) || dtype_info(dtype)->bits != 8)
        return expr_cast(value, dtype);
    value = expr_cast(value, dtype_computed(dtype_fractional(value->dtype)));
    double most = last_finite(dtype);
    return expr_cast(formula_clip(value, expr_like(value, -most), expr_like(value, most)), dtype);
}

Tensor *build_reinterpret(Graph *graph, Tensor *x, DType dtype, Shape shape) {
    Size bytes = index_scale(shape_count(graph->pool, shape), dtype_bytes(dtype));
    return graph_call(graph, &procedure_copy_bytes, TUPLE(bytes), TENSORS(x),
                      TENSORS(tensor_new(graph->pool, dtype, shape)));
}

TensorList split_into(const Call *call, Tensor *x, int axis, ExprList sizes) {
    Index total = index_constant(call->pool, 0), start = total;
    FOR_EACH (size, sizes)
        total = index_add(total, size);
    if (!size_match(call->graph, total, size_of(x, axis)))
        fail_misfit(call->context, "the parts add up to %s along axis %d, but %s", expr_text(total),
                    axis, describe_shape(x, "the input"));
    TensorList parts = {0};
    FOR_EACH (size, sizes) {
        PUSH(call->context, parts, build_narrow(call->graph, x, axis, start, size));
        start = index_add(start, size);
    }
    return parts;
}
