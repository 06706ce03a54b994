// What the integer products share.
#ifndef GRAPHCC_ROUTINES_INTEGER_MATMUL_H
#define GRAPHCC_ROUTINES_INTEGER_MATMUL_H

#include "schedule/kernel.h"

#define INTEGER_PRODUCT \
    .is_product = true, .is_integer = true, .combine = COMBINE_SUM, .pack = pack_duos

// The least tiles in a block, where each block transforms or widens all the weights again.
enum { MIN_WIDENING_TILES = 9 };

// The largest magnitude that an integer product's sum can have.
double greatest_sum(const Nest *nest);
// Makes an integer product a float one, if floats hold all its sums exactly.
bool sum_in_floats(Nest *nest);
// A finish in terms of a float32 accumulator, if it only ever converts the int32 one.
Expr finish_of_floats(Expr finish);
// Whether it needs an accumulator that is not float32.
bool needs_exact_sums(Expr finish);

// The int8 weights of a nest in tuned form, as [panel][group of terms][column][term], with a group
// of zero points first unless those are 0. Returns what takes their place.
Expr pack_terms(Graph *graph, const Nest *nest, Expr level, Expr zero, int panel_columns,
                int group_terms);
// The same in duos, for centred weights of either sign.
Expr pack_duos(Graph *graph, const Nest *nest, Expr weights);
// The number of a term among the packed ones; NULL if the nest no longer runs over just those.
Index term_number(const Nest *nest);

// How many tiles of rows of so many words stay in the second-level cache, but at least `least`.
int64_t word_tiles(const Kernel *kernel, int64_t words, int64_t least);
// How many tiles make a block, so that the blocks are even and have at most `most`.
int64_t even_block(int64_t rows, int64_t most);

#endif
