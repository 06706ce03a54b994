// Cuts the runtime's headers into paragraphs, at blank lines outside braces and conditionals. C
// defines before it uses, so a gk_ or GK_ name belongs to the first paragraph that mentions it, and
// to each later one that defines it as a function for other machines.
#include "emit/runtime_text.h"

#include <string.h>

#include "base/map.h"
#include "emit/runtime_files.h"

enum { PREFIX_LENGTH = 3 };

typedef struct {
    const char *begin, *end;
    bool is_used, is_appended;
} Paragraph;
typedef LIST(Paragraph *) ParagraphList;

struct Runtime {
    Context *context;
    ParagraphList paragraphs;
    Map owners, files;
};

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

static const char *line_start(const char *first, const char *at) {
    while (at > first && at[-1] != '\n')
        at--;
    return at;
}

static void add_paragraph(Runtime *runtime, const char *begin, const char *end) {
    Context *context = runtime->context;
    Paragraph *paragraph =
        duplicate(context, &(Paragraph){.begin = begin, end}, 1, sizeof *paragraph);
    PUSH(context, runtime->paragraphs, paragraph);
    for (const char *name = begin; (name = next_name(name, end)); name += word_length(name)) {
        size_t length = word_length(name);
        ParagraphList *owners = map_find(&runtime->owners, name, length);
        const char *line = name[length] == '(' ? line_start(begin, name) : "";
        if (owners && !(starts_with(line, "GK_INLINE") && strchr(line, '(') == name + length))
            continue;
        if (!owners)
            map_store(context, &runtime->owners, name, length,
                      owners = NEW(context, ParagraphList, 1));
        PUSH(context, *owners, paragraph);
    }
}

static int nesting_change(const char *line) {
    if (*line == '#')
        return starts_with(line, "#if") - starts_with(line, "#endif");
    int change = 0;
    for (; *line && *line != '\n' && !(line[0] == '/' && line[1] == '/'); line++)
        change += (*line == '{') - (*line == '}');
    return change;
}

static const RuntimeFile *find_file(Context *context, const char *name, size_t length) {
    const RuntimeFile *file = runtime_files;
    while (file->name && (strlen(file->name) != length || !starts_with(name, file->name)))
        file++;
    ENSURE(context, file->name);
    return file;
}

const char *runtime_text(Context *context, const char *name) {
    const char *text = find_file(context, name, strlen(name))->text,
               *guard = strstr(text, "\n#ifndef GRAPHCC_RUNTIME_");
    if (!guard)
        return text;
    const char *begin = strstr(guard, "\n\n") + 2;
    return copy_string(context, begin, strlen(begin) - strlen("#endif\n"));
}

static void read_file(Runtime *runtime, const char *name, size_t length) {
    const RuntimeFile *file = find_file(runtime->context, name, length);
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
        const ParagraphList *owners = map_find(&runtime->owners, name, word_length(name));
        for (int k = 0; owners && k < owners->count; k++) {
            Paragraph *owner = owners->items[k];
            if (!owner->is_used) {
                owner->is_used = true;
                mark_used(runtime, owner->begin, owner->end);
            }
        }
    }
}

// Leaves out the linter's directions.
static void append_paragraph(Text *text, const Paragraph *paragraph) {
    for (const char *line = paragraph->begin; line < paragraph->end; line = after_line(line)) {
        size_t length = 0;
        if (starts_with(line, "// NOLINT"))
            continue;
        while (line[length] != '\n' && !starts_with(line + length, " // NOLINT"))
            length++;
        text_append(text, line, length);
        text_add(text, "\n");
    }
}

Runtime *runtime_new(Context *context, const char *only) {
    Runtime *runtime = duplicate(context, &(Runtime){.context = context}, 1, sizeof *runtime);
    for (const RuntimeFile *file = runtime_files; file->name; file++)
        if (only ? strcmp(file->name, only) == 0 : !starts_with(file->name, "runtime/gpu/"))
            read_file(runtime, file->name, strlen(file->name));
    return runtime;
}

void append_definitions(Text *text, Runtime *runtime, const char *code) {
    mark_used(runtime, code, code + strlen(code));
    FOR_EACH (paragraph, runtime->paragraphs) {
        if (paragraph->is_used && !paragraph->is_appended)
            append_paragraph(text, paragraph);
        paragraph->is_appended = paragraph->is_used;
    }
}

void append_with_runtime(Text *text, Runtime *runtime, const char *code) {
    append_definitions(text, runtime, code);
    text_add(text, code);
}

static bool follows(const char *code, const char *at, const char *mark) {
    return at >= code + strlen(mark) && starts_with(at - strlen(mark), mark);
}

RuntimeNames find_runtime_names(Context *context, const char *code) {
    RuntimeNames names = {0};
    Map seen = {0};
    const char *end = code + strlen(code);
    for (int wants_all = 0; wants_all <= 1; wants_all++) {
        for (const char *at = code; (at = next_name(at, end)); at += word_length(at)) {
            bool is_macro = follows(code, at, "#define ") || follows(code, at, "defined(");
            if (!(is_macro || wants_all) || map_find(&seen, at, word_length(at)))
                continue;
            map_store(context, &seen, at, word_length(at), at);
            StringList *list = is_macro ? &names.macros : &names.others;
            PUSH(context, *list, format_string(context, "%.*s", (int)word_length(at), at));
        }
    }
    return names;
}
