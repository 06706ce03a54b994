// Prints the schedule. Kernels that come out as the same text share one function.
#include "emit/steps.h"

#include <inttypes.h>
#include <string.h>

#include "emit/emit.h"
#include "emit/functions.h"
#include "emit/gpu/launches.h"
#include "emit/runtime_text.h"
#include "emit/scalars/values.h"
#include "ir/loop.h"

#include "ir/procedure.h"

enum { STEPS_PER_FUNCTION = 256 }; // C compilers take more than linear time on one function

// Who does a step, which says what the next one must wait for.
typedef enum {
    BY_TEAM,     // in shares, and it is over when the threads move on
    BY_FIRST,    // the others pass it by
    BY_EVERYONE, // each reads the same values, to take the same branch
} Doer;

typedef struct {
    const Schedule *schedule;
    const Dialect *dialect;
    Context *context;
    Functions kernels;
    Writer writer; // of the steps
    Doer last;
} Printer;

static const char *define_kernel(Printer *printer, const Node *node, const KernelText *kernel,
                                 const char *result, bool is_shared) {
    Context *context = printer->context;
    Text head = {.context = context};
    text_printf(&head, "GK_KERNEL %s " KERNEL_NAME "(", result);
    FOR_EACH (parameter, kernel->body.parameters)
        text_printf(&head, "%s%s", parameter_at ? ", " : "",
                    parameter_declaration(context, parameter));
    text_add(&head, is_shared                       ? ", int part, int parts, ptrdiff_t *prepared)"
                    : kernel->body.parameters.count ? ")"
                                                    : "void)");
    const char *body = text_string(&kernel->body.text);
    return define_function(
        &printer->kernels, node, text_string(&kernel->helpers), text_string(&head),
        is_shared ? format_string(context, "    (void)prepared;\n%s", body) : body);
}

static const char *buffer_address(const Printer *printer, const Tensor *tensor) {
    Context *context = printer->context;
    const Schedule *schedule = printer->schedule;
    Buffer buffer = schedule->buffers[tensor->id];
    const char *type = dtype_info(tensor->dtype)->c_type;
    int number = buffer.number +
                 (buffer.space >= SPACE_OUTPUT ? schedule->graph->inputs.count : 0) +
                 (buffer.space == SPACE_WEIGHTS ? schedule->graph->outputs.count : 0);
    ENSURE(context, buffer.space != SPACE_NONE);
    if (printer->dialect->gpu && buffer.space != SPACE_WEIGHTS)
        buffer = (Buffer){SPACE_WORKSPACE, .offset = host_offset(printer->dialect->gpu, tensor)};
    if (buffer.space == SPACE_WEIGHTS && !printer->dialect->is_hosted)
        return format_string(context, "(const %s *)(weights + %" PRId64 ")", type, buffer.offset);
    if (buffer.space != SPACE_WORKSPACE)
        return format_string(context, "(%s *)buffers[%d]", type, number);
    if (buffer.thread_stride)
        return format_string(context,
                             "(%s *)(workspace + %" PRId64 " + (size_t)part * %" PRId64 ")", type,
                             buffer.offset, buffer.thread_stride);
    return format_string(context, "(%s *)(workspace + %" PRId64 ")", type, buffer.offset);
}

static const char *call_code(Printer *printer, const char *function, ParameterList parameters,
                             bool is_shared) {
    Text text = {.context = printer->context};
    text_printf(&text, "%s(", function);
    FOR_EACH (parameter, parameters)
        text_printf(&text, "%s%s", parameter_at ? ", " : "",
                    parameter.symbol ? write_index(&printer->writer, parameter.symbol)
                                     : buffer_address(printer, parameter.tensor));
    text_add(&text, is_shared ? ", share, shares, &prepared)" : ")");
    return text_string(&text);
}

static void write_kernels(Printer *printer, const Step *step, bool is_shared) {
    FOR_EACH (kernel, step->kernels) {
        if (is_redundant(printer->schedule, kernel) && !printer->dialect->gpu)
            continue;
        KernelText text = printer->dialect->write_kernel(kernel, is_shared);
        const char *function = define_kernel(printer, kernel->node, &text, "void", is_shared);
        write_line(&printer->writer, "%s;",
                   call_code(printer, function, text.body.parameters, is_shared));
    }
}

static void open_tiles(Writer *writer, const Group *group, bool is_shared) {
    const char *count = write_index(writer, group->tile_count);
    if (is_shared)
        write_open(writer,
                   "for (ptrdiff_t tile = gk_share(%s, share, shares); "
                   "tile < gk_share(%s, share + 1, shares); tile++)",
                   count, count);
    else
        write_open(writer, "for (ptrdiff_t tile = 0; tile < %s; tile++)", count);
    if (!expr_is_constant(group->tile))
        bind_local(writer, group->tile, FORM_SCALAR, "tile");
}

static void write_group(Printer *printer, const Step *step) {
    open_tiles(&printer->writer, &step->node->group, step->is_parallel);
    write_kernels(printer, step, false);
    FOR_EACH (part, step->parts)
        write_kernels(printer, &part, false);
    write_close(&printer->writer);
}

// A call of a function that gives the value, which has no loop variables. It decides a size
// or a branch, where a last bit can matter.
static const char *value_code(Printer *printer, const Node *node, Expr value, const char *type) {
    KernelText text = {{.context = printer->context}, writer_new(printer->context)};
    text.body.is_strict = true;
    write_line(&text.body, "return %s;", write_scalar(&text.body, flatten_loads(value)));
    const char *function = define_kernel(printer, node, &text, type, false);
    return call_code(printer, function, text.body.parameters, false);
}

// Every thread makes the same test, so all leave together.
static void write_check(Printer *printer, const Node *node) {
    write_line(&printer->writer, "if (!%s)",
               value_code(printer, node, node->check.condition, "int"));
    write_line(&printer->writer, "    return %d;", (int)node->check.status);
}

static void write_measure(Printer *printer, const Node *node) {
    write_line(&printer->writer, "call->sizes[%d] = (size_t)%s;",
               LIST_FIND(printer->schedule->graph->symbols, node->measure.symbol),
               value_code(printer, node, node->measure.value, "int64_t"));
}

static void write_call(Printer *printer, const ProcedureCall *call) {
    Text sizes = {.context = printer->context}, buffers = sizes;
    for (int k = 0; k < call->sizes.rank; k++)
        text_printf(&sizes, "%s, ", write_index(&printer->writer, call->sizes.at[k]));
    FOR_EACH (input, call->inputs)
        text_printf(&buffers, "%s, ", buffer_address(printer, input));
    FOR_EACH (output, call->outputs)
        text_printf(&buffers, "%s%s", output_at ? ", " : "", buffer_address(printer, output));
    const char *prefix = printer->dialect->procedure_prefix, *name = call->procedure->name;
    if (prefix)
        write_line(&printer->writer, "%s%s((int64_t[]){%s0}, (void *[]){%s});", prefix,
                   name + strlen("gk_"), text_string(&sizes), text_string(&buffers));
    else
        write_line(&printer->writer, "%s(%s%s);", name, text_string(&sizes), text_string(&buffers));
}

static const char *host_prefix(const Dialect *dialect) {
    return dialect->procedure_prefix ? dialect->procedure_prefix : "gk_";
}

static void write_wait(Printer *printer, Doer next) {
    bool has_team = printer->schedule->threads > 1;
    if (has_team && (next == BY_EVERYONE || printer->last == BY_EVERYONE))
        write_line(&printer->writer, "GK_BARRIER;");
    else if (has_team && next == BY_TEAM && printer->last == BY_FIRST)
        write_line(&printer->writer, "%sfollow(team, part);", host_prefix(printer->dialect));
    printer->last = next;
}

static void open_shares(Printer *printer, const Step *step) {
    write_line(&printer->writer, "shares = %d * parts, prepared = -1;", step->shares_each);
    write_open(&printer->writer, "while ((share = %sclaim(team, part, parts, %d)) >= 0)",
               host_prefix(printer->dialect), step->shares_each);
}

static void write_step(Printer *printer, const Step *step);

// Every thread goes round the loop, and makes the same tests.
static void write_loop(Printer *printer, const Step *step) {
    Writer *writer = &printer->writer;
    const Loop *loop = step->node->loop;
    for (int k = 0; k < step->entry_count; k++)
        write_step(printer, &step->parts.items[k]);
    write_wait(printer, BY_EVERYONE);
    printer->last = BY_TEAM;
    Gpu *gpu = printer->dialect->gpu;
    if (gpu)
        fetch_value(gpu, writer, loop->count);
    const char *counter = format_string(printer->context, "step%d", writer->depth);
    write_open(writer, "for (ptrdiff_t %s = 0; %s < %s; %s++)", counter, counter,
               write_index(writer, loop->count), counter);
    if (!expr_is_constant(loop->counter))
        bind_local(writer, loop->counter, FORM_SCALAR, counter);
    bool has_test = !expr_equals(loop->condition, 1);
    if (gpu)
        begin_round(gpu, writer, step);
    if (has_test) {
        write_line(writer, "if (!%s)", value_code(printer, step->node, loop->condition, "int"));
        write_line(writer, "    break;");
        printer->last = BY_EVERYONE;
    }
    for (int k = step->entry_count; k < step->parts.count; k++)
        write_step(printer, &step->parts.items[k]);
    if (has_test || step->is_parallel || printer->last == BY_EVERYONE)
        write_wait(printer, has_test ? BY_EVERYONE : BY_TEAM);
    write_close(writer);
    printer->last = BY_EVERYONE;
    if (gpu)
        end_rounds(gpu);
}

// Every thread goes through every tile of an ordered group, and takes shares of its members.
static void write_shared_chain(Printer *printer, const Step *step) {
    write_wait(printer, BY_TEAM);
    open_tiles(&printer->writer, &step->node->group, false);
    FOR_EACH (part, step->parts)
        write_step(printer, &part);
    write_wait(printer, BY_TEAM);
    write_close(&printer->writer);
}

static void write_step(Printer *printer, const Step *step) {
    Writer *writer = &printer->writer;
    NodeKind kind = step->node->kind;
    if (kind == NODE_GROUP && step->node->group.is_ordered && step->is_parallel) {
        write_shared_chain(printer, step);
        return;
    }
    Doer doer = kind == NODE_CHECK || kind == NODE_LOOP ? BY_EVERYONE
                : step->is_parallel                     ? BY_TEAM
                                                        : BY_FIRST;
    bool has_block = printer->schedule->threads > 1 && doer != BY_EVERYONE;
    if (kind != NODE_LOOP)
        write_wait(printer, doer);
    write_line(writer, "// %s (%s)", describe_origins(printer->context, step->node), step->kind);
    Gpu *gpu = kind == NODE_LOOP && !step->is_on_device ? NULL : printer->dialect->gpu;
    if (step->is_on_device) {
        write_launches(gpu, writer, step);
        return;
    }
    if (gpu)
        begin_host_step(gpu, writer, step->node);
    if (has_block && doer == BY_TEAM)
        open_shares(printer, step);
    else if (has_block)
        write_open(writer, "if (part == 0)");
    switch (kind) {
    case NODE_NEST: write_kernels(printer, step, step->is_parallel); break;
    case NODE_CHECK: write_check(printer, step->node); break;
    case NODE_CALL: write_call(printer, &step->node->call); break;
    case NODE_MEASURE: write_measure(printer, step->node); break;
    case NODE_GROUP: write_group(printer, step); break;
    case NODE_LOOP: write_loop(printer, step); break;
    }
    if (has_block)
        write_close(writer);
    if (gpu)
        end_host_step(gpu, writer, step->node);
}

// Returns a function that runs the steps from `begin` to `end`.
static const char *write_function(Printer *printer, const char *name, int begin, int end) {
    Writer *writer = &printer->writer;
    *writer = writer_new(printer->context);
    write_line(writer, "void *const *buffers = call->buffers;");
    write_line(writer, "unsigned char *workspace = call->workspace;");
    write_line(writer, "const unsigned char *weights = call->weights;");
    write_line(
        writer,
        "(void)buffers, (void)workspace, (void)weights, (void)team, (void)part, (void)parts;");
    if (printer->schedule->threads > 1) {
        write_line(writer, "int share, shares;");
        write_line(writer, "ptrdiff_t prepared;");
        write_line(writer, "(void)&share, (void)&shares, (void)&prepared;");
    }
    FOR_EACH (symbol, printer->schedule->graph->symbols)
        bind_local(writer, symbol, FORM_SCALAR,
                   format_string(printer->context, "(ptrdiff_t)call->sizes[%d]", symbol_at));
    for (int number = begin; number < end && number < printer->schedule->steps.count; number++) {
        write_step(printer, &printer->schedule->steps.items[number]);
        if (printer->dialect->is_hosted)
            write_line(writer, "if (call->mark && part == 0) %scall->mark(call->observer, %d);",
                       printer->dialect->gpu ? "gk_wait(&call->device->driver), " : "", number);
    }
    return format_string(printer->context,
                         "GK_KERNEL int %s(" STEPS_PARAMETERS ") {\n%s    return 0;\n}\n\n", name,
                         text_string(&writer->text));
}

static void append_functions(Text *text, Printer *printer, const char *entry) {
    Context *context = text->context;
    const Schedule *schedule = printer->schedule;
    if (schedule->steps.count <= STEPS_PER_FUNCTION) {
        text_add(text, write_function(printer, entry, 0, STEPS_PER_FUNCTION));
        return;
    }
    Text calls = {.context = context};
    for (int begin = 0; begin < schedule->steps.count; begin += STEPS_PER_FUNCTION) {
        const char *name = format_string(context, "gk_steps_from_%d", begin);
        text_add(text, write_function(printer, name, begin, begin + STEPS_PER_FUNCTION));
        text_printf(&calls, "    status = status ? status : %s(call, team, part, parts);\n", name);
    }
    text_printf(text,
                "GK_KERNEL int %s(" STEPS_PARAMETERS ") {\n"
                "    int status = 0;\n%s    return status;\n}\n\n",
                entry, text_string(&calls));
}

static bool has_float_state(const Graph *graph) {
    for (int k = 0; k < graph->state_count; k++)
        if (dtype_is_float(graph_state(graph, k)->dtype))
            return true;
    return false;
}

// A model with float state runs without subnormal numbers, which silence would otherwise breed.
void append_steps(Text *text, const Schedule *schedule, const Dialect *dialect) {
    bool flushes = has_float_state(schedule->graph) && !dialect->gpu;
    Context *context = text->context;
    Text steps = {.context = context};
    Printer printer = {.schedule = schedule,
                       dialect,
                       context,
                       functions_new(context, "gk_kernel_"),
                       .last = BY_TEAM};
    append_functions(&steps, &printer, flushes ? "gk_flushed_steps" : "gk_steps");
    const char *prefix = host_prefix(dialect);
    if (flushes)
        text_printf(&steps,
                    "GK_KERNEL int gk_steps(" STEPS_PARAMETERS ") {\n"
                    "    size_t mode = %sbegin_flushing();\n"
                    "    int status = gk_flushed_steps(call, team, part, parts);\n"
                    "    %send_flushing(mode);\n"
                    "    return status;\n}\n\n",
                    prefix, prefix);
    Runtime *runtime = runtime_new(context, NULL);
    append_with_runtime(
        text, runtime,
        format_string(context, "%s%s\n// The model's steps. Their kernels follow.\n%s",
                      dialect->declarations, text_string(&printer.kernels.prototypes),
                      text_string(&steps)));
    append_with_runtime(text, runtime, text_string(&printer.kernels.definitions));
    if (dialect->later)
        append_definitions(text, runtime, dialect->later);
}

void append_hosted_entry(Text *text, const char *run) {
    text_printf(text,
                "int " HOSTED_ENTRY "(void *const *buffers, void *workspace, size_t *sizes,\n"
                "                       void (*mark)(void *, int), void *observer) {\n"
                "    const graphcc_call call = {buffers, workspace, 0, sizes, mark, observer};\n"
                "    return %s;\n"
                "}\n",
                run);
}
