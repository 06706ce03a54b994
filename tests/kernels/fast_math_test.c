// Generated C under the compilers' fast math, against the evaluator.
#include <math.h>
#include <stdio.h>

#include "base/file.h"
#include "runtime/scalar.h"
#include "tests/support/graphs.h"
#include "tests/support/shell.h"

enum { COUNT = 4099 };

// Each step is "OP" or "OP;MORE INPUTS;ATTRIBUTES", and takes the result of the one before. The
// first takes x. The last result is one row of the model's output.
typedef struct {
    double tolerance; // relative
    const char *steps[4];
} Row;

#define CAST(dtype) "cast;;'dtype':'" dtype "'"
#define BESIDE(number) "expand_dims;;'axis':1", "pad;;'pads':[0,0,0,20],'value':" number

// clang-format off
static const Row rows[] = {
    {6e-7, {"exp"}}, {6e-7, {"expm1"}}, {6e-7, {"log"}}, {6e-7, {"log1p"}}, {6e-7, {"tanh"}},
    {6e-7, {"erf"}}, {6e-7, {"sigmoid"}}, {6e-7, {"clip;;'min':-80,'max':1e30", "silu"}},
    {1e-6, {"softplus"}}, {3e-7, {"sin"}}, {3e-7, {"abs", "power;,1.5;"}}, {3e-7, {"rsqrt"}},
    {0, {"sqrt"}}, {0, {"reciprocal"}}, {0, {"divide;,'x';"}}, {0, {"subtract;,'x';"}},
    {0, {"round_even"}}, {0, {"round"}}, {0, {"floor"}}, {0, {"remainder;,0.3;"}},
    {0, {"relu"}}, {0, {"sign"}}, {0, {"sqrt", "maximum;,'x';"}}, {0, {"sqrt", "minimum;,'x';"}},
    {0, {"is_nan"}}, {0, {"is_inf"}}, {0, {"is_finite"}}, {0, {"less;,1;", "logical_not"}},
    {0, {CAST("float64"), "is_nan"}}, {0, {CAST("float64"), "maximum;,1;"}},
    {0, {CAST("bool")}}, {0, {CAST("int32")}}, {0, {CAST("int64")}}, {0, {CAST("uint64")}},
    {0, {CAST("float16")}}, {0, {CAST("bfloat16")}}, {0, {CAST("float8_e4m3fn")}},
    {0, {CAST("float8_e5m2fnuz")}}, {0, {CAST("float4_e2m1")}},
    {0, {"onnx.QuantizeLinear;,'scale','signed';"}}, {0, {"onnx.QuantizeLinear;,'scale','unsigned';"}},
    {0, {BESIDE("'-inf'"), "max;;'axes':[1]"}}, {0, {BESIDE("1"), "argmax"}},
    {0, {BESIDE("'-inf'"), "softmax", "slice;;'starts':[0,0],'stops':[4099,1]"}},
    {0, {"expand_dims;;'axis':1", "onnx.TopK;,'one';"}},
};
// clang-format on

static void add_row(Text *json, int number) {
    const char *last = "x";
    const char *const *steps = rows[number].steps;
    for (int k = 0; k < COUNT_OF(rows->steps) && steps[k]; k++) {
        const char *inputs = strchr(steps[k], ';'), *attributes = strrchr(steps[k], ';');
        const char *name = format_string(json->context, "step%d_%d", number, k);
        text_printf(json, "{'op':'%.*s','inputs':['%s'%.*s],'outputs':['%s'],'attrs':{%s}},",
                    (int)strcspn(steps[k], ";"), steps[k], last,
                    inputs ? (int)(attributes - inputs - 1) : 0, inputs ? inputs + 1 : "", name,
                    inputs ? attributes + 1 : "");
        last = name;
    }
    text_printf(json,
                "{'op':'cast','inputs':['%s'],'outputs':['float%d'],'attrs':{'dtype':'float32'}},"
                "{'op':'reshape','inputs':['float%d'],'outputs':['row%d'],'attrs':{'shape':[-1]}},",
                last, number, number, number);
}

static const char *model_json(Context *context) {
    Text json = {.context = context};
    text_printf(&json,
                "{'graphcc':1,'opset':19,'inputs':[{'name':'x','dtype':'float32','shape':[%d]}],"
                "'constants':[{'name':'scale','dtype':'float32','shape':[],'data':[0.1]},"
                "{'name':'signed','dtype':'int8','shape':[],'data':[-3]},"
                "{'name':'unsigned','dtype':'uint8','shape':[],'data':[121]},"
                "{'name':'one','dtype':'int64','shape':[1],'data':[1]}],'nodes':[",
                COUNT);
    for (int k = 0; k < COUNT_OF(rows); k++)
        add_row(&json, k);
    text_add(&json, "{'op':'concatenate','outputs':['y'],'attrs':{'axis':0},'inputs':[");
    for (int k = 0; k < COUNT_OF(rows); k++)
        text_printf(&json, "%s'row%d'", k ? "," : "", k);
    text_add(&json, "]}],'outputs':['y']}");
    return text_string(&json);
}

// Ties of rounding and the range of activations, then every exponent. Nothing is subnormal, since a
// program that is linked with fast math takes that for zero.
static void fill_input(float *x) {
    static const float edges[] = {0, INFINITY, NAN, 0.3f, 88.72f, 88.73f, 3.4028235e38f, 65520};
    for (int k = 0; k < COUNT; k++) {
        float size = k < COUNT / 2 ? (float)(k >> 1) * 0.05f
                                   : gk_bits_float(0x1000000 + (uint32_t)(k - COUNT / 2) * 1035001);
        size = k / 2 < COUNT_OF(edges) ? edges[k / 2] : size;
        x[k] = k % 2 ? -size : size;
    }
    x[COUNT - 1] = NAN; // in the last, partial vector
}

static const char program[] =
    "#include <stdio.h>\n#include \"model.h\"\n"
    "static _Alignas(MODEL_WORKSPACE_ALIGN) char workspace[MODEL_WORKSPACE_BYTES];\n"
    "static float x[MODEL_X_COUNT], y[MODEL_Y_COUNT];\n"
    "int main(void) {\n"
    "    model_context c;\n"
    "    return !fread(x, sizeof x, 1, stdin) || model_init(&c, workspace) ||\n"
    "           model_run(&c, x, y) || !fwrite(y, sizeof y, 1, stdout);\n"
    "}\n";

// All that the manual promises for clang's -ffinite-math-only is the finite results of finite data.
static void expect_row(const char *compiler, int row, const float *x, const float *actual,
                       const float *expected) {
    bool is_finite_only = strstr(compiler, "clang") && !strstr(compiler, "-fno-finite-math-only");
    for (int k = 0; k < COUNT; k++) {
        float a = actual[k], b = expected[k];
        if (is_finite_only && !(isfinite(x[k]) && isfinite(b)))
            continue;
        if (isnan(b)
                ? isnan(a)
                : a == b || (isfinite(b) && fabsf(a - b) <= rows[row].tolerance * fabsf(b) + 2e-38))
            continue;
        cr_expect_fail("%s: row %d (%s) gives %.9g for %.9g, not %.9g", compiler, row,
                       rows[row].steps[0], a, x[k], b);
        return;
    }
}

static void check_with(Context *context, const char *compiler) {
    Folder folder = folder_new(context);
    const char *json = model_json(context);
    const Graph *graph = graph_from_json(context, json, NULL);
    ArrayList inputs = random_inputs(graph, NULL, 1);
    float *x = (float *)inputs.items[0].data;
    fill_input(x);
    const float *expected = run_evaluator(graph, NULL, inputs).items[0].data;

    FILE *file = fopen(folder_path(folder, "x"), "wb");
    cr_assert(file && fwrite(x, sizeof *x, COUNT, file) == COUNT && fclose(file) == 0);
    folder_write_json(folder, "model.json", json);
    folder_write(folder, "main.c", program);
    shell_ok(folder,
             "graphcc model.json -o model.c && %s -Wall -Wextra -Werror main.c model.c -lm -o main "
             "&& ./main <x >y",
             compiler);
    Bytes y = file_map(context, folder_path(folder, "y"));
    cr_assert_eq(y.size, sizeof *x * COUNT * COUNT_OF(rows));
    for (ptrdiff_t row = 0; row < COUNT_OF(rows); row++)
        expect_row(compiler, (int)row, x, (const float *)y.data + row * COUNT,
                   expected + row * COUNT);
}

// Between them: the native width, the width that is chosen at run time, the least, and no vectors.
CONTEXT_TEST(fast_math, gcc_native) { check_with(context, "gcc -Ofast -march=native"); }
CONTEXT_TEST(fast_math, gcc_plain) { check_with(context, "gcc -O2 -ffast-math"); }
CONTEXT_TEST(fast_math, gcc_scalar) { check_with(context, "gcc -Ofast -DGK_LANES=1"); }
CONTEXT_TEST(fast_math, clang_native) {
    check_with(context, "clang -O3 -ffast-math -march=native");
}
CONTEXT_TEST(fast_math, clang_plain) { check_with(context, "clang -O2 -ffast-math"); }
CONTEXT_TEST(fast_math, clang_narrow) {
    check_with(context, "clang -O2 -ffast-math -DGRAPHCC_NO_DISPATCH");
}
CONTEXT_TEST(fast_math, clang_with_infinities) {
    check_with(context, "clang -O2 -ffast-math -fno-finite-math-only");
}
CONTEXT_TEST(fast_math, is_not_what_the_rows_need) { check_with(context, "cc -O2 -march=native"); }
