// Expressions as vector C, along writer->vector_axis, with `lanes` lanes in use.
#ifndef GRAPHCC_EMIT_VECTORS_VALUES_H
#define GRAPHCC_EMIT_VECTORS_VALUES_H

#include "emit/scalars/values.h"

// Writes what is needed to compute a type that vectors hold: a bool as a gk_mask, and any other as
// a gk_vector.
const char *write_vector(Writer *writer, Expr e);

void write_vector_store(Writer *writer, const Tensor *tensor, Index offset, Expr value);

#endif
