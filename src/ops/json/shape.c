// Operators that change a tensor's shape or the order of its axes.
#include <inttypes.h>

#include "base/integer.h"
#include "ops/call.h"
#include "ops/shared/elementwise.h"
#include "ops/shared/view.h"
#include "shape/broadcast.h"

static Tensor *reshape(Call *call) {
    Tensor *x = call_input(call, 0);
    Shape shape = shape_from_codes(call->graph, x->shape, call_sizes(call, "shape"));
    return build_reshape(call->graph, x, shape);
}

static Tensor *flatten(Call *call) {
    Tensor *x = call_input(call, 0);
    int rank = x->shape.rank;
    int64_t axis = call_integer(call, "axis");
    if (axis < -rank || axis > rank)
        fail(call->context, "axis %" PRId64 " is out of range: use %d to %d", axis, -rank, rank);
    return build_flatten(call->graph, x, (int)(axis < 0 ? axis + rank : axis));
}

static Tensor *expand_dims(Call *call) {
    Tensor *x = call_input(call, 0);
    int axis = call_axis(call, "axis", x->shape.rank + 1);
    int64_t count = call_integer(call, "num_newaxis");
    if (count < 0)
        fail(call->context, "num_newaxis is %" PRId64 ", but must not be negative", count);
    require_rank_limit(call->context, saturating_add(count, x->shape.rank));
    return build_unsqueeze(call->graph, x, axes_between(axis, axis + (int)count));
}

static Tensor *squeeze(Call *call) {
    Tensor *x = call_input(call, 0);
    Axes axes = call_axes(call, "axes", x->shape.rank);
    return axes ? build_squeeze(call->graph, x, axes) : build_squeeze_all(call->graph, x);
}

static Tensor *at_least(Call *call) {
    // The axes to insert, by the rank wanted and the rank given.
    static const Axes added[4][3] = {[1] = {0x1}, [2] = {0x3, 0x1}, [3] = {0x7, 0x5, 0x4}};
    TensorList tensors = call_inputs(call, 0);
    FOR_EACH (x, tensors) {
        require_same_dtype(call_input(call, 0), x);
        if (x->shape.rank < call->datum)
            tensors.items[x_at] =
                build_unsqueeze(call->graph, x, added[call->datum][x->shape.rank]);
    }
    return call_set_outputs(call, tensors);
}

static Tensor *transpose(Call *call) {
    return build_transpose(call->graph, call_input(call, 0), call_integers(call, "axes"));
}

static Tensor *change_order(Call *call) {
    return build_change_order(call->graph, call_input(call, 0), call_string(call, "from"),
                              call_string(call, "to"));
}

static Tensor *flip(Call *call) {
    Tensor *x = call_input(call, 0);
    Axes axes = call_axes(call, "axes", x->shape.rank);
    return build_flip(call->graph, x, axes ? axes : first_axes(x->shape.rank));
}

static Tensor *broadcast_to(Call *call) {
    return build_broadcast(call->graph, call_input(call, 0), call_shape(call, "shape"));
}

static Tensor *tile(Call *call) {
    Tensor *x = call_input(call, 0);
    Tuple counts = call_shape(call, "reps");
    for (int k = 0; k < counts.rank; k++)
        if (counts.at[k]->high < 1)
            fail(call->context, "each of reps must be at least 1");
    while (counts.rank < x->shape.rank)
        counts = tuple_insert(counts, 0, graph_size(call->graph, 1));
    x = build_unsqueeze(call->graph, x, first_axes(counts.rank - x->shape.rank));
    return build_tile(call->graph, x, counts);
}

static Tensor *repeat(Call *call) {
    Graph *graph = call->graph;
    Tensor *x = call_input(call, 0);
    int axis = call_axis(call, "axis", x->shape.rank);
    Integers counts = call_integers(call, "repeats");
    Size size = x->shape.at[axis];
    if (counts.count != 1 && !size_match(graph, size, graph_size(graph, counts.count)))
        fail(call->context,
             "repeats has %d counts, but needs 1, or one for each slice of axis %d: %s",
             counts.count, axis, describe_shape(x, "x"));
    // Each run of slices with one count is a view.
    TensorList runs = {0};
    for (int begin = 0, end = 0; begin < counts.count; begin = end) {
        int64_t count = counts.at[begin];
        if (count < 0)
            fail(call->context, "repeats holds %" PRId64 ", but must not be negative", count);
        while (end < counts.count && counts.at[end] == count)
            end++;
        Size slices = counts.count == 1 ? size : graph_size(graph, end - begin);
        Shape shape = tuple_with(x->shape, axis, index_scale(slices, count));
        Tuple at = shape_variables(shape);
        at.at[axis] = index_offset(index_divide(at.at[axis], graph_size(graph, count)), begin);
        PUSH(call->context, runs, build_view(graph, x, shape, at));
    }
    return runs.count ? build_concatenate(graph, runs, axis) : x;
}

static Tensor *shape_of(Call *call) {
    return build_vector(call->graph, call_input(call, 0)->shape, DTYPE_INT64);
}

static const Operator rows[] = {
    {"reshape(x; shape: sizes)", reshape, 0, 0,
     "The same elements in a new shape. `shape` is read with a cursor on the axes of `x`. A "
     "positive or named size moves it by one. `0` copies the size at the cursor. `-1`, at most "
     "once, is whatever keeps the element count. `-2` copies all remaining sizes. `-3` is the "
     "product of the next two. `-4` splits the next size into the two entries that follow, one of "
     "which may be -1. So `[5, 6, 2]` with `[0, -4, -1, 2, -2]` gives `[5, 3, 2, 2]`."},
    {"flatten(x; axis: int = 1)", flatten, 0, 0,
     "A matrix of the axes before `axis` by the rest. `axis` may equal the rank."},
    {"expand_dims(x; axis: int, num_newaxis: int = 1)", expand_dims, 0, 0,
     "Inserts axes of size 1 at `axis`, which lies in `[-rank - 1, rank]`; -1 appends them."},
    {"squeeze(x; axes: ints?)", squeeze, 0, 0,
     "Removes the listed axes, which must have size 1. Absent or `[]` removes every axis whose "
     "size is fixed at 1."},
    {"atleast_1d(x...) -> y...", at_least, 1, 0,
     "One output for each input, all of one type. Rank 0 gives `[1]`."},
    {"atleast_2d(x...) -> y...", at_least, 2, 0,
     "The same for rank 2: `[]` gives `[1, 1]`, and `[n]` gives `[1, n]`."},
    {"atleast_3d(x...) -> y...", at_least, 3, 0,
     "The same for rank 3: `[]` gives `[1, 1, 1]`, `[n]` gives `[1, n, 1]`, and `[m, n]` gives "
     "`[m, n, 1]`."},
    {"transpose(x; axes: ints?)", transpose, 0, 0,
     "Axis `i` of the result is axis `axes[i]` of `x`. Absent or `[]` reverses the axes."},
    {"change_order(x; from: string, to: string)", change_order, 0, 0,
     "Transposes by letter, as from `\"NHWC\"` to `\"NCHW\"`. A letter only in `from` is an axis "
     "of "
     "size 1 to drop, and one only in `to` is a new axis of size 1."},
    {"flip(x; axes: ints?)", flip, 0, 0,
     "Reverses the elements along `axes`; absent or `[]` means all."},
    {"broadcast_to(x; shape: sizes)", broadcast_to, 0, 0, "Broadcasts `x` to `shape`."},
    {"tile(x; reps: sizes)", tile, 0, 0,
     "Repeats the whole tensor, at least once on each axis. The shorter of its shape and `reps` "
     "gets ones on the left."},
    {"repeat(x; repeats: ints, axis: int)", repeat, 0, 0,
     "Repeats each slice in place. `repeats` has one count for all slices, or one for each."},
    {"shape_of(x)", shape_of, 0, 0, "The sizes of `x`, as an int64 vector."},
};
const Family json_shapes = FAMILY("Shapes", rows);
