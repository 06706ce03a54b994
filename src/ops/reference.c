// The operator table as text for people.
#include "ops/reference.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "ops/catalog.h"
#include "ops/signature.h"

enum { LINE_WIDTH = 80 };

static const char introduction[] =
    "# Operators\n"
    "\n"
    "These are the operators of [JSON graphs](json-format.md). A graph may also use any\n"
    "[ONNX operator](onnx.md), as `onnx.Conv`. `graphcc ops NAME` describes one operator, and\n"
    "[graph.schema.json](graph.schema.json) lets an editor complete and check the built-in ones.\n"
    "This page is the output of `graphcc ops --markdown`: to change it, change\n"
    "[the operator table](adding-an-operator.md).\n"
    "\n"
    "## Rules for all operators\n"
    "\n"
    "- A signature reads `op(inputs; attributes)`. `?` marks what is optional, `=` gives a\n"
    "  default, and `...` means several. There is one output unless `->` lists them.\n"
    "- Tensors are row-major, of rank 0 to 32. A size may be 0.\n"
    "- An axis lies in `[-rank, rank)`, and a negative one counts from the end. A list of axes "
    "has\n"
    "  no repeats.\n"
    "- Elementwise operands broadcast as in numpy: shapes align on the right, and two sizes must\n"
    "  be equal or one must be 1. Two [sizes that the caller sets](sizes.md#broadcasting) must be\n"
    "  equal: each run checks that, and returns status 1 if they are not.\n"
    "- Mixed operands are converted to their common type: a float beats an integer, an integer\n"
    "  beats bool, then the wider wins, then the left one. Integers wrap on overflow.\n"
    "- A result has that type unless its entry says otherwise. A function whose values are\n"
    "  fractions, such as `sqrt` or `softmax`, gives float32 for integers.\n"
    "- The entries of `shape`, `dimensions`, `reps`, `starts`, `stops` and the `pads` of `pad` "
    "may\n"
    "  be sums and products of named sizes, as in `[\"batch * length\", 64]`.\n"
    "- A number in a node's `inputs` takes the type of the other operands, and must fit in it.\n"
    "  Beside integers a fraction is float32. On its own an integer is int32.\n"
    "- Unknown operators and attributes are errors, and so is anything that an entry rules out.\n";

// Appends the words, and starts an indented line whenever one is full.
static void append_wrapped(Text *text, const char *words, int indent) {
    size_t column = LINE_WIDTH;
    for (bool is_first = true; *words; is_first = false) {
        size_t length = strcspn(words, " ");
        bool fits = column + 1 + length <= LINE_WIDTH;
        text_printf(text, "%s%*s%.*s", fits || is_first ? "" : "\n", fits ? 1 : indent, "",
                    (int)length, words);
        column = (fits ? column + 1 : (size_t)indent) + length;
        words += length + strspn(words + length, " ");
    }
    text_add(text, "\n");
}

static void append_preset(Text *text, const Parameter *parameter) {
    const Attribute *preset = parameter->preset;
    text_add(text, preset->is_list ? "[" : "");
    for (int k = 0; k < preset->count; k++) {
        text_add(text, k ? ", " : "");
        if (preset->kind == ATTRIBUTE_STRING)
            text_printf(text, "\"%s\"", preset->strings[k]);
        else if (preset->kind == ATTRIBUTE_REAL)
            text_printf(text, "%g", preset->reals[k]);
        else if (parameter->type == PARAMETER_BOOL)
            text_add(text, preset->integers[k] ? "true" : "false");
        else
            text_printf(text, "%" PRId64, preset->integers[k]);
    }
    text_add(text, preset->is_list ? "]" : "");
}

static void append_ports(Text *text, const Ports *list) {
    FOR_EACH (port, list->ports)
        text_printf(text, "%s%s%s%s", port_at ? ", " : "", port.name, port.is_optional ? "?" : "",
                    port.is_repeated ? "..." : "");
}

// The signature without its types.
static const char *brief_signature(Context *context, const Signature *signature) {
    Text text = {.context = context};
    text_printf(&text, "%s(", signature->name);
    append_ports(&text, &signature->inputs);
    FOR_EACH (parameter, signature->parameters) {
        text_printf(&text, "%s%s%s", parameter_at ? ", " : "; ", parameter.name,
                    parameter.preset        ? "="
                    : parameter.is_required ? ""
                                            : "?");
        if (parameter.preset)
            append_preset(&text, &parameter);
    }
    text_add(&text, signature->outputs.most > 1 ? ") -> " : ")");
    if (signature->outputs.most > 1)
        append_ports(&text, &signature->outputs);
    return text_string(&text);
}

static void append_names(Text *text, const Family *const *families, const char *prefix,
                         const char *heading) {
    for (; *families; families++) {
        Text names = {.context = text->context};
        Map seen = {0};
        for (int k = 0; k < (*families)->count; k++) {
            const char *name = signature_parse(text->context, &(*families)->rows[k])->name;
            if (!map_get(&seen, name))
                text_printf(&names, "%s%s ", prefix, name);
            map_put(text->context, &seen, name, name);
        }
        text_printf(text, "%s%s\n", heading, (*families)->title);
        append_wrapped(text, text_string(&names), 2);
    }
}

void append_operator_list(Text *text) {
    append_names(text, json_families, "", "");
    text_add(text, "\n");
    append_names(text, onnx_families, "onnx.", "ONNX: ");
    text_add(text, "\n");
    append_names(text, tflite_families, TFLITE_PREFIX, "TFLite: ");
    text_add(text, "\n\"graphcc ops NAME\" describes one.\n");
}

static void append_row_help(Text *text, const Operator *row) {
    Context *context = text->context;
    const Signature *signature = signature_parse(context, row);
    append_wrapped(text, brief_signature(context, signature), 0);
    if (row->since)
        text_printf(text, "  From opset %d.\n", row->since);
    if (row->summary)
        append_wrapped(text, row->summary, 2);
    FOR_EACH (parameter, signature->parameters)
        text_printf(text, "%s  %-18s %s\n", parameter_at ? "" : "\n", parameter.name,
                    parameter_type_text(context, &parameter));
}

// An ONNX operator may have several rows, and may be named without its prefix.
void append_operator_help(Text *text, const char *name) {
    Catalog catalog = {.context = text->context};
    const char *prefixed = format_string(text->context, "onnx.%s", name);
    if (!catalog_find(&catalog, name, INT_MAX) && catalog_find(&catalog, prefixed, INT_MAX))
        name = prefixed;
    const Operator *row = catalog_find(&catalog, name, INT_MAX);
    if (!row)
        fail_as(text->context, FAILURE_USAGE, "there is no operator \"%s\"%s", name,
                catalog_advice(&catalog, name));
    while (row) {
        append_row_help(text, row);
        row = catalog_find(&catalog, name, row->since - 1);
        text_add(text, row ? "\n" : "");
    }
}

void append_operator_manual(Text *text) {
    text_add(text, introduction);
    for (const Family *const *family = json_families; *family; family++) {
        text_printf(text, "\n## %s\n\n| Operator | Result |\n|---|---|\n", (*family)->title);
        for (int k = 0; k < (*family)->count; k++) {
            const Operator *row = &(*family)->rows[k];
            text_printf(text, "| `%s` | %s |\n",
                        brief_signature(text->context, signature_parse(text->context, row)),
                        row->summary);
        }
    }
}
