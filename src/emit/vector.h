// Expressions as vector C, along writer->vector_axis, with `lanes` lanes in use.
#ifndef GRAPHCC_EMIT_VECTOR_H
#define GRAPHCC_EMIT_VECTOR_H

#include "emit/scalar.h"

// Whether `e` differs from lane to lane.
bool expr_varies(const Writer *writer, Expr e);

// Writes what is needed to compute a float32, an int8 or a uint8 as a gk_vector, or a bool as a
// gk_mask.
const char *write_vector(Writer *writer, Expr e);

// The tensor is of a type that a gk_vector holds.
void write_vector_store(Writer *writer, const Tensor *tensor, Index offset, Expr value);
// Computes and stores a routine's finish one lane at a time. It may be of any type.
void write_lane_stores(Writer *writer, const Tensor *tensor, Index offset, Expr value);

// The name in runtime/narrow.h of float32, float16, int8 or uint8.
const char *element_type_name(DType dtype);

// Whether computing `e` as a vector is more than computing each lane as a scalar.
bool has_vector_form(const Writer *writer, Expr e);

#endif
