// Relocates again once layouts are chosen, for the copies that then turn out to keep the order.
#include "passes/passes.h"

void settle_pass(Graph *graph) { relocate_tensors(graph, true); }
