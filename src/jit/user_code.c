// No header is read from disk: the standard ones that scalar functions need are built in.
#include "jit/user_code.h"

#include <string.h>

#include "emit/user_code.h"
#include "jit/headers.h"

#define TABLE_NAME "graphcc_wrappers"

static const char *const built_in_headers[] = {"<float.h>",   "<limits.h>", "<math.h>",
                                               "<stdbool.h>", "<stddef.h>", "<stdint.h>",
                                               "<stdlib.h>",  "<string.h>"};

// The text after "#include" on this line; NULL if it is another kind of line.
static const char *included_name(const char *line) {
    line += strspn(line, " \t");
    if (*line++ != '#')
        return NULL;
    line += strspn(line, " \t");
    if (strncmp(line, "include", strlen("include")) != 0)
        return NULL;
    line += strlen("include");
    return line + strspn(line, " \t");
}

// The length of the built-in header's name that starts the text, or 0.
static size_t match_header(const char *name) {
    for (int k = 0; k < COUNT_OF(built_in_headers); k++)
        if (strncmp(name, built_in_headers[k], strlen(built_in_headers[k])) == 0)
            return strlen(built_in_headers[k]);
    return 0;
}

// Appends a source without its built-in headers. Returns false if it has others, each of which
// becomes an #error.
static bool append_source(Text *text, UserSource source) {
    text_add(text, "#line 1 \"");
    for (const char *c = source.path; *c; c++)
        text_append(text, strchr("\"\\\r\n", *c) ? "_" : c, 1);
    text_add(text, "\"\n");
    bool is_self_contained = true;
    for (const char *line = source.text; *line;) {
        const char *name = included_name(line), *end = line + strcspn(line, "\n");
        if (name && !match_header(name)) {
            text_add(text, "#error the tcc engine reads no headers: use the cc engine for ");
            is_self_contained = false;
        }
        line = name ? name + match_header(name) : line;
        text_append(text, line, (size_t)(end - line));
        text_add(text, "\n");
        line = end + (*end == '\n');
    }
    text_add(text, "\n");
    return is_self_contained;
}

static bool append_unit(Text *text, const UserCode *code) {
    bool is_self_contained = true;
    append_standard_headers(text);
    FOR_EACH (source, code->sources)
        is_self_contained &= append_source(text, source);
    text_add(text, "#line 1 \"--signature\"\n");
    append_wrappers(text, code);
    text_add(text, "void *" TABLE_NAME "[] = {");
    FOR_EACH (function, code->functions)
        text_printf(text, WRAPPER_PREFIX "%s, ", function.name);
    text_add(text, "0};\n");
    return is_self_contained;
}

void load_user_code(Context *context, const UserCode *code, SymbolList *symbols) {
    Text unit = {.context = context};
    append_unit(&unit, code);
    void **wrappers =
        compile_in_process(context, text_string(&unit), (SymbolList){0}, TABLE_NAME, FAILURE_INPUT);
    FOR_EACH (function, code->functions) {
        const char *name = format_string(context, WRAPPER_PREFIX "%s", function.name);
        PUSH(context, *symbols, (Symbol){name, wrappers[function_at]});
    }
}

void check_user_code(Context *context, const UserCode *code) {
    Text unit = {.context = context};
    if (append_unit(&unit, code))
        compile_in_process(context, text_string(&unit), (SymbolList){0}, NULL, FAILURE_INPUT);
}
