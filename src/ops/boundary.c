// Finds the maps that quantize inputs and dequantize outputs, through any views, and drops them.
#include "ops/boundary.h"

#include <math.h>

#include "ir/levels.h"

// What a float tensor is converted to or from.
typedef struct {
    DType dtype;
    Expr scale, zero;
} Encoding;

static bool is_plain_map(const Node *node) {
    return node && node->kind == NODE_NEST && nest_is_map(&node->nest) &&
           nest_is_whole(&node->nest);
}

static void set_encoding(Tensor *tensor, Encoding encoding) {
    if (!expr_is_constant(encoding.scale) || !expr_is_constant(encoding.zero) ||
        !isnormal((float)encoding.scale->value.real))
        fail(tensor->pool->context,
             "--quantized-io needs one constant, finite scale other than 0 and one zero point for "
             "\"%s\"; quantize it per tensor, or leave the option out",
             tensor->name);
    tensor->dtype = encoding.dtype;
    tensor->scale = (float)encoding.scale->value.real;
    tensor->zero_point = (int)encoding.zero->value.real;
}

static Expr round_to_even(Expr e, void *unused) {
    (void)unused;
    return e->op == OP_ROUND ? expr_unary(OP_ROUND_EVEN, e->operands[0]) : e;
}

// The load that a map quantizes, with nothing else; or NULL. TFLite breaks ties in another way.
static Expr quantized_load(const Nest *map, Encoding *encoding) {
    Expr value = NULL;
    if (!match_quantize(expr_rewrite(map->body, round_to_even, NULL), &value, &encoding->zero) ||
        dtype_info(map->body->dtype)->bits > 16)
        return NULL;
    bool is_scaled = value->op == OP_DIVIDE;
    encoding->dtype = map->body->dtype;
    encoding->scale = is_scaled ? value->operands[1] : expr_like(value, 1);
    value = is_scaled ? value->operands[0] : value;
    return value->op == OP_LOAD ? value : NULL;
}

static bool is_dynamic(Expr scale) { return scale->op == OP_LOAD && !scale->tensor->is_static; }

// What is known of one input.
typedef struct {
    Encoding encoding; // of its first quantizer
    NodeList readers;  // of it and of its views, in order
    bool needs_floats;
} Entry;

static void add_reader(Context *context, Entry **entries, Node *node, const Tensor *tensor) {
    Entry *entry = entries[tensor->id];
    Encoding found = {0};
    Expr load = NULL;
    if (is_plain_map(node) && node->nest.output->role == TENSOR_INTERNAL)
        load =
            node->nest.body->op == OP_LOAD ? node->nest.body : quantized_load(&node->nest, &found);
    if (!load || load->tensor != tensor || (found.dtype && is_dynamic(found.scale))) {
        entry->needs_floats = true;
        return;
    }
    PUSH(context, entry->readers, node);
    if (!found.dtype)
        entries[node->nest.output->id] = entry;
    else if (!entry->encoding.dtype)
        entry->encoding = found;
    else
        entry->needs_floats |= found.dtype != entry->encoding.dtype ||
                               found.scale != entry->encoding.scale ||
                               found.zero != entry->encoding.zero;
}

static void quantize_input(Tensor *input, const Entry *entry) {
    set_encoding(input, entry->encoding);
    FOR_EACH (reader, entry->readers) {
        Nest *map = &reader->nest;
        Expr load = map->body->op == OP_LOAD ? map->body : quantized_load(map, &(Encoding){0});
        map->body = expr_load(load->tensor, load_position(load));
        map->output->dtype = input->dtype;
    }
}

static void quantize_inputs(Graph *graph) {
    Context *context = graph->context;
    Entry **entries = NEW(context, Entry *, graph->pool->tensor_count);
    FOR_EACH (input, graph->inputs)
        entries[input->id] = NEW(context, Entry, 1);
    for (int state = 0; state < graph->state_count; state++)
        entries[graph_state(graph, state)->id]->needs_floats = true;
    FOR_EACH (node, graph->nodes) {
        FOR_EACH_OF (tensor, node_inputs(context, node))
            if (entries[tensor->id])
                add_reader(context, entries, node, tensor);
    }
    FOR_EACH (input, graph->inputs)
        if (entries[input->id]->encoding.dtype && !entries[input->id]->needs_floats)
            quantize_input(input, entries[input->id]);
}

static void quantize_output(Tensor *output) {
    if (!is_plain_map(output->writer) || output->dtype != DTYPE_FLOAT32)
        return;
    Nest *copy = &output->writer->nest;
    Expr value = copy->body;
    while (value->op == OP_LOAD && is_plain_map(value->tensor->writer)) {
        value = load_through(value, &value->tensor->writer->nest);
    }
    Widening parts;
    if (!match_widening(value, &parts) || !dtype_is_integer(parts.load->dtype) ||
        is_dynamic(parts.scale))
        return;
    set_encoding(output, (Encoding){parts.load->dtype, parts.scale, parts.zero});
    copy->body = parts.load;
}

static bool has_levels(TensorList tensors) {
    FOR_EACH (tensor, tensors)
        if (tensor->scale != 0 || dtype_is_byte(tensor->dtype))
            return true;
    return false;
}

void quantize_boundary(Graph *graph) {
    quantize_inputs(graph);
    for (int k = 0; k < graph->outputs.count - graph->state_count; k++)
        quantize_output(graph->outputs.items[k]);
    if (!has_levels(graph->inputs) && !has_levels(graph->outputs))
        fail(graph->context,
             "--quantized-io finds no input that goes only to QuantizeLinear, and no output that "
             "comes from DequantizeLinear; quantize the model statically, or leave the option out");
}
