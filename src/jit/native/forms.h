// Generated code has a routine's whole shape as constants. For the tcc engine each routine is
// compiled a few times, with those fields constant that are usually the same.
#ifndef GRAPHCC_JIT_NATIVE_FORMS_H
#define GRAPHCC_JIT_NATIVE_FORMS_H

#include "jit/native/finish.h"

// Each form has the constants of the ones after it.
typedef enum {
    FORM_MATRIX,   // one axis of rows, and no taps
    FORM_UNPADDED, // no tap is skipped
    FORM_PLANAR,   // two axes, and a contiguous depth
    FORM_ANY,
} Form;

static const gk_axis unit_axis = {.outputs = 1, .taps = 1, .limit = 1};

static inline bool is_unit(const gk_axis *axis) {
    return axis->outputs == 1 && axis->taps == 1 && gk_is_inside(axis, 0, 0);
}

static inline Form form_of(const gk_shape *shape, const gk_operands *operands) {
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
// `input` and `weights` are the types of its operands, and may refer to those that are `given`.
#define DEFINE_TYPED_ROUTINE(name, routine, form, rows, vectors, uses_lines, input, weights) \
    static void name(const gk_shape *given_shape, const gk_operands *given,                  \
                     const gk_epilogue *epilogue) {                                          \
        Finish finish;                                                                       \
        finish_begin(&finish, epilogue, given->frame, rows, vectors);                        \
        gk_shape shape = *given_shape;                                                       \
        gk_operands operands = *given;                                                       \
        operands.frame = &finish;                                                            \
        operands.has_fixed_columns = operands.is_costly = 0;                                 \
        operands.has_fixed_line = uses_lines;                                                \
        operands.narrow_input.type = input;                                                  \
        operands.narrow_weights.type = weights;                                              \
        fix_form(&shape, &operands, form);                                                   \
        routine(&shape, &operands, finish_vector);                                           \
        finish_flush(&finish);                                                               \
    }

#endif
