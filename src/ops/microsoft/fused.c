// The activations of ONNX Runtime, and the products that its optimizer joins with their neighbours.
#include <string.h>

#include "ops/microsoft/common.h"
#include "ops/onnx/recurrent.h"
#include "ops/shared/contract.h"

static Tensor *activated(const Call *call, Tensor *x, Activation activation) {
    return like_input(call, build_activation(call->graph, activation, x));
}

static Tensor *gelu(Call *call) {
    return activated(call, add_bias(call, wide_input(call, "X"), "bias"),
                     (Activation){.formula = call->datum, .alpha = call_real(call, "alpha")});
}

static Tensor *standard_unrounded(const Call *call, const char *op) {
    Call wide = copy_call(call);
    for (int k = 0; k < call->input_count; k++) {
        Tensor *x = call_input(call, k);
        if (!x)
            continue;
        require_float(x, "each input");
        wide.inputs[k] = tensor_value(build_cast(call->graph, x, dtype_computed(x->dtype)));
    }
    return build_standard(wide, op);
}

static Tensor *convolution(Call *call) {
    Tensor *y = standard_unrounded(call, "onnx.Conv"), *z = wide_input(call, "Z");
    if (z) {
        require_shape(call->graph, z, "Z", y->shape);
        y = build_binary(call->graph, OP_ADD, y, z);
    }
    const char *name = call_string(call, "activation");
    if (!name)
        return like_input(call, y);
    Reals parameters = call_reals(call, "activation_params");
    if (strcmp(name, "Clip") != 0)
        return activated(call, y, named_activation(call, name, &parameters, &parameters));
    require_count(call, "activation_params", parameters.count, 2);
    Expr value = element_of(y);
    value =
        formula_clip(value, expr_like(value, parameters.at[0]), expr_like(value, parameters.at[1]));
    return like_input(call, graph_map(call->graph, y->shape, value));
}

static Tensor *gemm(Call *call) {
    Tensor *y = standard_unrounded(call, "onnx.Gemm");
    const char *name = call_string(call, "activation");
    if (!name || !*name)
        return like_input(call, y);
    Reals alpha = call_reals(call, "activation_alpha");
    Reals beta = call_reals(call, strcmp(name, "Selu") ? "activation_beta" : "activation_gamma");
    return activated(call, y, named_activation(call, name, &alpha, &beta));
}

// With the flag, the rows of the matrices are on the first axis.
static Tensor *matrices(const Call *call, const char *name, const char *flag) {
    Tensor *x = wide_input(call, name);
    if (!call_flag(call, flag))
        return x;
    require_rank(x, name, 3, MAX_RANK);
    return build_move_axis(call->graph, x, 0, rank_of(x) - 2);
}

static Tensor *matmul(Call *call) {
    Tensor *a = matrices(call, "A", "transBatchA"), *b = matrices(call, "B", "transBatchB");
    Tensor *y =
        build_matmul(call->graph, a, b, call_flag(call, "transA"), call_flag(call, "transB"));
    return like_input(call, build_gemm_finish(call->graph, y, call_real(call, "alpha"), NULL, 1));
}

#define PRODUCT "alpha: real = 1, transA: int = 0, transB: int = 0"

static const Operator rows[] = {
    ROW(1, MICROSOFT "Gelu(X)", gelu, FORMULA_GELU),
    ROW(1, MICROSOFT "BiasGelu(X, bias)", gelu, FORMULA_GELU),
    ROW(1, MICROSOFT "FastGelu(X, bias?)", gelu, FORMULA_GELU_TANH),
    ROW(1, MICROSOFT "QuickGelu(X; alpha: real = 1.702)", gelu, FORMULA_SWISH),
    ROW(1,
        MICROSOFT
        "FusedConv(X, W, B?, Z?; activation: string?, activation_params: reals?, " CONV_ATTRIBUTES
        ")",
        convolution),
    ROW(1,
        MICROSOFT
        "FusedGemm(A, B, C?; beta: real = 1, activation: string?, "
        "activation_alpha: real?, activation_beta: real?, activation_gamma: real?, " PRODUCT ")",
        gemm),
    ROW(1, MICROSOFT "FusedMatMul(A, B; transBatchA: int = 0, transBatchB: int = 0, " PRODUCT ")",
        matmul),
    ROW(1, MICROSOFT "TransposeMatMul(A, B; " PRODUCT ")", matmul),
};

const Family onnx_fused_layers = FAMILY("Fused layers of ONNX Runtime", rows);
