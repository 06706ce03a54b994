// What the page calls: it fills in image(), and classify() returns the ten probabilities.
#include "digits.h"

#define EXPORT(name) __attribute__((export_name(#name))) name

static _Alignas(DIGITS_WORKSPACE_ALIGN) unsigned char workspace[DIGITS_WORKSPACE_BYTES];
static float pixels[DIGITS_IMAGE_COUNT], probabilities[DIGITS_PROBABILITIES_COUNT];

float *EXPORT(image)(void) { return pixels; }

// NULL if the run fails.
const float *EXPORT(classify)(void) {
    digits_context context;
    digits_init(&context, workspace);
    return digits_run(&context, pixels, probabilities) == DIGITS_OK ? probabilities : NULL;
}
