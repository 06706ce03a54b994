// Splits Tile into tokens. The longest one wins.
#include "tile/lexer.h"

#include <string.h>

#include "base/text.h"

#define DIGITS "0123456789"
#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define LOWER "abcdefghijklmnopqrstuvwxyz"

static bool is_one_of(char character, const char *set) {
    return character && strchr(set, character);
}

static size_t word_length(const char *at) {
    size_t length = strspn(at, UPPER LOWER DIGITS "_");
    return length + (at[length] == '\'');
}

static size_t number_length(const char *at) {
    const char *end = at + strspn(at, DIGITS);
    if (*end == '.' && is_one_of(end[1], DIGITS))
        end += 1 + strspn(end + 1, DIGITS);
    if (is_one_of(*end, "eE")) {
        const char *exponent = end + 1 + is_one_of(end[1], "+-");
        if (is_one_of(*exponent, DIGITS))
            end = exponent + strspn(exponent, DIGITS);
    }
    return (size_t)(end - at);
}

static size_t mark_length(TileSource *source, const char *at) {
    static const char *const pairs[] = {"->", "==", "!=", "<=", ">=", "<<", ">>", "[[", "]]"};
    if (*at == '#' || strncmp(at, "//", 2) == 0 || strncmp(at, "/*", 2) == 0)
        TILE_FAIL(source, at, "Tile has no comments");
    if (*at == '.')
        TILE_FAIL(source, at, "a decimal point needs a digit on each side, as in 0.5");
    for (int i = 0; i < COUNT_OF(pairs); i++)
        if (strncmp(at, pairs[i], 2) == 0)
            return 2;
    if (!is_one_of(*at, "()[]{},;:?=<>+-*/~&|^"))
        TILE_FAIL(source, at, "this character is not part of Tile");
    return 1;
}

Token tile_token(TileSource *source, const char *at) {
    at += strspn(at, " \t\n\r\f\v");
    Token token = {.kind = TOKEN_END, .at = at};
    size_t length = 0;
    if (is_one_of(*at, UPPER LOWER)) {
        token.kind = is_one_of(*at, UPPER) ? TOKEN_UPPER : TOKEN_LOWER;
        length = word_length(at);
    } else if (is_one_of(*at, DIGITS)) {
        length = number_length(at);
        token.kind = length == strspn(at, DIGITS) ? TOKEN_INTEGER : TOKEN_FLOAT;
    } else if (*at) {
        token.kind = TOKEN_MARK;
        length = mark_length(source, at);
    }
    token.text = copy_string(source->context, at, length);
    return token;
}
