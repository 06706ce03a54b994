// Reductions and scans.
#include "ir/print.h"
#include "ops/shared/builders.h"
#include "ops/shared/elementwise.h"
#include "ops/shared/reduce.h"
#include "ops/shared/view.h"
#include "shape/broadcast.h"

static Tensor *extreme(Call *call) {
    require_terms(call->graph, call_input(call, 0), reduced_axes(call));
    return reduce_builder(call);
}

static Tensor *quantify(Call *call) {
    call->inputs[0] = tensor_value(build_cast(call->graph, call_input(call, 0), DTYPE_BOOL));
    return reduce_builder(call);
}

static Tensor *mean(Call *call) {
    Tensor *x = call_input(call, 0);
    Axes axes = reduced_axes(call);
    if (!dtype_is_float(x->dtype))
        require_terms(call->graph, x, axes);
    return build_mean(call->graph, x, axes, call_flag(call, "keepdims"));
}

static Tensor *variance(Call *call) {
    Tensor *x = call_input(call, 0);
    Axes axes = reduced_axes(call);
    DType dtype = dtype_fractional(x->dtype);
    Expr element = expr_cast(element_of(x), dtype_computed(dtype));
    Tensor *centre = build_mean_term(call->graph, x->shape, element, axes, element->dtype);
    Expr gap = expr_subtract(element, reduced_element(centre, x->shape, axes));
    Tensor *y = build_mean_term(call->graph, x->shape, expr_multiply(gap, gap), axes, dtype);
    return build_unsqueeze(call->graph, y, call_flag(call, "keepdims") ? axes : 0);
}

static Tensor *log_sum_exp(Call *call) {
    Tensor *x = call_input(call, 0);
    return build_log_sum_exp(call->graph, build_cast(call->graph, x, dtype_fractional(x->dtype)),
                             reduced_axes(call), call_flag(call, "keepdims"));
}

static Tensor *sum_to_shape(Call *call) {
    Tensor *x = call_input(call, 0);
    Shape shape = call_shape(call, "shape");
    if (!broadcasts_to(call->graph, shape, x->shape))
        fail(call->context, "the shape %s does not broadcast to the input's: %s",
             shape_text(call->context, shape), describe_shape(x, "x"));
    int extra = x->shape.rank - shape.rank;
    Axes units = unit_axes(shape);
    Tensor *sum =
        build_reduce(call->graph, COMBINE_SUM, x, first_axes(extra) | units << extra, false);
    return build_unsqueeze(call->graph, sum, units);
}

static Tensor *mark_maxima(Graph *graph, Tensor *x, Axes axes) {
    Tensor *largest = build_reduce(graph, COMBINE_MAX, x, axes, false);
    return graph_map(graph, x->shape,
                     expr_equal(element_of(x), reduced_element(largest, x->shape, axes)));
}

static Tensor *is_max(Call *call) {
    return mark_maxima(call->graph, call_input(call, 0), reduced_axes(call));
}

static Tensor *equal_argmax(Call *call) {
    Graph *graph = call->graph;
    Tensor *a = call_input(call, 0), *b = call_input(call, 1);
    if (!shapes_match(graph, a->shape, b->shape))
        fail_shapes("the shapes differ", a, b);
    Axes axes = call_axes(call, "axis", a->shape.rank);
    Tensor *first = mark_maxima(graph, a, axes);
    Tensor *both = build_binary(graph, OP_AND, first, mark_maxima(graph, b, axes));
    return build_reduce(graph, COMBINE_MAX, both, axes, true);
}

#define OVER_AXES "(x; axes: ints?, keepdims: bool = false)"
#define RUNNING "(x; axis: int, exclusive: bool = false, reverse: bool = false)"

static const Operator rows[] = {
    {"sum" OVER_AXES, reduce_builder, COMBINE_SUM, 0,
     "The sum over `axes`; absent or `[]` means all. They vanish, or stay with size 1 under "
     "`keepdims`. No elements give 0."},
    {"prod" OVER_AXES, reduce_builder, COMBINE_PRODUCT, 0,
     "The product, with axes as in `sum`. No elements give 1."},
    {"mean" OVER_AXES, mean, 0, 0,
     "The mean, with axes as in `sum`. Integers truncate. An empty axis gives NaN for floats and "
     "is an error for integers."},
    {"max" OVER_AXES, extreme, COMBINE_MAX, 0,
     "The maximum, with axes as in `sum`. An empty axis is an error."},
    {"min" OVER_AXES, extreme, COMBINE_MIN, 0,
     "The minimum, with axes as in `sum`. An empty axis is an error."},
    {"variance" OVER_AXES, variance, 0, 0,
     "The mean squared distance from the mean, with axes as in `sum`."},
    {"logsumexp" OVER_AXES, log_sum_exp, 0, 0, "`log(sum(exp(x)))`, without overflow."},
    {"any" OVER_AXES, quantify, COMBINE_MAX, 0,
     "Whether some element is non-zero, with axes as in `sum`."},
    {"all" OVER_AXES, quantify, COMBINE_MIN, 0,
     "Whether every element is non-zero, with axes as in `sum`."},
    {"sum_to_shape(x; shape: sizes)", sum_to_shape, 0, 0,
     "Undoes broadcasting: sums the leading axes that `shape` lacks, and those where it has 1. "
     "`shape` must broadcast to that of `x`."},
    {"argmax(x; axis: int = -1, keepdims: bool = false)", arg_extreme_builder, COMBINE_MAX, 0,
     "The int64 position of the first maximum, or of the first NaN. An empty axis is an error."},
    {"argmin(x; axis: int = -1, keepdims: bool = false)", arg_extreme_builder, COMBINE_MIN, 0,
     "The same for the minimum."},
    {"is_max(x; axes: ints)", is_max, 0, 0,
     "Bool in the shape of `x`: true wherever it equals its maximum over `axes` (`[]` means all)."},
    {"equal_argmax(a, b; axis: int = -1)", equal_argmax, 0, 0,
     "Bool, with `axis` kept at size 1: whether some position is a maximum of both `a` and `b`, "
     "which have one shape. Ties count, unlike in `equal` of two `argmax` nodes."},
    {"cumsum" RUNNING, scan_builder, COMBINE_SUM, 0,
     "The running sum along `axis`. It includes the current element unless `exclusive`, and "
     "starts from the end under `reverse`."},
    {"cumprod" RUNNING, scan_builder, COMBINE_PRODUCT, 0, "The running product, as in `cumsum`."},
};
const Family json_reductions = FAMILY("Reductions", rows);
