// Building quantized layers, and comparing an engine with the evaluator on them.
#include "tests/quantized/layers.h"

#include <math.h>

#include "ir/rescale.h"
#include "model/array.h"
#include "ops/shared/contract.h"
#include "ops/shared/convolve.h"
#include "ops/shared/elementwise.h"
#include "ops/shared/view.h"

static void *filled(Maker *maker, DType dtype, int64_t count) {
    int64_t low = dtype_lowest(dtype).integer, high = dtype_highest(dtype).integer;
    void *data = allocate(maker->graph->context, (size_t)count + 1, (size_t)dtype_bytes(dtype));
    for (int64_t k = 0; k < count; k++) {
        int64_t level = random_between(&maker->random, low, high);
        if (maker->fill != FILL_RANDOM)
            level = maker->fill == FILL_HIGHEST || level % 2 ? high : low;
        scalar_write(data, dtype, k, (Scalar){.integer = level});
    }
    return data;
}

Tensor *level_input(Maker *maker, DType dtype, Shape shape) {
    Graph *graph = maker->graph;
    return graph_input(graph, format_string(graph->context, "x%d", graph->inputs.count), dtype,
                       shape);
}

Tensor *level_constant(Maker *maker, DType dtype, Shape shape) {
    return tensor_constant(maker->graph->pool, dtype, shape,
                           filled(maker, dtype, shape_max_count(shape)));
}

Tensor *dequantized(Maker *maker, Tensor *x, int zero, DType dtype) {
    Graph *graph = maker->graph;
    Expr origin = expr_number(graph->pool, dtype, zero);
    Expr scale = expr_number(graph->pool, dtype, dtype == DTYPE_FLOAT32 ? 0.25 : 1);
    if (zero == PER_CHANNEL) {
        Shape channels = TUPLE(x->shape.at[0]);
        origin = element_of(level_constant(maker, x->dtype, channels));
        Expr is_odd =
            index_equal(index_modulo(shape_variables(channels).at[0], graph_size(graph, 2)),
                        graph_size(graph, 1));
        if (dtype == DTYPE_FLOAT32)
            scale = element_of(
                graph_map(graph, channels, expr_select(is_odd, scale, expr_like(scale, 0.125))));
    }
    return graph_map(graph, x->shape,
                     expr_multiply(expr_subtract(expr_cast(element_of(x), dtype), origin), scale));
}

Tensor *quantized(Maker *maker, Tensor *x, Levels levels, double scale) {
    Expr value = element_of(x);
    return graph_map(maker->graph, x->shape,
                     expr_quantize(expr_divide(value, expr_like(value, scale)),
                                   expr_like(value, levels.zero), levels.dtype));
}

void add_output(Maker *maker, Tensor *value) {
    Graph *graph = maker->graph;
    graph_output(graph, format_string(graph->context, "y%d", graph->outputs.count), value);
}

static DType operand_type(Result result, DType input) {
    if (result == RESULT_RESCALED && input == DTYPE_INT16)
        return DTYPE_INT64;
    return result == RESULT_SUMS || result == RESULT_RESCALED ? DTYPE_INT32 : DTYPE_FLOAT32;
}

// Some scales are powers of two, which make ties; some are 0, and some above 1.
Expr rescaled_level(Maker *maker, Expr value, Index channel, double scale, DType dtype) {
    int64_t count = channel->high + 1, kind = random_between(&maker->random, 0, 7);
    FixedScale *scales = NEW(maker->graph->context, FixedScale, count);
    for (int64_t k = 0; k < count; k++) {
        double factor = (double)random_between(&maker->random, 1 << 20, 1 << 22) / (1 << 21);
        scales[k] = fixed_scale(k % 3 == 1            ? exp2(floor(log2(scale * factor)))
                                : k == 2              ? 0
                                : k == 3 && kind == 0 ? 1.25
                                                      : scale * factor);
    }
    value = expr_rescale_by(value, scales, kind == 1 ? 1 : count, channel);
    double low = (double)dtype_lowest(dtype).integer, high = (double)dtype_highest(dtype).integer;
    double zero = floor((low + high) / 2) - 9;
    value =
        expr_max(expr_add(value, expr_like(value, zero)), expr_like(value, kind % 2 ? low : zero));
    return expr_cast(expr_min(value, expr_like(value, high)), dtype);
}

// The scale leaves most results within range, and saturates the others.
static Tensor *finished(Maker *maker, Tensor *sums, Result result, DType dtype, int64_t terms,
                        int channel_axis) {
    if (result == RESULT_RESCALED)
        return graph_map(maker->graph, sums->shape,
                         rescaled_level(maker, element_of(sums),
                                        shape_variables(sums->shape).at[channel_axis],
                                        1 / (128 * sqrt((double)terms)), dtype));
    if (result != RESULT_LEVELS)
        return sums;
    double scale = exp2(floor(log2((double)terms) / 2) + 3);
    return quantized(maker, sums, (Levels){dtype, dtype == DTYPE_INT8 ? -5 : 100}, scale);
}

void add_convolution(Maker *maker, const Convolution *c) {
    Graph *graph = maker->graph;
    const char *order = c->is_channels_first ? "NCHW" : "NHWC";
    Shape shape = c->is_channels_first ? SHAPE(graph, c->batch, c->channels, c->height, c->width)
                                       : SHAPE(graph, c->batch, c->height, c->width, c->channels);
    Tensor *x = build_change_order(graph, level_input(maker, c->input.dtype, shape), order, "NCHW");
    Tensor *w =
        level_constant(maker, c->weights.dtype,
                       SHAPE(graph, c->filters, c->channels / c->groups, c->kernel, c->kernel));
    WindowOptions options = {
        .strides = {.count = 2, .at = (int64_t[]){c->stride, c->stride}},
        .dilations = {.count = 2, .at = (int64_t[]){c->dilation, c->dilation}},
        .pads = {.count = 4, .at = (int64_t[]){c->pad, c->pad, c->pad, c->pad}}};
    x = dequantized(maker, x, c->input.zero, operand_type(c->result, c->input.dtype));
    w = dequantized(maker, w, c->weights.zero, operand_type(c->result, c->input.dtype));
    Tensor *bias = build_cast(graph, level_constant(maker, DTYPE_INT8, SHAPE(graph, c->filters)),
                              operand_type(c->result, c->input.dtype));
    Tensor *y = finished(maker, build_conv(graph, x, w, bias, c->groups, &options), c->result,
                         c->input.dtype, shape_max_count(w->shape) / c->filters, 1);
    add_output(maker, build_change_order(graph, y, "NCHW", order));
}

void add_product(Maker *maker, Tensor *x, Tensor *weights, int input_zero, int weight_zero,
                 Result result) {
    Tensor *a = dequantized(maker, x, input_zero, operand_type(result, x->dtype));
    Tensor *b = dequantized(maker, weights, weight_zero, operand_type(result, x->dtype));
    add_output(maker, finished(maker, build_matmul(maker->graph, a, b, false, true), result,
                               x->dtype, x->shape.at[x->shape.rank - 1]->high, x->shape.rank - 1));
}

const Schedule *expect_exact(Maker *maker, const PassOptions *options, Engine engine,
                             const int64_t *sizes) {
    Graph *graph = maker->graph;
    ArrayList inputs = random_inputs(graph, sizes, 1);
    FOR_EACH (input, inputs)
        if (dtype_is_byte(input.dtype) || input.dtype == DTYPE_INT16)
            inputs.items[input_at].data = filled(maker, input.dtype, array_count(&input));
    ArrayList expected = run_evaluator(graph, sizes, inputs);
    PassOptions checked = options ? *options : (PassOptions){0};
    checked.verify = true;
    const Schedule *schedule = compile_graph(graph, &checked);
    expect_close(run_engine(schedule, engine, sizes, inputs), expected, 0);
    return schedule;
}

int count_routine(const Schedule *schedule, const Routine *routine) {
    int count = 0;
    FOR_EACH (step, schedule->steps)
        FOR_EACH (kernel, step.kernels)
            count += kernel->tuning && kernel->tuning->routine == routine;
    return count;
}
