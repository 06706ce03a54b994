// Keeps libtcc from ending the process or leaving anything behind. Call it only through this.
#ifndef GRAPHCC_JIT_SANDBOX_H
#define GRAPHCC_JIT_SANDBOX_H

#include "base/context.h"

// Runs `work`, which must not call fail(), with libtcc as it was at the start of the process. Where
// libtcc runs out of memory or would exit, that ends the work with FAILURE_MEMORY or
// FAILURE_INTERNAL. Afterwards all of libtcc's memory is freed, so it needs no tcc_delete.
Failure sandbox_run(void (*work)(void *), void *argument);

// The rest are for that work.

// Gives each allocation from now on pages of its own, so that none of the heap becomes executable.
void sandbox_use_pages(void);

typedef struct {
    void *memory;
    size_t bytes;
} Pages;
// Takes over the allocation of that kind which holds `address`.
Pages sandbox_keep(const void *address);
void pages_free(void *pages);

#endif
