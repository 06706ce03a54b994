// Adds the source line and a caret to a failure.
#include "tile/diagnostic.h"

#include "base/source.h"
#include "base/text.h"

enum { SHOWN_BYTES = 100 }; // on each side of the caret

static bool continues_character(char byte) { return (byte & 0xC0) == 0x80; }

static const char *excerpt(const TileSource *source) {
    const char *start = source->focus;
    const char *end = source->focus;
    while (start > source->text && start[-1] != '\n' &&
           (source->focus - start < SHOWN_BYTES || continues_character(*start)))
        start--;
    while (*end && *end != '\n' && (end - source->focus < SHOWN_BYTES || continues_character(*end)))
        end++;
    Text text = {.context = source->context};
    text_printf(&text, "    %.*s\n    ", (int)(end - start), start);
    for (const char *at = start; at < source->focus; at++)
        if (!continues_character(*at))
            text_add(&text, *at == '\t' ? "\t" : " ");
    text_add(&text, "^");
    return text_string(&text);
}

void tile_with_diagnostics(TileSource *source, void (*work)(void *), void *argument) {
    Context *context = source->context;
    const char *place = context->place;
    source->focus = source->text;
    context->place = NULL;
    bool is_done = context_try(context, work, argument);
    context->place = place;
    if (is_done)
        return;
    if (context->failure != FAILURE_INPUT)
        fail_again(context);
    Cursor cursor = cursor_start(source->text);
    cursor_advance(&cursor, (size_t)(source->focus - source->text));
    if (!source->file)
        fail(context, "line %d, column %d: %s\n%s", cursor.line, cursor.column, context->message,
             excerpt(source));
    context->place = format_string(context, "%s:%d:%d", source->file, cursor.line, cursor.column);
    fail(context, "%s\n%s", context->message, excerpt(source));
}
