// Prints model.c: the declarations, the engine, the weights, and the functions of the API.
#include <inttypes.h>

#include "emit/engine.h"
#include "emit/scalars/values.h"
#include "emit/user_code.h"
#include "emit/weights.h"

static void append_init(Text *text, const Interface *interface) {
    append_prefixed(text, interface,
                    "int $_init($_context *context, void *workspace) {\n"
                    "    if (!context)\n"
                    "        return @_ERROR_ARGUMENT;\n"
                    "    memset(context, 0, sizeof *context);\n"
                    "    context->workspace = workspace;\n");
    if (interface->weights != WEIGHTS_EXTERN)
        text_add(text, "    context->weights = GRAPHCC_WEIGHTS;\n");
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
    FOR_EACH (field, interface->names.state_fields)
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

static void append_helpers(Text *text, const Interface *interface) {
    text_printf(text, "static int graphcc_is_bad(const void *pointer, size_t alignment) {\n"
                      "    return !pointer || (uintptr_t)pointer %% alignment != 0;\n"
                      "}\n\n");
    if (interface->weights == WEIGHTS_SOURCE)
        return;
    text_printf(text,
                "// The weight file ends with a hash of its contents.\n"
                "static int graphcc_is_ours(const void *weights) {\n"
                "    uint64_t hash;\n"
                "    memcpy(&hash, (const unsigned char *)weights + %" PRId64 ", sizeof hash);\n"
                "    return hash == UINT64_C(0x%016" PRIx64 ");\n"
                "}\n\n",
                weight_file_bytes(interface->schedule) - WEIGHT_HASH_BYTES,
                weight_hash(interface->schedule));
}

// The test that none of the caller's sizes is a zero that makes the count zero, after " && ".
static const char *has_elements_code(const Interface *interface, Size count) {
    const Graph *graph = interface->schedule->graph;
    Text code = {.context = graph->context};
    FOR_EACH (symbol, graph->symbols)
        if (symbol->low == 0 && !graph_measures(graph, symbol_at) &&
            index_is(expr_replace(count, symbol, index_constant(graph->pool, 0)), 0))
            text_printf(&code, " && context->%s", interface->names.size_fields.items[symbol_at]);
    return text_string(&code);
}

// A tensor that has no elements may be a null pointer.
static void append_argument_tests(Text *text, const Interface *interface, TensorList tensors,
                                  int first) {
    FOR_EACH (tensor, tensors) {
        const char *name = interface->names.parameters.items[first + tensor_at];
        Size count = shape_count(tensor->pool, tensor->shape);
        const char *has_elements = has_elements_code(interface, count);
        if (!name || count->high == 0)
            continue;
        text_printf(text, " ||\n        %sgraphcc_is_bad(%s, sizeof *%s)%s%s",
                    *has_elements ? "(" : "", name, name, has_elements, *has_elements ? ")" : "");
    }
}

static void append_size_tests(Text *text, const Interface *interface) {
    const Names *names = &interface->names;
    FOR_EACH (symbol, interface->schedule->graph->symbols)
        if (!graph_measures(interface->schedule->graph, symbol_at))
            text_printf(text,
                        "    if (context->%s - %" PRId64 " > %" PRId64
                        ")\n        return %s_ERROR_SIZE;\n",
                        names->size_fields.items[symbol_at], symbol->low,
                        symbol->high - symbol->low, names->macro_prefix);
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
        else
            text_printf(text, "(char *)context->workspace + %" PRId64 ", ",
                        schedule->buffers[graph->outputs.items[output]->id].offset);
    }
    text_add(text, "0};\n");
}

// What a call that succeeds leaves in the context.
static void append_results(Text *text, const Interface *interface) {
    const Graph *graph = interface->schedule->graph;
    if (!graph->state_count && !interface->names.axis_fields.count)
        return;
    Writer writer = writer_new(text->context);
    FOR_EACH (symbol, graph->symbols)
        bind_local(&writer, symbol, FORM_SCALAR,
                   format_string(text->context, "(ptrdiff_t)sizes[%d]", symbol_at));
    write_open(&writer, "if (status == %s_OK)", interface->names.macro_prefix);
    FOR_EACH (field, interface->names.axis_fields)
        write_line(&writer, "context->%s = (size_t)%s;", field.name,
                   write_index_operand(&writer, field.size));
    FOR_EACH (field, interface->names.state_fields) {
        Size count = shape_count(graph->pool, graph_state(graph, field_at)->shape);
        write_line(&writer, "memcpy(context->%s, buffers[%d], sizeof *context->%s * (size_t)%s);",
                   field, interface->names.parameters.count - graph->state_count + field_at, field,
                   write_index_operand(&writer, count));
    }
    write_close(&writer);
    text_add(text, text_string(&writer.text));
}

static void append_run(Text *text, const Interface *interface) {
    const Graph *graph = interface->schedule->graph;
    append_run_signature(text, interface);
    append_prefixed(
        text, interface,
        " {\n    if (!context || graphcc_is_bad(context->workspace, @_WORKSPACE_ALIGN)");
    append_argument_tests(text, interface, graph->inputs, 0);
    append_argument_tests(text, interface, graph->outputs, graph->inputs.count);
    append_prefixed(text, interface,
                    ")\n        return @_ERROR_ARGUMENT;\n    if (!context->weights");
    if (interface->weights == WEIGHTS_INCLUDE)
        text_add(text, " || !graphcc_is_ours(context->weights)");
    append_prefixed(text, interface, ")\n        return @_ERROR_WEIGHTS;\n");
    append_size_tests(text, interface);
    append_buffers(text, interface);
    text_printf(text, "    size_t sizes[%d] = {", graph->symbols.count + 1);
    FOR_EACH (field, interface->names.size_fields)
        if (!graph_measures(graph, field_at))
            text_printf(text, "context->%s, ", field);
    text_add(text, "0};\n"
                   "    const graphcc_call call = {buffers, context->workspace, context->weights, "
                   "sizes, 0, 0};\n"
                   "    int status = graphcc_execute(&call);\n");
    FOR_EACH (field, interface->names.size_fields)
        if (field && graph_measures(graph, field_at))
            text_printf(text, "    context->%s = sizes[%d];\n", field, field_at);
    append_results(text, interface);
    text_add(text, "    return status;\n}\n");
}

void emit_source(const Schedule *schedule, const EmitOptions *options, Sink sink) {
    Interface interface = interface_new(schedule, options);
    Text text = {.context = schedule->graph->context}, declarations = text, api = text;
    text_add(&text, "// Generated by graphcc. Do not edit.\n"
                    "// Build it with: cc -O2 -march=native -c, and link with -lm.\n");
    append_declarations(&declarations, &interface);
    text_add(&declarations, "\n");
    bool is_open =
        append_engine(&text, schedule, text_string(&declarations), interface.names.prefix);
    sink.write(sink.target, text.data, text.length);
    if (interface.weights != WEIGHTS_EXTERN)
        emit_embedded_weights(&interface, sink);
    append_helpers(&api, &interface);
    append_init(&api, &interface);
    append_reset(&api, &interface);
    if (interface.weights == WEIGHTS_EXTERN)
        append_set_weights(&api, &interface);
    append_run(&api, &interface);
    append_user_code(&api, schedule->graph->pool->user_code, interface.names.prefix);
    text_add(&api, is_open ? "\n#endif\n" : "");
    sink.write(sink.target, api.data, api.length);
}
