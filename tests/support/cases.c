// Loads, runs and checks the cases in tests/cases.
#include "tests/support/cases.h"

#include <math.h>

#include "model/array.h"
#include "parse/json_reader.h"

json_t *load_cases(Context *context, const char *path) {
    json_error_t error;
    json_t *cases = json_load_file(path, 0, &error);
    cr_assert(json_array_size(cases) > 0, "%s: %s", path, error.text);
    return json_owned(context, cases);
}

Array case_array(Context *context, const json_t *tensor) {
    Document document = {.context = context, .path = "case"};
    JsonReader reader = {.context = context, .document = &document};
    Array array = json_read_tensor(&(Item){&reader, (json_t *)tensor, "case", NULL}, "");
    context->place = NULL;
    return array;
}

ArrayList case_arrays(Context *context, json_t *tensors) {
    ArrayList arrays = {0};
    const char *name = NULL;
    json_t *tensor = NULL;
    json_object_foreach(tensors, name, tensor) {
        PUSH(context, arrays, case_array(context, tensor));
    }
    return arrays;
}

ArrayList run_with(Graph *graph, Runner runner, ArrayList inputs) {
    if (runner == RUNNER_EVALUATOR)
        return run_evaluator(graph, NULL, inputs);
    PassOptions options = {.unoptimized = runner == RUNNER_UNOPTIMIZED,
                           .is_for_gpu = runner == RUNNER_GPU,
                           .verify = true};
    return run_engine(compile_graph(graph, &options), runner == RUNNER_CC ? ENGINE_CC : ENGINE_TCC,
                      NULL, inputs);
}

static bool agrees(Scalar actual, Scalar expected, DType dtype) {
    if (!dtype_is_float(dtype))
        return actual.integer == expected.integer;
    if (!isfinite(expected.real))
        return isnan(expected.real) ? isnan(actual.real) : actual.real == expected.real;
    return fabs(actual.real - expected.real) <= 1e-5 + 1e-4 * fabs(expected.real);
}

void expect_case_values(const char *name, ArrayList actual, ArrayList expected) {
    cr_assert_eq(actual.count, expected.count, "%s: the number of outputs differs", name);
    FOR_EACH (wanted, expected) {
        const Array *got = &actual.items[wanted_at];
        cr_assert(got->dtype == wanted.dtype && got->rank == wanted.rank &&
                      !memcmp(got->sizes, wanted.sizes, (size_t)got->rank * sizeof *got->sizes),
                  "%s: output %d has another type or shape", name, wanted_at);
        int64_t at = 0;
        while (at < array_count(got) &&
               agrees(scalar_read(got->data, got->dtype, at),
                      scalar_read(wanted.data, got->dtype, at), got->dtype))
            at++;
        cr_expect_eq(at, array_count(got), "%s: output %d differs at element %ld", name, wanted_at,
                     (long)at);
    }
}
