// What the commands share. The tool reaches the compiler through graphcc.h alone.
#ifndef GRAPHCC_CLI_CLI_H
#define GRAPHCC_CLI_CLI_H

#include <stdbool.h>
#include <stdio.h>

#include "graphcc.h"

#define LENGTH_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))

typedef enum { EXIT_DONE = 0, EXIT_FAILED = 1, EXIT_USAGE = 2, EXIT_INTERNAL = 70 } Exit;

// One bit for each command, so that an option can say which take it.
enum {
    COMPILE = 1,
    RUN = 2,
    VERIFY = 4,
    BENCH = 8,
    INSPECT = 16,
    CONVERT = 32,
    OPS = 64,
    QUANTIZE = 128
};

typedef struct {
    const char *flag;  // "--dim"
    const char *value; // what the help calls its value; NULL if it takes none
    unsigned commands;
    bool is_for_library; // it goes to graphcc_options_set
    const char *help;
} Option;

typedef struct {
    const Option *option;
    const char *value; // NULL if the option takes none
} Choice;

typedef struct Command Command;

typedef struct {
    const Command *command;
    char **operands;
    Choice *choices; // in the order given
    int operand_count, choice_count;
} Arguments;

struct Command {
    const char *name;
    unsigned bit;
    const char *synopsis, *summary, *details, *examples;
    const char *operand; // what the first operand is, as in "name a model"; NULL if optional
    bool takes_more_operands;
    Exit (*run)(const Arguments *arguments);
};

extern const Command compile_command, run_command, verify_command, bench_command, inspect_command,
    convert_command, quantize_command, ops_command;

// options.c

// The caller frees `arguments` even after a failure.
Exit parse_arguments(const Command *command, int count, char **words, Arguments *arguments);
void free_arguments(Arguments *arguments);
// Whether `word` is an option whose value is the next word.
bool takes_next_word(const char *word);
void print_options(const Command *command);

// The last value given for an option, "" if it takes none, or NULL if it is absent.
const char *option_value(const Arguments *arguments, const char *flag);
// The GPU target that --target or --engine names, or NULL. Each implies the other.
const char *option_target(const Arguments *arguments);
// These leave their result alone if the option is absent.
Exit option_number(const Arguments *arguments, const char *flag, double *number);
Exit option_count(const Arguments *arguments, const char *flag, int *count);
Exit option_engine(const Arguments *arguments, graphcc_engine *engine);
// The one -o that a command needs. "-" is standard output.
Exit option_output_path(const Arguments *arguments, const char *example, const char **path);

// report.c

// Prints a line on standard error, and returns `exit`.
Exit complain(Exit exit, const char *format, ...) __attribute__((format(printf, 2, 3)));
// Prints the error unless the status is GRAPHCC_OK.
Exit checked(graphcc_status status, const graphcc_error *error);
// Zeroed. Exits if there is no memory.
void *allocate_or_exit(int count, size_t size);
// Makes room for one more than `count` items, likewise.
void *grow_or_exit(void *items, int count, size_t size);

// Prints a model's text with control characters replaced, so that it cannot drive the terminal.
void print_name(const char *name);
typedef struct {
    char text[GRAPHCC_MAX_RANK * 24];
} TypeText;
// "float32[2, 3]"
TypeText type_of(const graphcc_tensor *tensor);
// The nodes fused in a step, as "conv1 (Conv), relu1 (Relu)": at most `limit`, and a count.
void print_origins(const graphcc_step *step, int limit);

#endif
