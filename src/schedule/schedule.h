// What the passes end in: steps to run in order, and a place for every tensor.
#ifndef GRAPHCC_SCHEDULE_SCHEDULE_H
#define GRAPHCC_SCHEDULE_SCHEDULE_H

#include "ir/graph.h"

typedef enum {
    SPACE_NONE,      // the tensor is not used
    SPACE_INPUT,     // `number` is its position among the inputs
    SPACE_OUTPUT,    // likewise; that of a state pair is at `offset` in the workspace
    SPACE_WEIGHTS,   // at `offset`; `number` is its position in Schedule.weights
    SPACE_WORKSPACE, // at `offset`, and `thread_stride` further on for each thread
} Space;

typedef struct {
    Space space;
    int number;
    int64_t offset, thread_stride;
} Buffer;

typedef LIST(struct Kernel *) KernelList; // see kernel.h

typedef struct {
    double flops; // a multiply-add is two
    double bytes; // read and written
} Cost;

// One node of the final graph. Threads share out a parallel step.
typedef struct Step Step;
typedef LIST(Step) StepList;
struct Step {
    const Node *node;
    KernelList kernels; // a group without order has several; a check has none
    StepList parts;     // of a loop, for each of loop_nodes; of an ordered group, its members
    int entry_count;    // of a loop: how many of the parts come before it
    bool is_parallel;
    bool is_on_device; // of a GPU. If it has parts and is no loop, it is a launch that they share.
    int strand;        // of a launch's part: those of one strand run in turn, beside the others
    int shares_each;   // how many pieces of a parallel step each thread starts with
    const char *kind;  // for people: "convolution", "loops", "group"...
    Cost cost;         // at the largest sizes
};

typedef struct {
    const Graph *graph;
    int threads;
    StepList steps;
    Buffer *buffers;    // by tensor id
    TensorList weights; // the constants that the steps read, each with `data`, in order of offset
    int64_t weight_bytes;
    int64_t workspace_bytes; // positive
    int64_t live_bytes;      // the most that is live at once: no plan could use less
    TensorList peak_tensors; // what is live then
    ExprList device_sizes;   // the symbols that a GPU measures
} Schedule;

// Describes each node as kernels, for up to so many threads.
Schedule *make_schedule(const Graph *graph, int threads);
// The same for one node.
Step make_step(Context *context, const Node *node, int threads);
// For a GPU, each step is a launch, a loop of steps, or work for the host.
Schedule *make_gpu_schedule(const Graph *graph);
// How many kernels a step launches, if each loop goes round once.
int count_launches(const Schedule *schedule, const Step *step);
// Whether a value reads a tensor, or a size that the GPU measures.
bool needs_device(const Schedule *schedule, Expr value);
// Gives each tensor a place.
void plan_buffers(Schedule *schedule);
// Whether the plan has given a state's next value the place of the state itself.
bool is_in_place(const Schedule *schedule, int state);
// Whether the nest reads each element of `input` only to compute the cell that would replace it.
bool can_overwrite(const Nest *nest, const Tensor *input);

#endif
