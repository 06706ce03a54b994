// ONNX's operators that sort, or that keep as many elements as the data decides.
#include "ops/onnx/selection.h"

#include "ir/procedure.h"
#include "ops/onnx/common.h"
#include "ops/shared/indexing.h"
#include "ops/shared/reduce.h"

// Positions that are known to be in range.
static Tensor *take(const Call *call, Tensor *x, Tensor *positions, int axis) {
    return build_gather(call->graph, x, positions, axis, INDEXING_CLAMP);
}

static Tensor *as_vector(const Call *call, Tensor *x) {
    return build_reshape(call->graph, x, TUPLE(shape_count(call->pool, x->shape)));
}

// Exporters ask about one mask again and again, and the answers should have one size.
static const ProcedureCall *earlier_search(const Graph *graph, const Tensor *mask) {
    for (int k = graph->nodes.count - 1; k >= 0 && graph->nodes.items[k] != mask->writer; k--) {
        const Node *node = graph->nodes.items[k];
        if (node->kind == NODE_CALL && node->call.procedure == &procedure_find_set &&
            node->call.inputs.items[0] == mask)
            return &node->call;
    }
    return NULL;
}

// The offsets of the elements that are not zero. Their number is a size that is named after the
// node's first output.
static Tensor *find_set(const Call *call, Tensor *x) {
    Size count = shape_count(call->pool, x->shape);
    Tensor *mask = build_cast(call->graph, x, DTYPE_BOOL);
    const ProcedureCall *earlier = earlier_search(call->graph, mask);
    Tensor *offsets =
        earlier ? earlier->outputs.items[0] : tensor_new(call->pool, DTYPE_INT64, TUPLE(count));
    Tensor *found =
        earlier ? earlier->outputs.items[1] : tensor_new(call->pool, DTYPE_INT64, (Shape){0});
    if (!earlier)
        graph_call(call->graph, &procedure_find_set, TUPLE(count), TENSORS(mask),
                   TENSORS(offsets, found));
    Size size = call_count(call, element_of(found), count);
    return build_narrow(call->graph, offsets, 0, graph_size(call->graph, 0), size);
}

// The position in `shape` of the offset that is item `item` of a vector.
static Tuple position_at(const Call *call, Tensor *offsets, Index item, Shape shape) {
    Size last = index_offset(shape_count(call->pool, shape), -1);
    return shape_unflatten(shape, index_clamp(item_of(offsets, item), last));
}

// The expression that `which` picks.
static Expr choose(Index which, const Expr *choices, int count) {
    Expr chosen = index_constant(which->pool, 0);
    for (int k = count - 1; k >= 0; k--)
        chosen = k == count - 1
                     ? choices[k]
                     : expr_select(index_less_equal(which, index_constant(which->pool, k)),
                                   choices[k], chosen);
    return chosen;
}

static Tensor *nonzero(Call *call) {
    Tensor *x = call_input(call, 0), *offsets = find_set(call, x);
    Shape shape = TUPLE(graph_size(call->graph, rank_of(x)), size_of(offsets, 0));
    if (shape_max_count(shape) == 0)
        return build_filled(call->graph, shape, DTYPE_INT64, 0);
    Tuple at = shape_variables(shape), position = position_at(call, offsets, at.at[1], x->shape);
    return graph_map(call->graph, shape, choose(at.at[0], position.at, position.rank));
}

// The input, flattened unless the node has an axis; and that axis.
static Tensor *input_along(const Call *call, int *axis) {
    Tensor *x = call_input(call, 0);
    *axis = call_has(call, "axis") ? call_axis(call, "axis", rank_of(x)) : 0;
    return call_has(call, "axis") ? x : as_vector(call, x);
}

// A condition that is too short leaves the rest out, and one that is too long is cut.
static Tensor *compress(Call *call) {
    int axis = 0;
    Tensor *x = input_along(call, &axis), *condition = call_input(call, 1);
    require_rank(condition, "condition", 1, 1);
    condition = build_narrow(call->graph, condition, 0, graph_size(call->graph, 0),
                             index_min(size_of(condition, 0), size_of(x, axis)));
    return take(call, x, find_set(call, condition), axis);
}

Tensor *sorted_order(const Call *call, Tensor *x, int axis, Size wanted, bool descending) {
    Graph *graph = call->graph;
    bool is_real = dtype_is_float(x->dtype);
    Expr key = expr_cast(element_of(x), is_real ? DTYPE_FLOAT64 : DTYPE_INT64);
    if (x->dtype == DTYPE_UINT64)
        key = expr_binary(OP_XOR, key, graph_size(graph, INT64_MIN));
    Shape rows = tuple_slice(x->shape, 0, axis);
    Size width = shape_count(call->pool, tuple_slice(x->shape, axis + 1, rank_of(x)));
    Tensor *order = tensor_new(call->pool, DTYPE_INT64, tuple_join(rows, TUPLE(wanted)));
    Size row_count = shape_count(call->pool, rows), direction = graph_size(graph, descending);
    if (dtype_computed(x->dtype) == DTYPE_FLOAT32 && index_is(width, 1) &&
        size_of(x, axis)->high <= UINT32_MAX)
        return graph_call(graph, &procedure_sort_floats,
                          TUPLE(row_count, size_of(x, axis), wanted, direction),
                          TENSORS(build_cast(graph, x, DTYPE_FLOAT32)), TENSORS(order));
    Tuple sizes =
        TUPLE(row_count, size_of(x, axis), width, wanted, graph_size(graph, is_real), direction);
    return graph_call(graph, &procedure_sort, sizes, TENSORS(graph_map(graph, x->shape, key)),
                      TENSORS(order));
}

static Size count_wanted(const Call *call, Size most) {
    ExprList values = call_list(call, "k");
    require_count(call, "k", values.count, 1);
    Expr k = call_whole(call, values.items[0]);
    if (expr_is_index(k))
        return call_size(call, k);
    sizes_satisfy(call->graph,
                  expr_and(expr_less_equal(expr_like(k, 0), k), expr_less_equal(k, most)));
    return call_count(call, k, most);
}

// The result is always sorted, which `sorted = 0` allows too.
static Tensor *top_k(Call *call) {
    Tensor *x = call_input(call, 0);
    int axis = call_axis(call, "axis", rank_of(x)), last = rank_of(x) - 1;
    Size wanted = count_wanted(call, size_of(x, axis));
    if (!sizes_satisfy(call->graph, index_less_equal(wanted, size_of(x, axis))))
        fail(call->context, "k is larger than axis %d: %s", axis, describe_shape(x, "X"));
    Tensor *order = sorted_order(call, build_move_axis(call->graph, x, axis, last), last, wanted,
                                 call_flag(call, "largest"));
    order = build_move_axis(call->graph, order, last, axis);
    call_set_output(call, 1, order);
    return build_gather_elements(call->graph, x, order, axis, INDEXING_CLAMP);
}

// Whether each of the sorted slices differs from the one before it. NaN equals NaN here.
static Tensor *starts_of_runs(const Call *call, Tensor *sorted) {
    Tuple at = shape_variables(sorted->shape);
    Index zero = graph_size(call->graph, 0), one = graph_size(call->graph, 1);
    Expr own = element_of(sorted);
    Expr before = expr_load(sorted, tuple_with(at, 0, index_max(index_offset(at.at[0], -1), zero)));
    Expr differs = expr_and(expr_not(expr_equal(own, before)),
                            expr_or(expr_equal(own, own), expr_equal(before, before)));
    Tensor *changes = build_reduce_term(call->graph, COMBINE_MAX, sorted->shape, differs,
                                        axes_between(1, at.rank), DTYPE_BOOL);
    return graph_map(call->graph, changes->shape,
                     expr_or(element_of(changes), index_less(at.at[0], one)));
}

// The vector that has values[k] at order[k].
static Tensor *unsorted(const Call *call, Tensor *order, Tensor *values) {
    return build_scatter(call->graph, build_filled(call->graph, order->shape, DTYPE_INT64, 0),
                         order, values, 0, COMBINE_ASSIGN, INDEXING_CLAMP);
}

static Tensor *unique(Call *call) {
    Graph *graph = call->graph;
    int axis = 0;
    Tensor *x = input_along(call, &axis), *slices = build_move_axis(call->graph, x, axis, 0);
    Tensor *order = sorted_order(call, slices, 0, size_of(x, axis), false);
    Tensor *is_start = starts_of_runs(call, take(call, slices, order, 0));
    Tensor *firsts = take(call, order, find_set(call, is_start), 0);
    Tensor *runs =
        build_scan(graph, COMBINE_SUM, build_cast(graph, is_start, DTYPE_INT64), 0, false, false);
    Tensor *inverse = unsorted(call, order, build_with_number(graph, OP_SUBTRACT, runs, 1));
    if (!call_flag(call, "sorted")) { // in order of first appearance
        Size count = size_of(firsts, 0);
        Tensor *appearance = sorted_order(call, firsts, 0, count, false);
        Tensor *ranks = graph_map(graph, TUPLE(count), index_variable(0, count));
        firsts = take(call, firsts, appearance, 0);
        inverse = take(call, unsorted(call, appearance, ranks), inverse, 0);
    }
    call_set_output(call, 1, firsts);
    call_set_output(call, 2, inverse);
    call_set_output(call, 3,
                    build_scatter(graph, build_filled(graph, firsts->shape, DTYPE_INT64, 0),
                                  inverse, build_filled(graph, inverse->shape, DTYPE_INT64, 1), 0,
                                  COMBINE_SUM, INDEXING_CLAMP));
    return take(call, x, firsts, axis);
}

// Each box as its low corner and then its high one.
static Tensor *corners_of(const Call *call, Tensor *boxes) {
    Tuple at = shape_variables(boxes->shape);
    Size two = graph_size(call->graph, 2);
    Index axis = index_modulo(at.at[2], two);
    Expr first = expr_load(boxes, tuple_with(at, 2, axis));
    Expr second = expr_load(boxes, tuple_with(at, 2, index_add(axis, two)));
    Expr low = expr_min(first, second), high = expr_max(first, second);
    if (call_flag(call, "center_point_box")) {
        Expr reach = expr_multiply(second, expr_like(second, 0.5));
        low = expr_subtract(first, reach);
        high = expr_add(first, reach);
    }
    return build_map(call->graph, boxes->shape, expr_select(index_less(at.at[2], two), low, high),
                     DTYPE_FLOAT32);
}

static Expr optional_scalar(const Call *call, int position, DType dtype) {
    Tensor *input = input_unless_empty(call, position);
    return input ? expr_cast(only_element(input, "each limit"), dtype)
                 : expr_number(call->pool, dtype, 0);
}

Tensor *build_suppression(Graph *graph, Tensor *corners, Tensor *scores, Expr is_eligible,
                          Expr overlap, Size most) {
    return graph_call(
        graph, &procedure_suppress, tuple_join(scores->shape, TUPLE(most)),
        TENSORS(corners, scores, graph_map(graph, scores->shape, is_eligible),
                graph_map(graph, (Shape){0}, overlap)),
        TENSORS(tensor_new(graph->pool, DTYPE_INT64, tuple_with(scores->shape, 2, most)),
                tensor_new(graph->pool, DTYPE_INT64, TUPLE(size_of(scores, 2))),
                tensor_new(graph->pool, DTYPE_FLOAT32,
                           TUPLE(index_offset(most, 7), graph_size(graph, 4)))));
}

static Tensor *suppress(Call *call) {
    Graph *graph = call->graph;
    Tensor *boxes = call_input(call, 0),
           *scores = build_cast(graph, call_input(call, 1), DTYPE_FLOAT32);
    require_rank(scores, "scores", 3, 3);
    Size count = size_of(scores, 2);
    require_shape(graph, boxes, "boxes", TUPLE(size_of(scores, 0), count, graph_size(graph, 4)));
    Expr most = expr_max(optional_scalar(call, 2, DTYPE_INT64), graph_size(graph, 0));
    Shape slots =
        tuple_with(scores->shape, 2, expr_is_constant(most) ? index_min(most, count) : count);
    Expr eligible = input_unless_empty(call, 4)
                        ? expr_less(optional_scalar(call, 4, DTYPE_FLOAT32), element_of(scores))
                        : expr_bool(call->pool, true);
    Tensor *chosen = build_suppression(graph, corners_of(call, boxes), scores, eligible,
                                       optional_scalar(call, 3, DTYPE_FLOAT32), slots.at[2]);
    Expr is_filled = expr_and(expr_less(graph_size(graph, -1), element_of(chosen)),
                              expr_less(shape_variables(slots).at[2], most));
    Tensor *filled = find_set(call, graph_map(graph, slots, is_filled));
    Shape shape = TUPLE(size_of(filled, 0), graph_size(graph, 3));
    if (shape_max_count(shape) == 0)
        return build_filled(graph, shape, DTYPE_INT64, 0);
    Tuple at = shape_variables(shape), slot = position_at(call, filled, at.at[0], slots);
    Expr columns[] = {slot.at[0], slot.at[1], expr_load(chosen, slot)};
    return graph_map(graph, shape, choose(at.at[1], columns, COUNT_OF(columns)));
}

#define TOP_K_REST "axis: int = -1, largest: bool = 1, sorted: bool = 1) -> Values, Indices?"

static const Operator rows[] = {
    ROW(9, "NonZero(X)", nonzero),
    ROW(9, "Compress(input, condition; axis: int?)", compress),
    ROW(1, "TopK(X; k: int, " TOP_K_REST, top_k),
    ROW(10, "TopK(X, k; " TOP_K_REST, top_k),
    ROW(11, "Unique(X; axis: int?, sorted: bool = 1) -> Y, indices?, inverse_indices?, counts?",
        unique),
    ROW(10,
        "NonMaxSuppression(boxes, scores, max_output_boxes_per_class?, iou_threshold?, "
        "score_threshold?; center_point_box: bool = 0)",
        suppress),
};

const Family onnx_selection = FAMILY("Sorting and selection", rows);
