// Reads the structure of a JSON graph: inputs, constants, nodes, attributes and outputs.
#include "parse/json.h"

#include <limits.h>
#include <math.h>
#include <string.h>

#include "base/text.h"
#include "model/array.h"
#include "parse/json_reader.h"

enum { MAX_GRAPH_NESTING = 64 };

static void read_graph(const Item *item, Model *model, int depth);

static const char *own_string(const Item *item, const json_t *string) {
    return copy_string(item->reader->context, json_string_value(string),
                       json_string_length(string));
}

// Opens an entry of `outer`'s list `key`, and titles it by its name.
static Item open_named(const Item *outer, const char *key, json_t *value, const char *kind) {
    Item item = item_open(outer, key, value);
    const char *name = json_string_value(item_member(&item, "name"));
    item.title = name ? format_string(outer->reader->context, "%s \"%s\"", kind, name) : kind;
    return item;
}

static void read_dimensions(const Item *item, const json_t *shape, ModelValue *value) {
    Array known = {0};
    item_focus(item, "shape");
    for (size_t axis = 0; axis < json_array_size(shape); axis++) {
        const json_t *entry = json_array_get(shape, axis);
        Dimension dimension = {.size = -1};
        if (json_string_length(entry) > 0)
            dimension.name = own_string(item, entry);
        else if (!json_is_null(entry))
            dimension.size = item_size(item, entry);
        array_add_axis(item->reader->context, &known, dimension.size < 0 ? 1 : dimension.size);
        value->dimensions[axis] = dimension;
    }
    value->rank = known.rank;
}

// An input or an output: a name alone, or an object with as much of its type as is known.
static ModelValue read_value(const Item *graph, const char *key, json_t *entry, const char *kind) {
    ModelValue value = {.rank = -1};
    if (json_string_length(entry) > 0) {
        value.name = own_string(graph, entry);
        value.place = document_place(graph->reader->document, entry, graph->place);
        return value;
    }
    if (!json_is_object(entry))
        item_fail(graph, key, "an %s must be a name or an object, not %s", kind,
                  json_description(graph->reader->context, entry));
    Item item = open_named(graph, key, entry, kind);
    item_check_keys(&item, (const char *[]){"name", "dtype", "shape", NULL});
    value.name = item_required_string(&item, "name");
    value.place = item.place;
    value.dtype = item_dtype(&item);
    if (item_list(&item, "shape"))
        read_dimensions(&item, item_list(&item, "shape"), &value);
    return value;
}

static ModelConstant read_constant(const Item *graph, json_t *entry) {
    Item item = open_named(graph, "constants", entry, "constant");
    const char *name = item_required_string(&item, "name");
    return (ModelConstant){name, item.place, json_read_tensor(&item, name)};
}

// What is needed to read the attributes of one node.
typedef struct {
    Item item;
    const Model *graph;
    int depth;
    const char *op;
} AttributeSource;

// {"string": "inf"} is the way to write a string that would otherwise be a number.
static const json_t *as_string(const json_t *value) {
    const json_t *wrapped = json_object_size(value) == 1 ? json_object_get(value, "string") : NULL;
    if (json_is_string(wrapped))
        return wrapped;
    return json_is_string(value) && json_as_number(value).dtype == DTYPE_NONE ? value : NULL;
}

static const char *as_text(const Item *item, const json_t *value) {
    const json_t *string = json_is_string(value) ? value : as_string(value);
    return string ? own_string(item, string) : json_description(item->reader->context, value);
}

static AttributeKind value_kind(const Item *item, const char *name, const json_t *value) {
    DType dtype = json_as_number(value).dtype;
    if (dtype != DTYPE_NONE)
        return dtype == DTYPE_INT64 || dtype == DTYPE_BOOL ? ATTRIBUTE_INTEGER : ATTRIBUTE_REAL;
    if (as_string(value))
        return ATTRIBUTE_STRING;
    if (json_object_get(value, "data") || json_object_get(value, "file"))
        return ATTRIBUTE_TENSOR;
    if (json_object_get(value, "nodes") || json_object_get(value, "outputs"))
        return ATTRIBUTE_GRAPH;
    item_fail(item, name,
              "the attribute \"%s\" holds %s; give a number, a string, a tensor, a graph or a flat "
              "list of one of these",
              name, json_description(item->reader->context, value));
}

static json_t *attribute_element(json_t *value, int position) {
    return json_is_array(value) ? json_array_get(value, (size_t)position) : value;
}

// Integers join reals as reals, and numbers join strings as their text: ["batch", 8].
static AttributeKind common_kind(const Item *item, const Attribute *attribute, json_t *value) {
    AttributeKind common = ATTRIBUTE_INTEGER;
    for (int i = 0; i < attribute->count; i++) {
        AttributeKind kind = value_kind(item, attribute->name, attribute_element(value, i));
        if (i > 0 && kind != common && (kind > ATTRIBUTE_STRING || common > ATTRIBUTE_STRING))
            item_fail(item, attribute->name, "the list \"%s\" mixes different kinds of value",
                      attribute->name);
        common = kind > common ? kind : common;
    }
    return common;
}

static void read_element(const AttributeSource *source, const Attribute *attribute, json_t *value,
                         void *element) {
    Number number = json_as_number(value);
    if (attribute->kind == ATTRIBUTE_INTEGER) {
        *(int64_t *)element = number.value.integer;
    } else if (attribute->kind == ATTRIBUTE_REAL) {
        double real = scalar_cast(number.value, number.dtype, DTYPE_FLOAT64).real;
        *(double *)element = scalar_cast((Scalar){.real = real}, DTYPE_FLOAT64,
                                         json_attribute_precision(source->op, real))
                                 .real;
    } else if (attribute->kind == ATTRIBUTE_STRING) {
        *(const char **)element = as_text(&source->item, value);
    } else if (attribute->kind == ATTRIBUTE_TENSOR) {
        Item tensor = item_open(&source->item, attribute->name, value);
        tensor.title = source->item.title;
        *(Array *)element = json_read_tensor(&tensor, attribute->name);
    } else {
        Item graph = item_open(&source->item, attribute->name, value);
        *(Model *)element = (Model){.path = source->graph->path, .opsets = source->graph->opsets};
        read_graph(&graph, element, source->depth + 1);
    }
}

static Attribute read_attribute(const AttributeSource *source, const char *name, json_t *value) {
    static const size_t element_bytes[] = {[ATTRIBUTE_INTEGER] = sizeof(int64_t),
                                           [ATTRIBUTE_REAL] = sizeof(double),
                                           [ATTRIBUTE_STRING] = sizeof(const char *),
                                           [ATTRIBUTE_TENSOR] = sizeof(Array),
                                           [ATTRIBUTE_GRAPH] = sizeof(Model)};
    Context *context = source->item.reader->context;
    Attribute attribute = {.name = copy_string(context, name, strlen(name)),
                           .is_list = json_is_array(value),
                           .count = json_is_array(value) ? (int)json_array_size(value) : 1};
    attribute.kind = common_kind(&source->item, &attribute, value);
    size_t bytes = element_bytes[attribute.kind];
    void *elements = allocate(context, (size_t)attribute.count, bytes);
    for (int i = 0; i < attribute.count; i++)
        read_element(source, &attribute, attribute_element(value, i), (char *)elements + i * bytes);
    attribute.integers = elements; // and so every other member of the union
    return attribute;
}

static void read_attributes(const Item *item, ModelNode *node, const Model *graph, int depth) {
    json_t *attributes = item_member(item, "attrs");
    if (!attributes)
        return;
    AttributeSource source = {item_open(item, "attrs", attributes), graph, depth, node->op};
    source.item.title = item->title;
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(attributes, name, value) {
        if (!json_is_null(value))
            PUSH(item->reader->context, node->attributes, read_attribute(&source, name, value));
    }
}

// A tensor's name, or "" for null. NULL for anything else.
static const char *tensor_name(const Item *item, const json_t *entry) {
    if (json_is_null(entry))
        return "";
    return json_is_string(entry) ? own_string(item, entry) : NULL;
}

static Operand read_operand(const Item *item, const json_t *entry) {
    const char *name = tensor_name(item, entry);
    if (name)
        return (Operand){.name = name};
    Number number = json_as_number(entry);
    if (number.dtype == DTYPE_NONE || number.dtype == DTYPE_UINT64)
        item_fail(item, "inputs",
                  "an input must be a name, or a number that int64 or float64 holds, not %s; put "
                  "other values in \"constants\"",
                  json_description(item->reader->context, entry));
    return (Operand){.number_type = number.dtype, .number = number.value};
}

static ModelNode read_node(const Item *outer, json_t *entry, const Model *graph, int depth) {
    Context *context = outer->reader->context;
    Item item = open_named(outer, "nodes", entry, "node");
    const char *op = json_string_value(item_member(&item, "op"));
    if (op)
        item.title = format_string(context, "%s (%s)", item.title, op);
    item_check_keys(&item, (const char *[]){"name", "op", "inputs", "outputs", "attrs", NULL});
    const char *name = item_string(&item, "name");
    ModelNode node = {
        .name = name ? name : "", .place = item.place, .op = item_required_string(&item, "op")};

    const json_t *inputs = item_list(&item, "inputs");
    for (size_t i = 0; i < json_array_size(inputs); i++)
        PUSH(context, node.inputs, read_operand(&item, json_array_get(inputs, i)));
    const json_t *outputs = item_list(&item, "outputs");
    if (json_array_size(outputs) == 0)
        item_fail(&item, "outputs", "name the node's results, as in \"outputs\": [\"y\"]");
    for (size_t i = 0; i < json_array_size(outputs); i++) {
        const char *output = tensor_name(&item, json_array_get(outputs, i));
        if (!output)
            item_fail(&item, "outputs", "an output must be a name, not %s",
                      json_description(context, json_array_get(outputs, i)));
        PUSH(context, node.outputs, output);
    }
    read_attributes(&item, &node, graph, depth);
    return node;
}

static void add_opset(const Item *item, Model *model, const char *domain, const json_t *version) {
    Context *context = item->reader->context;
    double number = json_number_value(version);
    if (!json_is_number(version) || number < 0 || number > INT_MAX || number != floor(number))
        item_fail(item, "opset", "an opset must be a version number such as 17, not %s",
                  json_description(context, version));
    if (strcmp(domain, "ai.onnx") == 0)
        domain = "";
    PUSH(context, model->opsets,
         (Opset){copy_string(context, domain, strlen(domain)), (int)number});
}

// A subgraph that states none keeps those of the graph around it.
static void read_opsets(const Item *item, Model *model) {
    json_t *opset = item_member(item, "opset");
    if (!opset)
        return;
    memset(&model->opsets, 0, sizeof model->opsets);
    if (!json_is_object(opset))
        add_opset(item, model, "", opset);
    const char *domain = NULL;
    json_t *version = NULL;
    json_object_foreach(opset, domain, version) { add_opset(item, model, domain, version); }
}

static json_t *top_level_object(const Item *item, const char *key, int depth) {
    json_t *object = item_member(item, key);
    if (object && depth)
        item_fail(item, key, "only the outermost graph may have \"%s\"", key);
    return object ? item_open(item, key, object).object : NULL;
}

static void read_sizes_and_states(const Item *item, Model *model, int depth) {
    Context *context = item->reader->context;
    json_t *sizes = top_level_object(item, "sizes", depth), *value = NULL;
    json_t *states = top_level_object(item, "states", depth);
    const char *key = NULL;
    json_object_foreach(sizes, key, value) {
        PresetSize preset = {copy_string(context, key, strlen(key)), item_size(item, value)};
        PUSH(context, model->presets, preset);
    }
    json_object_foreach(states, key, value) {
        if (!json_is_string(value))
            item_fail(item, "states", "the state \"%s\" needs the name of an output, not %s", key,
                      json_description(context, value));
        PUSH(context, model->states,
             (StatePair){copy_string(context, key, strlen(key)), own_string(item, value)});
    }
}

static void read_graph(const Item *item, Model *model, int depth) {
    Context *context = item->reader->context;
    if (depth > MAX_GRAPH_NESTING)
        item_fail(item, "", "subgraphs may nest at most %d deep", MAX_GRAPH_NESTING);
    item_check_keys(item, (const char *[]){"graphcc", "name", "opset", "inputs", "constants",
                                           "nodes", "outputs", "sizes", "states", NULL});
    read_opsets(item, model);
    read_sizes_and_states(item, model, depth);
    size_t i = 0;
    json_t *entry = NULL;
    const json_t *inputs = item_list(item, "inputs");
    json_array_foreach(inputs, i, entry) {
        PUSH(context, model->inputs, read_value(item, "inputs", entry, "input"));
    }
    const json_t *constants = item_list(item, "constants");
    json_array_foreach(constants, i, entry) {
        PUSH(context, model->constants, read_constant(item, entry));
    }
    const json_t *nodes = item_list(item, "nodes");
    json_array_foreach(nodes, i, entry) {
        PUSH(context, model->nodes, read_node(item, entry, model, depth));
    }
    const json_t *outputs = item_list(item, "outputs");
    json_array_foreach(outputs, i, entry) {
        PUSH(context, model->outputs, read_value(item, "outputs", entry, "output"));
    }
    if (model->outputs.count == 0)
        item_fail(item, "outputs", "name the graph's results, as in \"outputs\": [\"y\"]");
}

static void check_format(const Item *item) {
    static const struct {
        const char *key, *message;
    } others[] = {
        {"class_name", "this is a Keras model description; save the model itself with "
                       "model.save(\"model.keras\")"},
        {"modelTopology", "this is a TensorFlow.js model; convert it to ONNX with "
                          "`python -m tf2onnx.convert --tfjs model.json --output model.onnx`"},
        {"model_type", "this is a Hugging Face configuration; export the model to ONNX with "
                       "`optimum-cli export onnx`"},
    };
    const json_t *version = item_member(item, "graphcc");
    if (version && json_number_value(version) != JSON_GRAPH_VERSION)
        item_fail(item, "graphcc", "the format version must be %d, not %s", JSON_GRAPH_VERSION,
                  json_description(item->reader->context, version));
    if (version)
        return;
    for (int i = 0; i < COUNT_OF(others); i++)
        if (item_member(item, others[i].key))
            item_fail(item, "", "%s", others[i].message);
    item_fail(item, "", "this is not a graphcc graph: those are objects with \"graphcc\": %d",
              JSON_GRAPH_VERSION);
}

Model *json_parse_model(Context *context, const char *path, const char *text) {
    const char *outer_place = context->place;
    Model *model = NEW(context, Model, 1);
    model->path = path;
    PUSH(context, model->files, path);
    int nodes = 0; // Counted in the text, because parsing that many would take seconds.
    for (const char *key = text; (key = strstr(key, "\"op\"")); key++)
        if (++nodes > MAX_NODES)
            fail(context, "%s: " TOO_MANY_NODES, path, MAX_NODES);
    JsonReader reader = {context, document_parse(context, path, text), model, {0}};
    json_t *root = reader.document->root;
    Item item = {&reader, root, document_place(reader.document, root, path), NULL};
    check_format(&item);
    read_graph(&item, model, 0);
    context->place = outer_place;
    return model;
}
