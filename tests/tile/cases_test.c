// Runs tests/cases/tile_cases.json, whose values come from numpy and PyTorch.
#include "tests/support/cases.h"
#include "tests/tile/programs.h"

static void check_case(Context *context, json_t *entry, Runner runner) {
    const char *name = json_string_value(json_object_get(entry, "name"));
    const char *tile = json_string_value(json_object_get(entry, "tile"));
    ArrayList inputs = case_arrays(context, json_object_get(entry, "inputs"));
    if (json_object_get(entry, "reject")) {
        cr_expect(tile_refusal(context, tile, inputs), "%s should be refused", name);
        return;
    }
    ArrayList expected = case_arrays(context, json_object_get(entry, "outputs"));
    DerivativeRequest request = {.kind = DERIVATIVE_GRADIENT};
    const char *input = NULL;
    json_t *gradient = NULL;
    json_object_foreach(json_object_get(entry, "gradients"), input, gradient) {
        PUSH(context, request.variables, input);
        PUSH(context, expected, case_array(context, gradient));
    }
    BuildOptions options = {0};
    if (request.variables.count)
        PUSH(context, options.derivatives, request);
    Graph *graph = graph_from_tile(context, tile, inputs, options);
    expect_case_values(name, run_with(graph, runner, inputs), expected);
}

static void check_cases(Context *context, Runner runner) {
    json_t *cases = load_cases(context, "tests/cases/tile_cases.json");
    for (size_t i = 0; i < json_array_size(cases); i++)
        check_case(context, json_array_get(cases, i), runner);
}

CONTEXT_TEST(tile_cases, on_the_evaluator) { check_cases(context, RUNNER_EVALUATOR); }
CONTEXT_TEST(tile_cases, on_tcc) { check_cases(context, RUNNER_TCC); }
CONTEXT_TEST(tile_cases, on_cc) { check_cases(context, RUNNER_CC); }
CONTEXT_TEST(tile_cases, unoptimized) { check_cases(context, RUNNER_UNOPTIMIZED); }
CONTEXT_TEST(tile_cases, on_a_gpu) {
    NEEDS_GPU();
    check_cases(context, RUNNER_GPU);
}
