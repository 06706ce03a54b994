// The passes. Each rewrites the graph in place and keeps its results.
#ifndef GRAPHCC_PASSES_PASSES_H
#define GRAPHCC_PASSES_PASSES_H

#include "analysis/uses.h"
#include "passes/pipeline.h"
#include "routines/routine.h"

// X(name, flags), in order. NAME_pass is in NAME.c.
// clang-format off
#define COMMON_PASSES(X) \
    X(prune, REQUIRED) X(sizes, GLOBAL) X(blocks, 0) X(gather, 0) X(common, 0) X(levels, 0) \
    X(stream, REQUIRED | GLOBAL) \
    X(inline, 0) X(trim, 0) X(lookup, 0) X(pieces, 0) X(fuse, 0) X(unscale, GLOBAL) \
    X(requantize, 0) X(shares, MICRO) X(fixed, MICRO) X(rescale, 0) X(affine, 0)
#define CPU_PASSES(X) \
    X(bytes, TUNING) \
    X(gates, TUNING | ADDS_WEIGHTS) X(taps, TUNING | ADDS_WEIGHTS) X(separate, TUNING) \
    X(narrow, 0) X(relocate, 0) X(layout, 0) X(settle, 0) X(attention, 0) \
    X(places, TUNING | ADDS_WEIGHTS) X(caches, TUNING | GLOBAL) \
    X(sums, REQUIRED) X(pack, 0) X(hoist, 0) X(fold, 0) X(tie, TUNING) \
    X(rows, 0) X(bands, 0) X(pairs, 0) X(split, REQUIRED | GLOBAL)
#define GPU_PASSES(X) \
    X(narrow, 0) X(absorb, 0) X(relocate, 0) X(layout, 0) X(settle, 0) X(attention, 0) \
    X(sums, REQUIRED) X(order, 0) X(hoist, 0) X(fold, 0) X(rows, 0)
// clang-format on

#define DECLARE_PASS(name, flags) void name##_pass(Graph *graph);
COMMON_PASSES(DECLARE_PASS)
CPU_PASSES(DECLARE_PASS)
GPU_PASSES(DECLARE_PASS)

// What passes borrow from each other.
typedef enum {
    SWEEP_MAPS,      // views into anything, maps into maps
    SWEEP_FINISHES,  // reductions into maps
    SWEEP_PROLOGUES, // maps into anything
    SWEEP_STATIC,    // static maps into static nests
    SWEEP_OPERANDS,  // cheap maps into matrix products
} Sweep;
void substitute(Graph *graph, Sweep kind);
void relocate_tensors(Graph *graph, bool has_layouts);
void append_pieces(Context *context, Node *node, NodeList *nodes);

static inline Allowance allowed_refinements(const Graph *graph, bool is_late) {
    return (Allowance){is_late, !graph->options->no_winograd && !target_of(graph->pool)->is_small,
                       !graph->options->runs_once};
}

// Fails, naming the schedule's workspace as the least and the tensors that set it.
_Noreturn void refuse_limit(const Schedule *least, int64_t limit);

#endif
