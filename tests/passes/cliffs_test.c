// Layers that could fall onto slow loops: each takes its fast kind of step, and gives the
// evaluator's results on both engines.
#include "ir/axes.h"
#include "schedule/kernel.h"
#include "tests/passes/check.h"

typedef struct {
    Sketch sketch;
    const char *kind; // of some step
} Case;

#define HALF "{'dtype': 'float16'}"
#define PADS "'pads': [1, 1, 1, 1]"

static void check_cases(Context *context, const Case *cases, int count, double tolerance) {
    for (int k = 0; k < 2 * count; k++) {
        const Case *item = &cases[k / 2];
        const Schedule *schedule = expect_compiles_within(
            sketched(context, item->sketch), &(PassOptions){.threads = k % 2 ? 1 : 3},
            k % 2 ? ENGINE_CC : ENGINE_TCC, NULL, tolerance);
        Text kinds = {.context = context};
        FOR_EACH (step, schedule->steps)
            text_printf(&kinds, "<%s>", step.kind);
        cr_expect(strstr(text_string(&kinds), format_string(context, "<%s>", item->kind)) &&
                      !strstr(text_string(&kinds), "scalar"),
                  "%s: %s", item->sketch.nodes, text_string(&kinds));
    }
}

CONTEXT_TEST(cliffs, narrow_floats_are_only_storage) {
    static const Case cases[] = {
        {{"x:1,19,9,11", "w:21,19,3,3",
          "a = cast x " HALF "; b = cast w " HALF "; y = conv a b {" PADS "}", "y"},
         "matmul"},
        {{"x:67,301", NULL, "a = cast x " HALF "; b = square a; y = add a b", "y"}, "map"},
        {{"x:67,301", NULL, "a = cast x {'dtype': 'bfloat16'}; y = transpose a", "y"}, "transpose"},
        {{"x:1,1,45,83", NULL,
          "a = cast x " HALF "; y = max_pool a {'kernel_shape': [3, 3], " PADS "}", "y a"},
         "pool_max"},
    };
    check_cases(context, cases, COUNT_OF(cases), 0x1p-10); // one place
}

CONTEXT_TEST(cliffs, windows_slide_along_rows) {
    static const Case cases[] = {
        {{"x:1,1,45,83", NULL, "y = max_pool x {'kernel_shape': [9, 7], 'pads': [4, 3, 2, 5]}",
          "y"},
         "pool_max"},
        {{"x:1,2,45,83", NULL,
          "y = average_pool x {'kernel_shape': [3, 3], 'strides': [2, 2], " PADS "}", "y"},
         "pool_sum"},
        {{"x:1,1,9000", "w:1,1,31", "y = conv x w {'pads': [1, 15]}", "y"}, "stencil"},
        {{"x:1,16,9,9", "w:16,16,3,3", "y = conv x w {'dilations': [7, 7], 'pads': [7, 7, 7, 7]}",
          "y"},
         "transpose: copy"},
    };
    check_cases(context, cases, COUNT_OF(cases), 1e-5);
}

CONTEXT_TEST(cliffs, transposed_convolutions_are_one_product) {
    static const Case cases[] = {
        {{"x:1,9,21", "w:9,1,320", "y = conv_transpose x w {'strides': [80], 'pads': [93, 7]}",
          "y"},
         "matmul"},
        {{"x:2,17,20,21", "w:17,19,4,6", "y = conv_transpose x w {'strides': [2, 3], " PADS "}",
          "y"},
         "matmul"},
    };
    check_cases(context, cases, COUNT_OF(cases), 1e-5);
}

CONTEXT_TEST(cliffs, positions_are_computed_as_vectors) {
    static const Case cases[] = {
        {{"x:9,4001", NULL, "y = argmax x {'axis': 1}", "y"}, "group"},
        {{"x:41,501", NULL, "y = argmin x {'axis': 0}", "y"}, "reduce"},
        {{"x:131,139", NULL, "y = tril x", "y"}, "map"},
        {{"x:131,139", NULL,
          "p = full 5 {'shape': [4], 'dtype': 'int64'}; y = onnx.Pad x p {'mode': 'reflect'}", "y"},
         "map"},
        {{"x:131,139", NULL,
          "p = full 5 {'shape': [4], 'dtype': 'int64'}; y = onnx.Pad x p {'mode': 'wrap'}", "y"},
         "map"},
        {{"x:1,5,19,23 g:1,31,37,2", NULL, "h = multiply g 1.2; y = onnx.GridSample x h", "y"},
         "group"},
        {{"x:2,19,9,11 g:2,13,17,2", NULL, "h = multiply g 1.2; y = onnx.GridSample x h", "y"},
         "transpose"},
        {{"x:31,139 p:31,150", NULL,
          "q = multiply p 139; i = cast q {'dtype': 'int64'}; y = onnx.GatherElements x i {'axis': "
          "1}",
          "y i"},
         "check"},
    };
    check_cases(context, cases, COUNT_OF(cases), 1e-5);
}

CONTEXT_TEST(cliffs, a_heavy_nest_without_vectors_says_so) {
    Sketch sketch = {"x:20000", NULL, "a = cast x {'dtype': 'float64'}; y = exp a", "y"};
    const Schedule *schedule = compile_graph(sketched(context, sketch), &(PassOptions){0});
    cr_expect_str_eq(schedule->steps.items[0].kind, "scalar map");
}

CONTEXT_TEST(cliffs, the_layout_changes_before_an_enlargement) {
    Sketch sketch = {"x:1,16,5,6", "w:21,16,1,1",
                     "c = conv x w; r = full 0 {'shape': [0]}; s = full 4 {'shape': [2]}; y = "
                     "onnx.Resize c r s {'mode': "
                     "'linear', 'axes': [2, 3]}",
                     "y"};
    const Graph *graph = after_pass(context, "layout", sketch);
    const Nest *last = &run_time_node(graph, count_run_time_nodes(graph) - 1)->nest;
    FOR_EACH_OF (load, nest_loads(last))
        cr_expect(load->tensor->is_static || stride_size(load_offset(load), 3) == 1);
}

CONTEXT_TEST(cliffs, a_tile_of_attention_takes_rows_before_heads) {
    Sketch sketch = {"q:9,49,3,32 k:9,3,32,49", NULL,
                     "s = tanh q; t = transpose s {'axes': [0, 2, 1, 3]}; p = matmul t k; y = "
                     "softmax p {'axis': 3}",
                     "y"};
    const Graph *graph = after_pass(context, "rows", sketch);
    const Node *group = run_time_node(graph, count_run_time_nodes(graph) - 1);
    cr_assert_eq(group->kind, NODE_GROUP);
    int products = 0;
    FOR_EACH (member, group->group.members)
        products += member->tuning && index_is(member->nest.box.at[member->nest.kept - 2], 49);
    cr_expect_eq(products, 1);
}

#define WIDE(type) "a = multiply x 1000; b = cast a {'dtype': '" type "'}; "
#define WIDE_NODES                                                                               \
    "c = max b {'axes': [0]}; d = min b {'axes': [1], 'keepdims': true}; e = subtract b c; f = " \
    "multiply e d; g = add f f; s = sum g {'axes': [1]}; t = sum g {'axes': [0]}; u = sum g"

CONTEXT_TEST(cliffs, eight_byte_types_run_on_strips) {
    static const Sketch sketches[] = {
        {"x:37,601", NULL, WIDE("float64") WIDE_NODES, "b c d g s t u"},
        {"x:301,33", NULL, WIDE("int64") WIDE_NODES, "b c d g s t u"},
    };
    for (int k = 0; k < 2 * COUNT_OF(sketches); k++)
        expect_compiles_within(sketched(context, sketches[k / 2]),
                               &(PassOptions){.threads = 1 + k % 2}, ENGINE_TCC, NULL, 1e-12);
}

CONTEXT_TEST(cliffs, long_convolutions_of_any_length_share_their_code) {
    Sketch sketch = {"x:1,136,'n'", "w:128,136,3", "c = conv x w {'pads': [1, 1]}; y = relu c",
                     "y"};
    BuildOptions build = {0};
    PUSH(context, build.sizes, (SizeRange){"n", 1, 99});
    for (int64_t length = 1; length < 30; length += 4 + length % 3) {
        const Schedule *schedule = expect_compiles_right(sketched_with(context, sketch, &build),
                                                         &(PassOptions){0}, ENGINE_CC, &length);
        int count = 0;
        FOR_EACH (step, schedule->steps)
            FOR_EACH (kernel, step.kernels)
                count += kernel->is_general;
        cr_expect_eq(count, 1);
    }
}
