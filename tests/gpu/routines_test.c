// Each GPU routine against the evaluator. They are small, since Oclgrind runs them too.
#include "schedule/grid.h"
#include "tests/support/sketch.h"

// Returns the kernels as `inspect` lists them.
static const char *check_graph(Graph *graph, int64_t size) {
    PassOptions options = {.is_for_gpu = true, .verify = true};
    const int64_t sizes[8] = {size};
    const Schedule *schedule = gpu_engine()
                                   ? expect_compiles_right(graph, &options, ENGINE_TCC, sizes)
                                   : compile_graph(graph, &options);
    Text kinds = {.context = graph->context};
    FOR_EACH (step, schedule->steps)
        text_printf(&kinds, "%s; ", step.kind);
    return text_string(&kinds);
}

// A run-time size "n" is 0 to 40, and takes `size`.
static void check(Context *context, const char *kinds, Sketch sketch, int64_t size) {
    BuildOptions options = {0};
    if (strstr(sketch.inputs, "'n'"))
        PUSH(context, options.sizes, (SizeRange){"n", 0, 40});
    const char *found = check_graph(sketched_with(context, sketch, &options), size);
    EXPECT_CONTAINS(found, kinds);
}

#define ROUTINE(name, kinds, inputs, constants, nodes, outputs, size)             \
    CONTEXT_TEST(routines, name) {                                                \
        check(context, kinds, (Sketch){inputs, constants, nodes, outputs}, size); \
    }

ROUTINE(product_with_a_finish, "product;", "x:24,20", "w:20,36 b:36",
        "p = matmul x w; s = add p b; y = tanh s", "y", 0)
ROUTINE(product_of_odd_sizes, "product;", "x:2,19,13 w:2,17,13", NULL,
        "y = matmul x w {'transpose_b': true}", "y", 0)
ROUTINE(deep_product, "product;", "x:9,300", "w:300,10", "y = matmul x w", "y", 0)
ROUTINE(product_of_run_time_rows, "product;", "x:'n',8", "w:8,12", "y = matmul x w", "y", 21)
ROUTINE(product_of_no_rows, "product;", "x:'n',8", "w:8,12", "y = matmul x w", "y", 0)
ROUTINE(convolution, "product;", "x:1,4,7,6", "w:8,4,3,3",
        "c = conv x w {'pads': [1, 1, 1, 1]}; y = relu c", "y", 0)
ROUTINE(products_side_by_side, "2 product;", "x:16,8", "u:8,16 v:8,24",
        "y = matmul x u; z = matmul x v", "y z", 0)
ROUTINE(depthwise, "window;", "x:1,8,12,12", "w:8,1,3,3",
        "y = conv x w {'group': 8, 'pads': [1, 1, 1, 1]}", "y", 0)
ROUTINE(pooling, "window;", "x:1,4,16,16", NULL,
        "y = max_pool x {'kernel_shape': [3, 3], 'strides': [2, 2]}", "y", 0)
ROUTINE(row_times_matrix, "reduce;", "x:1,96", "w:96,40", "y = matmul x w", "y", 0)
ROUTINE(sum_of_rows, "reduce;", "x:3,700", NULL, "y = sum x {'axes': [1]}", "y", 0)
ROUTINE(maximum_of_columns, "reduce;", "x:90,12", NULL, "y = max x {'axes': [0]}", "y", 0)
ROUTINE(transposition, "map;", "x:48,64", NULL, "t = transpose x; y = exp t", "y", 0)
ROUTINE(layer_norm, "group;", "x:5,96", "g:96 b:96", "y = layer_norm x g b", "y", 0)
ROUTINE(softmax_of_run_time_rows, "group;", "x:'n',50", NULL, "y = softmax x", "y", 3)
#define ATTENTION "s = matmul q k {'transpose_b': true}; p = softmax s; y = matmul p v"
ROUTINE(attention, "attention;", "q:2,18,12 k:2,70,12 v:2,70,20", NULL, ATTENTION, "y", 0)
ROUTINE(attention_to_run_time_keys, "attention;", "q:1,16,8 k:1,'n',8 v:1,'n',8", NULL, ATTENTION,
        "y", 19)
ROUTINE(scatter, "scatter", "x:6,5 u:70,5 r:70", NULL,
        "a = abs r; b = multiply a 6.0; i = cast b {'dtype': 'int64'}; y = scatter x i u "
        "{'combine': 'sum'}",
        "y", 0)
ROUTINE(small_layers_in_one_launch, "3 reduce;", "x:1,12", "u:12,32 v:32,16 w:16,4",
        "a = matmul x u; b = tanh a; c = matmul b v; d = tanh c; y = matmul d w", "y", 0)

// How many are positive comes from the data, and stays on the device.
CONTEXT_TEST(routines, finding_what_is_set) {
    const char *json =
        "{'graphcc': 1, 'opset': 13, 'inputs': [{'name': 'x', 'dtype': 'float32', 'shape': [600]}],"
        " 'nodes': [{'op': 'greater', 'inputs': ['x', 0], 'outputs': ['m']},"
        " {'op': 'onnx.NonZero', 'inputs': ['m'], 'outputs': ['i']},"
        " {'op': 'sum', 'inputs': ['i'], 'outputs': ['y']}], 'outputs': ['y']}";
    const char *found = check_graph(graph_from_json(context, json, NULL), 0);
    EXPECT_CONTAINS(found, "find set");
}
