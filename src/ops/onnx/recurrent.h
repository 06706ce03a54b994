// What ONNX Runtime's operators share with the recurrent layers.
#ifndef GRAPHCC_OPS_ONNX_RECURRENT_H
#define GRAPHCC_OPS_ONNX_RECURRENT_H

#include "ops/call.h"
#include "ops/shared/formula.h"

#define RECURRENT_INPUTS "X, W, R, B?, sequence_lens?, initial_h?"
#define RECURRENT_ATTRIBUTES                                                                  \
    "activation_alpha: reals?, activation_beta: reals?, activations: strings?, clip: real?, " \
    "direction: forward|reverse|bidirectional = forward, hidden_size: int?"

// Uses up just the parameters that the function takes. The two lists may be one.
Activation named_activation(const Call *call, const char *name, Reals *alphas, Reals *betas);

#endif
