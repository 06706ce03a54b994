// The operators that JSON graphs and ONNX have alike. An attribute that a row lacks reads as zero.
#include "ops/shared/builders.h"

#include "ops/shared/contract.h"
#include "ops/shared/elementwise.h"
#include "ops/shared/formula.h"
#include "ops/shared/normalize.h"
#include "ops/shared/reduce.h"

// A second input is what the activation gates.
Tensor *formula_builder(Call *call) {
    Tensor *x = call_input(call, 0), *gated = call_input(call, 1);
    Activation activation = {call->datum, call_real(call, "alpha"),
                             call_real(call, call->datum == FORMULA_SELU ? "gamma" : "beta")};
    Expr result = formula_apply(activation, element_of(x));
    if (gated) {
        require_same_dtype(x, gated);
        require_shape(call->graph, gated, "B", x->shape);
        result = expr_multiply(result, expr_load(gated, shape_variables(x->shape)));
    }
    return build_map(call->graph, x->shape, result, formula_dtype(activation.formula, x->dtype));
}

Tensor *gelu_builder(Call *call) {
    call->datum = call_choice(call, "approximate") ? FORMULA_GELU_TANH : FORMULA_GELU;
    return formula_builder(call);
}

// Before opset 13, ONNX saw the input as a matrix whose columns were the axes from `axis` on.
Tensor *softmax_builder(Call *call) {
    Tensor *x = call_input(call, 0);
    int rank = x->shape.rank, axis = call_axis(call, "axis", rank);
    Axes axes = call->opset && call->opset < 13 ? axes_between(axis, rank) : axis_bit(axis);
    return (call->datum ? build_log_softmax : build_softmax)(call->graph, x, axes);
}

Axes reduced_axes(const Call *call) {
    int rank = call_input(call, 0)->shape.rank;
    Axes axes = call_axes(call, "axes", rank);
    return axes || call_flag(call, "noop_with_empty_axes") ? axes : first_axes(rank);
}

Tensor *reduce_builder(Call *call) {
    return build_reduce(call->graph, call->datum, call_input(call, 0), reduced_axes(call),
                        call_flag(call, "keepdims"));
}

Tensor *arg_extreme_builder(Call *call) {
    Tensor *x = call_input(call, 0);
    return build_arg_extreme(call->graph, call->datum, x, call_axis(call, "axis", x->shape.rank),
                             call_flag(call, "keepdims"), call_flag(call, "select_last_index"));
}

Tensor *scan_builder(Call *call) {
    Tensor *x = call_input(call, 0);
    return build_scan(call->graph, call->datum, x, call_axis(call, "axis", x->shape.rank),
                      call_flag(call, "exclusive"), call_flag(call, "reverse"));
}

Tensor *einsum_builder(Call *call) {
    return build_einsum(call->graph, call_string(call, "equation"), call_inputs(call, 0));
}
