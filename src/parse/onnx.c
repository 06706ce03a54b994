// Reads an ONNX model: its graphs, nodes and attributes. Each call of a local function is replaced
// by the function's body, so later stages never see one.
#include "parse/onnx.h"

#include <string.h>

#include "base/text.h"
#include "model/onnx_type.h"
#include "parse/onnx_tensor.h"

// Field numbers, from onnx.proto.
enum { MODEL_GRAPH = 7, MODEL_OPSET = 8, MODEL_FUNCTION = 25 };
enum { OPSET_DOMAIN = 1, OPSET_VERSION = 2 };
enum { GRAPH_NODE = 1, GRAPH_CONSTANT = 5, GRAPH_INPUT = 11, GRAPH_OUTPUT = 12, GRAPH_SPARSE = 15 };
enum { VALUE_NAME = 1, VALUE_TYPE = 2 };
enum {
    TYPE_TENSOR = 1,
    TYPE_SEQUENCE = 4,
    TYPE_MAP = 5,
    TYPE_OPAQUE = 7,
    TYPE_SPARSE = 8,
    TYPE_OPTIONAL = 9
};
enum { TYPE_ELEMENT = 1, TYPE_SHAPE = 2, SHAPE_DIMENSION = 1 };
enum { DIMENSION_SIZE = 1, DIMENSION_NAME = 2 };
enum {
    NODE_INPUT = 1,
    NODE_OUTPUT = 2,
    NODE_NAME = 3,
    NODE_TYPE = 4,
    NODE_ATTRIBUTE = 5,
    NODE_DOMAIN = 7,
    NODE_OVERLOAD = 8,
};
enum {
    FUNCTION_NAME = 1,
    FUNCTION_INPUT = 4,
    FUNCTION_OUTPUT = 5,
    FUNCTION_NODE = 7,
    FUNCTION_OPSET = 9,
    FUNCTION_DOMAIN = 10,
    FUNCTION_DEFAULT = 11,
    FUNCTION_OVERLOAD = 13,
};
enum {
    FIELD_NAME = 1,
    FIELD_REAL = 2,
    FIELD_INTEGER = 3,
    FIELD_STRING = 4,
    FIELD_TENSOR = 5,
    FIELD_GRAPH = 6,
    FIELD_REALS = 7,
    FIELD_INTEGERS = 8,
    FIELD_STRINGS = 9,
    FIELD_TYPE_PROTO = 14,
    FIELD_KIND = 20,
    FIELD_REFERENCE = 21,
    FIELD_SPARSE = 22,
};

enum {
    MAX_NESTING = 64,            // of subgraphs and function calls together
    MAX_INLINED_BYTES = 1 << 26, // of function bodies, counted once for each call
    MAX_DOMAINS = 256,
    MAX_PARTS = 10 * MAX_NODES, // tensors, attributes, and the names that nodes read and write
};

typedef struct {
    Context *context;
    Model *top;
    ExternalFiles files;
    Map functions; // of Message, by function_key
    int depth, calls, nodes, parts;
    size_t inlined_bytes;
} Reader;

// One call of a local function. It is NULL outside functions.
typedef struct {
    const char *prefix; // makes the body's own names unique
    Map names;          // the caller's name for each parameter
    Map attributes;     // of Attribute
} Call;

static Model *read_graph(Reader *reader, Message graph, const Call *call);
static void read_node(Reader *reader, Model *model, Message message, const Call *call);

static void descend(Reader *reader) {
    if (++reader->depth > MAX_NESTING)
        fail(reader->context,
             "%s: subgraphs and functions nest more than %d deep, or a function calls itself",
             reader->top->path, MAX_NESTING);
}

// Two bytes of the file can ask for hundreds of bytes of memory.
static void count_parts(Reader *reader, Message message, int number) {
    FOR_FIELDS (field, message, number)
        if (++reader->parts > MAX_PARTS)
            fail(
                reader->context,
                "%s: the model has more than %d tensors, names and attributes; compile it in parts",
                message.path, MAX_PARTS);
}

static const char *scoped_name(Reader *reader, const Call *call, const char *name) {
    if (!call || !*name)
        return name;
    const char *bound = map_get(&call->names, name);
    return bound ? bound : format_string(reader->context, "%s%s", call->prefix, name);
}

static const char *read_domain(Message message, int number) {
    const char *domain = message_string(message, number);
    return strcmp(domain, "ai.onnx") == 0 ? "" : domain;
}

// The field that holds an attribute's value. The oldest files do not state which it is.
static int value_field(Message attribute) {
    static const int by_kind[] = {
        [1] = FIELD_REAL,    [2] = FIELD_INTEGER,     [3] = FIELD_STRING,   [4] = FIELD_TENSOR,
        [5] = FIELD_GRAPH,   [6] = FIELD_REALS,       [7] = FIELD_INTEGERS, [8] = FIELD_STRINGS,
        [11] = FIELD_SPARSE, [13] = FIELD_TYPE_PROTO,
    };
    int64_t kind = message_integer(attribute, FIELD_KIND);
    for (int k = 1; k < COUNT_OF(by_kind); k++)
        if (kind ? k == kind : message_has(attribute, by_kind[k]))
            return by_kind[k];
    return 0;
}

static void read_numbers(Attribute *attribute, Message message, int number, AttributeKind kind) {
    bool is_real = kind == ATTRIBUTE_REAL;
    Numbers numbers = message_numbers(message, number, is_real ? WIRE_FIXED32 : WIRE_VARINT);
    int64_t count = numbers_count(numbers);
    if (count > INT32_MAX)
        message_fail(message, "an attribute has too many values");
    attribute->kind = kind;
    attribute->count = attribute->is_list ? (int)count : 1;
    double *reals = is_real ? NEW(message.context, double, attribute->count) : NULL;
    int64_t *integers = is_real ? NULL : NEW(message.context, int64_t, attribute->count);
    uint64_t bits = 0;
    for (int k = 0; numbers_next(&numbers, &bits); k += attribute->is_list) // or the last counts
        if (is_real)
            reals[k] = scalar_read(&bits, DTYPE_FLOAT32, 0).real;
        else
            integers[k] = (int64_t)bits;
    if (is_real)
        attribute->reals = reals;
    else
        attribute->integers = integers;
}

static void read_strings(Attribute *attribute, Message message, int number) {
    StringList strings = {0};
    if (attribute->is_list) {
        FOR_FIELDS (field, message, number)
            PUSH(message.context, strings, field_string(field));
    } else { // a type is kept only as the fact that one was given
        PUSH(message.context, strings,
             number == FIELD_TYPE_PROTO ? "type" : message_string(message, number));
    }
    attribute->kind = ATTRIBUTE_STRING;
    attribute->count = strings.count;
    attribute->strings = strings.items;
}

static Attribute read_attribute(Reader *reader, Message message, const Call *call) {
    int number = value_field(message);
    count_parts(reader, message, FIELD_STRINGS);
    Attribute attribute = {.name = message_string(message, FIELD_NAME), .count = 1};
    attribute.is_list = number >= FIELD_REALS && number <= FIELD_STRINGS;
    switch (number) {
    case FIELD_REAL:
    case FIELD_REALS: read_numbers(&attribute, message, number, ATTRIBUTE_REAL); break;
    case FIELD_INTEGER:
    case FIELD_INTEGERS: read_numbers(&attribute, message, number, ATTRIBUTE_INTEGER); break;
    case FIELD_STRING:
    case FIELD_STRINGS:
    case FIELD_TYPE_PROTO: read_strings(&attribute, message, number); break;
    case FIELD_TENSOR:
    case FIELD_SPARSE: {
        ModelConstant value =
            (number == FIELD_TENSOR ? onnx_parse_tensor : onnx_parse_sparse_tensor)(
                message_child(message, number), &reader->files);
        attribute.kind = ATTRIBUTE_TENSOR;
        attribute.tensor = duplicate(reader->context, &value.array, 1, sizeof value.array);
        break;
    }
    case FIELD_GRAPH:
        attribute.kind = ATTRIBUTE_GRAPH;
        attribute.graph = read_graph(reader, message_child(message, number), call);
        break;
    default:
        fail(reader->context, "%s: attribute \"%s\" is of a kind that no supported operator has",
             message.path, attribute.name);
    }
    return attribute;
}

// An attribute that refers to one that the caller left out is left out too.
static void add_attribute(Reader *reader, ModelNode *node, Message message, const Call *call) {
    const char *reference = message_string(message, FIELD_REFERENCE);
    if (!*reference) {
        Attribute attribute = read_attribute(reader, message, call);
        PUSH(reader->context, node->attributes, attribute);
        return;
    }
    if (!call)
        message_fail(message, "an attribute outside any function refers to another");
    const Attribute *given = map_get(&call->attributes, reference);
    if (given) {
        Attribute attribute = *given;
        attribute.name = message_string(message, FIELD_NAME);
        PUSH(reader->context, node->attributes, attribute);
    }
}

// Of the versions that the owner gives a domain, the highest counts. A function cannot change one
// that is already known.
static void add_opsets(Reader *reader, Message owner, int number) {
    Model *top = reader->top;
    int settled = top->opsets.count;
    FOR_FIELDS (field, owner, number) {
        const char *domain = read_domain(field_message(field), OPSET_DOMAIN);
        int64_t version = message_integer(field.body, OPSET_VERSION);
        if (version < 0 || version > INT32_MAX)
            message_fail(field.body, "an opset's version is out of range");
        int at = 0;
        while (at < top->opsets.count && strcmp(top->opsets.items[at].domain, domain) != 0)
            at++;
        if (at == MAX_DOMAINS)
            fail(reader->context, "%s: a model may use at most %d domains", owner.path,
                 MAX_DOMAINS);
        if (at == top->opsets.count)
            PUSH(reader->context, top->opsets, (Opset){domain, 0});
        if (at >= settled && version > top->opsets.items[at].version)
            top->opsets.items[at].version = (int)version;
    }
}

static void bind_attributes(Reader *reader, Call *call, const ModelNode *node, Message function) {
    Context *context = reader->context;
    for (int k = 0; k < node->attributes.count; k++) {
        const Attribute *given = &node->attributes.items[k];
        map_put(context, &call->attributes, given->name, given);
    }
    FOR_FIELDS (field, function, FUNCTION_DEFAULT) {
        Attribute fallback = read_attribute(reader, field_message(field), call);
        if (!map_get(&call->attributes, fallback.name))
            map_put(context, &call->attributes, fallback.name,
                    duplicate(context, &fallback, 1, sizeof fallback));
    }
}

static void bind_tensors(Reader *reader, Model *model, Call *call, const ModelNode *node,
                         Message function) {
    Context *context = reader->context;
    int inputs = 0, outputs = 0;
    FOR_FIELDS (field, function, FUNCTION_INPUT) {
        const char *given = inputs < node->inputs.count ? node->inputs.items[inputs].name : "";
        map_put(context, &call->names, field_string(field), given);
        inputs++;
    }
    FOR_FIELDS (field, function, FUNCTION_OUTPUT) {
        const char *wanted = outputs < node->outputs.count ? node->outputs.items[outputs] : "";
        const char *name = field_string(field), *bound = map_get(&call->names, name);
        outputs++;
        if (*wanted && bound) { // an input or an earlier output, passed on
            ModelNode copy = {.name = node->name, .place = node->place, .op = "onnx.Identity"};
            PUSH(context, copy.inputs, (Operand){.name = bound});
            PUSH(context, copy.outputs, wanted);
            PUSH(context, model->nodes, copy);
        } else if (*wanted) {
            map_put(context, &call->names, name, wanted);
        }
    }
    if (node->inputs.count > inputs || node->outputs.count > outputs)
        fail(context, "%s: node \"%s\" (%s): the function has only %d inputs and %d outputs",
             node->place, node->name, node->op, inputs, outputs);
}

static void inline_call(Reader *reader, Model *model, const ModelNode *node, Message function) {
    descend(reader);
    reader->inlined_bytes += message_bytes(function);
    if (reader->inlined_bytes > MAX_INLINED_BYTES)
        fail(reader->context, "%s: its functions expand to more than %d bytes", node->place,
             MAX_INLINED_BYTES);
    Call call = {.prefix = format_string(reader->context, "%.60s#%d/",
                                         message_string(function, FUNCTION_NAME), ++reader->calls)};
    add_opsets(reader, function, FUNCTION_OPSET);
    bind_tensors(reader, model, &call, node, function);
    bind_attributes(reader, &call, node, function);
    FOR_FIELDS (field, function, FUNCTION_NODE)
        read_node(reader, model, field_message(field), &call);
    reader->depth--;
}

static const char *operator_name(Message message, int domain_field, int type_field) {
    const char *domain = read_domain(message, domain_field);
    return format_string(message.context, "onnx.%s%s%s", domain, *domain ? "." : "",
                         message_string(message, type_field));
}

static const char *function_key(Context *context, const char *op, const char *overload) {
    return *overload ? format_string(context, "%s:%s", op, overload) : op;
}

static void read_node(Reader *reader, Model *model, Message message, const Call *call) {
    Context *context = reader->context;
    if (++reader->nodes > MAX_NODES)
        fail(context, "%s: " TOO_MANY_NODES, message.path, MAX_NODES);
    count_parts(reader, message, NODE_INPUT);
    count_parts(reader, message, NODE_OUTPUT);
    count_parts(reader, message, NODE_ATTRIBUTE);
    ModelNode node = {.name = message_string(message, NODE_NAME), .place = message.path};
    node.op = operator_name(message, NODE_DOMAIN, NODE_TYPE);
    if (call)
        node.name = format_string(context, "%s%s", call->prefix, node.name);
    FOR_FIELDS (field, message, NODE_INPUT)
        PUSH(context, node.inputs,
             (Operand){.name = scoped_name(reader, call, field_string(field))});
    FOR_FIELDS (field, message, NODE_OUTPUT)
        PUSH(context, node.outputs, scoped_name(reader, call, field_string(field)));
    const Message *function = map_get(
        &reader->functions, function_key(context, node.op, message_string(message, NODE_OVERLOAD)));
    FOR_FIELDS (field, message, NODE_ATTRIBUTE) // tools keep their notes under names like "__note"
        if (function || strncmp(message_string(field_message(field), FIELD_NAME), "__", 2) != 0)
            add_attribute(reader, &node, field_message(field), call);
    if (function)
        inline_call(reader, model, &node, *function);
    else
        PUSH(context, model->nodes, node);
}

static void read_shape(ModelValue *value, Message shape) {
    value->rank = 0;
    FOR_FIELDS (field, shape, SHAPE_DIMENSION) {
        if (value->rank == MAX_RANK)
            fail(shape.context, "%s: \"%s\" has more than %d axes", shape.path, value->name,
                 MAX_RANK);
        Message dimension =
            message_oneof(field_message(field), 1 << DIMENSION_SIZE | 1 << DIMENSION_NAME);
        const char *name = message_string(dimension, DIMENSION_NAME);
        int64_t size = message_integer(dimension, DIMENSION_SIZE);
        bool is_fixed = message_has(dimension, DIMENSION_SIZE) && size >= 0;
        value->dimensions[value->rank++] =
            is_fixed ? (Dimension){size, NULL} : (Dimension){-1, *name ? name : NULL};
    }
}

static Message type_child(Message owner, int number) {
    return message_oneof(message_child(owner, number), 1 << TYPE_TENSOR | 1 << TYPE_SEQUENCE |
                                                           1 << TYPE_MAP | 1 << TYPE_OPAQUE |
                                                           1 << TYPE_SPARSE | 1 << TYPE_OPTIONAL);
}

// An optional tensor is read as a tensor that is present.
static Message read_type(Message info) {
    Message type = type_child(info, VALUE_TYPE);
    if (message_has(type, TYPE_OPTIONAL))
        return type_child(message_child(type, TYPE_OPTIONAL), TYPE_ELEMENT);
    return type;
}

// What is not a supported tensor type is left open.
static ModelValue read_value(Reader *reader, Message info, const Call *call) {
    ModelValue value = {.place = info.path, .rank = -1};
    value.name = scoped_name(reader, call, message_string(info, VALUE_NAME));
    Message tensor = message_child(read_type(info), TYPE_TENSOR);
    value.dtype = onnx_type_find(message_integer(tensor, TYPE_ELEMENT));
    if (message_has(tensor, TYPE_SHAPE))
        read_shape(&value, message_child(tensor, TYPE_SHAPE));
    return value;
}

// Generated code takes nothing but numeric tensors.
static void check_model_input(Message info, const char *name) {
    Context *context = info.context;
    Message type = read_type(info);
    const char *user = format_string(context, "%s: input \"%s\"", info.path, name);
    if (message_has(type, TYPE_SEQUENCE) || message_has(type, TYPE_MAP))
        fail(context, "%s: sequence and map inputs are not supported; pass each tensor by itself",
             user);
    int64_t element = message_integer(message_child(type, TYPE_TENSOR), TYPE_ELEMENT);
    if (element)
        onnx_type_require(context, element, user);
}

static void read_graph_into(Reader *reader, Model *model, Message graph, const Call *call) {
    Context *context = reader->context;
    descend(reader);
    count_parts(reader, graph, GRAPH_CONSTANT);
    count_parts(reader, graph, GRAPH_INPUT);
    count_parts(reader, graph, GRAPH_OUTPUT);
    FOR_FIELDS (field, graph, GRAPH_CONSTANT)
        PUSH(context, model->constants, onnx_parse_tensor(field_message(field), &reader->files));
    FOR_FIELDS (field, graph, GRAPH_SPARSE)
        PUSH(context, model->constants,
             onnx_parse_sparse_tensor(field_message(field), &reader->files));
    Map constants = {0};
    for (int k = 0; k < model->constants.count; k++) {
        ModelConstant *constant = &model->constants.items[k];
        constant->name = scoped_name(reader, call, constant->name);
        map_put(context, &constants, constant->name, constant);
    }
    FOR_FIELDS (field, graph, GRAPH_INPUT) {
        ModelValue input = read_value(reader, field_message(field), call);
        if (map_get(&constants, input.name))
            continue;
        if (model == reader->top)
            check_model_input(field.body, input.name);
        PUSH(context, model->inputs, input);
    }
    FOR_FIELDS (field, graph, GRAPH_NODE)
        read_node(reader, model, field_message(field), call);
    FOR_FIELDS (field, graph, GRAPH_OUTPUT)
        PUSH(context, model->outputs, read_value(reader, field_message(field), call));
    reader->depth--;
}

static Model *read_graph(Reader *reader, Message graph, const Call *call) {
    Model *model = NEW(reader->context, Model, 1);
    model->path = graph.path;
    read_graph_into(reader, model, graph, call);
    return model;
}

Model *onnx_parse_model(Context *context, const char *path, const void *data, size_t bytes) {
    Message file = message_of_file(context, path, data, bytes);
    Message end = file;
    end.at = file.end;
    if (!message_has(file, MODEL_GRAPH))
        message_fail(end, "there is no graph");
    Model *model = NEW(context, Model, 1);
    model->path = path;
    Reader reader = {.context = context, .top = model};
    add_opsets(&reader, file, MODEL_OPSET);
    if (model->opsets.count == 0)
        message_fail(end, "no opset is stated");
    count_parts(&reader, file, MODEL_FUNCTION);
    FOR_FIELDS (field, file, MODEL_FUNCTION) {
        Message function = field_message(field);
        const char *op = operator_name(function, FUNCTION_DOMAIN, FUNCTION_NAME);
        map_put(context, &reader.functions,
                function_key(context, op, message_string(function, FUNCTION_OVERLOAD)),
                duplicate(context, &function, 1, sizeof function));
    }
    read_graph_into(&reader, model, message_child(file, MODEL_GRAPH), NULL);
    PUSH(context, model->files, path);
    PUSH_ALL(context, model->files, reader.files.paths);
    return model;
}
