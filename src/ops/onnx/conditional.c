// If. It becomes two loops of the IR that each run at most once. Where the results of its branches
// differ in rank, the choice is made at compile time.
#include <string.h>

#include "base/integer.h"
#include "ir/measure.h"
#include "ir/print.h"
#include "ops/onnx/common.h"
#include "ops/onnx/packed.h"
#include "ops/onnx/subgraph.h"

static void choose_branch(void *data) {
    Call *call = data;
    const char *name = known_truth(call, call_input(call, 0)) ? "then_branch" : "else_branch";
    FOR_EACH_OF (result, run_subgraph(call, name, (ValueList){0}, call->output_count))
        call->outputs[result_at] = result;
}

// A branch's results, as the nodes after it see them. They are zeros if it did not run.
static ValueList build_branch(const Call *call, const char *name, Expr condition) {
    Loop *loop = loop_begin(call->graph, graph_size(call->graph, 1));
    loop->condition = condition;
    ValueList results = run_subgraph(call, name, (ValueList){0}, call->output_count);
    typedef LIST(Export *) ExportList;
    ExportList *exports = NEW(call->context, ExportList, results.count);
    FOR_EACH (result, results) {
        TensorList parts = value_parts(call, result);
        FOR_EACH (part, parts)
            PUSH(call->context, exports[result_at], export_last(call, loop, part));
    }
    loop_end(call->graph, loop);
    FOR_EACH (result, results) {
        TensorList parts = {0};
        FOR_EACH (part, exports[result_at])
            PUSH(call->context, parts, export_finish(call, part));
        results.items[result_at] = value_with_parts(result, parts);
    }
    return results;
}

// Where the branches' sizes differ, the run measures the one that it took.
static Tensor *choose_tensor(const Call *call, const char *name, Expr condition, Tensor *a,
                             Tensor *b) {
    Graph *graph = call->graph;
    Shape shape = a->shape;
    if (a->dtype != b->dtype || shape.rank != rank_of(b))
        fail(call->context, "a run-time decision cannot choose between %s and %s", type_text(a),
             type_text(b));
    for (int axis = 0; axis < shape.rank; axis++) {
        Size first = size_of(a, axis), second = size_of(b, axis);
        if (first == second)
            continue;
        shape.at[axis] =
            graph_measure(graph, name, expr_select(condition, first, second),
                          smaller(first->low, second->low), larger(first->high, second->high));
        PUSH(call->context, graph->counts, shape.at[axis]);
    }
    Tuple at = shape_variables(shape);
    return graph_map(graph, shape, expr_select(condition, expr_load(a, at), expr_load(b, at)));
}

static Value choose_value(const Call *call, const char *name, Expr condition, Value a, Value b) {
    if (is_sequence(a) != is_sequence(b))
        fail(call->context, "a run-time decision cannot choose between a tensor and a sequence");
    if (a.kind == VALUE_PACKED || a.kind != b.kind || a.items.count != b.items.count) {
        Packing packing = packing_of_both(call, packing_of(call, is_empty_list(a) ? b : a, NULL),
                                          packing_of(call, is_empty_list(b) ? a : b, NULL));
        a = sequence_pack(call, a, packing);
        b = sequence_pack(call, b, packing);
    }
    TensorList firsts = value_parts(call, a), seconds = value_parts(call, b), chosen = {0};
    FOR_EACH (first, firsts)
        PUSH(call->context, chosen,
             choose_tensor(call, name, condition, first, seconds.items[first_at]));
    return value_with_parts(a, chosen);
}

static void build_branches(void *data) {
    Call *call = data;
    Expr condition = truth_of(call_input(call, 0));
    ValueList taken = build_branch(call, "then_branch", condition);
    ValueList other = build_branch(call, "else_branch", expr_not(condition));
    FOR_EACH (name, call->node->outputs)
        call->outputs[name_at] =
            choose_value(call, name, condition, taken.items[name_at], other.items[name_at]);
}

static bool gives_packed(const Call *call) {
    for (int k = 0; k < call->output_count; k++)
        if (call->outputs[k].kind == VALUE_PACKED)
            return true;
    return false;
}

// A packed sequence cannot be an output of the model, so the examples settle its length if they
// can. If no way works, both messages matter.
static Tensor *conditional(Call *call) {
    Expr known = folded_element(call_input(call, 0), "the condition");
    if (known && expr_is_constant(known)) {
        choose_branch(call);
        return NULL;
    }
    Graph before = *call->graph;
    const char *first = try_building(call, build_branches, call);
    if (!first && gives_packed(call) && call_is_known(call, call_input(call, 0))) {
        *call->graph = before;
        choose_branch(call);
    }
    const char *second = first ? try_building(call, choose_branch, call) : NULL;
    if (!second)
        return NULL;
    call->context->place = NULL;
    bool is_same = strcmp(first, second) == 0;
    fail(call->context, "%s%s%s", first, is_same ? "" : "\n", is_same ? "" : second);
}

static const Operator rows[] = {
    ROW(1, "If(cond; then_branch: graph, else_branch: graph) -> outputs...", conditional),
};
const Family onnx_conditionals = FAMILY("Conditionals", rows);
