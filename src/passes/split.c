// --max-workspace: reorders and splits a finished graph until its workspace is within the limit.
// Where that is impossible, it leaves the graph that has the least.
//
// The splitter counts live bytes, but only the planner knows what gaps lie between them. So every
// candidate is planned in full, and its budget is lowered until the real workspace fits.
#include <inttypes.h>

#include "base/integer.h"
#include "ir/axes.h"
#include "ir/print.h"
#include "passes/passes.h"
#include "tiling/search.h"

enum { MAX_ATTEMPTS = 8, MAX_NAMED_TENSORS = 4 };

typedef struct {
    NodeList nodes;
    int64_t bytes; // of its workspace
} Candidate;

typedef struct {
    const Graph *graph;
    Splitter *splitter;
} Search;

static Graph with_nodes(const Graph *graph, NodeList nodes) {
    Graph result = *graph;
    result.nodes = (NodeList){0};
    PUSH_ALL(graph->context, result.nodes, nodes);
    return result;
}

static Candidate measure(const Search *search, NodeList nodes) {
    Graph graph = with_nodes(search->graph, nodes);
    Schedule *schedule = make_schedule(&graph, search->graph->options->threads);
    plan_buffers(schedule);
    return (Candidate){nodes, schedule->workspace_bytes};
}

static Candidate smaller_of(Candidate a, Candidate b) { return b.bytes < a.bytes ? b : a; }

// A nest that reads through a reshape can be cut only once its axes are those of what it reads.
static Node *with_plain_indices(Context *context, const Node *node) {
    Node *copy = duplicate(context, node, 1, sizeof *node);
    if (node->kind == NODE_NEST && !node->tuning)
        split_divided_axes(&copy->nest);
    return copy;
}

// The nodes that run, as they were before any were grouped for speed.
static NodeList ungrouped_nodes(const Search *search) {
    Context *context = search->graph->context;
    const Schedule *schedule = make_schedule(search->graph, search->graph->options->threads);
    NodeList nodes = {0};
    FOR_EACH (step, schedule->steps) {
        if (step.node->kind != NODE_GROUP) {
            PUSH(context, nodes, with_plain_indices(context, step.node));
            continue;
        }
        FOR_EACH (original, step.node->group.originals)
            PUSH(context, nodes, with_plain_indices(context, original));
    }
    return nodes;
}

// Gives the nodes that were not split their groups back, as far as there is room.
static Candidate regroup(const Search *search, Candidate candidate, int64_t limit) {
    if (search->graph->options->unoptimized)
        return candidate;
    Graph graph = with_nodes(search->graph, candidate.nodes);
    rows_pass(&graph);
    Candidate grouped = measure(search, graph.nodes);
    candidate = grouped.bytes <= limit ? grouped : candidate;
    graph = with_nodes(search->graph, candidate.nodes);
    bands_pass(&graph);
    grouped = measure(search, graph.nodes);
    return grouped.bytes <= limit ? grouped : candidate;
}

// The first candidate that fits as the budget falls from the limit, or else the smallest.
static Candidate approach(const Search *search, int64_t limit) {
    Candidate best = {.bytes = INT64_MAX};
    int64_t budget = limit;
    for (int attempt = 0; attempt < MAX_ATTEMPTS && best.bytes > limit; attempt++) {
        int64_t live = budget;
        Candidate next = measure(search, split_within(search->splitter, &live));
        best = smaller_of(best, next);
        if (live > budget) // nothing has less live
            break;
        budget = live - larger(next.bytes - limit, 1);
    }
    return best;
}

// Goes down from the tightest split by steps that do not depend on the limit. So every limit that
// is too small ends at the same candidate, and every limit from its size up is met.
static Candidate descend(const Search *search, Candidate unsplit, int64_t limit) {
    Candidate best = smaller_of(unsplit, approach(search, 0));
    while (best.bytes > limit) {
        Candidate next = approach(search, best.bytes - BUFFER_ALIGNMENT);
        if (next.bytes >= best.bytes)
            break;
        best = next;
    }
    return best;
}

void split_pass(Graph *graph) {
    const PassOptions *options = graph->options;
    if (!options->has_workspace_limit)
        return;
    int64_t limit = options->max_workspace - options->max_workspace % BUFFER_ALIGNMENT;
    Search search = {graph, NULL};
    Candidate usual = measure(&search, graph->nodes);
    if (usual.bytes <= limit)
        return;
    NodeList nodes = ungrouped_nodes(&search);
    Candidate unsplit =
        smaller_of(measure(&search, nodes), measure(&search, order_for_memory(graph, nodes)));
    Candidate best = unsplit;
    if (best.bytes > limit) {
        search.splitter = splitter_new(survey_nodes(graph, unsplit.nodes, options->threads));
        best = approach(&search, limit);
    }
    if (best.bytes > limit)
        best = descend(&search, unsplit, limit);
    graph->nodes =
        (best.bytes > limit ? smaller_of(best, usual) : regroup(&search, best, limit)).nodes;
}

static const char *describe_tensor(Context *context, const Tensor *tensor) {
    const OriginList *origins = tensor->writer ? &tensor->writer->origins : &(OriginList){0};
    const Origin *origin = origins->count ? origins->items[origins->count - 1] : NULL;
    if (tensor->name)
        return format_string(context, "\"%s\"", tensor->name);
    if (!origin)
        return "a temporary";
    return *origin->name ? format_string(context, "a temporary of node \"%s\"", origin->name)
                         : format_string(context, "a temporary of a node (%s)", origin->op);
}

// Removes the largest from the list.
static const Tensor *take_largest(TensorList *tensors) {
    int best = 0;
    FOR_EACH (tensor, *tensors)
        best = tensor_max_bytes(tensor) > tensor_max_bytes(tensors->items[best]) ? tensor_at : best;
    const Tensor *largest = tensors->items[best];
    tensors->items[best] = tensors->items[--tensors->count];
    return largest;
}

_Noreturn void refuse_limit(const Schedule *least, int64_t limit) {
    Context *context = least->graph->context;
    Text text = {.context = context};
    TensorList tensors = least->peak_tensors;
    for (int k = 0; k < MAX_NAMED_TENSORS && tensors.count; k++) {
        const Tensor *tensor = take_largest(&tensors);
        text_printf(&text, "%s %s (%s, %" PRId64 " bytes)",
                    k ? "," : "; it is set by these, which are live together:",
                    describe_tensor(context, tensor), type_text(tensor), tensor_max_bytes(tensor));
    }
    if (tensors.count)
        text_printf(&text, " and %d more", tensors.count);
    context->place = format_string(context, "--max-workspace %" PRId64, limit);
    fail(context, "too small: the least that works is %" PRId64 " bytes%s", least->workspace_bytes,
         text_string(&text));
}
