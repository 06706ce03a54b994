// Building the nodes of a graph or subgraph, in a scope of names.
#include "ops/scope.h"

#include <limits.h>
#include <string.h>

#include "base/integer.h"
#include "base/text.h"
#include "ops/scales.h"
#include "ops/signature.h"

enum { MAX_SCOPE_DEPTH = 64, MAX_LISTED_OPERATORS = 32 };

const Value *scope_find(const Scope *scope, const char *name) {
    for (; scope; scope = scope->outer) {
        const Value *value = map_get(&scope->values, name);
        if (value)
            return value;
    }
    return NULL;
}

void scope_define(Scope *scope, const char *name, Value value) {
    Context *context = scope->build->context;
    if (value.kind == VALUE_TENSOR)
        value.tensor = differentiable_tensor(scope, name, value.tensor);
    if (value.kind == VALUE_TENSOR && !value.tensor->name)
        value.tensor->name = name;
    map_put(context, &scope->values, name, duplicate(context, &value, 1, sizeof value));
}

// The version of an ONNX operator's domain, or the newest if none is stated; 0 for other operators.
static int scope_opset(const Scope *scope, const char *op) {
    const char *domain = operator_domain(scope->build->context, op);
    for (; domain && scope; scope = scope->outer)
        FOR_EACH (opset, scope->model->opsets)
            if (strcmp(opset.domain, domain) == 0)
                return opset.version;
    return domain ? INT_MAX : 0;
}

static const char *node_name(const ModelNode *node) {
    if (node->name && node->name[0])
        return node->name;
    return node->outputs.count ? node->outputs.items[0] : "";
}

const char *node_place(const Scope *scope, const ModelNode *node) {
    Context *context = scope->build->context;
    int opset = scope_opset(scope, node->op);
    const char *version =
        opset && opset < INT_MAX ? format_string(context, ", opset %d", opset) : "";
    return format_string(context, "%s: node \"%s\" (%s%s)",
                         node->place ? node->place : scope->model->path, node_name(node), node->op,
                         version);
}

StringList model_output_names(Context *context, const Model *model) {
    StringList names = {0};
    for (int k = 0; k < model->outputs.count; k++)
        PUSH(context, names, model->outputs.items[k].name);
    return names;
}

static const Operator *find_row(const Scope *scope, const ModelNode *node) {
    return catalog_find(&scope->build->catalog, node->op, scope_opset(scope, node->op));
}

static const Signature *find_signature(Build *build, const Operator *row) {
    const Signature *signature = map_get_pointer(&build->signatures, row);
    if (!signature) {
        signature = signature_parse(build->context, row);
        map_put_pointer(build->context, &build->signatures, row, signature);
    }
    return signature;
}

int scope_deeper(Context *context, int depth) {
    if (depth == MAX_SCOPE_DEPTH)
        fail(context, "subgraphs and functions are nested more than %d deep", MAX_SCOPE_DEPTH);
    return depth + 1;
}

static Scope inner_scope(const Scope *outer, const Model *model) {
    int depth = scope_deeper(outer->build->context, outer->depth);
    return (Scope){.build = outer->build, .outer = outer, .model = model, .depth = depth};
}

// One message for each operator that has no row, about the first node that uses it.
typedef struct {
    StringList messages;
    Map seen; // operators by name, and subgraphs by address
} Unsupported;

static void find_unsupported(const Scope *scope, const ModelNode *node, Unsupported *found) {
    Context *context = scope->build->context;
    if (!find_row(scope, node) && !map_get(&found->seen, node->op)) {
        map_put(context, &found->seen, node->op, node);
        bool is_listed = found->messages.count < MAX_LISTED_OPERATORS;
        const char *advice = is_listed ? catalog_advice(&scope->build->catalog, node->op) : "";
        const char *message = format_string(
            context, "%s: %s operator \"%s\"%s", node_place(scope, node),
            scope_opset(scope, node->op) || operator_is_tflite(node->op) ? "unsupported"
                                                                         : "unknown",
            node->op, advice);
        PUSH(context, found->messages, message);
    }
    FOR_EACH (attribute, node->attributes) {
        if (attribute.kind != ATTRIBUTE_GRAPH || map_get_pointer(&found->seen, attribute.graph))
            continue;
        map_put_pointer(context, &found->seen, attribute.graph, node);
        Scope inner = inner_scope(scope, attribute.graph);
        for (int k = 0; k < inner.model->nodes.count; k++)
            find_unsupported(&inner, &inner.model->nodes.items[k], found);
    }
}

void require_supported(const Scope *scope, ModelNodeList nodes) {
    Context *context = scope->build->context;
    Unsupported found = {0};
    FOR_EACH (node, nodes)
        find_unsupported(scope, node, &found);
    if (!found.messages.count)
        return;
    Text text = {.context = context};
    for (int k = 0; k < found.messages.count && k < MAX_LISTED_OPERATORS; k++)
        text_printf(&text, "%s%s", k ? "\n" : "", found.messages.items[k]);
    if (found.messages.count > MAX_LISTED_OPERATORS)
        text_printf(&text, "\nand %d more", found.messages.count - MAX_LISTED_OPERATORS);
    context->place = NULL;
    fail(context, "%s", text_string(&text));
}

static void record_result(const Scope *scope, const char *name, const Origin *origin,
                          const ModelNode *node) {
    NodeResultList *results = scope->build->options->results;
    const Value *value = scope_find(scope, name);
    if (results && !scope->outer && value->kind == VALUE_TENSOR &&
        (!value->tensor->is_static || scope->build->options->lists_constants))
        PUSH(scope->build->context, *results, ((NodeResult){name, origin, value->tensor, node}));
}

static void define_outputs(Scope *scope, const Call *call) {
    FOR_EACH (name, call->node->outputs) {
        if (!call_needs(call, name_at))
            continue;
        Value value = call->outputs[name_at];
        if (value.kind == VALUE_ABSENT)
            fail(call->context, "the operator does not give output %d (\"%s\") here", name_at + 1,
                 name);
        if (value.kind == VALUE_TENSOR)
            require_rank_limit(call->context, value.tensor->shape.rank);
        scope_define(scope, name, value);
        record_result(scope, name, call->graph->origin, call->node);
    }
}

void scope_build_node(Scope *scope, const ModelNode *node) {
    Context *context = scope->build->context;
    Graph *graph = scope->build->graph;
    Origin *origin = NEW(context, Origin, 1);
    *origin = (Origin){node_name(node), node->op, node_place(scope, node)};
    graph->origin = origin;
    context->place = origin->place;
    const Operator *row = find_row(scope, node);
    if (!row)
        fail(context, "unsupported operator \"%s\"", node->op);
    Call call = {.context = context,
                 .pool = graph->pool,
                 .graph = graph,
                 .node = node,
                 .datum = row->datum,
                 .opset = scope_opset(scope, node->op),
                 .input_count = node->inputs.count,
                 .output_count = node->outputs.count,
                 .outputs = NEW(context, Value, node->outputs.count),
                 .signature = find_signature(scope->build, row),
                 .scope = scope};
    call.attributes = signature_bind(context, call.signature, node);
    call.inputs = node_operands(scope, call.signature, node);
    Tensor *first = row->build(&call);
    if (first)
        call_set_output(&call, 0, first);
    define_outputs(scope, &call);
    note_scales(&call);
}

// Each time that a subgraph is built its constants and results count too, so that none is free.
static void count_nodes(const Scope *scope) {
    Build *build = scope->build;
    const Model *model = scope->model;
    build->node_count += model->nodes.count;
    if (scope->outer)
        build->node_count += larger(model->constants.count + model->outputs.count, 1);
    if (build->node_count > MAX_NODES)
        fail(build->context, TOO_MANY_NODES, MAX_NODES);
}

ValueList scope_build(Scope *scope, StringList wanted) {
    Context *context = scope->build->context;
    Graph *graph = scope->build->graph;
    const char *place = context->place;
    const Origin *origin = graph->origin;
    count_nodes(scope);
    ModelNodeList nodes = order_nodes(scope, wanted);
    if (!scope->outer)
        require_supported(scope, nodes);
    for (int k = 0; k < scope->model->constants.count; k++) {
        const ModelConstant *constant = &scope->model->constants.items[k];
        scope_define(scope, constant->name,
                     tensor_value(tensor_of_array(graph->pool, &constant->array)));
        record_result(scope, constant->name, NULL, NULL);
    }
    FOR_EACH (node, nodes)
        scope_build_node(scope, node);
    if (scope->build->checks_unused)
        check_unused(scope);
    context->place = place;
    graph->origin = origin;
    ValueList values = {0};
    FOR_EACH (name, wanted)
        PUSH(context, values, *scope_find(scope, name));
    return values;
}

int call_repeat(const Call *call) {
    Map *repeats = &call->scope->build->repeats;
    int *count = map_get_pointer(repeats, call->node);
    if (!count) {
        count = NEW(call->context, int, 1);
        map_put_pointer(call->context, repeats, call->node, count);
    }
    return (*count)++;
}

Tensor *call_operator(const Call *call, ModelNode node, TensorList inputs) {
    const Operator *row = find_row(call->scope, &node);
    ENSURE(call->context, row != NULL);
    Call inner = *call;
    inner.node = &node;
    inner.datum = row->datum;
    inner.opset = scope_opset(call->scope, node.op);
    inner.signature = find_signature(call->scope->build, row);
    inner.input_count = inputs.count;
    inner.inputs = NEW(call->context, Value, inputs.count);
    node.name = call->node->name;
    node.outputs = call->node->outputs;
    FOR_EACH (input, inputs) {
        PUSH(call->context, node.inputs, (Operand){.name = input->name ? input->name : "?"});
        inner.inputs[input_at] = tensor_value(input);
    }
    inner.attributes = signature_bind(call->context, inner.signature, &node);
    return row->build(&inner);
}

ValueList call_subgraph(const Call *call, const Model *model, ValueList arguments) {
    if (arguments.count != model->inputs.count)
        fail(call->context, "the subgraph has %d inputs, but is given %d", model->inputs.count,
             arguments.count);
    Scope scope = inner_scope(call->scope, model);
    FOR_EACH (argument, arguments)
        scope_define(&scope, model->inputs.items[argument_at].name, argument);
    return scope_build(&scope, model_output_names(call->context, model));
}
