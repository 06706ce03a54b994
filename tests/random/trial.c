// Builds, evaluates, compiles, runs and compares.
#include "tests/random/trial.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "parse/read.h"
#include "tests/random/generator.h"
#include "tests/random/noise.h"
#include "tests/support/graphs.h"
#include "tests/support/ir.h"
#include "tests/support/limit.h"

enum {
    NOISY_RUNS = 48,
    QUICK_RUNS = 42,
    MOST_SECONDS = 600,
    FIRST_STATUS = 100, // of a child that reached a verdict; sanitizers exit with others
};
// The largest noise is about the error of a Winograd convolution.
#define LEAST_NOISE 0x1p-22
#define MOST_NOISE 0x1p-17

typedef struct {
    Context context;
    Trial trial;
    const Model *model;
    BuildOptions options;
    Random random;
    int64_t *sizes;
    void **inputs, **expected;
    void **noisy[NOISY_RUNS]; // made when they are needed
    Verdict verdict;
} Run;

static Graph *build(Run *run) { return build_graph(&run->context, run->model, &run->options); }

static void *const *noisy_outputs(Run *run, int number) {
    if (!run->noisy[number]) {
        Graph *graph = build(run);
        add_rounding_noise(graph, LEAST_NOISE * pow(MOST_NOISE / LEAST_NOISE, number % 3 / 2.0),
                           number, number < QUICK_RUNS ? 100L * 1000 : 10L * 1000 * 1000);
        run->noisy[number] = evaluated(graph, run->sizes, run->inputs);
    }
    return run->noisy[number];
}

// Infinite if just one is NaN, or for integers that differ.
static double distance(const void *a, const void *b, DType dtype, int64_t at) {
    Scalar x = scalar_read(a, dtype, at), y = scalar_read(b, dtype, at);
    if (x.integer == y.integer || (dtype_is_float(dtype) && isnan(x.real) && isnan(y.real)))
        return 0;
    return dtype_is_float(dtype) && !isnan(x.real - y.real) ? fabs(x.real - y.real) : INFINITY;
}

static bool rounding_explains(Run *run, int output, DType dtype, int64_t at, double off) {
    for (int k = 0; k < NOISY_RUNS; k++)
        if (2 * distance(noisy_outputs(run, k)[output], run->expected[output], dtype, at) >= off)
            return true;
    return false;
}

static double allowed_error(const void *expected, DType dtype, int64_t count) {
    double scale = 0;
    for (int64_t at = 0; at < count; at++)
        if (isfinite(element_value(expected, dtype, at)))
            scale = fmax(scale, fabs(element_value(expected, dtype, at)));
    return scale * 2e-4;
}

// A last-bit difference can move a 16-bit float to its neighbour.
static bool are_neighbours(const void *a, const void *b, DType dtype, int64_t at) {
    return (dtype == DTYPE_FLOAT16 || dtype == DTYPE_BFLOAT16) &&
           isfinite(distance(a, b, dtype, at)) &&
           abs(((const uint16_t *)a)[at] - ((const uint16_t *)b)[at]) == 1;
}

static void compare(Run *run, const Graph *graph, void *const *actual) {
    FOR_EACH (output, graph->outputs) {
        const void *expected = run->expected[output_at], *got = actual[output_at];
        int64_t count = element_count(graph, output, run->sizes);
        double allowed = allowed_error(expected, output->dtype, count);
        for (int64_t at = 0; at < count; at++) {
            double off = distance(got, expected, output->dtype, at);
            if (off <= allowed || are_neighbours(got, expected, output->dtype, at))
                continue;
            if (!rounding_explains(run, output_at, output->dtype, at, off))
                fail_as(&run->context, FAILURE_INTERNAL,
                        "element %" PRId64 " of %s is %.9g, not %.9g", at, output->name,
                        element_value(got, output->dtype, at),
                        element_value(expected, output->dtype, at));
            run->verdict = VERDICT_ROUNDS;
        }
    }
}

static void check_passes(Run *run) {
    bool is_for_gpu = run->trial.seed % 3 == 0;
    for (int k = 1; pass_name(is_for_gpu, k); k++) {
        Graph *graph = build(run);
        run->context.place = pass_name(is_for_gpu, k);
        run_passes(graph, &(PassOptions){.is_for_gpu = is_for_gpu, .verify = true},
                   run->context.place);
        compare(run, graph, evaluated(graph, run->sizes, run->inputs));
    }
}

// The least workspace that a refusal names must work, and so must any limit above it.
static void choose_limit(Run *run, PassOptions *options) {
    int64_t usual = compile_graph(build(run), options)->workspace_bytes;
    int64_t least = least_workspace(build(run), *options, 0);
    ENSURE(&run->context, least <= usual);
    options->has_workspace_limit = true;
    options->max_workspace = least;
    if (random_one_in(&run->random, 2))
        options->max_workspace += (usual - least) * random_between(&run->random, 0, 99) / 100;
}

static PassOptions choose_options(Run *run) {
    Random *random = &run->random;
    PassOptions options = {.verify = true};
    options.unoptimized = random_one_in(random, 8);
    options.is_for_gpu = run->trial.method == METHOD_GPU;
    if (options.is_for_gpu) {
        run->context.place = options.unoptimized ? "with a GPU -O0" : "with a GPU";
        return options;
    }
    options.threads = random_one_in(random, 4) ? random_between(random, 2, 3) : 1;
    options.no_winograd = random_one_in(random, 8);
    options.is_for_size = random_one_in(random, 8);
    options.runs_once = random_one_in(random, 8);
    if (run->trial.method == METHOD_LIMITED || (random_one_in(random, 5) && !options.unoptimized))
        choose_limit(run, &options);
    Text text = {.context = &run->context};
    text_printf(&text, "with --threads %d%s%s%s%s", options.threads,
                options.unoptimized ? " -O0" : "", options.is_for_size ? " -Os" : "",
                options.no_winograd ? " --no-winograd" : "", options.runs_once ? " runs-once" : "");
    if (options.has_workspace_limit)
        text_printf(&text, " --max-workspace %" PRId64, options.max_workspace);
    run->context.place = text_string(&text);
    return options;
}

// Exactly that much room, so that AddressSanitizer sees a step outside. Without `data` it holds
// NaN or -1, so that a cell that is never written shows.
static void *exact_copy(Context *context, const void *data, int64_t bytes) {
    void *copy = NULL;
    ENSURE(context, posix_memalign(&copy, BUFFER_ALIGNMENT, (size_t)bytes) == 0);
    context_defer(context, free, copy);
    return data ? memcpy(copy, data, (size_t)bytes) : memset(copy, 0xff, (size_t)bytes);
}

static void *exact_tensor(Run *run, const Graph *graph, const Tensor *tensor, const void *data) {
    int64_t count = element_count(graph, tensor, run->sizes);
    return exact_copy(&run->context, data, count * dtype_bytes(tensor->dtype));
}

static void check_engine(Run *run) {
    Context *context = &run->context;
    Graph *graph = build(run);
    PassOptions options = choose_options(run);
    const Schedule *schedule = compile_graph(graph, &options);
    ENSURE(context,
           !options.has_workspace_limit || schedule->workspace_bytes <= options.max_workspace);
    LIST(void *) buffers = {0};
    FOR_EACH (input, graph->inputs)
        PUSH(context, buffers, exact_tensor(run, graph, input, run->inputs[input_at]));
    FOR_EACH (output, graph->outputs)
        PUSH(context, buffers, exact_tensor(run, graph, output, NULL));
    FOR_EACH (weight, schedule->weights)
        PUSH(context, buffers, exact_tensor(run, graph, weight, weight->data));
    size_t *sizes = NEW(context, size_t, graph->symbols.count);
    for (int k = 0; k < graph->symbols.count; k++)
        sizes[k] = (size_t)run->sizes[k];

    HostedEntry *entry = NULL;
    void *workspace = NULL;
    if (options.is_for_gpu) {
        const gk_hosted_device *code = load_for_gpu(schedule, gpu_platform(), 0);
        entry = code->run;
        workspace =
            open_gpu(context, code, 0, buffers.items + graph->inputs.count + graph->outputs.count);
    } else {
        InstructionSet set = random_one_in(&run->random, 6) ? SET_BASELINE : best_instruction_set();
        entry =
            run->trial.method == METHOD_CC ? load_with_cc(schedule) : load_with_tcc(schedule, set);
        workspace = exact_copy(context, NULL, schedule->workspace_bytes);
    }
    ENSURE(context, entry(buffers.items, workspace, sizes, NULL, NULL) == STATUS_OK);
    compare(run, graph, buffers.items + graph->inputs.count);
}

static void prepare_and_check(void *argument) {
    Run *run = argument;
    const char *json = run->trial.json;
    run->model = read_model_bytes(&run->context, "random.json", json, strlen(json));
    run->options = random_graph_options(&run->context, json);
    Graph *graph = build(run);
    run->sizes = NEW(&run->context, int64_t, graph->symbols.count);
    FOR_EACH (symbol, graph->symbols)
        run->sizes[symbol_at] = random_between(&run->random, symbol->low, symbol->high);
    run->inputs = random_buffers(graph, &run->random, run->sizes);
    run->expected = evaluated(graph, run->sizes, run->inputs);
    run->verdict = VERDICT_AGREES;
    (run->trial.method == METHOD_PASSES ? check_passes : check_engine)(run);
}

static Verdict judge(Trial trial) {
    Run run = {.trial = trial, .random = {~trial.seed}, .verdict = VERDICT_REFUSED};
    if (!context_try(&run.context, prepare_and_check, &run) &&
        (run.verdict != VERDICT_REFUSED || run.context.failure != FAILURE_INPUT)) {
        fprintf(stderr, "%s\n", run.context.message);
        run.verdict = VERDICT_FAULT;
    }
    context_free(&run.context);
    return run.verdict;
}

Verdict run_trial(Trial trial, bool is_quiet) {
    pid_t child = fork();
    if (child == 0) {
        if (is_quiet)
            close(STDERR_FILENO);
        alarm(MOST_SECONDS);
        _exit(FIRST_STATUS + (int)judge(trial));
    }
    int status = 0;
    cr_assert(child > 0 && waitpid(child, &status, 0) == child);
    if (WIFSIGNALED(status) && !is_quiet)
        fprintf(stderr, "signal %d\n", WTERMSIG(status));
    int verdict = WIFEXITED(status) ? WEXITSTATUS(status) - FIRST_STATUS : -1;
    return verdict >= 0 && verdict < VERDICT_COUNT ? (Verdict)verdict : VERDICT_FAULT;
}
