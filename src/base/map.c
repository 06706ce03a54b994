// Open addressing with linear probing.
#include "base/map.h"

#include <string.h>

typedef struct MapEntry {
    const void *key; // NULL in a free slot
    size_t bytes;
    uint64_t hash;
    const void *value;
} MapEntry;

uint64_t hash_bytes(uint64_t seed, const void *data, size_t bytes) {
    const unsigned char *next = data;
    uint64_t hash = hash_word(seed, bytes), word = 0;
    for (; bytes >= sizeof word; bytes -= sizeof word, next += sizeof word) {
        memcpy(&word, next, sizeof word);
        hash = hash_word(hash, word);
    }
    for (word = 0; bytes; bytes--)
        word = word << 8 | *next++;
    return hash_word(hash_word(hash, word), 0);
}

static MapEntry *probe(const Map *map, const void *key, size_t bytes, uint64_t hash) {
    for (size_t slot = hash;; slot++) {
        MapEntry *entry = &map->entries[slot & (map->capacity - 1)];
        if (!entry->key || (entry->hash == hash && entry->bytes == bytes &&
                            (!bytes || memcmp(entry->key, key, bytes) == 0)))
            return entry;
    }
}

static void grow(Context *context, Map *map) {
    Map larger = {.count = map->count, .capacity = map->capacity ? map->capacity * 2 : 4};
    larger.entries = NEW(context, MapEntry, larger.capacity);
    for (size_t slot = 0; slot < map->capacity; slot++) {
        const MapEntry *entry = &map->entries[slot];
        if (entry->key)
            *probe(&larger, entry->key, entry->bytes, entry->hash) = *entry;
    }
    *map = larger;
}

void *map_find(const Map *map, const void *key, size_t bytes) {
    return map->count ? (void *)probe(map, key, bytes, hash_bytes(0, key, bytes))->value : NULL;
}

void map_store(Context *context, Map *map, const void *key, size_t bytes, const void *value) {
    if (map->count * 4 >= map->capacity * 3)
        grow(context, map);
    uint64_t hash = hash_bytes(0, key, bytes);
    MapEntry *entry = probe(map, key, bytes, hash);
    if (!entry->key) {
        *entry = (MapEntry){duplicate(context, key, bytes, 1), bytes, hash, NULL};
        map->count++;
    }
    entry->value = value;
}

void *map_get(const Map *map, const char *key) { return map_find(map, key, strlen(key)); }

void map_put(Context *context, Map *map, const char *key, const void *value) {
    map_store(context, map, key, strlen(key), value);
}

void *map_get_pointer(const Map *map, const void *key) { return map_find(map, &key, sizeof key); }

void map_put_pointer(Context *context, Map *map, const void *key, const void *value) {
    map_store(context, map, &key, sizeof key, value);
}
