// Finds the scales of tensors in TFLite's attributes and in ONNX's inputs.
#include "ops/scales.h"

#include <float.h>
#include <math.h>
#include <string.h>
#include <strings.h>

#include "ops/signature.h"

// Until spread_scales ends, NaN marks a tensor with conflicting scales.
static void note(Tensor *tensor, float scale, int64_t zero_point) {
    if (!tensor || !dtype_is_integer(tensor->dtype) || scale == 0 || isinf(scale) ||
        zero_point != (int)zero_point)
        return;
    bool agrees = tensor->scale == scale && tensor->zero_point == zero_point;
    tensor->scale = tensor->scale == 0 || agrees ? scale : NAN;
    tensor->zero_point = (int)zero_point;
}

static void note_listed(const Call *call) {
    Reals scales = call_reals(call, "scales");
    Integers zeros = call_integers(call, "zero_points");
    for (int k = 0; k < scales.count && k < zeros.count; k++) {
        int output = k - call->input_count;
        if (output < call->output_count && fabs(scales.at[k]) <= FLT_MAX)
            note((output < 0 ? call->inputs[k] : call->outputs[output]).tensor, (float)scales.at[k],
                 zeros.at[k]);
    }
}

static bool is_single(const Tensor *tensor) {
    return tensor && tensor->data && shape_max_count(tensor->shape) == 1;
}

static Scalar single_value(const Tensor *tensor, DType dtype) {
    return scalar_cast(scalar_read(tensor->data, tensor->dtype, 0), tensor->dtype, dtype);
}

// The scale is the input at `position`, and its zero point follows.
static void note_inputs(const Call *call, Tensor *owner, int position) {
    const Tensor *scale = call->inputs[position].tensor;
    const Tensor *zero =
        position + 1 < call->input_count ? call->inputs[position + 1].tensor : NULL;
    if (is_single(scale) && (!zero || is_single(zero)))
        note(owner, (float)single_value(scale, DTYPE_FLOAT32).real,
             zero ? single_value(zero, DTYPE_INT64).integer : 0);
    else if (scale)
        note(owner, NAN, 0);
}

// An input "y_scale" is that of the output, and another "x_scale" that of the "x" before it.
static void note_named(const Call *call, int position) {
    const Ports *inputs = &call->signature->inputs;
    const Port *port = &inputs->ports.items[position];
    const char *suffix = strrchr(port->name, '_');
    if (!suffix || strcmp(suffix, "_scale") != 0 || position + 1 == inputs->ports.count ||
        !strstr(port[1].name, "_zero_point"))
        return;
    size_t length = (size_t)(suffix - port->name);
    if (strcasecmp(port->name, "y_scale") == 0)
        note_inputs(call, call->outputs[0].tensor, position);
    else if (position && strlen(port[-1].name) == length &&
             strncasecmp(port[-1].name, port->name, length) == 0)
        note_inputs(call, call->inputs[position - 1].tensor, position);
}

void note_scales(const Call *call) {
    if (signature_parameter(call->signature, "zero_points"))
        note_listed(call);
    for (int k = 0; k < call->input_count && k < call->signature->inputs.ports.count; k++)
        note_named(call, k);
    if (strstr(call->signature->name, "QLinearConcat")) // whose inputs come in threes
        for (int k = 3; k < call->input_count; k += 3)
            note_inputs(call, call->inputs[k - 1].tensor, k);
}

// The tensor whose elements a nest copies, or of which it picks the largest or least; or NULL.
static Tensor *copied_tensor(const Node *node) {
    const Nest *nest = &node->nest;
    if (node->kind != NODE_NEST || nest_is_scatter(nest))
        return NULL;
    bool picks = (nest->combine == COMBINE_MAX || nest->combine == COMBINE_MIN) &&
                 nest->finish->op == OP_ACCUMULATOR;
    Expr load = nest->body;
    if (load->op == OP_SELECT && expr_is_constant(load->operands[2])) // padding
        load = load->operands[1];
    bool copies = (picks || nest_is_map(nest)) && load->op == OP_LOAD;
    return copies && load->dtype == nest->output->dtype ? load->tensor : NULL;
}

static void forget_conflicts(TensorList tensors) {
    FOR_EACH (tensor, tensors)
        if (isnan(tensor->scale)) {
            tensor->scale = 0;
            tensor->zero_point = 0;
        }
}

void spread_scales(Graph *graph) {
    for (int k = graph->nodes.count - 1; k >= 0; k--) {
        const Node *node = graph->nodes.items[k];
        Tensor *source = copied_tensor(node);
        if (source)
            note(source, node->nest.output->scale, node->nest.output->zero_point);
    }
    FOR_EACH (node, graph->nodes) {
        const Tensor *source = copied_tensor(node);
        if (source && node->nest.output->scale == 0)
            note(node->nest.output, source->scale, source->zero_point);
    }
    forget_conflicts(graph->inputs);
    forget_conflicts(graph->outputs);
}
