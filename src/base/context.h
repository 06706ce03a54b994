// The owner of one compilation: its memory, its other resources, and the way out on failure.
#ifndef GRAPHCC_BASE_CONTEXT_H
#define GRAPHCC_BASE_CONTEXT_H

#include <setjmp.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))

typedef enum {
    FAILURE_NONE,
    FAILURE_INPUT,    // a bad model or data file
    FAILURE_USAGE,    // a bad option or argument
    FAILURE_MEMORY,   // an allocation failed
    FAILURE_INTERNAL, // a bug in graphcc
    FAILURE_DEVICE,   // there is no GPU, or its driver gave an error
} Failure;

enum { BUFFER_ALIGNMENT = 64 };

// A zeroed Context is ready for use. It must not move afterwards.
typedef struct Context {
    struct Block *blocks;     // every live allocation
    struct Cleanup *cleanups; // newest first
    char *next;               // the unused part of the newest arena block
    size_t room, arena_bytes;
    struct Scratch *scratch;
    struct InputFile *mapped; // the newest file that it has mapped
    jmp_buf *escape;          // where fail() goes
    const char *place; // what fail() puts before its message: `model.json:3:5: node "a" (add)`
    Failure failure;
    bool is_misfit; // the failure came from fail_misfit
    char message[4096];
} Context;

// Runs `work`. If it fails, returns false with `failure` and `message` set. Calls may nest.
// Everything that allocates or can fail must run inside one.
bool context_try(Context *context, void (*work)(void *), void *argument);

// Runs the cleanups and frees all memory. The failure and its message stay.
void context_free(Context *context);

// Arranges for context_free to call `release(resource)`. If that cannot be arranged, calls it now
// and fails.
void context_defer(Context *context, void (*release)(void *), void *resource);

// Zeroed memory that lives as long as the context. Never NULL.
void *allocate(Context *context, size_t count, size_t size);
void *duplicate(Context *context, const void *items, size_t count, size_t size);
#define NEW(context, Type, count) ((Type *)allocate(context, (size_t)(count), sizeof(Type)))

// Uninitialised memory, aligned to BUFFER_ALIGNMENT. A buffer may be freed early.
void *allocate_bulk(Context *context, size_t bytes);
void *buffer_allocate(Context *context, size_t bytes);
void buffer_free(Context *context, void *buffer);

// Zeroed memory for a table that may be far larger than the part that is used: only that part costs
// time. It lasts until scratch_release.
void *scratch_allocate(Context *context, size_t count, size_t size);
void scratch_release(Context *context);

// Leaves the innermost context_try. fail() is for bad input: say what is wrong and what to do.
_Noreturn void fail(Context *context, const char *format, ...) PRINTF_LIKE(2);
_Noreturn void fail_as(Context *context, Failure failure, const char *format, ...) PRINTF_LIKE(3);
// As fail(), where the shapes are wrong for an operator, and not just more than graphcc supports.
_Noreturn void fail_misfit(Context *context, const char *format, ...) PRINTF_LIKE(2);
// Passes the failure that an inner context_try caught on to the outer one.
_Noreturn void fail_again(Context *context);

// States something that only a bug in graphcc can make false.
#define ENSURE(context, condition)                                                            \
    ((condition) ? (void)0                                                                    \
                 : fail_as(context, FAILURE_INTERNAL, "internal error at %s:%d: %s is false", \
                           __FILE__, __LINE__, #condition))

#endif
