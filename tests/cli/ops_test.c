// Operators written in C.
#include "tests/cli/fixtures.h"

#define STATED "--ops ops.c --signature 'float shift(float x, float by)' "

static const char source[] = "\xef\xbb\xbf#include <math.h>\r\n#include <stdint.h> // int64_t\r\n"
                             "#define lanes 3\n"
                             "static float twice(const float *x) { return 2 * *x; }\n"
                             "static inline float relu(float x) { return -x; }\n"
                             "float shift(float x, float by) { return twice(&x) + fabsf(by); }\n"
                             "int64_t whole_part(double x) { return isnan(x) ? 0 : (int64_t)x; }\n"
                             "float tanh_of(float x) { return relu(x) * lanes; }\n";

// dense.json, with `node` in place of its activation.
static Folder folder_with_node(Context *context, const char *node) {
    Folder folder = sample_folder(context);
    folder_write(folder, "ops.c", source);
    shell_ok(folder, "sed 's/\"op\": \"relu\", \"inputs\": ..q../%s/' dense.json >custom.json",
             double_quoted(context, node));
    return folder;
}

static void expect_values(Folder folder, const char *options, const char *values) {
    EXPECT_CONTAINS(shell_ok(folder, "graphcc run custom.json x.npy %s", options), values);
}

CONTEXT_TEST(ops, run_under_both_engines_and_fuse) {
    Folder folder =
        folder_with_node(context, "'op': 'shift', 'inputs': ['q'], 'attrs': {'by': -1}");
    expect_values(folder, STATED "--verify-ir", "[[1, 21],\n [7, 45]]");
    expect_values(folder, STATED "--engine cc", "[[1, 21],\n [7, 45]]");
    EXPECT_CONTAINS(shell_ok(folder, "graphcc inspect custom.json " STATED), "(add), act (shift)");
}

CONTEXT_TEST(ops, cannot_be_checked_node_by_node) {
    Folder folder = folder_with_node(context, "'op': 'shift', 'inputs': ['q', 'b']");
    shell_ok(folder, "mkdir test_data_set_0 && cp x.npy test_data_set_0/input_0.npy");
    expect_refusal(shell(folder, "graphcc verify . --model custom.json --per-node " STATED), 1,
                   "cannot run \"shift\", which is written in C");
}

CONTEXT_TEST(ops, inputs_broadcast) {
    expect_values(folder_with_node(context, "'op': 'shift', 'inputs': ['q', 'b']"), STATED,
                  "[[1, 21],\n [7, 45]]");
}

CONTEXT_TEST(ops, constant_arguments_are_left_to_the_run) {
    expect_values(folder_with_node(context, "'op': 'shift', 'inputs': ['b', 5]"), STATED, "[3, 7]");
}

CONTEXT_TEST(ops, serve_other_onnx_domains) {
    Folder folder =
        folder_with_node(context, "'op': 'onnx.com.example.WholePart', 'inputs': ['q']");
    expect_values(folder, "--ops ops.c --signature 'int64_t whole_part(double);'",
                  "int64[2, 2]\n[[0, 10],\n [3, 22]]");
    expect_refusal(shell(folder, "graphcc custom.json -o m.c"), 1, "unsupported operator");
}

CONTEXT_TEST(ops, serve_tile) {
    Folder folder = folder_with_node(context, "");
    folder_write(folder, "f.tile", "function (A) -> (B) { B = shift(A, 1) + shift(1, 0); }");
    EXPECT_CONTAINS(shell_ok(folder, "graphcc run f.tile a.npy " STATED), "[5, 7]");
}

CONTEXT_TEST(ops, are_copied_into_models_that_link_together) {
    Folder folder = folder_with_node(context, "'op': 'shift', 'inputs': ['q', 1]");
    folder_write(folder, "ops.c", "float shift(float x, float by) { return x + by; }");
    shell_ok(folder, "graphcc custom.json -o a.c " STATED "&& graphcc dense.json -o b.c " STATED
                     "&& rm ops.c && for cc in gcc clang; do"
                     "    $cc -std=c99 -Wall -Wextra -Werror -shared -fPIC a.c b.c || exit; done");
}

CONTEXT_TEST(ops, mistakes_are_reported) {
    Folder folder = folder_with_node(context, "'op': 'shift', 'inputs': ['q']");
    const char *compile = "graphcc custom.json -o m.c";
    expect_refusal(shell(folder, "%s " STATED, compile), 1, "2 parameter(s)");
    expect_refusal(shell(folder, "%s --ops ops.c --signature 'float absent(float)'", compile), 1,
                   "absent");
    expect_refusal(shell(folder, "%s --ops ops.c --signature 'float shift(float *x)'", compile), 2,
                   "write it like");
    expect_refusal(shell(folder, "%s --signature 'float f(float)'", compile), 2, "--ops");
    expect_refusal(shell(folder, "%s --ops absent.c", compile), 1, "absent.c");
    folder_write(folder, "ops.c", "\nfloat shift(float x, float by) { return x + bye; }");
    expect_refusal(shell(folder, "%s " STATED, compile), 1, "ops.c:2:");
    shell_ok(folder, "test ! -e m.c");
}

CONTEXT_TEST(ops, other_headers_need_the_cc_engine) {
    Folder folder = folder_with_node(context, "'op': 'shift', 'inputs': ['q', 0]");
    folder_write(folder, "ops.c",
                 "#include <errno.h>\nfloat shift(float x, float by) { return x + by + !EDOM; }");
    expect_refusal(shell(folder, "graphcc run custom.json x.npy " STATED), 1, "use the cc engine");
    expect_values(folder, STATED "--engine cc", "[3, 22]");
}

CONTEXT_TEST(ops, have_no_gradient) {
    Folder folder = folder_with_node(context, "'op': 'shift', 'inputs': ['q', 0]");
    expect_refusal(shell(folder, "graphcc custom.json -o m.c --grad x " STATED), 1, "no gradient");
}

CONTEXT_TEST(ops, the_sample_runs) {
    Folder folder = sample_folder(context);
    write_tensor(folder, "x.npy", "float32[1,2]", VALUES(1, 2));
    EXPECT_CONTAINS(shell_ok(folder, "cp \"$ROOT\"/samples/custom_operator/* . &&"
                                     "graphcc run model.json x.npy --ops snake.c"
                                     " --signature 'float snake(float x, float alpha)'"),
                    "[[1.45969");
}

#ifdef LIBCLANG_NAME

CONTEXT_TEST(ops, libclang_reads_the_signatures) {
    Folder folder = folder_with_node(context, "'op': 'shift', 'inputs': ['q'], 'attrs': {'by': 1}");
    expect_values(folder, "--ops ops.c", "[[1, 21],\n [7, 45]]");
    // The static relu() is a helper, and does not replace the operator.
    EXPECT_CONTAINS(shell_ok(folder, "graphcc run dense.json x.npy --ops ops.c"), "[3, 22]");
    folder_write(folder, "ops.c", "float relu(float x) { return -x; }");
    EXPECT_CONTAINS(shell_ok(folder, "graphcc run dense.json x.npy --ops ops.c"), "[-3, -22]");
}

CONTEXT_TEST(ops, libclang_reports_errors) {
    Folder folder = sample_folder(context);
    folder_write(folder, "ops.c", "\nfloat f(float x) { return y; }");
    expect_refusal(shell(folder, "graphcc dense.json -o m.c --ops ops.c"), 1,
                   "ops.c:2:27: error: use of undeclared identifier 'y'");
    folder_write(folder, "ops.c", "void f(float *x) { *x = 0; }");
    expect_refusal(shell(folder, "graphcc dense.json -o m.c --ops ops.c"), 1, "no function");
}

#else

CONTEXT_TEST(ops, without_libclang_signatures_are_asked_for) {
    Folder folder = folder_with_node(context, "'op': 'shift', 'inputs': ['q', 0]");
    expect_refusal(shell(folder, "graphcc custom.json -o m.c --ops ops.c"), 2, "--signature");
}

#endif

CONTEXT_TEST(ops, are_in_the_schema) {
    Folder folder = folder_with_node(context, "'op': 'shift', 'inputs': ['q', 'b']");
    const char *schema = shell_ok(folder, "graphcc ops --schema " STATED);
    EXPECT_CONTAINS(schema, "{\"const\": \"shift\", ");
    EXPECT_CONTAINS(schema, "\"by\": {\"$ref\": \"#/definitions/real\"}");
    expect_refusal(shell(folder, "graphcc ops " STATED), 2, "--schema");
}
