// Whole quantized models: ONNX Runtime's operators, what stays narrow, and the two options.
#include <math.h>

#include "ir/levels.h"
#include "model/array.h"
#include "ops/shared/contract.h"
#include "ops/shared/elementwise.h"
#include "tests/quantized/layers.h"
#include "tests/support/shell.h"

// x is uint8[1, 2, 2, 2]. With scale s and zero point z it stands for -1, 0, 1, 2, -2, 0, 3, 4.
static const uint8_t x_levels[] = {8, 10, 12, 14, 6, 10, 16, 18};

static Graph *layer_graph(Context *context, const char *op, const char *inputs,
                          const char *attributes) {
    const char *json = format_string(
        context,
        "{'graphcc':1,'opset':17,'inputs':[{'name':'x','dtype':'uint8','shape':[1,2,2,2]}],"
        "'constants':[{'name':'s','dtype':'float32','shape':[],'data':0.5},"
        "{'name':'fine','dtype':'float32','shape':[],'data':0.01},"
        "{'name':'z','dtype':'uint8','shape':[],'data':10},"
        "{'name':'mask','dtype':'bool','shape':[2],'data':[1,0]},"
        "{'name':'a','dtype':'uint8','shape':[1,2],'data':[12,16]},"
        "{'name':'b','dtype':'int8','shape':[3,2],'data':[1,2,3,4,-5,6]},"
        "{'name':'bs','dtype':'float32','shape':[3],'data':[1,2,0.5]},"
        "{'name':'bz','dtype':'int8','shape':[3],'data':[0,1,0]},"
        "{'name':'c','dtype':'int32','shape':[3],'data':[2,0,-2]}],"
        "'nodes':[{'op':'onnx.com.microsoft.%s','inputs':[%s],'outputs':['y'],'attrs':{%s}}],"
        "'outputs':['y']}",
        op, inputs, attributes);
    return graph_from_json(context, json, NULL);
}

#define X "'x','s','z',"

CONTEXT_TEST(quantized_layers, follow_their_definitions) {
    static const struct {
        const char *op, *inputs, *attributes;
        int count;
        double expected[16];
    } cases[] = {
        {"QLinearAdd", X X "'s','z'", "", 8, {6, 10, 14, 18, 2, 10, 22, 26}},
        {"QLinearAdd", "'x','s',''," X "'s'", "", 8, {6, 10, 14, 18, 2, 10, 22, 26}},
        {"QLinearMul", X X "'s','z'", "", 8, {12, 10, 12, 18, 18, 10, 28, 42}},
        {"QLinearWhere", "'mask'," X "'z','s','z','s','z'", "", 8, {8, 10, 12, 10, 6, 10, 16, 10}},
        {"QLinearSigmoid", X "'fine','z'", "", 8, {37, 60, 83, 98, 22, 60, 105, 108}},
        {"QLinearLeakyRelu", X "'s','z'", "'alpha':0.5", 8, {9, 10, 12, 14, 8, 10, 16, 18}},
        {"QLinearSoftmax", X "'fine','z'", "'opset':13", 8, {37, 83, 37, 83, 22, 98, 37, 83}},
        {"QLinearSoftmax",
         X "'fine','z'",
         "'opset':11,'axis':2",
         8,
         {13, 19, 34, 74, 10, 11, 36, 82}},
        {"QLinearGlobalAveragePool", X "'fine','z'", "", 2, {60, 135}},
        {"QLinearGlobalAveragePool", X "'fine','z'", "'channels_last':1", 2, {35, 160}},
        {"QLinearAveragePool", X "'fine','z'", "'kernel_shape':[2,1]", 4, {10, 110, 60, 210}},
        {"QLinearConcat",
         "'s','z'," X "'x','s','z'",
         "'axis':-1",
         16,
         {8, 10, 8, 10, 12, 14, 12, 14, 6, 10, 6, 10, 16, 18, 16, 18}},
        {"QGemm", "'a','s','z','b','bs','bz','c'", "'transB':1,'alpha':2", 3, {16, 44, 12}},
        {"QGemm", "'a','s','z','b','bs','bz','','s','z'", "'transB':1", 3, {24, 54, 23}},
        {"DequantizeLinear", "'x','s','z'", "", 8, {-1, 0, 1, 2, -2, 0, 3, 4}},
    };
    for (int k = 0; k < COUNT_OF(cases); k++) {
        Graph *graph = layer_graph(context, cases[k].op, cases[k].inputs, cases[k].attributes);
        ArrayList inputs = random_inputs(graph, NULL, 0);
        inputs.items[0].data = x_levels;
        const Schedule *schedule = compile_graph(graph, &(PassOptions){.verify = true});
        Array y = run_engine(schedule, ENGINE_TCC, NULL, inputs).items[0];
        cr_assert_eq(array_count(&y), cases[k].count, "case %d", k);
        for (int at = 0; at < cases[k].count; at++)
            cr_expect_eq(element_value(y.data, y.dtype, at), cases[k].expected[at],
                         "case %d: %g at %d", k, element_value(y.data, y.dtype, at), at);
    }
}

static void concatenate_half_a_part(Graph *graph) {
    layer_graph(graph->context, "QLinearConcat", "'s','z','x','s'", "'axis':1");
}

static void add_floats(Graph *graph) {
    layer_graph(graph->context, "QLinearAdd", X "'s','s','z','s','z'", "");
}

IR_TEST(quantized_layers, refuse_wrong_operands) {
    expect_graph_failure(graph, concatenate_half_a_part, "needs its scale and its zero point");
    expect_graph_failure(graph, add_floats, "must be int8 or uint8, but is float32");
}

static Tensor *dense_layer(Maker *maker, Tensor *x) {
    Tensor *w = level_constant(maker, DTYPE_INT8, SHAPE(maker->graph, 64, 64));
    Tensor *y = build_matmul(maker->graph, x, dequantized(maker, w, PER_CHANNEL, DTYPE_FLOAT32),
                             false, true);
    return dequantized(maker, quantized(maker, y, (Levels){DTYPE_INT8, 3}, 64), 3, DTYPE_FLOAT32);
}

CONTEXT_TEST(quantized_models, stay_8_bit_across_a_residual_block) {
    Maker maker = {graph_new(context), {4}, FILL_RANDOM};
    Tensor *x = level_input(&maker, DTYPE_INT8, SHAPE(maker.graph, 50, 64));
    x = dense_layer(&maker, dequantized(&maker, x, 0, DTYPE_FLOAT32));
    Tensor *y = build_binary(maker.graph, OP_ADD, dense_layer(&maker, x), dense_layer(&maker, x));
    y = build_binary(maker.graph, OP_ADD, x, y);
    add_output(&maker, quantized(&maker, y, (Levels){DTYPE_INT8, 0}, 0.5));
    const Schedule *schedule = expect_exact(&maker, NULL, ENGINE_TCC, NULL);
    cr_expect_eq(count_routine(schedule, &routine_integer_paired), 3);
    FOR_EACH (step, schedule->steps)
        FOR_EACH (kernel, step.kernels)
            cr_expect_eq(kernel->nest.output->dtype, DTYPE_INT8);
    cr_expect_lt(schedule->weight_bytes, 3 * 64 * 64 * 5 / 4);
}

CONTEXT_TEST(quantized_models, are_integer_products_when_quantized_dynamically) {
    Graph *graph = graph_from_json(
        context,
        "{'graphcc':1,'opset':17,'inputs':[{'name':'x','dtype':'float32','shape':[9,40]},"
        "{'name':'w','dtype':'int8','shape':[40,24]}],'nodes':["
        "{'op':'onnx.DynamicQuantizeLinear','inputs':['x'],'outputs':['q','s','z']},"
        "{'op':'onnx.MatMulInteger','inputs':['q','w','z'],'outputs':['p']},"
        "{'op':'onnx.Cast','inputs':['p'],'outputs':['f'],'attrs':{'to':1}},"
        "{'op':'onnx.Mul','inputs':['f','s'],'outputs':['y']}],'outputs':['y']}",
        NULL);
    Maker maker = {graph, {5}, FILL_RANDOM};
    cr_expect_eq(
        count_routine(expect_exact(&maker, NULL, ENGINE_TCC, NULL), &routine_integer_matmul), 1);
}

// y = x @ w + table[i], with one column of w multiplied by `size`.
static const Schedule *narrowed(Context *context, DType dtype, float size, double tolerance) {
    Graph *graph = graph_new(context);
    Random random = {6};
    Tensor *w = random_constant(graph, &random, DTYPE_FLOAT32, SHAPE(graph, 256, 64));
    Tensor *table = random_constant(graph, &random, DTYPE_FLOAT32, SHAPE(graph, 256, 64));
    for (size_t row = 0; row < 256; row++)
        ((float *)w->data)[row * 64] *= size;
    Tensor *y = build_matmul(graph, graph_input(graph, "x", DTYPE_FLOAT32, SHAPE(graph, 256)), w,
                             false, false);
    Expr choice =
        expr_cast(element_of(graph_input(graph, "i", DTYPE_INT32, (Shape){0})), DTYPE_INT64);
    Tuple at = TUPLE(index_clamp(choice, graph_size(graph, 255)), shape_variables(y->shape).at[0]);
    graph_output(graph, "y",
                 graph_map(graph, y->shape, expr_add(element_of(y), expr_load(table, at))));

    ArrayList inputs = random_inputs(graph, NULL, 7);
    const float *expected = run_evaluator(graph, NULL, inputs).items[0].data;
    const Schedule *schedule =
        compile_graph(graph, &(PassOptions){.verify = true, .weight_type = dtype});
    const float *actual = run_engine(schedule, ENGINE_TCC, NULL, inputs).items[0].data;
    for (int k = 0; k < 64; k++)
        cr_expect_float_eq(actual[k], expected[k], tolerance * (k ? 1 : fmax(size, 1)));
    return schedule;
}

CONTEXT_TEST(narrow_weights, take_a_half_or_a_quarter) {
    const int64_t elements = (int64_t)2 * 256 * 64;
    cr_expect_eq(narrowed(context, DTYPE_FLOAT32, 1, 1e-4)->weight_bytes, 4 * elements);
    cr_expect_eq(narrowed(context, DTYPE_FLOAT16, 1, 5e-3)->weight_bytes, 2 * elements);
    cr_expect_eq(narrowed(context, DTYPE_BFLOAT16, 1, 4e-2)->weight_bytes, 2 * elements);
    cr_expect_eq(narrowed(context, DTYPE_INT8, 1, 0.1)->weight_bytes,
                 elements + (int64_t)4 * (256 + 64));
}

CONTEXT_TEST(narrow_weights, survive_extreme_columns) {
    narrowed(context, DTYPE_INT8, 0, 0.1);
    narrowed(context, DTYPE_INT8, 1e6F, 0.1);
    narrowed(context, DTYPE_FLOAT16, 1e-6F, 5e-3);
    cr_expect_eq(narrowed(context, DTYPE_BFLOAT16, 1e6F, 4e-2)->weight_bytes,
                 (int64_t)(2 + 2) * 256 * 64);
    cr_expect_eq(narrowed(context, DTYPE_FLOAT16, 1e6F, 5e-3)->weight_bytes,
                 (int64_t)(4 + 2) * 256 * 64);
}

// y = relu(x) between two pairs of quantizing nodes. `scale` is the input's.
static Folder boundary_folder(Context *context, const char *scale, const char *outputs) {
    Folder folder = folder_new(context);
    folder_write_json(
        folder, "q.json",
        format_string(
            context,
            "{'graphcc':1,'opset':17,'inputs':[{'name':'x','dtype':'float32','shape':[4]}],"
            "'constants':[{'name':'s','dtype':'float32',%s},{'name':'t','dtype':'float32','shape':["
            "],'data':0.25},"
            "{'name':'z','dtype':'int8','shape':[],'data':-3},{'name':'u','dtype':'uint8','shape':["
            "],'data':7}],"
            "'nodes':[{'op':'reshape','inputs':['x'],'outputs':['v'],'attrs':{'shape':[2,2]}},"
            "{'op':'onnx.QuantizeLinear','inputs':['v','s','z'],'outputs':['a']},"
            "{'op':'onnx.DequantizeLinear','inputs':['a','s','z'],'outputs':['b']},"
            "{'op':'relu','inputs':['b'],'outputs':['c']},{'op':'relu','inputs':['x'],'outputs':['"
            "f']},"
            "{'op':'onnx.QuantizeLinear','inputs':['c','t','u'],'outputs':['d']},"
            "{'op':'onnx.DequantizeLinear','inputs':['d','t','u'],'outputs':['e']},"
            "{'op':'transpose','inputs':['e'],'outputs':['y']}],'outputs':[%s]}",
            scale, outputs));
    return folder;
}

#define HALF "'shape':[],'data':0.5"

CONTEXT_TEST(quantized_io, passes_levels_and_defines_their_meaning) {
    Folder folder = boundary_folder(context, HALF, "'y'");
    folder_write(folder, "main.c",
                 "#include <stdio.h>\n#include \"model.h\"\n"
                 "static _Alignas(MODEL_WORKSPACE_ALIGN) char workspace[MODEL_WORKSPACE_BYTES];\n"
                 "int main(void) {\n"
                 "    const int8_t x[] = {-128, -2, 5, 127};\n    uint8_t y[4];\n"
                 "    model_context c;\n"
                 "    if (model_init(&c, workspace) || model_run(&c, x, y))\n        return 1;\n"
                 "    printf(\"%g %d %g %d: \", MODEL_X_SCALE, MODEL_X_ZERO_POINT, MODEL_Y_SCALE,\n"
                 "           MODEL_Y_ZERO_POINT);\n"
                 "    printf(\"%d %d %d %d\", y[0], y[1], y[2], y[3]);\n}\n");
    cr_expect_str_eq(shell_ok(folder, "graphcc q.json --quantized-io -o model.c && "
                                      "cc -Wall -Wextra -Werror model.c main.c -lm && ./a.out"),
                     "0.5 -3 0.25 7: 7 23 9 255");
}

CONTEXT_TEST(quantized_io, leaves_an_input_that_is_also_read_as_floats) {
    const char *listing = shell_ok(boundary_folder(context, HALF, "'y','f'"),
                                   "graphcc inspect q.json --quantized-io");
    EXPECT_CONTAINS(listing, "x: float32[4]");
    EXPECT_CONTAINS(listing, "y: uint8[2, 2]");
    EXPECT_CONTAINS(listing, "f: float32[4]");
}

CONTEXT_TEST(quantized_io, refuses_what_it_cannot_describe) {
    const char *command = "graphcc q.json --quantized-io -o model.c";
    expect_refusal(shell(boundary_folder(context, HALF, "'f'"), "%s", command), 1,
                   "finds no input");
    expect_refusal(
        shell(boundary_folder(context, "'shape':[2],'data':[1,2]", "'y'"), "%s", command), 1,
        "quantize it per tensor");
}

// As x * scale + shift, a fused multiply-add would give the zero point a value of about 1e-9.
CONTEXT_TEST(zero_point, stays_exact_when_scales_are_merged) {
    Graph *graph = graph_from_json(
        context,
        "{'graphcc':1,'opset':17,'inputs':[{'name':'x','dtype':'int8','shape':[64]}],"
        "'constants':[{'name':'s','dtype':'float32','shape':[],'data':0.01845},"
        "{'name':'z','dtype':'int8','shape':[],'data':-10}],"
        "'nodes':[{'op':'onnx.DequantizeLinear','inputs':['x','s','z'],'outputs':['d']},"
        "{'op':'multiply','inputs':['d',0.3],'outputs':['y']}],'outputs':['y']}",
        NULL);
    run_passes(graph, &(PassOptions){0}, "affine");
    Widening parts;
    cr_assert(match_widening(graph->outputs.items[0]->writer->nest.body, &parts));
    cr_expect(expr_equals(parts.zero, -10));
    cr_expect_float_eq(parts.scale->value.real, 0.01845 * 0.3, 1e-9);
}
