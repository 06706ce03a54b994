// Tries small edits of the JSON, and keeps each one after which the fault is still there.
#include "tests/random/shrink.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "parse/json_document.h"

// An edit changes item `k` of one of the graph's lists. It returns false if that would not help.
typedef struct {
    const char *list;
    bool (*apply)(json_t *graph, json_t *list, size_t k);
} Edit;

static json_t *first_of(json_t *node, const char *list) {
    return json_array_get(json_object_get(node, list), 0);
}

static bool drop(json_t *graph, json_t *list, size_t k) {
    (void)graph;
    return json_array_remove(list, k) == 0;
}

// Makes a node's result the only output, and drops the nodes after it.
static bool end_at(json_t *graph, json_t *nodes, size_t k) {
    if (k + 1 == json_array_size(nodes))
        return false;
    json_object_set_new(graph, "outputs",
                        json_pack("[O]", first_of(json_array_get(nodes, k), "outputs")));
    while (json_array_size(nodes) > k + 1)
        json_array_remove(nodes, k + 1);
    return true;
}

static void rename_in(json_t *names, const json_t *old, json_t *replacement) {
    for (size_t k = 0; k < json_array_size(names); k++)
        if (json_equal(json_array_get(names, k), old))
            json_array_set(names, k, replacement);
}

// Has a node's readers read its first input instead.
static bool bypass(json_t *graph, json_t *nodes, size_t k) {
    json_t *node = json_array_get(nodes, k);
    json_t *result = first_of(node, "outputs"), *input = first_of(node, "inputs");
    if (!json_is_string(input))
        return false;
    for (size_t later = k + 1; later < json_array_size(nodes); later++)
        rename_in(json_object_get(json_array_get(nodes, later), "inputs"), result, input);
    rename_in(json_object_get(graph, "outputs"), result, input);
    return drop(graph, nodes, k);
}

// Halves the largest fixed size of an input.
static bool halve(json_t *graph, json_t *inputs, size_t k) {
    (void)graph;
    json_t *shape = json_object_get(json_array_get(inputs, k), "shape"), *largest = NULL;
    for (size_t axis = 0; axis < json_array_size(shape); axis++)
        if (json_integer_value(json_array_get(shape, axis)) > json_integer_value(largest))
            largest = json_array_get(shape, axis);
    return json_integer_value(largest) > 1 &&
           json_integer_set(largest, (json_integer_value(largest) + 1) / 2) == 0;
}

static const Edit edits[] = {
    {"nodes", end_at},   {"outputs", drop}, {"nodes", drop},   {"nodes", bypass},
    {"constants", drop}, {"inputs", drop},  {"inputs", halve},
};

static const char *graph_text(Context *context, const json_t *graph) {
    char *text = json_dumps(graph, JSON_COMPACT | JSON_REAL_PRECISION(9));
    context_defer(context, free, text);
    return text;
}

const char *shrink_graph(Context *context, const char *json, ShowsFault *shows, void *data) {
    json_t *best = json_owned(context, json_loads(json, 0, NULL));
    for (const json_t *before = NULL; before != best;) {
        before = best;
        for (const Edit *edit = edits; edit < edits + COUNT_OF(edits); edit++) {
            for (size_t k = json_array_size(json_object_get(best, edit->list)); k-- > 0;) {
                json_t *graph = json_owned(context, json_deep_copy(best));
                if (edit->apply(graph, json_object_get(graph, edit->list), k) &&
                    shows(graph_text(context, graph), data))
                    best = graph;
            }
        }
    }
    return graph_text(context, best);
}
