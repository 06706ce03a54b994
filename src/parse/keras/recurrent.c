// Recurrent layers and the wrappers. A layer is a Scan, which serves any activation and any mask.
// The inputs of all steps are projected at once, before it.
#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "parse/keras/reader.h"

enum { KERNEL, RECURRENT_KERNEL, BIAS };
enum { MAX_STATES = 2 };

// What makes the steps: the layer itself, or the cell that an RNN holds.
typedef struct {
    Use use;
    int gates, state_count;
    int rank; // of a state, whose axis 1 has the units
    int64_t units;
    bool resets_after;
} Cell;

static Token gate(const Cell *cell, Token x, int axis, int first, int count) {
    return emit(&cell->use, "slice(%s; starts=[%" PRId64 "], stops=[%" PRId64 "], axes=[%d])", x,
                first * cell->units, (first + count) * cell->units, axis);
}

static Token activated(const Cell *cell, const char *key, Token x) {
    return apply_activation(&cell->use, key, (Flow){x, cell->rank, NULL}).token;
}

static Token open_gate(const Cell *cell, Token sums, int position) {
    return activated(cell, "recurrent_activation", gate(cell, sums, 1, position, 1));
}

static void gru_step(const Cell *cell, Token input, Token *states) {
    const Use *use = &cell->use;
    Token kernel = weight(use, RECURRENT_KERNEL), bias = weight(use, BIAS), hidden = states[0];
    Token product = emit(use, "matmul(%s, %s)", hidden,
                         cell->resets_after ? kernel : gate(cell, kernel, 1, 0, 2));
    if (cell->resets_after && bias)
        product = emit(use, "add(%s, take(%s, 1; axis=0))", product, bias);
    Token gates[2];
    for (int k = 0; k < 2; k++)
        gates[k] = activated(
            cell, "recurrent_activation",
            emit(use, "add(%s, %s)", gate(cell, input, 1, k, 1), gate(cell, product, 1, k, 1)));
    Token recalled = cell->resets_after
                         ? emit(use, "multiply(%s, %s)", gates[1], gate(cell, product, 1, 2, 1))
                         : emit(use, "matmul(multiply(%s, %s), %s)", gates[1], hidden,
                                gate(cell, kernel, 1, 2, 1));
    Token candidate = activated(cell, "activation",
                                emit(use, "add(%s, %s)", gate(cell, input, 1, 2, 1), recalled));
    states[0] = emit(use, "add(multiply(%s, %s), multiply(subtract(1, %s), %s))", gates[0], hidden,
                     gates[0], candidate);
}

// Replaces the states with the next ones. The first is also the step's output.
static void step(const Cell *cell, Token input, Token *states) {
    const Use *use = &cell->use;
    if (cell->gates == 3) {
        gru_step(cell, input, states);
        return;
    }
    Token kernel = weight(use, RECURRENT_KERNEL);
    Token sums = cell->rank == 2 ? emit(use, "add(matmul(%s, %s), %s)", states[0], kernel, input)
                                 : emit(use, "add(conv(%s, %s; auto_pad='same_upper'), %s)",
                                        states[0], kernel_for_conv(use, kernel, cell->rank), input);
    if (cell->gates == 1) {
        states[0] = activated(cell, "activation", sums);
        return;
    }
    Token entry = open_gate(cell, sums, 0), forget = open_gate(cell, sums, 1);
    Token candidate = activated(cell, "activation", gate(cell, sums, 1, 2, 1));
    states[1] =
        emit(use, "add(multiply(%s, %s), multiply(%s, %s))", forget, states[1], entry, candidate);
    Token shown = activated(cell, "activation", states[1]);
    states[0] = emit(use, "multiply(%s, %s)", open_gate(cell, sums, 3), shown);
}

// [batch, steps, ...] to [batch * steps, ...], and back to the batch and steps of `like`.
static Flow fold_steps(const Use *use, Flow x) {
    if (x.rank < 2)
        fail(use->context, "its input has no axis of steps");
    return (Flow){emit(use, "reshape(%s; shape=[-3, -2])", x.token), x.rank - 1, NULL};
}

static Token unfold_steps(const Use *use, Token x, Token like) {
    return emit(use,
                "onnx.Reshape(%s, concatenate(onnx.Shape(%s; end=2), onnx.Shape(%s; start=1)); "
                "allowzero=1)",
                x, like, x);
}

// The axis at which the layer's own states have their units.
static int units_axis(const Cell *cell) {
    return has_channels_first(&cell->use) ? 1 : cell->rank - 1;
}

static Token project(const Cell *cell, Flow x) {
    const Use *use = &cell->use;
    Token kernel = weight(use, KERNEL), bias = weight(use, BIAS);
    if (cell->rank == 2)
        return biased(use, emit(use, "matmul(%s, %s)", x.token, kernel),
                      bias && cell->resets_after ? emit(use, "take(%s, 0; axis=0)", bias) : bias);
    Flow images = fold_steps(use, x);
    images.token = move_axis(use, images, units_axis(cell), 1);
    return unfold_steps(use, convolve(use, images, kernel, bias, 1), x.token);
}

static Cell cell_of(const Use *use, Layer *layer) {
    Cell cell = {.use = *use};
    cell.use.layer = layer;
    const char *name = layer->class_name, *digit = strpbrk(name, "123");
    if (layer->weights.count != 3 ||
        !(strstr(name, "LSTM") || strstr(name, "GRU") || strstr(name, "SimpleRNN")))
        fail(use->context, "its cell may not be a %s", name);
    cell.gates = strstr(name, "LSTM") ? 4 : strstr(name, "GRU") ? 3 : 1;
    cell.state_count = cell.gates == 4 ? 2 : 1;
    cell.rank = digit ? *digit - '0' + 2 : 2;
    cell.resets_after = cell.gates == 3 && option_flag(&cell.use, "reset_after");
    cell.units = weight_array(&cell.use, RECURRENT_KERNEL, cell.rank)->sizes[cell.rank - 2];
    require_input_rank(use, cell.rank + 1);
    return cell;
}

static Token step_tensor(const Use *use, const char *role) {
    return new_tensor(use->reader, format_string(use->context, "%s/%s", use->layer->name, role));
}

static ModelValue untyped(const Use *use, Token token) {
    return (ModelValue){.name = name_of(use->reader, token), .rank = -1};
}

static Token body_input(const Use *use, const char *role) {
    Token token = step_tensor(use, role);
    PUSH(use->context, use->reader->body->inputs, untyped(use, token));
    return token;
}

// A masked step keeps the states, and gives zeros or the output before it. So under a mask the
// output is carried too, after the states.
static Model *scan_body(const Use *use, const Cell *cell, bool gives_zeros) {
    Model *outer = use->reader->body, *body = NEW(use->context, Model, 1);
    body->path = outer->path;
    use->reader->body = body;
    int carried = cell->state_count + (use->x.mask != NULL);
    Token before[MAX_STATES + 1] = {0}, after[MAX_STATES + 1];
    for (int k = 0; k < carried; k++)
        before[k] = body_input(use, "state");
    memcpy((void *)after, (void *)before, sizeof after);
    step(cell, body_input(use, "step"), after);
    if (use->x.mask) {
        Token mask = emit(use, "expand_dims(%s; axis=-1, num_newaxis=%d)", body_input(use, "mask"),
                          cell->rank - use->x.mask->rank + 1);
        after[carried - 1] = after[0];
        for (int k = 0; k < carried; k++)
            after[k] = emit(use, "select(%s, %s, %s)", mask, after[k],
                            gives_zeros && k == carried - 1 ? "0" : before[k]);
    }
    for (int k = 0; k < carried; k++)
        PUSH(use->context, body->outputs, untyped(use, after[k]));
    if (option_flag(use, "return_sequences"))
        PUSH(use->context, body->outputs,
             untyped(use, emit(use, "copy(%s)", after[use->x.mask ? carried - 1 : 0])));
    use->reader->body = outer;
    return body;
}

// A stateful layer's state becomes one of the model.
static Token kept_state(const Use *use, const Cell *cell) {
    if (cell->rank != 2 || use->layer->is_used)
        fail(use->context, "a stateful layer may not be shared or convolutional");
    Token token = step_tensor(use, "kept");
    PUSH(use->context, use->reader->model->inputs,
         (ModelValue){name_of(use->reader, token),
                      use->layer->place,
                      DTYPE_FLOAT32,
                      2,
                      {use->reader->batch, {cell->units, NULL}}});
    return token;
}

// Keras 2 lists the initial states among the inputs.
static FlowList initial_states(const Use *use) {
    if (use->inputs.count > 1)
        return (FlowList){use->inputs.items + 1, use->inputs.count - 1, 0};
    FlowList states = {0};
    FOR_EACH_OF (state, flows_in(use, argument(use, 1, "initial_state")))
        if (state.token)
            PUSH(use->context, states, state);
    return states;
}

static const Flow *mask_handed_on(const Use *use) {
    return use->reader->version < RECURRENT_DROPS_MASK ? use->x.mask : NULL;
}

static Flow run_cell(Use *use, const Cell *cell, FlowList given, bool is_reversed,
                     bool gives_zeros) {
    Context *context = use->context;
    Model *model = use->reader->model;
    if (given.count && given.count != cell->state_count)
        fail(context, "it has %d states, but is given %d", cell->state_count, given.count);
    if (option_flag(use, "time_major"))
        refuse_option(use, "time_major");
    bool is_stateful = option_flag(use, "stateful") && !given.count,
         keeps_steps = option_flag(use, "return_sequences");
    Token projected = project(cell, use->x), first[MAX_STATES] = {0};
    Token zeros = emit(use, "full_like(%s; fill_value=0)",
                       gate(cell, emit(use, "take(%s, 0; axis=1)", projected), 1, 0, 1));
    Text operands = {.context = context};
    for (int k = 0; k < cell->state_count; k++) {
        first[k] = given.count   ? move_axis(use, given.items[k], units_axis(cell), 1)
                   : is_stateful ? kept_state(use, cell)
                                 : zeros;
        text_printf(&operands, "%s, ", first[k]);
    }
    if (use->x.mask)
        text_printf(
            &operands,
            "%s, %s, %s; num_scan_inputs=2, scan_input_axes=[1, 1], scan_input_directions=[%d, %d]",
            zeros, projected, use->x.mask->token, is_reversed, is_reversed);
    else
        text_printf(&operands,
                    "%s; num_scan_inputs=1, scan_input_axes=[1], scan_input_directions=[%d]",
                    projected, is_reversed);
    Model *body = scan_body(use, cell, gives_zeros);
    Token results[MAX_STATES + 2] = {emit(use, "onnx.Scan(%s%s)", text_string(&operands),
                                          keeps_steps ? ", scan_output_axes=[1]" : "")};
    PUSH(context, last_node(use)->attributes,
         (Attribute){"body", ATTRIBUTE_GRAPH, false, 1, .graph = body});
    for (int k = 1; k < body->outputs.count; k++) {
        results[k] = step_tensor(use, "result");
        PUSH(context, last_node(use)->outputs, name_of(use->reader, results[k]));
    }
    for (int k = 0; k < cell->state_count; k++) {
        Flow state = {results[k], cell->rank, NULL};
        if (is_stateful) {
            ModelValue next = untyped(use, emit(use, "copy(%s)", state.token));
            PUSH(context, model->outputs, next);
            PUSH(context, model->states, (StatePair){name_of(use->reader, first[k]), next.name});
        }
        state.token = move_axis(use, state, 1, units_axis(cell));
        if (option_flag(use, "return_state"))
            PUSH(context, use->more, state);
    }
    Flow y = {results[keeps_steps || use->x.mask ? body->outputs.count - 1 : 0],
              cell->rank + keeps_steps, keeps_steps ? mask_handed_on(use) : NULL};
    y.token = move_axis(use, y, 1 + keeps_steps, units_axis(cell) + keeps_steps);
    return y;
}

static Flow run_layer(Use *use, FlowList given, bool is_reversed, bool gives_zeros) {
    Cell cell =
        cell_of(use, use->layer->children.count ? use->layer->children.items[0] : use->layer);
    return run_cell(use, &cell, given, is_reversed, gives_zeros);
}

static Flow recurrent(Use *use) {
    return run_layer(use, initial_states(use), option_flag(use, "go_backwards"),
                     option_flag(use, "zero_output_for_mask"));
}

static Flow bidirectional(Use *use) {
    FlowList given = initial_states(use), states = {0};
    Flow y[2];
    for (int k = 0; k < 2; k++) {
        Use half = {use->reader, use->context, use->layer->children.items[k], .x = use->x};
        if (half.layer->kind->lower != recurrent)
            fail(use->context, "it may not hold a %s", half.layer->class_name);
        bool keeps_steps = option_flag(&half, "return_sequences");
        bool is_reversed =
            option_flag(&half, "go_backwards") != (k == 1 && !option(use, "backward_layer"));
        FlowList own = {given.count ? given.items + (k ? given.count / 2 : 0) : NULL,
                        (given.count + k) / 2, 0};
        use->reader->layer = half.layer;
        y[k] = run_layer(&half, own, is_reversed, keeps_steps);
        half.layer->is_used = true;
        if (k == 1 && keeps_steps)
            y[k].token = emit(use, "flip(%s; axes=[1])", y[k].token);
        PUSH_ALL(use->context, states, half.more);
    }
    if (!option(use, "merge_mode"))
        PUSH(use->context, use->more, y[1]);
    else if (option_is(use, "merge_mode", "concat"))
        y[0].token = emit(use, "concatenate(%s, %s; axis=-1)", y[0].token, y[1].token);
    else if (option_is(use, "merge_mode", "sum") || option_is(use, "merge_mode", "ave"))
        y[0].token = emit(use, "%s(%s, %s)", option_is(use, "merge_mode", "sum") ? "add" : "mean_n",
                          y[0].token, y[1].token);
    else if (option_is(use, "merge_mode", "mul"))
        y[0].token = emit(use, "multiply(%s, %s)", y[0].token, y[1].token);
    else
        refuse_option(use, "merge_mode");
    PUSH_ALL(use->context, use->more, states);
    return y[0];
}

static Flow time_distributed(Use *use) {
    require_inputs(use, 1, 1);
    if (!use->layer->children.count)
        refuse_option(use, "layer");
    Flow x = fold_steps(use, use->x), mask = {0};
    if (use->x.mask && use->x.mask->rank > 2) {
        mask = fold_steps(use, *use->x.mask);
        x.mask = &mask;
    }
    Flow y = apply_inner(use, use->layer->children.items[0], one_flow(use->context, x)).items[0];
    return (Flow){unfold_steps(use, y.token, use->x.token), y.rank + 1, mask_handed_on(use)};
}

static Flow lone_cell(Use *use) {
    fail(use->context, "a cell is supported only within an RNN layer");
}

const LayerKind keras_recurrent[] = {
    {"SimpleRNN GRU LSTM ConvLSTM1D ConvLSTM2D ConvLSTM3D", recurrent,
     .weights = "cell/kernel cell/recurrent_kernel cell/bias?use_bias"},
    {"RNN", .lower = recurrent},
    {"SimpleRNNCell GRUCell LSTMCell", lone_cell,
     .weights = "kernel recurrent_kernel bias?use_bias"},
    {"Bidirectional", .lower = bidirectional},
    {"TimeDistributed", .lower = time_distributed},
    {0},
};
