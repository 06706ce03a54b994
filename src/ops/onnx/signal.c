// ONNX's signal processing. All of it is computed in float64.
#include <math.h>

#include "ir/procedure.h"
#include "ops/onnx/common.h"

static Expr real(const Call *call, double value) {
    return expr_number(call->pool, DTYPE_FLOAT64, value);
}

// The angle of `count` out of `period` parts of a circle.
static Expr angle_of(const Call *call, Index count, Index period) {
    return expr_divide(expr_multiply(real(call, 2 * M_PI), count), period);
}

enum { HANN, HAMMING, BLACKMAN, STATED };

static Tensor *cosine_window(Call *call) {
    static const double usual[][3] = {[HANN] = {0.5, -0.5, 0},
                                      [HAMMING] = {25.0 / 46, -21.0 / 46, 0},
                                      [BLACKMAN] = {0.42, -0.5, 0.08}};
    double stated[] = {call_real(call, "alpha"), -call_real(call, "beta"), 0};
    const double *weights = call->datum == STATED ? stated : usual[call->datum];
    Size size = single_size(call, "size");
    Index period = index_offset(size, call_flag(call, "periodic") ? 0 : -1);
    Expr sum = real(call, weights[0]);
    for (int k = 1; k < COUNT_OF(stated); k++) {
        Expr angle = angle_of(call, index_scale(index_variable(0, size), k), period);
        sum = expr_add(sum, expr_multiply(expr_unary(OP_COS, angle), real(call, weights[k])));
    }
    return build_map(call->graph, TUPLE(size), sum,
                     onnx_dtype(call, "output_datatype", DTYPE_NONE));
}

// The bin of the spectrum in which one of the evenly spaced points of the mel scale lies.
static Expr mel_point(const Call *call, Index point, Size filters, Size length) {
    Expr one = real(call, 1), knee = real(call, 700), ends[2];
    for (int k = 0; k < 2; k++) {
        Expr hertz = call_scalar(call, k ? "upper_edge_hertz" : "lower_edge_hertz", DTYPE_FLOAT64);
        ends[k] = expr_unary(OP_LOG1P, expr_divide(hertz, knee));
    }
    Expr step = expr_divide(expr_subtract(ends[1], ends[0]), index_offset(filters, 2));
    Expr hertz =
        expr_multiply(expr_unary(OP_EXPM1, expr_add(ends[0], expr_multiply(step, point))), knee);
    return expr_unary(OP_FLOOR, expr_divide(expr_multiply(hertz, expr_add(one, length)),
                                            call_scalar(call, "sample_rate", DTYPE_FLOAT64)));
}

static Tensor *mel_weights(Call *call) {
    Size filters = single_size(call, "num_mel_bins"), length = single_size(call, "dft_length");
    Shape shape = TUPLE(index_offset(index_divide(length, graph_size(call->graph, 2)), 1), filters);
    Size count = index_offset(filters, 2);
    Tensor *points = graph_map(call->graph, TUPLE(count),
                               mel_point(call, index_variable(0, count), filters, length));
    Tuple at = shape_variables(shape);
    Expr bin = expr_cast(at.at[0], DTYPE_FLOAT64),
         peak = item_of(points, index_offset(at.at[1], 1));
    Expr foot = expr_select(expr_less(bin, peak), item_of(points, at.at[1]),
                            item_of(points, index_offset(at.at[1], 2)));
    Expr slope = expr_divide(expr_subtract(bin, foot), expr_subtract(peak, foot));
    Expr is_reached = expr_less(expr_unary(OP_ABS, expr_subtract(bin, peak)),
                                expr_unary(OP_ABS, expr_subtract(foot, peak)));
    Expr weight = expr_select(expr_equal(bin, peak), real(call, 1),
                              expr_select(is_reached, slope, real(call, 0)));
    return build_map(call->graph, shape, weight, onnx_dtype(call, "output_datatype", DTYPE_NONE));
}

// The last axis of a signal has a real part, and maybe an imaginary one.
static void require_signal(const Call *call, const Tensor *x, int least_rank, int most_rank) {
    require_float(x, "the signal");
    require_rank(x, "the signal", least_rank, most_rank);
    int64_t parts = fixed_size(call, size_of(x, -1), "the last size of a signal");
    if (parts != 1 && parts != 2)
        fail(call->context, "the last size must be 1 for real numbers or 2 for complex ones: %s",
             describe_shape(x, "the signal"));
}

// The signal is zero beyond its end, and so is the imaginary part of a real one.
static Expr sample_of(const Call *call, Tensor *x, Tuple position, int axis) {
    Expr exists = expr_and(index_less(position.at[axis], size_of(x, axis)),
                           index_less(position.at[position.rank - 1], size_of(x, -1)));
    return expr_select(exists, expr_load(x, position), real(call, 0));
}

// Transforms `sample`, which is in a map over the shape [..., length, 2], by the length's factors.
static Tensor *by_factors(const Call *call, Shape shape, Expr sample, bool inverse) {
    Graph *graph = call->graph;
    Shape row = tuple_slice(shape, shape.rank - 2, shape.rank);
    Tuple at = shape_variables(row);
    Expr angle = angle_of(call, index_scale(at.at[0], inverse ? 1 : -1), row.at[0]);
    Expr root = expr_select(index_less(at.at[1], graph_size(graph, 1)), expr_unary(OP_COS, angle),
                            expr_unary(OP_SIN, angle));
    Size rows = shape_count(call->pool, tuple_slice(shape, 0, shape.rank - 2));
    return graph_call(graph, &procedure_fourier, TUPLE(rows, row.at[0]),
                      TENSORS(graph_map(graph, shape, sample), graph_map(graph, row, root)),
                      TENSORS(tensor_new(call->pool, DTYPE_FLOAT64, shape),
                              tensor_new(call->pool, DTYPE_FLOAT64, row)));
}

// In a map over [..., 2]: the product of the complex numbers at these places of two tensors.
static Expr complex_product(Tensor *a, Tuple in_a, Tensor *b, Tuple in_b, Index part) {
    Expr parts[2][2];
    for (int k = 0; k < 2; k++) {
        parts[0][k] = expr_load(a, tuple_join(in_a, TUPLE(index_constant(a->pool, k))));
        parts[1][k] = expr_load(b, tuple_join(in_b, TUPLE(index_constant(a->pool, k))));
    }
    return expr_select(
        index_less(part, index_constant(a->pool, 1)),
        expr_subtract(expr_multiply(parts[0][0], parts[1][0]),
                      expr_multiply(parts[0][1], parts[1][1])),
        expr_add(expr_multiply(parts[0][0], parts[1][1]), expr_multiply(parts[0][1], parts[1][0])));
}

// In a map over `shape`: the product of x and `factors`, which has no leading axes.
static Expr times_row(Shape shape, Tensor *x, Tensor *factors) {
    Tuple at = shape_variables(shape), place = tuple_slice(at, 0, at.rank - 1);
    return complex_product(x, place, factors, TUPLE(at.at[at.rank - 2]), at.at[at.rank - 1]);
}

// In a map over [..., 2]: the part of exp(sign * i * pi * k * k / length).
static Expr chirp(const Call *call, Index k, Index part, Size length, int sign) {
    Size period = index_scale(length, 2);
    Expr angle =
        angle_of(call, index_scale(index_modulo(index_multiply(k, k), period), sign), period);
    return expr_select(index_less(part, graph_size(call->graph, 1)), expr_unary(OP_COS, angle),
                       expr_unary(OP_SIN, angle));
}

// Bluestein's method: between two chirps the transform is a convolution, which may be padded to a
// power of two.
static Tensor *by_chirps(const Call *call, Shape shape, Expr sample, bool inverse) {
    Graph *graph = call->graph;
    int time = shape.rank - 2, sign = inverse ? 1 : -1;
    Size length = shape.at[time], room = graph_size(graph, 1);
    while (room->low < 2 * length->high)
        room = index_scale(room, 2);
    Shape row = tuple_slice(shape, time, shape.rank), long_row = tuple_with(row, 0, room);
    Shape padded = tuple_with(shape, time, room);
    Tuple at = shape_variables(row), long_at = shape_variables(long_row);
    Tensor *chirps = graph_map(graph, row, chirp(call, at.at[0], at.at[1], length, sign));
    Index distance = index_min(long_at.at[0], index_subtract(room, long_at.at[0]));
    Tensor *filter =
        by_factors(call, long_row,
                   expr_divide(chirp(call, distance, long_at.at[1], length, -sign), room), false);
    Expr first =
        expr_select(index_less(index_variable(time, room), length),
                    times_row(padded, graph_map(graph, shape, sample), chirps), real(call, 0));
    Tensor *spectrum = by_factors(call, padded, first, false);
    Tensor *convolved = by_factors(call, padded, times_row(padded, spectrum, filter), true);
    return graph_map(graph, shape, times_row(shape, convolved, chirps));
}

static Tensor *transform(const Call *call, Shape shape, Expr sample, bool inverse) {
    enum { LARGEST_FACTOR = 127, LONGEST = 1 << 24 };
    Size length = shape.at[shape.rank - 2];
    int64_t rest = expr_is_constant(length) && length->high <= LONGEST ? length->high : 1;
    for (int factor = 2; factor <= LARGEST_FACTOR; factor++)
        while (rest > 1 && rest % factor == 0)
            rest /= factor;
    return (rest > 1 ? by_chirps : by_factors)(call, shape, sample, inverse);
}

// How many frequencies of a real signal are not mirror images of others.
static Size one_side(Size length) {
    return index_offset(index_divide(length, index_constant(length->pool, 2)), 1);
}

static Tensor *fourier(Call *call) {
    Tensor *x = call_input(call, 0);
    require_signal(call, x, 2, MAX_RANK);
    int rank = rank_of(x), time = rank - 2;
    int axis = call->opset < 20 || call_has(call, "axis") ? call_axis(call, "axis", rank) : time;
    if (axis > time)
        fail(call->context, "the last axis holds the parts of a number, and cannot be transformed");
    bool inverse = call_flag(call, "inverse"), is_half = call_flag(call, "onesided");
    Size length = call_has(call, "dft_length") ? single_size(call, "dft_length")
                  : inverse && is_half
                      ? index_max(index_scale(index_offset(size_of(x, axis), -1), 2),
                                  graph_size(call->graph, 0))
                      : size_of(x, axis);
    Shape shape = tuple_join(tuple_remove(tuple_slice(x->shape, 0, rank - 1), axis),
                             TUPLE(length, graph_size(call->graph, 2)));
    Tuple at = shape_variables(shape),
          position = tuple_insert(tuple_remove(at, time), axis, at.at[time]);
    Expr sample = NULL;
    if (inverse && is_half) { // the missing half is the conjugate of the given one
        position.at[axis] = index_min(at.at[time], index_subtract(length, at.at[time]));
        sample = sample_of(call, x, position, axis);
        Expr is_negated = expr_and(index_less_equal(one_side(length), at.at[time]),
                                   index_less(graph_size(call->graph, 0), at.at[rank - 1]));
        sample = expr_select(is_negated, expr_unary(OP_NEGATE, sample), sample);
    } else {
        sample = sample_of(call, x, position, axis);
    }
    Tensor *y = transform(call, shape, sample, inverse);
    Shape result = tuple_with(x->shape, axis, is_half && !inverse ? one_side(length) : length);
    result.at[rank - 1] = graph_size(call->graph, is_half && inverse ? 1 : 2);
    at = shape_variables(result);
    Expr value = expr_load(y, tuple_insert(tuple_remove(at, axis), time, at.at[axis]));
    return build_map(call->graph, result, inverse ? expr_divide(value, length) : value, x->dtype);
}

static Tensor *short_time_fourier(Call *call) {
    Graph *graph = call->graph;
    Tensor *x = call_input(call, 0), *window = call_input(call, 2);
    if (rank_of(x) == 2) // PyTorch exports a real signal without its last axis
        x = build_unsqueeze(graph, x, axis_bit(2));
    require_signal(call, x, 3, 3);
    if (window)
        require_rank(window, "window", 1, 1);
    Size step = positive_size(call, "frame_step");
    Size length = call_has(call, "frame_length") ? single_size(call, "frame_length")
                                                 : size_of(window ? window : x, window ? 0 : 1);
    if (length->low < 1 || !sizes_satisfy(graph, index_less_equal(length, size_of(x, 1))))
        fail(call->context, "a frame must have at least one sample, and fit in the signal");
    Index spare = index_max(index_subtract(size_of(x, 1), length), graph_size(graph, 0));
    Shape shape = TUPLE(size_of(x, 0), index_offset(index_divide(spare, step), 1), length,
                        graph_size(graph, 2));
    Tuple at = shape_variables(shape);
    Index time = index_add(index_multiply(at.at[1], step), at.at[2]);
    Expr sample = sample_of(call, x, TUPLE(at.at[0], time, at.at[3]), 1);
    if (window) {
        require_shape(graph, window, "window", TUPLE(length));
        sample = expr_multiply(sample, item_of(window, at.at[2]));
    }
    Tensor *y = transform(call, shape, sample, false);
    if (call_flag(call, "onesided"))
        y = build_narrow(graph, y, 2, graph_size(graph, 0), one_side(length));
    return build_cast(graph, y, x->dtype);
}

#define WINDOW_SIGNATURE "Window(size; periodic: bool = 1, output_datatype: int = 1"
#define DIRECTION "inverse: int = 0, onesided: int = 0"

static const Operator rows[] = {
    ROW(17, "Hann" WINDOW_SIGNATURE ")", cosine_window, HANN),
    ROW(17, "Hamming" WINDOW_SIGNATURE ")", cosine_window, HAMMING),
    ROW(29, "Hamming" WINDOW_SIGNATURE ", alpha: real = 0.54, beta: real = 0.46)", cosine_window,
        STATED),
    ROW(17, "Blackman" WINDOW_SIGNATURE ")", cosine_window, BLACKMAN),
    ROW(17,
        "MelWeightMatrix(num_mel_bins, dft_length, sample_rate, lower_edge_hertz, "
        "upper_edge_hertz; "
        "output_datatype: int = 1)",
        mel_weights),
    ROW(17, "DFT(input, dft_length?; axis: int = 1, " DIRECTION ")", fourier),
    ROW(20, "DFT(input, dft_length?, axis?; " DIRECTION ")", fourier),
    ROW(17, "STFT(signal, frame_step, window?, frame_length?; onesided: int = 1)",
        short_time_fourier),
};

const Family onnx_signal = FAMILY("Signals", rows);
