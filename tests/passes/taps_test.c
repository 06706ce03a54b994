// Convolutions with few outputs, or few in each group, reach a tuned routine.
#include "schedule/kernel.h"
#include "tests/passes/check.h"

static int64_t tuned_columns(const Graph *graph) {
    FOR_EACH (node, graph->nodes)
        if (has_weights(node))
            return node->nest.box.at[node->nest.kept - 1]->high;
    return 0;
}

CONTEXT_TEST(taps, become_columns_when_outputs_are_few) {
    static const struct {
        Sketch sketch;
        int64_t columns;
    } cases[] = {
        {{"x:2,16,12,11", "w:3,16,3,3 b:3", "y = conv x w b {'pads': [1, 1, 1, 1]}", "y"}, 27},
        {{"x:1,8,9,20", "w:3,8,5,9", "y = conv x w {'pads': [2, 3, 1, 6]}", "y"}, 27},
        {{"x:1,24,90", "w:1,24,7", "y = conv x w {'pads': [9, 0], 'dilations': [3]}", "y"}, 7},
        {{"x:1,16,20,21", "w:2,16,3,3", "y = conv x w {'strides': [2, 1]}", "y"}, 6},
        {{"x:1,16,20,21", "w:4,16,3,3", "y = conv x w {'strides': [2, 2]}", "y"}, 4},
        {{"x:1,16,12,11", "w:5,16,3,3", "y = conv x w", "y"}, 5},
    };
    for (int k = 0; k < COUNT_OF(cases); k++) {
        Graph *graph = sketched(context, cases[k].sketch);
        expect_compiles_right(graph, &(PassOptions){.no_winograd = true}, ENGINE_TCC, NULL);
        graph = sketched(context, cases[k].sketch);
        run_passes(graph, &(PassOptions){.no_winograd = true}, "pack");
        cr_expect_eq(tuned_columns(graph), cases[k].columns, "case %d", k);
    }
}

CONTEXT_TEST(pack, tunes_groups_of_few_channels) {
    Sketch sketch = {"x:1,64,9,9", "p:64,64,1,1 w:64,4,3,3 q:8,64,1,1",
                     "a = conv x p; b = conv a w {'group': 16}; y = conv b q", "y"};
    Graph *graph = after_pass(context, "pack", sketch);
    FOR_EACH (node, graph->nodes)
        cr_expect(node->tuning || !nest_is_reduction(&node->nest));
}
