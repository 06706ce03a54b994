// Expressions as vector C, along writer->vector_axis, with `lanes` lanes in use.
#ifndef GRAPHCC_EMIT_VECTORS_VALUES_H
#define GRAPHCC_EMIT_VECTORS_VALUES_H

#include "emit/scalars/values.h"

// Writes what is needed to compute a float32, an int8 or a uint8 as a gk_vector, or a bool as a
// gk_mask.
const char *write_vector(Writer *writer, Expr e);

// The tensor is of a type that a gk_vector holds.
void write_vector_store(Writer *writer, const Tensor *tensor, Index offset, Expr value);

#endif
