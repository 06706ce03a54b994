// Copies the user's C, and wraps its functions.
#include "emit/user_code.h"

#include "emit/scalars/values.h"

static void append_head(Text *text, const UserFunction *function) {
    text_printf(text, "%s " WRAPPER_PREFIX "%s(", value_type(function->result), function->name);
    for (int k = 0; k < function->arity; k++)
        text_printf(text, "%s%s graphcc_%d", k ? ", " : "", value_type(function->types[k]), k);
    text_add(text, ")");
}

void append_wrapper_declarations(Text *text, const UserCode *code, bool is_extern) {
    if (!code)
        return;
    FOR_EACH (function, code->functions) {
        text_add(text, is_extern ? ""
                                 : "#if defined(__GNUC__) || "
                                   "defined(__clang__)\n__attribute__((unused))\n#endif\nstatic ");
        append_head(text, &function);
        text_add(text, ";\n\n");
    }
}

// The parentheses make a missing function an error and not an implicit declaration.
void append_wrappers(Text *text, const UserCode *code) {
    if (!code)
        return;
    FOR_EACH (function, code->functions) {
        text_add(text, "\nstatic ");
        append_head(text, &function);
        text_printf(text, " {\n    return (%s)(", function.name);
        for (int k = 0; k < function.arity; k++)
            text_printf(text, "%sgraphcc_%d", k ? ", " : "", k);
        text_add(text, ");\n}\n");
    }
}

void append_user_code(Text *text, const UserCode *code, const char *prefix) {
    if (!code)
        return;
    text_add(text, "\n// The operators that were written in C.\n");
    FOR_EACH (function, code->functions)
        text_printf(text, "#define %s %s_op_%s\n", function.name, prefix, function.name);
    FOR_EACH (source, code->sources)
        text_printf(text, "\n%s\n\n", source.text);
    append_wrappers(text, code);
}
