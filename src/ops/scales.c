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

// An input "x_scale", which its zero point follows, is that of the input "x", or else of the
// output.
static void note_named(const Call *call, int position) {
    const Ports *inputs = &call->signature->inputs;
    const char *name = inputs->ports.items[position].name, *suffix = strrchr(name, '_');
    if (!suffix || strcmp(suffix, "_scale") != 0 || position + 1 == inputs->ports.count ||
        !strstr(inputs->ports.items[position + 1].name, "_zero_point"))
        return;
    Tensor *scale = call->inputs[position].tensor, *owner = NULL;
    Tensor *zero = position + 1 < call->input_count ? call->inputs[position + 1].tensor : NULL;
    size_t length = (size_t)(suffix - name);
    if (strcasecmp(name, "y_scale") == 0)
        owner = call->outputs[0].tensor;
    else if (position && strlen(inputs->ports.items[position - 1].name) == length &&
             strncasecmp(inputs->ports.items[position - 1].name, name, length) == 0)
        owner = call->inputs[position - 1].tensor;
    if (scale)
        note(owner,
             is_single(scale) && (!zero || is_single(zero))
                 ? (float)single_value(scale, DTYPE_FLOAT32).real
                 : NAN,
             is_single(zero) ? single_value(zero, DTYPE_INT64).integer : 0);
}

void note_scales(const Call *call) {
    if (signature_parameter(call->signature, "zero_points"))
        note_listed(call);
    for (int k = 0; k < call->input_count && k < call->signature->inputs.ports.count; k++)
        note_named(call, k);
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
