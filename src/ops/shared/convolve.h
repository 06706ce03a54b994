// Builders of convolution and pooling, on x[N, C, spatial...].
#ifndef GRAPHCC_OPS_SHARED_CONVOLVE_H
#define GRAPHCC_OPS_SHARED_CONVOLVE_H

#include "ops/call.h"
#include "shape/window.h"

// The attributes strides, dilations, pads, auto_pad, ceil_mode, output_padding and output_shape,
// as far as the row has them. The choices of auto_pad must be in the order of Padding.
WindowOptions call_window_options(const Call *call);
// The window of a pooling node over x, from those and kernel_shape.
Window call_pool_window(const Call *call, const Tensor *x);
// Fails if the node gives a kernel_shape that is not that of w.
void call_check_kernel(const Call *call, const Tensor *w);

// w is [M, C / groups, kernel...], and `bias` is [M] or NULL.
Tensor *build_conv(Graph *graph, Tensor *x, Tensor *w, Tensor *bias, int64_t groups,
                   const WindowOptions *options);
// w is [C, M / groups, kernel...].
Tensor *build_conv_transpose(Graph *graph, Tensor *x, Tensor *w, Tensor *bias, int64_t groups,
                             const WindowOptions *options);

// A nest over the windows of x that skips the padding. Sets `position` to the cell of x that it is
// at. It has no body yet.
Nest pooling_over(Graph *graph, const Tensor *x, const Window *window, Tuple *position);
Tensor *build_pool(Graph *graph, Combine combine, Tensor *x, const Window *window);
// How many taps of the window at each cell count. It broadcasts to the window's output.
Tensor *count_taps(Graph *graph, Window window, bool count_padding, DType dtype);
// What ceil_mode adds beyond the padding never counts.
Tensor *build_average_pool(Graph *graph, Tensor *x, const Window *window, bool count_padding);

#endif
