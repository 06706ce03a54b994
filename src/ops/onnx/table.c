// The families of ONNX operators.
#include "ops/operator.h"

#define ONNX_FAMILIES(X) \
    X(arithmetic)        \
    X(activations)       \
    X(constants)         \
    X(movement)          \
    X(indexing)          \
    X(reductions)        \
    X(convolution)       \
    X(normalization)     \
    X(quantization)      \
    X(attention)         \
    X(stateful)          \
    X(packing)           \
    X(gguf)              \
    X(resize)            \
    X(sampling)          \
    X(random)            \
    X(selection)         \
    X(signal)            \
    X(features)          \
    X(linear_models)     \
    X(trees)             \
    X(recurrent)         \
    X(conditionals)      \
    X(loops)             \
    X(scans)             \
    X(sequences)         \
    X(quantized_layers)  \
    X(dynamic_layers)    \
    X(blocks)            \
    X(fused_layers)      \
    X(fused_norms)       \
    X(experts)           \
    X(gates)             \
    X(masked_attention)  \
    X(decoder_attention)

#define DECLARE(name) extern const Family onnx_##name;
#define ADDRESS(name) &onnx_##name,

ONNX_FAMILIES(DECLARE)

const Family *const onnx_families[] = {ONNX_FAMILIES(ADDRESS) NULL};
