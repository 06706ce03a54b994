// An entry takes whole memories and the offsets of its tensors, so that equal layers share one. It
// deals its blocks among the strands, and puts barriers between the parts of each.
#include "emit/gpu/entries.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/integer.h"
#include "emit/runtime_text.h"
#include "emit/scalars/values.h"
#include "ir/loop.h"

enum { MOST_BLOCKS = 1 << 14, MOST_PARAMETERS = 128, FIRST_SIZE = 2 };
#define NARROW_LIMIT (INT64_C(1) << 30) // leaves room for the tiles that overhang

typedef struct {
    DeviceCode *code;
    Context *context;
    Writer writer; // its parameters are the tensors in global memory, and the host's sizes
    bool uses_control, has_results;
    int shared_bytes;
    const char *is_busy; // whether this block has work at this point: see GK_WORK
} Entry;

Place find_place(const Schedule *schedule, const Tensor *tensor) {
    int inputs = schedule->graph->inputs.count, arguments = inputs + schedule->graph->outputs.count;
    Buffer buffer = schedule->buffers[tensor->id];
    ENSURE(schedule->graph->context, buffer.space != SPACE_NONE);
    if (buffer.space == SPACE_INPUT || buffer.space == SPACE_OUTPUT)
        return (Place){buffer.number + (buffer.space == SPACE_OUTPUT ? inputs : 0), 0};
    return (Place){arguments + (buffer.space == SPACE_WEIGHTS ? MEMORY_WEIGHTS : MEMORY_WORKSPACE),
                   buffer.offset};
}

static bool is_narrow(Index index) {
    bool fits = index->low > -NARROW_LIMIT && index->high < NARROW_LIMIT;
    for (int k = 0; index->op == OP_SUM && k < index->count; k++)
        fits &= llabs(saturating_multiply(index->factors[k], larger(index->operands[k]->high,
                                                                    -index->operands[k]->low))) <
                NARROW_LIMIT;
    return fits;
}

static void note_indices(DeviceCode *code, ExprList parts) {
    FOR_EACH (part, parts)
        code->needs_wide_indices |= part->op >= OP_SYMBOL && !is_narrow(part);
}

static void note_nest(DeviceCode *code, const Nest *nest) {
    note_indices(code, nest_nodes(nest));
    for (int axis = 0; axis < nest->box.rank; axis++)
        code->needs_wide_indices |= !is_narrow(nest->box.at[axis]);
}

static const char *size_cell(Entry *entry, Size symbol) {
    entry->uses_control = true;
    return format_string(entry->context, "control[%d]",
                         FIRST_SIZE + LIST_FIND(entry->code->schedule->graph->symbols, symbol));
}

// A size that the device measures is read where it is used.
static const char *size_code(Entry *entry, Size size) {
    note_indices(entry->code, expr_parts(size));
    FOR_EACH_OF (symbol, expr_find(size, OP_SYMBOL))
        if (LIST_HAS(entry->code->schedule->device_sizes, symbol))
            bind_local(&entry->writer, symbol, FORM_SCALAR,
                       format_string(entry->context, "(ptrdiff_t)%s", size_cell(entry, symbol)));
    return write_index(&entry->writer, size);
}

// Where a group's temporary is in shared memory; for the count of them, where they end.
static int64_t shared_offset(TensorList temporaries, int position) {
    int64_t offset = 0;
    FOR_EACH (temporary, temporaries)
        if (temporary_at < position)
            offset += round_up(tensor_max_bytes(temporary), BUFFER_ALIGNMENT);
    return offset;
}

static const char *list_arguments(Entry *entry, ParameterList parameters, TensorList shared) {
    Text text = {.context = entry->context};
    FOR_EACH (parameter, parameters) {
        int temporary = find_tensor(shared, parameter.tensor);
        text_add(&text, parameter_at ? ", " : "");
        if (parameter.symbol)
            text_add(&text, size_code(entry, parameter.symbol));
        else if (temporary < 0)
            text_add(&text,
                     tensor_parameter(&entry->writer, parameter.tensor, parameter.is_written));
        else
            text_printf(&text, "(GK_LOCAL %s *)(shared + %" PRId64 ")",
                        dtype_info(parameter.tensor->dtype)->c_type,
                        shared_offset(shared, temporary));
    }
    return text_string(&text);
}

static void write_kernel(Entry *entry, const Kernel *kernel, TensorList shared, const char *block,
                         const char *blocks) {
    const Grid *grid = kernel->grid;
    ParameterList parameters;
    const char *function = define_grid(&entry->code->functions, kernel, shared, &parameters);
    int64_t scratch = shared_offset(shared, shared.count);
    entry->shared_bytes = (int)larger(entry->shared_bytes, scratch + grid->scratch_bytes);
    write_line(&entry->writer, "%s(%s, GK_WORK(%s, %s), GK_WORK(%s, %s), shared + %" PRId64 ");",
               function, list_arguments(entry, parameters, shared), entry->is_busy, block,
               entry->is_busy, blocks, scratch);
    entry->code->needs_wide_indices |= !is_narrow(grid->blocks);
    if (!grid->template)
        note_nest(entry->code, &grid->nest);
    FOR_EACH (hook, grid->hooks)
        note_nest(entry->code, &hook.nest);
}

static const char *value_code(Entry *entry, const Node *node, Expr value) {
    ParameterList parameters;
    const char *function = define_value(&entry->code->functions, node, value, &parameters);
    note_indices(entry->code, expr_parts(flatten_loads(value)));
    return format_string(entry->context, "%s(%s)", function,
                         list_arguments(entry, parameters, (TensorList){0}));
}

// Every thread makes the same test. The barrier parts the write from the test at the entry's start.
static void write_check(Entry *entry, const Node *node) {
    Writer *writer = &entry->writer;
    bool stops = node->check.status == STATUS_SIZE;
    entry->uses_control = entry->has_results = true;
    write_open(writer, "%s", "");
    write_line(writer, "const int fails = GK_WORK(%s, !%s);", entry->is_busy,
               value_code(entry, node, node->check.condition));
    if (stops)
        write_line(writer, "GK_SYNC_ALL;");
    write_line(writer, "if (fails && GK_THREAD == 0) control[%d] = %d;", !stops,
               (int)node->check.status);
    if (stops)
        write_line(writer, "if (fails) GK_STOP;");
    write_close(writer);
}

// Opens code for the blocks where `condition` holds. Returns the name of its value.
static const char *open_branch(Entry *entry, const char *condition) {
    Writer *writer = &entry->writer;
    const char *name = format_string(entry->context, "takes%d", writer->depth);
    write_line(writer, "const int %s = GK_WORK(%s, %s);", name, entry->is_busy, condition);
    write_open(writer, "if (GK_ENTERS(%s))", name);
    entry->is_busy = format_string(entry->context, "!stopped && %s", name);
    return name;
}

static void write_step(Entry *entry, const Step *step, const char *block, const char *blocks);

// The tiles of a group, or the rounds of a loop.
static void write_rounds(Entry *entry, const Step *step, const char *first, const char *stride) {
    Writer *writer = &entry->writer;
    const Group *group = step->node->kind == NODE_GROUP ? &step->node->group : NULL;
    const Loop *loop = group ? NULL : step->node->loop;
    const char *was_busy = entry->is_busy;
    const char *round = format_string(entry->context, "round%d", writer->depth);
    Size count = group ? group->tile_count : loop->count,
         counter = group ? group->tile : loop->counter;
    write_open(writer, "for (%s %s = %s;; %s += %s)", group ? "ptrdiff_t" : "int64_t", round, first,
               round, stride);
    const char *goes_on = format_string(entry->context, "%s < %s", round,
                                        expr_is_constant(count) ? write_index(writer, count)
                                                                : size_code(entry, count));
    if (!expr_is_constant(counter))
        bind_local(writer, counter, FORM_SCALAR,
                   format_string(entry->context, "(ptrdiff_t)%s", round));
    bool has_condition = loop && !expr_equals(loop->condition, 1);
    if (has_condition)
        goes_on = format_string(entry->context, "%s && %s", goes_on,
                                value_code(entry, step->node, loop->condition));
    const char *takes = open_branch(entry, goes_on);
    if (has_condition)
        write_line(writer, "GK_SYNC_ALL;");
    for (int k = step->entry_count; k < (group ? step->kernels.count : step->parts.count); k++) {
        if (group)
            write_kernel(entry, step->kernels.items[k], group->temporaries, "0", "1");
        else
            write_step(entry, &step->parts.items[k], "0", "1");
        write_line(writer, "GK_SYNC_ALL;");
    }
    write_close(writer);
    write_line(writer, "if (!%s) break;", takes);
    write_close(writer);
    entry->is_busy = was_busy;
}

static void write_step(Entry *entry, const Step *step, const char *block, const char *blocks) {
    const Node *node = step->node;
    if (node->kind == NODE_CHECK) {
        write_check(entry, node);
    } else if (node->kind == NODE_MEASURE) {
        entry->has_results = true;
        write_line(&entry->writer, "if (GK_WORK(%s, GK_THREAD == 0)) %s = %s;", entry->is_busy,
                   size_cell(entry, node->measure.symbol),
                   value_code(entry, node, node->measure.value));
    } else if (node->kind == NODE_LOOP) {
        for (int k = 0; k < step->entry_count; k++) {
            write_step(entry, &step->parts.items[k], "0", "1");
            write_line(&entry->writer, "GK_SYNC_ALL;");
        }
        write_rounds(entry, step, "0", "1");
    } else if (node->kind == NODE_GROUP && !node->tuning) {
        write_rounds(entry, step, block, blocks);
    } else {
        FOR_EACH (kernel, step->kernels) {
            if (is_redundant(entry->code->schedule, kernel))
                continue;
            write_kernel(entry, kernel, (TensorList){0}, block, blocks);
            if (kernel_at + 1 < step->kernels.count)
                write_line(&entry->writer, "GK_SYNC_ALL;");
        }
    }
}

// Of a step that has a strand to itself. The host must know it, so a size on the device counts at
// its bound.
static Size count_blocks(const Schedule *schedule, const Step *step) {
    Pool *pool = schedule->graph->pool;
    Size blocks = step->node->kind == NODE_GROUP && !step->node->tuning
                      ? step->node->group.tile_count
                  : step->kernels.count == 1 ? step->kernels.items[0]->grid->blocks
                                             : index_constant(pool, 1);
    if (needs_device(schedule, blocks))
        blocks = index_constant(pool, blocks->high);
    return index_max(index_min(blocks, index_constant(pool, MOST_BLOCKS)), index_constant(pool, 0));
}

// Returns the blocks of them all.
static Size write_strands(Entry *entry, StepList parts) {
    Writer *writer = &entry->writer;
    Pool *pool = entry->code->schedule->graph->pool;
    Size first = index_constant(pool, 0);
    FOR_EACH (head, parts) {
        StepList strand = {0};
        FOR_EACH (part, parts)
            if (part.strand == head_at || parts.count == 1)
                PUSH(entry->context, strand, part);
        if (!strand.count)
            continue;
        Size blocks =
            strand.count > 1 ? index_constant(pool, 1) : count_blocks(entry->code->schedule, &head);
        const char *block =
            index_is(blocks, 1)
                ? "0"
                : format_string(entry->context, "(int)(GK_BLOCK - (%s))", size_code(entry, first));
        Size end = index_add(first, blocks);
        const char *own = strand.count == parts.count
                              ? "1"
                              : format_string(entry->context, "GK_BLOCK >= %s && GK_BLOCK < %s",
                                              size_code(entry, first), size_code(entry, end));
        first = end;
        write_open(writer, "%s", "");
        entry->is_busy = "!stopped";
        open_branch(entry, own);
        FOR_EACH (part, strand) {
            if (part_at)
                write_line(writer, "GK_SYNC_ALL;");
            write_step(entry, &part, block, size_code(entry, blocks));
        }
        close_blocks(writer, 2);
    }
    return first;
}

static int add_memory(Context *context, Launch *launch, int memory) {
    FOR_EACH (known, launch->memories)
        if (known == memory)
            return known_at;
    PUSH(context, launch->memories, memory);
    return launch->memories.count - 1;
}

// Appends the lines that make the parameters of the writer from those of the entry.
static void append_prologue(Text *text, Entry *entry, Launch *launch) {
    Context *context = entry->context;
    const Graph *graph = entry->code->schedule->graph;
    int arguments = graph->inputs.count + graph->outputs.count;
    text_printf(text,
                "    GK_SHARED int64_t words[%d] __attribute__((aligned(16)));\n"
                "    GK_LOCAL unsigned char *shared = (GK_LOCAL unsigned char *)words;\n    "
                "int stopped = 0;\n    (void)shared, (void)stopped;\n",
                entry->shared_bytes / 8 + !entry->shared_bytes);
    FOR_EACH (parameter, entry->writer.parameters) {
        if (parameter.symbol) {
            text_printf(text, "    const ptrdiff_t %s = (ptrdiff_t)a%d;\n", parameter.name,
                        launch->numbers.count);
            PUSH(context, launch->numbers, parameter.symbol);
            continue;
        }
        Place place = find_place(entry->code->schedule, parameter.tensor);
        const char *address =
            format_string(context, "m%d", add_memory(context, launch, place.memory));
        if (place.memory >= arguments) {
            address = format_string(context, "%s + a%d", address, launch->numbers.count);
            PUSH(context, launch->numbers, index_constant(graph->pool, place.offset));
        }
        text_printf(text, "    GK_GLOBAL %s = (GK_GLOBAL %s *)(%s);\n",
                    parameter_declaration(context, parameter),
                    dtype_info(parameter.tensor->dtype)->c_type, address);
    }
    if (entry->uses_control || entry->code->may_stop)
        text_printf(text, "    GK_GLOBAL int64_t *control = (GK_GLOBAL int64_t *)m%d;\n",
                    add_memory(context, launch, arguments + MEMORY_CONTROL));
    if (entry->code->may_stop)
        text_add(text, "    if (control[0])\n        GK_STOP;\n");
}

bool may_stop(const Step *step) {
    FOR_EACH (part, step->parts)
        if (may_stop(&part))
            return true;
    return step->is_on_device && step->node->kind == NODE_CHECK &&
           step->node->check.status == STATUS_SIZE;
}

Launch define_entry(DeviceCode *code, const Step *step) {
    const Graph *graph = code->schedule->graph;
    Context *context = graph->context;
    Entry entry = {code, context, writer_new(context), false, false, 0, NULL};
    bool is_shared = step->node->kind == NODE_GROUP && step->parts.count;
    Launch launch = {
        .blocks = write_strands(&entry, is_shared ? step->parts : (StepList){(Step *)step, 1, 1})};
    Text head = {.context = context}, body = head;
    append_prologue(&body, &entry, &launch);
    text_add(&body, text_string(&entry.writer.text));
    ENSURE(context, entry.shared_bytes <= SHARED_BYTES);
    if (launch.memories.count + launch.numbers.count > MOST_PARAMETERS)
        fail(context, "%s: a kernel for a GPU can take at most %d tensors and sizes",
             describe_origins(context, step->node), MOST_PARAMETERS);
    FOR_EACH (memory, launch.memories) {
        bool is_fixed = memory < graph->inputs.count - graph->state_count ||
                        memory == graph->inputs.count + graph->outputs.count + MEMORY_WEIGHTS;
        text_printf(&head, ", GK_GLOBAL %sunsigned char *%sm%d", is_fixed ? "const " : "",
                    is_fixed ? "GK_RESTRICT " : "", memory_at);
    }
    for (int k = 0; k < launch.numbers.count; k++)
        text_printf(&head, ", int64_t a%d", k);
    const char *name = define_function(&code->entries, step->node, "",
                                       format_string(context, "GK_ENTRY " KERNEL_NAME "(%s)",
                                                     head.length ? text_string(&head) + 2 : "void"),
                                       text_string(&body));
    launch.number = (int)strtol(name + strlen(code->entries.prefix), NULL, 10);
    launch.has_results = entry.has_results;
    code->may_stop |= may_stop(step);
    return launch;
}

// OpenCL has one name for the float and the double form of each function.
static void append_float_names(Text *text, const char *code) {
    text_add(text, "#ifdef __OPENCL_VERSION__\n");
    for (int op = 0; op_is_primitive((Op)op); op++) {
        const char *name = primitive_info((Op)op)->code[CLASS_FLOAT];
        int length = (int)strspn(name, "abcdefghijklmnopqrstuvwxyz1");
        if (name[length] == '(' &&
            strstr(code, copy_string(text->context, name, (size_t)length + 1)))
            text_printf(text, "#define %.*s %.*s\n", length, name, length - 1, name);
    }
    text_add(text, "#endif\n\n");
}

const char *device_source(const DeviceCode *code) {
    Context *context = code->schedule->graph->context;
    Text text = {.context = context}, kernels = text;
    const char *functions = text_string(&code->functions.definitions);
    const char *entries = text_string(&code->entries.definitions);
    append_definitions(&kernels, runtime_new(context, "runtime/scalar.h"),
                       format_string(context, "%s%s", functions, entries));
    text_printf(&kernels, "%s%s", replaced(context, functions, "gk_decode_float16(", "gk_widen("),
                entries);
    text_printf(&text, "#define GK_THREADS %d\n#define GK_INDEX %s\n#define GK_COUNT %s\n%s",
                BLOCK_THREADS, code->needs_wide_indices ? "int64_t" : "int32_t",
                code->needs_wide_indices ? "uint64_t" : "uint32_t",
                runtime_text(context, "runtime/gpu/language.h"));
    append_float_names(&text, text_string(&kernels));
    text_add(&text, text_string(&kernels));
    return text_string(&text);
}
