// The rule that tells Make or Ninja which files a generated file was made from.
#include <string.h>

#include "api/objects.h"

static void append_path(Text *text, const char *path) {
    if (strpbrk(path, "\t\r\n"))
        fail(text->context, "--depfile: Make cannot name a file with a tab or a line break: %s",
             path);
    for (const char *next = path; *next; next++) {
        bool escapes_space = *next == '\\' && next[strspn(next, "\\")] == ' ';
        if (strchr(" #:", *next) || escapes_space)
            text_add(text, "\\");
        if (*next == '$')
            text_add(text, "$");
        text_append(text, next, 1);
    }
}

const char *dependency_rule(Context *context, const char *target, StringList files) {
    Text text = {.context = context};
    append_path(&text, target);
    text_add(&text, ":");
    FOR_EACH (file, files) {
        text_add(&text, file_at ? " \\\n  " : " ");
        append_path(&text, file);
    }
    text_add(&text, "\n");
    return text_string(&text);
}
