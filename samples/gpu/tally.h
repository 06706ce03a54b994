// What the two GPU samples share.
#ifndef TALLY_H
#define TALLY_H

#include "../digits/images.h"

enum { DIGITS = 10 };

static int is_right(const Image *image, const float *probabilities) {
    int best = 0;
    for (int digit = 1; digit < DIGITS; digit++)
        best = probabilities[digit] > probabilities[best] ? digit : best;
    return best == image->label;
}

#endif
