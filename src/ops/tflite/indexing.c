// TFLite's operators whose positions come from data, and those that make tensors from sizes.
#include "ops/shared/indexing.h"

#include "ir/fold.h"
#include "ir/print.h"
#include "ir/procedure.h"
#include "ops/tflite/fixed_point.h"

// The first `shared` axes are those of both x and the indices.
static Tensor *gather(Call *call) {
    Tensor *x = call_input(call, 0), *indices = call_input(call, 1);
    int axis = call_axis(call, "axis", rank_of(x));
    int64_t shared = call_integer(call, "batch_dims");
    shared += shared < 0 ? rank_of(indices) : 0;
    if (!shared)
        return build_gather(call->graph, x, indices, axis, INDEXING_STRICT);
    require_integer(indices, "the indices");
    if (shared < 0 || shared > axis || shared > rank_of(indices) ||
        !shapes_match(call->graph, tuple_slice(x->shape, 0, (int)shared),
                      tuple_slice(indices->shape, 0, (int)shared)))
        fail_shapes("batch_dims must count axes before `axis` that the two share", x, indices);
    Shape own = tuple_slice(indices->shape, (int)shared, rank_of(indices));
    require_rank_limit(call->context, rank_of(x) - 1 + own.rank);
    Shape shape = tuple_join(tuple_join(tuple_slice(x->shape, 0, axis), own),
                             tuple_slice(x->shape, axis + 1, rank_of(x)));
    Tuple at = shape_variables(shape);
    Tuple item =
        tuple_join(tuple_slice(at, 0, (int)shared), tuple_slice(at, axis, axis + own.rank));
    Index picked = resolve_index(call->graph, indices->shape, element_of(indices), size_of(x, axis),
                                 INDEXING_STRICT);
    Tuple front = tuple_insert(tuple_slice(at, 0, axis), axis, expr_substitute(picked, &item));
    return build_view(call->graph, x, shape,
                      tuple_join(front, tuple_slice(at, axis + own.rank, at.rank)));
}

static Tensor *embedding_lookup(Call *call) {
    require_rank(call_input(call, 1), "the table", 1, MAX_RANK);
    return build_gather(call->graph, call_input(call, 1), call_input(call, 0), 0, INDEXING_STRICT);
}

static Tensor *gather_slices(Call *call) {
    return call_operator(call, (ModelNode){.op = "onnx.GatherND"}, call_inputs(call, 0));
}

static Tensor *scatter_slices(Call *call) {
    static const char *const sum = "add";
    Attribute reduction = {"reduction", ATTRIBUTE_STRING, false, 1, .strings = &sum};
    Tensor *updates = call_input(call, 1);
    Tensor *zeros = build_filled(call->graph, call_shape(call, "shape"), updates->dtype, 0);
    return call_operator(call,
                         (ModelNode){.op = "onnx.ScatterND", .attributes = {&reduction, 1, 0}},
                         TENSORS(zeros, call_input(call, 0), updates));
}

// A start is moved back until the update fits.
static Tensor *update_slice(Call *call) {
    Tensor *x = call_input(call, 0), *update = call_input(call, 1);
    require_same_dtype(x, update);
    require_integer(call_input(call, 2), "the starts");
    require_rank(update, "the update", rank_of(x), rank_of(x));
    require_shape(call->graph, call_input(call, 2), "the starts",
                  TUPLE(graph_size(call->graph, rank_of(x))));
    const Expr *starts = fold_trace(call_input(call, 2));
    Tuple at = shape_variables(update->shape);
    for (int axis = 0; axis < at.rank; axis++) {
        Size room = index_subtract(size_of(x, axis), size_of(update, axis));
        if (!sizes_satisfy(call->graph, index_nonnegative(room)))
            fail_shapes("the update must fit", x, update);
        at.at[axis] = index_add(at.at[axis], index_clamp(starts[axis], room));
    }
    return build_scatter_at(call->graph, x, update->shape, at, update, COMBINE_ASSIGN);
}

static Tensor *where(Call *call) {
    Tensor *positions =
        call_operator(call, (ModelNode){.op = "onnx.NonZero"}, call_inputs(call, 0));
    return build_transpose(call->graph, positions, (Integers){0});
}

static Tensor *one_hot(Call *call) {
    Tensor *indices = call_input(call, 0);
    require_integer(indices, "the indices");
    require_rank_limit(call->context, rank_of(indices) + 1);
    int axis = call_axis(call, "axis", rank_of(indices) + 1);
    Shape shape = tuple_insert(indices->shape, axis, single_size(call, "depth"));
    Tuple at = shape_variables(shape);
    Expr is_on = expr_equal(expr_load(indices, tuple_remove(at, axis)), at.at[axis]);
    return graph_map(call->graph, shape,
                     expr_select(is_on, only_element(call_input(call, 2), "the value for on"),
                                 only_element(call_input(call, 3), "the value for off")));
}

static Tensor *shape_of(Call *call) {
    return build_vector(call->graph, call_input(call, 0)->shape, result_dtype(call));
}

static Tensor *rank(Call *call) {
    return build_filled(call->graph, (Shape){0}, DTYPE_INT32, rank_of(call_input(call, 0)));
}

static Tensor *broadcast_shapes(Call *call) {
    Shape first = call_shape(call, "a"), other = call_shape(call, "b"), shape = first;
    if (!broadcast_with(call->graph, &shape, other))
        fail_misfit(call->context, "%s and %s do not broadcast", shape_text(call->context, first),
                    shape_text(call->context, other));
    return build_vector(call->graph, shape, result_dtype(call));
}

static Tensor *fill(Call *call) {
    return graph_map(call->graph, call_shape(call, "shape"),
                     only_element(call_input(call, 1), "the value"));
}

// Its levels are 0, whatever the zero point.
static Tensor *zeros_like(Call *call) {
    return build_filled(call->graph, call_input(call, 0)->shape, call_input(call, 0)->dtype, 0);
}

static Tensor *range(Call *call) {
    return call_operator(call, (ModelNode){.op = "onnx.Range"}, call_inputs(call, 0));
}

static const Operator rows[] = {
    BUILTIN("GATHER(x, indices; axis: int = 0, batch_dims: int = 0, " TYPES ")", gather),
    BUILTIN("GATHER_ND(x, indices; " TYPES ")", gather_slices),
    BUILTIN("EMBEDDING_LOOKUP(indices, table; " TYPES ")", embedding_lookup),
    BUILTIN("SCATTER_ND(indices, updates, shape; " TYPES ")", scatter_slices),
    BUILTIN("DYNAMIC_UPDATE_SLICE(x, update, starts; " TYPES ")", update_slice),
    BUILTIN("WHERE(condition; " TYPES ")", where),
    BUILTIN("ONE_HOT(indices, depth, on, off; axis: int = 0, " TYPES ")", one_hot),
    BUILTIN("SHAPE(x; " TYPES ")", shape_of),
    BUILTIN("RANK(x; " TYPES ")", rank),
    BUILTIN("BROADCAST_ARGS(a, b; " TYPES ")", broadcast_shapes),
    BUILTIN("FILL(shape, value; " TYPES ")", fill),
    BUILTIN("ZEROS_LIKE(x; " TYPES ")", zeros_like),
    BUILTIN("RANGE(start, limit, delta; " TYPES ")", range),
};

const Family tflite_indexing = FAMILY("Indexing and shapes", rows);
