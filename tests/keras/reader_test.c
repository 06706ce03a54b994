// Keras files against Keras's own results, and those that must be refused. `ninja keras_cases`
// makes the archive of both.
#include <stdlib.h>

#include "base/file.h"

#include "parse/read.h"
#include "tests/support/shell.h"

static Folder unpacked(Context *context, const char *members) {
    Folder folder = folder_new(context);
    shell_ok(folder, "tar xzf \"$ROOT\"/tests/cases/keras.tar.gz %s", members);
    return folder;
}

static void expect_agreement(Context *context, const char *file) {
    const char *count = shell_ok(unpacked(context, ""),
                                 "graphcc verify $(dirname */%s) --model %s --rtol 0 --atol 2e-5 "
                                 ">log; grep -v '^PASS' log >&2; "
                                 "! grep -q '^FAIL' log && grep -c '^PASS' log",
                                 file, file);
    cr_expect_geq(strtol(count, NULL, 10), 28);
}

CONTEXT_TEST(keras, archives_agree_with_keras) { expect_agreement(context, "model.keras"); }

CONTEXT_TEST(keras, h5_files_agree_with_keras) { expect_agreement(context, "model.h5"); }

CONTEXT_TEST(keras, open_sizes_have_names) {
    Folder folder = unpacked(context, "other_types");
    EXPECT_CONTAINS(shell_ok(folder, "graphcc inspect other_types/model.keras --dim batch=1..4 "
                                     "--dim input_layer_1=8 --dim input_layer_2=2..9"),
                    "uint8[batch, 8, input_layer_2, 3]");
}

CONTEXT_TEST(keras, results_have_the_names_of_their_layers) {
    const char *report = shell_ok(unpacked(context, "recurrent"),
                                  "graphcc inspect recurrent/model.keras --dim input_layer_1=7");
    EXPECT_CONTAINS(
        report,
        "output gru: float32[1, 4]\noutput gru/1: float32[1, 4]\noutput gru_1: float32[1, 7, 3]\n");
}

CONTEXT_TEST(keras, a_stateful_layer_keeps_its_state) {
    Folder folder = unpacked(context, "stateful");
    const char *run = "graphcc run stateful/model.keras stateful/test_data_set_0/input_0.npy";
    cr_expect_str_neq(shell_ok(folder, "%s", run), shell_ok(folder, "%s --repeat 2", run));
}

CONTEXT_TEST(keras, the_contents_tell_the_format) {
    Folder folder = unpacked(context, "oddities");
    const char *expected = shell_ok(
        folder, "graphcc --name net oddities/plain.h5 -o net.c && tail -n +5 net.c | cksum");
    static const char *const files[] = {"plain.keras", "plain.h5", "gzip.h5"};
    for (int k = 0; k < COUNT_OF(files); k++)
        cr_expect_str_eq(shell_ok(folder,
                                  "cp oddities/%s file && graphcc --name net file -o net.c && tail "
                                  "-n +5 net.c | cksum",
                                  files[k]),
                         expected);
}

CONTEXT_TEST(keras, refusals_say_why) {
    static const char *const cases[][2] = {
        {"lambda.keras", "layer \"code\" (Lambda): a Lambda is Python code"},
        {"custom.h5", "layer \"mine\" (Doubled): this is a custom class"},
        {"impostor.keras", "layer \"mine\" (ReLU): this is a custom class"},
        {"quantized.keras", "quantized Keras layers are not supported"},
        {"training.keras", "training=True"},
        {"only.weights.h5", "has no model in it"},
        {"missing.h5", "lacks its weight \"kernel\""},
        {"link.h5", "does not follow"},
        {"storage.h5", "does not follow"},
        {"plugin.h5", "a filter other than gzip"},
    };
    Folder folder = unpacked(context, "oddities");
    for (int k = 0; k < COUNT_OF(cases); k++)
        expect_refusal(shell(folder, "graphcc inspect oddities/%s", cases[k][0]), 1, cases[k][1]);
}

typedef struct {
    Context context;
    Bytes contents;
} Attempt;

static void read_attempt(void *argument) {
    Attempt *attempt = argument;
    read_model_bytes(&attempt->context, "model.keras", attempt->contents.data,
                     attempt->contents.size);
}

static Failure failure_of(Bytes contents) {
    Attempt attempt = {.contents = contents};
    context_try(&attempt.context, read_attempt, &attempt);
    context_free(&attempt.context);
    return attempt.context.failure;
}

CONTEXT_TEST(keras, damage_is_refused_or_harmless) {
    enum { PLACES = 40 };
    Folder folder = unpacked(context, "oddities");
    static const char *const files[] = {"oddities/plain.keras", "oddities/plain.h5"};
    for (int k = 0; k < COUNT_OF(files); k++) {
        Bytes whole = file_map(context, folder_path(folder, files[k]));
        cr_assert_eq(failure_of(whole), FAILURE_NONE);
        int refused = 0;
        for (size_t at = 1; at < whole.size; at += whole.size / PLACES) {
            cr_expect_eq(failure_of((Bytes){whole.data, at}), FAILURE_INPUT, "cut at %zu", at);
            char *copy = duplicate(context, whole.data, whole.size, 1);
            copy[at] = (char)~copy[at];
            Failure failure = failure_of((Bytes){copy, whole.size});
            cr_expect(failure == FAILURE_NONE || failure == FAILURE_INPUT, "flipped at %zu", at);
            refused += failure == FAILURE_INPUT;
        }
        cr_expect_gt(refused, 0);
    }
}
