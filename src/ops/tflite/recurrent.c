// TFLite's layers that keep a state between calls. Each gives its next state as a further output.
#include <math.h>

#include "ir/loop.h"
#include "ir/procedure.h"
#include "ops/shared/contract.h"
#include "ops/shared/formula.h"
#include "ops/shared/normalize.h"
#include "ops/shared/reduce.h"
#include "ops/shared/subnormal.h"
#include "ops/tflite/fixed_point.h"

enum { SVDF_INPUT, SVDF_FEATURE_WEIGHTS, SVDF_TIME_WEIGHTS, SVDF_BIAS, SVDF_STATE };

static double product_ratio(Encoding a, Encoding b, Encoding result) {
    return a.scale * b.scale / result.scale;
}

// What each filter makes of this call's input, as the state holds it.
static Tensor *newest_features(const Call *call) {
    Tensor *x = call_input(call, SVDF_INPUT), *w = call_input(call, SVDF_FEATURE_WEIGHTS);
    if (!is_quantized(call, SVDF_INPUT))
        return build_matmul(call->graph, x, w, false, true);
    Encoding input = input_encoding(call, SVDF_INPUT), state = input_encoding(call, SVDF_STATE);
    double ratio = product_ratio(input, input_encoding(call, SVDF_FEATURE_WEIGHTS), state);
    Tensor *sums = build_level_products(call->graph, x, input.zero, w, 0, NULL, DTYPE_INT32);
    // The zero point comes after the saturation, and may wrap.
    Expr level = expr_cast(saturated(rescaled(element_of(sums), ratio), state.dtype), DTYPE_INT32);
    return build_map(call->graph, sums->shape, plus(level, state.zero), state.dtype);
}

// Each filter keeps its last few features, and each unit adds up `rank` filters over that time.
static Tensor *svdf(Call *call) {
    Graph *graph = call->graph;
    Tensor *w = call_input(call, SVDF_TIME_WEIGHTS), *state = call_input(call, SVDF_STATE);
    require_levels_within(call, 8);
    require_rank(call_input(call, SVDF_INPUT), "the input", 2, 2);
    require_rank(w, "the time weights", 2, 2);
    require_terms(graph, w, axis_bit(1));
    Size batch = size_of(call_input(call, SVDF_INPUT), 0), rank = positive_size(call, "rank");
    Size filters = size_of(w, 0), memory = size_of(w, 1), one = graph_size(graph, 1);
    Size units = divide_exactly(call, filters, rank, "the number of filters");
    Tensor *older = build_narrow(graph, build_reshape(graph, state, TUPLE(batch, filters, memory)),
                                 2, one, index_offset(memory, -1));
    Tensor *newest = build_reshape(graph, newest_features(call), TUPLE(batch, filters, one));
    require_same_dtype(state, newest);
    Tensor *history = build_concatenate(graph, TENSORS(older, newest), 2);
    call_set_output(call, 1, build_reshape(graph, history, state->shape));

    bool are_levels = is_quantized(call, SVDF_INPUT);
    if (are_levels) {
        input_encoding(call, SVDF_TIME_WEIGHTS);
        history = build_factor(graph, history, input_encoding(call, SVDF_STATE).zero, DTYPE_INT32);
        w = build_factor(graph, w, 0, DTYPE_INT32);
    }
    Size span = index_multiply(rank, memory);
    Tensor *sums = build_einsum(graph, "but,ut->bu",
                                TENSORS(build_reshape(graph, history, TUPLE(batch, units, span)),
                                        build_reshape(graph, w, TUPLE(units, span))));
    Expr sum = element_of(build_axiswise(graph, OP_ADD, sums, call_input(call, SVDF_BIAS), 1));
    if (!are_levels)
        return graph_map(graph, sums->shape, activated(call, sum));
    Encoding y = output_encoding(call); // TFLite Micro applies no activation to levels
    double ratio =
        product_ratio(input_encoding(call, SVDF_STATE), input_encoding(call, SVDF_TIME_WEIGHTS), y);
    return graph_map(graph, sums->shape, saturated(plus(rescaled(sum, ratio), y.zero), y.dtype));
}

// The inputs of an LSTM. Those for the gates are in this order, but the cell has no peephole.
enum { GATE_INPUT, GATE_FORGET, GATE_CELL, GATE_OUTPUT, GATE_COUNT };
enum {
    LSTM_WEIGHTS = 1,
    LSTM_RECURRENT_WEIGHTS = 5,
    LSTM_PEEPHOLES = 9,
    LSTM_BIASES = 12,
    LSTM_PROJECTION = 16,
    LSTM_PROJECTION_BIAS,
    LSTM_HIDDEN,
    LSTM_MEMORY,
    LSTM_NORMS,
};

// One step. Its expressions are for maps over the shape of `memory`.
typedef struct {
    const Call *call;
    Tensor *x;                     // for levels
    Tensor *projected[GATE_COUNT]; // for floats: x times each gate's weights
    Tensor *hidden, *memory;
} Step;

static Tensor *required_input(const Call *call, int position) {
    if (!call_input(call, position))
        fail(call->context, "input %d cannot be left out here", position + 1);
    return call_input(call, position);
}

static Tensor *times_weights(const Call *call, Tensor *x, int position) {
    Tensor *w = required_input(call, position);
    require_same_dtype(x, w);
    require_rank(w, "the weights", 2, 2);
    return build_matmul(call->graph, x, w, false, true);
}

// With a layer norm, the bias comes after it.
static Expr real_gate(const Step *step, int gate, Tensor *memory) {
    const Call *call = step->call;
    Graph *graph = call->graph;
    Tensor *sums = build_binary(graph, OP_ADD,
                                times_weights(call, step->hidden, LSTM_RECURRENT_WEIGHTS + gate),
                                step->projected[gate]);
    require_shape(graph, sums, "a gate", memory->shape);
    Tensor *peephole =
        gate == GATE_CELL ? NULL : call_input(call, LSTM_PEEPHOLES + gate - (gate == GATE_OUTPUT));
    if (peephole)
        sums = build_binary(graph, OP_ADD, sums,
                            build_axiswise(graph, OP_MULTIPLY, memory, peephole, 1));
    if (call_input(call, LSTM_NORMS + gate))
        sums = build_axiswise(graph, OP_MULTIPLY,
                              build_standardize(graph, sums, axis_bit(1), 1e-8, true).result,
                              call_input(call, LSTM_NORMS + gate), 1);
    Expr sum =
        element_of(build_axiswise(graph, OP_ADD, sums, call_input(call, LSTM_BIASES + gate), 1));
    return gate == GATE_CELL ? activated(call, sum) : expr_unary(OP_SIGMOID, sum);
}

static Expr clipped(Expr x, double limit) {
    return formula_clip(x, expr_like(x, -limit), expr_like(x, limit));
}

static Tensor *real_state(const Call *call, Shape shape, Expr value, const char *clip,
                          DType dtype) {
    value = call_real(call, clip) > 0 ? clipped(value, call_real(call, clip)) : value;
    return build_map(call->graph, shape, without_subnormals(value), dtype);
}

// Without an input gate of its own, the forget gate's complement serves.
static void real_step(Step *step) {
    const Call *call = step->call;
    Shape shape = step->memory->shape;
    Expr forget = real_gate(step, GATE_FORGET, step->memory);
    Expr input = step->projected[GATE_INPUT] ? real_gate(step, GATE_INPUT, step->memory)
                                             : expr_subtract(expr_like(forget, 1), forget);
    Expr memory = expr_add(expr_multiply(forget, element_of(step->memory)),
                           expr_multiply(input, real_gate(step, GATE_CELL, step->memory)));
    step->memory = real_state(call, shape, memory, "cell_clip", step->memory->dtype);
    Tensor *y = build_map(call->graph, shape,
                          expr_multiply(real_gate(step, GATE_OUTPUT, step->memory),
                                        activated(call, element_of(step->memory))),
                          step->memory->dtype);
    bool projects = call_input(call, LSTM_PROJECTION);
    if (projects)
        y = build_axiswise(call->graph, OP_ADD, times_weights(call, y, LSTM_PROJECTION),
                           call_input(call, LSTM_PROJECTION_BIAS), 1);
    step->hidden = real_state(call, y->shape, element_of(y), projects ? "proj_clip" : "", y->dtype);
}

static Expr as_word(Expr x) { return expr_cast(saturated(x, DTYPE_INT16), DTYPE_INT32); }

// A product with a gate's weights, in steps of 2^-12.
static Expr gate_term(const Step *step, Tensor *x, int x_position, int w_position, Tensor *bias) {
    const Call *call = step->call;
    Encoding levels = input_encoding(call, x_position), weights = input_encoding(call, w_position);
    Tensor *sums = build_level_products(call->graph, x, levels.zero, call_input(call, w_position),
                                        weights.zero, bias,
                                        levels.dtype == DTYPE_INT16 ? DTYPE_INT64 : DTYPE_INT32);
    require_shape(call->graph, sums, "a gate", step->memory->shape);
    double ratio = product_ratio(levels, weights, (Encoding){.scale = 0x1p-12});
    Expr term = saturated(rescaled(element_of(sums), ratio), DTYPE_INT16);
    return expr_cast(element_of(graph_map(call->graph, sums->shape, term)), DTYPE_INT32);
}

// In steps of 2^-15.
static Expr level_gate(const Step *step, int gate) {
    Graph *graph = step->call->graph;
    Expr sum = gate_term(step, step->x, 0, LSTM_WEIGHTS + gate,
                         call_input(step->call, LSTM_BIASES + gate));
    sum = as_word(expr_add(
        sum, gate_term(step, step->hidden, LSTM_HIDDEN, LSTM_RECURRENT_WEIGHTS + gate, NULL)));
    Expr y = interpolated_curve(graph, times(sum, 3), gate == GATE_CELL);
    return expr_cast(element_of(graph_map(graph, step->memory->shape, y)), DTYPE_INT32);
}

// The memory's scale counts as a power of two where it enters tanh.
static void level_step(Step *step) {
    const Call *call = step->call;
    Encoding cell = input_encoding(call, LSTM_MEMORY), hidden = input_encoding(call, LSTM_HIDDEN);
    int left = 12 + (int)lround(log2(cell.scale));
    if (cell.dtype != DTYPE_INT16 || left < -16 || left > 12)
        fail(call->context, "the cell state must be int16, with a scale from 2^-28 to 1");
    Expr memory = expr_cast(element_of(step->memory), DTYPE_INT32);
    Expr kept = rescaled(expr_multiply(level_gate(step, GATE_FORGET), memory), 0x1p-15);
    Expr added = expr_multiply(level_gate(step, GATE_INPUT), level_gate(step, GATE_CELL));
    memory = as_word(expr_add(as_word(kept), as_word(rescaled(added, 0x1p-30 / cell.scale))));
    if (call_real(call, "cell_clip") > 0)
        memory = clipped(memory, fmin(floor(call_real(call, "cell_clip") / cell.scale), INT16_MAX));
    Expr output = level_gate(step, GATE_OUTPUT);
    step->memory = build_map(call->graph, step->memory->shape, memory, DTYPE_INT16);
    memory = times(expr_cast(element_of(step->memory), DTYPE_INT32), 3);
    memory = left >= 0 ? shifted_left(memory, left)
                       : shifted_right(plus(memory, 1 << (-left - 1)), -left);
    output = expr_multiply(output, interpolated_curve(call->graph, memory, true));
    step->hidden = graph_map(
        call->graph, step->memory->shape,
        saturated(plus(rescaled(output, 0x1p-30 / hidden.scale), hidden.zero), hidden.dtype));
}

static void check_integer_lstm(const Call *call) {
    bool is_plain = call_choice(call, "fused_activation_function") == FUSED_TANH &&
                    call_input(call, LSTM_WEIGHTS + GATE_INPUT) &&
                    !call_input(call, LSTM_PROJECTION) &&
                    !call_input(call, LSTM_PEEPHOLES + GATE_FORGET) &&
                    !call_input(call, LSTM_NORMS + GATE_FORGET);
    if (!is_plain)
        fail(call->context, "an integer LSTM must have tanh and an input gate, and no peepholes, "
                            "projection or layer norm");
}

// A state may have any shape that holds a row for each sequence.
static Tensor *state_rows(const Call *call, int position, Size batch, int weights, int axis) {
    require_rank(call_input(call, weights), "the weights", 2, 2);
    Tensor *state = call_input(call, position);
    return build_reshape(call->graph, state,
                         TUPLE(batch, size_of(call_input(call, weights), axis)));
}

// The datum says whether the input has an axis of time. Floats are projected for all steps at once,
// which is faster, and levels step by step, which takes less memory.
static Tensor *lstm(Call *call) {
    Graph *graph = call->graph;
    Tensor *x = call_input(call, 0), *projected[GATE_COUNT] = {NULL};
    require_levels_within(call, 16);
    require_rank(x, "the input", 2 + call->datum, 2 + call->datum);
    if (call_choice(call, "kernel_type") || call_flag(call, "diagonal_recurrent_tensors"))
        fail(call->context, "the basic kernel and diagonal weights are not supported");
    int time = call->datum && !call_flag(call, "time_major");
    x = call->datum ? x : build_unsqueeze(graph, x, axis_bit(0));
    bool are_levels = is_quantized(call, 0);
    if (are_levels)
        check_integer_lstm(call);
    for (int gate = !call_input(call, LSTM_WEIGHTS); gate < GATE_COUNT && !are_levels; gate++)
        projected[gate] = times_weights(call, x, LSTM_WEIGHTS + gate);
    int weights = LSTM_RECURRENT_WEIGHTS + GATE_OUTPUT;
    Tensor *hidden = state_rows(call, LSTM_HIDDEN, size_of(x, !time), weights, 1);
    Tensor *memory = state_rows(call, LSTM_MEMORY, size_of(x, !time), weights, 0);
    if (!are_levels)
        require_same_dtype(hidden, memory);

    Loop *loop = loop_begin(graph, size_of(x, time));
    hidden = loop_carry(graph, loop, hidden);
    memory = loop_carry(graph, loop, memory);
    Step step = {call, build_pick(graph, x, time, loop->counter), .hidden = hidden,
                 .memory = memory};
    for (int gate = 0; gate < GATE_COUNT; gate++)
        if (projected[gate])
            step.projected[gate] = build_pick(graph, projected[gate], time, loop->counter);
    (are_levels ? level_step : real_step)(&step);
    require_shape(graph, step.hidden, "the next hidden state", hidden->shape);
    loop_update(graph, loop, hidden, step.hidden);
    loop_update(graph, loop, memory, step.memory);
    Tensor *steps = loop_stack(graph, loop, step.hidden);
    loop_end(graph, loop);

    call_set_output(call, 1, build_reshape(graph, hidden, call_input(call, LSTM_HIDDEN)->shape));
    call_set_output(call, 2, build_reshape(graph, memory, call_input(call, LSTM_MEMORY)->shape));
    return call->datum ? build_move_axis(graph, steps, 0, time) : hidden;
}

#define LSTM_PORTS                                                                               \
    "(x, input_w?, forget_w, cell_w, output_w, input_r?, forget_r, cell_r, output_r, input_p?, " \
    "forget_p?, output_p?, input_bias?, forget_bias?, cell_bias?, output_bias?, projection?, "   \
    "projection_bias?, hidden, memory, input_norm?, forget_norm?, cell_norm?, "                  \
    "output_norm?; " FUSED "cell_clip: real = 0, proj_clip: real = 0, "
#define LSTM_RESULTS TYPES ") -> y, next_hidden, next_memory"

static const Operator rows[] = {
    BUILTIN("SVDF(x, feature_w, time_w, bias?, state; rank: int = 0, " FUSED TYPES
            ") -> y, next_state",
            svdf),
    BUILTIN("LSTM" LSTM_PORTS "kernel_type: FULL|BASIC = FULL, " LSTM_RESULTS, lstm, false),
    BUILTIN("UNIDIRECTIONAL_SEQUENCE_LSTM" LSTM_PORTS
            "time_major: bool = 0, asymmetric_quantize_inputs: bool = 0, "
            "diagonal_recurrent_tensors: bool = 0, " LSTM_RESULTS,
            lstm, true),
};

const Family tflite_recurrent = FAMILY("Recurrent layers", rows);
