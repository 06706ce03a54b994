// The build points libtcc's calls of malloc and exit here (libtcc.names), and gathers its variables
// (libtcc.ld). So libtcc can be left by longjmp at any point, and then put back as it was.
#include "jit/sandbox.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "base/list.h"

// Sits just before the memory that libtcc gets.
typedef struct {
    _Alignas(max_align_t) size_t bytes;
    bool has_pages;
} Header;

typedef struct {
    Context context; // owns libtcc's memory
    void (*work)(void *);
    void *argument;
    void *saved_data;
    bool uses_pages;
    LIST(Pages *) pages;
} Sandbox;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Sandbox *current;

#pragma GCC visibility push(hidden)
extern char libtcc_data[], libtcc_data_end[], libtcc_bss[], libtcc_bss_end[];

// A libtcc that was not built for a shared library can reach these, and not the real ones.
FILE *libtcc_stdout, *libtcc_stderr;
char **libtcc_environ;

void *libtcc_malloc(size_t bytes);
void *libtcc_calloc(size_t count, size_t size);
void *libtcc_realloc(void *memory, size_t bytes);
void libtcc_free(void *memory);
char *libtcc_realpath(void);
_Noreturn void libtcc_exit(void);
_Noreturn void libtcc_exit_by_abort(void) __attribute__((alias("libtcc_exit")));
_Noreturn void libtcc_exit_by_assert(void) __attribute__((alias("libtcc_exit")));
#pragma GCC visibility pop

static _Noreturn void run_out(void) { fail_as(&current->context, FAILURE_MEMORY, "out of memory"); }

void pages_free(void *pages) {
    const Pages *own = pages;
    if (own->memory)
        munmap(own->memory, own->bytes);
}

static void *map_pages(size_t bytes) {
    Context *context = &current->context;
    Pages *pages = NEW(context, Pages, 1);
    PUSH(context, current->pages, pages);
    context_defer(context, pages_free, pages);
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        run_out();
    *pages = (Pages){memory, bytes};
    return memory;
}

void *libtcc_malloc(size_t bytes) {
    if (bytes > PTRDIFF_MAX)
        run_out();
    size_t whole = sizeof(Header) + bytes;
    Header *header =
        current->uses_pages ? map_pages(whole) : buffer_allocate(&current->context, whole);
    *header = (Header){bytes, current->uses_pages};
    return header + 1;
}

void *libtcc_calloc(size_t count, size_t size) {
    size_t bytes = 0;
    if (__builtin_mul_overflow(count, size, &bytes))
        run_out();
    return memset(libtcc_malloc(bytes), 0, bytes);
}

void *libtcc_realloc(void *memory, size_t bytes) {
    size_t before = memory ? ((Header *)memory)[-1].bytes : 0;
    if (memory && bytes <= before)
        return memory;
    void *larger = libtcc_malloc(bytes);
    if (memory)
        memcpy(larger, memory, before);
    libtcc_free(memory);
    return larger;
}

void libtcc_free(void *memory) {
    if (memory && !((Header *)memory)[-1].has_pages)
        buffer_free(&current->context, (Header *)memory - 1);
}

// The real one's result would come to libtcc_free. libtcc only asks whether two headers are one.
char *libtcc_realpath(void) { return NULL; }

void libtcc_exit(void) { fail_as(&current->context, FAILURE_INTERNAL, "libtcc gave up"); }

void sandbox_use_pages(void) { current->uses_pages = true; }

Pages sandbox_keep(const void *address) {
    FOR_EACH (pages, current->pages) {
        Pages kept = *pages;
        if ((uintptr_t)address - (uintptr_t)kept.memory < kept.bytes) {
            *pages = (Pages){0};
            return kept;
        }
    }
    return (Pages){0};
}

static size_t bytes_between(const char *begin, const char *end) {
    return (uintptr_t)end - (uintptr_t)begin;
}

static void save_and_work(void *argument) {
    Sandbox *sandbox = argument;
    sandbox->saved_data =
        duplicate(&sandbox->context, libtcc_data, bytes_between(libtcc_data, libtcc_data_end), 1);
    sandbox->work(sandbox->argument);
}

Failure sandbox_run(void (*work)(void *), void *argument) {
    Sandbox sandbox = {.work = work, .argument = argument};
    pthread_mutex_lock(&lock);
    current = &sandbox;
    libtcc_stdout = stdout;
    libtcc_stderr = stderr;
    context_try(&sandbox.context, save_and_work, &sandbox);
    if (sandbox.saved_data)
        memcpy(libtcc_data, sandbox.saved_data, bytes_between(libtcc_data, libtcc_data_end));
    memset(libtcc_bss, 0, bytes_between(libtcc_bss, libtcc_bss_end));
    current = NULL;
    pthread_mutex_unlock(&lock);
    context_free(&sandbox.context);
    return sandbox.context.failure;
}
