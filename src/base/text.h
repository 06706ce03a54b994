// Building strings in a context.
#ifndef GRAPHCC_BASE_TEXT_H
#define GRAPHCC_BASE_TEXT_H

#include <stdarg.h>

#include "base/context.h"

// Start one with `Text text = {.context = context}`.
typedef struct {
    Context *context;
    char *data;
    size_t length, capacity;
} Text;

void text_append(Text *text, const void *data, size_t bytes);
void text_add(Text *text, const char *string);
void text_printf(Text *text, const char *format, ...) PRINTF_LIKE(2);
void text_vprintf(Text *text, const char *format, va_list arguments);

// The text so far, terminated. Valid until the next append.
const char *text_string(const Text *text);

// Strings that live as long as the context.
char *format_string(Context *context, const char *format, ...) PRINTF_LIKE(2);
char *copy_string(Context *context, const char *start, size_t length);
// With `replacement` for every occurrence of `part`, which is not empty.
const char *replaced(Context *context, const char *string, const char *part,
                     const char *replacement);

#endif
