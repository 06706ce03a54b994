// The schedule as C: a function for each distinct kernel, and gk_steps, which calls them in order.
#ifndef GRAPHCC_EMIT_STEPS_H
#define GRAPHCC_EMIT_STEPS_H

#include "emit/kernels.h"

// What one call needs. Every copy of the steps shares this definition. `buffers` has the inputs
// and the outputs, and in hosted code then the weights; otherwise those are all in `weights`.
#define CALL_DEFINITION                             \
    "typedef struct {\n"                            \
    "    void *const *buffers;\n"                   \
    "    unsigned char *workspace;\n"               \
    "    const unsigned char *weights;\n"           \
    "    size_t *sizes;\n"                          \
    "    void (*mark)(void *observer, int step);\n" \
    "    void *observer;\n"                         \
    "} graphcc_call;\n\n"

// How an engine wants its code.
typedef struct Dialect {
    bool is_hosted; // weights come by pointer, and steps are marked
    KernelText (*write_kernel)(const Kernel *kernel, bool is_shared);
    // If set, gk_NAME is called as this prefix and NAME, with the arguments of Procedure.apply.
    const char *procedure_prefix;
    const char *declarations; // that go before the steps
    struct Gpu *gpu;          // which takes the launches, or NULL
    const char *later;        // code further down the file that uses the runtime too, or NULL
} Dialect;

#define STEPS_PARAMETERS "const graphcc_call *call, unsigned *team, int part, int parts"

// Appends `static int gk_steps(STEPS_PARAMETERS)`, the runtime and the kernels. Up to
// schedule->threads threads may call it at once, with one team as runtime/host/threads.h describes.
void append_steps(Text *text, const Schedule *schedule, const Dialect *dialect);
// Appends HOSTED_ENTRY, which returns `run`: code in terms of `call`.
void append_hosted_entry(Text *text, const char *run);

#endif
