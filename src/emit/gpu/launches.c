// The host waits for the device only where it needs a value from there.
#include "emit/gpu/launches.h"

#include <inttypes.h>

#include "base/integer.h"
#include "emit/scalars/values.h"
#include "ir/loop.h"

Gpu gpu_new(const Schedule *schedule) {
    Context *context = schedule->graph->context;
    return (Gpu){{schedule, functions_new(context, "gk_function_"),
                  functions_new(context, "gk_entry_"), false, false},
                 .rounds = 1};
}

static void write_launch(Gpu *gpu, Writer *writer, const Step *step) {
    Launch launch = define_entry(&gpu->code, step);
    Text list = {.context = writer->context};
    write_open(writer, "%s", "");
    FOR_EACH (memory, launch.memories)
        text_printf(&list, "%d, ", memory);
    FOR_EACH (number, launch.numbers)
        text_printf(&list, "%s, ", write_index(writer, number));
    write_line(writer, "int64_t parameters[] = {%s0};", text_string(&list));
    write_line(writer, "gk_launch(call->device, %d, %s, parameters, %d, %d);", launch.number,
               write_index(writer, launch.blocks), launch.memories.count, launch.numbers.count);
    write_close(writer);
    gpu->most_parameters =
        (int)larger(gpu->most_parameters, launch.memories.count + launch.numbers.count);
    gpu->has_results |= launch.has_results;
    gpu->is_behind |= launch.has_results;
    gpu->launches += gpu->rounds;
}

// A scatter's two kernels are two launches.
void write_launches(Gpu *gpu, Writer *writer, const Step *step) {
    if (step->node->kind != NODE_NEST) {
        write_launch(gpu, writer, step);
        return;
    }
    FOR_EACH (kernel, step->kernels) {
        Step single = *step;
        single.kernels = (KernelList){&kernel, 1, 1};
        if (!is_redundant(gpu->code.schedule, kernel))
            write_launch(gpu, writer, &single);
    }
}

static void write_return(Writer *writer, const char *status) {
    write_open(writer, "%s", "");
    write_line(writer, "const int status = %s;", status);
    write_line(writer, "if (status)");
    write_line(writer, "    return status;");
    write_close(writer);
}

static void catch_up(Gpu *gpu, Writer *writer) {
    if (gpu->is_behind)
        write_return(writer, "gk_fetch(call)");
    gpu->is_behind = false;
    gpu->waits = true;
}

void fetch_value(Gpu *gpu, Writer *writer, Expr value) {
    if (needs_device(gpu->code.schedule, value))
        catch_up(gpu, writer);
}

int64_t host_offset(const Gpu *gpu, const Tensor *tensor) {
    int64_t offset = 0;
    for (int k = 0; k < gpu->staged.count && (!tensor || gpu->staged.items[k]->id != tensor->id);
         k++)
        offset += round_up(tensor_max_bytes(gpu->staged.items[k]), BUFFER_ALIGNMENT);
    return offset;
}

static void write_transfers(Gpu *gpu, Writer *writer, const char *function, TensorList tensors) {
    FOR_EACH (tensor, tensors) {
        Place place = find_place(gpu->code.schedule, tensor);
        if (LIST_HAS(gpu->staged, tensor))
            write_line(writer, "%s(call->device, %d, %" PRId64 ", workspace + %" PRId64 ", %s);",
                       function, place.memory, place.offset, host_offset(gpu, tensor),
                       bytes_code(writer, tensor));
    }
}

// The host has the weights already.
static void stage(Gpu *gpu, Writer *writer, TensorList wanted, TensorList more) {
    gpu->staged = (TensorList){0};
    for (int k = 0; k < wanted.count + more.count; k++) {
        Tensor *tensor = k < wanted.count ? wanted.items[k] : more.items[k - wanted.count];
        if (gpu->code.schedule->buffers[tensor->id].space != SPACE_WEIGHTS &&
            !LIST_HAS(gpu->staged, tensor))
            PUSH(writer->context, gpu->staged, tensor);
    }
    gpu->host_bytes = larger(gpu->host_bytes, host_offset(gpu, NULL));
    if (!gpu->staged.count)
        return;
    catch_up(gpu, writer);
    write_transfers(gpu, writer, "gk_download", wanted);
    write_return(writer, "call->device->driver.report.status");
}

static bool has_results(const Step *step) {
    FOR_EACH (part, step->parts)
        if (has_results(&part))
            return true;
    return step->is_on_device &&
           (step->node->kind == NODE_CHECK || step->node->kind == NODE_MEASURE);
}

// What the last round did comes before this one.
void begin_round(Gpu *gpu, Writer *writer, const Step *loop) {
    Expr condition = loop->node->loop->condition;
    PUSH(writer->context, gpu->outer_rounds, gpu->rounds);
    gpu->rounds *= (double)loop->node->loop->count->high;
    gpu->is_behind |= has_results(loop);
    gpu->code.may_stop |= may_stop(loop);
    TensorList tensors = {0};
    FOR_EACH_OF (load, expr_find(condition, OP_LOAD))
        if (!LIST_HAS(tensors, load->tensor))
            PUSH(writer->context, tensors, load->tensor);
    fetch_value(gpu, writer, condition);
    stage(gpu, writer, tensors, (TensorList){0});
}

// The loop may not have gone round at all.
void end_rounds(Gpu *gpu) {
    gpu->rounds = gpu->outer_rounds.items[--gpu->outer_rounds.count];
    gpu->is_behind = gpu->has_results;
}

// A nest may write just a piece of its output, so it needs the rest too.
void begin_host_step(Gpu *gpu, Writer *writer, const Node *node) {
    TensorList inputs = node_inputs(writer->context, node),
               outputs = node_outputs(writer->context, node);
    if (node->kind == NODE_NEST && !nest_is_whole(&node->nest) &&
        !LIST_HAS(inputs, node->nest.output))
        PUSH(writer->context, inputs, node->nest.output);
    if (node->kind == NODE_CHECK || node->kind == NODE_MEASURE)
        fetch_value(gpu, writer,
                    node->kind == NODE_CHECK ? node->check.condition : node->measure.value);
    stage(gpu, writer, inputs, outputs);
}

void end_host_step(Gpu *gpu, Writer *writer, const Node *node) {
    write_transfers(gpu, writer, "gk_upload", node_outputs(writer->context, node));
}
