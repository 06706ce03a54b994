// The methods of runtime/ for any shape: a function for each row of emit/strips/variants.h.
#include "jit/native/finish.h"

#include "emit/strips/variants.h"
#include "jit/native/native.h"
#include "runtime/products/blocks.h"
#include "runtime/products/paired.h"
#include "runtime/products/paired_words.h"
#include "runtime/products/quads.h"
#include "runtime/products/wide.h"
#include "runtime/products/winograd_words.h"
#include "runtime/windows/transpose.h"
#include "runtime/windows/window.h"

GK_INLINE void fix_format(gk_narrow *operand, int format) {
    if (format == LEVELS)
        operand->format = operand->format == GK_INT8 ? GK_INT8 : GK_UINT8;
    else if (format > GIVEN)
        operand->format = format;
}

GK_INLINE void fix_outline(gk_shape *shape, gk_operands *operands, Outline outline) {
    const gk_axis unit = {.outputs = 1, .taps = 1, .limit = 1};
    operands->has_fixed_rows = operands->has_fixed_columns = operands->is_costly = 0;
    operands->has_fixed_line = outline == UNPADDED; // which a product takes only as advice
    if (outline <= PLANAR) {
        shape->axes[0] = unit;
        shape->depth_stride = 1;
    }
    if (outline <= UNPADDED)
        operands->zeros = NULL;
    if (outline == MATRIX) {
        shape->axes[1] = unit;
        shape->axes[2].taps = 1;
    }
}

#define VARIANT(method, outline, input, weights, rows, vectors)                               \
    static int method##_##outline##_##input##_##weights(                                      \
        const gk_shape *given_shape, const gk_operands *given, const gk_epilogue *epilogue) { \
        Finish finish;                                                                        \
        finish_begin(&finish, epilogue, given->frame, rows, vectors, given_shape->columns);   \
        gk_shape shape = *given_shape;                                                        \
        gk_operands operands = *given;                                                        \
        if (epilogue->takes_sums)                                                             \
            operands.exact_finish = collect_sums, operands.exact_frame = &finish;             \
        operands.frame = &finish;                                                             \
        fix_format(&operands.narrow_input, input);                                            \
        fix_format(&operands.narrow_weights, weights);                                        \
        shape.bits = BLOCKS - (weights);                                                      \
        fix_outline(&shape, &operands, outline);                                              \
        int has_run = gk_##method(&shape, &operands, finish_vector);                          \
        finish_flush(&finish);                                                                \
        return has_run;                                                                       \
    }
VARIANTS
#undef VARIANT

void NATIVE_NAME(fill_library)(gk_library *library) {
#define VARIANT(method, outline, input, weights, ...) method##_##outline##_##input##_##weights,
    const gk_library methods = {.methods = {VARIANTS}};
    NATIVE_NAME(add_strips)(library);
    NATIVE_NAME(add_integers)(library);
    memcpy(library->methods, methods.methods, sizeof methods.methods);
}
