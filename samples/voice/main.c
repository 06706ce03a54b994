// Finds the speech in a WAV file, by streaming it through Silero VAD 32 ms at a time.
#include <errno.h>
#include <string.h>

#include "resample.h"
#include "vad.h"

// The model takes a chunk of new samples after the end of the chunk before.
enum { RATE = 16000, CHUNK = 512, OVERLAP = VAD_INPUT_COUNT - CHUNK };

// Speech starts above one probability, and ends after a pause below a lower one.
#define START_PROBABILITY 0.5f
#define END_PROBABILITY 0.35f
#define LEAST_PAUSE_SECONDS 0.1
#define LEAST_SPEECH_SECONDS 0.25

typedef struct {
    bool is_speaking;
    double start, end; // of the current stretch of speech, so far
    double total;
} Speech;

static void end_speech(Speech *speech) {
    if (speech->is_speaking && speech->end - speech->start >= LEAST_SPEECH_SECONDS) {
        printf("speech from %7.2f to %7.2f s\n", speech->start, speech->end);
        fflush(stdout);
        speech->total += speech->end - speech->start;
    }
    speech->is_speaking = false;
}

static void follow_speech(Speech *speech, float probability, double start, double end) {
    if (!speech->is_speaking && probability >= START_PROBABILITY) {
        speech->is_speaking = true;
        speech->start = start;
    }
    if (probability >= END_PROBABILITY)
        speech->end = end;
    else if (end - speech->end >= LEAST_PAUSE_SECONDS)
        end_speech(speech);
}

// Moves the window on by a chunk, which is padded with silence. Returns how many samples are new.
static int advance(float *window, Resampler *audio) {
    memmove(window, window + CHUNK, OVERLAP * sizeof *window);
    int count = 0;
    while (count < CHUNK && resampler_read(audio, &window[OVERLAP + count]))
        count++;
    memset(window + OVERLAP + count, 0, (size_t)(CHUNK - count) * sizeof *window);
    return count;
}

// Returns NULL, or what went wrong.
static const char *detect(Wav *wav, bool prints_probabilities) {
    static _Alignas(VAD_WORKSPACE_ALIGN) unsigned char workspace[VAD_WORKSPACE_BYTES];
    static Resampler audio;
    if (wav->rate < LOWEST_RATE || wav->rate > HIGHEST_RATE)
        return "its sample rate is not between 1 and 768 kHz";
    resampler_init(&audio, wav, RATE);

    vad_context stream; // holds the network's memory of what it has heard
    vad_init(&stream, workspace);
    const int64_t rate = RATE;
    float window[VAD_INPUT_COUNT] = {0}, probability = 0;
    Speech speech = {0};
    double now = 0;
    for (int count; (count = advance(window, &audio)) > 0;) {
        double start = now;
        now += (double)count / RATE;
        if (vad_run(&stream, window, &rate, &probability) != VAD_OK)
            return "the model failed";
        if (prints_probabilities)
            printf("%.3f %.6f\n", start, probability);
        else
            follow_speech(&speech, probability, start, now);
    }
    end_speech(&speech);
    if (!prints_probabilities)
        printf("%.2f s of speech in %.2f s\n", speech.total, now);
    return ferror(wav->file) ? "it cannot be read to its end" : NULL;
}

int main(int argc, char **argv) {
    bool prints_probabilities = argc > 1 && strcmp(argv[1], "--probabilities") == 0;
    const char *path = argv[argc - 1];
    if (argc != 2 + prints_probabilities || (path[0] == '-' && path[1])) {
        fprintf(stderr, "usage: %s [--probabilities] FILE.wav    (- is standard input)\n", argv[0]);
        return 2;
    }
    FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "rb");
    Wav wav = {0};
    const char *problem = file ? wav_open(&wav, file) : strerror(errno);
    if (!problem)
        problem = detect(&wav, prints_probabilities);
    if (problem || wav.is_cut_short)
        fprintf(stderr, "%s: %s\n", path, problem ? problem : "warning: the file is cut short");
    if (file)
        fclose(file);
    return problem != NULL;
}
