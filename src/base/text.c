// Growable strings.
#include "base/text.h"

#include <stdio.h>
#include <string.h>

enum { LARGE_TEXT_BYTES = 16 * 1024 }; // from here up, outgrown storage is given back

// Makes room for `bytes` more and a terminator.
static void reserve(Text *text, size_t bytes) {
    if (text->length + bytes < text->capacity)
        return;
    size_t capacity = text->length + bytes + 1 + text->capacity;
    char *data = capacity >= LARGE_TEXT_BYTES ? buffer_allocate(text->context, capacity)
                                              : NEW(text->context, char, capacity);
    if (text->length)
        memcpy(data, text->data, text->length);
    if (text->capacity >= LARGE_TEXT_BYTES)
        buffer_free(text->context, text->data);
    text->data = data;
    text->capacity = capacity;
}

void text_append(Text *text, const void *data, size_t bytes) {
    reserve(text, bytes);
    if (bytes)
        memcpy(text->data + text->length, data, bytes);
    text->length += bytes;
    text->data[text->length] = '\0';
}

void text_add(Text *text, const char *string) { text_append(text, string, strlen(string)); }

void text_vprintf(Text *text, const char *format, va_list arguments) {
    char brief[256];
    va_list again;
    va_copy(again, arguments);
    int length = vsnprintf(brief, sizeof brief, format, again);
    va_end(again);
    ENSURE(text->context, length >= 0);
    if ((size_t)length < sizeof brief) {
        text_append(text, brief, (size_t)length);
        return;
    }
    reserve(text, (size_t)length);
    vsnprintf(text->data + text->length, (size_t)length + 1, format, arguments);
    text->length += (size_t)length;
}

void text_printf(Text *text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(text, format, arguments);
    va_end(arguments);
}

const char *text_string(const Text *text) { return text->data ? text->data : ""; }

char *format_string(Context *context, const char *format, ...) {
    Text text = {.context = context};
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(&text, format, arguments);
    va_end(arguments);
    return text.data;
}

char *copy_string(Context *context, const char *start, size_t length) {
    Text text = {.context = context};
    text_append(&text, start, length);
    return text.data;
}

const char *replaced(Context *context, const char *string, const char *part,
                     const char *replacement) {
    Text text = {.context = context};
    for (const char *found; (found = strstr(string, part)); string = found + strlen(part)) {
        text_append(&text, string, (size_t)(found - string));
        text_add(&text, replacement);
    }
    text_add(&text, string);
    return text_string(&text);
}
