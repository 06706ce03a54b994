// The row and the builder of an operator that is written in C.
#include "ops/user.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"
#include "ops/call.h"
#include "ops/shared/elementwise.h"

static bool is_attribute(const Call *call, const char *parameter) {
    return parameter && call_has(call, parameter);
}

static Tensor *build_call(Call *call) {
    const UserFunction *function = &call->pool->user_code->functions.items[call->datum];
    TensorList inputs = call_inputs(call, 0);
    int open = 0;
    for (int k = 0; k < function->arity; k++)
        open += !is_attribute(call, function->parameters[k]);
    if (inputs.count != open)
        fail(call->context,
             "%s() has %d parameter(s), but the node gives %d input(s) and %d attribute(s)",
             function->name, function->arity, inputs.count, function->arity - open);

    Expr elements[MAX_ARITY], arguments[MAX_ARITY];
    Shape shape = broadcast_elements(call->graph, inputs.items, inputs.count, elements);
    for (int k = 0, next = 0; k < function->arity; k++)
        arguments[k] = is_attribute(call, function->parameters[k])
                           ? call_scalar(call, function->parameters[k], function->types[k])
                           : elements[next++];
    // C has no narrow floats, so a function of floats keeps the type of a narrow input.
    DType first = inputs.items[0]->dtype;
    return build_map(call->graph, shape, expr_call(function, arguments),
                     dtype_computed(first) == function->result ? first : function->result);
}

const Operator *user_operator(Context *context, const UserCode *code, int position) {
    const UserFunction *function = &code->functions.items[position];
    Text signature = {.context = context};
    text_printf(&signature, "%s(operands_...", function->name);
    for (int k = 0, count = 0; k < function->arity; k++) {
        DType dtype = function->types[k];
        const char *type = dtype == DTYPE_BOOL ? "bool" : dtype_is_float(dtype) ? "real" : "int";
        if (function->parameters[k])
            text_printf(&signature, "%s %s: %s?", count++ ? "," : ";", function->parameters[k],
                        type);
    }
    text_add(&signature, ")");
    Operator row = {.signature = text_string(&signature),
                    .summary = "A function in C.",
                    .build = build_call,
                    .datum = position};
    return duplicate(context, &row, 1, sizeof row);
}

static bool is_same_name(const char *a, const char *b) {
    for (;; a++, b++) {
        a += strspn(a, "_");
        b += strspn(b, "_");
        if (!*a || tolower((unsigned char)*a) != tolower((unsigned char)*b))
            return !*a && !*b;
    }
}

int match_onnx_operator(const UserCode *code, const char *op) {
    const char *name = strrchr(op, '.') + 1;
    int found = -1;
    FOR_EACH (function, code->functions)
        if (strcmp(function.name, name) == 0 || (found < 0 && is_same_name(function.name, name)))
            found = function_at;
    return found;
}
