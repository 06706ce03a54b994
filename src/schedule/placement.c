// First fit, in several orders; the best result wins.
#include "schedule/placement.h"

#include <stdlib.h>
#include <string.h>

#include "base/integer.h"

// Orders other than by time compare every pair of blocks, so they are for modest graphs.
enum { MAX_SEARCHED_BLOCKS = 2000, MAX_RETRIES = 32 };

static int compare(int64_t a, int64_t b, const Lifetime *left, const Lifetime *right) {
    return a != b ? (a < b ? -1 : 1) : left->number - right->number;
}

static int earliest_first(const void *a, const void *b) {
    const Lifetime *left = *(Lifetime *const *)a, *right = *(Lifetime *const *)b;
    return compare(left->first, right->first, left, right);
}

static int largest_first(const void *a, const void *b) {
    const Lifetime *left = *(Lifetime *const *)a, *right = *(Lifetime *const *)b;
    return compare(right->bytes, left->bytes, left, right);
}

static int64_t end_of(const Lifetime *block) {
    return block->offset + round_up(block->bytes, BUFFER_ALIGNMENT);
}

// `placed` has room for every block, and is kept in order of offset. Returns the highest block.
static int first_fit(LifetimeList blocks, Lifetime **placed, bool is_by_time) {
    int count = 0, highest = 0;
    FOR_EACH (block, blocks) {
        int remaining = 0;
        block->offset = 0;
        for (int k = 0; k < count; k++) {
            Lifetime *other = placed[k];
            if (other->last >= block->first && other->first <= block->last &&
                other->offset < end_of(block))
                block->offset = larger(block->offset, end_of(other));
            if (!is_by_time || other->last >= block->first)
                placed[remaining++] = other;
        }
        int slot = remaining;
        for (; slot > 0 && placed[slot - 1]->offset > block->offset; slot--)
            placed[slot] = placed[slot - 1];
        placed[slot] = block;
        count = remaining + 1;
        if (end_of(block) > end_of(blocks.items[highest]))
            highest = block_at;
    }
    return highest;
}

int64_t place_lifetimes(Context *context, LifetimeList blocks) {
    if (blocks.count == 0)
        return 0;
    Lifetime **placed = NEW(context, Lifetime *, blocks.count);
    int64_t *best_offsets = NEW(context, int64_t, blocks.count), best = INT64_MAX;
    FOR_EACH (block, blocks)
        block->number = block_at;
    int attempts = blocks.count <= MAX_SEARCHED_BLOCKS ? 2 + MAX_RETRIES : 1;
    for (int attempt = 0; attempt < attempts; attempt++) {
        if (attempt < 2)
            qsort(blocks.items, (size_t)blocks.count, sizeof(Lifetime *),
                  attempt == 0 ? earliest_first : largest_first);
        int highest = first_fit(blocks, placed, attempt == 0);
        Lifetime *top = blocks.items[highest];
        if (end_of(top) < best) {
            best = end_of(top);
            FOR_EACH (block, blocks)
                best_offsets[block->number] = block->offset;
        }
        // The block that stuck out goes first in the next attempt.
        memmove(blocks.items + 1, blocks.items, (size_t)highest * sizeof(Lifetime *));
        blocks.items[0] = top;
    }
    FOR_EACH (block, blocks)
        block->offset = best_offsets[block->number];
    return best;
}

int find_peak_step(Context *context, LifetimeList blocks, int steps) {
    int64_t *changes = NEW(context, int64_t, steps + 1), live = 0, peak = 0;
    FOR_EACH (block, blocks) {
        changes[block->first] += block->bytes;
        changes[block->last + 1] -= block->bytes;
    }
    int peak_step = 0;
    for (int step = 0; step < steps; step++) {
        live += changes[step];
        peak_step = live > peak ? step : peak_step;
        peak = larger(peak, live);
    }
    return peak_step;
}
