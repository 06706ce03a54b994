// Every transformed product keeps the nest of the plain one, so only its tuning has to change.
#include "passes/direct.h"

#include "passes/kernel.h"

bool has_transform(const Node *node) {
    Routine routine = node->tuning ? node->tuning->routine : ROUTINE_MATMUL;
    return routine == ROUTINE_WINOGRAD || routine == ROUTINE_PAIRED ||
           routine == ROUTINE_INTEGER_PAIRED || routine == ROUTINE_INTEGER_WINOGRAD;
}

Node *without_transform(Node *node) {
    if (!has_transform(node))
        return node;
    Context *context = node->nest.pool->context;
    Tuning *tuning = duplicate(context, node->tuning, 1, sizeof *tuning);
    tuning->routine = is_integer_routine(tuning->routine) ? ROUTINE_INTEGER_MATMUL : ROUTINE_MATMUL;
    tuning->tile = 0;
    tuning->transformed = tuning->corrections = NULL;
    Node *direct = duplicate(context, node, 1, sizeof *node);
    direct->tuning = tuning;
    return direct;
}
