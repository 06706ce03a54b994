// ONNX's operators whose positions come from data.
#include "ops/shared/indexing.h"
#include "ops/onnx/common.h"
#include "ops/shared/formula.h"

static Tensor *gather(Call *call) {
    Tensor *x = call_input(call, 0);
    return build_gather(call->graph, x, call_input(call, 1), call_axis(call, "axis", rank_of(x)),
                        INDEXING_STRICT);
}

// The last axis of `indices` holds positions on the axes of x that follow the batch's. Returns the
// shape of the slices that they pick, and sets the position in x of each of its elements.
static Shape pick_slices(const Call *call, Tuple *position) {
    int64_t batch_dims = call_integer(call, "batch_dims");
    if (batch_dims < 0 || batch_dims >= MAX_RANK)
        fail(call->context, "batch_dims must be from 0 to one less than the rank");
    int shared = (int)batch_dims;
    Tensor *x = call_input(call, 0), *indices = call_input(call, 1);
    require_integer(indices, "indices");
    require_rank(indices, "indices", shared + 1, MAX_RANK);
    int64_t width = fixed_size(call, size_of(indices, -1), "the last size of indices");
    if (shared + width > rank_of(x))
        fail_shapes("the indices have more coordinates than the data has axes", x, indices);
    Shape rows = tuple_slice(indices->shape, 0, rank_of(indices) - 1);
    if (!shapes_match(call->graph, tuple_slice(rows, 0, shared), tuple_slice(x->shape, 0, shared)))
        fail_shapes("the batch sizes differ", x, indices);
    Shape shape = tuple_join(rows, tuple_slice(x->shape, shared + (int)width, rank_of(x)));
    require_rank_limit(call->context, shape.rank);
    Tuple at = shape_variables(shape), row = shape_variables(rows);
    *position = tuple_slice(at, 0, shared);
    for (int k = 0; k < width; k++) {
        Expr index = expr_load(indices, tuple_insert(row, row.rank, graph_size(call->graph, k)));
        tuple_push(position, resolve_index(call->graph, rows, index, size_of(x, shared + k),
                                           INDEXING_STRICT));
    }
    *position = tuple_join(*position, tuple_slice(at, rows.rank, at.rank));
    return shape;
}

// The datum of the row of a gather or a scatter.
enum { BY_ELEMENTS, BY_SLICES };

// These scatter to, and gather from, the node's indices in a tensor with the shape of its data.
static Tensor *scatter_to(const Call *call, Tensor *x, Tensor *updates, Combine combine) {
    if (call->datum == BY_ELEMENTS)
        return build_scatter_elements(call->graph, x, call_input(call, 1), updates,
                                      call_axis(call, "axis", rank_of(x)), combine,
                                      INDEXING_STRICT);
    Tuple position;
    Shape shape = pick_slices(call, &position);
    return build_scatter_at(call->graph, x, shape, position, updates, combine);
}

static Tensor *gather_from(const Call *call, Tensor *x) {
    if (call->datum == BY_ELEMENTS)
        return build_gather_elements(call->graph, x, call_input(call, 1),
                                     call_axis(call, "axis", rank_of(x)), INDEXING_STRICT);
    Tuple position;
    Shape shape = pick_slices(call, &position);
    return build_view(call->graph, x, shape, position);
}

static Tensor *gather_data(Call *call) { return gather_from(call, call_input(call, 0)); }

// The sum at each cell of its own value and its updates, each divided by the cell's count.
static Expr sum_shares(const Call *call, Tensor *counts) {
    Tensor *own = build_binary(call->graph, OP_DIVIDE,
                               build_cast(call->graph, call_input(call, 0), counts->dtype), counts);
    Tensor *others = build_binary(call->graph, OP_DIVIDE,
                                  build_cast(call->graph, call_input(call, 2), counts->dtype),
                                  gather_from(call, counts));
    return element_of(scatter_to(call, own, others, COMBINE_SUM));
}

// A sum may overflow where the mean does not, and a sum of shares cannot. Integers round down.
static Tensor *scatter_mean(const Call *call, Tensor *x, Tensor *updates) {
    Graph *graph = call->graph;
    if (x->dtype == DTYPE_BOOL)
        fail(call->context, "bools have no mean");
    DType wide = dtype_is_float(x->dtype) ? DTYPE_FLOAT64 : dtype_summed(x->dtype);
    Tensor *counts = scatter_to(call, build_filled(graph, x->shape, wide, 1),
                                build_filled(graph, updates->shape, wide, 1), COMBINE_SUM);
    Expr count = element_of(counts);
    Expr sum = element_of(scatter_to(call, build_cast(graph, x, wide),
                                     build_cast(graph, updates, wide), COMBINE_SUM));
    Expr mean = NULL;
    if (dtype_is_float(wide)) {
        mean = expr_divide(sum, count);
        if (x->dtype == wide)
            mean = expr_select(formula_apply((Activation){.formula = FORMULA_IS_FINITE}, sum), mean,
                               sum_shares(call, counts));
    } else {
        Expr whole = sum_shares(call, counts);
        Expr rest = expr_subtract(sum, expr_multiply(whole, count)); // exact, though both may wrap
        mean =
            expr_add(whole, expr_divide(expr_subtract(rest, formula_modulo(rest, count)), count));
    }
    return build_map(graph, x->shape, mean, x->dtype);
}

static Tensor *scatter_updates(Call *call) {
    enum { MEAN = COMBINE_MIN + 1 };
    Tensor *x = call_input(call, 0), *updates = call_input(call, 2);
    require_same_dtype(x, updates);
    int reduction = call_choice(call, "reduction");
    return reduction == MEAN ? scatter_mean(call, x, updates)
                             : scatter_to(call, x, updates, reduction);
}

// Fails, or else has the run check, unless each element of `values` is in [0, most].
static void require_at_most(const Call *call, Tensor *values, Index most, const char *role) {
    require_integer(values, role);
    Expr value = expr_cast(element_of(values), DTYPE_INT64);
    Expr fits = expr_and(expr_less_equal(expr_like(value, 0), value), expr_less_equal(value, most));
    if (!build_check_all(call->graph, values->shape, fits, STATUS_INDEX))
        fail(call->context, "a value of %s is out of range", role);
}

static Tensor *update_cache(Call *call) {
    Tensor *cache = call_input(call, 0), *update = call_input(call, 1),
           *starts = call_input(call, 2);
    int axis = call_axis(call, "axis", rank_of(cache));
    require_rank(update, "update", rank_of(cache), rank_of(cache));
    Size capacity = size_of(cache, axis), count = size_of(update, axis);
    require_shape(call->graph, update, "update", tuple_with(cache->shape, axis, count));
    if (axis == 0 || !sizes_satisfy(call->graph, index_less_equal(count, capacity)))
        fail_shapes("the update must fit in the cache, along an axis after the first", cache,
                    update);
    Tuple at = shape_variables(update->shape);
    if (starts) {
        require_shape(call->graph, starts, "write_indices", TUPLE(size_of(cache, 0)));
        Expr slot = expr_add(item_of(starts, at.at[0]), at.at[axis]);
        if (call_choice(call, "mode"))
            slot = formula_modulo(slot, capacity);
        else
            require_at_most(call, starts, index_subtract(capacity, count), "write_indices");
        at.at[axis] = index_clamp(slot, index_offset(capacity, -1));
    }
    return build_scatter_at(call->graph, cache, update->shape, at, update, COMBINE_ASSIGN);
}

static Tensor *reverse_sequence(Call *call) {
    Tensor *x = call_input(call, 0), *lengths = call_input(call, 1);
    require_rank(x, "input", 2, MAX_RANK);
    int batch = call_axis(call, "batch_axis", 2), time = call_axis(call, "time_axis", 2);
    if (batch == time)
        fail(call->context, "batch_axis and time_axis must differ");
    require_shape(call->graph, lengths, "sequence_lens", TUPLE(size_of(x, batch)));
    require_at_most(call, lengths, size_of(x, time), "sequence_lens");
    Tuple at = shape_variables(x->shape);
    Expr length = expr_cast(item_of(lengths, at.at[batch]), DTYPE_INT64), step = at.at[time];
    Expr source =
        expr_select(expr_less(step, length), expr_subtract(length, index_offset(step, 1)), step);
    at.at[time] = index_clamp(source, index_offset(size_of(x, time), -1));
    return build_view(call->graph, x, x->shape, at);
}

// The choices before the mean are in the order of Combine.
#define REDUCTION "reduction: none|add|mul|max|min|mean = none"

static const Operator rows[] = {
    ROW(1, "Gather(data, indices; axis: int = 0)", gather),
    ROW(11, "GatherElements(data, indices; axis: int = 0)", gather_data, BY_ELEMENTS),
    ROW(11, "GatherND(data, indices; batch_dims: int = 0)", gather_data, BY_SLICES),
    ROW(9, "Scatter(data, indices, updates; axis: int = 0)", scatter_updates, BY_ELEMENTS),
    ROW(11, "ScatterElements(data, indices, updates; axis: int = 0, " REDUCTION ")",
        scatter_updates, BY_ELEMENTS),
    ROW(11, "ScatterND(data, indices, updates; " REDUCTION ")", scatter_updates, BY_SLICES),
    ROW(24,
        "TensorScatter(past_cache, update, write_indices?; axis: int = -2, "
        "mode: linear|circular = linear)",
        update_cache),
    ROW(10, "ReverseSequence(input, sequence_lens; batch_axis: int = 1, time_axis: int = 0)",
        reverse_sequence),
};

const Family onnx_indexing = FAMILY("Indexing", rows);
