// What the compiler knows of the machine. Generated code runs on any: the target decides what it is
// tuned for, and which methods it carries.
#ifndef GRAPHCC_TARGET_TARGET_H
#define GRAPHCC_TARGET_TARGET_H

#include "ir/expr.h"

// What some of a target's CPUs do well. A method that needs one tests for it as it runs.
typedef enum {
    FEATURE_FREE_ADDERS = 1, // float additions go beside the multiply-adds
    FEATURE_FEW_WORD_MULTIPLIERS = 2,
    FEATURE_QUADS = 4, // dot products of four bytes
} Features;

typedef struct Target {
    const char *name;
    int lanes; // floats in a vector
    int first_cache_kib, second_cache_kib;
    Features features;
    bool is_tuned; // reductions go to routines
    bool is_micro; // only those of levels do, and what can be is computed in integers
    bool is_small; // -Os: nothing is traded for larger code or weights
    int units;     // of a GPU: the multiprocessors that a launch should fill. 0 for a CPU.
} Target;

// The first is the default. Ends with a NULL name.
extern const Target targets[];
const Target *find_target(const char *name);

// CUDA and OpenCL share one target. Its threads and shared memory are what nearly any device has.
extern const Target gpu_target;
enum { BLOCK_THREADS = 256, SHARED_BYTES = 32 * 1024 };

static inline const Target *target_of(const Pool *pool) {
    return pool->target ? pool->target : targets;
}
static inline bool is_for_gpu(const Pool *pool) { return target_of(pool)->units > 0; }
// Such a core may have no floats.
static inline bool is_for_micro(const Pool *pool) { return target_of(pool)->is_micro; }
static inline bool target_has(const Pool *pool, Features features) {
    return !(features & ~target_of(pool)->features);
}

// What a build for plain x86-64 may find at run time, worst first: X(name, lanes, features, test,
// and the number by which Windows knows it)
#define X86_SETS(X)                                                                              \
    X(avx2, 8, "avx2,fma,f16c", __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"), \
      40)                                                                                        \
    X(avx512, 16, "avx512f,avx512bw,fma", __builtin_cpu_supports("avx512bw"), 41)

// So many eighths of a cache, in bytes.
static inline int64_t first_cache(const Pool *pool, int eighths) {
    return (int64_t)target_of(pool)->first_cache_kib * 128 * eighths;
}
static inline int64_t second_cache(const Pool *pool, int eighths) {
    return (int64_t)target_of(pool)->second_cache_kib * 128 * eighths;
}

#endif
