// Hash tables from byte strings to pointers. A zeroed map is empty. Keys are copied.
#ifndef GRAPHCC_BASE_MAP_H
#define GRAPHCC_BASE_MAP_H

#include "base/context.h"

typedef struct {
    struct MapEntry *entries;
    size_t count, capacity;
} Map;

// NULL when the key is absent.
void *map_find(const Map *map, const void *key, size_t bytes);
void map_store(Context *context, Map *map, const void *key, size_t bytes, const void *value);

// The same, keyed by text.
void *map_get(const Map *map, const char *key);
void map_put(Context *context, Map *map, const char *key, const void *value);

// The same, keyed by an object's identity.
void *map_get_pointer(const Map *map, const void *key);
void map_put_pointer(Context *context, Map *map, const void *key, const void *value);

// A fast hash that is the same on every run. Pass an earlier hash as `seed` to extend it.
uint64_t hash_bytes(uint64_t seed, const void *data, size_t bytes);
// One step of it.
static inline uint64_t hash_word(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ (hash >> 29);
}

#endif
