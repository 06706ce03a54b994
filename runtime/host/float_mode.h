// The floating-point mode of a model that keeps state. Each thread has a mode of its own.
#ifndef GRAPHCC_RUNTIME_HOST_FLOAT_MODE_H
#define GRAPHCC_RUNTIME_HOST_FLOAT_MODE_H

#include "runtime/scalar.h"

// The bits of the control register that make subnormal operands and results count as zero.
#if !GK_GNU
#define GK_FLUSH_BITS 0
#elif defined(__SSE2__)
#define GK_FLUSH_BITS 0x8040
#define GK_READ_MODE(mode) ((mode) = __builtin_ia32_stmxcsr())
#define GK_WRITE_MODE(mode) __builtin_ia32_ldmxcsr((unsigned)(mode))
#elif defined(__aarch64__) && defined(__ARM_FP)
#define GK_FLUSH_BITS 0x1000000
#define GK_READ_MODE(mode) __asm__ volatile("mrs %0, fpcr" : "=r"(mode))
#define GK_WRITE_MODE(mode) __asm__ volatile("msr fpcr, %0" : : "r"(mode) : "memory")
#elif defined(__arm__) && defined(__ARM_FP)
#define GK_FLUSH_BITS 0x1000000
#define GK_READ_MODE(mode) __asm__ volatile("vmrs %0, fpscr" : "=r"(mode))
#define GK_WRITE_MODE(mode) __asm__ volatile("vmsr fpscr, %0" : : "r"(mode) : "memory")
#else
#define GK_FLUSH_BITS 0
#endif

// Turns flushing on, where the machine has it, and returns the mode from before.
GK_FUNCTION size_t gk_begin_flushing(void) {
    size_t mode = 0;
#if GK_FLUSH_BITS
    GK_READ_MODE(mode);
    if (~mode & GK_FLUSH_BITS)
        GK_WRITE_MODE(mode | GK_FLUSH_BITS);
#endif
    return mode;
}

GK_FUNCTION void gk_end_flushing(size_t mode) {
#if GK_FLUSH_BITS
    if (~mode & GK_FLUSH_BITS)
        GK_WRITE_MODE(mode);
#else
    (void)mode;
#endif
}

#endif
