// A node as a GPU runs it. Every kernel works on any number of blocks of BLOCK_THREADS threads:
// they take its tiles or items in turn. So one block can also run it alone.
//
// No barrier may be skipped, so a loop that has one goes round at least once. With `blocks` 0 there
// is no work: see GK_WORK in runtime/gpu/language.h.
#ifndef GRAPHCC_SCHEDULE_GRID_H
#define GRAPHCC_SCHEDULE_GRID_H

#include "routines/routine.h"

// A function that a template calls as gk_hook_NAME(a position on each axis but the last, values).
// The nest's last axis has a lane for each of the values, which are its body's accumulator. It sets
// them to its body, or stores that if it has an output. Where its guard fails it leaves them alone.
typedef struct {
    const char *name;
    Nest nest;
} Hook;

typedef struct {
    const char *name;
    Size value; // a constant if the name is in capitals
} Setting;

// Its nests are on stand-ins, as those of any kernel.
typedef struct Grid {
    const Routine *routine;
    Size blocks;       // that have work
    int scratch_bytes; // of shared memory
    double flops;

    // A template is a file in runtime/gpu with the body of a function. That sees the settings, the
    // hooks, the type `number`, and `block`, `blocks` and `scratch`.
    const char *template; // or NULL
    DType number;
    LIST(Setting) settings;
    LIST(Hook) hooks;

    // Without one, a team of threads takes each item. The nest's axes are the items, the lanes of
    // an item, any loops, and the lanes of a step of those. Lanes are unrolled. If a team has
    // several members there is one loop, whose steps they divide. Only a scatter has a guard.
    Nest nest;
    int team;
    bool is_team_adjacent; // otherwise neighbouring threads take neighbouring items
} Grid;

enum { ITEM_AXIS, LANE_AXIS, FIRST_LOOP_AXIS };

// By the first routine that takes it. NULL for a call that none does.
const Grid *spread_node(const Node *node, int units);

#endif
