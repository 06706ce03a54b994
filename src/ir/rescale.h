// Scaling integers by real numbers, in the fixed-point arithmetic of TFLite Micro.
#ifndef GRAPHCC_IR_RESCALE_H
#define GRAPHCC_IR_RESCALE_H

#include "ir/graph.h"

// It stands for multiplier * 2^(shift - 31).
typedef struct {
    int32_t multiplier; // 0, or of a magnitude from 2^30 up
    int shift;
} FixedScale;

// As TFLite's QuantizeMultiplier. The scale is finite. One below 2^-32 becomes 0.
FixedScale fixed_scale(double scale);

// As TFLite Micro's MultiplyByQuantizedMultiplier, for an int32 value or for the int64 sum of a
// 16x8 layer. The result is int32. `shift` is positive to the left.
Expr expr_rescale(Expr value, Expr multiplier, Expr shift);

// The same by constant scales. If there are several, `channel` chooses one.
Expr expr_rescale_by(Expr value, const FixedScale *scales, int64_t count, Index channel);

#endif
