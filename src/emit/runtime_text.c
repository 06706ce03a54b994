// Cuts the runtime's headers into paragraphs, at blank lines outside braces and conditionals. C
// defines before it uses, so a gk_ or GK_ name belongs to the first paragraph that mentions it.
#include "emit/runtime_text.h"

#include <ctype.h>
#include <string.h>

#include "base/list.h"
#include "base/map.h"
#include "emit/runtime_files.h"

enum { PREFIX_LENGTH = 3 };

typedef struct {
    const char *begin, *end;
    bool is_used;
} Paragraph;

typedef struct {
    Context *context;
    LIST(Paragraph *) paragraphs;
    Map owners, files;
} Runtime;

static bool starts_with(const char *text, const char *prefix) {
    return *text == *prefix && strncmp(text, prefix, strlen(prefix)) == 0;
}

static const char *after_line(const char *text) {
    while (*text && *text != '\n')
        text++;
    return text + (*text == '\n');
}

static bool is_in_word(char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_';
}

static size_t word_length(const char *text) {
    size_t length = 0;
    while (is_in_word(text[length]))
        length++;
    return length;
}

// The next runtime name that is not in a comment, or NULL. `text` is not inside a word.
static const char *next_name(const char *text, const char *end) {
    for (const char *at = text; at < end; at++) {
        if (at[0] == '/' && at[1] == '/')
            at = after_line(at) - 1;
        if (*at != '_' || at - text < PREFIX_LENGTH - 1)
            continue;
        const char *name = at + 1 - PREFIX_LENGTH;
        bool has_prefix = (name[0] == 'g' && name[1] == 'k') || (name[0] == 'G' && name[1] == 'K');
        if (has_prefix && (name == text || !is_in_word(name[-1])))
            return name;
    }
    return NULL;
}

static void add_paragraph(Runtime *runtime, const char *begin, const char *end) {
    Paragraph *paragraph =
        duplicate(runtime->context, &(Paragraph){begin, end, false}, 1, sizeof *paragraph);
    PUSH(runtime->context, runtime->paragraphs, paragraph);
    for (const char *name = begin; (name = next_name(name, end)); name += word_length(name))
        if (!map_find(&runtime->owners, name, word_length(name)))
            map_store(runtime->context, &runtime->owners, name, word_length(name), paragraph);
}

static int nesting_change(const char *line) {
    if (*line == '#')
        return starts_with(line, "#if") - starts_with(line, "#endif");
    int change = 0;
    for (; *line && *line != '\n' && !(line[0] == '/' && line[1] == '/'); line++)
        change += (*line == '{') - (*line == '}');
    return change;
}

static void read_file(Runtime *runtime, const char *name, size_t length) {
    const RuntimeFile *file = runtime_files;
    while (file->name && (strlen(file->name) != length || !starts_with(name, file->name)))
        file++;
    ENSURE(runtime->context, file->name);
    if (map_get(&runtime->files, file->name))
        return;
    map_put(runtime->context, &runtime->files, file->name, file);

    const char *include = "#include \"";
    const char *begin = strstr(file->text, "\n\n") + 2; // past the include guard
    int nesting = 0;
    for (const char *line = begin; *line; line = after_line(line)) {
        if (starts_with(line, include))
            read_file(runtime, line + strlen(include), strcspn(line + strlen(include), "\""));
        nesting += nesting_change(line);
        if (*line == '\n' && nesting == 0) {
            add_paragraph(runtime, begin, line + 1);
            begin = line + 1;
        }
    }
}

static void mark_used(const Runtime *runtime, const char *begin, const char *end) {
    for (const char *name = begin; (name = next_name(name, end)); name += word_length(name)) {
        Paragraph *owner = map_find(&runtime->owners, name, word_length(name));
        if (owner)
            owner->is_used = true;
    }
}

// Leaves out the linter's directions.
static void append_paragraph(Text *text, const Paragraph *paragraph) {
    for (const char *line = paragraph->begin; line < paragraph->end; line = after_line(line)) {
        size_t length = 0;
        while (line[length] != '\n' && !starts_with(line + length, " // NOLINT"))
            length++;
        text_append(text, line, length);
        text_add(text, "\n");
    }
}

void append_runtime(Text *text, const char *code) {
    Runtime runtime = {.context = text->context};
    for (const RuntimeFile *file = runtime_files; file->name; file++)
        read_file(&runtime, file->name, strlen(file->name));
    mark_used(&runtime, code, code + strlen(code));
    for (int k = runtime.paragraphs.count - 1; k >= 0; k--)
        if (runtime.paragraphs.items[k]->is_used)
            mark_used(&runtime, runtime.paragraphs.items[k]->begin,
                      runtime.paragraphs.items[k]->end);
    FOR_EACH (paragraph, runtime.paragraphs)
        if (paragraph->is_used)
            append_paragraph(text, paragraph);
}

void append_renamed(Text *text, const char *code, const char *infix) {
    const char *end = code + strlen(code);
    for (const char *name = code; (name = next_name(name, end)); name += word_length(name)) {
        text_append(text, code, (size_t)(name + PREFIX_LENGTH - code));
        for (const char *letter = infix; *letter; letter++)
            text_append(text, &(char){(char)(*name == 'G' ? toupper(*letter) : *letter)}, 1);
        code = name + PREFIX_LENGTH;
    }
    text_add(text, code);
}
