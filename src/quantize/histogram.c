// Chooses the range whose rounding and clipping together have the least squared error.
#include "quantize/histogram.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum { STEPS = UINT8_MAX, CANDIDATES = 128 };

// Rounding errors cancel in the sums that follow, and clipped values all err the same way.
#define CLIPPING_WEIGHT 3

static void double_reach(Histogram *histogram) {
    int64_t merged[HISTOGRAM_BINS] = {0};
    for (int bin = 0; bin < HISTOGRAM_BINS; bin++)
        merged[HISTOGRAM_BINS / 4 + bin / 2] += histogram->counts[bin];
    memcpy(histogram->counts, merged, sizeof merged);
    histogram->reach *= 2;
}

bool histogram_add(Histogram *histogram, const float *values, int64_t count) {
    float least = (float)histogram->least, most = (float)histogram->most;
    for (int64_t k = 0; k < count; k++) {
        if (!isfinite(values[k]))
            return false;
        least = values[k] < least ? values[k] : least;
        most = values[k] > most ? values[k] : most;
    }
    histogram->least = least, histogram->most = most;
    for (int64_t first = 0; histogram->row && first + histogram->row <= count;
         first += histogram->row) {
        float peak = values[first];
        for (int64_t k = first; k < first + histogram->row; k++)
            peak = fmaxf(peak, values[k]);
        histogram->least_peak = fmin(histogram->least_peak, peak);
    }
    double largest = fmax(-histogram->least, histogram->most);
    if (largest == 0)
        return true;
    if (histogram->reach == 0)
        histogram->reach = largest;
    while (histogram->reach <= largest)
        double_reach(histogram);
    double density = (HISTOGRAM_BINS - 0.01) / (2 * histogram->reach);
    for (int64_t k = 0; k < count; k++)
        histogram->counts[(int)((values[k] + histogram->reach) * density)] += values[k] != 0;
    return true;
}

static double squared_error(const Histogram *histogram, double low, double high) {
    double step = (high - low) / STEPS, sum = 0;
    for (int bin = 0; bin < HISTOGRAM_BINS; bin++) {
        double value = histogram->reach * ((2.0 * bin + 1) / HISTOGRAM_BINS - 1);
        double beyond = value < low ? low - value : value > high ? value - high : 0;
        sum +=
            (double)histogram->counts[bin] * (step * step / 12 + CLIPPING_WEIGHT * beyond * beyond);
    }
    return sum;
}

// Moves one end to the best fraction of `extreme`.
static void fit_end(const Histogram *histogram, double *ends, int side, double extreme) {
    double best = INFINITY, chosen = extreme;
    for (int k = CANDIDATES; k > 0 && extreme != 0; k--) {
        ends[side] = extreme * k / CANDIDATES;
        double error = squared_error(histogram, ends[0], ends[1]);
        if (error < best)
            best = error, chosen = ends[side];
    }
    ends[side] = chosen;
}

Encoding choose_encoding(const Histogram *histogram, bool may_clip) {
    double ends[2] = {histogram->least, histogram->most};
    if (histogram->row) // all that is lower adds up to under half a level of the softmax
        ends[0] = fmax(ends[0], histogram->least_peak - log(2.0 * STEPS * (double)histogram->row));
    for (int turn = 0; may_clip && turn < 4; turn++)
        fit_end(histogram, ends, turn % 2, turn % 2 ? histogram->most : histogram->least);
    float scale = (float)((ends[1] - ends[0]) / STEPS);
    scale = scale >= FLT_MIN ? scale : 1;
    return (Encoding){scale, (int8_t)fmin(INT8_MIN - rint(ends[0] / scale), INT8_MAX)};
}
