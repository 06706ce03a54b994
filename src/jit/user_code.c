// No header is read from disk: the standard ones that scalar functions need are built in.
#include "jit/user_code.h"

#include <string.h>

#include "emit/user_code.h"

#define TABLE_NAME "graphcc_wrappers"

static const char *const built_in_headers[] = {"<float.h>",   "<limits.h>", "<math.h>",
                                               "<stdbool.h>", "<stddef.h>", "<stdint.h>",
                                               "<stdlib.h>",  "<string.h>"};

// What those have beyond c_library_text.
static const char definitions[] =
    "#define bool _Bool\n#define true 1\n#define false 0\n#define NULL ((void *)0)\n"
    "#define INT8_MAX 127\n#define INT8_MIN (-128)\n#define UINT8_MAX 255\n"
    "#define INT16_MAX 32767\n#define INT16_MIN (-32768)\n#define UINT16_MAX 65535\n"
    "#define UINT32_MAX 4294967295U\n#define UINT_MAX UINT32_MAX\n"
    "#define INT_MAX INT32_MAX\n#define INT_MIN INT32_MIN\n#define CHAR_BIT 8\n"
    "#define LLONG_MAX INT64_MAX\n#define LLONG_MIN INT64_MIN\n"
    "#define FLT_MAX 0x1.fffffep127f\n#define FLT_MIN 0x1p-126f\n#define FLT_EPSILON 0x1p-23f\n"
    "#define DBL_MAX 1.7976931348623157e308\n#define DBL_MIN 2.2250738585072014e-308\n"
    "#define DBL_EPSILON 0x1p-52\n#define HUGE_VALF INFINITY\n#define HUGE_VAL ((double)INFINITY)\n"
    "#define M_E 2.718281828459045\n#define M_LOG2E 1.4426950408889634\n"
    "#define M_LOG10E 0.4342944819032518\n#define M_LN2 0.6931471805599453\n"
    "#define M_LN10 2.302585092994046\n#define M_PI 3.141592653589793\n"
    "#define M_PI_2 (M_PI / 2)\n#define M_PI_4 (M_PI / 4)\n#define M_1_PI 0.3183098861837907\n"
    "#define M_2_PI (2 * M_1_PI)\n#define M_2_SQRTPI 1.1283791670955126\n"
    "#define M_SQRT2 1.4142135623730951\n#define M_SQRT1_2 (M_SQRT2 / 2)\n"
    "static int isnan(double x) { return x != x; }\n"
    "static int isinf(double x) { return fabs(x) == INFINITY; }\n"
    "static int isfinite(double x) { return fabs(x) < INFINITY; }\n"
    "static int signbit(double x) { return copysign(1, x) < 0; }\n";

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
    text_add(text, definitions);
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
