// The tuned routines of runtime/ on levels and on narrow weights, for any shape.
#include "jit/native/forms.h"

#include "jit/native/native.h"
#include "passes/kernel.h"
#include "runtime/integer_paired.h"
#include "runtime/integer_winograd.h"
#include "runtime/window.h"

#define GIVEN_INPUT given->narrow_input.type
#define GIVEN_LEVELS (GIVEN_INPUT == GK_INT8 ? GK_INT8 : GK_UINT8)

// clang-format off
DEFINE_TYPED_ROUTINE(quad_rows, gk_quad_rows, FORM_ANY, GK_WORD_ROWS, GK_VECTORS, 0, GIVEN_LEVELS, GK_INT8)
DEFINE_TYPED_ROUTINE(word_rows, gk_word_rows, FORM_ANY, GK_WORD_ROWS, GK_WORD_VECTORS, 0,
                     GIVEN_LEVELS, GK_INT8)
DEFINE_TYPED_ROUTINE(paired_rows, gk_paired_word_rows, FORM_ANY, GK_PAIRED_WORD_ROWS, GK_WORD_VECTORS,
                     0, GIVEN_LEVELS, GK_INT8)
DEFINE_TYPED_ROUTINE(patch_rows, gk_patch_rows, FORM_ANY, 1, 1, 0, GIVEN_LEVELS, GK_INT8)
DEFINE_TYPED_ROUTINE(matmul_bytes, gk_matmul_rows, FORM_ANY, GK_ROWS, GK_VECTORS, 0, GK_FLOAT32, GK_INT8)
DEFINE_TYPED_ROUTINE(matmul_halves, gk_matmul_rows, FORM_ANY, GK_ROWS, GK_VECTORS, 0, GK_FLOAT32, GK_FLOAT16)
DEFINE_TYPED_ROUTINE(matvec_bytes, gk_matvec, FORM_ANY, 1, GK_WIDE, 0, GK_FLOAT32, GK_INT8)
DEFINE_TYPED_ROUTINE(matvec_halves, gk_matvec, FORM_ANY, 1, GK_WIDE, 0, GK_FLOAT32, GK_FLOAT16)
DEFINE_TYPED_ROUTINE(depthwise_levels, gk_depthwise, FORM_PLANAR, 1, GK_CHANNEL_VECTORS, 0,
                     GIVEN_LEVELS, GK_INT8)
DEFINE_TYPED_ROUTINE(depthwise_any, gk_depthwise, FORM_ANY, 1, GK_CHANNEL_VECTORS, 0, GIVEN_INPUT,
                     given->narrow_weights.type)
DEFINE_TYPED_ROUTINE(pool_sum, gk_pool_sum, FORM_ANY, 1, GK_CHANNEL_VECTORS, 0, GIVEN_LEVELS, GK_FLOAT32)
DEFINE_TYPED_ROUTINE(pool_max, gk_pool_max, FORM_ANY, 1, GK_CHANNEL_VECTORS, 0, GIVEN_LEVELS, GK_FLOAT32)
DEFINE_TYPED_ROUTINE(pool_min, gk_pool_min, FORM_ANY, 1, GK_CHANNEL_VECTORS, 0, GIVEN_LEVELS, GK_FLOAT32)
// clang-format on

static void integer_matmul(const gk_shape *shape, const gk_operands *operands,
                           const gk_epilogue *epilogue) {
    (gk_uses_quads(shape) ? quad_rows : word_rows)(shape, operands, epilogue);
}

static void integer_winograd(const gk_shape *shape, const gk_operands *operands,
                             const gk_epilogue *epilogue) {
    (gk_uses_quads(shape) ? quad_rows : patch_rows)(shape, operands, epilogue);
}

static void integer_paired(const gk_shape *shape, const gk_operands *operands,
                           const gk_epilogue *epilogue) {
    (gk_pairs_words(shape) ? paired_rows : integer_matmul)(shape, operands, epilogue);
}

static void matvec(const gk_shape *shape, const gk_operands *operands,
                   const gk_epilogue *epilogue) {
    bool has_bytes = operands->narrow_weights.type == GK_INT8;
    (has_bytes ? matvec_bytes : matvec_halves)(shape, operands, epilogue);
}

static void matmul(const gk_shape *shape, const gk_operands *operands,
                   const gk_epilogue *epilogue) {
    bool has_bytes = operands->narrow_weights.type == GK_INT8;
    (gk_streams_one_row(shape) ? matvec
     : has_bytes               ? matmul_bytes
                               : matmul_halves)(shape, operands, epilogue);
}

static void depthwise(const gk_shape *shape, const gk_operands *operands,
                      const gk_epilogue *epilogue) {
    bool is_usual = form_of(shape, operands) <= FORM_PLANAR &&
                    operands->narrow_input.type != GK_FLOAT32 &&
                    operands->narrow_weights.type == GK_INT8;
    (is_usual ? depthwise_levels : depthwise_any)(shape, operands, epilogue);
}

void NATIVE_NAME(add_narrow_routines)(gk_library *library) {
    library->narrow_routines[ROUTINE_MATMUL] = matmul;
    library->narrow_routines[ROUTINE_MATVEC] = matvec;
    library->narrow_routines[ROUTINE_DEPTHWISE] = depthwise;
    library->narrow_routines[ROUTINE_POOL_SUM] = pool_sum;
    library->narrow_routines[ROUTINE_POOL_MAX] = pool_max;
    library->narrow_routines[ROUTINE_POOL_MIN] = pool_min;
    library->narrow_routines[ROUTINE_INTEGER_MATMUL] = integer_matmul;
    library->narrow_routines[ROUTINE_INTEGER_PAIRED] = integer_paired;
    library->narrow_routines[ROUTINE_INTEGER_WINOGRAD] = integer_winograd;
}
