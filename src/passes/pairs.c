// Takes the refinements that must see the weights' values and the shapes of tiles, as pairing does.
#include "passes/passes.h"

void pairs_pass(Graph *graph) {
    Allowance allowance = allowed_refinements(graph, true);
    FOR_EACH (node, graph->nodes) {
        refine_routine(graph, node, allowance, 1);
        if (node->kind == NODE_GROUP)
            FOR_EACH (member, node->group.members)
                refine_routine(graph, member, allowance, (double)node->group.tile_count->high);
    }
}
