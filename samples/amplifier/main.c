// Plays a WAV file through an amplifier model in blocks, as an audio callback would, and times
// them.
#define _POSIX_C_SOURCE 200809L

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "../voice/wav.h"
#include "amp.h"

typedef struct {
    double *seconds; // of each block
    size_t count, room;
} Times;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static bool add_time(Times *times, double seconds) {
    if (times->count == times->room) {
        double *more = realloc(times->seconds, (2 * times->room + 1024) * sizeof *more);
        if (!more)
            return false;
        times->seconds = more;
        times->room = 2 * times->room + 1024;
    }
    times->seconds[times->count++] = seconds;
    return true;
}

// Returns NULL, or what went wrong.
static const char *play(Wav *wav, FILE *output, size_t block, Times *times) {
    static _Alignas(AMP_WORKSPACE_ALIGN) unsigned char workspace[AMP_WORKSPACE_BYTES];
    static amp_context amplifier; // holds each layer's history
    float dry[AMP_DRY_COUNT_MAX] = {0}, wet[AMP_WET_COUNT_MAX];
    amp_init(&amplifier, workspace);
    amplifier.dim_time = block;
    amp_run(&amplifier, dry, wet); // so that the system has loaded the code before it is timed
    amp_reset(&amplifier);
    wav_begin(output, wav->rate);
    for (;;) {
        size_t count = 0;
        while (count < block && wav_read(wav, &dry[count]))
            count++;
        if (!count)
            return ferror(wav->file) ? "it cannot be read to its end" : NULL;
        amplifier.dim_time = count;
        double start = now();
        if (amp_run(&amplifier, dry, wet) != AMP_OK)
            return "the model failed";
        if (!add_time(times, now() - start))
            return strerror(ENOMEM);
        wav_write(output, wet, count);
    }
}

static int shortest_first(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void report(const Times *times, size_t block, uint32_t rate) {
    qsort(times->seconds, times->count, sizeof *times->seconds, shortest_first);
    double lasts = (double)block / rate, median = times->seconds[times->count / 2];
    double slowest = times->seconds[times->count - 1];
    printf("%zu blocks of %zu samples, each %.0f us of sound\n", times->count, block, 1e6 * lasts);
    printf("median  %7.1f us, %5.1f%% of that\n", 1e6 * median, 100 * median / lasts);
    printf("slowest %7.1f us, %5.1f%% of that\n", 1e6 * slowest, 100 * slowest / lasts);
}

static int complain(const char *path, const char *problem) {
    fprintf(stderr, "%s: %s\n", path, problem);
    return 1;
}

static int convert(Wav *wav, const char *from, const char *to, size_t block) {
    FILE *output = fopen(to, "wb");
    if (!output)
        return complain(to, strerror(errno));
    Times times = {0};
    const char *problem = play(wav, output, block, &times);
    int status = problem ? complain(from, problem) : 0;
    if (!wav_finish(output) | (fclose(output) != 0))
        status = complain(to, strerror(errno));
    if (wav->is_cut_short)
        complain(from, "warning: the file is cut short");
    if (!status && times.count)
        report(&times, block, wav->rate);
    free(times.seconds);
    return status;
}

int main(int argc, char **argv) {
    char *end = "";
    long block = argc == 4 ? strtol(argv[3], &end, 10) : 64;
    if (argc < 3 || argc > 4 || *end || block < 1 || block > AMP_DIM_TIME_MAX) {
        fprintf(stderr, "usage: %s IN.wav OUT.wav [BLOCK]    (of 1 to %d samples; default 64)\n",
                argv[0], AMP_DIM_TIME_MAX);
        return 2;
    }
    FILE *file = fopen(argv[1], "rb");
    if (!file)
        return complain(argv[1], strerror(errno));
    Wav wav = {0};
    const char *problem = wav_open(&wav, file);
    int status =
        problem ? complain(argv[1], problem) : convert(&wav, argv[1], argv[2], (size_t)block);
    fclose(file);
    return status;
}
