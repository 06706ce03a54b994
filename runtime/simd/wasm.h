// What WebAssembly's SIMD does better than simd/generic.h, which says what each function means.
#ifndef GRAPHCC_RUNTIME_SIMD_WASM_H
#define GRAPHCC_RUNTIME_SIMD_WASM_H

#include "runtime/simd/vector.h"

#if defined(__wasm_simd128__) && GK_LANES == 4
#define GK_OWN_ADD_DUOS
GK_INLINE gk_sums gk_add_duos(gk_sums sums, gk_words a, gk_words b) {
    return sums + (gk_sums)__builtin_wasm_dot_s_i32x4_i16x8(a, b);
}
#endif

#endif
