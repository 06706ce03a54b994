// Flushes subnormal numbers with plain arithmetic, which works where there is no mode for it.
#include "ops/shared/subnormal.h"

#include <float.h>

Expr without_subnormals(Expr value) {
    DType dtype = value->dtype;
    if (dtype != DTYPE_FLOAT32 && dtype != DTYPE_FLOAT64 && dtype != DTYPE_BFLOAT16)
        return value; // a narrower float is computed as a float32, in which it is normal
    Expr least = expr_like(value, dtype == DTYPE_FLOAT64 ? DBL_MIN : FLT_MIN);
    Expr is_tiny = expr_less(expr_unary(OP_ABS, value), least);
    return expr_override(expr_select(is_tiny, expr_like(value, 0), value), value);
}
