// Reads the least workspace out of a refusal.
#include "tests/support/limit.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    Graph *graph;
    PassOptions options;
} Compilation;

static void compile(void *data) {
    Compilation *compilation = data;
    compile_graph(compilation->graph, &compilation->options);
}

int64_t least_workspace(Graph *graph, PassOptions options, int64_t limit) {
    static const char lead[] = "the least that works is ";
    Context *context = graph->context;
    options.has_workspace_limit = true;
    options.max_workspace = limit;
    if (context_try(context, compile, &(Compilation){graph, options}))
        fail(context, "a limit that is too small was accepted");
    const char *figure = strstr(context->message, lead);
    if (!figure || context->failure != FAILURE_INPUT)
        fail_again(context);
    context->failure = FAILURE_NONE;
    context->place = NULL;
    return strtoll(figure + strlen(lead), NULL, 10);
}
