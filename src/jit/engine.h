// The engines, which turn a schedule into machine code in this process.
#ifndef GRAPHCC_JIT_ENGINE_H
#define GRAPHCC_JIT_ENGINE_H

#include "emit/emit.h"

#include "runtime/gpu/hosted.h"
#include "target/target.h"

typedef enum { ENGINE_TCC, ENGINE_CC } Engine;

// The system's compiler and dlopen, with a cache on disk.
HostedEntry *load_with_cc(const Schedule *schedule);

// What the tcc engine has native code for. Each processor has those up to its best.
#define AS_SET(name, ...) SET_##name,
typedef enum { SET_BASELINE, X86_SETS(AS_SET) } InstructionSet;
InstructionSet best_instruction_set(void);

// libtcc, and native code that is built into libgraphcc.
HostedEntry *load_with_tcc(const Schedule *schedule, InstructionSet set);

// Loads the driver, and builds the code for its device with this number.
const gk_hosted_device *load_for_gpu(const Schedule *schedule, Platform platform, int number);
// Gives what its runs take as their workspace, which lasts as long as `context`.
void *open_gpu(Context *context, const gk_hosted_device *code, int number, void *const *weights);

// The code lives as long as the graph's context.
static inline HostedEntry *engine_load(const Schedule *schedule, Engine engine) {
    return engine == ENGINE_CC ? load_with_cc(schedule)
                               : load_with_tcc(schedule, best_instruction_set());
}

#endif
