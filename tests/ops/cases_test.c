// Runs the operator cases in tests/cases, whose values come from numpy and PyTorch.
#include <stdlib.h>

#include "ops/signature.h"
#include "tests/ops/building.h"

static const char samples[] = "tests/cases/op_cases.json";
static const char edges[] = "tests/cases/op_edge_cases.json";

static const char *graph_text(Context *context, const json_t *entry) {
    char *text = json_dumps(json_object_get(entry, "graph"), JSON_COMPACT);
    context_defer(context, free, text);
    return text;
}

static void check_case(Context *context, json_t *entry, Runner runner) {
    const char *name = json_string_value(json_object_get(entry, "name"));
    if (json_object_get(entry, "reject")) {
        EXPECT_CONTAINS(refusal(context, graph_text(context, entry), NULL), ": node \"");
        return;
    }
    Graph *graph = graph_from_json(context, graph_text(context, entry), NULL);
    ArrayList inputs = {0}, expected = {0};
    FOR_EACH (input, graph->inputs)
        PUSH(context, inputs,
             case_array(context, json_object_get(json_object_get(entry, "inputs"), input->name)));
    FOR_EACH (output, graph->outputs)
        PUSH(context, expected,
             case_array(context, json_object_get(json_object_get(entry, "outputs"), output->name)));
    context->place = name;
    expect_case_values(name, run_with(graph, runner, inputs), expected);
}

static void check_cases(Context *context, const char *path, Runner runner) {
    json_t *cases = load_cases(context, path);
    for (size_t i = 0; i < json_array_size(cases); i++)
        check_case(context, json_array_get(cases, i), runner);
}

CONTEXT_TEST(op_cases, on_the_evaluator) { check_cases(context, samples, RUNNER_EVALUATOR); }
CONTEXT_TEST(op_cases, on_tcc) { check_cases(context, samples, RUNNER_TCC); }
CONTEXT_TEST(op_cases, on_cc) { check_cases(context, samples, RUNNER_CC); }
CONTEXT_TEST(op_cases, unoptimized) { check_cases(context, samples, RUNNER_UNOPTIMIZED); }

CONTEXT_TEST(op_cases, on_a_gpu) {
    NEEDS_GPU();
    check_cases(context, samples, RUNNER_GPU);
}

CONTEXT_TEST(op_edges, on_the_evaluator) { check_cases(context, edges, RUNNER_EVALUATOR); }
CONTEXT_TEST(op_edges, on_tcc) { check_cases(context, edges, RUNNER_TCC); }
CONTEXT_TEST(op_edges, unoptimized) { check_cases(context, edges, RUNNER_UNOPTIMIZED); }

CONTEXT_TEST(op_edges, on_a_gpu) {
    NEEDS_GPU();
    check_cases(context, edges, RUNNER_GPU);
}

// Tile and gradients have tests of their own.
CONTEXT_TEST(op_edges, cover_every_operator) {
    Text graphs = {.context = context};
    json_t *cases = load_cases(context, edges);
    for (size_t i = 0; i < json_array_size(cases); i++)
        text_add(&graphs, graph_text(context, json_array_get(cases, i)));
    for (const Family *const *family = json_families; *family; family++) {
        if (!strcmp((*family)->title, "Tile") || !strcmp((*family)->title, "Gradients"))
            continue;
        for (int k = 0; k < (*family)->count; k++) {
            const char *name = signature_parse(context, &(*family)->rows[k])->name;
            cr_expect(strstr(text_string(&graphs), format_string(context, "\"op\":\"%s\"", name)),
                      "add a case for %s to tests/ops/make_cases.py", name);
        }
    }
}
