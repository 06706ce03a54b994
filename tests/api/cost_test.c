// The work of a run, at its own sizes.
#include "graphcc.h"
#include "tests/support/harness.h"

CONTEXT_TEST(cost, follows_the_sizes_of_the_last_run) {
    const char *json =
        double_quoted(context, "{'graphcc':1,'outputs':['y'],'inputs':["
                               "{'name':'x','dtype':'float32','shape':['rows',8]},"
                               "{'name':'w','dtype':'float32','shape':[8,8]}],"
                               "'nodes':[{'op':'matmul','inputs':['x','w'],'outputs':['y']}]}");
    graphcc_model *model = NULL;
    graphcc_options *options = NULL;
    graphcc_program *program = NULL;
    graphcc_context *run = NULL;
    graphcc_error error;
    float x[3 * 8] = {0}, w[8 * 8] = {0}, y[3 * 8];
    graphcc_tensor inputs[] = {{"x", "float32", 2, {3, 8}, x, sizeof x},
                               {"w", "float32", 2, {8, 8}, w, sizeof w}};
    graphcc_tensor output = {.data = y, .bytes = sizeof y};
    graphcc_cost cost = {0};
    bool failed = graphcc_model_load_memory(json, strlen(json), NULL, &model, &error) ||
                  graphcc_options_new(&options, &error) ||
                  graphcc_options_set(options, "dim", "rows=1..100", &error) ||
                  graphcc_compile(model, options, &program, &error) ||
                  graphcc_jit(program, GRAPHCC_ENGINE_TCC, &error) ||
                  graphcc_context_new(program, &run, &error) ||
                  graphcc_run(run, inputs, 2, &output, 1, &error) ||
                  graphcc_context_cost(run, -1, &cost, &error);
    cr_assert_not(failed, "%s", error.message);
    cr_expect_float_eq(graphcc_program_summary(program)->flops, 2 * 100 * 8 * 8, 1e-6);
    cr_expect_float_eq(cost.flops, 2 * 3 * 8 * 8, 1e-6);
    cr_expect_eq(graphcc_context_cost(run, 99, &cost, &error), GRAPHCC_BAD_USAGE);
    graphcc_context_free(run);
    graphcc_program_free(program);
    graphcc_options_free(options);
    graphcc_model_free(model);
}
