// Compares each node's result with the evaluator's.
//
// A result can only be seen by making it an output, which keeps its node from fusing with later
// ones. So there are three views of the model: as it is; with every result exposed, which shows a
// fault that later nodes hide; and cut off after one node, which keeps the fusion up to there.
// Cuts take a compilation each, and are tried only once another view has shown a fault.
#include "cli/per_node.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

typedef struct {
    Job *whole;
    graphcc_engine engine;
    const Tolerance *tolerance;
    graphcc_trace *trace;
    const char **names; // of the trace's results
    int count;
    double error; // the largest among the results that agree

    // The earliest result that is known to differ; `count` while there is none.
    int first;
    Verdict verdict;
    graphcc_numeral actual;
    TypeText actual_type;
    bool is_right_alone; // it agreed when it was exposed, with all the results before it
} Search;

static void compare_outputs(Search *search, const Job *job) {
    for (int k = 0; k < search->first; k++) {
        const graphcc_tensor *actual = job_output_named(job, search->names[k]);
        if (!actual)
            continue;
        const graphcc_tensor *expected = &graphcc_trace_result(search->trace, k)->tensor;
        Verdict verdict = compare_tensors(
            actual, expected, search->tolerance ? *search->tolerance : default_tolerance(expected));
        if (verdict.has_same_type && !verdict.wrong_count) {
            search->error = fmax(search->error, verdict.error);
            continue;
        }
        search->first = k;
        search->verdict = verdict;
        search->actual = graphcc_tensor_numeral(actual, verdict.worst);
        search->actual_type = type_of(actual);
    }
}

// Compiles the model with these results as its outputs, runs it and compares them.
static Exit try_view(Search *search, int start, int count) {
    const Job *whole = search->whole;
    Job job = {0};
    Exit exit = job_load(&job, whole->arguments, whole->path);
    for (int k = 0; !exit && k < whole->feed_count; k++)
        exit = job_feed(&job, whole->feeds[k].input, whole->feeds[k].path);
    if (!exit)
        exit = job_check(&job, graphcc_options_set_outputs(job.options, search->names + start,
                                                           count, &job.error));
    if (!exit)
        exit = job_compile(&job, false);
    if (!exit)
        exit = job_prepare(&job, search->engine, false);
    if (!exit)
        exit = job_run(&job);
    if (!exit)
        compare_outputs(search, &job);
    job_free(&job);
    return exit;
}

static Exit find_first(Search *search) {
    Exit exit = try_view(search, 0, search->count);
    int first_alone = search->first;
    compare_outputs(search, search->whole);
    for (int k = 0; !exit && k < search->first && search->first < search->count; k++)
        exit = try_view(search, k, 1);
    search->is_right_alone = search->first < first_alone;
    return exit;
}

static Exit report_first(const Search *search, const char *data_set) {
    const graphcc_result *result = graphcc_trace_result(search->trace, search->first);
    const graphcc_tensor *expected = &result->tensor;
    Verdict verdict = search->verdict;
    complain(EXIT_FAILED, "%s: node \"%s\" (%s) is the first to leave the evaluator", data_set,
             result->origin.name, result->origin.op);
    if (verdict.has_same_type)
        complain(EXIT_FAILED,
                 "  \"%s\" differs in %" PRId64 " of %" PRId64 " elements, by up to %.1e of its "
                 "largest value: element %" PRId64 " is %s, but should be %s",
                 expected->name, verdict.wrong_count, graphcc_tensor_count(expected), verdict.error,
                 verdict.worst, search->actual.text,
                 graphcc_tensor_numeral(expected, verdict.worst).text);
    else
        complain(EXIT_FAILED, "  \"%s\" is %s, but should be %s", expected->name,
                 search->actual_type.text, type_of(expected).text);
    if (search->is_right_alone)
        complain(EXIT_FAILED, "  it agrees when every result is an output, so suspect a fusion");
    return EXIT_FAILED;
}

Exit verify_nodes(Job *job, graphcc_engine engine, const Tolerance *tolerance, const char *data_set,
                  double *error) {
    Search search = {.whole = job, .engine = engine, .tolerance = tolerance, .error = *error};
    graphcc_context_reset(job->context); // to the state that its run began with
    Exit exit =
        job_check(job, graphcc_evaluate(job->context, job->inputs, job->summary->input_count,
                                        &search.trace, &job->error));
    for (const graphcc_result *result;
         (result = graphcc_trace_result(search.trace, search.count));) {
        search.names = grow_or_exit(search.names, search.count, sizeof *search.names);
        search.names[search.count++] = result->tensor.name;
    }
    search.first = search.count;
    if (search.count)
        exit = find_first(&search);
    if (search.first < search.count && !exit)
        exit = report_first(&search, data_set);
    *error = search.error;
    free(search.names);
    graphcc_trace_free(search.trace);
    return exit;
}
