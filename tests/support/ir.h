// Helpers for tests that build IR by hand and run it on the evaluator.
#ifndef GRAPHCC_TESTS_SUPPORT_IR_H
#define GRAPHCC_TESTS_SUPPORT_IR_H

#include <criterion/criterion.h>

#include "ir/print.h"
#include "tests/support/random.h"

// A test whose body has an empty `graph`, and must not fail().
#define IR_TEST(suite, name)                                 \
    static void suite##_##name##_body(Graph *graph);         \
    Test(suite, name) { with_graph(suite##_##name##_body); } \
    static void suite##_##name##_body(Graph *graph)

void with_graph(void (*body)(Graph *));
// Asserts that `work(graph)` fails with a message that contains `words`.
void expect_graph_failure(Graph *graph, void (*work)(Graph *), const char *words);

#define SHAPE(graph, ...)                                                   \
    shape_of_constants((graph)->pool, COUNT_OF(((int64_t[]){__VA_ARGS__})), \
                       (int64_t[]){__VA_ARGS__})

Size add_symbol(Graph *graph, const char *name, int64_t low, int64_t high);
// Small whole numbers for integers, and values in [-1, 1] for floats.
void *random_elements(Context *context, Random *random, DType dtype, int64_t count);
Tensor *random_constant(Graph *graph, Random *random, DType dtype, Shape shape);

// `sizes` has a value for each of the graph's symbols.
int64_t element_count(const Graph *graph, const Tensor *tensor, const int64_t *sizes);
void **random_buffers(const Graph *graph, Random *random, const int64_t *sizes);
void **new_outputs(const Graph *graph, const int64_t *sizes);
// Verifies and evaluates a graph, which must succeed, and returns its outputs.
void **evaluated(const Graph *graph, const int64_t *sizes, void *const *inputs);

double element_value(const void *data, DType dtype, int64_t position);
// The position of the first difference, or -1. Integers must be equal. Floats may differ by
// `tolerance` times the largest finite expected magnitude, or the least normal float if that is
// more.
int64_t find_difference(const void *expected, const void *actual, DType dtype, int64_t count,
                        double tolerance);
// Describes the first difference among a graph's outputs; NULL if there is none.
const char *output_difference(const Graph *graph, const int64_t *sizes, void *const *expected,
                              void *const *actual, double tolerance);
const char *graph_text(const Graph *graph);

#endif
