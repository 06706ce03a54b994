// Matrix and tensor products.
#include "ops/shared/builders.h"
#include "ops/shared/contract.h"
#include "ops/shared/elementwise.h"
#include "ops/shared/view.h"
#include "shape/broadcast.h"

static Tensor *flagged_product(const Call *call, Tensor *a, Tensor *b) {
    return build_matmul(call->graph, a, b, call_flag(call, "transpose_a"),
                        call_flag(call, "transpose_b"));
}

static Tensor *matmul(Call *call) {
    return flagged_product(call, call_input(call, 0), call_input(call, 1));
}

static Tensor *linear(Call *call) {
    Tensor *x = call_input(call, 0), *w = call_input(call, 1), *bias = call_input(call, 2);
    if (x->shape.rank != 2 || w->shape.rank != 2)
        fail_shapes("both must be matrices (matmul takes other ranks)", x, w);
    Tensor *product = build_matmul(call->graph, x, w, false, false);
    if (bias)
        require_shape(call->graph, bias, "b", TUPLE(w->shape.at[1]));
    return build_gemm_finish(call->graph, product, 1, bias, 1);
}

static Tensor *as_matrix(Graph *graph, Tensor *x, const char *role) {
    require_rank(x, role, 2, MAX_RANK);
    return build_flatten(graph, x, 1);
}

static Tensor *gemm(Call *call) {
    Tensor *a = as_matrix(call->graph, call_input(call, 0), "a");
    Tensor *b = as_matrix(call->graph, call_input(call, 1), "b"), *c = call_input(call, 2);
    if (!call_flag(call, "broadcast"))
        require_rank(c, "c", 2, 2);
    DType dtype = dtype_common(dtype_common(a->dtype, b->dtype), c->dtype);
    Tensor *product = build_cast(call->graph, flagged_product(call, a, b), dtype);
    return build_gemm_finish(call->graph, product, call_real(call, "alpha"), c,
                             call_real(call, "beta"));
}

static Tensor *tensordot(Call *call) {
    return build_tensordot(call->graph, call_input(call, 0), call_input(call, 1),
                           call_integers(call, "axes_a"), call_integers(call, "axes_b"));
}

static const Operator rows[] = {
    {"matmul(a, b; transpose_a: bool = false, transpose_b: bool = false)", matmul, 0, 0,
     "numpy's matrix product: leading axes broadcast, and a vector loses its axis. A flag first "
     "swaps the last two axes of its operand, unless that is a vector."},
    {"linear(x, w, b?)", linear, 0, 0, "`x[n, in]` times `w[in, out]`, plus `b[out]`."},
    {"gemm(a, b, c; alpha: real = 1, beta: real = 1, transpose_a: bool = false, "
     "transpose_b: bool = false, broadcast: bool = true)",
     gemm, 0, 0,
     "`alpha * matmul(a, b) + beta * c`. An `a` or `b` above rank 2 is first flattened to "
     "`[first size, rest]`. `c` broadcasts to the product; without `broadcast` it must have rank "
     "2."},
    {"tensordot(a, b; axes_a: ints, axes_b: ints)", tensordot, 0, 0,
     "Sums products over pairs of axes of equal size. The result has the other axes of `a`, then "
     "those of `b`. Empty lists give the outer product."},
    {"einsum(x...; equation: string)", einsum_builder, 0, 0,
     "numpy's Einstein summation, such as `\"bij,bjk->bik\"`, with `...`, repeated letters and "
     "implicit results. Operands are contracted from left to right."},
};
const Family json_products = FAMILY("Products", rows);
