// Reading a node's inputs and attributes, and setting its outputs.
#include "ops/call.h"
#include "model/array.h"

#include <string.h>

#include "ir/print.h"
#include "model/spelling.h"
#include "ops/scope.h"
#include "ops/shared/elementwise.h"
#include "ops/signature.h"
#include "shape/broadcast.h"

Tensor *tensor_of_array(Pool *pool, const Array *array) {
    pool->folding.given_bytes += (double)array_bytes(array);
    return tensor_constant(pool, array->dtype, shape_of_constants(pool, array->rank, array->sizes),
                           array->data);
}

Tensor *call_input(const Call *call, int position) {
    if (position >= call->input_count || call->inputs[position].kind == VALUE_ABSENT)
        return NULL;
    if (call->inputs[position].kind != VALUE_TENSOR)
        fail(call->context, "input \"%s\" must be a tensor, not %s",
             call->node->inputs.items[position].name,
             call->inputs[position].kind == VALUE_NOTHING ? "an empty optional" : "a sequence");
    return call->inputs[position].tensor;
}

TensorList call_inputs(const Call *call, int first) {
    TensorList tensors = {0};
    for (int k = first; k < call->input_count; k++) {
        Tensor *tensor = call_input(call, k);
        if (!tensor)
            fail(call->context, "input %d cannot be left out", k + 1);
        PUSH(call->context, tensors, tensor);
    }
    return tensors;
}

bool call_wants(const Call *call, int position) {
    return position < call->output_count && call->node->outputs.items[position][0];
}

bool call_needs(const Call *call, int position) {
    return call_wants(call, position) &&
           map_get(&call->scope->needed, call->node->outputs.items[position]);
}

void call_set_output(Call *call, int position, Tensor *tensor) {
    if (position < call->output_count)
        call->outputs[position] = tensor_value(tensor);
}

Tensor *call_set_outputs(Call *call, TensorList tensors) {
    if (tensors.count != call->output_count)
        fail(call->context, "there are %d results, but the node names %d", tensors.count,
             call->output_count);
    FOR_EACH (tensor, tensors)
        call_set_output(call, tensor_at, tensor);
    return NULL;
}

// The position of an input that the node gives, or -1.
static int given_input(const Call *call, const char *name) {
    FOR_EACH (port, call->signature->inputs.ports)
        if (strcmp(port.name, name) == 0 && port_at < call->input_count &&
            call->inputs[port_at].kind != VALUE_ABSENT)
            return port_at;
    return -1;
}

static const Attribute *given_attribute(const Call *call, const Parameter *parameter) {
    return parameter ? call->attributes[parameter - call->signature->parameters.items] : NULL;
}

// The node's attribute, or else the default, or else NULL.
static const Attribute *find_attribute(const Call *call, const char *name) {
    const Parameter *parameter = signature_parameter(call->signature, name);
    const Attribute *given = given_attribute(call, parameter);
    return given || !parameter ? given : parameter->preset;
}

bool call_has(const Call *call, const char *name) {
    return given_input(call, name) >= 0 ||
           given_attribute(call, signature_parameter(call->signature, name));
}

Tensor *call_tensor(const Call *call, const char *name) {
    int position = given_input(call, name);
    if (position >= 0)
        return call_input(call, position);
    const Attribute *attribute = find_attribute(call, name);
    if (!attribute)
        return NULL;
    if (attribute->kind == ATTRIBUTE_TENSOR)
        return tensor_of_array(call->pool, attribute->tensor);
    ENSURE(call->context, attribute->kind <= ATTRIBUTE_REAL);
    Shape shape =
        attribute->is_list ? TUPLE(graph_size(call->graph, attribute->count)) : (Shape){0};
    if (attribute->kind == ATTRIBUTE_REAL)
        return tensor_constant(call->pool, DTYPE_FLOAT64, shape, attribute->reals);
    return tensor_constant(call->pool, DTYPE_INT64, shape, attribute->integers);
}

Expr call_scalar(const Call *call, const char *name, DType dtype) {
    int position = given_input(call, name);
    if (position >= 0 && !call->node->inputs.items[position].name) {
        Operand operand = call->node->inputs.items[position];
        return expr_cast(expr_constant(call->pool, operand.number_type, operand.number), dtype);
    }
    Tensor *tensor = call_tensor(call, name);
    return tensor ? expr_cast(only_element(tensor, name), dtype) : NULL;
}

static ExprList elements_by(const Call *call, const char *name,
                            const Expr *(*find)(const Call *, Tensor *)) {
    Tensor *tensor = call_tensor(call, name);
    if (!tensor)
        return (ExprList){0};
    if (shape_max_count(tensor->shape) > INT32_MAX)
        fail(call->context, "%s, which is too long a list", describe_shape(tensor, name));
    return (ExprList){.items = (Expr *)find(call, tensor),
                      .count = (int)shape_max_count(tensor->shape)};
}

ExprList call_list(const Call *call, const char *name) {
    return elements_by(call, name, call_values);
}

static Scalar known_number(const Call *call, const char *name, Expr element, DType dtype) {
    if (!expr_is_constant(element))
        fail(call->context,
             "%s must be known at compile time, but it holds %s; give --dim a single size", name,
             expr_text(element));
    return expr_cast(element, dtype)->value;
}

Integers call_integers(const Call *call, const char *name) {
    const Attribute *attribute = given_input(call, name) < 0 ? find_attribute(call, name) : NULL;
    if (attribute && attribute->kind == ATTRIBUTE_INTEGER)
        return (Integers){attribute->count, attribute->integers};
    ExprList elements = elements_by(call, name, call_elements);
    int64_t *integers = NEW(call->context, int64_t, elements.count);
    FOR_EACH (element, elements)
        integers[element_at] = known_number(call, name, element, DTYPE_INT64).integer;
    return (Integers){elements.count, integers};
}

Reals call_reals(const Call *call, const char *name) {
    const Attribute *attribute = given_input(call, name) < 0 ? find_attribute(call, name) : NULL;
    if (attribute && attribute->kind == ATTRIBUTE_REAL)
        return (Reals){attribute->count, attribute->reals};
    ExprList elements = elements_by(call, name, call_elements);
    double *reals = NEW(call->context, double, elements.count);
    FOR_EACH (element, elements)
        reals[element_at] = known_number(call, name, element, DTYPE_FLOAT64).real;
    return (Reals){elements.count, reals};
}

// Whether there is a value. There must not be several, and an input must have one.
static bool has_one(const Call *call, const char *name, int count) {
    if (count > 1 || (count == 0 && given_input(call, name) >= 0))
        fail(call->context, "%s must hold one value, but it has %d", name, count);
    return count == 1;
}

int64_t call_integer(const Call *call, const char *name) {
    Integers integers = call_integers(call, name);
    return has_one(call, name, integers.count) ? integers.at[0] : 0;
}

bool call_flag(const Call *call, const char *name) { return call_integer(call, name) != 0; }

double call_real(const Call *call, const char *name) {
    Reals reals = call_reals(call, name);
    return has_one(call, name, reals.count) ? reals.at[0] : 0;
}

StringList call_strings(const Call *call, const char *name) {
    const Attribute *attribute = find_attribute(call, name);
    StringList strings = {0};
    for (int k = 0; attribute && k < attribute->count; k++)
        PUSH(call->context, strings, attribute->strings[k]);
    return strings;
}

const char *call_string(const Call *call, const char *name) {
    const Attribute *attribute = find_attribute(call, name);
    return attribute ? attribute->strings[0] : NULL;
}

int call_choice(const Call *call, const char *name) {
    const char *word = call_string(call, name);
    int choice = word ? strings_find(signature_parameter(call->signature, name)->choices, word) : 0;
    ENSURE(call->context, choice >= 0);
    return choice;
}

DType call_dtype(const Call *call, const char *name) {
    const char *spelling = call_string(call, name);
    return spelling ? dtype_from_spelling(call->context, spelling) : DTYPE_NONE;
}

const Model *call_graph(const Call *call, const char *name) {
    const Attribute *attribute = find_attribute(call, name);
    return attribute ? attribute->graph : NULL;
}

static Tuple sizes_from(const Call *call, const char *name, bool is_signed) {
    const Attribute *attribute = given_input(call, name) < 0 ? find_attribute(call, name) : NULL;
    bool is_text = attribute && attribute->kind == ATTRIBUTE_STRING;
    ExprList elements = is_text ? (ExprList){0} : call_list(call, name);
    Tuple sizes = {.rank = is_text ? attribute->count : elements.count};
    if (sizes.rank > MAX_AXES)
        fail(call->context, "%s has %d entries, but no tensor has more than %d axes", name,
             sizes.rank, MAX_RANK);
    for (int k = 0; is_text && k < sizes.rank; k++)
        sizes.at[k] = parse_size(call->scope->build, attribute->strings[k]);
    FOR_EACH (element, elements)
        sizes.at[element_at] = call_amount(call, element, is_signed ? -INT32_MAX : 0, INT64_MAX);
    return sizes;
}

Tuple call_sizes(const Call *call, const char *name) { return sizes_from(call, name, true); }

Shape call_shape(const Call *call, const char *name) {
    Shape shape = sizes_from(call, name, false);
    require_rank_limit(call->context, shape.rank);
    for (int axis = 0; axis < shape.rank; axis++) {
        if (!sizes_satisfy(call->graph, index_nonnegative(shape.at[axis])))
            fail(call->context, "%s is %s, but its entries must not be negative", name,
                 shape_text(call->context, shape));
        shape.at[axis] = index_max(shape.at[axis], graph_size(call->graph, 0));
    }
    return shape;
}

int call_axis(const Call *call, const char *name, int rank) {
    return axis_resolve(call->context, call_integer(call, name), rank);
}

Axes call_axes(const Call *call, const char *name, int rank) {
    return axes_resolve(call->context, call_integers(call, name), rank, NULL);
}
