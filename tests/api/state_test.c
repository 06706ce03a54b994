// State in the library's contexts.
#include <float.h>

#include "graphcc.h"
#include "tests/support/harness.h"

#define OK(call) cr_assert_eq(call, GRAPHCC_OK, "%s", error.message)

// sum += table[i]
static const char graph[] =
    "{'graphcc': 1, 'opset': 13, 'inputs': [{'name': 'sum', 'dtype': 'float32', 'shape': [1]},"
    " {'name': 'i', 'dtype': 'int64', 'shape': [1]}],"
    " 'constants': [{'name': 'table', 'dtype': 'float32', 'shape': [2], 'data': [1, 10]}],"
    " 'nodes': [{'op': 'onnx.Gather', 'inputs': ['table', 'i'], 'outputs': ['y']},"
    " {'op': 'add', 'inputs': ['sum', 'y'], 'outputs': ['total']}], 'outputs': ['total']}";

static graphcc_program *compile_graph_with_state(Context *context) {
    const char *text = double_quoted(context, graph);
    graphcc_error error;
    graphcc_model *model = NULL;
    graphcc_options *options = NULL;
    graphcc_program *program = NULL;
    OK(graphcc_model_load_memory(text, strlen(text), "sum.json", &model, &error));
    OK(graphcc_options_new(&options, &error));
    OK(graphcc_options_set(options, "state", "sum=total", &error));
    OK(graphcc_compile(model, options, &program, &error));
    OK(graphcc_jit(program, GRAPHCC_ENGINE_TCC, &error));
    graphcc_options_free(options);
    graphcc_model_free(model);
    return program;
}

static graphcc_status add(graphcc_context *stream, int64_t index) {
    graphcc_tensor input = {NULL, "int64", 1, {1}, &index, sizeof index};
    return graphcc_run(stream, &input, 1, NULL, 0, NULL);
}

static float *sum_of(graphcc_context *stream) { return graphcc_context_state(stream, 0)->data; }

CONTEXT_TEST(state, two_contexts_are_two_streams) {
    graphcc_error error;
    graphcc_program *program = compile_graph_with_state(context);
    cr_expect_eq(graphcc_program_summary(program)->state_count, 1);
    cr_expect_str_eq(graphcc_program_state(program, 0)->largest.name, "sum");
    cr_expect_null(graphcc_program_state(program, 1));
    cr_expect_null(graphcc_program_input(program, 1));
    cr_expect_null(graphcc_program_output(program, 0));

    graphcc_context *first = NULL, *second = NULL;
    OK(graphcc_context_new(program, &first, &error));
    OK(graphcc_context_new(program, &second, &error));
    *sum_of(second) = 100;
    cr_expect(!add(first, 0) && !add(second, 1) && !add(first, 0));
    cr_expect_eq(add(first, 2), GRAPHCC_BAD_INPUT);
    cr_expect(*sum_of(first) == 2 && *sum_of(second) == 110);
    graphcc_context_reset(first);
    cr_expect(*sum_of(first) == 0 && *sum_of(second) == 110);
    cr_expect_null(graphcc_context_state(first, 1));

    volatile float least = FLT_MIN;
    cr_expect_gt(least / 2, 0, "the floating-point mode was not restored");
    graphcc_context_free(first);
    graphcc_context_free(second);
    graphcc_program_free(program);
}
