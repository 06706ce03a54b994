// graphcc verify DIR...
#include <dirent.h>
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/compare.h"
#include "cli/job.h"
#include "cli/per_node.h"

#define DATA_SET_PREFIX "test_data_set_"

typedef struct {
    const Arguments *arguments;
    graphcc_engine engine;
    const char *model_name;
    Tolerance tolerance; // if the user gave one
    bool has_tolerance, is_per_node;
    double error; // the largest in the current folder
} Verifier;

typedef struct {
    char text[PATH_MAX];
} Path;

// A path that is too long becomes "", which names no file.
static Path join(const char *folder, const char *name) {
    Path path;
    const char *slash = *folder && folder[strlen(folder) - 1] == '/' ? "" : "/";
    if (snprintf(path.text, PATH_MAX, "%s%s%s", folder, slash, name) >= PATH_MAX)
        path.text[0] = '\0';
    return path;
}

// The files ROLE_0, ROLE_1... of a data set, each .pb or .npy. The caller frees the list.
static Path *list_tensors(const char *data_set, const char *role, int *count) {
    Path *paths = NULL;
    for (*count = 0;; ++*count) {
        char name[32];
        snprintf(name, sizeof name, "%s_%d.pb", role, *count);
        if (access(join(data_set, name).text, F_OK) != 0)
            snprintf(name, sizeof name, "%s_%d.npy", role, *count);
        if (access(join(data_set, name).text, F_OK) != 0)
            return paths;
        paths = grow_or_exit(paths, *count, sizeof *paths);
        paths[*count] = join(data_set, name);
    }
}

static const char *model_input_for(const Job *job, const graphcc_tensor *tensor) {
    return tensor->name ? job_input_named(job, tensor->name, strlen(tensor->name)) : NULL;
}

// The files follow the order of the model's inputs, unless each has the name of a different one.
// Those for inputs that --const has fixed are dropped.
static Exit feed_inputs(Job *job, const Path *paths, int count) {
    bool uses_names = true;
    for (int k = 0; k < count; k++) {
        Exit exit = job_feed(job, NULL, paths[k].text);
        if (exit)
            return exit;
        const char *input = model_input_for(job, job->feeds[k].tensor);
        uses_names &= input != NULL;
        for (int other = 0; other < k; other++)
            uses_names &= model_input_for(job, job->feeds[other].tensor) != input;
    }
    job->feed_count = 0;
    for (int k = 0; k < count; k++) {
        Feed feed = job->feeds[k];
        feed.input = uses_names ? model_input_for(job, feed.tensor)
                                : graphcc_model_input_name(job->model, k);
        if (feed.input && job_is_constant(job, feed.input))
            graphcc_tensor_free(feed.tensor);
        else
            job->feeds[job->feed_count++] = feed;
    }
    return EXIT_DONE;
}

static Exit judge(Verifier *verifier, const char *path, const graphcc_tensor *actual,
                  graphcc_tensor expected) {
    if (strcmp(expected.dtype, "uint16") == 0 && strcmp(actual->dtype, "bfloat16") == 0)
        expected.dtype = actual->dtype; // as older ONNX files hold it
    Tolerance tolerance =
        verifier->has_tolerance ? verifier->tolerance : default_tolerance(&expected);
    Verdict verdict = compare_tensors(actual, &expected, tolerance);
    if (!verdict.has_same_type)
        return complain(EXIT_FAILED, "%s: output \"%s\" is %s, but should be %s", path,
                        actual->name, type_of(actual).text, type_of(&expected).text);
    if (verdict.wrong_count)
        return complain(EXIT_FAILED,
                        "%s: output \"%s\" differs in %" PRId64 " of %" PRId64
                        " elements: element %" PRId64 " is %s, but should be %s",
                        path, actual->name, verdict.wrong_count, graphcc_tensor_count(actual),
                        verdict.worst, graphcc_tensor_numeral(actual, verdict.worst).text,
                        graphcc_tensor_numeral(&expected, verdict.worst).text);
    verifier->error = fmax(verifier->error, verdict.error);
    return EXIT_DONE;
}

// The files follow the order of the outputs. With --output, their names say which they are.
static Exit check_outputs(Verifier *verifier, Job *job, const char *data_set) {
    bool uses_names = option_value(verifier->arguments, "--output");
    int count = 0, matched = 0;
    Path *paths = list_tensors(data_set, "output", &count);
    Exit exit = EXIT_DONE;
    for (int k = 0; !exit && k < count && (uses_names || count == job->summary->output_count);
         k++) {
        graphcc_tensor *expected = NULL;
        const char *raw_dtype = uses_names ? NULL : job->outputs[k].dtype;
        exit =
            job_check(job, graphcc_tensor_load(paths[k].text, raw_dtype, &expected, &job->error));
        if (exit)
            break;
        const graphcc_tensor *actual =
            uses_names ? job_output_named(job, expected->name) : &job->outputs[k];
        if (actual)
            exit = judge(verifier, paths[k].text, actual, *expected);
        matched += actual != NULL;
        graphcc_tensor_free(expected);
    }
    free(paths);
    if (!exit && (count || !verifier->is_per_node) && matched < job->summary->output_count)
        return complain(EXIT_FAILED,
                        "%s: its %d output file(s) do not match the %d output(s) of %s", data_set,
                        count, job->summary->output_count, job->path);
    return exit;
}

// Each data set gets a compilation of its own, because it may decide other sizes.
static Exit verify_data_set(Verifier *verifier, const char *model, const char *data_set) {
    int count = 0;
    Path *inputs = list_tensors(data_set, "input", &count);
    Job job = {0};
    Exit exit = job_load(&job, verifier->arguments, model);
    if (!exit)
        exit = feed_inputs(&job, inputs, count);
    if (!exit)
        exit = job_compile(&job, false);
    if (!exit)
        exit = job_prepare(&job, verifier->engine, false);
    if (!exit)
        exit = job_repeat(&job, 1);
    if (!exit && verifier->is_per_node)
        exit = verify_nodes(&job, verifier->engine,
                            verifier->has_tolerance ? &verifier->tolerance : NULL, data_set,
                            &verifier->error);
    if (!exit)
        exit = check_outputs(verifier, &job, data_set);
    job_free(&job);
    free(inputs);
    return exit;
}

static int is_data_set(const struct dirent *entry) {
    return strncmp(entry->d_name, DATA_SET_PREFIX, strlen(DATA_SET_PREFIX)) == 0;
}

static Exit verify_folder(Verifier *verifier, const char *folder) {
    // A model that is not in the folder is looked for as an ordinary path.
    Path inside = join(folder, verifier->model_name);
    bool is_outside =
        option_value(verifier->arguments, "--model") && access(inside.text, F_OK) != 0;
    const char *model = is_outside ? verifier->model_name : inside.text;

    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, is_data_set, alphasort);
    Exit exit = EXIT_DONE;
    if (count < 1)
        exit = complain(EXIT_FAILED,
                        "%s: not a test folder: it needs %s, and " DATA_SET_PREFIX
                        "0/ with input_0.pb and output_0.pb",
                        folder, verifier->model_name);
    for (int k = 0; k < count; k++) {
        if (!exit)
            exit = verify_data_set(verifier, model, join(folder, entries[k]->d_name).text);
        free(entries[k]);
    }
    free(entries);
    return exit;
}

static Exit verify(const Arguments *arguments) {
    const char *model_name = option_value(arguments, "--model");
    Verifier verifier = {
        .arguments = arguments,
        .engine = GRAPHCC_ENGINE_TCC,
        .model_name = model_name ? model_name : "model.onnx",
        .has_tolerance = option_value(arguments, "--rtol") || option_value(arguments, "--atol"),
        .is_per_node = option_value(arguments, "--per-node"),
    };
    if (option_engine(arguments, &verifier.engine) ||
        option_number(arguments, "--rtol", &verifier.tolerance.relative) ||
        option_number(arguments, "--atol", &verifier.tolerance.absolute))
        return EXIT_USAGE;
    if (verifier.is_per_node &&
        (option_value(arguments, "--grad") || option_value(arguments, "--vjp") ||
         option_value(arguments, "--jacobian")))
        return complain(EXIT_USAGE, "--per-node: derivatives belong to no node of the model; leave "
                                    "out --grad, --vjp and --jacobian");

    Exit worst = EXIT_DONE;
    int passed = 0;
    for (int k = 0; k < arguments->operand_count; k++) {
        verifier.error = 0;
        Exit exit = verify_folder(&verifier, arguments->operands[k]);
        if (exit)
            printf("FAIL %s\n", arguments->operands[k]);
        else
            printf("PASS %s (error %.1e)\n", arguments->operands[k], verifier.error);
        fflush(stdout);
        passed += !exit;
        worst = exit > worst ? exit : worst;
    }
    if (arguments->operand_count > 1)
        printf("%d of %d passed\n", passed, arguments->operand_count);
    return worst;
}

const Command verify_command = {
    .name = "verify",
    .bit = VERIFY,
    .synopsis = "graphcc verify DIR...",
    .summary = "check against ONNX backend-test folders",
    .details =
        "Runs DIR/model.onnx on each DIR/test_data_set_N/input_K.pb, and compares the results "
        "with\n"
        "output_K.pb. Integers must be equal. A float output passes if every element is within\n"
        "1e-7 + 1e-3 * |expected|, or if all are within 1e-4 of its largest magnitude. The error\n"
        "shown is the largest difference as a share of that. The default engine is tcc.\n"
        "\n"
        "--per-node first compares each node's result with the unoptimized evaluator's, by the\n"
        "same rule, and names the first that differs. It needs no output files.\n",
    .examples = "  graphcc verify /usr/share/libonnx-testdata/data/node/test_conv_with_*\n"
                "  graphcc verify my_test --model other.onnx --engine cc --rtol 1e-5\n",
    .operand = "a test folder",
    .takes_more_operands = true,
    .run = verify,
};
