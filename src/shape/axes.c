// Checking axes and lists of them.
#include "shape/axes.h"

#include <inttypes.h>

#include "base/text.h"

const char *integers_text(Context *context, Integers list) {
    Text text = {.context = context};
    text_add(&text, "[");
    for (int k = 0; k < list.count && k < MAX_AXES; k++)
        text_printf(&text, "%s%" PRId64, k ? ", " : "", list.at[k]);
    text_add(&text, list.count > MAX_AXES ? ", ...]" : "]");
    return text_string(&text);
}

void require_rank_limit(Context *context, int64_t rank) {
    if (rank > MAX_RANK)
        fail(context, "the result would have rank %" PRId64 ", but the limit is %d", rank,
             MAX_RANK);
}

int axis_resolve(Context *context, int64_t axis, int rank) {
    if (rank == 0)
        fail_misfit(context, "axis %" PRId64 " is out of range: rank 0 has no axes", axis);
    if (axis < -rank || axis >= rank)
        fail_misfit(context, "axis %" PRId64 " is out of range: use %d to %d", axis, -rank,
                    rank - 1);
    return (int)(axis < 0 ? axis + rank : axis);
}

Axes axes_resolve(Context *context, Integers axes, int rank, int *order) {
    Axes set = 0;
    for (int k = 0; k < axes.count; k++) {
        int axis = axis_resolve(context, axes.at[k], rank);
        if (axes_have(set, axis))
            fail_misfit(context, "axis %d is listed twice in %s", axis,
                        integers_text(context, axes));
        set |= axis_bit(axis);
        if (order)
            order[k] = axis;
    }
    return set;
}

Tuple tuple_select(Tuple tuple, Axes axes) {
    Tuple selected = {0};
    for (int axis = 0; axis < tuple.rank; axis++)
        if (axes_have(axes, axis))
            tuple_push(&selected, tuple.at[axis]);
    return selected;
}
