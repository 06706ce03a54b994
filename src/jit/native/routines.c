// The tuned routines of runtime/, for any shape. Generated code has the whole shape as constants.
// Here each routine is compiled a few times, with those fields constant that are usually the same.
#include "jit/native/finish.h"

#include "jit/native/native.h"
#include "passes/kernel.h"
#include "runtime/paired.h"
#include "runtime/window.h"
#include "runtime/winograd.h"

// Each form has the constants of the ones after it.
typedef enum {
    FORM_MATRIX,   // one axis of rows, and no taps
    FORM_UNPADDED, // no tap is skipped
    FORM_PLANAR,   // two axes, and a contiguous depth
    FORM_ANY,
} Form;

static const gk_axis unit_axis = {.outputs = 1, .taps = 1, .limit = 1};

static bool is_unit(const gk_axis *axis) {
    return axis->outputs == 1 && axis->taps == 1 && gk_is_inside(axis, 0, 0);
}

static Form form_of(const gk_shape *shape, const gk_operands *operands) {
    if (!is_unit(&shape->axes[0]) || (shape->depth > 1 && shape->depth_stride != 1))
        return FORM_ANY;
    if (operands->zeros)
        return FORM_PLANAR;
    return is_unit(&shape->axes[1]) && shape->axes[2].taps == 1 ? FORM_MATRIX : FORM_UNPADDED;
}

GK_INLINE void fix_form(gk_shape *shape, gk_operands *operands, Form form) {
    if (form <= FORM_PLANAR) {
        shape->axes[0] = unit_axis;
        shape->depth_stride = 1;
    }
    if (form <= FORM_UNPADDED)
        operands->zeros = NULL;
    if (form == FORM_MATRIX) {
        shape->axes[1] = unit_axis;
        shape->axes[2].taps = 1;
    }
}

// Defines a routine for one form, whose blocks have at most `rows` rows of `vectors` vectors.
// `uses_lines` is its has_fixed_line, which a product takes only as advice.
#define DEFINE_ROUTINE(name, routine, form, rows, vectors, uses_lines)      \
    static void name(const gk_shape *given_shape, const gk_operands *given, \
                     const gk_epilogue *epilogue) {                         \
        Finish finish;                                                      \
        finish_begin(&finish, epilogue, given->frame, rows, vectors);       \
        gk_shape shape = *given_shape;                                      \
        gk_operands operands = *given;                                      \
        operands.frame = &finish;                                           \
        operands.has_fixed_columns = operands.is_costly = 0;                \
        operands.has_fixed_line = uses_lines;                               \
        fix_form(&shape, &operands, form);                                  \
        routine(&shape, &operands, finish_vector);                          \
        finish_flush(&finish);                                              \
    }

DEFINE_ROUTINE(matmul_matrix, gk_matmul_rows, FORM_MATRIX, GK_ROWS, GK_VECTORS, 0)
DEFINE_ROUTINE(matmul_unpadded, gk_matmul_rows, FORM_UNPADDED, GK_ROWS, GK_VECTORS, 1)
DEFINE_ROUTINE(matmul_any, gk_matmul_rows, FORM_ANY, GK_ROWS, GK_VECTORS, 0)
DEFINE_ROUTINE(matvec_matrix, gk_matvec, FORM_MATRIX, 1, GK_WIDE, 0)
DEFINE_ROUTINE(matvec_any, gk_matvec, FORM_ANY, 1, GK_WIDE, 0)
DEFINE_ROUTINE(paired_any, gk_paired_rows, FORM_ANY, GK_PAIRED_ROWS, 2, 0)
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
    _Static_assert(ROUTINE_COUNT == 8, "every routine is here");
    library->routines[ROUTINE_MATMUL] = matmul;
    library->routines[ROUTINE_MATVEC] = matvec;
    library->routines[ROUTINE_PAIRED] = paired;
    library->routines[ROUTINE_WINOGRAD] = winograd;
    library->routines[ROUTINE_DEPTHWISE] = depthwise;
    library->routines[ROUTINE_POOL_SUM] = pool_sum;
    library->routines[ROUTINE_POOL_MAX] = pool_max;
    library->routines[ROUTINE_POOL_MIN] = pool_min;
}
