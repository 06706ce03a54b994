// Checking a node's inputs, outputs and attributes against its operator's signature.
#include <errno.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/suggest.h"
#include "base/text.h"
#include "ops/signature.h"

static void check_count(Context *context, const Ports *list, const char *noun, int count) {
    if (count >= list->least && count <= list->most)
        return;
    Text text = {.context = context};
    text_printf(&text, "%d", list->least);
    if (list->most == INT_MAX)
        text_add(&text, " or more");
    else if (list->most > list->least)
        text_printf(&text, " to %d", list->most);
    text_printf(&text, " %s%s", noun, list->least == 1 && list->most == 1 ? "" : "s");
    FOR_EACH (port, list->ports)
        text_printf(&text, "%s%s%s", port_at ? ", " : " (", port.name,
                    port_at == list->ports.count - 1 ? ")" : "");
    fail(context, "the operator has %s, but the node gives %d", text_string(&text), count);
}

static void check_ports(Context *context, const Signature *signature, const ModelNode *node) {
    int count = node->inputs.count;
    while (count > signature->inputs.most && node->inputs.items[count - 1].name &&
           !node->inputs.items[count - 1].name[0])
        count--;
    check_count(context, &signature->inputs, "input", count);
    check_count(context, &signature->outputs, "output", node->outputs.count);
    for (int k = 0; k < count; k++) {
        const Port *port = signature_input(signature, k);
        const char *name = node->inputs.items[k].name;
        if (name && !name[0] && !port->is_optional)
            fail(context, "input %d (%s) cannot be left out", k + 1, port->name);
    }
}

static Attribute *copy_attribute(Context *context, const Attribute *attribute) {
    return duplicate(context, attribute, 1, sizeof *attribute);
}

const Attribute *attribute_as_numbers(Context *context, const Attribute *attribute) {
    int64_t *integers = NEW(context, int64_t, attribute->count);
    double *reals = NEW(context, double, attribute->count);
    bool is_whole = true;
    for (int k = 0; k < attribute->count; k++) {
        const char *text = attribute->strings[k];
        char *end = NULL;
        errno = 0;
        integers[k] = strtoll(text, &end, 10);
        is_whole &= !*end && !errno;
        reals[k] = strtod(text, &end);
        if (*end || end == text)
            return NULL;
    }
    Attribute *numbers = copy_attribute(context, attribute);
    numbers->kind = is_whole ? ATTRIBUTE_INTEGER : ATTRIBUTE_REAL;
    if (is_whole)
        numbers->integers = integers;
    else
        numbers->reals = reals;
    return numbers;
}

// Each of these gives NULL if the attribute does not hold what is wanted.

static const Attribute *as_integers(Context *context, const Attribute *attribute) {
    if (attribute->kind != ATTRIBUTE_REAL)
        return attribute->kind == ATTRIBUTE_INTEGER ? attribute : NULL;
    int64_t *integers = NEW(context, int64_t, attribute->count);
    for (int k = 0; k < attribute->count; k++) {
        double real = attribute->reals[k];
        if (real != floor(real) || fabs(real) >= 0x1p63)
            return NULL;
        integers[k] = (int64_t)real;
    }
    Attribute *whole = copy_attribute(context, attribute);
    whole->kind = ATTRIBUTE_INTEGER;
    whole->integers = integers;
    return whole;
}

// JSON has to spell infinities and NaN as strings.
static const Attribute *as_reals(Context *context, const Attribute *attribute) {
    if (attribute->kind != ATTRIBUTE_STRING)
        return attribute->kind <= ATTRIBUTE_REAL ? attribute : NULL;
    const Attribute *numbers = attribute_as_numbers(context, attribute);
    for (int k = 0; numbers && numbers->kind == ATTRIBUTE_REAL && k < numbers->count; k++)
        if (!isfinite(numbers->reals[k]))
            return numbers;
    return NULL;
}

static const Attribute *as_type(Context *context, const Attribute *attribute, ParameterType type) {
    bool is_text = attribute->kind == ATTRIBUTE_STRING;
    switch (type) {
    case PARAMETER_INT:
    case PARAMETER_INTS: return as_integers(context, attribute);
    case PARAMETER_BOOL:
        attribute = as_integers(context, attribute);
        return attribute && (uint64_t)attribute->integers[0] <= 1 ? attribute : NULL;
    case PARAMETER_REAL:
    case PARAMETER_REALS: return as_reals(context, attribute);
    case PARAMETER_SIZES: return is_text ? attribute : as_integers(context, attribute);
    case PARAMETER_TENSOR: return attribute->kind == ATTRIBUTE_TENSOR ? attribute : NULL;
    case PARAMETER_GRAPH: return attribute->kind == ATTRIBUTE_GRAPH ? attribute : NULL;
    default: return is_text || attribute->count == 0 ? attribute : NULL;
    }
}

// A single value may stand for a list of one.
static const Attribute *convert(Context *context, const Parameter *parameter,
                                const Attribute *attribute) {
    bool fits = parameter_is_list(parameter) || !attribute->is_list;
    const Attribute *converted = fits ? as_type(context, attribute, parameter->type) : NULL;
    if (!converted)
        fail(context, "attribute \"%s\" must be %s", parameter->name,
             parameter_type_text(context, parameter));
    if (parameter->type == PARAMETER_CHOICE &&
        strings_find(parameter->choices, converted->strings[0]) < 0)
        fail(context, "attribute \"%s\" is \"%s\", but must be %s", parameter->name,
             converted->strings[0], parameter_type_text(context, parameter));
    return converted;
}

static _Noreturn void fail_unknown(Context *context, const Signature *signature, const char *name) {
    Suggestion suggestion = {.written = name};
    Text known = {.context = context};
    text_add(&known,
             signature->parameters.count ? "; the operator has " : "; the operator has none");
    FOR_EACH (parameter, signature->parameters) {
        suggestion_consider(&suggestion, parameter.name);
        text_printf(&known, "%s%s", parameter_at ? ", " : "", parameter.name);
    }
    fail(context, "unknown attribute \"%s\"%s", name,
         suggestion.nearest ? suggestion_text(context, &suggestion) : text_string(&known));
}

// Converters write "" for an ONNX choice that they mean to leave out.
static bool is_blank(const ModelNode *node, const Parameter *parameter,
                     const Attribute *attribute) {
    return strncmp(node->op, "onnx.", strlen("onnx.")) == 0 &&
           parameter->type == PARAMETER_CHOICE && attribute->kind == ATTRIBUTE_STRING &&
           attribute->count == 1 && !*attribute->strings[0];
}

const Attribute **signature_bind(Context *context, const Signature *signature,
                                 const ModelNode *node) {
    check_ports(context, signature, node);
    const Attribute **given = NEW(context, const Attribute *, signature->parameters.count);
    for (int k = 0; k < node->attributes.count; k++) {
        const Attribute *attribute = &node->attributes.items[k];
        const Parameter *parameter = signature_parameter(signature, attribute->name);
        if (!parameter)
            fail_unknown(context, signature, attribute->name);
        const Attribute **slot = &given[parameter - signature->parameters.items];
        if (*slot)
            fail(context, "attribute \"%s\" is given twice", attribute->name);
        if (!is_blank(node, parameter, attribute))
            *slot = convert(context, parameter, attribute);
    }
    FOR_EACH (parameter, signature->parameters)
        if (parameter.is_required && !given[parameter_at])
            fail(context, "attribute \"%s\" is missing; it must be %s", parameter.name,
                 parameter_type_text(context, &parameter));
    return given;
}
