// Builds the model once, and reads from each node's nests what it does.
#include <math.h>

#include "ir/axes.h"
#include "ir/fold.h"
#include "ir/loop.h"
#include "quantize/quantize.h"

enum { MAX_VIEWS = 8, LEAST_TABLE = 1024 };

typedef struct {
    Quantizer *quantizer;
    Map constants; // by name, the tensors that no input has a say in, even by its shape
    Map nests;     // NodeList by origin
} Reader;

static void add_activation(Quantizer *quantizer, const char *name, const Tensor *tensor) {
    Activation *activation = NEW(quantizer->context, Activation, 1);
    *activation = (Activation){name, tensor, .root = activation};
    map_put(quantizer->context, &quantizer->by_name, name, activation);
    PUSH(quantizer->context, quantizer->activations, activation);
}

static bool is_activation(const Tensor *tensor) {
    return tensor->dtype == DTYPE_FLOAT32 && !tensor->is_static && shape_max_count(tensor->shape);
}

static Activation *activation_of(const Part *part, const Tensor *tensor) {
    FOR_EACH (input, part->inputs)
        if (input->tensor == tensor)
            return input;
    return NULL;
}

static int constant_input(const Reader *reader, const Part *part, const Tensor *tensor) {
    FOR_EACH (operand, part->node->inputs)
        if (operand.name && map_get(&reader->constants, operand.name) == tensor)
            return operand_at;
    return -1;
}

// The load of one of the node's inputs that `e` comes to through the node's own views, or NULL.
static Expr input_behind(const Reader *reader, const Part *part, Expr e) {
    for (int k = 0; k < MAX_VIEWS && e->op == OP_LOAD; k++) {
        if (activation_of(part, e->tensor) || constant_input(reader, part, e->tensor) >= 0)
            return e;
        const Node *writer = e->tensor->writer;
        if (!writer || writer->kind != NODE_NEST || !nest_is_map(&writer->nest))
            break;
        e = load_through(e, &writer->nest);
    }
    return NULL;
}

static bool add_weights(const Reader *reader, Part *part, Expr load, Weights weights) {
    int input = constant_input(reader, part, load->tensor);
    const void *data = input >= 0 && load->dtype == DTYPE_FLOAT32 ? fold_data(load->tensor) : NULL;
    for (int64_t k = data ? shape_max_count(load->tensor->shape) : 0; data && k--;)
        data = isfinite(scalar_read(data, DTYPE_FLOAT32, k).real) ? data : NULL;
    FOR_EACH (known, part->weights)
        if (known.input == input)
            return true;
    weights.input = input, weights.tensor = load->tensor;
    if (data)
        PUSH(reader->quantizer->context, part->weights, weights);
    return data;
}

// The longest axis of the weights that is the same for all the terms of a result.
static int channel_axis(const Nest *nest, Expr weights) {
    Axes kept = 0;
    for (int axis = 0; axis < nest->store.rank; axis++)
        kept |= nest->store.at[axis]->op == OP_VARIABLE ? nest->store.at[axis]->axes : 0;
    int found = -1;
    const Size *sizes = weights->tensor->shape.at;
    for (int axis = 0; axis < weights->count; axis++) {
        Axes axes = weights->operands[axis]->axes;
        if (axes && !(axes & ~kept) && (found < 0 || sizes[axis]->high > sizes[found]->high))
            found = axis;
    }
    return found;
}

// The axes of the weights that share a coordinate of the input with a position of the result.
static Axes tap_axes(Expr input, Expr weights) {
    Axes sliding = 0, taps = 0;
    for (int axis = 0; input->op == OP_LOAD && axis < input->count; axis++)
        if (input->operands[axis]->axes & ~weights->axes)
            sliding |= input->operands[axis]->axes;
    for (int axis = 0; axis < weights->count; axis++)
        taps |= weights->operands[axis]->axes & sliding ? axis_bit(axis) : 0;
    return taps;
}

static void find_weights(const Reader *reader, Part *part, const Nest *nest) {
    Expr body = nest->body;
    if (nest_is_map(nest) && body->op == OP_LOAD &&
        shape_max_count(body->tensor->shape) >= LEAST_TABLE)
        for (int axis = 0; axis < body->count && body->count > 1; axis++)
            if (body->operands[axis]->has & HAS_LOAD)
                add_weights(reader, part, body, (Weights){.axis = axis});
    for (int side = 0; side < 2 && nest->combine == COMBINE_SUM && body->op == OP_MULTIPLY;
         side++) {
        Expr weights = input_behind(reader, part, body->operands[side]);
        if (!weights || !add_weights(reader, part, weights,
                                     (Weights){.axis = channel_axis(nest, weights),
                                               true,
                                               tap_axes(body->operands[!side], weights)}))
            continue;
        Expr other = input_behind(reader, part, body->operands[!side]);
        if (other && activation_of(part, other->tensor))
            PUSH(reader->quantizer->context, part->multiplied, activation_of(part, other->tensor));
    }
}

// Whether each value is an element of an activation, or zero.
static bool only_picks(Expr e) {
    if (e->op == OP_SELECT)
        return only_picks(e->operands[1]) && only_picks(e->operands[2]);
    return e->op == OP_LOAD ? !e->tensor->is_static : expr_equals(e, 0);
}

static int64_t count_of(const Activation *activation) {
    return shape_max_count(activation->tensor->shape);
}

static Role arithmetic_role(const Part *part) {
    bool is_pointwise = part->outputs.count == 1;
    FOR_EACH (input, part->inputs) {
        if (input->is_statistic && part->inputs.count > 1 &&
            count_of(input) < count_of(part->outputs.items[0]))
            return ROLE_FLOAT;
        is_pointwise &= input->root == part->inputs.items[0]->root &&
                        count_of(input) == count_of(part->outputs.items[0]);
    }
    return is_pointwise ? ROLE_POINTWISE : ROLE_JOIN;
}

static Role plain_role(const Part *part, NodeList nodes) {
    bool moves = true, picks = true;
    const Nest *reduction = NULL;
    FOR_EACH (node, nodes) {
        const Nest *nest = &node->nest;
        if (node->kind == NODE_CHECK || (node->kind == NODE_NEST && !is_activation(nest->output)))
            continue;
        if (node->kind != NODE_NEST || nest->base ||
            (nest_is_reduction(nest) && (reduction || nest->body->op != OP_LOAD)))
            return ROLE_FLOAT;
        reduction = nest_is_reduction(nest) ? nest : reduction;
        moves &= nest->body->op == OP_LOAD;
        picks &= only_picks(nest->body);
    }
    if (reduction)
        return picks && reduction->combine == COMBINE_MAX ? ROLE_PICK : ROLE_POOL;
    if (part->inputs.count != 1 || !picks)
        return picks ? ROLE_CONCATENATE : arithmetic_role(part);
    bool keeps_all = part->outputs.count == 1 &&
                     count_of(part->inputs.items[0]) == count_of(part->outputs.items[0]);
    return moves ? (keeps_all ? ROLE_RESHAPE : ROLE_VIEW) : keeps_all ? ROLE_POINTWISE : ROLE_PICK;
}

// One that takes the maximum of each row, and exponentials of the unscaled gaps, but no logarithm.
static int64_t find_softmax_row(const Reader *reader, const Part *part, NodeList nodes) {
    const Tensor *x = part->inputs.count == 1 ? part->inputs.items[0]->tensor : NULL;
    if (part->role != ROLE_FLOAT || !x || !x->shape.rank ||
        !tuple_equal(x->shape, part->outputs.items[0]->tensor->shape))
        return 0;
    bool has_peak = false, has_exponential = false;
    FOR_EACH (node, nodes) {
        const Nest *nest = &node->nest;
        if (node->kind != NODE_NEST || expr_find(nest_result(nest), OP_LOG).count)
            return 0;
        FOR_EACH_OF (power, expr_find(nest->body, OP_EXP)) {
            Expr gap = power->operands[0];
            has_exponential |=
                gap->op == OP_SUBTRACT && input_behind(reader, part, gap->operands[0]);
        }
        has_peak |= nest->combine == COMBINE_MAX && nest->body->op == OP_LOAD &&
                    nest->box.rank == nest->kept + 1 &&
                    nest->box.at[nest->kept] == x->shape.at[x->shape.rank - 1] &&
                    stride_size(load_offset(nest->body), nest->kept) == 1;
    }
    return has_peak && has_exponential ? x->shape.at[x->shape.rank - 1]->high : 0;
}

static void read_part(const Reader *reader, Part *part) {
    Quantizer *quantizer = reader->quantizer;
    bool is_statistic = false;
    FOR_EACH (operand, part->node->inputs) {
        Activation *input = operand.name ? map_get(&quantizer->by_name, operand.name) : NULL;
        if (input && !LIST_HAS(part->inputs, input))
            PUSH(quantizer->context, part->inputs, input);
        is_statistic |= input && input->is_statistic;
    }
    const NodeList *found = map_get_pointer(&reader->nests, part->origin);
    NodeList nodes = found ? *found : (NodeList){0};
    FOR_EACH (node, nodes) {
        NodeList members = node->kind == NODE_LOOP ? node->loop->body : (NodeList){&node, 1, 0};
        FOR_EACH (member, members)
            if (member->kind == NODE_NEST && !member->nest.output->is_static)
                find_weights(reader, part, &member->nest);
    }
    part->role = part->weights.count ? ROLE_LAYER : plain_role(part, nodes);
    part->softmax_row = find_softmax_row(reader, part, nodes);
    FOR_EACH (input, part->inputs)
        input->readers++;
    FOR_EACH (output, part->outputs) {
        if ((part->role == ROLE_RESHAPE || part->role == ROLE_POINTWISE) && part->inputs.count)
            output->root = part->inputs.items[0]->root;
        output->is_statistic = part->role == ROLE_POOL || part->role == ROLE_PICK ||
                               (is_statistic && !part->weights.count);
    }
    if (part->role == ROLE_LAYER)
        PUSH(quantizer->context, quantizer->layers, part);
}

static bool reads_only_constants(const Reader *reader, const ModelNode *node) {
    FOR_EACH (operand, node->inputs)
        if (operand.name && *operand.name && !map_get(&reader->constants, operand.name))
            return false;
    FOR_EACH (attribute, node->attributes)
        if (attribute.kind == ATTRIBUTE_GRAPH)
            return false;
    return true;
}

static void add_result(Reader *reader, NodeResult result) {
    Quantizer *quantizer = reader->quantizer;
    Context *context = quantizer->context;
    PartList *parts = &quantizer->parts;
    if (result.tensor->is_static && (!result.node || reads_only_constants(reader, result.node)))
        map_put(context, &reader->constants, result.name, result.tensor);
    if (!is_activation(result.tensor))
        return;
    if (!parts->count || parts->items[parts->count - 1]->node != result.node)
        PUSH(context, *parts,
             duplicate(context, &(Part){result.node, .origin = result.origin}, 1, sizeof(Part)));
    add_activation(quantizer, result.name, result.tensor);
    PUSH(context, parts->items[parts->count - 1]->outputs,
         map_get(&quantizer->by_name, result.name));
}

Quantizer *quantizer_new(Context *context, const Model *model, BuildOptions options) {
    Quantizer *quantizer = NEW(context, Quantizer, 1);
    *quantizer = (Quantizer){context, .model = model};
    NodeResultList results = {0};
    options.results = &results, options.lists_constants = true;
    const Graph *graph = build_graph(context, model, &options);
    Reader reader = {.quantizer = quantizer};
    FOR_EACH (node, graph->nodes) {
        FOR_EACH (origin, node->origins) {
            if (!map_get_pointer(&reader.nests, origin))
                map_put_pointer(context, &reader.nests, origin, NEW(context, NodeList, 1));
            NodeList *nodes = map_get_pointer(&reader.nests, origin);
            PUSH(context, *nodes, node);
        }
    }
    FOR_EACH (input, graph->inputs)
        if (is_activation(input))
            add_activation(quantizer, input->name, input);
    FOR_EACH (result, results)
        add_result(&reader, result);
    FOR_EACH (part, quantizer->parts)
        read_part(&reader, part);
    FOR_EACH (value, model->outputs) {
        Activation *output = map_get(&quantizer->by_name, value.name);
        if (output)
            output->readers++;
    }
    return quantizer;
}
