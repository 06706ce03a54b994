// What the files of TFLite operators share.
//
// Integer results are TFLite Micro's to the bit. As there, ratios of scales are computed as
// doubles.
#ifndef GRAPHCC_OPS_TFLITE_COMMON_H
#define GRAPHCC_OPS_TFLITE_COMMON_H

#include "ops/onnx/common.h"

// BUILTIN(signature, builder) or BUILTIN(signature, builder, datum). The attributes begin with the
// fields of the operator's options, in the schema's order and with its defaults, and the reader
// takes them from there. TYPES follows.
#define BUILTIN(...) ROW(0, __VA_ARGS__)

// The type of the first output; then a scale and a zero point for each input and for each output,
// where a scale of 0 means none.
#define TYPES "dtype: dtype?, scales: reals?, zero_points: ints?"

#define FUSED "fused_activation_function: NONE|RELU|RELU_N1_TO_1|RELU6|TANH = NONE, "
typedef enum { FUSED_NONE, FUSED_RELU, FUSED_RELU_N1_TO_1, FUSED_RELU6, FUSED_TANH } Fused;

// A level stands for (level - zero) * scale.
typedef struct {
    DType dtype;
    double scale; // a float32's value
    int zero;
} Encoding;

// Whether an input holds integers that have a scale.
bool is_quantized(const Call *call, int position);
// These fail unless it does.
Encoding input_encoding(const Call *call, int position);
Encoding output_encoding(const Call *call);
// The type that the file gives the first output, or else that of the first input.
DType result_dtype(const Call *call);
// Fails unless the first input holds floats, or levels of at most `bits` bits.
void require_levels_within(const Call *call, int bits);

// level - zero, as int32.
Expr centred(Expr level, Encoding encoding);
// An int32 or an int64 times a ratio of scales, as int32.
Expr rescaled(Expr value, double ratio);
// Whether that ratio takes every value but 0 past any level.
bool saturates_all(Expr value, double ratio);
// An integer as a narrower type, whose limits it saturates at.
Expr saturated(Expr value, DType dtype);
// The nearest level to a real number, with ties away from the zero point. It saturates.
Expr nearest_level(Expr real, Encoding encoding);

// The node's fused activation, of a plain number.
Expr activated(const Call *call, Expr value);
// The same for an int32 level of the output, which it returns in that output's type.
Expr activated_level(const Call *call, Expr level);
// The same for a centred level.
Expr output_level(const Call *call, Expr value);

// The centred levels, as `dtype`.
Tensor *build_factor(Graph *graph, Tensor *levels, int zero, DType dtype);
// x * transpose(w) + bias, of centred levels, as `dtype`. The bias may be NULL.
Tensor *build_level_products(Graph *graph, Tensor *x, int x_zero, Tensor *w, int w_zero,
                             Tensor *bias, DType dtype);

// A vector that is computed now, if it depends on constants alone.
Tensor *build_table(Graph *graph, Size count, Expr body);
// The item of a vector, at a position from data.
Expr table_item(Tensor *table, Expr position);

#endif
