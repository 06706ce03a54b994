// The tuned routines of runtime/ on floats, for any shape.
#include "jit/native/forms.h"

#include "jit/native/native.h"
#include "passes/kernel.h"
#include "runtime/paired.h"
#include "runtime/window.h"
#include "runtime/winograd.h"

#define DEFINE_ROUTINE(...) DEFINE_TYPED_ROUTINE(__VA_ARGS__, GK_FLOAT32, GK_FLOAT32)
DEFINE_ROUTINE(matmul_matrix, gk_matmul_rows, FORM_MATRIX, GK_ROWS, GK_VECTORS, 0)
DEFINE_ROUTINE(matmul_unpadded, gk_matmul_rows, FORM_UNPADDED, GK_ROWS, GK_VECTORS, 1)
DEFINE_ROUTINE(matmul_any, gk_matmul_rows, FORM_ANY, GK_ROWS, GK_VECTORS, 0)
DEFINE_ROUTINE(matvec_matrix, gk_matvec, FORM_MATRIX, 1, GK_WIDE, 0)
DEFINE_ROUTINE(matvec_any, gk_matvec, FORM_ANY, 1, GK_WIDE, 0)
DEFINE_ROUTINE(paired_any, gk_paired_rows, FORM_ANY, GK_PAIRED_ROWS, GK_VECTORS, 0)
DEFINE_ROUTINE(winograd, gk_winograd, FORM_ANY, 1, 1, 0)
DEFINE_ROUTINE(depthwise_planar, gk_depthwise, FORM_PLANAR, 1, GK_CHANNEL_VECTORS, 0)
DEFINE_ROUTINE(depthwise_any, gk_depthwise, FORM_ANY, 1, GK_CHANNEL_VECTORS, 0)
DEFINE_ROUTINE(pool_sum, gk_pool_sum, FORM_ANY, 1, GK_CHANNEL_VECTORS, 0)
DEFINE_ROUTINE(pool_max, gk_pool_max, FORM_ANY, 1, GK_CHANNEL_VECTORS, 0)
DEFINE_ROUTINE(pool_min, gk_pool_min, FORM_ANY, 1, GK_CHANNEL_VECTORS, 0)

static void matvec(const gk_shape *shape, const gk_operands *operands,
                   const gk_epilogue *epilogue) {
    (form_of(shape, operands) == FORM_MATRIX ? matvec_matrix : matvec_any)(shape, operands,
                                                                           epilogue);
}

static void matmul(const gk_shape *shape, const gk_operands *operands,
                   const gk_epilogue *epilogue) {
    Form form = form_of(shape, operands);
    (gk_streams_one_row(shape) ? matvec
     : form == FORM_MATRIX     ? matmul_matrix
     : form == FORM_UNPADDED   ? matmul_unpadded
                               : matmul_any)(shape, operands, epilogue);
}

static void paired(const gk_shape *shape, const gk_operands *operands,
                   const gk_epilogue *epilogue) {
    (gk_uses_pairs(shape) ? paired_any : matmul)(shape, operands, epilogue);
}

static void depthwise(const gk_shape *shape, const gk_operands *operands,
                      const gk_epilogue *epilogue) {
    (form_of(shape, operands) <= FORM_PLANAR ? depthwise_planar : depthwise_any)(shape, operands,
                                                                                 epilogue);
}

void NATIVE_NAME(add_routines)(gk_library *library) {
    _Static_assert(ROUTINE_INTEGER_MATMUL == 8, "every float routine is here");
    library->routines[ROUTINE_MATMUL] = matmul;
    library->routines[ROUTINE_MATVEC] = matvec;
    library->routines[ROUTINE_PAIRED] = paired;
    library->routines[ROUTINE_WINOGRAD] = winograd;
    library->routines[ROUTINE_DEPTHWISE] = depthwise;
    library->routines[ROUTINE_POOL_SUM] = pool_sum;
    library->routines[ROUTINE_POOL_MAX] = pool_max;
    library->routines[ROUTINE_POOL_MIN] = pool_min;
    NATIVE_NAME(add_narrow_routines)(library);
}
