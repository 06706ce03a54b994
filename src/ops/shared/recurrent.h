// The builder of recurrent layers, one direction at a time.
#ifndef GRAPHCC_OPS_SHARED_RECURRENT_H
#define GRAPHCC_OPS_SHARED_RECURRENT_H

#include "ir/graph.h"
#include "ops/shared/formula.h"

// Each has the number of its gates as its value.
typedef enum { CELL_PLAIN = 1, CELL_GRU = 3, CELL_LSTM = 4 } Cell;

enum { GATE_INPUT, GATE_OUTPUT, GATE_FORGET, GATE_CELL }; // of an LSTM
enum { GATE_UPDATE, GATE_RESET, GATE_CANDIDATE };         // of a GRU

// With H hidden units and G gates. All the tensors after `r` may be NULL.
typedef struct {
    Cell cell;
    Tensor *x;                        // [steps, batch, features]
    Tensor *w, *r;                    // [G * H, features] and [G * H, H]
    Tensor *input_bias, *hidden_bias; // [G * H]
    Tensor *hidden, *memory;          // [batch, H], at the start
    Tensor *peepholes;                // [3 * H], in the order of the gates' names
    Tensor *lengths;                  // [batch]; later steps change nothing, and give zeros
    const int *order;          // where each gate is in the weights. A GRU's candidate must be last.
    Activation activations[3]; // of the gates, the candidate and an LSTM's memory
    double clip;               // limits what enters a gate or the candidate, unless it is 0
    bool is_reversed;
    bool is_coupled;         // LSTM: the forget gate is 1 minus the input gate
    bool resets_product;     // GRU: the reset gate scales the recurrent product, not its operand
    bool quantizes_operands; // w and r multiply 8-bit roundings of the input and of each state
    bool keeps_all_steps;    // whether `steps` is wanted
} Recurrence;

typedef struct {
    Tensor *steps;           // [steps, batch, H], in the order of x
    Tensor *hidden, *memory; // at the end
} Recurred;

Recurred build_recurrence(Graph *graph, const Recurrence *layer);

#endif
