// --state, in the generated C and through both engines.
#include "tests/cli/fixtures.h"

#define FLOATS(name, shape) "{'name': '" name "', 'dtype': 'float32', 'shape': " shape "}"

// total = sum + x, y = 2 * total, and a lookup that fails late for an index out of range.
static const char running_sum[] =
    "{'graphcc': 1, 'opset': 13, 'inputs': [" FLOATS("sum", "['n']") ", " FLOATS(
        "x", "['n']") ","
                      " {'name': 'i', 'dtype': 'int64', 'shape': [1]}], 'nodes': ["
                      " {'op': 'add', 'inputs': ['sum', 'x'], 'outputs': ['total']},"
                      " {'op': 'multiply', 'inputs': ['total', 2], 'outputs': ['doubled']},"
                      " {'op': 'onnx.Gather', 'inputs': ['doubled', 'i'], 'outputs': ['y']}],"
                      " 'outputs': ['total', 'y']}";

static const char fibonacci[] =
    "{'graphcc': 1, 'inputs': [{'name': 'a', 'dtype': 'int64', 'shape': []},"
    " {'name': 'b', 'dtype': 'int64', 'shape': []}], 'nodes': ["
    " {'op': 'add', 'inputs': ['a', 'b'], 'outputs': ['c']}], 'outputs': ['a', 'b', 'c']}";

// The state halves. `y` shows whether the arithmetic saw a subnormal `x`.
static const char decay[] = "{'graphcc': 1, 'inputs': [" FLOATS("x", "[4096]") ", " FLOATS(
    "h", "[3]") "], 'nodes': ["
                " {'op': 'multiply', 'inputs': ['h', 0.75], 'outputs': ['g']},"
                " {'op': 'multiply', 'inputs': ['x', 1073741824], 'outputs': ['y']}], 'outputs': "
                "['y', 'g']}";

static const char *const engines[] = {"tcc", "cc"};

static Folder state_folder(Context *context) {
    Folder folder = sample_folder(context);
    folder_write_json(folder, "sum.json", running_sum);
    folder_write_json(folder, "fibonacci.json", fibonacci);
    folder_write_json(folder, "decay.json", decay);
    write_tensor(folder, "one.npy", "int64[]", VALUES(1));
    write_tensor(folder, "i.npy", "int64[1]", VALUES(1));
    return folder;
}

CONTEXT_TEST(state, lives_in_the_context) {
    Folder folder = state_folder(context);
    shell_ok(folder, "graphcc sum.json --state sum=total --dim n=1..3 --threads 2 -o model.c");
    const char *body =
        "const float x[] = {1, 2, 3}; const int64_t good = 1, bad = 7; float y;"
        "assert(sizeof c.state_sum == MODEL_SUM_COUNT_MAX * sizeof(float) && c.state_sum[2] == 0);"
        "c.dim_n = 2; c.state_sum[2] = 9;"
        "assert(model_run(&c, x, &good, &y) == 0 && y == 4);"
        "model_context snapshot = c;"
        "memset(workspace, 0xff, sizeof workspace);"
        "assert(model_run(&c, x, &good, &y) == 0 && y == 8);"
        "assert(c.state_sum[0] == 2 && c.state_sum[1] == 4 && c.state_sum[2] == 9);"
        "assert(model_run(&c, x, &bad, &y) == MODEL_ERROR_INDEX && c.state_sum[1] == 4);"
        "assert(model_run(&c, 0, &good, &y) == MODEL_ERROR_ARGUMENT && c.state_sum[1] == 4);"
        "assert(model_run(&snapshot, x, &good, &y) == 0 && y == 8 && c.state_sum[1] == 4);"
        "c.state_sum[1] = 10;"
        "assert(model_run(&c, x, &good, &y) == 0 && y == 24);"
        "assert(model_reset(&c) == 0 && c.state_sum[2] == 0 && c.dim_n == 2);"
        "assert(model_run(&c, x, &good, &y) == 0 && y == 4);"
        "assert(model_reset(0) == MODEL_ERROR_ARGUMENT);";
    expect_program(folder, "gcc -fopenmp " STRICT, "model.c", body);
    expect_program(folder, "clang -fsanitize=undefined -fsanitize-trap=all " STRICT, "model.c",
                   body);
}

CONTEXT_TEST(state, run_steps_it) {
    Folder folder = state_folder(context);
    for (int k = 0; k < COUNT_OF(engines); k++) {
        const char *run = format_string(context,
                                        "graphcc run sum.json --state sum=total --repeat 3 "
                                        "--engine %s a.npy i.npy",
                                        engines[k]);
        cr_expect_str_eq(shell_ok(folder, "%s", run),
                         "y: float32[1]\n[12]\nsum: float32[2]\n[3, 6]\n");
        cr_expect_str_eq(shell_ok(folder, "%s sum=b.npy --dim n=1..9 --output y", run),
                         "y: float32[1]\n[52]\nsum: float32[2]\n[13, 26]\n");
    }
    EXPECT_CONTAINS(shell_ok(folder, "run='graphcc run sum.json --state sum=total a.npy i.npy' &&"
                                     "$run -o y.npy -o saved.npy && $run sum=saved.npy"),
                    "[2, 4]");
    EXPECT_CONTAINS(shell_ok(folder, "graphcc inspect sum.json --state sum=total --dim n=2"),
                    "output y: float32[1]\nstate  sum: float32[2]\n");
}

CONTEXT_TEST(state, pairs_change_together) {
    Folder folder = state_folder(context);
    const char *const cases[][2] = {
        {"--state a=b --state b=c --repeat 10", "a: int64[]\n34\na: int64[]\n55\nb: int64[]\n89\n"},
        {"--state a=b --state b=a --repeat 3", "c: int64[]\n1\na: int64[]\n1\nb: int64[]\n0\n"},
        {"--state a=c --state b=c --repeat 4 --output c", "a: int64[]\n8\nb: int64[]\n8\n"},
        {"--state b=b --state a=c --repeat 5 --output c", "b: int64[]\n1\na: int64[]\n5\n"},
    };
    for (int k = 0; k < COUNT_OF(cases); k++)
        cr_expect_str_eq(shell_ok(folder, "graphcc run fibonacci.json b=one.npy %s", cases[k][0]),
                         cases[k][1]);
    shell_ok(folder, "graphcc fibonacci.json --state a=b --state b=c --output c -o model.c");
    expect_program(folder, "gcc " STRICT, "model.c",
                   "c.state_b[0] = 1; for (int k = 0; k < 10; k++) assert(model_run(&c) == 0);"
                   "assert(c.state_a[0] == 55 && c.state_b[0] == 89);");
}

CONTEXT_TEST(state, mistakes_are_explained) {
    Folder folder = state_folder(context);
    const struct {
        const char *options, *message;
        int status;
    } cases[] = {
        {"sum=y", "input \"sum\" is float32[2], but output \"y\" is float32[1]", 1},
        {"i=y", "input \"i\" is int64[1], but output \"y\" is float32[1]", 1},
        {"sun=total", "no input named \"sun\"; did you mean \"sum\"?", 2},
        {"sum=totl", "no output named \"totl\"; did you mean \"total\"?", 2},
        {"total=sum", "no input named \"total\"; write INPUT=OUTPUT", 2},
        {"sum", "write it like h=h_next", 2},
        {"sum=total --state sum=y", "input \"sum\" is given twice", 2},
        {"sum=total --const sum=a.npy", "fixed by --const", 2},
    };
    for (int k = 0; k < COUNT_OF(cases); k++)
        expect_refusal(
            shell(folder, "graphcc sum.json --dim n=2 -o m.c --state %s", cases[k].options),
            cases[k].status, cases[k].message);
    write_tensor(folder, "whole.npy", "int64[2]", VALUES(1, 2));
    expect_refusal(
        shell(folder, "graphcc run sum.json --state sum=total a.npy i.npy sum=whole.npy"), 1,
        "state \"sum\" must be float32[2], but the data is int64[2]");
}

CONTEXT_TEST(state, only_a_model_with_state_drops_subnormals) {
    Folder folder = state_folder(context);
    double tiny[4096];
    for (int k = 0; k < COUNT_OF(tiny); k++)
        tiny[k] = 0x1p-140;
    write_tensor(folder, "tiny.npy", "float32[4096]", tiny);
    write_tensor(folder, "h.npy", "float32[3]", VALUES(1, -1, 0));
    for (int k = 0; k < COUNT_OF(engines); k++) {
        const char *run = format_string(
            context, "graphcc run decay.json tiny.npy h=h.npy --threads 2 --engine %s", engines[k]);
        EXPECT_CONTAINS(shell_ok(folder, "%s", run), "[7.70372e-34, ");
        cr_expect_str_eq(shell_ok(folder, "%s --state h=g --repeat 400", run),
                         "y: float32[4096]\n[0, 0, 0, ..., 0, 0, 0]\nh: float32[3]\n[0, 0, 0]\n");
    }
}

static const char *wave_constant(Context *context, const char *name, int rows, int columns) {
    Text text = {.context = context};
    text_printf(&text, "{'name': '%s', 'dtype': 'float32', 'shape': [%d, %d], 'data': [", name,
                rows, columns);
    for (int k = 0; k < rows * columns; k++)
        text_printf(&text, "%s%g", k ? ", " : "", (k * k % 37 - 18) / 60.0);
    text_add(&text, "]}");
    return text_string(&text);
}

// Writes layer.json: 20 units over x[steps, 2, 3], with no biases.
static void write_layer(Folder folder, const char *op) {
    Context *context = folder.context;
    bool is_lstm = strcmp(op, "lstm") == 0;
    int rows = (is_lstm ? 4 : 3) * 20;
    const char *outputs = is_lstm ? "['y', 'h', 'c']" : "['y', 'h']";
    folder_write_json(
        folder, "layer.json",
        format_string(
            context,
            "{'graphcc': 1, 'inputs': [" FLOATS("x", "['steps', 2, 3]") ", " FLOATS(
                "h0", "[2, 20]") "%s],"
                                 " 'constants': [%s, %s], 'nodes': [{'op': '%s', 'outputs': %s,"
                                 " 'inputs': ['x', 'w', 'r', '', '', 'h0'%s]}], 'outputs': %s}",
            is_lstm ? ", " FLOATS("c0", "[2, 20]") : "", wave_constant(context, "w", rows, 3),
            wave_constant(context, "r", rows, 20), op, outputs, is_lstm ? ", 'c0'" : "", outputs));
}

static void expect_steps_equal_whole(Folder folder, const char *op, const char *states,
                                     const char *initial_states) {
    write_layer(folder, op);
    shell_ok(folder,
             "graphcc layer.json --dim steps=48 --output y -o whole.c &&"
             "graphcc layer.json --dim steps=1 %s -o model.c",
             states);
    expect_program(
        folder, "gcc -include math.h -include whole.h " STRICT, "model.c whole.c",
        format_string(
            folder.context,
            "static ALIGNED(WHOLE_WORKSPACE_ALIGN) char room[WHOLE_WORKSPACE_BYTES];"
            "static float x[WHOLE_X_COUNT], zeros[40], all[WHOLE_Y_COUNT], y[40];"
            "for (int k = 0; k < WHOLE_X_COUNT; k++) x[k] = 2 * sinf((float)(k * k));\n"
            "whole_context whole; whole_init(&whole, room);"
            "assert(whole_run(&whole, x, %s, all) == 0 && fabsf(all[47 * 40]) > 1e-3f);"
            "for (int step = 0; step < 48; step++) {"
            "    assert(model_run(&c, x + step * 6, y) == 0);"
            "    for (int k = 0; k < 40; k++) assert(fabsf(y[k] - all[step * 40 + k]) < 1e-6f);\n"
            "}",
            initial_states));
}

CONTEXT_TEST(state, a_stepped_gru_equals_the_whole_sequence) {
    expect_steps_equal_whole(folder_new(context), "gru", "--state h0=h", "zeros");
}

CONTEXT_TEST(state, a_stepped_lstm_equals_the_whole_sequence) {
    expect_steps_equal_whole(folder_new(context), "lstm", "--state h0=h --state c0=c",
                             "zeros, zeros");
}

CONTEXT_TEST(state, a_layer_falls_silent_without_subnormals) {
    Folder folder = folder_new(context);
    write_layer(folder, "gru");
    shell_ok(folder, "graphcc layer.json --dim steps=2000 -o model.c");
    expect_program(folder, "gcc -include math.h " STRICT, "model.c",
                   "static float x[MODEL_X_COUNT] = {1, 2, 3}, zeros[40], y[MODEL_Y_COUNT], h[40];"
                   "assert(model_run(&c, x, zeros, y, h) == 0 && y[0] != 0);"
                   "for (int k = 0; k < MODEL_Y_COUNT; k++) assert(y[k] == 0 || isnormal(y[k]));"
                   "assert(!memcmp(h, zeros, sizeof h));");
}

CONTEXT_TEST(state, counts_towards_a_limit_on_the_workspace) {
    Folder folder = state_folder(context);
    const char *run = "graphcc run sum.json --state sum=total --repeat 3 a.npy i.npy -Os";
    EXPECT_CONTAINS(shell_ok(folder, "%s --max-workspace 1024", run), "[3, 6]");
    expect_refusal(shell(folder, "graphcc sum.json --state sum=total --dim n=1000 -o m.c"
                                 " --max-workspace 3999"),
                   1, "total");
}

// Normal inputs whose squares are subnormal, and enough of them for every thread to have some.
CONTEXT_TEST(state, each_thread_runs_in_flush_mode) {
    enum { COUNT = 1 << 18 };
    Folder folder = state_folder(context);
    double *small = NEW(context, double, COUNT);
    for (int k = 0; k < COUNT; k++)
        small[k] = 0x1p-70;
    write_tensor(folder, "small.npy", format_string(context, "float32[%d]", COUNT), small);
    folder_write(folder, "square.tile", "function (X[N], H) -> (S, G) { S = X * X; G = H; }");
    for (int k = 0; k < COUNT_OF(engines); k++) {
        const char *run = format_string(
            context, "graphcc run square.tile small.npy H=a.npy --threads 3 --engine %s",
            engines[k]);
        EXPECT_CONTAINS(shell_ok(folder, "%s", run), "[7.17465e-43, ");
        EXPECT_CONTAINS(shell_ok(folder, "%s --state H=G", run), "[0, 0, 0, ..., 0, 0, 0]");
    }
}
