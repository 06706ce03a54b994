// The expressions that go between real numbers and the narrow values that stand for them. A level
// is such a value: an integer of a few bits, of which `zero` means 0.
#ifndef GRAPHCC_IR_LEVELS_H
#define GRAPHCC_IR_LEVELS_H

#include "ir/graph.h"

static inline bool dtype_is_byte(DType dtype) {
    return dtype == DTYPE_INT8 || dtype == DTYPE_UINT8;
}

// (load - zero) * scale, as float32, int32 or int64. The load is of a narrow float, or of an
// integer of at most 16 bits. `zero` is within the load's range. The parts that are left out are
// the constants 0 and 1.
typedef struct {
    Expr load, zero, scale;
} Widening;
bool match_widening(Expr e, Widening *parts);

// The load that `e` widens and centres, but does not scale; otherwise `e` itself.
Expr stored_load(Expr e);

// Rounds a quotient to the integer type `dtype`, ties to even, adds `zero`, and saturates.
Expr expr_quantize(Expr quotient, Expr zero, DType dtype);
// Finds those operands again, if they are float32.
bool match_quantize(Expr e, Expr *quotient, Expr *zero);
// The same for int8 or uint8 alone, with a zero point that is one of the type's values.
bool match_byte_quantize(Expr e, Expr *quotient, Expr *zero);
bool is_quantize(Expr e);

// Whether the nest sums products of centred levels of at most 8 bits, in int32.
bool is_integer_product(const Nest *nest);

// Bounds on a constant, on a load, or on a cast that keeps its value. The data gives those of a
// static tensor, and the type those of any other. NaN gives NaN.
typedef struct {
    double low, high;
} Range;
Range value_range(Expr e);

#endif
