// Finding mistakes in the nodes that no output needs.
#include "ops/scope.h"

typedef struct {
    Scope *scope;
    const ModelNode *node;
} Attempt;

// Exporters leave nodes behind, which may be valid and yet beyond graphcc or the options given, so
// only shapes that do not fit count against those. A JSON graph's own nodes have no such excuse.
static bool must_build(const Scope *scope, const ModelNode *node) {
    return !scope->outer && !operator_domain(scope->build->context, node->op);
}

static void attempt_node(void *argument) {
    Attempt *attempt = argument;
    if (must_build(attempt->scope, attempt->node))
        require_supported(attempt->scope, (ModelNodeList){&attempt->node, 1, 1});
    scope_build_node(attempt->scope, attempt->node);
}

static bool try_node(Scope *scope, const ModelNode *node) {
    Build *build = scope->build;
    Graph before = *build->graph;
    bool hid_examples = build->hides_examples;
    build->hides_examples |= !must_build(scope, node);
    bool is_built = context_try(build->context, attempt_node, &(Attempt){scope, node});
    build->hides_examples = hid_examples;
    if (is_built)
        return true;
    if (build->context->failure == FAILURE_MEMORY)
        fail_again(build->context);
    if (build->context->is_misfit || must_build(scope, node)) {
        build->has_mistake = true;
        fail_again(build->context);
    }
    *build->graph = before;
    return false;
}

void check_unused(Scope *scope) {
    Map unbuilt = {0};
    FOR_EACH (unused, scope->unused) {
        bool has_inputs = true;
        FOR_EACH (name, unused.reads)
            has_inputs &= !map_get(&unbuilt, name);
        if (has_inputs && try_node(scope, unused.node))
            continue;
        FOR_EACH (name, unused.node->outputs)
            map_put(scope->build->context, &unbuilt, name, name);
    }
}
