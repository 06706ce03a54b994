// Changes to a nest's axes that leave what it computes alone.
#ifndef GRAPHCC_IR_AXES_H
#define GRAPHCC_IR_AXES_H

#include "ir/graph.h"

// Some of a nest's axes, in order.
typedef struct {
    int count;
    int at[MAX_AXES];
} AxisList;

enum { NEW_AXIS = -1 };

AxisList axis_list(Axes axes);
void axis_list_append(AxisList *list, AxisList more);
// Sorts by falling stride in `offset`, so that the contiguous axis comes last.
void axis_list_sort(AxisList *list, Index offset);

// The axes with more than one point.
Axes moving_axes(const Nest *nest);
// The most points that a set of axes spans.
double count_points(const Nest *nest, Axes axes);
// The size of the stride of `offset` along an axis, at its largest; -1 if there is no one stride.
int64_t stride_size(Index offset, int axis);

// Whether `offset` counts through the points of some axes, in the order that the nest stores them.
bool is_contiguous(const Nest *nest, Index offset, Axes axes);

// Makes two axes of one, of which the second has `inner` points. That must divide the extent.
void split_axis(Nest *nest, int axis, Size inner);
// Splits axes wherever that removes a quotient or a remainder.
void split_divided_axes(Nest *nest);
// Axis k becomes what was order.at[k], or a new axis of one point. Axes left out must not move.
void reorder_axes(Nest *nest, AxisList order, int kept);
// Makes one axis of `axis` and the next.
void merge_axes(Nest *nest, int axis);
// Limits an axis to `extent` points, `step` apart, from `begin`.
void restrict_axis(Nest *nest, int axis, Index begin, Size extent, int64_t step);

// Keeps the points first, first + step... of an axis.
void keep_phase(Nest *nest, int axis, int64_t first, int64_t step);

// The number of distinct quotients and remainders of loop variables in a nest.
int count_divisions(const Nest *nest);

// Whether `e` depends on nothing but constants and loop variables of fixed extent.
bool expr_is_static(Expr e);
// Appends to the graph a map that computes `value` over the given axes of `nest`, which must
// include all that it uses. Returns the load that takes its place.
Expr hoist(Graph *graph, const Nest *nest, Expr value, AxisList axes);

#endif
