// ONNX's operators that make a tensor from attributes, sizes or positions.
#include "ir/interval.h"
#include "ir/measure.h"
#include "ops/onnx/common.h"

static Tensor *constant(Call *call) {
    if (call->node->attributes.count != 1)
        fail(call->context, "it needs exactly one attribute, such as \"value\"");
    if (call_has(call, "value_string") || call_has(call, "value_strings"))
        fail(call->context, "string tensors are not supported");
    Tensor *value = call_tensor(call, call->node->attributes.items[0].name);
    if (call_has(call, "value_float") || call_has(call, "value_floats"))
        return build_cast(call->graph, value, DTYPE_FLOAT32);
    return value;
}

static Tensor *constant_of_shape(Call *call) {
    Expr value = call_has(call, "value") ? only_element(call_tensor(call, "value"), "value")
                                         : expr_number(call->pool, DTYPE_FLOAT32, 0);
    return graph_map(call->graph, call_shape(call, "input"), value);
}

static Tensor *shape(Call *call) {
    Shape sizes = call_input(call, 0)->shape;
    Size rank = graph_size(call->graph, sizes.rank);
    Index end = call_has(call, "end") ? graph_size(call->graph, call_integer(call, "end")) : rank;
    Slice axes = slice_resolve(rank, graph_size(call->graph, call_integer(call, "start")), end, 1);
    int first = (int)axes.start->low;
    return build_vector(call->graph, tuple_slice(sizes, first, first + (int)axes.count->low),
                        DTYPE_INT64);
}

static Tensor *size(Call *call) {
    return graph_map(call->graph, (Shape){0}, shape_count(call->pool, call_input(call, 0)->shape));
}

static Expr range_operand(const Call *call, int position) {
    Tensor *input = call_input(call, position);
    only_element(input, "each input");
    return graph_in_sizes(call->graph, call_values(call, input)[0]);
}

// Integers are counted exactly, however large they are.
static Expr range_count(Expr start, Expr limit, Expr delta) {
    DType dtype = dtype_is_float(start->dtype) ? DTYPE_FLOAT64 : DTYPE_INT64;
    Expr span = expr_subtract(expr_cast(limit, dtype), expr_cast(start, dtype));
    Expr step = expr_cast(delta, dtype), zero = expr_like(step, 0);
    if (dtype == DTYPE_FLOAT64)
        return expr_cast(expr_unary(OP_CEIL, expr_divide(span, step)), DTYPE_INT64);
    span = expr_select(expr_less(step, zero), expr_unary(OP_NEGATE, span), span);
    step = expr_unary(OP_ABS, step);
    if (expr_equals(step, 1))
        return span;
    Expr rounded_up = expr_add(expr_max(span, zero), expr_subtract(step, expr_like(step, 1)));
    return expr_divide(rounded_up, step);
}

static Tensor *range(Call *call) {
    Expr start = range_operand(call, 0), delta = range_operand(call, 2);
    if (!sizes_satisfy(call->graph, expr_cast(delta, DTYPE_BOOL)))
        fail(call->context, "delta must not be 0");
    Expr steps = range_count(start, range_operand(call, 1), delta);
    if (expr_is_constant(steps) && steps->low > MAX_TENSOR_ELEMENTS)
        fail(call->context, "the range would have %g elements", (double)steps->low);
    if (expr_interval(steps).low < 0)
        steps = expr_max(steps, expr_like(steps, 0));
    Size count = call_size(call, steps);
    DType dtype = start->dtype;
    if (dtype_computed(dtype) != dtype)
        delta = expr_cast(delta, onnx_dtype(call, "stash_type", DTYPE_FLOAT32));
    Expr value = expr_add(start, expr_multiply(index_variable(0, count), delta));
    return build_map(call->graph, TUPLE(count), value, dtype);
}

// How far each element of a stack of matrices lies above the diagonal.
static Index diagonal_of(Shape matrices) {
    Tuple at = shape_variables(matrices);
    return index_subtract(at.at[at.rank - 1], at.at[at.rank - 2]);
}

static Tensor *eye_like(Call *call) {
    Tensor *x = call_input(call, 0);
    require_rank(x, "input", 2, 2);
    Expr is_one = expr_equal(diagonal_of(x->shape), call_scalar(call, "k", DTYPE_INT64));
    return build_map(call->graph, x->shape, is_one, onnx_dtype(call, "dtype", x->dtype));
}

static Tensor *triangle(Call *call) {
    Tensor *x = call_input(call, 0);
    require_rank(x, "input", 2, MAX_RANK);
    Expr k = call_has(call, "k") ? call_scalar(call, "k", DTYPE_INT64) : graph_size(call->graph, 0);
    Index diagonal = diagonal_of(x->shape);
    Expr kept =
        call_flag(call, "upper") ? expr_less_equal(k, diagonal) : expr_less_equal(diagonal, k);
    return graph_map(call->graph, x->shape,
                     expr_select(kept, element_of(x), expr_number(call->pool, x->dtype, 0)));
}

static Tensor *one_hot(Call *call) {
    Tensor *indices = call_input(call, 0), *values = call_input(call, 2);
    require_shape(call->graph, values, "values", TUPLE(graph_size(call->graph, 2)));
    require_rank_limit(call->context, rank_of(indices) + 1);
    int axis = call_axis(call, "axis", rank_of(indices) + 1);
    Size depth = single_size(call, "depth");
    Shape result = tuple_insert(indices->shape, axis, depth);
    Tuple at = shape_variables(result);
    Expr index = expr_cast(expr_load(indices, tuple_remove(at, axis)), DTYPE_INT64);
    Expr is_on = expr_equal(index, at.at[axis]);
    if (call->opset >= 11)
        is_on = expr_or(is_on, expr_equal(index, index_subtract(at.at[axis], depth)));
    return graph_map(call->graph, result,
                     expr_select(is_on, item_of(values, graph_size(call->graph, 1)),
                                 item_of(values, graph_size(call->graph, 0))));
}

static const Operator rows[] = {
    ROW(1,
        "Constant(; value: tensor?, sparse_value: tensor?, value_int: int?, value_ints: ints?, "
        "value_float: real?, value_floats: reals?, value_string: string?, value_strings: strings?)",
        constant),
    ROW(9, "ConstantOfShape(input; value: tensor?)", constant_of_shape),
    ROW(1, "Shape(data; start: int = 0, end: int?)", shape),
    ROW(1, "Size(data)", size),
    ROW(11, "Range(start, limit, delta; stash_type: int = 1)", range),
    ROW(9, "EyeLike(input; dtype: int?, k: int = 0)", eye_like),
    ROW(14, "Trilu(input, k?; upper: int = 1)", triangle),
    ROW(9, "OneHot(indices, depth, values; axis: int = -1)", one_hot),
};

const Family onnx_constants = FAMILY("Constants and sizes", rows);
