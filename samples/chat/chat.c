#include "chat.h"

#include <math.h>

#include "decoder.h"
#include "tokenizer.h"

enum { MOST_PHRASE_TOKENS = 512 };
#define LEAST_SHARE 0.1f // of the likeliest token's probability, for another to be drawn

static _Alignas(DECODER_WORKSPACE_ALIGN) unsigned char workspace[DECODER_WORKSPACE_BYTES];
static decoder_context context;
static float logits[DECODER_LOGITS_COUNT], warmth;
static uint64_t random_bits;
static char message[MOST_MESSAGE_BYTES + 1];
static const char *text;

void chat_begin(float temperature, uint32_t seed) {
    decoder_init(&context, workspace);
    warmth = temperature, random_bits = seed;
}

char *chat_message(void) { return message; }

const char *chat_text(void) { return text; }

// If the cache has too little room, it goes back to where it was.
static int feed(const int64_t *tokens, int count) {
    size_t before = context.dim_past;
    for (int done = 0; done < count; done += DECODER_DIM_LENGTH_MAX) {
        context.dim_length =
            count - done < DECODER_DIM_LENGTH_MAX ? (size_t)(count - done) : DECODER_DIM_LENGTH_MAX;
        if (decoder_run(&context, tokens + done, logits) != DECODER_OK) {
            context.dim_past = before;
            return CHAT_FULL;
        }
    }
    return count;
}

static int append(int64_t *tokens, Numbers phrase) {
    for (int k = 0; k < phrase.count; k++)
        tokens[k] = phrase.items[k];
    return phrase.count;
}

int chat_say(void) {
    static int64_t tokens[MOST_MESSAGE_BYTES + 2 * MOST_PHRASE_TOKENS];
    int count = append(tokens, context.dim_past ? phrase_again : phrase_opening);
    count += tokenize(message, tokens + count);
    return feed(tokens, count + append(tokens + count, phrase_handover));
}

static float random_share(void) {
    random_bits = random_bits * 6364136223846793005U + 1442695040888963407U;
    return (float)(random_bits >> 40) / (1 << 24);
}

// Each candidate takes the choice with its share of the weight so far.
static int64_t sample(void) {
    int64_t chosen = 0;
    for (int k = 1; k < DECODER_LOGITS_COUNT; k++)
        chosen = logits[k] > logits[chosen] ? k : chosen;
    float best = logits[chosen], least = best + warmth * logf(LEAST_SHARE), total = 0;
    for (int k = 0; k < DECODER_LOGITS_COUNT && warmth > 0; k++) {
        if (logits[k] < least)
            continue;
        float weight = expf((logits[k] - best) / warmth);
        total += weight;
        chosen = random_share() * total < weight ? k : chosen;
    }
    return chosen;
}

int chat_next(void) {
    int64_t token = sample();
    int length = 0;
    text = token_text(token, &length);
    return is_among(token, phrase_stop) ? CHAT_END : feed(&token, 1) < 0 ? CHAT_FULL : length;
}
