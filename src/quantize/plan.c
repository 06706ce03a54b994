// The layers cut a model into regions. One that has only pools, sums and pointwise steps, as in a
// plain CNN, is an integer one: each tensor that has to be stored there is rounded. One with a norm
// or attention stays float, as a transformer's residual stream must, and only the layers that read
// from it see rounded values.
#include <string.h>

#include "quantize/quantize.h"

static Activation *region_of(Activation *activation) {
    while (activation->region != activation)
        activation = activation->region = activation->region->region;
    return activation;
}

static bool feeds_layer(const Part *part) {
    FOR_EACH (output, part->outputs)
        if (output->feeds_layer)
            return true;
    return false;
}

// After the last layer, a detector cuts and joins things of unlike ranges, such as boxes and
// scores.
static bool needs_floats(const Part *part) {
    return part->role == ROLE_FLOAT ||
           (!feeds_layer(part) && (part->role == ROLE_CONCATENATE || part->role == ROLE_VIEW));
}

// Returns whether every region is an integer one. What follows the last layer has no say.
static bool find_regions(const Quantizer *quantizer) {
    FOR_EACH (activation, quantizer->activations)
        activation->region = activation;
    for (int position = quantizer->parts.count - 1; position >= 0; position--) {
        const Part *part = quantizer->parts.items[position];
        FOR_EACH (input, part->inputs)
            input->feeds_layer |= part->role == ROLE_LAYER || feeds_layer(part);
        for (int k = 0; part->role != ROLE_LAYER && k < part->inputs.count; k++)
            FOR_EACH (output, part->outputs)
                region_of(output)->region = region_of(part->inputs.items[k]);
    }
    bool is_plain = true;
    FOR_EACH (part, quantizer->parts) {
        bool follows_float = false;
        FOR_EACH (input, part->inputs)
            follows_float |= input->follows_float;
        FOR_EACH (output, part->outputs) {
            output->follows_float = !feeds_layer(part) && (follows_float || needs_floats(part));
            if (needs_floats(part) && feeds_layer(part))
                region_of(output)->is_float_region = true, is_plain = false;
        }
    }
    return is_plain;
}

static void round_all_readers(Activation *activation) {
    if (!region_of(activation)->is_float_region && !activation->follows_float)
        activation->is_rounded = activation->is_shared = true;
}

// A part of a concatenation that has no other use is rounded once, where the whole is.
static void mark_part(const Part *part) {
    if (part->role == ROLE_LAYER) {
        for (int k = 0; k < part->multiplied.count && !part->stays_float; k++) {
            part->multiplied.items[k]->is_rounded = true;
            round_all_readers(part->multiplied.items[k]);
        }
    } else if (part->role != ROLE_RESHAPE && part->role != ROLE_POINTWISE &&
               (part->role == ROLE_FLOAT || !needs_floats(part))) {
        FOR_EACH (input, part->inputs)
            if (part->role != ROLE_CONCATENATE || input->readers > 1)
                round_all_readers(input);
    }
}

static bool is_state(const Model *model, const char *name) {
    FOR_EACH (pair, model->states)
        if (strcmp(pair.input, name) == 0 || strcmp(pair.output, name) == 0)
            return true;
    return false;
}

// Whether it is the direct result of one node on rounded values, such as a last softmax.
static bool ends_plainly(const Quantizer *quantizer, const Activation *output) {
    FOR_EACH (part, quantizer->parts)
        if (LIST_HAS(part->outputs, output))
            return part->role == ROLE_FLOAT && part->inputs.count == 1 &&
                   part->inputs.items[0]->is_shared;
    return false;
}

// So that --quantized-io can make both ends integers.
static void mark_boundary(const Quantizer *quantizer, bool rounds_outputs) {
    const Model *model = quantizer->model;
    FOR_EACH (value, model->inputs) {
        Activation *input = map_get(&quantizer->by_name, value.name);
        if (input && input->feeds_layer && !is_state(model, value.name))
            round_all_readers(input);
    }
    FOR_EACH (value, model->outputs) {
        Activation *output = map_get(&quantizer->by_name, value.name);
        if (rounds_outputs && output && output->tensor->role != TENSOR_INPUT &&
            !is_state(model, value.name) &&
            (!output->follows_float || ends_plainly(quantizer, output)))
            output->is_rounded = output->is_shared = true;
    }
}

// What only moves or chooses rounded values needs no encoding of its own.
static void inherit(const Part *part) {
    Activation *input = part->inputs.count == 1 ? part->inputs.items[0] : NULL;
    if (!input || !input->is_shared ||
        (part->role != ROLE_RESHAPE && part->role != ROLE_VIEW && part->role != ROLE_PICK))
        return;
    FOR_EACH (output, part->outputs) {
        output->like = input->like;
        output->is_rounded = part->role == ROLE_PICK;
        output->is_shared = true;
    }
}

void plan_rounding(Quantizer *quantizer, bool rounds_outputs) {
    bool is_plain = find_regions(quantizer);
    FOR_EACH (activation, quantizer->activations) {
        activation->is_rounded = activation->is_shared = false;
        activation->like = activation;
    }
    FOR_EACH (part, quantizer->parts)
        mark_part(part);
    if (is_plain)
        mark_boundary(quantizer, rounds_outputs);
    FOR_EACH (part, quantizer->parts)
        inherit(part);
}

int64_t softmax_row(const Quantizer *quantizer, const Activation *activation) {
    if (activation->feeds_layer || activation->readers != 1)
        return 0;
    FOR_EACH (part, quantizer->parts)
        if (part->softmax_row && part->inputs.items[0] == activation &&
            part->outputs.items[0]->is_shared)
            return part->softmax_row;
    return 0;
}
