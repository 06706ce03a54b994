// graphcc convert MODEL -o model.json
#include "cli/job.h"

static Exit convert(const Arguments *arguments) {
    const char *path = NULL;
    Exit exit = option_output_path(arguments, "model.json", &path);
    Job job = {0};
    if (!exit)
        exit = job_load(&job, arguments, arguments->operands[0]);
    if (!exit) {
        job_begin_writing(&job, path);
        exit = job_check(&job, graphcc_model_save(job.model, path, &job.error));
    }
    job_free(&job);
    return exit;
}

const Command convert_command = {
    .name = "convert",
    .bit = CONVERT,
    .synopsis = "graphcc convert MODEL -o model.json",
    .summary = "write the same graph as JSON",
    .details =
        "Writes the same graph as JSON. Large constants go beside it in model.safetensors.\n",
    .examples = "  graphcc convert model.onnx -o model.json\n",
    .operand = "a model",
    .run = convert,
};
