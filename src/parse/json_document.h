// Parsed JSON that knows where its parts were written.
#ifndef GRAPHCC_PARSE_JSON_DOCUMENT_H
#define GRAPHCC_PARSE_JSON_DOCUMENT_H

#include <jansson.h>

#include "base/map.h"

typedef struct {
    Context *context;
    const char *path;
    json_t *root;
    Map positions; // of objects, strings in lists, and members' keys
} Document;

// A number that Jansson cannot hold (NaN, Infinity, an integer past int64) becomes the object
// {"number": "its text"}.
Document *document_parse(Context *context, const char *path, const char *text);

// "path:line:column" of an object or of a string in a list; otherwise `fallback`.
const char *document_place(const Document *document, const void *value, const char *fallback);
// The same for a member that is present.
const char *document_member_place(const Document *document, json_t *object, const char *key);

// Has the context release `value`, which Jansson has just made. Fails if it is NULL.
json_t *json_owned(Context *context, json_t *value);

// `string` as a JSON literal. Fails unless it is UTF-8.
const char *json_quoted(Context *context, const char *string);

// "a list", "the string \"x\"" and so on, for messages.
const char *json_description(Context *context, const json_t *value);

#endif
