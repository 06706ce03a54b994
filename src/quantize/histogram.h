// The values that a tensor takes on the samples, and the int8 encoding that suits them.
#ifndef GRAPHCC_QUANTIZE_HISTOGRAM_H
#define GRAPHCC_QUANTIZE_HISTOGRAM_H

#include <stdbool.h>
#include <stdint.h>

enum { HISTOGRAM_BINS = 4096 };

// A zeroed one is empty. Zeros are not counted, since every encoding has them exactly.
typedef struct {
    double least, most; // of the values and 0
    double reach;       // the bins are even from -reach to reach, which doubles as needed
    // Unless it is 0, the values are rows of this length that go only into an int8 softmax.
    int64_t row;
    double least_peak; // of those rows and 0
    int64_t counts[HISTOGRAM_BINS];
} Histogram;

// A level stands for (level - zero) * scale.
typedef struct {
    float scale;
    int8_t zero;
} Encoding;

// Returns false, and adds nothing, if a value is not finite.
bool histogram_add(Histogram *histogram, const float *values, int64_t count);
// One that spans all the values; or if it `may_clip`, gives up rare ones for finer steps.
Encoding choose_encoding(const Histogram *histogram, bool may_clip);

#endif
