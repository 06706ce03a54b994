// What --grad, --vjp, --jacobian and `grad` nodes ask of a build.
#include <string.h>

#include "base/suggest.h"
#include "base/text.h"
#include "gradient/gradient.h"
#include "ops/scope.h"

static void mark_variable(Build *build, const char *name) {
    if (name)
        map_put(build->context, &build->variables, name, name);
}

static void mark_node_variables(Build *build, const Model *model, Map *seen, int depth) {
    map_put_pointer(build->context, seen, model, model);
    FOR_EACH (node, model->nodes) {
        for (int k = 1; k < node.inputs.count && strcmp(node.op, "grad") == 0; k++)
            mark_variable(build, node.inputs.items[k].name);
        FOR_EACH (attribute, node.attributes)
            if (attribute.kind == ATTRIBUTE_GRAPH && !map_get_pointer(seen, attribute.graph))
                mark_node_variables(build, attribute.graph, seen,
                                    scope_deeper(build->context, depth));
    }
}

static void require_name(const Scope *scope, const char *option, const char *name) {
    Context *context = scope->build->context;
    StringList names = {0};
    FOR_EACH (input, scope->model->inputs)
        PUSH(context, names, input.name);
    FOR_EACH (constant, scope->model->constants)
        PUSH(context, names, constant.name);
    FOR_EACH (node, scope->model->nodes)
        PUSH_ALL(context, names, node.outputs);
    if (strings_find(names, name) < 0)
        fail_as(context, FAILURE_USAGE, "%s: the model has no tensor named \"%s\"%s", option, name,
                suggest(context, name, names.items, names.count));
}

static const char *option_name(const DerivativeRequest *request) {
    static const char *const names[] = {"--grad", "--vjp", "--jacobian"};
    return names[request->kind];
}

StringList prepare_derivatives(Scope *scope, StringList outputs) {
    Build *build = scope->build;
    StringList wanted = {0};
    PUSH_ALL(build->context, wanted, outputs);
    mark_node_variables(build, scope->model, &(Map){0}, 0);
    FOR_EACH (request, build->options->derivatives) {
        if (request.result) {
            require_name(scope, option_name(&request), request.result);
            PUSH(build->context, wanted, request.result);
        }
        FOR_EACH (name, request.variables) {
            require_name(scope, option_name(&request), name);
            mark_variable(build, name);
            PUSH(build->context, wanted, name);
        }
    }
    return wanted;
}

void promote_constants(Scope *scope) {
    Build *build = scope->build;
    Map arrays = {0};
    for (int k = 0; k < scope->model->constants.count && build->options->derivatives.count; k++) {
        const ModelConstant *constant = &scope->model->constants.items[k];
        map_put(build->context, &arrays, constant->name, &constant->array);
    }
    FOR_EACH (request, build->options->derivatives) {
        FOR_EACH (name, request.variables) {
            const Array *array = map_get(&arrays, name);
            if (!array || map_get(&build->promoted, name))
                continue;
            Shape shape = shape_of_constants(build->graph->pool, array->rank, array->sizes);
            map_put(build->context, &build->promoted, name,
                    graph_input(build->graph, name, array->dtype, shape));
        }
    }
}

Tensor *differentiable_tensor(const Scope *scope, const char *name, Tensor *tensor) {
    Build *build = scope->build;
    if (!map_get(&build->variables, name))
        return tensor;
    if (!scope->outer && map_get(&build->promoted, name))
        return map_get(&build->promoted, name);
    bool is_own_input = tensor->role == TENSOR_INPUT && strcmp(tensor->name, name) == 0;
    return is_own_input || !dtype_is_float(tensor->dtype) ? tensor
                                                          : gradient_variable(build->graph, tensor);
}

static Tensor *named_tensor(const Scope *scope, const char *name) {
    const Value *value = scope_find(scope, name);
    if (value->kind != VALUE_TENSOR)
        fail(scope->build->context, "\"%s\" is not a tensor, so it has no gradient", name);
    return value->tensor;
}

// Adds an input for the gradient of each float output.
static TensorList vector_products(const Scope *scope, StringList outputs, TensorList variables) {
    Graph *graph = scope->build->graph;
    TensorList results = {0}, weights = {0};
    FOR_EACH (name, outputs) {
        Tensor *result = named_tensor(scope, name);
        if (!dtype_is_float(result->dtype))
            continue;
        const char *weight = format_string(graph->context, "grad_%s", name);
        if (scope_find(scope, weight))
            fail(graph->context, "--vjp adds an input \"%s\", but the model has that name already",
                 weight);
        PUSH(graph->context, results, result);
        PUSH(graph->context, weights, graph_input(graph, weight, result->dtype, result->shape));
    }
    if (!results.count)
        fail(graph->context, "--vjp needs an output of floats");
    return gradient_of_weighted_sum(graph, results, weights, variables);
}

void add_derivatives(const Scope *scope, StringList outputs) {
    Graph *graph = scope->build->graph;
    Context *context = graph->context;
    FOR_EACH (request, scope->build->options->derivatives) {
        TensorList variables = {0}, results = {0};
        FOR_EACH (name, request.variables)
            PUSH(context, variables, named_tensor(scope, name));
        const char *prefix = request.kind == DERIVATIVE_GRADIENT ? "grad_" : "vjp_";
        switch (request.kind) {
        case DERIVATIVE_GRADIENT:
            results = gradient_of_sum(graph, named_tensor(scope, outputs.items[0]), variables);
            break;
        case DERIVATIVE_VECTOR_PRODUCT: results = vector_products(scope, outputs, variables); break;
        case DERIVATIVE_JACOBIAN:
            results = jacobian_of(graph, named_tensor(scope, request.result), variables);
            prefix = format_string(context, "d%s_d", request.result);
            break;
        }
        FOR_EACH (result, results)
            graph_output(graph,
                         format_string(context, "%s%s", prefix, request.variables.items[result_at]),
                         result);
    }
    drop_overrides(graph);
}
