// The one place that calls libtcc. Nothing fails while its lock is held.
#include "jit/compiler.h"

#ifdef WITHOUT_LIBTCC

bool has_libtcc(void) { return false; }

void *compile_in_process(Context *context, const char *source, SymbolList symbols,
                         const char *entry, Failure blame) {
    (void)source, (void)symbols, (void)entry, (void)blame;
    fail_as(context, FAILURE_USAGE,
            "this libgraphcc has no tcc engine, because the system's libtcc cannot go into a "
            "shared library: use the cc engine, or link with libgraphcc.a");
}

#else

#include <libtcc.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "base/text.h"
#include "jit/c_library.h"

typedef struct {
    void *memory;
    size_t bytes;
    bool compiles;
    char errors[2048];
} Code;

// libtcc keeps its state in globals.
static pthread_mutex_t libtcc_lock = PTHREAD_MUTEX_INITIALIZER;

bool has_libtcc(void) { return true; }

static void record_error(void *target, const char *message) {
    Code *code = target;
    size_t used = strlen(code->errors);
    snprintf(code->errors + used, sizeof code->errors - used, "%s%s", used ? "\n" : "", message);
}

static void unmap_code(void *resource) {
    const Code *code = resource;
    if (code->memory)
        munmap(code->memory, code->bytes);
}

// The code gets pages of its own, so that none of the heap becomes executable.
static bool place_code(TCCState *state, Code *code) {
    int bytes = tcc_relocate(state, NULL);
    if (bytes < 0)
        return false;
    code->bytes = (size_t)bytes;
    void *memory =
        mmap(NULL, code->bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    code->memory = memory == MAP_FAILED ? NULL : memory;
    return code->memory && tcc_relocate(state, code->memory) >= 0;
}

static void *compile(const char *source, SymbolList symbols, const char *entry, Code *code) {
    TCCState *state = tcc_new();
    if (!state)
        return NULL;
    tcc_set_error_func(state, code, record_error);
    tcc_set_options(state, "-nostdlib -nostdinc");
    tcc_set_output_type(state, TCC_OUTPUT_MEMORY);
    void *address = NULL;
    code->compiles = tcc_compile_string(state, source) == 0;
    if (code->compiles && entry) {
        for (const Symbol *symbol = c_library_symbols; symbol->name; symbol++)
            tcc_add_symbol(state, symbol->name, symbol->address);
        FOR_EACH (symbol, symbols)
            tcc_add_symbol(state, symbol.name, symbol.address);
        address = place_code(state, code) ? tcc_get_symbol(state, entry) : NULL;
    }
    tcc_delete(state);
    return address;
}

void *compile_in_process(Context *context, const char *source, SymbolList symbols,
                         const char *entry, Failure blame) {
    const char *text = format_string(context, "%s%s", c_library_text, source);
    Code *code = NEW(context, Code, 1);
    context_defer(context, unmap_code, code);

    pthread_mutex_lock(&libtcc_lock);
    void *address = compile(text, symbols, entry, code);
    pthread_mutex_unlock(&libtcc_lock);

    if (!entry && code->compiles)
        return NULL;
    if (!address && !*code->errors)
        fail_as(context, FAILURE_MEMORY, "out of memory");
    if (!address)
        fail_as(context, blame, "%s", code->errors);
    return address;
}

#endif
