// The variables of a TFLite file, which become the model's states.
#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "model/array.h"
#include "parse/tflite_reader.h"

enum { HANDLE_CONTAINER, HANDLE_NAME };

static Variable *find_variable(TfliteReader *reader, const char *key, const char *name) {
    Variable *variable = map_get(&reader->variables, key);
    if (variable)
        return variable;
    tflite_spend(reader, 4 * sizeof *variable);
    variable = NEW(reader->context, Variable, 1);
    variable->current = variable->value.name = tflite_new_name(reader, *name ? name : "variable");
    map_put(reader->context, &reader->variables, key, variable);
    PUSH(reader->context, reader->variable_list, variable);
    return variable;
}

// Their texts may have been cut, so the key has hashes of the whole.
Variable *tflite_resource(TfliteReader *reader, FlatTable options) {
    Bytes container = flat_string(options, HANDLE_CONTAINER);
    Bytes name = flat_string(options, HANDLE_NAME);
    tflite_spend(reader, (int64_t)(container.size + name.size));
    const char *text = tflite_text(reader, name);
    const char *key = format_string(reader->context, "%s %" PRIx64 " %" PRIx64, text,
                                    hash_bytes(0, container.data, container.size),
                                    hash_bytes(0, name.data, name.size));
    return find_variable(reader, key, text);
}

Variable *tflite_tensor_variable(const Subgraph *subgraph, int64_t tensor) {
    const char *key =
        format_string(subgraph->reader->context, "%d:%" PRId64, subgraph->number, tensor);
    return find_variable(subgraph->reader, key, tflite_tensor_name(subgraph, tensor));
}

static void take_type(const Subgraph *subgraph, Variable *variable, int64_t tensor) {
    const char *name = variable->value.name;
    Quantization quantization = tflite_quantization(subgraph, tensor);
    variable->value = tflite_value(subgraph, tensor);
    variable->value.name = name;
    variable->zero_point =
        variable->value.dtype == DTYPE_INT8 ? (int8_t)tflite_zero_point(&quantization) : 0;
}

const char *tflite_read_variable(const Subgraph *subgraph, Variable *variable, int64_t tensor) {
    if (!variable->is_typed)
        take_type(subgraph, variable, tensor);
    if (subgraph->reader->is_initializing && !variable->initial)
        fail(subgraph->reader->context, "variable \"%s\" is read before it is initialized",
             variable->value.name);
    variable->is_read |= !subgraph->reader->is_initializing;
    return subgraph->reader->is_initializing ? variable->initial : variable->current;
}

// What is written has the surer shape: converters may leave that of a read open.
const char *tflite_write_variable(const Subgraph *subgraph, Variable *variable, int64_t tensor) {
    TfliteReader *reader = subgraph->reader;
    if (!variable->is_typed)
        take_type(subgraph, variable, tensor);
    variable->is_typed = true;
    const char *name =
        tflite_new_name(reader, format_string(reader->context, "%s/%s", variable->value.name,
                                              reader->is_initializing ? "initial" : "next"));
    if (!reader->is_initializing)
        return variable->current = name;
    if (variable->is_read || variable->current != variable->value.name)
        fail(reader->context, "variable \"%s\" is used before CALL_ONCE initializes it",
             variable->value.name);
    return variable->initial = name;
}

static const char *add_scalar(TfliteReader *reader, const char *name, DType dtype, Scalar value) {
    Scalar *data = NEW(reader->context, Scalar, 1);
    scalar_write(data, dtype, 0, value);
    return tflite_add_constant(reader, name, (Array){.dtype = dtype, .data = data});
}

// The constant that an assignment was given, or NULL.
static const Array *assigned_constant(TfliteReader *reader, const char *name) {
    tflite_spend(reader, reader->model->nodes.count);
    FOR_EACH (node, reader->model->nodes)
        if (node.inputs.count && node.outputs.count && node.outputs.items[0] == name)
            return map_get(&reader->constants, node.inputs.items[0].name);
    return NULL;
}

// The name of a variable's first value, which may be a scalar to fill it with. NULL for zeros.
static const char *first_value(TfliteReader *reader, const Variable *variable) {
    Scalar fill = {.integer = variable->zero_point};
    if (variable->initial) {
        const Array *array = assigned_constant(reader, variable->initial);
        if (!array || !array_count(array) || array->dtype != variable->value.dtype)
            return variable->initial;
        size_t each = (size_t)dtype_bytes(array->dtype);
        tflite_spend(reader, (int64_t)array_bytes(array));
        if (memcmp(array->data, (const char *)array->data + each, array_bytes(array) - each) != 0)
            return variable->initial;
        fill = scalar_read(array->data, array->dtype, 0);
    }
    const char *name = format_string(reader->context, "%s/first", variable->value.name);
    return fill.integer ? add_scalar(reader, name, variable->value.dtype, fill) : NULL;
}

static void add_state(TfliteReader *reader, ModelValue input, const char *next) {
    PUSH(reader->context, reader->model->inputs, input);
    PUSH(reader->context, reader->model->outputs, (ModelValue){.name = next, .rank = -1});
    PUSH(reader->context, reader->model->states, (StatePair){input.name, next});
}

static void define(TfliteReader *reader, const char *name, const char *op,
                   const char *const *inputs) {
    ModelNode node = tflite_node(reader, op, inputs);
    PUSH(reader->context, node.outputs, name);
    tflite_add_node(reader, reader->model, node);
}

// A state starts as zeros. For any other start, one more state says whether there has been a call.
void tflite_connect_variables(TfliteReader *reader) {
    const char *started = NULL;
    FOR_EACH (variable, reader->variable_list) {
        ModelValue state = variable->value;
        if (!variable->is_read)
            continue;
        if (variable->initial && variable->current == state.name) {
            define(reader, state.name, "onnx.Identity", (const char *[]){variable->initial, NULL});
            continue;
        }
        const char *first = first_value(reader, variable);
        if (first) {
            started = started ? started : tflite_new_name(reader, "started");
            state.name =
                tflite_new_name(reader, format_string(reader->context, "%s/kept", state.name));
            define(reader, variable->value.name, "onnx.Where",
                   (const char *[]){started, state.name, first, NULL});
        }
        add_state(reader, state, variable->current);
    }
    if (started)
        add_state(reader, (ModelValue){.name = started, .dtype = DTYPE_BOOL},
                  add_scalar(reader, "started/next", DTYPE_BOOL, (Scalar){.integer = 1}));
}
