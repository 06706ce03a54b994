// A chain is a section of neighbouring nests that are computed a tile at a time, so that the
// tensors between them never exist whole. The tiles are cut from the work of the last nest, and the
// chain grows backwards from there: each nest computes the window that later ones read of it.
#ifndef GRAPHCC_TILING_CHAIN_H
#define GRAPHCC_TILING_CHAIN_H

#include "analysis/survey.h"

enum { MAX_CUTS = 4, MAX_CHAIN = 48, UNCUT = -2 };

// Blocks of `step` along a coordinate of the last nest's output, or along an axis that it reduces.
typedef struct {
    bool is_reduced;
    int along;
    int64_t step;
} Cut;

// The tiles go in row-major order of the cuts, of which the reduced ones come last.
typedef struct {
    int count;
    Cut cuts[MAX_CUTS];
    bool slides;           // where windows overlap along the last cut, keep rather than recompute
    bool keeps_transforms; // Winograd stays where it can, though it needs scratch
} Cutting;

// At place t of a cut, the values from step * t + low to step * t + high of a tensor's coordinate
// or of a nest's axis. `along` is UNCUT if every place needs all of them.
typedef struct {
    int along;
    int64_t step, low, high;
} Window;

// What a chain's members read of one tensor.
typedef struct {
    int stamp;       // stale unless it is the chain's
    bool has_writer; // in the chain: the windows may grow still, but not change their cuts
    bool is_sealed;  // no other writer can join
    Window windows[MAX_CUTS];
} Demand;

typedef struct {
    Window stored[MAX_CUTS]; // the part of its output that it writes
    Window axes[MAX_CUTS];   // the part of its box that it computes for that
    bool is_transformed;
} ChainMember;

typedef struct {
    const Survey *survey;
    Cutting cutting;
    int first, last; // positions in the survey
    int64_t lead;    // how many places before the first it takes to fill the sliding windows
    bool has_overlap, has_transforms; // whether the cutting's two choices make any difference

    int stamp;
    Demand *demands;                // by tensor id
    ChainMember members[MAX_CHAIN]; // from the last backwards, as is the next
    int64_t temporary_bytes[MAX_CHAIN];
    int64_t lasting_bytes; // of its whole outputs, and of what it carries between tiles
    double work_cycles, tile_cycles;
} Chain;

// A chain can be started again and again.
Chain *chain_new(const Survey *survey);
// Makes it just the nest at `last`. False if that cannot be cut so.
bool chain_start(Chain *chain, int last, const Cutting *cutting);
// Adds the node before its first. If that is impossible, returns false and spoils the chain.
bool chain_extend(Chain *chain);
// Starts it, and extends it as far as `first`.
bool chain_walk(Chain *chain, int first, int last, const Cutting *cutting);

// The most bytes in the workspace while it runs, and just those of its temporaries.
int64_t chain_bytes(const Chain *chain);
int64_t chain_temporary_bytes(const Chain *chain);
// A rough time, only good for comparing chains.
double chain_cycles(const Chain *chain);

// Whether a tensor that a member writes is needed after the chain; and whether it exists only
// within tiles.
bool chain_exports(const Chain *chain, const Tensor *tensor);
bool chain_holds(const Chain *chain, const Tensor *tensor);
// How many values of a tensor's window on a cut are left from the tile before.
int64_t chain_overlap(const Chain *chain, int cut, Window window);
static inline int64_t window_span(Window window) { return window.high - window.low + 1; }

// The group that runs it. Only an ordered one can slide or cut a reduced axis.
Node *chain_group(const Chain *chain, bool is_ordered);

#endif
