// Prints model.h.
#include <inttypes.h>

#include "base/integer.h"
#include "emit/interface.h"
#include "emit/scalars/values.h"
#include "emit/weights.h"
#include "ir/print.h"
#include "stream/stream.h"

Interface interface_new(const Schedule *schedule, const EmitOptions *options) {
    return (Interface){schedule, choose_names(schedule->graph, options->name),
                       emit_weights_mode(schedule, options->weights), options->platform};
}

void append_prefixed(Text *text, const Interface *interface, const char *pattern) {
    for (; *pattern; pattern++) {
        if (*pattern == '$' || *pattern == '@')
            text_add(text,
                     *pattern == '$' ? interface->names.prefix : interface->names.macro_prefix);
        else
            text_append(text, pattern, 1);
    }
}

static void append_period(Text *text, const Interface *interface) {
    const Stream *stream = interface->schedule->graph->stream;
    text_printf(
        text,
        "// Each call takes the next block of a signal along \"%s\". The outputs advance by "
        "whole\n// periods of this many steps; what a block has beyond those waits for the "
        "next call.\n#define %s_PERIOD %" PRId64 "\n\n",
        comment_text(text->context, stream->name), interface->names.macro_prefix, stream->period);
}

static void append_tensor_macros(Text *text, const Interface *interface, int position) {
    Context *context = text->context;
    const Tensor *tensor = graph_argument(interface->schedule->graph, position);
    const char *macro = interface->names.tensor_macros.items[position];
    const char *role = tensor->role == TENSOR_INPUT ? "Input" : "Output";
    const Graph *graph = interface->schedule->graph;
    int end = graph->inputs.count + (tensor->role == TENSOR_INPUT ? 0 : graph->outputs.count);
    if (graph->stream && position >= end - graph->stream->state_count)
        return;
    if (!interface->names.parameters.items[position])
        role = tensor->role == TENSOR_INPUT ? "State" : "Next state";
    text_printf(text, "// %s \"%s\": %s.\n", role,
                comment_text(context, tensor->name ? tensor->name : ""),
                comment_text(context, type_text(tensor)));
    if (tensor->scale != 0)
        text_printf(text,
                    "// Each element stands for (element - ZERO_POINT) * SCALE.\n"
                    "#define %s_SCALE %s\n#define %s_ZERO_POINT (%d)\n",
                    macro, real_literal(context, tensor->scale, false), macro, tensor->zero_point);
    if (graph->stream && graph->stream->paces[position].axis >= 0 && tensor->role != TENSOR_INPUT)
        text_printf(text,
                    "// The delay: along axis %d, so many zeros come before the signal's result.\n"
                    "#define %s_DELAY %" PRId64 "\n",
                    graph->stream->paces[position].axis, macro,
                    graph->stream->paces[position].delay);
    text_printf(text, "#define %s_RANK %d\n", macro, tensor->shape.rank);
    for (int axis = 0; axis < tensor->shape.rank; axis++) {
        Size size = tensor->shape.at[axis];
        text_printf(text, "#define %s_DIM%d%s %" PRId64 "\n", macro, axis,
                    expr_is_constant(size) ? "" : "_MAX", size->high);
    }
    text_printf(text, "#define %s_COUNT%s %" PRId64 "\n\n", macro,
                shape_is_fixed(tensor->shape) ? "" : "_MAX", shape_max_count(tensor->shape));
}

static void append_constants(Text *text, const Interface *interface) {
    const Schedule *schedule = interface->schedule;
    const char *prefix = interface->names.macro_prefix;
    append_prefixed(text, interface,
                    "// Statuses. After a failure the outputs are unspecified.\n"
                    "#define @_OK 0\n"
                    "#define @_ERROR_SIZE 1     // a run-time size is out of bounds\n"
                    "#define @_ERROR_INDEX 2    // an index in the data is out of range\n"
                    "#define @_ERROR_WEIGHTS 3  // the weights are missing or wrong\n"
                    "#define @_ERROR_ARGUMENT 4 // a pointer is null or misaligned\n");
    if (interface->platform)
        append_prefixed(
            text, interface,
            "// After these two, which $_message explains, the context can only be freed.\n"
            "#define @_ERROR_DEVICE 5   // there is no device, or its driver gave an error\n"
            "#define @_ERROR_MEMORY 6   // the device or the host has too little memory\n");
    text_add(text, "\n// The workspace holds nothing between calls, so models may share one.\n");
    text_printf(text, "#define %s_WORKSPACE_BYTES %" PRId64 "\n", prefix,
                schedule->workspace_bytes);
    text_printf(text, "#define %s_WORKSPACE_ALIGN %d\n", prefix, BUFFER_ALIGNMENT);
    text_printf(text, "#define %s_WEIGHTS_BYTES %" PRId64 "\n", prefix,
                weight_file_bytes(schedule));
    text_printf(text, "#define %s_WEIGHTS_ALIGN %d\n\n", prefix, BUFFER_ALIGNMENT);
    if (schedule->graph->stream)
        append_period(text, interface);
    for (int k = 0; k < interface->names.tensor_macros.count; k++)
        append_tensor_macros(text, interface, k);
    FOR_EACH (symbol, schedule->graph->symbols) {
        const char *macro = interface->names.size_macros.items[symbol_at];
        if (macro)
            text_printf(text, "#define %s_MIN %" PRId64 "\n#define %s_MAX %" PRId64 "\n\n", macro,
                        symbol->low, macro, symbol->high);
    }
}

const char *memory_type(const Interface *interface, const Tensor *tensor) {
    return interface->platform == PLATFORM_OPENCL ? "struct _cl_mem"
                                                  : dtype_info(tensor->dtype)->c_type;
}

static void append_state_fields(Text *text, const Interface *interface) {
    const Graph *graph = interface->schedule->graph;
    FOR_EACH (field, interface->names.state_fields) {
        const Tensor *state = graph_state(graph, field_at);
        if (interface->platform)
            text_printf(text, "    %s *%s; // on the device; a call that succeeds may move it\n",
                        memory_type(interface, state), field);
        else if (field_at >= public_state_count(graph))
            text_printf(text, "    %s %s[%" PRId64 "]; // the stream's own\n",
                        dtype_info(state->dtype)->c_type, field,
                        larger(shape_max_count(state->shape), 1));
        else if (graph_state_length(graph, field_at))
            text_printf(
                text, "    %s %s[%" PRId64 "]; // the rows so far, in an order of graphcc's own\n",
                dtype_info(state->dtype)->c_type, field, larger(shape_max_count(state->shape), 1));
        else
            text_printf(
                text, "    %s %s[%" PRId64 "]; // each call that succeeds sets it to \"%s\"\n",
                dtype_info(state->dtype)->c_type, field, larger(shape_max_count(state->shape), 1),
                comment_text(text->context, graph_next_state(graph, field_at)->name));
    }
}

static void append_context(Text *text, const Interface *interface) {
    append_prefixed(text, interface, "typedef struct $_context {\n");
    text_printf(text, "    void *%s;\n    const void *weights;\n",
                interface->platform ? "device" : "workspace");
    FOR_EACH (symbol, interface->schedule->graph->symbols)
        if (interface->names.size_fields.items[symbol_at])
            text_printf(text, "    size_t %s; // %" PRId64 "..%" PRId64 "; %s\n",
                        interface->names.size_fields.items[symbol_at], symbol->low, symbol->high,
                        graph_measures(interface->schedule->graph, symbol_at) ? "each call sets it"
                        : counter_next(interface->schedule->graph, symbol)    ? "the stream's own"
                        : graph_state_of_length(interface->schedule->graph, symbol) >= 0
                            ? "each call that succeeds advances it; lower it to go back"
                            : "set it before a call");
    FOR_EACH (field, interface->names.axis_fields)
        text_printf(text, "%s    size_t %s;\n",
                    field_at ? ""
                             : "    // The shapes of the outputs, after a call that succeeds.\n",
                    field.name);
    append_state_fields(text, interface);
    append_prefixed(text, interface, "} $_context;\n\n");
}

void append_run_signature(Text *text, const Interface *interface, bool on_host) {
    append_prefixed(text, interface,
                    on_host ? "int $_run_host($_context *context" : "int $_run($_context *context");
    bool is_handle = interface->platform == PLATFORM_OPENCL && !on_host;
    FOR_EACH (name, interface->names.parameters) {
        const Tensor *tensor = graph_argument(interface->schedule->graph, name_at);
        if (name)
            text_printf(
                text, ",\n    %s%s *%s", tensor->role == TENSOR_INPUT && !is_handle ? "const " : "",
                on_host ? dtype_info(tensor->dtype)->c_type : memory_type(interface, tensor), name);
    }
    text_add(text, ")");
}

void append_init_signature(Text *text, const Interface *interface) {
    static const char *const parameters[] = {
        [PLATFORM_CPU] = "void *workspace)",
        [PLATFORM_CUDA] = "void *workspace, struct CUstream_st *queue)",
        [PLATFORM_OPENCL] = "struct _cl_mem *workspace, struct _cl_command_queue *queue)"};
    append_prefixed(text, interface, "int $_init($_context *context, ");
    text_add(text, parameters[interface->platform]);
}

static const char *const init_comments[] = {
    [PLATFORM_CPU] =
        "// Prepares a context. Calls with different contexts and workspaces may run at once.\n",
    [PLATFORM_CUDA] = "// Prepares a context on the current device, for a cudaStream_t, which may "
                      "be null. It allocates\n"
                      "// the weights and the state there, and the workspace if that is null.\n"
                      "struct CUstream_st;\n",
    [PLATFORM_OPENCL] = "// Builds the kernels for the device of an in-order cl_command_queue; if "
                        "that is null, for the first\n"
                        "// GPU, or else the first device. It allocates the weights and the state "
                        "there, and the workspace, a\n"
                        "// cl_mem, if that is null.\n"
                        "struct _cl_mem;\nstruct _cl_command_queue;\n"};

static void append_gpu_functions(Text *text, const Interface *interface) {
    text_printf(text,
                "// Queues a run on tensors in the device's memory%s.\n"
                "// They are dense and row-major, and outputs must overlap nothing. It allocates "
                "nothing, and\n"
                "// waits for the device only if the status, a size or a step on the host depends "
                "on data.\n",
                interface->platform == PLATFORM_CUDA ? ", aligned to 16 bytes" : "");
    append_run_signature(text, interface, false);
    text_add(text, ";\n\n// The same on the host's memory, for which its first call allocates "
                   "copies. It always waits.\n");
    append_run_signature(text, interface, true);
    append_prefixed(
        text, interface,
        ";\n\n// What went wrong with the device, or \"\".\n"
        "const char *$_message(const $_context *context);\n\n"
        "// Waits for the device, and frees what the context holds, even if $_init failed.\n"
        "void $_free($_context *context)");
}

void append_declarations(Text *text, const Interface *interface) {
    append_prefixed(text, interface,
                    "#ifndef @_GRAPHCC_H\n#define @_GRAPHCC_H\n\n"
                    "#include <stddef.h>\n#include <stdint.h>\n\n"
                    "#ifdef __cplusplus\nextern \"C\" {\n#endif\n\n");
    append_constants(text, interface);
    append_context(text, interface);
    text_add(text, init_comments[interface->platform]);
    append_init_signature(text, interface);
    append_prefixed(text, interface,
                    ";\n\n"
                    "// Zeroes the context's state, if the model has any, to start a new stream.\n"
                    "int $_reset($_context *context);\n\n");
    if (interface->weights == WEIGHTS_EXTERN)
        append_prefixed(
            text, interface,
            interface->platform
                ? "// Copies to the device the contents of the weight file that was made with this "
                  "code.\n"
                  "// Steps on the host, if the model has any, go on reading them where they are.\n"
                  "int $_set_weights($_context *context, const void *data, size_t bytes);\n\n"
                : "// Takes the contents of the weight file that was made with this code. They "
                  "are\n"
                  "// never written or copied, and contexts may share them.\n"
                  "int $_set_weights($_context *context, const void *data, size_t bytes);\n\n");
    if (interface->platform) {
        append_gpu_functions(text, interface);
    } else {
        text_add(text, "// Tensors are dense and row-major. Outputs must overlap nothing.\n");
        append_run_signature(text, interface, false);
    }
    text_add(text, ";\n\n#ifdef __cplusplus\n}\n#endif\n\n#endif\n");
}

void emit_header(const Schedule *schedule, const EmitOptions *options, Sink sink) {
    Interface interface = interface_new(schedule, options);
    Text text = {.context = schedule->graph->context};
    text_add(&text, "// Generated by graphcc. Do not edit.\n");
    append_declarations(&text, &interface);
    sink.write(sink.target, text.data, text.length);
}
