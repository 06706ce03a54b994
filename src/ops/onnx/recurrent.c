// RNN, GRU and LSTM: their directions, layouts and activations.
#include "ops/onnx/recurrent.h"

#include <strings.h>

#include "ops/onnx/common.h"
#include "ops/shared/recurrent.h"

enum { FORWARD, REVERSE, BIDIRECTIONAL };

static const struct {
    const char *name;
    int parameters; // how many of alpha and beta it takes
    Activation usual;
} functions[] = {
    {"Sigmoid", 0, {FORMULA_SIGMOID, 0, 0}},
    {"Tanh", 0, {FORMULA_TANH, 0, 0}},
    {"Relu", 0, {FORMULA_RELU, 0, 0}},
    {"Softsign", 0, {FORMULA_SOFTSIGN, 0, 0}},
    {"Softplus", 0, {FORMULA_SOFTPLUS, 0, 0}},
    {"HardSwish", 0, {FORMULA_HARD_SWISH, 0, 0}},
    {"LeakyRelu", 1, {FORMULA_LEAKY_RELU, 0.01, 0}},
    {"ThresholdedRelu", 1, {FORMULA_THRESHOLDED_RELU, 1, 0}},
    {"Elu", 1, {FORMULA_ELU, 1, 0}},
    {"Celu", 1, {FORMULA_CELU, 1, 0}},
    {"HardSigmoid", 2, {FORMULA_HARD_SIGMOID, 0.2, 0.5}},
    {"Selu", 2, {FORMULA_SELU, 1.67326319, 1.05070102}},
    {"Affine", 2, {FORMULA_AFFINE, 1, 0}},
    {"ScaledTanh", 2, {FORMULA_SCALED_TANH, 1, 1}},
};

static void take_next(Reals *values, double *value) {
    if (values->count == 0)
        return;
    *value = values->at[0];
    *values = (Reals){values->count - 1, values->at + 1};
}

Activation named_activation(const Call *call, const char *name, Reals *alphas, Reals *betas) {
    for (int k = 0; k < COUNT_OF(functions); k++) {
        if (strcasecmp(name, functions[k].name) != 0)
            continue;
        Activation activation = functions[k].usual;
        if (functions[k].parameters >= 1)
            take_next(alphas, &activation.alpha);
        if (functions[k].parameters >= 2)
            take_next(betas, &activation.beta);
        return activation;
    }
    fail(call->context, "\"%s\" is not a supported activation", name);
}

static void read_activations(const Call *call, Recurrence *layers, int directions) {
    int each = call->datum == CELL_PLAIN ? 1 : call->datum - 1;
    StringList names = call_strings(call, "activations");
    Reals alphas = call_reals(call, "activation_alpha"),
          betas = call_reals(call, "activation_beta");
    bool is_doubled = call->datum == CELL_PLAIN && names.count == 2; // as RNN's default is
    if (names.count && !is_doubled)
        require_count(call, "activations", names.count, (int64_t)each * directions);
    for (int k = 0; k < each * directions; k++) {
        const char *usual = each > 1 && k % each == 0 ? "Sigmoid" : "Tanh";
        layers[k / each].activations[k % each] =
            named_activation(call, names.count ? names.items[k] : usual, &alphas, &betas);
    }
}

// One direction's part of an input, or NULL.
static Tensor *direction_part(const Call *call, const char *name, int rank, int axis,
                              int direction) {
    Tensor *whole = call_tensor(call, name);
    if (!whole)
        return NULL;
    int directions = call_choice(call, "direction") == BIDIRECTIONAL ? 2 : 1;
    require_rank(whole, name, rank, rank);
    require_shape(call->graph, whole, name,
                  tuple_with(whole->shape, axis, graph_size(call->graph, directions)));
    return build_pick(call->graph, whole, axis, graph_size(call->graph, direction));
}

static Recurrence read_direction(const Call *call, Tensor *x, int direction) {
    Graph *graph = call->graph;
    int state_axis = call_flag(call, "layout");
    Recurrence layer = {
        .cell = (Cell)call->datum,
        .x = x,
        .w = direction_part(call, "W", 3, 0, direction),
        .r = direction_part(call, "R", 3, 0, direction),
        .hidden = direction_part(call, "initial_h", 3, state_axis, direction),
        .memory = direction_part(call, "initial_c", 3, state_axis, direction),
        .peepholes = direction_part(call, "P", 2, 0, direction),
        .lengths = call_tensor(call, "sequence_lens"),
        .clip = call_real(call, "clip"),
        .is_reversed = direction == 1 || call_choice(call, "direction") == REVERSE,
        .is_coupled = call_flag(call, "input_forget"),
        .resets_product = call_flag(call, "linear_before_reset"),
        .quantizes_operands = call_has(call, "W_scale"),
        .keeps_all_steps = call_needs(call, 0),
    };
    if (call_has(call, "clip") && layer.clip <= 0)
        fail(call->context, "clip must be positive");
    if (call_has(call, "hidden_size") &&
        !size_match(graph, size_of(layer.r, 1), positive_size(call, "hidden_size")))
        fail(call->context, "hidden_size is not the last size of R: %s",
             describe_shape(call_tensor(call, "R"), "R"));
    Tensor *biases = direction_part(call, "B", 2, 0, direction);
    if (biases) {
        Size half = size_of(layer.r, 0);
        require_shape(graph, biases, "each row of B", TUPLE(index_scale(half, 2)));
        layer.input_bias = build_narrow(graph, biases, 0, graph_size(graph, 0), half);
        layer.hidden_bias = build_narrow(graph, biases, 0, half, half);
    }
    return layer;
}

static Tensor *in_layout(const Call *call, Tensor *x) {
    return call_flag(call, "layout") ? build_transpose(call->graph, x, INTEGERS(1, 0, 2)) : x;
}

static Tensor *recurrent(Call *call) {
    require_rank(call_input(call, 0), "X", 3, 3);
    Tensor *x = in_layout(call, call_input(call, 0));
    int directions = call_choice(call, "direction") == BIDIRECTIONAL ? 2 : 1;
    Recurrence layers[2];
    for (int direction = 0; direction < directions; direction++)
        layers[direction] = read_direction(call, x, direction);
    read_activations(call, layers, directions);
    TensorList steps = {0}, hidden = {0}, memory = {0};
    for (int direction = 0; direction < directions; direction++) {
        Recurred result = build_recurrence(call->graph, &layers[direction]);
        if (result.steps)
            PUSH(call->context, steps, in_layout(call, result.steps));
        PUSH(call->context, hidden, result.hidden);
        PUSH(call->context, memory, result.memory);
    }
    int state_axis = call_flag(call, "layout");
    if (call_needs(call, 1))
        call_set_output(call, 1, build_stack(call->graph, hidden, state_axis));
    if (call_needs(call, 2))
        call_set_output(call, 2, build_stack(call->graph, memory, state_axis));
    return steps.count ? build_stack(call->graph, steps, state_axis + 1) : NULL;
}

// output_sequence only said whether Y could be left out.
#define ATTRIBUTES RECURRENT_ATTRIBUTES ", layout: bool = 0, output_sequence: bool = 0"

static const Operator rows[] = {
    ROW(1, "RNN(" RECURRENT_INPUTS "; " ATTRIBUTES ") -> Y?, Y_h?", recurrent, CELL_PLAIN),
    ROW(1, "GRU(" RECURRENT_INPUTS "; " ATTRIBUTES ", linear_before_reset: int = 0) -> Y?, Y_h?",
        recurrent, CELL_GRU),
    ROW(1,
        "LSTM(" RECURRENT_INPUTS ", initial_c?, P?; " ATTRIBUTES
        ", input_forget: int = 0) -> Y?, Y_h?, Y_c?",
        recurrent, CELL_LSTM),
};
const Family onnx_recurrent = FAMILY("Recurrent layers", rows);
