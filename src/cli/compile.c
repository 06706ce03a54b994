// graphcc MODEL -o model.c
#include "cli/job.h"

static Exit compile(const Arguments *arguments) {
    const char *path = NULL;
    bool only_dumps = option_value(arguments, "--dump") && !option_value(arguments, "-o");
    Exit exit = only_dumps ? EXIT_DONE : option_output_path(arguments, "model.c", &path);
    Job job = {0};
    if (!exit)
        exit = job_load(&job, arguments, arguments->operands[0]);
    if (!exit)
        exit = job_compile(&job, false);
    if (!exit && path) {
        job_begin_writing(&job, path);
        exit = job_check(&job, graphcc_emit_files(job.program, path, &job.error));
    }
    job_free(&job);
    return exit;
}

const Command compile_command = {
    .name = "compile",
    .bit = COMPILE,
    .synopsis = "graphcc MODEL -o model.c",
    .summary = "write model.c and model.h",
    .details = "Writes model.c and model.h, which need only a C compiler. Large weights go beside\n"
               "them in model.c.weights.\n",
    .examples = "  graphcc model.onnx -o model.c && cc -O2 -march=native model.c main.c -lm\n"
                "  graphcc bert.onnx --dim batch=1 --dim length=1..512 -o bert.c\n"
                "  graphcc matmul.tile --input 'A=float32[3,4]' --input 'B=float32[4,5]' -o mm.c\n",
    .operand = "a model",
    .run = compile,
};
