// Writes the plan as a model. The nodes stay as they are, and read other names.
#include <string.h>

#include "base/text.h"
#include "quantize/quantize.h"

enum { FIRST_QUANTIZING_OPSET = 10 };

typedef struct {
    Context *context;
    Model *model;
    Map taken;   // every name
    Map rounded; // by activation or levels, the name of the dequantized tensor
} Writer;

static void add_names(Context *context, Map *names, const ModelNode *node, bool with_outputs) {
    FOR_EACH (operand, node->inputs)
        if (operand.name)
            map_put(context, names, operand.name, node);
    for (int k = 0; with_outputs && k < node->outputs.count; k++)
        map_put(context, names, node->outputs.items[k], node);
    FOR_EACH (attribute, node->attributes) {
        for (int k = 0; attribute.kind == ATTRIBUTE_GRAPH && k < attribute.count; k++) {
            if (map_get_pointer(names, &attribute.graph[k]))
                continue;
            map_put_pointer(context, names, &attribute.graph[k], node);
            FOR_EACH (inner, attribute.graph[k].nodes)
                add_names(context, names, &inner, with_outputs);
            FOR_EACH (output, attribute.graph[k].outputs)
                map_put(context, names, output.name, node);
        }
    }
}

// Its model has lists of its own, and no nodes yet.
static Writer writer_new(Context *context, const Model *source) {
    Writer writer = {context, .model = duplicate(context, source, 1, sizeof *source)};
    Model *model = writer.model;
    model->nodes.count = model->nodes.capacity = 0;
    model->constants.count = model->constants.capacity = 0;
    model->outputs.count = model->outputs.capacity = 0;
    PUSH_ALL(context, model->constants, source->constants);
    PUSH_ALL(context, model->outputs, source->outputs);
    FOR_EACH (input, source->inputs)
        map_put(context, &writer.taken, input.name, source);
    FOR_EACH (constant, source->constants)
        map_put(context, &writer.taken, constant.name, source);
    FOR_EACH (node, source->nodes)
        add_names(context, &writer.taken, &node, true);
    return writer;
}

static const char *new_name(Writer *writer, const char *stem, const char *suffix) {
    const char *name = format_string(writer->context, "%s_%s", stem, suffix);
    for (int number = 2; map_get(&writer->taken, name); number++)
        name = format_string(writer->context, "%s_%s_%d", stem, suffix, number);
    map_put(writer->context, &writer->taken, name, name);
    return name;
}

static const char *add_constant(Writer *writer, const char *stem, const char *suffix, Array array) {
    ModelConstant constant = {new_name(writer, stem, suffix), NULL, array};
    PUSH(writer->context, writer->model->constants, constant);
    return constant.name;
}

// `inputs` end with NULL.
static ModelNode *add_node(Writer *writer, const char *op, const char *const *inputs,
                           const char *output) {
    ModelNode node = {.name = "", .op = op};
    for (; *inputs; inputs++)
        PUSH(writer->context, node.inputs, (Operand){.name = *inputs});
    PUSH(writer->context, node.outputs, output);
    PUSH(writer->context, writer->model->nodes, node);
    return &writer->model->nodes.items[writer->model->nodes.count - 1];
}

// A model from before ONNX had these operators gets ONNX Runtime's, which are the same.
static const char *operator_named(const Writer *writer, const char *name) {
    bool is_old = false;
    FOR_EACH (opset, writer->model->opsets)
        is_old |= !*opset.domain && opset.version < FIRST_QUANTIZING_OPSET;
    return format_string(writer->context, "onnx.%s%s", is_old ? "com.microsoft." : "", name);
}

static void add_rounding(Writer *writer, const Activation *activation, const char *from,
                         const char *to) {
    const Encoding *encoding = &activation->like->encoding;
    const char *stem = activation->name, *levels = new_name(writer, stem, "levels");
    const char *scale =
        add_constant(writer, stem, "scale", (Array){DTYPE_FLOAT32, .data = &encoding->scale});
    const char *zero =
        add_constant(writer, stem, "zero", (Array){DTYPE_INT8, .data = &encoding->zero});
    add_node(writer, operator_named(writer, "QuantizeLinear"),
             (const char *[]){from, scale, zero, NULL}, levels);
    add_node(writer, operator_named(writer, "DequantizeLinear"),
             (const char *[]){levels, scale, zero, NULL}, to);
    map_put_pointer(writer->context, &writer->rounded, activation, to);
}

static const char *rounded_name(Writer *writer, const Activation *activation) {
    if (!map_get_pointer(&writer->rounded, activation))
        add_rounding(writer, activation, activation->name,
                     new_name(writer, activation->name, "rounded"));
    return map_get_pointer(&writer->rounded, activation);
}

static const char *rounded_weights(Quantizer *quantizer, Writer *writer, Weights weights,
                                   const char *stem) {
    Context *context = writer->context;
    const int key[] = {weights.tensor->id, weights.axis};
    if (!map_find(&quantizer->levels, key, sizeof key)) {
        Levels levels = round_weights(context, weights);
        map_store(context, &quantizer->levels, key, sizeof key,
                  duplicate(context, &levels, 1, sizeof levels));
    }
    const Levels *levels = map_find(&quantizer->levels, key, sizeof key);
    if (map_get_pointer(&writer->rounded, levels))
        return map_get_pointer(&writer->rounded, levels);
    const char *name = new_name(writer, stem, "rounded");
    const char *inputs[] = {add_constant(writer, stem, "levels", levels->levels), NULL, NULL};
    inputs[1] = add_constant(writer, stem, "scale", levels->scales);
    ModelNode *node = add_node(writer, operator_named(writer, "DequantizeLinear"), inputs, name);
    const int64_t *axis = duplicate(context, &(int64_t){weights.axis}, 1, sizeof *axis);
    if (weights.axis >= 0)
        PUSH(context, node->attributes, (Attribute){"axis", ATTRIBUTE_INTEGER, false, 1, {axis}});
    map_put_pointer(context, &writer->rounded, levels, name);
    return name;
}

static ModelNode copy_of(Context *context, const ModelNode *node) {
    ModelNode copy = *node;
    copy.inputs.count = copy.inputs.capacity = copy.outputs.count = copy.outputs.capacity = 0;
    PUSH_ALL(context, copy.inputs, node->inputs);
    PUSH_ALL(context, copy.outputs, node->outputs);
    return copy;
}

static void read_rounded_weights(Quantizer *quantizer, Writer *writer, const Part *layer,
                                 ModelNode *node) {
    FOR_EACH (weights, layer->weights) {
        Operand *operand = &node->inputs.items[weights.input];
        operand->name = rounded_weights(quantizer, writer, weights, operand->name);
    }
}

// An output keeps its name, so it is the tensor before the rounding that gets a new one.
static void add_planned(Quantizer *quantizer, Writer *writer, const ModelNode *source,
                        const Part *part, const Map *outputs) {
    ModelNode node = copy_of(writer->context, source);
    bool is_float = part && part->stays_float;
    FOR_EACH (operand, node.inputs) {
        const Activation *input = operand.name ? map_get(&quantizer->by_name, operand.name) : NULL;
        if (input && input->is_rounded && !is_float && !map_get_pointer(outputs, input) &&
            (input->is_shared || (part && LIST_HAS(part->multiplied, input))))
            node.inputs.items[operand_at].name = rounded_name(writer, input);
    }
    if (part && !is_float)
        read_rounded_weights(quantizer, writer, part, &node);
    PUSH(writer->context, writer->model->nodes, node);
    FOR_EACH (name, source->outputs) {
        const Activation *output = map_get(&quantizer->by_name, name);
        if (!output || !map_get_pointer(outputs, output))
            continue;
        node.outputs.items[name_at] = new_name(writer, name, "float");
        add_rounding(writer, output, node.outputs.items[name_at], name);
    }
}

// The float weights go, with the nodes that made them.
static void drop_unused(Context *context, Model *model) {
    Map used = {0}, kept = {0};
    FOR_EACH (output, model->outputs)
        map_put(context, &used, output.name, model);
    for (size_t known = 0; known != used.count;) {
        known = used.count;
        for (int position = model->nodes.count - 1; position >= 0; position--) {
            const ModelNode *node = &model->nodes.items[position];
            FOR_EACH (name, node->outputs) {
                if (!*name || !map_get(&used, name) || map_get_pointer(&kept, node))
                    continue;
                map_put_pointer(context, &kept, node, node);
                add_names(context, &used, node, false);
            }
        }
    }
    int nodes = 0, constants = 0;
    FOR_EACH (node, model->nodes)
        if (map_get_pointer(&kept, &model->nodes.items[node_at]))
            model->nodes.items[nodes++] = node;
    FOR_EACH (constant, model->constants)
        if (map_get(&used, constant.name))
            model->constants.items[constants++] = constant;
    model->nodes.count = nodes, model->constants.count = constants;
}

Model *quantized_model(Quantizer *quantizer) {
    Context *context = quantizer->context;
    const Model *source = quantizer->model;
    Writer writer = writer_new(context, source);
    Map parts = {0}, outputs = {0};
    FOR_EACH (part, quantizer->parts)
        map_put_pointer(context, &parts, part->node, part);
    FOR_EACH (value, source->outputs) {
        const Activation *output = map_get(&quantizer->by_name, value.name);
        if (output && output->is_rounded && output->is_shared &&
            output->tensor->role != TENSOR_INPUT)
            map_put_pointer(context, &outputs, output, output);
    }
    for (const ModelNode *node = source->nodes.items;
         node < source->nodes.items + source->nodes.count; node++)
        add_planned(quantizer, &writer, node, map_get_pointer(&parts, node), &outputs);
    drop_unused(context, writer.model);
    return writer.model;
}

Model *probing_model(Quantizer *quantizer, StringList *results) {
    Context *context = quantizer->context;
    Writer writer = writer_new(context, quantizer->model);
    PUSH_ALL(context, writer.model->nodes, quantizer->model->nodes);
    FOR_EACH (layer, quantizer->layers) {
        ModelNode node = copy_of(context, layer->node);
        FOR_EACH (operand, node.inputs)
            FOR_EACH (input, layer->multiplied)
                if (operand.name && strcmp(operand.name, input->name) == 0)
                    node.inputs.items[operand_at].name = rounded_name(&writer, input);
        read_rounded_weights(quantizer, &writer, layer, &node);
        FOR_EACH (name, layer->node->outputs) {
            node.outputs.items[name_at] = *name ? new_name(&writer, name, "alone") : name;
            if (strcmp(name, layer->outputs.items[0]->name) == 0)
                PUSH(context, *results, node.outputs.items[name_at]);
        }
        PUSH(context, writer.model->nodes, node);
    }
    return writer.model;
}

Model *observed_model(Context *context, const Model *model, StringList names) {
    Writer writer = writer_new(context, model);
    PUSH_ALL(context, writer.model->nodes, model->nodes);
    FOR_EACH (name, names) {
        names.items[name_at] = new_name(&writer, name, "seen");
        add_node(&writer, "onnx.Identity", (const char *[]){name, NULL}, names.items[name_at]);
        PUSH(context, writer.model->outputs, (ModelValue){names.items[name_at], .rank = -1});
    }
    return writer.model;
}
