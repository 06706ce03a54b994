// The tcc engine: libtcc compiles the steps and the loops, which call kernels built into
// libgraphcc.
#include "jit/tcc.h"

#include "emit/strips/values.h"
#include "emit/user_code.h"
#include "ir/procedure.h"

#include "jit/engine.h"
#include "jit/native/native.h"
#include "jit/team.h"
#include "jit/user_code.h"
#include "runtime/host/float_mode.h"
#define GK_HAS_THREADS
#include "runtime/host/threads.h"

#define PROCEDURE_PREFIX "graphcc_"
#define DECLARE(name, ...) "void " PROCEDURE_PREFIX #name "(const int64_t *, void *const *);\n"

static const char links[] =
    CALL_DEFINITION "size_t graphcc_begin_flushing(void);\n"
                    "void graphcc_end_flushing(size_t mode);\n"
                    "extern char graphcc_team[];\n"
                    "int graphcc_team_run(void *team, void *work, const void *argument);\n"
                    "void graphcc_team_barrier(void *team, int parts);\n"
                    "int graphcc_claim(unsigned *team, int part, int parts, int each);\n"
                    "void graphcc_follow(unsigned *team, int part);\n"
                    "#undef GK_BARRIER\n"
                    "#define GK_BARRIER graphcc_team_barrier(graphcc_team, parts)\n";

#ifndef __x86_64__
#undef X86_SETS
#define X86_SETS(X)
#endif

InstructionSet best_instruction_set(void) {
    InstructionSet best = SET_BASELINE;
#define TRY_SET(name, lanes, features, test, ...) best = (test) ? SET_##name : best;
    X86_SETS(TRY_SET)
    return best;
}

static const gk_library *native_library(Context *context, InstructionSet set) {
#define AS_FILLER(name, ...) fill_library_##name,
    static void (*const fillers[])(gk_library *) = {fill_library_baseline, X86_SETS(AS_FILLER)};
    gk_library *library = NEW(context, gk_library, 1);
    return fillers[set](library), library;
}

Dialect link_to_library(const Schedule *schedule, const char *declarations, SymbolList *symbols) {
    Context *context = schedule->graph->context;
    Text text = {.context = context};
    text_printf(&text, PROCEDURES(DECLARE) "%s", declarations);
    const UserCode *user_code = schedule->graph->pool->user_code;
    append_wrapper_declarations(&text, user_code, true);
    if (user_code)
        load_user_code(context, user_code, symbols);
#define BIND(name, ...) \
    PUSH(context, *symbols, (Symbol){PROCEDURE_PREFIX #name, (const void *)procedure_##name.apply});
    PROCEDURES(BIND)
    return (Dialect){true, write_strip_kernel, PROCEDURE_PREFIX, text_string(&text), NULL, NULL};
}

HostedEntry *load_with_tcc(const Schedule *schedule, InstructionSet set) {
    Context *context = schedule->graph->context;
    Text source = {.context = context};
    SymbolList symbols = {0};
    Dialect dialect = link_to_library(
        schedule, format_string(context, "%sextern const gk_library " NATIVE ";\n\n", links),
        &symbols);
    append_steps(&source, schedule, &dialect);
    append_hosted_entry(&source, schedule->threads > 1
                                     ? "graphcc_team_run(graphcc_team, gk_steps, &call)"
                                     : "gk_steps(&call, 0, 0, 1)");

    PUSH(context, symbols, (Symbol){NATIVE, native_library(context, set)});
    PUSH(context, symbols, (Symbol){"graphcc_begin_flushing", (const void *)gk_begin_flushing});
    PUSH(context, symbols, (Symbol){"graphcc_end_flushing", (const void *)gk_end_flushing});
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
