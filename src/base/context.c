// An arena allocator, and failure by longjmp.
#include "base/context.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum {
    ARENA_BLOCK_BYTES = 64 * 1024,
    ARENA_ALIGNMENT = 16,
    HUGE_PAGE_BYTES = 2 * 1024 * 1024,
    HUGE_BLOCK_BYTES = 16 * HUGE_PAGE_BYTES, // for an arena that has outgrown one such page
    MAPPED_SCRATCH_BYTES = 256 * 1024, // from here up, a fresh mapping is quicker than zeroing
};

// Sits just before the memory that buffer_allocate returns.
typedef struct Block {
    struct Block *previous, *next;
    void *allocation;
} Block;

typedef struct Cleanup {
    struct Cleanup *next;
    void (*release)(void *);
    void *resource;
} Cleanup;

typedef struct Scratch {
    struct Scratch *next;
    void *memory;
    size_t bytes;
} Scratch;

bool context_try(Context *context, void (*work)(void *), void *argument) {
    jmp_buf escape;
    jmp_buf *outer = context->escape;
    const char *place = context->place;
    context->escape = &escape;
    if (setjmp(escape) == 0) {
        work(argument);
        context->failure = FAILURE_NONE;
    }
    context->escape = outer;
    context->place = place;
    return context->failure == FAILURE_NONE;
}

void context_free(Context *context) {
    for (Cleanup *cleanup = context->cleanups; cleanup; cleanup = cleanup->next)
        cleanup->release(cleanup->resource);
    scratch_release(context);
    while (context->blocks)
        buffer_free(context, context->blocks + 1);
    context->cleanups = NULL;
    context->mapped = NULL;
    context->next = NULL;
    context->room = context->arena_bytes = 0;
    context->place = NULL;
}

static _Noreturn void fail_for_memory(Context *context) {
    fail_as(context, FAILURE_MEMORY, "out of memory");
}

// Faults on small pages would take over a third of the time to a first result.
static void *try_buffer(Context *context, size_t bytes) {
    size_t alignment = bytes < HUGE_PAGE_BYTES ? BUFFER_ALIGNMENT : HUGE_PAGE_BYTES;
    size_t overhead = sizeof(Block) + alignment;
    char *allocation = bytes < PTRDIFF_MAX - overhead ? malloc(bytes + overhead) : NULL;
    if (!allocation)
        return NULL;
    char *buffer = allocation + overhead - (uintptr_t)(allocation + overhead) % alignment;
    if (alignment == HUGE_PAGE_BYTES)
        (void)madvise(buffer, bytes, MADV_HUGEPAGE);
    Block *block = (Block *)buffer - 1;
    *block = (Block){.next = context->blocks, .allocation = allocation};
    if (block->next)
        block->next->previous = block;
    context->blocks = block;
    return buffer;
}

void *buffer_allocate(Context *context, size_t bytes) {
    void *buffer = try_buffer(context, bytes);
    if (!buffer)
        fail_for_memory(context);
    return buffer;
}

void buffer_free(Context *context, void *buffer) {
    if (!buffer)
        return;
    Block *block = (Block *)buffer - 1;
    if (block == context->blocks)
        context->blocks = block->next;
    else
        block->previous->next = block->next;
    if (block->next)
        block->next->previous = block->previous;
    free(block->allocation);
}

// One piece takes at most an eighth of a block.
static void *try_arena(Context *context, size_t bytes, size_t alignment) {
    size_t block = context->arena_bytes < HUGE_PAGE_BYTES ? ARENA_BLOCK_BYTES : HUGE_BLOCK_BYTES;
    if (bytes > block / 8) {
        void *buffer = try_buffer(context, bytes);
        context->arena_bytes += buffer ? bytes : 0;
        return buffer;
    }
    size_t gap = -(uintptr_t)context->next % alignment;
    if (gap + bytes >= context->room) {
        char *next = try_buffer(context, block);
        if (!next)
            return NULL;
        context->next = next;
        context->room = block;
        context->arena_bytes += block;
        gap = 0;
    }
    char *memory = context->next + gap;
    context->next = memory + bytes + !bytes;
    context->room -= gap + bytes + !bytes;
    return memory;
}

void *allocate_bulk(Context *context, size_t bytes) {
    void *memory = try_arena(context, bytes, BUFFER_ALIGNMENT);
    if (!memory)
        fail_for_memory(context);
    return memory;
}

void *allocate(Context *context, size_t count, size_t size) {
    size_t bytes = 0;
    void *memory = __builtin_mul_overflow(count, size, &bytes)
                       ? NULL
                       : try_arena(context, bytes, ARENA_ALIGNMENT);
    if (!memory)
        fail_for_memory(context);
    return memset(memory, 0, bytes);
}

void *duplicate(Context *context, const void *items, size_t count, size_t size) {
    void *copy = allocate(context, count, size);
    return count ? memcpy(copy, items, count * size) : copy;
}

void *scratch_allocate(Context *context, size_t count, size_t size) {
    Scratch *scratch = NEW(context, Scratch, 1);
    if (__builtin_mul_overflow(count, size, &scratch->bytes))
        fail_for_memory(context);
    scratch->memory = scratch->bytes < MAPPED_SCRATCH_BYTES
                          ? memset(buffer_allocate(context, scratch->bytes), 0, scratch->bytes)
                          : mmap(NULL, scratch->bytes, PROT_READ | PROT_WRITE,
                                 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (scratch->memory == MAP_FAILED)
        fail_for_memory(context);
    scratch->next = context->scratch;
    context->scratch = scratch;
    return scratch->memory;
}

void scratch_release(Context *context) {
    for (; context->scratch; context->scratch = context->scratch->next) {
        if (context->scratch->bytes < MAPPED_SCRATCH_BYTES)
            buffer_free(context, context->scratch->memory);
        else
            munmap(context->scratch->memory, context->scratch->bytes);
    }
}

void context_defer(Context *context, void (*release)(void *), void *resource) {
    Cleanup *cleanup = try_arena(context, sizeof *cleanup, ARENA_ALIGNMENT);
    if (!cleanup) {
        release(resource);
        fail_for_memory(context);
    }
    *cleanup = (Cleanup){context->cleanups, release, resource};
    context->cleanups = cleanup;
}

static void record(Context *context, Failure failure, const char *format, va_list arguments) {
    char message[sizeof context->message]; // an argument may be the previous message
    int used = context->place ? snprintf(message, sizeof message, "%.1000s: ", context->place) : 0;
    vsnprintf(message + used, sizeof message - (size_t)used, format, arguments);
    memcpy(context->message, message, strlen(message) + 1);
    context->failure = failure;
    context->is_misfit = false;
}

void fail(Context *context, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    record(context, FAILURE_INPUT, format, arguments);
    va_end(arguments);
    fail_again(context);
}

void fail_as(Context *context, Failure failure, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    record(context, failure, format, arguments);
    va_end(arguments);
    fail_again(context);
}

void fail_misfit(Context *context, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    record(context, FAILURE_INPUT, format, arguments);
    va_end(arguments);
    context->is_misfit = true;
    fail_again(context);
}

void fail_again(Context *context) { longjmp(*context->escape, 1); }
