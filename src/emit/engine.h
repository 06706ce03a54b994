// Everything that computes, as C: the runtime, the kernels and the steps.
#ifndef GRAPHCC_EMIT_ENGINE_H
#define GRAPHCC_EMIT_ENGINE_H

#include "base/text.h"
#include "schedule/schedule.h"

// Appends the declarations and all that, ending in `graphcc_execute(const graphcc_call *call)`.
// `name` is the model's, or NULL for hosted code. An x86-64 build of a model that lacks AVX2
// includes the file again, and picks a copy at run time. Returns whether the file must end with an
// #endif, which hides the rest from those copies. `later` is as in Dialect.
bool append_engine(Text *text, const Schedule *schedule, const char *declarations,
                   const char *later, const char *name);
// Appends the functions of the API, and ends the namespace that the engine began for C++.
void append_in_c_linkage(Text *text, const char *functions);

#endif
