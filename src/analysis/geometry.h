// A tuned nest in the terms of runtime/shape.h, which explains the fields and sets their order.
#ifndef GRAPHCC_ANALYSIS_GEOMETRY_H
#define GRAPHCC_ANALYSIS_GEOMETRY_H

#include "ir/axes.h"
#include "runtime/products/scratch.h"

enum { WINDOW_AXES = 3 };

// clang-format off
#define AXIS_FIELDS(X) \
    X(outputs) X(output_stride) X(taps) X(tap_stride) X(weight_stride) \
    X(first) X(step) X(dilation) X(limit)
#define GEOMETRY_FIELDS(X) \
    X(columns) X(panel_stride) X(depth) X(depth_stride) X(weight_stride) X(block) \
    X(prefetches) X(side) X(own_block) X(widened) X(bits) X(span) X(rounds_rows)
#define AS_FIELD(name) Index name;
typedef struct { AXIS_FIELDS(AS_FIELD) } WindowAxis;
typedef struct { WindowAxis axes[WINDOW_AXES]; GEOMETRY_FIELDS(AS_FIELD) } Geometry;
#undef AS_FIELD
// clang-format on

// Describes the rows, taps and guard of a nest in tuned form. False if no routine can run them.
bool describe_geometry(const Nest *nest, const struct Tuning *tuning, Geometry *geometry);
// The same for a tuning that is complete: its zeros must serve too.
bool can_run_routine(const Nest *nest, const struct Tuning *tuning, Geometry *geometry);
// With each field at its largest.
gk_shape largest_shape(const Geometry *geometry);
// Whether the window is 3x3 with steps of one, over a contiguous depth.
bool has_three_by_three_taps(const Geometry *geometry);

// The offset of the weights of the first column of a panel.
Index panel_offset(const Nest *nest, int64_t panel);
// The offset where the given axes are 0.
Index at_origin(const Nest *nest, Index offset, Axes axes);

#endif
