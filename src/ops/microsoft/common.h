// What the files of ONNX Runtime's own operators share.
//
// Their meaning is what its CPU provider computes. Like that, each widens a narrow float on the way
// in and rounds once on the way out.
#ifndef GRAPHCC_OPS_MICROSOFT_COMMON_H
#define GRAPHCC_OPS_MICROSOFT_COMMON_H

#include "ops/onnx/common.h"
#include "ops/shared/quantize.h"

// A named input of floats, in the type that it is computed in. NULL if it is left out.
Tensor *wide_input(const Call *call, const char *name);
// A result in the type of the node's first input.
Tensor *like_input(const Call *call, Tensor *y);
// x plus the named input, if there is one, which is a vector along the last axis.
Tensor *add_bias(const Call *call, Tensor *x, const char *name);

// A named input in this shape. The file may give it flat, or in any shape of that many elements.
Tensor *input_as(const Call *call, const char *name, Shape shape);
// The levels in a named input of uint8, each of whose rows is padded to a whole byte.
Tensor *unpacked_input(const Call *call, const char *name, int bits, Shape shape);
// A named input that holds a count. If it depends on data, the run measures it, up to `most`.
Size length_input(const Call *call, const char *name, Size most);
// An attribute that must be 2, 4 or 8.
int packed_bits(const Call *call, const char *name);
// The attribute `scale`, or NULL if it is 0, which stands for the usual one.
Expr attention_scale(const Call *call);

// A copy of the call, whose inputs may be replaced.
Call copy_call(const Call *call);
// Runs the builder of a standard operator, such as "onnx.Conv", on a call whose row has that
// operator's inputs first and its attributes.
Tensor *build_standard(Call call, const char *op);

// Fails unless the tensor is there, and is int8 or uint8.
void require_levels(const Call *call, const Tensor *levels, const char *role);
// Fails if the node gives this input, or a value other than 0 for this attribute.
void refuse_input(const Call *call, const char *name);
void refuse_attribute(const Call *call, const char *name);

// The exact matrix product of 8-bit levels, times both scales. A zero point may be NULL.
Tensor *build_scaled_product(const Call *call, Quantized a, Quantized b);

#endif
