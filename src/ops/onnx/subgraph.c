// Building a subgraph as the body of a loop.
#include "ops/onnx/subgraph.h"

#include "base/text.h"
#include "ir/fold.h"
#include "ir/measure.h"
#include "ops/onnx/common.h"

Tensor *plain_tensor(const Call *call, Value value) {
    if (value.kind != VALUE_TENSOR)
        fail(call->context,
             "the subgraph must give a tensor here, not a sequence or an empty optional");
    return value.tensor;
}

ValueList run_subgraph(const Call *call, const char *name, ValueList arguments, int count) {
    ValueList results = call_subgraph(call, call_graph(call, name), arguments);
    if (results.count != count)
        fail(call->context, "%s has %d outputs, but needs %d", name, results.count, count);
    return results;
}

Expr folded_element(Tensor *tensor, const char *role) {
    only_element(tensor, role);
    const Expr *elements = fold_elements(tensor);
    return elements ? elements[0] : NULL;
}

Expr truth_of(Tensor *condition) {
    return expr_cast(only_element(condition, "the condition"), DTYPE_BOOL);
}

bool known_truth(const Call *call, Tensor *condition) {
    truth_of(condition);
    Expr truth = expr_cast(call_elements(call, condition)[0], DTYPE_BOOL);
    if (!expr_is_constant(truth))
        fail(call->context, "the condition depends on a run-time size; give --dim a single size");
    return truth->value.integer;
}

const char *try_building(const Call *call, void (*build)(void *), void *argument) {
    Context *context = call->context;
    Graph before = *call->graph;
    if (context_try(context, build, argument))
        return NULL;
    if (context->failure != FAILURE_INPUT)
        fail_again(context);
    *call->graph = before;
    context->failure = FAILURE_NONE;
    return format_string(context, "%s", context->message);
}

static Tensor *carry_out(Graph *graph, Loop *loop, Tensor *value) {
    Tensor *state = loop_carry_zeros(graph, loop, value->dtype, value->shape);
    loop_update(graph, loop, state, value);
    return state;
}

static Export *export_by(const Call *call, Loop *loop, Tensor *result, bool is_stacked) {
    Graph *graph = call->graph;
    Export *export = NEW(call->context, Export, 1);
    require_rank_limit(call->context, rank_of(result) + is_stacked);
    Tuple begins = result->shape, ends = result->shape;
    for (int axis = 0; axis < rank_of(result); axis++) {
        Size size = size_of(result, axis);
        begins.at[axis] = ends.at[axis] = graph_size(graph, 0);
        if (loop_can_export(loop, TUPLE(size)))
            continue;
        ends.at[axis] = index_subtract(graph_size(graph, size->high), size);
        Tensor *state = carry_out(graph, loop, graph_map(graph, (Shape){0}, size));
        sizes_satisfy(graph, expr_or(index_less(loop->counter, graph_size(graph, 1)),
                                     expr_equal(element_of(state), size)));
        export->sizes[is_stacked + axis] = state;
    }
    Tensor *padded = tuple_equal(begins, ends)
                         ? result
                         : build_pad(graph, result, begins, ends, PAD_CONSTANT, NULL);
    export->padded = (is_stacked ? loop_stack : carry_out)(graph, loop, padded);
    return export;
}

Export *export_last(const Call *call, Loop *loop, Tensor *result) {
    return export_by(call, loop, result, false);
}

Export *export_stacked(const Call *call, Loop *loop, Tensor *result) {
    return export_by(call, loop, result, true);
}

Tensor *export_finish(const Call *call, const Export *export) {
    Shape shape = export->padded->shape;
    for (int axis = 0; axis < shape.rank; axis++)
        if (export->sizes[axis])
            shape.at[axis] =
                graph_measure(call->graph, call_size_name(call), element_of(export->sizes[axis]), 0,
                              shape.at[axis]->high);
    return build_view(call->graph, export->padded, shape, shape_variables(shape));
}
