// Plain, GRU and LSTM layers. The inputs of all steps are projected at once, before the loop.
#include "ops/shared/recurrent.h"

#include "ir/loop.h"
#include "ops/shared/contract.h"
#include "ops/shared/elementwise.h"
#include "ops/shared/quantize.h"
#include "ops/shared/reduce.h"
#include "ops/shared/subnormal.h"
#include "ops/shared/view.h"
#include "shape/broadcast.h"

// One step. Its expressions are for maps over `shape`.
typedef struct {
    Graph *graph;
    const Recurrence *layer;
    Shape shape;             // [batch, H]
    Tensor *projected;       // this step's input, times w, plus the biases that can go there
    Tensor *hidden, *memory; // the states
    Expr is_active;          // whether the sequence has this step
    Expr was_active;         // or had the one before, if the layer runs forward
} Step;

static void check_layer(Graph *graph, const Recurrence *layer) {
    require_float(layer->x, "the input");
    require_rank(layer->x, "the input", 3, 3);
    require_rank(layer->r, "the recurrent weight", 2, 2);
    Size batch = layer->x->shape.at[1], units = layer->r->shape.at[1];
    Size rows = index_scale(units, layer->cell);
    const struct {
        const Tensor *tensor;
        const char *role;
        Shape shape;
    } wanted[] = {
        {layer->r, "the recurrent weight", TUPLE(rows, units)},
        {layer->w, "the input weight", TUPLE(rows, layer->x->shape.at[2])},
        {layer->input_bias, "the input bias", TUPLE(rows)},
        {layer->hidden_bias, "the recurrent bias", TUPLE(rows)},
        {layer->hidden, "the initial hidden state", TUPLE(batch, units)},
        {layer->memory, "the initial cell state", TUPLE(batch, units)},
        {layer->peepholes, "the peephole weight", TUPLE(index_scale(units, 3))},
    };
    for (int k = 0; k < COUNT_OF(wanted); k++) {
        if (!wanted[k].tensor)
            continue;
        require_same_dtype(layer->x, wanted[k].tensor);
        require_shape(graph, wanted[k].tensor, wanted[k].role, wanted[k].shape);
    }
    if (layer->lengths) {
        require_integer(layer->lengths, "the lengths");
        require_shape(graph, layer->lengths, "the lengths", TUPLE(batch));
    }
}

// x times the transpose of `weights`, plus a bias or NULL, without rounding to a narrow type.
static Tensor *project(Graph *graph, Tensor *x, Tensor *weights, Tensor *bias) {
    x = build_cast(graph, x, dtype_computed(x->dtype));
    return build_gemm_finish(graph, build_matmul(graph, x, weights, false, true), 1, bias, 1);
}

// What the weights multiply. Elements that are not in use have no say in the scale.
static Tensor *operand(Graph *graph, const Recurrence *layer, Tensor *x, Expr is_used) {
    if (!layer->quantizes_operands)
        return x;
    Expr value = expr_select(is_used, element_of(x), expr_like(element_of(x), 0));
    Quantized parts = build_quantize_dynamically(graph, graph_map(graph, x->shape, value));
    return build_dequantize(graph, parts.levels, element_of(parts.zero), element_of(parts.scale));
}

static Tensor *project_inputs(Graph *graph, const Recurrence *layer) {
    Expr is_used = expr_bool(graph->pool, true);
    if (layer->quantizes_operands && layer->lengths) {
        Tensor *longest = build_reduce(graph, COMBINE_MAX, layer->lengths, axis_bit(0), false);
        is_used = expr_less(index_variable(0, layer->x->shape.at[0]), element_of(longest));
    }
    Tensor *x = operand(graph, layer, layer->x, is_used);
    Tensor *sums = project(graph, x, layer->w, layer->input_bias);
    return build_gemm_finish(graph, sums, 1, layer->resets_product ? NULL : layer->hidden_bias, 1);
}

// The element of the `part`th run of H columns.
static Expr part_element(const Step *step, Tensor *x, int part) {
    Tuple at = shape_variables(step->shape);
    at.at[1] = index_add(at.at[1], index_scale(step->shape.at[1], part));
    return broadcast_load(x, at);
}

static Expr gate_element(const Step *step, Tensor *x, int gate) {
    return part_element(step, x, step->layer->order ? step->layer->order[gate] : gate);
}

static Expr activate(const Step *step, int which, Expr sum) {
    double clip = step->layer->clip;
    if (clip > 0)
        sum = formula_clip(sum, expr_like(sum, -clip), expr_like(sum, clip));
    return formula_apply(step->layer->activations[which], sum);
}

static Tensor *add_recurrent_product(const Step *step) {
    Tensor *hidden = operand(step->graph, step->layer, step->hidden, step->was_active);
    Tensor *product = project(step->graph, hidden, step->layer->r, NULL);
    return build_binary(step->graph, OP_ADD, product, step->projected);
}

static Expr plain_step(const Step *step) {
    return activate(step, 0, element_of(add_recurrent_product(step)));
}

static Expr gru_gate(const Step *step, Tensor *product, int gate) {
    return activate(
        step, 0,
        expr_add(gate_element(step, step->projected, gate), gate_element(step, product, gate)));
}

static Expr gru_step(const Step *step) {
    Graph *graph = step->graph;
    const Recurrence *layer = step->layer;
    Size units = step->shape.at[1], split = index_scale(units, GATE_CANDIDATE);
    Tensor *product =
        layer->resets_product
            ? project(graph, step->hidden, layer->r, layer->hidden_bias)
            : project(graph, step->hidden,
                      build_narrow(graph, layer->r, 0, graph_size(graph, 0), split), NULL);
    Expr previous = element_of(step->hidden), reset = gru_gate(step, product, GATE_RESET);
    Expr recalled = NULL;
    if (layer->resets_product) {
        recalled = expr_multiply(reset, gate_element(step, product, GATE_CANDIDATE));
    } else {
        Tensor *kept = graph_map(graph, step->shape, expr_multiply(reset, previous));
        Tensor *weights = build_narrow(graph, layer->r, 0, split, units);
        recalled = part_element(step, project(graph, kept, weights, NULL), 0);
    }
    Expr candidate =
        activate(step, 1, expr_add(gate_element(step, step->projected, GATE_CANDIDATE), recalled));
    Expr update = gru_gate(step, product, GATE_UPDATE);
    return expr_add(expr_multiply(expr_subtract(expr_like(update, 1), update), candidate),
                    expr_multiply(update, previous));
}

static Expr lstm_gate(const Step *step, Tensor *sums, int gate, Tensor *memory) {
    Expr sum = gate_element(step, sums, gate);
    if (step->layer->peepholes)
        sum = expr_add(sum, expr_multiply(part_element(step, step->layer->peepholes, gate),
                                          element_of(memory)));
    return activate(step, 0, sum);
}

static Tensor *update_state(const Step *step, Loop *loop, Tensor *state, Expr value) {
    Expr element = expr_select(step->is_active, without_subnormals(value), element_of(state));
    Tensor *next = graph_map(step->graph, step->shape, element);
    loop_update(step->graph, loop, state, next);
    return next;
}

static Expr lstm_step(const Step *step, Loop *loop) {
    Tensor *sums = add_recurrent_product(step);
    Expr input = lstm_gate(step, sums, GATE_INPUT, step->memory);
    Expr forget = step->layer->is_coupled ? expr_subtract(expr_like(input, 1), input)
                                          : lstm_gate(step, sums, GATE_FORGET, step->memory);
    Expr candidate = activate(step, 1, gate_element(step, sums, GATE_CELL));
    Expr kept = expr_multiply(forget, element_of(step->memory));
    Tensor *memory =
        update_state(step, loop, step->memory, expr_add(kept, expr_multiply(input, candidate)));
    return expr_multiply(lstm_gate(step, sums, GATE_OUTPUT, memory),
                         formula_apply(step->layer->activations[2], element_of(memory)));
}

static Expr is_within_length(Graph *graph, const Recurrence *layer, Index time) {
    if (!layer->lengths)
        return expr_bool(graph->pool, true);
    Index sequence = index_variable(0, layer->x->shape.at[1]);
    return expr_less(time, expr_cast(expr_load(layer->lengths, TUPLE(sequence)), DTYPE_INT64));
}

static Tensor *initial_state(Graph *graph, Tensor *given, Shape shape, DType dtype) {
    if (!given)
        return build_filled(graph, shape, dtype, 0);
    return build_map(graph, shape, expr_load(given, shape_variables(shape)), dtype);
}

Recurred build_recurrence(Graph *graph, const Recurrence *layer) {
    check_layer(graph, layer);
    Size count = layer->x->shape.at[0];
    Step step = {graph, layer, .shape = TUPLE(layer->x->shape.at[1], layer->r->shape.at[1])};
    Tensor *projected = project_inputs(graph, layer);
    Tensor *hidden = initial_state(graph, layer->hidden, step.shape, projected->dtype);
    Tensor *memory = initial_state(graph, layer->memory, step.shape, projected->dtype);

    Loop *loop = loop_begin(graph, count);
    Index time =
        layer->is_reversed ? index_subtract(index_offset(count, -1), loop->counter) : loop->counter;
    step.projected = build_pick(graph, projected, 0, time);
    step.is_active = is_within_length(graph, layer, time);
    step.was_active = is_within_length(graph, layer, index_offset(time, layer->is_reversed - 1));
    step.hidden = loop_carry(graph, loop, hidden);
    step.memory = layer->cell == CELL_LSTM ? loop_carry(graph, loop, memory) : NULL;
    Expr value = layer->cell == CELL_LSTM  ? lstm_step(&step, loop)
                 : layer->cell == CELL_GRU ? gru_step(&step)
                                           : plain_step(&step);
    Tensor *next = update_state(&step, loop, step.hidden, value), *steps = NULL;
    if (layer->keeps_all_steps) {
        Expr shown = expr_select(step.is_active, element_of(next), expr_like(value, 0));
        steps = loop_stack(graph, loop, build_map(graph, step.shape, shown, layer->x->dtype));
    }
    loop_end(graph, loop);

    return (Recurred){steps ? build_flip(graph, steps, layer->is_reversed ? axis_bit(0) : 0) : NULL,
                      build_cast(graph, step.hidden, layer->x->dtype),
                      step.memory ? build_cast(graph, step.memory, layer->x->dtype) : NULL};
}
