// Loops: the one kind of region. A conditional is a loop that runs at most once.
#ifndef GRAPHCC_IR_LOOP_H
#define GRAPHCC_IR_LOOP_H

#include "ir/graph.h"

// The body reads `state`, which starts as `initial` and becomes `next` after each iteration. The
// nodes after the loop read its last value. `initial` and `next` may be smaller than the state, and
// then replace just a part of it.
typedef struct {
    Tensor *initial; // from before the loop; NULL for zeros
    Tensor *state;
    Tensor *next;
    const Tuple *start; // of the part that `next` replaces; NULL if that is the whole
} Carry;

// whole[counter] = slice, after each iteration. The rest of `whole` is undefined.
typedef struct {
    Tensor *slice, *whole;
} Stack;

//     entry
//     for (counter = 0; counter < count && condition; counter++) { body; advance }
//
// The body may read any tensor from before the loop, and use `counter` in indices and sizes. To the
// passes it is a graph of its own, whose outputs are each `next` and `slice`. Nothing else that it
// writes is seen outside. The outputs of the loop's node are each `state` and `whole`.
struct Loop {
    Size counter, count;
    Expr condition; // a bool of the counter, the states and earlier tensors
    LIST(Carry) carries;
    LIST(Stack) stacks;
    NodeList body;
    NodeList entry,
        advance;        // the copies that the carries and stacks stand for; no pass alters them
    int first_id;       // of the expressions made since it began
    int first_measured; // likewise, in graph->measured
};

// The nodes added from now until loop_end make up the body.
Loop *loop_begin(Graph *graph, Size count);
// Returns the state of a new carry. It keeps its value unless loop_update is called.
Tensor *loop_carry(Graph *graph, Loop *loop, Tensor *initial);
// The same for one that starts as zeros.
Tensor *loop_carry_zeros(Graph *graph, Loop *loop, DType dtype, Shape shape);
// `next` has the state's type, and in every run its shape.
void loop_update(Graph *graph, Loop *loop, const Tensor *state, Tensor *next);
// A state with room for `shape`, whose first cells start as `initial`. The rest is undefined.
Tensor *loop_carry_within(Graph *graph, Loop *loop, Tensor *initial, Shape shape);
// Replaces the part of the state that is at `start`, and which must fit.
void loop_update_part(Graph *graph, Loop *loop, const Tensor *state, Tensor *part, Tuple start);
// Returns the stack, which may be read once the loop has ended.
Tensor *loop_stack(Graph *graph, Loop *loop, Tensor *slice);
void loop_end(Graph *graph, Loop *loop);
// Makes `entry` and `advance` anew, for a loop that was given carries or stacks after it ended.
void loop_connect(Graph *graph, Node *node);

// Whether a shape has a meaning outside the body, as that of a carry or a stack must.
bool loop_can_export(const Loop *loop, Shape shape);
// Exchanges the graph's nodes with the body, so that what works on graphs works on it.
void loop_swap_body(Graph *graph, Loop *loop);
// Those of `entry`, `body` and `advance`, in that order.
NodeList loop_nodes(Context *context, const Loop *loop);

// What the loop reads from outside, given what each of its nodes reads.
TensorList loop_inputs(Context *context, const Loop *loop,
                       TensorList (*inputs_of)(Context *, const Node *));
TensorList loop_outputs(Context *context, const Loop *loop);

#endif
