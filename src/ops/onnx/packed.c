// Packing sequences, and the operations on packed ones.
#include "ops/onnx/packed.h"

#include "base/integer.h"
#include "ops/onnx/common.h"

static int packed_axis(int axis) { return axis == STACKED ? 0 : axis; }

int packed_item_rank(Value packed) { return rank_of(packed.tensor) - (packed.axis == STACKED); }

Size sequence_length(const Call *call, Value sequence) {
    if (sequence.kind == VALUE_SEQUENCE)
        return graph_size(call->graph, sequence.items.count);
    return size_of(sequence.ends ? sequence.ends : sequence.tensor, 0);
}

Value packed_parts(Tensor *x, int axis, Tensor *ends, int64_t longest) {
    return (Value){
        .kind = VALUE_PACKED, .tensor = x, .axis = axis, .ends = ends, .longest = longest};
}

static void require_alike(const Call *call, DType dtype, int rank, DType other, int other_rank) {
    if (dtype != other || rank != other_rank)
        fail(call->context,
             "a sequence that the run decides cannot hold both %s of rank %d and %s of rank %d",
             dtype_name(dtype), rank, dtype_name(other), other_rank);
}

static Shape item_shape(Packing packing) {
    return packing.axis == STACKED ? tuple_remove(packing.blank, 0) : packing.blank;
}

static Packing packing_along(const Call *call, int axis, int64_t longest, DType dtype, Shape item) {
    Size zero = graph_size(call->graph, 0);
    return (Packing){axis, longest, dtype,
                     axis == STACKED ? tuple_insert(item, 0, zero) : tuple_with(item, axis, zero)};
}

Packing packing_of_both(const Call *call, Packing a, Packing b) {
    Shape first = item_shape(a), second = item_shape(b);
    require_alike(call, a.dtype, first.rank, b.dtype, second.rank);
    int axis = a.axis == STACKED ? b.axis : a.axis;
    for (int k = 0; k < first.rank && axis == STACKED; k++)
        axis = first.at[k] == second.at[k] ? STACKED : k;
    if (axis == STACKED)
        return a;
    int64_t longest = larger(a.axis == axis ? a.longest : first.at[axis]->high,
                             b.axis == axis ? b.longest : second.at[axis]->high);
    return packing_along(call, axis, longest, a.dtype, first);
}

// An item's size that has no meaning outside the loop may differ from one iteration to the next.
static Packing packing_for(const Call *call, int axis, int64_t longest, DType dtype, Shape item,
                           const Loop *loop) {
    for (int k = 0; loop && k < item.rank; k++) {
        if (loop_can_export(loop, TUPLE(item.at[k])))
            continue;
        if (axis == STACKED)
            axis = k, longest = item.at[k]->high;
        item.at[k] = graph_size(call->graph, 0);
    }
    return packing_along(call, axis, longest, dtype, item);
}

Packing packing_of(const Call *call, Value sequence, const Loop *loop) {
    if (sequence.kind == VALUE_PACKED) {
        Shape shape = sequence.tensor->shape;
        return packing_for(call, sequence.axis, sequence.longest, sequence.tensor->dtype,
                           sequence.axis == STACKED ? tuple_remove(shape, 0) : shape, loop);
    }
    Packing packing = {0};
    FOR_EACH (item, sequence.items) {
        Packing own = packing_for(call, STACKED, 0, item->dtype, item->shape, loop);
        packing = item_at ? packing_of_both(call, packing, own) : own;
    }
    return packing;
}

static Value pack_list(const Call *call, TensorList items, Packing packing) {
    Graph *graph = call->graph;
    Tensor *joined = !items.count ? build_filled(graph, packing.blank, packing.dtype, 0)
                     : packing.axis == STACKED ? build_stack(graph, items, 0)
                                               : build_concatenate(graph, items, packing.axis);
    if (packing.axis == STACKED)
        return packed_parts(joined, STACKED, NULL, 0);
    Expr *ends = NEW(call->context, Expr, items.count);
    FOR_EACH (item, items)
        ends[item_at] = index_add(item_at ? ends[item_at - 1] : graph_size(graph, 0),
                                  size_of(item, packing.axis));
    Tensor *vector =
        graph_elements(graph, DTYPE_INT64, TUPLE(graph_size(graph, items.count)), ends);
    return packed_parts(joined, packing.axis, vector, packing.longest);
}

static Tensor *stacked_items(const Call *call, Value packed) {
    if (packed.axis == STACKED)
        return packed.tensor;
    Graph *graph = call->graph;
    Size length = sequence_length(call, packed);
    Size each = index_min(
        index_divide(size_of(packed.tensor, packed.axis), index_max(length, graph_size(graph, 1))),
        graph_size(graph, packed.longest));
    Index item = index_variable(0, length);
    Expr is_even =
        expr_equal(item_of(packed.ends, item), index_multiply(index_offset(item, 1), each));
    if (!build_check_all(graph, TUPLE(length), is_even, STATUS_SIZE))
        fail(call->context, "the items of the sequence differ on axis %d", packed.axis);
    Shape shape = tuple_insert(tuple_with(packed.tensor->shape, packed.axis, each), 0, length);
    Tuple at = tuple_remove(shape_variables(shape), 0);
    at.at[packed.axis] = index_add(index_multiply(item, each), at.at[packed.axis]);
    return build_view(graph, packed.tensor, shape, at);
}

Tensor *packed_join(const Call *call, Value packed, int axis) {
    if (axis == packed.axis)
        return packed.tensor;
    Tensor *stack = stacked_items(call, packed);
    if (axis == STACKED)
        return stack;
    Size each = size_of(stack, 1 + axis);
    Shape shape =
        tuple_with(tuple_remove(stack->shape, 0), axis, index_multiply(size_of(stack, 0), each));
    Tuple at = shape_variables(shape);
    Index item = index_divide(at.at[axis], each);
    return build_view(call->graph, stack, shape,
                      tuple_insert(tuple_with(at, axis, index_modulo(at.at[axis], each)), 0, item));
}

Value sequence_pack(const Call *call, Value sequence, Packing packing) {
    if (sequence.kind == VALUE_SEQUENCE)
        return pack_list(call, sequence.items, packing);
    if (sequence.axis != packing.axis) {
        sequence = packed_parts(stacked_items(call, sequence), STACKED, NULL, 0);
        if (packing.axis == STACKED)
            return sequence;
        Size length = size_of(sequence.tensor, 0),
             each = size_of(sequence.tensor, 1 + packing.axis);
        Index end = index_multiply(index_offset(index_variable(0, length), 1), each);
        return packed_parts(packed_join(call, sequence, packing.axis), packing.axis,
                            graph_map(call->graph, TUPLE(length), end), packing.longest);
    }
    sequence.longest = packing.longest;
    return sequence;
}

// Where an item starts in the packed tensor. The position may be the length.
static Index start_of(const Call *call, Value packed, Index position) {
    if (packed.axis == STACKED || index_is(position, 0))
        return position;
    Size total = size_of(packed.tensor, packed.axis);
    if (position == sequence_length(call, packed))
        return total;
    Index zero = graph_size(call->graph, 0);
    Expr end = item_of(packed.ends, index_offset(position, -1));
    return call_position(call, expr_select(index_less(zero, position), end, zero), 0, total->high);
}

Tensor *packed_item(const Call *call, Value packed, Index position) {
    if (packed.axis == STACKED)
        return build_pick(call->graph, packed.tensor, 0, position);
    Index start = start_of(call, packed, position);
    Size size = call_position(call, expr_subtract(item_of(packed.ends, position), start), 0,
                              smaller(packed.longest, size_of(packed.tensor, packed.axis)->high));
    return build_narrow(call->graph, packed.tensor, packed.axis, start, size);
}

// x up to `cut`, then `middle` unless that is NULL, then `back` from `resume` on.
static Tensor *spliced(const Call *call, Tensor *x, int axis, Index cut, Tensor *middle,
                       Tensor *back, Index resume) {
    Graph *graph = call->graph;
    Index zero = graph_size(graph, 0);
    TensorList parts = {0};
    PUSH(call->context, parts, build_narrow(graph, x, axis, zero, index_max(cut, zero)));
    if (middle)
        PUSH(call->context, parts, middle);
    Size rest = index_max(index_subtract(size_of(x, axis), resume), zero);
    PUSH(call->context, parts, build_narrow(graph, back, axis, resume, rest));
    return build_concatenate(graph, parts, axis);
}

// An empty sequence takes the sizes of its first item.
static Tensor *shaped_for(const Call *call, Value packed, const Tensor *piece) {
    int axis = packed_axis(packed.axis);
    Shape shape = tuple_with(piece->shape, axis, size_of(packed.tensor, axis));
    Expr is_empty = index_less(shape.at[axis], graph_size(call->graph, 1));
    for (int k = 0; k < shape.rank; k++)
        if (!sizes_satisfy(call->graph,
                           expr_or(is_empty, index_equal(shape.at[k], size_of(packed.tensor, k)))))
            fail_shapes("the items of a sequence that the run decides may differ on one axis only",
                        packed.tensor, piece);
    return build_view(call->graph, packed.tensor, shape, shape_variables(shape));
}

Value packed_splice(const Call *call, Value packed, Index position, int removed, Tensor *added) {
    Graph *graph = call->graph;
    if (added) {
        Packing own = packing_for(call, STACKED, 0, added->dtype, added->shape, NULL);
        packed =
            sequence_pack(call, packed, packing_of_both(call, packing_of(call, packed, NULL), own));
        added = packed.axis == STACKED ? build_unsqueeze(graph, added, axis_bit(0)) : added;
        packed.tensor = shaped_for(call, packed, added);
    }
    int axis = packed_axis(packed.axis);
    Index next = index_offset(position, removed);
    Index cut = start_of(call, packed, position), resume = start_of(call, packed, next);
    Value result = packed;
    result.tensor = spliced(call, packed.tensor, axis, cut, added, packed.tensor, resume);
    if (packed.axis == STACKED)
        return result;
    Index end = added ? index_add(cut, size_of(added, axis)) : cut;
    Tensor *moved = graph_map(graph, packed.ends->shape,
                              expr_add(element_of(packed.ends), index_subtract(end, resume)));
    result.ends = spliced(call, packed.ends, 0, position,
                          added ? build_vector(graph, TUPLE(end), DTYPE_INT64) : NULL, moved, next);
    return result;
}

TensorList value_parts(const Call *call, Value value) {
    if (value.kind == VALUE_SEQUENCE)
        return value.items;
    TensorList parts = {0};
    if (!value.tensor)
        fail(call->context, "whether an optional is empty cannot depend on a run-time decision");
    PUSH(call->context, parts, value.tensor);
    if (value.ends)
        PUSH(call->context, parts, value.ends);
    return parts;
}

Value value_with_parts(Value value, TensorList parts) {
    if (value.kind == VALUE_SEQUENCE)
        return (Value){.kind = VALUE_SEQUENCE, .items = parts};
    value.tensor = parts.items[0];
    value.ends = value.ends ? parts.items[1] : NULL;
    return value;
}
