// graphcc ops [NAME]
#include "cli/job.h"

// main reports a failed write, when it flushes.
static int print(void *stream, const void *data, size_t bytes) {
    fwrite(data, 1, bytes, stream);
    return 0;
}

static Exit print_schema(const Arguments *arguments) {
    Job job = {0};
    Exit exit = job_set_options(&job, arguments);
    if (!exit)
        exit = job_check(&job, graphcc_describe_schema(job.options, print, stdout, &job.error));
    job_free(&job);
    return exit;
}

static Exit ops(const Arguments *arguments) {
    bool is_manual = option_value(arguments, "--markdown") != NULL;
    bool is_schema = option_value(arguments, "--schema") != NULL;
    if (is_manual && is_schema)
        return complain(EXIT_USAGE, "graphcc: choose one of --markdown and --schema");
    if (is_schema && !arguments->operand_count)
        return print_schema(arguments);
    if (option_value(arguments, "--ops") || option_value(arguments, "--signature"))
        return complain(EXIT_USAGE, "graphcc: --ops and --signature go with --schema alone");
    graphcc_reference form = is_manual   ? GRAPHCC_REFERENCE_MARKDOWN
                             : is_schema ? GRAPHCC_REFERENCE_SCHEMA
                                         : GRAPHCC_REFERENCE_TEXT;
    const char *name = arguments->operand_count ? arguments->operands[0] : NULL;
    graphcc_error error;
    return checked(graphcc_describe_operators(form, name, print, stdout, &error), &error);
}

const Command ops_command = {
    .name = "ops",
    .bit = OPS,
    .synopsis = "graphcc ops [NAME]",
    .summary = "list the operators, or describe one",
    .details = "Lists the operators, or shows one's inputs, attributes and meaning.\n",
    .examples = "  graphcc ops conv\n"
                "  graphcc ops onnx.Resize\n"
                "  graphcc ops --schema --ops snake.c > graph.schema.json\n",
    .run = ops,
};
