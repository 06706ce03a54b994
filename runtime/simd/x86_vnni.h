// AVX-512's VNNI, for products/quads.h, which says what each name means.
#ifndef GRAPHCC_RUNTIME_SIMD_X86_VNNI_H
#define GRAPHCC_RUNTIME_SIMD_X86_VNNI_H

#include "runtime/simd/x86.h"

#if defined(GK_X86_WORDS) && GK_LANES == 16
#if defined(GRAPHCC_VNNI)
#define GK_HAS_QUADS GRAPHCC_VNNI
#elif defined(__AVX512VNNI__)
#define GK_HAS_QUADS 1
#elif defined(_MSC_VER) // whose linker lacks what the builtin reads
#define GK_HAS_QUADS 0
#else
#define GK_HAS_QUADS __builtin_cpu_supports("avx512vnni")
#endif
#define GK_QUADS_ARE_SIGNED 0

GK_INLINE gk_sums gk_add_quads(gk_sums sums, gk_sums levels, gk_sums weights) {
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(levels), "v"(weights));
    return sums;
}

GK_INLINE gk_sums gk_join_duos(const int8_t *first, ptrdiff_t apart, int count) {
    const gk_words order = {0, 16, 1, 17, 2,  18, 3,  19, 4,  20, 5,  21, 6,  22, 7,  23,
                            8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31};
    gk_sums quads;
    __asm__("vpermw %2, %1, %0"
            : "=v"(quads)
            : "v"(order), "v"(gk_load_bytes(first, count * apart)));
    return quads;
}
#endif

#endif
