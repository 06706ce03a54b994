// ONNX's sequences and optionals. A sequence is a list that exists at compile time only, unless
// the run decides its length or a position in it: see packed.h.
#include <inttypes.h>
#include <math.h>

#include "ir/fold.h"
#include "ir/interval.h"
#include "ir/measure.h"
#include "ops/onnx/common.h"
#include "ops/onnx/packed.h"
#include "ops/shared/indexing.h"
#include "ops/shared/reduce.h"

enum { MAX_SEQUENCE_LENGTH = 1 << 16 };

static Tensor *give(Call *call, Value value) {
    call->outputs[0] = value;
    return NULL;
}

static Value sequence_value(TensorList items) {
    return (Value){.kind = VALUE_SEQUENCE, .items = items};
}

static Value input_sequence(const Call *call) {
    if (!is_sequence(call->inputs[0]))
        fail(call->context, "its first input must be a sequence");
    return call->inputs[0];
}

static TensorList input_items(const Call *call) {
    if (input_sequence(call).kind == VALUE_PACKED)
        fail(call->context, "the sequence's length must be known at compile time");
    return call->inputs[0].items;
}

// Whether the sequence is a list, and the position in it is known.
static bool is_listed(const Call *call) {
    Value sequence = input_sequence(call);
    Tensor *position = call_tensor(call, "position");
    if (sequence.kind == VALUE_PACKED || !position || is_empty_list(sequence))
        return sequence.kind != VALUE_PACKED;
    only_element(position, "position");
    return expr_is_constant(call_values(call, position)[0]);
}

static Value input_packed(const Call *call) {
    Value sequence = input_sequence(call);
    return sequence_pack(call, sequence, packing_of(call, sequence, NULL));
}

// The same as position_up_to, for a run to decide. `last` is the length plus `overhang`.
static Index packed_position(const Call *call, int overhang) {
    Size length = sequence_length(call, input_sequence(call)),
         last = index_offset(length, overhang);
    Tensor *given = call_tensor(call, "position");
    if (given)
        only_element(given, "position");
    Expr position = given ? call_whole(call, fold_trace(given)[0]) : last;
    Expr zero = graph_size(call->graph, 0);
    if (given)
        position = expr_select(expr_less(position, zero), expr_add(position, length), position);
    if (!graph_check(call->graph,
                     expr_and(expr_less_equal(zero, position), expr_less_equal(position, last)),
                     STATUS_INDEX))
        fail(call->context, "the position is outside the sequence");
    return graph_measure(call->graph, call_size_name(call), position, 0, last->high);
}

// A position from -length up to `last`, counted from the front; `last` if the node gives none.
static int position_up_to(const Call *call, int last) {
    int length = input_items(call).count;
    int64_t given = call_has(call, "position") ? call_integer(call, "position") : last;
    int64_t position = given < 0 ? given + length : given;
    if (position < 0 || position > last)
        fail(call->context, "position %" PRId64 " is outside a sequence of %d tensors", given,
             length);
    return (int)position;
}

// The sequence with `removed` items taken out at `position`, and `added` put there if it is given.
static Tensor *splice(Call *call, int position, int removed, Tensor *added) {
    TensorList old = input_items(call), items = {0};
    for (int k = 0; k <= old.count; k++) {
        if (k == position && added)
            PUSH(call->context, items, added);
        if (k < old.count && (k < position || k >= position + removed))
            PUSH(call->context, items, old.items[k]);
    }
    return give(call, sequence_value(items));
}

static Tensor *construct(Call *call) { return give(call, sequence_value(call_inputs(call, 0))); }

static Tensor *empty(Call *call) {
    onnx_dtype(call, "dtype", DTYPE_FLOAT32);
    return give(call, sequence_value((TensorList){0}));
}

static Tensor *insert(Call *call) {
    if (!is_listed(call))
        return give(call, packed_splice(call, input_packed(call), packed_position(call, 0), 0,
                                        call_input(call, 1)));
    return splice(call, position_up_to(call, input_items(call).count), 0, call_input(call, 1));
}

static Tensor *erase(Call *call) {
    if (!is_listed(call))
        return give(call,
                    packed_splice(call, input_packed(call), packed_position(call, -1), 1, NULL));
    return splice(call, position_up_to(call, input_items(call).count - 1), 1, NULL);
}

// Data chooses among tensors that have one shape as it does in a gather.
static Tensor *item_at(Call *call) {
    Value sequence = input_sequence(call);
    Tensor *position = call_input(call, 1);
    bool is_uniform = sequence.items.count > 0;
    FOR_EACH (item, sequence.items)
        is_uniform &= tuple_equal(item->shape, sequence.items.items[0]->shape);
    if (is_uniform && !expr_is_constant(only_element(position, "position")))
        return build_gather(call->graph, build_stack(call->graph, sequence.items, 0),
                            build_reshape(call->graph, position, (Shape){0}), 0, INDEXING_STRICT);
    if (is_listed(call))
        return sequence.items.items[position_up_to(call, sequence.items.count - 1)];
    Value packed = input_packed(call);
    return packed_item(call, packed, packed_position(call, -1));
}

static Tensor *length(Call *call) {
    return graph_map(call->graph, (Shape){0}, sequence_length(call, input_sequence(call)));
}

static Tensor *join_packed(const Call *call, Value packed, bool is_new) {
    int axis = call_axis(call, "axis", packed_item_rank(packed) + is_new);
    Tensor *joined = packed_join(call, packed, is_new ? STACKED : axis);
    return is_new ? build_move_axis(call->graph, joined, 0, axis) : joined;
}

static Tensor *join(Call *call) {
    bool is_new = call_flag(call, "new_axis");
    if (input_sequence(call).kind == VALUE_PACKED)
        return join_packed(call, input_sequence(call), is_new);
    TensorList items = input_items(call);
    if (items.count == 0)
        fail(call->context, "the sequence is empty");
    int axis = call_axis(call, "axis", rank_of(items.items[0]) + is_new);
    return (is_new ? build_stack : build_concatenate)(call->graph, items, axis);
}

static ExprList chunk_sizes(const Call *call, Size total, Size each, int64_t count) {
    if (count > MAX_SEQUENCE_LENGTH)
        fail(call->context, "a sequence may have at most %d tensors", MAX_SEQUENCE_LENGTH);
    ExprList sizes = {0};
    for (int64_t k = 0; k < count; k++)
        PUSH(call->context, sizes, index_min(each, index_subtract(total, index_scale(each, k))));
    return sizes;
}

// The specification ignores keepdims when there is a split. But PyTorch's unbind gives a split of 1
// and needs the axis gone, and ONNX Runtime obliges.
static bool drops_axis(const Call *call, Size each) {
    const Tensor *given = call_input(call, 1);
    return !call_flag(call, "keepdims") && index_is(each, 1) && (!given || rank_of(given) == 0);
}

static Value packed_chunks(const Call *call, Tensor *x, int axis, Size each, Size count) {
    if (index_is(each, 1)) {
        Tensor *stack = build_move_axis(call->graph, x, axis, 0);
        if (!drops_axis(call, each))
            stack = build_unsqueeze(call->graph, stack, axis_bit(1 + axis));
        return packed_parts(stack, STACKED, NULL, 0);
    }
    Index end = index_multiply(index_offset(index_variable(0, count), 1), each);
    Tensor *ends = graph_map(call->graph, TUPLE(count), index_min(end, size_of(x, axis)));
    return packed_parts(x, axis, ends, each->high);
}

static Value packed_by_sizes(const Call *call, Tensor *x, int axis, Tensor *sizes) {
    Graph *graph = call->graph;
    require_rank(sizes, "split", 1, 1);
    sizes = build_cast(graph, sizes, DTYPE_INT64);
    Size total = size_of(x, axis);
    Expr size = element_of(sizes);
    Interval reach = expr_interval(size);
    if (reach.low == 1 && reach.high == 1 && size_match(graph, size_of(sizes, 0), total))
        return packed_chunks(call, x, axis, graph_size(graph, 1), total);
    Expr sum = element_of(build_reduce(graph, COMBINE_SUM, sizes, axis_bit(0), false));
    if (!build_check_all(
            graph, sizes->shape,
            expr_and(expr_less_equal(expr_like(size, 0), size), expr_less_equal(size, total)),
            STATUS_SIZE) ||
        !sizes_satisfy(graph, expr_equal(sum, total)))
        fail(call->context, "the parts do not add up to axis %d: %s", axis,
             describe_shape(x, "the input"));
    int64_t longest = (int64_t)fmax(fmin(reach.high, (double)total->high), 0);
    return packed_parts(x, axis, build_scan(graph, COMBINE_SUM, sizes, 0, false, false), longest);
}

static Tensor *split(Call *call) {
    Tensor *x = call_input(call, 0), *given = call_input(call, 1);
    int axis = call_axis(call, "axis", rank_of(x));
    Size total = size_of(x, axis);
    bool has_sizes = given && rank_of(given) > 0;
    if (has_sizes && !shape_is_fixed(given->shape))
        return give(call, packed_by_sizes(call, x, axis, given));
    Size each = graph_size(call->graph, 1);
    if (given && !has_sizes) {
        Expr value = call_whole(call, call_list(call, "split").items[0]);
        if (expr_is_constant(value) && value->low < 1)
            fail(call->context, "split must be positive");
        each = index_max(call_position(call, expr_min(value, index_max(total, each)), 1, INT64_MAX),
                         each);
    }
    Size count = index_divide_up(total, each);
    if (!has_sizes && !expr_is_constant(count))
        return give(call, packed_chunks(call, x, axis, each, count));
    ExprList sizes =
        has_sizes ? part_sizes(call, "split", total) : chunk_sizes(call, total, each, count->low);
    TensorList parts = split_into(call, x, axis, sizes);
    if (drops_axis(call, each))
        for (int k = 0; k < parts.count; k++)
            parts.items[k] = build_squeeze(call->graph, parts.items[k], axis_bit(axis));
    return give(call, sequence_value(parts));
}

static Tensor *map(Call *call) {
    const Model *body = call_graph(call, "body");
    int count = input_items(call).count;
    require_count(call, "the body's list of inputs", body->inputs.count, call->input_count);
    require_count(call, "the body's list of outputs", body->outputs.count, call->output_count);
    for (int output = 0; output < call->output_count; output++)
        call->outputs[output] = sequence_value((TensorList){0});
    for (int k = 0; k < count; k++) {
        ValueList arguments = {0};
        for (int input = 0; input < call->input_count; input++) {
            Value value = call->inputs[input];
            if (value.kind == VALUE_SEQUENCE) {
                require_count(call, "each sequence", value.items.count, count);
                value = tensor_value(value.items.items[k]);
            }
            PUSH(call->context, arguments, value);
        }
        ValueList results = call_subgraph(call, body, arguments);
        for (int output = 0; output < call->output_count; output++) {
            if (results.items[output].kind != VALUE_TENSOR)
                fail(call->context, "the body's outputs must be tensors");
            PUSH(call->context, call->outputs[output].items, results.items[output].tensor);
        }
    }
    return NULL;
}

static bool has_value(const Call *call) {
    ValueKind kind = call->input_count ? call->inputs[0].kind : VALUE_ABSENT;
    return kind != VALUE_ABSENT && kind != VALUE_NOTHING;
}

static Tensor *identity(Call *call) {
    return give(call, has_value(call) ? call->inputs[0] : (Value){.kind = VALUE_NOTHING});
}

static Tensor *has_element(Call *call) {
    return graph_map(call->graph, (Shape){0}, expr_bool(call->pool, has_value(call)));
}

static Tensor *get_element(Call *call) {
    if (!has_value(call))
        fail(call->context, "the optional is empty");
    return identity(call);
}

static const Operator rows[] = {
    ROW(1, "Identity(input)", identity),
    ROW(11, "SequenceConstruct(inputs...)", construct),
    ROW(11, "SequenceEmpty(; dtype: int?)", empty),
    ROW(11, "SequenceInsert(input_sequence, tensor, position?)", insert),
    ROW(11, "SequenceErase(input_sequence, position?)", erase),
    ROW(11, "SequenceAt(input_sequence, position)", item_at),
    ROW(11, "SequenceLength(input_sequence)", length),
    ROW(11, "ConcatFromSequence(input_sequence; axis: int, new_axis: bool = 0)", join),
    ROW(11, "SplitToSequence(input, split?; axis: int = 0, keepdims: bool = 1)", split),
    ROW(17, "SequenceMap(input_sequence, additional_inputs?...; body: graph) -> outputs...", map),
    ROW(15, "Optional(input?; type: string?)", identity),
    ROW(15, "OptionalHasElement(input?)", has_element),
    ROW(15, "OptionalGetElement(input)", get_element),
};

const Family onnx_sequences = FAMILY("Sequences and optionals", rows);
