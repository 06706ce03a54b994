// Integer products on the routines of runtime/integer_*.h.
#ifndef GRAPHCC_PASSES_INTEGERS_H
#define GRAPHCC_PASSES_INTEGERS_H

#include "passes/kernel.h"

// Makes an integer product a float one, if floats hold all its sums exactly.
bool sum_in_floats(Nest *nest);
// Whether the integer routines can hand an integer product's sums to its finish.
bool can_finish_sums(const Nest *nest);
// A finish in terms of a float32 accumulator, if it only ever converts the int32 one.
Expr finish_of_floats(Expr finish);
// Whether it still needs the int32 one.
bool needs_exact_sums(Expr finish);

// The weights of a nest in tuned form, as panels of pairs. Returns what takes their place.
Expr pack_pairs(Graph *graph, const Nest *nest, Expr weights);
// The number of a term among the packed ones; NULL if the nest no longer runs over just those.
Index term_number(const Nest *nest);

// Changes `tuning` to one of Winograd's algorithms, F(2x2) or paired terms, if that can be used,
// and should be faster.
void consider_integer_winograd(const Nest *nest, Tuning *tuning);
// Chooses the blocks of a kernel that has its geometry, and gives it its scratch.
void lower_integers(Kernel *kernel);

#endif
