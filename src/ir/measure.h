// Sizes that are no polynomial of the caller's: those that come through floats or choices, and
// those that come from data. Each is a symbol that the run sets once, so the library and the
// generated file compute it with the same code.
#ifndef GRAPHCC_IR_MEASURE_H
#define GRAPHCC_IR_MEASURE_H

#include "ir/graph.h"

// A number without loop variables, in which each integer that has been measured, or that floats
// compute exactly, is written as an index.
Expr graph_in_sizes(const Graph *graph, Expr value);

// The index that is equal to such a number, cast to int64, which must be from `low` to `high`.
// Unless one is known already, it holds a new member of graph->symbols, which a new node sets.
Index graph_measure(Graph *graph, const char *name, Expr value, int64_t low, int64_t high);
// The same, but a run in which it is outside those bounds ends with STATUS_SIZE. NULL if all would.
Index graph_measure_checked(Graph *graph, const char *name, Expr value, int64_t low, int64_t high);

// Those of graph->symbols that the caller sets.
static inline ExprList graph_given_symbols(const Graph *graph) {
    return (ExprList){graph->symbols.items, graph->symbols.count - graph->measured_count, 0};
}
// Whether `e` depends on data, directly or through a size that the run measures.
bool graph_is_data(const Graph *graph, Expr e);

#endif
