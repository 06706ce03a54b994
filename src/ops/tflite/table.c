// The families of TFLite operators.
#include "ops/operator.h"

#define TFLITE_FAMILIES(X) \
    X(arithmetic)          \
    X(activations)         \
    X(layers)              \
    X(normalization)       \
    X(reductions)          \
    X(movement)            \
    X(indexing)            \
    X(resize)              \
    X(detection)           \
    X(recurrent)           \
    X(control)

#define DECLARE(name) extern const Family tflite_##name;
#define ADDRESS(name) &tflite_##name,

TFLITE_FAMILIES(DECLARE)

const Family *const tflite_families[] = {TFLITE_FAMILIES(ADDRESS) NULL};
