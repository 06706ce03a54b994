// States that grow, and those that a call changes in place.
#include "tests/cli/fixtures.h"

#define TENSOR(name, dtype, shape) "{'name': '" name "', 'dtype': '" dtype "', 'shape': " shape "}"
#define CACHE(name) TENSOR(name, "float32", "[1, 2, 'past', 16]")
#define INPUTS                             \
    TENSOR("q", "float32", "[1, 'n', 64]") \
    "," TENSOR("k", "float32", "[1, 'n', 32]") "," CACHE("past.k") "," CACHE("past.v")
#define OUTPUTS "['y', 'present.k', 'present.v']"
#define SIZES "--dim n=1..40 --dim past=0..39 "
#define STATE "--state 'past.*=present.*' "

// The keys serve as values too.
static const char attention[] =
    "{'graphcc': 1, 'opset': 23, 'inputs': [" INPUTS "], 'outputs': " OUTPUTS ", 'nodes': ["
    " {'op': 'onnx.Attention', 'inputs': ['q', 'k', 'k', '', 'past.k', 'past.v'], "
    "'outputs': " OUTPUTS ","
    "  'attrs': {'q_num_heads': 4, 'kv_num_heads': 2, 'is_causal': 1}}]}";

static const char grouped[] = "{'graphcc': 1, 'opset': 21, 'inputs': [" INPUTS "," TENSOR(
    "mask", "int32",
    "[1, 'total']") "], 'outputs': " OUTPUTS ", 'nodes': ["
                    " {'op': 'sum', 'inputs': ['mask'], 'outputs': ['count'], 'attrs': {'axes': "
                    "[1]}},"
                    " {'op': 'subtract', 'inputs': ['count', 1], 'outputs': ['last']},"
                    " {'op': 'onnx.Shape', 'inputs': ['mask'], 'outputs': ['length'], 'attrs': "
                    "{'start': 1}},"
                    " {'op': 'onnx.com.microsoft.GroupQueryAttention', 'outputs': " OUTPUTS ","
                    "  'inputs': ['q', 'k', 'k', 'past.k', 'past.v', 'last', 'length'],"
                    "  'attrs': {'num_heads': 4, 'kv_num_heads': 2}}]}";

// y = the sum of all that has come, of which a window keeps the last three.
static const char window[] =
    "{'graphcc': 1, 'opset': 13, 'inputs': [" TENSOR("x", "float32", "[2]") "," TENSOR(
        "old", "float32",
        "['past']") "],"
                    " 'constants': [{'name': 'from', 'dtype': 'int64', 'shape': [1], 'data': [-3]},"
                    " {'name': 'to', 'dtype': 'int64', 'shape': [1], 'data': [1000]}], 'nodes': ["
                    " {'op': 'concatenate', 'inputs': ['old', 'x'], 'outputs': ['all'], 'attrs': "
                    "{'axis': 0}},"
                    " {'op': 'sum', 'inputs': ['all'], 'outputs': ['y']},"
                    " {'op': 'onnx.Slice', 'inputs': ['all', 'from', 'to'], 'outputs': "
                    "['window']}],"
                    " 'outputs': ['y', 'all', 'window']}";

// As PyTorch exports the write of a column.
static const char column[] =
    "{'graphcc': 1, 'opset': 13, 'inputs': [" TENSOR("i", "int64", "[1, 1]") "," TENSOR(
        "x", "float32",
        "[1, 2]") "," TENSOR("old", "float32",
                             "[2, 3]") "], 'nodes': ["
                                       " {'op': 'transpose', 'inputs': ['old'], 'outputs': ['t']},"
                                       " {'op': 'onnx.ScatterND', 'inputs': ['t', 'i', 'x'], "
                                       "'outputs': ['u']},"
                                       " {'op': 'transpose', 'inputs': ['u'], 'outputs': ['new']},"
                                       " {'op': 'sum', 'inputs': ['new'], 'outputs': ['y']},"
                                       " {'op': 'subtract', 'inputs': ['new', 'old'], 'outputs': "
                                       "['change']}], 'outputs': ['y', 'new', 'change']}";

static Folder cache_folder(Context *context) {
    Folder folder = sample_folder(context);
    folder_write_json(folder, "attention.json", attention);
    folder_write_json(folder, "grouped.json", grouped);
    folder_write_json(folder, "window.json", window);
    folder_write_json(folder, "column.json", column);
    return folder;
}

// Feeds 40 tokens in parts, against all at once. STEP(first, count) makes a call.
static void expect_parts_equal_whole(Folder folder, const char *step, const char *more) {
    shell_ok(folder, "graphcc attention.json -O0 --dim n=40 --dim past=0 --output y -o whole.c");
    expect_program(
        folder, "gcc -fopenmp -include math.h -include whole.h " STRICT, "model.c whole.c",
        format_string(
            folder.context,
            "static ALIGNED(WHOLE_WORKSPACE_ALIGN) char room[WHOLE_WORKSPACE_BYTES];"
            "static float q[41 * 64], k[41 * 32], all[40 * 64], y[40 * 64]; int32_t mask[41];\n"
            "for (int n = 0; n < 41 * 64; n++) q[n] = sinf((float)(n * n)), k[n / 2] = "
            "cosf((float)n), mask[n / 64] = 1;\n"
            "whole_context whole; whole_init(&whole, room); (void)mask;"
            "assert(whole_run(&whole, q, k, 0, 0, all) == 0);\n"
            "#define STEP(first, count) (c.dim_n = count, %s)\n"
            "#ifdef MODEL_Y_COUNT\n#define ROWS 1\n#else\n#define ROWS (int)c.out_y_dim1\n#endif\n"
            "#define CHECK(first, count) assert(c.dim_past == first && STEP(first, count) == 0); "
            "for (int n = 0, from = first + count - ROWS; n < ROWS * 64; n++) "
            "{ assert(fabsf(y[n] - all[from * 64 + n]) < 1e-5f); }\n"
            "CHECK(0, 13) CHECK(13, 1) CHECK(14, 19) CHECK(33, 7)"
            "assert(STEP(40, 1) == MODEL_ERROR_SIZE && c.dim_past == 40);"
            "c.dim_past = 15; CHECK(15, 2) %s CHECK(17, 1) model_reset(&c); CHECK(0, 3)",
            step, more));
}

CONTEXT_TEST(caches, grow_by_concatenation) {
    Folder folder = cache_folder(context);
    const char *listing = shell_ok(folder, "graphcc inspect attention.json " SIZES STATE);
    EXPECT_CONTAINS(listing, "cache  past.k: float32[1, 2, past, 16]");
    cr_expect(!strstr(listing, "pack"), "%s", listing);
    static const char *const options[] = {"--threads 2", "-O0", "--max-workspace 100000"};
    for (int k = 0; k < COUNT_OF(options); k++) {
        shell_ok(folder, "graphcc attention.json " SIZES STATE "--verify-ir %s -o model.c",
                 options[k]);
        expect_parts_equal_whole(folder, "model_run(&c, q + first * 64, k + first * 32, y)", "");
    }
}

CONTEXT_TEST(caches, grow_where_an_operator_is_told_to_put_its_rows) {
    Folder folder = cache_folder(context);
    shell_ok(folder,
             "graphcc grouped.json " SIZES STATE "--dim total=1..40 --verify-ir -o model.c");
    expect_parts_equal_whole(
        folder,
        "c.dim_total = first + count, model_run(&c, q + first * 64, k + first * 32, mask, y)",
        "mask[0] = 0; assert(STEP(17, 1) == MODEL_ERROR_SIZE); mask[0] = 1;");
    const char *sliding = "'sliding_window_cache': 1, 'local_window_size': 8, 'num_heads'";
    folder_write_json(folder, "sliding.json", replaced(context, grouped, "'num_heads'", sliding));
    EXPECT_CONTAINS(shell_ok(folder, "graphcc inspect sliding.json --dim total=1..40 " SIZES STATE),
                    "cache  past.k");
}

// For one query, the scaling of the keys is fused into their product.
CONTEXT_TEST(caches, are_read_in_place_though_the_model_scales_them) {
    static const char scaled[] =
        "{'graphcc': 1, 'inputs': [" TENSOR("q", "float32", "[1, 2, 1, 16]") "," CACHE(
            "past.k") "],"
                      " 'nodes': [{'op': 'concatenate', 'inputs': ['past.k', 'q'], 'outputs': "
                      "['present.k'], 'attrs': {'axis': 2}},"
                      " {'op': 'multiply', 'inputs': ['present.k', 0.3], 'outputs': ['k']},"
                      " {'op': 'matmul', 'inputs': ['q', 'k'], 'outputs': ['y'], 'attrs': "
                      "{'transpose_b': true}}],"
                      " 'outputs': ['y', 'present.k']}";
    Folder folder = sample_folder(context);
    folder_write_json(folder, "scaled.json", scaled);
    const char *listing =
        shell_ok(folder, "graphcc inspect scaled.json --dim past=0..1023 " STATE "--dump caches");
    EXPECT_CONTAINS(listing, "input past.k: float32[1, 2, 64, 16, 16]");
}

CONTEXT_TEST(caches, give_just_the_last_position) {
    Folder folder = cache_folder(context);
    shell_ok(folder, "graphcc attention.json " SIZES STATE "--last n --verify-ir -o model.c");
    expect_parts_equal_whole(folder, "model_run(&c, q + first * 64, k + first * 32, y)",
                             "assert(MODEL_Y_COUNT == 64);");
    expect_refusal(shell(folder, "graphcc inspect attention.json " SIZES "--last past"), 2,
                   "may be 0");
    expect_refusal(
        shell(folder, "graphcc inspect window.json --dim past=1..4 --output y --last past"), 2,
        "no output has an axis");
}

CONTEXT_TEST(caches, run_on_each_engine) {
    Folder folder = cache_folder(context);
    const char *engines[] = {"tcc", "cc", gpu_engine()};
    for (int k = 0; k < COUNT_OF(engines) && engines[k]; k++) {
        const char *run = format_string(
            context, "graphcc run window.json a.npy --output y --dim past=0..6 --engine %s",
            engines[k]);
        cr_expect_str_eq(shell_ok(folder, "%s --state old=all --repeat 4", run),
                         "y: float32[]\n12\n");
        cr_expect_str_eq(shell_ok(folder, "%s --state old=window --repeat 9", run),
                         "y: float32[]\n8\n");
        expect_refusal(shell(folder, "%s --state old=all --repeat 5", run), 1,
                       "size \"past\" is 8");
    }
}

CONTEXT_TEST(caches, take_one_column_in_place_unless_the_old_one_is_wanted) {
    Folder folder = cache_folder(context);
    EXPECT_CONTAINS(shell_ok(folder, "graphcc inspect column.json --state old=new --output y"),
                    "cache  old");
    EXPECT_CONTAINS(shell_ok(folder, "graphcc inspect column.json --state old=new"), "state  old");
    const char *body = "const float x[] = {1, 2}; int64_t i = 1; float y, change[6] = {[4] = 2};\n"
                       "assert(RUN == 0 && y == 3 && c.state_old[1] == 1 && c.state_old[4] == 2 && "
                       "change[4] == 2);"
                       "i = 3; assert(RUN == MODEL_ERROR_INDEX && c.state_old[2] == 0);"
                       "i = 2; assert(RUN == 0 && y == 6);";
    shell_ok(folder, "graphcc column.json --state old=new --output y --verify-ir -o model.c");
    expect_program(folder, "gcc '-DRUN=model_run(&c, &i, x, &y)' " STRICT, "model.c", body);
    shell_ok(folder, "graphcc column.json --state old=new -o model.c");
    expect_program(folder, "gcc '-DRUN=model_run(&c, &i, x, &y, change)' " STRICT, "model.c", body);
}

CONTEXT_TEST(caches, mistakes_are_explained) {
    Folder folder = cache_folder(context);
    expect_refusal(shell(folder, "graphcc inspect attention.json " SIZES "--state 'past.*=next.*'"),
                   2, "no input and output match alike");
    expect_refusal(shell(folder, "graphcc inspect attention.json --dim n=1 --dim past=1..9 " STATE),
                   1, "needs a named size from 0");
    expect_refusal(
        shell(folder, "graphcc run window.json a.npy old=a.npy --dim past=0..6 --state old=all"), 2,
        "starts empty");
}
