// Running a test's body in a context.
#include "tests/support/harness.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct {
    Context context;
    void (*body)(Context *);
} Job;

static void run_body(void *argument) {
    Job *job = argument;
    job->body(&job->context);
}

void with_context(void (*body)(Context *)) {
    Job job = {.body = body};
    bool passed = context_try(&job.context, run_body, &job);
    context_free(&job.context);
    cr_assert(passed, "%s", job.context.message);
}

const char *double_quoted(Context *context, const char *text) {
    char *copy = copy_string(context, text, strlen(text));
    for (char *quote = strchr(copy, '\''); quote; quote = strchr(quote, '\''))
        *quote = '"';
    return copy;
}

void skip_for_want_of(const char *what) {
    fprintf(stderr, "[SKIP] %s/%s: this machine lacks %s\n", criterion_current_suite->name,
            criterion_current_test->name, what);
    cr_skip_test();
}

const char *gpu_engine(void) { return getenv("GPU_ENGINE"); }
