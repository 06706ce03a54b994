// Speaks a text into a WAV file, with a Piper voice. The voice decides how long each sentence
// lasts.
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "../voice/wav.h"
#include "phonemes.h"
#include "piper.h"
#include "piper_settings.h"

enum { PAUSE_SAMPLES = SETTING_RATE / 5 }; // after each sentence

typedef struct {
    int64_t ids[PIPER_INPUT_COUNT_MAX], count;
} Phrase;

static void add_symbol(Phrase *phrase, const char *text) {
    for (size_t k = 0; k < sizeof symbols / sizeof *symbols; k++)
        if (strncmp(text, symbols[k].text, strlen(symbols[k].text)) == 0)
            for (int part = 0; part < symbols[k].count; part++)
                phrase->ids[phrase->count++] = symbols[k].ids[part];
}

// Takes as many whole words as the model has room for, and returns the rest. A symbol that the
// voice does not know is left out.
static const char *encode(Phrase *phrase, const char *phonemes) {
    *phrase = (Phrase){{SETTING_START_ID, SETTING_PAD_ID}, 2};
    const char *space = NULL;
    int64_t count_at_space = 0;
    for (; *phonemes && phrase->count + SETTING_MOST_IDS < PIPER_INPUT_COUNT_MAX; phonemes++) {
        if (*phonemes == ' ') {
            space = phonemes;
            count_at_space = phrase->count;
        }
        add_symbol(phrase, phonemes);
    }
    if (*phonemes && space) {
        phonemes = space + 1;
        phrase->count = count_at_space;
    }
    phrase->ids[phrase->count++] = SETTING_END_ID;
    return phonemes;
}

static bool speak_sentence(piper_context *voice, const char *phonemes, bool has_noise, FILE *file) {
    static float samples[PIPER_OUTPUT_COUNT_MAX];
    static const float pause[PAUSE_SAMPLES];
    const float scales[] = {has_noise ? SETTING_NOISE : 0, SETTING_SLOWNESS,
                            has_noise ? SETTING_TIMING_NOISE : 0};
    while (*phonemes) {
        Phrase phrase;
        phonemes = encode(&phrase, phonemes);
        voice->dim_phonemes = (size_t)phrase.count;
        if (piper_run(voice, phrase.ids, &phrase.count, scales, samples) != PIPER_OK)
            return false;
        wav_write(file, samples, voice->out_output_dim3);
    }
    wav_write(file, pause, PAUSE_SAMPLES);
    return true;
}

// Returns NULL, or what went wrong.
static const char *speak(const char *text, bool has_noise, FILE *file) {
    static _Alignas(PIPER_WORKSPACE_ALIGN) unsigned char workspace[PIPER_WORKSPACE_BYTES];
    piper_context voice;
    piper_init(&voice, workspace);
    if (!phonemes_start(SETTING_LANGUAGE))
        return "espeak-ng has no data for the voice's language";
    wav_begin(file, SETTING_RATE);
    const char *problem = NULL;
    while (text && !problem) {
        char *phonemes = phonemes_next(&text);
        if (!phonemes)
            return strerror(errno);
        if (*phonemes) {
            fprintf(stderr, "%s\n", phonemes);
            if (!speak_sentence(&voice, phonemes, has_noise, file))
                problem = "that sentence lasts longer than the build's --max-size allows";
        }
        free(phonemes);
    }
    return wav_finish(file) ? problem : strerror(errno);
}

int main(int argc, char **argv) {
    bool has_noise = argc < 2 || strcmp(argv[1], "--no-noise") != 0;
    if (argc != 4 - has_noise) {
        fprintf(stderr, "usage: %s [--no-noise] TEXT FILE.wav    (- is standard output)\n",
                argv[0]);
        return 2;
    }
    const char *text = argv[argc - 2], *path = argv[argc - 1];
    FILE *file = strcmp(path, "-") == 0 ? stdout : fopen(path, "wb");
    const char *problem = file ? speak(text, has_noise, file) : strerror(errno);
    if (problem)
        fprintf(stderr, "%s: %s\n", path, problem);
    if (file)
        fclose(file);
    return problem != NULL;
}
