// Prints model.cu, or model.c for OpenCL: the declarations, the engine, the weights and the API.
#include "emit/gpu/source.h"

#include "emit/run.h"
#include "emit/scalars/values.h"
#include "emit/user_code.h"
#include "emit/weights.h"

#define DEVICE "    gk_device *device = context ? (gk_device *)context->device : 0;\n"
#define STATUS "device->driver.report.status"

// The number of a state's memory, and of that for its next value.
static int state_memory(const Graph *graph, int state, bool is_next) {
    is_next &= !graph->growths[state].appends;
    return graph->inputs.count + (is_next ? graph->outputs.count : 0) - graph->state_count + state;
}

static void append_reset(Text *text, const Interface *interface) {
    const Graph *graph = interface->schedule->graph;
    append_prefixed(text, interface,
                    "int $_reset($_context *context) {\n" DEVICE
                    "    if (!device)\n        return @_ERROR_ARGUMENT;\n");
    append_empty_lengths(text, interface);
    FOR_EACH (field, interface->names.state_fields) {
        int memory = state_memory(graph, field_at, false);
        text_printf(text,
                    "    gk_own(device, %d);\n    gk_clear(&device->driver, gk_own(device, %d), "
                    "(size_t)gk_memory_bytes[%d]);\n"
                    "    context->%s = (%s *)device->owned[%d];\n",
                    state_memory(graph, field_at, true), memory, memory, field,
                    memory_type(interface, graph_state(graph, field_at)), memory);
    }
    text_add(text, "    return " STATUS ";\n}\n\n");
}

static void append_set_weights(Text *text, const Interface *interface) {
    append_prefixed(text, interface, interface->weights == WEIGHTS_EXTERN ? "" : "static ");
    append_prefixed(
        text, interface,
        "int $_set_weights($_context *context, const void *data, size_t bytes) {\n" DEVICE
        "    if (!device || graphcc_is_bad(data, @_WEIGHTS_ALIGN))\n        return "
        "@_ERROR_ARGUMENT;\n"
        "    if (bytes != @_WEIGHTS_BYTES");
    text_add(text, interface->weights == WEIGHTS_SOURCE ? "" : " || !graphcc_is_ours(data)");
    append_prefixed(
        text, interface,
        ")\n        return @_ERROR_WEIGHTS;\n"
        "    gk_upload(device, GK_WEIGHTS, 0, data, (size_t)gk_memory_bytes[GK_WEIGHTS]);\n"
        "    context->weights = data;\n    return " STATUS ";\n}\n\n");
}

static void append_lifetime(Text *text, const Interface *interface) {
    append_init_signature(text, interface);
    append_prefixed(text, interface,
                    " {\n    if (!context)\n        return @_ERROR_ARGUMENT;\n"
                    "    memset(context, 0, sizeof *context);\n"
                    "    if (gk_is_misaligned(workspace))\n        return @_ERROR_ARGUMENT;\n"
                    "    context->device = gk_device_new(queue, -1, workspace);\n"
                    "    int status = context->device ? $_reset(context) : @_ERROR_MEMORY;\n");
    append_prefixed(text, interface,
                    interface->weights == WEIGHTS_EXTERN
                        ? "    return status;\n}\n\n"
                        : "    return status ? status : $_set_weights(context, &graphcc_weights, "
                          "@_WEIGHTS_BYTES);\n}\n\n");
    append_prefixed(text, interface,
                    "const char *$_message(const $_context *context) {\n" DEVICE
                    "    return device ? device->driver.report.message : \"\";\n}\n\n"
                    "void $_free($_context *context) {\n" DEVICE "    gk_device_free(device);\n"
                    "    if (context)\n        context->device = 0;\n}\n\n");
}

// A state of one size trades places with its next value. Any other keeps its cells beyond this
// run's.
static void write_next_state(Writer *writer, const Interface *interface, int state) {
    const Graph *graph = interface->schedule->graph;
    int now = state_memory(graph, state, false), next = state_memory(graph, state, true);
    const Tensor *tensor = graph_state(graph, state);
    if (now == next)
        return;
    if (!shape_is_fixed(tensor->shape)) {
        write_line(writer, "gk_copy(&device->driver, device->owned[%d], device->owned[%d], %s);",
                   now, next, bytes_code(writer, tensor));
        return;
    }
    write_line(
        writer,
        "device->owned[%d] = device->memories[%d], device->owned[%d] = device->memories[%d];", now,
        next, next, now);
    write_line(writer, "gk_own(device, %d), gk_own(device, %d);", now, next);
    write_line(writer, "context->%s = (%s *)device->owned[%d];",
               interface->names.state_fields.items[state], memory_type(interface, tensor), now);
}

static void append_run(Text *text, const Interface *interface, bool on_host) {
    append_run_signature(text, interface, on_host);
    text_add(text, " {\n" DEVICE "    if (!device");
    append_argument_tests(text, interface, !on_host);
    append_prefixed(text, interface,
                    ")\n        return @_ERROR_ARGUMENT;\n"
                    "    if (" STATUS ")\n        return " STATUS ";\n"
                    "    if (!context->weights)\n        return @_ERROR_WEIGHTS;\n");
    append_size_tests(text, interface);
    append_sizes(text, interface);
    text_add(text, on_host ? "    void *const buffers[] = {" : "");
    FOR_EACH (name, interface->names.parameters) {
        if (on_host)
            text_printf(text, "(void *)%s, ", name ? name : "0");
        else if (name)
            text_printf(
                text,
                "    device->memories[%d] = %s ? (gk_memory)%s : device->memories[GK_WORKSPACE];\n",
                name_at, name, name);
    }
    text_add(text, on_host ? "0};\n    graphcc_copy_in(device, buffers, sizes);\n" : "");
    text_add(text, "    const graphcc_call call = {0, device->host, (const unsigned char "
                   "*)context->weights, sizes, 0, 0, device};\n"
                   "    int status = graphcc_execute(&call);\n");
    text_add(text, on_host ? "    if (!status)\n        graphcc_copy_out(device, buffers, "
                             "sizes);\n    gk_wait(&device->driver);\n"
                           : "");
    Writer writer = begin_results(interface);
    for (int k = 0; k < interface->schedule->graph->state_count; k++)
        write_next_state(&writer, interface, k);
    end_results(text, interface, &writer);
    text_add(text, "    return status ? status : " STATUS ";\n}\n\n");
}

void emit_gpu_source(const Interface *interface, Sink sink) {
    const Graph *graph = interface->schedule->graph;
    Text text = {.context = graph->context}, api = text;
    text_printf(&text, "// Generated by graphcc. Do not edit.\n// Build it with: %s.\n",
                interface->platform == PLATFORM_CUDA ? "nvcc -arch=native -c"
                                                     : "cc -O2 -c, and link with -lOpenCL -lm");
    append_declarations(&text, interface);
    text_add(&text, "\n" GPU_HEADERS);
    append_wrapper_declarations(&text, graph->pool->user_code, false);
    Writer results = begin_results(interface);
    append_gpu_engine(&text, interface->schedule, interface->platform,
                      (Dialect){.declarations = "", .later = text_string(&results.text)});
    sink.write(sink.target, text.data, text.length);
    if (interface->weights != WEIGHTS_EXTERN)
        emit_embedded_weights(interface, sink);
    append_test_helpers(&api, interface);
    append_set_weights(&api, interface);
    append_reset(&api, interface);
    append_lifetime(&api, interface);
    append_run(&api, interface, false);
    append_run(&api, interface, true);
    append_user_code(&api, graph->pool->user_code, interface->names.prefix);
    sink.write(sink.target, api.data, api.length);
}
