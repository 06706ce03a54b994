// Expressions as scalar C. Loads must be of rank-1 stand-ins (see schedule/kernel.h).
#ifndef GRAPHCC_EMIT_SCALARS_VALUES_H
#define GRAPHCC_EMIT_SCALARS_VALUES_H

#include "emit/writer.h"

// The C type in which values of `dtype` are held.
const char *value_type(DType dtype);

// A float or a double as C, in parentheses if it is negative.
const char *real_literal(Context *context, double value, bool is_double);

// An index as C of type ptrdiff_t, and the same in parentheses if it needs them.
const char *write_index(Writer *writer, Index index);
const char *write_index_operand(Writer *writer, Index index);

// The bytes that a tensor has in this run, as C.
const char *bytes_code(Writer *writer, const Tensor *tensor);

// Writes what is needed to compute `e`, and returns a name or a literal for its value.
const char *write_scalar(Writer *writer, Expr e);

// The C for a primitive on named operands.
const char *primitive_code(Context *context, Op op, DType dtype, const char *a, const char *b);

// Between an element as it is in memory and its value.
const char *decoded_element(Context *context, DType dtype, const char *element);
const char *encoded_element(Context *context, DType dtype, const char *value);
void write_scalar_store(Writer *writer, const Tensor *tensor, Index offset, const char *value);

#endif
