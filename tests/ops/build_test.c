// From a model to a graph: names, order, options and run-time sizes.
#include "ir/evaluate.h"
#include "ir/print.h"
#include "tests/ops/building.h"

static const char *graph_of(Context *context, const char *shape, const char *nodes) {
    return format_string(context,
                         "{'graphcc':1,'opset':18,'outputs':['y'],"
                         "'inputs':[{'name':'x','dtype':'float32','shape':%s}],'nodes':[%s]}",
                         shape, nodes);
}

#define NODE(op, inputs, output, ...) \
    "{'op':'" op "','inputs':[" inputs "],'outputs':['" output "'],'attrs':{" __VA_ARGS__ "}}"
#define RELU(input, output) NODE("relu", "'" input "'", output, )

CONTEXT_TEST(build, sorts_nodes_and_skips_unneeded_ones) {
    const char *nodes = NODE("add", "'a',1", "y", ) "," NODE(
        "onnx.Nonesuch", "'y'", "z", ) "," NODE("negate", "'x'", "a", );
    Graph *graph = graph_from_json(context, graph_of(context, "[2]", nodes), NULL);
    expect_close(run_evaluator(graph, NULL, ARRAYS(array_from(context, "float32", "[2]", "[1,5]"))),
                 ARRAYS(array_from(context, "float32", "[2]", "[0,-4]")), 0);
    cr_expect_str_eq(graph->nodes.items[0]->origins.items[0]->op, "negate");
}

CONTEXT_TEST(build, does_not_recurse_on_a_long_backward_chain) {
    enum { LENGTH = 30000 };
    Text nodes = {.context = context};
    text_add(&nodes, NODE("copy", "'t0'", "y", ));
    for (int k = 0; k < LENGTH; k++)
        text_printf(&nodes, ",{'op':'relu','inputs':['t%d'],'outputs':['t%d']}", k + 1, k);
    text_printf(&nodes, ",{'op':'relu','inputs':['x'],'outputs':['t%d']}", LENGTH);
    Graph *graph = graph_from_json(context, graph_of(context, "[2]", text_string(&nodes)), NULL);
    cr_expect_gt(graph->nodes.count, LENGTH);
}

CONTEXT_TEST(build, refuses_bad_names) {
    static const char *const cases[][2] = {
        {RELU("a", "y") "," RELU("y", "a"), "cycle: \"y\" needs \"a\", which needs \"y\""},
        {RELU("x", "y") "," RELU("z", "z"), "cycle: \"z\" needs \"z\""},
        {RELU("x", "y") "," RELU("x", "y"), "\"y\" is defined twice"},
        {RELU("x", "x"), "\"x\" is defined twice"},
        {RELU("x", "hidden") "," RELU("hiden", "y"), "did you mean \"hidden\"?"},
        {RELU("x", "z"), "output \"y\" is not an input"},
        {RELU("x", "y") "," NODE("rleu", "'x'", "z", ), "unknown operator \"rleu\""},
    };
    for (int k = 0; k < COUNT_OF(cases); k++)
        EXPECT_CONTAINS(refusal(context, graph_of(context, "[2]", cases[k][0]), NULL), cases[k][1]);
}

CONTEXT_TEST(build, lists_every_unsupported_operator) {
    const char *nodes = NODE("onnx.First", "'x'", "a", ) "," NODE("onnx.Second", "'a'", "y", );
    const char *message = refusal(context, graph_of(context, "[2]", nodes), NULL);
    EXPECT_CONTAINS(message, "(onnx.First, opset 18): unsupported operator");
    EXPECT_CONTAINS(message, "(onnx.Second, opset 18): unsupported operator");
}

CONTEXT_TEST(build, open_sizes_show_the_option_to_add) {
    const char *json = graph_of(context, "['batch',null]", RELU("x", "y"));
    EXPECT_CONTAINS(refusal(context, json, NULL), "add --dim batch=1 --dim x_1=1");
    BuildOptions misspelt = with_range(context, "bacth", 1, 1);
    EXPECT_CONTAINS(refusal(context, json, &misspelt), "did you mean \"batch\"?");
    cr_expect_eq(context->failure, FAILURE_USAGE);
}

CONTEXT_TEST(build, options_settle_inputs_and_choose_outputs) {
    const char *json = graph_of(context, "['n','n + 1']", RELU("x", "a") "," RELU("a", "y"));
    BuildOptions options = with_range(context, "n", 1, 4);
    PUSH(context, options.outputs, "a");
    const Tensor *output = graph_from_json(context, json, &options)->outputs.items[0];
    cr_expect_str_eq(output->name, "a");
    cr_expect_str_eq(type_text(output), "float32[n, n + 1]");
    PUSH(context, options.outputs, "b");
    EXPECT_CONTAINS(refusal(context, json, &options), "--output \"b\" is not");

    options = (BuildOptions){0};
    PUSH(context, options.constants,
         (ModelConstant){"x", NULL, array_from(context, "float32", "[1,2]", "[1,-2]")});
    cr_expect_eq(graph_from_json(context, json, &options)->inputs.count, 0);
    options.constants.items[0].array.dtype = DTYPE_INT32;
    EXPECT_CONTAINS(refusal(context, json, &options), "but --const is int32[1, 2]");
    options.constants.items[0].name = "xx";
    EXPECT_CONTAINS(refusal(context, json, &options), "no input named \"xx\"");
}

CONTEXT_TEST(build, examples_decide_shapes_and_the_run_checks_them) {
    const char *json =
        graph_of(context, "[1]",
                 NODE("cast", "'x'", "a", "'dtype':'int64'") "," NODE(
                     "add", "'a',1", "b", ) "," NODE("onnx.Expand", "'x','b'", "y", ));
    EXPECT_CONTAINS(refusal(context, json, NULL), "add --dim y=N, or --max-size N");
    BuildOptions options = {0};
    Array two = array_from(context, "float32", "[1]", "[2.5]");
    PUSH(context, options.examples, (ModelConstant){"x", NULL, two});
    Graph *graph = graph_from_json(context, json, &options);
    expect_close(run_evaluator(graph, NULL, ARRAYS(two)),
                 ARRAYS(array_from(context, "float32", "[3]", "[2.5,2.5,2.5]")), 0);
    float other = 3, result[3];
    cr_expect_eq(evaluate_graph(graph, NULL, (const void *[]){&other}, (void *[]){result}),
                 STATUS_SIZE);
}

CONTEXT_TEST(build, sizes_that_must_broadcast_are_checked_in_each_run) {
    const char *nodes = NODE("ones", "", "a", "'shape':[3]") "," NODE("add", "'x','a'", "y", );
    BuildOptions options = with_range(context, "n", 1, 4);
    Graph *graph = graph_from_json(context, graph_of(context, "['n']", nodes), &options);
    float input[4] = {0}, result[4];
    for (int64_t size = 1; size <= 4; size++)
        cr_expect_eq(evaluate_graph(graph, &size, (const void *[]){input}, (void *[]){result}),
                     size == 1 || size == 3 ? STATUS_OK : STATUS_SIZE);
}

// One build for a range of sizes must agree with a build for each size.
static void expect_right_at_every_size(Context *context, const char *nodes) {
    enum { LEAST = 2, MOST = 19 };
    const char *json = graph_of(context, "[2,'n','n']", nodes);
    BuildOptions range = with_range(context, "n", LEAST, MOST);
    Graph *open = graph_from_json(context, json, &range);
    const Schedule *schedule =
        compile_graph(graph_from_json(context, json, &range), &(PassOptions){.verify = true});
    for (int64_t size = LEAST; size <= MOST; size += 1 + size / 5) {
        BuildOptions one = with_range(context, "n", size, size);
        Graph *fixed = graph_from_json(context, json, &one);
        ArrayList inputs = random_inputs(fixed, NULL, 1);
        ArrayList expected = run_evaluator(fixed, NULL, inputs);
        context->place = nodes;
        expect_close(run_evaluator(open, &size, inputs), expected, 1e-5);
        expect_close(run_engine(schedule, ENGINE_TCC, &size, inputs), expected, 1e-5);
    }
}

CONTEXT_TEST(build, operators_take_run_time_sizes) {
    static const char *const cases[] = {
        NODE("reshape", "'x'", "a", "'shape':['2 * n',-1]") "," NODE("reshape", "'a'", "y",
                                                                     "'shape':[-4,'n',-1,0]"),
        NODE("flatten", "'x'", "y", ),
        NODE("slice", "'x'", "y",
             "'starts':[-3,'n - 1'],'stops':[7,1],'steps':[1,-2],'axes':[1,2]"),
        NODE("concatenate", "'x','x','x'", "y", "'axis':1"),
        NODE("pad", "'x'", "y", "'pads':[0,1,'n',0,2,0]"),
        NODE("tile", "'x'", "y", "'reps':[2,1]"),
        NODE("repeat", "'x'", "y", "'repeats':[3],'axis':1"),
        NODE("flip", "'x'", "y", ),
        NODE("diag", "'x'", "a", ) "," NODE("sum", "'a'", "y", "'axes':[1,2]"),
        NODE("tril", "'x'", "y", ),
        NODE("take", "'x',-5", "y", ),
        NODE("mean", "'x'", "y", "'axes':[1]"),
        NODE("argmax", "'x'", "y", ),
        NODE("cumsum", "'x'", "y", "'axis':1,'reverse':true"),
        NODE("layer_norm", "'x'", "y", ),
        NODE("attention", "'x','x','x'", "y", "'causal':true"),
        NODE("einsum", "'x','x'", "y", "'equation':'bii,cij->bcj'"),
        NODE("conv", "'x','x'", "y", "'strides':[2],'auto_pad':'same_lower'"),
        NODE("max_pool", "'x'", "y", "'kernel_shape':[2],'strides':[3],'ceil_mode':true"),
        NODE("average_pool", "'x'", "y", "'kernel_shape':[3],'strides':[2],'pads':[1,1]"),
        NODE("indices", "", "y", "'dimensions':['n',2]"),
    };
    for (int k = 0; k < COUNT_OF(cases); k++)
        expect_right_at_every_size(context, cases[k]);
}

CONTEXT_TEST(build, long_sums_do_not_drift) {
    const char *nodes = NODE("ones", "", "o", "'shape':[3,1000001,1]") "," NODE(
        "multiply", "'o','x'", "t", ) "," NODE("mean", "'t'", "y", "'axes':[0,1]");
    Graph *graph = graph_from_json(context, graph_of(context, "[2]", nodes), NULL);
    ArrayList x = ARRAYS(array_from(context, "float32", "[2]", "[0.1,0.7]"));
    expect_close(run_engine(compile_graph(graph, &(PassOptions){0}), ENGINE_TCC, NULL, x), x, 1e-5);
}

// The layout decides whether a lane takes a whole sum or a part of one.
CONTEXT_TEST(build, sums_of_like_terms_do_not_drift_along_any_axis) {
    static const struct {
        const char *shape, *node;
    } sums[] = {
        {"[20000,16]", NODE("mean", "'x'", "y", "'axes':[0]")},
        {"[20000,2]", NODE("mean", "'x'", "y", "'axes':[0]")},
        {"[2,100000]", NODE("mean", "'x'", "y", "'axes':[1]")},
        {"[1,128,128,16]", NODE("onnx.Transpose", "'x'", "t", "'perm':[0,3,1,2]") "," NODE(
                               "onnx.GlobalAveragePool", "'t'", "y", )},
        {"[1,128,128,16]", NODE("onnx.Transpose", "'x'", "t", "'perm':[0,3,1,2]") "," NODE(
                               "onnx.AveragePool", "'t'", "y", "'kernel_shape':[128,128]")},
    };
    for (int k = 0; k < COUNT_OF(sums); k++)
        for (int way = 0; way < 3; way++) {
            Graph *graph =
                graph_from_json(context, graph_of(context, sums[k].shape, sums[k].node), NULL);
            ArrayList x = random_inputs(graph, NULL, 1);
            float *elements = (float *)x.items[0].data;
            for (int64_t at = 0; at < shape_max_count(graph->inputs.items[0]->shape); at++)
                elements[at] = 0.7f;
            const Schedule *schedule =
                compile_graph(graph, &(PassOptions){.is_for_size = way == 2});
            const float *means =
                run_engine(schedule, way == 1 ? ENGINE_CC : ENGINE_TCC, NULL, x).items[0].data;
            cr_expect_float_eq(means[0], 0.7f, 7e-6, "sum %d, way %d: %.7f", k, way, means[0]);
        }
}

CONTEXT_TEST(build, gemm_of_integers_truncates_once) {
    const char *nodes = NODE("cast", "'x'", "a", "'dtype':'int32'") "," NODE(
        "gemm", "'a','a','a'", "y", "'alpha':0.5,'beta':0.5");
    Graph *graph = graph_from_json(context, graph_of(context, "[1,1]", nodes), NULL);
    ArrayList x = ARRAYS(array_from(context, "float32", "[1,1]", "[3]"));
    expect_close(run_evaluator(graph, NULL, x),
                 ARRAYS(array_from(context, "int32", "[1,1]", "[6]")), 0);
}

CONTEXT_TEST(build, greater_takes_the_left_type) {
    const char *nodes = NODE("cast", "'x'", "s", "'dtype':'int32'") "," NODE(
        "ones", "", "u", "'shape':[],'dtype':'uint32'") "," NODE("greater", "'s','u'", "y", );
    Graph *graph = graph_from_json(context, graph_of(context, "[2]", nodes), NULL);
    ArrayList x = ARRAYS(array_from(context, "float32", "[2]", "[-1,2]"));
    expect_close(run_evaluator(graph, NULL, x), ARRAYS(array_from(context, "bool", "[2]", "[0,1]")),
                 0);
}
