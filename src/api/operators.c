// Describing the operators.
#include "api/objects.h"
#include "ops/reference.h"

typedef struct {
    graphcc_reference form;
    const char *name;
    graphcc_writer *write;
    void *target;
    const graphcc_options *options; // or NULL
} Request;

static void describe(void *self, const void *arguments) {
    const Request *request = arguments;
    Text text = {.context = &((Handle *)self)->context};
    if (!request->write)
        fail_as(text.context, FAILURE_USAGE, "the writer is null");
    if (request->name && request->form != GRAPHCC_REFERENCE_TEXT)
        fail_as(text.context, FAILURE_USAGE,
                "the manual and the schema cover all operators; leave out the name");
    if (request->name)
        append_operator_help(&text, request->name);
    else if (request->form == GRAPHCC_REFERENCE_MARKDOWN)
        append_operator_manual(&text);
    else if (request->form == GRAPHCC_REFERENCE_SCHEMA)
        append_graph_schema(
            &text,
            request->options ? settle_user_code(text.context, &request->options->user_code) : NULL);
    else
        append_operator_list(&text);
    handle_write(self, request->write, request->target, text.data, text.length);
}

graphcc_status graphcc_describe_operators(graphcc_reference form, const char *name,
                                          graphcc_writer *write, void *target,
                                          graphcc_error *error) {
    return handle_call_alone(describe, &(Request){form, name, write, target, NULL}, error);
}

graphcc_status graphcc_describe_schema(const graphcc_options *options, graphcc_writer *write,
                                       void *target, graphcc_error *error) {
    Request request = {GRAPHCC_REFERENCE_SCHEMA, NULL, write, target, options};
    return handle_call_alone(describe, &request, error);
}
