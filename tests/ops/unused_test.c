// Nodes that no output needs.
#include "tests/ops/building.h"
#include "tests/support/ir.h"

#define NODE(op, inputs, output, attributes) \
    ",{'op':'" op "','inputs':[" inputs "],'outputs':['" output "'],'attrs':{" attributes "}}"
#define BRANCH(nodes) \
    "{'nodes':[{'op':'relu','inputs':['x'],'outputs':['b']}" nodes "],'outputs':['b']}"
#define IF_WITH(nodes) \
    NODE("onnx.If", "'c'", "y", "'then_branch':" BRANCH(nodes) ",'else_branch':" BRANCH(""))
#define LIVE NODE("onnx.Relu", "'x'", "y", "")
#define PRODUCT NODE("onnx.MatMul", "'x','x'", "d", "")

static const char *graph_with(Context *context, const char *nodes) {
    return format_string(context,
                         "{'graphcc':1,'opset':18,'outputs':['y'],'inputs':["
                         "{'name':'x','dtype':'float32','shape':[2,3]},"
                         "{'name':'v','dtype':'float32','shape':['n']},"
                         "{'name':'i','dtype':'int64','shape':[1]},"
                         "{'name':'c','dtype':'bool','shape':[]}],"
                         "'constants':[{'name':'five','dtype':'int64','shape':[1],'data':[5]}],"
                         "'nodes':[%s]}",
                         nodes + 1);
}

static BuildOptions with_size(Context *context) {
    BuildOptions options = {0};
    PUSH(context, options.sizes, ((SizeRange){"n", 2, 9}));
    return options;
}

CONTEXT_TEST(unused, must_fit_their_shapes) {
    static const char *const cases[] = {
        LIVE PRODUCT,
        LIVE NODE("onnx.Transpose", "'x'", "t", "") NODE("onnx.Add", "'x','t'", "d", ""),
        LIVE NODE("onnx.Reshape", "'x','five'", "d", ""),
        LIVE NODE("onnx.Concat", "'x','v'", "d", "'axis':0"),
        LIVE NODE("onnx.Softmax", "'x'", "d", "'axis':2"),
        LIVE NODE("onnx.Conv", "'x','x'", "d", ""),
        LIVE NODE("onnx.com.example.Odd", "'x'", "odd", "") PRODUCT,
        ",{'op':'onnx.Split','inputs':['x'],'outputs':['y','z'],'attrs':{'num_outputs':2}}" NODE(
            "onnx.MatMul", "'z','z'", "d", ""),
        IF_WITH(PRODUCT),
        IF_WITH(NODE("matmul", "'x','x'", "d", "")),
    };
    BuildOptions options = with_size(context), cut = options;
    PUSH(context, cut.outputs, "y");
    for (int k = 0; k < COUNT_OF(cases); k++) {
        const char *json = graph_with(context, cases[k]),
                   *message = refusal(context, json, &options);
        cr_expect(strstr(message, "node \"d\"") && strstr(message, "no output needs"), "%s: %s",
                  cases[k], message);
        cr_expect_str_eq(refusal(context, json, &cut), "it was built");
    }
}

CONTEXT_TEST(unused, may_be_unsupported_and_leave_no_trace) {
    static const char *const cases[] = {
        LIVE NODE("onnx.com.example.Odd", "'x'", "odd", "")
            NODE("onnx.MatMul", "'odd','odd'", "d", ""),
        LIVE NODE("onnx.Relu", "'x'", "d", "'novelty':1"),
        LIVE NODE("onnx.Unsqueeze", "'x','i'", "d", ""),
        LIVE NODE("onnx.ConstantOfShape", "'i'", "d", ""),
        LIVE NODE("onnx.NonZero", "'v'", "d", ""),
        LIVE NODE("onnx.Gather", "'x','i'", "d", ""),
        LIVE NODE("onnx.Add", "'x','v'", "d", ""),
    };
    BuildOptions options = with_size(context);
    const Graph *plain = graph_from_json(context, graph_with(context, LIVE), &options);
    for (int k = 0; k < COUNT_OF(cases); k++) {
        const Graph *graph = graph_from_json(context, graph_with(context, cases[k]), &options);
        cr_expect_str_eq(graph_text(graph), graph_text(plain));
    }
}

CONTEXT_TEST(unused, of_json_operators_must_be_right_in_every_way) {
    BuildOptions options = with_size(context);
    EXPECT_CONTAINS(
        refusal(context, graph_with(context, LIVE NODE("rellu", "'x'", "d", "")), &options),
        "did you mean \"relu\"");
}
