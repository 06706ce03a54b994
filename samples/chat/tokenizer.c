#include "tokenizer.h"

#include <stdlib.h>
#include <string.h>

enum { MERGE_FIELDS = 4, RANK = 2, MERGED = 3 };

// The class of the character at `text`, and its length. A stray byte counts as one of no class.
static int read_character(const char *text, size_t *length) {
    const unsigned char *bytes = (const unsigned char *)text;
    size_t wanted = *bytes < 0xc0 ? 1 : *bytes < 0xe0 ? 2 : *bytes < 0xf0 ? 3 : 4;
    int32_t code = wanted == 1 ? *bytes : *bytes & 0x7f >> wanted;
    for (*length = 1; *length < wanted && (bytes[*length] & 0xc0) == 0x80; ++*length)
        code = code << 6 | (bytes[*length] & 0x3f);
    int low = 0, high = vocabulary_classes.count;
    while (high - low > 1) {
        int middle = (low + high) / 2;
        *(vocabulary_classes.items[middle] / 4 <= code ? &low : &high) = middle;
    }
    return *length < wanted || (*bytes & 0xc0) == 0x80 ? CLASS_OTHER
                                                       : vocabulary_classes.items[low] % 4;
}

// An ending such as 's, or a run of one class. The last space before another class goes with that.
static size_t word_length(const char *text) {
    static const char *const endings[] = {"'s", "'t", "'re", "'ve", "'m", "'ll", "'d"};
    for (size_t k = 0; k < sizeof endings / sizeof *endings; k++)
        if (strncmp(text, endings[k], strlen(endings[k])) == 0)
            return strlen(endings[k]);
    size_t step = 0, last = 0,
           end = text[0] == ' ' && text[1] && read_character(text + 1, &step) != CLASS_SPACE;
    int kind = read_character(text + end, &step);
    for (; text[end] && read_character(text + end, &step) == kind; end += step)
        last = end;
    return kind == CLASS_SPACE && text[end] && last ? last : end;
}

static int compare_pair(const void *key, const void *row) {
    const int64_t *pair = key;
    const int32_t *merge = row;
    return (int)(pair[0] != merge[0] ? pair[0] - merge[0] : pair[1] - merge[1]);
}

// Joins the pair of the lowest rank, until none has one. Returns how many tokens are left.
static int merge_word(int64_t *tokens, int count) {
    for (;; count--) {
        const int32_t *best = NULL;
        int at = 0;
        for (int k = 0; k + 1 < count; k++) {
            const int32_t *merge = bsearch(tokens + k, vocabulary_merges.items,
                                           (size_t)vocabulary_merges.count / MERGE_FIELDS,
                                           MERGE_FIELDS * sizeof *merge, compare_pair);
            if (merge && (!best || merge[RANK] < best[RANK]))
                best = merge, at = k;
        }
        if (!best)
            return count;
        tokens[at] = best[MERGED];
        memmove(tokens + at + 1, tokens + at + 2, (size_t)(count - at - 2) * sizeof *tokens);
    }
}

int tokenize(const char *text, int64_t *tokens) {
    int count = 0;
    while (*text) {
        int bytes = 0;
        for (size_t left = word_length(text); left > 0; left--, text++)
            if (vocabulary_bytes.items[(unsigned char)*text] >= 0)
                tokens[count + bytes++] = vocabulary_bytes.items[(unsigned char)*text];
        count += merge_word(tokens + count, bytes);
    }
    return count;
}

const char *token_text(int64_t token, int *length) {
    const int32_t *start =
        vocabulary_starts.items + (token + 1 < vocabulary_starts.count ? token : 0);
    *length = token + 1 < vocabulary_starts.count ? start[1] - start[0] : 0;
    return (const char *)vocabulary_text + *start;
}

int is_among(int64_t token, Numbers tokens) {
    for (int k = 0; k < tokens.count; k++)
        if (tokens.items[k] == token)
            return 1;
    return 0;
}
