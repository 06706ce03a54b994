// The tcc engine against the evaluator, on every instruction set that this processor has.
#include "tests/support/graphs.h"

typedef struct {
    const char *inputs; // "x:3,4 y:4", or with a type, "i:int64:5"
    const char *nodes;  // the last writes 'y'
} Case;

#define NODE(op, inputs, output, attributes) \
    "{'op': '" op "', 'inputs': [" inputs "], 'outputs': ['" output "'], 'attrs': {" attributes "}}"
#define THEN ","

static const char *case_json(Context *context, Case test) {
    Text json = {.context = context};
    text_add(&json, "{'graphcc': 1, 'opset': 17, 'inputs': [");
    for (const char *next = test.inputs; *next; next += *next == ' ') {
        const char *name = next, *shape = strchr(name, ':') + 1, *type = "float32";
        int name_length = (int)(shape - name - 1);
        if (*shape > '9') {
            type = copy_string(context, shape, strcspn(shape, ":"));
            shape += strlen(type) + 1;
        }
        next = shape + strcspn(shape, " ");
        text_printf(&json, "%s{'name': '%.*s', 'dtype': '%s', 'shape': [%.*s]}",
                    name == test.inputs ? "" : ", ", name_length, name, type, (int)(next - shape),
                    shape);
    }
    text_printf(&json, "], 'nodes': [%s], 'outputs': ['y']}", test.nodes);
    return text_string(&json);
}

// Inputs named w become constants, so that they are packed as weights are.
static Graph *case_graph(Context *context, Case test) {
    const char *json = case_json(context, test);
    Graph *open = graph_from_json(context, json, NULL);
    ArrayList data = random_inputs(open, NULL, 7);
    BuildOptions options = {0};
    FOR_EACH (input, open->inputs)
        if (input->name[0] == 'w')
            PUSH(context, options.constants,
                 (ModelConstant){input->name, "", data.items[input_at]});
    return graph_from_json(context, json, &options);
}

static void expect_within(Context *context, const Case *cases, int count, double tolerance) {
    for (int k = 0; k < count; k++) {
        for (int threads = 1; threads <= 3; threads += 2) {
            Graph *graph = case_graph(context, cases[k]);
            ArrayList inputs = random_inputs(graph, NULL, 1);
            ArrayList expected = run_evaluator(graph, NULL, inputs);
            const Schedule *schedule = compile_graph(graph, &(PassOptions){.threads = threads});
            for (InstructionSet set = SET_BASELINE; set <= best_instruction_set(); set++)
                expect_close(run_entry(schedule, load_with_tcc(schedule, set), NULL, inputs),
                             expected, tolerance);
        }
    }
}

static void expect_cases(Context *context, const Case *cases, int count) {
    expect_within(context, cases, count, 1e-5);
}

// clang-format off
CONTEXT_TEST(tcc, maps_run_on_strips) {
    static const Case cases[] = {
        {"a:40001", NODE("tanh", "'a'", "t", "") THEN NODE("multiply", "'t', 'a'", "y", "")},
        {"a:77,13 b:13 c:77,1", NODE("subtract", "'b', 'a'", "d", "") THEN
                                NODE("divide", "'d', 3", "q", "") THEN NODE("add", "'q', 'c'", "y", "")},
        {"a:600,37", NODE("transpose", "'a'", "t", "") THEN NODE("sin", "'t'", "y", "")},
        {"a:9,70 b:9,70 m:bool:70", NODE("onnx.Less", "'a', 'b'", "l", "") THEN
                                    NODE("onnx.Xor", "'l', 'm'", "c", "") THEN
                                    NODE("onnx.Where", "'c', 'a', 0.5", "y", "")},
        {"a:33,33", NODE("onnx.Trilu", "'a'", "t", "") THEN NODE("exp", "'t'", "y", "")},
        {"a:5,99 i:int8:5,99 h:float16:99", NODE("multiply", "'a', 'i'", "p", "") THEN
                                            NODE("add", "'p', 'h'", "y", "")},
        {"a:8,50 i:int64:19", NODE("take", "'a', 'i'", "t", "'axis': 0") THEN NODE("abs", "'t'", "y", "")},
        {"a:50,8 i:int64:19", NODE("take", "'a', 'i'", "t", "'axis': 1") THEN NODE("exp", "'t'", "y", "")},
    };
    expect_cases(context, cases, COUNT_OF(cases));
}

CONTEXT_TEST(tcc, reductions_run_on_strips) {
    static const Case cases[] = {
        {"a:70,1030", NODE("softmax", "'a'", "y", "'axis': -1")},
        {"a:7,45,21", NODE("softmax", "'a'", "y", "'axis': 1")},
        {"a:3,700", NODE("min", "'a'", "y", "'axes': [0]")},
        {"a:5,9", NODE("prod", "'a'", "y", "'axes': [1]")},
        {"a:6,515 w:515", NODE("onnx.LayerNormalization", "'a', 'w'", "y", "")},
    };
    expect_cases(context, cases, COUNT_OF(cases));
}

CONTEXT_TEST(tcc, products_take_any_finish) {
    static const Case cases[] = {
        {"a:131,20 w:20,75 wb:75 r:131,75", NODE("matmul", "'a', 'w'", "p", "") THEN
            NODE("add", "'p', 'wb'", "q", "") THEN NODE("add", "'r', 'q'", "s", "") THEN
            NODE("relu", "'s'", "y", "")},
        {"a:131,20 w:20,75 c:131,1", NODE("matmul", "'a', 'w'", "p", "") THEN
            NODE("sigmoid", "'p'", "s", "") THEN NODE("multiply", "'p', 's'", "m", "") THEN
            NODE("add", "'m', 'c'", "y", "")},
        {"a:2,29,16 b:2,16,48", NODE("matmul", "'a', 'b'", "p", "") THEN
            NODE("multiply", "'p', 0.25", "s", "") THEN NODE("transpose", "'s'", "y", "")},
        {"a:1,40 w:40,1100", NODE("matmul", "'a', 'w'", "p", "") THEN NODE("tanh", "'p'", "y", "")},
    };
    expect_cases(context, cases, COUNT_OF(cases));
}

#define PADDED "'pads': [1, 1, 1, 1]"
CONTEXT_TEST(tcc, windows_take_any_shape) {
    static const Case cases[] = {
        {"a:1,3,30,61 w:19,3,3,3", NODE("onnx.Conv", "'a', 'w'", "y", PADDED ", 'strides': [2, 2]")},
        {"a:2,5,4,5,6 w:17,5,2,3,2", NODE("onnx.Conv", "'a', 'w'", "y", "'pads': [1, 0, 1, 0, 1, 1]")},
        {"a:1,251,7,9 w:251,1,3,5", NODE("relu", "'a'", "r", "") THEN
            NODE("onnx.Conv", "'r', 'w'", "c", "'group': 251, 'pads': [1, 4, 2, 3], 'dilations': [1, 2]") THEN
            NODE("sigmoid", "'c'", "y", "")},
        {"a:1,4,9,9 w:27,4,1,1", NODE("onnx.Conv", "'a', 'w'", "c", "") THEN
            NODE("onnx.MaxPool", "'c'", "m", PADDED ", 'kernel_shape': [3, 3]") THEN
            NODE("onnx.AveragePool", "'m'", "y", PADDED ", 'kernel_shape': [3, 3], 'strides': [2, 2]")},
    };
    expect_cases(context, cases, COUNT_OF(cases));
    // The tanh keeps the error of sums that reach 20, in an output that reaches 1.
    static const Case squashed = {"a:1,32,15,14 w:40,32,3,3",
        NODE("onnx.Conv", "'a', 'w'", "c", PADDED) THEN NODE("tanh", "'c'", "y", "")};
    expect_within(context, &squashed, 1, 3e-5);
}

CONTEXT_TEST(tcc, scalar_code_has_its_helpers) {
    static const Case cases[] = {
        {"a:uint64:7", NODE("onnx.Cast", "'a'", "f", "'to': 1") THEN NODE("sqrt", "'f'", "s", "") THEN
                       NODE("onnx.Cast", "'s'", "y", "'to': 13")},
        {"a:float64:3,5", NODE("softmax", "'a'", "y", "'axis': 0")},
        {"a:4,9", NODE("onnx.Constant", "", "k", "'value_ints': [3]") THEN
                  "{'op': 'onnx.TopK', 'inputs': ['a', 'k'], 'outputs': ['y', 'places']}"},
    };
    expect_cases(context, cases, COUNT_OF(cases));
}
// clang-format on
