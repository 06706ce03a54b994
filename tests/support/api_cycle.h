// One whole use of the library on a small model, for the tests of memory and threads.
#ifndef GRAPHCC_TESTS_SUPPORT_API_CYCLE_H
#define GRAPHCC_TESTS_SUPPORT_API_CYCLE_H

#include <string.h>

#include "graphcc.h"

enum { CYCLE_ROWS = 2048, CYCLE_COLUMNS = 16 };

// y[r, c] = relu(x[r, 0] + x[r, 1] - 1), for a run-time number of rows.
static const char cycle_model[] =
    "{\"graphcc\": 1, \"inputs\": [{\"name\": \"x\", \"dtype\": \"float32\", \"shape\": [\"n\", "
    "2]}],"
    " \"nodes\": [{\"op\": \"ones\", \"outputs\": [\"w\"], \"attrs\": {\"shape\": [2, 16]}},"
    "  {\"op\": \"matmul\", \"inputs\": [\"x\", \"w\"], \"outputs\": [\"p\"]},"
    "  {\"op\": \"subtract\", \"inputs\": [\"p\", 1], \"outputs\": [\"q\"]},"
    "  {\"op\": \"relu\", \"inputs\": [\"q\"], \"outputs\": [\"y\"]}], \"outputs\": [\"y\"]}";

// Loads, compiles and JITs the model. The program is to be freed even after a failure.
static inline graphcc_status cycle_prepare_for(graphcc_engine engine, const char *threads,
                                               graphcc_program **program, graphcc_error *error) {
    graphcc_model *model = NULL;
    graphcc_options *options = NULL;
    *program = NULL;
    graphcc_status status =
        graphcc_model_load_memory(cycle_model, strlen(cycle_model), NULL, &model, error);
    status = status ? status : graphcc_options_new(&options, error);
    status = status ? status : graphcc_options_set(options, "dim", "n=1..2048", error);
    status = status ? status : graphcc_options_set(options, "threads", threads, error);
    status = status ? status : graphcc_compile(model, options, program, error);
    graphcc_model_free(model);
    graphcc_options_free(options);
    return status ? status : graphcc_jit(*program, engine, error);
}

static inline graphcc_status cycle_prepare(const char *threads, graphcc_program **program,
                                           graphcc_error *error) {
    return cycle_prepare_for(GRAPHCC_ENGINE_TCC, threads, program, error);
}

// Runs it on data that depends on `seed`. A wrong answer gives GRAPHCC_INTERNAL_ERROR.
static inline graphcc_status cycle_run(graphcc_context *context, int seed, graphcc_error *error) {
    float x[CYCLE_ROWS][2], y[CYCLE_ROWS][CYCLE_COLUMNS];
    int rows = CYCLE_ROWS - seed % 7;
    for (int row = 0; row < rows; row++) {
        x[row][0] = (float)row + 1;
        x[row][1] = (float)seed;
    }
    graphcc_tensor input = {NULL, "float32", 2, {rows, 2}, x, sizeof x};
    graphcc_tensor output = {.data = y, .bytes = sizeof y};
    graphcc_status status = graphcc_run(context, &input, 1, &output, 1, error);
    for (int row = 0; !status && row < rows; row++)
        if (output.shape[0] != rows || y[row][row % CYCLE_COLUMNS] != (float)(row + seed)) {
            *error = (graphcc_error){"wrong answer"};
            status = GRAPHCC_INTERNAL_ERROR;
        }
    return status;
}

static inline graphcc_status cycle_whole(const char *threads, int seed, graphcc_error *error) {
    graphcc_program *program = NULL;
    graphcc_context *context = NULL;
    graphcc_status status = cycle_prepare(threads, &program, error);
    status = status ? status : graphcc_context_new(program, &context, error);
    graphcc_program_free(program);
    status = status ? status : cycle_run(context, seed, error);
    graphcc_context_free(context);
    return status;
}

#endif
