// ONNX Runtime's own operators: results worked out from their definitions, bad data, and refusals.
// tests/conformance/runtime_nodes.py compares them with ONNX Runtime itself.
#include "ir/evaluate.h"
#include "model/array.h"
#include "tests/support/graphs.h"
#include "tests/support/shell.h"

// A node, and the one input of its graph, which is an int32[1] called n.
typedef struct {
    const char *op, *inputs, *attributes;
    int32_t n;
} Layer;

static const char *layer_json(Context *context, Layer layer) {
    return format_string(
        context,
        "{'graphcc':1,'opset':21,'inputs':[{'name':'n','dtype':'int32','shape':[1]}],'constants':["
        "{'name':'row','dtype':'float32','shape':[1,1,2],'data':[1,10]},"
        "{'name':'zeros','dtype':'float32','shape':[1,1,2],'data':[0,0]},"
        "{'name':'past','dtype':'float32','shape':[1,1,2,2],'data':[3,20,5,60]},"
        "{'name':'three','dtype':'int32','shape':[],'data':3},"
        "{'name':'bytes','dtype':'uint8','shape':[1,8],'data':[33,0,0,0,0,0,0,240]},"
        "{'name':'zero','dtype':'uint8','shape':[1,1],'data':[3]},"
        "{'name':'half','dtype':'float32','shape':[1,1],'data':[0.5]},"
        "{'name':'sink','dtype':'float32','shape':[1],'data':[0]}],"
        "'nodes':[{'op':'onnx.com.microsoft.%s','inputs':[%s],'outputs':['y'],'attrs':{%s}}],"
        "'outputs':['y']}",
        layer.op, layer.inputs, layer.attributes);
}

#define N_BITS "MatMulNBits", "'row','bytes','half'"
#define SIZES "'K':2,'N':1,'block_size':16"
// Queries of zeros average the values that they see.
#define GROUPED "GroupQueryAttention", "'zeros','row','row','past','past','n','three'"
#define HEADS "'num_heads':1,'kv_num_heads':1"

CONTEXT_TEST(runtime_operators, follow_their_definitions) {
    static const struct {
        Layer layer;
        float expected[2];
    } cases[] = {
        {{N_BITS, SIZES, 0}, {-33.5f}},
        {{N_BITS ",'zero'", SIZES, 0}, {-6}},
        {{N_BITS ",'half'", SIZES, 0}, {7.75f}},
        {{"GatherBlockQuantized", "'bytes','n','half'", "'block_size':16", -1}, {-3.5f, -3}},
        {{GROUPED, HEADS, 2}, {3, 30}},
        {{GROUPED, HEADS, 1}, {2, 15}},
        {{GROUPED, HEADS ",'local_window_size':2", 2}, {3, 35}},
        {{GROUPED ",'','','','','sink'", HEADS, 2}, {2.25f, 22.5f}},
        {{"MultiHeadAttention", "'zeros','past','past','','n'", "'num_heads':1", 1}, {3, 20}},
        {{"MultiHeadAttention", "'zeros','past','past','','n'", "'num_heads':1", 0}, {4, 40}},
    };
    for (int k = 0; k < COUNT_OF(cases); k++) {
        Graph *graph = graph_from_json(context, layer_json(context, cases[k].layer), NULL);
        ArrayList inputs = random_inputs(graph, NULL, 0);
        inputs.items[0].data = &cases[k].layer.n;
        const Schedule *schedule = compile_graph(graph, &(PassOptions){.verify = true});
        Array y = run_engine(schedule, ENGINE_TCC, NULL, inputs).items[0];
        cr_assert_geq(array_count(&y), 1);
        for (int at = 0; at < COUNT_OF(cases[k].expected) && at < array_count(&y); at++) {
            double value = scalar_read(y.data, y.dtype, at).real;
            cr_expect_float_eq(value, cases[k].expected[at], 1e-5, "case %d: %g", k, value);
        }
    }
}

CONTEXT_TEST(runtime_operators, end_the_run_on_lengths_beyond_the_cache) {
    Graph *graph = graph_from_json(context, layer_json(context, (Layer){GROUPED, HEADS, 0}), NULL);
    for (int32_t last = -2; last < 5; last++) {
        float y[2];
        cr_expect_eq(evaluate_graph(graph, NULL, (const void *[]){&last}, (void *[]){y}),
                     last >= 0 && last < 3 ? STATUS_OK : STATUS_INDEX, "%d", last);
    }
}

typedef struct {
    Context *context;
    Layer layer;
} Attempt;

static void build(void *data) {
    const Attempt *attempt = data;
    graph_from_json(attempt->context, layer_json(attempt->context, attempt->layer), NULL);
}

CONTEXT_TEST(runtime_operators, refuse_these) {
    static const struct {
        Layer layer;
        const char *message;
    } cases[] = {
        {{N_BITS, SIZES ",'bits':3", 0}, "bits is 3; it must be 2, 4 or 8"},
        {{N_BITS, SIZES ",'bits':8", 0}, "B must have as many elements as [1, 16]"},
        {{N_BITS, SIZES ",'weight_prepacked':1", 0}, "\"weight_prepacked\" is supported only at 0"},
        {{N_BITS, "'K':2,'N':1,'block_size':24", 0}, "must be a power of 2"},
        {{N_BITS ",'n'", SIZES, 0}, "zero_points must be packed in uint8"},
        {{GROUPED ",'','','','','','','','sink','sink'", HEADS, 0},
         "q_norm_weight is not supported"},
        {{GROUPED, HEADS ",'do_rotary':1", 0}, "needs cos_cache and sin_cache"},
        {{GROUPED, HEADS ",'kv_cache_bit_width':8", 0}, "kv_cache_bit_width must be"},
        {{GROUPED, HEADS ",'causal':0,'local_window_size':2", 0}, "unless the attention is causal"},
        {{"MultiHeadAttention", "'row'", "'num_heads':1", 0}, "not packed in another"},
        {{"FusedGemm", "'half','half'", "'activation':'Mish'", 0}, "\"Mish\" is not a supported"},
        {{"BeamSearch", "'n'", "", 0}, "unsupported operator \"onnx.com.microsoft.BeamSearch\""},
    };
    for (int k = 0; k < COUNT_OF(cases); k++) {
        cr_assert_not(context_try(context, build, &(Attempt){context, cases[k].layer}), "%d", k);
        cr_expect_neq(context->failure, FAILURE_INTERNAL);
        EXPECT_CONTAINS(context->message, cases[k].message);
        context->place = NULL;
    }
}
