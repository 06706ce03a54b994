// Parses JSON with Jansson, which keeps no positions and knows only standard numbers.
#include "parse/json_document.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/source.h"
#include "base/text.h"

#define SPACE " \t\n\r"
#define PUNCTUATION "{}[],:"

// Jansson takes about 40 bytes for a number, and up to 300 for anything else.
enum { MAX_NUMBERS = 1 << 24, MAX_OTHER_VALUES = 1 << 22 };

static const char number_start[] = "{\"number\":\"", number_end[] = "\"}";

// The length of the string, word, mark or run of spaces at `text`.
static size_t token_length(const char *text) {
    if (*text == '"') {
        size_t length = 1;
        while (text[length] && text[length] != '"')
            length += text[length] == '\\' && text[length + 1] ? 2 : 1;
        return length + (text[length] == '"');
    }
    size_t length = strcspn(text, SPACE PUNCTUATION "\"");
    if (length == 0)
        length = strspn(text, SPACE);
    return length ? length : 1;
}

static bool is_unusual_number(const char *token, size_t length) {
    static const char *const words[] = {"NaN", "Infinity", "nan", "inf"};
    size_t sign = *token == '-';
    for (int i = 0; i < COUNT_OF(words); i++)
        if (length - sign == strlen(words[i]) && memcmp(token + sign, words[i], length - sign) == 0)
            return true;
    if (length < 19 || strspn(token + sign, "0123456789") != length - sign)
        return false;
    errno = 0;
    return strtoll(token, NULL, 10) != 0 && errno == ERANGE;
}

// An upper bound, which takes a fraction of the time that parsing does.
static void check_size(const Document *document, const char *text) {
    size_t commas = 0, others = 0;
    for (; *text && commas <= MAX_NUMBERS && others / 2 <= MAX_OTHER_VALUES; text++) {
        commas += *text == ',';
        others += *text == '"' ? 1 : *text == '{' || *text == '[' ? 2 : 0;
    }
    if (*text)
        fail(document->context,
             "%s: the JSON has more than %d numbers, or %d strings, lists and objects; keep large "
             "constants in .npy or .safetensors files",
             document->path, MAX_NUMBERS, MAX_OTHER_VALUES);
}

static const char *wrap_unusual_numbers(Context *context, const char *text) {
    Text wrapped = {.context = context};
    const char *copied = text;
    for (size_t length = 0; *text; text += length) {
        length = token_length(text);
        if (is_unusual_number(text, length)) {
            text_append(&wrapped, copied, (size_t)(text - copied));
            text_printf(&wrapped, "%s%.*s%s", number_start, (int)length, text, number_end);
            copied = text + length;
        }
    }
    if (wrapped.length == 0)
        return copied;
    text_add(&wrapped, copied);
    return text_string(&wrapped);
}

static const char *cursor_place(const Document *document, const Cursor *cursor) {
    return format_string(document->context, "%s:%d:%d", document->path, cursor->line,
                         cursor->column);
}

static const char *syntax_advice(char previous, const char *token) {
    if (!*token)
        return "; is the file cut off?";
    if (previous == ',' && (*token == ']' || *token == '}'))
        return "; remove the comma before it";
    if (*token == '/' || *token == '#')
        return "; JSON has no comments, but any object may have a \"comment\" key";
    if (*token == '`')
        return "; remove the Markdown fence";
    if (*token == '\'' || strncmp(token, "\xE2\x80", 2) == 0)
        return "; strings need straight double quotes";
    return "";
}

// Jansson says how far it read in the wrapped text. Points at the token that it stopped in.
static _Noreturn void fail_for_syntax(const Document *document, const char *text,
                                      const json_error_t *error) {
    if (json_error_code(error) == json_error_out_of_memory)
        fail_as(document->context, FAILURE_MEMORY, "out of memory");
    bool is_cut_off = json_error_code(error) == json_error_premature_end_of_input;
    Cursor cursor = cursor_start(text);
    char previous = '\0';
    for (size_t read = 0; *cursor.at;) {
        size_t length = token_length(cursor.at);
        read += length;
        if (is_unusual_number(cursor.at, length))
            read += strlen(number_start) + strlen(number_end);
        if (!strchr(SPACE, *cursor.at)) {
            if (read >= (size_t)error->position && !is_cut_off)
                break;
            previous = *cursor.at;
        }
        cursor_advance(&cursor, length);
    }
    document->context->place = cursor_place(document, &cursor);
    if (json_error_code(error) == json_error_null_character)
        fail(document->context, "a string cannot hold \\u0000");
    bool is_encoding = json_error_code(error) == json_error_invalid_utf8;
    fail(document->context, "invalid JSON: %s%s", error->text,
         is_encoding ? "; save the file as UTF-8" : syntax_advice(previous, cursor.at));
}

// Passes one token, and the separators after it.
static void pass_token(Cursor *cursor) {
    size_t length = token_length(cursor->at);
    cursor_advance(cursor, length + strspn(cursor->at + length, SPACE ",:"));
}

static void record(Document *document, const void *part, const Cursor *cursor) {
    map_put_pointer(document->context, &document->positions, part,
                    duplicate(document->context, cursor, 1, sizeof *cursor));
}

// Walks the text and its tree together, which works because objects keep their members in order.
// Jansson limits the depth.
static void locate(Document *document, json_t *value, Cursor *cursor) {
    if (*cursor->at == '{') {
        record(document, value, cursor);
        pass_token(cursor);
        for (void *member = json_object_iter(value); member;
             member = json_object_iter_next(value, member)) {
            record(document, member, cursor);
            pass_token(cursor);
            locate(document, json_object_iter_value(member), cursor);
        }
    } else if (*cursor->at == '[') {
        pass_token(cursor);
        for (size_t i = 0; i < json_array_size(value); i++) {
            if (*cursor->at == '"')
                record(document, json_array_get(value, i), cursor);
            locate(document, json_array_get(value, i), cursor);
        }
    }
    pass_token(cursor);
}

Document *document_parse(Context *context, const char *path, const char *text) {
    Document *document = NEW(context, Document, 1);
    *document = (Document){.context = context, .path = path};
    check_size(document, text);
    json_error_t error;
    json_t *root = json_loads(wrap_unusual_numbers(context, text),
                              JSON_REJECT_DUPLICATES | JSON_DECODE_ANY, &error);
    if (!root)
        fail_for_syntax(document, text, &error);
    document->root = json_owned(context, root);
    Cursor cursor = cursor_start(text);
    cursor_advance(&cursor, strspn(text, SPACE));
    locate(document, root, &cursor);
    return document;
}

const char *document_place(const Document *document, const void *value, const char *fallback) {
    const Cursor *cursor = map_get_pointer(&document->positions, value);
    return cursor ? cursor_place(document, cursor) : fallback;
}

const char *document_member_place(const Document *document, json_t *object, const char *key) {
    return document_place(document, json_object_iter_at(object, key), document->path);
}

static void release(void *value) { json_decref(value); }

json_t *json_owned(Context *context, json_t *value) {
    if (!value)
        fail_as(context, FAILURE_MEMORY, "out of memory");
    context_defer(context, release, value);
    return value;
}

const char *json_quoted(Context *context, const char *string) {
    size_t room = strlen(string) * strlen("\\u0000") + 2;
    char *quoted = NEW(context, char, room + 1);
    json_error_t error;
    json_t *value = json_pack_ex(&error, 0, "s", string);
    if (!value && json_error_code(&error) == json_error_invalid_utf8)
        fail(context, "JSON cannot hold \"%s\", which is not UTF-8", string);
    size_t length = value ? json_dumpb(value, quoted, room, JSON_ENCODE_ANY) : 0;
    json_decref(value);
    if (length == 0)
        fail_as(context, FAILURE_MEMORY, "out of memory");
    return quoted;
}

const char *json_description(Context *context, const json_t *value) {
    switch (json_typeof(value)) {
    case JSON_OBJECT: {
        const char *number = json_string_value(json_object_get(value, "number"));
        return number ? number : "an object";
    }
    case JSON_ARRAY: return "a list";
    case JSON_STRING:
        return format_string(context, "the string \"%.60s\"", json_string_value(value));
    case JSON_INTEGER: return format_string(context, "%lld", json_integer_value(value));
    case JSON_REAL: return format_string(context, "%.15g", json_real_value(value));
    case JSON_TRUE: return "true";
    case JSON_FALSE: return "false";
    default: return "null";
    }
}
