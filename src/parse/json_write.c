// Writes a model as a JSON graph, with one line for each input, constant, node and output.
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/text.h"
#include "ir/numeral.h"
#include "model/array.h"
#include "parse/json_reader.h"
#include "parse/safetensors.h"
#include "parse/write.h"

enum { MAX_INLINE_ELEMENTS = 32 };

typedef struct {
    Context *context;
    FILE *file;
    int depth;
    const char *weights_name;
    ConstantList stored;
    Map keys; // those that `stored` has taken
} Writer;

static void write_graph(Writer *writer, const Model *model);

static void put(const Writer *writer, const char *text) { fputs(text, writer->file); }

static void put_string(const Writer *writer, const char *before, const char *string) {
    put(writer, before);
    put(writer, json_quoted(writer->context, string));
}

static void new_line(const Writer *writer, const char *before) {
    fprintf(writer->file, "%s\n%*s", before, 2 * writer->depth, "");
}

static const char *separator(int position) { return position ? ", " : ""; }

// A float never looks like an integer, and one that JSON lacks is a string.
static void put_scalar(const Writer *writer, Scalar value, DType dtype) {
    Numeral numeral = scalar_numeral(value, dtype);
    if (dtype_is_float(dtype) && !isfinite(value.real))
        fprintf(writer->file, "\"%s\"", numeral.text);
    else
        fprintf(writer->file, "%s%s", numeral.text,
                !dtype_is_float(dtype) || strpbrk(numeral.text, ".e") ? "" : ".0");
}

static const char *store_tensor(Writer *writer, const char *name, const Array *array) {
    const char *key = name;
    for (int suffix = writer->stored.count; map_get(&writer->keys, key); suffix++)
        key = format_string(writer->context, "%s_%d", name, suffix);
    map_put(writer->context, &writer->keys, key, key);
    PUSH(writer->context, writer->stored, (ModelConstant){.name = key, .array = *array});
    return key;
}

static void put_tensor_members(Writer *writer, const char *name, const Array *array) {
    fprintf(writer->file, "\"dtype\": \"%s\", \"shape\": %s", dtype_name(array->dtype),
            array_shape_text(writer->context, array));
    int64_t count = array_count(array);
    if (count > MAX_INLINE_ELEMENTS && safetensors_has_type(array->dtype)) {
        put_string(writer, ", \"file\": ", writer->weights_name);
        put_string(writer, ", \"key\": ", store_tensor(writer, name, array));
        return;
    }
    put(writer, ", \"data\": [");
    for (int64_t i = 0; i < count; i++) {
        put(writer, separator(i > 0));
        put_scalar(writer, scalar_read(array->data, array->dtype, i), array->dtype);
    }
    put(writer, "]");
}

static void put_value(const Writer *writer, const ModelValue *value) {
    if (value->dtype == DTYPE_NONE && value->rank < 0) {
        put_string(writer, "", value->name);
        return;
    }
    put_string(writer, "{\"name\": ", value->name);
    if (value->dtype != DTYPE_NONE)
        put_string(writer, ", \"dtype\": ", dtype_name(value->dtype));
    if (value->rank >= 0)
        put(writer, ", \"shape\": [");
    for (int axis = 0; axis < value->rank; axis++) {
        Dimension dimension = value->dimensions[axis];
        put(writer, separator(axis));
        if (dimension.name)
            put_string(writer, "", dimension.name);
        else if (dimension.size < 0)
            put(writer, "null");
        else
            fprintf(writer->file, "%" PRId64, dimension.size);
    }
    put(writer, value->rank >= 0 ? "]}" : "}");
}

static void put_element(Writer *writer, const ModelNode *node, const Attribute *attribute,
                        int position) {
    switch (attribute->kind) {
    case ATTRIBUTE_INTEGER: fprintf(writer->file, "%" PRId64, attribute->integers[position]); break;
    case ATTRIBUTE_REAL: {
        double real = attribute->reals[position];
        put_scalar(writer, (Scalar){.real = real}, json_attribute_precision(node->op, real));
        break;
    }
    case ATTRIBUTE_STRING: {
        bool is_ambiguous = json_non_finite(attribute->strings[position]).dtype != DTYPE_NONE;
        put_string(writer, is_ambiguous ? "{\"string\": " : "", attribute->strings[position]);
        put(writer, is_ambiguous ? "}" : "");
        break;
    }
    case ATTRIBUTE_TENSOR:
        put(writer, "{");
        put_tensor_members(writer, node->outputs.count ? node->outputs.items[0] : attribute->name,
                           &attribute->tensor[position]);
        put(writer, "}");
        break;
    case ATTRIBUTE_GRAPH: write_graph(writer, &attribute->graph[position]); break;
    }
}

static void put_attributes(Writer *writer, const ModelNode *node) {
    for (int i = 0; i < node->attributes.count; i++) {
        const Attribute *attribute = &node->attributes.items[i];
        put_string(writer, i ? ", " : ", \"attrs\": {", attribute->name);
        put(writer, attribute->is_list ? ": [" : ": ");
        for (int position = 0; position < attribute->count; position++) {
            put(writer, separator(position));
            put_element(writer, node, attribute, position);
        }
        put(writer, attribute->is_list ? "]" : "");
    }
    put(writer, node->attributes.count ? "}" : "");
}

static void put_operand(const Writer *writer, const Operand *operand) {
    if (operand->name) {
        put_string(writer, "", operand->name);
        return;
    }
    bool would_be_name = dtype_is_float(operand->number_type) && !isfinite(operand->number.real);
    put(writer, would_be_name ? "{\"number\": " : "");
    put_scalar(writer, operand->number, operand->number_type);
    put(writer, would_be_name ? "}" : "");
}

static void put_node(Writer *writer, const ModelNode *node) {
    put_string(writer, "{\"op\": ", node->op);
    if (*node->name)
        put_string(writer, ", \"name\": ", node->name);
    put(writer, ", \"inputs\": [");
    for (int i = 0; i < node->inputs.count; i++) {
        put(writer, separator(i));
        put_operand(writer, &node->inputs.items[i]);
    }
    put(writer, "], \"outputs\": [");
    for (int i = 0; i < node->outputs.count; i++)
        put_string(writer, separator(i), node->outputs.items[i]);
    put(writer, "]");
    put_attributes(writer, node);
    put(writer, "}");
}

static void put_opsets(const Writer *writer, const Model *model) {
    if (model->opsets.count == 0)
        return;
    new_line(writer, "");
    if (model->opsets.count == 1 && !*model->opsets.items[0].domain) {
        fprintf(writer->file, "\"opset\": %d,", model->opsets.items[0].version);
        return;
    }
    Map written = {0}; // ONNX files may list a domain twice, and JSON may not
    FOR_EACH (opset, model->opsets) {
        if (map_get(&written, opset.domain))
            continue;
        put_string(writer, written.count ? ", " : "\"opset\": {",
                   *opset.domain ? opset.domain : "ai.onnx");
        fprintf(writer->file, ": %d", opset.version);
        map_put(writer->context, &written, opset.domain, opset.domain);
    }
    put(writer, "},");
}

static void put_sizes_and_states(const Writer *writer, const Model *model) {
    FOR_EACH (preset, model->presets) {
        if (!preset_at)
            new_line(writer, "");
        put_string(writer, preset_at ? ", " : "\"sizes\": {", preset.name);
        fprintf(writer->file, ": %" PRId64, preset.size);
    }
    put(writer, model->presets.count ? "}," : "");
    FOR_EACH (pair, model->states) {
        if (!pair_at)
            new_line(writer, "");
        put_string(writer, pair_at ? ", " : "\"states\": {", pair.input);
        put_string(writer, ": ", pair.output);
    }
    put(writer, model->states.count ? "}," : "");
}

static void open_list(Writer *writer, const char *before, const char *key) {
    new_line(writer, before);
    fprintf(writer->file, "\"%s\": [", key);
    writer->depth++;
}

static void close_list(Writer *writer, int count) {
    writer->depth--;
    if (count)
        new_line(writer, "");
    put(writer, "]");
}

static void put_values(Writer *writer, const ModelValue *values, int count) {
    for (int i = 0; i < count; i++) {
        new_line(writer, i ? "," : "");
        put_value(writer, &values[i]);
    }
    close_list(writer, count);
}

static void write_graph(Writer *writer, const Model *model) {
    put(writer, "{");
    if (writer->depth++ == 0) {
        new_line(writer, "");
        fprintf(writer->file, "\"graphcc\": %d,", JSON_GRAPH_VERSION);
        put_opsets(writer, model);
        put_sizes_and_states(writer, model);
    }
    open_list(writer, "", "inputs");
    put_values(writer, model->inputs.items, model->inputs.count);

    open_list(writer, ",", "constants");
    for (int i = 0; i < model->constants.count; i++) {
        const ModelConstant *constant = &model->constants.items[i];
        new_line(writer, i ? "," : "");
        put_string(writer, "{\"name\": ", constant->name);
        put(writer, ", ");
        put_tensor_members(writer, constant->name, &constant->array);
        put(writer, "}");
    }
    close_list(writer, model->constants.count);

    open_list(writer, ",", "nodes");
    for (int i = 0; i < model->nodes.count; i++) {
        new_line(writer, i ? "," : "");
        put_node(writer, &model->nodes.items[i]);
    }
    close_list(writer, model->nodes.count);

    open_list(writer, ",", "outputs");
    put_values(writer, model->outputs.items, model->outputs.count);
    writer->depth--;
    new_line(writer, "");
    put(writer, "}");
}

ConstantList write_json_model(Context *context, FILE *file, const Model *model,
                              const char *weights_name) {
    Writer writer = {.context = context, .file = file, .weights_name = weights_name};
    map_put(context, &writer.keys, SAFETENSORS_METADATA, SAFETENSORS_METADATA);
    write_graph(&writer, model);
    put(&writer, "\n");
    return writer.stored;
}
