// Decodes text files, and counts lines and columns.
#include "base/source.h"

#include <iconv.h>
#include <string.h>

enum { MAX_TEXT_BYTES = 256 << 20 };

// Our formats start with an ASCII character, which shows the byte order when no mark does.
static const char *wide_encoding(const unsigned char *data, size_t bytes) {
    if (bytes >= 2 && ((data[0] == 0xFF && data[1] == 0xFE) || (data[0] && !data[1])))
        return "UTF-16LE";
    if (bytes >= 2 && ((data[0] == 0xFE && data[1] == 0xFF) || (!data[0] && data[1])))
        return "UTF-16BE";
    return NULL;
}

// Returns the length of the UTF-8 that it leaves in `text`, which has room for twice `bytes`.
static size_t narrow(Context *context, const char *encoding, const void *data, size_t bytes,
                     char *text) {
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1)
        fail(context, "this system cannot read %s; save the file as UTF-8", encoding);
    char *input = (char *)data;
    char *output = text;
    size_t room = 2 * bytes;
    size_t result = iconv(converter, &input, &bytes, &output, &room);
    iconv_close(converter);
    if (result == (size_t)-1)
        fail(context, "the text starts as %s but is damaged; save it as UTF-8", encoding);
    return (size_t)(output - text);
}

static void unify_line_ends(char *text) {
    char *end = text;
    for (const char *at = text; *at; at++) {
        if (*at != '\r')
            *end++ = *at;
        else if (at[1] != '\n')
            *end++ = '\n';
    }
    *end = '\0';
}

const char *source_decode(Context *context, const void *data, size_t bytes) {
    if (bytes > MAX_TEXT_BYTES)
        fail(context, "a text file may have at most %d MiB; keep large constants in weight files",
             MAX_TEXT_BYTES >> 20);
    const char *encoding = wide_encoding(data, bytes);
    char *text = NEW(context, char, (encoding ? 2 * bytes : bytes) + 1);
    if (encoding)
        bytes = narrow(context, encoding, data, bytes, text);
    else if (bytes)
        memcpy(text, data, bytes);
    if (strlen(text) != bytes)
        fail(context, "the file holds a zero byte, so it is not UTF-8 or UTF-16 text");
    unify_line_ends(text);
    return strncmp(text, "\xEF\xBB\xBF", 3) == 0 ? text + 3 : text;
}

void cursor_advance(Cursor *cursor, size_t bytes) {
    for (; bytes && *cursor->at; bytes--, cursor->at++) {
        if (*cursor->at == '\n') {
            cursor->line++;
            cursor->column = 1;
        } else if ((*cursor->at & 0xC0) != 0x80) {
            cursor->column++;
        }
    }
}
