// graphcc bench MODEL [--profile]
#include <math.h>
#include <stdlib.h>

#include "cli/job.h"
#include "cli/timing.h"

// Without --repeat, the runs take about a second. Samples of a tiny model hold several runs each,
// so that reading the clock does not count.
#define TARGET_SECONDS 1.0
#define WARM_UP_SECONDS 0.1
#define SAMPLE_SECONDS 50e-6
enum { MIN_RUNS = 5, MAX_PROFILED_RUNS = 101, MAX_SHOWN_NODES = 4 };

static int compare_times(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

// Sorts the times.
static double median(double *times, int count) {
    qsort(times, (size_t)count, sizeof *times, compare_times);
    return (times[(count - 1) / 2] + times[count / 2]) / 2;
}

// A state that grows would soon be full.
static Exit run_from_empty(Job *job) {
    for (int k = 0; k < job->summary->state_count; k++)
        if (graphcc_program_state_axis(job->program, k) >= 0)
            graphcc_context_state(job->context, k)
                ->shape[graphcc_program_state_axis(job->program, k)] = 0;
    return job_run(job);
}

// Runs `count` times, and gives the mean.
static Exit time_runs(Job *job, int count, double *seconds) {
    Exit exit = EXIT_DONE;
    double start = seconds_now();
    for (int k = 0; !exit && k < count; k++)
        exit = run_from_empty(job);
    *seconds = (seconds_now() - start) / count;
    return exit;
}

static Exit warm_up(Job *job, double *seconds) {
    Exit exit = EXIT_DONE;
    double start = seconds_now();
    do
        exit = time_runs(job, 1, seconds);
    while (!exit && seconds_now() - start < WARM_UP_SECONDS);
    *seconds = fmax(*seconds, 1e-8);
    return exit;
}

static Exit find_cost(Job *job, int step, graphcc_cost *cost) {
    return job_check(job, graphcc_context_cost(job->context, step, cost, &job->error));
}

static Exit print_latency(Job *job, int runs, double estimate) {
    int batch = (int)fmin(ceil(SAMPLE_SECONDS / estimate), runs), samples = runs / batch;
    double *times = allocate_or_exit(samples, sizeof *times);
    graphcc_cost cost;
    Exit exit = find_cost(job, -1, &cost);
    progress_begin(&job->progress, "timing", runs);
    for (int k = 0; !exit && k < samples; k++) {
        atomic_store(&job->progress.done, k * batch);
        exit = time_runs(job, k ? batch : batch + runs % batch, &times[k]);
    }
    progress_end(&job->progress);
    if (!exit) {
        double typical = median(times, samples);
        printf("median %.4g ms, fastest %.4g ms, %.1f GFLOP/s (%d runs, ", typical * 1e3,
               times[0] * 1e3, cost.flops / typical * 1e-9, runs);
        if (option_target(job->arguments))
            printf("%s)\n", option_target(job->arguments));
        else
            printf("%d thread%s)\n", job->summary->threads, job->summary->threads == 1 ? "" : "s");
    }
    free(times);
    return exit;
}

typedef struct {
    double (*times)[MAX_PROFILED_RUNS]; // by step, then run
    int run;
    double last;
} Profile;

static void record_step(void *target, int step) {
    Profile *profile = target;
    double now = seconds_now();
    profile->times[step][profile->run] += now - profile->last;
    profile->last = now;
}

static Exit print_steps(Job *job, const graphcc_step *steps, Profile *profile, int runs) {
    bool is_gpu = option_target(job->arguments); // whose peak is not known
    double total = 0, peak = is_gpu ? 0 : measure_peak_flops() * job->summary->threads;
    for (int k = 0; k < job->summary->step_count; k++)
        total += median(profile->times[k], runs);
    printf("%4s  %-14s %9s %6s %8s %7s %7s  %-26s %s\n", "#", "kernel", "ms", "share", "GFLOP/s",
           "of peak", "GB/s", "writes", "nodes");
    for (int k = 0; k < job->summary->step_count; k++) {
        const graphcc_step *step = &steps[k];
        graphcc_cost cost;
        Exit exit = find_cost(job, k, &cost);
        if (exit)
            return exit;
        double seconds = fmax(median(profile->times[k], runs), 1e-9);
        char of_peak[32] = "-";
        if (!is_gpu)
            snprintf(of_peak, sizeof of_peak, "%.0f%%", 100 * cost.flops / seconds / peak);
        printf("%4d  %-14s %9.4f %5.1f%% %8.1f %7s %7.1f  %-26s ", k, step->kind, seconds * 1e3,
               100 * seconds / fmax(total, seconds), cost.flops / seconds * 1e-9, of_peak,
               cost.bytes / seconds * 1e-9,
               step->write_count ? type_of(&step->writes[0]->largest).text : "");
        print_origins(step, MAX_SHOWN_NODES);
        putchar('\n');
    }
    if (is_gpu)
        puts("\nEach time includes a launch and a wait. The median below includes copying the "
             "arguments.");
    else
        printf("\nmeasured multiply-add peak: %.1f GFLOP/s\n", peak * 1e-9);
    return EXIT_DONE;
}

static Exit print_profile(Job *job, int runs) {
    const graphcc_step *steps = NULL;
    Exit exit = job_check(job, graphcc_program_steps(job->program, &steps, &job->error));
    Profile profile = {.times = allocate_or_exit(job->summary->step_count, sizeof *profile.times)};
    graphcc_context_observe(job->context, record_step, &profile);
    progress_begin(&job->progress, "profiling", 0);
    for (; !exit && profile.run < runs && profile.run < MAX_PROFILED_RUNS; profile.run++) {
        profile.last = seconds_now();
        exit = run_from_empty(job);
    }
    progress_end(&job->progress);
    graphcc_context_observe(job->context, NULL, NULL);
    if (!exit)
        exit = print_steps(job, steps, &profile, profile.run);
    free(profile.times);
    return exit;
}

static Exit bench(const Arguments *arguments) {
    graphcc_engine engine = GRAPHCC_ENGINE_CC;
    int runs = 0;
    if (option_engine(arguments, &engine) || option_count(arguments, "--repeat", &runs))
        return EXIT_USAGE;
    Job job = {0};
    double estimate = 1;
    Exit exit = job_load(&job, arguments, arguments->operands[0]);
    if (!exit)
        exit = job_feed_operands(&job);
    if (!exit)
        exit = job_compile(&job, false);
    if (!exit)
        exit = job_prepare(&job, engine, true);
    if (!exit)
        exit = warm_up(&job, &estimate);
    if (!runs)
        runs = (int)fmax(TARGET_SECONDS / estimate, MIN_RUNS);
    if (!exit && option_value(arguments, "--profile"))
        exit = print_profile(&job, runs);
    if (!exit)
        exit = print_latency(&job, runs, estimate);
    job_free(&job);
    return exit;
}

const Command bench_command = {
    .name = "bench",
    .bit = BENCH,
    .synopsis = "graphcc bench MODEL [[NAME=]FILE...] [--profile]",
    .summary = "measure the latency, and that of each kernel",
    .details =
        "Runs the model for about a second, or --repeat times, and prints its latency. An\n"
        "input without a file is made up at its largest size: random for float32, else zero.\n"
        "The default engine is cc.\n",
    .examples = "  graphcc bench model.onnx --profile\n"
                "  graphcc bench bert.onnx ids.npy mask.npy --threads 4 --engine tcc\n",
    .operand = "a model",
    .takes_more_operands = true,
    .run = bench,
};
