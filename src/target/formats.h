// The narrow formats that routines and vectors read: the rows of runtime/formats.h.
#ifndef GRAPHCC_TARGET_FORMATS_H
#define GRAPHCC_TARGET_FORMATS_H

#include "ir/expr.h"

typedef struct {
    const char *constant, *name; // in the runtime, and of its type
    double most; // --weight-type leaves a tensor with a larger weight alone; 0 if it is not offered
} Format;

// By the value of `constant`, so the first is float32. Ends with a NULL name.
extern const Format formats[];

// NULL if the type has no row.
const Format *find_format(DType dtype);
// For a type that a routine or a vector is about to read. Any other is an internal error.
const Format *format_of(Expr stored);

// Whether vectors hold its values: as floats, or as a mask.
static inline bool vectors_hold(DType dtype) { return dtype == DTYPE_BOOL || find_format(dtype); }

// Whether it is a narrow float with a row, which widens with no scale and no zero point.
static inline bool is_float_format(DType dtype) {
    return dtype != DTYPE_FLOAT32 && dtype_is_float(dtype) && find_format(dtype);
}

#endif
