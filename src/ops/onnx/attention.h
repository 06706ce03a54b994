// The parts of attention that its operators share. Tensors are [batch, heads, tokens, features].
#ifndef GRAPHCC_OPS_ONNX_ATTENTION_H
#define GRAPHCC_OPS_ONNX_ATTENTION_H

#include "ops/onnx/common.h"

enum { BATCH, HEAD, TOKEN, FEATURE };
// The last two axes of the scores.
enum { QUERY = TOKEN, KEY = FEATURE };

// From and to [batch, tokens, heads * features].
Tensor *split_heads(const Call *call, Tensor *x, Size heads);
Tensor *join_heads(const Call *call, Tensor *x);
// Repeats each head for a run of neighbours, until there are `heads`. Narrow floats become float32.
Tensor *share_heads(const Call *call, Tensor *x, Size heads);

// How many tokens the inputs past_key and past_value hold; 0 without them.
Size past_tokens(const Call *call);

// scale * q * k transposed, where k may have fewer heads. A NULL scale is 1 / sqrt(features).
Tensor *build_scores(const Call *call, Tensor *q, Tensor *k, Expr scale);

// Any field may be zero. The expressions are in terms of shape_variables(scores->shape).
typedef struct {
    double softcap;  // the scores are first squeezed to within this
    Expr bias;       // and then this is added
    Expr visible;    // whether the query sees the key
    DType precision; // of the softmax
} Masking;

// A query that sees no key, or whose bias is minus infinity for all that it sees, has zeros for its
// `weights` and its `result`.
typedef struct {
    Tensor *capped, *masked, *weights; // the scores after each step
    Tensor *result;                    // float32 for narrow floats
} Attended;

// Averages the values, which may have fewer heads, by the softmax of the scores.
Attended build_attention(const Call *call, Tensor *scores, Tensor *v, Masking masking);

// Turns the first `turned` features of each head in pairs: neighbours if `is_interleaved`, or else
// one from each half. The tables broadcast to [batch, tokens, turned / 2].
Tensor *build_rotation(const Call *call, Tensor *x, Tensor *cosines, Tensor *sines, Size turned,
                       bool is_interleaved);

#endif
