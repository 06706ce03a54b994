// The weights as one block of bytes: each tensor at its offset, then a hash of them all.
#ifndef GRAPHCC_EMIT_WEIGHTS_H
#define GRAPHCC_EMIT_WEIGHTS_H

#include "emit/interface.h"

enum { WEIGHT_HASH_BYTES = 8 };

int64_t weight_file_bytes(const Schedule *schedule);
uint64_t weight_hash(const Schedule *schedule);

// Prints the definition of graphcc_weights, the block, for the embedded modes.
void emit_embedded_weights(const Interface *interface, Sink sink);

#endif
