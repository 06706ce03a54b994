// The table of options, and reading a command line against it.
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"

enum {
    RUNNING = RUN | VERIFY | BENCH,
    COMPILING = COMPILE | INSPECT | RUNNING,
    HELP_COLUMN = 26,
};

// clang-format off
static const Option options[] = {
    {"-o", "FILE", COMPILE | RUN | CONVERT | QUANTIZE, false, "where to write"},
    {"--name", "PREFIX", COMPILING, true, "prefix of public symbols (default: the file's stem)"},
    {"--dim", "NAME=SIZE", COMPILING | QUANTIZE, true, "fix a named size; NAME=LOW..HIGH leaves it to run time"},
    {"--max-size", "N", COMPILING | QUANTIZE, true, "bound each size that comes from data"},
    {"--input", "NAME=TYPE", COMPILING | QUANTIZE, true, "give an input's type, like 'A=float32[3,4]'"},
    {"--const", "NAME=FILE", COMPILING, true, "fix an input's value"},
    {"--output", "A,B", COMPILING, true, "keep just these tensors as the outputs"},
    {"--state", "IN=OUT", COMPILING & ~VERIFY, true, "keep output OUT and feed it to input IN on the next call"},
    {"--stream", "SIZE", COMPILING & ~VERIFY, true, "take a signal block by block, with time along this size"},
    {"--last", "SIZE", COMPILING & ~VERIFY, true, "keep just the outputs' last position along it"},
    {"--grad", "A,B", COMPILING, true, "append the gradients of the first output's sum"},
    {"--vjp", "A,B", COMPILING, true, "append gradients, given those of the outputs as inputs"},
    {"--jacobian", "Y:A,B", COMPILING, true, "append the derivatives of each element of Y"},
    {"--quantized-io", NULL, COMPILING, true, "pass integer levels in and out of a quantized model"},
    {"--target", "cpu|cuda|opencl", COMPILING, true, "what the code runs on (default: cpu)"},
    {"--threads", "N", COMPILING, true, "split the work N ways (default: 1)"},
    {"--weights", "source|include|extern", COMPILING, true, "where they go (default: by their size)"},
    {"--depfile", "FILE", COMPILE, true, "list the files that were read, for Make or Ninja"},
    {"--weight-type", "TYPE", COMPILING, true, "store float32 weights in a narrower type"},
    {"--cpu", "NAME", COMPILING, true, "tune for one kind of CPU (default: any)"},
    {"--ops", "FILE.c", COMPILING | OPS | QUANTIZE, true, "use its scalar C functions as elementwise operators"},
    {"--signature", "PROTOTYPE", COMPILING | OPS | QUANTIZE, true, "state one of them, when there is no libclang"},
    {"--max-workspace", "BYTES", COMPILING, true, "give up speed until the workspace fits"},
    {"-Os", NULL, COMPILING, true, "small code and weights, for microcontrollers"},
    {"-O0", NULL, COMPILING, true, "run no optional passes"},
    {"--no-winograd", NULL, COMPILING, true, "compute every convolution and product directly"},
    {"--dump", "PASS", COMPILING, true, "print the IR after a pass, or after \"all\""},
    {"--verify-ir", NULL, COMPILING, true, "check the IR after every pass"},
    {"--engine", "tcc|cc|opencl|cuda", RUNNING, false, "libtcc in process, $CC and dlopen, or a GPU"},
    {"--device", "N", RUNNING, true, "which GPU, from 0"},
    {"--repeat", "N", RUN | BENCH, false, "compile once and run N times"},
    {"--model", "FILE", VERIFY, false, "the model in each folder (default: model.onnx)"},
    {"--rtol", "X", VERIFY, false, "allow each element X times its expected magnitude"},
    {"--atol", "X", VERIFY, false, "and X besides"},
    {"--per-node", NULL, VERIFY, false, "find the first node that leaves the evaluator"},
    {"--profile", NULL, BENCH, false, "time each kernel"},
    {"--dot", NULL, INSPECT, false, "print the kernels as a Graphviz graph"},
    {"--keep-float", "N", QUANTIZE, false, "leave in float the N layers with the largest own error"},
    {"--float-layer", "NAME", QUANTIZE, false, "leave this one in float; may be repeated"},
    {"--float-outputs", NULL, QUANTIZE, false, "do not round the outputs"},
    {"--markdown", NULL, OPS, false, "print the operator manual"},
    {"--schema", NULL, OPS, false, "print a JSON Schema of graph files, for editors"},
};
// clang-format on

// Matches "--flag", "--flag=value" and "-oFILE". `attached` is the value, if the word holds it.
static const Option *find_option(const char *word, const char **attached) {
    for (int k = 0; k < LENGTH_OF(options); k++) {
        size_t length = strlen(options[k].flag);
        if (strncmp(word, options[k].flag, length) != 0)
            continue;
        const char *rest = word + length;
        bool is_short = length == 2;
        if (!*rest || *rest == '=' || is_short) {
            *attached = !*rest ? NULL : rest + (*rest == '=');
            return &options[k];
        }
    }
    return NULL;
}

bool takes_next_word(const char *word) {
    const char *attached = NULL;
    const Option *option = find_option(word, &attached);
    return option && option->value && !attached;
}

static Exit complain_of_usage(const Command *command, const char *problem, const char *subject) {
    return complain(EXIT_USAGE, "graphcc: %s %s\nusage: %s\nSee \"graphcc %s --help\".", problem,
                    subject, command->synopsis, command->name);
}

Exit parse_arguments(const Command *command, int count, char **words, Arguments *arguments) {
    *arguments = (Arguments){.command = command,
                             .operands = allocate_or_exit(count, sizeof(char *)),
                             .choices = allocate_or_exit(count, sizeof(Choice))};
    bool reads_options = true;
    for (int k = 0; k < count; k++) {
        const char *word = words[k], *value = NULL;
        if (reads_options && strcmp(word, "--") == 0) {
            reads_options = false;
            continue;
        }
        if (!reads_options || word[0] != '-' || !word[1]) {
            arguments->operands[arguments->operand_count++] = words[k];
            continue;
        }
        const Option *option = find_option(word, &value);
        if (!option)
            return complain_of_usage(command, "unknown option", word);
        if (!(option->commands & command->bit))
            return complain_of_usage(command, "this command does not take", option->flag);
        if (option->value && !value && k + 1 < count)
            value = words[++k];
        if (option->value && (!value || !*value))
            return complain_of_usage(command, "a value must follow", option->flag);
        if (!option->value && value)
            return complain_of_usage(command, "no value may follow", option->flag);
        arguments->choices[arguments->choice_count++] = (Choice){option, value};
    }
    if (!arguments->operand_count && command->operand)
        return complain_of_usage(command, "name", command->operand);
    if (arguments->operand_count > 1 && !command->takes_more_operands)
        return complain_of_usage(command, "unexpected argument", arguments->operands[1]);
    return EXIT_DONE;
}

void free_arguments(Arguments *arguments) {
    free(arguments->operands);
    free(arguments->choices);
}

void print_options(const Command *command) {
    for (int k = 0; k < LENGTH_OF(options); k++) {
        if (!(options[k].commands & command->bit))
            continue;
        int used = printf("  %s %s", options[k].flag, options[k].value ? options[k].value : "");
        if (used > HELP_COLUMN) {
            putchar('\n');
            used = 0;
        }
        printf("%*s %s\n", HELP_COLUMN - used, "", options[k].help);
    }
}

const char *option_value(const Arguments *arguments, const char *flag) {
    for (int k = arguments->choice_count - 1; k >= 0; k--)
        if (strcmp(arguments->choices[k].option->flag, flag) == 0)
            return arguments->choices[k].value ? arguments->choices[k].value : "";
    return NULL;
}

Exit option_number(const Arguments *arguments, const char *flag, double *number) {
    const char *value = option_value(arguments, flag);
    if (!value)
        return EXIT_DONE;
    char *end = NULL;
    *number = strtod(value, &end);
    if (*end || !isfinite(*number) || *number < 0)
        return complain(EXIT_USAGE, "%s: \"%s\" is not a number from 0 up", flag, value);
    return EXIT_DONE;
}

Exit option_count(const Arguments *arguments, const char *flag, int *count) {
    const char *value = option_value(arguments, flag);
    if (!value)
        return EXIT_DONE;
    char *end = NULL;
    long number = strtol(value, &end, 10);
    if (*end || number < 1 || number > INT_MAX)
        return complain(EXIT_USAGE, "%s: \"%s\" is not a whole number from 1 up", flag, value);
    *count = (int)number;
    return EXIT_DONE;
}

const char *option_target(const Arguments *arguments) {
    const char *target = option_value(arguments, "--target"),
               *engine = option_value(arguments, "--engine");
    if (!target && engine && (strcmp(engine, "opencl") == 0 || strcmp(engine, "cuda") == 0))
        return engine;
    return target && strcmp(target, "cpu") != 0 ? target : NULL;
}

Exit option_engine(const Arguments *arguments, graphcc_engine *engine) {
    static const char *const names[] = {[GRAPHCC_ENGINE_TCC] = "tcc",
                                        [GRAPHCC_ENGINE_CC] = "cc",
                                        [GRAPHCC_ENGINE_OPENCL] = "opencl",
                                        [GRAPHCC_ENGINE_CUDA] = "cuda"};
    const char *given = option_value(arguments, "--engine"),
               *value = given ? given : option_target(arguments);
    for (int k = 0; value && k < LENGTH_OF(names); k++) {
        if (strcmp(value, names[k]) == 0) {
            *engine = (graphcc_engine)k;
            return EXIT_DONE;
        }
    }
    return given
               ? complain(EXIT_USAGE, "--engine: \"%s\" is not one of tcc, cc, opencl, cuda", given)
               : EXIT_DONE;
}

Exit option_output_path(const Arguments *arguments, const char *example, const char **path) {
    int count = 0;
    for (int k = 0; k < arguments->choice_count; k++)
        count += strcmp(arguments->choices[k].option->flag, "-o") == 0;
    if (count != 1)
        return complain_of_usage(arguments->command, "name one output file, like -o", example);
    *path = option_value(arguments, "-o");
    if (strcmp(*path, "-") == 0)
        *path = "/dev/stdout";
    return EXIT_DONE;
}
