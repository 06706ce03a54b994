// Rounds weights to int8. The terms of a sum are alike, above all the taps of one window, so errors
// that cancel among their weights nearly cancel in the result. The weights that lie closest to
// halfway are rounded the other way until they do.
#include <float.h>
#include <math.h>
#include <string.h>

#include "base/integer.h"
#include "quantize/quantize.h"

// Where there is no window, and in a long one.
enum { TERMS_TOGETHER = 32, MOST_TOGETHER = 256 };

// The weights of one channel, with those of each window side by side.
typedef struct {
    int64_t count, together;
    int64_t *offsets;
    float *exact, *rounded; // in levels
} Channel;

static void add_axis(Channel *channel, int64_t size, int64_t stride) {
    for (int64_t k = channel->count; k < channel->count * size; k++)
        channel->offsets[k] = channel->offsets[k - channel->count] + stride;
    channel->count *= size;
}

static int64_t stride_of(Shape shape, int axis) {
    return shape_max_count(tuple_slice(shape, axis + 1, shape.rank));
}

static Channel channel_new(Context *context, Weights weights, int64_t count) {
    Shape shape = weights.tensor->shape;
    Channel channel = {1, 1, NEW(context, int64_t, count), NEW(context, float, count),
                       NEW(context, float, count)};
    for (int is_tap = 1; is_tap >= 0; is_tap--) {
        for (int axis = shape.rank - 1; axis >= 0; axis--)
            if (axis != weights.axis && (int)(weights.taps >> axis & 1) == is_tap)
                add_axis(&channel, shape.at[axis]->high, stride_of(shape, axis));
        if (is_tap)
            channel.together = channel.count > 1 ? channel.count : TERMS_TOGETHER;
    }
    return channel;
}

// `excess` is the sum of the errors so far. Returns what is left of it. Zeros stay zeros.
static float cancel_errors(const Channel *channel, int64_t begin, int64_t end, float excess) {
    for (int64_t k = begin; k < end; k++)
        excess += channel->rounded[k] - channel->exact[k];
    while (fabsf(excess) > 0.5f) {
        float sign = excess > 0 ? 1 : -1, largest = 0;
        int64_t chosen = -1;
        for (int64_t k = begin; k < end; k++) {
            float error = sign * (channel->rounded[k] - channel->exact[k]);
            if (error > largest && fabsf(channel->rounded[k] - sign) <= INT8_MAX)
                largest = error, chosen = k;
        }
        if (largest < 0.1f)
            break;
        channel->rounded[chosen] -= sign;
        excess -= sign;
    }
    return excess;
}

// The largest weight becomes 127 or -127. Returns the scale, or 0 if all are as good as 0.
static float round_channel(const Channel *channel, const char *data, bool is_summed) {
    float scale = 0, excess = 0;
    for (int64_t k = 0; k < channel->count; k++) {
        memcpy(&channel->exact[k], data + channel->offsets[k] * (int64_t)sizeof(float),
               sizeof(float));
        scale = fmaxf(scale, fabsf(channel->exact[k]) / INT8_MAX);
    }
    scale = scale >= FLT_MIN ? scale : 0;
    for (int64_t k = 0; k < channel->count; k++) {
        channel->exact[k] = scale != 0 ? channel->exact[k] / scale : 0;
        channel->rounded[k] = rintf(channel->exact[k]);
    }
    int64_t together = smaller(channel->together, MOST_TOGETHER);
    for (int64_t k = 0; is_summed && k < channel->count; k += together)
        excess = cancel_errors(channel, k, smaller(k + together, channel->count), excess);
    return scale;
}

Levels round_weights(Context *context, Weights weights) {
    Shape shape = weights.tensor->shape;
    int64_t count = shape_max_count(shape), stride = stride_of(shape, weights.axis);
    int64_t channels = weights.axis < 0 ? 1 : shape.at[weights.axis]->high;
    Channel channel = channel_new(context, weights, count / channels);
    float *scales = NEW(context, float, channels), widest = 0;
    int8_t *levels = allocate_bulk(context, (size_t)count);
    for (int64_t number = 0; number < channels; number++) {
        const char *data = weights.tensor->data;
        scales[number] = round_channel(&channel, data + number * stride * (int64_t)sizeof(float),
                                       weights.is_summed);
        widest = fmaxf(widest, scales[number]);
        for (int64_t k = 0; k < channel.count; k++)
            levels[number * stride + channel.offsets[k]] = (int8_t)channel.rounded[k];
    }
    for (int64_t number = 0; number < channels; number++)
        scales[number] = scales[number] != 0 ? scales[number] : widest != 0 ? widest : 1;
    Levels result = {{DTYPE_INT8, shape.rank, .data = levels},
                     {DTYPE_FLOAT32, weights.axis >= 0, {channels}, scales}};
    for (int axis = 0; axis < shape.rank; axis++)
        result.levels.sizes[axis] = shape.at[axis]->high;
    return result;
}
