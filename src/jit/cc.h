// Building a shared library with a compiler of the system, and loading it.
#ifndef GRAPHCC_JIT_CC_H
#define GRAPHCC_JIT_CC_H

#include "base/text.h"

typedef struct {
    const char *variable, *compiler; // the environment's name for the compiler, and the default
    const char *flags;
    const char *symbol;       // to return
    const char *other_engine; // to suggest where there is no compiler
    bool is_threaded;
} Recipe;

// The library lives as long as the context.
void *build_and_load(Context *context, Text source, const Recipe *recipe);

#endif
