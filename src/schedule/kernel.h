// Kernels: nests in the form that the emitter prints.
#ifndef GRAPHCC_SCHEDULE_KERNEL_H
#define GRAPHCC_SCHEDULE_KERNEL_H

#include "schedule/schedule.h"
#include "target/cost.h"

// In a kernel every tensor is a stand-in of rank 1, with the id of the tensor that it stands for.
struct Kernel {
    const Node *node;
    Nest nest;
    double flops;
    bool is_integer; // its vectors, or those of its finish, hold int32: see integers.h

    // Plain loops. The axes are in loop order; those that are not kept run from `begin` to `end`.
    // A scatter's kernel only does the updates: the kernel before it copies the base.
    const Nest *source; // for a renderer whose costs favour another vector axis
    Index *begin, *end;
    int vector_axis;  // the last kept axis, the last axis, or -1
    bool is_jammed;   // the few points of the last kept axis go through the inner loops together
    bool copies_base; // it has nothing to do when the plan puts the base and the output together

    // A call of a routine for each point of the batch axes. The nest has just those, one row axis
    // and the column axis, and only its finish and store apply.
    const Tuning *tuning;
    Geometry geometry;
    Expr input, weights; // loads of the first element of each, which may lie outside the input
    Expr input_zero, weight_zero; // as gk_narrow's `zero`, if they are narrow
    int turns;                    // the rows go in this many parts, each through every batch
    Tensor *scratch;              // for each thread, or NULL
    LIST(const Method *) methods;
    bool is_general; // it calls the forms of those that are compiled once

    const struct Grid *grid; // on a GPU, where only `node`, `flops` and `copies_base` apply besides
};

// Leaves out the nests that only define weights which a kernel reads in another form.
NodeList nodes_to_run(Context *context, const Graph *graph);
// The map that a scatter starts with.
Nest base_copy(const Nest *scatter);
// Whether the kernel is such a copy, and the plan has put the base and the output together.
bool is_redundant(const Schedule *schedule, const Kernel *kernel);

// The same nest on stand-ins.
Nest flatten_nest(const Nest *nest);
Expr flatten_loads(Expr e);

// Also with its axes in a good order for loops, and as few as can be.
Nest ordered_loops(const Nest *source);

// Appends the kernels of a node that has no tuning.
void lower_untuned(KernelList *kernels, const Node *node, const Nest *source);
typedef double AxisCost(const Nest *nest, int axis); // see target/cost.h
// The nest is one that ordered_loops gave.
Kernel *lower_to_loops(const Node *node, Nest source, AxisCost *cycles);
Kernel *lower_to_routine(const Node *node);

#endif
