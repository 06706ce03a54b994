// Checked access to the members of a JSON graph's objects.
#include "parse/json_reader.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/suggest.h"
#include "base/text.h"
#include "model/spelling.h"

Item item_open(const Item *outer, const char *key, json_t *value) {
    JsonReader *reader = outer->reader;
    if (!json_is_object(value))
        item_fail(outer, key, "expected an object in \"%s\", but found %s", key,
                  json_description(reader->context, value));
    return (Item){reader, value, document_place(reader->document, value, outer->place), NULL};
}

void item_focus(const Item *item, const char *key) {
    Context *context = item->reader->context;
    const char *place = item->place;
    if (json_object_get(item->object, key))
        place = document_member_place(item->reader->document, item->object, key);
    context->place = item->title ? format_string(context, "%s: %s", place, item->title) : place;
}

void item_fail(const Item *item, const char *key, const char *format, ...) {
    Text message = {.context = item->reader->context};
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(&message, format, arguments);
    va_end(arguments);
    item_focus(item, key);
    fail(message.context, "%s", text_string(&message));
}

static bool is_listed(const char *key, const char *const *keys) {
    while (*keys && strcmp(*keys, key) != 0)
        keys++;
    return *keys != NULL;
}

void item_check_keys(const Item *item, const char *const *keys) {
    static const char *const comments[] = {"comment", "description", "doc", "$schema", NULL};
    Context *context = item->reader->context;
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(item->object, key, value) {
        if (is_listed(key, keys) || is_listed(key, comments))
            continue;
        Suggestion suggestion = {.written = key};
        Text known = {.context = context};
        for (; *keys; keys++) {
            suggestion_consider(&suggestion, *keys);
            text_printf(&known, "%s%s", known.length ? ", " : "", *keys);
        }
        item_fail(item, key, "unknown key \"%s\" (the keys are %s)%s", key, text_string(&known),
                  suggestion_text(context, &suggestion));
    }
}

json_t *item_member(const Item *item, const char *key) {
    json_t *value = json_object_get(item->object, key);
    return json_is_null(value) ? NULL : value;
}

static json_t *typed_member(const Item *item, const char *key, json_type type, const char *kind) {
    json_t *value = item_member(item, key);
    if (value && json_typeof(value) != type)
        item_fail(item, key, "\"%s\" must be %s, not %s", key, kind,
                  json_description(item->reader->context, value));
    return value;
}

json_t *item_list(const Item *item, const char *key) {
    return typed_member(item, key, JSON_ARRAY, "a list");
}

const char *item_string(const Item *item, const char *key) {
    const char *string = json_string_value(typed_member(item, key, JSON_STRING, "a string"));
    return string ? copy_string(item->reader->context, string, strlen(string)) : NULL;
}

const char *item_required_string(const Item *item, const char *key) {
    const char *string = item_string(item, key);
    if (!string || !*string)
        item_fail(item, key, "\"%s\" is %s", key, string ? "empty" : "missing");
    return string;
}

DType item_dtype(const Item *item) {
    const char *spelling = item_string(item, "dtype");
    if (!spelling)
        return DTYPE_NONE;
    item_focus(item, "dtype");
    return dtype_from_spelling(item->reader->context, spelling);
}

static Number real_number(double value) { return (Number){DTYPE_FLOAT64, {.real = value}}; }

Number json_non_finite(const char *text) {
    const char *word = text + (*text == '-' || *text == '+');
    if (strcasecmp(word, "nan") == 0)
        return real_number(NAN);
    if (strcasecmp(word, "inf") == 0 || strcasecmp(word, "infinity") == 0)
        return real_number(*text == '-' ? -INFINITY : INFINITY);
    return (Number){0};
}

static Number wrapped_number(const char *text) {
    const char *digits = text + (*text == '-');
    if (!*digits || digits[strspn(digits, "0123456789")])
        return json_non_finite(text);
    errno = 0;
    Number number = {DTYPE_INT64, {.integer = strtoll(text, NULL, 10)}};
    if (errno && digits == text) {
        errno = 0;
        number = (Number){DTYPE_UINT64, {.integer = (int64_t)strtoull(text, NULL, 10)}};
    }
    return errno ? real_number(strtod(text, NULL)) : number;
}

Number json_as_number(const json_t *value) {
    if (json_is_integer(value))
        return (Number){DTYPE_INT64, {.integer = json_integer_value(value)}};
    if (json_is_real(value))
        return real_number(json_real_value(value));
    if (json_is_boolean(value))
        return (Number){DTYPE_BOOL, {.integer = json_is_true(value)}};
    if (json_is_string(value))
        return json_non_finite(json_string_value(value));
    const char *text = json_string_value(json_object_get(value, "number"));
    return text && json_object_size(value) == 1 ? wrapped_number(text) : (Number){0};
}

DType json_attribute_precision(const char *op, double value) {
    bool is_onnx = strncmp(op, "onnx.", strlen("onnx.")) == 0;
    return is_onnx && value != floor(value) ? DTYPE_FLOAT32 : DTYPE_FLOAT64;
}

int64_t item_size(const Item *item, const json_t *entry) {
    double size = json_number_value(entry);
    if (!json_is_number(entry) || size < 0 || size != floor(size))
        item_fail(item, "shape", "a size must be a whole number from 0 up, not %s%s",
                  json_description(item->reader->context, entry),
                  size == -1 ? "; give a size that varies a name, such as \"batch\"" : "");
    return size < 0x1p53 ? (int64_t)size : INT64_MAX;
}
