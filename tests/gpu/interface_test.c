// The generated API and the engines: OpenCL on a driver, and CUDA on the mock.
#include "tests/support/shell.h"

// total = sum + x, y = (2 * total)[i], which fails for an index out of range.
static const char running_sum[] =
    "{'graphcc': 1, 'opset': 13, 'inputs': [{'name': 'sum', 'dtype': 'float32', 'shape': [3]},"
    " {'name': 'x', 'dtype': 'float32', 'shape': [3]},"
    " {'name': 'i', 'dtype': 'int64', 'shape': [1]}], 'nodes': ["
    " {'op': 'add', 'inputs': ['sum', 'x'], 'outputs': ['total']},"
    " {'op': 'multiply', 'inputs': ['total', 2], 'outputs': ['doubled']},"
    " {'op': 'onnx.Gather', 'inputs': ['doubled', 'i'], 'outputs': ['y']}],"
    " 'outputs': ['total', 'y']}";

// The sum of x * x, over a length that takes more than one launch.
static const char squares[] =
    "{'graphcc': 1, 'inputs': [{'name': 'x', 'dtype': 'float32', 'shape': ['n']}], 'nodes': ["
    " {'op': 'multiply', 'inputs': ['x', 'x'], 'outputs': ['p']},"
    " {'op': 'sum', 'inputs': ['p'], 'outputs': ['y']}], 'outputs': ['y']}";

static const char shifted[] =
    "{'graphcc': 1, 'inputs': [{'name': 'x', 'dtype': 'float32', 'shape': [2]}],"
    " 'constants': [{'name': 'w', 'dtype': 'float32', 'shape': [2, 2], 'data': [1, 2, 3, 4]}],"
    " 'nodes': [{'op': 'matmul', 'inputs': ['x', 'w'], 'outputs': ['p']},"
    " {'op': 'shift', 'inputs': ['p'], 'outputs': ['q']},"
    " {'op': 'matmul', 'inputs': ['q', 'w'], 'outputs': ['y']}], 'outputs': ['y']}";

#define MOCK "\"$ROOT\"/tests/gpu/mock"
#define DIGITS "\"$ROOT\"/samples/digits/digits.json"
#define ONNX_CASES "\"$ROOT\"/tests/cases/onnx"

static Folder model_folder(Context *context) {
    Folder folder = folder_new(context);
    folder_write_json(folder, "sum.json", running_sum);
    folder_write_json(folder, "squares.json", squares);
    folder_write_json(folder, "shifted.json", shifted);
    folder_write(folder, "ops.c", "float shift(float x) { return x + 1; }\n");
    return folder;
}

// `body` has a context `c` and asserts. With the mock it is in one file with the model.
static void expect_program(Folder folder, bool is_cuda, const char *model, const char *body) {
    folder_write(folder, "main.c",
                 format_string(folder.context,
                               "#include <assert.h>\n#include <string.h>\n#include \"model.%s\"\n"
                               "int main(void) {\nmodel_context c;\n%s\nmodel_free(&c);\n%s}\n",
                               is_cuda ? "cu" : "h", body,
                               is_cuda ? "assert(mock::allocations.empty());" : ""));
    shell_ok(folder,
             is_cuda ? "graphcc %s --target cuda -o model.cu && " MOCK
                       "/nvcc -x cu main.c && ./a.out"
                     : "graphcc %s --target opencl -o model.c && cc -std=c99 -Wall -Wextra -Werror "
                       "-O2 main.c model.c -lOpenCL -lm && ./a.out",
             model);
}

static void check_api(Context *context, bool is_cuda) {
    Folder folder = model_folder(context);
    expect_program(folder, is_cuda, "sum.json --state sum=total",
                   "const float x[] = {1, 2, 3}; const int64_t good = 1, bad = 7; float y;"
                   "assert(model_init(&c, 0, 0) == 0 && !*model_message(&c));"
                   "assert(model_run_host(&c, x, &good, &y) == 0 && y == 4);"
                   "assert(model_run_host(&c, x, &bad, &y) == MODEL_ERROR_INDEX);"
                   "assert(model_run_host(&c, 0, &good, &y) == MODEL_ERROR_ARGUMENT);"
                   "assert(model_run_host(&c, x, &good, &y) == 0 && y == 8);"
                   "assert(model_run_host(&c, x, &good, &y) == 0 && y == 12);"
                   "assert(model_reset(&c) == 0);"
                   "assert(model_run_host(&c, x, &good, &y) == 0 && y == 4);");
    expect_program(folder, is_cuda, "shifted.json --ops ops.c --signature 'float shift(float x)'",
                   "const float x[] = {1, 1}; float y[2]; assert(model_init(&c, 0, 0) == 0);"
                   "assert(model_run_host(&c, x, y) == 0 && y[0] == 26 && y[1] == 38);");
}

CONTEXT_TEST(interface, on_cuda) { check_api(context, true); }

CONTEXT_TEST(interface, on_opencl) {
    NEEDS_GPU();
    check_api(context, false);
}

CONTEXT_TEST(interface, replays_a_cuda_graph_for_the_same_memory_and_sizes) {
    expect_program(
        model_folder(context), true, "squares.json --dim n=1..100000",
        "static float x[100000], y; for (float &cell : x) cell = 2;"
        "assert(model_init(&c, 0, 0) == 0); c.dim_n = 5;"
        "assert(model_run_host(&c, x, &y) == 0 && y == 20 && mock::replays == 0);"
        "assert(model_run_host(&c, x, &y) == 0 && y == 20 && mock::replays == 1);"
        "int launches = mock::launches; size_t blocks = mock::allocations.size(); x[0] = 0;"
        "assert(model_run_host(&c, x, &y) == 0 && y == 16 && mock::replays == 2);"
        "assert(mock::launches == launches && mock::allocations.size() == blocks);"
        "c.dim_n = 9000;"
        "assert(model_run_host(&c, x, &y) == 0 && y == 35996 && mock::replays == 2);"
        "c.dim_n = 100001; assert(model_run_host(&c, x, &y) == MODEL_ERROR_SIZE);");
}

CONTEXT_TEST(interface, reports_what_a_driver_refuses) {
    expect_program(model_folder(context), true, "squares.json --dim n=3",
                   "float x[3] = {0}, y; mock::room = 0;"
                   "assert(model_init(&c, 0, 0) == MODEL_ERROR_MEMORY);"
                   "assert(strstr(model_message(&c), \"too little memory\"));"
                   "model_free(&c); mock::room = SIZE_MAX;"
                   "assert(model_init(&c, 0, 0) == 0); mock::launch_error = cudaErrorLaunchFailure;"
                   "assert(model_run_host(&c, x, &y) == MODEL_ERROR_DEVICE);"
                   "assert(strstr(model_message(&c), \"cudaLaunchKernel\"));"
                   "mock::launch_error = cudaSuccess;"
                   "assert(model_run_host(&c, x, &y) == MODEL_ERROR_DEVICE);");
}

CONTEXT_TEST(interface, lists_what_runs_on_the_host) {
    const char *listing =
        shell_ok(model_folder(context), "graphcc inspect shifted.json --target cuda --ops ops.c "
                                        "--signature 'float shift(float x)'");
    EXPECT_CONTAINS(listing, "host ");
    cr_expect(!strstr(listing, "on host:    nothing"));
}

#define ON_THE_MOCK \
    "cc -shared -fPIC " MOCK "/driver.c -o libcuda.so.1 && LD_LIBRARY_PATH=. NVCC=" MOCK "/nvcc "

CONTEXT_TEST(engine, runs_cuda) {
    NEEDS_GPU();
    Folder folder = folder_new(context);
    shell_ok(folder, ON_THE_MOCK "graphcc verify --engine cuda " ONNX_CASES "/lstm_bidirectional");
    const char *profile =
        shell_ok(folder, ON_THE_MOCK "graphcc bench --profile --engine cuda " DIGITS);
    EXPECT_CONTAINS(profile, "softmax");
}

CONTEXT_TEST(engine, says_that_there_is_no_device) {
    Folder folder = folder_new(context);
    expect_refusal(shell(folder, ON_THE_MOCK "graphcc bench --engine cuda --device 1 " DIGITS), 1,
                   "there is no CUDA device 1");
    expect_refusal(shell(folder, "OCL_ICD_VENDORS=. graphcc bench --engine opencl " DIGITS), 1,
                   "there is no OpenCL device");
}

CONTEXT_TEST(engine, says_that_there_is_too_little_memory) {
    NEEDS_GPU();
    expect_refusal(
        shell(model_folder(context),
              "POCL_MEMORY_LIMIT=1 graphcc bench --engine opencl squares.json --dim n=100000000"),
        1, "too little memory");
}
