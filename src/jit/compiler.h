// C text to machine code in this process, through libtcc. The text can include nothing, but starts
// with the integer types, and the parts of <math.h> and <string.h> that generated code uses.
#ifndef GRAPHCC_JIT_COMPILER_H
#define GRAPHCC_JIT_COMPILER_H

#include "base/list.h"

typedef struct {
    const char *name;
    const void *address;
} Symbol;
typedef LIST(Symbol) SymbolList;

// Returns the address of `entry`, which lives as long as the context. An error in the text is a
// failure of the kind `blame`, with libtcc's message. Without an entry, it only checks the text.
void *compile_in_process(Context *context, const char *source, SymbolList symbols,
                         const char *entry, Failure blame);

#endif
