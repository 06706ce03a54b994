// The functions that the tcc engine's code calls. The build compiles each source in this folder
// once for each instruction set, with INSTRUCTION_SET defined as its name.
#ifndef GRAPHCC_JIT_NATIVE_NATIVE_H
#define GRAPHCC_JIT_NATIVE_NATIVE_H

#include "runtime/host/hosted.h"
#include "target/target.h"

// The last fills a library, of which the others do the parts for strips.
#define DECLARE_NATIVE(set, ...)                  \
    void add_integers_##set(gk_library *library); \
    void add_strips_##set(gk_library *library);   \
    void fill_library_##set(gk_library *library);
DECLARE_NATIVE(baseline, )
X86_SETS(DECLARE_NATIVE)

GK_INLINE ptrdiff_t segment_offset(const gk_segments *segments, int k, gk_access access) {
    return (access.has_offsets ? segments->offsets[k] : segments->at[k].row * access.row_stride) +
           segments->at[k].column * access.column_stride;
}

#ifndef INSTRUCTION_SET
#define INSTRUCTION_SET baseline
#endif
#define NATIVE_JOIN(name, set) name##_##set
#define NATIVE_EXPAND(name, set) NATIVE_JOIN(name, set)
#define NATIVE_NAME(name) NATIVE_EXPAND(name, INSTRUCTION_SET)

#endif
