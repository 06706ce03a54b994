// ONNX operators that Debian's cases are too old for, edge cases, and refusals. The expected values
// follow from the specification.
#include <math.h>

#include "model/array.h"
#include "ops/signature.h"
#include "parse/read.h"
#include "tests/support/graphs.h"
#include "tests/support/shell.h"

// A tensor is "DTYPE[SIZES] [DATA]". The first input is passed at run time and the rest are
// constants; "" leaves one out.
typedef struct {
    int opset;
    const char *op, *attributes, *inputs[7];
    const char *expected; // the last output, or part of a refusal
    int extra_outputs;
} Case;

static void append_tensor(Text *text, const char *name, const char *tensor, bool with_data) {
    int dtype = (int)strcspn(tensor, "["), type = (int)strcspn(tensor, " ");
    text_printf(text, "{'name':'%s','dtype':'%.*s','shape':%.*s%s%s}", name, dtype, tensor,
                type - dtype, tensor + dtype, with_data ? ",'data':" : "",
                with_data ? tensor + type : "");
}

static Array array_of(Context *context, const char *tensor) {
    Text json = {.context = context};
    text_add(&json, "{'graphcc':1,'nodes':[],'outputs':['t'],'constants':[");
    append_tensor(&json, "t", tensor, true);
    text_add(&json, "]}");
    const char *text = double_quoted(context, text_string(&json));
    return read_model_bytes(context, "tensor.json", text, strlen(text))->constants.items[0].array;
}

static const char *case_json(Context *context, const Case *test) {
    Text json = {.context = context}, names = {.context = context};
    text_printf(&json, "{'graphcc':1,'opset':%d,'outputs':['y'],'inputs':[", test->opset);
    append_tensor(&json, "x", test->inputs[0], false);
    text_add(&json, "],'constants':[");
    for (int k = 1, count = 0; k < COUNT_OF(test->inputs) && test->inputs[k]; k++) {
        const char *name = *test->inputs[k] ? format_string(context, "c%d", k) : "";
        text_printf(&names, ",'%s'", name);
        if (*name) {
            text_add(&json, count++ ? "," : "");
            append_tensor(&json, name, test->inputs[k], true);
        }
    }
    text_printf(&json,
                "],'nodes':[{'name':'n','op':'onnx.%s','attrs':{%s},'inputs':['x'%s],'outputs':[",
                test->op, test->attributes, text_string(&names));
    for (int k = 0; k < test->extra_outputs; k++)
        text_printf(&json, "'extra%d',", k);
    text_add(&json, "'y']}]}");
    return text_string(&json);
}

#define PAIR "float32[2] [1,2]"
#define IMAGE "float32[1,1,2,2] [1,2,3,4]"
#define RAMP "float32[1,4] [0,4,8,12]"
#define TOKENS "float32[1,2,1] [1,2]"
#define ONE_HEAD "'q_num_heads':1,'kv_num_heads':1"
#define BLANK "float32[1,1,2,2] [0,0,0,0]"
// One branch on feature 0, at 1, whose leaves give 10 if it holds and 20 if not.
#define STUMP(mode)                                                                             \
    "'n_targets':1,'nodes_treeids':[3,3,3],'nodes_nodeids':[0,1,2],'nodes_featureids':[0,0,0]," \
    "'nodes_values':[1,0,0],'nodes_falsenodeids':[2,0,0],'target_treeids':[3,3],"               \
    "'target_nodeids':[1,2],'target_ids':[0,0],'target_weights':[10,20],"                       \
    "'nodes_modes':['BRANCH_" mode "','LEAF','LEAF'],'nodes_truenodeids':"
#define TREE_CASE(mode, expected)                                       \
    {                                                                   \
        18, "ai.onnx.ml.TreeEnsembleRegressor", STUMP(mode) "[1,0,0]",  \
            {"float32[4,1] [0,1,2,'nan']"}, "float32[4,1] " expected, 0 \
    }

// clang-format off
static const Case results[] = {
    {6, "Add", "'broadcast':1,'axis':0", {"float32[2,2] [1,2,3,4]", "float32[2] [10,20]"},
     "float32[2,2] [11,12,23,24]", 0},
    {11, "Softmax", "", {"float32[1,2,2] [0,0,0,0]"}, "float32[1,2,2] [0.25,0.25,0.25,0.25]", 0},
    {13, "Softmax", "", {"float32[1,2,2] [0,0,0,0]"}, "float32[1,2,2] [0.5,0.5,0.5,0.5]", 0},
    {15, "Pow", "", {"int64[1] [3]", "int32[] 39"}, "int64[1] [4052555153018976267]", 0},
    {18, "BitwiseNot", "", {"uint8[2] [0,5]"}, "uint8[2] [255,250]", 0},
    {26, "BitCast", "'to':6", {"float32[1] [1]"}, "int32[1] [1065353216]", 0},
    {25, "Cast", "'to':17", {"float32[3] [1000,'-inf',0.3]"}, "float8_e4m3fn[3] [448,-448,0.3125]", 0},
    {25, "Cast", "'to':17,'saturate':0", {"float32[1] [1000]"}, "float8_e4m3fn[1] ['nan']", 0},
    {25, "Cast", "'to':24", {"float32[3] [2.5,4,0.4]"}, "float8_e8m0[3] [4,4,0.5]", 0},
    {25, "Cast", "'to':24,'round_mode':'down'", {"float32[2] [3.5,4]"}, "float8_e8m0[2] [2,4]", 0},
    {21, "QuantizeLinear", "'output_dtype':22", {"float32[4] [1,3,-99,99]", "float32[] 2"},
     "int4[4] [0,2,-8,7]", 0},
    {21, "DequantizeLinear", "'block_size':2", {"int4[1,3] [1,-2,3]", "float32[1,2] [1,10]"},
     "float32[1,3] [1,-2,30]", 0},
    {13, "Slice", "", {PAIR, "int64[1] [-3]", "int64[1] [-9]", "int64[1] [0]", "int64[1] [-1]"},
     "float32[1] [1]", 0},
    {18, "Split", "'num_outputs':2", {"float32[3] [1,2,3]"}, "float32[1] [3]", 1},
    {19, "Pad", "'mode':'wrap'", {PAIR, "int64[2] [3,1]", "", "int64[1] [-1]"},
     "float32[6] [2,1,2,1,2,1]", 0},
    {18, "CenterCropPad", "", {"float32[1,4] [1,2,3,4]", "int64[2] [2,1]"}, "float32[2,1] [2,0]", 0},
    {18, "Col2Im", "", {"float32[1,2,2] [1,2,10,20]", "int64[1] [3]", "int64[1] [2]"},
     "float32[1,1,3] [1,12,20]", 0},
    {18, "ReduceL1", "'noop_with_empty_axes':1", {"float32[2] [-1,2]"}, PAIR, 0},
    {26, "CumProd", "'exclusive':1", {"int32[3] [2,3,4]", "int64[] 0"}, "int32[3] [1,2,6]", 0},
    {24, "TensorScatter", "'mode':'circular'",
     {"int32[1,3,1] [1,2,3]", "int32[1,2,1] [8,9]", "int64[1] [2]"}, "int32[1,3,1] [9,2,8]", 0},
    {18, "GroupNormalization", "'num_groups':1,'epsilon':0",
     {"float32[1,2] [0,2]", "float32[1] [3]", "float32[1] [1]"}, "float32[1,2] [-2,4]", 0},
    {23, "RMSNormalization", "'epsilon':0", {"float32[2] [-3,3]", PAIR}, "float32[2] [-1,2]", 0},
    {23, "Attention", "'is_causal':1", {IMAGE, "float32[1,1,2,2] [0,0,0,0]", IMAGE},
     "float32[1,1,2,2] [1,2,2,3]", 0},
    {23, "Attention", "'softcap':1", {IMAGE, BLANK, IMAGE, "bool[2,2] [false,true,false,false]"},
     "float32[1,1,2,2] [3,4,0,0]", 0},
    {23, "Attention", "'qk_matmul_output_mode':3", {IMAGE, BLANK, IMAGE, "float32[2,1] [0,'-inf']"},
     "float32[1,1,2,2] [1,0,0,0]", 3},
    {23, "Attention", "", {IMAGE, BLANK, IMAGE, "bool[0] []"}, BLANK, 0},
    {24, "Attention", "'is_causal':1", {IMAGE, BLANK, IMAGE, "", "", "", "int64[1] [1]"},
     "float32[1,1,2,2] [0,0,1,2]", 0},
    {25, "Attention", "'left_window_size':0", {IMAGE, BLANK, IMAGE}, "float32[1,1,2,2] [2,3,3,4]", 0},
    {27, "LinearAttention", ONE_HEAD ",'update_rule':'linear'", {TOKENS, TOKENS, TOKENS},
     "float32[1,2,1] [1,10]", 0},
    {29, "LinearAttention", ONE_HEAD ",'update_rule':'delta'", {TOKENS, TOKENS, TOKENS, "", "", TOKENS},
     "float32[1,2,1,1,1] [1,1]", 2},
    {29, "CausalConvWithState", "'dilation':2", {"float32[1,1,3] [1,2,3]", "float32[1,1,2] [10,1]"},
     "float32[1,1,3] [1,2,13]", 0},
    {29, "GroupedMatMul", "", {"float32[1,2] [1,2]", "float32[2,2,1] [1,2,3,4]", "int32[1,2] [1,0]"},
     "float32[1,2,1] [11,5]", 0},
    {29, "Gemm", "'transB':2,'beta':0", {PAIR, "float32[1,2] [3,4]", "float32[] 'nan'"}, "float32[1] [11]", 0},
    {29, "Pack", "'bits':3", {"uint8[8] [0,1,2,3,4,5,6,7]"}, "uint8[3] [136,198,250]", 0},
    {29, "Unpack", "'radix':3,'group_size':5", {"uint8[2] [102,7]", "int64[] 7"}, "uint8[7] [0,1,2,0,1,1,2]", 0},
    {29, "ScatterND", "'reduction':'mean'",
     {"int64[2] [9223372036854775807,-1]", "int32[2,1] [0,1]", "int64[2] [9223372036854775806,0]"},
     "int64[2] [9223372036854775806,-1]", 0},
    {29, "ScatterElements", "'reduction':'mean'", {"float64[1] [1e308]", "int64[1] [0]", "float64[1] [1e308]"},
     "float64[1] [1e308]", 0},
    {29, "LogCumSumExp", "", {"float32[5] ['-inf','-inf',-200,200,'inf']"},
     "float32[5] ['-inf','-inf',-200,200,'inf']", 0},
    {20, "Gelu", "", {"float32[1] [-6]"}, "float32[1] [-5.919526e-9]", 0},
    {13, "LogSoftmax", "", {"float32[2] [5,5]"}, "float32[2] [-0.6931472,-0.6931472]", 0},
    {13, "SoftmaxCrossEntropyLoss", "", {"float32[1,2] [0,-20]", "int64[1] [0]"},
     "float32[] 2.061154e-9", 0},
    {13, "ReduceL2", "", {"float32[2] [3e30,-4e30]"}, "float32[1] [5e30]", 0},
    {22, "LpNormalization", "", {"float32[2] [3e-30,-4e-30]"}, "float32[2] [0.6,-0.8]", 0},
    {22, "GlobalLpPool", "'p':200", {"float32[1,1,2] [1,-4]"}, "float32[1,1,1] [4]", 0},
    {15, "Pow", "", {"float64[2] [-1,-1]", "int64[2] [9223372036854775807,9007199254740994]"},
     "float64[2] [-1,1]", 0},
    {13, "Clip", "", {"float16[2] ['inf','-inf']", "float16[] 0"}, "float16[2] [65504,0]", 0},
    {21, "Cast", "'to':16", {"int64[2] [1077936129,-1077936129]"}, "bfloat16[2] [1082130432,-1082130432]", 0},
    {21, "Cast", "'to':17", {"float64[1] [1.0625000001]"}, "float8_e4m3fn[1] [1.125]", 0},
    {25, "Cast", "'to':24", {"float64[2] [4.0000000001,1e300]"}, "float8_e8m0[2] [8,1.7014118346046923e38]", 0},
    {25, "Cast", "'to':24,'round_mode':'down','saturate':0", {"float32[3] [0,3e38,'inf']"},
     "float8_e8m0[3] ['nan','nan','nan']", 0},
    {28, "Cast", "'to':27", {"float32[2] [100,-0.3]"}, "float6_e2m3[2] [7.5,-0.25]", 0},
    {26, "BitCast", "'to':22", {"float4_e2m1[2] [-6,1]"}, "int4[2] [-1,2]", 0},
    {22, "Conv", "'auto_pad':'','kernel_shape':[]", {IMAGE, IMAGE}, "float32[1,1,1,1] [30]", 0},
    {22, "AveragePool", "'kernel_shape':[3,3],'strides':[2,2],'ceil_mode':1", {IMAGE}, "float32[1,1,1,1] [2.5]", 0},
    {22, "MaxUnpool", "'kernel_shape':[2]", {"float32[1,2,1] [5,6]", "int64[1,2,1] [2,3]", "int64[3] [1,2,3]"},
     "float32[1,2,3] [0,0,5,6,0,0]", 0},
    {9, "TfIdfVectorizer",
     "'mode':'IDF','min_gram_length':1,'max_gram_length':1,'max_skip_count':0,'ngram_counts':[0],"
     "'ngram_indexes':[2,0],'pool_int64s':[1,2],'pool_strings':[],'weights':[10,100]",
     {"int64[3] [1,1,2]"}, "float32[3] [100,0,10]", 0},
    {18, "ai.onnx.ml.Scaler", "'offset':[],'scale':[2]", {PAIR}, "float32[2] [2,4]", 0},
    {23, "RotaryEmbedding", "", {IMAGE, "float32[1,2,1] [1,0]", "float32[1,2,1] [0,1]"},
     "float32[1,1,2,2] [1,2,-4,3]", 0},
    {19, "Resize", "'mode':'linear','antialias':1,'exclude_outside':1,'axes':[1]",
     {RAMP, "", "", "int64[1] [2]"}, "float32[1,2] [2.857143,9.142857]", 0},
    {19, "Resize", "'mode':'linear'", {"uint8[2] [0,255]", "", "float32[1] [2]"},
     "uint8[4] [0,64,191,255]", 0},
    {19, "Resize", "", {"float32[1] [5]", "", "float32[1] [1.7]"}, "float32[1] [5]", 0},
    {19, "DeformConv", "", {"float32[1,1,2] [2,4]", "float32[1,1,1] [3]", "float32[1,1,2] [0.5,0.5]"},
     "float32[1,1,2] [9,6]", 0},
    {20, "AffineGrid", "", {"float32[1,2,3] [1,0,0,0,1,5]", "int64[4] [1,1,1,2]"},
     "float32[1,1,2,2] [-0.5,5,0.5,5]", 0},
    {20, "DFT", "'inverse':1,'onesided':1", {"float32[1,3,2] [10,0,-2,2,-2,0]"},
     "float32[1,4,1] [1,2,3,4]", 0},
    {11, "Det", "", {"float32[2,2,2] [0,1,1,0,2,4,1,2]"}, "float32[2] [-1,0]", 0},
    {11, "TopK", "", {"float32[4] [1,'nan',1,2]", "int64[1] [4]"}, "int64[4] [1,3,0,2]", 1},
    {11, "TopK", "", {"int64[2] [9007199254740992,9007199254740993]", "int64[1] [1]"},
     "int64[1] [1]", 1},
    {13, "Dropout", "", {PAIR, "float32[] 0.9", "bool[] false"}, PAIR, 0},
    {7, "Multinomial", "'sample_size':2", {"float32[1,3] ['-inf',0,'-inf']"}, "int32[1,2] [1,1]", 0},
    {18, "ai.onnx.ml.Imputer", "'imputed_value_floats':[7,8],'replaced_value_float':'nan'",
     {"float32[1,2] [1,'nan']"}, "float32[1,2] [1,8]", 0},
    {18, "ai.onnx.ml.LabelEncoder", "'keys_int64s':[5,6],'values_floats':[1,2],'default_float':9",
     {"int64[3] [6,0,5]"}, "float32[3] [2,9,1]", 0},
    {18, "ai.onnx.ml.OneHotEncoder", "'cats_int64s':[5,6]", {"int64[2] [6,0]"},
     "float32[2,2] [0,1,0,0]", 0},
    {18, "ai.onnx.ml.FeatureVectorizer", "'inputdimensions':[1,3]", {PAIR, "int64[2] [3,4]"},
     "float32[1,4] [1,3,4,0]", 0},
    {18, "ai.onnx.ml.SVMClassifier",
     "'classlabels_ints':[4,5,6],'vectors_per_class':[1,1,1],'support_vectors':[1,2,3],"
     "'coefficients':[1,-1,-1,1,1,-1],'rho':[0,0,10]",
     {"float32[1,1] [1]"}, "float32[1,3] [-1,-2,9]", 1},
    TREE_CASE("LEQ", "[10,10,20,20]"),
    TREE_CASE("LT", "[10,20,20,20]"),
    TREE_CASE("GTE", "[20,10,10,20]"),
    TREE_CASE("GT", "[20,20,10,20]"),
    TREE_CASE("EQ", "[20,10,20,20]"),
    TREE_CASE("NEQ", "[10,20,10,10]"),
};

static const Case refusals[] = {
    {19, "Gelu", "", {PAIR}, "supported from opset 20", 0},
    {30, "Relu", "", {PAIR}, "opset 30 of ai.onnx is too new", 0},
    {20, "ReduceSum", "'keepdims':2", {PAIR}, "must be true or false", 0}, // runtimes disagree
    {28, "Gemm", "", {PAIR, "float32[2,1] [1,1]"}, "must have rank 2", 0},
    {29, "Gemm", "'beta':0", {PAIR, "float32[2,1] [1,1]", PAIR}, "C does not broadcast", 0},
    {29, "SwiGLU", "", {PAIR, "float32[1] [1]"}, "[2]", 0},
    {29, "Pack", "'bits':2,'radix':3", {"uint8[1] [0]"}, "either bits", 0},
    {29, "Pack", "'radix':2,'group_size':63", {"uint8[1] [0]"}, "must fit in an int64", 0},
    {29, "Unpack", "'bits':3", {"uint8[1] [0]", "int64[] 3"}, "3 codes take 2 words", 0},
    {29, "DequantizePacked", "'format':'gguf:q4_2','shape':[32]", {"uint8[0] []"}, "is unknown", 0},
    {29, "DequantizePacked", "'format':'gguf:q4_0','shape':[32]", {"uint8[0] []"}, "[18]", 0},
    {29, "LinearAttention", ONE_HEAD, {TOKENS, TOKENS, TOKENS}, "gated rules take a decay", 0},
    {25, "Attention", "'left_window_size':-2", {IMAGE, IMAGE, IMAGE}, "must be -1", 0},
    {22, "MaxPool", "'kernel_shape':[4,4],'strides':[2,2],'ceil_mode':1", {IMAGE}, "spans 4", 0},
    {20, "StringSplit", "", {PAIR}, "string tensors are not supported", 0},
    {20, "ImageDecoder", "", {PAIR}, "image decoding is not supported", 0},
    {20, "Cast", "'to':8", {PAIR}, "node \"n\" (onnx.Cast, opset 20): to: string tensors", 0},
    {20, "Resize", "'mode':'area'", {PAIR, "", "float32[1] [2]"}, "area", 0},
    {20, "Resize", "", {PAIR, "", "float32[1] [-2]"}, "must be positive", 0},
    {20, "Resize", "", {PAIR}, "either scales or sizes", 0},
    {20, "Add", "'axis':0", {PAIR, PAIR}, "axis", 0},
    {20, "Add", "", {PAIR, "int64[] 1"}, "int64", 0},
    {20, "Reshape", "", {PAIR, "int64[2] [2,0]"}, "no size to copy", 0},
    {20, "Expand", "", {PAIR, "int64[1] [3]"}, "does not broadcast to 3 on axis 0", 0},
    {20, "Split", "", {PAIR, "int64[2] [1,2]"}, "add up to 3", 1},
    {20, "TopK", "", {PAIR, "int64[1] [3]"}, "k is larger", 1},
    {20, "GatherND", "", {PAIR, "int64[1,2] [0,0]"}, "more coordinates", 0},
    {20, "DepthToSpace", "'blocksize':2", {IMAGE}, "not a multiple of 4", 0},
    {23, "Attention", "", {IMAGE, IMAGE, IMAGE, "", PAIR}, "must have rank 4", 0},
    {20, "Det", "", {RAMP}, "[4, 4]", 0},
    {20, "SequenceAt", "", {PAIR, "int64[] 0"}, "must be a sequence", 0},
    {18, "ai.onnx.ml.TreeEnsembleRegressor", STUMP("LT") "[0,0,0]", {RAMP}, "form a cycle", 0},
    {18, "ai.onnx.ml.TreeEnsembleRegressor", STUMP("LT") "[7,0,0]", {RAMP}, "has no node 7", 0},
    {18, "ai.onnx.ml.LinearClassifier", "'coefficients':[1,2],'classlabels_strings':['a','b']",
     {PAIR}, "encode the strings", 0},
};
// clang-format on

static ArrayList list_of(Context *context, const char *tensor) {
    ArrayList list = {0};
    PUSH(context, list, array_of(context, tensor));
    return list;
}

static void expect_result(Context *context, const Case *test) {
    Graph *graph = graph_from_json(context, case_json(context, test), NULL);
    ArrayList inputs = list_of(context, test->inputs[0]),
              expected = list_of(context, test->expected);
    if (graph->state_count) { // a random operator counts the calls
        PUSH(context, inputs, array_of(context, "uint64[] 4"));
        PUSH(context, expected, array_of(context, "uint64[] 5"));
    }
    expect_close(run_evaluator(graph, NULL, inputs), expected, 1e-6);
    const Schedule *schedule = compile_graph(graph, &(PassOptions){.verify = true});
    expect_close(run_engine(schedule, ENGINE_TCC, NULL, inputs), expected, 1e-6);
}

CONTEXT_TEST(onnx_operators, give_these_results) {
    for (int k = 0; k < COUNT_OF(results); k++) {
        cr_log_info("%s at opset %d", results[k].op, results[k].opset);
        expect_result(context, &results[k]);
    }
}

typedef struct {
    Context *context;
    const char *json;
} Attempt;

static void build(void *argument) {
    const Attempt *attempt = argument;
    graph_from_json(attempt->context, attempt->json, NULL);
}

CONTEXT_TEST(onnx_operators, refuse_these) {
    for (int k = 0; k < COUNT_OF(refusals); k++) {
        Attempt attempt = {context, case_json(context, &refusals[k])};
        cr_assert_not(context_try(context, build, &attempt), "%s", attempt.json);
        cr_expect_eq(context->failure, FAILURE_INPUT);
        EXPECT_CONTAINS(context->message, refusals[k].expected);
        context->place = NULL;
    }
}

CONTEXT_TEST(onnx_operators, have_signatures_that_parse) {
    for (const Family *const *family = onnx_families; *family; family++)
        for (int k = 0; k < (*family)->count; k++)
            cr_expect(signature_parse(context, &(*family)->rows[k]));
}

CONTEXT_TEST(onnx_operators, follow_the_opset_for_a_hamming_window) {
    const char *ends[] = {"float32[1] [0.08695652]", "float32[1] [0.08]"};
    for (int k = 0; k < COUNT_OF(ends); k++) {
        const char *json =
            format_string(context,
                          "{'graphcc':1,'opset':%d,'outputs':['y'],'nodes':["
                          "{'op':'onnx.HammingWindow','inputs':[1],'outputs':['y']}]}",
                          28 + k);
        Graph *graph = graph_from_json(context, json, NULL);
        expect_close(run_evaluator(graph, NULL, (ArrayList){0}), list_of(context, ends[k]), 1e-6);
    }
}

static Array draw(Context *context, const char *op, const char *attributes) {
    Case test = {22, op, attributes, {"float32[4096] []"}, NULL, 0};
    Graph *graph = graph_from_json(context, case_json(context, &test), NULL);
    return run_evaluator(graph, NULL, random_inputs(graph, NULL, 0)).items[0];
}

static void expect_moments(Array sample, double mean, double deviation) {
    double sum = 0, squares = 0, count = (double)array_count(&sample);
    for (int64_t k = 0; k < array_count(&sample); k++) {
        double offset = scalar_read(sample.data, sample.dtype, k).real - mean;
        sum += offset;
        squares += offset * offset;
    }
    cr_expect_lt(fabs(sum / count), 4 * deviation / sqrt(count));
    cr_expect_float_eq(sqrt(squares / count), deviation, deviation / 20);
}

CONTEXT_TEST(onnx_operators, draw_from_their_distributions) {
    Array normal = draw(context, "RandomNormalLike", "'mean':3,'scale':2,'seed':1");
    expect_moments(normal, 3, 2);
    expect_moments(draw(context, "RandomUniformLike", "'low':-1,'high':5"), 2, sqrt(3));
    Array same = draw(context, "RandomNormalLike", "'mean':3,'scale':2,'seed':1");
    Array other = draw(context, "RandomNormalLike", "'mean':3,'scale':2,'seed':2");
    cr_expect_arr_eq(normal.data, same.data, array_bytes(&normal));
    cr_expect_arr_neq(normal.data, other.data, array_bytes(&normal));
}

CONTEXT_TEST(onnx_operators, draw_afresh_in_each_call_and_each_step_of_a_loop) {
    Folder folder = folder_new(context);
    const char *json =
        "{'graphcc':1,'opset':18,'outputs':['y'],'nodes':["
        "{'op':'onnx.Loop','inputs':[2,null],'outputs':['y'],'attrs':{'body':{"
        "'inputs':['i','c'],'outputs':['c','r'],'nodes':["
        "{'op':'onnx.RandomUniform','outputs':['r'],'attrs':{'shape':[],'seed':1}}]}}}]}";
    folder_write_json(folder, "draw.json", json);
    const char *first = shell_ok(folder, "graphcc run draw.json");
    cr_expect_str_eq(first, shell_ok(folder, "graphcc run draw.json --engine cc"));
    cr_expect_str_neq(first, shell_ok(folder, "graphcc run draw.json --repeat 2"));
    Graph *graph = graph_from_json(context, json, NULL);
    const float *steps = run_evaluator(graph, NULL, random_inputs(graph, NULL, 0)).items[0].data;
    cr_expect_neq(steps[0], steps[1]);
}
