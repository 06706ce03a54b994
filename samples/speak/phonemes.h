// Turns text into phonemes, a sentence at a time, in the form that Piper's voices were trained on.
#ifndef PHONEMES_H
#define PHONEMES_H

#include <stdbool.h>

// Returns false if espeak-ng lacks its data, or that language.
bool phonemes_start(const char *language);
// The next sentence in IPA, with its punctuation, for the caller to free; NULL without memory.
// Moves `*text` on, to NULL at the end.
char *phonemes_next(const char **text);

#endif
