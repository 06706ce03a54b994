// Under -Os, layers between DequantizeLinear and QuantizeLinear take no floats.
#include <stdlib.h>

#include "model/array.h"
#include "ops/shared/elementwise.h"
#include "tests/quantized/layers.h"

// The nodes make `y` from the reals `a` and `b`, and may use the weights `w` and the bias `c`.
static Graph *layer_graph(Context *context, const char *dtype, int zero, double scale,
                          const char *nodes) {
    const char *json = format_string(
        context,
        "{'graphcc':1,'opset':17,'inputs':[{'name':'p','dtype':'%s','shape':[2,4,19,23]},"
        "{'name':'q','dtype':'%s','shape':[2,4,19,23]}],"
        "'constants':[{'name':'sa','dtype':'float32','shape':[],'data':0.0371},"
        "{'name':'sb','dtype':'float32','shape':[],'data':0.01733},"
        "{'name':'sy','dtype':'float32','shape':[],'data':%.9g},"
        "{'name':'zero','dtype':'%s','shape':[],'data':%d},"
        "{'name':'six','dtype':'float32','shape':[],'data':2.5},"
        "{'name':'low','dtype':'float32','shape':[],'data':-1},"
        "{'name':'slopes','dtype':'float32','shape':[4,1,1],'data':[0.13,-0.31,0,1.7]},"
        "{'name':'levels','dtype':'int8','shape':[4,4,1,1],"
        "'data':[127,-3,55,-90,1,2,3,4,-128,77,20,9,0,0,0,0]},"
        "{'name':'sw','dtype':'float32','shape':[4],'data':[0.00413,0.0917,0.00371,1e-9]},"
        "{'name':'c','dtype':'float32','shape':[4],'data':[0.3,-1.11,0,0.77]}],"
        "'nodes':[{'op':'onnx.DequantizeLinear','inputs':['p','sa','zero'],'outputs':['a']},"
        "{'op':'onnx.DequantizeLinear','inputs':['q','sb','zero'],'outputs':['b']},"
        "{'op':'onnx.DequantizeLinear','inputs':['levels','sw'],'outputs':['w'],'attrs':{'axis':0}}"
        ","
        "%s,{'op':'onnx.QuantizeLinear','inputs':['y','sy','zero'],'outputs':['out']}],"
        "'outputs':['out']}",
        dtype, dtype, scale, dtype, zero, nodes);
    return graph_from_json(context, json, NULL);
}

static bool has_floats(const Schedule *schedule) {
    FOR_EACH (step, schedule->steps)
        FOR_EACH (kernel, step.kernels)
            FOR_EACH_OF (e, nest_nodes(&kernel->nest))
                if (dtype_is_float(e->dtype))
                    return true;
    return false;
}

// Returns how many results are a level from the evaluator's. None may be further.
static int64_t count_moved(Graph *graph, const char *nodes) {
    Maker maker = {graph, {1}, FILL_RANDOM};
    ArrayList inputs = random_inputs(graph, NULL, 1);
    FOR_EACH (input, graph->inputs)
        inputs.items[input_at].data = level_constant(&maker, input->dtype, input->shape)->data;
    Array expected = run_evaluator(graph, NULL, inputs).items[0];
    const Schedule *schedule =
        compile_graph(graph, &(PassOptions){.is_for_size = true, .verify = true});
    cr_expect_not(has_floats(schedule), "%s", graph_text(graph));
    Array actual = run_engine(schedule, ENGINE_TCC, NULL, inputs).items[0];
    int64_t moved = 0;
    for (int64_t k = 0; k < array_count(&expected); k++) {
        int64_t gap = llabs(scalar_read(actual.data, actual.dtype, k).integer -
                            scalar_read(expected.data, actual.dtype, k).integer);
        cr_assert_leq(gap, 1, "%s", nodes);
        moved += gap;
    }
    return moved;
}

#define NODE(op, inputs, output, attributes) \
    "{'op':'onnx." op "','inputs':[" inputs "],'outputs':['" output "'],'attrs':{" attributes "}}"
#define CONV NODE("Conv", "'a','w','c'", "s", "") ","

CONTEXT_TEST(fixed, layers_take_no_floats) {
    static const struct {
        const char *nodes;
        double scale;
        int most_moved; // of up to 3,496
    } layers[] = {
        {NODE("Sigmoid", "'a'", "y", ""), 0.007, 0},
        {NODE("HardSwish", "'a'", "y", ""), 0.03, 0},
        {NODE("Relu", "'a'", "y", ""), 0.0371, 0},
        {NODE("MaxPool", "'a'", "y", "'kernel_shape':[3,3],'pads':[1,1,1,1]"), 0.05, 0},
        {NODE("Concat", "'a','b'", "y", "'axis':1"), 0.0371, 0},
        {NODE("Add", "'a','b'", "y", ""), 0.04713, 3},
        {NODE("Sub", "'a','b'", "y", ""), 0.02113, 3},
        {NODE("Mul", "'a','b'", "y", ""), 0.04713, 3},
        {NODE("Max", "'a','b'", "y", ""), 0.04713, 3},
        {NODE("Add", "'a','slopes'", "y", ""), 0.04713, 3},
        {NODE("Conv", "'a','w','c'", "y", ""), 0.03713, 3},
        {CONV NODE("Clip", "'s','low','six'", "y", ""), 0.03713, 3},
        {CONV NODE("PRelu", "'s','slopes'", "y", ""), 0.03713, 3},
        {CONV NODE("LeakyRelu", "'s'", "y", "'alpha':0.2"), 0.03713, 3},
        {CONV NODE("Add", "'s','b'", "y", ""), 0.03713, 3},
        {NODE("AveragePool", "'a'", "y", "'kernel_shape':[3,3],'pads':[1,1,1,1]"), 0.01713, 3},
        {NODE("GlobalAveragePool", "'a'", "y", ""), 0.003713, 0},
        {NODE("Softmax", "'a'", "y", ""), 1.0 / 256, 3},
        {NODE("Softmax", "'b'", "y", "'axis':1"), 1.0 / 256, 3},
    };
    for (int k = 0; k < 2 * COUNT_OF(layers); k++) {
        const char *nodes = layers[k / 2].nodes;
        Graph *graph = layer_graph(context, k % 2 ? "uint8" : "int8", k % 2 ? 101 : -17,
                                   layers[k / 2].scale, nodes);
        cr_expect_leq(count_moved(graph, nodes), layers[k / 2].most_moved, "%s", nodes);
    }
}

// With scales that are powers of two, floats are exact too, and ties are common.
CONTEXT_TEST(fixed, ties_go_to_even) {
    Maker maker = {graph_new(context), {5}, FILL_RANDOM};
    add_convolution(&maker, &(Convolution){1,
                                           2,
                                           30,
                                           30,
                                           5,
                                           1,
                                           1,
                                           1,
                                           0,
                                           1,
                                           {DTYPE_INT8, 3},
                                           {DTYPE_INT8, 0},
                                           RESULT_LEVELS,
                                           false});
    Tensor *x = level_input(&maker, DTYPE_UINT8, SHAPE(maker.graph, 200));
    Tensor *y = level_input(&maker, DTYPE_INT8, x->shape);
    Tensor *sum = build_binary(maker.graph, OP_ADD, dequantized(&maker, x, 9, DTYPE_FLOAT32),
                               dequantized(&maker, y, 0, DTYPE_FLOAT32));
    add_output(&maker, quantized(&maker, sum, (Levels){DTYPE_INT8, -31}, 0.5));
    cr_expect_not(
        has_floats(expect_exact(&maker, &(PassOptions){.is_for_size = true}, ENGINE_TCC, NULL)));
}
