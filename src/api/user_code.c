// Settling which functions the "ops" and "signature" options give.
#include "jit/user_code.h"
#include "api/objects.h"
#include "base/map.h"
#include "parse/c_functions.h"

static void require_distinct(Context *context, const UserCode *code) {
    Map names = {0};
    FOR_EACH (function, code->functions) {
        if (map_get(&names, function.name))
            fail(context, "--ops: there are two functions named \"%s\"", function.name);
        map_put(context, &names, function.name, function.name);
    }
}

const UserCode *settle_user_code(Context *context, const UserCode *given) {
    if (!given->sources.count && given->functions.count)
        fail_as(context, FAILURE_USAGE, "--signature: name the function's source with --ops");
    if (!given->sources.count)
        return NULL;
    UserCode *code = NEW(context, UserCode, 1);
    PUSH_ALL(context, code->sources, given->sources);
    PUSH_ALL(context, code->functions, given->functions);
    for (int k = 0; k < code->sources.count && !given->functions.count; k++)
        if (!read_functions_with_clang(context, code->sources.items[k], code))
            fail_as(context, FAILURE_USAGE,
                    "--ops: without libclang, state each function, as in "
                    "--signature 'float snake(float x, float alpha)'");
    if (!code->functions.count)
        fail(context, "%s: it defines no function whose parameters and result are all numbers",
             code->sources.items[0].path);
    require_distinct(context, code);
    if (given->functions.count)
        check_user_code(context, code);
    return code;
}
