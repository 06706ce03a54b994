// Keyword spotting in 8-bit integers: scores a few clips, and fails if it mistakes one.
#include <math.h>
#include <stdint.h>

#include "board.h"
#include "clips.h"
#include "keywords.h"

_Static_assert(sizeof clips[0].features == KEYWORDS_FEATURES_COUNT, "the clips do not fit");

static _Alignas(KEYWORDS_WORKSPACE_ALIGN) unsigned char workspace[KEYWORDS_WORKSPACE_BYTES];
static int8_t features[KEYWORDS_FEATURES_COUNT], scores[KEYWORDS_SCORES_COUNT];

static int8_t quantize(float feature) {
    long level = lrintf(feature / KEYWORDS_FEATURES_SCALE) + KEYWORDS_FEATURES_ZERO_POINT;
    return (int8_t)(level < INT8_MIN ? INT8_MIN : level > INT8_MAX ? INT8_MAX : level);
}

// The scores share one scale, so the best level is the best score.
static int print_best_word(void) {
    int best = 0;
    board_print("scores");
    for (int word = 0; word < KEYWORDS_SCORES_COUNT; word++) {
        board_print(" ");
        board_print_number(scores[word]);
        best = scores[word] > scores[best] ? word : best;
    }
    board_print(" word_");
    board_print_number(best);
    board_print("\n");
    return best;
}

int main(void) {
    keywords_context context;
    if (keywords_init(&context, workspace) != KEYWORDS_OK)
        return 1;
    for (int clip = 0; clip < CLIP_COUNT; clip++) {
        for (int k = 0; k < KEYWORDS_FEATURES_COUNT; k++)
            features[k] = quantize(CLIP_UNIT * (float)clips[clip].features[k]);
        if (keywords_run(&context, features, scores) != KEYWORDS_OK ||
            print_best_word() != clips[clip].word)
            return 1;
    }
    return 0;
}
