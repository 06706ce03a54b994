// Resamples with a windowed sinc, which cuts off at half the lower of the two rates.
#include "resample.h"

#include <math.h>

#define PI 3.14159265358979323846

void resampler_init(Resampler *resampler, Wav *wav, uint32_t rate) {
    *resampler = (Resampler){.wav = wav, .rate = rate, .filter = {1}};
    for (int k = 1; k < LOBES * STEPS_PER_LOBE; k++) {
        double angle = PI * k / STEPS_PER_LOBE;
        resampler->filter[k] = (float)(sin(angle) / angle * (1 + cos(angle / LOBES)) / 2);
    }
}

static double filter_at(const Resampler *resampler, double lobes) {
    double position = fmin(fabs(lobes), LOBES) * STEPS_PER_LOBE;
    const float *near = &resampler->filter[(int)position];
    return near[0] + (near[1] - near[0]) * (position - (int)position);
}

bool resampler_read(Resampler *resampler, float *sample) {
    if (resampler->wav->rate == resampler->rate)
        return wav_read(resampler->wav, sample);
    // Times are counted in the file's samples.
    double step = (double)resampler->wav->rate / resampler->rate, lobe = fmax(step, 1);
    double time = (double)resampler->given++ * step;
    while (!resampler->has_ended && (double)resampler->taken <= time + LOBES * lobe) {
        float *next = &resampler->history[resampler->taken % HISTORY];
        resampler->has_ended = !wav_read(resampler->wav, next);
        resampler->taken += !resampler->has_ended;
    }
    double sum = 0;
    for (int64_t k = (int64_t)fmax(time - LOBES * lobe, 0); k < resampler->taken; k++)
        sum += resampler->history[k % HISTORY] * filter_at(resampler, ((double)k - time) / lobe);
    *sample = (float)(sum / lobe);
    return time < (double)resampler->taken;
}
