// The tcc engine: libtcc compiles the steps and the loops, which call kernels built into
// libgraphcc.
#include "emit/runtime_text.h"
#include "emit/steps.h"
#include "emit/strips.h"
#include "emit/user_code.h"
#include "ir/procedure.h"
#include "jit/compiler.h"
#include "jit/engine.h"
#include "jit/native/native.h"
#include "jit/team.h"
#include "jit/user_code.h"
#include "runtime/float_mode.h"

#define PROCEDURE_PREFIX "graphcc_"
#define DECLARE(name, ...) "void " PROCEDURE_PREFIX #name "(const int64_t *, void *const *);\n"

static const char links[] = PROCEDURES(DECLARE) CALL_DEFINITION
    "size_t graphcc_begin_flushing(void);\n"
    "void graphcc_end_flushing(size_t mode);\n"
    "extern char graphcc_team[];\n"
    "int graphcc_team_run(void *team, void *work, const void *argument);\n"
    "void graphcc_team_barrier(void *team, int parts);\n"
    "int graphcc_claim(unsigned *team, int part, int parts, int each);\n"
    "void graphcc_follow(unsigned *team, int part);\n"
    "#undef GK_BARRIER\n"
    "#define GK_BARRIER graphcc_team_barrier(graphcc_team, parts)\n";

static const char entry_format[] =
    "int " HOSTED_ENTRY "(void *const *buffers, void *workspace, size_t *sizes,\n"
    "                       void (*mark)(void *, int), void *observer) {\n"
    "    const graphcc_call call = {buffers, workspace, 0, sizes, mark, observer};\n"
    "    return %s;\n"
    "}\n";

InstructionSet best_instruction_set(void) {
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        return __builtin_cpu_supports("avx512bw") ? SET_AVX512 : SET_AVX2;
#endif
    return SET_BASELINE;
}

static const gk_library *native_library(Context *context, InstructionSet set) {
    static void (*const parts[][2])(gk_library *) = {
        [SET_BASELINE] = {add_strips_baseline, add_routines_baseline},
#ifdef __x86_64__
        [SET_AVX2] = {add_strips_avx2, add_routines_avx2},
        [SET_AVX512] = {add_strips_avx512, add_routines_avx512},
#endif
    };
    gk_library *library = NEW(context, gk_library, 1);
    for (int k = 0; k < COUNT_OF(parts[set]); k++)
        parts[set][k](library);
    return library;
}

HostedEntry *load_with_tcc(const Schedule *schedule, InstructionSet set) {
    Context *context = schedule->graph->context;
    Text steps = {.context = context}, source = steps;
    text_printf(&steps, "%sextern const gk_library " NATIVE ";\n\n", links);
    const UserCode *user_code = schedule->graph->pool->user_code;
    append_wrapper_declarations(&steps, user_code, true);
    append_steps(&steps, schedule, &(Dialect){true, write_strip_kernel, PROCEDURE_PREFIX});
    text_printf(&steps, entry_format,
                schedule->threads > 1 ? "graphcc_team_run(graphcc_team, gk_steps, &call)"
                                      : "gk_steps(&call, 0, 0, 1)");
    append_runtime(&source, text_string(&steps));
    text_add(&source, text_string(&steps));

    SymbolList symbols = {0};
    PUSH(context, symbols, (Symbol){NATIVE, native_library(context, set)});
    PUSH(context, symbols, (Symbol){"graphcc_begin_flushing", (const void *)gk_begin_flushing});
    PUSH(context, symbols, (Symbol){"graphcc_end_flushing", (const void *)gk_end_flushing});
    if (user_code)
        load_user_code(context, user_code, &symbols);
#define BIND(name, ...) \
    PUSH(context, symbols, (Symbol){PROCEDURE_PREFIX #name, (const void *)procedure_##name.apply});
    PROCEDURES(BIND)
    if (schedule->threads > 1) {
        PUSH(context, symbols, (Symbol){"graphcc_team", team_new(context, schedule->threads)});
        PUSH(context, symbols, (Symbol){"graphcc_team_run", (const void *)team_run});
        PUSH(context, symbols, (Symbol){"graphcc_team_barrier", (const void *)team_barrier});
        PUSH(context, symbols, (Symbol){"graphcc_claim", (const void *)team_claim});
        PUSH(context, symbols, (Symbol){"graphcc_follow", (const void *)team_follow});
    }
    return (HostedEntry *)compile_in_process(context, text_string(&source), symbols, HOSTED_ENTRY,
                                             FAILURE_INTERNAL);
}
