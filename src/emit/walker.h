// The walk over a nest that no routine runs. The walker opens the loops and the guard, and a
// renderer writes what is in them.
#ifndef GRAPHCC_EMIT_WALKER_H
#define GRAPHCC_EMIT_WALKER_H

#include "emit/kernels.h"

typedef struct Walk Walk;

typedef struct {
    // The vector axis moves on by `step`, and `enter` starts the body of its loop.
    const char *step;
    void (*enter)(Walk *walk, const char *end);
    // A reduction declares its totals, adds the body to them inside the inner loops, and after
    // those binds the accumulator and returns what to store.
    void (*start)(Walk *walk);
    void (*add)(Walk *walk);
    Expr (*finish)(Walk *walk);
    // Stores a value for each point along the vector axis.
    void (*store)(Walk *walk, Expr value);
} Renderer;

struct Walk {
    const Renderer *renderer;
    const Kernel *kernel;
    Writer *writer;
    void *state; // the renderer's
    int rows;    // the step of writer->row_axis, if there is one
    // The walker sets these.
    const Nest *nest;
    Expr accumulator;
    int shared_axis; // the one that threads divide, or -1
    const char *rows_left;
};

// `is_shared` asks for one thread's part of the work.
void walk_nest(Walk walk, bool is_shared);
void walk_open_axis(Walk *walk, int axis);

// The runtime's name for each Combine.
extern const char *const combine_names[];

#endif
