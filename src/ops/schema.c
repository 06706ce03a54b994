// The operator table as a JSON Schema of graph files, with one line for each operator.
#include <limits.h>

#include "ops/catalog.h"
#include "ops/reference.h"
#include "ops/signature.h"

// In the fixed parts of the schema, ' stands for ".
static const char head[] =
    "{\n"
    "'$schema': 'http://json-schema.org/draft-07/schema#',\n"
    "'title': 'graphcc graph',\n"
    "'$comment': 'The output of graphcc ops --schema.',\n"
    "'type': 'object',\n"
    "'required': ['graphcc'],\n"
    "'allOf': [{'$ref': '#/definitions/graph'}],\n"
    "'definitions': {\n"
    "'graph': {'type': 'object', 'required': ['outputs'], 'properties': {\n"
    "  'graphcc': {'const': 1},\n"
    "  'name': {'type': 'string'},\n"
    "  'opset': {'type': ['integer', 'object']},\n"
    "  'sizes': {'type': 'object', 'additionalProperties': {'type': 'integer', 'minimum': 0}},\n"
    "  'states': {'type': 'object', 'additionalProperties': {'type': 'string'}},\n"
    "  'inputs': {'type': 'array', 'items': {'$ref': '#/definitions/value'}},\n"
    "  'constants': {'type': 'array', 'items': {'$ref': '#/definitions/constant'}},\n"
    "  'nodes': {'type': 'array', 'items': {'$ref': '#/definitions/node'}},\n"
    "  'outputs': {'type': 'array', 'minItems': 1, 'items': {'$ref': '#/definitions/value'}}}},\n"
    "'value': {'type': ['string', 'object'], 'required': ['name'], 'properties': {\n"
    "  'name': {'type': 'string'},\n"
    "  'dtype': {'$ref': '#/definitions/dtype'},\n"
    "  'shape': {'type': 'array', 'items': {'type': ['integer', 'string', 'null']}}}},\n"
    "'constant': {'type': 'object', 'required': ['name'],\n"
    "  'oneOf': [{'required': ['data']}, {'required': ['file']}], 'properties': {\n"
    "  'name': {'type': 'string'},\n"
    "  'dtype': {'$ref': '#/definitions/dtype'},\n"
    "  'shape': {'type': 'array', 'items': {'type': 'integer', 'minimum': 0}},\n"
    "  'data': {},\n"
    "  'file': {'type': 'string'},\n"
    "  'key': {'type': 'string'}}},\n"
    "'real': {'anyOf': [{'type': 'number'}, {'enum': ['inf', '-inf', 'nan']}]},\n";

static const char node_head[] =
    "'node': {'type': 'object', 'required': ['op', 'outputs'], 'properties': {\n"
    "  'name': {'type': 'string'},\n"
    "  'op': {'$ref': '#/definitions/op'},\n"
    "  'inputs': {'type': 'array', 'items': {'type': ['string', 'number', 'boolean', 'null']}},\n"
    "  'outputs': {'type': 'array', 'minItems': 1, 'items': {'type': ['string', 'null']}},\n"
    "  'attrs': {'type': 'object'}}, 'allOf': [";

static const char *const type_schemas[] = {
    [PARAMETER_INT] = "{'type': 'integer'}",
    [PARAMETER_BOOL] = "{'enum': [true, false, 0, 1]}",
    [PARAMETER_REAL] = "{'$ref': '#/definitions/real'}",
    [PARAMETER_STRING] = "{'type': 'string'}",
    [PARAMETER_DTYPE] = "{'$ref': '#/definitions/dtype'}",
    [PARAMETER_TENSOR] = "{'type': 'object'}",
    [PARAMETER_GRAPH] = "{'$ref': '#/definitions/graph'}",
    [PARAMETER_INTS] = "{'type': ['array', 'integer'], 'items': {'type': 'integer'}}",
    [PARAMETER_REALS] = "{'type': ['array', 'number'], 'items': {'$ref': '#/definitions/real'}}",
    [PARAMETER_STRINGS] = "{'type': ['array', 'string'], 'items': {'type': 'string'}}",
    [PARAMETER_SIZES] =
        "{'type': ['array', 'integer', 'string'], 'items': {'type': ['integer', 'string']}}",
};

static void append_json(Text *text, const char *json) {
    for (; *json; json++)
        text_append(text, *json == '\'' ? "\"" : json, 1);
}

// The table's text has no control characters.
static void append_quoted(Text *text, const char *string) {
    text_add(text, "\"");
    for (; *string; string++)
        text_printf(text, "%s%c", *string == '"' || *string == '\\' ? "\\" : "", *string);
    text_add(text, "\"");
}

static void append_strings(Text *text, const char *key, StringList strings) {
    text_printf(text, "\"%s\": [", key);
    FOR_EACH (string, strings)
        text_printf(text, "%s\"%s\"", string_at ? ", " : "", string);
    text_add(text, "]");
}

static void append_counts(Text *text, const char *key, const Ports *ports) {
    text_printf(text, "\"%s\": {\"minItems\": %d", key, ports->least);
    if (ports->most < INT_MAX)
        text_printf(text, ", \"maxItems\": %d", ports->most);
    text_add(text, "}, ");
}

static void append_rule(Text *text, const Operator *row) {
    const Signature *signature = signature_parse(text->context, row);
    append_json(text, format_string(text->context,
                                    "{'if': {'properties': {'op': {'const': '%s'}}}, 'then': "
                                    "{'properties': {",
                                    signature->name));
    append_counts(text, "inputs", &signature->inputs);
    append_counts(text, "outputs", &signature->outputs);
    append_json(text, "'attrs': {'additionalProperties': false, 'properties': {");
    StringList required = {0}, members = {0};
    FOR_EACH (parameter, signature->parameters) {
        text_printf(text, "%s\"%s\": ", parameter_at ? ", " : "", parameter.name);
        append_json(text, parameter.choices.count ? "{" : type_schemas[parameter.type]);
        if (parameter.choices.count) {
            append_strings(text, "enum", parameter.choices);
            text_add(text, "}");
        }
        if (parameter.is_required)
            PUSH(text->context, required, parameter.name);
    }
    text_add(text, "}, ");
    append_strings(text, "required", required);
    text_add(text, "}}, ");
    if (signature->inputs.least)
        PUSH(text->context, members, "inputs");
    if (required.count)
        PUSH(text->context, members, "attrs");
    append_strings(text, "required", members);
    text_add(text, "}}");
}

static void append_name(Text *text, const Operator *row) {
    text_printf(text,
                "{\"const\": \"%s\", \"description\": ", signature_parse(text->context, row)->name);
    append_quoted(text, row->summary);
    text_add(text, "}");
}

static void append_each_row(Text *text, Catalog *catalog,
                            void (*append_row)(Text *, const Operator *)) {
    const char *separator = "\n  ";
    FOR_EACH_OF (name, catalog_names(catalog)) {
        if (operator_domain(text->context, name) || operator_is_tflite(name))
            continue;
        text_add(text, separator);
        append_row(text, catalog_find(catalog, name, 0));
        separator = ",\n  ";
    }
}

void append_graph_schema(Text *text, const UserCode *user_code) {
    Catalog catalog = {.context = text->context, .user_code = user_code};
    append_json(text, head);
    StringList dtypes = {0};
    for (DType dtype = DTYPE_BOOL; dtype < DTYPE_COUNT; dtype++)
        PUSH(text->context, dtypes, dtype_name(dtype));
    append_json(text, "'dtype': {'type': 'string', ");
    append_strings(text, "examples", dtypes);
    append_json(text, "},\n'op': {'anyOf': [");
    append_each_row(text, &catalog, append_name);
    append_json(text, ",\n  {'type': 'string', 'pattern': '^(onnx|tflite)[.]'}]},\n");
    append_json(text, node_head);
    append_each_row(text, &catalog, append_rule);
    text_add(text, "]}\n}\n}\n");
}
