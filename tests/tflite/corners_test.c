// The cases for which TFLite Micro is no reference, with values that are worked out here.
#include "tests/support/graphs.h"

// The graph has the input "x" and the output "y".
static void expect_result(Context *context, const char *nodes, Array x, Array y) {
    const char *json =
        format_string(context, "{'graphcc':1,'inputs':['x'],'outputs':['y'],'nodes':[%s]}", nodes);
    BuildOptions options = {.has_max_size = true, .max_size = 64};
    PUSH(context, options.examples, (ModelConstant){"x", "", x});
    Graph *graph = graph_from_json(context, json, &options);
    ArrayList inputs = {&x, 1, 1}, expected = {&y, 1, 1};
    int64_t *sizes = NEW(context, int64_t, graph->symbols.count);
    FOR_EACH (symbol, graph->symbols)
        sizes[symbol_at] = symbol->low;
    expect_close(run_evaluator(graph, sizes, inputs), expected, 0);
    expect_close(
        run_engine(compile_graph(graph, &(PassOptions){.verify = true}), ENGINE_TCC, sizes, inputs),
        expected, 0);
}

#define VECTOR(dtype, Type, ...) \
    ((Array){dtype, 1, {COUNT_OF(((Type[]){__VA_ARGS__}))}, (Type[]){__VA_ARGS__}})

static Array filled(Context *context, int count, int8_t level) {
    return (Array){
        DTYPE_INT8, 1, {count}, memset(NEW(context, int8_t, count), level, (size_t)count)};
}

// Each share is 256 / count levels. From 4,096 on, the sum would wrap.
CONTEXT_TEST(corners, softmax_of_many_equal_levels) {
    const int counts[] = {100, 500, 600, 4096, 9000}, levels[] = {3, 1, 0, 0, 0};
    for (int k = 0; k < COUNT_OF(counts); k++)
        expect_result(context,
                      "{'op':'tflite.SOFTMAX','inputs':['x'],'outputs':['y'],"
                      "'attrs':{'beta':1,'scales':[0.1,0.00390625],'zero_points':[0,-128]}}",
                      filled(context, counts[k], 5),
                      filled(context, counts[k], (int8_t)(levels[k] - 128)));
}

CONTEXT_TEST(corners, small_quotients) {
    expect_result(
        context,
        "{'op':'tflite.DIV','inputs':['x',100],'outputs':['y'],'attrs':{'scales':[1,1,0.5]}}",
        VECTOR(DTYPE_INT8, int8_t, 0, 1, -1, 10, 30, -90, 127),
        VECTOR(DTYPE_INT8, int8_t, 0, 0, 0, 0, 1, -2, 3));
}

CONTEXT_TEST(corners, an_output_scale_near_zero) {
    expect_result(
        context,
        "{'op':'tflite.MUL','inputs':['x',3],'outputs':['y'],'attrs':{'scales':[1,1,1e-42]}}",
        VECTOR(DTYPE_INT16, int16_t, -1, 0, 4096), VECTOR(DTYPE_INT16, int16_t, -32768, 0, 32767));
}

// The loop starts at 0 and x, and runs while the first is below 10.
static const char *loop_of(Context *context, const char *step, const char *result) {
    return format_string(
        context,
        "{'op':'tflite.WHILE','inputs':[0,'x'],'outputs':['count','last'],'attrs':{"
        "'cond':{'inputs':['i','v'],'outputs':['c'],'nodes':[{'op':'tflite.LESS','inputs':['i',10],"
        "'outputs':['c']}]},"
        "'body':{'inputs':['i','v'],'outputs':['j','w'],'nodes':[%s]}}},%s",
        step, result);
}

CONTEXT_TEST(corners, loops_that_do_not_count_by_one) {
    const char *sum = "{'op':'tflite.ADD','inputs':['last','count'],'outputs':['y']}";
    const char *steps[] = {"{'op':'tflite.ADD','inputs':['i',1],'outputs':['j']}",
                           "{'op':'tflite.ADD','inputs':['i',3],'outputs':['j']}",
                           "{'op':'tflite.SUM','inputs':['v',0],'outputs':['j']}"};
    const int32_t totals[] = {45 + 10, 18 + 12, 15 + 15}; // the last count goes 0, 3, 3, 9, 15
    for (int k = 0; k < COUNT_OF(steps); k++) {
        const char *body = format_string(
            context, "%s,{'op':'tflite.ADD','inputs':['v','i'],'outputs':['w']}", steps[k]);
        expect_result(context, loop_of(context, body, sum), VECTOR(DTYPE_INT32, int32_t, 1, 2),
                      VECTOR(DTYPE_INT32, int32_t, 1 + totals[k], 2 + totals[k]));
    }
}

CONTEXT_TEST(corners, a_loop_may_grow_what_it_carries) {
    expect_result(
        context,
        loop_of(
            context,
            "{'op':'tflite.ADD','inputs':['i',1],'outputs':['j']},"
            "{'op':'tflite.PACK','inputs':['i'],'outputs':['item']},"
            "{'op':'tflite.CONCATENATION','inputs':['v','item'],'outputs':['w']}",
            "{'op':'tflite.SUM','inputs':['last',0],'outputs':['y'],'attrs':{'keep_dims':true}}"),
        VECTOR(DTYPE_INT32, int32_t, 100, 200), VECTOR(DTYPE_INT32, int32_t, 345));
}
