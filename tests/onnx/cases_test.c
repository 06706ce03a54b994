// Folders in ONNX's backend-test layout, through `graphcc verify`: ours, and Debian's copy of
// ONNX's.
#include <fnmatch.h>
#include <glob.h>

#include "tests/support/shell.h"

#define DEBIAN_DATA "/usr/share/libonnx-testdata/data/"

// Runs a command for each of our cases, with its folder in $case and its flags in $options.
static void for_each_case(Context *context, const char *command) {
    shell_ok(folder_new(context),
             "for case in \"$ROOT\"/tests/cases/onnx/*/; do "
             "options=$(cat \"$case/options\" 2>/dev/null); { %s; } || failed=yes; done; "
             "[ -z \"${failed-}\" ]",
             command);
}

#define VERIFY "graphcc verify \"$case\" $options"

CONTEXT_TEST(onnx_cases, pass) { for_each_case(context, VERIFY " --verify-ir"); }

CONTEXT_TEST(onnx_cases, pass_without_optional_passes) { for_each_case(context, VERIFY " -O0"); }

CONTEXT_TEST(onnx_cases, pass_on_threads) { for_each_case(context, VERIFY " --threads 2"); }

CONTEXT_TEST(onnx_cases, pass_when_built_by_cc) { for_each_case(context, VERIFY " --engine cc"); }

CONTEXT_TEST(onnx_cases, on_a_gpu) {
    NEEDS_GPU();
    for_each_case(context, VERIFY " --engine $GPU_ENGINE");
}

CONTEXT_TEST(onnx_cases, pass_after_conversion_to_json) {
    for_each_case(context, "graphcc convert \"$case/model.onnx\" -o converted.json && " VERIFY
                           " --model converted.json");
}

static const char strings[] = "string tensors are not supported";
static const char sequences[] = "sequence and map inputs are not supported";
static const char training[] = "the training domain is not supported";
static const char not_a_tensor[] = "input_0.pb"; // `ninja conformance` unwraps such files
static const char other_draw[] = " differs in "; // from numpy's random numbers
static const char old_text[] =
    " differs in "; // from what the specification said before its correction

// The cases that do not pass, and part of what they must say.
static const struct {
    const char *pattern, *message;
} exceptions[] = {
    {"*STRING*", strings},
    {"test_strnorm*", strings},
    {"test_identity_sequence", sequences},
    {"test_identity_opt", sequences},
    {"test_sequence_insert_*", sequences},
    {"test_sequence_map_*", sequences},
    {"test_loop1[36]_seq*", sequences},
    {"test_optional_get_element_sequence", sequences},
    {"test_optional_*", not_a_tensor},
    {"test_if_opt", "output_0.pb"},
    {"test_if_seq", "output_0.pb"},
    {"test_ada[gm]*", training},
    {"test_momentum*", training},
    {"test_nesterov_momentum", training},
    {"test_gradient_*", training},
    {"test_bernoulli*", other_draw},
    {"test_training_dropout", other_draw},
    {"test_training_dropout_mask", other_draw},
    {"test_training_dropout_default*", other_draw},
    {"test_resize_downsample_scales_*_align_corners", old_text},
    {"test_maxunpool_export_with_output_shape", old_text},
    {"test_castlike_*BFLOAT16*", "input \"like\""}, // the data does not have the model's shape
};

static const char *expected_message(const char *name) {
    for (int k = 0; k < COUNT_OF(exceptions); k++)
        if (fnmatch(exceptions[k].pattern, name, 0) == 0)
            return exceptions[k].message;
    return NULL;
}

static void run_suite(Context *context, const char *pattern) {
    Folder folder = folder_new(context);
    Text others = {.context = context};
    glob_t cases;
    cr_assert_eq(glob(pattern, 0, NULL, &cases), 0, "install libonnx-testdata for %s", pattern);
    for (size_t k = 0; k < cases.gl_pathc; k++) {
        const char *path = cases.gl_pathv[k], *message = expected_message(strrchr(path, '/') + 1);
        if (message)
            expect_refusal(shell(folder, "graphcc verify %s", path), 1, message);
        else
            text_printf(&others, "%s\n", path);
    }
    globfree(&cases);
    folder_write(folder, "cases", text_string(&others));
    shell_ok(folder, "xargs graphcc verify <cases >results");
}

CONTEXT_TEST(onnx_suites, node) { run_suite(context, DEBIAN_DATA "node/test_*"); }

CONTEXT_TEST(onnx_suites, pytorch) { run_suite(context, DEBIAN_DATA "pytorch-*/test_*"); }

CONTEXT_TEST(onnx_suites, simple) { run_suite(context, DEBIAN_DATA "simple/test_*"); }
