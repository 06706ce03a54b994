// Loading, compiling and running a model for a command.
#include "cli/job.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void job_begin_writing(Job *job, const char *path) {
    if (strcmp(path, "/dev/stdout") != 0)
        progress_begin(&job->progress, "writing", 0);
}

Exit job_check(Job *job, graphcc_status status) {
    progress_end(&job->progress);
    return checked(status, &job->error);
}

Exit job_set_options(Job *job, const Arguments *arguments) {
    job->arguments = arguments;
    Exit exit = job_check(job, graphcc_options_new(&job->options, &job->error));
    if (!exit && option_target(arguments))
        exit = job_check(job, graphcc_options_set(job->options, "target", option_target(arguments),
                                                  &job->error));
    for (int k = 0; !exit && k < arguments->choice_count; k++) {
        const Choice *choice = &arguments->choices[k];
        const char *name = choice->option->flag + strspn(choice->option->flag, "-");
        if (choice->option->is_for_library)
            exit =
                job_check(job, graphcc_options_set(job->options, name, choice->value, &job->error));
    }
    return exit;
}

Exit job_load(Job *job, const Arguments *arguments, const char *path) {
    job->path = path;
    Exit exit = job_set_options(job, arguments);
    if (exit)
        return exit;
    progress_begin(&job->progress, "reading the model", 0);
    return job_check(job, graphcc_model_load(path, &job->model, &job->error));
}

const char *job_input_named(const Job *job, const char *name, size_t length) {
    const char *input = NULL;
    for (int k = 0; (input = graphcc_model_input_name(job->model, k)); k++)
        if (strncmp(input, name, length) == 0 && !input[length])
            break;
    return input;
}

const graphcc_tensor *job_output_named(const Job *job, const char *name) {
    for (int k = 0; name && k < job->summary->output_count; k++)
        if (job->outputs[k].name && strcmp(job->outputs[k].name, name) == 0)
            return &job->outputs[k];
    return NULL;
}

// Whether an option has a value of the form INPUT=...
static bool option_names(const Job *job, const char *flag, const char *input) {
    size_t length = strlen(input);
    for (int k = 0; k < job->arguments->choice_count; k++) {
        const Choice *choice = &job->arguments->choices[k];
        if (strcmp(choice->option->flag, flag) == 0 && strncmp(choice->value, input, length) == 0 &&
            choice->value[length] == '=')
            return true;
    }
    return false;
}

bool job_is_constant(const Job *job, const char *input) {
    return option_names(job, "--const", input);
}

static bool is_state(const Job *job, const char *input) {
    for (int k = 0; job->program && graphcc_program_state(job->program, k); k++)
        if (strcmp(graphcc_program_state(job->program, k)->largest.name, input) == 0)
            return true;
    return option_names(job, "--state", input);
}

static Feed *feed_for(const Job *job, const char *input) {
    for (int k = 0; k < job->feed_count; k++)
        if (job->feeds[k].input && strcmp(job->feeds[k].input, input) == 0)
            return &job->feeds[k];
    return NULL;
}

// The input's own data, or else the first that has no input yet; NULL if there is none. A state
// takes only data that names it.
static Feed *claim_feed(Job *job, const char *input) {
    Feed *feed = feed_for(job, input);
    for (int k = 0; !feed && !is_state(job, input) && k < job->feed_count; k++)
        if (!job->feeds[k].input)
            feed = &job->feeds[k];
    if (feed && !feed->input)
        feed->input = input;
    return feed;
}

// The type that the model gives an input, or the input that the next unnamed file is for; or NULL.
static const char *declared_dtype(const Job *job, const char *input) {
    int waiting = 0;
    for (int k = 0; k < job->feed_count; k++)
        waiting += !job->feeds[k].input;
    const char *name = NULL;
    for (int k = 0; (name = graphcc_model_input_name(job->model, k)); k++)
        if (input ? strcmp(name, input) == 0
                  : !job_is_constant(job, name) && !is_state(job, name) && !feed_for(job, name) &&
                        waiting-- == 0)
            return graphcc_model_input_dtype(job->model, k);
    return NULL;
}

Exit job_feed(Job *job, const char *input, const char *path) {
    if (input && feed_for(job, input))
        return complain(EXIT_USAGE, "%s: input \"%s\" is given twice", path, input);
    Feed feed = {path, input, NULL};
    Exit exit = job_check(
        job, graphcc_tensor_load(path, declared_dtype(job, input), &feed.tensor, &job->error));
    if (exit)
        return exit;
    job->feeds = grow_or_exit(job->feeds, job->feed_count, sizeof feed);
    job->feeds[job->feed_count++] = feed;
    return EXIT_DONE;
}

// The '=' that ends an input's name in NAME=FILE, or NULL. Both names and paths may hold one. A
// name of the model's wins, then a file that exists; compiling may still add an input with another
// name.
static char *find_name_end(const Job *job, char *operand) {
    char *first = strchr(operand, '=');
    for (char *sign = first; sign; sign = strchr(sign + 1, '='))
        if (job_input_named(job, operand, (size_t)(sign - operand)))
            return sign;
    return first && access(operand, F_OK) != 0 ? first : NULL;
}

// The named ones go first, so that it is known which inputs are left for the others.
Exit job_feed_operands(Job *job) {
    char **operands = job->arguments->operands;
    Exit exit = EXIT_DONE;
    for (int k = 1; !exit && k < job->arguments->operand_count; k++) {
        char *sign = find_name_end(job, operands[k]);
        if (sign) {
            *sign = '\0';
            exit = job_feed(job, operands[k], sign + 1);
            operands[k] = NULL;
        }
    }
    for (int k = 1; !exit && k < job->arguments->operand_count; k++)
        if (operands[k])
            exit = job_feed(job, NULL, operands[k]);
    return exit;
}

Exit job_name_feeds(Job *job) {
    for (int k = 0; graphcc_model_input_name(job->model, k); k++)
        claim_feed(job, graphcc_model_input_name(job->model, k));
    for (int k = 0; k < job->feed_count; k++)
        if (!job->feeds[k].input)
            return complain(EXIT_FAILED, "%s: no input is left for it", job->feeds[k].path);
    return EXIT_DONE;
}

static Exit add_examples(Job *job) {
    const char *input = NULL;
    Exit exit = EXIT_DONE;
    for (int k = 0; !exit && (input = graphcc_model_input_name(job->model, k)); k++) {
        const Feed *feed = job_is_constant(job, input) ? NULL : claim_feed(job, input);
        if (!feed)
            continue;
        graphcc_tensor example = *feed->tensor;
        example.name = input;
        exit = job_check(job, graphcc_options_add_example(job->options, &example, &job->error));
    }
    return exit;
}

Exit job_compile(Job *job, bool runs_once) {
    Exit exit = add_examples(job);
    if (!exit && runs_once)
        exit = job_check(job, graphcc_options_set(job->options, "runs-once", NULL, &job->error));
    if (exit)
        return exit;
    progress_begin(&job->progress, "compiling", 0);
    exit = job_check(job, graphcc_compile(job->model, job->options, &job->program, &job->error));
    if (exit)
        return exit;
    job->summary = graphcc_program_summary(job->program);
    fputs(job->summary->dump, stdout);
    fflush(stdout);
    return EXIT_DONE;
}

static Exit new_argument(Job *job, const graphcc_value *value, graphcc_tensor *argument) {
    graphcc_tensor *tensor = NULL;
    Exit exit = job_check(job, graphcc_tensor_new(&value->largest, &tensor, &job->error));
    if (!exit)
        *argument = *(job->owned[job->owned_count++] = tensor);
    return exit;
}

// Zeros are the only indices that are sure to be valid, but would flatter floating-point code.
static Exit make_up_input(Job *job, const graphcc_value *value, graphcc_tensor *input) {
    Exit exit = new_argument(job, value, input);
    if (exit || strcmp(input->dtype, "float32") != 0)
        return exit;
    uint32_t state = 1;
    for (size_t k = 0; k < input->bytes / sizeof(float); k++) {
        state = state * 1664525 + 1013904223;
        ((float *)input->data)[k] = (float)(state >> 8) / (1 << 23) - 1;
    }
    return EXIT_DONE;
}

// numpy saves float64 and int64 unless told otherwise, so another width of the same kind of number
// is converted. Older ONNX files hold bfloat16 as uint16. The run refuses anything else.
static Exit adopt_feed(Job *job, Feed *feed, const graphcc_tensor *wanted, graphcc_tensor *input) {
    *input = *feed->tensor;
    if (strcmp(input->dtype, "uint16") == 0 && strcmp(wanted->dtype, "bfloat16") == 0)
        input->dtype = wanted->dtype;
    if (strcmp(input->dtype, wanted->dtype) == 0 ||
        graphcc_tensor_is_float(input) != graphcc_tensor_is_float(wanted))
        return EXIT_DONE;
    graphcc_tensor *converted = NULL;
    if (graphcc_tensor_convert(input, wanted->dtype, &converted, &job->error) != GRAPHCC_OK)
        return complain(EXIT_FAILED, "%s: input \"%s\": %s", feed->path, wanted->name,
                        job->error.message);
    *input = *(job->owned[job->owned_count++] = converted);
    return EXIT_DONE;
}

static bool program_has_input(const Job *job, const char *name) {
    for (int k = 0; k < job->summary->input_count; k++)
        if (strcmp(graphcc_program_input(job->program, k)->largest.name, name) == 0)
            return true;
    return false;
}

static Exit check_named_feeds(const Job *job) {
    for (int k = 0; k < job->feed_count; k++) {
        const char *input = job->feeds[k].input;
        if (!input || is_state(job, input) || program_has_input(job, input))
            continue;
        if (job_is_constant(job, input) || !job_input_named(job, input, strlen(input)))
            return complain(EXIT_FAILED,
                            "%s: there is no input \"%s\": \"graphcc inspect\" lists them",
                            job->path, input);
    }
    return EXIT_DONE;
}

static Exit bind_inputs(Job *job, bool makes_up_inputs) {
    Exit exit = check_named_feeds(job);
    for (int k = 0; !exit && k < job->summary->input_count; k++) {
        const graphcc_value *value = graphcc_program_input(job->program, k);
        Feed *feed = claim_feed(job, value->largest.name);
        if (feed)
            exit = adopt_feed(job, feed, &value->largest, &job->inputs[k]);
        else if (makes_up_inputs)
            exit = make_up_input(job, value, &job->inputs[k]);
        else
            exit = complain(EXIT_FAILED, "%s: input \"%s\" has no data: give a file of %s",
                            job->path, value->largest.name, value->type);
    }
    for (int k = 0; !exit && k < job->feed_count; k++)
        if (!job->feeds[k].input)
            exit = complain(EXIT_FAILED, "%s: no input is left for it: the model has %d",
                            job->feeds[k].path, job->summary->input_count);
    return exit;
}

// A state starts as zeros, unless a file is named for it.
static Exit load_state(Job *job, int position) {
    graphcc_tensor *state = graphcc_context_state(job->context, position);
    Feed *feed = feed_for(job, state->name);
    if (!feed)
        return EXIT_DONE;
    if (graphcc_program_state_axis(job->program, position) >= 0)
        return complain(EXIT_USAGE, "%s: state \"%s\" grows, so it starts empty", feed->path,
                        state->name);
    graphcc_tensor given;
    Exit exit = adopt_feed(job, feed, state, &given);
    if (exit)
        return exit;
    if (strcmp(given.dtype, state->dtype) != 0 || given.rank != state->rank ||
        given.bytes > state->bytes)
        return complain(EXIT_FAILED, "%s: state \"%s\" must be %s, but the data is %s", feed->path,
                        state->name, type_of(state).text, type_of(&given).text);
    memcpy(state->shape, given.shape, sizeof state->shape);
    if (given.bytes)
        memcpy(state->data, given.data, given.bytes);
    return EXIT_DONE;
}

Exit job_prepare(Job *job, graphcc_engine engine, bool makes_up_inputs) {
    int input_count = job->summary->input_count, output_count = job->summary->output_count;
    job->inputs = allocate_or_exit(input_count, sizeof *job->inputs);
    job->outputs = allocate_or_exit(output_count, sizeof *job->outputs);
    job->owned = allocate_or_exit(input_count + output_count + job->summary->state_count,
                                  sizeof *job->owned);
    Exit exit = bind_inputs(job, makes_up_inputs);
    for (int k = 0; !exit && k < output_count; k++)
        exit = new_argument(job, graphcc_program_output(job->program, k), &job->outputs[k]);
    if (exit)
        return exit;
    progress_begin(&job->progress, "making machine code", 0);
    exit = job_check(job, graphcc_jit(job->program, engine, &job->error));
    if (!exit)
        exit = job_check(job, graphcc_context_new(job->program, &job->context, &job->error));
    for (int k = 0; !exit && k < job->summary->state_count; k++)
        exit = load_state(job, k);
    return exit;
}

Exit job_run(Job *job) {
    graphcc_status status = graphcc_run(job->context, job->inputs, job->summary->input_count,
                                        job->outputs, job->summary->output_count, &job->error);
    return status == GRAPHCC_OK ? EXIT_DONE : job_check(job, status);
}

Exit job_repeat(Job *job, int count) {
    progress_begin(&job->progress, "running", count > 1 ? count : 0);
    Exit exit = EXIT_DONE;
    for (int k = 0; !exit && k < count; k++) {
        atomic_store_explicit(&job->progress.done, k, memory_order_relaxed);
        exit = job_run(job);
    }
    progress_end(&job->progress);
    return exit;
}

void job_free(Job *job) {
    for (int k = 0; k < job->feed_count; k++)
        graphcc_tensor_free(job->feeds[k].tensor);
    for (int k = 0; k < job->owned_count; k++)
        graphcc_tensor_free(job->owned[k]);
    free(job->feeds);
    free(job->owned);
    free(job->inputs);
    free(job->outputs);
    graphcc_context_free(job->context);
    graphcc_program_free(job->program);
    graphcc_options_free(job->options);
    graphcc_model_free(job->model);
}
