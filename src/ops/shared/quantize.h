// Builders between floats and levels: weights in blocks, and activations that choose their scale.
#ifndef GRAPHCC_OPS_SHARED_QUANTIZE_H
#define GRAPHCC_OPS_SHARED_QUANTIZE_H

#include "ir/graph.h"
#include "ir/rescale.h" // fixed_scale and expr_rescale_by, for layers that are integers throughout

// The first `count` levels of each row of uint8, as uint2, uint4 or uint8. The low bits of a byte
// come first. The rows must be long enough.
Tensor *build_unpack(Graph *graph, Tensor *bytes, int bits, Size count);

// (level - zero) * scale, as a map of floats. The two are in terms of the levels' variables.
Tensor *build_dequantize(Graph *graph, Tensor *levels, Expr zero, Expr scale);

// Levels that share a scale and a zero point with their neighbours along one axis.
typedef struct {
    Tensor *levels;
    Tensor *scales, *zeros; // they broadcast to the levels' shape, with a count of blocks on `axis`
    double zero;            // stands in for NULL `zeros`
    int axis;
    Size length;    // of a block
    Tensor *owners; // NULL, or the block of each position on the axis, if they are not in order
} Blocks;

// Every weight in blocks takes this one form, as a float32 map.
Tensor *build_dequantize_blocks(Graph *graph, const Blocks *blocks);

// A scale or a zero point, in a map over `target`. One value fits any rank. If it is a vector,
// `trailing` axes follow the one that it lies along.
Expr spread_parameter(Graph *graph, Tensor *parameter, const Tensor *target, int trailing);
// levels - zero, exactly. The zero point is spread in that way, or is NULL.
Tensor *build_centred(Graph *graph, Tensor *levels, Tensor *zero, int trailing);

// It stands for (levels - zero) * scale.
typedef struct {
    Tensor *levels, *scale, *zero;
} Quantized;
// uint8 levels, and the two scalars that spread them over the range of x and 0.
Quantized build_quantize_dynamically(Graph *graph, Tensor *x);

#endif
