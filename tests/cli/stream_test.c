// --stream. tests/conformance/random_streams.py has the random graphs.
#include "tests/cli/fixtures.h"

#define NODE(op, inputs, output, attributes)                                              \
    "{'name': '" output "', 'op': '" op "', 'inputs': [" inputs "], 'outputs': ['" output \
    "'], 'attrs': {" attributes "}},"
#define CONV(x, y, attributes) NODE("conv", "'" x "', 'w', 'b'", y, attributes)
#define CAUSAL(x, y) CONV(x, y, "'pads': [8, 0], 'dilations': [4]")
#define STEPS NODE("transpose", "'x'", "steps", "'axes': [2, 0, 1]")
#define STREAM " --stream time --verify-ir "

// The nodes go from x[1, 2, time] to "last".
static void write_model(Folder folder, const char *nodes) {
    folder_write_json(
        folder, "m.json",
        format_string(
            folder.context,
            "{'graphcc': 1, 'opset': 19, 'inputs': [{'name': 'x', 'dtype': 'float32', 'shape': [1, "
            "2, 'time']}], 'constants': ["
            " {'name': 'w', 'dtype': 'float32', 'shape': [2, 2, 3], 'data': [0.5, -0.25, 0.125, "
            "0.3, 0.2, -0.4, -0.1, 0.6, 0.2, 0.1, -0.3, 0.7]},"
            " {'name': 'r', 'dtype': 'float32', 'shape': [1, 2, 2], 'data': [0.5, -0.4, 0.3, 0.6]},"
            " {'name': 'b', 'dtype': 'float32', 'data': [0.25, -0.5]},"
            " {'name': 'pads', 'dtype': 'int64', 'data': [0, 0, 10, 0, 0, 0]},"
            " {'name': 'zero', 'dtype': 'int64', 'data': [0]}, {'name': 'two', 'dtype': 'int64', "
            "'data': [2]},"
            " {'name': 'back', 'dtype': 'int64', 'data': [-1]}, {'name': 'far', 'dtype': 'int64', "
            "'data': [-99999999999]}],"
            " 'nodes': [%s {'op': 'onnx.Identity', 'inputs': ['last'], 'outputs': ['y']}], "
            "'outputs': ['y']}",
            nodes));
}

// Strides of 2 down and up, with a skip around them and a recurrence after them.
static const char hourglass[] = CAUSAL("x", "a") CONV("a", "down", "'pads': [1, 0], 'strides': [2]")
    NODE("conv_transpose", "'down', 'w'", "up", "'strides': [2], 'pads': [0, 1]")
        NODE("add", "'up', 'a'", "sum", "") CONV("sum", "ahead", "'pads': [1, 1]")
            NODE("transpose", "'ahead'", "steps", "'axes': [2, 0, 1]")
                NODE("onnx.RNN", "'steps', 'r', 'r'", "states", "'hidden_size': 2")
                    NODE("reshape", "'states'", "rows", "'shape': [-1, 1, 2]")
                        NODE("transpose", "'rows'", "last", "'axes': [1, 2, 0]");

// FEED(first, count) gives that block, and checks what comes out against one call on all of x.
static void expect_calls(Folder folder, const char *options, const char *calls) {
    shell_ok(folder,
             "graphcc m.json -O0 --dim time=60 -o whole.c && graphcc m.json" STREAM
             "--dim time=1..9 %s -o model.c",
             options);
    expect_program(
        folder,
        "gcc -fopenmp -fsanitize=address -include math.h -include whole.h -std=c99 -Wall -Wextra "
        "-Werror -O1",
        "model.c whole.c",
        format_string(
            folder.context,
            "static ALIGNED(WHOLE_WORKSPACE_ALIGN) char room[WHOLE_WORKSPACE_BYTES];"
            "float x[2][60], all[2][WHOLE_Y_DIM2], in[MODEL_X_COUNT_MAX], out[MODEL_Y_COUNT_MAX]; "
            "int done = 0;"
            "for (int n = 0; n < 120; n++) { x[n / 60][n %% 60] = sinf((float)(n * n)); }"
            "whole_context whole; whole_init(&whole, room); assert(!whole_run(&whole, *x, *all));\n"
            "#define FEED(first, count) c.dim_time = count; for (int n = 0; n < 2 * count; n++) "
            "{ in[n] = x[n / count][first + n %% count]; } assert(model_run(&c, in, out) == 0);"
            "done = (first) / MODEL_PERIOD * MODEL_PERIOD; assert(done + (int)c.out_y_dim2 == "
            "(first + count) / MODEL_PERIOD * MODEL_PERIOD);"
            "for (int n = 0, length = (int)c.out_y_dim2; n < 2 * length; n++) { int at = done + n "
            "%% length - MODEL_Y_DELAY;"
            "assert(fabsf(out[n] - (at < 0 ? 0 : all[n / length][at])) < 1e-5f); }\n%s",
            calls));
}

#define UNEVEN \
    "FEED(0, 1) FEED(1, 4) FEED(5, 9) FEED(14, 9) FEED(23, 2) FEED(25, 9) FEED(34, 7) FEED(41, 9)"

CONTEXT_TEST(stream, blocks_give_the_whole_result) {
    Folder folder = folder_new(context);
    write_model(folder, hourglass);
    static const char *const options[] = {"", "-Os", "--threads 2 --max-workspace 2000"};
    for (int k = 0; k < COUNT_OF(options); k++)
        expect_calls(
            folder, options[k],
            "assert(MODEL_PERIOD == 2 && MODEL_Y_DELAY == 1);" UNEVEN
            "model_context before = c; c.dim_time = 10; assert(model_run(&c, in, out) == 1);"
            "FEED(50, 3) FEED(53, 5) c = before; FEED(50, 8) model_reset(&c);" UNEVEN);
}

// The layers' histories then start as what they make of silence, and not as zeros.
CONTEXT_TEST(stream, padding_once_at_the_input_costs_no_delay) {
    Folder folder = folder_new(context);
    write_model(folder, NODE("onnx.Pad", "'x', 'pads'", "p", "") CONV("p", "a", "'dilations': [2]")
                            NODE("tanh", "'a'", "t", "") CONV("t", "last", "'dilations': [3]"));
    expect_calls(folder, "",
                 "assert(MODEL_PERIOD == 1 && MODEL_Y_DELAY == 0);" UNEVEN
                 "model_reset(&c); FEED(0, 9)");
    const char *listing = shell_ok(folder, "graphcc inspect m.json" STREAM "--dim time=16");
    EXPECT_CONTAINS(listing, "delay:      0 in y");
    cr_expect(!strstr(listing, "state "), "%s", listing);
}

CONTEXT_TEST(stream, the_delay_is_the_least_that_serves) {
    static const char *const cases[][2] = {
        {CAUSAL("x", "last"), "0"},
        {CONV("x", "last", "'pads': [3, 3], 'dilations': [3]"), "3"},
        {CONV("x", "a", "") CONV("a", "last", "'dilations': [5]"), "12"},
        {NODE("max_pool", "'x'", "last", "'kernel_shape': [4], 'strides': [4]"), "0"},
        {NODE("max_pool", "'x'", "last", "'kernel_shape': [5], 'strides': [4]"), "1"},
        {NODE("onnx.Pad", "'x', 'pads'", "p", "'mode': 'edge'")
             CONV("p", "last", "'dilations': [5]"),
         "0"},
    };
    Folder folder = folder_new(context);
    for (int k = 0; k < COUNT_OF(cases); k++) {
        write_model(folder, cases[k][0]);
        shell_ok(folder,
                 "graphcc m.json" STREAM
                 "--dim time=4 -o model.c && grep 'MODEL_Y_DELAY %s$' model.h",
                 cases[k][1]);
    }
}

CONTEXT_TEST(stream, a_call_that_fails_late_changes_nothing) {
    Folder folder = folder_new(context);
    folder_write_json(folder, "m.json",
                      "{'graphcc': 1, 'opset': 13, 'inputs': [{'name': 'x', 'dtype': 'float32', "
                      "'shape': [1, 1, 'time']},"
                      " {'name': 'i', 'dtype': 'int64', 'shape': ['time']}], 'constants': "
                      "[{'name': 'w', 'dtype': 'float32', 'data': [[[100, 10, 1]]]},"
                      " {'name': 'gains', 'dtype': 'float32', 'data': [1, 2]}], 'nodes': [" NODE(
                          "conv", "'x', 'w'", "a", "'pads': [2, 0]")
                          NODE("onnx.Gather", "'gains', 'i'", "g",
                               "") " {'op': 'multiply', 'inputs': ['a', 'g'], 'outputs': ['y']}], "
                                   "'outputs': ['y']}");
    shell_ok(folder, "graphcc m.json" STREAM "--dim time=2 -o model.c");
    expect_program(folder, "gcc " STRICT, "model.c",
                   "float y[2]; const int64_t good[] = {0, 1}, bad[] = {0, 2};"
                   "for (int n = 1; n < 20; n += 2) {"
                   " assert(model_run(&c, (float[]){77, 88}, bad, y) == MODEL_ERROR_INDEX);"
                   " assert(model_run(&c, (float[]){n, n + 1}, good, y) == 0);"
                   " assert(y[1] == 2 * (100 * (n - 1) + 10 * n + n + 1));"
                   " assert(n == 1 || y[0] == 100 * (n - 2) + 10 * (n - 1) + n); }");
}

// Before its start the logarithm is of zeros, and Winograd's convolution mixes neighbouring rows.
CONTEXT_TEST(stream, nothing_before_the_start_reaches_a_result) {
    Folder folder = folder_new(context);
    double weights[32 * 32 * 9];
    for (int k = 0; k < COUNT_OF(weights); k++)
        weights[k] = k % 5 - 2;
    write_tensor(folder, "w.npy", "float32[32,32,3,3]", weights);
    folder_write_json(
        folder, "m.json",
        "{'graphcc': 1, 'opset': 9, 'constants': [{'name': 'w', 'file': 'w.npy'}],"
        " 'inputs': [{'name': 'x', 'dtype': 'float32', 'shape': [1, 32, 'time', 68]}],"
        " 'nodes': [{'op': 'onnx.Slice', 'inputs': ['x'], 'outputs': ['early'],"
        "  'attrs': {'starts': [0], 'ends': [-4], 'axes': [2]}},"
        " {'op': 'log', 'inputs': ['early'], 'outputs': ['logs']},"
        " {'op': 'conv', 'inputs': ['logs', 'w'], 'outputs': ['a']},"
        " {'op': 'conv', 'inputs': ['a', 'w'], 'outputs': ['y']}], 'outputs': ['y']}");
    EXPECT_CONTAINS(shell_ok(folder, "graphcc inspect m.json" STREAM "--dim time=32"), "winograd");
    shell_ok(folder, "graphcc m.json" STREAM "--dim time=32 -o model.c");
    expect_program(
        folder, "gcc -O1", "model.c",
        "static float x[MODEL_X_COUNT], y[MODEL_Y_COUNT];"
        "for (int n = 0; n < MODEL_X_COUNT; n++) { x[n] = 1; } assert(!model_run(&c, x, y));"
        "for (int n = 0; n < MODEL_Y_COUNT; n++) { assert(y[n] == 0); }");
}

CONTEXT_TEST(stream, names_the_node_that_cannot_be_streamed) {
    static const char *const cases[][3] = {
        {NODE("mean", "'x'", "m", "'axes': [2], 'keepdims': true")
             NODE("subtract", "'x', 'm'", "last", ""),
         "m", "the whole signal"},
        {STEPS NODE("softmax", "'steps'", "last", "'axis': 0"), "last", "the whole signal"},
        {NODE("onnx.Slice", "'x', 'back', 'far', 'two', 'back'", "flip", "") CAUSAL("flip", "last"),
         "flip", "the end of the signal"},
        {STEPS NODE("onnx.RNN", "'steps', 'r', 'r'", "last",
                    "'hidden_size': 2, 'direction': 'reverse'"),
         "last", "the end of the signal"},
        {NODE("onnx.Slice", "'x', 'zero', 'two', 'two'", "start", "")
             NODE("relu", "'start'", "last", ""),
         "start", "a fixed part"},
        {NODE("concatenate", "'x', 'x'", "last", "'axis': 2"), "last", "the end of the signal"},
        {NODE("reshape", "'x'", "flat", "'shape': [-1, 1]") NODE("relu", "'flat'", "last", ""),
         "flat", "mixes time with another axis"},
        {NODE("matmul", "'x', 'x'", "last", "'transpose_a': true"), "last", "a whole signal"},
    };
    Folder folder = folder_new(context);
    for (int k = 0; k < COUNT_OF(cases); k++) {
        write_model(folder, cases[k][0]);
        Outcome outcome = shell(folder, "graphcc m.json" STREAM "--dim time=1..8 -o model.c");
        expect_refusal(outcome, 1, format_string(context, "node \"%s\"", cases[k][1]));
        EXPECT_CONTAINS(outcome.errors, cases[k][2]);
    }
    write_model(folder, CAUSAL("x", "last"));
    expect_refusal(shell(folder, "graphcc m.json --stream tim --dim time=8 -o m.c"), 2,
                   "did you mean \"time\"");
    expect_refusal(shell(folder, "graphcc m.json --stream time -o m.c"), 2, "--dim time=1..256");
}

// Its sums are of whole numbers, so they print alike.
static void check_run(Context *context, const char *engine) {
    Folder folder = folder_new(context);
    write_model(folder, CAUSAL("x", "a") NODE("multiply", "'a', 64", "b4", "")
                            NODE("onnx.Round", "'b4'", "whole", "")
                                NODE("onnx.CumSum", "'whole', 'two'", "last", ""));
    double x[2 * 23];
    for (int k = 0; k < COUNT_OF(x); k++)
        x[k] = k * k % 7 * 5;
    write_tensor(folder, "x.npy", "float32[1,2,23]", x);
    const char *whole = shell_ok(folder, "graphcc run m.json x.npy");
    static const char *const sizes[] = {"--dim time=5", "--dim time=1..4", ""};
    for (int k = 0; k < COUNT_OF(sizes); k++)
        cr_expect_str_eq(
            shell_ok(folder, "graphcc run m.json x.npy" STREAM "%s --engine %s", sizes[k], engine),
            whole);
}

CONTEXT_TEST(stream, run_cuts_a_file_into_blocks) {
    check_run(context, "tcc");
    check_run(context, "cc");
}

CONTEXT_TEST(stream, on_a_gpu) {
    NEEDS_GPU();
    check_run(context, gpu_engine());
}
