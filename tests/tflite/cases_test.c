// Each stored model gives its reference's results: integers exactly.
#include <stdio.h>

#include "model/array.h"
#include "parse/read.h"
#include "parse/write.h"
#include "tests/support/cases.h"
#include "tests/support/shell.h"
#include "tests/tflite/stored.h"

enum { CALLS_WITH_STATE = 3 };

typedef struct {
    Runner runner;
    bool is_for_size, goes_through_json;
    int every;
} Way;

static const Model *through_json(Context *context, const Model *model) {
    Folder folder = folder_new(context);
    FILE *graph = fopen(folder_path(folder, "m.json"), "w");
    FILE *weights = fopen(folder_path(folder, "m.safetensors"), "wb");
    cr_assert(graph && weights);
    write_safetensors(context, weights, write_json_model(context, graph, model, "m.safetensors"));
    cr_assert(!fclose(graph) && !fclose(weights));
    return read_model(context, folder_path(folder, "m.json"));
}

static ArrayList zero_states(const Graph *graph) {
    ArrayList states = {0};
    for (int k = 0; k < graph->state_count; k++) {
        const Tensor *state = graph_state(graph, k);
        Array zeros = {.dtype = state->dtype};
        for (int axis = 0; axis < state->shape.rank; axis++)
            array_add_axis(graph->context, &zeros, state->shape.at[axis]->high);
        zeros.data = allocate(graph->context, array_bytes(&zeros), 1);
        PUSH(graph->context, states, zeros);
    }
    return states;
}

static void check_case(const Stored *stored, const char *name, Way way) {
    Context *context = stored->context;
    Bytes bytes = stored_model(stored, name);
    const Model *model = read_model_bytes(context, name, bytes.data, bytes.size);
    Graph *graph = build_graph(
        context, way.goes_through_json ? through_json(context, model) : model, &(BuildOptions){0});
    int input_count = graph->inputs.count - graph->state_count;
    int output_count = graph->outputs.count - graph->state_count;
    ArrayList first = stored_tensors(stored, name, 0, "output", output_count);
    int64_t *sizes = NEW(context, int64_t, graph->symbols.count);
    FOR_EACH (symbol, graph->symbols) // one that the run measures is an output's first size
        sizes[symbol_at] =
            graph->outputs.items[0]->shape.at[0] == symbol ? first.items[0].sizes[0] : symbol->low;
    PassOptions options = {
        .is_for_gpu = way.runner == RUNNER_GPU, .is_for_size = way.is_for_size, .verify = true};
    const Schedule *schedule =
        way.runner == RUNNER_EVALUATOR ? NULL : compile_graph(graph, &options);
    ArrayList states = zero_states(graph);
    for (int call = 0; call < (states.count ? CALLS_WITH_STATE : 1); call++) {
        ArrayList inputs = stored_tensors(stored, name, call, "input", input_count);
        PUSH_ALL(context, inputs, states);
        ArrayList outputs =
            schedule ? run_engine(schedule, way.runner == RUNNER_CC ? ENGINE_CC : ENGINE_TCC, sizes,
                                  inputs)
                     : run_evaluator(graph, sizes, inputs);
        states.items = outputs.items + output_count;
        outputs.count = output_count;
        expect_case_values(name, outputs,
                           stored_tensors(stored, name, call, "output", output_count));
    }
}

static void check_cases(Context *context, Way way) {
    Stored stored = stored_open(context);
    FOR_EACH (name, stored.names)
        if (name_at % way.every == 0)
            check_case(&stored, name, way);
}

CONTEXT_TEST(cases, evaluator) { check_cases(context, (Way){RUNNER_EVALUATOR, .every = 1}); }
CONTEXT_TEST(cases, tcc) { check_cases(context, (Way){RUNNER_TCC, .every = 1}); }
CONTEXT_TEST(cases, for_size) { check_cases(context, (Way){RUNNER_TCC, true, .every = 1}); }
CONTEXT_TEST(cases, as_json) { check_cases(context, (Way){RUNNER_EVALUATOR, false, true, 1}); }
CONTEXT_TEST(cases, cc) { check_cases(context, (Way){RUNNER_CC, .every = 29}); }

CONTEXT_TEST(cases, on_a_gpu) {
    NEEDS_GPU();
    check_cases(context, (Way){RUNNER_GPU, .every = 1});
}
