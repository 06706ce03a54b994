// The evaluator: it folds constants, and it is the tests' oracle.
#ifndef GRAPHCC_IR_EVALUATE_H
#define GRAPHCC_IR_EVALUATE_H

#include "ir/graph.h"

// Runs a nest that has no symbols and whose inputs all have `data`. `output` has room for the whole
// output tensor; only the cells that the nest stores are written.
void evaluate_nest(const Nest *nest, void *output);

// Runs a graph at any stage of compilation, and leaves it unchanged. `sizes` has a value for each
// of graph->symbols. The buffers are dense at those sizes, or at the ones that the run measures.
Status evaluate_graph(const Graph *graph, const int64_t *sizes, const void *const *inputs,
                      void *const *outputs);

// Whether a size is plain arithmetic on these symbols.
bool size_is_made_of(Size size, ExprList symbols);
// The value of such a size, given a value for each symbol. It neither fails nor allocates.
int64_t evaluate_size(Size size, ExprList symbols, const int64_t *values);

#endif
