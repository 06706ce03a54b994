// What a stream keeps in the context: counters, rings and other states.
#ifndef GRAPHCC_STREAM_RINGS_H
#define GRAPHCC_STREAM_RINGS_H

#include "stream/timeline.h"

typedef struct {
    Timeline *timeline;
    Size periods;  // that this call completes
    Size is_first; // 1 in the first call that completes any, and otherwise 0
    Map cursors;   // by the periods in a lap
    TensorList states, next_states;
    LIST(Growth) growths;
} Store;

// A new counter from 0 to `high`, whose `next` the caller gives to set_next; or the constant 0.
Size add_counter(Store *store, const char *name, int64_t high);
void set_next(Store *store, Size counter, Size next);

// A state of the stream's own, like `next`, which becomes an output.
Tensor *add_state(Store *store, const char *kind, Tensor *next, bool is_in_place);

// Gives a signal a ring, with room for `reach` positions from the start of a block.
void add_ring(Store *store, const Tensor *tensor, int64_t reach);
// The place in the ring of an element, whose time counts from the start of the block.
Tuple ring_position(const Signal *signal, Tuple position);
// Appends the maps that put all of `source` in the ring, from `offset` in the block.
void append_to_ring(Store *store, const Signal *signal, Tensor *source, Index offset,
                    OriginList origins);
// Appends the map that puts the constant lead-in there, in the first call.
void preset_ring(Store *store, const Signal *signal, OriginList origins);

#endif
