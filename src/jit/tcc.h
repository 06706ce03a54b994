// What the engines that use libtcc share.
#ifndef GRAPHCC_JIT_TCC_H
#define GRAPHCC_JIT_TCC_H

#include "emit/steps.h"
#include "jit/compiler.h"

// Binds the procedures and the user's C, and declares them.
Dialect link_to_library(const Schedule *schedule, const char *declarations, SymbolList *symbols);

#endif
