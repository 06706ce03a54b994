// Random graphs: every pass, and the generated code, against the evaluator on the graph as built.
//
// RANDOM_SEED and RANDOM_COUNT choose other graphs, or more. With RANDOM_SHOW set, each graph is
// printed before it is tried. A graph that shows a fault is shrunk and printed.
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "tests/random/generator.h"
#include "tests/random/shrink.h"
#include "tests/random/trial.h"
#include "tests/support/harness.h"

enum {
    SHRINKING_SECONDS = 20,
    GRAPHS_AT_ONCE = 10, // for OpenCL, which takes long to build even the least program
};

typedef struct {
    Context context;
    Trial trial;
    time_t deadline; // for shrinking
    Verdict verdict;
} Attempt;

static bool shows_fault(const char *json, void *data) {
    const Attempt *attempt = data;
    Trial trial = attempt->trial;
    trial.json = json;
    return time(NULL) < attempt->deadline && run_trial(trial, true) == VERDICT_FAULT;
}

static void try_seed(void *argument) {
    Attempt *attempt = argument;
    Trial *trial = &attempt->trial;
    trial->json = trial->method == METHOD_GPU
                      ? random_graphs(&attempt->context, trial->seed, GRAPHS_AT_ONCE)
                      : random_graph(&attempt->context, trial->seed);
    if (getenv("RANDOM_SHOW"))
        fprintf(stderr, "seed %" PRIu64 "\n%s\n", trial->seed, trial->json);
    attempt->verdict = run_trial(*trial, true);
    if (attempt->verdict != VERDICT_FAULT)
        return;
    attempt->deadline = time(NULL) + SHRINKING_SECONDS;
    trial->json = shrink_graph(&attempt->context, trial->json, shows_fault, attempt);
    fprintf(stderr, "seed %" PRIu64 " shows a fault in\n%s\n", trial->seed, trial->json);
    run_trial(*trial, false);
}

static uint64_t setting(const char *name, uint64_t usual) {
    const char *value = getenv(name);
    return value ? strtoull(value, NULL, 10) : usual;
}

static void run_trials(Method method, uint64_t first, uint64_t count) {
    first = setting("RANDOM_SEED", first);
    count = setting("RANDOM_COUNT", count);
    uint64_t counts[VERDICT_COUNT] = {0};
    uint64_t each = method == METHOD_GPU ? GRAPHS_AT_ONCE : 1;
    for (uint64_t seed = first; seed < first + count; seed += each) {
        Attempt attempt = {.trial = {.seed = seed, .method = method}};
        context_try(&attempt.context, try_seed, &attempt);
        cr_expect_neq(attempt.verdict, VERDICT_FAULT, "seed %" PRIu64 " %s", seed,
                      attempt.context.failure ? attempt.context.message : "shows a fault");
        counts[attempt.verdict] += each;
        context_free(&attempt.context);
    }
    if (getenv("RANDOM_COUNT"))
        fprintf(stderr,
                "%" PRIu64 " agree, %" PRIu64 " differ by rounding, %" PRIu64
                " refuse their inputs, %" PRIu64 " show faults\n",
                counts[VERDICT_AGREES], counts[VERDICT_ROUNDS], counts[VERDICT_REFUSED],
                counts[VERDICT_FAULT]);
    // Of several graphs at once, one may well differ by rounding.
    cr_expect_geq(counts[VERDICT_AGREES] + (each > 1 ? counts[VERDICT_ROUNDS] : 0), count * 9 / 10,
                  "too few graphs were compared");
}

Test(random, passes) { run_trials(METHOD_PASSES, 0, 150); }
Test(random, cc) { run_trials(METHOD_CC, 1000, 12); }
Test(random, gpu) {
    NEEDS_GPU();
    run_trials(METHOD_GPU, 4010, 40);
}
Test(random, limited) { run_trials(METHOD_LIMITED, 3000, 100); }
Test(random, tcc) { run_trials(METHOD_TCC, 2000, 300); }

// Stands for a fault in how tanh treats a sum of at least five terms.
static bool has_tanh_of_long_sum(const char *json, void *unused) {
    (void)unused;
    return strstr(json, "\"sum\"") && strstr(json, "\"tanh\"") && !strstr(json, "[3]") &&
           run_trial((Trial){json, 0, METHOD_TCC}, true) == VERDICT_AGREES;
}

CONTEXT_TEST(shrinking, keeps_just_what_the_fault_needs) {
    const char *json = "{'graphcc':1,'inputs':[{'name':'x','dtype':'float32','shape':[40]},"
                       "{'name':'y','dtype':'float32','shape':[]}],'nodes':["
                       "{'op':'add','inputs':['x','y'],'outputs':['a']},"
                       "{'op':'sum','inputs':['a'],'outputs':['b']},"
                       "{'op':'tanh','inputs':['b'],'outputs':['c']},"
                       "{'op':'relu','inputs':['c'],'outputs':['d']}],'outputs':['a','d']}";
    const char *small = "{'graphcc':1,'inputs':[{'name':'x','dtype':'float32','shape':[5]}],"
                        "'nodes':[{'op':'sum','inputs':['x'],'outputs':['b']},"
                        "{'op':'tanh','inputs':['b'],'outputs':['c']}],'outputs':['c']}";
    cr_expect_str_eq(
        shrink_graph(context, double_quoted(context, json), has_tanh_of_long_sum, NULL),
        double_quoted(context, small));
}
