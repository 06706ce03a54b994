// graphcc run MODEL [NAME=]FILE...
#include <stdlib.h>
#include <string.h>

#include "cli/blocks.h"

// A tensor with more elements than this prints only the ends of each axis.
enum { MAX_PRINTED_ELEMENTS = 1000, EDGE_ITEMS = 3 };

// Prints the part of a tensor that spans `axis` and the axes after it.
static void print_elements(const graphcc_tensor *tensor, int axis, int64_t offset, bool is_cut) {
    if (axis == tensor->rank) {
        fputs(graphcc_tensor_numeral(tensor, offset).text, stdout);
        return;
    }
    int64_t size = tensor->shape[axis];
    putchar('[');
    for (int64_t k = 0; k < size; k++) {
        if (k && axis + 1 < tensor->rank)
            printf(",\n%*s", axis + 1, "");
        else if (k)
            fputs(", ", stdout);
        if (is_cut && k == EDGE_ITEMS && size - k > EDGE_ITEMS) {
            fputs("...", stdout);
            k = size - EDGE_ITEMS - 1;
        } else {
            print_elements(tensor, axis + 1, offset * size + k, is_cut);
        }
    }
    putchar(']');
}

static void print_output(const graphcc_tensor *output) {
    int64_t count = graphcc_tensor_count(output);
    print_name(output->name);
    printf(": %s\n", type_of(output).text);
    if (count)
        print_elements(output, 0, 0, count > MAX_PRINTED_ELEMENTS);
    puts(count ? "" : "[]");
}

// Returns how many -o there are.
static int list_output_paths(const Arguments *arguments, const char **paths) {
    int count = 0;
    for (int k = 0; k < arguments->choice_count; k++) {
        const Choice *choice = &arguments->choices[k];
        if (strcmp(choice->option->flag, "-o") == 0)
            paths[count++] = strcmp(choice->value, "-") == 0 ? "/dev/stdout" : choice->value;
    }
    return count;
}

// The outputs, then the states that do not grow.
static int result_count(const Job *job) {
    int count = job->summary->output_count;
    for (int k = 0; k < job->summary->state_count; k++)
        count += graphcc_program_state_axis(job->program, k) < 0;
    return count;
}

static Exit report_results(Job *job, const char *const *paths, int path_count) {
    graphcc_tensor *results = allocate_or_exit(result_count(job), sizeof *results);
    int count = 0;
    for (; count < job->summary->output_count; count++)
        results[count] = job->outputs[count];
    for (int k = 0; k < job->summary->state_count; k++)
        if (graphcc_program_state_axis(job->program, k) < 0)
            results[count++] = *graphcc_context_state(job->context, k);
    Exit exit = job_check(job, graphcc_tensors_save(results, paths, path_count, &job->error));
    for (int k = 0; !exit && !path_count && k < count; k++)
        print_output(&results[k]);
    free(results);
    return exit;
}

static Exit run(const Arguments *arguments) {
    const char **paths = allocate_or_exit(arguments->choice_count, sizeof *paths);
    int path_count = list_output_paths(arguments, paths), repeats = 1;
    graphcc_engine engine = GRAPHCC_ENGINE_TCC;
    Job job = {0};
    Exit exit = option_engine(arguments, &engine);
    if (!exit)
        exit = option_count(arguments, "--repeat", &repeats);
    if (!exit)
        exit = job_load(&job, arguments, arguments->operands[0]);
    if (!exit)
        exit = job_feed_operands(&job);
    if (!exit)
        exit = job_compile(&job, repeats == 1 && !option_value(arguments, "--stream"));
    if (!exit && path_count > result_count(&job))
        exit = complain(EXIT_USAGE, "%s: -o is given %d times, but the model has %d output(s)",
                        job.path, path_count, result_count(&job));
    if (!exit)
        exit = job_prepare(&job, engine, false);
    if (!exit)
        exit = (option_value(arguments, "--stream") ? run_in_blocks : job_repeat)(&job, repeats);
    if (!exit)
        exit = report_results(&job, paths, path_count);
    job_free(&job);
    free(paths);
    return exit;
}

const Command run_command = {
    .name = "run",
    .bit = RUN,
    .synopsis = "graphcc run MODEL [NAME=]FILE... [-o FILE]... [--repeat N]",
    .summary = "run the model on .npy or .pb files",
    .details = "Runs the model on .npy or ONNX .pb tensors, given by name or in the order of its\n"
               "inputs. Writes one .npy for each -o, in the order of its outputs, or prints them.\n"
               "Open sizes and types come from the files. The default engine is tcc.\n"
               "\n"
               "Each of the --repeat runs steps any --state, which starts as zeros or as the file\n"
               "that is named for it. The last states come after the outputs.\n"
               "With --stream, the files are whole signals: they go in block by block, and the\n"
               "pieces of each output are joined.\n",
    .examples = "  graphcc run model.onnx image.npy\n"
                "  graphcc run bert.onnx mask=mask.npy ids=ids.npy -o hidden.npy\n"
                "  graphcc run gru.onnx x.npy h=start.npy --state h=h_next --repeat 10\n",
    .operand = "a model",
    .takes_more_operands = true,
    .run = run,
};
