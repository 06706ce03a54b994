// The table of routines, and the moves from one to another. A refinement keeps the nest of the
// plain routine, so only the tuning changes.
#include "ir/loop.h"
#include "routines/micro.h"
#include "target/blocks.h"

#define AS_ROW(name) &routine_##name,
const Routine *const routines[] = {ROUTINES(AS_ROW) NULL};

static bool start_trial(Trial *trial, const Node *node, const Routine *routine) {
    if (!node->tuning || routine->refines != node->tuning->routine ||
        !target_has(node->nest.pool, routine->needs))
        return false;
    trial->nest = &node->nest;
    trial->tuning = *node->tuning;
    trial->tuning.routine = routine;
    if (!describe_geometry(trial->nest, &trial->tuning, &trial->geometry))
        return false;
    trial->largest = largest_shape(&trial->geometry);
    return routine->suits(trial);
}

void refine_routine(Graph *graph, Node *node, Allowance allowance, double repeats) {
    Trial trial = {.graph = graph, .repeats = repeats};
    for (const Routine *const *row = routines; *row; row++) {
        const Routine *routine = *row;
        bool is_allowed = routine->is_late == allowance.is_late &&
                          (allowance.allows_transforms || !routine->is_transform) &&
                          (allowance.allows_preparing || !routine->prepare);
        if (is_allowed && start_trial(&trial, node, routine) &&
            (!routine->prepare || routine->prepare(&trial)))
            node->tuning = duplicate(graph->context, &trial.tuning, 1, sizeof(Tuning));
    }
}

bool may_be_refined_late(const Node *node) {
    for (const Routine *const *row = routines; *row; row++)
        if ((*row)->is_late && start_trial(&(Trial){0}, node, *row))
            return true;
    return false;
}

Node *without_transform(Node *node) {
    if (!has_transform(node))
        return node;
    Context *context = node->nest.pool->context;
    Tuning plain = {node->tuning->routine->refines, node->tuning->batch_axes,
                    .zeros = node->tuning->zeros};
    Node *direct = duplicate(context, node, 1, sizeof *node);
    direct->tuning = duplicate(context, &plain, 1, sizeof plain);
    return direct;
}

static void apply_tuning(Context *context, const Node *node, TensorList *inputs) {
    const Tuning *tuning = node->tuning;
    FOR_EACH (input, *inputs)
        if (tuning && tuning->transformed && input == tuned_weights(&node->nest)->tensor)
            inputs->items[input_at] = tuning->transformed;
    if (tuning && tuning->zeros)
        PUSH(context, *inputs, tuning->zeros);
    if (tuning && tuning->blocks)
        PUSH(context, *inputs, tuning->blocks->scales);
    if (tuning && tuning->blocks && tuning->blocks->zeros)
        PUSH(context, *inputs, tuning->blocks->zeros);
    Expr surplus =
        tuning && tuning->has_surplus ? sum_with_surplus(&node->nest)->operands[1] : NULL;
    int unread = surplus && surplus->op == OP_LOAD ? LIST_FIND(*inputs, surplus->tensor) : -1;
    if (unread >= 0)
        inputs->items[unread] = inputs->items[--inputs->count];
    if (tuning && tuning->corrections)
        PUSH(context, *inputs, tuning->corrections);
}

TensorList kernel_inputs(Context *context, const Node *node) {
    if (node->kind == NODE_LOOP)
        return loop_inputs(context, node->loop, kernel_inputs);
    TensorList inputs = node_inputs(context, node);
    apply_tuning(context, node, &inputs);
    if (node->kind == NODE_GROUP)
        FOR_EACH (member, node->group.members)
            apply_tuning(context, member, &inputs);
    return inputs;
}
