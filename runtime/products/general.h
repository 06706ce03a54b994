// Forms of the float methods that are compiled once, for any shape. Kernels call them where
// constants would save little: see routines/matmul.c.
#ifndef GRAPHCC_RUNTIME_PRODUCTS_GENERAL_H
#define GRAPHCC_RUNTIME_PRODUCTS_GENERAL_H

#include "runtime/products/paired.h"

// It takes copies, so that the kernel's own stay constant.
#define GK_GENERAL_METHOD(name, method)                                                     \
    GK_KERNEL int name(gk_shape shape, gk_operands operands, gk_finish *finish) {           \
        operands.has_fixed_rows = operands.has_fixed_columns = operands.has_fixed_line = 0; \
        operands.narrow_weights.format = GK_FLOAT32, operands.is_costly = 1;                \
        shape.depth_stride = 1, shape.weight_stride = GK_PANEL, shape.widened = 0;          \
        return method(&shape, &operands, finish);                                           \
    }

GK_GENERAL_METHOD(gk_general_matmul, gk_matmul)

GK_GENERAL_METHOD(gk_general_matvec, gk_matvec)

GK_GENERAL_METHOD(gk_general_paired, gk_paired)

#endif
