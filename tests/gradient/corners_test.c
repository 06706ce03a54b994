// Operators where they have no derivative: norms at zero, and extremes that tie.
#include <math.h>

#include "tests/support/graphs.h"

enum { COUNT = 4 };

// The nodes make y from x, which is float32[1, 1, 4]. Its halves are a and b.
typedef struct {
    const char *nodes;
    float x[COUNT], gradient[COUNT];
} Corner;

#define NODE(op, inputs, output, attributes) \
    ",{'op':'" op "','inputs':[" inputs "],'outputs':['" output "'],'attrs':{" attributes "}}"
#define OF_X(op, attributes) NODE(op, "'x'", "y", attributes)
#define SQUARES NODE("square", "'x'", "s", "")
#define ROOT_OF(name) NODE("sqrt", "'" name "'", "y", "")
#define TILE(body) OF_X("function", "'tile':'function(X)->(Y){" body "}'")

static void expect_corners(Context *context, const Corner *corners, int count) {
    for (const Corner *corner = corners; corner < corners + count; corner++) {
        const char *json = format_string(
            context,
            "{'graphcc':1,'opset':18,'inputs':[{'name':'x','dtype':'float32','shape':[1,1,4]}],"
            "'constants':[{'name':'i','dtype':'int64','shape':[1,1,2],'data':[0,0]}],"
            "'nodes':[{'op':'split','inputs':['x'],'outputs':['a','b'],"
            "'attrs':{'axis':2,'sections':[2]}}%s" NODE("grad", "'y','x'", "dx",
                                                        "") "],"
                                                            "'outputs':['dx']}",
            corner->nodes);
        Graph *graph = graph_from_json(context, json, NULL);
        ArrayList inputs = random_inputs(graph, NULL, 1);
        inputs.items[0].data = corner->x;
        const float *evaluated = run_evaluator(graph, NULL, inputs).items[0].data;
        const Schedule *schedule = compile_graph(graph, &(PassOptions){.verify = true});
        const float *compiled = run_engine(schedule, ENGINE_TCC, NULL, inputs).items[0].data;
        for (int k = 0; k < 2 * COUNT; k++) {
            float actual = k < COUNT ? evaluated[k] : compiled[k - COUNT];
            float expected = corner->gradient[k % COUNT];
            cr_expect(actual == expected || fabsf(actual - expected) < 1e-6f,
                      "element %d is %g, not %g, for %s", k % COUNT, actual, expected,
                      corner->nodes);
        }
    }
}

CONTEXT_TEST(corners, a_norm_is_flat_at_zero) {
    static const Corner corners[] = {
        {OF_X("onnx.ReduceL2", ""), {0}, {0}},
        {OF_X("onnx.ReduceL2", ""), {0, 3, 0, -4}, {0, 0.6f, 0, -0.8f}},
        {OF_X("onnx.GlobalLpPool", ""), {0}, {0}},
        {OF_X("onnx.GlobalLpPool", "'p':3"), {0}, {0}},
        {OF_X("onnx.GlobalLpPool", "'p':7"), {0}, {0}},
        {OF_X("onnx.LpPool", "'kernel_shape':[2],'strides':[2]"), {0, 0, 3, 4}, {0, 0, 0.6f, 0.8f}},
        {OF_X("onnx.LpNormalization", ""), {0}, {0}},
        {OF_X("onnx.MeanVarianceNormalization", "'axes':[2]"), {2, 2, 2, 2}, {0}},
        {SQUARES NODE("sum", "'s'", "t", "") ROOT_OF("t"), {0}, {0}},
        {SQUARES NODE("mean", "'s'", "t", "") NODE("power", "'t',0.5", "y", ""), {0}, {0}},
        {NODE("power", "'x',6", "s", "") NODE("sum", "'s'", "t", "'keepdims':true")
             NODE("power", "'t',0.1", "y", ""),
         {0},
         {0}},
        {NODE("variance", "'x'", "v", "") ROOT_OF("v"), {2, 2, 2, 2}, {0}},
        {NODE("einsum", "'x','x'", "t", "'equation':'abc,abc->a'") ROOT_OF("t"), {0}, {0}},
        {NODE("multiply", "'a','a'", "p", "") NODE("multiply", "'b','b'", "q", "")
             NODE("add", "'p','q'", "t", "") ROOT_OF("t"),
         {0, 3, 0, 4},
         {0, 0.6f, 0, 0.8f}},
        {TILE("S[] = +(X[i, j, k] * X[i, j, k]); Y = sqrt(S);"), {0}, {0}},
    };
    expect_corners(context, corners, COUNT_OF(corners));
}

CONTEXT_TEST(corners, any_other_root_is_steep_there) {
    expect_corners(context,
                   &(Corner){ROOT_OF("x"), {0, 1, 4, 0}, {INFINITY, 0.5f, 0.25f, INFINITY}}, 1);
}

#define THIRD (1.0f / 3)

CONTEXT_TEST(corners, ties_share) {
    static const Corner corners[] = {
        {OF_X("max", ""), {7, 2, 7, 1}, {0.5f, 0, 0.5f, 0}},
        {OF_X("onnx.ReduceMin", ""), {1, 2, 1, 1}, {THIRD, 0, THIRD, THIRD}},
        {OF_X("onnx.GlobalMaxPool", ""),
         {-INFINITY, -INFINITY, -INFINITY, -INFINITY},
         {0.25f, 0.25f, 0.25f, 0.25f}},
        {OF_X("logsumexp", ""), {3, 3, 3, 3}, {0.25f, 0.25f, 0.25f, 0.25f}},
        {NODE("maximum", "'a','b'", "y", ""), {1, 2, 1, 3}, {0.5f, 0, 0.5f, 1}},
        {NODE("minimum", "'x',2", "y", ""), {1, 2, 3, 2}, {1, 0.5f, 0, 0.5f}},
        {NODE("onnx.Max", "'a','a','b'", "y", ""), {1, 2, 1, 0}, {2 * THIRD, 1, THIRD, 0}},
        {NODE("onnx.ScatterElements", "'a','i','b'", "y", "'axis':2,'reduction':'max'"),
         {5, 0, 5, 5},
         {THIRD, 1, THIRD, THIRD}},
    };
    expect_corners(context, corners, COUNT_OF(corners));
}

CONTEXT_TEST(corners, pools_and_tile_have_their_own_rules) {
    static const Corner corners[] = {
        {OF_X("max_pool", "'kernel_shape':[4]"), {2, 7, 7, 1}, {0, 1, 0, 0}},
        {TILE("Y[] = >(X[i, j, k]);"), {7, 2, 7, 1}, {1, 0, 1, 0}},
        {TILE("Y = max(X, 2);"), {1, 2, 3, 2}, {0, 1, 1, 1}},
    };
    expect_corners(context, corners, COUNT_OF(corners));
}
