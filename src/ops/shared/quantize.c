// Unpacking and dequantizing blocks, and quantizing at run time.
#include "ops/shared/quantize.h"

#include "ir/levels.h"
#include "ir/print.h"
#include "ops/shared/elementwise.h"
#include "ops/shared/indexing.h"
#include "ops/shared/reduce.h"
#include "ops/shared/view.h"
#include "shape/broadcast.h"

Tensor *build_unpack(Graph *graph, Tensor *bytes, int bits, Size count) {
    ENSURE(graph->context, bytes->dtype == DTYPE_UINT8 && (bits == 2 || bits == 4 || bits == 8));
    int last = bytes->shape.rank - 1;
    Shape shape = tuple_with(bytes->shape, last, count);
    Tuple at = shape_variables(shape);
    Size each = graph_size(graph, 8 / bits);
    Expr byte = expr_load(bytes, tuple_with(at, last, index_divide(at.at[last], each)));
    if (bits == 8)
        return graph_map(graph, shape, byte);
    Expr shift = expr_cast(index_scale(index_modulo(at.at[last], each), bits), DTYPE_UINT8);
    return build_map(graph, shape, expr_binary(OP_SHIFT_RIGHT, byte, shift), // the cast wraps
                     bits == 4 ? DTYPE_UINT4 : DTYPE_UINT2);
}

Tensor *build_dequantize(Graph *graph, Tensor *levels, Expr zero, Expr scale) {
    Expr centred = expr_subtract(expr_cast(element_of(levels), DTYPE_FLOAT32), zero);
    return graph_map(graph, levels->shape, expr_multiply(centred, scale));
}

static Expr block_parameter(Graph *graph, Tensor *parameter, const char *role, const Blocks *blocks,
                            Index block) {
    Shape shape = blocks->levels->shape;
    Size count = index_divide_up(shape.at[blocks->axis], blocks->length);
    Shape wanted = tuple_with(shape, blocks->axis, count);
    if (parameter->shape.rank != shape.rank || !broadcasts_to(graph, parameter->shape, wanted) ||
        !size_match(graph, parameter->shape.at[blocks->axis], count))
        fail(graph->context, "%s, but must be %s", describe_shape(parameter, role),
             shape_text(graph->context, wanted));
    Tuple at = tuple_with(shape_variables(shape), blocks->axis, block);
    return expr_cast(broadcast_load(parameter, at), DTYPE_FLOAT32);
}

static Index owning_block(Graph *graph, const Blocks *blocks) {
    Size size = blocks->levels->shape.at[blocks->axis];
    Index position = index_variable(blocks->axis, size);
    if (!blocks->owners)
        return index_divide(position, blocks->length);
    Index owner = resolve_index(graph, blocks->owners->shape, element_of(blocks->owners),
                                index_divide_up(size, blocks->length), INDEXING_STRICT);
    return expr_substitute(owner, &TUPLE(position));
}

Tensor *build_dequantize_blocks(Graph *graph, const Blocks *blocks) {
    Index block = owning_block(graph, blocks);
    Expr scale = block_parameter(graph, blocks->scales, "the scales", blocks, block);
    Expr zero = blocks->zeros
                    ? block_parameter(graph, blocks->zeros, "the zero points", blocks, block)
                    : expr_like(scale, blocks->zero);
    return build_dequantize(graph, blocks->levels, zero, scale);
}

Expr spread_parameter(Graph *graph, Tensor *parameter, const Tensor *target, int trailing) {
    if (shape_max_count(parameter->shape) == 1)
        return only_element(parameter, "a scale or a zero point");
    for (int k = 0, count = parameter->shape.rank == 1 ? trailing : 0; k < count; k++)
        parameter = build_unsqueeze(graph, parameter, axis_bit(1));
    if (!broadcasts_to(graph, parameter->shape, target->shape))
        fail_shapes("a scale or a zero point does not fit", parameter, target);
    return broadcast_load(parameter, shape_variables(target->shape));
}

Tensor *build_centred(Graph *graph, Tensor *levels, Tensor *zero, int trailing) {
    DType dtype = dtype_is_float(levels->dtype) ? DTYPE_FLOAT32 : DTYPE_INT32;
    Expr level = expr_cast(element_of(levels), dtype);
    if (zero) {
        require_same_dtype(levels, zero);
        level = expr_subtract(level, spread_parameter(graph, zero, levels, trailing));
    }
    return graph_map(graph, levels->shape, level);
}

Quantized build_quantize_dynamically(Graph *graph, Tensor *x) {
    Axes all = first_axes(x->shape.rank);
    Expr zero = expr_number(graph->pool, DTYPE_FLOAT32, 0);
    Expr low = expr_min(element_of(build_reduce(graph, COMBINE_MIN, x, all, false)), zero);
    Expr high = expr_max(element_of(build_reduce(graph, COMBINE_MAX, x, all, false)), zero);
    Expr step = expr_divide(expr_subtract(high, low), expr_like(zero, UINT8_MAX));
    Quantized parts;
    parts.scale =
        graph_map(graph, (Shape){0}, expr_select(expr_equal(low, high), expr_like(zero, 1), step));
    Expr origin = expr_divide(expr_unary(OP_NEGATE, low), element_of(parts.scale));
    parts.zero = graph_map(graph, (Shape){0}, expr_quantize(origin, zero, DTYPE_UINT8));
    Expr quotient = expr_divide(element_of(x), element_of(parts.scale));
    parts.levels =
        graph_map(graph, x->shape, expr_quantize(quotient, element_of(parts.zero), DTYPE_UINT8));
    return parts;
}
