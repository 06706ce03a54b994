// The targets of --cpu. The caches are those that the blocks of the routines were tuned with.
#include "target/target.h"

#include <string.h>

const Target targets[] = {
    {"any", 8, 32, 512, FEATURE_FREE_ADDERS | FEATURE_FEW_WORD_MULTIPLIERS | FEATURE_QUADS,
     .is_tuned = true},
    {"avx2", 8, 32, 512, FEATURE_FEW_WORD_MULTIPLIERS, .is_tuned = true},
    {"zen3", 8, 32, 512, FEATURE_FREE_ADDERS | FEATURE_FEW_WORD_MULTIPLIERS, .is_tuned = true},
    {"avx512", 16, 32, 512, FEATURE_QUADS, .is_tuned = true},
    {"zen4", 16, 32, 512, FEATURE_FREE_ADDERS | FEATURE_QUADS, .is_tuned = true},
    {"neon", 4, 32, 512, .is_tuned = true},
    {"neon-dot", 4, 32, 512, FEATURE_QUADS, .is_tuned = true},
    {"wasm", 4, 32, 512, .is_tuned = true},
    {"scalar", 1, 32, 512, .is_tuned = true},
    {"micro", 1, 32, 512, .is_micro = true},
    {0},
};

const Target gpu_target = {"gpu", 1, 32, 512, .is_tuned = true, .units = 128};

const Target *find_target(const char *name) {
    const Target *target = targets;
    while (target->name && strcmp(target->name, name) != 0)
        target++;
    return target->name ? target : NULL;
}
