// graphcc quantize MODEL [NAME=]SAMPLES... -o model.json
#include <stdlib.h>
#include <string.h>

#include "cli/job.h"

static void show_progress(void *target, const char *activity, int done, int total) {
    Progress *progress = target;
    if (!done)
        progress_begin(progress, activity, total);
    atomic_store_explicit(&progress->done, done, memory_order_relaxed);
}

static void print_losses(const graphcc_model *model) {
    const graphcc_loss *loss = NULL;
    printf("%-8s%10s%10s  %s\n", "type", "own error", "in all", "layer");
    for (int k = 0; (loss = graphcc_model_loss(model, k)); k++) {
        if (loss->op)
            printf("%-8s%9.2f%%", loss->stays_float ? "float32" : "int8", 100 * loss->own_error);
        else
            printf("%-18s", "output");
        printf("%9.2f%%  ", 100 * loss->total_error);
        print_name(loss->name);
        fputs(loss->op ? " (" : "", stdout);
        print_name(loss->op);
        puts(loss->op ? ")" : "");
    }
}

static Exit quantize_and_save(Job *job, graphcc_calibration calibration, const char *path) {
    graphcc_tensor *samples = allocate_or_exit(job->feed_count, sizeof *samples);
    for (int k = 0; k < job->feed_count; k++) {
        samples[k] = *job->feeds[k].tensor;
        samples[k].name = job->feeds[k].input;
    }
    calibration.samples = samples, calibration.input_count = job->feed_count;
    calibration.progress = show_progress, calibration.target = &job->progress;
    graphcc_model *quantized = NULL;
    progress_begin(&job->progress, "finding the layers", 0);
    Exit exit = job_check(
        job, graphcc_quantize(job->model, job->options, &calibration, &quantized, &job->error));
    if (!exit) {
        job_begin_writing(job, path);
        exit = job_check(job, graphcc_model_save(quantized, path, &job->error));
    }
    if (!exit && strcmp(path, "/dev/stdout") != 0)
        print_losses(quantized);
    graphcc_model_free(quantized);
    free(samples);
    return exit;
}

static Exit quantize(const Arguments *arguments) {
    const char *path = NULL, **names = allocate_or_exit(arguments->choice_count + 1, sizeof *names);
    for (int k = 0, count = 0; k < arguments->choice_count; k++)
        if (strcmp(arguments->choices[k].option->flag, "--float-layer") == 0)
            names[count++] = arguments->choices[k].value;
    graphcc_calibration calibration = {.float_names = names,
                                       .keeps_float_outputs =
                                           option_value(arguments, "--float-outputs") != NULL};
    Job job = {0};
    Exit exit = option_output_path(arguments, "model.json", &path);
    if (!exit)
        exit = option_count(arguments, "--keep-float", &calibration.float_count);
    if (!exit)
        exit = job_load(&job, arguments, arguments->operands[0]);
    if (!exit)
        exit = job_feed_operands(&job);
    if (!exit)
        exit = job_name_feeds(&job);
    if (!exit)
        exit = quantize_and_save(&job, calibration, path);
    job_free(&job);
    free(names);
    return exit;
}

const Command quantize_command = {
    .name = "quantize",
    .bit = QUANTIZE,
    .synopsis = "graphcc quantize MODEL [NAME=]SAMPLES... -o model.json",
    .summary = "make an int8 model from a float one and samples",
    .details =
        "Runs the model on .npy files whose first axis counts samples, and writes it with int8\n"
        "weights and activations. Large constants go beside it in model.safetensors.\n"
        "\n"
        "Prints each layer's error, as a share of its result: that of its own rounding, and that\n"
        "of all the rounding up to it.\n",
    .examples =
        "  graphcc quantize model.onnx images.npy -o int8.json\n"
        "  graphcc quantize bert.onnx ids=ids.npy mask=mask.npy --keep-float 2 -o int8.json\n",
    .operand = "a model",
    .takes_more_operands = true,
    .run = quantize,
};
