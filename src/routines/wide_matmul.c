// Products in the types that vectors of floats cannot hold: runtime/products/wide.h.
#include "routines/operands.h"

#define WIDE(method, type)                                     \
#method, FLOAT_PRODUCT, .wide_type = (type), .pace = 0.75, \
                            .methods = {&(const Method){.name = #method } }

const Routine routine_matmul_float64 = {WIDE(matmul_float64, DTYPE_FLOAT64)};
const Routine routine_matmul_int32 = {WIDE(matmul_int32, DTYPE_INT32)};
