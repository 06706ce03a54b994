// Prints what is said in a WAV file, with Whisper: a line for every 30 seconds.
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "../chat/tokenizer.h"
#include "../voice/resample.h"
#include "whisper_decoder.h"
#include "whisper_encoder.h"

enum { RATE = 16000, MOST_TOKENS = 224 };

// The two models take turns.
static _Alignas(ENCODER_WORKSPACE_ALIGN) union {
    unsigned char encoding[ENCODER_WORKSPACE_BYTES], decoding[DECODER_WORKSPACE_BYTES];
} workspace;
static encoder_context encoder;
static decoder_context decoder;
static float samples[ENCODER_SOURCE_COUNT], memory[ENCODER_MEMORY_COUNT],
    logits[DECODER_LOGITS_COUNT];

static int feed(int64_t token) {
    return decoder_run(&decoder, &token, memory, logits) == DECODER_OK;
}

static void suppress(Numbers tokens) {
    for (int k = 0; k < tokens.count; k++)
        logits[tokens.items[k]] = -INFINITY;
}

static int64_t likeliest(int first, int last) {
    int best = first;
    for (int k = first; k <= last; k++)
        best = logits[k] > logits[best] ? k : best;
    return best;
}

static int transcribe(void) {
    decoder_reset(&decoder);
    int is_well = encoder_run(&encoder, samples, memory) == ENCODER_OK &&
                  feed(*phrase_start.items) &&
                  feed(likeliest(*phrase_languages.items,
                                 phrase_languages.items[phrase_languages.count - 1]));
    for (int k = 0; k < phrase_task.count; k++)
        is_well &= feed(phrase_task.items[k]);
    suppress(phrase_suppressed_first);
    for (int count = 0, length = 0; is_well && count < MOST_TOKENS; count++) {
        suppress(phrase_suppressed);
        int64_t token = likeliest(0, DECODER_LOGITS_COUNT - 1);
        if (is_among(token, phrase_stop))
            break;
        const char *text = token_text(token, &length);
        int skipped = !count && length && *text == ' ';
        fwrite(text + skipped, 1, (size_t)(length - skipped), stdout);
        fflush(stdout);
        is_well = feed(token);
    }
    puts("");
    return is_well;
}

static int complain(const char *path, const char *problem) {
    fprintf(stderr, "%s: %s\n", path, problem);
    return 1;
}

int main(int argc, char **argv) {
    static Resampler resampler;
    Wav wav;
    if (argc != 2) {
        fprintf(stderr, "usage: %s FILE.wav, or - for standard input\n", argv[0]);
        return 2;
    }
    FILE *file = strcmp(argv[1], "-") == 0 ? stdin : fopen(argv[1], "rb");
    if (!file) {
        perror(argv[1]);
        return 1;
    }
    const char *problem = wav_open(&wav, file);
    if (problem || wav.rate < LOWEST_RATE || wav.rate > HIGHEST_RATE)
        return complain(argv[1], problem ? problem : "its sample rate is not from 1 to 768 kHz");
    resampler_init(&resampler, &wav, RATE);
    encoder_init(&encoder, &workspace);
    decoder_init(&decoder, &workspace);
    for (size_t count = ENCODER_SOURCE_COUNT; count == ENCODER_SOURCE_COUNT;) {
        memset(samples, 0, sizeof samples);
        for (count = 0;
             count < ENCODER_SOURCE_COUNT && resampler_read(&resampler, &samples[count]);)
            count++;
        if (count && !transcribe())
            return complain(argv[1], "the model gave an error");
    }
    return wav.is_cut_short ? complain(argv[1], "the file is cut short") : 0;
}
