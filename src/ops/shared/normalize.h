// Builders of softmax and the normalisations. Each computes in at least float32.
#ifndef GRAPHCC_OPS_SHARED_NORMALIZE_H
#define GRAPHCC_OPS_SHARED_NORMALIZE_H

#include "ir/graph.h"

Tensor *build_softmax(Graph *graph, Tensor *x, Axes axes);
Tensor *build_log_softmax(Graph *graph, Tensor *x, Axes axes);
// The p-norms over the axes, which vanish, in the type in which x is computed.
Tensor *build_norm(Graph *graph, Tensor *x, Axes axes, double p);

// The statistics lack the reduced axes. All are of the type in which x is computed.
typedef struct {
    Tensor *result;
    Tensor *mean; // NULL if it is not centred
    Tensor *variance, *inverse_deviation;
} Standardized;

// (x - mean) / sqrt(variance + epsilon) over `axes`. Without `centre` the mean is taken as 0.
Standardized build_standardize(Graph *graph, Tensor *x, Axes axes, double epsilon, bool centre);
// x * scale + bias, as `dtype`. Either may be NULL; they must broadcast to the shape of x.
Tensor *build_scale_bias(Graph *graph, Tensor *x, Tensor *scale, Tensor *bias, DType dtype);

// Vectors along an axis. NULL stands for a scale and variance of 1, and a bias and mean of 0.
typedef struct {
    Tensor *scale, *bias, *mean, *variance;
} BatchNorm;
Tensor *build_batch_norm(Graph *graph, Tensor *x, BatchNorm vectors, int axis, double epsilon);

// Standardizes x[N, C, ...] over each group of channels. `scale` and `bias` are [C], or NULL.
Tensor *build_group_norm(Graph *graph, Tensor *x, Size groups, Tensor *scale, Tensor *bias,
                         double epsilon);

#endif
