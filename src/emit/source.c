// Prints model.c: the declarations, the engine, the weights, and the functions of the API.
#include <inttypes.h>

#include "emit/engine.h"
#include "emit/gpu/source.h"
#include "emit/run.h"
#include "emit/scalars/values.h"
#include "emit/user_code.h"
#include "emit/weights.h"

static void append_init(Text *text, const Interface *interface) {
    append_init_signature(text, interface);
    append_prefixed(text, interface,
                    " {\n"
                    "    if (!context)\n"
                    "        return @_ERROR_ARGUMENT;\n"
                    "    memset(context, 0, sizeof *context);\n"
                    "    context->workspace = workspace;\n");
    if (interface->weights != WEIGHTS_EXTERN)
        text_add(text, "    context->weights = &graphcc_weights;\n");
    append_prefixed(
        text, interface,
        "    return graphcc_is_bad(workspace, @_WORKSPACE_ALIGN) ? @_ERROR_ARGUMENT : @_OK;\n"
        "}\n\n");
}

static void append_reset(Text *text, const Interface *interface) {
    append_prefixed(text, interface,
                    "int $_reset($_context *context) {\n"
                    "    if (!context)\n"
                    "        return @_ERROR_ARGUMENT;\n");
    append_empty_lengths(text, interface);
    FOR_EACH (field, interface->names.state_fields)
        if (!graph_state_length(interface->schedule->graph, field_at))
            text_printf(text, "    memset(context->%s, 0, sizeof context->%s);\n", field, field);
    append_prefixed(text, interface, "    return @_OK;\n}\n\n");
}

static void append_set_weights(Text *text, const Interface *interface) {
    append_prefixed(text, interface,
                    "int $_set_weights($_context *context, const void *data, size_t bytes) {\n"
                    "    if (!context || graphcc_is_bad(data, @_WEIGHTS_ALIGN))\n"
                    "        return @_ERROR_ARGUMENT;\n"
                    "    if (bytes != @_WEIGHTS_BYTES || !graphcc_is_ours(data))\n"
                    "        return @_ERROR_WEIGHTS;\n"
                    "    context->weights = data;\n"
                    "    return @_OK;\n"
                    "}\n\n");
}

// A state is read from the context, and its next value is written to the workspace.
static void append_buffers(Text *text, const Interface *interface) {
    const Schedule *schedule = interface->schedule;
    const Graph *graph = schedule->graph;
    text_add(text, "    void *const buffers[] = {");
    FOR_EACH (name, interface->names.parameters) {
        int output = name_at - graph->inputs.count;
        if (name)
            text_printf(text, "(void *)%s, ", name);
        else if (output < 0)
            text_printf(text, "context->%s, ",
                        interface->names.state_fields.items[graph->state_count + output]);
        else if (is_in_place(schedule, output - graph->outputs.count + graph->state_count))
            text_add(text, "0, ");
        else
            text_printf(text, "(char *)context->workspace + %" PRId64 ", ",
                        schedule->buffers[graph->outputs.items[output]->id].offset);
    }
    text_add(text, "0};\n");
}

static void append_results(Text *text, const Interface *interface) {
    const Graph *graph = interface->schedule->graph;
    Writer writer = begin_results(interface);
    FOR_EACH (field, interface->names.state_fields)
        if (!is_in_place(interface->schedule, field_at))
            write_line(&writer, "memcpy(context->%s, buffers[%d], %s);", field,
                       interface->names.parameters.count - graph->state_count + field_at,
                       bytes_code(&writer, graph_state(graph, field_at)));
    end_results(text, interface, &writer);
}

static void append_run(Text *text, const Interface *interface) {
    append_run_signature(text, interface, false);
    append_prefixed(
        text, interface,
        " {\n    if (!context || graphcc_is_bad(context->workspace, @_WORKSPACE_ALIGN)");
    append_argument_tests(text, interface, false);
    append_prefixed(text, interface,
                    ")\n        return @_ERROR_ARGUMENT;\n    if (!context->weights");
    if (interface->weights == WEIGHTS_INCLUDE)
        text_add(text, " || !graphcc_is_ours(context->weights)");
    append_prefixed(text, interface, ")\n        return @_ERROR_WEIGHTS;\n");
    append_size_tests(text, interface);
    append_buffers(text, interface);
    append_sizes(text, interface);
    text_add(
        text,
        "    const graphcc_call call = {buffers, (unsigned char *)context->workspace,\n"
        "                               (const unsigned char *)context->weights, sizes, 0, 0};\n"
        "    int status = graphcc_execute(&call);\n");
    append_results(text, interface);
    text_add(text, "    return status;\n}\n");
}

void emit_source(const Schedule *schedule, const EmitOptions *options, Sink sink) {
    Interface interface = interface_new(schedule, options);
    if (interface.platform) {
        emit_gpu_source(&interface, sink);
        return;
    }
    Text text = {.context = schedule->graph->context}, declarations = text, api = text, end = text;
    text_add(&text, "// Generated by graphcc. Do not edit.\n"
                    "// Build it with: cc -O2 -march=native -c, and link with -lm.\n");
    append_declarations(&declarations, &interface);
    append_prefixed(&declarations, &interface,
                    "\n#if @_WORKSPACE_BYTES > PTRDIFF_MAX || @_WEIGHTS_BYTES > PTRDIFF_MAX\n"
                    "#error \"the model is too large for this machine's addresses\"\n#endif\n\n");
    Writer results = begin_results(&interface);
    bool is_open = append_engine(&text, schedule, text_string(&declarations),
                                 text_string(&results.text), interface.names.prefix);
    sink.write(sink.target, text.data, text.length);
    if (interface.weights != WEIGHTS_EXTERN)
        emit_embedded_weights(&interface, sink);
    append_test_helpers(&end, &interface);
    append_init(&api, &interface);
    append_reset(&api, &interface);
    if (interface.weights == WEIGHTS_EXTERN)
        append_set_weights(&api, &interface);
    append_run(&api, &interface);
    append_in_c_linkage(&end, text_string(&api));
    append_user_code(&end, schedule->graph->pool->user_code, interface.names.prefix);
    text_add(&end, is_open ? "\n#endif\n" : "");
    sink.write(sink.target, end.data, end.length);
}
