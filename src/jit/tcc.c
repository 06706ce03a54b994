// The tcc engine: libtcc compiles the steps and the loops, which call kernels built into
// libgraphcc.
#include "emit/steps.h"
#include "emit/strips/values.h"
#include "emit/user_code.h"
#include "ir/procedure.h"
#include "jit/compiler.h"
#include "jit/engine.h"
#include "jit/native/native.h"
#include "jit/team.h"
#include "jit/user_code.h"
#include "runtime/host/float_mode.h"
#define GK_HAS_THREADS
#include "runtime/host/threads.h"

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

InstructionSet best_instruction_set(void) {
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        return __builtin_cpu_supports("avx512bw") ? SET_AVX512 : SET_AVX2;
#endif
    return SET_BASELINE;
}

static const gk_library *native_library(Context *context, InstructionSet set) {
    gk_library *library = NEW(context, gk_library, 1);
#ifdef __x86_64__
    if (set != SET_BASELINE)
        return (set == SET_AVX2 ? fill_library_avx2 : fill_library_avx512)(library), library;
#endif
    ENSURE(context, set == SET_BASELINE);
    fill_library_baseline(library);
    return library;
}

HostedEntry *load_with_tcc(const Schedule *schedule, InstructionSet set) {
    Context *context = schedule->graph->context;
    Text declarations = {.context = context}, source = declarations;
    text_printf(&declarations, "%sextern const gk_library " NATIVE ";\n\n", links);
    const UserCode *user_code = schedule->graph->pool->user_code;
    append_wrapper_declarations(&declarations, user_code, true);
    append_steps(
        &source, schedule,
        &(Dialect){true, write_strip_kernel, PROCEDURE_PREFIX, text_string(&declarations)});
    append_hosted_entry(&source, schedule->threads > 1
                                     ? "graphcc_team_run(graphcc_team, gk_steps, &call)"
                                     : "gk_steps(&call, 0, 0, 1)");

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
        PUSH(context, symbols, (Symbol){"graphcc_claim", (const void *)gk_claim});
        PUSH(context, symbols, (Symbol){"graphcc_follow", (const void *)gk_follow});
    }
    return (HostedEntry *)compile_in_process(context, text_string(&source), symbols, HOSTED_ENTRY,
                                             FAILURE_INTERNAL);
}
