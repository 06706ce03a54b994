// The cache of GroupQueryAttention, in which each sequence of a batch has its own length.
#ifndef GRAPHCC_OPS_MICROSOFT_CACHE_H
#define GRAPHCC_OPS_MICROSOFT_CACHE_H

#include "ops/microsoft/common.h"

// The expressions are int64 counts of tokens, in terms of the variable of the batch axis.
typedef struct {
    Expr before, after;  // the sequence's length, without and with this call's tokens
    Expr kept, added;    // the rows that attention reads: from the past, then from this call
    Expr first;          // the token in the first of those rows
    Expr dropped;        // how many of them a sliding cache then gives up
    Size rows, capacity; // that there is room for: in attention, and in the present
    Size total;          // total_sequence_length; NULL for a sliding cache
    Expr is_prompt;      // a bool: whether every sequence starts with this call
} Cache;

// Reads the node's lengths and adds the checks of them. `q` and `k` are this call's, in heads.
Cache plan_cache(const Call *call, const Tensor *q, const Tensor *k);

typedef enum { CACHED_KEYS, CACHED_VALUES } Cached;

// Appends x to its past, and sets the present. Returns the rows that attention reads, as floats.
Tensor *extend_cache(Call *call, const Cache *cache, Cached which, Tensor *x);

#endif
