// The graphcc command: picks a subcommand, and prints the help.
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "cli/cli.h"

static const Command *const commands[] = {&compile_command,  &run_command,     &verify_command,
                                          &bench_command,    &inspect_command, &convert_command,
                                          &quantize_command, &ops_command};

static const Command *find_command(const char *name) {
    for (int k = 0; k < LENGTH_OF(commands); k++)
        if (strcmp(commands[k]->name, name) == 0)
            return commands[k];
    return NULL;
}

static void print_synopses(FILE *stream) {
    for (int k = 0; k < LENGTH_OF(commands); k++)
        fprintf(stream, "%s %s\n           %s\n", k ? "      " : "usage:", commands[k]->synopsis,
                commands[k]->summary);
    fputs("\nMODEL is a .json, .onnx, .tflite, .keras, .h5 or .tile file.\n"
          "\"graphcc COMMAND --help\" says more.\n",
          stream);
}

// Without a command: the overview, and the options of compiling.
static void print_help(const Command *command) {
    if (command) {
        printf("usage: %s\n\n%s", command->synopsis, command->details);
    } else {
        puts("graphcc compiles a neural network into one self-contained C file.\n");
        print_synopses(stdout);
        command = &compile_command;
    }
    puts("\nOptions:");
    print_options(command);
    printf("\nExamples:\n%s", command->examples);
    puts("\nExit status: 0 done, 1 bad model or failed check, 2 wrong usage, 70 internal error.");
}

static bool has_word(int count, char **words, const char *word) {
    for (int k = 0; k < count && strcmp(words[k], "--") != 0; k += 1 + takes_next_word(words[k]))
        if (strcmp(words[k], word) == 0)
            return true;
    return false;
}

// Removes the first operand from `words` if it names a command, so that options may come before it.
static const Command *take_command(int *count, char **words) {
    int first = 0;
    while (first < *count && words[first][0] == '-' && strcmp(words[first], "--") != 0)
        first += 1 + takes_next_word(words[first]);
    const Command *command = first < *count ? find_command(words[first]) : NULL;
    if (command)
        memmove(&words[first], &words[first + 1], (size_t)(--*count - first) * sizeof *words);
    return command;
}

static Exit dispatch(int count, char **words) {
    if (count < 1) {
        print_synopses(stderr);
        return EXIT_USAGE;
    }
    bool starts_with_help = strcmp(words[0], "help") == 0;
    count -= starts_with_help;
    words += starts_with_help;
    const Command *command = take_command(&count, words);
    if (starts_with_help || has_word(count, words, "--help") || has_word(count, words, "-h")) {
        print_help(command);
        return EXIT_DONE;
    }
    if (has_word(count, words, "--version")) {
        printf("graphcc %s\n", graphcc_version());
        return EXIT_DONE;
    }
    if (!command && !strpbrk(words[0], "./-") && access(words[0], F_OK) != 0) {
        complain(EXIT_USAGE, "graphcc: \"%s\" is neither a command nor a file", words[0]);
        print_synopses(stderr);
        return EXIT_USAGE;
    }

    Arguments arguments;
    Exit exit = parse_arguments(command ? command : &compile_command, count, words, &arguments);
    if (!exit)
        exit = arguments.command->run(&arguments);
    free_arguments(&arguments);
    return exit;
}

int main(int count, char **words) {
    Exit exit = dispatch(count - 1, words + 1);
    if ((fflush(stdout) != 0 || ferror(stdout)) && !exit)
        exit = complain(EXIT_FAILED, "graphcc: cannot write the output: %s", strerror(errno));
    return (int)exit;
}
