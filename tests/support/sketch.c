// Expands sketches into JSON graphs.
#include "tests/support/sketch.h"

#include <stdlib.h>

#include "tests/support/random.h"

static StringList split(Context *context, const char *text, const char *separators) {
    StringList words = {0};
    for (text = text ? text : ""; *(text += strspn(text, separators));) {
        const char *word = copy_string(context, text, strcspn(text, separators));
        PUSH(context, words, word);
        text += strlen(word);
    }
    return words;
}

static void add_tensors(Text *json, const char *list, Random *random) {
    StringList tensors = split(json->context, list, " ");
    FOR_EACH (tensor, tensors) {
        StringList parts = split(json->context, tensor, ":");
        text_printf(json, "%s{'name': '%s', 'dtype': 'float32', 'shape': [%s]",
                    tensor_at ? ", " : "", parts.items[0], parts.items[1]);
        long count = random != NULL;
        StringList sizes = split(json->context, parts.items[1], ",");
        FOR_EACH (size, sizes)
            count *= strtol(size, NULL, 10);
        for (long k = 0; k < count; k++)
            text_printf(json, "%s%.3f", k ? ", " : ", 'data': [", random_real(random, 0.5, 1.5));
        text_add(json, count ? "]}" : "}");
    }
}

static void add_names(Text *json, StringList names, int first) {
    for (int k = first; k < names.count; k++) {
        bool is_number = strchr("-0123456789", names.items[k][0]);
        text_printf(json, is_number ? "%s%s" : "%s'%s'", k > first ? ", " : "", names.items[k]);
    }
}

Graph *sketched_with(Context *context, Sketch sketch, const BuildOptions *options) {
    Text json = {.context = context};
    text_add(&json, "{'graphcc': 1, 'inputs': [");
    add_tensors(&json, sketch.inputs, NULL);
    text_add(&json, "], 'constants': [");
    add_tensors(&json, sketch.constants, &(Random){1});
    text_add(&json, "], 'nodes': [");
    StringList lines = split(context, sketch.nodes, ";");
    FOR_EACH (line, lines) {
        const char *attributes = strchr(line, '{');
        StringList words = split(context, copy_string(context, line, strcspn(line, "{")), " =");
        text_printf(&json, "%s{'outputs': ['%s'], 'op': '%s', 'attrs': %s, 'inputs': [",
                    line_at ? ", " : "", words.items[0], words.items[1],
                    attributes ? attributes : "{}");
        add_names(&json, words, 2);
        text_add(&json, "]}");
    }
    text_add(&json, "], 'outputs': [");
    add_names(&json, split(context, sketch.outputs, " "), 0);
    text_add(&json, "]}");
    return graph_from_json(context, text_string(&json), options);
}

Graph *sketched(Context *context, Sketch sketch) { return sketched_with(context, sketch, NULL); }
