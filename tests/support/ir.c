// Helpers for tests that build IR by hand and run it on the evaluator.
#include "tests/support/ir.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "ir/evaluate.h"
#include "ir/verify.h"

typedef struct {
    Context *context;
    Graph *graph; // NULL for a new one
    void (*work)(Graph *);
} Attempt;

static void attempt(void *argument) {
    const Attempt *task = argument;
    task->work(task->graph ? task->graph : graph_new(task->context));
}

void with_graph(void (*body)(Graph *)) {
    Context context = {0};
    bool succeeded = context_try(&context, attempt, &(Attempt){&context, NULL, body});
    context_free(&context);
    cr_assert(succeeded, "%s", context.message);
}

void expect_graph_failure(Graph *graph, void (*work)(Graph *), const char *words) {
    Context *context = graph->context;
    cr_assert_not(context_try(context, attempt, &(Attempt){context, graph, work}),
                  "expected a failure with \"%s\"", words);
    cr_assert(strstr(context->message, words), "no \"%s\" in: %s", words, context->message);
}

Size add_symbol(Graph *graph, const char *name, int64_t low, int64_t high) {
    Size symbol = index_symbol(graph->pool, name, low, high);
    PUSH(graph->context, graph->symbols, symbol);
    return symbol;
}

void *random_elements(Context *context, Random *random, DType dtype, int64_t count) {
    void *data = allocate(context, (size_t)count, (size_t)dtype_bytes(dtype));
    int least = dtype == DTYPE_BOOL || dtype_class(dtype) == CLASS_UNSIGNED ? 0 : -5;
    for (int64_t k = 0; k < count; k++) {
        Scalar value = {.real = dtype_is_float(dtype)
                                    ? random_real(random, -1, 1)
                                    : random_between(random, least, dtype == DTYPE_BOOL ? 1 : 5)};
        scalar_write(data, dtype, k, scalar_cast(value, DTYPE_FLOAT64, dtype));
    }
    return data;
}

Tensor *random_constant(Graph *graph, Random *random, DType dtype, Shape shape) {
    return tensor_constant(graph->pool, dtype, shape,
                           random_elements(graph->context, random, dtype, shape_max_count(shape)));
}

int64_t element_count(const Graph *graph, const Tensor *tensor, const int64_t *sizes) {
    return evaluate_size(shape_count(graph->pool, tensor->shape), graph->symbols, sizes);
}

void **random_buffers(const Graph *graph, Random *random, const int64_t *sizes) {
    void **inputs = NEW(graph->context, void *, graph->inputs.count);
    for (int k = 0; k < graph->inputs.count; k++) {
        const Tensor *input = graph->inputs.items[k];
        inputs[k] = random_elements(graph->context, random, input->dtype,
                                    element_count(graph, input, sizes));
    }
    return inputs;
}

void **new_outputs(const Graph *graph, const int64_t *sizes) {
    void **outputs = NEW(graph->context, void *, graph->outputs.count);
    for (int k = 0; k < graph->outputs.count; k++) {
        const Tensor *output = graph->outputs.items[k];
        size_t bytes = (size_t)(element_count(graph, output, sizes) * dtype_bytes(output->dtype));
        outputs[k] = memset(buffer_allocate(graph->context, bytes), 0x55, bytes);
    }
    return outputs;
}

void **evaluated(const Graph *graph, const int64_t *sizes, void *const *inputs) {
    verify_graph(graph);
    void **outputs = new_outputs(graph, sizes);
    Status status = evaluate_graph(graph, sizes, (const void *const *)inputs, outputs);
    if (status != STATUS_OK)
        fail(graph->context, "the evaluator ended with status %d", (int)status);
    return outputs;
}

double element_value(const void *data, DType dtype, int64_t position) {
    return scalar_cast(scalar_read(data, dtype, position), dtype, DTYPE_FLOAT64).real;
}

int64_t find_difference(const void *expected, const void *actual, DType dtype, int64_t count,
                        double tolerance) {
    double scale = FLT_MIN;
    for (int64_t k = 0; k < count; k++)
        if (isfinite(element_value(expected, dtype, k)))
            scale = fmax(scale, fabs(element_value(expected, dtype, k)));
    for (int64_t k = 0; k < count; k++) {
        Scalar a = scalar_read(expected, dtype, k), b = scalar_read(actual, dtype, k);
        bool is_close = dtype_is_float(dtype) && (fabs(a.real - b.real) <= tolerance * scale ||
                                                  (isnan(a.real) && isnan(b.real)));
        if (a.integer != b.integer && !is_close)
            return k;
    }
    return -1;
}

const char *output_difference(const Graph *graph, const int64_t *sizes, void *const *expected,
                              void *const *actual, double tolerance) {
    for (int k = 0; k < graph->outputs.count; k++) {
        const Tensor *output = graph->outputs.items[k];
        int64_t at = find_difference(expected[k], actual[k], output->dtype,
                                     element_count(graph, output, sizes), tolerance);
        if (at >= 0)
            return format_string(graph->context, "element %" PRId64 " of %s is %.9g, not %.9g", at,
                                 tensor_text(output), element_value(actual[k], output->dtype, at),
                                 element_value(expected[k], output->dtype, at));
    }
    return NULL;
}

const char *graph_text(const Graph *graph) {
    Text text = {.context = graph->context};
    print_graph(&text, graph);
    return text_string(&text);
}
