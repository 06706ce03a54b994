// What the operators of ai.onnx.ml share.
#ifndef GRAPHCC_OPS_ONNX_ML_H
#define GRAPHCC_OPS_ONNX_ML_H

#include "ops/onnx/common.h"

#define ML "ai.onnx.ml."

typedef enum {
    TRANSFORM_NONE,
    TRANSFORM_SOFTMAX,
    TRANSFORM_LOGISTIC,
    TRANSFORM_SOFTMAX_ZERO,
    TRANSFORM_PROBIT,
} Transform;
#define POST_TRANSFORM "post_transform: NONE|SOFTMAX|LOGISTIC|SOFTMAX_ZERO|PROBIT = NONE"

// The first input as a matrix of `dtype`, with a row for each sample.
Tensor *sample_matrix(const Call *call, DType dtype);
// An attribute's numbers as a tensor of this type and shape, or a failure.
Tensor *attribute_as(const Call *call, const char *name, DType dtype, Shape shape);
// Whether the node gives a list that is not empty. Converters write the others to mean nothing.
bool has_numbers(const Call *call, const char *name);
// Fails if the node has this attribute, which holds strings.
void refuse_strings(const Call *call, const char *name);

// Transforms scores[samples, classes].
Tensor *transform_scores(const Call *call, Tensor *scores, Transform transform);
// The columns `total - score` and `score`, from one column of scores.
Tensor *both_classes(const Call *call, Tensor *scores, double total);
// The node's integer class labels, which are in the attribute `name`.
Tensor *class_labels(const Call *call, const char *name);
// The label of each sample's first best score.
Tensor *best_labels(const Call *call, Tensor *scores, Tensor *labels);

#endif
