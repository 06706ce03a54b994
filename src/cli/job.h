// One model on its way from a file to a run: the steps that the commands share.
#ifndef GRAPHCC_CLI_JOB_H
#define GRAPHCC_CLI_JOB_H

#include "cli/cli.h"
#include "cli/progress.h"

// Data for an input, from a file.
typedef struct {
    const char *path;
    const char *input; // the name of the input that it is for; NULL until that is known
    graphcc_tensor *tensor;
} Feed;

// Zero one, take the steps below in order until one fails, then call job_free. A step prints its
// own failure. Only job_load and job_compile are always needed.
typedef struct {
    const Arguments *arguments;
    const char *path;
    graphcc_error error;
    Progress progress;
    graphcc_model *model;
    graphcc_options *options;
    Feed *feeds;
    int feed_count;
    graphcc_program *program;
    const graphcc_summary *summary;
    graphcc_context *context;
    graphcc_tensor *inputs, *outputs; // in the program's order
    graphcc_tensor **owned;           // what holds their data
    int owned_count;
} Job;

// Reads the options, then the model.
Exit job_load(Job *job, const Arguments *arguments, const char *path);
// The same without a model.
Exit job_set_options(Job *job, const Arguments *arguments);
// Adds the data in a file, for the input with this name, or for the next one if that is NULL.
Exit job_feed(Job *job, const char *input, const char *path);
// Adds the data in each operand after the first: FILE or NAME=FILE.
Exit job_feed_operands(Job *job);
// Gives the data that names no input to the inputs in order. Compiling does so by itself.
Exit job_name_feeds(Job *job);
// Compiles, for that data, and prints what --dump asked for.
Exit job_compile(Job *job, bool runs_once);
// Makes machine code and the arguments of a run. An input without data is an error, unless
// `makes_up_inputs`.
Exit job_prepare(Job *job, graphcc_engine engine, bool makes_up_inputs);
Exit job_run(Job *job);
// Runs `count` times, and shows how far it has come.
Exit job_repeat(Job *job, int count);
void job_free(Job *job);

// Shows progress until the next job_check, unless the file itself goes to standard output.
void job_begin_writing(Job *job, const char *path);
// Ends any progress, then prints the job's error unless the status is GRAPHCC_OK.
Exit job_check(Job *job, graphcc_status status);

// The name as the model holds it, if it has an input whose name is these `length` characters.
const char *job_input_named(const Job *job, const char *name, size_t length);
// NULL if there is none, and for a null name.
const graphcc_tensor *job_output_named(const Job *job, const char *name);
// Whether --const has fixed this input.
bool job_is_constant(const Job *job, const char *input);

#endif
