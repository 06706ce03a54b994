// Names functions, and says in a comment what each is for.
#include "emit/functions.h"

#include "emit/names.h"
#include "ir/print.h"

const char *describe_origins(Context *context, const Node *node) {
    Text text = {.context = context};
    FOR_EACH (origin, node->origins)
        text_printf(&text, *origin->name ? "%s%s \"%s\"" : "%s%s%s", origin_at ? ", " : "",
                    origin->op, origin->name);
    return comment_text(context, text.length ? text_string(&text) : "copy");
}

static const char *describe_shapes(Context *context, const Node *node) {
    Text text = {.context = context};
    TensorList inputs = node_inputs(context, node), outputs = node_outputs(context, node);
    FOR_EACH (input, inputs)
        text_printf(&text, "%s%s", input_at ? ", " : "", type_text(input));
    FOR_EACH (output, outputs)
        text_printf(&text, "%s%s",
                    output_at      ? ", "
                    : inputs.count ? " -> "
                                   : "-> ",
                    type_text(output));
    return comment_text(context, text_string(&text));
}

const char *define_function(Functions *functions, const Node *node, const char *helpers,
                            const char *head, const char *body) {
    Context *context = functions->definitions.context;
    const char *code = format_string(context, "%s%s {\n%s}\n\n", helpers, head, body);
    const char *name = map_get(&functions->names, code);
    if (name)
        return name;
    name = format_string(context, "%s%zu", functions->prefix, functions->names.count);
    map_put(context, &functions->names, code, name);
    text_printf(&functions->prototypes, "%s;\n", replaced(context, head, KERNEL_NAME, name));
    text_printf(&functions->definitions, "// %s\n// %s\n%s", describe_origins(context, node),
                describe_shapes(context, node), replaced(context, code, KERNEL_NAME, name));
    return name;
}
