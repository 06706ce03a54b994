// The parts of runtime/ that generated code needs.
#ifndef GRAPHCC_EMIT_RUNTIME_TEXT_H
#define GRAPHCC_EMIT_RUNTIME_TEXT_H

#include "base/list.h"
#include "base/text.h"

typedef struct Runtime Runtime;
// Of one file, or for NULL of all that serve CPUs.
Runtime *runtime_new(Context *context, const char *only);

// Appends `code`, after the definitions that it uses and that have not been appended yet.
void append_with_runtime(Text *text, Runtime *runtime, const char *code);

// All of a file but its include guard. That is how those of runtime/gpu are used.
const char *runtime_text(Context *context, const char *name);
// Appends only the definitions.
void append_definitions(Text *text, Runtime *runtime, const char *code);

// The distinct gk_ and GK_ names in `code`: those that it defines or tests as macros, and the
// others.
typedef struct {
    StringList macros, others;
} RuntimeNames;
RuntimeNames find_runtime_names(Context *context, const char *code);

#endif
