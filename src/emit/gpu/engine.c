// Puts the kernels and the steps together with a driver.
#include <inttypes.h>
#include <string.h>

#include "base/integer.h"
#include "emit/gpu/launches.h"
#include "emit/gpu/source.h"
#include "emit/run.h"
#include "emit/runtime_text.h"
#include "emit/scalars/values.h"
#include "emit/user_code.h"
#include "stream/stream.h"

enum { MOST_REPLAYED = 10000, CONTROL_STATUSES = 2 };

// The namespace keeps the device's narrow ptrdiff_t, and its copy of the runtime, from the host's.
static void append_cuda_kernels(Text *text, const Gpu *gpu) {
    text_printf(
        text,
        "#include <cuda_runtime.h>\n\n"
        "#ifdef __NVCC__\n#pragma nv_diag_suppress 177, 186, 550 // unused values and "
        "tests\n#endif\n\n"
        "namespace graphcc_device {\n\n%s} // namespace graphcc_device\n"
        "#undef GK_DEVICE\n#undef GK_FUNCTION\n\nstatic const void *const gk_entries[] = {\n",
        device_source(&gpu->code));
    for (size_t k = 0; k < gpu->code.entries.names.count; k++)
        text_printf(text, "    (const void *)graphcc_device::gk_entry_%zu,\n", k);
    text_add(text, "    0};\n\n");
}

// A string for each line, since compilers limit their length. Nothing in them needs more escapes.
static void append_opencl_kernels(Text *text, const Gpu *gpu) {
    Context *context = text->context;
    const char *source = device_source(&gpu->code);
    text_add(text, "static const char *const gk_source[] = {\n");
    if (strstr(source, "const double ") || strstr(source, "double *"))
        text_add(text, "\"#ifndef cl_khr_fp64\\n#error the model needs float64\\n#endif\\n\",\n");
    source = replaced(context, replaced(context, source, "\\", "\\\\"), "\"", "\\\"");
    text_printf(text, "\"%s\\n\"};\n\n", replaced(context, source, "\n", "\\n\",\n\""));
}

static void append_numbers(Text *text, const Gpu *gpu) {
    const Schedule *schedule = gpu->code.schedule;
    const Graph *graph = schedule->graph;
    int arguments = graph->inputs.count + graph->outputs.count;
    text_printf(
        text,
        "#define GK_THREADS %d\n#define GK_HOST_BYTES %" PRId64 "\n"
        "enum { GK_ENTRIES = %zu, GK_ARGUMENTS = %d, GK_SIZES = %d, GK_MOST_PARAMETERS = %d };\n"
        "enum { GK_REPLAYS = %d, GK_WAITS = %d };\nstatic const uint64_t gk_memory_bytes[] = {",
        BLOCK_THREADS, gpu->host_bytes, gpu->code.entries.names.count, arguments,
        graph->symbols.count, gpu->most_parameters,
        !gpu->waits && gpu->launches > 1 && gpu->launches <= MOST_REPLAYED, gpu->has_results);
    for (int k = 0; k < arguments; k++)
        text_printf(text, "%" PRId64 ", ", larger(tensor_max_bytes(graph_argument(graph, k)), 1));
    text_printf(text, "%" PRId64 ", %" PRId64 ", %d};\nstatic const char gk_is_on_device[] = {",
                schedule->workspace_bytes, larger(schedule->weight_bytes, 1),
                8 * (CONTROL_STATUSES + graph->symbols.count));
    FOR_EACH (symbol, graph->symbols)
        text_printf(text, "%d, ", LIST_HAS(schedule->device_sizes, symbol));
    text_add(text, "0};\n\n");
}

// The library cannot reach a stream's rings, so they are zeroed when all its counters are.
static void write_ring_clearing(Writer *writer, const Graph *graph) {
    Text test = {.context = graph->context};
    FOR_EACH (symbol, graph->symbols)
        if (counter_next(graph, symbol))
            text_printf(&test, "%s!sizes[%d]", test.length ? " && " : "", symbol_at);
    write_open(writer, "if (%s)", text_string(&test));
    for (int state = public_state_count(graph); state < graph->state_count; state++) {
        int k = graph->inputs.count - graph->state_count + state;
        if (graph->growths[state].appends)
            write_line(
                writer,
                "gk_clear(&device->driver, gk_own(device, %d), (size_t)gk_memory_bytes[%d]);", k,
                k);
    }
    write_close(writer);
}

static void append_copy(Text *text, const Graph *graph, bool is_in, bool has_states) {
    Writer writer = writer_of_sizes(graph);
    int inputs = graph->inputs.count;
    write_line(&writer, "(void)device, (void)buffers, (void)sizes;");
    if (is_in && has_states && graph->stream)
        write_ring_clearing(&writer, graph);
    for (int k = 0; k < inputs + graph->outputs.count; k++) {
        int state = k - (k < inputs ? inputs : inputs + graph->outputs.count) + graph->state_count;
        if (state >= 0 && (!has_states || graph->growths[state].appends)) // it stays on the device
            continue;
        if (is_in)
            write_line(&writer, "gk_own(device, %d);", k);
        if (is_in == (k < inputs))
            write_line(&writer, "gk_%sload(device, %d, 0, buffers[%d], %s);", is_in ? "up" : "down",
                       k, k, bytes_code(&writer, graph_argument(graph, k)));
    }
    text_printf(text,
                "static void graphcc_copy_%s(gk_device *device, void *const *buffers, const size_t "
                "*sizes) {\n%s}\n\n",
                is_in ? "in" : "out", text_string(&writer.text));
}

void append_gpu_engine(Text *text, const Schedule *schedule, Platform platform, Dialect dialect) {
    Context *context = text->context;
    Gpu gpu = gpu_new(schedule);
    Text steps = {.context = context}, copies = steps;
    append_copy(&copies, schedule->graph, true, dialect.is_hosted);
    append_copy(&copies, schedule->graph, false, dialect.is_hosted);
    dialect.gpu = &gpu;
    dialect.write_kernel = write_scalar_loops;
    dialect.declarations =
        format_string(context, "%s%s", dialect.declarations, text_string(&copies));
    append_steps(&steps, schedule, &dialect);
    (platform == PLATFORM_CUDA ? append_cuda_kernels : append_opencl_kernels)(text, &gpu);
    append_numbers(text, &gpu);
    text_add(text, runtime_text(context, "runtime/gpu/driver.h"));
    if (platform == PLATFORM_OPENCL)
        text_add(text, runtime_text(context, "runtime/gpu/opencl_api.h"));
    text_add(text, runtime_text(context, platform == PLATFORM_CUDA ? "runtime/gpu/cuda.h"
                                                                   : "runtime/gpu/opencl.h"));
    text_printf(text, "%s%s", runtime_text(context, "runtime/gpu/device.h"), text_string(&steps));
}

static const char hosted_functions[] =
    "static int graphcc_run(void *const *buffers, void *opened, size_t *sizes,\n"
    "                       void (*mark)(void *, int), void *observer) {\n"
    "    gk_device *device = (gk_device *)opened;\n"
    "    const graphcc_call call = {buffers, device->host, 0, sizes, mark, observer, device};\n"
    "    gk_enter(&device->driver);\n"
    "    graphcc_copy_in(device, buffers, sizes);\n"
    "    int status = graphcc_execute(&call);\n"
    "    if (!status)\n"
    "        graphcc_copy_out(device, buffers, sizes);\n"
    "    return status ? status : device->driver.report.status;\n"
    "}\n\n"
    "static int graphcc_report(void *device, const char **message) {\n"
    "    *message = ((gk_device *)device)->driver.report.message;\n"
    "    return ((gk_device *)device)->driver.report.status;\n"
    "}\n\n"
    "static void graphcc_close(void *device) { gk_device_free((gk_device *)device); }\n\n"
    "gk_hosted_device " HOSTED_DEVICE
    " = {graphcc_open, graphcc_run, graphcc_report, graphcc_close};\n";

void emit_hosted_gpu(const Schedule *schedule, Platform platform, const Dialect *dialect,
                     Text *source) {
    const UserCode *user_code = platform == PLATFORM_CUDA ? schedule->graph->pool->user_code : NULL;
    text_add(source, platform == PLATFORM_CUDA ? GPU_HEADERS : "");
    append_wrapper_declarations(source, user_code, false);
    append_gpu_engine(source, schedule, platform, *dialect);
    text_printf(source,
                "%sstatic void *graphcc_open(int number, void *const *weights) {\n"
                "    gk_device *device = gk_device_new(0, number, 0);\n"
                "    if (!device)\n        return (void)weights, device;\n",
                runtime_text(source->context, "runtime/gpu/hosted.h"));
    FOR_EACH (weight, schedule->weights)
        text_printf(source,
                    "    gk_upload(device, GK_WEIGHTS, %" PRId64 ", weights[%d], %" PRId64 ");\n",
                    schedule->buffers[weight->id].offset, weight_at, tensor_max_bytes(weight));
    text_printf(source,
                "    for (int k = 0; k < GK_ARGUMENTS; k++)\n        gk_own(device, k);\n    "
                "return device;\n}\n\n%s",
                hosted_functions);
    append_user_code(source, user_code, "hosted");
}
