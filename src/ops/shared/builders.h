// The builders that rows of both JSON graphs and ONNX name.
#ifndef GRAPHCC_OPS_SHARED_BUILDERS_H
#define GRAPHCC_OPS_SHARED_BUILDERS_H

#include "ops/call.h"

Builder formula_builder;                                   // the datum is a Formula
Builder softmax_builder;                                   // the datum asks for the logarithm
Builder reduce_builder, arg_extreme_builder, scan_builder; // the datum is a Combine
Builder gelu_builder, einsum_builder;

// The axes of the first input that the node reduces: all, unless it lists some.
Axes reduced_axes(const Call *call);

#endif
