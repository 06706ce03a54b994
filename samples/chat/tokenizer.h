// Byte-level BPE, on the tables in the vocabulary.c that graphcc-export writes. Text is split into
// words as GPT-2 splits it.
#ifndef TOKENIZER_H
#define TOKENIZER_H

#include <stddef.h>
#include <stdint.h>

typedef struct {
    const int32_t *items;
    int count;
} Numbers;

extern const unsigned char vocabulary_text[];
extern const Numbers vocabulary_starts; // of each token in the text, and its end
extern const Numbers vocabulary_bytes;  // the token of each byte, or -1
extern const Numbers vocabulary_merges; // sorted rows of two tokens, a rank and their token
// Rising code points times 4, each plus the class from there on.
extern const Numbers vocabulary_classes;
enum { CLASS_OTHER, CLASS_LETTER, CLASS_NUMBER, CLASS_SPACE };

// The tokens that end a reply. A chat model has what comes before the user's first turn, before a
// later one, and after each.
extern const Numbers phrase_stop, phrase_opening, phrase_again, phrase_handover;
// Whisper's prompt is the start, one of the languages, and the task.
extern const Numbers phrase_start, phrase_languages, phrase_task, phrase_suppressed,
    phrase_suppressed_first;

// `tokens` needs room for one for each byte. Returns how many there are. Text never makes a special
// token.
int tokenize(const char *text, int64_t *tokens);
// It has no text if it is special, and may be part of a character.
const char *token_text(int64_t token, int *length);
int is_among(int64_t token, Numbers tokens);

#endif
