// Reads a WAV file at another sample rate.
#ifndef RESAMPLE_H
#define RESAMPLE_H

#include "wav.h"

enum { LOWEST_RATE = 1000, HIGHEST_RATE = 768000 }; // of the file
enum { LOBES = 16, STEPS_PER_LOBE = 256, HISTORY = 4096 };

typedef struct {
    Wav *wav;
    uint32_t rate;
    int64_t taken, given; // samples read from the file, and returned
    bool has_ended;
    float filter[LOBES * STEPS_PER_LOBE + 2];
    float history[HISTORY]; // a ring of the latest samples taken
} Resampler;

// `rate` is at least 8000.
void resampler_init(Resampler *resampler, Wav *wav, uint32_t rate);
// Returns false at the end.
bool resampler_read(Resampler *resampler, float *sample);

#endif
