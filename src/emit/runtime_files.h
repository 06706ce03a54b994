// The text of runtime/, which the build embeds with tools/embed.sh.
#ifndef GRAPHCC_EMIT_RUNTIME_FILES_H
#define GRAPHCC_EMIT_RUNTIME_FILES_H

typedef struct {
    const char *name; // "runtime/scalar.h"
    const char *text;
} RuntimeFile;

// Ends with {NULL, NULL}.
extern const RuntimeFile runtime_files[];

#endif
