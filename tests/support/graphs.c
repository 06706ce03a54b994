// Test data, the evaluator's results, and their comparison.
#include "tests/support/graphs.h"

#include <stdlib.h>

#include "ir/evaluate.h"
#include "model/array.h"
#include "parse/read.h"
#include "tests/support/ir.h"

Graph *graph_from_json(Context *context, const char *json, const BuildOptions *options) {
    const char *text = double_quoted(context, json);
    const Model *model = read_model_bytes(context, "test.json", text, strlen(text));
    return build_graph(context, model, options ? options : &(BuildOptions){0});
}

// Each has exactly the room that it needs, and starts as NaN or -1, so that a cell that is never
// written shows.
static ArrayList arrays_for(const Graph *graph, TensorList tensors, const int64_t *sizes) {
    ArrayList arrays = {0};
    FOR_EACH (tensor, tensors) {
        Array array = {.dtype = tensor->dtype};
        for (int axis = 0; axis < tensor->shape.rank; axis++)
            array_add_axis(graph->context, &array,
                           evaluate_size(tensor->shape.at[axis], graph->symbols, sizes));
        size_t bytes = array_bytes(&array);
        array.data = memset(buffer_allocate(graph->context, bytes), 0xff, bytes);
        PUSH(graph->context, arrays, array);
    }
    return arrays;
}

ArrayList random_inputs(const Graph *graph, const int64_t *sizes, uint64_t seed) {
    ArrayList inputs = arrays_for(graph, graph->inputs, sizes);
    FOR_EACH (input, inputs) {
        for (int64_t k = 0; k < array_count(&input); k++) {
            seed = seed * 6364136223846793005U + 1442695040888963407U;
            double unit = (double)(seed >> 40) / (1 << 24);
            Scalar value = {.integer = (int64_t)(unit * (input.dtype == DTYPE_BOOL ? 2 : 8))};
            if (dtype_is_float(input.dtype))
                value.real = 2 * unit - 1;
            scalar_write((void *)input.data, input.dtype, k, value);
        }
    }
    return inputs;
}

// The data of the inputs and then the outputs, with room for `extra` more pointers.
static void **buffers_of(Context *context, ArrayList inputs, ArrayList outputs, int extra) {
    void **buffers = NEW(context, void *, inputs.count + outputs.count + extra);
    FOR_EACH (input, inputs)
        buffers[input_at] = (void *)input.data;
    FOR_EACH (output, outputs)
        buffers[inputs.count + output_at] = (void *)output.data;
    return buffers;
}

ArrayList run_evaluator(const Graph *graph, const int64_t *sizes, ArrayList inputs) {
    ArrayList outputs = arrays_for(graph, graph->outputs, sizes);
    void **buffers = buffers_of(graph->context, inputs, outputs, 0);
    Status status = evaluate_graph(graph, sizes, (const void **)buffers, buffers + inputs.count);
    cr_assert_eq(status, STATUS_OK, "the evaluator gave status %d", status);
    return outputs;
}

Platform gpu_platform(void) {
    return strcmp(gpu_engine(), "cuda") ? PLATFORM_OPENCL : PLATFORM_CUDA;
}

static ArrayList run_code(const Schedule *schedule, HostedEntry *entry, const gk_hosted_device *gpu,
                          const int64_t *sizes, ArrayList inputs) {
    const Graph *graph = schedule->graph;
    Context *context = graph->context;
    ArrayList outputs = arrays_for(graph, graph->outputs, sizes);
    void **buffers = buffers_of(context, inputs, outputs, schedule->weights.count);
    FOR_EACH (weight, schedule->weights)
        buffers[inputs.count + outputs.count + weight_at] = (void *)weight->data;
    size_t *values = NEW(context, size_t, graph->symbols.count);
    for (int k = 0; k < graph->symbols.count; k++)
        values[k] = (size_t)sizes[k];

    size_t bytes = (size_t)schedule->workspace_bytes;
    void *workspace = memset(buffer_allocate(context, bytes), 0xff, bytes);
    void *device = gpu ? open_gpu(context, gpu, 0, buffers + inputs.count + outputs.count) : NULL;
    int status = entry(buffers, gpu ? device : workspace, values, NULL, NULL);
    buffer_free(context, workspace);
    cr_assert_eq(status, STATUS_OK, "the engine gave status %d", status);
    return outputs;
}

ArrayList run_entry(const Schedule *schedule, HostedEntry *entry, const int64_t *sizes,
                    ArrayList inputs) {
    return run_code(schedule, entry, NULL, sizes, inputs);
}

ArrayList run_engine(const Schedule *schedule, Engine engine, const int64_t *sizes,
                     ArrayList inputs) {
    if (!is_for_gpu(schedule->graph->pool))
        return run_entry(schedule, engine_load(schedule, engine), sizes, inputs);
    const gk_hosted_device *gpu = load_for_gpu(schedule, gpu_platform(), 0);
    return run_code(schedule, gpu->run, gpu, sizes, inputs);
}

void expect_close(ArrayList actual, ArrayList expected, double tolerance) {
    cr_assert_eq(actual.count, expected.count);
    for (int k = 0; k < expected.count; k++) {
        const Array *a = &actual.items[k], *b = &expected.items[k];
        cr_assert(a->dtype == b->dtype && a->rank == b->rank &&
                      !memcmp(a->sizes, b->sizes, (size_t)a->rank * sizeof *a->sizes),
                  "output %d has another type or shape", k);
        int64_t at = find_difference(b->data, a->data, b->dtype, array_count(b), tolerance);
        if (at >= 0)
            cr_expect_fail("output %d, element %ld: %.9g should be %.9g", k, (long)at,
                           element_value(a->data, a->dtype, at),
                           element_value(b->data, b->dtype, at));
    }
}

const Schedule *expect_compiles_right(Graph *graph, const PassOptions *options, Engine engine,
                                      const int64_t *sizes) {
    return expect_compiles_within(graph, options, engine, sizes, 1e-5);
}

const Schedule *expect_compiles_within(Graph *graph, const PassOptions *options, Engine engine,
                                       const int64_t *sizes, double tolerance) {
    ArrayList inputs = random_inputs(graph, sizes, 1);
    ArrayList expected = run_evaluator(graph, sizes, inputs);
    PassOptions verified = options ? *options : (PassOptions){0};
    verified.verify = true;
    const Schedule *schedule = compile_graph(graph, &verified);
    expect_close(run_engine(schedule, engine, sizes, inputs), expected, tolerance);
    return schedule;
}

// NOLINTBEGIN(cert-env33-c): a shell is the point
bool clang_has_openmp(void) {
    return system("printf '#include <omp.h>\\nint main(void) { return omp_in_parallel(); }' |"
                  "clang -fopenmp -xc - -o /dev/null 2>/dev/null") == 0;
}
// NOLINTEND(cert-env33-c)
