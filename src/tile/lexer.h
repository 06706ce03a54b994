// The tokens of Tile.
#ifndef GRAPHCC_TILE_LEXER_H
#define GRAPHCC_TILE_LEXER_H

#include "tile/diagnostic.h"

typedef enum {
    TOKEN_END,
    TOKEN_UPPER, // a tensor, dimension or constant
    TOKEN_LOWER, // an index variable, builtin or keyword
    TOKEN_INTEGER,
    TOKEN_FLOAT,
    TOKEN_MARK,
} TokenKind;

typedef struct {
    TokenKind kind;
    const char *text;
    const char *at; // in the source
} Token;

// The first token at or after `at`.
Token tile_token(TileSource *source, const char *at);

#endif
