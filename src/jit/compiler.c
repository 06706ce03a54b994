// The one place that calls libtcc.
#include "jit/compiler.h"

#include <libtcc.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "jit/c_library.h"
#include "jit/sandbox.h"

typedef struct {
    const char *text, *entry;
    SymbolList symbols;
    bool compiles;
    void *address;
    Pages code;
    char errors[2048];
} Job;

static void record_error(void *target, const char *message) {
    Job *job = target;
    size_t used = strlen(job->errors);
    snprintf(job->errors + used, sizeof job->errors - used, "%s%s", used ? "\n" : "", message);
}

// The macro left libtcc.h together with the second parameter.
static bool relocate(TCCState *state) {
#ifdef TCC_RELOCATE_AUTO
    return tcc_relocate(state, TCC_RELOCATE_AUTO) >= 0;
#else
    return tcc_relocate(state) >= 0;
#endif
}

static void compile(void *argument) {
    Job *job = argument;
    TCCState *state = tcc_new();
    tcc_set_error_func(state, job, record_error);
    tcc_set_options(state, "-nostdlib -nostdinc");
    tcc_set_output_type(state, TCC_OUTPUT_MEMORY);
    job->compiles = tcc_compile_string(state, job->text) == 0;
    if (!job->compiles || !job->entry)
        return;
    for (const Symbol *symbol = c_library_symbols; symbol->name; symbol++)
        tcc_add_symbol(state, symbol->name, symbol->address);
    FOR_EACH (symbol, job->symbols)
        tcc_add_symbol(state, symbol.name, symbol.address);
    sandbox_use_pages();
    job->address = relocate(state) ? tcc_get_symbol(state, job->entry) : NULL;
    job->code = sandbox_keep(job->address);
}

void *compile_in_process(Context *context, const char *source, SymbolList symbols,
                         const char *entry, Failure blame) {
    Job *job = NEW(context, Job, 1);
    job->text = format_string(context, "%s%s", c_library_text, source);
    job->entry = entry;
    job->symbols = symbols;
    context_defer(context, pages_free, &job->code);
    if (sandbox_run(compile, job) == FAILURE_MEMORY)
        fail_as(context, FAILURE_MEMORY, "out of memory");
    if (entry ? !job->address : !job->compiles)
        fail_as(context, blame, "%s", *job->errors ? job->errors : "libtcc gave up");
    return job->address;
}
