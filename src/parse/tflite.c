// Reads the subgraphs of a TFLite file. Each operator becomes a node "tflite.NAME", and the
// variables that a branch or a loop changes become further results of it.
#include "parse/tflite.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "parse/tflite_reader.h"

enum { SCHEMA_VERSION = 3, MAX_NESTING = 32 };
enum { BASE_ALLOWANCE = 512 << 20, ALLOWANCE_PER_BYTE = 16, OPERAND_COST = 256 };
enum { COMPOSITE_SUBGRAPH = 1 };

static void read_operators(const Subgraph *subgraph);

static Subgraph open_subgraph(TfliteReader *reader, Model *model, int64_t number) {
    FlatTable table =
        flat_table_item(flat_tables(reader->root, MODEL_SUBGRAPHS), number, "subgraph");
    FlatVector tensors = flat_tables(table, SUBGRAPH_TENSORS);
    tflite_spend(reader, (int64_t)(sizeof(Model) + (size_t)tensors.count * sizeof(Slot)));
    return (Subgraph){reader, model,   (int)number,
                      table,  tensors, NEW(reader->context, Slot, tensors.count)};
}

// A list of tensors. Each counts as a model's input might.
static FlatVector tensor_list(const Subgraph *subgraph, FlatTable table, int field) {
    FlatVector list = flat_vector(table, field, DTYPE_INT32);
    tflite_spend(subgraph->reader, (int64_t)list.count * OPERAND_COST);
    return list;
}

static Slot *slot_of(const Subgraph *subgraph, int64_t tensor) {
    flat_table_item(subgraph->tensors, tensor, "tensor");
    return &subgraph->slots[tensor];
}

// A tensor of -1 is an input that is left out.
static Slot read_slot(const Subgraph *subgraph, int64_t tensor) {
    if (tensor == -1)
        return (Slot){.name = ""};
    Slot *slot = slot_of(subgraph, tensor);
    if (slot->name || slot->resource)
        return *slot;
    if (tflite_is_variable(subgraph, tensor))
        return (Slot){.name = tflite_read_variable(
                          subgraph, tflite_tensor_variable(subgraph, tensor), tensor)};
    slot->name = tflite_constant(subgraph, tensor);
    return *slot;
}

static SlotList read_slots(const Subgraph *subgraph, FlatTable table, int field) {
    FlatVector tensors = tensor_list(subgraph, table, field);
    SlotList slots = {0};
    for (int k = 0; k < tensors.count; k++) {
        Slot slot = read_slot(subgraph, flat_item(tensors, k).integer);
        PUSH(subgraph->reader->context, slots, slot);
    }
    return slots;
}

static void write_slots(const Subgraph *subgraph, FlatTable table, int field, SlotList slots) {
    FlatVector tensors = tensor_list(subgraph, table, field);
    if (tensors.count != slots.count)
        fail(subgraph->reader->context, "%d tensors are passed where %d are wanted", slots.count,
             tensors.count);
    FOR_EACH (slot, slots)
        *slot_of(subgraph, flat_item(tensors, slot_at).integer) = slot;
}

static const char *name_of(Context *context, Slot slot) {
    if (slot.resource)
        fail(context, "the handle of variable \"%s\" is used as a tensor",
             slot.resource->value.name);
    return slot.name;
}

static const char *new_value(const Subgraph *subgraph, int64_t tensor) {
    if (tflite_is_variable(subgraph, tensor) && !slot_of(subgraph, tensor)->name)
        return tflite_write_variable(subgraph, tflite_tensor_variable(subgraph, tensor), tensor);
    const char *name = tflite_new_name(subgraph->reader, tflite_tensor_name(subgraph, tensor));
    *slot_of(subgraph, tensor) = (Slot){.name = name};
    return name;
}

// Adds a subgraph's nodes to `model`, and returns its results.
static SlotList call_into(TfliteReader *reader, Model *model, int64_t number, SlotList arguments) {
    if (++reader->depth > MAX_NESTING)
        fail(reader->context, "subgraphs may nest at most %d deep", MAX_NESTING);
    const char *place = reader->context->place;
    Subgraph subgraph = open_subgraph(reader, model, number);
    write_slots(&subgraph, subgraph.table, SUBGRAPH_INPUTS, arguments);
    read_operators(&subgraph);
    reader->context->place = place;
    reader->depth--;
    return read_slots(&subgraph, subgraph.table, SUBGRAPH_OUTPUTS);
}

// An operator that is being read.
typedef struct {
    const Subgraph *subgraph;
    TfliteReader *reader;
    FlatTable table, options;
    FlatVector inputs, outputs;
    SlotList arguments;
    ModelNode node;
    LIST(int64_t) tensors; // see tflite_describe
} Step;

static int64_t input_at(const Step *step, int k) { return flat_item(step->inputs, k).integer; }
static int64_t output_at(const Step *step, int k) { return flat_item(step->outputs, k).integer; }

// Every input is added before any output.
static void add_input(Step *step, const char *name, int64_t tensor) {
    PUSH(step->reader->context, step->node.inputs, (Operand){.name = name});
    PUSH(step->reader->context, step->tensors, tensor);
}

static void add_output(Step *step, const char *name, int64_t tensor) {
    PUSH(step->reader->context, step->node.outputs, name);
    PUSH(step->reader->context, step->tensors, tensor);
}

static void add_argument(Step *step, int k) {
    add_input(step, name_of(step->reader->context, step->arguments.items[k]), input_at(step, k));
}

static void add_written(Step *step, int64_t tensor) {
    add_output(step, new_value(step->subgraph, tensor), tensor);
}

static const Signature *find_signature(const Step *step) {
    TfliteReader *reader = step->reader;
    const Operator *row = catalog_find(&reader->catalog, step->node.op, 0);
    if (row && !map_get_pointer(&reader->signatures, row))
        map_put_pointer(reader->context, &reader->signatures, row,
                        signature_parse(reader->context, row));
    return row ? map_get_pointer(&reader->signatures, row) : NULL;
}

// An operator with no row is left for the build to refuse, which lists all such.
static void finish_node(Step *step) {
    const Signature *signature = find_signature(step);
    if (!step->node.outputs.count)
        add_output(step, tflite_new_name(step->reader, "nothing"), -1);
    if (signature)
        tflite_describe(step->subgraph, step->table, step->tensors.items, signature, &step->node);
    tflite_add_node(step->reader, step->subgraph->model, step->node);
}

// An operator that updates variable tensors in place has a further output for each.
static void read_ordinary(Step *step) {
    const Signature *signature = find_signature(step);
    for (int k = 0; k < step->inputs.count; k++)
        add_argument(step, k);
    for (int k = 0; k < step->outputs.count; k++)
        add_written(step, output_at(step, k));
    for (int k = 0; signature && k < step->inputs.count; k++)
        if (step->node.outputs.count < signature->outputs.least && input_at(step, k) >= 0 &&
            tflite_is_variable(step->subgraph, input_at(step, k)))
            add_written(step, input_at(step, k));
    finish_node(step);
}

static void require_counts(const Step *step, int inputs, int outputs) {
    if (step->inputs.count != inputs || step->outputs.count != outputs)
        fail(step->reader->context, "it must have %d input(s) and %d output(s), not %d and %d",
             inputs, outputs, step->inputs.count, step->outputs.count);
}

static Variable *variable_of(const Step *step) {
    if (!step->arguments.items[0].resource)
        fail(step->reader->context, "its first input does not come from VAR_HANDLE");
    return step->arguments.items[0].resource;
}

static void read_handle(Step *step) {
    require_counts(step, 0, 1);
    *slot_of(step->subgraph, output_at(step, 0)) =
        (Slot){.resource = tflite_resource(step->reader, step->options)};
}

static void read_load(Step *step) {
    require_counts(step, 1, 1);
    int64_t tensor = output_at(step, 0);
    add_input(step, tflite_read_variable(step->subgraph, variable_of(step), tensor), tensor);
    add_written(step, tensor);
    finish_node(step);
}

static void read_assignment(Step *step) {
    require_counts(step, 2, 0);
    int64_t tensor = input_at(step, 1);
    add_argument(step, 1);
    add_output(step, tflite_write_variable(step->subgraph, variable_of(step), tensor), tensor);
    finish_node(step);
}

static int64_t subgraph_option(const Step *step, int field) {
    return flat_integer(step->options, field, DTYPE_INT32);
}

static void read_initializer(Step *step) {
    TfliteReader *reader = step->reader;
    require_counts(step, 0, 0);
    if (reader->depth)
        fail(reader->context, "it is supported only in the main subgraph");
    reader->is_initializing = true;
    call_into(reader, reader->model, subgraph_option(step, 0), (SlotList){0});
    reader->is_initializing = false;
}

static void read_composite(Step *step) {
    step->options = flat_table(step->table, OPERATOR_MORE_OPTIONS);
    write_slots(step->subgraph, step->table, OPERATOR_OUTPUTS,
                call_into(step->reader, step->subgraph->model,
                          subgraph_option(step, COMPOSITE_SUBGRAPH), step->arguments));
}

// A subgraph that may run any number of times, or not at all.
typedef struct {
    Model *model;
    SlotList results;
    StringList variables; // the value of each after it, as far as they were known by then
} Region;

static Region read_region(Step *step, const char *attribute, int field, SlotList arguments) {
    TfliteReader *reader = step->reader;
    Context *context = reader->context;
    if (reader->is_initializing)
        fail(context, "it is not supported within CALL_ONCE");
    Region region = {.model = NEW(context, Model, 1)};
    region.model->path = reader->model->path;
    StringList before = {0};
    FOR_EACH (variable, reader->variable_list)
        PUSH(context, before, variable->current);
    region.results = call_into(reader, region.model, subgraph_option(step, field), arguments);
    tflite_spend(reader, (int64_t)reader->variable_list.count * OPERAND_COST);
    FOR_EACH (variable, reader->variable_list) {
        PUSH(context, region.variables, variable->current);
        variable->current =
            variable_at < before.count ? before.items[variable_at] : variable->value.name;
    }
    PUSH(context, step->node.attributes,
         (Attribute){attribute, ATTRIBUTE_GRAPH, false, 1, .graph = region.model});
    return region;
}

static const char *value_after(const Step *step, const Region *region, int variable) {
    return variable < region->variables.count
               ? region->variables.items[variable]
               : step->reader->variable_list.items[variable]->current;
}

static ModelValue untyped(TfliteReader *reader, const char *name) {
    tflite_spend(reader, 4 * sizeof(ModelValue));
    return (ModelValue){.name = name, .rank = -1};
}

static void add_result(const Step *step, const Region *region, const char *name) {
    PUSH(step->reader->context, region->model->outputs, untyped(step->reader, name));
}

static void pass_variable_out(Step *step, Variable *variable) {
    variable->is_read = true;
    variable->current = tflite_new_name(
        step->reader, format_string(step->reader->context, "%s/next", variable->value.name));
    add_output(step, variable->current, -1);
}

// The branches read their arguments from around them.
static void read_conditional(Step *step) {
    TfliteReader *reader = step->reader;
    if (!step->arguments.count)
        fail(reader->context, "it has no condition");
    SlotList arguments = {step->arguments.items + 1, step->arguments.count - 1, 0};
    Region then = read_region(step, "then_branch", 0, arguments);
    Region otherwise = read_region(step, "else_branch", 1, arguments);
    FOR_EACH (result, then.results)
        add_result(step, &then, name_of(reader->context, result));
    FOR_EACH (result, otherwise.results)
        add_result(step, &otherwise, name_of(reader->context, result));
    add_argument(step, 0);
    for (int k = 0; k < step->outputs.count; k++)
        add_written(step, output_at(step, k));
    FOR_EACH (variable, reader->variable_list) {
        const char *first = value_after(step, &then, variable_at);
        const char *second = value_after(step, &otherwise, variable_at);
        if (first == second)
            continue;
        add_result(step, &then, first);
        add_result(step, &otherwise, second);
        pass_variable_out(step, variable);
    }
    if (step->node.outputs.count)
        finish_node(step);
}

// Whether the body hands an input on as it is. Its subgraphs read such a one from around them.
static bool is_invariant(const Step *step, int k) {
    FlatTable body = flat_table_item(flat_tables(step->reader->root, MODEL_SUBGRAPHS),
                                     subgraph_option(step, 1), "subgraph");
    FlatVector inputs = flat_vector(body, SUBGRAPH_INPUTS, DTYPE_INT32);
    FlatVector outputs = flat_vector(body, SUBGRAPH_OUTPUTS, DTYPE_INT32);
    return k < inputs.count && k < outputs.count &&
           flat_item(inputs, k).integer == flat_item(outputs, k).integer;
}

// Both of a loop's subgraphs know the value as `name`.
static void carry(const Step *step, const Region *cond, const Region *body, const char *name,
                  const char *next) {
    PUSH(step->reader->context, cond->model->inputs, untyped(step->reader, name));
    PUSH(step->reader->context, body->model->inputs, untyped(step->reader, name));
    add_result(step, body, next);
}

// Within the loop, a variable that it changes hides the name that it had before.
static VariableList carry_variables(Step *step, const Region *cond, const Region *body) {
    VariableList changed = {0};
    FOR_EACH (variable, step->reader->variable_list) {
        const char *next = value_after(step, body, variable_at);
        if (value_after(step, cond, variable_at) != variable->current)
            fail(step->reader->context, "its condition changes variable \"%s\"",
                 variable->value.name);
        if (next == variable->current)
            continue;
        add_input(step, variable->current, -1);
        carry(step, cond, body, variable->current, next);
        PUSH(step->reader->context, changed, variable);
    }
    return changed;
}

static void read_loop(Step *step) {
    TfliteReader *reader = step->reader;
    Context *context = reader->context;
    SlotList inner = {0};
    require_counts(step, step->inputs.count, step->inputs.count);
    FOR_EACH (slot, step->arguments) {
        if (slot.name && !is_invariant(step, slot_at))
            slot.name = tflite_new_name(reader, format_string(context, "%s/carried", slot.name));
        PUSH(context, inner, slot);
    }
    Region cond = read_region(step, "cond", 0, inner), body = read_region(step, "body", 1, inner);
    if (cond.results.count != 1 || body.results.count != inner.count)
        fail(context, "its condition must have one result, and its body one for each input");
    add_result(step, &cond, name_of(context, cond.results.items[0]));
    LIST(int64_t) outputs = {0};
    FOR_EACH (next, body.results) {
        Slot first = step->arguments.items[next_at];
        if (next.name == first.name && next.resource == first.resource &&
            inner.items[next_at].name == first.name) {
            *slot_of(step->subgraph, output_at(step, next_at)) = first;
            continue;
        }
        if (inner.items[next_at].name == first.name)
            fail(context, "its body overwrites input %d", next_at + 1);
        add_argument(step, next_at);
        carry(step, &cond, &body, inner.items[next_at].name, name_of(context, next));
        PUSH(context, outputs, output_at(step, next_at));
    }
    VariableList changed = carry_variables(step, &cond, &body);
    FOR_EACH (tensor, outputs)
        add_written(step, tensor);
    FOR_EACH (variable, changed)
        pass_variable_out(step, variable);
    if (step->node.outputs.count)
        finish_node(step);
}

static const struct {
    const char *name;
    void (*read)(Step *step);
} special_operators[] = {
    {"VAR_HANDLE", read_handle},
    {"READ_VARIABLE", read_load},
    {"CALL_ONCE", read_initializer},
    {"ASSIGN_VARIABLE", read_assignment},
    {"IF", read_conditional},
    {"STABLEHLO_COMPOSITE", read_composite},
    {"WHILE", read_loop},
};

static void read_operators(const Subgraph *subgraph) {
    TfliteReader *reader = subgraph->reader;
    Context *context = reader->context;
    FlatVector operators = flat_tables(subgraph->table, SUBGRAPH_OPERATORS);
    if (operators.count > MAX_NODES)
        fail(context, TOO_MANY_NODES, MAX_NODES);
    for (int k = 0; k < operators.count; k++) {
        tflite_spend(reader, OPERAND_COST + 2 * (int64_t)strlen(reader->model->path));
        const char *place = context->place = format_string(
            context, "%s: operator %d of subgraph %d", reader->model->path, k, subgraph->number);
        Step step = {subgraph, reader, .table = flat_table_item(operators, k, "operator")};
        const char *name = tflite_operator_name(reader, step.table);
        context->place = format_string(context, "%s (%s)", place, name);
        step.options = flat_table(step.table, OPERATOR_OPTIONS);
        step.inputs = flat_vector(step.table, OPERATOR_INPUTS, DTYPE_INT32);
        step.outputs = tensor_list(subgraph, step.table, OPERATOR_OUTPUTS);
        step.arguments = read_slots(subgraph, step.table, OPERATOR_INPUTS);
        step.node = tflite_node(reader, format_string(context, TFLITE_PREFIX "%s", name),
                                (const char *[]){NULL});
        void (*read)(Step *) = read_ordinary;
        for (int row = 0; row < COUNT_OF(special_operators); row++)
            if (strcmp(name, special_operators[row].name) == 0)
                read = special_operators[row].read;
        read(&step);
    }
}

// Open first axes to which the file gives one size are all the batch.
static void open_size(TfliteReader *reader, ModelValue *input, int axis) {
    Model *model = reader->model;
    PresetSize preset = {"batch", input->dimensions[axis].size};
    const PresetSize *batch = map_get(&reader->sizes, preset.name);
    if (axis || (batch && batch->size != preset.size))
        preset.name = format_string(reader->context, "%s_%d", input->name, axis);
    tflite_spend(reader, OPERAND_COST + 2 * (int64_t)strlen(preset.name));
    if (!map_get(&reader->sizes, preset.name))
        PUSH(reader->context, model->presets, preset);
    map_put(reader->context, &reader->sizes, preset.name,
            duplicate(reader->context, &preset, 1, sizeof preset));
    input->dimensions[axis] = (Dimension){-1, preset.name};
}

static void read_inputs(const Subgraph *subgraph) {
    TfliteReader *reader = subgraph->reader;
    FlatVector tensors = tensor_list(subgraph, subgraph->table, SUBGRAPH_INPUTS);
    for (int k = 0; k < tensors.count; k++) {
        int64_t tensor = flat_item(tensors, k).integer;
        tflite_spend(reader, 4 * sizeof(ModelValue));
        ModelValue input = tflite_value(subgraph, tensor);
        input.name = tflite_new_name(reader, tflite_tensor_name(subgraph, tensor));
        *slot_of(subgraph, tensor) = (Slot){.name = input.name};
        for (int axis = 0; axis < input.rank; axis++)
            if (tflite_is_open(subgraph, tensor, axis))
                open_size(reader, &input, axis);
        PUSH(reader->context, reader->model->inputs, input);
    }
}

// A state's output leaves the model's results, so a variable that is one of those gets a copy.
static void read_outputs(const Subgraph *subgraph) {
    TfliteReader *reader = subgraph->reader;
    FOR_EACH_OF (slot, read_slots(subgraph, subgraph->table, SUBGRAPH_OUTPUTS)) {
        const char *name = name_of(reader->context, slot);
        FOR_EACH (variable, reader->variable_list) {
            tflite_spend(reader, 1);
            if (name != variable->current)
                continue;
            ModelNode copy = tflite_node(reader, "onnx.Identity", (const char *[]){name, NULL});
            name = tflite_new_name(reader, name);
            PUSH(reader->context, copy.outputs, name);
            tflite_add_node(reader, reader->model, copy);
        }
        PUSH(reader->context, reader->model->outputs, untyped(reader, name));
    }
}

Model *tflite_parse_model(Context *context, const char *path, const void *data, size_t bytes) {
    const char *outer_place = context->place;
    context->place = path;
    TfliteReader reader = {.context = context,
                           .file = {context, {data, bytes}},
                           .model = NEW(context, Model, 1),
                           .catalog = {.context = context},
                           .allowance = BASE_ALLOWANCE + ALLOWANCE_PER_BYTE * (int64_t)bytes};
    reader.model->path = path;
    PUSH(context, reader.model->files, path);
    size_t length = strlen(TFLITE_IDENTIFIER);
    if (memcmp(flat_bytes(&reader.file, TFLITE_IDENTIFIER_OFFSET, length), TFLITE_IDENTIFIER,
               length) != 0)
        fail(context, "this is not a TensorFlow Lite model: it lacks the mark " TFLITE_IDENTIFIER);
    reader.root = flat_root(&reader.file);
    int64_t version = flat_integer(reader.root, MODEL_VERSION, DTYPE_UINT32);
    if (version != SCHEMA_VERSION)
        fail(context, "the schema's version is %" PRId64 ", but must be %d", version,
             SCHEMA_VERSION);
    Subgraph subgraph = open_subgraph(&reader, reader.model, 0);
    read_inputs(&subgraph);
    read_operators(&subgraph);
    context->place = path;
    read_outputs(&subgraph);
    tflite_connect_variables(&reader);
    context->place = outer_place;
    return reader.model;
}
